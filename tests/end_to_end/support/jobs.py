"""Jobs whose stages carry state from block to block, for tests that cut a stream and expect the same output."""

import numpy as np
from recordings import FRAMES, flip_byte, read_records
from support import EVERY_FRAME, wavedump_bytes
from telescope_files import scaled_file, sigproc

# Between any two blocks, each of these is in the middle of something.
STATEFUL = [
    {"name": "sums", "type": "window_sum", "size": {"time": 9}},
    {"name": "pulse", "type": "threshold", "above": 460, "hysteresis": 70, "holdoff": 12},
    {"name": "best", "type": "threshold", "input": "sums", "above": 480, "top": 2, "span": 130},
    {"name": "peak", "type": "peaks", "input": "sums", "height": 450, "distance": 25, "prominence": 9, "wlen": 31},
    {"name": "event", "type": "cluster", "within": {"time": 20}},
    {"name": "summit", "type": "summits", "input": "sums", "level": 440},
    {"name": "slow", "type": "integrate", "input": "source", "length": 37},
    {"name": "most", "type": "max_find", "count": 2, "span": 3},
    {"name": "pair", "type": "coincidence", "input": "pulse", "window": 15, "veto": 3},
    {
        "name": "menu",
        "type": "menu",
        "lines": {
            "runs": {"of": "pulse", "prescale": 3},
            "pairs": {"of": "pair"},
            "any": {"random": 0.1, "prescale": 2},
        },
        "dead_time": 9,
        "bucket": {"size": 3, "leak": 30},
    },
]


def arithmetic_noise(frames, cells):
    """The same under any NumPy."""
    return (np.arange(frames * cells, dtype="uint64") ** 3 % 1009 % 100).astype("int16").reshape(frames, cells)


def slowed(stages, frames):
    return [{"type": "drill", "delay": f"{0.5 / frames}s"}, *stages]


def series(sluice):
    return {"source": sluice.source(arithmetic_noise(4000, 4)), "stages": slowed(STATEFUL, 4000), "run": {"block": 23}}


def widths(sluice):
    """The job of the version 2 fixtures. That version changed how a boxcar's widths are kept."""
    stages = [
        {"type": "boxcar", "max_width": 8},
        {"name": "pulse", "type": "threshold", "above": 185, "hysteresis": 40},
        {"type": "cluster", "within": {"time": 20}},
        {"type": "max_find", "input": "boxcar", "span": 70},
    ]
    return {"source": sluice.source(arithmetic_noise(600, 2)), "stages": slowed(stages, 600), "run": {"block": 23}}


def lent(sluice):
    source = {"type": "simulate", "shape": [4], "baseline": 50, "noise": 30, "pool": 700, "frames": 4000}
    return {"source": source, "stages": [STATEFUL[0], *slowed(STATEFUL[1:], 4000)], "run": {"block": 23}}


def labelled(sluice):
    source = {"type": "file", "path": sluice.write("wave.dat", wavedump_bytes(arithmetic_noise(900, 4).view("u2"), 5))}
    stages = [{"type": "peaks", "along": "time", "distance": 9, "prominence": 5, "wlen": 21}]
    return {"source": source, "stages": slowed(stages, 900), "run": {"block": 5}}


def masked(sluice):
    places = [place for place in range(260) if place % 7 != 3]
    source = {"type": "file", "path": sluice.write("rows.fits", scaled_file(shape=(223, 4, 1, 8), places=places)[0])}
    stages = [{"type": "normalize", "window": 64}, {"type": "boxcar", "max_width": 8}, EVERY_FRAME]
    return {"source": source, "stages": slowed(stages, 1040), "run": {"block": 6, "on_gap": "mask"}}


def bursts(sluice):
    samples = np.random.default_rng(1).integers(0, 200, (6000, 32), dtype="uint8")
    paths = [sluice.write(f"{part}.fil", sigproc(half)) for part, half in enumerate(np.split(samples, 2))]
    stages = [
        {"type": "normalize", "window": 256},
        {"type": "clean"},
        {"type": "dedisperse", "dm_max": 200},
        {"type": "boxcar", "max_width": 8},
        {"type": "max_find", "above": 2.5, "publish": False},
        {"type": "cluster"},
    ]
    source = {"type": "file", "path": paths, "ignore_times": True}
    return {"source": source, "stages": slowed(stages, 6000), "run": {"block": 100}}


def spectra(sluice):
    source = sluice.source(arithmetic_noise(64000, 1)[:, 0], axes=[{"name": "time", "step": 1, "unit": "us"}])
    stages = [{"type": "spectrum", "length": 64, "overlap": 0.25}, {"type": "integrate", "length": 5}, EVERY_FRAME]
    return {"source": source, "stages": slowed(stages, 64000), "run": {"block": 333}}


def recorded(sluice):
    sluice.run(series(sluice) | {"stages": []}, "--record", "run.rec", "--block", 100)
    return series(sluice) | {"source": {"type": "file", "path": "run.rec"}}


def damaged(sluice):
    pipeline = recorded(sluice)
    flip_byte(sluice.folder / "run.rec", read_records(sluice.folder / "run.rec", FRAMES)[1].end - 20)
    return pipeline


def resident(sluice):
    source = sluice.source(arithmetic_noise(150, 32 * 32).view("u2").reshape(150, 32, 32), axes=["time", "eta", "phi"])
    stages = [{"type": "window_sum", "size": {"eta": 3, "phi": 3}}, EVERY_FRAME]
    return {"source": source, "stages": stages, "run": {"block": 1, "wait": "resident"}}

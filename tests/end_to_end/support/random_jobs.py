"""Random samples, and stages to search them with, for tests that expect the same output however they are run."""

import numpy as np
from telescope_files import sigproc

ON_SOURCE = {"input": "source"}
ON_SUMS = {"input": "sums"}


def tied_towers(random):
    samples = random.integers(0, 4, (120, 13, 16)).astype(np.uint16)
    return (
        samples,
        ["time", "eta", {"name": "phi", "wrap": True, "start": -3.0925, "step": 0.09817}],
        [
            {"name": "sums", "type": "window_sum", "size": {"eta": 5, "phi": 4}},
            {"name": "best", "type": "max_find", "above": 38},
            {"name": "few", "type": "max_find", **ON_SUMS, "count": 3, "span": 10},
            {"name": "local", "type": "local_max", **ON_SUMS, "above": 38},
        ],
    )


def channels_with_nans(random):
    samples = random.normal(0, 1, (900, 5)).astype(np.float32)
    samples[random.random(samples.shape) < 0.005] = np.nan
    return (
        samples,
        ["time", "channel"],
        [
            {"name": "sums", "type": "window_sum", "size": {"time": 9}},
            {"name": "pulse", "type": "threshold", "above": 3, "release": 0.5, "min_width": 2, "holdoff": 6},
            {"name": "peak", "type": "peaks", **ON_SUMS, "distance": 11, "prominence": 2, "width": 2, "wlen": 41},
            {"name": "dip", "type": "threshold", **ON_SOURCE, "below": -1.5, "top": 2, "span": 100},
            {"name": "best", "type": "max_find", **ON_SUMS, "count": 4, "span": "all"},
        ],
    )


def flat_topped_records(random):
    samples = random.integers(-5, 6, (60, 100)).repeat(3, axis=1).astype(np.int16)
    return (
        samples,
        ["time", "sample"],
        [
            {"name": "pulse", "type": "threshold", "above": 2, "hysteresis": 3},
            {"name": "peak", "type": "peaks", **ON_SOURCE, "height": 2, "distance": 10, "prominence": 4},
        ],
    )


def random_search(sluice, random, seed):
    def between(low, high):
        return int(random.integers(low, high))

    channels, start, paths = between(8, 70), 0, []
    for number in range(3):
        samples = random.normal(100, 10, (between(1, 900), channels)).astype("uint8")
        paths.append(sluice.write(f"{number}.fil", sigproc(samples, tstart=60000 + start / 86400e3)))
        start += len(samples) + int(random.choice([1, 30, 5000]))
    stages = [
        {"name": "flat", "type": "normalize", "window": between(64, 400)},
        {"type": "clean", "window": between(32, 200), "flag": 3, "zero_dm": seed % 3 == 0},
        {"type": "dedisperse", "dm_max": between(1, 900)},
        {"type": "integrate", "length": between(1, 4)},
        {"type": "detrend", "window": between(11, 300)},
        {"type": "boxcar", "max_width": between(1, 90), "split": 4},
        {"type": "max_find", "each": "scale", "above": 2.5 * channels**0.5},
        {"type": "cluster"},
        {
            "name": "across",
            "type": "normalize",
            "input": "flat",
            "along": "freq",
            "frames": between(1, 9),
            "robust": channels >= 32,
        },
        {"type": "drift_search", "span": between(2, 40), "max_drift": 1e9, "above": 2.5},
    ]
    run = {"on_gap": ["cut", "mask"][seed % 2]}
    return {"source": {"type": "file", "path": paths}, "stages": stages, "run": run}

"""Neither the device nor the block size changes a byte of the output."""

import numpy as np
import pytest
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


@pytest.mark.parametrize("make_case", [tied_towers, channels_with_nans, flat_topped_records])
def test_output_files_are_byte_identical(sluice, device, make_case):
    samples, axes, stages = make_case(np.random.default_rng(1))
    pipeline = {"source": sluice.source(samples, axes=axes), "stages": stages}
    sluice.run(pipeline, "--output", "expected.jsonl")
    expected = (sluice.folder / "expected.jsonl").read_bytes()
    for stage in stages:
        assert (f'"stage":"{stage["name"]}"'.encode() in expected) == (stage["type"] != "window_sum")

    for block in (1, 7, 1000):
        report = sluice.run(pipeline, "--output", "actual.jsonl", "--block", block, device=device).report
        assert (sluice.folder / "actual.jsonl").read_bytes() == expected, f"in blocks of {block}"
        assert report["device"] == device
        assert report["end_to_end"]["blocks"] == -(-len(samples) // block)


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


@pytest.mark.parametrize("seed", range(8))
def test_random_searches_across_gaps_depend_on_neither_block_nor_device(sluice, device, seed):
    random = np.random.default_rng(seed)
    pipeline = random_search(sluice, random, seed)
    whole = sluice.run(pipeline, "--set=run.threads=1")
    assert {candidate["stage"] for candidate in whole.candidates} == {"max_find", "cluster", "drift_search"}
    for block in (1, int(random.integers(2, 500))):
        cut = sluice.run(pipeline, "--block", block, device=device)
        assert cut.stdout == whole.stdout
        assert cut.report["partly_searched"] == whole.report["partly_searched"]

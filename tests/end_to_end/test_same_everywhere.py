"""Neither the device nor the block size changes a byte of the output."""

import numpy as np
import pytest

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

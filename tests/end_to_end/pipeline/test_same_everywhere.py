"""Neither the device nor the block size changes a byte of the output."""

import numpy as np
import pytest
from random_jobs import channels_with_nans, flat_topped_records, random_search, tied_towers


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

"""The stream of a stage, from `sluice convert` and in Python."""

import numpy as np
import pytest
from package import api
from support import on_each_device

PIPELINE = {
    "source": {"type": "simulate", "shape": [3], "axes": ["time", "wire"]},
    "stages": [
        {"name": "zeroed", "type": "pedestal", "level": 100},
        {"name": "sums", "type": "window_sum", "size": {"time": 4}},
        {"name": "slow", "type": "integrate", "length": 5},
        {"name": "hit", "type": "threshold", "above": 0},
    ],
    "sinks": [{"type": "file", "path": "candidates.jsonl"}],
}
SAMPLES = np.random.default_rng(1).integers(0, 200, (5003, 3), np.int16)
ZEROED = SAMPLES - 100
SUMS = np.lib.stride_tricks.sliding_window_view(ZEROED, 4, axis=0).sum(-1)


@on_each_device
@pytest.mark.parametrize("block", [7, None])
def test_each_stage_gives_its_samples(device, block):
    def stream(stage):
        return api.stream(PIPELINE, stage, SAMPLES, device=device, block=block)

    np.testing.assert_array_equal(stream("source"), SAMPLES)
    np.testing.assert_array_equal(stream("zeroed"), ZEROED)
    np.testing.assert_array_equal(stream("sums"), SUMS)
    assert stream("slow").shape[1:] == (3,)


def test_a_long_stream_is_read_only_up_to_stop():
    assert api.stream(PIPELINE, "zeroed", start=10, stop=30, set={"source.frames": 10**15}).shape == (20, 3)


def test_convert_writes_the_stream_with_its_axes_and_leaves_the_sinks_alone(sluice):
    arguments = sluice.write("in.npy", SAMPLES), "out.npy", "--pipeline", sluice.pipeline_file(PIPELINE)
    sluice("convert", *arguments, "--stage", "sums", "--set", "zeroed.level=99")
    np.testing.assert_array_equal(np.load(sluice.folder / "out.npy"), SUMS + 4)
    assert [axis["name"] for axis in api.info(sluice.folder / "out.npy")["axes"]] == ["time", "wire"]
    assert not (sluice.folder / "candidates.jsonl").exists()
    assert "--stage" in sluice("convert", *arguments, status=2).stderr


@pytest.mark.parametrize(("stage", "cause"), [("sum", "did you mean 'sums'"), ("hit", "gives candidates")])
def test_only_a_stage_that_gives_samples_has_a_stream(stage, cause):
    with pytest.raises(api.InputError, match=cause):
        api.stream(PIPELINE, stage, SAMPLES)

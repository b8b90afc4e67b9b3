"""Element-wise stages fuse into the stages that read them, and chains of filters stay narrow."""

import numpy as np
import pytest
from support import on_each_device

DICE = np.random.default_rng(1)
CELLS = 37
DETECTORS = {
    "runs": {"type": "threshold", "above": 12, "release": 5},
    "runs by channel": {"type": "threshold", "below": (-10 - DICE.integers(0, 9, CELLS)).tolist()},
    "runs in records": {"type": "threshold", "above": 12, "along": "channel"},
    "peaks": {"type": "peaks", "height": 12, "distance": 3},
    "all dips": {"type": "peaks", "polarity": "negative"},
    "summits": {"type": "summits", "level": 12},
    "local maxima": {"type": "local_max", "above": 12},
    "hits": {"type": "zero_suppress", "above": 12},
    "least": {"type": "max_find", "count": 3, "polarity": "negative"},
    "largest": {"type": "max_find", "count": 3},
    "largest of a span": {"type": "max_find", "count": 60, "span": 650},
}
TRANSFORMS = {
    "boxcar": {"type": "boxcar", "max_width": 12},
    "sums along time": {"type": "integrate", "length": 70},
    "sums in a frame": {"type": "integrate", "length": 11, "along": "channel"},
    "spectrum": {"type": "spectrum", "length": 64},
}


def noise(dtype):
    samples = np.random.default_rng(2).normal(100, 8, (1500, CELLS)).astype(dtype)
    if samples.dtype.kind == "f":
        samples[::97, 5] = np.nan
    return samples


@on_each_device
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float64"])
@pytest.mark.parametrize("detector", DETECTORS)
def test_a_detector_finds_through_steps_what_it_does_after_them(sluice, device, dtype, detector):
    samples, levels = noise(dtype), 95 + np.arange(CELLS) % 11
    stages = [{"type": "pedestal", "level": levels.tolist()}, {"type": "noise_cut", "level": -20}, DETECTORS[detector]]
    fused = sluice.run({"source": sluice.source(samples), "stages": stages}, "--block", 701, device=device)
    assert fused.report["stages"][-1]["fused_with"] == ["pedestal", "noise_cut"]
    assert fused.report["nan_samples"] == np.isnan(samples).sum()

    stepped = samples - levels.astype(dtype if samples.dtype.kind == "f" else "int32")
    stepped[stepped <= -20] = 0
    plain = sluice.run({"source": sluice.source(stepped), "stages": stages[-1:]})
    assert len(plain.candidates) > 100
    assert fused.candidates == plain.candidates


@on_each_device
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_transform_gives_through_steps_what_it_does_after_them(sluice, device, dtype, transform):
    steps = [{"type": "pedestal", "level": (95 + np.arange(CELLS) % 11).tolist()}, {"type": "noise_cut", "level": -9}]
    stages = [*steps, TRANSFORMS[transform], {"type": "max_find", "count": 2000}]
    pipeline = {"source": sluice.source(noise(dtype)), "stages": stages}
    fused, apart = (
        sluice.run(pipeline | {"run": {"fuse": fuse}}, "--block", 701, device=device) for fuse in (True, False)
    )
    if "sums" not in transform or (device != "cpu" and dtype != "uint8"):
        assert fused.report["stages"][-2]["fused_with"] == ["pedestal", "noise_cut"]
    assert len(apart.candidates) > 500
    assert fused.candidates == apart.candidates


@pytest.mark.parametrize("shape", [(2**21,), (2**18, 8), (2**13, 300)], ids=str)
@pytest.mark.parametrize(
    "reader",
    [{"type": "integrate", "length": 3}, {"type": "spectrum"}, {"type": "boxcar"}, None],
    ids=lambda reader: reader and reader["type"],
)
@pytest.mark.slow
@on_each_device
def test_large_blocks_take_steps_too(sluice, device, shape, reader):
    samples = DICE.integers(0, 60000, shape, "uint16")
    levels = DICE.integers(0, 9000, shape[1:]).tolist()
    best = {"type": "max_find", "count": 50, "span": 2**20 // samples[0].size}
    stages = [{"type": "pedestal", "level": levels}, *([reader] if reader else []), best]
    pipeline = {"source": sluice.source(samples), "stages": stages}
    fused, apart = (
        sluice.run(pipeline | {"run": {"fuse": fuse}}, "--block", shape[0], device=device) for fuse in (True, False)
    )
    if device != "cpu":
        assert any(stage.get("fused_with") == ["pedestal"] for stage in fused.report["stages"])
    assert len(apart.candidates) >= 50
    assert fused.candidates == apart.candidates


def test_pedestals_in_a_row_stay_in_32_bits(sluice, device):
    samples = np.array([[-32768, 32767]], "int16")
    stages = [{"type": "pedestal", "level": level, "name": f"p{place}"} for place, level in enumerate([-65536] * 3)]
    pipeline = {"source": sluice.source(samples), "stages": [*stages, {"type": "max_find", "count": 2}]}
    assert "int64" not in sluice("check", sluice.pipeline_file(pipeline)).stdout
    assert [hit["value"] for hit in sluice.run(pipeline, device=device).candidates] == [229375, 163840]


@pytest.mark.parametrize(("gain", "dtype"), [(1, "int32"), (2**11, "int32"), (2**13, "int64")])
def test_a_chain_is_as_narrow_as_its_range_allows(sluice, device, gain, dtype):
    samples = np.full((4, 8), 65535, "uint16")
    samples[:, :2], samples[1::2] = 0, 65535 - samples[1::2]
    stages = [
        {"type": "pedestal", "level": [65536] * 2 + [-65536] * 6, "per": "channel"},
        {"type": "baseline", "pretrigger": 2, "along": "channel"},
        {"type": "fir", "taps": [gain, gain], "along": "channel"},
        {"type": "max_find", "count": 7},
    ]
    pipeline = {"source": sluice.source(samples), "stages": stages}
    assert f" {dtype} [time, channel 7]" in sluice("check", sluice.pipeline_file(pipeline)).stdout
    exact = samples.astype(int) - stages[0]["level"]
    exact -= exact[:, :1]
    found = sluice.run(pipeline, device=device).candidates
    assert sorted(hit["value"] for hit in found) == sorted((gain * (exact[:, 1:] + exact[:, :-1])).flat)

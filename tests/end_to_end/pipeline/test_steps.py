"""Element-wise stages fuse into the detectors that read them, and chains of filters stay narrow."""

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

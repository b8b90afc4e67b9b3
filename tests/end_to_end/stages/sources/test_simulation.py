"""The `simulate` source, and the ready-made pipelines that use it."""

import functools

import numpy as np
import pytest
from scipy import stats
from support import PIPELINES, parse_lines, times


def simulated_series(sluice, *options, **keys):
    pipeline = {"source": {"type": "simulate", "frames": 5000, **keys}, "stages": [{"type": "max_find"}]}
    return np.array([c["value"] for c in sluice.run(pipeline, *options).candidates])


def truth_in(sluice):
    return parse_lines((sluice.folder / "truth.jsonl").read_text())


def test_seed_alone_decides_the_samples(sluice):
    keys = {"inject": "pulses", "width": 20}
    samples = simulated_series(sluice, seed=5, **keys)
    assert np.array_equal(samples, simulated_series(sluice, "--block", 7, seed=5, **keys))
    assert np.array_equal(samples, simulated_series(sluice, seed=5, rate="1 MHz", **keys))
    assert np.mean(samples == simulated_series(sluice, seed=6, **keys)) < 0.01


def test_noise_has_the_stated_mean_and_deviation(sluice):
    samples = simulated_series(sluice, baseline=50, noise=4)
    assert samples.mean() == pytest.approx(50, abs=0.25)
    assert samples.std() == pytest.approx(4, abs=0.2)


def test_each_part_of_a_complex_sample_has_its_own_noise(sluice):
    source = {"type": "simulate", "frames": 5000, "complex": True, "baseline": 0, "noise": 3}
    result = sluice.run({"source": source, "stages": [{"type": "intensity"}, {"type": "max_find"}]})
    assert stats.kstest([c["value"] / 3**2 for c in result.candidates], "chi2", args=[2]).pvalue > 1e-3


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_integer_noise_is_gaussian_into_its_tails(sluice, dtype):
    source = {"type": "simulate", "dtype": dtype, "shape": [2000], "frames": 2000, "noise": 20}
    hits = {"type": "max_find", "input": "source", "count": 2000, "publish": False}
    levels = [30, 52, 56, 70, 86]
    stages = [hits | {"name": f"over{level}", "above": level} for level in levels]
    stages += [{"type": "threshold", "input": "source", "below": -60, "publish": False}]
    stages += [{"type": "window_sum", "input": "source", "size": {"channel": 2000}}, {"type": "max_find"}]
    result = sluice.run({"source": source, "stages": stages})
    for stage, level in zip(result.report["stages"], [*levels, 60], strict=False):
        expected = 4e6 * stats.norm.sf((level + 0.5) / 20)
        assert abs(stage["candidates"] - expected) < 4 * expected**0.5
    assert stats.kstest([c["value"] / 20 / 2000**0.5 for c in result.candidates], "norm").pvalue > 1e-3


def test_integers_saturate(sluice):
    samples = simulated_series(sluice, dtype="uint8", baseline=255, noise=5)
    assert samples.max() == 255
    assert samples.min() > 220


def test_pool_repeats_its_frames_and_their_truth(sluice):
    samples = simulated_series(
        sluice, "--block", 64, pool=500, inject="pulses", noise=0, width=0.01, truth="truth.jsonl"
    )
    assert np.array_equal(samples, np.tile(samples[:500], 10))
    assert times(truth_in(sluice)) == list(np.flatnonzero(samples > 50)) != []


def test_paced_frames_do_not_come_early(sluice):
    pipeline = {"source": {"type": "simulate", "frames": 31, "rate": "100 Hz"}, "stages": [{"type": "max_find"}]}
    report = sluice.run(pipeline).report
    assert report["frames"]["processed"] == 31
    assert report["wall_s"] >= 0.3


def test_jets_pipeline_finds_the_injected_jets(sluice, device):
    jets = sluice.run(PIPELINES / "jets.yaml", "--set", "source.truth=truth.jsonl", device=device).candidates
    truth = truth_in(sluice)
    assert 5 < len(truth) < 50
    assert times(jets) == times(truth)
    for jet, injected in zip(jets, truth, strict=True):
        assert abs(jet["index"]["eta"] - injected["index"]["eta"]) <= 2
        assert (jet["index"]["phi"] - injected["index"]["phi"] + 2) % 64 <= 4


def test_pulses_pipeline_finds_the_injected_pulses(sluice, device):
    pulses = sluice.run(PIPELINES / "pulses.yaml", "--set", "source.truth=truth.jsonl", device=device).candidates
    truth = truth_in(sluice)
    assert 5 < len(truth) < 50
    assert [(c["index"]["time"], c["start"]) for c in pulses] == [tuple(t["index"].values()) for t in truth]


def test_demo_pipeline_reaches_a_listener(sluice, network):
    address = network.address()
    text = (PIPELINES / "demo.yaml").read_text().replace("tcp://127.0.0.1:5555", address)
    assert address in text
    listener = sluice.spawn("listen", address)
    report = sluice.run(text, "--set", "source.rate=100 kHz").report
    assert len(listener.finish().candidates) == report["candidates"] > 0


@pytest.mark.parametrize("path", sorted(PIPELINES.glob("*.yaml")), ids=lambda path: path.name)
def test_ready_made_pipeline_draws_no_warning(sluice, request, path):
    needs_farm = "\nfarm:" in path.read_text()
    program = functools.partial(request.getfixturevalue("farm"), ranks=3) if needs_farm else sluice
    assert program("check", path, "--device", "cpu").stderr == ""

"""Weighted events, against sums in NumPy and against events that are repeated."""

import numpy as np
import pytest
from package import api
from scipy import stats
from tuning import Tuned

PIPELINE = {"source": {"type": "simulate", "shape": [4]}, "stages": [{"name": "hit", "type": "max_find", "above": 0}]}
LEVELS = np.arange(10, 100, 10)
DICE = np.random.default_rng(4)
EVENTS = np.repeat(DICE.integers(0, 100, (600, 1), np.int16), 4, axis=1)
PASSES = EVENTS[:, 0] > LEVELS[:, None]


def tuned(events=EVENTS, **options):
    return api.tune(PIPELINE, events, vary={"hit.above": LEVELS}, frame_rate=1000, device="cpu", **options)


@pytest.mark.parametrize("count", ["frames", "candidates"])
def test_a_steeply_falling_spectrum_keeps_its_smallest_weights(count):
    weights = 1e-3 ** (EVENTS[:, 0] // 10)
    results = tuned(weights=weights, count=count).results
    np.testing.assert_allclose(results["rate_hz"], 1000 * (PASSES @ weights) / weights.sum(), rtol=1e-7)
    assert results["background_pass"].tolist() == PASSES.sum(1).tolist()
    effective = (PASSES @ weights) ** 2 / (PASSES @ weights**2)
    low = stats.gamma.ppf(stats.norm.cdf(-1), effective) / effective
    np.testing.assert_allclose(results["rate_low_hz"] / results["rate_hz"], low, rtol=1e-3)


def test_equal_weights_change_nothing():
    plain = tuned(signal=EVENTS[:99])
    weighted = tuned(weights=np.full(600, 1e-200), signal=EVENTS[:99], signal_weights=[7] * 99)
    np.testing.assert_equal(weighted.results, plain.results)


def test_a_whole_weight_is_as_many_copies(sluice):
    copies = DICE.integers(0, 4, 600)
    options = "--input", sluice.write("a.npy", EVENTS), "--signal", "a.npy", "--vary", "hit.above=10:90:10"
    text = sluice.write("weights.csv", "weight\r\n" + "".join(f"{weight}\r\n" for weight in copies))
    weighted = Tuned(sluice, PIPELINE, *options, "--weights", text, "--signal-weights", sluice.write("w.npy", copies))
    repeated = tuned(np.repeat(EVENTS, copies, axis=0), signal=np.repeat(EVENTS, copies, axis=0)).results
    for name in ("per_frame", "efficiency"):
        assert weighted.column(name) == repeated[name].tolist()


def test_turn_on_curves_are_weighted():
    weights, truth = DICE.random(600), {"event": np.arange(600), "size": EVENTS[:, 0]}
    curves = tuned(signal=EVENTS, signal_weights=weights, truth=truth, turn_on="size", bins=[0, 100]).turn_on
    np.testing.assert_allclose(curves["efficiency"], PASSES @ weights / weights.sum(), rtol=1e-7)
    np.testing.assert_allclose(curves["bin_mean"], np.average(EVENTS[:, 0], weights=weights), rtol=1e-7)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [([1] * 599, "599 weights, for 600 frames"), ([1, -2] * 300, "frame 1 has the weight -2"), ([0] * 600, "no frame")],
)
def test_weights_that_cannot_be_right_are_refused(weights, cause):
    with pytest.raises(api.InputError, match=cause):
        tuned(weights=weights)

"""`false_alarm_rate` in place of a level."""

import re

import pytest
from scipy import stats

SECONDS = [{"name": "time", "step": 2, "unit": "ms"}, "channel"]


def noise_into(*stages, **keys):
    return {"source": {"type": "simulate", "shape": [50], "frames": 20000, "noise": 3, **keys}, "stages": list(stages)}


def assert_poisson(count, mean):
    assert abs(count - mean) < 4 * mean**0.5


@pytest.mark.parametrize(
    ("detector", "sign"),
    [
        ({"type": "threshold"}, 1),
        ({"type": "peaks"}, 1),
        ({"type": "peaks", "polarity": "negative"}, -1),
        ({"type": "max_find", "count": 50}, 1),
        ({"type": "local_max"}, 1),
    ],
)
def test_gaussian_noise_fires_at_the_rate(sluice, detector, sign):
    report = sluice.run(noise_into(detector | {"false_alarm_rate": 25}, axes=SECONDS)).report
    assert report["stages"][0]["level"] == pytest.approx(sign * 3 * stats.norm.isf(1e-3), rel=1e-9)
    assert_poisson(report["candidates"], 25 * 40)


def test_rate_is_for_each_frame_without_a_unit_and_follows_sums(sluice, device):
    sums = {"type": "window_sum", "size": {"channel": 50}}
    pipeline = noise_into(sums, {"type": "max_find", "false_alarm_rate": 0.03}, dtype="int16")
    assert_poisson(sluice.run(pipeline, device=device).report["candidates"], 600)


@pytest.mark.parametrize(("powers", "polarity"), [(1, "positive"), (8, "positive"), (8, "negative")])
def test_summed_power_fires_at_the_rate(sluice, device, powers, polarity):
    spectra = [{"type": "spectrum", "length": 1024}, {"type": "integrate", "length": powers}]
    peaks = {"type": "peaks", "polarity": polarity, "false_alarm_rate": 1}
    pipeline = noise_into(*spectra, {"type": "normalize"}, peaks, shape=[], frames=1024 * powers * 1000)
    report = sluice.run(pipeline, device=device).report
    chance = 1 / 512 if polarity == "positive" else 511 / 512
    assert report["stages"][-1]["level"] == pytest.approx((stats.gamma.isf(chance, powers) - powers) / powers**0.5)
    assert_poisson(report["candidates"], 1000)


def test_best_of_several_boxcars_stays_under_the_rate(sluice):
    boxcar = {"type": "boxcar", "widths": [1, 4, 16]}
    report = sluice.run(noise_into(boxcar, {"type": "max_find", "count": 50, "false_alarm_rate": 0.15})).report
    assert report["stages"][1]["level"] == pytest.approx(3 * stats.norm.isf(1 - (1 - 0.003) ** (1 / 3)), rel=1e-9)
    assert 0.8 * 3000 < report["candidates"] < 1.1 * 3000
    assert "best of several" in sluice.refusal(
        noise_into(boxcar, {"type": "peaks", "polarity": "negative", "false_alarm_rate": 1})
    )


def test_check_shows_the_level(sluice):
    pipeline = noise_into({"name": "hits", "type": "threshold", "false_alarm_rate": "1 mHz"}, axes=SECONDS)
    shown = re.search(r"^hits +level (.*)$", sluice("check", sluice.pipeline_file(pipeline)).stdout, re.MULTILINE)
    assert float(shown[1]) == pytest.approx(3 * stats.norm.isf(1e-3 / 25000), rel=1e-5)


@pytest.mark.parametrize(
    ("source", "detector", "cause"),
    [
        ({"baseline": 5}, {}, "noise of this stage's input is unknown; put normalize"),
        ({"dtype": "uint8"}, {}, "is unknown"),
        ({"dtype": "int8", "noise": 50}, {}, "is unknown"),
        ({}, {"above": 3}, "give 'above' or 'false_alarm_rate', not both"),
        ({}, {"below": 3}, "give 'below' or"),
        ({}, {"type": "max_find", "above": 3}, "not both"),
        ({}, {"type": "peaks", "height": 3}, "not both"),
        ({}, {"false_alarm_rate": 0}, "must lie between"),
        ({}, {"false_alarm_rate": 50}, "every sample of a frame"),
        ({}, {"false_alarm_rate": "1 Hz"}, "needs a step and a unit"),
        ({"axes": SECONDS}, {"false_alarm_rate": "1 GeV"}, "cannot convert 'GeV'"),
        ({"axes": [{"name": "time", "unit": "turn"}, "channel"]}, {}, "counts by the second"),
    ],
)
def test_mistakes(sluice, source, detector, cause):
    message = sluice.refusal(noise_into({"type": "threshold", "false_alarm_rate": 1} | detector, **source))
    assert cause in message
    assert message.count("error:") == 1

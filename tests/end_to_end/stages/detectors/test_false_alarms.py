"""`false_alarm_rate` in place of a level."""

import re
import time

import numpy as np
import pytest
from scipy import linalg, signal, stats
from sockets import Live
from telescope_files import sigproc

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
    level = powers + report["stages"][-1]["level"] * powers**0.5
    chance = (stats.gamma.sf if polarity == "positive" else stats.gamma.cdf)(level, powers)
    assert chance == pytest.approx(1 / 512, rel=0.05)
    assert_poisson(report["candidates"], 1000)


def test_best_of_several_boxcars_fires_at_the_rate(sluice):
    boxcar = {"type": "boxcar", "widths": [1, 4, 16]}
    report = sluice.run(noise_into(boxcar, {"type": "max_find", "count": 50, "false_alarm_rate": 0.15})).report
    assert 0.9 * 3000 < report["candidates"] < 1.1 * 3000
    assert "best of several" in sluice.refusal(
        noise_into(boxcar, {"type": "peaks", "polarity": "negative", "false_alarm_rate": 1})
    )


def stage(kind, **keys):
    return {"type": kind, **keys}


def named(stages):
    return [each | {"name": f"stage{number}"} for number, each in enumerate(stages)]


def spectra(summed, **keys):
    return [stage("spectrum", length=64, **keys), stage("integrate", length=summed), NORMALIZE]


NORMALIZE = stage("normalize")
SMOOTH = stage("fir", taps=[1, 2, 1])
SLIDING = stage("window_sum", size={"time": 8})
SERIES = {"type": "simulate", "shape": [16], "frames": 2**16}
VOLTAGES = {"type": "simulate", "shape": [], "complex": True, "frames": 2**22}
BAND = [{"name": "time", "step": 1, "unit": "ms"}, {"name": "freq", "start": 1400, "step": -0.001, "unit": "MHz"}]
DEDISPERSE = stage("dedisperse", dms=[0, 9])


def level_for(sluice, source, stages, rate):
    pipeline = {"source": source, "stages": named([*stages, stage("threshold", false_alarm_rate=rate)])}
    return float(re.search(r" level (.*)$", sluice("check", sluice.pipeline_file(pipeline)).stdout, re.MULTILINE)[1])


def passing(sluice, source, stages, rate):
    """The samples that pass."""
    pipeline = {"source": source, "stages": named([*stages, stage("threshold", false_alarm_rate=rate)])}
    return sum(run["width"] for run in sluice.run(pipeline).candidates)


@pytest.mark.parametrize(
    ("source", "stages", "frames"),
    [
        (SERIES, [SLIDING, SLIDING], 2**16),
        (SERIES, [SMOOTH, stage("trapezoid", rise=6, flat=2, decay=20)], 2**16),
        (SERIES, [stage("fir", taps=[1, -1]), stage("integrate", length=2), SLIDING], 2**15),
        (SERIES, [stage("window_sum", size={"channel": 4}), stage("integrate", along="channel", length=3)], 2**16),
        (SERIES, [SMOOTH, NORMALIZE, stage("boxcar", max_width=16)], 2**16),
        (SERIES, [stage("boxcar", max_width=16, split=4)], 2**16),
        (SERIES, [stage("baseline", window=300), NORMALIZE, SLIDING], 2**16),
        (SERIES, [stage("normalize", window=128), stage("window_sum", size={"time": 16})], 2**16),
        (SERIES, [stage("detrend", window=220), NORMALIZE | {"centre": False}, SLIDING], 2**16),
        (VOLTAGES, spectra(8, overlap=0.5), 2**14),
        (VOLTAGES, spectra(8, overlap=0.75, window="hann"), 2**15),
        (VOLTAGES, spectra(100, overlap=0.875, window="hann"), 2**19 // 100),
        (VOLTAGES, [*spectra(2, overlap=0.5, window="hamming"), stage("boxcar", max_width=8)], 2**16),
        (VOLTAGES, [*spectra(4, taps=4), stage("fir", taps=[3, -1, 1])], 2**14),
        (VOLTAGES, [*spectra(1, window="blackman"), stage("window_sum", size={"freq": 5})], 2**16),
        (SERIES | {"complex": True}, [stage("intensity"), SMOOTH, NORMALIZE], 2**16),
    ],
)
def test_the_rate_holds_where_stages_tie_samples_together(sluice, source, stages, frames):
    assert passing(sluice, source, stages, 600 / frames) == pytest.approx(600, rel=0.3)


def test_a_deviation_that_is_measured_on_few_samples_is_allowed_for(sluice):
    source = {"type": "simulate", "shape": [80], "frames": 10**5}
    stages = [stage("normalize", along="channel")]
    assert stats.t.sf(level_for(sluice, source, stages, 80e-6) * (78 / 80) ** 0.5, 78) == pytest.approx(1e-6, rel=0.6)
    assert passing(sluice, source, stages, 80e-5) == pytest.approx(80, rel=0.5)


def test_far_out_the_level_is_that_of_overlapping_powers(sluice):
    window = np.hanning(65)[:-1]
    likeness = [window[16 * lag :] @ window[: 64 - 16 * lag] / (window @ window) for lag in range(4)]
    weights = np.linalg.eigvalsh(linalg.toeplitz(likeness + [0] * 4))
    level = level_for(sluice, VOLTAGES, spectra(8, overlap=0.75, window="hann"), 64e-10)
    total = weights.sum() + level * np.linalg.norm(weights)
    chance = sum(np.exp(-total / own) / np.prod(1 - weights[weights != own] / own) for own in weights)
    assert chance == pytest.approx(1e-10, rel=0.2)


def test_a_filterbank_of_few_powers_must_say_how_many(sluice):
    source = sluice.source(np.random.default_rng(1).gamma(2, size=(20000, 32)).astype("float32"), axes=BAND)
    detector = stage("threshold", false_alarm_rate=10)
    assert "give normalize its 'powers'" in sluice.refusal({"source": source, "stages": [NORMALIZE, detector]})
    assert_poisson(passing(sluice, source, [NORMALIZE | {"powers": 2}], 10), 200)
    assert_poisson(passing(sluice, source, [NORMALIZE, DEDISPERSE], 10), 200)


DICE = np.random.default_rng(3)
LAWS = {
    "powers": lambda shape: DICE.exponential(size=shape),
    "sums of powers": lambda shape: DICE.gamma(50, size=shape),
    "counts": lambda shape: DICE.poisson(2, shape).astype("u2"),
    "sparse counts": lambda shape: DICE.poisson(0.2, shape).astype("f4"),
    "rare counts": lambda shape: DICE.poisson(0.01, shape).astype("u1"),
    "decibels": lambda shape: np.log(DICE.gamma(4, size=shape)),
}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(("shape", "along"), [((2**19,), "time"), ((2**13, 64), "time"), ((16, 2**15), "channel")])
def test_noise_that_is_plainly_not_gaussian_is_refused(sluice, law, shape, along):
    stages = [NORMALIZE | {"along": along}, stage("threshold", false_alarm_rate=1e-5 * np.prod(shape[1:]))]
    message = sluice.refusal({"source": sluice.source(LAWS[law](shape)), "stages": stages})
    assert "'powers'" in message
    assert "'above'" in message


def test_no_number_of_powers_is_advised_for_a_tail_that_none_has(sluice):
    source = sluice.source(np.random.default_rng(1).lognormal(size=2**18))
    message = sluice.refusal({"source": source, "stages": [NORMALIZE, stage("threshold", false_alarm_rate=1e-5)]})
    assert "If each sample sums powers" in message


SLIGHTLY_SKEWED = {
    "counts": lambda dice, shape: dice.poisson(100, shape).astype("u2"),
    "powers": lambda dice, shape: dice.gamma(300, size=shape).astype("f4"),
}


@pytest.mark.parametrize(("law", "powers"), [("counts", 400), ("powers", 300)])
def test_slight_skewness_is_refused_with_the_powers_that_allow_for_it(sluice, law, powers):
    source = sluice.source(SLIGHTLY_SKEWED[law](np.random.default_rng(1), (2**15, 64)))
    message = sluice.refusal({"source": source, "stages": [NORMALIZE, stage("threshold", false_alarm_rate=40 / 2**15)]})
    advised = int(re.search(r"normalize (\d+) as its 'powers'", message)[1])
    assert advised == pytest.approx(powers, rel=0.25)
    assert_poisson(passing(sluice, source, [NORMALIZE | {"powers": advised}], 40 / 2**15), 40)


def test_spectra_that_are_less_skewed_than_their_header_implies_are_refused(sluice):
    axes = [BAND[0] | {"step": 100}, BAND[1]]
    source = sluice.source(np.random.default_rng(1).normal(size=(2**13, 64)).astype("f4"), axes=axes)
    message = sluice.refusal({"source": source, "stages": [NORMALIZE, stage("threshold", false_alarm_rate=1e-3)]})
    assert "as its 'powers'" in message


@pytest.mark.parametrize(("law", "tails"), [("laplace", "longer"), ("uniform", "shorter")])
def test_noise_with_other_tails_is_refused_unless_it_is_summed(sluice, law, tails):
    source = sluice.source(getattr(np.random.default_rng(1), law)(size=(1024, 256)))
    detector = stage("threshold", false_alarm_rate=1e-3)
    assert f"tails are both {tails}" in sluice.refusal({"source": source, "stages": [NORMALIZE, detector]})
    total = stage("integrate", along="channel", length=256)
    assert level_for(sluice, source, [total, NORMALIZE], 1e-3) == pytest.approx(stats.norm.isf(1e-3), rel=0.02)


@pytest.mark.parametrize("sums", [SLIDING, stage("boxcar", max_width=8)], ids=["window_sum", "boxcar"])
def test_correlated_noise_is_refused_where_it_is_summed_after_normalize(sluice, sums):
    white = np.random.default_rng(1).normal(size=2**18 + 1)
    source = sluice.source(white[1:] + 0.1 * white[:-1])
    message = sluice.refusal({"source": source, "stages": [NORMALIZE, sums, stage("threshold", false_alarm_rate=1e-6)]})
    assert float(re.search(r"correlation of ([.\d]+\d)", message)[1]) == pytest.approx(0.1, abs=0.015)
    assert_poisson(passing(sluice, source, [SLIDING, NORMALIZE], 1e-3) / 2, 2**18 * 1e-3 / 2)


def wandering(frames, deviation, memory, seed=2):
    steps = np.random.default_rng(seed).normal(0, deviation * (1 - np.exp(-2 / memory)) ** 0.5, frames)
    return signal.lfilter([1], [1, -np.exp(-1 / memory)], steps)


def boxcars_over(window):
    return [stage("detrend", window=window), NORMALIZE, stage("boxcar", max_width=32)]


@pytest.mark.parametrize(("deviation", "memory"), [(0.15, 30), (0.15, 300), (1, 30000)])
@pytest.mark.slow
def test_red_noise_is_refused_where_wide_sums_would_fire_on_it(sluice, deviation, memory):
    source = sluice.source(np.random.default_rng(1).normal(size=2**21) + wandering(2**21, deviation, memory))
    detector = stage("threshold", false_alarm_rate=1e-4)
    assert "whose sums vary 1." in sluice.refusal({"source": source, "stages": [*boxcars_over(4000), detector]})
    sums = [stage("detrend", window=4000), stage("window_sum", size={"time": 32}), NORMALIZE]
    assert 0.5 < passing(sluice, source, sums, 1e-3) / (2**21 * 1e-3) < 2


@pytest.mark.parametrize("baseline", ["wander", "slope", "swell"])
@pytest.mark.slow
def test_the_rate_holds_on_a_baseline_that_detrend_follows(sluice, baseline):
    index = np.arange(2**21)
    added = {"wander": wandering(2**21, 0.2, 30000), "slope": index / 5000, "swell": 3 * np.sin(index / 20000)}
    source = sluice.source(np.random.default_rng(1).normal(size=2**21) + added[baseline])
    assert 0.5 < passing(sluice, source, boxcars_over(1000), 3e-4) / (2**21 * 3e-4) < 2


SWELLS = {
    "hum": lambda index: np.sin(index / 150),
    "slow": lambda index: 2 * np.sin(index / 9000),
    "ramp": lambda index: index / 8000,
    "steps": lambda index: 2.0 * (index % 20000 < 10000),
}


@pytest.mark.parametrize("swell", SWELLS)
def test_a_swell_that_widens_the_measured_deviation_is_refused(sluice, swell):
    noise, added = np.random.default_rng(1).normal(size=2**21), SWELLS[swell](np.arange(2**21))
    stages = [NORMALIZE, stage("threshold", false_alarm_rate=5e-5)]
    assert "swell" in sluice.refusal({"source": sluice.source(noise + added), "stages": stages})
    assert 0.5 < passing(sluice, sluice.source(noise + added / 5), [NORMALIZE], 5e-5) / (2**21 * 5e-5) < 2


@pytest.mark.parametrize(
    ("baseline", "is_summed"),
    [
        (lambda index: 5 * np.sin(2 * np.pi * index / 3.3), False),
        (lambda index: index / 10000, False),
        (lambda index: 10.0 * (index % 20000 < 10000), False),
        (lambda index: 2.4 * (index % 20000 < 10000), False),
        (lambda index: 0.8 * (index % 20000 < 10000), True),
        (lambda index: 2.0 * (index % 20000 < 10000), True),
    ],
)
def test_a_quick_tone_a_ramp_and_slow_steps_are_refused_in_a_short_input_too(sluice, baseline, is_summed):
    source = sluice.source(np.random.default_rng(1).normal(size=600000) + baseline(np.arange(600000)))
    sums = [stage("window_sum", size={"time": 16})] * is_summed
    stages = [NORMALIZE, *sums, stage("threshold", false_alarm_rate=1e-4)]
    assert "would not hold" in sluice.refusal({"source": source, "stages": stages})


def test_noise_that_cells_share_is_refused_where_they_are_summed_after_normalize(sluice):
    dice = np.random.default_rng(1)
    source = sluice.source(dice.normal(size=(2**15, 64)) + dice.normal(0, 0.1, (2**15, 1)))
    total, detector = stage("integrate", along="channel", length=64), stage("threshold", false_alarm_rate=3e-3)
    assert "whose sums vary 1.2" in sluice.refusal({"source": source, "stages": [NORMALIZE, total, detector]})
    assert_poisson(passing(sluice, source, [total, NORMALIZE], 3e-3), 2**15 * 3e-3)


@pytest.mark.slow
def test_a_gain_that_wanders_within_the_window_is_refused(sluice):
    gain = 1 + 0.2 * np.sin(np.arange(2**20) / 1600)
    source = sluice.source(np.random.default_rng(1).normal(size=2**20) * gain)
    stages = [NORMALIZE, stage("threshold", false_alarm_rate=1e-4)]
    assert "whose deviation changes by 14%" in sluice.refusal({"source": source, "stages": stages})
    assert 0.5 < passing(sluice, source, [NORMALIZE | {"window": 1024}], 1e-4) / (2**20 * 1e-4) < 2


def test_packed_samples_are_checked(sluice):
    counts = np.minimum(np.random.default_rng(1).poisson(2, (2**12, 64)), 15).astype("u1")
    source = {"type": "file", "path": sluice.write("a.fil", sigproc(counts, nbits=4))}
    stages = [NORMALIZE, SLIDING, stage("threshold", false_alarm_rate=1)]
    assert "skewness" in sluice.refusal({"source": source, "stages": stages})


COUNTS = np.random.default_rng(1).poisson(9, 2**17).astype("i2")
GAUSSIAN = np.random.default_rng(1).normal(0, 99, 2**17).astype("i2")


@pytest.mark.parametrize(("samples", "status"), [(COUNTS, 2), (GAUSSIAN, 0)], ids=["counts", "gaussian"])
def test_a_pipe_is_checked_as_it_comes(sluice, samples, status):
    source = {"type": "file", "path": "-", "dtype": "int16", "shape": []}
    pipeline = {"source": source, "stages": [NORMALIZE, stage("threshold", false_alarm_rate=1e-6)]}
    assert ("skewness" in sluice.run(pipeline, stdin=samples.tobytes(), status=status).stderr) == (status == 2)


@pytest.mark.parametrize("is_set_later", [False, True])
def test_a_live_run_stops_once_its_frames_belie_the_rate(sluice, network, is_set_later):
    keys = {"above": 9} if is_set_later else {"false_alarm_rate": 1e-6}
    live = Live(sluice, network, [NORMALIZE, stage("threshold", **keys)])
    if is_set_later:
        live.ask("set", settings=["threshold.above=null", "threshold.false_alarm_rate=1e-6"])
    live.sender.send(COUNTS)
    assert "this 'false_alarm_rate' would not hold" in live.process.finish(2).stderr


def test_a_rate_that_the_frames_so_far_belie_is_not_set(sluice, network):
    live = Live(sluice, network, [NORMALIZE, stage("threshold", false_alarm_rate=0.1)])
    live.process_all(COUNTS)
    assert "skewness" in live.refusal("set", settings=["threshold.false_alarm_rate=1e-6"])
    live.process_all(COUNTS)
    live.finish()


def test_skewness_that_is_stated_or_summed_away_passes(sluice):
    source = sluice.source(np.random.default_rng(1).exponential(size=(4096, 512)))
    assert_poisson(passing(sluice, source, [NORMALIZE | {"powers": 1}], 0.05), 0.05 * 4096)
    total = stage("integrate", along="channel", length=512)
    assert_poisson(passing(sluice, source, [total, NORMALIZE], 0.01), 0.01 * 4096)


def disturbances(frames):
    dice, index = np.random.default_rng(4), np.arange(frames)
    return {
        "spikes": 30.0 * (dice.random(frames) < 0.02),
        "dips": -30.0 * (dice.random(frames) < 0.02),
        "weak spikes": 2.0 * (dice.random(frames) < 0.1),
        "rare weak pulses": 5.0 * (dice.random(frames) < 0.001),
        "decaying pulses": np.convolve(dice.random(frames) < 0.003, 20 * np.exp(-index[:400] / 50))[:frames],
        "a pulser": 8.0 * (index % 50 == 0),
        "steps": 10.0 * (index % 5000 < 700),
    }


@pytest.mark.parametrize("kind", disturbances(400))
@pytest.mark.parametrize("counts", [None, 0.6, 3])
@pytest.mark.slow
def test_pulses_and_interference_are_not_taken_for_skewed_noise(sluice, kind, counts):
    samples = np.random.default_rng(5).normal(0.3, size=2**19) + disturbances(2**19)[kind]
    source = sluice.source(samples if counts is None else np.rint(counts * samples).astype("i2"))
    assert level_for(sluice, source, [NORMALIZE], 1e-9) == pytest.approx(stats.norm.isf(1e-9), rel=0.01)


def test_a_tone_with_spikes_is_refused_as_a_swell_and_not_as_skewed_noise(sluice):
    index = np.arange(2**19)
    samples = np.random.default_rng(5).normal(size=2**19) + 3 * np.sin(index / 3) + 8.0 * (index % 97 == 0)
    stages = [NORMALIZE, stage("threshold", false_alarm_rate=1e-9)]
    assert "swell" in sluice.refusal({"source": sluice.source(samples), "stages": stages})


def test_a_train_of_wide_pulses_is_not_taken_for_correlated_noise(sluice):
    source = sluice.source(np.random.default_rng(5).normal(size=2**18) + 12.0 * (np.arange(2**18) % 100 < 3))
    assert level_for(sluice, source, [NORMALIZE, SLIDING], 1e-6) > 0


@pytest.mark.parametrize("burst", [slice(20, 30), slice(90, 110)])
def test_a_burst_in_all_channels_is_not_taken_for_their_noise(sluice, burst):
    """Two million samples are only 128 of these frames."""
    samples = np.tile(np.random.default_rng(5).normal(99, 12, (128, 2**14)).astype("u1"), (16, 1))
    samples[burst] += 18
    assert level_for(sluice, sluice.source(samples), [NORMALIZE, stage("boxcar", max_width=8)], 0.1) > 0


def test_a_live_run_that_begins_in_interference_goes_on(sluice, network):
    live = Live(sluice, network, [NORMALIZE, stage("threshold", false_alarm_rate=1e-6)])
    live.process_all(COUNTS[:20000])
    time.sleep(0.5)  # the run looks at its frames several times a second
    live.process_all(GAUSSIAN)
    live.finish()


def test_simulated_spectra_are_gaussian(sluice):
    source = SERIES | {"axes": BAND, "baseline": 9}
    assert_poisson(passing(sluice, source, [NORMALIZE], 5), 5 * 65.5)


@pytest.mark.parametrize("name", ["frb", "single-pulse"])
def test_the_burst_searches_take_a_rate(sluice, name):
    assert " level " in sluice("check", name, "--set", "hit.above=null", "--set", "hit.false_alarm_rate=1 mHz").stdout


@pytest.mark.parametrize(
    ("source", "stages", "cause"),
    [
        (SERIES, [stage("boxcar", max_width=4), NORMALIZE], "best of several boxcars"),
        (SERIES, [stage("noise_cut", level=0), NORMALIZE], "noise_cut"),
        (SERIES | {"baseline": 5}, [NORMALIZE | {"centre": False}], "the mean of this stage's noise"),
        (SERIES, [stage("normalize", window=64), stage("window_sum", size={"time": 60})], "too few for this rate"),
        (SERIES, [stage("detrend", window=500), stage("window_sum", size={"time": 400})], "a baseline that is"),
        (SERIES, [stage("detrend", window=11), NORMALIZE], "44 samples or more"),
        (SERIES, [stage("clean", clip=4.5)], "clean's 'clip'"),
        (SERIES, [stage("pileup", below=9), NORMALIZE, stage("window_sum", size={"channel": 8})], "put normalize"),
        (SERIES | {"dtype": "int16", "noise": 1}, [], "whole counts"),
        (SERIES | {"axes": BAND}, [stage("clean", zero_dm=True), DEDISPERSE], "each track"),
        (SERIES | {"axes": BAND}, [DEDISPERSE, stage("window_sum", size={"dm": 2})], "share their samples"),
        (VOLTAGES, [*spectra(8, overlap=0.5), stage("window_sum", size={"freq": 3})], "the spectra overlap"),
    ],
)
def test_a_rate_that_cannot_be_kept_is_refused(sluice, source, stages, cause):
    detector = stage("threshold", false_alarm_rate=1e-4 if "axes" in source else 1e-7)
    message = sluice.refusal({"source": source, "stages": named([*stages, detector])})
    assert "false_alarm_rate" in message
    assert cause in message


def test_dips_of_single_powers_are_refused(sluice):
    dips = stage("peaks", polarity="negative", false_alarm_rate=1e-3)
    assert "too few for this rate" in sluice.refusal({"source": VOLTAGES, "stages": [*spectra(1), dips]})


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

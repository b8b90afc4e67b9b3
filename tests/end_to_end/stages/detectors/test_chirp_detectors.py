"""The five detectors on simulated work units, against the plain reference."""

import numpy as np
import pytest
from chirp_reference import KINDS, USUAL, analyse, smooth
from chirp_signals import assert_same_signals, search_report
from support import PIPELINES, on_each_device
from work_units import quantise, samples_of, work_unit

# As long in time as a real unit, with a narrower band.
SAMPLES, RATE = 2**14, 9765.625 / 64
SMALL = USUAL | {"nsamples": SAMPLES, "sample_rate": RATE, "bsmooth_chunk_size": 4096, "bsmooth_boxcar_length": 2048}
SMALL |= {"analysis_fft_lengths": 8184, "fft_len_flags": [8184, 504], "chirp_limit": [0.01, 0.03]}
SMALL |= {"autocorr_fftlen": 2048, "coords": [(0, 23.99, 18), (50, 0.004, 18.1), (100, 0.02, 18.1)]}
# Noise alone passes these now and then.
LOOSE = {"spike_thresh": 11.5, "autocorr_thresh": 7, "triplet_thresh": 4.6, "pulse_thresh": 7.5, "max_signals": 400}
LOOSE |= {"gauss_null_chi_sq_thresh": 1.3, "gauss_peak_power_thresh": 2.2}
SECONDS = np.arange(SAMPLES) / RATE
TONE_HERTZ = RATE / 8


def noise(seed=1):
    return np.random.default_rng(seed).normal(size=(SAMPLES, 2)) @ [1, 1j]


def tone(chirp_rate=0):
    """In a work unit, the phase of a positive frequency falls."""
    return np.exp(-2j * np.pi * (TONE_HERTZ * SECONDS + chirp_rate * SECONDS**2 / 2))


def bursts(length, spectra):
    return np.isin(np.arange(SAMPLES) // length, spectra) * tone()


def search(sluice, samples, settings, device, kinds=KINDS, *options):
    """Checks the result against the reference, and returns it."""
    codes = quantise(samples, 4)
    smoothed = smooth(samples_of(codes, 4), settings["bsmooth_chunk_size"], settings["bsmooth_boxcar_length"])
    expected = analyse(smoothed, settings, kinds)
    assert expected.margin > 1e-5, "rounding could decide this case"
    unit = sluice.write("unit.wu", work_unit(codes, settings, 4))
    detectors = f"--set=search.detectors=[{','.join(kinds)}]"
    result = sluice.run(PIPELINES / "setiathome.yaml", "--input", unit, detectors, *options, device=device)
    assert_same_signals(result.candidates, expected.signals, expected.best, tolerance=1e-4)
    assert (search_report(result)["overflow"], search_report(result)["pairs"]) == (expected.overflow, expected.pairs)
    return result


# What is added to the noise, and what the best signal must then say.
INJECTED = {
    "spike": (0.14 * tone(0.006), {"fft_len": 4096, "chirp_rate": pytest.approx(0.006, abs=1e-3)}),
    # A cosine transform has two lags for each sample of an echo's delay.
    "autocorr": (0.3 * np.roll(noise(), 300), {"bin": 600, "delay": pytest.approx(600 / RATE)}),
    "gaussian": (0.4 * tone() * np.exp(-0.35 * ((SECONDS - 60) / 5.2) ** 2), {"time_s": pytest.approx(60, abs=4)}),
    "triplet": (3 * bursts(8, [700, 720, 740]), {"bin": 1, "period": pytest.approx(160 / RATE)}),
    "pulse": (1.3 * bursts(8, range(0, 2048, 9)), {"bin": 1, "period": pytest.approx(72 / RATE, rel=0.01)}),
}


@on_each_device
@pytest.mark.parametrize("kind", KINDS)
def test_each_detector_alone_finds_its_signal(sluice, kind, device):
    added, fields = INJECTED[kind]
    result = search(sluice, noise() + added, SMALL | {"max_signals": 2000}, device, [kind])
    *reported, best = result.candidates
    assert reported
    assert best["best"]
    assert {name: best[name] for name in fields} == fields


VARIED = {
    "drifting": {},
    "tracking": {"true_angle_range": 0.01, "chirp_limit": [0.002, 0.01], "triplet_thresh": 6},
    "fast": {"true_angle_range": 1.5, "ifft_len": 8, "center": 1419531300.0, "triplet_thresh": 3.8},
    "several a spectrum": {"spikes_per_spectrum": 3, "autocorr_per_spectrum": 2, "spike_thresh": 8.5}
    | {"autocorr_thresh": 5, "chirp_limit": [0.0005, 0.002]},
    "shortest lags": {"autocorr_fftlen": 8, "autocorr_thresh": 2.3, "spike_thresh": 7.2, "chirp_limit": [0, 0]},
    "other shapes": {"gauss_pot_length": 32, "pot_t_offset": 0, "pulse_beams": 2, "pot_overlap_factor": 1.5}
    | {"triplet_thresh": 5.5},
}


@on_each_device
@pytest.mark.parametrize("name", VARIED)
def test_all_detectors_report_in_order(sluice, name, device):
    result = search(sluice, noise(2), SMALL | LOOSE | VARIED[name], device)
    assert len({signal["kind"] for signal in result.candidates if "best" not in signal}) >= 3
    assert not search_report(result)["overflow"]


@on_each_device
def test_an_overflow_keeps_the_first_signals_and_no_best(sluice, device):
    whole = [one for one in search(sluice, noise(2), SMALL | LOOSE, device).candidates if "best" not in one]
    for most in (1, 30, len(whole)):
        result = search(sluice, noise(2), SMALL | LOOSE | {"max_signals": most}, device)
        assert result.candidates == whole[:most]
        assert search_report(result)["overflow"]
        assert "overflow" in result.stderr


@on_each_device
def test_a_flood_of_signals_gives_the_same_first_ones(sluice, device):
    flood = {"spike_thresh": 2, "triplet_thresh": 1.5, "analysis_fft_lengths": 8176, "max_signals": 30}
    result = search(sluice, noise(3), SMALL | flood, device)
    assert search_report(result)["pairs_searched"] == 1


@on_each_device
def test_the_first_gaussian_candidate_is_let_off_its_height(sluice, device):
    unreachable = {"gauss_peak_power_thresh": 300, "gauss_null_chi_sq_thresh": 1}
    (best,) = search(sluice, noise(2), SMALL | unreachable, device, ["gaussian"]).candidates
    assert best["peak_power"] < best["mean_power"]


def test_threads_change_nothing(sluice):
    outputs = {search(sluice, noise(2), SMALL | LOOSE, "cpu", KINDS, f"--set=run.threads={n}").stdout for n in (1, 5)}
    assert len(outputs) == 1


@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_a_segment_too_long_for_shared_memory_folds_as_on_the_cpu(sluice, device):
    source = {"type": "simulate", "complex": True, "frames": 2**19, "axes": [{"name": "time", "step": 1, "unit": "ms"}]}
    stage = {"type": "chirp_search", "detectors": "pulse", "true_angle_range": 0.01, "analysis_fft_lengths": 8}
    pipeline = {"source": source, "stages": [stage | {"pulse_max": 65536, "pulse_thresh": 8, "chirp_limit": 0}]}
    on_cpu, on_gpu = (sluice.run(pipeline, device=where).candidates for where in ("cpu", device))
    assert len(on_cpu) > 1
    for found, expected in zip(on_gpu, on_cpu, strict=True):
        assert (found["bin"], found["period"]) == (expected["bin"], expected["period"])
        assert found["snr"] == pytest.approx(expected["snr"], rel=1e-4)

"""The dispersed pulses and drifting tones of `simulate`."""

import numpy as np
import pytest

CHANNELS, FRAMES, NOISE = 32, 700, 3
PULSE = {"time": 0.05, "dm": 100, "width": 4, "snr": 20}
TONE = {"freq": 1400.0001, "drift": 0.3, "snr": 15}


def spectra(step=0.001, start=1500, spacing=-10, **keys):
    axes = [
        {"name": "time", "step": step, "unit": "s"},
        {"name": "freq", "start": start, "step": spacing, "unit": "MHz"},
    ]
    source = {"type": "simulate", "dtype": "float64", "shape": [CHANNELS], "frames": FRAMES, "noise": NOISE}
    return {"source": source | {"axes": axes} | keys, "stages": [{"type": "max_find", "count": CHANNELS}]}


def samples_of(sluice, pipeline, *options):
    samples = np.full((pipeline["source"]["frames"], CHANNELS), np.nan)
    for found in sluice.run(pipeline, *options).candidates:
        samples[found["index"]["time"], found["index"]["freq"]] = found["value"]
    return samples


def signal_of(sluice, signals, **keys):
    """In deviations of the noise, which is the same with and without it."""
    return (samples_of(sluice, spectra(**keys, **signals)) - samples_of(sluice, spectra(**keys))) / NOISE


@pytest.mark.parametrize(
    ("pulse", "width", "band"),
    [
        (PULSE | {"dm": 0}, 4, (1500, -10)),
        (PULSE | {"time": 0.0203, "dm": 400, "width": 1}, 1, (1500, -10)),
        (PULSE | {"width": "30 ms", "snr": 9}, 30, (1190, 10)),
    ],
)
def test_pulse_has_its_delays_smearing_and_snr(sluice, pulse, width, band):
    signal = signal_of(sluice, {"dispersed": [pulse]}, start=band[0], spacing=band[1])
    freqs = band[0] + band[1] * np.arange(CHANNELS)

    def delay(freq):
        return 4148.808 * pulse["dm"] * (freq**-2.0 - 1500**-2.0) / 0.001

    # Each channel as the mean of many narrow ones, each with a top hat.
    edges = np.linspace(delay(freqs + 5), delay(freqs - 5), 401)
    starts = pulse["time"] / 0.001 + (edges[1:] + edges[:-1]) / 2
    expected = np.diff([np.clip(end - starts, 0, width).mean(0) for end in range(FRAMES + 1)], axis=0)
    np.testing.assert_allclose(signal / signal.sum(), expected / expected.sum(), atol=1e-6)

    series = sum(np.roll(signal[:, c], -round(shift)) for c, shift in enumerate(delay(freqs))) / np.sqrt(CHANNELS)
    best = max(np.convolve(series, np.ones(n)).max() / np.sqrt(n) for n in range(1, 60))
    assert best == pytest.approx(pulse["snr"], rel=1e-6)


@pytest.mark.parametrize(("drift", "spacing"), [(0, 3), (0.31, -3), (-0.13, 3), (-7.1, 3)])
def test_tone_follows_its_path_with_its_snr(sluice, drift, spacing):
    band = {"step": 2, "start": 1400.0001 - 20.2e-6 * spacing, "spacing": spacing * 1e-6, "frames": 40}
    signal = signal_of(sluice, {"tones": [TONE | {"drift": drift}]}, **band)
    path = np.round(20.2 + drift * 2 * np.arange(40) / spacing).astype(int)
    path = path[path >= 0]
    along = signal[np.arange(len(path)), path]
    assert along.sum() / np.sqrt(len(path)) == pytest.approx(TONE["snr"], rel=1e-6)
    np.testing.assert_allclose(along, signal[: len(path)].max(1), rtol=1e-6)
    np.testing.assert_allclose(signal[:4].sum(1), signal[0].sum(), rtol=1e-6)


@pytest.mark.slow
def test_block_size_and_threads_change_no_sample(sluice):
    signals = {"dispersed": [PULSE, PULSE | {"time": 1}], "tones": [TONE], "inject": "pulses", "width": 30}
    pipeline = spectra(frames=2500, **signals)
    whole = samples_of(sluice, pipeline, "--set", "run.threads=3")
    assert np.array_equal(whole, samples_of(sluice, pipeline, "--block", 7, "--set", "run.threads=1"))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"dispersed": [PULSE], "axes": ["time", "freq"]}, "steps in time and frequency"),
        ({"dispersed": [PULSE], "noise": 0}, "needs a 'noise' over 0"),
        ({"dispersed": [PULSE], "start": 100}, "over 0 MHz"),
        ({"dispersed": [PULSE | {"dm": 1e300}]}, "the most is 1e+06"),
        ({"dispersed": [PULSE | {"width": 0}]}, "width must be"),
        ({"dispersed": [{"time": 0, "snr": 5}]}, "dm: this key is required"),
        ({"tones": [TONE | {"freq": 1600}]}, "outside the band"),
        ({"tones": [TONE | {"drift": 1e300}]}, "cross the whole band"),
    ],
)
def test_mistakes(sluice, keys, cause):
    assert cause in sluice.refusal(spectra(**keys))


def test_tone_needs_an_end_and_a_late_pulse_draws_a_warning(sluice):
    assert "give 'frames'" in sluice.refusal(spectra(tones=[TONE]), "--set", "source.frames=null")
    assert "outside the stream" in sluice.run(spectra(dispersed=[PULSE | {"time": 50}], frames=1)).stderr

"""Dropouts and slopes give no candidates in pure noise, and hide no pulse."""

import numpy as np
import pytest
from streams import made
from support import PIPELINES, on_each_device, times

SERIES = ["--set", "source.axes=[{name: time, step: 100, unit: us}]"]
BAND = "source.axes=[{name: time, step: 1, unit: ms}, {name: freq, start: 1500, step: -4, unit: MHz}]"


def gaussian(*shape):
    return np.random.default_rng(3).normal(size=shape).astype("f4")


def pulses_in(sluice, samples, device="cpu"):
    path = sluice.write("a.npy", samples.astype("f4"))
    return times(sluice.run(PIPELINES / "single-pulse.yaml", "--input", path, *SERIES, device=device).candidates)


@on_each_device
@pytest.mark.parametrize("window", [200, 4096])
@pytest.mark.parametrize("windows_lost", [0.3, 0.5, 0.8, 0.97, 2.6])
@pytest.mark.parametrize("fill", [100, 0])
@pytest.mark.slow
def test_a_dropout_in_one_channel_leaves_the_noise_beside_it_as_it_is(sluice, device, window, windows_lost, fill):
    samples = 100 + 8 * gaussian(8 * window, 3)
    lost = slice(int(2.51 * window), int((2.51 + windows_lost) * window))
    samples[lost, 1] = fill
    stages = [{"type": "normalize", "window": window}]
    found = made(sluice, sluice.source(samples), stages, samples.shape, "--block", 777, device=device)
    errors = np.delete(found - (samples - 100) / 8, lost, axis=0)
    assert np.abs(errors[:, 1]).max() < 12 / window**0.5


@pytest.mark.parametrize("frames", [3000, 5000, 10000, 30000])
def test_a_series_with_a_dropout_has_only_its_pulse(sluice, frames):
    samples = gaussian(200000)
    samples[80000 : 80000 + frames] = 0
    samples[79000] = 12
    assert pulses_in(sluice, samples) == [79000]


def test_a_bright_ragged_pulse_on_silence_is_not_taken_for_the_noise(sluice):
    samples = gaussian(40000)
    samples[16000:18500] += 3000 * np.abs(gaussian(2500))
    assert any(15000 < time < 19500 for time in pulses_in(sluice, samples))


@pytest.mark.parametrize("frames", [3000, 7000])
@pytest.mark.slow
def test_spectra_that_repeat_are_lost(sluice, device, frames):
    spectra = np.rint(128 + 16 * gaussian(40000, 32)).astype("u1")
    spectra[17000 : 17000 + frames] = 128
    options = ["--input", sluice.write("a.npy", spectra), "--set", BAND, "--set", "dedisperse.dm_max=200"]
    assert sluice.run(PIPELINES / "frb.yaml", *options, device=device).candidates == []


@pytest.mark.parametrize("slope", [3e-4, -3e-4, 1e-2])
def test_a_slope_gives_no_pulse_at_the_ends_of_time_and_hides_none(sluice, device, slope):
    samples = gaussian(100000) + slope * np.arange(100000)
    assert pulses_in(sluice, samples, device) == []
    samples[[30, 99950]] += 12
    assert pulses_in(sluice, samples, device) == [30, 99950]

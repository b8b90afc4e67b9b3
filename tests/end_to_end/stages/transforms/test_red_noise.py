"""`dropouts` and `whiten`, by themselves and in the ready-made search for single pulses."""

import numpy as np
import pytest
from streams import made
from support import PIPELINES, on_each_device, times

SERIES = "--set=source.axes=[{name: time, step: 100, unit: us}]"
FRAMES = 200000


def white(frames=FRAMES):
    return np.random.default_rng(8).normal(size=frames)


def red(slope, knee, frames=FRAMES):
    """Its power falls as frequency to the `slope`, and is the white noise's at a period of `knee` frames."""
    frequencies = np.maximum(np.fft.rfftfreq(frames), 1 / frames)
    spectrum = np.fft.rfft(np.random.default_rng(9).normal(size=frames))
    return np.fft.irfft(spectrum * (frequencies * knee) ** (-slope / 2), frames)


def search(sluice, samples, *options, device="cpu"):
    path = sluice.write("series.npy", samples.astype("f4") if samples.dtype == "f8" else samples)
    return sluice.run(PIPELINES / "single-pulse.yaml", "--input", path, SERIES, *options, device=device)


@pytest.mark.parametrize(("slope", "knee"), [(1, 30), (1, 300), (2, 30), (2, 300), (2, 3000), (3, 300), (3, 3000)])
def test_red_noise_gives_no_pulse_and_hides_no_narrow_one(sluice, slope, knee):
    samples, pulses = white() + red(slope, knee), list(range(5000, FRAMES, 20000))
    samples[pulses] += 15
    assert sorted(times(search(sluice, samples).candidates)) == pulses


def test_whitened_sums_of_any_width_have_the_noise_of_white_ones(sluice):
    samples = (white(65536) + red(2, 100, 65536)).astype("f4")
    whitened = made(sluice, sluice.source(samples), [{"type": "whiten"}], samples.shape)
    deviations = [whitened.reshape(-1, width).sum(1).std() / width**0.5 for width in (1, 8, 64, 512)]
    assert deviations == pytest.approx([1] * 4, abs=0.3)


def test_in_white_noise_a_pulse_of_any_width_keeps_its_snr(sluice):
    samples, widths = white(), [1, 8, 64, 256, 1024]
    for place, width in enumerate(widths):
        samples[20000 + 40000 * place :][:width] += 50 / width**0.5
    found = search(sluice, samples).candidates
    assert [(one["width"], one["value"]) for one in found] == [(w, pytest.approx(50, rel=0.15)) for w in widths]


def test_a_train_of_bright_pulses_is_not_taken_for_red_noise(sluice):
    samples = white(60000) + np.tile(np.arange(1000) // 64 == 8, 60) * 5
    found = search(sluice, samples).candidates
    lines = (PIPELINES / "single-pulse.yaml").read_text().splitlines(keepends=True)
    without = "".join(line for line in lines if "type: whiten" not in line)
    plain = sluice.run(without, "--input", "series.npy", SERIES).candidates
    assert len(found) == 60
    assert sum(one["value"] for one in found) > 0.9 * sum(one["value"] for one in plain)


@pytest.mark.parametrize(("level", "fill"), [(100, 0), (-100, 0), (100, 101), (0, 0)])
def test_lost_samples_give_no_pulse_and_are_counted(sluice, level, fill):
    samples, lengths = white() + level, [5, 100, 500, 2000, 5000, 12000]
    for place, length in enumerate(lengths):
        samples[10000 + 30000 * place :][:length] = fill
    samples[[99990, 102010]] += 15
    result = search(sluice, samples)
    assert times(result.candidates) == [99990, 102010]
    assert result.report["stages"][0]["samples_not_searched"] == sum(lengths)


def test_chance_repeats_sparse_counts_and_saturation_stay(sluice):
    random = np.random.default_rng(1)
    samples = np.stack([random.integers(0, 4, 5000), random.poisson(0.05, 5000), random.integers(0, 99, 5000)], 1)
    samples[1000:1200, 2] = 255
    samples[3000:3030, [0, 2]] = 2
    samples[[2999, 3030], 0] = samples[[2999, 3030], 2] = 0
    expected = samples.astype("f8")
    expected[3000:3030, [0, 2]] = np.nan
    found = made(sluice, sluice.source(samples.astype("u1")), [{"type": "dropouts"}], samples.shape)
    np.testing.assert_array_equal(found, expected)


@on_each_device
def test_pulses_depend_on_neither_blocks_nor_threads_nor_device(sluice, device):
    samples = white(90000) + red(2, 300, 90000)
    samples[32000:33500] = 0
    whole = search(sluice, samples, "--set=hit.above=3.5", "--set=run.threads=1")
    assert len(whole.candidates) > 10
    for block in (777, 50000):
        assert search(sluice, samples, "--set=hit.above=3.5", "--block", block, device=device).stdout == whole.stdout

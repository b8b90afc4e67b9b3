"""The ready-made search for lines with its defaults: one candidate for a line of any width, and no other."""

import numpy as np
import pytest
from support import PIPELINES, on_each_device
from telescope_files import sigproc

LINES = PIPELINES / "spectral-lines.yaml"
CHANNELS, POWERS = 16384, 1000
PLACES = np.arange(CHANNELS)
SHAPES = {
    "gaussian": lambda widths: 0.5 ** (4 * widths**2),
    "box": lambda widths: np.abs(widths) < 0.5,
    "lorentzian": lambda widths: 1 / (1 + 4 * widths**2),
}


def noise(powers=POWERS, frames=4):
    return np.random.default_rng(2).gamma(powers / frames, frames / powers, (frames, CHANNELS))


def line(centre, width, snr, shape="gaussian"):
    """As a share of the baseline, with this S/N in its matched filter."""
    profile = SHAPES[shape]((PLACES - centre) / width)
    return profile * snr / np.linalg.norm(profile) / POWERS**0.5


def search(sluice, samples, *options, device="cpu", **header):
    path = sluice.write("spectra.fil", sigproc(samples.astype("f4"), foff=-0.001, **header))
    return sluice.run(LINES, "--input", path, *options, device=device).candidates


def places(lines):
    return [one["index"]["freq"] for one in lines]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("snr", [30, 3000])
@pytest.mark.parametrize("width", [1, 5, 21, 151, 1001, 3001])
def test_a_line_gives_one_candidate_with_its_width(sluice, shape, snr, width):
    (found,) = search(sluice, noise() * (1 + line(8000, width, snr, shape)))
    assert found["index"]["freq"] == pytest.approx(8000, abs=width / 8)
    assert found["width"] == pytest.approx(width, rel=0.15 if snr > 100 else 0.4)
    if shape != "lorentzian" and width < 1000:
        assert 0.75 < found["value"] / snr < 1.15


def test_a_narrow_line_on_a_wide_one_and_a_weak_line_beside_a_strong_one(sluice):
    lines = line(4000, 300, 60) + line(4050, 1, 20) + line(12000, 3, 5000) + line(12020, 3, 15)
    assert places(search(sluice, noise() * (1 + lines))) == [pytest.approx(4000, abs=20), 4050, 12000, 12020]


@pytest.mark.parametrize("powers", [4, 1000, 1e6])
def test_the_bandpass_blanks_steps_and_spikes_give_nothing(sluice, powers):
    samples = noise(powers) * (1.2 + np.sin(3 * PLACES / CHANNELS)) * (1.5 - np.abs(PLACES % 1024 / 512 - 1) ** 8)
    samples[:, 512::1024] *= 20
    samples[:, 3001:5050] = samples[:, 7000:7003] = 0
    samples[:, 11001:] *= 2
    assert search(sluice, samples, nfpc=1024) == []


def test_a_coarse_channel_with_more_gain_is_no_line(sluice):
    samples = noise()
    samples[:, 8192:8448] *= 1.1
    assert search(sluice, samples, nfpc=256) == []
    assert [one["width"] for one in search(sluice, samples)] == [pytest.approx(256, abs=4)]


@on_each_device
def test_lines_depend_on_neither_blocks_nor_threads_nor_device(sluice, device):
    samples = noise(frames=12) * (1 + sum(line(centre, 4, 40) for centre in range(500, CHANNELS, 1000)))
    whole = search(sluice, samples, "--set=sum.length=3", "--set=run.threads=1")
    assert len(whole) == 4 * 16
    for block in (1, 7):
        assert search(sluice, samples, "--set=sum.length=3", "--block", block, device=device) == whole


@pytest.mark.parametrize(("name", "hertz"), [("H-H1", {36, 41, 60, 120, 180, 332}), ("L-L1", {60, 180, 300})])
def test_the_mains_and_calibration_lines_of_ligo(sluice, telescope_data, name, hertz):
    path = telescope_data / f"{name}_LOSC_4_V2-1126259446-32.hdf5"
    found = sluice.run(LINES, "--input", path, "--set=spectrum.length=16384").candidates
    assert hertz <= {round(one["coord"]["freq"] * 1e6, 2) for one in found}

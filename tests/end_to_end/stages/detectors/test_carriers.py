"""The ready-made drift search with its defaults: no carrier is missed, and none is invented."""

import h5py
import numpy as np
import pytest
from checkpoints import CHECKPOINTED, wait_for_checkpoints
from scipy.signal import firwin
from support import PIPELINES, on_each_device
from telescope_files import sigproc

DRIFT = PIPELINES / "drift.yaml"
HERTZ, SECONDS, POWERS = 187.5e6 / 2**26, 18.253611008, 102
HEADER = {"tsamp": SECONDS, "fch1": 1420.0, "foff": HERTZ * 1e-6}


def noise(channels, frames=16, powers=POWERS):
    return np.random.default_rng(7).standard_gamma(powers, (frames, channels), "f4") / np.float32(powers)


def add(samples, channel, drift, snr, wings=False, seconds=SECONDS):
    """A carrier with this S/N in its matched filter. With `wings` it leaks as it would from a plain FFT."""
    frames, channels = samples.shape
    places = channel + drift * seconds / HERTZ * (np.arange(frames)[:, None] + np.linspace(-0.5, 0.5, 101))
    near = np.arange(max(int(places.min()) - 400 * wings - 1, 0), min(int(places.max()) + 400 * wings + 2, channels))
    shapes = [np.sinc(near[:, None] - own) ** 2 if wings else near[:, None] == np.round(own) for own in places]
    signal = np.mean(shapes, axis=2)
    samples[:, near] += signal * snr / np.linalg.norm(signal) / POWERS**0.5


def search(sluice, samples, *options, device="cpu", status=0, **header):
    path = sluice.write("spectra.fil", sigproc(samples, **(HEADER | header)))
    return sluice.run(DRIFT, "--input", path, *options, device=device, status=status)


def assert_only(result, carriers, least_share=0.0):
    """Each carrier is a channel, a drift and an S/N."""
    found = sorted((one["index"]["freq"], one["coord"]["drift"], one["value"]) for one in result.candidates)
    assert len(found) == len(carriers), found
    for (channel, drift, snr), expected in zip(found, sorted(carriers), strict=True):
        assert channel == pytest.approx(expected[0], abs=2 + abs(drift))
        assert drift == pytest.approx(expected[1], abs=0.03, rel=0.02)
        assert least_share * expected[2] < snr < 1.1 * expected[2] + 3


def figures(result):
    return next(stage for stage in result.report["stages"] if stage["name"] == "carrier")


@on_each_device
@pytest.mark.parametrize("wings", [False, True])
def test_a_carrier_keeps_its_snr_at_every_drift(sluice, device, wings):
    drifts = [0, -0.03, 0.1, -0.2, 0.3, -0.5, 1, -2, 4, -7, 10, -15]
    carriers = [(2000.3 + 3000.2 * place, drift, 100) for place, drift in enumerate(drifts)]
    samples = noise(38000)
    for carrier in carriers:
        add(samples, *carrier, wings)
    result = search(sluice, samples, "--set=carrier.max_drift=15", device=device)
    assert_only(result, carriers, 0.85)
    assert result.candidates[-1]["channels"] == pytest.approx(15 * SECONDS / HERTZ, abs=2)


@pytest.mark.parametrize("max_drift", [2.5, 4, 12])
@pytest.mark.parametrize(("drift", "snr"), [(0, 500), (0.3, 10000), (2.2, 3000)])
def test_a_strong_carrier_hides_no_weak_one_and_leaves_no_shadow(sluice, max_drift, drift, snr):
    carriers = [(4000.3, drift, snr), (4200, drift, 20), (3950, drift, 20), (4100, -1.5, 20)]
    samples = noise(8192)
    for carrier in carriers:
        add(samples, *carrier, wings=True)
    assert_only(search(sluice, samples, f"--set=carrier.max_drift={max_drift}"), carriers, 0.65)


@pytest.mark.parametrize("drift", [0, 0.3, 2.2])
def test_the_wings_of_a_glaring_carrier_are_no_carriers(sluice, drift):
    samples = noise(8192)
    add(samples, 4000.3, drift, 1e6, wings=True)
    assert_only(search(sluice, samples), [(4000.3, drift, 1e6)])


def test_only_sidebands_that_mirror_each_other_belong_to_their_carrier(sluice):
    samples = noise(4096)
    carriers = [(1000, 0.2, 1000), (3000, 0.2, 1000), (3012, 0.2, 40)]
    for carrier in [*carriers, (988, 0.2, 40), (1012, 0.2, 40)]:
        add(samples, *carrier)
    result = search(sluice, samples)
    assert_only(result, carriers, 0.85)
    assert [carrier["sidebands"] for carrier in result.candidates] == [2, 0, 0]


def test_what_is_too_slow_too_fast_or_in_one_frame_is_counted_and_hides_nothing(sluice):
    samples = noise(8192)
    for carrier in [(1000, 0, 100), (1000, 1, 20), (3000, 7, 3000)]:
        add(samples, *carrier)
    samples[5, 6000] += 300
    result = search(sluice, samples, "--set=carrier.min_drift=0.5")
    assert_only(result, [(1000, 1, 20)], 0.75)
    assert (figures(result)["carriers_out_of_range"], figures(result)["flashes"]) == (2, 1)


@on_each_device
@pytest.mark.parametrize("fill", [0, 1, np.nan])
def test_blanked_channels_and_lost_spectra_have_no_weight(sluice, device, fill):
    samples = noise(16384)
    add(samples, 12000, -0.7, 60)
    samples[:, 1001:3050] = samples[:, 5000:5003] = samples[3:9, 7000:9000] = samples[[2, 12]] = fill
    samples[14:] = samples[13]
    result = search(sluice, samples, device=device)
    assert_only(result, [(12000, -0.7, 60 * 0.75**0.5)], 0.85)
    assert figures(result)["samples_not_searched"] > 4 * 16384 + 12 * 2049


def test_spectra_with_no_noise_fail_the_run(sluice):
    assert "every sample is blank" in search(sluice, np.zeros((16, 500), "f4"), status=1).stderr


@pytest.mark.parametrize("gain", [1.05, 2, 100])
def test_steps_in_gain_are_no_carriers(sluice, gain):
    samples = noise(16384)
    add(samples, 6500, 0.4, 30)
    for first in range(500, 8000, 1403):
        samples[:, first : first + 700] *= gain
    samples[7:, 10007:14011] *= gain
    samples[11:] *= gain
    assert_only(search(sluice, samples), [(6500, 0.4, 30)], 0.75)


@pytest.mark.parametrize("powers", [POWERS, 10000])
@pytest.mark.parametrize("width", [64, 1024, 8192])
def test_the_edges_and_spikes_of_coarse_channels_are_no_carriers(sluice, powers, width):
    response = np.abs(np.fft.fft(firwin(12 * 16, 1 / 16), 16 * width)) ** 2
    fine = np.arange(width) - width // 2
    bandpass = np.outer(
        1 + 0.1 * np.sin(np.arange(16384 // width)), sum(response[fine + k * width] for k in (-1, 0, 1))
    )
    bandpass[:, width // 2] *= 20
    assert search(sluice, noise(16384, powers=powers) * bandpass.ravel().astype("f4"), nfpc=width).candidates == []


def test_the_spikes_of_green_bank_are_known_without_nfpc(sluice):
    samples = noise(4096)
    samples[:, 512::1024] *= 20
    assert search(sluice, samples, foff=187.5 / 64 / 1024, telescope_id=6).candidates == []
    assert len(search(sluice, samples, foff=187.5 / 64 / 1024, telescope_id=4).candidates) == 4


@pytest.mark.parametrize(("powers", "frames"), [(1, 2), (1, 4), (2, 16)])
def test_noise_of_few_powers_gives_nothing(sluice, powers, frames):
    assert search(sluice, noise(2**18, frames, powers), tsamp=1 / HERTZ).candidates == []


def test_counts_that_are_often_zero_or_saturate_are_data(sluice):
    samples = np.random.default_rng(1).poisson(2, (16, 4096)).astype("u1")
    samples[:, 1000] = 255
    (carrier,) = search(sluice, samples).candidates
    assert (carrier["index"]["freq"], carrier["value"]) == (1000, pytest.approx(253 * 4 / 2**0.5, rel=0.1))
    assert search(sluice, samples.astype("f4")).candidates == [carrier]


@on_each_device
def test_long_spans_depend_on_neither_blocks_nor_threads_nor_device(sluice, device):
    samples = noise(3000, 150)
    add(samples, 1500, -1.3, 60, seconds=1)
    span = "--set=carrier.span=64"
    whole = search(sluice, samples, span, "--set=run.threads=1", tsamp=1.0)
    assert [(one["index"]["time"], one["frames"]) for one in whole.candidates] == [(0, 64), (64, 64), (128, 22)]
    assert [one["coord"]["drift"] for one in whole.candidates] == pytest.approx([-1.3] * 3, abs=0.1)
    for block in (1, 50):
        assert search(sluice, samples, span, "--block", block, device=device, tsamp=1.0).stdout == whole.stdout


SEAM = 2**18
ON_SEAMS = [(500, 0.1, 30), (SEAM - 100, 2, 300), (SEAM + 1, -1, 30), (2 * SEAM, 0, 30), (3 * SEAM - 1, 0.3, 2000)]


@pytest.fixture(scope="module")
def samples():
    """Four bands."""
    samples = noise(2**20)
    for carrier in ON_SEAMS:
        add(samples, *carrier)
    return samples


@pytest.mark.slow
class TestWideSpectra:
    @on_each_device
    def test_bands_give_each_carrier_once_from_any_source(self, sluice, device, samples):
        whole = search(sluice, samples, device=device)
        # The one in the middle of 2^20 channels is taken for their spike.
        assert_only(whole, [one for one in ON_SEAMS if one[0] != 2**19], 0.75)
        with h5py.File(sluice.folder / "spectra.h5", "w") as file:
            file.attrs["CLASS"] = np.bytes_("FILTERBANK")
            data = file.create_dataset("data", data=samples[:, None], chunks=(1, 1, 100000))
            data.attrs.update(HEADER | {"tstart": whole.candidates[0]["mjd"]})
        assert sluice.run(DRIFT, "--input", "spectra.h5", device=device).stdout == whole.stdout
        # Here whole frames go through the ring.
        piped = sluice.run(
            DRIFT,
            "--input",
            "-",
            "--set=source.format=sigproc",
            "--set=carrier.span=16",
            "--block",
            3,
            stdin=sigproc(samples, **HEADER),
        )
        assert piped.stdout == whole.stdout

    def test_a_job_goes_on_from_the_band_where_it_was_killed(self, sluice, samples):
        whole = search(sluice, samples)
        process = sluice.start(DRIFT, "--input", "spectra.fil", *CHECKPOINTED)
        wait_for_checkpoints(sluice, process, 2)
        process.popen.kill()
        process.popen.wait()
        sluice.run(DRIFT, "--input", "spectra.fil", *CHECKPOINTED)
        assert (sluice.folder / "out.jsonl").read_text() == whole.stdout

    def test_memory_does_not_grow_with_the_channels(self, sluice, samples):
        def peak(copies):
            result = search(sluice, np.tile(samples, copies), "--set=carrier.max_drift=0.1")
            return result.report["peak_memory_bytes"]

        assert peak(3) < peak(1) + 2**23

"""The ready-made telescope pipelines, on injected signals and on real recordings."""

import json

import numpy as np
import pytest
from support import PIPELINES, times
from telescope_files import sigproc

FRB, DRIFT, SINGLE_PULSE = (PIPELINES / f"{name}.yaml" for name in ("frb", "drift", "single-pulse"))
CHANNELS, SECONDS = 64, 0.001
FREQS = 1500 - 2.0 * np.arange(CHANNELS)


def sweep(dm, freqs=FREQS):
    return 4148.808 * dm * (freqs**-2.0 - FREQS[0] ** -2.0) / SECONDS


def pulse(dm, width, snr):
    """A top hat from frame 2 on, smeared within each channel, whose best boxcar at its own DM has this S/N."""
    starts = 2 + np.linspace(sweep(dm, FREQS + 1), sweep(dm, FREQS - 1), 16)
    ends = np.arange(int(starts.max()) + width + 3)[:, None, None]
    shape = np.diff(np.clip(ends - starts, 0, width).mean(1), axis=0)
    series = sum(np.roll(shape[:, c], -round(shift)) for c, shift in enumerate(sweep(dm))) / np.sqrt(CHANNELS)
    return shape * snr / max(np.convolve(series, np.ones(n)).max() / np.sqrt(n) for n in range(1, width + 12))


def spectra(frames, pulses, baseline=0):
    """Each pulse is a start, DM, width and S/N."""
    samples = np.random.default_rng(5).normal(size=(frames, CHANNELS)) + np.reshape(baseline, (-1, 1))
    for start, *rest in pulses:
        shape = pulse(*rest)[: frames - start + 2]
        samples[start - 2 :][: len(shape)] += shape
    return np.round(128 + 12 * samples).clip(0, 255).astype("uint8")


def bursts_in(sluice, samples, *options, device="cpu"):
    return sluice.run(FRB, "--input", sluice.write("beam.fil", sigproc(samples)), *options, device=device).candidates


def assert_found_once(bursts, pulses):
    assert len(bursts) == len(pulses)
    for burst, (start, dm, width, _) in zip(sorted(bursts, key=lambda b: b["index"]["time"]), pulses, strict=True):
        assert abs(burst["coord"]["time"] / SECONDS - start - width / 2) < 4 + width / 2
        assert abs(sweep(burst["coord"]["dm"] - dm)[-1]) < 8 + width


@pytest.mark.parametrize(("name", "coord"), [("frb", {"time": 4, "dm": 350}), ("drift", {"drift": -0.4})])
def test_they_find_what_they_simulate(sluice, device, name, coord):
    (found,) = sluice.run(PIPELINES / f"{name}.yaml", device=device).candidates
    assert {key: found["coord"][key] for key in coord} == pytest.approx(coord, rel=0.03)


@pytest.mark.slow
def test_injected_pulses_are_found_once_at_nine_tenths_of_the_ideal(sluice, device):
    frames, block = 61 * 4096, 4096
    random = np.random.default_rng(1)
    widths = np.round(2 ** np.linspace(0, 9, 60)).astype(int)
    dms = random.permutation(np.linspace(0, 1000, 60))
    # Every other one lies across a block edge.
    starts = block * np.arange(1, 61) - np.where(np.arange(60) % 2, widths // 2, random.integers(0, 900, 60))
    last = (frames - 4 - round(sweep(1000)[-1]), 1000, 4, 30)
    pulses = [(2, 20, 3, 30), *zip(starts, dms, widths, [30] * 60, strict=True), last]
    bursts = bursts_in(sluice, spectra(frames, pulses), "--block", block, device=device)
    assert_found_once(bursts, pulses)
    assert 0.9 < np.mean([burst["value"] for burst in bursts]) / 30 < 1


def test_a_low_dm_is_searched_later_than_a_high_one_could_be(sluice):
    pulses = [(2990, 10, 2, 20)]
    assert_found_once(bursts_in(sluice, spectra(3000, pulses)), pulses)


def test_bursts_depend_on_neither_blocks_nor_threads_nor_device(sluice, device):
    samples = spectra(12000, [(2000, 300, 5, 15), (8190, 900, 40, 60)])
    samples[3000:5000, 7] = 0
    keys = ("--set=hit.above=4.5", "--set=bandpass.window=3000", "--set=sigmas.window=2500", "--set=clean.zero_dm=true")
    keys += ("--set=boxcar.max_width=200", "--set=baseline.window=900")
    whole = bursts_in(sluice, samples, *keys, "--set=run.threads=1")
    assert len(whole) > 3
    for block in (1, 999):
        assert bursts_in(sluice, samples, *keys, "--block", block, device=device) == whole


def test_crossing_sweeps_are_two_bursts_and_a_bright_one_is_one(sluice):
    pulses = [(1000, 900, 3, 25), (1100, 100, 3, 15), (6000, 500, 8, 400)]
    samples = spectra(9000, pulses)
    assert_found_once(bursts_in(sluice, samples), pulses)
    assert len(bursts_in(sluice, samples, "--set=burst.narrowest=0")) == 2


def test_a_wandering_baseline_neither_fires_nor_hides_a_burst(sluice):
    pulses, frames = [(start, 300, 4, 15) for start in range(3000, 60000, 7000)], np.arange(60000)
    assert_found_once(bursts_in(sluice, spectra(60000, pulses, 0.05 * np.sin(frames / 8000) + frames / 3e5)), pulses)


def test_wide_boxcars_hide_neither_a_train_nor_a_burst_on_a_bump(sluice):
    train = [(start, 60, 4, 30) for start in range(100, 9000, 178)]
    assert_found_once(bursts_in(sluice, spectra(9500, train)), train)
    pulses = [(5000, 0, 500, 40), (5250, 300, 4, 20)]
    bursts = sorted(bursts_in(sluice, spectra(12000, pulses)), key=lambda burst: -burst["width"])
    assert_found_once(bursts[:1], pulses[:1])
    assert_found_once(bursts[1:], pulses[1:])


def test_a_stretch_of_zeros_gives_no_burst(sluice):
    pulses = [(2000, 300, 4, 20)]
    samples = spectra(20000, pulses)
    samples[6000:15000] = 0
    assert_found_once(bursts_in(sluice, samples), pulses)


@pytest.mark.parametrize("name", ["spectral-lines", "drift"])
def test_a_line_on_a_steep_bandpass(sluice, device, name):
    bandpass = 1000 + 200 * np.sin(np.linspace(0, 3, 2000))
    samples = (bandpass + np.random.default_rng(4).normal(0, 4, (16, 2000))).astype("float32")
    samples[:, 300] += 40
    path = sluice.write("band.fil", sigproc(samples, foff=-3e-6, tsamp=18.0))
    (line,) = sluice.run(PIPELINES / f"{name}.yaml", "--input", path, device=device).candidates
    assert (line["index"]["freq"], line["value"]) == (300, pytest.approx(40, rel=0.15))


def test_a_sweep_that_no_memory_holds_names_the_remedy(sluice):
    settings = ("--set=source.frames=null", "--set=source.dispersed=null", "--set=dedisperse.dm_max=1e8")
    assert "search a shorter range, or put integrate before it" in sluice.refusal(FRB, *settings)


class TestLive:
    FRAMES, PULSES = 9000, ((3000, 600, 4, 30), (7000, 200, 4, 30))

    def run(self, sluice, network, lost, *options, device="cpu"):
        samples, inlet, outlet = spectra(self.FRAMES, self.PULSES), network.address(), network.address()
        axes = [
            {"name": "time", "step": SECONDS, "unit": "s"},
            {"name": "freq", "start": 1500, "step": -2, "unit": "MHz"},
        ]
        settings = {"source.bind": inlet, "source.shape": [CHANNELS], "source.axes": axes}
        text = (PIPELINES / "frb-live.yaml").read_text()
        text = text.replace('"tcp://127.0.0.1:5555"', f'"{outlet}", wait_for_subscribers: 1')
        options += tuple(f"--set={key}={json.dumps(value)}" for key, value in settings.items())
        process = sluice.start(text, *options, device=device)
        subscriber, sender = network.subscriber(outlet), network.sender(inlet)
        for first in range(0, self.FRAMES, 50):
            if first not in lost:
                sender.socket.send_multipart([json.dumps({"first": first}).encode(), samples[first : first + 50]])
        sender.end()
        subscriber.read_to_end()
        return subscriber.candidates, process.finish().report

    def test_it_is_the_same_search(self, sluice, network):
        live, _ = self.run(sluice, network, [])
        assert [burst.pop("seq") for burst in live] == [0, 1]
        recorded = bursts_in(sluice, spectra(self.FRAMES, self.PULSES))
        assert live == [{key: value for key, value in burst.items() if key != "mjd"} for burst in recorded]

    def test_a_lost_packet_is_masked_and_marked(self, sluice, network, device):
        bursts, report = self.run(sluice, network, [3100], device=device)
        assert_found_once(bursts, self.PULSES)
        assert [burst.get("near_gap", False) for burst in bursts] == [True, False]
        assert bursts[0]["value"] > 22
        assert report["frames"]["missing"] == 50
        assert report["masked"] == report["not_searched"] == {"frames": 50, "seconds": 0.05}
        assert report["partly_searched"]["frames"] == round(sweep(1000)[-1])

    def test_without_masks_it_costs_the_burst(self, sluice, network):
        bursts, _ = self.run(sluice, network, [3100], "--set=run.on_gap=cut")
        assert [burst["value"] > 22 for burst in bursts if abs(burst["index"]["time"] - 3000) < 20] in ([], [False])
        assert times(bursts)[-1] == pytest.approx(7002, abs=3)


class TestRecordings:
    @pytest.fixture
    def pulsar(self, telescope_data):
        facts = json.loads((telescope_data / "expected.json").read_text())["files"]["gbt_j1807-0847.tim"]
        return telescope_data / "gbt_j1807-0847.tim", np.array(facts["signal"]["pulses"]["start_samples"])

    @pytest.mark.parametrize("name", ["askap_frb180417_8bit.fil", "askap_frb180417_8bit.fits"])
    def test_frb_180417(self, sluice, device, telescope_data, name):
        bursts = sluice.run(FRB, "--input", telescope_data / name, device=device).candidates
        burst = max(bursts, key=lambda burst: burst["value"])
        assert [other for other in bursts if abs(other["coord"]["time"] - 2.03) < 1.4] == [burst]
        assert 470 <= burst["coord"]["dm"] <= 480
        assert burst["coord"]["time"] == pytest.approx(2.03, abs=0.005)
        assert burst["value"] >= 14

    def test_pulses_of_b1804_by_peaks(self, sluice, device, pulsar):
        path, starts = pulsar
        stages = [
            {"type": "normalize"},
            {"type": "boxcar", "widths": 16},
            {"type": "peaks", "height": 8, "distance": 600},
        ]
        found = sluice.run({"source": {"type": "file", "path": path}, "stages": stages}, device=device).candidates
        np.testing.assert_allclose(times(found), starts, atol=16)

    def test_pulses_of_b1804_by_the_ready_made_search(self, sluice, device, pulsar):
        path, starts = pulsar
        found = sluice.run(SINGLE_PULSE, "--input", path, device=device).candidates
        np.testing.assert_allclose(sorted(times(found)), starts + 8, atol=40)

    @pytest.mark.parametrize("kind", ["fil", "h5"])
    def test_voyager_1(self, sluice, device, telescope_data, kind):
        (carrier,) = sluice.run(
            DRIFT, "--input", telescope_data / f"gbt_voyager1_carrier.{kind}", device=device
        ).candidates
        assert carrier["coord"]["freq"] == pytest.approx(8419.297028, abs=5e-7)
        assert carrier["coord"]["drift"] == pytest.approx(-0.378, abs=5e-4)
        # Its three brightest channels hold 698e9 over the baseline in a spectrum, where the noise is 1.2e9: S/N 1,343.
        assert carrier["value"] == pytest.approx(1343, rel=0.06)
        assert (carrier["channels"], carrier["sidebands"]) == (3, 2)

    def test_noise_gives_no_carrier(self, sluice, device, telescope_data):
        assert sluice.run(DRIFT, "--input", telescope_data / "gbt_sgrb2_32bit.fil", device=device).candidates == []

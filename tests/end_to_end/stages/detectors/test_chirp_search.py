"""The chirp search as a stage: its inputs, spans, settings, checkpoints and progress."""

import re
import signal

import numpy as np
import pytest
from checkpoints import CHECKPOINTED, wait_for_checkpoints
from chirp_reference import USUAL
from chirp_signals import search_report
from support import PIPELINES, on_each_device
from telescope_files import dada, guppi_block, sigmf_meta
from work_units import work_unit

SHIPPED = PIPELINES / "setiathome.yaml"
SPAN, MILLISECONDS = 4096, [{"name": "time", "step": 1, "unit": "ms"}]
SPIKES = {"detectors": "spike", "span": SPAN, "analysis_fft_lengths": SPAN, "chirp_limit": 3, "max_signals": 1000}
AS_OPTIONS = [f"--set=search.{key}={value}" for key, value in SPIKES.items()]


def noise(*shape):
    return np.random.default_rng(5).normal(0, 20, (*shape, 2)) @ [1, 1j]


def chirp(frames=SPAN):
    """From 125 Hz, rising by 2 Hz/s."""
    seconds = np.arange(frames) / 1000
    return 5 * np.exp(2j * np.pi * (125 * seconds + seconds**2))


def parts(samples):
    return np.stack([samples.real, samples.imag], axis=-1).round().astype("int8")


def bests(result):
    return [candidate for candidate in result.candidates if candidate.get("best")]


def assert_is_chirp(found, freq, rate=2):
    assert (found["freq"], found["chirp_rate"]) == (pytest.approx(freq, abs=0.25), pytest.approx(rate, abs=0.1))
    assert found["peak_power"] > 60
    assert "ra" not in found


def of_series(sluice, samples, **keys):
    source = sluice.source(samples.astype("complex64"), axes=MILLISECONDS)
    return {"source": source, "stages": [{"type": "chirp_search", **SPIKES, **keys}]}


def test_the_shipped_pipeline_runs_with_no_input(sluice, device):
    result = sluice.run(SHIPPED, device=device)
    assert [best["kind"] for best in bests(result)] == ["spike", "pulse"]
    assert search_report(result)["span"] == 16384


def test_a_typed_span_that_the_input_cannot_fill_draws_a_warning(sluice):
    assert "the span is cut from 32768 to 16384" in sluice("check", SHIPPED, "--set=search.span=32768").stderr


@on_each_device
def test_sigmf_gives_sky_frequencies(sluice, device):
    sluice.write("a.sigmf-data", parts(noise(SPAN) + chirp()).tobytes())
    sluice.write("a.sigmf-meta", sigmf_meta("ci8", [{"frequency": 1.42e9}]))
    (best,) = bests(sluice.run(SHIPPED, "--input", "a.sigmf-meta", *AS_OPTIONS, device=device))
    assert_is_chirp(best, 1.42e9 + 125)


@on_each_device
def test_each_series_of_guppi_is_searched_in_its_own_inverted_channel(sluice, device):
    samples = noise(SPAN, 2, 3)
    samples[:, 1, 2] += chirp()
    sluice.write("a.raw", guppi_block(parts(samples), CHAN_BW=-0.001))
    found = bests(sluice.run(SHIPPED, "--input", "a.raw", *AS_OPTIONS, device=device))
    assert [(best["index"]["pol"], best["index"]["channel"]) for best in found] == list(np.ndindex(2, 3))
    assert max(best["peak_power"] for best in found[:5]) < 24
    assert_is_chirp(found[5], 1.4e9 - 1000 - 125, rate=-2)


@on_each_device
@pytest.mark.parametrize("first", [[], [{"type": "smooth_baseline"}]], ids=["bare", "smoothed"])
def test_the_offset_of_unsigned_samples_is_no_signal(sluice, device, first):
    path = sluice.write("a.raw", (parts(noise(SPAN) + chirp()).astype(int) + 128).astype("uint8").tobytes())
    source = {"type": "file", "path": path, "dtype": "uint8", "shape": [], "complex": True, "axes": MILLISECONDS}
    result = sluice.run({"source": source, "stages": [*first, {"type": "chirp_search", **SPIKES}]}, device=device)
    assert_is_chirp(*bests(result), 125)
    assert all(abs(found["freq"] - 125) < 5 for found in result.candidates)


def test_channels_need_not_be_the_last_axis(sluice):
    samples = noise(SPAN, 3, 2)
    samples[:, 2, 0] += chirp()
    pipeline = of_series(sluice, samples, best=False)
    pipeline["source"]["axes"] = [*MILLISECONDS, {"name": "freq", "start": 1400, "step": -0.001, "unit": "MHz"}, "pol"]
    result = sluice.run(pipeline)
    assert_is_chirp(max(result.candidates, key=lambda found: found["value"]), 1.4e9 - 2000 - 125, rate=-2)
    assert bests(result) == []


def test_a_shorter_span_keeps_the_beams_speed(sluice):
    job = [SHIPPED, "--input", unit(sluice, 2**15, true_angle_range=0.02), "--set=search.span=16384"]
    halved = sluice.run(*job, "--set=search.true_angle_range=0.01")
    assert sluice.run(*job).stdout == halved.stdout != sluice.run(*job, "--set=search.true_angle_range=0.02").stdout


def test_a_length_with_no_chirp_limit_is_pointed_out(sluice):
    pipeline = of_series(sluice, noise(SPAN), analysis_fft_lengths=SPAN + 64, fft_len_flags=64)
    assert "length 4096 is not in fft_len_flags" in sluice.run(pipeline).stderr


def test_dada_gives_sky_frequencies(sluice):
    sluice.write("a.dada", dada(parts(noise(SPAN) + chirp()), NDIM=2, FREQ=600, BW=0.001))
    (best,) = bests(sluice.run(SHIPPED, "--input", "a.dada", *AS_OPTIONS))
    assert_is_chirp(best, 6e8 + 125)


@on_each_device
def test_a_live_stream_is_searched_span_by_span(sluice, network, device):
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": [], "complex": True, "axes": MILLISECONDS}
    stage = {"type": "chirp_search", "centre_mhz": 100, "inverted": True, **SPIKES}
    process = sluice.start({"source": source, "stages": [stage]}, device=device)
    sender = network.sender(address)
    sender.send(parts(noise(SPAN) + chirp()))
    process.wait_until(lambda: '"best"' in process.stdout, "the first span")
    sender.send(parts(noise(SPAN) + chirp().conj()))
    sender.end()
    first, second = bests(process.finish())
    assert_is_chirp(first, 1e8 - 125, rate=-2)
    assert_is_chirp(second, 1e8 + 125)
    assert (first["time_s"], second["time_s"]) == pytest.approx((2.048, 6.144))
    assert second["detection_freq"] - second["freq"] == pytest.approx(2.048 * second["chirp_rate"])


@on_each_device
def test_the_end_is_searched_with_the_frames_before_it_at_any_block_size(sluice, device):
    pipeline = of_series(sluice, noise(10000) + chirp(10000))
    result = sluice.run(pipeline, device=device)
    for best, start in zip(bests(result), (0, SPAN, 10000 - SPAN), strict=True):
        assert_is_chirp(best, 125 + 2 * start / 1000)
        assert best["index"]["time"] == start + SPAN // 2
    assert sluice.run(pipeline, "--block", 700, device=device).stdout == result.stdout


def test_a_signal_where_the_last_span_overlaps_is_reported_once(sluice):
    samples = noise(SPAN + 1024)
    for start in (2048, SPAN + 256):
        samples[start : start + 256] += 30 * np.exp(2j * np.pi * np.arange(256) / 8)
    found = sluice.run(of_series(sluice, samples, analysis_fft_lengths=256, chirp_limit=0, best=False)).candidates
    assert [spike["index"]["time"] for spike in found] == [2048 + 128, SPAN + 256 + 128]


@on_each_device
def test_silence_has_no_signals_and_samples_that_are_not_finite_count_as_zero(sluice, device):
    everything = {"analysis_fft_lengths": 8184, "detectors": ["spike", "autocorr", "gaussian", "triplet", "pulse"]}
    everything |= {"pot_max_slew": 1, "autocorr_fftlen": 1024, "chirp_limit": 0.2}
    assert sluice.run(of_series(sluice, np.zeros(SPAN), **everything), device=device).candidates == []
    samples = noise(SPAN)
    samples[[5, 900]] = 0
    clean = sluice.run(of_series(sluice, samples, **everything), device=device)
    samples[[5, 900]] = np.nan, np.inf
    assert sluice.run(of_series(sluice, samples, **everything), device=device).stdout == clean.stdout != ""


def test_a_detector_that_cannot_run_is_pointed_out(sluice):
    result = sluice.run(of_series(sluice, noise(SPAN), detectors=["spike", "gaussian"]))
    assert "no FFT length is searched for 'gaussian'" in result.stderr


def unit(sluice, samples=2**14, **changes):
    codes = np.random.default_rng(1).integers(0, 2, (samples, 2))
    return sluice.write("unit.wu", work_unit(codes, USUAL | {"nsamples": samples} | changes))


ABSURD = [
    ({"chirp_limit": [30, 1e9]}, "times the work of a production unit"),
    ({"chirp_resolution": 1e-8}, "times the work of a production unit"),
    ({"chirp_resolution": 0}, "header has chirp_resolution '0'"),
    ({"max_signals": 10**9}, "header has max_signals '1000000000'"),
    ({"gauss_pot_length": 48}, "gauss_pot_length: it must be a power of two"),
    ({"analysis_fft_lengths": 2**20}, "none of its lengths"),
    ({"analysis_fft_lengths": 12}, "a length under 8"),
    ({"pot_overlap_factor": 1}, "cannot overlap by 1"),
    ({"pulse_thresh": -3}, "header has pulse_thresh '-3'"),
    ({"triplet_min": 0}, "header has triplet_min '0'"),
    ({"samples": 12000}, "span: it must be a power of two, and is 12000"),
]


@pytest.mark.parametrize(("changes", "cause"), ABSURD)
def test_absurd_headers_are_refused(sluice, changes, cause):
    assert cause in sluice.refusal(SHIPPED, "--input", unit(sluice, **changes))


def test_folds_that_would_take_hours_are_refused(sluice):
    huge = ["source.frames=16777216", "search.span=16777216", "search.pulse_max=1e7", "search.true_angle_range=0.01"]
    assert "too much to search" in sluice.refusal(SHIPPED, *(f"--set={setting}" for setting in huge))


def test_set_overrides_the_header_even_where_that_is_absurd(sluice):
    result = sluice.run(SHIPPED, "--input", unit(sluice, max_signals=0), "--set=search.max_signals=5", *AS_OPTIONS[:4])
    assert [candidate["fft_len"] for candidate in bests(result)] == [SPAN] * 4


def test_a_stream_that_is_real_or_has_no_rate_is_refused(sluice):
    assert "it searches complex samples" in sluice.refusal(
        {"source": {"type": "simulate", "axes": MILLISECONDS}, "stages": [{"type": "chirp_search"}]}
    )
    assert "needs the sample rate" in sluice.refusal(
        {"source": {"type": "simulate", "complex": True}, "stages": [{"type": "chirp_search"}]}
    )


def long_job(sluice, device):
    """A few seconds of work in one span, with signals all through it."""
    limit = 1 if device == "cpu" else 150
    loose = {"spike_thresh": 15 if device == "cpu" else 20, "max_signals": 5000, "chirp_limit": [limit, limit]}
    return [SHIPPED, "--input", unit(sluice, 2**17, **loose), "--set=run.threads=1"]


@pytest.mark.slow
@on_each_device
def test_a_killed_unit_resumes_where_it_was(sluice, device):
    job = long_job(sluice, device)
    whole = sluice.run(*job, device=device)
    assert len(whole.candidates) > 20
    for _ in range(2):
        process = sluice.start(*job, *CHECKPOINTED, device=device)
        wait_for_checkpoints(sluice, process, 3)
        process.popen.kill()
        process.popen.wait()
    resumed = sluice.run(*job, *CHECKPOINTED, device=device)
    assert (sluice.folder / "out.jsonl").read_text() == whole.stdout
    assert search_report(resumed)["pairs_searched"] == search_report(whole)["pairs_searched"]


@pytest.mark.slow
@on_each_device
def test_a_stopped_unit_gives_its_first_signals_and_goes_on_from_there(sluice, device):
    job, searched = long_job(sluice, device), []
    whole = sluice.run(*job, device=device).stdout
    # The second run is stopped after fewer steps than the first, so it is further on only if it resumed.
    for checkpoints in (6, 2):
        process = sluice.start(*job, *CHECKPOINTED, device=device)
        wait_for_checkpoints(sluice, process, checkpoints)
        process.popen.send_signal(signal.SIGINT)
        stopped = process.finish()
        searched.append(search_report(stopped)["pairs_searched"])
        written = (sluice.folder / "out.jsonl").read_text()
        assert whole.startswith(written)
        assert '"best"' not in written
        assert "was stopped before it had searched" in stopped.stderr
    assert searched[0] < searched[1]
    assert written
    sluice.run(*job, *CHECKPOINTED, device=device)
    assert (sluice.folder / "out.jsonl").read_text() == whole


def test_the_progress_bar_moves_inside_a_unit(sluice, terminal):
    screen, read = terminal
    process = sluice.start(*long_job(sluice, "cpu"), stderr=screen)
    process.wait_until(lambda: len(set(re.findall(r"\] +([1-9]\d?)%", read()))) >= 3, "three readings")
    process.popen.terminate()
    process.finish()

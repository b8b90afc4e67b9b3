"""smooth_baseline, against the plain reference."""

import numpy as np
import pytest
from chirp_reference import USUAL, smooth
from streams import made, pipeline
from work_units import quantise, samples_of, work_unit

# Only powers can be reported. Those of short spectra show the samples' phases too.
POWER = {"type": "intensity"}
SPECTRUM = {"type": "spectrum", "length": 4}


def stage(chunk=None, boxcar=None):
    keys = {"bsmooth_chunk_size": chunk, "bsmooth_boxcar_length": boxcar}
    return {"type": "smooth_baseline"} | {key: value for key, value in keys.items() if value is not None}


def coloured(*shape):
    """Noise whose spectrum slopes, and differs between positive and negative frequencies."""
    white = np.random.default_rng(3).normal(0, 20, (*shape, 2)) @ [1, 1j]
    return white + 0.7j * np.roll(white, 1, axis=0)


def smoothed(series, chunk, boxcar, first=0):
    """Of an unbroken series that begins at frame `first`."""
    held = np.pad(np.ones(len(series), bool), (first % chunk, -(first + len(series)) % chunk))
    padded = np.zeros(len(held), complex)
    padded[held] = series
    share = held.reshape(-1, chunk).mean(axis=1).repeat(chunk)
    return (smooth(padded, chunk, boxcar) * np.sqrt(share))[held]


def assert_powers_of(found, samples):
    powers = np.abs(samples) ** 2
    np.testing.assert_allclose(found, powers, rtol=1e-4, atol=1e-5 * powers.mean())


def assert_spectra_of(found, samples):
    series = np.moveaxis(samples.reshape(-1, 4, *samples.shape[1:]), 1, -1)
    assert_powers_of(found, np.fft.fftshift(np.fft.fft(series), axes=-1))


def unit_source(sluice, count, **changes):
    codes = quantise(coloured(count), 4)
    path = sluice.write("unit.wu", work_unit(codes, USUAL | {"nsamples": count} | changes, 4))
    return {"type": "file", "path": path}, samples_of(codes, 4)


@pytest.mark.parametrize(("chunk", "boxcar"), [(256, 64), (512, 512), (300, 14), (64, 2), (2, 2)])
def test_it_follows_the_reference(sluice, device, chunk, boxcar):
    samples = coloured(4 * chunk).astype("complex64")
    found = made(sluice, sluice.source(samples), [stage(chunk, boxcar), SPECTRUM], (chunk, 4), device=device)
    assert_spectra_of(found, smooth(samples, chunk, boxcar))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "float64"])
def test_each_series_is_smoothed_alone_whatever_its_type(sluice, device, dtype):
    middle = (32767.5 + 32767.5j) * (dtype == "uint16")
    values = coloured(328, 2, 3) * np.linspace(0.1, 1, 6).reshape(2, 3) + middle
    parts = np.stack([values.real, values.imag], axis=-1).astype(dtype)
    path = sluice.write("samples.raw", parts.tobytes())
    source = {"type": "file", "path": path, "dtype": dtype, "shape": [2, 3], "complex": True}
    found = made(sluice, source, [stage(128, 32), SPECTRUM], (82, 2, 3, 4), device=device)
    assert_spectra_of(found, np.apply_along_axis(smoothed, 0, parts @ [1, 1j] - middle, 128, 32))


def test_blocks_and_threads_change_no_bit(sluice, device):
    source = sluice.source(coloured(5000, 3).astype("complex64"))
    runs = [
        made(sluice, source, [stage(1024, 100), POWER], (5000, 3), *options, device=device)
        for options in (
            ["--block", 5000],
            ["--block", 77, "--set", "run.threads=1"],
            ["--block", 2500, "--set", "run.threads=3"],
        )
    ]
    assert runs[0].tolist() == runs[1].tolist() == runs[2].tolist()


def test_more_rows_than_one_fft_batch(sluice, device):
    samples = coloured(2**14, 70).astype("complex64")
    stages = [stage(2**13, 2**10), POWER, {"type": "integrate", "length": 2**10}]
    found = made(sluice, sluice.source(samples), stages, (16, 70), "--block", 2**14, device=device)
    powers = np.abs(np.apply_along_axis(smooth, 0, samples, 2**13, 2**10)) ** 2
    np.testing.assert_allclose(found, powers.reshape(16, -1, 70).sum(axis=1), rtol=1e-4)


@pytest.mark.parametrize("frames", [300, 1024 + 300])
def test_a_short_last_chunk_has_the_level_of_a_whole_one(sluice, device, frames):
    samples = coloured(frames).astype("complex64")
    found = made(sluice, sluice.source(samples), [stage(1024, 256), POWER], (frames,), device=device)
    assert_powers_of(found, smoothed(samples, 1024, 256))
    assert found[-300:].mean() == pytest.approx(2 / 1024, rel=0.1)


def test_a_gap_cuts_chunks_short_and_does_not_move_them(sluice, network, device):
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "float32", "shape": [], "complex": True}
    process = sluice.start(pipeline(source, [stage(64, 16), POWER]), "--block", 23, device=device)
    sender = network.sender(address, "complex64")
    samples = coloured(420).astype("complex64")
    stretches = [(10, 150), (160, 180), (200, 420)]
    for first, end in stretches:
        sender.send(samples[first:end], first=first)
    sender.end()
    found = {candidate["index"]["time"]: candidate["value"] for candidate in process.finish().candidates}
    assert list(found) == [frame for first, end in stretches for frame in range(first, end)]
    parts = [smoothed(samples[first:end], 64, 16, first) for first, end in stretches]
    assert_powers_of(list(found.values()), np.concatenate(parts))


def test_silence_stays_silent_and_samples_that_are_not_finite_count_as_zero(sluice, device):
    samples = coloured(256).astype("complex64")
    samples[:64] = 0
    samples[64:128] = np.nan
    samples[[130, 140, 250]] = np.nan, complex(1, np.inf), complex(-np.inf, 1)
    found = made(sluice, sluice.source(samples), [stage(64, 16), POWER], (256,), device=device)
    assert found[:128].tolist() == [0] * 128
    assert_powers_of(found[128:], smooth(np.where(np.isfinite(samples), samples, 0)[128:], 64, 16))


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_scale_of_the_input_does_not_matter(sluice, device, scale):
    source = sluice.source((coloured(256) * scale).astype("complex64"))
    found = made(sluice, source, [stage(128, 32), POWER], (256,), device=device)
    assert_powers_of(found, smooth(coloured(256), 128, 32))


@pytest.mark.parametrize(
    ("typed", "used"), [((None, None), (256, 32)), ((128, None), (128, 32)), ((None, 8), (256, 8))]
)
def test_lengths_come_from_the_input_unless_typed(sluice, typed, used):
    source, samples = unit_source(sluice, 512, bsmooth_chunk_size=256, bsmooth_boxcar_length=32)
    assert_powers_of(made(sluice, source, [stage(*typed), POWER], (512,)), smooth(samples, *used))


def test_the_default_lengths_are_the_usual_ones(sluice, device):
    samples = coloured(2**15).astype("complex64")
    found = made(sluice, sluice.source(samples), [stage(), POWER], (2**15,), device=device)
    assert_powers_of(found, smooth(samples, USUAL["bsmooth_chunk_size"], USUAL["bsmooth_boxcar_length"]))


def test_metadata_reaches_later_stages(sluice):
    source, _ = unit_source(sluice, 4)
    found = sluice.run(pipeline(source, [stage(4, 2), SPECTRUM], 4)).candidates
    megahertz = {candidate["index"]["freq"]: candidate["coord"]["freq"] for candidate in found}
    assert megahertz[0] == pytest.approx((USUAL["base"] + USUAL["sample_rate"] / 2) / 1e6, abs=1e-7)


def test_a_real_unit(sluice, device, setiathome):
    path = setiathome / "16dc18ab.471.25016.10.37.208.wu"
    stages = [stage(), POWER, {"type": "integrate", "length": 256}]
    found = made(sluice, {"type": "file", "path": path}, stages, (4096,), device=device)
    powers = np.abs(smooth(sluice.read(path), 32768, 8192)) ** 2
    np.testing.assert_allclose(found, powers.reshape(4096, -1).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize(
    ("typed", "stated", "message"),
    [
        ((255, 16), {}, "bsmooth_chunk_size: it must be even, and is 255"),
        ((256, 15), {}, "bsmooth_boxcar_length: it must be even, and is 15"),
        ((256, None), {}, "bsmooth_boxcar_length (8192) may not exceed bsmooth_chunk_size (256)"),
        ((2**40, 16), {}, "1048576"),
        ((256, 0), {}, "bsmooth_boxcar_length"),
        ((None, None), {"bsmooth_chunk_size": 1e12}, "the input gives it as '1000000000000.0'"),
        ((None, None), {"bsmooth_boxcar_length": 7}, "the input gives it as '7'"),
        ((None, None), {"bsmooth_boxcar_length": 65536}, "(65536) may not exceed"),
    ],
)
def test_wrong_lengths_are_refused(sluice, typed, stated, message):
    source, _ = unit_source(sluice, 8, **stated)
    assert message in sluice.refusal(pipeline(source, [stage(*typed), POWER]))


def test_real_samples_are_refused(sluice):
    source = sluice.source(np.ones(8, "int16"))
    assert "it takes complex samples, and its input is int16" in sluice.refusal(pipeline(source, [stage(), POWER]))

"""intensity, spectrum and integrate, against NumPy."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import get_window
from streams import FREQ, made, pipeline
from support import PIPELINES

RANDOM = np.random.default_rng(7)


def noise(shape, dtype):
    values = RANDOM.normal(0, 20, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * RANDOM.normal(0, 20, shape)
    return (np.abs(values) if np.dtype(dtype).kind == "u" else values).astype(dtype)


def planned(sluice, source, stages):
    return sluice("check", sluice.pipeline_file(pipeline(source, stages)), "--device", "cpu")


def coordinates(sluice, source, stages, cells, axis):
    """Those of every position on an axis."""
    found = {c["index"][axis]: c["coord"][axis] for c in sluice.run(pipeline(source, stages, cells)).candidates}
    return [found[index] for index in range(len(found))]


def sent(sluice, network, stages, messages, device, **run):
    """The (time, value) of what the stages make of a live series. `messages` pairs first frames with samples."""
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": []}
    process = sluice.start(pipeline(source, stages) | {"run": run}, "--block", 50, device=device)
    sender = network.sender(address)
    for first, samples in messages:
        sender.send(samples, first=first)
    sender.end()
    return [(c["index"]["time"], c["value"]) for c in process.finish().candidates]


def fft_of(samples, length, window="boxcar", stride=None, taps=1):
    """Complex spectra, as [time, ..., bin]."""
    span = length * taps
    weights = get_window(window, span) * (np.sinc((np.arange(span) - span / 2) / length) if taps > 1 else 1)
    pieces = np.lib.stride_tricks.sliding_window_view(samples, span, axis=0)[:: stride or length] * weights
    spectra = np.fft.fft(pieces.reshape(*pieces.shape[:-1], taps, length).sum(axis=-2))
    return np.fft.fftshift(spectra, axes=-1) if np.iscomplexobj(samples) else spectra[..., : length // 2]


def assert_powers(found, spectra, tolerance=1e-5):
    expected = np.abs(spectra) ** 2
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * np.nanmean(expected))


class TestIntensity:
    STAGE = ({"type": "intensity"},)

    @pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
    def test_two_planes_are_added(self, sluice, device, dtype):
        samples = noise((9, 3, 2, 37), dtype)
        source = sluice.source(samples, axes=["time", "beam", "pol", FREQ])
        expected = samples.sum(axis=2, dtype="float64" if dtype == "float64" else "float32")
        found = made(sluice, source, self.STAGE, expected.shape, "--block", 4, device=device)
        np.testing.assert_array_equal(found.astype(expected.dtype), expected)

    def test_four_unknown_planes_must_be_named(self, sluice):
        samples = noise((5, 4, 3), "int16")
        source = sluice.source(samples, axes=["time", "pol", FREQ])
        assert "Set planes: [0]" in sluice.refusal({"source": source, "stages": [*self.STAGE, {"type": "max_find"}]})
        named = [{"type": "intensity", "planes": [3, 1]}]
        np.testing.assert_array_equal(made(sluice, source, named, (5, 3)), samples[:, 1] + samples[:, 3])
        assert planned(sluice, source, named).stderr == ""

    def test_voltages_are_squared(self, sluice, device):
        samples = noise((5, 2, 37), "complex64")
        source = sluice.source(samples, axes=["time", "pol", FREQ | {"name": "channel"}])
        expected = (samples.real**2 + samples.imag**2).sum(axis=1)
        np.testing.assert_array_equal(
            made(sluice, source, self.STAGE, (5, 37), device=device).astype("float32"), expected
        )
        assert coordinates(sluice, source, self.STAGE, 37, "freq")[:2] == [1500, 1499.5]

    def test_total_power_is_passed_on(self, sluice):
        samples = noise((5, 3), "int16")
        source = sluice.source(samples, axes=["time", FREQ])
        np.testing.assert_array_equal(made(sluice, source, self.STAGE, (5, 3)), samples)
        assert "already total power" in planned(sluice, source, self.STAGE).stdout

    @pytest.mark.parametrize(
        ("axis", "planes", "cause"),
        [("pol", 2, "no plane 2"), ("pol", [1, 1], "listed twice"), ("beam", 0, "no 'pol' axis")],
    )
    def test_wrong_planes_are_refused(self, sluice, axis, planes, cause):
        source = sluice.source(noise((5, 2), "int16"), axes=["time", axis])
        assert cause in sluice.refusal(pipeline(source, [{"type": "intensity", "planes": planes}]))


class TestSpectrum:
    @pytest.mark.parametrize(
        ("dtype", "length", "tolerance"),
        [
            ("int8", 128, 1e-5),
            ("uint16", 2, 1e-5),
            ("float32", 2 * 67, 1e-5),
            ("int32", 90, 1e-13),
            ("complex64", 128, 1e-5),
            ("complex64", 4096, 1e-5),
            ("complex64", 8192, 1e-5),
            ("complex128", 6, 1e-13),
        ],
    )
    def test_powers_are_numpys(self, sluice, device, dtype, length, tolerance):
        samples = noise((5 * length + 1, 3), dtype)
        expected = fft_of(samples, length)
        stages = [{"type": "spectrum", "length": length}]
        found = made(sluice, sluice.source(samples), stages, expected.shape, device=device)
        assert_powers(found, expected, tolerance)

    def test_float64_keeps_powers_that_float32_would_lose(self, sluice):
        samples = noise(64, "float64") * 1e-30
        found = made(sluice, sluice.source(samples), [{"type": "spectrum", "length": 16}], (4, 8))
        assert_powers(found, fft_of(samples, 16), 1e-13)

    @pytest.mark.parametrize(
        ("keys", "reference"),
        [
            ({"window": "hann"}, {"window": "hann"}),
            ({"window": "hamming"}, {"window": "hamming"}),
            ({"window": "blackman"}, {"window": "blackman"}),
            ({"window": "blackman_harris"}, {"window": "blackmanharris"}),
            ({"overlap": 0.7}, {"stride": 5}),
            ({"overlap": 0.999}, {"stride": 1}),
            ({"taps": 3}, {"taps": 3, "window": "hamming"}),
            ({"taps": 4, "window": "rectangular"}, {"taps": 4}),
        ],
    )
    def test_each_key_shapes_the_spectra(self, sluice, keys, reference):
        samples = noise(100, "int16")
        expected = fft_of(samples, 16, **reference)
        stages = [{"type": "spectrum", "length": 16, **keys}]
        assert_powers(made(sluice, sluice.source(samples), stages, expected.shape), expected)

    @pytest.mark.parametrize("length", [64, 1024, 2 * 1009])
    def test_no_bit_depends_on_blocks_or_threads_and_a_nan_spoils_only_its_spectra(self, sluice, device, length):
        samples = noise((9 * length, 3), "float32")
        samples[length + 3, 1] = np.nan
        expected = fft_of(samples, length, "hamming", length // 2, taps=2)
        source = sluice.source(samples)
        stages = [{"type": "spectrum", "length": length, "overlap": 0.5, "taps": 2}]
        whole = made(sluice, source, stages, expected.shape, device=device)
        assert_powers(whole, expected)
        cut = made(sluice, source, stages, expected.shape, "--block", 37, "--set", "run.threads=1", device=device)
        np.testing.assert_array_equal(cut, whole)

    def test_a_block_may_hold_several_batches(self, sluice, device):
        samples = noise((64 * 25000, 3), "int8")
        stages = [{"type": "spectrum", "length": 64}, {"type": "integrate", "length": 5000}]
        expected = (np.abs(fft_of(samples, 64)) ** 2).reshape(5, 5000, 3, 32).sum(axis=1)
        found = made(sluice, sluice.source(samples), stages, expected.shape, device=device)
        np.testing.assert_allclose(found, expected, rtol=1e-5)

    @pytest.mark.parametrize("dtype", ["int8", "complex64"])
    def test_a_long_fft_resolves_a_tone(self, sluice, device, dtype):
        length, turns = 2**19, 123457
        tone = 5 * np.exp(2j * np.pi * turns * np.arange(2 * length) / length)
        samples = (noise(2 * length, dtype) + (tone if dtype == "complex64" else tone.real)).astype(dtype)
        powers = np.abs(fft_of(samples, length)) ** 2
        found = sluice.run(pipeline(sluice.source(samples), [{"type": "spectrum", "length": length}]), device=device)
        assert [c["index"]["freq"] for c in found.candidates] == list(powers.argmax(axis=1))
        assert [c["value"] for c in found.candidates] == pytest.approx(powers.max(axis=1), rel=1e-5)

    def test_complex_output_keeps_its_phase(self, sluice, device):
        samples = noise((96, 2), "int16")
        stages = [
            {"type": "spectrum", "length": 12, "output": "complex"},
            {"name": "b", "type": "spectrum", "length": 4},
        ]
        expected = fft_of(fft_of(samples, 12), 4)
        source = sluice.source(samples, axes=[{"name": "time", "step": 1, "unit": "us"}, "pol"])
        found = made(sluice, source, stages, (2, 2, 24), device=device)
        assert_powers(found.reshape(expected.shape), expected)

    def test_axes_carry_seconds_and_megahertz(self, sluice):
        source = sluice.source(noise(40, "int8"), axes=[{"name": "time", "start": 2, "step": 0.5, "unit": "us"}])
        stages = [{"type": "spectrum", "length": "4 us", "overlap": 0.25}]
        assert coordinates(sluice, source, stages, 4, "freq") == pytest.approx([0, 0.25, 0.5, 0.75])
        assert coordinates(sluice, source, stages, 4, "time") == pytest.approx([2, 5, 8, 11, 14, 17])

    @pytest.mark.parametrize(
        ("channels", "expected"),
        [
            ({"start": 100, "step": 2}, [99, 100, 101, 102]),
            ({"start": 100, "step": -2}, [101, 100, 99, 98]),
            ({"start": 100, "step": 5}, [99, 100, 104, 105]),
            ({"values": [100, 90]}, [101, 100, 91, 90]),
        ],
    )
    def test_bins_divide_the_channels_of_voltages(self, sluice, channels, expected):
        axes = [{"name": "time", "step": 0.5, "unit": "us"}, {"name": "channel", "unit": "MHz", **channels}]
        source = sluice.source(noise((2, 2), "complex64"), axes=axes)
        stages = [{"type": "spectrum", "length": 2, "voltages_only": True}]
        assert coordinates(sluice, source, stages, 4, "freq") == pytest.approx(expected)

    def test_the_lines_of_a_real_sampled_recording(self, sluice, device, telescope_data):
        name = "effelsberg_real8.dada"
        lines = json.loads((telescope_data / "expected.json").read_text())["files"][name]["signal"]["peaks"]
        stages = [{"type": "spectrum"}, {"type": "integrate"}, {"type": "peaks", "along": "freq", "top": 1}]
        source = {"type": "file", "path": telescope_data / name}
        found = sluice.run({"source": source, "stages": stages}, device=device).candidates
        assert [(c["index"]["pol"], c["index"]["freq"]) for c in found] == [(0, 13), (1, 38)]
        assert [c["value"] / 14 for c in found] == pytest.approx([line["power"] for line in lines], rel=1e-5)
        assert [c["coord"]["freq"] - 1200 for c in found] == pytest.approx([line["offset_mhz"] for line in lines])

    def test_a_library_that_is_not_cufft_is_named(self, sluice, device, tmp_path):
        """The CPU does not load it."""
        other = next(word for word in Path("/proc/self/maps").read_text().split() if "/libm.so" in word)
        for version in (11, 12):
            (tmp_path / f"libcufft.so.{version}").symlink_to(other)
        environment = os.environ | {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
        spectra = pipeline(sluice.source(noise(8, "int8")), [{"type": "spectrum", "length": 8}])
        result = sluice.run(spectra, device=device, env=environment, status=0 if device == "cpu" else 2)
        assert ("cannot load cuFFT" in result.stderr) == (device != "cpu")
        if device != "cpu":
            report = sluice.run(spectra, device="auto", env=environment).report
            assert (report["device"], "cannot load cuFFT" in report["device_reason"]) == ("cpu", True)

    def test_powers_get_a_second_frequency_axis_unless_it_is_for_voltages_only(self, sluice):
        samples = noise((8, 3), "int16")
        source = sluice.source(samples, axes=["time", FREQ])
        stage = {"type": "spectrum", "length": 8}
        assert coordinates(sluice, source, [stage], 12, "modulation") == [0, 1 / 8, 2 / 8, 3 / 8]
        np.testing.assert_array_equal(made(sluice, source, [stage | {"voltages_only": True}], (8, 3)), samples)

    def test_a_length_beyond_the_data_is_cut_with_a_warning(self, sluice):
        samples = noise(21, "int8")
        source, stages = sluice.source(samples), [{"type": "spectrum"}]
        assert_powers(made(sluice, source, stages, (1, 8)), fft_of(samples, 16))
        assert "cut from 1024 to 16" in planned(sluice, source, stages).stderr

    def test_no_spectrum_spans_a_gap(self, sluice, network, device):
        messages = [(0, [1] * 3), (3, [2] * 2), (7, [3] * 4)]
        found = sent(sluice, network, [{"type": "spectrum", "length": 2}], messages, device)
        assert found == [(0, 4), (1, 9), (4, 36)]

    @pytest.mark.parametrize(
        ("keys", "cause"),
        [({"length": 7}, "must be even"), ({"length": 2**28, "taps": 2}, "at most"), ({"overlap": 1}, "0.999")],
    )
    def test_impossible_keys_are_refused(self, sluice, keys, cause):
        assert cause in sluice.refusal(pipeline({"type": "simulate"}, [{"type": "spectrum", **keys}]))


def tree_sum(values, spans=(64, 64, 64)):
    """The documented order of additions along the first axis, in the values' type."""
    for span in (*spans, None):
        span = span or len(values)
        values = np.array([np.cumsum(values[at : at + span], axis=0)[-1] for at in range(0, len(values), span)])
    return values[0]


class TestIntegrate:
    @pytest.mark.parametrize(
        ("length", "cells", "block"), [(3, 35, 2), (65, 35, 7), (4200, 2, 1000), (600000, 1, 70001)]
    )
    def test_sums_along_time_follow_the_fixed_order_for_any_block(self, sluice, device, length, cells, block):
        samples = noise((2 * length + 2, cells), "float32")
        expected = np.array([tree_sum(samples[:length]), tree_sum(samples[length : 2 * length])])
        source, stages = sluice.source(samples), [{"type": "integrate", "length": length}]
        for options in [(), ("--block", block)]:
            found = made(sluice, source, stages, expected.shape, *options, device=device)
            np.testing.assert_array_equal(found.astype("float32"), expected)

    def test_wide_frames_are_summed_in_order(self, sluice, device):
        samples = np.zeros((70, 2**18), "int16")
        samples[:, 5] = 30000
        wide = sluice.source(samples.astype("float32") / 7)
        found = sluice.run(pipeline(wide, [{"type": "integrate"}]), "--block", 9, device=device).candidates
        column = samples[:, 5].astype("float32") / 7
        assert tree_sum(column, [1024]) != tree_sum(column)
        assert [np.float32(c["value"]) for c in found] == [tree_sum(column, [1024])]

    @pytest.mark.parametrize(("axis", "length"), [(1, 2), (2, 70), (2, "all"), (3, 2)])
    def test_sums_within_frames_leave_out_a_remainder(self, sluice, device, axis, length):
        samples = noise((3, 5, 150, 3), "float32")
        count = samples.shape[axis] if length == "all" else length
        rows = np.moveaxis(samples, axis, 0)
        sums = [tree_sum(rows[at : at + count]) for at in range(0, len(rows) - count + 1, count)]
        expected = np.moveaxis(np.array(sums), 0, axis)
        source = sluice.source(samples, axes=["time", "a", "b", "c"])
        stages = [{"type": "integrate", "along": "_abc"[axis], "length": length}]
        found = made(sluice, source, stages, expected.shape, "--block", 2, device=device)
        np.testing.assert_array_equal(found.astype("float32"), expected)
        assert ("left out" in planned(sluice, source, stages).stderr) == (length != "all")

    @pytest.mark.parametrize(
        ("dtype", "precision", "expected"),
        [
            ("float32", None, 0),
            ("float32", "compensated", np.float32(200 + 2**-20)),
            ("float32", "double", 200 + 2**-20),
            ("float64", None, 200 + 2**-20),
            ("float64", "single", 0),
        ],
    )
    def test_precision_decides_what_survives_a_large_term(self, sluice, device, dtype, precision, expected):
        samples = np.array([2**32, 2**-20] + [1] * 200 + [0] * 100 + [-(2**32)], dtype)
        stages = [{"type": "integrate"} | ({"precision": precision} if precision else {})]
        assert made(sluice, sluice.source(samples), stages, (1,), "--block", 100, device=device)[0] == expected

    def test_complex_samples_add_as_such(self, sluice):
        source = sluice.source(np.array([[1 + 2j, 1j], [2 + 2j, -1j]], "complex64"))
        assert made(sluice, source, [{"type": "integrate"}, {"type": "intensity"}], (1, 2)).tolist() == [[25, 0]]

    def test_without_fill_a_nan_spoils_its_sum(self, sluice, device):
        samples = np.ones((400, 2), "float32")
        samples[330, 1] = np.nan
        stages = [{"type": "integrate", "length": 200, "fill": False}]
        found = made(sluice, sluice.source(samples), stages, (2, 2), "--block", 7, device=device)
        np.testing.assert_array_equal(found, [[200, 200], [200, np.nan]])

    def test_a_nan_counts_as_the_mean_of_the_rest(self, sluice, device):
        samples = np.full((200, 4), 3, "float32")
        samples[20:120, 1] = samples[:, 2] = np.nan
        samples[70, 3] = np.inf
        stages = [
            {"type": "integrate", "precision": "compensated"},
            {"type": "threshold", "along": "channel", "above": 599},
        ]
        found = sluice.run({"source": sluice.source(samples), "stages": stages}, "--block", 33, device=device)
        assert [(c["start"], c["width"]) for c in found.candidates] == [(0, 2), (3, 1)]
        assert found.candidates[0]["area"] == 1200

    def test_a_length_beyond_the_data_is_cut_with_a_warning(self, sluice):
        source = sluice.source(np.ones((5, 3), "uint8"))
        stages = [
            {"type": "integrate", "length": 6},
            {"name": "b", "type": "integrate", "along": "channel", "length": 4},
        ]
        assert made(sluice, source, stages, (1, 1)) == [[15]]
        assert planned(sluice, source, stages).stderr.count("is cut to those") == 2

    def test_a_long_sum_needs_no_long_block(self, sluice):
        source = {"type": "simulate", "shape": [1024], "frames": 10**9}
        plan = planned(sluice, source, [{"type": "integrate"}]).stdout
        assert "to the end" in plan
        assert "GB" not in plan

    @pytest.mark.parametrize(
        ("length", "on_gap", "expected"),
        [
            (100, "cut", [(0, 100), (2, 200)]),
            (100, "mask", [(0, 100), (1, 175), (2, 200)]),
            ("all", "cut", [(0, 120), (0, 360)]),
            ("all", "mask", [(0, 512)]),
        ],
    )
    def test_a_gap_cuts_a_sum_or_is_masked(self, sluice, network, device, length, on_gap, expected):
        messages = [(0, [1] * 120), (140, [2] * 180)]
        assert sent(sluice, network, [{"type": "integrate", "length": length}], messages, device, on_gap=on_gap) == [
            (time, pytest.approx(value)) for time, value in expected
        ]

    def test_a_sum_lies_at_its_first_time_and_its_mean_frequency(self, sluice):
        time = {"name": "time", "step": 0.25, "unit": "s"}
        stages = [
            {"type": "integrate", "length": "0.5 s"},
            {"name": "b", "type": "integrate", "along": "freq", "length": 2},
        ]
        even = sluice.source(noise((6, 4), "int8"), axes=[time, FREQ])
        assert coordinates(sluice, even, stages, 2, "time") == [0, 0.5, 1]
        assert coordinates(sluice, even, stages, 2, "freq") == [1499.75, 1498.75]
        listed = even | {"axes": [time, {"name": "freq", "values": [1, 2, 4, 8]}]}
        assert coordinates(sluice, listed, stages, 2, "freq") == [1.5, 6]


class TestSpectralLines:
    PIPELINE = PIPELINES / "spectral-lines.yaml"

    def lines(self, sluice, *options, device="cpu"):
        return [c["coord"]["freq"] for c in sluice.run(self.PIPELINE, *options, device=device).candidates]

    def test_the_simulated_line_is_found(self, sluice, device):
        assert self.lines(sluice, device=device) == pytest.approx([1420.4])

    @pytest.mark.parametrize(("band", "expected"), [(16, 1396), (-16, 1404)])
    def test_a_weak_tone_in_real_voltages(self, sluice, device, band, expected):
        frames = 200 * 1024
        tone = np.cos(2 * np.pi * np.arange(frames) / 8)[:, None]
        samples = np.round(noise((frames, 2), "float64") + 2 * tone).astype("int8")
        header = f"HDR_SIZE 4096\nNBIT 8\nNDIM 1\nNPOL 2\nNCHAN 1\nFREQ 1400\nBW {band}\nTSAMP 0.03125\n"
        name = sluice.write("tone.dada", header.encode().ljust(4096, b"\0") + samples.tobytes())
        assert self.lines(sluice, "--input", name, device=device) == pytest.approx([expected])

    def test_a_tone_below_the_centre_of_a_radio_recording(self, sluice):
        frames = 100 * 1024
        samples = noise(frames, "complex64") + 2 * np.exp(-2j * np.pi * np.arange(frames) / 8)
        sluice.write("tone.sigmf-data", samples.astype("<c8").tobytes())
        meta = {
            "global": {"core:datatype": "cf32_le", "core:sample_rate": 2e6, "core:version": "1.0.0"},
            "captures": [{"core:sample_start": 0, "core:frequency": 433e6}],
        }
        name = sluice.write("tone.sigmf-meta", json.dumps(meta))
        assert self.lines(sluice, "--input", name) == pytest.approx([432.75])

    def test_recorded_noise_gives_nothing_and_recorded_interference_its_lines(self, sluice, device, telescope_data):
        assert self.lines(sluice, "--input", telescope_data / "gbt_sgrb2_32bit.fil", device=device) == []
        found = self.lines(sluice, "--input", telescope_data / "effelsberg_real8.dada", device=device)
        assert found[:2] == pytest.approx([1210.15625, 1229.6875])


def test_frames_after_the_last_whole_sum_are_reported_and_sums_at_the_end_are_timed(sluice):
    source = sluice.source(noise((27, 3), "int16"))
    report = sluice.run(pipeline(source, [{"type": "integrate", "length": 10}])).report
    assert report["partly_searched"]["frames"] == 7
    report = sluice.run(pipeline(source, [{"type": "integrate"}])).report
    assert (report["partly_searched"]["frames"], report["stages"][1]["blocks"]) == (0, 1)


def test_the_ready_made_search_takes_a_single_series(sluice):
    series = noise(50000, "float32") + 5 * np.sin(2 * np.pi * np.arange(50000) / 8)
    lines = sluice.run(PIPELINES / "spectral-lines.yaml", "--input", sluice.write("series.npy", series)).candidates
    assert [line["index"]["freq"] for line in lines] == [128]

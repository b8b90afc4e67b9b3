"""pedestal, noise_cut, pileup, baseline, fir and trapezoid, against NumPy and SciPy."""

import operator
import os
from functools import reduce

import numpy as np
import pytest
from scipy.signal import lfilter
from streams import made, pipeline
from support import PIPELINES, parse_lines, times

TOWERS = ["time", "eta", {"name": "phi", "wrap": True}]
RECORDS = ["time", "channel", "sample"]
GEV = {"factor": 0.25, "unit": "GeV"}
FINE_TIME = [{"name": "time", "step": 10, "unit": "ns"}]
WHOLE = 65536  # integer offsets have 16 binary places


def anything(shape, dtype, seed=1):
    """Integers cover their whole range, with both ends."""
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return random.normal(100, 30, shape).astype(dtype)
    limits = np.iinfo(dtype)
    samples = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    samples.flat[:2] = limits.min, limits.max
    return samples


def through(sluice, samples, stage, *options, device="cpu", **keys):
    """The output at the input's indices, as Python's numbers, and None where there is none or a NaN."""
    source = sluice.source(samples, **keys)
    values = np.full(samples.shape, None)
    for candidate in sluice.run(pipeline(source, [stage], samples[0].size), *options, device=device).candidates:
        values[tuple(candidate["index"].values())] = candidate["value"]
    return values


def exact(samples):
    return np.asarray(samples).astype(object)


def assert_equal(found, expected):
    expected = exact(expected)
    assert found.tolist() == np.where(expected != expected, None, expected).tolist()


def clamped(values, dtype):
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max)


def described(sluice, source, stages):
    return sluice("check", sluice.pipeline_file(pipeline(source, stages)), "--device", "cpu").stdout


def output_type(sluice, dtype, stage):
    text = described(sluice, {"type": "simulate", "dtype": dtype, "shape": [4]}, [stage | {"name": "tested"}])
    line = next(line for line in text.splitlines() if line.split()[:1] == ["tested"])
    return line.partition(" [time")[0].split()[-1]


def sent(sluice, network, stage, messages, device, **run):
    """What the stage makes of a live series, by frame. `messages` pairs first frames with samples."""
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": []}
    process = sluice.start(pipeline(source, [stage]) | {"run": run}, "--block", 23, device=device)
    sender = network.sender(address)
    for first, samples in messages:
        sender.send(samples, first=first)
    sender.end()
    return {candidate["index"]["time"]: candidate["value"] for candidate in process.finish().candidates}


def fixed_mean(samples):
    return sum(map(int, samples)) * WHOLE // len(samples) if len(samples) else 0


def taken(offset, index, rounding):
    if rounding == "nearest":
        return (offset + WHOLE // 2) // WHOLE
    return (index + 1) * offset // WHOLE - index * offset // WHOLE


class TestPedestal:
    @pytest.mark.parametrize(
        ("dtype", "level"),
        [("uint8", -256), ("int16", 65536), ("uint16", 40000), ("uint32", 2**32), ("int64", -5), ("uint64", 2**63 + 1)],
    )
    def test_integers_are_exact_and_never_wrap(self, sluice, device, dtype, level):
        samples = anything((9, 11), dtype)
        found = through(sluice, samples, {"type": "pedestal", "level": level}, device=device)
        assert_equal(found, clamped(exact(samples) - level, "int64"))

    def test_results_are_as_narrow_as_is_safe(self, sluice):
        types = ["uint8", "int16", "uint32", "float32"]
        found = [output_type(sluice, dtype, {"type": "pedestal", "level": 1}) for dtype in types]
        assert found == ["int16", "int32", "int64", "float32"]

    @pytest.mark.parametrize("dtype", ["int8", "int16", "uint16", "uint64"])
    def test_a_chosen_type_clamps_and_counts(self, sluice, device, dtype):
        samples, stage = anything((20, 7), "uint16"), {"type": "pedestal", "level": 20000, "dtype": dtype}
        expected = clamped(exact(samples) - 20000, dtype)
        assert_equal(through(sluice, samples, stage, device=device), expected)
        report = sluice.run(pipeline(sluice.source(samples), [stage]), device=device).report
        assert report["stages"][0]["samples_clamped"] == np.sum(expected != exact(samples) - 20000) > 0

    @pytest.mark.parametrize(
        ("keys", "shape"),
        [
            ({"level": [5, 60, 700]}, (3, 1)),
            ({"level": list(range(13)), "per": "sample"}, (13,)),
            ({"file": "levels.npy"}, (3, 13)),
            ({"file": "levels.npy"}, (3, 1)),
            ({"file": "levels.txt"}, (3, 13)),
        ],
    )
    def test_levels_by_channel(self, sluice, device, keys, shape):
        samples = anything((8, 3, 13), "uint16")
        levels = np.reshape(keys.get("level", 7 * np.arange(np.prod(shape))), shape)
        sluice.write("levels.npy", np.asfortranarray(levels.squeeze().astype(">i2")))
        np.savetxt(sluice.folder / "levels.txt", levels)
        found = through(sluice, samples, {"type": "pedestal", **keys}, "--block", 5, axes=RECORDS, device=device)
        assert_equal(found, samples - levels)

    def test_fractions_are_rounded_with_a_warning_or_kept_in_floats(self, sluice, device):
        samples, stage = np.array([[10, 10, 10]], "uint16"), {"type": "pedestal", "level": ["0.6 GeV", 2.5, -2.5]}
        result = sluice.run(pipeline(sluice.source(samples, scale=GEV), [stage], 3), device=device)
        assert [candidate["value"] for candidate in result.candidates] == [12, 8, 7]
        assert "rounded to whole counts" in result.stderr
        found = through(sluice, samples, stage | {"dtype": "float64"}, scale=GEV, device=device)
        assert found.tolist() == [[7.6, 7.5, 12.5]]

    def test_a_nan_stays_alone(self, sluice, device):
        samples = anything(70, "float64")
        samples[33] = np.nan
        assert_equal(through(sluice, samples, {"type": "pedestal", "level": 0.25}, device=device), samples - 0.25)


class TestNoiseCut:
    @pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64", "float64"])
    def test_samples_not_over_their_level_become_zero(self, sluice, device, dtype):
        samples = anything((15, 5), dtype)
        levels = [int(samples[3, 0]), int(samples[3, 1]) - 1, -1e30, 1e30, 99.5]
        stage = {"type": "noise_cut", "level": levels}
        found = through(sluice, samples, stage, "--block", 8, device=device)
        assert_equal(found, np.where(exact(samples) > np.array(levels, object), exact(samples), 0))
        assert output_type(sluice, dtype, stage | {"level": 1}) == dtype

    def test_levels_are_compared_exactly_and_nans_stay(self, sluice, device):
        samples = np.array([np.nextafter(0.1, 1), 0.1, np.nan, -3])
        assert_equal(
            through(sluice, samples, {"type": "noise_cut", "level": 0.1}, device=device), [samples[0], 0, np.nan, 0]
        )


def without_pileup(frames, region, above=-np.inf, below=np.inf, rounding="spread"):
    """Frames are [time, slab, tower], and a region is so many consecutive towers of a slab."""
    result = exact(frames)
    for towers in result.reshape(-1, frames.shape[-1]):
        for start in range(0, len(towers), region):
            part = towers[start : start + region]
            density = fixed_mean([tower for tower in part if above < tower < below])
            part -= np.array([taken(density, start + at, rounding) for at in range(len(part))], object)
    return result


class TestPileup:
    @pytest.mark.parametrize(
        ("dtype", "keys", "slab", "region"),
        [
            ("uint16", {"below": 40000}, 140, 140),
            ("int16", {"below": 99, "above": -20000, "per": "eta"}, 70, 10),
            ("int8", {"below": 50, "per": "eta", "size": 4}, 70, 40),
            ("uint8", {"below": 60, "above": 20, "per": "phi", "size": 3, "rounding": "nearest"}, 10, 3),
            ("int32", {"below": 10**9, "per": "layer"}, 140, 70),
            ("int64", {"below": 2**61, "per": "eta", "size": 100}, 70, 70),
        ],
    )
    def test_against_a_plain_model(self, sluice, device, dtype, keys, slab, region):
        samples = anything((4, 2, 7, 10), dtype)
        cuts = {key: keys[key] for key in ("above", "below", "rounding") if key in keys}
        expected = clamped(without_pileup(samples.reshape(4, -1, slab), region, **cuts), "int64")
        stage, axes = {"type": "pileup", **keys}, ["time", "layer", "eta", "phi"]
        found = through(sluice, samples, stage, "--block", 3, axes=axes, device=device)
        assert_equal(found, expected.reshape(samples.shape))

    def test_cuts_are_strict_and_take_units(self, sluice, device):
        stage = {"type": "pileup", "above": "0.5 GeV", "below": "2 GeV"}
        found = through(sluice, np.array([[2, 3, 7, 8], [0, 1, 8, 9]], "uint8"), stage, scale=GEV, device=device)
        assert found.tolist() == [[-3, -2, 2, 3], [0, 1, 8, 9]]

    def test_floats_leave_nans_out(self, sluice, device):
        samples = np.array([[1, 2, np.nan, 50], [np.nan, 70, 80, 90]], "float32")
        found = through(sluice, samples, {"type": "pileup", "below": 10}, device=device)
        assert_equal(found, samples - [[1.5], [0]])

    def test_16_bit_results_still_fuse_into_the_jet_search(self, sluice, device):
        samples = np.random.default_rng(2).poisson(3.4, (6, 20, 32)).astype("uint16")
        stages = [
            {"type": "pedestal", "level": 1, "dtype": "int16"},
            {"type": "pileup", "below": 8, "dtype": "int16"},
            {"type": "noise_cut", "level": 1},
            {"name": "sums", "type": "window_sum", "size": {"eta": 5, "phi": 5}},
            {"type": "max_find"},
        ]
        result = sluice.run({"source": sluice.source(samples, axes=TOWERS), "stages": stages}, device=device)
        towers = without_pileup(samples.reshape(6, -1).astype(int) - 1, 640, below=8).reshape(samples.shape).astype(int)
        wrapped = np.pad(np.where(towers > 1, towers, 0), [(0, 0), (0, 0), (2, 2)], "wrap")
        sums = np.lib.stride_tricks.sliding_window_view(wrapped, (5, 5), (1, 2)).sum((3, 4))
        assert [candidate["value"] for candidate in result.candidates] == sums.max((1, 2)).tolist()
        assert result.report["stages"][-1]["fused_with"] == ["sums"]

    def test_it_lowers_the_rate_at_equal_efficiency(self, sluice, detector_data):
        truth = np.genfromtxt(detector_data / "calo_dijet_truth_jets.csv", delimiter=",", names=True)
        signal = truth["event"][(truth["jet"] == 0) & (truth["pt_gev"] > 30) & (truth["pt_gev"] < 50)].astype(int)

        def passing(*subtraction):
            stages = [*subtraction, {"type": "window_sum", "size": {"eta": 5, "phi": 5}}, {"type": "max_find"}]

            def maxima(name):
                source = {"type": "file", "path": detector_data / name, "axes": TOWERS, "scale": GEV}
                return np.array([jet["value"] for jet in sluice.run({"source": source, "stages": stages}).candidates])

            levels = np.sort(maxima("calo_dijet_pu40.npz")[signal])[[25, 10, 5]]  # that keep 50, 80 and 90%
            return np.sum(maxima("calo_pileup_pu40.npz")[:, None] >= levels, axis=0).tolist()

        assert len(signal) == 50
        assert passing() == [28, 94, 136]  # as NumPy counts them
        assert passing({"type": "pileup", "below": "5 GeV", "per": "eta", "size": 13, "dtype": "int16"}) == [28, 57, 97]


def tracked(series, tile, rounding="nearest", first=0, from_start=False):
    """One series of integers, whose first sample has index `first`, less its baseline."""
    result = np.full(len(series), None)
    for at in range(0 if from_start else 16 * tile - 1, len(series)):
        end = max((first + at) // tile, 15) * tile - first
        means = sorted(fixed_mean(series[start : start + tile]) for start in range(end - 15 * tile, end, tile))
        result[at] = int(series[at]) - taken(means[7], first + at, rounding)
    return result


class TestBaseline:
    @pytest.mark.parametrize(("dtype", "rounding"), [("uint16", "nearest"), ("int32", "spread"), ("int8", "spread")])
    def test_pretrigger(self, sluice, device, dtype, rounding):
        samples = anything((5, 2, 45), dtype)
        axes = ["time", "channel", {"name": "sample", "step": 4, "unit": "ns"}]
        stage = {"type": "baseline", "pretrigger": "24 ns", "rounding": rounding}
        expected = [
            [int(sample) - taken(fixed_mean(record[:6]), at, rounding) for at, sample in enumerate(record)]
            for record in samples.reshape(-1, 45)
        ]
        found = through(sluice, samples, stage, "--block", 2, axes=axes, device=device)
        assert found.reshape(-1, 45).tolist() == expected

    def test_pretrigger_in_floats(self, sluice, device):
        samples = np.array([[1, np.nan, 2, 9], [np.nan, np.inf, np.nan, 9]], "float32")
        found = through(sluice, samples, {"type": "baseline", "pretrigger": 3, "along": "channel"}, device=device)
        assert_equal(found, samples - [[1.5], [np.nan]])

    @pytest.mark.parametrize(
        ("shape", "axis", "tile", "dtype", "rounding", "block"),
        [
            ((700,), 0, 35, "uint16", "spread", 90),
            ((120,), 0, 1, "int64", "nearest", 1),
            ((150, 3), 0, 4, "int16", "spread", 17),
            ((60, 40), 0, 2, "uint32", "nearest", 1000),
            ((3, 2, 100), 2, 3, "uint8", "nearest", 2),
            ((2, 77, 5), 1, 5, "int16", "spread", 1),
        ],
    )
    def test_tracking(self, sluice, device, shape, axis, tile, dtype, rounding, block):
        samples, names = anything(shape, dtype) // 2, ["time", "a", "b"][: len(shape)]
        stage = {"type": "baseline", "along": names[axis], "window": 15 * tile + 14, "rounding": rounding}
        expected = np.apply_along_axis(tracked, axis, samples, tile, rounding, from_start=axis != 0)
        assert_equal(through(sluice, samples, stage, "--block", block, axes=names, device=device), expected)

    def test_tracking_starts_afresh_after_a_gap(self, sluice, network, device):
        samples, late = anything(100, "int16"), 2**33 + 1
        stage = {"type": "baseline", "window": 45, "rounding": "spread"}
        found = sent(sluice, network, stage, [(0, samples), (150, samples[:47]), (late, samples)], device)
        assert found == {
            first + at: tracked(samples, 3, "spread", first)[at] for first in (0, late) for at in range(47, 100)
        }

    def test_masked_frames_spoil_only_themselves(self, sluice, network, device):
        messages = [(0, [7] * 60), (80, [7] * 10 + [9] + [7] * 5)]
        found = sent(sluice, network, {"type": "baseline", "window": 30}, messages, device, on_gap="mask")
        assert found == {at: 2 * (at == 90) for at in [*range(31, 60), *range(80, 96)]}

    def test_heights_are_right_on_a_drifting_baseline(self, sluice, device):
        at = np.arange(120_000)
        starts = np.arange(4000, len(at) - 1000, 1777)
        heights = np.resize([25000, -300, 60, -25000, 1000], len(starts))
        impulses = np.zeros(len(at))
        impulses[starts] = heights
        drift = 32000 + 150 * np.sin(at / 20000) + np.random.default_rng(3).normal(0, 2, len(at))
        samples = np.rint(drift + lfilter([1], [1, -np.exp(-1 / 20)], impulses)).astype("uint16")
        stages = [
            {"type": "baseline", "window": 600, "dtype": "int16"},
            {"name": "shaped", "type": "trapezoid", "rise": 12, "flat": 4, "decay": 20},
            {"name": "up", "type": "threshold", "above": 30, "hysteresis": 15},
            {"name": "down", "type": "threshold", "input": "shaped", "below": -30, "hysteresis": 15},
        ]
        found = sluice.run({"source": sluice.source(samples), "stages": stages}, device=device).candidates
        assert set(np.array(times(found)) - starts) <= set(range(11, 16))
        # The baseline lags by 320 samples, which is 2.4 counts where the drift is steepest.
        np.testing.assert_allclose([pulse["value"] for pulse in found], heights, atol=5)


def convolved(series, taps, delay=0):
    """In Python's numbers, from the first tap on."""
    result = np.full(len(series), None)
    for newest in range(len(taps) - 1, len(series)):
        # From Python 3.12 on, sum() compensates for rounding.
        result[newest - delay] = reduce(operator.add, (tap * series[newest - at].item() for at, tap in enumerate(taps)))
    return result


class TestFir:
    @pytest.mark.parametrize(
        ("shape", "axis", "dtype", "taps", "delay", "block"),
        [
            ((200,), 0, "uint16", [3, -1, 0, 7], 0, 1),
            ((90, 3), 0, "int16", [2**31, 5, -(2**31)], 2, 40),
            ((3, 2, 70), 2, "int8", list(range(-9, 12)), 10, 2),
            ((2, 20, 5), 1, "uint32", [1, 2, 1], 1, 9),
            ((80,), 0, "uint64", [1, -1], 0, 70),
            ((150, 2), 0, "float64", [0.1, -0.7, 1e-3, 3], 1, 31),
        ],
    )
    def test_against_plain_sums(self, sluice, device, shape, axis, dtype, taps, delay, block):
        samples, names = anything(shape, dtype) // 2, ["time", "a", "b"][: len(shape)]
        stage = {"type": "fir", "along": names[axis], "taps": taps, "delay": delay}
        found = through(sluice, samples, stage, "--block", block, axes=names, device=device)
        assert_equal(found, np.apply_along_axis(convolved, axis, samples, taps, delay))

    @pytest.mark.parametrize("name", ["taps.npy", "column.txt", "row.csv"])
    def test_taps_from_a_file_act_as_in_scipy(self, sluice, device, name):
        samples, taps = anything(100, "int16"), np.hamming(9) * np.arange(1, 10)
        sluice.write("taps.npy", taps)
        np.savetxt(sluice.folder / "column.txt", taps, header="a window")
        np.savetxt(sluice.folder / "row.csv", taps[None], delimiter=",")
        found = made(sluice, sluice.source(samples), [{"type": "fir", "file": name}], (100,), device=device)
        np.testing.assert_allclose(found[8:], lfilter(taps, 1, samples)[8:], rtol=2e-7)

    def test_results_are_as_narrow_as_is_safe(self, sluice):
        cases = [("uint8", [128]), ("uint8", [129]), ("int16", [1]), ("int16", [-1]), ("int16", [0.5])]
        found = [output_type(sluice, dtype, {"type": "fir", "taps": taps}) for dtype, taps in cases]
        assert found == ["int16", "int32", "int16", "int32", "float32"]

    def test_sums_clamp(self, sluice, device):
        stage = {"type": "fir", "taps": [2, 1]}
        found = through(sluice, np.array([2**62, 2**62, -(2**63), 2**62]), stage, device=device)
        assert found.tolist() == [None, 2**63 - 1, -(2**63), 0]
        found = through(sluice, np.array([1, 2, 99], "int8"), stage | {"dtype": "int8"}, device=device)
        assert found.tolist() == [None, 5, 127]

    def test_no_window_spans_a_gap(self, sluice, network, device):
        stage = {"type": "fir", "taps": [1, 10, 100], "delay": 1}
        found = sent(sluice, network, stage, [(0, [1, 2, 3, 4]), (6, [5, 6]), (9, [7, 8, 9])], device)
        assert found == {1: 123, 2: 234, 10: 789}

    def test_gain_keeps_levels_in_units_and_coordinates_stay(self, sluice):
        axes = ["time", {"name": "sample", "start": 100, "step": 2, "unit": "ns"}]
        source = sluice.source([[0, 0, 4, 4, 4, 0, 0, 5, 5, 5, 0]], axes=axes, scale={"factor": 2, "unit": "mV"})
        stages = [
            {"type": "fir", "taps": [1, 2, 1], "delay": "2 ns", "gain": 4},
            {"type": "threshold", "above": "9 mV"},
        ]
        (pulse,) = sluice.run({"source": source, "stages": stages}).candidates
        assert (pulse["index"]["sample"], pulse["coord"]["sample"], pulse["value"]) == (8, 116, 20)


def trapezoid_taps(rise, flat, decay):
    plain = np.concatenate([np.ones(rise), np.zeros(flat), -np.ones(rise)]) / rise
    return lfilter([1, -np.exp(-1 / decay)], [1, -1], plain) if decay else plain


def trapezoid(rise, flat, decay):
    return {"type": "trapezoid", "rise": rise, "flat": flat} | ({"decay": decay} if decay else {})


class TestTrapezoid:
    @pytest.mark.parametrize(
        ("shape", "axis", "dtype", "lengths"),
        [
            ((1500,), 0, "uint16", (300, 41, 700.5)),
            ((200, 3), 0, "int32", (17, 0, 9)),
            ((60,), 0, "int8", (1, 0, 3)),
            ((3, 2, 120), 2, "int16", (20, 5, None)),
            ((3, 70, 4), 1, "float32", (4, 18, 30)),
        ],
    )
    def test_against_scipy_and_the_same_bits_everywhere(self, sluice, device, shape, axis, dtype, lengths):
        samples, names = anything(shape, dtype), ["time", "a", "b"][: len(shape)]
        source, stages = sluice.source(samples, axes=names), [trapezoid(*lengths) | {"along": names[axis]}]
        taps = trapezoid_taps(*lengths)
        expected = lfilter(taps, 1, samples.astype(float), axis)
        np.moveaxis(expected, axis, 0)[: len(taps) - 1] = np.nan
        whole = made(sluice, source, stages, shape)
        np.testing.assert_allclose(whole, expected, rtol=2e-7, atol=1e-12 * samples.max())
        for block in (1, 47):
            np.testing.assert_array_equal(made(sluice, source, stages, shape, "--block", block, device=device), whole)

    def test_a_decaying_pulse_gets_a_flat_top_and_no_tail(self, sluice, device):
        samples = np.concatenate([np.zeros(50), 800 * np.exp(-np.arange(70) / 25)])
        stage = {"type": "trapezoid", "rise": "0.1 us", "flat": "30 ns", "decay": "250 ns"}
        found = made(sluice, sluice.source(samples, axes=FINE_TIME), [stage], (120,), device=device)
        np.testing.assert_allclose(found[22:], np.interp(range(22, 120), [49, 59, 62, 72], [0, 800, 800, 0]), atol=1e-9)

    def test_a_nan_or_a_huge_sample_touches_only_its_windows(self, sluice, device):
        samples, stages = anything(300, "float32"), [trapezoid(20, 3, 50)]
        plain = made(sluice, sluice.source(samples), stages, (300,), device=device)
        samples[[100, 200]] = np.nan, 1e30
        found = made(sluice, sluice.source(samples), stages, (300,), device=device)
        assert np.flatnonzero(found != plain).tolist() == [*range(42), *range(100, 143), *range(200, 243)]

    def test_no_window_spans_a_gap(self, sluice, network, device):
        messages = [(0, [0, 0, 0, 6, 6]), (7, [1, 1, 1]), (20, [2, 2, 5, 5])]
        assert sent(sluice, network, trapezoid(2, 0, None), messages, device) == {3: 3, 4: 6, 23: 3}


@pytest.mark.parametrize(
    ("stage", "taps"), [({"type": "fir", "taps": [3, -4]}, [3, -4]), (trapezoid(8, 3, 5), trapezoid_taps(8, 3, 5))]
)
def test_noise_is_known_after_a_filter(sluice, stage, taps):
    source = {"type": "simulate", "noise": 2, "frames": 100}

    def level(*stages):
        detector = {"type": "threshold", "false_alarm_rate": 1e-4}
        return sluice.run({"source": source, "stages": [*stages, detector]}).report["stages"][-1]["level"]

    assert level(stage) == pytest.approx(level() * np.linalg.norm(taps))


@pytest.mark.parametrize("stage", [{"type": "pedestal", "level": 1}, {"type": "noise_cut", "level": 1}])
def test_noise_is_unknown_after_a_level(sluice, stage):
    stages = [stage, {"type": "threshold", "false_alarm_rate": 1e-4}]
    assert "noise" in sluice.refusal({"source": {"type": "simulate", "frames": 9}, "stages": stages})


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        ({"type": "pedestal"}, "requires 'level'"),
        ({"type": "pedestal", "level": 1, "file": "nan.npy"}, "not both"),
        ({"type": "pedestal", "level": [1, 2]}, "2 levels are listed, and the stream has 3 channels"),
        ({"type": "pedestal", "level": 70000}, "within 65536 counts"),
        ({"type": "pedestal", "level": 1, "per": "time"}, "cannot vary along time"),
        ({"type": "pedestal", "file": "turned.npy"}, "shape [40, 3]; the channels have [3], and a frame [3, 40]"),
        ({"type": "noise_cut", "file": "nan.npy"}, "nan.npy: entry 1 is not finite"),
        ({"type": "noise_cut", "file": "cut.npy"}, "truncated"),
        ({"type": "noise_cut", "file": "absent.npy"}, "absent.npy: cannot open it"),
        ({"type": "noise_cut", "file": "pipe"}, "regular file"),
        ({"type": "pileup", "below": 3, "above": 2}, "no tower can lie"),
        ({"type": "pileup", "below": 3, "size": 2}, "no effect without 'per'"),
        ({"type": "pileup", "below": 3, "per": "time"}, "cannot be time"),
        ({"type": "pileup", "below": 3, "dtype": "float32", "rounding": "spread"}, "no effect on floats"),
        ({"type": "baseline"}, "requires 'window'"),
        ({"type": "baseline", "pretrigger": 41}, "takes 41 samples, and axis 'sample' has 40"),
        ({"type": "baseline", "pretrigger": 4, "along": "time"}, "needs records"),
        ({"type": "baseline", "window": 14}, "15 samples or more"),
        ({"type": "baseline", "window": 45}, "takes 45 samples"),
        ({"type": "fir"}, "requires 'taps'"),
        ({"type": "fir", "taps": [1, 2], "delay": 2}, "needs more than 2 taps"),
        ({"type": "fir", "taps": [0.5], "dtype": "int16"}, "not whole numbers"),
        ({"type": "fir", "taps": [1], "gain": 2}, "no 'scale'"),
        ({"type": "fir", "file": "turned.npy"}, "one row or one column"),
        ({"type": "fir", "file": "long.npy"}, "70000 numbers, and the most is 65536"),
        ({"type": "trapezoid", "rise": 20, "flat": 1}, "takes 41 samples"),
        ({"type": "trapezoid", "rise": 2, "decay": 0}, "over 0"),
        ({"type": "trapezoid", "rise": 2**40, "along": "time"}, "the most is"),
    ],
)
def test_mistakes_name_their_cause(sluice, stage, cause):
    for name, numbers in [("turned", np.ones((40, 3))), ("nan", [1, np.nan, 2]), ("long", np.ones(70000, "int8"))]:
        sluice.write(f"{name}.npy", np.asarray(numbers))
    sluice.write("cut.npy", (sluice.folder / "nan.npy").read_bytes()[:-8])
    os.mkfifo(sluice.folder / "pipe")
    source = {"type": "simulate", "dtype": "uint16", "shape": [3, 40], "axes": RECORDS}
    assert cause in sluice.refusal(pipeline(source, [stage]))


def test_the_digitizer_pipeline_measures_its_pulses(sluice, device):
    options = ("--set", "source.truth=truth.jsonl")
    found = sluice.run(PIPELINES / "digitizer.yaml", *options, device=device).candidates
    truth = [pulse["index"] for pulse in parse_lines((sluice.folder / "truth.jsonl").read_text())]

    def near(pulse, place, frames):
        return pulse["channel"] == place["channel"] and abs(pulse["time"] - place["time"]) < frames

    assert all(any(near(pulse["index"], place, 150) for place in truth) for pulse in found)
    alone = [place for place in truth if place["time"] > 3300 and sum(near(other, place, 200) for other in truth) == 1]
    assert len(alone) > 80
    for place in alone:
        (pulse,) = (pulse for pulse in found if near(pulse["index"], place, 150))
        assert 39 <= pulse["index"]["time"] - place["time"] <= 50
        assert pulse["value"] == pytest.approx(400, abs=12)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("O.25\n0.5\n", "O.25"), ("\uff11\n2\n", "line 1"), ("1\n\n2\n", "may hide a missing number")],
)
def test_no_tap_is_dropped_silently(sluice, text, cause):
    stages = [{"type": "fir", "file": sluice.write("taps.txt", text)}, {"type": "max_find"}]
    assert cause in sluice.refusal({"source": sluice.source(np.ones(9)), "stages": stages})

"""pedestal, noise_cut, pileup and baseline, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.signal import lfilter
from stage_output import RECORDS, anything, assert_equal, clamped, exact, output_type, refusal_on_records, sent, through
from streams import pipeline
from support import times

TOWERS = ["time", "eta", {"name": "phi", "wrap": True}]
GEV = {"factor": 0.25, "unit": "GeV"}
WHOLE = 65536  # integer offsets have 16 binary places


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

    def test_fractions_are_kept_unless_an_integer_type_is_chosen(self, sluice, device):
        samples, stage = np.array([[10, 10, 10]], "uint16"), {"type": "pedestal", "level": ["0.6 GeV", 2.5, -2.5]}
        assert through(sluice, samples, stage, scale=GEV, device=device).tolist() == [[pytest.approx(7.6), 7.5, 12.5]]
        assert through(sluice, samples, stage | {"dtype": "int16"}, scale=GEV, device=device).tolist() == [[8, 7, 12]]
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
        assert result.report["stages"][-1]["fused_with"] == ["noise_cut", "sums"]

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
    ],
)
def test_mistakes_name_their_cause(sluice, stage, cause):
    assert cause in refusal_on_records(sluice, stage)

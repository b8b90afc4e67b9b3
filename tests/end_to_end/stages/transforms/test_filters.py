"""fir and trapezoid, against NumPy and SciPy."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.signal import lfilter
from stage_output import (
    anything,
    assert_equal,
    output_type,
    refusal_on_records,
    sent,
    through,
)
from streams import made, pipeline
from support import PIPELINES, parse_lines

FINE_TIME = [{"name": "time", "step": 10, "unit": "ns"}]


def convolved(series, taps, delay=0):
    """In Python's numbers, from the first tap on. A float is rounded once for each tap."""
    result = np.full(len(series), None)
    for newest in range(len(taps) - 1, len(series)):
        total = 0
        for at, tap in enumerate(taps):
            sample = series[newest - at].item()
            total = type(tap * sample)(Fraction(total) + Fraction(tap) * Fraction(sample))
        result[newest - delay] = total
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

    @pytest.mark.parametrize(("shape", "axis"), [((2500,), 0), ((1100, 2), 0), ((2, 700), 1)])
    def test_ffts_agree_with_the_sums_at_any_block_size_and_a_nan_spoils_only_its_windows(
        self, sluice, device, shape, axis
    ):
        samples, names = anything(shape, "float32"), ["time", "a"][: len(shape)]
        samples.flat[400] = np.nan
        stage = {"type": "fir", "along": names[axis], "taps": np.hamming(90).tolist(), "delay": 30}
        sums = through(sluice, samples, stage, axes=names)
        found = [
            through(sluice, samples, stage | {"method": "fft"}, "--block", block, axes=names, device=device)
            for block in (1, 333, 5000)
        ]
        assert found[0].tolist() == found[1].tolist() == found[2].tolist()
        np.testing.assert_allclose(found[0].astype(float), sums.astype(float), rtol=2e-6)

    def test_a_pedestal_fuses_into_it_across_blocks(self, sluice, device):
        samples, levels, taps = anything((60, 3), "uint16"), [65536, -65536, 7], [8000, -8000, 3]
        stages = [{"type": "pedestal", "level": levels}, {"type": "fir", "taps": taps}]
        result = sluice.run(pipeline(sluice.source(samples), stages, 3), "--block", 7, device=device)
        assert result.report["stages"][1]["fused_with"] == ["pedestal"]
        expected = np.apply_along_axis(convolved, 0, samples.astype(int) - levels, taps)[2:]
        assert sorted((*hit["index"].values(), hit["value"]) for hit in result.candidates) == [
            (frame + 2, channel, value) for (frame, channel), value in np.ndenumerate(expected)
        ]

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
        by_fft = sent(
            sluice, network, stage | {"method": "fft"}, [(0, [1, 2, 3, 4]), (6, [5, 6]), (9, [7, 8, 9])], device
        )
        assert by_fft == pytest.approx(found, abs=1e-3)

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


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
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
    assert cause in refusal_on_records(sluice, stage)


def test_the_digitizer_pipeline_measures_a_pulse_of_the_whole_range(sluice, device):
    samples = np.full((9000, 4), 500.0)
    samples[5000:6000, 2] += 65000 * np.exp(-np.arange(1000) / 50)
    path = sluice.write("stream.npy", samples.round().astype("uint16"))
    options = ["--input", path, "--set", "source.axes=[{name: time, step: 10, unit: ns}, channel]"]
    found = sluice.run(PIPELINES / "digitizer.yaml", *options, device=device).candidates
    assert [pulse["value"] for pulse in found] == [pytest.approx(65000, abs=2)]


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
    [("about 0.25\n0.5\n", "'about 0.25'"), ("about 1\n2\n", "'about 1'"), ("1\n\n2\n", "line 2 is empty")],
)
def test_no_tap_is_dropped_silently(sluice, text, cause):
    stages = [{"type": "fir", "file": sluice.write("taps.txt", text)}, {"type": "max_find"}]
    assert cause in sluice.refusal({"source": sluice.source(np.ones(9)), "stages": stages})

"""formula and slice, against NumPy."""

import numpy as np
import pytest
from stage_output import RECORDS, anything, assert_equal, clamped, exact, output_type, refusal_on_records
from streams import FREQ, pipeline
from support import on_each_device

GEV = {"factor": 0.25, "unit": "GeV"}


def formula(expr, **keys):
    return {"type": "formula", "expr": expr, **keys}


def tables(sluice, **arrays):
    return {name: sluice.write(f"{name}.npy", array) for name, array in arrays.items()}


def output(sluice, samples, stages, *options, device="cpu", **keys):
    """The last stage's samples at the input's indices, and None where there is none or a NaN."""
    values = np.full(samples.shape, None)
    document = pipeline(sluice.source(samples, **keys), stages, samples[0].size)
    for candidate in sluice.run(document, *options, device=device).candidates:
        values[tuple(candidate["index"].values())] = candidate["value"]
    return values


def floats(values, dtype):
    return np.where(values == None, np.nan, values).astype(dtype)  # noqa: E711


def placed(shape, place, values):
    whole = np.full(shape, None)
    whole[place] = exact(values)
    return whole


@on_each_device
class TestValues:
    @pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
    def test_integers_are_exact(self, sluice, device, dtype):
        samples = anything((5, 13), dtype)
        x = exact(samples)
        found = output(sluice, samples, [formula("abs(7 - x) % 1000 * x - max(x, 3) + (x > 5)")], device=device)
        assert_equal(found, clamped(abs(7 - x) % 1000 * x - np.maximum(x, 3) + (x > 5), "int64"))

    @pytest.mark.parametrize("dtype", ["float32", "float64"])
    def test_reals_round_as_in_numpy(self, sluice, device, dtype):
        x = anything((5, 13), dtype)
        x[1, 2] = np.nan
        expr = "where(90 < x <= 120 or not has(x), sqrt(x) / (x - 1.5), floor(-x) % 7) + min(x, 100) ** 2"
        chosen = np.where((x > 90) & (x <= 120), np.sqrt(x) / (x - 1.5), np.floor(-x) % 7)
        found = output(sluice, x, [formula(expr)], device=device)
        np.testing.assert_array_equal(floats(found, dtype), chosen + np.minimum(x, 100) * np.minimum(x, 100))

    def test_functions(self, sluice, device):
        x = anything((3, 9), "float64")
        expr = "exp(x / 50) + log(x) * log10(x) + sin(x) - cos(x) + x ** 0.3"
        expected = np.exp(x / 50) + np.log(x) * np.log10(x) + np.sin(x) - np.cos(x) + x**0.3
        np.testing.assert_allclose(floats(output(sluice, x, [formula(expr)], device=device), float), expected, 1e-13)

    def test_a_product_of_integers_keeps_its_digits_among_reals(self, sluice, device):
        samples = anything((4, 9), "uint16")
        found = output(sluice, samples, [formula("(x * x - (x - 1) * (x + 1)) / 2")], device=device)
        assert_equal(found, np.full(samples.shape, 0.5))

    def test_a_chosen_type_clamps_and_counts(self, sluice, device):
        samples, stage = anything((20, 7), "uint16"), formula("where(x > 0.5, x - 20000, 0)", dtype="int16")
        wanted = np.where(samples > 0, exact(samples) - 20000, 0)
        assert_equal(output(sluice, samples, [stage], device=device), clamped(wanted, "int16"))
        report = sluice.run(pipeline(sluice.source(samples), [stage]), device=device).report
        assert report["stages"][0]["samples_clamped"] == np.sum(wanted > 32767) > 0

    @pytest.mark.parametrize("shape", [(3, 13), (3,), (3, 1), (13,), (1, 13), (1,)])
    def test_tables_broadcast(self, sluice, device, shape):
        samples = anything((40, 3, 13), "uint16")
        ped, gain = anything(shape, "float32", 2), anything((3, 13), "float32", 3)
        stage = formula("(x - ped) * gain", tables=tables(sluice, ped=ped, gain=gain))
        found = output(sluice, samples, [stage], "--block", 33, device=device, axes=RECORDS)
        assert_equal(floats(found, "float32"), (samples - (ped[:, None] if shape == (3,) else ped)) * gain)

    def test_axes_and_constants_have_names(self, sluice, device):
        samples = anything((3, 4, 6), "int16")
        stage = formula("where(freq < 1499 MHz and index.beam != dead, x, -1)", constants={"dead": 2})
        found = output(sluice, samples, [stage], device=device, axes=["time", "beam", FREQ])
        expected = np.full(samples.shape, -1)
        expected[:, [0, 1, 3], 3:] = samples[:, [0, 1, 3], 3:]
        assert_equal(found, expected)

    @pytest.mark.parametrize("block", [1, 7, 100])
    def test_inputs_meet_where_their_indices_do(self, sluice, device, block):
        samples = anything((20, 4, 45), "int16")
        stages = [
            {"name": "near", "type": "window_sum", "size": {"time": 4, "sample": 5}},
            {"name": "total", "type": "integrate", "input": "source", "along": "channel", "precision": "double"},
            {"name": "part", "type": "slice", "input": "source", "keep": {"channel": [1, 2]}},
            formula("source * gain - near + total * part", inputs=["source", "near", "total", "part"]),
        ]
        gain = np.arange(4 * 45).reshape(4, 45)
        stages[-1]["tables"] = tables(sluice, gain=gain)
        x = samples.astype(int)
        near = np.lib.stride_tricks.sliding_window_view(x, (4, 5), (0, 2)).sum((3, 4))
        place = np.s_[2:19, 1:3, 2:43]
        expected = (x * gain + x.sum(1, keepdims=True) * x)[place] - near[:, 1:3]
        found = output(sluice, samples, stages, "--block", block, device=device, axes=RECORDS)
        assert_equal(found, placed(samples.shape, place, expected))

    @pytest.mark.parametrize("expr", ["(x - ped) * gain", "16000 - x", "x * mask", "-x * 0.1 + 3"])
    def test_fusion_changes_nothing(self, sluice, device, expr):
        samples = anything((9, 3, 50), "uint16")
        known = {
            "ped": anything((3,), "float64"),
            "gain": anything((3, 50), "float32"),
            "mask": np.array([1, 0, 1]) > 0,
        }
        used = tables(sluice, **{name: table for name, table in known.items() if name in expr})
        stages = [
            formula(expr, name="f") | ({"tables": used} if used else {}),
            {"name": "part", "type": "slice", "keep": {"sample": [3, 44]}},
        ]
        fused = output(sluice, samples, stages, device=device, axes=RECORDS)
        report = sluice.run(pipeline(sluice.source(samples, axes=RECORDS), stages), device=device).report
        assert report["stages"][0]["fused_with"] == ["part"]
        assert_equal(fused, output(sluice, samples, stages, "--set", "run.fuse=false", device=device, axes=RECORDS))

    @pytest.mark.parametrize("dtype", ["uint8", "uint32", "uint64", "float32", "float64"])
    @pytest.mark.parametrize(
        ("keep", "place"),
        [
            ({"channel": [1, 2], "sample": [2, 36]}, np.s_[:, 1:3, 2:37]),
            ({"sample": 7}, np.s_[:, :, 7:8]),
            ({"channel": [2, None], "sample": [None, 2]}, np.s_[:, 2:, :3]),
        ],
    )
    def test_a_slice_keeps_its_indices(self, sluice, device, dtype, keep, place):
        samples = anything((6, 4, 40), dtype)
        found = output(sluice, samples, [{"type": "slice", "keep": keep}], device=device, axes=RECORDS)
        kept = np.zeros(samples.shape, bool)
        kept[place] = True
        assert (found != None).tolist() == kept.tolist()  # noqa: E711
        np.testing.assert_array_equal(found[place].astype(dtype), samples[place])

    def test_a_slice_of_voltages(self, sluice, device):
        samples = anything((5, 6), "int8").astype("complex64") * (1 + 2j)
        stages = [{"type": "slice", "keep": {"freq": ["1499 MHz", "1.498 GHz"]}}, {"type": "intensity"}]
        found = output(sluice, samples, stages, device=device, axes=["time", FREQ])
        assert_equal(found, placed(samples.shape, np.s_[:, 2:5], 5 * samples.real[:, 2:5] ** 2))


@pytest.mark.parametrize(
    ("dtype", "expr", "expected"),
    [
        ("uint16", "x > 5", "uint8"),
        ("uint16", "x - 5", "int32"),
        ("uint16", "x ** 2", "int64"),
        ("uint16", "x / 2", "float32"),
        ("int32", "x / 2", "float64"),
        ("int32", "x % (x + 1)", "float64"),
    ],
)
def test_the_type_holds_every_result(sluice, dtype, expr, expected):
    assert output_type(sluice, dtype, formula(expr)) == expected


def test_large_steps_do_not_overflow_a_narrow_sum(sluice):
    samples = np.full((3, 64), 65535, "uint16")
    stages = [formula("x * 30000"), {"type": "window_sum", "size": {"channel": 64}}]
    assert output(sluice, samples, stages)[0, 32] == 64 * 65535 * 30000


def test_a_unit_lasts_as_long_as_it_has_a_meaning(sluice):
    source = sluice.source(np.array([[100, 0], [300, 400]], "uint16"), scale=GEV)
    level = {"type": "max_find", "above": "80 GeV"}
    found = sluice.run({"source": source, "stages": [formula("sqrt(x ** 2) - 5 GeV"), level]}).candidates
    assert [candidate["value"] for candidate in found] == [380]
    assert "GeV" in sluice.refusal({"source": source, "stages": [formula("x * x"), level]})


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (formula("x - pedd", constants={"ped": 1}), "at column 5 of \"x - pedd\": unknown name 'pedd'; did you mean"),
        (formula("x +"), "at the end of"),
        (formula("where(x, 1)"), "where takes three arguments"),
        (formula("x * index.time"), "cannot use time"),
        (formula("x / 2", dtype="int16"), "not whole numbers"),
        (formula("x * t", tables={"t": "turned.npy"}), "[40, 3], which does not fit the frames of uint16"),
        (formula("x * t", tables={"t": "nan.npy"}), "entry 1 is not finite"),
        (formula("x", constants={"x": 1}), "'x' would stand for two things"),
        (formula("x", inputs=["source", "sorce"]), "did you mean 'source'"),
        ({"type": "slice", "keep": {"channel": [0, 3]}}, "has indices 0 to 2, and 3 is none of them"),
        ({"type": "slice", "keep": {"channel": [2, 1]}}, "ends before it begins"),
        ({"type": "slice", "keep": {"time": [0, 3]}}, "keeps every frame"),
    ],
)
def test_mistakes(sluice, stage, message):
    assert message in refusal_on_records(sluice, stage)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"type": "integrate", "length": 2}, "inputs must have the same frames"),
        ({"type": "slice", "keep": {"freq": [4, 7]}}, "no index in common"),
        ({"type": "integrate", "along": "freq", "length": 2}, "different coordinates at the same index"),
    ],
)
def test_inputs_that_do_not_meet(sluice, other, message):
    stages = [
        {"name": "a", "type": "slice", "keep": {"freq": [0, 3]}},
        other | {"name": "b", "input": "source"},
        formula("a + b", inputs=["a", "b"]),
    ]
    assert message in sluice.refusal(pipeline(sluice.source(np.zeros((4, 8)), axes=["time", FREQ]), stages))

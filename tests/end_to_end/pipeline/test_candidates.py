"""What a candidate line holds, the order of lines, and units."""

import numpy as np
import pytest
from support import EVERY_FRAME, times

GEV = {"factor": 0.25, "unit": "GeV"}
TWO_NANOSECOND_SAMPLES = [{"name": "time", "step": 2, "unit": "ns"}]


def test_runs_over_threshold(sluice, device):
    samples = [100, 120, 130, 120, 90, 100, 140, 150, 100, 120, 130, 120, 140, 120]
    pipeline = {"source": sluice.source(samples), "stages": [{"type": "threshold", "above": 105, "min_width": 3}]}
    assert sluice.run(pipeline, device=device).stdout == (
        '{"stage":"threshold","index":{"time":2},"value":130,"start":1,"width":3,"area":370}\n'
        '{"stage":"threshold","index":{"time":12},"value":140,"start":9,"width":5,"area":630,"near_gap":true}\n'
    )


def test_coordinates_appear_for_the_axes_that_have_them(sluice):
    samples = np.zeros((8, 40, 64), np.uint16)
    samples[7, 36, 20] = 291
    axes = ["time", "eta", {"name": "phi", "wrap": True, "start": -3.0925, "step": 0.09817, "unit": "rad"}]
    result = sluice.run({"source": sluice.source(samples, axes=axes, scale=GEV), "stages": [EVERY_FRAME]})
    assert result.stdout == '{"stage":"hit","index":{"time":7,"eta":36,"phi":20},"coord":{"phi":-1.1291},"value":291}\n'


def test_descending_and_listed_coordinates(sluice):
    samples = np.zeros((1, 8, 3))
    samples[0, 2, 1] = 1
    axes = ["time", {"name": "freq", "start": 1500, "step": -1}, {"name": "beam", "values": [0.1, 0.7, 9]}]
    [hit] = sluice.run({"source": sluice.source(samples, axes=axes), "stages": [EVERY_FRAME]}).candidates
    assert hit["coord"] == {"freq": 1498, "beam": 0.7}


def test_small_steps_on_a_large_start_are_kept(sluice):
    source = sluice.source([1, 1, 1], axes=[{"name": "time", "start": 1.7e9, "step": 1e-6, "unit": "s"}])
    candidates = sluice.run({"source": source, "stages": [EVERY_FRAME]}).candidates
    assert [c["coord"]["time"] for c in candidates] == [1700000000.0, 1700000000.000001, 1700000000.000002]


@pytest.mark.parametrize(
    ("shape", "names"), [((1,), ["time"]), ((1, 2), ["time", "channel"]), ((1, 2, 2), ["time", "row", "column"])]
)
def test_default_axis_names(sluice, shape, names):
    [hit] = sluice.run({"source": sluice.source(np.ones(shape)), "stages": [EVERY_FRAME]}).candidates
    assert list(hit["index"]) == names


EXTREMES = [
    np.array([2**64 - 1, 2**53 + 1], np.uint64),
    np.array([-(2**63), 2**63 - 1], np.int64),
    np.array([0.1, 3, 1e-45, 3.4e38], np.float32),
    np.array([0.1, 3, 5e-324, 1 / 3, 1e22, np.inf]),
]


# Listed here, since an HDF5 filter that another test loads makes this process flush subnormal numbers to zero.
@pytest.mark.parametrize(("samples", "listed"), [pytest.param(x, x.tolist(), id=x.dtype.name) for x in EXTREMES])
def test_values_read_back_exactly(sluice, samples, listed):
    values = [
        c["value"] for c in sluice.run({"source": sluice.source(samples), "stages": [{"type": "max_find"}]}).candidates
    ]
    assert [(type(value), value) for value in values] == [(type(value), value) for value in listed]


def test_nans_are_counted_and_never_published(sluice):
    result = sluice.run({"source": sluice.source([1, np.nan, np.nan, 2]), "stages": [{"type": "max_find"}]})
    assert times(result.candidates) == [0, 3]
    assert result.report["nan_samples"] == 2


def test_lines_go_by_decision_frame_then_stage_then_rank(sluice):
    stages = [
        {"name": "pulse", "type": "threshold", "above": 5},
        {"name": "two", "type": "max_find", "input": "source", "above": 0, "count": 2},
    ]
    candidates = sluice.run({"source": sluice.source([[9, 0], [6, 0], [1, 2], [0, 0]]), "stages": stages}).candidates
    # The run peaks in frame 0, but only frame 2 shows that it is over.
    assert [(c["stage"], c["value"]) for c in candidates] == [
        ("two", 9),
        ("two", 6),
        ("pulse", 9),
        ("two", 2),
        ("two", 1),
    ]


def test_unpublished_detector_is_only_counted(sluice):
    stages = [EVERY_FRAME, {**EVERY_FRAME, "name": "silent", "input": "source", "publish": False}]
    result = sluice.run({"source": sluice.source([1, 2]), "stages": stages})
    assert [c["stage"] for c in result.candidates] == ["hit", "hit"]
    assert [stage["candidates"] for stage in result.report["stages"]] == [2, 2]


def test_names_are_escaped(sluice):
    name = 'a"b\\\u00b5'
    source = sluice.source([[1]], axes=["time", name])
    [hit] = sluice.run({"source": source, "stages": [{**EVERY_FRAME, "name": name}]}).candidates
    assert (hit["stage"], list(hit["index"])) == (name, ["time", name])


@pytest.mark.parametrize("level", [240, "60 GeV", "60GeV", "60000 MeV", "0.06 TeV"])
def test_level_in_the_scales_unit(sluice, level):
    source = sluice.source([239, 240, 241], scale=GEV)
    candidates = sluice.run({"source": source, "stages": [{"type": "max_find", "above": level}]}).candidates
    assert [c["value"] for c in candidates] == [241]


def test_level_is_not_moved_by_rounding(sluice):
    source = sluice.source([2, 3, 4], scale={"factor": 0.1, "unit": "V"})
    assert times(sluice.run({"source": source, "stages": [{"type": "max_find", "above": "0.3 V"}]}).candidates) == [2]


@pytest.mark.parametrize(("width", "starts"), [("4 ns", [0, 3]), ("5 ns", [3]), ("0.006 us", [3]), (4, [])])
def test_length_in_an_axis_unit(sluice, width, starts):
    source = sluice.source([1, 1, 0, 1, 1, 1], axes=TWO_NANOSECOND_SAMPLES)
    result = sluice.run({"source": source, "stages": [{"type": "threshold", "above": 0, "min_width": width}]})
    assert [c["start"] for c in result.candidates] == starts


def test_window_in_an_axis_unit(sluice):
    source = sluice.source([1, 2, 4, 8], axes=TWO_NANOSECOND_SAMPLES)
    stages = [{"type": "window_sum", "size": {"time": "6 ns"}}, EVERY_FRAME]
    candidates = sluice.run({"source": source, "stages": stages}).candidates
    assert [(c["coord"]["time"], c["value"]) for c in candidates] == [(2, 7), (4, 14)]


@pytest.mark.parametrize(
    ("labels", "keys", "cause"),
    [
        ({}, {"above": "60 GeV"}, "needs the source's scale"),
        ({"scale": GEV}, {"above": "60 mV"}, "cannot convert 'mV' to 'GeV'"),
        ({}, {"above": 1, "holdoff": "5 ns"}, "needs a step and a unit for axis 'time'"),
        ({"axes": TWO_NANOSECOND_SAMPLES}, {"above": 1, "holdoff": "5 Hz"}, "cannot convert 'Hz' to 'ns'"),
    ],
)
def test_unit_that_cannot_apply_is_refused(sluice, labels, keys, cause):
    assert cause in sluice.refusal({"source": sluice.source([1], **labels), "stages": [{"type": "threshold", **keys}]})

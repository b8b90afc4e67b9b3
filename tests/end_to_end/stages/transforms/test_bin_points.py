"""`bin_points` against NumPy's histograms."""

import math

import numpy as np
import pytest
from streams import pipeline
from support import on_each_device

X, Y, T = {"from": 0, "to": 1, "bins": 10}, {"from": -3, "to": 4, "bins": 3}, {"from": 0, "to": 5, "bins": 2}


def points(count):
    """x, y and t, with many on an edge and some outside."""
    return np.random.default_rng(1).uniform([-0.1, -3.5, 0], [1.1, 4, 5], (count, 3)).round(1)


def histogram(columns, *axes):
    return np.histogramdd(columns, [axis["bins"] for axis in axes], [(axis["from"], axis["to"]) for axis in axes])[0]


def binned(sluice, source, shape, *options, device="cpu", **keys):
    result = sluice.run(
        pipeline(source, [{"type": "bin_points", **keys}], math.prod(shape[1:])), *options, device=device
    )
    grid = np.full(shape, np.nan)
    for candidate in result.candidates:
        grid[tuple(candidate["index"].values())] = candidate["value"]
    return grid, result.report["stages"][0]


@on_each_device
@pytest.mark.parametrize("block", [77, 100000])
def test_counts_are_numpys(sluice, device, block):
    records = points(50000)
    records[5, 1] = np.nan
    grid, report = binned(sluice, sluice.source(records), (1, 2, 10, 3), "--block", block, device=device, x=X, y=Y, t=T)
    expected = histogram(np.delete(records, 5, 0)[:, [2, 0, 1]], T, X, Y)
    assert np.array_equal(grid[0], expected)
    assert (report["points_with_nan"], report["points_outside"]) == (1, 49999 - expected.sum())


@on_each_device
@pytest.mark.parametrize("block", [7, 100, 450])
def test_each_length_of_points_is_a_frame(sluice, device, block):
    records = points(1050)
    grid, _ = binned(sluice, sluice.source(records), (10, 10), "--block", block, device=device, x=X, length=100)
    assert np.array_equal(grid, [histogram(part[:, :1], X) for part in np.split(records[:1000], 10)])


@on_each_device
def test_weights_are_summed_exactly(sluice, device):
    random = np.random.default_rng(2)
    weights = random.uniform(0.01, 1, 40000) * random.choice([1, -1, 1e9, -1e9], 40000)
    places = random.integers(0, 10, 40000)
    weights *= 10.0 ** (6 * places - 40)
    weights[places == 9] = np.resize([2.0**60, 2.0**7, 2.0**-100] + [0] * 40000, np.sum(places == 9))  # just over a tie
    source = sluice.source(np.stack([(places + 0.5) / 10, weights], axis=1))
    grid, _ = binned(sluice, source, (1, 10), device=device, x=X, weight=1)
    assert grid[0].tolist() == [math.fsum(weights[places == place]) for place in range(10)]


def test_a_weight_too_small_to_sum_exactly_is_counted(sluice):
    grid, report = binned(sluice, sluice.source([[0.05, 1e-80], [0.05, 1e-20]]), (1, 10), x=X, weight=1)
    assert (grid[0, 0], report["weights_cut"]) == (1e-20, 1)


def test_columns_go_by_their_names_and_cases_make_planes(sluice):
    table = sluice.write("points.csv", "id,ill,y,x\n7,1,-2,0.05\n8,0,-2,0.05\n9,0,3,0.95\n")
    source = {"type": "file", "path": table, "columns": ["y", "ill", "x"]}
    grid, _ = binned(sluice, source, (1, 10, 3, 2), x=X, y=Y, case="ill")
    assert np.argwhere(grid[0]).tolist() == [[0, 0, 0], [0, 0, 1], [9, 2, 1]]


@on_each_device
def test_points_with_times_are_scanned_in_space_and_time(sluice, device):
    background = np.random.default_rng(3).uniform([0, -3, 0], [1, 4, 5], (3000, 3))
    source = sluice.source(np.concatenate([background, [[0.45, 3, 4]] * 60]))
    stages = [{"type": "bin_points", "x": X, "y": Y, "t": T}, {"type": "scan", "p_below": 0.002}]
    (cluster,) = sluice.run({"source": source, "stages": stages}, device=device).candidates
    assert (cluster["members"], cluster["start"], cluster["end"], cluster["coord"]["x"]) == ([[4, 2]], 1, 1, 0.45)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"x": X | {"to": 0}}, "`to` must be over `from`"),
        ({"x": {"bins": 3}}, "from: this key is required"),
        ({"x": X | {"column": 1}, "y": Y}, "it would read column 1, as `y` does"),
        ({"x": X, "weight": 3}, "there is no column 3: the input has 3"),
        ({"x": X | {"column": "east"}}, "columns have no names"),
    ],
)
def test_mistakes_are_refused(sluice, keys, cause):
    assert cause in sluice.refusal(pipeline(sluice.source(points(5)), [{"type": "bin_points", **keys}]))


@on_each_device
def test_a_weight_too_large_to_sum_exactly_stops_the_run(sluice, device):
    stages = [{"type": "bin_points", "x": X, "weight": 1}]
    result = sluice.run(pipeline(sluice.source([[0.5, 2.0**96]]), stages), status=1, device=device)
    assert "a weight of 2^96 or more" in result.stderr

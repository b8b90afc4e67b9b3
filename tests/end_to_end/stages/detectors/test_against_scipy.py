"""`peaks` against scipy.signal.find_peaks, on data with no ties, and `max_find` against a sort."""

import numpy as np
import pytest
from scipy.signal import find_peaks
from support import of_stage, on_each_device

SETTINGS = [
    {},
    {"height": 1.5},
    {"distance": 9},
    {"height": 0.5, "distance": 40},
    {"prominence": 2, "wlen": 31},
    {"prominence": 1, "wlen": 8},
    {"width": 3, "wlen": 51},
    {"height": 0, "distance": 5, "prominence": 1.5, "width": 2.5, "wlen": 60},
]
NEEDING_A_WHOLE_SERIES = [{"prominence": 4}, {"width": 6}, {"distance": 7, "prominence": 2, "width": 2}]


def rough_series(count, length):
    noise = np.random.default_rng(2).normal(0, 1, (count, length))
    return np.array([np.convolve(row, [0.5, 1, 1, 0.5], "same") for row in noise])


# SciPy warns of peaks that a short `wlen` leaves no prominence.
@pytest.mark.filterwarnings("ignore:some peaks have")
@pytest.mark.parametrize(("along", "across"), [("time", "channel"), ("channel", "time")])
def test_peaks_equal_scipys(sluice, device, along, across):
    series = rough_series(6, 1500) + np.outer([0, 0, 0, 0, 0.05, -0.05], np.arange(-750, 750))
    cases = [
        (sign, keys) for keys in SETTINGS + (NEEDING_A_WHOLE_SERIES if along != "time" else []) for sign in (1, -1)
    ]
    stages = []
    for number, (sign, keys) in enumerate(cases):
        stage = {"name": f"p{number}", "type": "peaks", "input": "source", "along": along, **keys}
        if sign < 0:
            stage |= {"polarity": "negative"} | ({"height": -keys["height"]} if "height" in keys else {})
        stages.append(stage)
    source = sluice.source(series.T if along == "time" else series)
    block = 97 if along == "time" else 4
    candidates = sluice.run({"source": source, "stages": stages}, "--block", block, device=device).candidates

    for stage, (sign, keys) in zip(stages, cases, strict=True):
        for number, row in enumerate(series):
            positions, details = find_peaks(sign * row, **keys)
            found = [c for c in of_stage(candidates, stage["name"]) if c["index"][across] == number]
            assert len(positions) > 0
            assert [c["index"][along] for c in found] == list(positions), stage
            assert [c["value"] for c in found] == list(row[positions]), stage
            for field in ("prominence", "width"):
                if field + "s" in details:
                    np.testing.assert_allclose([c[field] for c in found], details[field + "s"], rtol=1e-9)


@on_each_device
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64", "float32", "float64"])
@pytest.mark.parametrize("cells", [50, 70000])
def test_max_find_gives_the_least_with_a_negative_polarity(sluice, device, dtype, cells):
    samples = np.random.default_rng(1).uniform(0, 120, (9, cells)).astype(dtype)
    stages = [{"type": "max_find", "polarity": "negative", "count": 3, "below": 4}]
    found = sluice.run({"source": sluice.source(samples), "stages": stages}, device=device).candidates
    least = [(time, cell, row[cell]) for time, row in enumerate(samples) for cell in np.argsort(row, kind="stable")[:3]]
    assert [(*hit["index"].values(), hit["value"]) for hit in found] == [hit for hit in least if hit[2] < 4] != []

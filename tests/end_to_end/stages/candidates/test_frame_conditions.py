"""Sums and pairs over a frame's candidates, in a menu's `where`, against plain Python."""

import itertools

import numpy as np
import pytest
from menus import fired, menu, refusal_of
from support import on_each_device, times

GEV = {"factor": 0.25, "unit": "GeV"}
ETA = {"name": "eta", "start": -2, "step": 0.5}
PHI = {"name": "phi", "start": -np.pi + np.pi / 64, "step": np.pi / 32, "wrap": True}


def ranked(frame):
    return sorted(((int(value), -2 + 0.5 * cell) for cell, value in enumerate(frame) if value), key=lambda c: -c[0])


def pairs(found):
    return itertools.permutations(found, 2)


# Each has jets and taus as (value, eta), from the greatest down.
LINES = {
    "sum(jets.value) > 30 GeV": lambda jets, taus: sum(v for v, _ in jets) > 120,
    "sum(where(abs(jets.eta) < 1, jets.value, 0)) >= 60": lambda j, t: sum(v for v, e in j if abs(e) < 1) >= 60,
    "count(jets) == count(taus.value > 50)": lambda jets, taus: len(jets) == sum(v > 50 for v, _ in taus),
    "mean(jets.eta) > 0 or not has(min(taus.value))": lambda jets, taus: sum(e for _, e in jets) > 0 or not taus,
    "all(jets.value > 50)": lambda jets, taus: all(v > 50 for v, _ in jets),
    "jets[1].value / jets[0].value > 0.8": lambda jets, taus: len(jets) > 1 and jets[1][0] / jets[0][0] > 0.8,
    "taus.value / jets.value > 3": lambda jets, taus: any(t / j > 3 for t, _ in taus for j, _ in jets),
    "count(jets) == 0 or jets.value > 90": lambda jets, taus: not jets or jets[0][0] > 90,
    "abs(a.eta - b.eta) < 0.6": lambda jets, taus: any(abs(a - b) < 0.6 for (_, a), (_, b) in pairs(jets)),
    "count(a.eta - b.eta != 1) == 5": lambda jets, taus: sum(a - b != 1 for (_, a), (_, b) in pairs(jets)) == 5,
    "a.value > 0.7 * sum(jets.value)": lambda jets, taus: any(v > 0.7 * sum(w for w, _ in jets) for v, _ in jets),
    "jets.value < mean(jets.value) / 2": lambda j, t: any(v < sum(w for w, _ in j) / len(j) / 2 for v, _ in j),
    "any(count(abs(taus.eta - jets.eta) < 1) == 0 and jets.value > 50)": lambda jets, taus: any(
        v > 50 and all(abs(e - other) >= 1 for _, other in taus) for v, e in jets
    ),
}


@pytest.mark.parametrize("block", [1, 64])
def test_each_form(sluice, block):
    random = np.random.default_rng(1)
    samples = (random.integers(1, 100, (150, 2, 9)) * (random.random((150, 2, 9)) < 0.2)).astype("uint16")
    stages = []
    for layer, name in enumerate(["jets", "taus"]):
        stages.append({"name": f"layer{layer}", "type": "slice", "input": "source", "keep": {"layer": layer}})
        stages.append({"name": name, "type": "max_find", "count": 9, "above": 0, "publish": False})
    lines = {f"l{n}": {"where": text, "with": {"a": "jets", "b": "jets"}} for n, text in enumerate(LINES)}
    source = sluice.source(samples, axes=["time", "layer", ETA], scale=GEV)
    result = sluice.run({"source": source, "stages": [*stages, menu(lines)]}, "--block", block)
    for number, (text, holds) in enumerate(LINES.items()):
        expected = [time for time, frame in enumerate(samples) if holds(ranked(frame[0]), ranked(frame[1]))]
        assert 0 < len(expected) < len(samples), text
        assert fired(result, f"l{number}") == expected, text


def test_plain_names_are_the_inputs_and_constants_can_be_set(sluice):
    source = sluice.source(np.array([[1, 2], [3, 4], [9, 0]], "int16"))
    line = {"where": "sum(value) > level", "constants": {"level": 2}}
    document = {"source": source, "stages": [{"type": "max_find", "count": 2}, menu({"ht": line})]}
    assert fired(sluice.run(document), "ht") == [0, 1, 2]
    assert fired(sluice.run(document, "--set", "menu.lines.ht.constants.level=7"), "ht") == [2]


def test_a_blind_input_cannot_vouch_for_an_absence(sluice):
    source = sluice.source(np.array([[5, 0], [5, np.nan], [0, np.nan]], "float32"))
    lines = {"more": {"where": "sum(hit.value) > 4"}, "less": {"where": "sum(hit.value) < 6"}}
    stages = [{"name": "hit", "type": "max_find", "count": 2, "above": 0}, menu(lines)]
    result = sluice.run({"source": source, "stages": stages})
    assert (fired(result, "more"), fired(result, "less")) == ([0, 1], [0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"where": "sum(hit.valu) > 1"}, "at column 5 of \"sum(hit.valu) > 1\": unknown name 'hit.valu'; did you mean"),
        ({"where": "sum(hits.value) > 1"}, "unknown input 'hits'; did you mean 'hit'"),
        ({"where": "sum(hit.value)"}, "where a condition is needed"),
        ({"where": "sum(3) > hit.value"}, "sum needs a stage's candidates"),
        ({"where": "sum(hit.value, 1) > 1"}, "sum takes one argument"),
        ({"where": "hit.event > 1"}, "a menu cannot test 'event'"),
        ({"where": "count(hit) > 1 GeV"}, "takes numbers with no unit"),
        ({"where": "count(hit) > 1", "above": 3}, "are two conditions"),
        ({"with": {"a": "hit"}}, "'with' needs a 'where'"),
    ],
)
def test_mistakes(sluice, line, message):
    assert message in refusal_of(sluice, menu({"line": line}))


@on_each_device
@pytest.mark.parametrize(("name", "ht", "met"), [("calo_dijet_pu40.npz", 237, 61), ("calo_pileup_pu40.npz", 81, 106)])
def test_ht_and_met_of_simulated_events(sluice, device, detector_data, name, ht, met):
    source = {
        "type": "file",
        "path": detector_data / name,
        "dataset": "towers",
        "axes": ["time", "eta", PHI],
        "scale": GEV,
    }
    stages = [
        {"type": "window_sum", "size": {"eta": 5, "phi": 5}},
        {"name": "jets", "type": "local_max", "above": "30 GeV", "publish": False},
        {"name": "rings", "type": "window_sum", "input": "source", "size": {"eta": 78}},
        {"name": "towers", "type": "max_find", "count": 64, "publish": False},
    ]
    parts = [f"sum(towers.value * {function}(towers.phi))**2" for function in ("cos", "sin")]
    lines = {"ht": {"where": "sum(jets.value) > 200 GeV"}, "met": {"where": f"sqrt({' + '.join(parts)}) > 50 GeV"}}
    result = sluice.run({"source": source, "stages": [*stages, menu(lines)]}, device=device)
    assert (len(fired(result, "ht")), len(fired(result, "met"))) == (ht, met)

    stages = []
    for part, function in (("ex", "cos"), ("ey", "sin")):
        stages.append({"name": f"{part}_towers", "type": "formula", "input": "source", "expr": f"x * {function}(phi)"})
        stages.append({"name": part, "type": "window_sum", "size": {"eta": 78, "phi": 64}})
    stages.append({"type": "formula", "inputs": ["ex", "ey"], "expr": "sqrt(ex**2 + ey**2)"})
    stages.append({"type": "max_find", "above": "50 GeV"})
    assert times(sluice.run({"source": source, "stages": stages}, device=device).candidates) == fired(result, "met")

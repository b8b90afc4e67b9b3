"""`max_find` with `by` ranks another stage's candidates."""

import numpy as np
import pytest
from sockets import Live
from support import EVERY_FRAME, of_stage, times

RUNS = {"name": "runs", "type": "threshold", "above": 60}


def pipeline(sluice, *later, **keys):
    samples = np.random.default_rng(3).integers(0, 100, (500, 3)).astype("int16")
    samples[-2:] = 99  # runs that only the end settles
    best = {"name": "best", "type": "max_find", "by": "area"} | keys
    return {"source": sluice.source(samples), "stages": [RUNS, best, *later]}


@pytest.mark.parametrize("block", [1, 7, 500])
@pytest.mark.parametrize("span", [1, 64, 100, "all"])
def test_it_keeps_the_greatest_of_those_settled_in_each_span(sluice, span, block):
    found = sluice.run(pipeline(sluice, span=span, count=2, above=100), "--block", block).candidates
    spans = {}
    for run in of_stage(found, "runs"):
        if run["area"] > 100:
            spans.setdefault(0 if span == "all" else (run["start"] + run["width"]) // span, []).append(run)
    expected = [
        run | {"stage": "best", "value": run["area"]}
        for _, runs in sorted(spans.items())
        for run in sorted(runs, key=lambda run: (-run["area"], *run["index"].values()))[:2]
    ]
    assert of_stage(found, "best") == expected != []


def test_a_menu_waits_for_it_at_any_block_size(sluice):
    with_menu = pipeline(sluice, {"type": "menu", "lines": {"wide": {"of": "best"}}}, span=64)
    results = [sluice.run(with_menu, "--block", block) for block in (1, 13, 500)]
    assert results[0].stdout == results[1].stdout == results[2].stdout
    assert times(of_stage(results[0].candidates, "menu")) == times(of_stage(results[0].candidates, "best")) != []


def test_its_level_changes_while_running(sluice, network):
    live = Live(sluice, network, [EVERY_FRAME | {"publish": False}, {"type": "max_find", "by": "value", "above": 4}])
    live.process_all([3, 5])
    live.ask("set", settings=["max_find.above=2"])
    live.process_all([3, 5, 1])
    assert times(live.finish().candidates) == [1, 2, 3]


def test_mistakes_are_named(sluice):
    assert "did you mean 'area'" in sluice.refusal(pipeline(sluice, by="aera"))
    assert "gives a stream and not candidates" in sluice.refusal(pipeline(sluice, input="source"))
    endless = pipeline(sluice, {"type": "menu", "lines": {"wide": {"of": "best"}}}, span="all")
    assert "only when the stream ends" in sluice.refusal(endless)

"""`menu`, against a plain model."""

import math
import re

import numpy as np
import pytest
from menus import HITS, TICKS, accepts, counts, fired, menu, refusal_of
from sockets import Live
from support import PIPELINES, times

ETA = {"name": "eta", "start": -0.3, "step": 0.1}
PHI = {"name": "phi", "start": -157.5, "step": 45, "unit": "deg", "wrap": True}


def plain_menu(frames, holds, prescales, dead_time=0, size=1, leak=0):
    """Goes frame by frame. Returns the accepts, the counts and the dead frames."""
    tally = {name: [0, 0, 0] for name in holds}
    accepted, dead_frames, water, before = [], 0, 0, 0
    for frame in frames:
        water, before = max(water - (frame - before), 0), frame
        dead = bool(accepted and frame - accepted[-1][0] <= dead_time) or water + leak > size * leak
        dead_frames += dead
        kept = []
        for name in holds:
            if not holds[name][frame]:
                continue
            tally[name][0] += 1
            if prescales[name] and tally[name][0] % prescales[name] == 0:
                tally[name][1] += 1
                tally[name][2] += not dead
                kept.append(name)
        if kept and not dead:
            accepted.append((frame, kept))
            water += leak
    return accepted, tally, dead_frames


@pytest.mark.parametrize(
    ("keys", "rules"),
    [
        ({}, {}),
        ({"dead_time": 7}, {"dead_time": 7}),
        ({"dead_time": "60 ns", "bucket": {"size": 3, "leak": "1 us"}}, {"dead_time": 3, "size": 3, "leak": 40}),
    ],
)
def test_lines_prescales_and_dead_time(sluice, device, keys, rules):
    rng = np.random.default_rng(1)
    busy = rng.random((3000, 1, 1)) < 0.2
    towers = (busy * (rng.random((3000, 7, 8)) < 0.07) * rng.integers(1, 100, (3000, 7, 8))).astype(np.uint16)

    def number(chosen):
        return chosen.sum((1, 2))

    hit = towers > 0
    high, central = number(towers > 90) > 0, number(hit[:, 1:7]) > 0
    cases = {
        "high": ({"above": "45 GeV"}, 1, high),
        "four": ({"count": 4, "above": 30}, 3, number(towers > 30) >= 4),
        "band": ({"above": 20, "below": "11.5 GeV"}, 1, number((towers > 20) & (towers < 23)) > 0),
        "two": ({"count": 2, "at_most": 2}, 2, number(hit) == 2),
        "few": ({"at_most": 1, "above": 50}, 401, number(towers > 50) <= 1),
        "central": ({"coord": {"eta": [-0.2, 0.3]}}, 0, central),
        "seam": ({"coord": {"phi": [150, -110], "eta": [None, -0.3]}}, 1, number(hit[:, :1, [7, 0, 1]]) > 0),
        "round": ({"coord": {"phi": ["0.15 kdeg", 210]}}, 5, number(hit[:, :, [7, 0]]) > 0),
        "corner": ({"index": {"eta": 6, "phi": [6, 0]}}, 1, number(hit[:, 6:, [6, 7, 0]]) > 0),
        "early": ({"coord": {"time": [None, "2.5 us"]}}, 1, (number(hit) > 0) & (np.arange(3000) <= 100)),
        "exact": ({"fields": {"value": [7, "4 GeV"]}}, 1, number((towers == 7) | (towers == 8)) > 0),
        "copy": ({"line": "central"}, 17, central),
        "logic": (
            {"any": [{"all": ["high", {"not": "central"}]}, {"count": 8}]},
            1,
            high & ~central | (number(hit) > 7),
        ),
        "calm": ({"not": ["high", "central"]}, 97, ~high & ~central),
    }
    source = sluice.source(towers, axes=[TICKS, ETA, PHI], scale={"factor": 0.5, "unit": "GeV"})
    lines = {name: condition | {"prescale": prescale} for name, (condition, prescale, _) in cases.items()}
    pipeline = {"source": source, "stages": [HITS | {"count": 56}, menu(lines, **keys)]}
    result = sluice.run(pipeline, "--block", 37, device=device)

    holds, prescales = ({name: case[part] for name, case in cases.items()} for part in (2, 1))
    accepted, tally, dead_frames = plain_menu(range(3000), holds, prescales, **rules)
    assert min(before for before, _, _ in tally.values()) > 5
    assert accepts(result) == accepted
    assert [c["value"] for c in result.candidates] == [len(lines) for _, lines in accepted]
    assert counts(result) == tally
    assert result.report["live_fraction"] == pytest.approx(1 - dead_frames / 3000, abs=1e-12)


@pytest.mark.parametrize("on_gap", ["cut", "mask"])
def test_no_line_fires_in_a_gap_and_dead_time_goes_by_frame_number(sluice, network, on_gap):
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": []}
    lines = {"calm": {"not": {}}, "always": {"random": 1}, "clock": {"count": 0, "prescale": 2}}
    # The window makes short gaps worth masking.
    stages = [{"type": "window_sum", "size": {"time": 9}}, HITS, menu(lines, dead_time=3)]
    process = sluice.start({"source": source, "stages": stages, "run": {"on_gap": on_gap}}, "--block", 4)
    sender = network.sender(address)
    for first, length in [(0, 21), (22, 6), (33, 14), (0, 12)]:
        sender.send(np.zeros(length), first=first)
    sender.end()
    result = process.finish()

    # A window is whole from 4 frames after a cut to 4 before the next.
    searched = {"cut": [*range(4, 17), *range(37, 43)], "mask": [*range(4, 21), *range(22, 28), *range(33, 43)]}
    frames = [*searched[on_gap], *range(1004, 1008)]
    holds = {name: np.ones(1008) for name in lines}
    holds["calm"][17:37] = 0  # masked frames spoil the windows that hold them
    accepted, tally, dead_frames = plain_menu(frames, holds, {"calm": 1, "always": 1, "clock": 2}, dead_time=3)
    assert result.report["masked"]["frames"] == (6 if on_gap == "mask" else 0)
    assert accepts(result) == [(frame % 1000, kept) for frame, kept in accepted]
    assert counts(result) == tally
    assert result.report["live_fraction"] == pytest.approx((53 - dead_frames) / (53 + 6))


def test_menus_of_menus_visit_each_stage_once(sluice):
    """The paths through these 70 stages could never all be followed."""
    samples = np.zeros(64, np.int16)
    samples[[9, 10, 40]] = 9
    stages = [
        {"name": "m0", "type": "threshold", "above": 5, "publish": False},
        {"type": "integrate", "input": "source", "length": 2},
        {"name": "m1", "type": "max_find", "above": 5, "span": 2, "publish": False},
    ]
    for rung in range(2, 70):
        lines = {"a": {"of": f"m{rung - 1}"}, "b": {"of": f"m{rung - 2}"}, "c": {"of": "m0"}}
        stages.append(menu(lines, name=f"m{rung}", publish=rung == 69))
    assert times(sluice.run({"source": sluice.source(samples), "stages": stages}).candidates) == [4, 20]


def test_late_candidates_show_while_the_run_goes_on(sluice, network):
    live = Live(sluice, network, [{"type": "threshold", "above": 0}, menu({"any": {}}, patience=3)])
    live.process_all([1] * 10 + [0])
    assert live.ask("get")["status"]["stages"][1]["late_candidates"] == 1
    assert live.finish().stderr.count("raise its 'patience'") == 1


def test_a_late_candidate_fails_a_run_that_has_not_set_its_patience(sluice):
    samples = np.r_[np.ones(70_000, np.int8), 0].astype(np.int8)
    pipeline = {"source": sluice.source(samples), "stages": [{"type": "threshold", "above": 0}, menu({"any": {}})]}
    assert "'patience'" in sluice.run(pipeline, status=1).stderr
    assert accepts(sluice.run(pipeline, "--set=menu.patience=70000")) == [(0, ["any"])]
    assert sluice.run(pipeline, "--set=menu.patience=9").report["stages"][1]["late_candidates"] == 1


def test_random_lines_are_unbiased_and_repeat(sluice):
    def run(lines, *options, **keys):
        source = sluice.source(np.zeros(200_000, np.int8), axes=[TICKS])
        return sluice.run({"source": source, "stages": [HITS, menu(lines, **keys)]}, *options)

    lines = {"a": {"random": 0.03}, "b": {"random": "1.2 MHz"}, "both": {"all": [{"random": 0.1}, {"random": 0.1}]}}
    result = run(lines | {"never": {"random": 0}})
    a, b, both = (np.array(fired(result, name)) for name in lines)
    for frames, chance in [(a, 0.03), (b, 0.03), (both, 0.01), (np.intersect1d(a, b), 0.03**2)]:
        assert len(frames) == pytest.approx(200_000 * chance, abs=4 * math.sqrt(200_000 * chance))
    assert fired(result, "never") == []
    assert np.mean(np.diff(a) == 1) == pytest.approx(0.03, abs=0.009)
    assert np.mean(np.diff(a) > 100) == pytest.approx(0.97**100, abs=0.011)
    assert np.bincount(a % 8) == pytest.approx(len(a) / 8, abs=110)
    assert fired(run({"a": lines["a"]}, "--block", 999), "a") == list(a)
    assert len(np.intersect1d(fired(run(lines, seed=1), "a"), a)) < 300


def test_a_menu_has_the_frames_of_its_slowest_input(sluice):
    samples = np.zeros(43, np.int16)
    samples[[5, 6, 12, 13, 14, 15, 21, 22, 23, 41]] = [9, 9, 4, 4, 4, 4, 9, 4, 4, 9]
    stages = [
        {"name": "fast", "type": "threshold", "above": 5},
        {"type": "integrate", "input": "source", "length": 4},
        {"name": "slow", "type": "max_find", "above": 15},
        menu(
            {
                "both": {"all": [{"of": "fast"}, {}]},
                "fast": {"of": "fast"},
                "wide": {"of": "fast", "fields": {"width": ["50 ns", None]}},
                "neither": {"not": [{"of": "fast"}, {}]},
            }
        ),
    ]
    pipeline = {"source": sluice.source(samples, axes=[TICKS]), "stages": stages}
    result = sluice.run(pipeline, "--block", 3)
    assert [fired(result, line) for line in stages[-1]["lines"]] == [[1, 5], [1, 5, 10], [1], [0, 2, 4, 6, 7, 8, 9]]
    assert re.search(r"menu +menu +fast, slow .* 3 frames", sluice("check", sluice.pipeline_file(pipeline)).stdout)


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (menu({"a": {"of": "hits"}}), "unknown input 'hits'"),
        (menu({"a": {"of": "source"}}), "a stream and not candidates"),
        (menu({"a": {"of": "menu"}}), "the stages form a cycle"),
        (menu({"a": {"of": "hit"}}, input="best"), "it has no effect"),
        (menu({"a": "b", "b": {"not": "a"}}), "a uses b uses a"),
        (menu({"a": {"all": ["c"]}}), "unknown line 'c'"),
        (menu({"a": {"above": 1, "random": 0.1}}), "are two conditions"),
        (menu({"a": {"all": [{"prescale": 2}]}}), "unknown key 'prescale'"),
        (menu({"a": {"all": []}}), "the list is empty"),
        (menu({"a": None}), "expected a condition"),
        (menu({"a.b": {}}), "cannot name a line"),
        (menu({f"line{number}": {} for number in range(129)}), "a menu takes 128"),
        (menu({"a": {"above": "1 GeV"}}), "needs the source's scale"),
        (menu({"a": {"count": 3, "at_most": 2}}), "could never fire"),
        (menu({"a": {"above": 10, "below": 5}}), "could never fire"),
        (menu({"a": {"index": {"channel": 2}}}), "has indices 0 to 1"),
        (menu({"a": {"index": {"channel": 0.5}}}), "has indices 0 to 1"),
        (menu({}), "the map is empty"),
        (menu({"a": {"random": 2}}), "not 0 to 1"),
        (menu({"a": {"random": "2 Hz"}}), "if time has a step"),
        (menu({"a": {"index": {"channel": [1, 0]}}}), "ends before it begins"),
        (menu({"a": {"index": {"channel": [1, 2, 3]}}}), "a range as in"),
        (menu({"a": {"coord": {"channel": 1}}}), "has no coordinate"),
        (menu({"a": {"fields": {"width": 1}}}), "unknown field 'width'"),
        (menu({"a": {"of": "best"}}), "only when the stream ends"),
        (menu({"a": {}}, patience=2**41), "over 2^40"),
    ],
)
def test_mistakes(sluice, stage, message):
    assert message in refusal_of(sluice, stage)


def test_the_last_of_128_lines_is_named(sluice):
    lines = {f'"{number}"': {"index": {"time": number}} for number in range(128)}
    result = sluice.run({"source": sluice.source(np.ones(128)), "stages": [HITS, menu(lines)]})
    assert accepts(result) == [(number, [name]) for number, name in enumerate(lines)]


def test_ready_made_menu(sluice):
    options = PIPELINES / "menu.yaml", "--set=source.frames=6000"
    result = sluice.run(*options)
    assert all(before > 0 for before, _, _ in counts(result).values())
    assert min(np.diff(times(result.candidates))) > 4
    before, after, _ = counts(sluice.run(*options, "--set=menu.lines.j30.prescale=7"))["j30"]
    assert (before, after) == (counts(result)["j30"][0], before // 7)

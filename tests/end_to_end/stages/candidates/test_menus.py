"""`menu` and `coincidence`, against plain models."""

import json
import math
import re

import numpy as np
import pytest
from checkpoints import CHECKPOINTED, wait_for_checkpoints
from jobs import slowed
from sockets import Live
from support import PIPELINES, of_stage, times

ETA = {"name": "eta", "start": -0.3, "step": 0.1}
PHI = {"name": "phi", "start": -157.5, "step": 45, "unit": "deg", "wrap": True}
TICKS = {"name": "time", "step": 25, "unit": "ns"}
HITS = {"name": "hit", "type": "max_find", "above": 0, "publish": False}


def menu(lines, **keys):
    return {"type": "menu", "lines": lines, **keys}


def accepts(result):
    return [(c["index"]["time"], c["lines"]) for c in of_stage(result.candidates, "menu")]


def fired(result, line):
    return [time for time, lines in accepts(result) if line in lines]


def counts(result):
    [lines] = [stage["lines"] for stage in result.report["stages"] if stage["type"] == "menu"]
    return {line["name"]: [line["before_prescale"], line["after_prescale"], line["after_veto"]] for line in lines}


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


@pytest.mark.parametrize("block", [1, 64, 1000])
def test_a_veto_that_is_still_blind_lets_nothing_pass(sluice, block):
    samples = np.zeros(1000, np.int16)
    samples[[10, 500, 700, 990]] = [100, 100, 20, 100]
    stages = [
        {"name": "raw", "type": "max_find", "above": 10},
        {"type": "window_sum", "input": "source", "size": {"time": 101}},
        {"name": "veto", "type": "max_find", "above": 50},
        menu({"clean": {"all": [{"of": "raw"}, {"not": {}}]}, "raw": {"of": "raw"}}),
    ]
    result = sluice.run({"source": sluice.source(samples), "stages": stages}, "--block", block)
    assert (fired(result, "clean"), fired(result, "raw")) == ([700], [10, 500, 700, 990])
    assert result.report["stages"][3]["veto_blind"] == 2


SIGNAL = {"name": "signal", "type": "threshold", "above": [50, 50, 999], "publish": False}
SHIELD = {"name": "shield", "type": "threshold", "input": "source", "above": [999, 999, 50], "publish": False}
SMOOTHED = [{"type": "window_sum", "input": "source", "size": {"time": 21}}, SHIELD | {"input": "window_sum"}]
PAIR = {"type": "coincidence", "inputs": ["signal", "shield"], "window": 0, "veto": "shield"}
CLEAN = menu({"clean": {"all": [{"of": "signal"}, {"not": {"of": "shield"}}]}})
ALONE = menu({"alone": {"all": [{"of": "signal"}, {"of": "shield", "at_most": 0}]}})
with_each_veto = pytest.mark.parametrize("veto", [PAIR, CLEAN, ALONE], ids=["coincidence", "not", "at_most"])


def shielded(frames, events):
    """Two channels that fire together, and a third for the veto."""
    samples = np.zeros((frames, 3), np.int16)
    samples[events, :2] = 100
    return samples


def blind_count(result):
    return next(stage["veto_blind"] for stage in result.report["stages"] if "veto_blind" in stage)


@with_each_veto
@pytest.mark.parametrize("on_gap", ["cut", "mask"])
def test_a_veto_is_blind_at_the_ends_and_around_a_gap(sluice, network, veto, on_gap):
    samples = shielded(200, [5, 10, 89, 95, 111, 113, 189, 191])
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": [3]}
    process = sluice.start({"source": source, "stages": [SIGNAL, *SMOOTHED, veto], "run": {"on_gap": on_gap}})
    sender = network.sender(address)
    sender.send(samples[:100], first=0)
    sender.send(samples[103:], first=103)
    sender.end()
    result = process.finish()
    assert (times(result.candidates), blind_count(result)) == ([10, 89, 113, 189], 4)


@pytest.mark.parametrize(("delay", "accepted"), [(0, [13, 15, 84, 86]), (2, [15, 84, 86, 88]), (-2, [11, 13, 15, 84])])
def test_the_whole_of_a_veto_window_must_be_searched(sluice, delay, accepted):
    events = [9, 11, 13, 15, 84, 86, 88, 90]
    pair = PAIR | {"veto_window": 3, "delays": {"shield": delay}}
    result = sluice.run({"source": sluice.source(shielded(100, events)), "stages": [SIGNAL, *SMOOTHED, pair]})
    assert (times(result.candidates), blind_count(result)) == (accepted, 4)

    records = sluice.source(shielded(100, events).T[None], axes=["time", "channel", "sample"])
    stages = [SIGNAL, SMOOTHED[0] | {"size": {"sample": 21}}, SMOOTHED[1], pair]
    result = sluice.run({"source": records, "stages": stages})
    assert ([c["index"]["sample"] for c in result.candidates], blind_count(result)) == (accepted, 4)


@with_each_veto
@pytest.mark.parametrize("block", [1, 17, 1000])
@pytest.mark.parametrize(("shield", "accepted"), [([SHIELD], [20, 48, 54, 62, 64]), (SMOOTHED, [20, 64])])
def test_a_veto_is_blind_where_its_samples_are_nans(sluice, device, veto, block, shield, accepted):
    samples = shielded(100, [20, 48, 50, 52, 54, 62, 64]).astype(np.float32)
    samples[50:53, 2] = np.nan
    pipeline = {"source": sluice.source(samples), "stages": [SIGNAL, *shield, veto]}
    result = sluice.run(pipeline, "--block", block, device=device)
    assert (times(result.candidates), blind_count(result)) == (accepted, 7 - len(accepted))


def test_a_nan_in_another_channel_does_not_blind_a_veto_channel(sluice, device):
    samples = np.zeros((100, 4), np.float32)
    samples[[20, 50], :2] = 100
    samples[20, 3] = samples[50, 2] = np.nan
    stages = [{"type": "threshold", "above": 50, "publish": False}, {"type": "coincidence", "window": 0, "veto": 2}]
    result = sluice.run({"source": sluice.source(samples), "stages": stages}, device=device)
    assert (times(result.candidates), blind_count(result)) == ([20], 1)


def test_a_filter_before_the_signal_does_not_blind_the_veto(sluice):
    samples = shielded(100, [0])
    stages = [SMOOTHED[0], SIGNAL, SHIELD, PAIR | {"veto_window": 5}]
    assert times(sluice.run({"source": sluice.source(samples), "stages": stages}).candidates) == [10]


@with_each_veto
@pytest.mark.parametrize("block", [1, 17, 1000])
def test_a_veto_lasts_as_long_as_its_pulse(sluice, veto, block):
    samples = shielded(300, [48, 50, 120, 199, 201])
    samples[50:200, 2], samples[70, 2] = 60, 90
    pipeline = {"source": sluice.source(samples), "stages": [SIGNAL, SHIELD, veto]}
    assert times(sluice.run(pipeline, "--block", block).candidates) == [48, 201]

    # A pulse that outlasts the patience is not known of in time, and its input counts as blind.
    pipeline["stages"][2] = veto | {"patience": 20}
    result = sluice.run(pipeline, "--block", block)
    assert (times(result.candidates), blind_count(result)) == ([48, 201], 2)


@with_each_veto
def test_a_checkpoint_keeps_a_vetos_pulses_and_blindness(sluice, veto):
    samples = shielded(2000, slice(0, None, 7))
    samples[:, 2] = 60 * (np.arange(2000) % 150 < 100)
    stages = [SIGNAL, *SMOOTHED, veto | {"patience": 100}]
    pipeline = {"source": sluice.source(samples), "stages": slowed(stages, 2000), "run": {"block": 9}}
    whole = sluice.run(pipeline)
    for _ in range(4):
        process = sluice.start(pipeline, *CHECKPOINTED)
        wait_for_checkpoints(sluice, process, 3)
        process.popen.kill()
        process.popen.wait()
    resumed = sluice.run(pipeline, *CHECKPOINTED)
    assert resumed.report["resumed_at"] > 0
    assert ((sluice.folder / "out.jsonl").read_text(), blind_count(resumed)) == (whole.stdout, blind_count(whole))


def test_a_veto_on_a_coincidence_is_blind_where_that_is(sluice):
    lone = menu({"lone": {"all": [{"of": "signal"}, {"not": {"of": "coincidence"}}]}})
    samples = shielded(100, [2, 50])
    samples[70, 0] = 100
    stages = [SIGNAL, SHIELD, PAIR | {"veto_window": 5, "publish": False}, lone]
    result = sluice.run({"source": sluice.source(samples), "stages": stages})
    assert times(result.candidates) == [70]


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


def plain_coincidences(hits, runs, length, window, fold=2, delays=None, veto=(), veto_window=None):
    """Hits are (position, channel), and runs (start, width, channel). `length` is the stream's, unless it is a record.

    Returns each (position, channel, channels, hits, spread), and the number vetoed.
    """
    reach = window if veto_window is None else veto_window
    timed = sorted((position + (delays or {}).get(channel, 0), channel, position) for position, channel in hits)
    high = {start + step for start, width, channel in runs if channel in veto for step in range(width)}
    left = [hit for hit in timed if hit[1] not in veto]
    found, vetoed = [], 0
    while left:
        opening, channel, position = left[0]
        inside = [hit for hit in left if hit[0] <= opening + window]
        channels = len({hit[1] for hit in inside})
        left = left[len(inside) if channels >= fold else 1 :]
        if channels < fold or (veto and length and not reach <= opening < length - reach):
            continue
        if high.intersection(range(opening - reach, opening + reach + 1)):
            vetoed += 1
        else:
            found.append((position, channel, channels, len(inside), inside[-1][0] - opening))
    return found, vetoed


@pytest.mark.parametrize("along", ["time", "sample"])
@pytest.mark.parametrize(
    "keys",
    [
        {"window": 0},
        {"window": 6, "fold": 3, "on": "start"},
        {"window": 4, "delays": {1: 9, 2: -5}, "veto": [3]},
        {"window": 3, "on": "start", "veto": [0, 3], "veto_window": 2},
    ],
)
def test_coincidences(sluice, device, along, keys):
    noise = np.random.default_rng(2).integers(0, 100, (80, 4, 200), dtype=np.int16)
    if along == "time":
        source = sluice.source(noise.reshape(-1, 4))
    else:
        source = sluice.source(noise, axes=["time", "channel", "sample"])
    stages = [{"name": "pulse", "type": "threshold", "above": 90, "release": 25}, {"type": "coincidence", **keys}]
    result = sluice.run({"source": source, "stages": stages}, "--block", 7, device=device)

    def record_of(candidate):
        return candidate["index"]["time"] if along == "sample" else 0

    pulses = of_stage(result.candidates, "pulse")
    expected, vetoed = [], 0
    for record in range(80):
        hits = [
            (c["start"] if "on" in keys else c["index"][along], c["index"]["channel"])
            for c in pulses
            if record_of(c) == record
        ]
        runs = [(c["start"], c["width"], c["index"]["channel"]) for c in pulses if record_of(c) == record]
        length = 80 * 200 if along == "time" else None
        found, cancelled = plain_coincidences(hits, runs, length, **{key: keys[key] for key in keys.keys() - {"on"}})
        expected += [(record, *coincidence) for coincidence in found]
        vetoed += cancelled
    assert len(expected) > 10
    assert sorted(expected) == sorted(
        (record_of(c), c["index"][along], c["index"]["first_channel"], c["value"], c["hits"], c["spread"])
        for c in of_stage(result.candidates, "coincidence")
    )
    assert result.report["stages"][1].get("vetoed", 0) == vetoed
    assert (vetoed > 0) == ("veto" in keys)


def test_detectors_as_channels_with_lengths_in_units(sluice):
    samples = np.zeros(60, np.int16)
    samples[[10, 14, 30, 34, 36, 50, 55]] = [5, -5, 5, -5, 50, 5, -5]
    stages = [
        {"name": "up", "type": "threshold", "above": 1},
        {"name": "down", "type": "threshold", "input": "source", "below": -1},
        {"name": "huge", "type": "threshold", "input": "source", "above": 20},
        {"type": "coincidence", "inputs": ["up", "down", "huge"], "window": "49 ns", "delays": {"down": "-75 ns"}},
    ]

    def found(*options):
        result = sluice.run({"source": sluice.source(samples, axes=[TICKS]), "stages": stages}, *options)
        return times(of_stage(result.candidates, "coincidence"))

    assert found() == [10, 30, 36]
    assert found("--set=coincidence.window=50 ns") == [10, 30, 36, 50]
    assert found("--set=coincidence.veto=huge") == [10, 30]
    assert found("--set=coincidence.veto=huge", "--set=coincidence.veto_window=150 ns") == [10]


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
        ({"type": "coincidence", "window": 1, "fold": 3}, "there are only 2"),
        ({"type": "coincidence", "window": 1, "veto": 1}, "only 1 beside the vetoes"),
        ({"type": "coincidence", "window": 1, "veto": 2}, "there is no channel 2"),
        ({"type": "coincidence", "window": 1, "veto_window": 2}, "no effect without 'veto'"),
        ({"type": "coincidence", "window": 1, "delays": {"hit": 1, "0": 2}}, "a second delay"),
        ({"type": "coincidence", "window": 1, "on": "start"}, "have no start along 'time'"),
        ({"type": "coincidence", "window": 1, "along": "sample"}, "have no axis 'sample'"),
        ({"type": "coincidence", "window": 1, "inputs": ["hit", "hit"]}, "listed twice"),
        ({"type": "coincidence", "window": 1, "inputs": ["hit", "best"], "input": "hit"}, "not both"),
    ],
)
def test_mistakes(sluice, stage, message):
    stages = [HITS | {"name": "best", "span": "all"}, HITS | {"input": "source", "count": 2}, stage]
    assert message in sluice.refusal({"source": {"type": "simulate", "shape": [2], "frames": 1}, "stages": stages})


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


def test_bgo_coincidences(sluice, detector_data, device):
    truth = json.loads((detector_data / "expected.json").read_text())["wavedump_coincidence"]
    inputs = [f"--input={detector_data}/wavedump_coincidence_wave{channel}.dat" for channel in (0, 1)]
    records = {}
    for window in truth["coincident_records_by_window_samples"]:
        result = sluice.run(
            PIPELINES / "coincidence.yaml",
            *inputs,
            "--set=source.stack=true",
            f"--set=pair.window={window}",
            device=device,
        )
        records[window] = counts(result)["pair"][2]
        assert fired(result, "pair") == [
            record for record, delta in enumerate(truth["delta_samples"]) if abs(delta) <= int(window)
        ]
    assert records == truth["coincident_records_by_window_samples"]

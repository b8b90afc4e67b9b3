"""Vetoes in menus and coincidences: how long they last, and where they are blind."""

import numpy as np
import pytest
from checkpoints import CHECKPOINTED, wait_for_checkpoints
from jobs import slowed
from menus import fired, menu
from support import times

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


def test_a_nan_blinds_a_veto_that_has_found_more_than_a_page_holds(sluice, device):
    samples = shielded(80_000, [79_000, 79_500]).astype(np.float32)
    samples[:70_000:2, 2] = 100
    samples[79_000, 2] = np.nan
    pipeline = {"source": sluice.source(samples), "stages": [SIGNAL, SHIELD, PAIR]}
    result = sluice.run(pipeline, "--block", len(samples), device=device)
    assert (times(result.candidates), blind_count(result)) == ([79_500], 1)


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
@pytest.mark.parametrize("block", [1, 17, 1000])
@pytest.mark.parametrize("decision", [menu({"any": {}}), {"type": "coincidence", "window": 2, "fold": 1}])
def test_a_decision_vetoes_for_as_long_as_its_pulses(sluice, veto, block, decision):
    samples = np.pad(shielded(600, [48, 50, 120, 199, 201, 450]), ((0, 0), (0, 1)))
    samples[50:200, 2], samples[190, 2] = 60, 90
    # This pulse keeps the decision open for long after the first has ended.
    samples[180:400, 3], samples[185, 3] = 60, 70
    pulses = SHIELD | {"name": "pulses", "above": [999, 999, 50, 50]}
    large = {"name": "large", "type": "select", "where": "value > 80", "publish": False}
    signal = SIGNAL | {"above": [50, 50, 999, 999]}
    stages = [signal, pulses, large, decision | {"name": "shield", "publish": False}, veto]
    result = sluice.run({"source": sluice.source(samples), "stages": stages}, "--block", block)
    assert times(result.candidates) == [48, 201, 450]


def test_only_the_pulses_of_a_line_that_fired_make_a_menu_high(sluice):
    samples = np.pad(shielded(300, [55, 100]), ((0, 0), (0, 1)))
    samples[50:60, 2], samples[50:200, 3] = 90, 60
    pulses = SHIELD | {"name": "pulses", "above": [999, 999, 50, 50]}
    shield = menu({"large": {"above": 80}, "many": {"count": 3}}) | {"name": "shield", "publish": False}
    stages = [SIGNAL | {"above": [50, 50, 999, 999]}, pulses, shield, CLEAN]
    assert times(sluice.run({"source": sluice.source(samples), "stages": stages}).candidates) == [100]


def test_a_coincidence_within_a_record_vetoes_for_as_long_as_its_pulses(sluice):
    records = np.zeros((2, 3, 100), np.int16)
    records[:, 2, 10:60] = 60
    records[0, :2, 40] = records[1, :2, 70] = 100
    shield = {"name": "shield", "type": "coincidence", "window": 1, "fold": 1, "publish": False}
    stages = [SIGNAL, SHIELD | {"name": "pulses"}, shield, PAIR]
    source = sluice.source(records) | {"axes": ["time", "channel", "sample"]}
    assert times(sluice.run({"source": source, "stages": stages}).candidates) == [1]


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


@pytest.mark.parametrize(
    ("detector", "between", "cause"),
    [
        ({"type": "threshold", "above": 1, "holdoff": 9}, [menu({"any": {}})], "'holdoff'"),
        ({"type": "threshold", "above": 1, "holdoff": 9}, [{"type": "coincidence", "window": 1}], "'holdoff'"),
        ({"type": "threshold", "above": 1, "holdoff": 9}, [{"type": "max_find", "by": "area"}], "'holdoff'"),
        ({"type": "peaks"}, [menu({"any": {}}), menu({"any": {}})], "'peaks'"),
        ({"type": "max_find", "count": 2}, [{"type": "coincidence", "window": 1}], "'count'"),
    ],
)
def test_a_stage_whose_input_can_hide_a_pulse_is_no_veto(sluice, detector, between, cause):
    def pipeline(first):
        stages = [first, *between, menu({"quiet": {"not": {}}})]
        named = [stage | {"name": f"s{number}"} for number, stage in enumerate(stages)]
        return {"source": {"type": "simulate", "shape": [3], "frames": 9}, "stages": named}

    message = sluice.refusal(pipeline(detector))
    assert f"'s{len(between)}' cannot serve as a veto" in message
    assert cause in message
    sluice.run(pipeline({"type": "threshold", "above": 1}))

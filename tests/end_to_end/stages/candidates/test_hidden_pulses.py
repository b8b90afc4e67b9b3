"""A pulse that is no candidate must still veto, or its detector must be refused as a veto."""

import numpy as np
import pytest
from support import times

PULSE = {"name": "pulse", "type": "threshold", "above": 5, "publish": False}
PEAKS = {"name": "pulse", "type": "peaks", "height": 5, "publish": False}
HIGHEST = {"name": "pulse", "type": "max_find", "above": 5, "publish": False}
SHIELD = {"index": {"channel": 2}}
PAIR = {"type": "coincidence", "window": 3, "veto": 2}
CLEAN = {"type": "menu", "lines": {"clean": {"all": [{"index": {"channel": 0}}, {"not": SHIELD}]}}}
ALONE = {"type": "menu", "lines": {"alone": {"all": [{"index": {"channel": 0}}, SHIELD | {"at_most": 0}]}}}
with_each_veto = pytest.mark.parametrize("veto", [PAIR, CLEAN, ALONE], ids=["coincidence", "not", "at_most"])


def ringing_shield():
    """The shield's long pulse, which covers the second event and peaks in the third, follows closely on a short one."""
    samples = np.zeros((600, 3), np.int16)
    samples[[100, 300, 400, 500], :2] = 9
    samples[190:193, 2] = samples[200:450, 2] = 9
    samples[400, 2] = 20
    return samples


@with_each_veto
@pytest.mark.parametrize("block", [1, 64, 1000])
def test_a_run_that_holdoff_leaves_out_still_vetoes(sluice, veto, block):
    stages = [PULSE | {"holdoff": 50}, veto]
    result = sluice.run({"source": sluice.source(ringing_shield()), "stages": stages}, "--block", block)
    assert times(result.candidates) == [100, 500]
    assert result.report["stages"][0]["candidates"] == 9


def test_it_vetoes_within_a_record_too(sluice):
    records = sluice.source(ringing_shield().T[None], axes=["time", "channel", "sample"])
    result = sluice.run({"source": records, "stages": [PULSE | {"holdoff": 50}, PAIR]})
    assert [pair["index"]["sample"] for pair in result.candidates] == [100, 500]


@with_each_veto
@pytest.mark.parametrize(
    ("finders", "key"),
    [
        ([PULSE | {"top": 1, "span": 1000}], "'top'"),
        ([PEAKS], "'peaks'"),
        ([HIGHEST | {"count": 3, "span": 10}], "'span'"),
        ([PULSE | {"holdoff": 50}, {"type": "cluster"}], "'holdoff'"),
    ],
)
def test_a_stage_that_hides_pulses_is_refused_as_a_veto(sluice, veto, finders, key):
    message = sluice.refusal({"source": sluice.source(ringing_shield()), "stages": [*finders, veto]})
    assert "cannot serve as a veto" in message
    assert key in message


def test_the_highest_of_a_frame_cannot_speak_for_one_channel(sluice):
    source = sluice.source(ringing_shield())
    assert "'count'" in sluice.refusal({"source": source, "stages": [HIGHEST | {"count": 2}, PAIR]})
    assert times(sluice.run({"source": source, "stages": [HIGHEST | {"count": 3}, PAIR]}).candidates) == [100, 500]


def test_such_a_stage_may_still_fire_a_line_that_has_a_veto(sluice):
    lines = {"quiet": {"not": {"of": "pulse", "at_most": 0}, "prescale": 0}, "clean": {"all": ["quiet", "unshielded"]}}
    lines["unshielded"] = {"not": {"of": "shield"} | SHIELD, "prescale": 0}
    stages = [PEAKS, PULSE | {"name": "shield", "input": "source"}, {"type": "menu", "lines": lines}]
    assert times(sluice.run({"source": sluice.source(ringing_shield()), "stages": stages}).candidates) == [100, 500]


@with_each_veto
def test_summits_are_no_veto(sluice, veto):
    stages = [{"name": "pulse", "type": "summits", "level": 5}, veto]
    assert "how long a pulse is high" in sluice.refusal({"source": sluice.source(ringing_shield()), "stages": stages})

"""A veto across ranks is blind where the rank that it lies on is."""

import numpy as np
import pytest
from support import of_stage, times

PULSE = {"name": "pulse", "type": "threshold", "above": 50, "publish": False}
PAIR = {"name": "pair", "type": "coincidence", "input": "pulse", "window": 0, "veto": 2}
LONE = {"type": "menu", "lines": {"lone": {"all": [{"of": "pulse"}, {"not": {"of": "pulse", "index": {"rank": 2}}}]}}}


def run(sluice, farm, boards, stages, across, *options):
    for rank, samples in enumerate(boards):
        sluice.write(f"board{rank}.npy", samples)
    pipeline = {"source": {"type": "file", "path": "board${rank}.npy"}, "stages": stages, "farm": {"stages": across}}
    return farm.run(pipeline, *options, ranks=len(boards))


def boards_with(events, count=3):
    boards = np.zeros((count, 300), "int16")
    boards[:2, events] = 100
    return list(boards)


@pytest.mark.parametrize(("short", "pairs"), [(2, [20, 150]), (3, [20, 150, 250])])
def test_a_rank_whose_input_has_ended(sluice, farm, short, pairs):
    boards = boards_with([20, 150, 250], count=4)
    boards[short] = boards[short][:200]
    result = run(sluice, farm, boards, [PULSE], [PAIR, LONE], "--block=64")
    assert times(of_stage(result.candidates, "pair")) == pairs
    assert times(of_stage(result.candidates, "menu")) == [20, 150]
    assert [stage.get("veto_blind", 0) for stage in result.report["stages"][1:]] == [3 - len(pairs), 1]


@pytest.mark.parametrize("block", [7, 300])
@pytest.mark.parametrize(("spoilt", "pairs"), [(2, [20, 250]), (3, [20, 150, 250, 290])])
def test_a_rank_whose_detector_meets_nans(sluice, farm, block, spoilt, pairs):
    boards = [board.astype("float32") for board in boards_with([20, 150, 250, 290], count=4)]
    boards[spoilt][[150, 290]] = np.nan
    # Its last tile is searched only at the end of the stream.
    tiled = {"type": "normalize", "window": 128, "robust": False, "centre": False}
    for board in boards:
        board += np.arange(300) % 2
    result = run(sluice, farm, boards, [tiled, PULSE | {"above": 4}], [PAIR, LONE], f"--block={block}")
    assert times(of_stage(result.candidates, "pair")) == pairs
    assert times(of_stage(result.candidates, "menu")) == [20, 250]
    assert [stage.get("veto_blind", 0) for stage in result.report["stages"][2:]] == [4 - len(pairs), 2]


def test_filters_on_the_ranks_blind_the_ends(sluice, farm):
    stages = [{"type": "window_sum", "size": {"time": 21}}, PULSE]
    result = run(sluice, farm, boards_with([22, 150]), stages, [PAIR | {"veto_window": 5}])
    assert (times(result.candidates), result.report["stages"][2]["veto_blind"]) == ([140], 1)


@pytest.mark.parametrize("keys", [{}, {"patience": 20}])
def test_a_long_pulse_on_the_vetos_rank(sluice, farm, keys):
    boards = boards_with([20, 60, 150, 199, 250])
    boards[2][50:200] = 100
    result = run(sluice, farm, boards, [PULSE], [PAIR | keys, LONE | keys], "--block=8")
    for stage in ("pair", "menu"):
        assert times(of_stage(result.candidates, stage)) == [20, 250]

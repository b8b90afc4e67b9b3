import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from package import api
from support import on_each_device

JETS = [{"type": "window_sum", "size": {"row": 3, "column": 3}}, {"type": "max_find"}]
PULSES = {"name": "pulse", "type": "threshold", "above": 150}
# Each remembers something that must not reach the next array.
CASES = {
    "jets": ((3, 9, 8), JETS),
    "best of all": ((500, 2), [{"type": "max_find", "span": "all", "count": 3}]),
    "holdoff": ((3000,), [{"type": "fir", "taps": [1, 1, -1]}, {**PULSES, "holdoff": 200}]),
    "peaks": ((3000, 2), [{"type": "peaks", "distance": 40, "prominence": 100, "wlen": 31, "top": 5}]),
    "running sums": ((1030, 4), [{"type": "integrate", "length": 100}, {"type": "max_find"}]),
    "boxcar": (
        (5000,),
        [{"type": "normalize", "window": 1000}, {"type": "boxcar", "max_width": 16}, {**PULSES, "above": 2.5}],
    ),
    "cluster": ((3000,), [PULSES, {"type": "cluster", "within": {"time": 20}}]),
    "menu": ((3000,), [PULSES, {"type": "menu", "lines": {"pulse": {"prescale": 7}}, "dead_time": 50}]),
}


def noise(shape, seed, dtype=np.float32):
    return (100 * np.random.default_rng(seed).normal(size=shape)).astype(dtype)


def assert_as_run(planned, pipeline, array, **options):
    found, expected = planned(array), api.run(pipeline, array, **options).candidates
    assert list(found) == list(expected)
    assert len(found["stage"]) > 0
    for name, values in expected.items():
        assert found[name].dtype == values.dtype
        assert repr(found[name].tolist()) == repr(values.tolist()), name


@pytest.fixture
def no_runs(monkeypatch):
    monkeypatch.setattr("sluice._running.run", None)


@pytest.mark.usefixtures("no_runs")
@pytest.mark.parametrize("block", [None, 128])
@pytest.mark.parametrize("case", CASES)
@on_each_device
def test_each_call_gives_what_a_run_does(case, block, device):
    shape, stages = CASES[case]
    planned = api.plan({"stages": stages}, block=block, device=device)
    for seed in range(3):
        assert_as_run(planned, {"stages": stages}, noise(shape, seed), block=block, device=device)


@pytest.mark.usefixtures("no_runs")
def test_another_type_or_shape_is_planned_afresh():
    planned = api.plan({"stages": JETS})
    for array in noise((2, 9, 8), 1), noise((2, 8, 9), 2), noise((2, 8, 9), 3, np.int16), noise((5, 8, 9), 4)[::2]:
        assert_as_run(planned, {"stages": JETS}, array)


@pytest.mark.usefixtures("no_runs")
def test_more_candidates_than_the_outbox_holds():
    series = np.tile(np.int8([0, 1]), 600_000)
    pipeline = {"stages": [{"type": "threshold", "above": 0}]}
    for found in api.plan(pipeline)(series), api.run(pipeline, series, block=len(series)).candidates:
        np.testing.assert_array_equal(found["index.time"], np.flatnonzero(series))


def test_settings_are_those_at_the_time_of_planning():
    stage, settings, plans = dict(PULSES), {}, []
    for level, width in (1, 1), (3, 1), (1, 2):
        stage["above"], settings["pulse.min_width"] = level, width
        plans.append(api.plan({"stages": [stage]}, set=settings))
    series = np.int8([0, 2, 0, 4, 0, 5, 5, 0])
    assert [planned(series)["value"].tolist() for planned in plans] == [[2, 4, 5], [4, 5], [5]]


def test_a_failure_is_a_runs_own_and_spoils_no_later_call():
    planned = api.plan({"stages": [PULSES]})
    assert_as_run(planned, {"stages": [PULSES]}, noise(100, 1))
    with pytest.raises(api.InputError, match="every sample of the input is NaN"):
        planned(np.full(100, np.nan, np.float32))
    with pytest.raises(api.InputError, match="no frames"):
        planned(np.zeros(0, np.float32))
    assert_as_run(planned, {"stages": [PULSES]}, noise(100, 2))
    with pytest.raises(api.InputError, match=r"stages\[0\].*did you mean 'above'"):
        api.plan({"stages": [{"type": "threshold", "abov": 1}]})(noise(100, 1))


def test_files_and_searches_of_spans_are_run(tmp_path):
    np.save(tmp_path / "series.npy", noise(100, 1))
    assert_as_run(api.plan({"stages": [PULSES]}), {"stages": [PULSES]}, tmp_path / "series.npy")
    counts = np.random.default_rng(1).poisson(5, (1, 8, 8))
    counts[0, 3, 4] = 50
    scan = {"stages": [{"type": "scan", "replicates": 19}]}
    assert_as_run(api.plan(scan, device="cpu"), scan, counts, device="cpu")


def test_threads_take_turns():
    planned, events = api.plan({"stages": JETS}), noise((200, 1, 9, 8), 1)
    with ThreadPoolExecutor(4) as threads:
        values = [found["value"][0] for found in threads.map(planned, events)]
    assert values == api.run({"stages": JETS}, events[:, 0]).candidates["value"].tolist()


def test_a_forked_child_plans_for_itself():
    planned, series = api.plan({"stages": [PULSES]}, device="cpu"), noise(200_000, 1)
    count = len(planned(series)["stage"])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside threads
        child = os.fork()
    if child == 0:
        try:
            os._exit(int(len(planned(series)["stage"]) != count))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0

"""Changes to a run while it goes on: each holds from exactly the frame that it names."""

import numpy as np
import pytest
from sockets import Live
from support import EVERY_FRAME, times, wait_until

# Frames are large enough for the fused and the resident kernels.
FRAMES, CHANNELS, SAMPLES, SPAN = 192, 8, 20, 4
EACH = [30000, 27000, 30500, 28000, 29500, 26000, 31000, 28500]


def noise(*shape):
    """No two samples are equal, so nothing depends on ties."""
    return np.random.default_rng(3).permutation(FRAMES * np.prod(shape)).reshape(FRAMES, *shape).astype("int16")


# Each gives a detector's candidates as (index..., value), for a level for each frame and channel.


def greatest_of_each_frame(data, levels):
    best = data == data.max(axis=(1, 2), keepdims=True)
    return marked(data, best & (data > levels[..., None]))


def greatest_of_each_window(data, levels):
    sums = np.full(data.shape, -1)
    sums[..., 1:-1] = data[..., :-2].astype(int) + data[..., 1:-1] + data[..., 2:]
    return greatest_of_each_frame(sums, levels)


def local_maxima(data, levels):
    padded = np.pad(data, ((0, 0), (1, 1), (1, 1)), constant_values=-1)
    around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2)).max(axis=(3, 4))
    return marked(data, (data == around) & (data > levels[..., None]))


def peaks_in_each_record(data, levels):
    is_peak = np.zeros(data.shape, bool)
    is_peak[..., 1:-1] = (data[..., 1:-1] > data[..., :-2]) & (data[..., 1:-1] > data[..., 2:])
    return marked(data, is_peak & (data >= levels[..., None]))


def runs_along(axis):
    def runs(data, levels):
        tops = np.zeros(data.shape, bool)
        series, over, top = (np.moveaxis(array, axis, -1) for array in (data, data > levels[..., None], tops))
        for at in np.ndindex(series.shape[:-1]):
            for start, end in np.flatnonzero(np.diff(np.r_[0, over[at], 0])).reshape(-1, 2):
                top[at][start + series[at][start:end].argmax()] = True
        return marked(data, tops)

    return runs


def marked(data, chosen):
    return sorted((*index, data[tuple(index)]) for index in np.argwhere(chosen).tolist())


def found(result):
    return sorted((*hit["index"].values(), hit["value"]) for hit in result.candidates)


def change_midway(live, data, *settings):
    """Makes the change while frames are on their way. Returns its frame, and the run's result."""
    third = len(data) // 3
    live.process_all(data[:third])
    for start in range(third, 2 * third, 5):
        live.sender.send(data[start : min(start + 5, 2 * third)])
    change = live.ask("set", settings=settings)
    live.sender.send(data[2 * third :])
    result = live.finish()
    assert third <= change["frame"] <= 2 * third
    assert result.report["changes"] == [change]
    assert f"set {' '.join(settings)} from frame {change['frame']}" in result.stderr
    assert result.report["frames"]["processed"] == len(data)
    return change["frame"], result


SUMS = {"type": "window_sum", "size": {"sample": 3}}
DETECTORS = {
    "max_find": ([{"type": "max_find"}], "above", 30400, 30650, greatest_of_each_frame),
    "fused": ([SUMS, {"type": "max_find"}], "above", 85000, 80000, greatest_of_each_window),
    "local_max": ([{"type": "local_max"}], "above", 30400, 28000, local_maxima),
    "peaks": ([{"type": "peaks"}], "height", 28000, 30000, peaks_in_each_record),
    "peaks_to_list": ([{"type": "peaks"}], "height", 29000, EACH, peaks_in_each_record),
    "threshold": ([{"type": "threshold"}], "above", 30000, 28000, runs_along(2)),
    "threshold_to_list": ([{"type": "threshold"}], "above", 29000, EACH, runs_along(2)),
    "threshold_from_list": ([{"type": "threshold"}], "above", EACH, 29000, runs_along(2)),
    "threshold_in_time": ([{"type": "threshold", "along": "time"}], "above", 29000, 26000, runs_along(0)),
}


def check_detector(sluice, network, device, name, **run):
    stages, key, old, new, reference = DETECTORS[name]
    data = noise(CHANNELS, SAMPLES)
    stages = [*stages[:-1], {**stages[-1], "name": "hit", key: old}]
    source = {"shape": data.shape[1:], "axes": ["time", "channel", "sample"]}
    live = Live(sluice, network, stages, source=source, run=run, device=device)
    frame, result = change_midway(live, data, f"hit.{key}={new}")

    def expected(changed_at):
        return reference(data, np.where(np.arange(FRAMES)[:, None] < changed_at, old, new) + np.zeros(CHANNELS))

    assert expected(0) != expected(frame) != expected(FRAMES)
    assert found(result) == expected(frame)


@pytest.mark.parametrize("block", [1, 16])
@pytest.mark.parametrize("name", DETECTORS)
def test_level_changes_at_the_announced_frame(sluice, network, device, name, block):
    check_detector(sluice, network, device, name, block=block)


def test_level_changes_in_a_resident_kernel(sluice, network, device):
    check_detector(sluice, network, device, "fused", block=1, wait="resident")


@pytest.mark.parametrize("block", [1, 7])
def test_drift_search_changes_with_the_first_span_that_ends_after(sluice, network, device, block):
    data = np.zeros((FRAMES, 64), "float32")
    data[:, [10, 30, 50]] = [3, 6, 9]
    axes = [{"name": "time", "step": 1, "unit": "s"}, {"name": "freq", "step": 1, "unit": "Hz"}]
    stage = {"name": "hit", "type": "drift_search", "span": SPAN, "max_drift": 1, "above": 15}
    source = {"dtype": "float32", "shape": [64], "axes": axes}
    live = Live(sluice, network, [stage], source=source, run={"block": block}, device=device)
    frame, result = change_midway(live, data, "hit.above=10")

    sums = data.reshape(-1, SPAN, 64).sum(axis=1) / np.sqrt(SPAN)
    levels = np.where(np.arange(SPAN - 1, FRAMES, SPAN) < frame, 15, 10)
    hits = sorted((hit["index"]["time"] // SPAN, hit["index"]["freq"], hit["value"]) for hit in result.candidates)
    assert hits == marked(sums, sums > levels[:, None])


def test_rejected_change_leaves_nothing_behind(sluice, network, device):
    stages = [{**EVERY_FRAME, "above": 2}, {"name": "pulse", "type": "threshold", "input": "source", "above": 3}]
    live = Live(sluice, network, stages, device=device)
    live.process_all([1, 3, 5, 0])
    before = live.ask("get")["settings"]
    for settings, cause in [
        (["hit.above=high"], "expected a number"),
        (["hit.above=4 GeV"], "GeV"),
        (["hit.abov=4"], "did you mean 'above'"),
        (["hat.above=4"], "did you mean 'hit'"),
        (["hit.count=2"], "count"),
        (["hit.type=local_max"], "type"),
        (["hit.type=max_find"], "hit.type cannot"),
        (["hit.name=x"], "hit.name cannot"),
        (["run.block=2"], "block"),
        (["source.dtype=int8"], "dtype"),
        (["pulse.above=[1, 2]"], "list"),
        (["hit.above=0", "pulse.above=high"], "expected a number"),
        (["hit.above=0", "pulse.above=0", "hit.count=2"], "count"),
    ]:
        assert cause in live.refusal("set", settings=settings), settings
        assert live.ask("get")["settings"] == before
    live.process_all([1, 3, 5, 0])
    result = live.finish()
    assert [hit["value"] for hit in result.candidates] == [3, 5, 5] * 2
    assert result.report["changes"] == []


def test_change_is_published_between_the_candidates_of_old_and_new(sluice, network):
    outlet = network.address()
    live = Live(sluice, network, [EVERY_FRAME], sinks=[{"type": "zmq", "bind": outlet, "wait_for_subscribers": 2}])
    subscriber, listener = network.subscriber(outlet), sluice.spawn("listen", outlet)
    live.process_all([1, 2, 3])
    change = live.ask("set", settings=["hit.above=2"])
    live.sender.send([1, 2, 3])
    live.sender.end()
    subscriber.read_until(lambda: change in subscriber.statuses, "the change")
    assert times(subscriber.candidates) == [0, 1, 2]
    subscriber.read_to_end()
    assert (times(subscriber.candidates), subscriber.statuses[-1]["changes"]) == ([0, 1, 2, 5], 1)
    live.process.finish()
    notes = listener.finish().stderr.splitlines()
    assert notes[0].startswith('change: {"event":"set"')
    assert notes[1:] == ["received 4 candidates, missed 0"]


def test_change_waits_for_a_stalled_subscriber_and_the_trigger_does_not(sluice, network):
    outlet, flood = network.address(), np.ones(50000)
    sinks = [{"type": "zmq", "bind": outlet, "wait_for_subscribers": 1, "queue": 2}]
    live = Live(sluice, network, [EVERY_FRAME], sinks=sinks)
    subscriber = network.subscriber(outlet, rcvhwm=1)
    live.process_all(flood)
    changes = [live.ask("set", settings=[f"hit.above={level}"]) for level in (-1, -2, -3)]
    live.process_all(flood)
    subscriber.read_until(lambda: changes[-1] in subscriber.statuses, "the changes")
    assert [status for status in subscriber.statuses if status["event"] == "set"] == changes
    assert live.finish().report["sinks"][0]["undelivered"]["slow_subscriber"] > 0


def test_pause_drops_and_counts_a_live_sources_frames(sluice, network, device):
    live = Live(sluice, network, [EVERY_FRAME], run={"block": 4}, device=device)
    live.process_all([1] * 10)
    live.sender.send([1] * 30)
    paused = live.ask("pause")["frame"]
    live.process_all([1] * 10)
    live.sender.send([1] * 30)
    resumed = live.ask("resume")["frame"]
    live.sender.send([1] * 10)
    result = live.finish()
    assert 10 <= paused <= 40 < 50 <= resumed <= 80
    assert times(result.candidates) == [*range(paused), *range(resumed, 90)]
    assert (result.report["frames"]["offered"], result.report["frames"]["dropped"]) == (90, resumed - paused)
    assert [change["event"] for change in result.report["changes"]] == ["pause", "resume"]


def test_pause_holds_any_other_source_and_stop_ends_the_pause(sluice, network):
    source = {"type": "simulate", "dtype": "int16", "baseline": 1, "noise": 0}
    live = Live(sluice, network, [{**EVERY_FRAME, "span": 50000}], source=source, run={"block": 1000})
    wait_until(lambda: live.frames()["processed"] > 0, "the start")
    paused = live.ask("pause")["frame"]
    assert live.frames()["processed"] == paused
    assert live.ask("resume")["frame"] == paused
    wait_until(lambda: live.frames()["processed"] > paused, "more frames")
    live.ask("pause")
    live.ask("stop")
    result = live.process.finish()
    assert times(result.candidates) == list(range(0, result.report["frames"]["processed"], 50000))


@pytest.mark.parametrize("block", [1, 16])
@pytest.mark.parametrize(
    ("stage", "setting", "old", "new"),
    [
        ({"type": "pedestal", "level": 7}, f"level={EACH}", lambda x: x - 7, lambda x: x - EACH),
        ({"type": "noise_cut", "level": 0}, "level=1450", lambda x: x, lambda x: x * (x > 1450)),
        (
            {"type": "pileup", "below": 0, "rounding": "nearest"},
            "below=9999",
            lambda x: x,
            lambda x: x - (x.sum(1, keepdims=True) + 4) // 8,
        ),
    ],
    ids=["pedestal", "noise_cut", "pileup"],
)
def test_filters_change_at_the_announced_frame(sluice, network, device, stage, setting, old, new, block):
    data = noise(CHANNELS)
    live = Live(
        sluice,
        network,
        [stage, {"type": "max_find"}],
        source={"shape": [CHANNELS]},
        run={"block": block},
        device=device,
    )
    frame, result = change_midway(live, data, f"{stage['type']}.{setting}")
    assert [hit["value"] for hit in result.candidates] == [*old(data)[:frame].max(1), *new(data)[frame:].max(1)]


@pytest.mark.parametrize("taps", [[2], [2, -3, 5]])
def test_a_change_of_fused_levels_leaves_earlier_frames_as_they_were(sluice, network, device, taps):
    data = noise(CHANNELS)
    stages = [
        {"type": "pedestal", "level": 7},
        {"type": "noise_cut", "level": 500},
        {"type": "fir", "taps": taps},
        {"type": "max_find"},
    ]
    live = Live(sluice, network, stages, source={"shape": [CHANNELS]}, run={"block": 16}, device=device)
    frame, result = change_midway(live, data, f"pedestal.level={EACH}")
    lowered = data.astype(int) - np.where(np.arange(FRAMES)[:, None] < frame, 7, EACH)
    filtered = np.apply_along_axis(np.convolve, 0, lowered * (lowered > 500), taps, "valid")
    assert [hit["value"] for hit in result.candidates] == filtered.max(1).tolist()
    assert result.report["stages"][0]["fused_with"] == ["fir" if len(taps) == 1 else "noise_cut"]

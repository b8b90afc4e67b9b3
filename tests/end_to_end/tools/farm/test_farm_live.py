"""One live stream, dealt out to the ranks."""

import signal

import numpy as np
import pytest
from farms import assert_same, of_ranks, on_devices, signal_rank
from jobs import STATEFUL, arithmetic_noise
from sockets import Live
from support import EVERY_FRAME, parse_lines, times
from watched import Watched


def zmq_source(network, shape=()):
    return {"type": "zmq", "bind": network.address(), "dtype": "int16", "shape": shape}


@pytest.mark.parametrize("on_gap", ["cut", "mask"])
def test_a_dealt_stream_gives_what_one_process_does(sluice, farm, network, device, on_gap):
    def feed(start):
        source = zmq_source(network, [4])
        process = start({"source": source, "stages": STATEFUL, "run": {"block": 250, "on_gap": on_gap}})
        sender, samples = network.sender(source["bind"]), arithmetic_noise(8000, 4)
        for number, first in enumerate([500, 2503, 0, 2900]):
            events = list(range(2000 * number, 2000 * number + 2000))
            sender.send(samples[events], first=first, event=events)
        sender.end()
        return process.finish()

    result = feed(lambda pipeline: farm.start(pipeline, ranks=on_devices("cpu", device, "cpu")))
    assert_same(result, feed(sluice.start))
    assert (result.report["cut"], result.report["gaps"]) == ("dealt_blocks", 3)
    assert min(of_ranks(result.report, "tasks")) > 0


@pytest.mark.parametrize("comes_back", [False, True])
def test_a_stalled_worker_loses_its_blocks_and_the_rest_go_on(farm, network, comes_back):
    source = zmq_source(network)
    stages = [{"type": "window_sum", "size": {"time": 3}}, EVERY_FRAME]
    watched = Watched(farm, {"source": source, "stages": stages, "run": {"block": 10}, "farm": {"wait": "1s"}}, ranks=3)
    process, sender = watched.process, network.sender(source["bind"])

    def send_and_settle(frames):
        sender.send(np.ones(frames))
        done = lambda now: now["frames"]["processed"] + now["dropped_by"]["silent_rank"] == sender.frames  # noqa: E731
        return watched.wait_for("/status", done, "the frames")

    send_and_settle(100)
    signal_rank(process, 1, signal.SIGSTOP)
    status = send_and_settle(300)
    assert [rank["state"] for rank in status["ranks"]] == ["working", "silent", "working"]
    assert "is silent; its frames are counted as lost" in process.stderr
    assert watched.ask("/healthz").text.startswith("missing ranks: rank 1 on ")
    assert 'sluice_rank_healthy{rank="1"} 0' in watched.ask("/metrics").text
    if comes_back:
        signal_rank(process, 1, signal.SIGCONT)
        sent_before = status["ranks"][1]["frames"]["processed"]
        while send_and_settle(100)["ranks"][1]["frames"]["processed"] == sent_before:
            assert sender.frames < 3000
    sender.end()

    result = process.finish()
    lost = result.report["dropped_by"]["silent_rank"]
    assert 0 < lost <= 20
    assert of_ranks(result.report, "lost_frames") == [0, lost, 0]
    assert of_ranks(result.report, "state")[1] == ("ended" if comes_back else "silent")
    assert result.report["frames"] == {
        "offered": sender.frames,
        "processed": sender.frames - lost,
        "dropped": lost,
        "missing": 0,
    }
    found = times(result.candidates)
    assert found == sorted(set(found))
    assert len(found) == sender.frames - 2 - lost
    assert {candidate["value"] for candidate in result.candidates} == {3}


def test_a_stalled_worker_does_not_make_a_source_drop_the_others_frames(farm, network):
    source = zmq_source(network) | {"on_overload": "drop_newest"}
    pipeline = {"source": source, "stages": [EVERY_FRAME], "farm": {"wait": "1000s"}}
    watched = Watched(farm, pipeline, ranks=3)
    sender = network.sender(source["bind"])
    signal_rank(watched.process, 1, signal.SIGSTOP)

    def keep_sending():
        sender.send(np.ones(5))
        return "is silent" in watched.process.stderr

    watched.process.wait_until(keep_sending, "the rank to be given up")
    signal_rank(watched.process, 1, signal.SIGCONT)
    sender.end()
    report = watched.process.finish().report
    assert report["frames"]["offered"] == sender.frames
    assert 0 < report["dropped_by"]["silent_rank"] == report["frames"]["dropped"]


def test_the_only_rank_is_never_given_up(farm):
    source = {"type": "simulate", "frames": 4, "rate": 1e6, "baseline": 9}
    pipeline = {
        "source": source,
        "stages": [{"type": "drill", "delay": "100ms"}, EVERY_FRAME],
        "farm": {"wait": "20ms"},
    }
    assert times(farm.run(pipeline, ranks=1).candidates) == [0, 1, 2, 3]


def test_a_stop_gives_up_on_a_rank_even_if_the_source_is_not_live(sluice, farm):
    stages = [{"type": "drill", "delay": "1ms"}, EVERY_FRAME]
    pipeline = {"source": sluice.source(np.ones(100_000)), "stages": stages, "farm": {"wait": "300ms"}}
    process = farm.start(pipeline, "--record=farm.rec", "--block=10")
    process.wait_for_lines(1)
    signal_rank(process, 1, signal.SIGSTOP)
    process.wait_until(lambda: "the output waits for it" in process.stderr, "a warning")
    signal_rank(process, 0, signal.SIGTERM)
    assert of_ranks(process.finish().report, "lost_frames") in ([0, 10], [0, 20])


def test_a_change_holds_from_one_frame_on_every_rank(sluice, farm, network):
    stages = [{"type": "pedestal", "level": 10}, {"type": "window_sum", "size": {"time": 30}}, EVERY_FRAME]

    def feed(program, **settings):
        live = Live(program, network, stages, run={"block": 40}, **settings)
        live.process_all(np.full(400, 12))
        assert live.ask("set", settings=["pedestal.level=9", "hit.above=70"])["frame"] == 400
        live.process_all(np.full(400, 12))
        return live.finish()

    result = feed(farm, ranks=3)
    assert result.stdout == feed(sluice).stdout
    assert {candidate["value"] for candidate in result.candidates} >= {60, 71, 90}
    assert min(of_ranks(result.report, "tasks")) > 1


def test_one_subscriber_gets_the_whole_farms_stream(sluice, farm, network):
    address = network.address()
    source = {"type": "simulate", "shape": [4], "frames": 3000, "rate": 1e5}
    pipeline = {"source": source, "stages": [EVERY_FRAME], "run": {"block": 100}}
    process = farm.start(pipeline | {"sinks": [{"type": "zmq", "bind": address, "wait_for_subscribers": 1}]}, ranks=3)
    subscriber = network.subscriber(address)
    sent = subscriber.read_to_end()
    process.finish()
    expected = parse_lines(sluice.run(pipeline).stdout)
    assert sent == {"hit": len(expected)}
    assert subscriber.candidates == [candidate | {"seq": seq} for seq, candidate in enumerate(expected)]


def test_a_sum_of_the_whole_stream_stays_on_one_rank(sluice, farm):
    source = {"type": "simulate", "dtype": "int16", "baseline": 9, "shape": [4], "frames": 500, "rate": 1e5}
    pipeline = {"source": source, "stages": [{"type": "integrate", "length": "all"}, EVERY_FRAME], "run": {"block": 50}}
    result = farm.run(pipeline)
    assert "so all blocks go to one rank" in result.stderr
    assert_same(result, sluice.run(pipeline))

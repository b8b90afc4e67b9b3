import threading
import warnings

import numpy as np
import pytest
import zmq
from package import api, assert_same_candidates, rows_of
from sockets import make_keys
from support import EVERY_FRAME, PATIENCE, wait_until

PULSES = {"stages": [{"name": "pulse", "type": "threshold", "above": 5}]}


def test_pushed_blocks_give_what_the_whole_array_does(device):
    series = np.random.default_rng(2).normal(0, 3, 50_000).astype(np.float32)
    with api.feed(PULSES, np.float32, (), device=device, block=1000) as running:
        for block in np.split(series, [1, 1, 8, 700, 30_000]):
            mine = block.copy()
            running.push(mine)
            mine[:] = 99
        candidates, report = running.finish()
    assert rows_of(candidates) == rows_of(api.run(PULSES, series, device="cpu").candidates) != []
    assert report["frames"]["processed"] == len(series)


def test_the_frames_are_the_pipelines_own_by_default():
    towers = np.zeros((2, 78, 64), np.uint16)
    towers[1, 40, 0] = 400
    with api.feed("jets", device="cpu") as running:
        running.push(towers)
        assert running.take(PATIENCE)["index.time"].tolist() == [1]
        assert running.report["state"] == "running"


def test_a_jump_is_a_counted_gap():
    with api.feed(PULSES, "int16", (), device="cpu") as running:
        running.push(np.int16([0, 7]), first=10)
        running.push(np.int16([8, 0]), first=15)
        with pytest.raises(api.InputError, match="back to frame 16 from 17"):
            running.push(np.int16([9]), first=16)
        candidates, report = running.finish()
    assert (candidates["start"].tolist(), report["frames"]["missing"]) == ([11, 15], 3)


def test_a_change_holds_from_the_frame_that_it_names():
    with api.feed({"stages": [EVERY_FRAME]}, "int16", (), device="cpu") as running:
        running.push(np.int16([3, 3]))
        wait_until(lambda: running.report["frames"]["processed"] == 2, "the frames")
        assert running.set({"hit.above": 4}) == 2
        with pytest.raises(api.InputError, match="cannot be changed"):
            running.set({"hit.count": 2})
        running.push(np.int16([3, 5]))
    assert running.take()["index.time"].tolist() == [0, 1, 3]


def test_a_wrong_block_is_refused_and_the_run_goes_on():
    with api.feed(PULSES, "int16", (), device="cpu") as running:
        with pytest.raises(api.InputError, match=r"block is float64 .* stream is int16"):
            running.push(np.zeros(4))
        with pytest.raises(api.InputError, match="channel 2"):
            running.push(np.zeros((4, 2), np.int16))
        running.push(np.int16([6]))
    assert running.take()["value"].tolist() == [6]
    with pytest.raises(api.RunError, match="has ended"):
        running.push(np.int16([6]))


def test_a_push_raises_the_failure_of_its_run():
    running = api.feed(PULSES, "int16", (), device="cpu", block=1, set={"run.budget": "1ns", "run.on_miss": "fail"})
    with pytest.raises(api.RunError, match="budget"):
        running.push(np.zeros(10**7, np.int16))


def test_the_frames_must_be_described():
    with pytest.raises(api.InputError, match="dtype"):
        api.feed(PULSES)


@pytest.mark.parametrize("has_keys", [False, True])
def test_a_subscriber_reads_to_the_end(sluice, network, has_keys):
    sink = {"type": "zmq", "bind": network.address(), "wait_for_subscribers": 1}
    keys = {}
    if has_keys:
        make_keys(sluice, "server", "reader")
        sink |= {"key": sluice.folder / "server.key_secret", "clients": [sluice.folder / "reader.key"]}
        keys = {"key": sluice.folder / "reader.key_secret", "server_key": sluice.folder / "server.key"}
    with api.Subscriber(sink["bind"], **keys) as subscriber:
        assert subscriber.receive(0.01) is None
        with api.start(PULSES | {"sinks": [sink]}, np.int16([6, 0, 7, 0]), publish=True) as running:
            heard = list(subscriber)
            assert_same_candidates(running.finish().candidates, heard)
        assert (subscriber.received, subscriber.missed, subscriber.has_ended) == (2, 0, True)


def test_a_subscriber_counts_what_it_missed(network):
    address = network.address()
    publisher = network.socket(zmq.XPUB)
    publisher.bind(address)
    with api.Subscriber(address) as subscriber:
        publisher.recv()
        publisher.send_multipart([b"a", b'{"value":1e999,"seq":0}\n{"seq":3}\n'])
        publisher.send_multipart([b"_status", b'{"event":"end","sent":{"a":5}}'])
        with pytest.warns(api.SluiceWarning, match="gap in 'a'"):
            assert list(subscriber) == [{"value": np.inf, "seq": 0}, {"seq": 3}]
        assert subscriber.missed == 3


def test_an_empty_block_can_end_a_gap():
    with api.feed(PULSES, np.float16, (), device="cpu") as running:
        running.push(np.float16([0]))
        running.push(np.float16([]), first=1e3)
        running.push(np.float16([7]))
    assert (running.take()["index.time"].tolist(), running.report["frames"]["missing"]) == ([1000], 999)


def test_ctrl_c_in_a_take_loses_no_candidate(monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    with api.feed({"stages": [EVERY_FRAME]}, "int16", (), device="cpu") as running:
        running.push(np.int16([3, 4]))
        with monkeypatch.context() as patch:
            patch.setattr(api._running, "merge", interrupted)
            with pytest.raises(KeyboardInterrupt):
                running.take(PATIENCE)
        running.push(np.int16([5]))
        assert running.finish().candidates["value"].tolist() == [3, 4, 5]


def test_a_failure_is_raised_once():
    failing = {"run.budget": "1ns", "run.on_miss": "fail"}
    with api.start(PULSES, np.zeros(99), device="cpu", set=failing) as running, pytest.raises(api.RunError):
        running.finish()


def test_a_warning_that_is_raised_costs_a_subscriber_nothing(network):
    address = network.address()
    publisher = network.socket(zmq.XPUB)
    publisher.bind(address)
    with api.Subscriber(address) as subscriber, warnings.catch_warnings():
        warnings.simplefilter("error")
        publisher.recv()
        publisher.send_multipart([b"a", b'{"seq":0}\n{"seq":3}\n'])
        with pytest.raises(api.SluiceWarning):
            subscriber.receive(PATIENCE)
        assert (subscriber.missed, subscriber.receive(0), subscriber.receive(0)) == (2, {"seq": 0}, {"seq": 3})


def test_closing_a_subscriber_ends_another_threads_wait(network):
    subscriber = api.Subscriber(network.address())
    reader = threading.Thread(target=subscriber.receive, daemon=True)
    reader.start()
    wait_until(subscriber._turn.locked, "the wait")
    subscriber.close()
    reader.join(PATIENCE)
    assert not reader.is_alive()

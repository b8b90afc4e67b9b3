"""Candidates published over ZeroMQ, and the count of those that did not arrive."""

import sys
from collections import Counter

import numpy as np
import pytest
import zmq
from sockets import Live, Subscriber
from support import EVERY_FRAME, of_stage, parse_lines, times, wait_until

# More candidates than a short queue and the operating system's buffers hold.
FLOOD = 100000

FEEDER = """
import json, sys, numpy, zmq
frames = numpy.load(sys.argv[2])
with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
    socket.linger = 60000
    socket.connect(sys.argv[1])
    for first in range(0, len(frames), 7):
        socket.send_multipart([json.dumps({"first": first}).encode(), frames[first : first + 7].tobytes()])
    socket.send(b"")
"""


def publishing(sluice, address, frames, **keys):
    """One candidate a frame, to ZeroMQ and to standard output."""
    sinks = [{"type": "zmq", "bind": address, **keys}, {"type": "file", "path": "-"}]
    return {"source": sluice.source(np.ones(frames, np.int8)), "stages": [EVERY_FRAME], "sinks": sinks}


def fed_live(source_address, sink_address, stages=(EVERY_FRAME,), **keys):
    source = {"type": "zmq", "bind": source_address, "dtype": "int16", "shape": []}
    return {"source": source, "stages": stages, "sinks": [{"type": "zmq", "bind": sink_address, **keys}]}


def delivery(result):
    sink = result.report["sinks"][0]
    return sink["delivered"], sink["undelivered"]


def test_plain_subscriber_gets_every_candidate_of_a_live_stream(sluice, network, device):
    towers = sluice.write("towers.npy", np.random.default_rng(5).integers(0, 20, (1500, 12, 16)).astype("<u2"))
    inlet, outlet = network.address(), network.address()
    pipeline = {
        "source": {"type": "zmq", "bind": inlet, "dtype": "uint16", "shape": [12, 16]},
        "stages": [
            {"name": "sums", "type": "window_sum", "size": {"row": 5, "column": 5}},
            {"name": "jet", "type": "max_find", "above": 290},
            {"name": "local", "type": "local_max", "input": "sums", "above": 290},
        ],
        "sinks": [{"type": "zmq", "bind": outlet, "wait_for_subscribers": 1}],
    }
    replayed = sluice.run(pipeline, "--input", towers, "--output", "-").candidates

    trigger = sluice.start(pipeline, device=device)
    feeder = sluice.spawn("-c", FEEDER, inlet, towers, program=sys.executable)
    subscriber = network.subscriber(outlet)
    sent = subscriber.read_to_end()
    feeder.finish()

    assert list(sent) == ["jet", "local"]
    for name, count in sent.items():
        assert count > 500
        expected = [candidate | {"seq": seq} for seq, candidate in enumerate(of_stage(replayed, name))]
        assert of_stage(subscriber.candidates, name) == expected
        assert count == len(expected)
    assert delivery(trigger.finish()) == (len(replayed), {})


def test_heartbeat_tells_rejected_from_late(sluice, network):
    inlet, outlet = network.address(), network.address()
    process = sluice.start(fed_live(inlet, outlet, wait_for_subscribers=1))
    subscriber = network.subscriber(outlet)
    subscriber.read_message()
    assert subscriber.statuses == [{"event": "heartbeat", "decided": None, "sent": {"hit": 0}}]

    sender = network.sender(inlet)
    sender.send([0, 1, 0, 0, 0])
    subscriber.read_until(lambda: subscriber.statuses[-1]["decided"] == 4, "frame 4 to be decided")
    assert times(subscriber.candidates) == [1]

    process.popen.terminate()
    assert subscriber.read_to_end() == {"hit": 1}
    process.finish()


def test_absent_subscriber_does_not_stall_the_run(sluice, network):
    result = sluice.run(publishing(sluice, network.address(), FLOOD, queue=1))
    assert delivery(result) == (0, {"no_subscriber": FLOOD})
    assert "100,000 to ipc" in result.stderr


def test_slow_subscriber_gets_exactly_what_is_counted_as_delivered(sluice, network):
    inlet, outlet = network.address(), network.address()
    pipeline = fed_live(inlet, outlet, wait_for_subscribers=1, queue=2)
    pipeline["sinks"].append({"type": "file", "path": "-"})
    process = sluice.start(pipeline)
    subscriber = network.subscriber(outlet, rcvhwm=1)
    sender = network.sender(inlet)
    sender.send(np.ones(FLOOD))
    process.wait_for_lines(FLOOD)
    subscriber.read_until(
        lambda: subscriber.statuses and subscriber.statuses[-1]["sent"] == {"hit": FLOOD}, "the backlog"
    )
    sender.end()

    assert subscriber.read_to_end() == {"hit": FLOOD}
    received = len(subscriber.candidates)
    assert 0 < received < FLOOD
    assert delivery(process.finish()) == (received, {"slow_subscriber": FLOOD - received})
    assert subscriber.seqs == times(subscriber.candidates) == sorted(set(subscriber.seqs))


def test_subscriber_that_never_reads_does_not_keep_the_run_from_ending(sluice, network):
    address = network.address()
    network.subscriber(address, rcvhwm=1)
    result = sluice.run(publishing(sluice, address, FLOOD, wait_for_subscribers=1, on_slow="drop"))
    assert result.stdout.count("\n") == FLOOD
    assert "stopped reading" in result.stderr
    delivered, undelivered = delivery(result)
    assert delivered < undelivered["slow_subscriber"] == FLOOD - delivered


@pytest.mark.slow
@pytest.mark.parametrize("queue", [2, 10000])
@pytest.mark.parametrize("tcp", [True, False])
def test_a_file_waits_for_a_slow_subscriber(sluice, network, tcp, queue):
    address, count = network.free_port() if tcp else network.address(), 2 * FLOOD
    subscriber = network.subscriber(address, rcvhwm=1, rcvbuf=65536)
    process = sluice.start(publishing(sluice, address, count, wait_for_subscribers=1, queue=queue))
    process.wait_until(lambda: "waiting for a slow subscriber" in process.stderr, "the reminder")
    assert subscriber.read_to_end() == {"hit": count}
    assert subscriber.seqs == list(range(count))
    assert delivery(process.finish()) == (count, {})


@pytest.mark.slow
def test_what_is_queued_for_a_subscriber_that_leaves_is_not_delivered(sluice, network):
    address = network.address()
    subscriber = network.subscriber(address, rcvhwm=1)
    process = sluice.start(publishing(sluice, address, FLOOD, wait_for_subscribers=1))
    process.wait_until(lambda: "waiting for a slow subscriber" in process.stderr, "the reminder")
    subscriber.socket.close()
    result = process.finish()
    delivered, undelivered = delivery(result)
    assert delivered < FLOOD / 4  # the operating system's buffers took these
    assert undelivered == {"unconfirmed": FLOOD - delivered}
    assert "left while" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("queue", [2, 10000])
def test_a_signal_ends_that_wait_and_the_counts_are_true(sluice, network, queue):
    address, count = network.free_port(), 2 * FLOOD
    subscriber = network.subscriber(address, rcvhwm=1, rcvbuf=65536)
    process = sluice.start(publishing(sluice, address, count, wait_for_subscribers=1, queue=queue))
    process.wait_until(lambda: "waiting for a slow subscriber" in process.stderr, "the reminder")
    process.popen.terminate()
    result = process.finish()
    delivered, undelivered = delivery(result)
    assert undelivered["slow_subscriber"] == result.report["candidates"] - delivered
    subscriber.read_until(lambda: len(subscriber.candidates) >= delivered, "what was counted as delivered")
    assert subscriber.seqs == list(range(delivered))


@pytest.mark.parametrize("end", ["bind", "connect"])
def test_a_file_does_not_wait_for_a_subscriber_that_has_left(sluice, network, end):
    address, socket = network.free_port(), network.socket(zmq.SUB, subscribe=b"", rcvhwm=1, rcvbuf=65536)
    (socket.connect if end == "bind" else socket.bind)(address)
    pipeline = publishing(sluice, address, 2 * FLOOD, wait_for_subscribers=1, queue=2)
    pipeline["sinks"][0][end] = pipeline["sinks"][0].pop("bind")
    process = sluice.start(pipeline)
    process.wait_until(lambda: socket.poll(20), "the first message")
    socket.close()
    assert delivery(process.finish())[1]["no_subscriber"] > 0


def test_stalled_subscriber_costs_another_nothing(sluice, network):
    inlet, outlet = network.address(), network.address()
    process = sluice.start(fed_live(inlet, outlet, wait_for_subscribers=2, queue=50))
    stalled, healthy = network.subscriber(outlet, rcvhwm=1), network.subscriber(outlet)
    sender = network.sender(inlet)
    # Each batch fits the queue, so only a subscriber that does not read can fall behind.
    for total in range(1000, 40001, 1000):
        sender.send(np.ones(1000))
        healthy.read_until(lambda total=total: len(healthy.candidates) == total, f"{total} candidates")
    stalled.read_until(lambda: stalled.statuses and stalled.statuses[-1]["sent"] == {"hit": 40000}, "the backlog")
    sender.end()

    assert healthy.read_to_end() == stalled.read_to_end() == {"hit": 40000}
    assert healthy.seqs == list(range(40000))
    received = len(stalled.candidates)
    assert received < 40000
    delivered, undelivered = delivery(process.finish())
    assert stalled.seqs[:delivered] == list(range(delivered))
    assert delivered + undelivered["slow_subscriber"] + undelivered["unconfirmed"] == 40000
    assert 0 < delivered <= received <= delivered + undelivered["unconfirmed"]


@pytest.mark.slow
def test_subscriber_stalls_dies_and_returns(sluice, network):
    outlet = network.address()
    sinks = [{"type": "zmq", "bind": outlet, "wait_for_subscribers": 1, "queue": 2}]
    live = Live(sluice, network, [EVERY_FRAME], sinks=sinks)

    def publish(frames):
        """Returns what became of their candidates."""

        def fates():
            sink = live.ask("get")["status"]["sinks"][0]
            return Counter(delivered=sink["delivered"], **sink["undelivered"])

        before = fates()
        live.sender.send(np.ones(frames))
        wait_until(lambda: fates().total() == live.sender.frames, "the sink's counts")
        return fates() - before

    first = network.subscriber(outlet, rcvhwm=1)
    stalled = publish(FLOOD)
    assert set(stalled) == {"delivered", "slow_subscriber"}
    first.read_until(lambda: first.statuses and first.statuses[-1]["sent"] == {"hit": FLOOD}, "the backlog")
    assert len(first.candidates) == stalled["delivered"]

    assert publish(FLOOD)["slow_subscriber"] > 0
    first.socket.close()
    wait_until(lambda: publish(1) == {"no_subscriber": 1}, "the sink to miss it")
    assert publish(100) == {"no_subscriber": 100}

    second = network.subscriber(outlet)
    second.read_message()
    returned_at = live.sender.frames
    assert publish(1) == {"delivered": 1}
    live.sender.end()
    assert second.read_to_end() == {"hit": returned_at + 1}
    assert second.seqs == times(second.candidates) == [returned_at]
    result = live.process.finish()
    delivered, undelivered = delivery(result)
    assert delivered + sum(undelivered.values()) == result.report["frames"]["processed"] == returned_at + 1


def test_oversized_subscription_is_counted_and_harms_no_other(sluice, network):
    address = network.address()
    process = sluice.start(publishing(sluice, address, 5, wait_for_subscribers=1))
    wordy = network.subscriber(address, topics=("x" * 5000,))
    process.wait_until(lambda: "a message was over 4 KiB" in process.stderr, "the warning")
    wordy.socket.close()
    assert network.subscriber(address).read_to_end() == {"hit": 5}
    assert process.finish().report["sinks"][0]["oversized_messages"] >= 1


def test_run_waits_for_subscribers_not_subscriptions(sluice, network):
    address = network.address()
    process = sluice.start(publishing(sluice, address, 500, wait_for_subscribers=2))
    first = network.subscriber(address, topics=("hit", "_status"))
    process.wait_until(lambda: "1 of 2 subscribers so far" in process.stderr, "the reminder")
    assert process.stdout == ""
    second = network.subscriber(address)
    for subscriber in (first, second):
        assert subscriber.read_to_end() == {"hit": 500}
        assert subscriber.seqs == list(range(500))
    assert delivery(process.finish()) == (500, {})


def test_topic_that_nobody_wants_is_counted(sluice, network):
    address = network.address()
    pipeline = publishing(sluice, address, 50, wait_for_subscribers=1)
    pipeline["stages"].append({**EVERY_FRAME, "name": "other", "input": "source"})
    subscriber = network.subscriber(address, topics=("hit",))
    process = sluice.start(pipeline)
    subscriber.read_until(lambda: len(subscriber.candidates) == 50, "the candidates")
    assert delivery(process.finish()) == (50, {"no_subscriber": 50})


def start_blocked(sluice, pipeline):
    """With the file sink first and one block, output shows that the ZeroMQ sink's turn has come."""
    pipeline["sinks"].reverse()
    process = sluice.start(pipeline, "--block", FLOOD)
    process.wait_for_lines(1)
    return process


def test_block_holds_the_run_for_a_slow_subscriber(sluice, network):
    address = network.address()
    pipeline = publishing(sluice, address, FLOOD, on_slow="block", queue=1)
    process = start_blocked(sluice, pipeline)
    assert process.popen.poll() is None

    subscriber = network.subscriber(address, rcvhwm=1)
    assert subscriber.read_to_end() == {"hit": FLOOD}
    assert subscriber.seqs == list(range(FLOOD))
    assert process.finish().report["sinks"][1]["delivered"] == FLOOD


def test_blocked_sink_tells_those_who_watch_its_status(sluice, network):
    address = network.address()
    slow, watcher = network.subscriber(address, topics=("hit",), rcvhwm=1), network.subscriber(address, ("_status",))
    process = sluice.start(publishing(sluice, address, FLOOD, on_slow="block", queue=1, wait_for_subscribers=2))
    watcher.read_until(lambda: watcher.statuses and watcher.statuses[-1].get("blocked"), "a heartbeat")
    sent = watcher.statuses[-1]["sent"]["hit"]
    slow.read_until(lambda: len(slow.candidates) >= sent, "what was sent by then")
    assert len(slow.candidates) == sent
    slow.read_until(lambda: len(slow.candidates) == FLOOD, "the rest")
    assert slow.seqs == list(range(FLOOD))
    assert delivery(process.finish()) == (FLOOD, {})


@pytest.mark.slow
def test_signal_ends_a_blocked_run(sluice, network):
    pipeline = publishing(sluice, network.address(), FLOOD, on_slow="block")
    process = start_blocked(sluice, pipeline)
    process.popen.terminate()
    result = process.finish()
    assert result.report["sinks"][1]["undelivered"] == {"no_subscriber": len(parse_lines(result.stdout))}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_sink_connects_over_tcp(sluice, network, host):
    subscriber = Subscriber(network.socket(zmq.SUB, subscribe=b""))
    address = f"tcp://{host}:{subscriber.socket.bind_to_random_port('tcp://127.0.0.1')}"
    sinks = [{"type": "zmq", "connect": address, "wait_for_subscribers": 1}]
    process = sluice.start({"source": sluice.source([1, 1]), "stages": [EVERY_FRAME], "sinks": sinks})
    assert subscriber.read_to_end() == {"hit": 2}
    assert delivery(process.finish()) == (2, {})

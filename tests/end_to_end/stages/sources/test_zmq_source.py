"""Frames received over ZeroMQ."""

import signal
from pathlib import Path

import numpy as np
import pytest
import zmq
from sockets import Sender
from support import EVERY_FRAME, times
from watched import Watched

RUNS = {"type": "threshold", "above": 0}


@pytest.fixture
def live(sluice, network):
    """Starts a pipeline on a series of int16, and returns it with a sender."""

    def start(*stages, shape=(), **keys):
        address = network.address()
        source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": shape, **keys}
        return sluice.start({"source": source, "stages": stages}, "--block", 4), network.sender(address)

    return start


def runs_in(result):
    return [(c["start"], c["width"]) for c in result.candidates]


def test_messages_join_into_one_stream(live):
    process, sender = live(RUNS)
    sender.send([0, 1])
    sender.send([1] * 9, first=2)
    sender.send([1, 0, 1])
    sender.end()
    result = process.finish()
    assert runs_in(result) == [(1, 11), (13, 1)]
    assert (result.report["gaps"], result.report["source_incidents"]) == (0, {})


def test_complex_samples_are_pairs(live):
    process, sender = live({"type": "intensity"}, EVERY_FRAME, complex=True)
    sender.send([3, 4, 0, -2])
    sender.end()
    assert [hit["value"] for hit in process.finish().candidates] == [25, 4]


def test_gap_is_counted_and_ends_runs(live):
    process, sender = live(RUNS)
    sender.send([1, 1], first=0)
    sender.send([1, 1, 1], first=10)
    sender.end()
    result = process.finish()
    assert runs_in(result) == [(0, 2), (10, 3)]
    assert result.report["frames"] == {"offered": 5, "processed": 5, "dropped": 0, "missing": 8}
    assert result.report["gaps"] == 1


def test_no_window_spans_a_gap(live):
    process, sender = live({"type": "window_sum", "size": {"time": 2}}, EVERY_FRAME)
    sender.send([1, 2], first=0)
    sender.send([4, 8], first=3)
    sender.end()
    assert [(c["index"]["time"], c["value"]) for c in process.finish().candidates] == [(1, 3), (4, 12)]


def test_stream_may_begin_at_any_frame(live):
    process, sender = live(RUNS)
    sender.send([0, 1], first=2**62)
    sender.end()
    result = process.finish()
    assert runs_in(result) == [(2**62 + 1, 1)]
    assert result.report["frames"]["missing"] == 0


def test_restarted_sender_is_taken_as_after_a_gap(live):
    process, sender = live(RUNS)
    sender.send([0, 0, 1], first=0)
    sender.send([1, 1], first=0)
    sender.end()
    result = process.finish()
    assert runs_in(result) == [(2, 1), (0, 2)]
    assert result.report["source_incidents"] == {"sender_restarts": 1}


def test_other_steps_back_are_counted_and_skipped(live):
    process, sender = live(EVERY_FRAME)
    for first, samples in [(0, [1, 2, 3]), (1, [99]), (2, [99, 99]), (3, [4])]:
        sender.send(samples, first=first)
    sender.end()
    result = process.finish()
    assert [c["value"] for c in result.candidates] == [1, 2, 3, 4]
    assert result.report["source_incidents"] == {"late_messages": 2}


def test_malformed_messages_are_counted_and_skipped(live):
    frame = np.int16([99, 99]).tobytes()
    headers = [b"", b"{", b"[0]", b"\xff", b"[" * 100000, b'{"event": [1, 2]}', b'{"timestamp": 5}']
    headers += [b'{"first": %s}' % first for first in (b"-1", b"1.5", b'"1"', b"null", b"18446744073709551615")]
    malformed = [[frame[:3]], [frame + frame[:2]], [b"{}", frame, frame], *([header, frame] for header in headers)]
    process, sender = live(EVERY_FRAME, shape=[2])
    sender.send([1, 0])
    for parts in malformed:
        sender.socket.send_multipart(parts)
    sender.send([0, 2])
    sender.end()
    result = process.finish()
    assert [c["value"] for c in result.candidates] == [1, 2]
    assert result.report["source_incidents"] == {"malformed_messages": len(malformed)}
    assert result.stderr.count("warning: skipping a malformed message") == 1


def test_candidates_repeat_the_labels_of_their_own_frames(live):
    process, sender = live(RUNS)
    samples = [0, 9] + [1] * 20 + [0]
    sender.send(samples, event=list(range(100, 123)), timestamp=[2**63 + n for n in range(23)])
    sender.send([5, 0])
    sender.send([7], event=[3])
    sender.end()
    labels = [(c.get("event"), c.get("timestamp")) for c in process.finish().candidates]
    assert labels == [(101, 2**63 + 1), (None, None), (3, None)]


@pytest.mark.parametrize(("socket", "peer"), [("pull", zmq.PUSH), ("sub", zmq.XPUB)])
def test_source_connects_over_tcp(sluice, network, socket, peer):
    sender = Sender(network.socket(peer))
    address = f"tcp://127.0.0.1:{sender.socket.bind_to_random_port('tcp://127.0.0.1')}"
    source = {"type": "zmq", "connect": address, "socket": socket, "dtype": "int16", "shape": []}
    process = sluice.start({"source": source, "stages": [EVERY_FRAME]})
    if socket == "sub":
        assert sender.socket.recv() == b"\x01"
    sender.send([0, 1, 1])
    sender.end()
    assert times(process.finish().candidates) == [1, 2]


def test_message_over_max_message_is_counted_and_skipped(live):
    process, sender = live(EVERY_FRAME, max_message=20)
    sender.send([1] * 10)
    sender.send([9] * 11)
    sender.send([9] * 5, first=10)
    sender.send([2])
    sender.end()
    result = process.finish()
    assert [c["value"] for c in result.candidates] == [1] * 10 + [2]
    assert result.report["source_incidents"] == {"oversized_messages": 2}


def test_max_message_must_hold_a_frame(sluice, network):
    source = {"type": "zmq", "bind": network.address(), "dtype": "int16", "shape": [8], "max_message": 15}
    assert "one frame has 16 bytes" in sluice.refusal({"source": source, "stages": [EVERY_FRAME]})


@pytest.mark.parametrize("transport", ["ipc", "tcp"])
@pytest.mark.parametrize(("end", "socket"), [("bind", "pull"), ("connect", "pull"), ("connect", "sub")])
def test_part_too_large_to_read_is_counted_and_the_stream_goes_on(sluice, network, transport, end, socket):
    sender = Sender(network.socket(zmq.PUSH) if socket == "pull" else network.socket(zmq.XPUB, xpub_verbose=True))
    address = network.address() if transport == "ipc" else network.free_port()
    (sender.socket.connect if end == "bind" else sender.socket.bind)(address)
    source = {"type": "zmq", end: address, "socket": socket, "dtype": "int16", "shape": [], "max_message": 100000}
    process = sluice.start({"source": source, "stages": [EVERY_FRAME]})

    def wait_for_subscription():
        while socket == "sub" and sender.socket.recv() != b"\x01":
            pass

    wait_for_subscription()
    sender.send([0] * 49999 + [1])
    sender.send(np.full(2**21, 9), first=50000)
    process.wait_until(lambda: "a message was over" in process.stderr, "the warning")
    wait_for_subscription()
    sender.send([2], first=50000 + 2**21)
    sender.end()
    result = process.finish()
    assert [c["value"] for c in result.candidates] == [1, 2]
    assert result.report["source_incidents"] == {"oversized_messages": 1}
    assert result.report["frames"]["missing"] == 2**21


def test_default_limit_holds_and_senders_that_leave_are_no_incident(sluice, network):
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": []}
    process = sluice.start({"source": source, "stages": [EVERY_FRAME]})
    for lines in (1, 2):
        sender = network.sender(address)
        sender.send([1])
        process.wait_for_lines(lines)
        sender.socket.close()
    network.sender(address).socket.send(bytes(65 << 20), copy=False)
    process.wait_until(lambda: "a message was over 64 MiB" in process.stderr, "the warning")
    process.popen.terminate()
    assert process.finish().report["source_incidents"] == {"oversized_messages": 1}


def test_signal_ends_a_quiet_source(live):
    process, sender = live(EVERY_FRAME)
    sender.send([1])
    process.wait_for_lines(1)
    process.popen.terminate()
    assert process.finish().report["frames"]["processed"] == 1


def test_signal_drains_the_messages_that_wait(sluice, network):
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": []}
    # Until a subscriber comes the source takes nothing, so all the messages wait in its queue.
    sinks = [{"type": "zmq", "bind": network.address(), "wait_for_subscribers": 1}]
    process = sluice.start({"source": source, "stages": [RUNS], "sinks": sinks}, "--block", 4)
    sender = network.sender(address)
    for _ in range(30):
        sender.send([0, 1])
    process.wait_until(lambda: "waiting on" in process.stderr, "the reminder that it waits")
    process.popen.send_signal(signal.SIGINT)
    report = process.finish().report
    assert (report["frames"]["processed"], report["candidates"], report["source_incidents"]) == (60, 30, {})


def send_numbers(sender, numbers):
    """A frame in each message, whose sample tells its number."""
    for first in numbers:
        sender.send([first % 1000 + 1], first=first)


def numbers_in(result):
    assert all(c["value"] == c["index"]["time"] % 1000 + 1 for c in result.candidates)
    return [(c.get("restarts", 0), c["index"]["time"]) for c in result.candidates]


def test_restart_at_any_number_loses_nothing(live):
    process, sender = live(EVERY_FRAME)
    send_numbers(sender, [50, 51, 7, 8, 52, 9, 20, 2, 3, 5, 6])
    sender.end()
    result = process.finish()
    assert numbers_in(result) == [(0, 50), (0, 51), (0, 52), (1, 2), (1, 3), (1, 5), (1, 6)]
    assert result.report["source_incidents"] == {"late_messages": 4, "sender_restarts": 1}
    assert result.report["frames"]["missing"] == 1


def test_restart_after_says_how_many_messages_show_a_restart(live):
    process, sender = live(EVERY_FRAME, restart_after=5)
    send_numbers(sender, [50, 1, 2, 3, 4, 51, *range(10, 15)])
    sender.end()
    assert numbers_in(process.finish()) == [(0, 50), (0, 51), *((1, n) for n in range(10, 15))]


def test_an_end_that_follows_a_step_back_shows_the_restart(live):
    process, sender = live(EVERY_FRAME)
    send_numbers(sender, [50, 7])
    sender.send([], first=8)
    assert numbers_in(process.finish()) == [(0, 50), (1, 7)]


def test_a_wild_number_costs_only_its_message(live):
    process, sender = live(EVERY_FRAME)
    send_numbers(sender, [0, 1, 10**15, 3, 4])
    sender.end()
    result = process.finish()
    assert numbers_in(result) == [(0, 0), (0, 1), (0, 3), (0, 4)]
    assert (result.report["source_incidents"], result.report["frames"]["missing"]) == ({"stray_messages": 1}, 1)


def test_a_leap_that_nothing_contradicts_is_believed_and_the_stream_may_still_come_back(live):
    process, sender = live(EVERY_FRAME)
    send_numbers(sender, [0, 10**15])
    process.wait_for_lines(2)
    send_numbers(sender, [2, 3, 4])
    sender.end()
    assert numbers_in(process.finish()) == [(0, 0), (0, 10**15), (1, 2), (1, 3), (1, 4)]


def test_sparse_numbers_are_all_searched(live):
    numbers = [5, 4000, 9000, 9001, 10**9, 10**12]
    process, sender = live(EVERY_FRAME)
    send_numbers(sender, numbers)
    sender.end()
    result = process.finish()
    assert (times(result.candidates), result.report["source_incidents"]) == (numbers, {})


@pytest.mark.parametrize(("key", "other"), [("dtype", "uint16"), ("shape", [1, 2]), ("complex", True)])
def test_frames_that_are_described_otherwise_are_skipped(live, key, other):
    own = {"dtype": "int16", "shape": [2], "complex": False}
    process, sender = live(EVERY_FRAME, shape=[2])
    sender.send([9, 9], **own | {key: other})
    sender.send([0, 1], **own)
    sender.end()
    result = process.finish()
    assert [c["value"] for c in result.candidates] == [1]
    assert result.report["source_incidents"] == {"malformed_messages": 1}
    assert f"its '{key}' is" in result.stderr


def test_a_run_fails_if_all_its_input_is_malformed(live):
    process, sender = live(EVERY_FRAME, shape=[2])
    sender.send([1, 2, 3])
    process.wait_until(lambda: "malformed" in process.stderr, "the warning")
    process.popen.terminate()
    assert "all input was skipped as malformed_messages" in process.finish(status=2).stderr


def test_health_shows_skipped_input_while_other_frames_flow(sluice, network):
    source = {"type": "zmq", "bind": network.address(), "dtype": "int16", "shape": []}
    run, sender = Watched(sluice, {"source": source, "stages": [EVERY_FRAME]}), network.sender(source["bind"])
    send_numbers(sender, [5, 6, 7, 6, 8])
    run.wait_for_health(503, "skipping input")
    assert "late_messages" in run.ask("/healthz").text


def test_an_end_that_connects_probes_a_silent_peer(sluice, network):
    sender = Sender(network.socket(zmq.PUSH))
    port = sender.socket.bind_to_random_port("tcp://127.0.0.1")
    source = {"type": "zmq", "connect": f"tcp://127.0.0.1:{port}", "dtype": "int16", "shape": []}
    process = sluice.start({"source": source, "stages": [EVERY_FRAME]})
    sender.send([1])
    process.wait_for_lines(1)

    def has_keepalive_timer():
        connections = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        return any(fields[2] == f"0100007F:{port:04X}" and fields[5].startswith("02:") for fields in connections)

    process.wait_until(has_keepalive_timer, "the kernel's timer")

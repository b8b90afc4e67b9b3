"""Frames received over UDP, with every fault that a network and a sender can add."""

import os
import signal
import socket

import numpy as np
import pytest
from datagrams import LOOPBACK, address_of, description, packet, queued_bytes, send_all, unused_port
from support import EVERY_FRAME, times

CELLS = 5
FRAMES = np.random.default_rng(1).integers(1, 30000, (240, CELLS)).astype("<i2")
EVERY_SAMPLE = {**EVERY_FRAME, "count": CELLS}
ONE_FRAME = 2 * CELLS


class Live:
    """A run on FRAMES' shape. Unless told otherwise it drops nothing."""

    def __init__(self, sluice, *options, stage=EVERY_SAMPLE, **keys):
        self.port = unused_port()
        usual = {"payload": ONE_FRAME, "reorder": 4, "reorder_timeout": "5ms", "on_overload": "hold"}
        source = {"type": "udp", "bind": address_of(self.port), "dtype": "int16", "shape": [CELLS], **usual, **keys}
        source = {key: value for key, value in source.items() if value is not None}
        self.process = sluice.start({"source": source, "stages": [stage]}, "--block", 7, *options)
        self.process.wait_until(lambda: queued_bytes(self.port) is not None, "its socket")

    def send(self, packets):
        send_all(self.port, packets)

    def send_while_stopped(self, packets):
        """It then finds them all at once, so no time-out depends on the machine's load."""
        self.process.popen.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.popen.pid, os.WUNTRACED)
        self.send(packets)
        self.process.popen.send_signal(signal.SIGCONT)

    def finish(self, packets):
        self.send_while_stopped(packets)
        return self.process.finish()


def whole(numbers):
    return [packet(number, FRAMES[number].tobytes()) for number in numbers]


def in_parts(frames):
    """Three to a frame, the last shorter."""
    return [FRAMES[frame].tobytes()[start : start + 4] for frame in frames for start in (0, 4, 8)]


@pytest.fixture
def check(sluice):
    """Compares a result with those frames' candidates from a file, and with its counts."""

    def check(result, frames, missing=0, **incidents):
        by_frame = {}
        for candidate in sluice.run({"source": sluice.source(FRAMES), "stages": [EVERY_SAMPLE]}).candidates:
            by_frame.setdefault(candidate["index"]["time"], []).append(candidate)
        frames, expected, numbering = list(frames), [], {}
        for previous, frame in zip([-1, *frames], frames, strict=False):
            if frame < previous:
                numbering = {"restarts": numbering.get("restarts", 0) + 1}
            expected += [candidate | numbering for candidate in by_frame[frame]]
        assert result.candidates == expected
        counts = {"offered": len(frames), "processed": len(frames), "dropped": 0, "missing": missing}
        assert result.report["frames"] == counts
        assert result.report["source_incidents"] == incidents

    return check


def without(numbers, *lost):
    return [number for number in numbers if number not in lost]


def test_lost_packets_are_gaps(sluice, check):
    came = without(range(38), 3, 10, 11, 12)
    result = Live(sluice).finish([*whole(came), *[packet(40)] * 2])
    check(result, came, missing=6, lost_packets=6)
    assert result.stderr.count("warning: packets were lost before frame 4") == 1


def test_a_gap_ends_runs(sluice):
    run = Live(sluice, stage={"type": "threshold", "above": 0}, shape=[], payload=4)
    ones = np.int16([1, 1]).tobytes()
    result = run.finish([packet(0, ones), packet(2, ones), packet(6, ones), packet(8)])
    assert [(c["start"], c["width"]) for c in result.candidates] == [(0, 4), (6, 2)]
    assert result.report["gaps"] == 1


def test_repeats_are_skipped(sluice, check):
    order = [0, 0, 1, 2, 1, 2, 4, 4, 3, *range(5, 40), 5, 35, 36, 37, 38, 40]
    result = Live(sluice).finish([*whole(order), packet(41)])
    check(result, range(41), repeated_packets=9, reordered_packets=1)


@pytest.mark.parametrize(("reorder", "late"), [(4, []), (3, [5]), (0, [5, 11])])
def test_reordering_is_undone_within_the_bound(sluice, check, reorder, late):
    order = [0, 1, 2, 3, 4, 6, 7, 8, 9, 5, 10, 12, 11, 13]
    result = Live(sluice, reorder=reorder).finish([*whole(order), packet(14)])
    counts = {"late_packets": len(late), "lost_packets": len(late), "reordered_packets": 2 - len(late)}
    check(result, without(range(14), *late), missing=len(late), **{key: n for key, n in counts.items() if n})


def test_late_packets_that_come_together_are_no_restart(sluice, check):
    late = [5, 6, 7, 8]
    result = Live(sluice).finish([*whole([*without(range(60), *late), *late, 60]), packet(61)])
    check(result, without(range(61), *late), missing=4, lost_packets=4, late_packets=4)


@pytest.mark.parametrize("first", [0, 100])
def test_stream_may_begin_anywhere_and_out_of_order(sluice, check, first):
    result = Live(sluice).finish([*whole(first + n for n in (2, 1, 0, 3, 4)), packet(first + 5)])
    check(result, range(first, first + 5), reordered_packets=2)


def test_a_hole_is_given_up_when_the_stream_goes_quiet(sluice, check):
    run = Live(sluice)
    run.send_while_stopped(whole([50, 52]))
    run.process.wait_for_lines(2 * CELLS)
    check(run.finish([*whole([51, 53]), packet(54)]), [50, 52, 53], missing=1, lost_packets=1, late_packets=1)


def test_packets_of_the_wrong_size_are_counted_by_cause(sluice, check):
    junk = np.full(4000, 32000, "<i2").tobytes()
    bad = [b"", b"1234567", packet(2**64 - 1, junk[:10]), packet(3, junk[:9]), packet(3, junk[:11]), packet(3, junk)]
    run = Live(sluice)
    run.send(whole([0]))
    run.process.wait_for_lines(CELLS)
    run.send_while_stopped([*whole([1, 2]), *bad, *whole(range(3, 9)), packet(9)])
    result = run.process.finish()
    check(result, range(9), malformed_packets=3, short_packets=1, oversized_packets=2)
    assert "where 'payload' allows 10" in result.stderr


@pytest.mark.parametrize("position", [0, 20])
def test_wild_numbers_cost_nothing_else(sluice, check, position):
    first, junk = 100, np.full(CELLS, 32000, "<i2").tobytes()
    packets = whole(range(first, first + 40))
    packets[position:position] = [packet(2**40, junk), packet(2**40 + 1, junk), packet(2**50), packet(7, junk)]
    check(Live(sluice).finish([*packets, packet(first + 40)]), range(first, first + 40), stray_packets=4)


def test_of_two_packets_with_one_number_the_first_counts(sluice):
    packets = [*whole([0, 1]), packet(9, FRAMES[99].tobytes()), *whole(range(2, 12)), packet(12)]
    result = Live(sluice, stage=EVERY_FRAME).finish(packets)
    assert [c["value"] for c in result.candidates] == list(FRAMES[[*range(9), 99, 10, 11]].max(axis=1))
    assert result.report["source_incidents"]["repeated_packets"] == 1


def test_stream_comes_back_after_wild_numbers_that_were_believed(sluice):
    wild = [packet(2**40 + n, bytes(ONE_FRAME)) for n in range(8)]
    result = Live(sluice, stage=EVERY_FRAME).finish([*whole(range(10)), *wild, *whole(range(10, 50)), packet(50)])
    assert times(result.candidates) == list(range(50))
    assert result.report["source_incidents"]["sender_restarts"] == 1


def test_a_long_loss_is_believed(sluice, check):
    came = [*range(5), *range(200, 210)]
    check(Live(sluice).finish([*whole(came), *[packet(300)] * 2]), came, missing=285, lost_packets=285)


@pytest.mark.parametrize("before", [5, 100])
def test_sender_restarts(sluice, check, before):
    frames = [*range(before), *range(30)]
    check(Live(sluice).finish([*whole(frames), packet(30)]), frames, sender_restarts=1)


def test_narrow_counter_wraps_and_restarts(sluice):
    def numbered(number):
        return bytes([number % 256]) + np.int16([number + 1] * CELLS).tobytes()

    run = Live(sluice, stage=EVERY_FRAME, header={"bytes": 1, "width": 1})
    numbers = [*range(240, 255), 256, 255, *range(258, 420)]
    result = run.finish([*map(numbered, [*numbers, *range(5)]), bytes([5])])
    assert [(c["index"]["time"], c["value"]) for c in result.candidates] == [
        (number, number + 1) for number in [*sorted(numbers), *range(5)]
    ]
    assert result.report["source_incidents"] == {"lost_packets": 1, "reordered_packets": 1, "sender_restarts": 1}


@pytest.mark.parametrize("order", ["big", "little"])
def test_header_layout(sluice, check, order):
    def numbered(number, samples=b""):
        return b"\xff" * 5 + number.to_bytes(3, order) + b"\xff" * 4 + samples

    run = Live(sluice, header={"bytes": 12, "offset": 5, "width": 3, "order": order})
    check(run.finish([*(numbered(n, FRAMES[n].tobytes()) for n in range(9)), numbered(9)]), range(9))


def test_packets_counted_in_frames_may_differ_in_size(sluice, check):
    edges = [(0, 9), (9, 10), (19, 22), (10, 12), (22, 31)]
    packets = [packet(first, FRAMES[first:end].tobytes()) for first, end in edges]
    result = Live(sluice, payload=99).finish([*packets, packet(31)])
    check(result, [*range(12), *range(19, 31)], missing=7, lost_packets=1, reordered_packets=1)


def test_counted_packets_of_several_frames(sluice, check):
    sizes = {0: 3, 1: 3, 3: 1, 4: 3, 5: 2}
    packets = [packet(n, FRAMES[3 * n : 3 * n + size].tobytes()) for n, size in sizes.items()]
    result = Live(sluice, payload=30, header={"counts": "packets"}).finish([*packets, packet(6)])
    check(result, [*range(6), 9, *range(12, 17)], missing=5, lost_packets=1, short_packets=1)


@pytest.mark.parametrize("header", [{}, {"width": 6, "part_offset": 6}])
def test_a_frame_that_lacks_a_part_is_missing(sluice, check, header):
    def numbered(number, samples=b""):
        return packet((number // 3 << 16) + number % 3 if header else number, samples)

    parts = in_parts(range(20))
    order = [*range(1, 9), 10, 9, *without(range(11, 59), 15, 19, 23, 30, 31, 32, 40)]
    packets = [numbered(n, parts[n]) for n in order]
    packets[30:30] = [numbered(40, b"123"), numbered(41, b"123")]
    result = Live(sluice, payload=4, header=header).finish([*packets, numbered(60)])
    counts = {"lost_packets": 8, "reordered_packets": 1, "short_packets": 1, "oversized_packets": 1}
    check(result, without(range(1, 19), 5, 6, 7, 10, 13), missing=6, incomplete_frames=6, **counts)


def test_a_block_may_leave_while_a_frame_is_half_built(sluice, check):
    packets = [packet(n, part) for n, part in enumerate(in_parts(range(10)))]
    run = Live(sluice, payload=4)
    for frame in range(9):
        run.send(packets[3 * frame + 1 if frame else 0 : 3 * frame + 4])
        run.process.wait_for_lines((frame + 1) * CELLS)
    check(run.finish([*packets[28:], packet(30)]), range(10))


def test_packets_that_the_kernel_joins(sluice, check):
    udp_segment = 103
    run = Live(sluice)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        try:
            sender.setsockopt(socket.SOL_UDP, udp_segment, 8 + ONE_FRAME)
        except OSError:
            sender = None  # the system cannot join them, so they go singly
        for first in range(0, 60, 20):
            packets = whole(range(first, first + 20))
            sender.sendto(b"".join(packets), (LOOPBACK, run.port)) if sender else run.send(packets)
            run.process.wait_for_lines((first + 20) * CELLS)
    check(run.finish([packet(60)]), range(60))


def test_the_kernels_drops_are_reported(sluice):
    run = Live(sluice, stage=EVERY_FRAME, buffer=4096)
    run.send_while_stopped(packet(n, FRAMES[0].tobytes()) for n in range(1000))
    run.process.wait_until(lambda: run.process.stdout and queued_bytes(run.port) == 0, "an empty buffer")
    result = run.finish([packet(1000)] * 2)
    kept, incidents = result.report["frames"]["processed"], result.report["source_incidents"]
    assert times(result.candidates) == list(range(kept))
    assert result.report["frames"]["missing"] == incidents["lost_packets"] == 1000 - kept > 0
    if kernel_tells_of_drops():
        assert incidents["kernel_drops"] == 1000 - kept
        assert "raise 'buffer'" in result.stderr


def kernel_tells_of_drops():
    so_rxq_ovfl = 40
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.setsockopt(socket.SOL_SOCKET, so_rxq_ovfl, 1)
            return probe.getsockopt(socket.SOL_SOCKET, so_rxq_ovfl) == 1
        except OSError:
            return False


def test_a_trigger_that_falls_behind_drops_the_newest(sluice):
    port = unused_port()
    source = {"type": "udp", "bind": address_of(port), "dtype": "int16", "shape": [CELLS], "payload": 10 * ONE_FRAME}
    process = sluice.start({"source": source, "stages": [EVERY_FRAME], "run": {"slots": 2, "block": 1}})
    process.wait_until(lambda: queued_bytes(port) is not None, "its socket")
    send_all(port, [*(packet(n, FRAMES[n : n + 10].tobytes()) for n in range(0, 240, 10)), packet(240)])
    result = process.finish()
    assert result.report["frames"]["offered"] == 240
    assert result.report["overload"]["policy"] == "drop_newest"
    assert len(result.candidates) == result.report["frames"]["processed"]
    assert all(c["value"] == FRAMES[c["index"]["time"]].max() for c in result.candidates)


def test_silence_ends_the_stream_and_the_end_packet_need_not(sluice, check):
    run = Live(sluice, idle_timeout="100ms", end_packet=False)
    run.send_while_stopped([*whole([0]), packet(1), *whole([1, 3])])
    check(run.process.finish(), [0, 1, 3], missing=1, lost_packets=1, empty_packets=1)


def test_signal_drains_the_socket_and_the_packets_held(sluice, check):
    run = Live(sluice, reorder_timeout="100s")
    run.send(whole([0, 1, 3]))
    run.process.wait_for_lines(2 * CELLS)
    assert run.process.stdout.count("\n") == 2 * CELLS
    run.process.popen.send_signal(signal.SIGINT)
    check(run.process.finish(), [0, 1, 3], missing=1, lost_packets=1)


def pipeline_with(**keys):
    source = {"type": "udp", "bind": address_of(unused_port()), "dtype": "uint16", "shape": [78, 64], **keys}
    return {"source": source, "stages": [EVERY_FRAME]}


def test_port_in_use_is_refused(sluice):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind((LOOPBACK, 0))
        address = address_of(taken.getsockname()[1])
        assert f"cannot bind {address}: Address already in use" in sluice.refusal(pipeline_with(bind=address))


@pytest.mark.parametrize(
    ("keys", "status", "message"),
    [
        *(({"bind": bad}, 2, "not an address") for bad in ("udp://127.0.0.1", "127.0.0.1:70000", "tcp://127.0.0.1:1")),
        ({"header": {"bytes": 4}}, 2, "does not fit a header of 4 bytes"),
        ({"header": {"widht": 4}}, 2, "did you mean 'width'"),
        ({"header": {"counts": "frames"}}, 2, "needs 'part_offset'"),
        ({"header": {"part_offset": 6}}, 2, "overlaps"),
        ({"header": {"width": 4, "part_offset": 4, "part_width": 1}, "payload": 10}, 2, "more than 'part_width'"),
        ({"header": {"width": 1}, "reorder": 64}, 2, "more than 63"),
        ({"header": {"width": 1}, "shape": []}, 2, "wraps too soon"),
        ({"payload": 65500, "shape": []}, 2, "exceed the 65507"),
        ({"header": {"width": 2}, "payload": 4000}, 0, "wraps within a frame"),
        ({"buffer": 10**9}, 0, "raise net.core.rmem_max"),
    ],
)
def test_settings_are_checked(sluice, keys, status, message):
    assert message in sluice("check", sluice.pipeline_file(pipeline_with(**keys)), "--device=cpu", status=status).stderr


def test_a_few_old_packets_are_no_restart(sluice, check):
    packets = whole([*range(200), 100, 101, 102, *range(200, 220)])
    check(Live(sluice).finish([*packets, packet(220)]), range(220), repeated_packets=3)


def test_a_restart_at_any_number_leaves_nothing_missing(sluice, check):
    frames = [*range(200, 230), *range(100, 130)]
    check(Live(sluice).finish([*whole(frames), packet(130)]), frames, sender_restarts=1)


@pytest.mark.parametrize("policy", ["drop_newest", "drop_oldest"])
def test_a_ring_that_is_only_just_full_drops_nothing(sluice, policy):
    port = unused_port()
    source = {"type": "udp", "bind": address_of(port), "dtype": "int16", "shape": [CELLS], "on_overload": policy}
    stages = [{"type": "drill", "delay": "100 ms"}, EVERY_FRAME]
    process = sluice.start({"source": source, "stages": stages, "run": {"block": 1, "slots": 4}})
    process.wait_until(lambda: queued_bytes(port) is not None, "its socket")
    send_all(port, whole(range(4)))
    process.wait_for_lines(4)
    send_all(port, [*whole([4]), packet(5)])
    assert times(process.finish().candidates) == list(range(5))


def test_packets_are_skipped_while_they_are_described_as_other_frames(sluice, check):
    packets = [description("uint16", [CELLS]), *whole([8, 9]), description("int16", [CELLS]), *whole(range(4))]
    result = Live(sluice).finish([*packets, packet(4)])
    check(result, range(4), malformed_packets=3)
    assert 'its \'dtype\' is "uint16", and the source\'s is "int16"' in result.stderr


@pytest.mark.slow
def test_a_sender_that_describes_nothing_is_heard_after_one_that_did_not_fit(sluice):
    run = Live(sluice, stage=EVERY_FRAME)
    run.send([description("int8", [CELLS])])
    run.process.wait_until(lambda: run.send(whole([0])) or run.process.stdout, "a frame to be searched")


def test_a_run_fails_if_all_its_packets_are_skipped(sluice):
    run = Live(sluice, idle_timeout="50ms")
    run.send([packet(0, b"odd")])
    assert "all input was skipped as short_packets" in run.process.finish(status=2).stderr


def test_a_counter_that_wraps_within_a_frame_is_not_joined_on_a_guess(sluice, check):
    packets = [n.to_bytes(2, "big") + part for n, part in enumerate([*in_parts(range(100, 104)), b""], 300)]
    keys = {"payload": 4, "header": {"bytes": 2, "width": 2}}
    run = Live(sluice, **keys)
    run.send_while_stopped(packets)
    assert "set 'unwrapped: true'" in run.process.finish(status=2).stderr
    check(Live(sluice, unwrapped=True, **keys).finish(packets), range(100, 104))

"""`sluice send`, into Sluice's own sources and into ordinary sockets."""

import json
import signal
import socket
import time

import numpy as np
import pytest
import zmq
from datagrams import LOOPBACK, address_of, description, packet, queued_bytes, unused_port
from support import EVERY_FRAME, PATIENCE, PIPELINES, times, wavedump_bytes
from telescope_files import sigproc

SPECTRA = np.random.default_rng(2).integers(0, 4, (50, 8)).astype("u1")
EVERY_SAMPLE = {**EVERY_FRAME, "above": -1, "count": 8}


def found(result):
    return [(*c["index"].values(), c["value"]) for c in result.candidates]


@pytest.fixture
def plain_udp():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind((LOOPBACK, 0))
        receiver.settimeout(PATIENCE)
        yield receiver, address_of(receiver.getsockname()[1])


def next_packet(receiver):
    """Skips those that are numbered past 2^62, as the wire format asks."""
    while int.from_bytes((datagram := receiver.recv(99))[:8], "big") > 2**62:
        pass
    return datagram


def start_receiver(sluice, address, stage=EVERY_SAMPLE, **keys):
    udp = {"type": "udp", "on_overload": "hold"}
    source = {
        **(udp if address.startswith("udp") else {"type": "zmq"}),
        "bind": address,
        "dtype": "uint8",
        "shape": [8],
    }
    source = {key: value for key, value in (source | keys).items() if value is not None}
    return sluice.start({"source": source, "stages": [stage]})


def test_events_over_udp_give_the_jets_of_the_file(sluice):
    towers = np.random.default_rng(3).integers(0, 4, (12, 78, 64)).astype("u2")
    towers[::3, 30, 63] = 400
    name, port = sluice.write("towers.npy", towers), unused_port()
    # The sender starts first, and waits.
    sender = sluice.spawn("send", name, address_of(port), "--rate", "500")
    options = ("--set", f"source.bind={address_of(port)}", "--set", "source.on_overload=hold")
    live = sluice.run(PIPELINES / "udp.yaml", *options)
    assert live.stdout == sluice.run(PIPELINES / "udp.yaml", "--input", name).stdout
    assert (times(live.candidates), live.report["source_incidents"]) == ([0, 3, 6, 9], {})
    said = sender.finish().stderr
    assert "{type: udp, dtype: uint16, shape: [78, 64]}" in said
    assert "sent 12 frames in 96 packets" in said


@pytest.mark.parametrize(
    ("keys", "left_out"),
    [
        (None, []),
        ({"payload": 60}, []),
        ({"payload": 3}, []),
        ({"payload": 3, "header": {"bytes": 6, "width": 4, "order": "little", "part_offset": 4}}, []),
        ({"payload": 24, "header": {"counts": "packets", "offset": 6, "width": 2}}, [31, 32]),
    ],
)
def test_packed_files_arrive_unpacked_with_their_gaps(sluice, network, keys, left_out):
    for name, first, end in [("a.fil", 0, 20), ("b.fil", 31, 50)]:
        sluice.write(name, sigproc(SPECTRA[first:end], nbits=2, tsamp=1.0, tstart=60000 + first / 86400))
    address = network.address() if keys is None else address_of(unused_port())
    receiver = start_receiver(sluice, address, **keys or {})
    options = [f"--{key}={json.dumps(value)}" for key, value in (keys or {}).items()]
    said = sluice("send", "a.fil", address, "--set", "path=[a.fil, b.fil]", *options).stderr
    result = receiver.finish()
    from_files = sluice.run({"source": {"type": "file", "path": ["a.fil", "b.fil"]}, "stages": [EVERY_SAMPLE]})
    assert found(result) == [sample for sample in found(from_files) if sample[0] not in left_out]
    assert (result.report["frames"]["missing"], result.report["gaps"]) == (11 + len(left_out), 1)
    assert f"sent {39 - len(left_out)} frames" in said
    assert ("left out 2 frames" in said) == bool(left_out)


def test_udp_wire_format_with_repeats(sluice, plain_udp):
    receiver, address = plain_udp
    name = sluice.write("data.raw", b"abcdefg")
    options = ["--set=dtype=uint8", "--set=shape=[]", "--payload=4", "--header={counts: packets}", "--repeat=2"]
    sluice("send", name, address, *options)
    expected = [packet(0, b"abcd"), packet(1, b"efga"), packet(2, b"bcde"), packet(3, b"fg"), packet(4), packet(4)]
    assert receiver.recv(99) == description("uint8", [])
    assert [next_packet(receiver) for _ in expected] == expected


@pytest.mark.parametrize("rate", ["100Hz", "0.8kB/s", "realtime"])
def test_it_is_never_ahead_of_its_rate(sluice, plain_udp, rate):
    receiver, address = plain_udp
    name = sluice.write("a.fil", sigproc(SPECTRA[:21], tsamp=0.01))
    start = time.monotonic()
    sender = sluice.spawn("send", name, address, "--rate", rate, "--payload", 8, "--no-end")
    for frame in range(21):
        assert next_packet(receiver) == packet(frame, SPECTRA[frame].tobytes())
        assert time.monotonic() - start > 0.01 * frame
    sender.finish()


def test_a_header_with_no_number_to_spare_gets_no_description(sluice, plain_udp):
    receiver, address = plain_udp
    sluice("send", sluice.write("a.npy", SPECTRA[:1]), address, "--header={bytes: 4, width: 4}")
    assert receiver.recv(99) == bytes(4) + SPECTRA[0].tobytes()


@pytest.mark.parametrize("udp", [True, False])
@pytest.mark.parametrize("keys", [{"dtype": "int8"}, {"shape": [4]}, {"shape": [3]}])
def test_a_source_of_other_frames_searches_none_and_fails(sluice, network, udp, keys):
    address = address_of(unused_port()) if udp else network.address()
    receiver = start_receiver(sluice, address, **keys)
    sluice("send", sluice.write("a.npy", SPECTRA), address)
    result = receiver.finish(status=2)
    assert (result.stdout, result.report["frames"]["offered"]) == ("", 0)
    assert f"its '{next(iter(keys))}' is" in result.stderr


def test_labels_travel_over_zeromq(sluice, network):
    name = sluice.write("wave.dat", wavedump_bytes(SPECTRA[:5].astype("<u2") + 1, first_event=7))
    address = network.address()
    receiver = start_receiver(sluice, address, EVERY_FRAME, dtype="uint16")
    assert "5 frames in 3 messages" in sluice("send", name, address, "--payload=32").stderr
    assert [(c["event"], c["timestamp"]) for c in receiver.finish().candidates] == [(n, 1000 * n) for n in range(7, 12)]


def test_it_binds_and_publishes_for_a_source_that_subscribes(sluice, network):
    address = network.address()
    receiver = start_receiver(sluice, address, bind=None, connect=address, socket="sub")
    sluice("send", sluice.write("a.npy", SPECTRA), address, "--bind", "--publish")
    assert len(receiver.finish().candidates) == SPECTRA.size


@pytest.mark.parametrize("udp", [True, False])
def test_a_stream_left_open_takes_a_second_sender(sluice, network, udp):
    address, name = address_of(unused_port()) if udp else network.address(), sluice.write("a.npy", SPECTRA + 1)
    receiver = start_receiver(sluice, address, EVERY_FRAME)
    sluice("send", name, address, "--no-end")
    receiver.wait_for_lines(50)
    sluice("send", name, address, "--payload=80")
    result = receiver.finish()
    assert (times(result.candidates), result.report["source_incidents"]) == (2 * [*range(50)], {"sender_restarts": 1})


@pytest.mark.parametrize("udp", [True, False])
def test_a_signal_ends_the_stream_after_what_was_sent(sluice, network, udp):
    address = address_of(unused_port()) if udp else network.address()
    receiver = start_receiver(sluice, address, EVERY_FRAME)
    sender = sluice.spawn("send", sluice.write("a.npy", SPECTRA + 1), address, "--repeat=forever", "--rate=1kHz")
    receiver.wait_for_lines(120)
    sender.popen.send_signal(signal.SIGINT)
    said, result = sender.finish().stderr, receiver.finish()
    assert times(result.candidates) == list(range(len(result.candidates)))
    assert f"sent {len(result.candidates):,} frames" in said


@pytest.mark.parametrize(("udp", "cause"), [(True, "nothing listens there"), (False, "no receiver has connected")])
def test_it_gives_up_on_an_absent_receiver(sluice, network, udp, cause):
    port = unused_port()
    assert queued_bytes(port) is None
    address = address_of(port) if udp else network.address()
    assert cause in sluice("send", sluice.write("a.npy", SPECTRA), address, "--wait=50ms", status=1).stderr


def test_it_says_why_it_waits_on_a_stalled_receiver_and_a_signal_ends_that(sluice, network):
    address = network.address()
    network.socket(zmq.PULL, rcvhwm=1).bind(address)
    sender = sluice.spawn("send", sluice.write("a.npy", np.zeros((8, 2**18), "u1")), address, "--wait=100s")
    sender.wait_until(lambda: "takes nothing" in sender.stderr, "the reason")
    sender.popen.send_signal(signal.SIGINT)
    assert "stopped before the receiver took" in sender.finish().stderr


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--rate=fast", "such as 40kHz"),
        ("--rate=realtime", "how long a frame lasts"),
        ("--repeat=0", "1 or more"),
        ("--payload=0", "1 or more"),
        ("--header={bytes: 2}", "does not fit"),
        ("--bind", "is for tcp://"),
    ],
)
def test_bad_options_are_refused(sluice, plain_udp, option, message):
    assert message in sluice("send", sluice.write("a.npy", SPECTRA), plain_udp[1], option, status=2).stderr

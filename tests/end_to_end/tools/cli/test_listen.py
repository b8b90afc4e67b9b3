"""`sluice listen`."""

import json

import pytest
import zmq
from support import EVERY_FRAME


@pytest.fixture
def listening(sluice, network):
    """Starts a listener, and returns it with the socket that it has subscribed to."""

    def start(*options):
        address = network.address()
        publisher = network.socket(zmq.XPUB)
        publisher.bind(address)
        listener = sluice.spawn("listen", address, *options)
        assert publisher.recv() == b"\x01"
        return listener, publisher

    return start


def publish(publisher, topic, *seqs):
    lines = "".join(f'{{"stage":"{topic}","value":1e999,"seq":{seq}}}\n' for seq in seqs)
    publisher.send_multipart([topic.encode(), lines.encode()])


def end(publisher, **sent):
    publisher.send_multipart([b"_status", json.dumps({"event": "end", "sent": sent}).encode()])


def test_what_it_prints_equals_the_file_sink(sluice, network):
    address = network.address()
    sinks = [{"type": "zmq", "connect": address, "wait_for_subscribers": 1}, {"type": "file", "path": "written"}]
    listener = sluice.spawn("listen", address, "--bind")
    sluice.run({"source": sluice.source(range(1001)), "stages": [EVERY_FRAME], "sinks": sinks})
    heard = listener.finish()
    assert heard.stderr == "received 1,000 candidates, missed 0\n"
    assert "the same 1,000" in sluice("diff", "written", sluice.write("heard", heard.stdout)).stdout


def test_gaps_are_reported_for_each_topic_up_to_the_end(listening):
    listener, publisher = listening()
    publish(publisher, "jet", 0, 1)
    publish(publisher, "tau", 0)
    publish(publisher, "jet", 5)
    end(publisher, jet=6, tau=3)
    result = listener.finish()
    assert [c["seq"] for c in result.candidates] == [0, 1, 0, 5]
    assert result.stderr.splitlines() == [
        "warning: gap in 'jet': missed 3 candidates (seq 2 to 4)",
        "warning: gap in 'tau': missed 2 candidates (seq 1 to 2)",
        "received 4 candidates, missed 5",
    ]


def test_follow_outlasts_runs_until_a_signal(listening):
    listener, publisher = listening("--follow")
    publish(publisher, "jet", 0, 1)
    end(publisher, jet=2)
    publish(publisher, "jet", 0, 1)
    publish(publisher, "jet", 0)
    listener.wait_for_lines(5)
    listener.popen.terminate()
    assert listener.finish().stderr.splitlines() == [
        "warning: 'jet' went back to seq 0: its publisher restarted",
        "received 5 candidates, missed 0",
    ]


def test_changes_are_shown_and_missed_ones_reported(listening):
    listener, publisher = listening()
    for status in (b'{"event":"pause","frame":7}\n', b'{"event":"end","sent":{},"changes":3}\n'):
        publisher.send_multipart([b"_status", status])
    assert listener.finish().stderr.splitlines()[:2] == [
        'change: {"event":"pause","frame":7}',
        "warning: missed 2 changes to the run",
    ]


def test_it_outlasts_an_oversized_message(listening):
    listener, publisher = listening()
    publisher.send_multipart([b"jet", bytes(17 << 20)])
    assert [publisher.recv(), publisher.recv()] == [b"\x00", b"\x01"]
    publish(publisher, "jet", 0)
    end(publisher, jet=1)
    result = listener.finish()
    assert len(result.candidates) == 1
    assert result.stderr.endswith("oversized_messages: 1\n")


def test_foreign_messages_do_not_stop_it(listening):
    listener, publisher = listening()
    for parts in ([b"alone"], [b"_status", b"{"], [b"_status", b'{"event": 1, "sent": [null]}']):
        publisher.send_multipart(parts)
    publish(publisher, "jet", 0)
    end(publisher, jet=1)
    result = listener.finish()
    assert len(result.candidates) == 1
    assert "skipping a message of 1 part" in result.stderr

"""`sluice control` and its protocol: who may ask, what is answered, and what mistakes lead to."""

import json
import socket

import pytest
import zmq
import zmq.auth
from sockets import Live, client_keys, make_keys
from support import EVERY_FRAME, wait_until


@pytest.fixture
def live(sluice, network):
    return Live(sluice, network, [EVERY_FRAME])


def endless(**run):
    return {"source": {"type": "simulate", "rate": 100}, "stages": [{**EVERY_FRAME, "above": 99}], "run": run}


def test_commands_print_json(sluice, live):
    def control(*arguments):
        return json.loads(sluice("control", live.address, *arguments).stdout)

    live.process_all([1, 2, 3])
    everything = control("get")
    assert (everything["status"]["state"], everything["status"]["frames"]["processed"]) == ("running", 3)
    assert everything["settings"]["stages"][0].items() >= (EVERY_FRAME | {"count": 1, "each": None}).items()
    assert everything["settings"]["source"]["queue"] == 64
    assert "hit.above" in everything["changeable"]
    assert "hit.count" not in everything["changeable"]

    assert control("set", "hit.above=2.5").items() >= {"event": "set", "frame": 3}.items()
    assert [control("get", name) for name in ("hit.above", "hit.span", "run.wait")] == [2.5, 1, "adaptive"]
    assert (control("pause")["event"], control("get")["status"]["state"]) == ("pause", "paused")
    assert control("resume")["event"] == "resume"
    assert control("stop") == {"event": "stop"}
    assert live.process.finish().report["frames"]["processed"] == 3


def test_rejected_requests_exit_2(sluice, live):
    for arguments, cause in [
        (["halt"], "unknown command 'halt'"),
        (["get", "hit.abov"], "did you mean 'above'"),
        (["get", "hat.above"], "did you mean 'hit'"),
        (["get", "hit.above.x"], "hit.above has no keys inside it"),
        (["set"], "one or more NAME.KEY=VALUE"),
        (["set", "hit.above=x"], "expected a number"),
        (["stop", "now"], "'now' is more than stop takes"),
        (["stop", "--frames", 1], "are for dump"),
        (["dump", "--first=-1"], "expected a whole number"),
        (["dump"], "dump"),
        (["get", "--timeout", "soon"], "expected a time"),
    ]:
        result = sluice("control", live.address, *arguments, status=2)
        assert cause in result.stderr
        assert result.stdout == ""
    live.process_all([1])
    assert live.finish().report["changes"] == []


def test_silence_exits_1(sluice, network):
    for timeout in ("0.05", "50ms"):
        assert "within 50 ms" in sluice("control", network.address(), "get", "--timeout", timeout, status=1).stderr


def test_malformed_requests_are_answered(live):
    requests = [
        {"command": 1},
        {"command": "stop", "now": True},
        {"command": "get", "setting": 1},
        {"command": "dump", "first": -1},
        {"command": "set"},
        *({"command": "set", "settings": bad} for bad in ([], "hit.above=1", [1], ["hit"], ["hit.above=1"] * 1000)),
        {"command": "set", "settings": ["hit.above=1 #\nforged log line"]},
        {"command": "set", "settings": ["hit" + ".a" * 100000 + "=1"]},
        {"command": "set", "settings": ["hit.above=" + "[" * 100000]},
    ]
    nested = b'{"command": "set", "settings": %s}' % (b"[" * 100000 + b"]" * 100000)
    texts = [b"", b"stop", b"\xff", b"[]", nested, *(json.dumps(request).encode() for request in requests)]
    for parts in [*([text] for text in texts), [b'{"command": "stop"}'] * 2]:
        live.control.send_multipart(parts)
        reply = live.control.recv_json()
        assert (reply["ok"], list(reply)) == (False, ["ok", "error"])
    live.process_all([1])
    assert live.finish().report["changes"] == []


def test_clients_that_vanish_or_never_read_do_no_harm(live, network):
    live.process_all([1])
    deaf = network.socket(zmq.DEALER, rcvhwm=1)
    deaf.connect(live.address)
    for _ in range(200):
        deaf.send_json({"command": "get"})
    vanishing = network.socket(zmq.REQ, linger=60000)
    vanishing.connect(live.address)
    vanishing.send_json({"command": "set", "settings": ["hit.above=5"]})
    vanishing.close()
    wait_until(lambda: live.ask("get", setting="hit.above") == 5, "the change")

    wordy = network.socket(zmq.REQ)
    wordy.connect(live.address)
    wordy.send(b'{"command": "stop"}' + b" " * 2**21)
    wait_until(lambda: live.ask("get")["control_incidents"] == {"oversized_messages": 1}, "the count")
    live.process_all([5, 6])
    assert [hit["value"] for hit in live.finish().candidates] == [1, 6]


def test_get_and_stop_work_while_a_change_waits(sluice, network):
    sinks = [{"type": "zmq", "bind": network.address(), "wait_for_subscribers": 1}]
    live = Live(sluice, network, [EVERY_FRAME], sinks=sinks)
    client = network.socket(zmq.DEALER)
    client.connect(live.address)
    for request in ({"command": "set", "settings": ["hit.above=5"]}, {"command": "get"}, {"command": "stop"}):
        client.send_json(request)
    replies = [client.recv_json() for _ in range(3)]
    assert {"ok": True, "result": {"event": "stop"}} in replies
    live.process.finish()


def start_on_tcp(sluice, **run):
    process = sluice.start(endless(**run), "--control", "tcp://127.0.0.1:*")
    process.wait_until(lambda: "control is on" in process.stderr, "its address")
    return process, process.stderr.split("control is on ")[1].split()[0]


def test_only_listed_keys_may_control(sluice):
    make_keys(sluice, "server", "friend", "stranger")
    process, address = start_on_tcp(sluice, control_key="server.key_secret", control_clients=["friend.key"])
    for options, cause in [
        (client_keys("stranger"), "this key is not among those it allows"),
        (client_keys("friend", server="stranger"), "the server key is not its own"),
        ((), "it needs a key"),
    ]:
        assert cause in sluice("control", address, "stop", *options, status=2).stderr
    shown = sluice("control", address, "get", *client_keys("friend")).stdout
    assert json.loads(shown)["control_incidents"]["refused_connections"] >= 3
    assert zmq.auth.load_certificate(sluice.folder / "server.key_secret")[1].decode() not in shown
    sluice("control", address, "stop", *client_keys("friend"))
    assert process.finish().stderr.count("refused a connection") == 1


def test_http_request_cannot_pass_for_a_client(sluice):
    """In ZeroMQ's oldest protocol a part is a length, a flag and the bytes, and the first is the peer's name."""
    process, address = start_on_tcp(sluice)
    request = b'{"command": "pause"}'
    head = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".ljust(1 + ord("P"))
    with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as browser:
        browser.sendall(head + bytes([len(request) + 1, 0]) + request)
        process.wait_until(lambda: "refused a connection" in process.stderr, "the refusal")
    sluice("control", address, "stop")
    assert process.finish().report["changes"] == []


def test_ipc_socket_is_its_owners_alone(sluice, network):
    live = Live(sluice, network, [EVERY_FRAME], umask=0)
    live.ask("get")
    assert (network.folder / live.address.rpartition("/")[2]).stat().st_mode & 0o077 == 0


def test_control_beyond_loopback_needs_keys(sluice):
    def check(host, keys="", status=0):
        text = (
            f"source: {{type: simulate}}\nstages: [{json.dumps(EVERY_FRAME)}]\nrun:\n  control: 'tcp://{host}:5556'\n"
        )
        return sluice("check", sluice.pipeline_file(text + keys), "--device", "cpu", status=status).stderr

    for host in ("0.0.0.0", "*", "[::]", "lo", "eth0", "daq.example", "192.0.2.1", "127.0.0.1.example", "0"):
        assert "pipeline.yaml:4: error: control: " in (message := check(host, status=2))
        assert "needs 'control_key' and 'control_clients'" in message
    for host in ("127.0.0.1", "127.8.0.1", "[::1]", "localhost"):
        check(host)
    make_keys(sluice, "server", "friend")
    own, clients = "  control_key: server.key_secret\n", "  control_clients: [friend.key]\n"
    assert "this needs 'control_clients'" in check("0.0.0.0", own, status=2)
    assert "this needs 'control_key'" in check("0.0.0.0", clients, status=2)
    check("0.0.0.0", own + clients)


def test_port_in_use_refuses_the_run_and_spares_its_outputs(sluice):
    sluice.write("earlier", "precious")
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"tcp://127.0.0.1:{holder.getsockname()[1]}"
        message = sluice.refusal(endless(control=address), "--output", "earlier", "--overwrite")
    assert f"pipeline.yaml:1: error: cannot bind {address}: Address already in use" in message
    assert (sluice.folder / "earlier").read_text() == "precious"

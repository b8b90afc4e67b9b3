"""`sluice keygen`, and data sockets that admit only the keys that they list."""

import numpy as np
import pytest
import zmq
import zmq.auth
from sockets import Sender, client_keys, curve_options, make_keys
from support import EVERY_FRAME, times


@pytest.fixture(autouse=True)
def _keys(sluice):
    make_keys(sluice, "server", "friend", "stranger")


SERVER = {"key": "server.key_secret", "clients": ["friend.key"]}


def with_sink(sluice, **keys):
    return {"source": sluice.source([1, 1]), "stages": [EVERY_FRAME], "sinks": [{"type": "zmq", **keys}]}


def with_source(**keys):
    return {"source": {"type": "zmq", "dtype": "int16", "shape": [], **keys}, "stages": [EVERY_FRAME]}


def test_keygen_writes_a_private_pair_that_pyzmq_loads(sluice):
    result = sluice("keygen", "shift", umask=0)
    public, secret = zmq.auth.load_certificate(sluice.folder / "shift.key_secret")
    assert zmq.curve_public(secret) == public
    assert zmq.auth.load_certificate(sluice.folder / "shift.key") == (public, None)
    assert (sluice.folder / "shift.key_secret").stat().st_mode & 0o777 == 0o600
    assert secret.decode() not in result.stdout + result.stderr


@pytest.mark.parametrize("existing", ["shift.key", "shift.key_secret"])
def test_keygen_never_overwrites(sluice, existing):
    sluice.write(existing, "precious")
    assert f"cannot write '{existing}': File exists" in sluice("keygen", "shift", status=2).stderr
    assert {path.name: path.read_text() for path in sluice.folder.glob("shift.*")} == {existing: "precious"}


def test_sink_publishes_only_to_listed_keys(sluice, network):
    address = network.address()
    process = sluice.start(with_sink(sluice, bind=address, wait_for_subscribers=1, **SERVER))
    for options, cause in [
        (client_keys("stranger"), "this key is not among those it allows"),
        (client_keys("friend", server="stranger"), "the server key is not its own"),
        ((), "it needs a key"),
    ]:
        refused = sluice("listen", address, *options, status=2)
        assert cause in refused.stderr
        assert refused.stdout == ""
    assert times(sluice("listen", address, *client_keys("friend")).candidates) == [0, 1]

    result = process.finish()
    assert result.report["sinks"][0]["refused_connections"] >= 3
    assert result.stderr.count("refused a connection") == 1
    assert zmq.auth.load_certificate(sluice.folder / "stranger.key")[0].decode() in result.stderr
    secret = zmq.auth.load_certificate(sluice.folder / "server.key_secret")[1].decode()
    assert secret not in result.stderr + str(result.report)


def test_source_takes_frames_only_from_listed_keys(sluice, network):
    zmq.auth.create_certificates(sluice.folder, "python")
    address = network.address()
    process = sluice.start(with_source(bind=address, key="server.key_secret", clients=["friend.key", "python.key"]))
    network.sender(address, **curve_options(sluice, "stranger")).socket.send(b"\x63\x00")
    process.wait_until(lambda: "is not among those allowed" in process.stderr, "the refusal")
    sender = network.sender(address, **curve_options(sluice, "python"))
    sender.send([7])
    sender.end()
    result = process.finish()
    assert [hit["value"] for hit in result.candidates] == [7]
    assert result.report["source_incidents"] == {"refused_connections": 1}


def test_sink_connects_to_a_listener_that_lists_it(sluice, network):
    address = network.address()
    listener = sluice.spawn("listen", address, "--bind", "--key", "server.key_secret", "--client", "friend.key")
    keys = {"connect": address, "server_key": "server.key", "wait_for_subscribers": 1}
    stranger = sluice.start(with_sink(sluice, key="stranger.key_secret", **keys))
    stranger.wait_until(lambda: "this key is not among those it allows" in stranger.stderr, "the refusal")
    stranger.popen.terminate()
    assert stranger.finish().report["sinks"][0]["delivered"] == 0
    sluice.run(with_sink(sluice, key="friend.key_secret", **keys))
    heard = listener.finish()
    assert times(heard.candidates) == [0, 1]
    assert "refused_connections" in heard.stderr


def test_source_connects_with_keys(sluice, network):
    address = network.address()
    secret = zmq.auth.load_certificate(sluice.folder / "server.key_secret")[1]
    sender = Sender(network.socket(zmq.PUSH, curve_secretkey=secret, curve_server=True))
    sender.socket.bind(address)
    process = sluice.start(with_source(connect=address, key="friend.key_secret", server_key="server.key"))
    sender.send([0, 1])
    sender.end()
    assert times(process.finish().candidates) == [1]


def test_a_secret_that_a_group_can_read_draws_a_warning_and_one_that_all_can_is_refused(sluice, network):
    pipeline = sluice.pipeline_file(with_sink(sluice, bind=network.address(), **SERVER))
    assert "warning" not in sluice("check", pipeline).stderr
    (sluice.folder / "server.key_secret").chmod(0o640)
    assert "other users can read the secret key in 'server.key_secret'" in sluice("check", pipeline).stderr
    (sluice.folder / "server.key_secret").chmod(0o604)
    assert "every user can read the secret key" in sluice("check", pipeline, status=2).stderr


def test_mistaken_keys_are_refused_without_showing_secrets(sluice, network):
    text = (sluice.folder / "server.key_secret").read_text()
    public, secret = (key.decode() for key in zmq.auth.load_certificate(sluice.folder / "server.key_secret"))
    for keys, cause in [
        ({"key": "server.key_secret"}, "this needs 'clients'"),
        ({**SERVER, "clients": []}, "this needs 'clients'"),
        ({"clients": ["friend.key"]}, "this needs 'key'"),
        ({**SERVER, "server_key": "friend.key"}, "the end that binds takes 'clients' instead"),
        ({**SERVER, "key": "absent"}, "cannot read 'absent'"),
        ({**SERVER, "key": "server.key"}, "holds no secret key"),
        ({**SERVER, "clients": ["server.key_secret"]}, "holds a secret key"),
        ({**SERVER, "key": sluice.write("bare", secret)}, "is not a key file"),
        ({**SERVER, "key": sluice.write("short", text.replace(secret, secret[:-1]))}, "is not 40 letters"),
        ({**SERVER, "key": sluice.write("odd", text.replace(public, "0" * 40))}, "are not a pair"),
        ({**SERVER, "key": sluice.write("twice", text * 2)}, "more than one public-key"),
    ]:
        message = sluice.refusal(with_sink(sluice, bind=network.address(), **keys))
        assert "pipeline.yaml:1:" in message
        assert cause in message
        assert secret[:-1] not in message


def test_no_output_replaces_a_key(sluice, network):
    pipeline = with_source(bind=network.address(), **SERVER)
    assert "would destroy an input" in sluice.refusal(pipeline, "--output", "server.key_secret")


def test_send_reaches_a_source_only_with_a_listed_key(sluice, network):
    address = network.free_port()
    source = {"type": "zmq", "bind": address, "dtype": "int64", "shape": []}
    source |= {"key": "server.key_secret", "clients": ["friend.key"]}
    process = sluice.start({"source": source, "stages": [EVERY_FRAME]})
    name = sluice.write("a.npy", np.array([0, 7]))
    assert "refused" in sluice("send", name, address, "--wait=1s", *client_keys("stranger"), status=1).stderr
    assert "tcp://" in sluice("send", name, address.replace("tcp", "udp"), *client_keys("friend"), status=2).stderr
    sluice("send", name, address, *client_keys("friend"))
    assert [hit["value"] for hit in process.finish().candidates] == [7]

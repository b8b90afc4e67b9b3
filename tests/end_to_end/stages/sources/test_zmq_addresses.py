"""Addresses that are mistaken, taken, or would cost a file."""

import socket

import pytest
from support import EVERY_FRAME


def with_sink(sluice, **keys):
    return {"source": sluice.source([1]), "stages": [EVERY_FRAME], "sinks": [{"type": "zmq", **keys}]}


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1:5555",
        "tcp://127.0.0.1",
        "tcp://127.0.0.1:70000",
        "tcp://127.0.0.1:5555.5",
        "tcp://127.0.0.1:5e3",
        "ipc://",
    ],
)
def test_mistaken_address(sluice, address):
    pipeline = sluice.pipeline_file(with_sink(sluice, bind=address))
    assert f"'{address}' is not an address" in sluice("check", pipeline, status=2).stderr


def test_exactly_one_of_bind_and_connect(sluice, network):
    for keys in ({}, {"bind": network.address(), "connect": network.address()}):
        assert "exactly one of 'bind' and 'connect'" in sluice.refusal(with_sink(sluice, **keys))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_port_in_use(sluice, host):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"tcp://{host}:{holder.getsockname()[1]}"
        assert f"cannot bind {address}: Address already in use" in sluice.refusal(with_sink(sluice, bind=address))


def test_binding_never_deletes_a_file(sluice):
    address = "ipc://" + sluice.write("notes", "precious")
    source = {"type": "zmq", "bind": address, "dtype": "int8", "shape": []}
    assert "would delete the file" in sluice.refusal(with_sink(sluice, bind=address))
    assert "would delete the file" in sluice.refusal({"source": source, "stages": [EVERY_FRAME]})
    assert "would delete the file" in sluice("listen", address, "--bind", status=2).stderr
    assert (sluice.folder / "notes").read_text() == "precious"


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["stream", "datagram"])
def test_socket_is_taken_over_only_once_it_is_abandoned(sluice, network, kind):
    address = network.address()
    with socket.socket(socket.AF_UNIX, kind) as holder:
        holder.bind(address.removeprefix("ipc://"))
        if kind == socket.SOCK_STREAM:
            holder.listen()
        assert "Address already in use" in sluice.refusal(with_sink(sluice, bind=address))
    assert sluice.run(with_sink(sluice, bind=address)).report["sinks"][0]["destination"] == address

"""Ordinary ZeroMQ peers, which know nothing of Sluice but its wire format."""

import itertools
import json
from socket import create_server

import numpy as np
import zmq
import zmq.auth
from support import PATIENCE, parse_lines, wait_until


class Network:
    def __init__(self, folder):
        self.folder = folder
        self._numbers = itertools.count()
        self._context = zmq.Context()
        self._sockets = []

    def address(self):
        return f"ipc://{self.folder}/{next(self._numbers)}"

    def free_port(self):
        with create_server(("127.0.0.1", 0)) as holder:
            return f"tcp://127.0.0.1:{holder.getsockname()[1]}"

    def socket(self, kind, **options):
        socket = self._context.socket(kind)
        self._sockets.append(socket)
        usual = {"linger": 0, "rcvtimeo": 1000 * PATIENCE, "sndtimeo": 1000 * PATIENCE, "reconnect_ivl": 5}
        for name, value in (usual | options).items():
            setattr(socket, name, value)
        return socket

    def sender(self, address, dtype="int16", **options):
        socket = self.socket(zmq.PUSH, **options)
        socket.connect(address)
        return Sender(socket, dtype)

    def subscriber(self, address, topics=("",), **options):
        socket = self.socket(zmq.SUB, **options)
        for topic in topics:
            socket.subscribe(topic)
        socket.connect(address)
        return Subscriber(socket)

    def close(self):
        self._context.destroy(linger=0)


class Sender:
    def __init__(self, socket, dtype="int16"):
        self.socket = socket
        self.dtype = dtype
        self.frames = 0

    def send(self, samples, **header):
        data = np.asarray(samples, self.dtype).tobytes()
        self.frames += len(samples)
        self.socket.send_multipart([json.dumps(header).encode(), data] if header else [data])

    def end(self):
        self.socket.send(b"")


class Subscriber:
    def __init__(self, socket):
        self.socket = socket
        self.candidates = []
        self.statuses = []

    def read_message(self):
        topic, text = self.socket.recv_multipart()
        lines = parse_lines(text.decode())
        if topic == b"_status":
            self.statuses += lines
        else:
            assert {line["stage"] for line in lines} == {topic.decode()}
            self.candidates += lines

    def read_until(self, condition, what):
        # Heartbeats keep the socket's own time-out from ever expiring.
        def met():
            while not condition() and self.socket.poll(20):
                self.read_message()
            return condition()

        wait_until(met, what)

    def read_to_end(self):
        """Returns the end message's counts."""
        self.read_until(lambda: self.statuses and self.statuses[-1]["event"] == "end", "the end message")
        return self.statuses[-1]["sent"]

    @property
    def seqs(self):
        return [candidate["seq"] for candidate in self.candidates]


class Live:
    """A run with a control socket, fed over ZeroMQ unless its source has a type. By default a series of int16."""

    def __init__(self, sluice, network, stages, source=None, sinks=(), run=None, plugins=(), **settings):
        self.address = network.address()
        source = source or {}
        if "type" not in source:
            source = {"type": "zmq", "bind": network.address(), "dtype": "int16", "shape": [], **source}
            self.sender = network.sender(source["bind"], source["dtype"])
        pipeline = {"source": source, "stages": stages, "sinks": sinks, "run": {"control": self.address, **(run or {})}}
        self.process = sluice.start(pipeline | ({"plugins": plugins} if plugins else {}), **settings)
        self.control = network.socket(zmq.REQ)
        self.control.connect(self.address)

    def _reply(self, command, keys):
        self.control.send_json({"command": command, **keys})
        self.process.wait_until(lambda: self.control.poll(20), f"the reply to {command}")
        return self.control.recv_json()

    def ask(self, command, **keys):
        reply = self._reply(command, keys)
        assert reply["ok"], reply
        return reply["result"]

    def refusal(self, command, **keys):
        reply = self._reply(command, keys)
        assert not reply["ok"], keys
        return reply["error"]

    def frames(self):
        return self.ask("get")["status"]["frames"]

    def process_all(self, samples):
        """Sends them, and waits until every frame so far is processed or dropped."""

        def done():
            frames = self.frames()
            return frames["processed"] + frames["dropped"] == self.sender.frames

        self.sender.send(samples)
        wait_until(done, "the frames")

    def finish(self):
        self.sender.end()
        return self.process.finish()


def make_keys(sluice, *names):
    for name in names:
        sluice("keygen", name)


def client_keys(name, server="server"):
    """For the command line."""
    return "--key", f"{name}.key_secret", "--server-key", f"{server}.key"


def curve_options(sluice, name):
    """For a socket that connects to the holder of server.key."""
    public, secret = zmq.auth.load_certificate(sluice.folder / f"{name}.key_secret")
    server = zmq.auth.load_certificate(sluice.folder / "server.key")[0]
    return {"curve_publickey": public, "curve_secretkey": secret, "curve_serverkey": server}

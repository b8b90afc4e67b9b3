"""Ordinary ZeroMQ peers, which know nothing of Sluice but its wire format."""

import itertools
import json

import numpy as np
import zmq
from support import PATIENCE, parse_lines, wait_until


class Network:
    def __init__(self, folder):
        self.folder = folder
        self._numbers = itertools.count()
        self._context = zmq.Context()
        self._sockets = []

    def address(self):
        return f"ipc://{self.folder}/{next(self._numbers)}"

    def socket(self, kind, **options):
        socket = self._context.socket(kind)
        self._sockets.append(socket)
        usual = {"linger": 0, "rcvtimeo": 1000 * PATIENCE, "sndtimeo": 1000 * PATIENCE, "reconnect_ivl": 5}
        for name, value in (usual | options).items():
            setattr(socket, name, value)
        return socket

    def sender(self, address):
        socket = self.socket(zmq.PUSH)
        socket.connect(address)
        return Sender(socket)

    def subscriber(self, address, topics=("",), **options):
        socket = self.socket(zmq.SUB, **options)
        for topic in topics:
            socket.subscribe(topic)
        socket.connect(address)
        return Subscriber(socket)

    def close(self):
        self._context.destroy(linger=0)


class Sender:
    def __init__(self, socket):
        self.socket = socket

    def send(self, samples, **header):
        data = np.asarray(samples, "<i2").tobytes()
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

"""An ordinary UDP sender on loopback, which knows nothing of Sluice but its wire format."""

import json
import socket
from pathlib import Path

LOOPBACK = "127.0.0.1"


def unused_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def address_of(port):
    return f"udp://{LOOPBACK}:{port}"


def queued_bytes(port):
    """What waits in the kernel for the socket on this port, or None if there is none."""
    for line in Path("/proc/net/udp").read_text().splitlines()[1:]:
        fields = line.split()
        if fields[1] == f"0100007F:{port:04X}":
            return int(fields[4].split(":")[1], 16)
    return None


def packet(number, samples=b""):
    return number.to_bytes(8, "big") + bytes(samples)


def description(dtype, shape):
    text = json.dumps({"dtype": dtype, "shape": shape, "complex": False}, separators=(",", ":"))
    return packet(2**64 - 1, text.encode())


def send_all(port, packets):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for datagram in packets:
            sender.sendto(datagram, (LOOPBACK, port))

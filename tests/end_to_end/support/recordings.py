"""Reads a recording as docs/recording.md describes it, with nothing of Sluice's."""

import ctypes
import json
import struct
from dataclasses import dataclass

HEADER = struct.Struct("<QIIQQQQQQQQQ")
MARKER = 0x445243455218D3A7
DESCRIPTION, FRAMES, CHANGE, END, OBSERVATION = 1, 2, 3, 4, 5


@dataclass
class Record:
    offset: int
    end: int
    kind: int
    restarts: int
    first: int
    frames: int
    arrival_ns: int
    payload: bytes

    @property
    def content(self):
        return json.loads(self.payload)


def read_records(path, kind=None):
    """Those that are whole."""
    data = path.read_bytes()
    assert data[:16] == b"\x89SLUICE\n" + struct.pack("<Q", 1)
    records, at = [], 16
    while at + HEADER.size <= len(data):
        marker, own_kind, _, restarts, first, frames, arrival, _, _, size, _, _ = HEADER.unpack_from(data, at)
        assert marker == MARKER
        start = at + HEADER.size
        if start + size > len(data):
            break
        end = start + size + -size % 8
        records.append(Record(at, end, own_kind, restarts, first, frames, arrival, data[start : start + size]))
        at = end
    return [record for record in records if kind in (None, record.kind)]


def flip_byte(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def checksum(data, seed=0):
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.restype = ctypes.c_uint64
    return xxh3(data, ctypes.c_size_t(len(data)), ctypes.c_uint64(seed))


def rewrite_pipeline(path, **sections):
    """Leaves a recording with no frames, whose pipeline has these sections too."""
    description = read_records(path, DESCRIPTION)[0].content
    description["pipeline"] |= sections
    text = json.dumps(description).encode()
    header = HEADER.pack(MARKER, DESCRIPTION, *[0] * 7, len(text), checksum(text), 0)[:-8]
    header += struct.pack("<Q", checksum(header, seed=16))
    path.write_bytes(path.read_bytes()[:16] + header + text + bytes(-len(text) % 8))

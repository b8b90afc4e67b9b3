"""Writes the telescope formats, from their descriptions alone."""

import struct

import numpy as np

SIGPROC = {"data_type": 1, "fch1": 1500.0, "foff": -2.0, "tsamp": 0.001, "tstart": 60000.5}


def pack(codes, bits, high_first=False):
    """Codes of under a byte, in order."""
    per_byte = 8 // bits
    flat = np.ravel(codes).astype(np.uint8) & (2**bits - 1)
    shifts = np.arange(per_byte)[:: -1 if high_first else 1] * bits
    return (np.pad(flat, (0, -flat.size % per_byte)).reshape(-1, per_byte) << shifts).sum(1).astype(np.uint8).tobytes()


def sigproc_value(value):
    if isinstance(value, str):
        return struct.pack("<i", len(value)) + value.encode()
    return value if isinstance(value, bytes) else struct.pack("<i" if isinstance(value, int) else "<d", value)


def sigproc(samples, frequencies=(), **keys):
    """Samples are [time, channel] or [time, plane, channel]. A key set to None is left out."""
    shape = {"nchans": samples.shape[-1], "nifs": samples.shape[1] if samples.ndim == 3 else 1}
    keys = SIGPROC | shape | {"nbits": 8 * samples.itemsize} | keys
    items = [item for pair in keys.items() if pair[1] is not None for item in pair]
    if len(frequencies):
        items += ["FREQUENCY_START", *(item for one in frequencies for item in ("fchannel", one)), "FREQUENCY_END"]
    header = b"".join(map(sigproc_value, ["HEADER_START", *items, "HEADER_END"]))
    return header + (pack(samples, keys["nbits"]) if keys["nbits"] in (1, 2, 4) else samples.tobytes())

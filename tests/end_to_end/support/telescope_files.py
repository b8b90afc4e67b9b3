"""Writes the telescope formats, from their descriptions alone."""

import json
import struct

import numpy as np

SIGPROC = {"data_type": 1, "fch1": 1500.0, "foff": -2.0, "tsamp": 0.001, "tstart": 60000.5}
FITS_LETTERS = {"u1": "B", "i2": "I", "i4": "J", "i8": "K", "f4": "E", "f8": "D", "S1": "A", "c8": "C", "c16": "M"}


def pack(codes, bits, high_first=False):
    """Codes of under a byte, in order."""
    per_byte = 8 // bits
    flat = np.ravel(codes).astype(np.uint8) & (2**bits - 1)
    shifts = np.arange(per_byte)[:: -1 if high_first else 1] * bits
    return (np.pad(flat, (0, -flat.size % per_byte)).reshape(-1, per_byte) << shifts).sum(1).astype(np.uint8).tobytes()


def sigproc_value(value):
    if isinstance(value, str):
        return struct.pack("<i", len(value.encode())) + value.encode()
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


def dada(payload, **keys):
    keys = {"HEADER": "DADA", "HDR_SIZE": 4096, "UTC_START": "2023-02-25-12:00:00", "TSAMP": 1000, "NBIT": 8} | keys
    lines = "".join(f"{key:<12} {value}  # a comment\n" for key, value in keys.items() if value is not None)
    return lines.encode().ljust(keys["HDR_SIZE"] or 4096, b"\0") + payload.tobytes()


def cards(keys):
    def text(value):
        return "T".rjust(20) if value is True else f"'{value:<8}'" if isinstance(value, str) else f"{value:>20}".upper()

    lines = [f"{key:<8}= {text(value)}" for key, value in keys.items() if value is not None]
    return "".join(line.ljust(80) for line in [*lines, "END"]).encode()


def guppi_block(samples, **keys):
    """Samples are [time, pol, channel, part]. PKTIDX counts packets of 4 frames."""
    _, pols, channels, _ = samples.shape
    bits = keys.get("NBITS", 8 * samples.itemsize)
    stored = samples.transpose((0, 2, 1, 3) if keys.get("PKTFMT") == "SIMPLE" else (2, 0, 1, 3))
    payload = pack(stored, bits, high_first=True) if bits < 8 else stored.tobytes()
    shape = {"OBSNCHAN": channels, "NPOL": pols**2, "NBITS": bits, "BLOCSIZE": len(payload)}
    clock = {"TBIN": 0.001, "STT_IMJD": 60000, "STT_SMJD": 43200, "PKTIDX": 0, "PKTSIZE": pols * channels * bits}
    header = cards(shape | clock | {"OBSFREQ": 1400.0, "CHAN_BW": -2.0} | keys)
    return b"".join(part + bytes(-len(part) % 512 if keys.get("DIRECTIO") else 0) for part in (header, payload))


def vdif_frame(codes, bits, number, thread=0, second=100, invalid=False, legacy=False, khz=0):
    """Codes are [time, channel] or [time, channel, part]. The epoch is the start of 2023."""
    payload = pack(codes, bits) if bits < 8 else codes.astype(f"<u{bits // 8}").tobytes()
    words = [
        invalid << 31 | legacy << 30 | second,
        46 << 24 | number,
        (codes.shape[1].bit_length() - 1) << 24 | (len(payload) + (16 if legacy else 32)) // 8,
        (codes.ndim == 3) << 31 | (bits - 1) << 26 | thread << 16,
        *([] if legacy else [bool(khz) << 24 | khz, 0, 0, 0]),
    ]
    return np.array(words, "<u4").tobytes() + payload


def psrfits(rows, bits=8, primary=(), columns=(), **keys):
    """Rows are [row, time, pol, channel]. Each of the columns is [row, value], or None to leave it out."""
    count, spectra, pols, channels = rows.shape
    if bits < 8:
        data = np.frombuffer(pack(rows, bits, high_first=True), np.uint8)
    else:
        data = rows.view(np.uint8) if bits == 8 else rows
    columns = {
        "OFFS_SUB": (np.arange(count)[:, None] + 0.5) * spectra * 0.001,
        "DAT_FREQ": np.tile(1500 - 2 * np.arange(channels, dtype=np.float32), (count, 1)),
        "DATA": data.reshape(count, -1),
    } | dict(columns)
    columns = {name: values for name, values in columns.items() if values is not None}
    table = np.hstack([values.astype(values.dtype.newbyteorder(">")).view(np.uint8) for values in columns.values()])
    head = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": table.shape[1], "NAXIS2": count}
    head |= {"PCOUNT": 0, "GCOUNT": 1, "TFIELDS": len(columns)}
    for number, (name, values) in enumerate(columns.items(), 1):
        letter = FITS_LETTERS[values.dtype.str[1:]]
        head |= {f"TTYPE{number}": name, f"TFORM{number}": f"{values.shape[1]}{letter}"}
    head |= {"EXTNAME": "SUBINT", "NPOL": pols, "NCHAN": channels, "NSBLK": spectra, "NBITS": bits, "TBIN": 0.001}
    first = {"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "OBS_MODE": "SEARCH", "STT_IMJD": 60000, "STT_SMJD": 43200}
    parts = [(cards(first | dict(primary)), b" "), (cards(head | keys), b" "), (table.tobytes(), b"\0")]
    return b"".join(part + fill * (-len(part) % 2880) for part, fill in parts)


def sigmf_meta(datatype, captures=({},), **keys):
    """Keys are given without their "core:"."""

    def core(values):
        return {f"core:{key}": value for key, value in values.items() if value is not None}

    keys = {"datatype": datatype, "sample_rate": 1000} | keys
    return json.dumps({"global": core(keys), "captures": list(map(core, captures)), "annotations": []}, indent=1)


def scaled_file(bits=8, signed=False, shape=(3, 4, 2, 40), places=None, zero=0.5, seed=1, **keys):
    """Returns the file, and its values as [time, pol, channel]. `places` numbers its rows in time."""
    random = np.random.default_rng(seed)
    count, spectra, pols, channels = shape
    low = -(2 ** (bits - 1)) if signed else 0
    dtype = "f4" if bits == 32 else f"{'i' if signed else 'u'}{max(bits // 8, 1)}"
    rows = random.integers(low, low + 2**bits, shape).astype(dtype)
    scales, offsets = random.random((2, count, 1, pols, channels), np.float32)
    weights = random.random((count, 1, 1, channels), np.float32)
    values = ((rows.astype(np.float32) - np.float32(zero)) * scales + offsets) * weights
    columns = {"DAT_SCL": scales, "DAT_OFFS": offsets, "DAT_WTS": weights}
    columns = {name: column.reshape(count, -1) for name, column in columns.items()}
    columns["OFFS_SUB"] = (np.array(places or range(count))[:, None] + 0.5) * spectra * 0.001
    content = psrfits(rows, bits, columns=columns, ZERO_OFF=zero, SIGNINT=int(signed), **keys)
    return content, values.reshape(-1, pols, channels)

"""Writes WaveDump's text files and CoMPASS's records."""

import struct


def wavedump_text(records, first_event=0, more=""):
    """As support.wavedump_bytes."""
    return "".join(
        f"Record Length: {len(record)}\nBoardID: 31\nChannel: 2\nEvent Number: {event}\nPattern: 0x0000\n"
        f"Trigger Time Stamp: {1000 * event}\nDC offset (DAC): 0x3333\n{more}" + "".join(f"{one}\n" for one in record)
        for event, record in enumerate(records, first_event)
    )


def compass_record(word, channel, picoseconds, samples=(), board=0, energy=0, flags=0x4000):
    parts = [struct.pack("<HHQ", board, channel, picoseconds)]
    for bit, form, value in [(1, "<H", energy), (2, "<d", energy / 4), (4, "<H", energy // 2)]:
        parts += [struct.pack(form, value)] if word & bit else []
    parts.append(struct.pack("<I", flags))
    if word & 8:
        parts.append(struct.pack(f"<BI{len(samples)}H", 1, len(samples), *samples))
    return b"".join(parts)

"""PSRDADA rings that a test makes, and writes to through the observatory's own library."""

import ctypes
import secrets
import subprocess

import numpy as np
from support import PATIENCE, wait_until
from telescope_files import dada

POINTER, COUNT = ctypes.c_void_p, ctypes.c_uint64


class Unit(ctypes.Structure):
    _fields_ = (("log", POINTER), ("data", POINTER), ("headers", POINTER))


class Ring:
    def __init__(self, buffer_bytes=4096, buffers=8, readers=1):
        self._library = ctypes.CDLL("libpsrdada.so")
        self._unit = None
        self.buffer_bytes = buffer_bytes
        self.key = f"{0x10000000 + 2 * secrets.randbits(28):x}"
        self._manage("-b", buffer_bytes, "-n", buffers, "-r", readers)
        self._exists = True

    def _manage(self, *options):
        subprocess.run(
            ["dada_db", "-k", self.key, *map(str, options)], check=True, capture_output=True, timeout=PATIENCE
        )

    def _call(self, name, *arguments, gives=ctypes.c_int):
        function = getattr(self._library, name)
        function.restype = gives
        return function(*arguments)

    def source(self, **keys):
        return {"type": "dada", "key": self.key, **keys}

    def begin(self, **keys):
        """Writes an observation's header."""
        if self._unit is None:
            log = self._call("multilog_open", b"test", 0, gives=POINTER)
            self._unit = self._call("dada_hdu_create", POINTER(log), gives=ctypes.POINTER(Unit))
            self._call("dada_hdu_set_key", self._unit, int(self.key, 16))
            assert self._call("dada_hdu_connect", self._unit) == 0
        assert self._call("dada_hdu_lock_write", self._unit) == 0
        headers, text = POINTER(self._unit.contents.headers), dada(np.zeros(0), **keys)
        ctypes.memmove(self._call("ipcbuf_get_next_write", headers, gives=POINTER), text, len(text))
        assert self._call("ipcbuf_mark_filled", headers, COUNT(len(text))) == 0

    def write(self, samples):
        """The library would wait for ever for a reader that has died, so this waits for room first."""
        data, ring = samples.tobytes(), POINTER(self._unit.contents.data)
        room = self._call("ipcbuf_get_nbufs", ring, gives=COUNT) - 2
        for start in range(0, len(data), self.buffer_bytes):
            wait_until(lambda: self.full_buffers() < room, "room in the ring")
            piece = data[start : start + self.buffer_bytes]
            assert self._call("ipcio_write", ring, piece, COUNT(len(piece))) == len(piece)

    def end(self):
        assert self._call("dada_hdu_unlock_write", self._unit) == 0

    def observe(self, samples, **keys):
        self.begin(**keys)
        self.write(samples)
        self.end()

    def full_buffers(self):
        return self._call("ipcbuf_get_nfull", POINTER(self._unit.contents.data), gives=COUNT)

    def destroy(self):
        if self._exists:
            self._manage("-d")
        self._exists = False

"""Data as callers have it: files, or arrays of any library."""

import os
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._errors import InputError


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


Path = str | os.PathLike[str]
Paths = Path | Sequence[Path]
Array = ArrayLike | SupportsDLPack
Data = Paths | Array

_HOST_DEVICES = (1, 3)  # DLPack's numbers for ordinary and for page-locked memory


def paths_in(data: Any) -> list[str]:
    """None, unless it names files."""
    listed = data if isinstance(data, list | tuple) else [data]
    return [os.fspath(path) for path in listed] if all(isinstance(path, str | os.PathLike) for path in listed) else []


def borrow(data: Any) -> _native.Array:
    """An array on the GPU is never copied, and one on the host only if its layout or its type demands it."""
    if isinstance(data, _native.Array):
        return data
    if hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] not in _HOST_DEVICES:
        return _native.Array(data)
    if isinstance(data, np.ma.MaskedArray) and np.any(data.mask):
        data = np.where(data.mask, np.float32("nan"), data.data.astype(np.result_type(data.dtype, np.float32)))
    samples = np.asarray(data)
    if samples.dtype.kind not in "biufc":
        raise InputError(f"the data must be an array of numbers or the paths of files, and its type is {samples.dtype}")
    dtype = np.dtype(np.float32) if samples.dtype.char == "e" else samples.dtype.newbyteorder("=")
    if dtype.char in "gG":
        raise InputError("samples are floats of 32 or 64 bits; convert the array first")
    return _native.Array(np.require(samples, dtype, ["C_CONTIGUOUS", "ALIGNED"]))

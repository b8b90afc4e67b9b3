"""Data as callers have it: files, or arrays of any library."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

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


def sample_type_for(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind not in "biufc":
        raise InputError(f"the data must be an array of numbers or the paths of files, and its type is {dtype}")
    if dtype.char in "gG":
        raise InputError("samples are floats of 32 or 64 bits; convert the array first")
    return np.dtype({"e": np.float32, "?": np.uint8}.get(dtype.char, dtype.newbyteorder("=")))


def _as_numpy(data: Any) -> NDArray[Any]:
    """Masked and missing samples become NaNs."""
    if isinstance(data, Mapping):
        raise InputError(f"the data holds arrays by name; give one of them: {', '.join(map(str, data))}")
    if isinstance(data, np.ma.MaskedArray) and np.any(data.mask):
        return np.where(data.mask, np.float32("nan"), data.data.astype(np.result_type(data.dtype, np.float32)))
    if hasattr(getattr(data, "dtype", None), "numpy_dtype"):  # a nullable column of pandas
        data = data.astype(np.float64 if data.isna().any() else data.dtype.numpy_dtype)
    return np.from_dlpack(data) if hasattr(data, "__dlpack__") and not hasattr(data, "__array__") else np.asarray(data)


def is_on_gpu(data: Any) -> bool:
    return hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] not in _HOST_DEVICES


def borrow(data: Any) -> _native.Array:
    """An array on the GPU is never copied, and one on the host only if its layout or its type demands it."""
    if isinstance(data, _native.Array):
        return data
    if is_on_gpu(data):
        return _native.Array(data)
    samples = _as_numpy(data)
    return _native.Array(np.require(samples, sample_type_for(samples.dtype), ["C_CONTIGUOUS", "ALIGNED"]))

"""Data as callers have it: files, or arrays of any library."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import InputError
from ._frames import description_of


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


Path = str | os.PathLike[str]
Paths = Path | Sequence[Path]
Array = ArrayLike | SupportsDLPack
Data = Paths | Array | Mapping[str, ArrayLike]

_HOST_DEVICES = (1, 3)  # DLPack's numbers for ordinary and for page-locked memory
_SAMPLE_TYPES = {np.dtype(code) for code in "bBhHiIlLfd"}


def paths_in(data: Any) -> list[str]:
    """None, unless it names files."""
    if isinstance(data, np.ndarray):
        return []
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


def _column_names(data: Any) -> list[str]:
    """Those of a data frame, unless they are mere numbers."""
    names = list(getattr(data, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


def wanted_columns(pipeline: _native.Pipeline, settings: Mapping[str, Any] | None) -> list[str]:
    """The source's `columns`, if it has any."""
    wanted = (settings or {}).get("source.columns", pipeline.columns)
    return [] if wanted is None else [str(column) for column in np.atleast_1d(wanted).tolist()]


def with_columns(data: Any, wanted: list[str]) -> Any:
    """Of a data frame, the columns that `wanted` would take from a text table."""
    if not wanted or not hasattr(data, "columns"):
        return data
    names = list(data.columns)

    def find(column: str) -> Any:
        alike = [name for name in names if str(name).lower() == column.lower()]
        if column in names or len(alike) == 1:
            return column if column in names else alike[0]
        if column.isdecimal() and int(column) < len(names):
            return names[int(column)]
        raise InputError(f"the data has no column '{column}' (valid: {', '.join(map(str, names))})")

    chosen = [find(column) for column in wanted]
    return data[chosen[0] if len(chosen) == 1 else chosen]


def is_on_gpu(data: Any) -> bool:
    return hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] not in _HOST_DEVICES


def _is_plain(data: Any) -> bool:
    """The usual case, which is worth telling in a fraction of a microsecond."""
    return type(data) is np.ndarray and data.dtype in _SAMPLE_TYPES and data.flags.c_contiguous and data.flags.aligned


def on_host(data: Any) -> NDArray[Any]:
    """It is copied only if its layout or its type demands it."""
    if _is_plain(data):
        return np.asarray(data)
    samples = _as_numpy(data)
    return np.require(samples, sample_type_for(samples.dtype), ["C", "A"])


def borrow(data: Any) -> _native.Array:
    """An array on the GPU is never copied."""
    if isinstance(data, _native.Array):
        return data
    if _is_plain(data) or is_on_gpu(data):
        return _native.Array(data, "", "")
    description = description_of(data)
    columns = ", ".join(name.replace(",", ";") for name in _column_names(data))
    return _native.Array(on_host(data), json.dumps(description) if description else "", columns)


def has_named_columns(data: Any) -> bool:
    if type(data) is np.ndarray:
        return data.dtype.names is not None
    return isinstance(data, Mapping | np.recarray) or hasattr(data, "columns")


def borrow_columns(table: Any) -> dict[str, _native.Array | None]:
    """Of a data frame, a dict, or an array of records or of rows. Those that hold no numbers are None."""
    if not has_named_columns(table):
        if is_on_gpu(table) or (rows := _as_numpy(table)).ndim != 2:
            raise InputError("the source has `hits`, so the data must be a table on the host, with a row for each hit")
        table = dict(enumerate(rows.T))
    names = list(table.dtype.names if isinstance(table, np.ndarray) else getattr(table, "columns", table))
    if len(set(names)) < len(names):
        raise InputError(f"the data has two columns of one name: {', '.join(map(str, names))}")
    columns = {str(name): _as_numpy(table[name]) for name in names}
    numbers = {name: column for name, column in columns.items() if column.ndim == 1 and column.dtype.kind in "biuf"}
    if len({len(column) for column in numbers.values()}) != 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in numbers.items())
        raise InputError(f"a table of hits needs columns of numbers that are equally long: {lengths or 'it has none'}")
    return {name: borrow(numbers[name]) if name in numbers else None for name in columns}

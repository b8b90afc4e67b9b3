"""Puts the candidates of all stages into one set of columns."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]

Places = NDArray[np.uint64]
# As native/column_sink.hpp has them.
Column = tuple[str, str, NDArray[Any], Places | tuple[()]]
Table = tuple[str, Places, list[Column], str]
Batch = list[Table]
Part = tuple[Places, NDArray[Any]]

_LARGEST_EXACT_FLOAT = 2**53


def _objects(values: Sequence[Any]) -> NDArray[Any]:
    return np.fromiter(values, object, len(values))


def _part_of(column: Column, rows: Places, records: list[dict[str, Any]]) -> Part:
    name, kind, values, absent = column
    if kind == "json":
        values = _objects([record.get(name) for record in records])
    elif kind == "wide":
        values = _objects([int.from_bytes(words.tobytes(), "little", signed=True) for words in values.reshape(-1, 2)])
    elif kind == "mark":
        values = values != 0
    return (np.delete(rows, absent), np.delete(values, absent)) if len(absent) else (rows, values)


def _fits_float(values: NDArray[Any]) -> bool:
    if values.dtype.kind in "iu":
        return bool(np.all((values >= -_LARGEST_EXACT_FLOAT) & (values <= _LARGEST_EXACT_FLOAT)))
    return values.dtype.kind == "f"


def _merge_column(parts: list[Part], count: int) -> NDArray[Any]:
    """Where a candidate lacks it, it is NaN, False or None. No value is rounded to make room for a NaN."""
    if len(parts) == 1 and len(parts[0][0]) == count:
        return parts[0][1]
    types = {values.dtype for _, values in parts}
    merged: NDArray[Any]
    if len(types) == 1 and (sum(len(rows) for rows, _ in parts) == count or types == {np.dtype(bool)}):
        merged = np.zeros(count, types.pop())
    elif all(_fits_float(values) for _, values in parts):
        merged = np.full(count, np.nan)
    else:
        merged = np.full(count, None)
    for rows, values in parts:
        merged[rows] = values
    return merged


def count_in(batches: list[Batch]) -> int:
    return sum(len(rows) for batch in batches for _, rows, _, _ in batch)


def merge(batches: list[Batch]) -> Columns:
    if len(batches) == len(batches[0] if batches else ()) == 1:  # one stage's plain numbers, which need no merging
        stage, rows, columns, _ = batches[0][0]
        plain = {name: values for name, kind, values, absent in columns if kind == "number" and not len(absent)}
        if len(plain) == len(columns):
            return {"stage": np.array(stage, object).repeat(len(rows)), **plain}
    count = count_in(batches)
    tables = [
        (stage, rows + np.uint64(count_in(batches[:number])) if number else rows, columns, lines)
        for number, batch in enumerate(batches)
        for stage, rows, columns, lines in batch
    ]
    stages = np.empty(count, object)
    parts: dict[str, list[Part]] = {}
    for stage, rows, columns, lines in tables:
        stages[rows if len(rows) < count else ...] = stage
        records = json.loads("[" + lines.rstrip("\n").replace("\n", ",") + "]")
        for column in columns:
            parts.setdefault(column[0], []).append(_part_of(column, rows, records))
    return {"stage": stages} | {name: _merge_column(column, count) for name, column in parts.items()}

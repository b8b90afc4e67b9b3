"""`sluice.tune`: Python's values in and out of the tuning library."""

import html
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Data, Path, borrow, on_host, paths_in, wanted_columns, with_columns
from ._columns import Columns
from ._errors import InputError
from ._running import Device
from ._settings import Pipeline, loaded, spell, spell_settings

Quantity = float | str
Values = str | Iterable[Any]  # as in "80:400:4 GeV", or a list
Range = str | tuple[Quantity | None, Quantity | None]


class Tabular(Protocol):
    """A dict of columns, or a data frame."""

    def items(self) -> Iterable[tuple[Any, Any]]: ...


@dataclass(frozen=True)
class Tuning:
    """What `sluice tune` writes. In a notebook it shows as the report."""

    results: Columns = field(repr=False)
    turn_on: Columns = field(repr=False)
    overlaps: Columns = field(repr=False)
    chosen: dict[str, Any] | None  # the settings, as `set` takes them; None if none will do
    pipeline: str | None = field(repr=False)  # YAML with those settings
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{html.escape(self.html)}" style="width:100%;height:700px;border:0"></iframe>'


def _has_unit(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(r"[-+.\d].*[^\d.]", value) is not None


def _listed(values: Values) -> str | list[str]:
    if isinstance(values, str):
        return values
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, Mapping) else [values]
    with_unit = [value for value in listed if _has_unit(value)]
    if with_unit and any(isinstance(value, Real) for value in listed):
        raise InputError(f"the list has bare numbers beside '{with_unit[0]}'; give a unit with each, or with none")
    return [value if isinstance(value, str) else spell(value) for value in listed]


def _ranges(ranges: Mapping[str, Range] | None) -> list[tuple[str, list[str]]]:
    def ends_of(given: Range) -> list[str]:
        ends = given.split(":") if isinstance(given, str) else given
        return ["" if end is None else str(end).strip() for end in ends]

    return [(name, ends_of(given)) for name, given in (ranges or {}).items()]


def _hertz(rate: Quantity | None) -> str | None:
    return rate if rate is None or isinstance(rate, str) else f"{rate} Hz"


def _column_of(cells: Sequence[Any]) -> NDArray[Any]:
    """Flags stay flags. Other cells become integers if all are whole, or else floats if all are numbers."""
    if isinstance(cells[0], bool):
        return np.array(cells)
    with suppress(ValueError, OverflowError):
        return np.array([int(f"{cell:.8g}" if isinstance(cell, float) else str(cell)) for cell in cells], np.int64)
    with suppress(ValueError):
        return np.array(cells, float)
    return np.array(cells, object)


def _columns_of(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Columns:
    return {name: _column_of([row[index] for row in rows]) for index, name in enumerate(names) if rows}


def _truth_of(truth: Path | Tabular) -> str | dict[str, list[float]]:
    """A column that holds no numbers becomes NaNs, which are refused only if the sweep needs it."""
    if isinstance(truth, str | os.PathLike):
        return os.fspath(truth)
    columns = {}
    for name, values in truth.items():
        columns[str(name)] = [np.nan] * len(values)
        with suppress(ValueError, TypeError):
            columns[str(name)] = [float(np.nan if value is None else value) for value in np.asarray(values).tolist()]
    if len({len(values) for values in columns.values()}) > 1:
        raise InputError("the columns of `truth` differ in length")
    return columns


def _weights_of(weights: Path | ArrayLike | None) -> str | list[float] | None:
    if weights is None or isinstance(weights, str | os.PathLike):
        return None if weights is None else os.fspath(weights)
    numbers = on_host(weights)
    if numbers.ndim != 1 or numbers.dtype.kind == "c":
        raise InputError("weights are one real number for each frame")
    return [float(number) for number in numbers.tolist()]


def _setting_of(cell: Any) -> Any:
    """The table has lists and maps as they were spelt."""
    with suppress(ValueError, TypeError):
        return json.loads(cell)
    return cell


def _chosen_in(results: Columns, names: Iterable[str]) -> dict[str, Any] | None:
    for row in np.flatnonzero(results["chosen"]):
        return {key: _setting_of(results[name].tolist()[row]) for name in names for key in name.split(",")}
    return None


def tune(
    pipeline: Pipeline,
    background: Data | None = None,
    *,
    vary: Mapping[str, Values],
    target_rate: Quantity | None = None,
    frame_rate: Quantity | None = None,
    count: Literal["frames", "candidates"] | None = None,
    range: Mapping[str, Range] | None = None,
    weights: Path | ArrayLike | None = None,
    signal: Data | None = None,
    signal_weights: Path | ArrayLike | None = None,
    truth: Path | Tabular | None = None,
    where: Mapping[str, Range] | None = None,
    tolerance: Quantity | Mapping[str, Quantity] | None = None,
    turn_on: str | None = None,
    bins: Values | None = None,
    inject: Literal["jets", "pulses", "dispersed"] | None = None,
    amplitude: Values | None = None,
    set: Mapping[str, Any] | None = None,
    axes: Sequence[Any] | None = None,
    scale: Mapping[str, Any] | None = None,
    device: Device | None = None,
    block: int | None = None,
    out: Path | None = None,
    overwrite: bool = False,
) -> Tuning:
    """Finds the settings that keep the most signal within a rate, with the options of `sluice tune`.

    `background` and `signal` are arrays or paths, and bare rates are in Hz. It keeps files only in `out`.
    """
    arrays: dict[str, Data] = {}

    def inputs(name: str, data: Data | None) -> list[str]:
        if data is None or paths_in(data):
            return paths_in(data)
        arrays[f"<{name}>"] = data
        return [f"<{name}>"]

    tolerances = tolerance if isinstance(tolerance, Mapping) else {} if tolerance is None else {"time": tolerance}
    background_inputs, signal_inputs = inputs("background", background), inputs("signal", signal)
    with loaded(pipeline) as named:
        rates, curves, overlaps, tuned, page = _native.tune(
            named,
            {name: borrow(with_columns(data, wanted_columns(named, set))) for name, data in arrays.items()},
            background=background_inputs,
            vary=[(key, _listed(values)) for key, values in vary.items()],
            target_rate=_hertz(target_rate),
            frame_rate=_hertz(frame_rate),
            count=count,
            range=_ranges(range),
            weights=_weights_of(weights),
            signal=signal_inputs,
            signal_weights=_weights_of(signal_weights),
            truth=None if truth is None else _truth_of(truth),
            where=_ranges(where),
            tolerance=[(axis, str(distance)) for axis, distance in tolerances.items()],
            turn_on=turn_on or "",
            bins=None if bins is None else _listed(bins),
            inject=inject,
            amplitude=None if amplitude is None else _listed(amplitude),
            settings=spell_settings(set, axes=axes, scale=scale),
            device=device,
            block=None if block is None else str(block),
            out=None if out is None else os.fspath(out),
            overwrite=bool(overwrite),
        )
    results = _columns_of(*rates)
    return Tuning(results, _columns_of(*curves), _columns_of(*overlaps), _chosen_in(results, vary), tuned or None, page)

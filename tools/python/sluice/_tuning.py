import csv
import html
import json
import os
import pathlib
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Data, Path, borrow, paths_in, wanted_columns, with_columns
from ._columns import Columns
from ._errors import InputError
from ._running import Device
from ._settings import Pipeline, loaded, spell, spell_settings

Quantity = float | str
Values = str | Iterable[Any]  # as in "80:400:4 GeV", or a list
Range = str | tuple[Quantity | None, Quantity | None]

_NO_BOUND = 1e300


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


def _listed(values: Values) -> str:
    if isinstance(values, str):
        return values
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, Mapping) else [values]
    with_unit = [value for value in listed if _has_unit(value)]
    if with_unit and any(isinstance(value, Real) for value in listed):
        raise InputError(f"the list has bare numbers beside '{with_unit[0]}'; give a unit with each, or with none")
    return "[" + ",".join(value if isinstance(value, str) else spell(value) for value in listed) + "]"


def _ranges(ranges: Mapping[str, Range] | None, *, bare_are_indices: bool) -> list[str]:
    def spelt(ends: Range) -> str:
        if isinstance(ends, str):
            return ends
        low, high = ends
        lowest = 0 if bare_are_indices and not _has_unit(high) else -_NO_BOUND
        return f"{lowest if low is None else low}:{_NO_BOUND if high is None else high}"

    return [f"{name}={spelt(ends)}" for name, ends in (ranges or {}).items()]


def _hertz(rate: Quantity | None) -> str | None:
    return rate if rate is None or isinstance(rate, str) else f"{rate} Hz"


def _column_of(cells: Sequence[str]) -> NDArray[Any]:
    with suppress(ValueError, OverflowError):
        return np.array([int(cell) for cell in cells], np.int64)
    with suppress(ValueError):
        return np.array([float(cell or "nan") for cell in cells])
    return np.array(cells, object)


def _read_table(path: pathlib.Path) -> Columns:
    if not path.exists():
        return {}
    with path.open(newline="", encoding="utf-8") as file:
        return {name: _column_of(cells) for name, *cells in zip(*csv.reader(file), strict=True)}


def _write_table(table: Tabular, path: pathlib.Path) -> pathlib.Path:
    columns = {name: np.asarray(values).tolist() for name, values in table.items()}
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def _setting_of(cell: Any) -> Any:
    """The table has lists and maps as they were spelt."""
    with suppress(ValueError, TypeError):
        return json.loads(cell)
    return cell


def _read_tuning(folder: pathlib.Path, variations: int) -> Tuning:
    results = _read_table(folder / "results.csv")
    for name in ("within_rate", "chosen"):
        results[name] = results[name] != 0
    chosen = pipeline = None
    for row in np.flatnonzero(results["chosen"]):
        names = list(results)[:variations]
        chosen = {key: _setting_of(results[name].tolist()[row]) for name in names for key in name.split(",")}
        pipeline = (folder / "tuned.yaml").read_text("utf-8")
    tables = (_read_table(folder / name) for name in ("turn_on.csv", "overlaps.csv"))
    return Tuning(results, next(tables), next(tables), chosen, pipeline, (folder / "report.html").read_text("utf-8"))


def tune(
    pipeline: Pipeline,
    background: Data | None = None,
    *,
    vary: Mapping[str, Values],
    target_rate: Quantity | None = None,
    frame_rate: Quantity | None = None,
    count: Literal["frames", "candidates"] | None = None,
    range: Mapping[str, Range] | None = None,
    signal: Data | None = None,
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
    options = {
        "--input": inputs("background", background),
        "--signal": inputs("signal", signal),
        "--vary": [f"{key}={_listed(values)}" for key, values in vary.items()],
        "--range": _ranges(range, bare_are_indices=True),
        "--where": _ranges(where, bare_are_indices=False),
        "--tolerance": [f"{axis}={distance}" for axis, distance in tolerances.items()],
        "--set": spell_settings(set, axes=axes, scale=scale),
    }
    with tempfile.TemporaryDirectory(prefix="sluice-") as scratch, loaded(pipeline) as named:
        folder = pathlib.Path(scratch if out is None else out)
        if truth is not None and not isinstance(truth, str | os.PathLike):
            truth = _write_table(truth, pathlib.Path(scratch, "truth.csv"))
        single = {
            "--out": folder,
            "--target-rate": _hertz(target_rate),
            "--frame-rate": _hertz(frame_rate),
            "--count": count,
            "--truth": None if truth is None else os.fspath(truth),
            "--turn-on": turn_on,
            "--bins": None if bins is None else _listed(bins),
            "--inject": inject,
            "--amplitude": None if amplitude is None else _listed(amplitude),
            "--device": device,
            "--block": block,
            "--quiet": True,
            "--overwrite": overwrite or None,
        }
        options |= {name: [str(value)] for name, value in single.items() if value is not None}
        _native.tune(
            named,
            options,
            {name: borrow(with_columns(data, wanted_columns(named, set))) for name, data in arrays.items()},
        )
        return _read_tuning(folder, len(vary))

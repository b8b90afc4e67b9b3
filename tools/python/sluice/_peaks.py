"""scipy.signal.find_peaks. The `peaks` stage scans the samples, and only the peaks that it gives are measured."""

import math
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Array, borrow, is_on_gpu
from ._columns import Columns
from ._errors import InputError
from ._running import Device, run

Bounds = ArrayLike | tuple[ArrayLike | None, ArrayLike | None]

# As kernels/peaks/peak_details.hpp has them.
_TOP = np.dtype(
    [(name, "f8") for name in ("peak_heights", "left_thresholds", "right_thresholds")]
    + [(name, "i8") for name in ("left_edges", "right_edges")]
)
_SIDES = np.dtype(
    [(name, "f8") for name in ("prominences", "width_heights", "left_ips", "right_ips")]
    + [(name, "i8") for name in ("left_bases", "right_bases")]
)
# The stage holds this much of the series around each block. Past it, peaks are only measured afterwards.
_LONGEST_SCREEN = 1 << 16


def _as_floats(bound: Any) -> NDArray[np.float64]:
    return np.asarray(bound.tolist() if is_on_gpu(bound) else bound, np.float64)


class _Interval:
    """A condition: a least value or a pair of least and greatest, each None, a number, or one for each sample."""

    def __init__(self, name: str, bounds: Any, length: int):
        is_pair = isinstance(bounds, tuple | list) or np.ndim(bounds) > 0
        ends = bounds if is_pair and len(bounds) == 2 else (bounds, None)
        self.least, self.most = (None if end is None else _as_floats(end) for end in ends)
        if any(end is not None and end.shape not in ((), (length,)) for end in (self.least, self.most)):
            raise InputError(f"a bound of `{name}` must be a number, or an array as long as `x`")

    @property
    def is_plain(self) -> bool:
        return self.most is None and (self.least is None or self.least.ndim == 0)

    def screen(self, key: str) -> dict[str, float]:
        """A level for the stage that lets through all that may pass, however its text is rounded."""
        least = math.nan if self.least is None else float(self.least.min())
        return {key: math.nextafter(least, -math.inf)} if math.isfinite(least) and least != 0 else {}

    def admits(self, peaks: NDArray[np.int64], values: NDArray[Any]) -> NDArray[np.bool_]:
        admitted = np.ones(len(peaks), bool)
        if self.least is not None:
            admitted &= values >= (self.least[peaks] if self.least.ndim else self.least)
        if self.most is not None:
            admitted &= values <= (self.most[peaks] if self.most.ndim else self.most)
        return admitted


class _Peaks:
    def __init__(self, places: NDArray[np.int64], conditions: dict[str, _Interval]):
        self.places = places
        self.conditions = conditions
        self.measured: dict[str, NDArray[Any]] = {}

    def add(self, words: NDArray[np.uint64], layout: np.dtype[Any]) -> None:
        self.measured |= {name: words.view(layout)[name] for name in layout.names or ()}

    def keep(self, kept: NDArray[np.bool_]) -> None:
        if not kept.all():
            self.places = self.places[kept]
            self.measured = {name: values[kept] for name, values in self.measured.items()}

    def apply(self, condition: str, *names: str) -> None:
        for name in names if condition in self.conditions else ():
            self.keep(self.conditions[condition].admits(self.places, self.measured[name]))


_PROPERTIES = {
    "plateau_size": ("plateau_sizes", "left_edges", "right_edges"),
    "height": ("peak_heights",),
    "threshold": ("left_thresholds", "right_thresholds"),
    "prominence": ("prominences", "left_bases", "right_bases"),
    "width": ("prominences", "left_bases", "right_bases", "widths", "width_heights", "left_ips", "right_ips"),
}


def _scan(stage: dict[str, Any], series: Array, device: Device | None) -> Columns:
    """A run refuses a series of nothing but NaNs, where SciPy finds no peaks."""
    try:
        return run({"stages": [stage], "run": {"timing": False}}, series, device=device).candidates
    except InputError as error:
        if "every sample of the input is NaN" not in str(error):
            raise
        return _scan(stage, np.zeros(1), device)


def find_peaks(
    x: Array,
    height: Bounds | None = None,
    threshold: Bounds | None = None,
    distance: float | None = None,
    prominence: Bounds | None = None,
    width: Bounds | None = None,
    wlen: float | None = None,
    rel_height: float = 0.5,
    plateau_size: Bounds | None = None,
    *,
    device: Device | None = None,
) -> tuple[NDArray[np.int64], dict[str, NDArray[Any]]]:
    """Takes and returns what scipy.signal.find_peaks does. Of equal peaks within `distance`, the earliest stays.

    `x` may be on the GPU. The results are NumPy arrays.
    """
    series = borrow(x)
    if len(series.shape) != 1 or series.is_complex:
        raise InputError("`x` must be a 1-D array of real numbers")
    length = series.shape[0]
    given = dict(zip(_PROPERTIES, (plateau_size, height, threshold, prominence, width), strict=True))
    conditions = {name: _Interval(name, bounds, length) for name, bounds in given.items() if bounds is not None}
    has_sides = prominence is not None or width is not None
    if distance is not None and not distance >= 1:
        raise InputError("`distance` must be 1 or more")
    if has_sides and wlen is not None and not wlen > 1:
        raise InputError("`wlen` must be more than 1")
    if width is not None and not rel_height >= 0:
        raise InputError("`rel_height` must be 0 or more")
    apart = 1 if distance is None else math.ceil(min(distance, length + 1))
    window = math.ceil(min(wlen or math.inf, 2 * length + 2))

    # Distance comes after the conditions on a peak's top. A least height commutes with it, and the others do not.
    is_plain = threshold is None and plateau_size is None and (height is None or conditions["height"].is_plain)
    stage: dict[str, Any] = {"type": "peaks", "distance": apart if is_plain else 1}
    if height is not None:
        stage |= conditions["height"].screen("height")
    if prominence is not None and (is_plain or apart == 1) and window <= _LONGEST_SCREEN:
        screen = conditions["prominence"].screen("prominence")
        stage |= screen | {"wlen": window} if screen.get("prominence", 0) > 0 else {}
    found = _scan(stage, cast(Array, series) if length else np.zeros(1), device)  # a run refuses an empty input
    peaks = _Peaks(found["index.time"], conditions)

    peaks.measured["peak_heights"] = found["value"].astype(np.float64, copy=False)
    if threshold is not None or plateau_size is not None:
        peaks.add(_native.measure_tops(series, peaks.places), _TOP)
        peaks.measured["plateau_sizes"] = peaks.measured["right_edges"] - peaks.measured["left_edges"] + 1
    peaks.apply("plateau_size", "plateau_sizes")
    peaks.apply("height", "peak_heights")
    peaks.apply("threshold", "left_thresholds", "right_thresholds")
    if apart > 1 and not is_plain:
        highest_first = np.argsort(-peaks.measured["peak_heights"], kind="stable")
        peaks.keep(_native.keep_apart(peaks.places, highest_first, apart).view(bool))
    if has_sides:
        peaks.add(_native.measure_sides(series, peaks.places, window // 2, max(rel_height, 0)), _SIDES)
        peaks.measured["widths"] = peaks.measured["right_ips"] - peaks.measured["left_ips"]
    peaks.apply("prominence", "prominences")
    peaks.apply("width", "widths")
    names = (name for condition in conditions for name in _PROPERTIES[condition])
    return peaks.places, {name: np.ascontiguousarray(peaks.measured[name]) for name in names}

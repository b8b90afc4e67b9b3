"""scipy.signal.find_peaks. The `peaks` stage or its kernel scans the samples, and only its peaks are measured."""

import math
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Array, borrow, is_on_gpu, on_host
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
_MOST_SAMPLES_IN_ONE_CALL = 1 << 28  # of the kernel, which has one thread and cannot be interrupted
_MANY_PEAKS = 1 << 16  # the stage thins out so many in less time than it takes to measure them


def _as_floats(bound: Any) -> Any:
    if bound is None or isinstance(bound, float):
        return bound
    floats = np.asarray(bound.tolist() if is_on_gpu(bound) else bound, np.float64)
    return floats if floats.ndim else float(floats)


class _Interval:
    """A condition: a least value or a pair of least and greatest, each None, a number, or one for each sample."""

    def __init__(self, name: str, bounds: Any, shape: tuple[int, ...]):
        is_pair = (isinstance(bounds, tuple | list) or getattr(bounds, "ndim", 0) == 1) and len(bounds) == 2
        self.least, self.most = map(_as_floats, bounds if is_pair else (bounds, None))
        self.shape = shape
        for end in self.least, self.most:
            if isinstance(end, np.ndarray) and end.shape not in (shape, shape[-1:], (shape[0], 1)):
                raise InputError(f"a bound of `{name}` must be a number, or an array as long as `x`")
        self.is_plain = self.most is None and not isinstance(self.least, np.ndarray)

    def screen(self) -> float | None:
        """A level that lets through all that may pass, however it is rounded."""
        least = self.least.min(initial=math.inf) if isinstance(self.least, np.ndarray) else self.least
        return math.nextafter(least, -math.inf) if least and math.isfinite(least) else None

    def admits(self, peaks: NDArray[np.int64], values: NDArray[Any]) -> NDArray[np.bool_]:
        admitted = np.ones(len(peaks), bool) if self.least is None else values >= self._at(self.least, peaks)
        return admitted if self.most is None else admitted & (values <= self._at(self.most, peaks))

    def _at(self, end: Any, peaks: NDArray[np.int64]) -> Any:
        return np.broadcast_to(end, self.shape).flat[peaks] if isinstance(end, np.ndarray) else end


class _Peaks:
    """Their places count through all the series."""

    def __init__(self, places: NDArray[np.int64], conditions: dict[str, _Interval]):
        self.places = places
        self.conditions = conditions
        self.measured: dict[str, NDArray[Any]] = {}

    def add(self, words: NDArray[np.uint64], layout: np.dtype[Any]) -> None:
        records = words.view(layout)
        self.measured |= {name: records[name] for name in layout.names or ()}

    def keep(self, kept: NDArray[np.bool_]) -> None:
        if np.count_nonzero(kept) < len(kept):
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


def _run_stage(keys: dict[str, Any], series: _native.Array, device: Device | None) -> tuple[Any, Any]:
    """Gives places and heights. A run refuses a series of nothing but NaNs, where SciPy finds no peaks."""
    is_batch = len(series.shape) == 2
    stage = {"type": "peaks", "along": "channel" if is_batch else "time"}
    stage |= {key: value for key, value in keys.items() if value is not None}
    try:
        found = run({"stages": [stage], "run": {"timing": False}}, cast(Array, series), device=device).candidates
    except InputError as error:
        if "every sample of the input is NaN" not in str(error):
            raise
        return np.empty(0, np.int64), np.empty(0)
    places = found["index.time"]
    return places * series.shape[1] + found["index.channel"] if is_batch else places, found["value"]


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
) -> tuple[Any, dict[str, NDArray[Any]]]:
    """Takes and returns what scipy.signal.find_peaks does. Of equal peaks within `distance`, the earliest stays.

    `x` may be on the GPU. The results are NumPy arrays. If it has a series in each row, the peaks are a pair of rows
    and places in them.
    """
    samples = None if is_on_gpu(x) else on_host(x)
    series = borrow(x) if samples is None else _native.Array(samples, "", "")
    shape = tuple(series.shape)
    if len(shape) > 2 or series.is_complex:
        raise InputError("`x` must be a 1-D array of real numbers, or a 2-D one with a series in each row")
    length, size = shape[-1], math.prod(shape)
    given = (
        ("plateau_size", plateau_size),
        ("height", height),
        ("threshold", threshold),
        ("prominence", prominence),
        ("width", width),
    )
    conditions = {name: _Interval(name, bounds, shape) for name, bounds in given if bounds is not None}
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
    keys: dict[str, Any] = {"distance": apart} if is_plain and apart > 1 else {}
    if prominence is not None and (is_plain or apart == 1) and window <= _LONGEST_SCREEN:
        screen = conditions["prominence"].screen() or 0
        keys |= {"prominence": screen, "wlen": window} if screen > 0 else {}
    screens = {name: condition.screen() for name, condition in conditions.items()}
    least = screens.get("height")

    places: Any = None if size else np.empty(0, np.int64)
    heights = np.empty(0)
    if samples is not None and device in (None, "auto", "cpu") and 0 < size <= _MOST_SAMPLES_IN_ONE_CALL:
        places = np.empty(size // 2, np.int64)
        is_flat = (screens.get("plateau_size") or 0) > 1
        rise = screens.get("prominence") if apart == 1 else None
        count = _native.find_places(series, least, is_flat, screens.get("threshold"), rise, window // 2, places)
        places.resize(count, refcheck=False)
        heights = samples.take(places) if height is not None or apart > 1 else heights
    if places is None or (keys and apart > 1 and len(places) > _MANY_PEAKS):
        places, heights = _run_stage({**keys, "height": least}, series, device)
        apart = 1 if is_plain else apart
    if not conditions and apart == 1 and len(shape) == 1:
        return places, {}
    peaks = _Peaks(places, conditions)
    if height is not None or apart > 1:
        peaks.measured["peak_heights"] = heights.astype(np.float64, copy=False)
    if threshold is not None or plateau_size is not None:
        peaks.add(_native.measure_tops(series, peaks.places), _TOP)
        peaks.measured["plateau_sizes"] = peaks.measured["right_edges"] - peaks.measured["left_edges"] + 1
    peaks.apply("plateau_size", "plateau_sizes")
    peaks.apply("height", "peak_heights")
    peaks.apply("threshold", "left_thresholds", "right_thresholds")
    if apart > 1:
        highest_first = np.argsort(-peaks.measured["peak_heights"], kind="stable")
        spaced = peaks.places if len(shape) == 1 else peaks.places + peaks.places // length * apart
        peaks.keep(_native.keep_apart(spaced, highest_first, apart).view(bool))
    if has_sides:
        peaks.add(_native.measure_sides(series, peaks.places, window // 2, max(rel_height, 0)), _SIDES)
        peaks.measured["widths"] = peaks.measured["right_ips"] - peaks.measured["left_ips"]
    peaks.apply("prominence", "prominences")
    peaks.apply("width", "widths")
    properties = {name: np.ascontiguousarray(peaks.measured[name]) for key in conditions for name in _PROPERTIES[key]}
    return peaks.places if len(shape) == 1 else np.divmod(peaks.places, max(length, 1)), properties

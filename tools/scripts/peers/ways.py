"""The work of each stage in NumPy, SciPy, PyTorch and CuPy.

A stage may have several *ways*, and the quickest counts. The first that NumPy or SciPy can take is the reference, which
Sluice and the other ways must agree with. A way declines keys that it lacks, or raises NotImplementedError.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from libraries import Array, Library

Keys = dict[str, Any]
Way = Callable[..., Array]

WAYS: dict[str, list[tuple[str, Way]]] = defaultdict(list)


def way(stage: str, libraries: str = "NumPy PyTorch CuPy") -> Callable[[Way], Way]:
    """A way takes a library, samples, the names of their axes, and the stage's keys. A detector gives flat indices."""

    def register(function: Way) -> Way:
        WAYS[stage].append((libraries, function))
        return function

    return register


def only_if(condition: object) -> None:
    if not condition:
        raise NotImplementedError


def series_axis(axes: list[str], along: str | None) -> int:
    return axes.index(along or ("sample" if "sample" in axes else "time"))


def cut(x: Array, axis: int, first: int | None, end: int | None = None) -> Array:
    return x[(slice(None),) * axis + (slice(first, end),)]


def tiles(x: Array, axis: int, length: int) -> Array:
    """Splits an axis in two, and drops what is left over."""
    count = x.shape[axis] // length
    return cut(x, axis, 0, count * length).reshape(*x.shape[:axis], count, length, *x.shape[axis + 1 :])


def joined(x: Array, axis: int) -> Array:
    return x.reshape(*x.shape[:axis], -1, *x.shape[axis + 2 :])


def shifts(x: Array, axis: int, length: int) -> list[Array]:
    return [cut(x, axis, first, x.shape[axis] - length + 1 + first) for first in range(length)]


def running_median(lib: Library, x: Array, axis: int, length: int) -> Array:
    median = lib.xp.median(lib.xp.stack(shifts(x, axis, length), -1), -1)
    return median[0] if lib.name == "PyTorch" else median


def sums_by_scan(lib: Library, x: Array, axis: int, length: int) -> Array:
    running = lib.xp.cumsum(x, axis, dtype=lib.sum_type(x))
    sums = lib.xp.empty_like(cut(running, axis, length - 1))
    cut(sums, axis, 0, 1)[...] = cut(running, axis, length - 1, length)
    lib.xp.subtract(cut(running, axis, length), cut(running, axis, 0, -length), out=cut(sums, axis, 1))
    return sums


def sums_by_shifts(lib: Library, x: Array, axis: int, length: int) -> Array:
    only_if(2 <= length <= 16)
    first, second, *rest = shifts(lib.xp.asarray(x, dtype=lib.sum_type(x)), axis, length)
    return functools.reduce(lambda sums, term: lib.xp.add(sums, term, out=sums), rest, first + second)


def wrapped(lib: Library, x: Array, axes: list[str], size: dict[str, int]) -> Array:
    if "phi" not in size:
        return x
    axis, length = axes.index("phi"), size["phi"]
    return lib.xp.concatenate([cut(x, axis, -(length // 2)), x, cut(x, axis, 0, (length - 1) // 2)], axis)


def sum_windows(summing: Way, lib: Library, x: Array, axes: list[str], size: dict[str, int]) -> Array:
    x = wrapped(lib, x, axes, size)
    for name, length in size.items():
        x = summing(lib, x, axes.index(name), length)
    return x


way("window_sum")(functools.partial(sum_windows, sums_by_shifts))
way("window_sum")(functools.partial(sum_windows, sums_by_scan))


@way("window_sum", "PyTorch")
def pool_windows(lib: Library, x: Array, axes: list[str], size: dict[str, int]) -> Array:
    only_if(list(size) == axes[1:] and len(size) == 2 and math.prod(size.values()) < 200)
    pool = lib.xp.nn.functional.avg_pool2d
    return pool(lib.real(wrapped(lib, x, axes, size)), tuple(size.values()), stride=1, divisor_override=1)


def for_cells(level: Any, x: Array) -> Any:
    return level.reshape(x.shape[1:]) if hasattr(level, "shape") else level


@way("pedestal")
def pedestal(lib: Library, x: Array, axes: list[str], level: Any) -> Array:
    return x - for_cells(level, x)


@way("formula")
def formula(lib: Library, x: Array, axes: list[str], expr: str) -> Array:
    """The cases' expressions are Python's too."""
    index = SimpleNamespace(**{axes[-1]: lib.real(lib.xp.arange(x.shape[-1], **on_device_of(lib, x)))})
    samples = x if expr.startswith("where") else lib.real(x)
    return eval(expr, {"x": samples, "index": index, "where": lib.xp.where, "sqrt": lib.xp.sqrt})


@way("slice")
def keep_part(lib: Library, x: Array, axes: list[str], keep: Keys) -> Array:
    part = x[tuple(slice(*keep.get(axis, [None])) for axis in axes)]
    return part.contiguous() if lib.name == "PyTorch" else part.copy()


@way("noise_cut")
def noise_cut(lib: Library, x: Array, axes: list[str], level: Any) -> Array:
    return x * (x > for_cells(level, x))


@way("noise_cut", "PyTorch")
def noise_cut_in_one_pass(lib: Library, x: Array, axes: list[str], level: Any) -> Array:
    only_if(isinstance(level, int))
    return lib.xp.threshold(x, level, 0)


@way("pileup")
def pileup(lib: Library, x: Array, axes: list[str], below: int, per: str = "", size: int = 1) -> Array:
    regions = tiles(x, 1, size if per else x.shape[1])
    counted = regions < below
    density = (regions * counted).sum((2, 3), keepdims=True) / counted.sum((2, 3), keepdims=True)
    return joined(regions - lib.xp.asarray(density.round(), dtype=x.dtype), 1)


def less_baseline(lib: Library, x: Array, baseline: Array) -> Array:
    if "float" in str(x.dtype):
        return x - baseline
    return x - lib.xp.asarray(lib.xp.floor(baseline + 0.5), dtype=lib.xp.int16)


def means(lib: Library, x: Array, axis: int) -> Array:
    return x.sum(axis, keepdims=True, dtype=lib.xp.float32) / x.shape[axis]


@way("baseline")
def pretrigger_baseline(lib: Library, x: Array, axes: list[str], pretrigger: int) -> Array:
    return less_baseline(lib, x, means(lib, x[..., :pretrigger], x.ndim - 1))


@way("baseline")
def tracked_baseline(lib: Library, x: Array, axes: list[str], window: int) -> Array:
    only_if("sample" not in axes)
    tiled = tiles(x, 0, window // 15)
    medians = running_median(lib, means(lib, tiled[:-1], 1), 0, 15)
    return joined(less_baseline(lib, tiled[15:], medians), 0)[window // 15 - 1 :]


@way("detrend")
def detrend(lib: Library, x: Array, axes: list[str], window: int, along: str = "time") -> Array:
    axis = axes.index(along)
    tiled = tiles(x, axis, window // 11)
    level = means(lib, tiled, axis + 1)
    padded = lib.xp.concatenate([cut(level, axis, 1, 6), level, cut(level, axis, -6, -1)], axis)
    return joined(tiled - running_median(lib, padded, axis, 11), axis)


@way("normalize")
def normalize(
    lib: Library, x: Array, axes: list[str], window: int = 0, along: str = "time", robust: bool = True
) -> Array:
    axis = axes.index(along)
    tiled = tiles(x, axis, min(window or (x.shape[axis] if axis else 32768), x.shape[axis]))
    if lib.name == "PyTorch":
        deviation, mean = lib.xp.std_mean(tiled := lib.real(tiled), axis + 1, keepdim=True)
        return joined((tiled - mean).div_(deviation), axis)
    centred = tiled - means(lib, tiled, axis + 1)
    centred *= means(lib, centred * centred, axis + 1) ** -0.5
    return joined(centred, axis)


@way("clean")
def clean(lib: Library, x: Array, axes: list[str], flag: int, clip: int, zero_dm: bool) -> Array:
    clipped = lib.xp.clip(lib.real(x), -clip, clip)
    clipped -= means(lib, clipped, x.ndim - 1)
    return clipped


@way("fir")
def fir_by_shifts(lib: Library, x: Array, axes: list[str], taps: Array) -> Array:
    only_if(len(taps) <= 32)
    terms = zip(lib.real(taps), reversed(shifts(lib.real(x), series_axis(axes, None), len(taps))), strict=True)
    return functools.reduce(lambda sums, term: lib.xp.add(sums, term, out=sums), (tap * part for tap, part in terms))


@way("fir", "SciPy CuPy")
def fir_by_fft(lib: Library, x: Array, axes: list[str], taps: Array) -> Array:
    only_if(len(taps) > 16)
    axis = series_axis(axes, None)
    shaped = lib.real(taps).reshape([-1 if other == axis else 1 for other in range(x.ndim)])
    return lib.scipy("signal").oaconvolve(lib.real(x), shaped, "valid", axis)


@way("fir", "NumPy")
def fir_by_numpy(lib: Library, x: Array, axes: list[str], taps: Array) -> Array:
    only_if(x.ndim == 1)
    return np.convolve(lib.real(x), lib.real(taps), "valid")


@way("fir", "SciPy CuPy")
def fir_by_ndimage(lib: Library, x: Array, axes: list[str], taps: Array) -> Array:
    only_if(len(taps) <= 64)
    axis = series_axis(axes, None)
    filtered = lib.scipy("ndimage").correlate1d(x, lib.real(taps)[::-1], axis, np.float32, "constant")
    return cut(filtered, axis, len(taps) // 2, x.shape[axis] - (len(taps) - 1) // 2)


@way("fir", "PyTorch")
def fir_by_torch(lib: Library, x: Array, axes: list[str], taps: Array) -> Array:
    only_if(lib.place == "gpu" or len(taps) <= 32)
    weights, is_last = lib.real(taps).flip(0), series_axis(axes, None) == x.ndim - 1
    if is_last:
        series = lib.real(x).reshape(-1, 1, x.shape[-1])
        return lib.xp.conv1d(series, weights.reshape(1, 1, -1)).reshape(*x.shape[:-1], -1)
    return lib.xp.conv2d(lib.real(x)[None, None], weights.reshape(1, 1, -1, 1))[0, 0]


@way("fir", "PyTorch")
def fir_by_torch_fft(lib: Library, x: Array, axes: list[str], taps: Array) -> Array:
    only_if(x.ndim == 1 and len(taps) > 16)
    fft, length = lib.xp.fft, 8 << len(taps).bit_length()
    spectra = fft.rfft(lib.real(x).unfold(0, length, length - len(taps) + 1)) * fft.rfft(lib.real(taps), length)
    return fft.irfft(spectra)[:, len(taps) - 1 :].reshape(-1)


@way("trapezoid")
def trapezoid(lib: Library, x: Array, axes: list[str], rise: int, flat: int, decay: float = 0) -> Array:
    axis, lag = series_axis(axes, None), rise + flat
    box = sums_by_scan(lib, x, axis, rise)
    shaped = lib.real(cut(box, axis, lag) - cut(box, axis, 0, -lag))
    if decay:
        shaped -= math.expm1(-1 / decay) * lib.real(sums_by_scan(lib, cut(box, axis, 0, -1), axis, lag))
    shaped /= rise
    return shaped


@way("boxcar")
def boxcar(lib: Library, x: Array, axes: list[str], max_width: int = 4096) -> Array:
    best = lib.real(x) + 0
    running = lib.xp.cumsum(lib.xp.concatenate([0 * best[:1], best]), 0)
    for width in {min(factor << power, max_width) for power in range(12) for factor in (2, 3)}:
        centres = best[width // 2 : len(x) - (width - 1) // 2]
        lib.xp.maximum(centres, (running[width:] - running[:-width]) * width**-0.5, out=centres)
    return best


@way("integrate")
def integrate(lib: Library, x: Array, axes: list[str], length: int, along: str = "time", precision: str = "") -> Array:
    axis = axes.index(along)
    return tiles(x, axis, length).sum(axis + 1, dtype=lib.xp.float64 if precision else lib.xp.float32)


@way("intensity")
def intensity(lib: Library, x: Array, axes: list[str]) -> Array:
    power = lib.real(x)
    if "part" in axes:
        power = power * power
        power = power[..., 0] + power[..., 1]
    first, second = lib.xp.moveaxis(power, axes.index("pol"), 0)
    return first + second


@way("spectrum", "SciPy PyTorch CuPy")
def spectrum(lib: Library, x: Array, axes: list[str], length: int = 1024, window: str = "") -> Array:
    fft, samples = lib.scipy("fft") if lib.name == "SciPy" else lib.xp.fft, lib.real(x)
    if "part" in axes:
        samples = samples.view(lib.xp.complex64)[..., 0]
    series = lib.xp.moveaxis(tiles(samples, 0, length), 1, -1)
    if window:
        only_if(window == "hann")
        series = series * lib.put(np.hanning(length + 1)[:-1].astype(np.float32))
    power = abs(fft.fft(series) if "part" in axes else fft.rfft(series)[..., :-1])
    power *= power
    return fft.fftshift(power, -1) if "part" in axes else power


@way("bin_points")
def bin_points(lib: Library, points: Array, axes: list[str], length: int, x: Keys, y: Keys) -> Array:
    frames = tiles(points, 0, length)
    cells = lib.put(np.arange(len(frames)))[:, None]
    for column, bins in enumerate((x, y)):  # with a bin at each end for the points outside
        scaled = (frames[..., column] - bins["from"]) * (bins["bins"] / (bins["to"] - bins["from"])) + 1
        cells = cells * (bins["bins"] + 2) + lib.xp.asarray(scaled.clip(0, bins["bins"] + 1), dtype=lib.xp.int32)
    shape = len(frames), x["bins"] + 2, y["bins"] + 2
    return lib.xp.bincount(cells.reshape(-1), minlength=math.prod(shape)).reshape(shape)[:, 1:-1, 1:-1]


@way("widen")
def widen(lib: Library, x: Array, axes: list[str], floats: bool = False, bits: int = 0) -> Array:
    if floats:
        return lib.real(x)
    return lib.xp.stack([(x >> shift) & ((1 << bits) - 1) for shift in range(0, 8, bits)], -1).reshape(len(x), -1)


@way("threshold")
def threshold(lib: Library, x: Array, axes: list[str], above: float) -> Array:
    """It stops at the samples over the level, and leaves them to be joined into runs."""
    return lib.xp.where(x.reshape(-1) > above)[0]


@way("max_find")
def greatest(lib: Library, x: Array, axes: list[str], span: int = 1, above: float = -math.inf) -> Array:
    spans = x[: len(x) // span * span].reshape(len(x) // span, -1)
    places = spans.argmax(1) + lib.xp.arange(len(spans), **on_device_of(lib, x)) * spans.shape[1]
    return places[spans.reshape(-1)[places] > above]


@way("max_find", "NumPy PyTorch")
def greatest_few(lib: Library, x: Array, axes: list[str], count: int, span: int = 1) -> Array:
    spans = x[: len(x) // span * span].reshape(len(x) // span, -1)
    best = spans.topk(count)[1] if lib.name == "PyTorch" else np.argpartition(spans, -count)[:, -count:]
    return (best + lib.xp.arange(len(spans), **on_device_of(lib, x))[:, None] * spans.shape[1]).reshape(-1)


def on_device_of(lib: Library, x: Array) -> Keys:
    return {"device": x.device} if lib.name == "PyTorch" else {}


@way("local_max")
def local_max(lib: Library, x: Array, axes: list[str], above: float) -> Array:
    flat, (_, rows, columns) = x.reshape(-1), x.shape
    places = lib.xp.where(flat > above)[0]
    values, row, column = flat[places], places // columns % rows, places % columns
    kept = values > above
    for step in itertools.product((-1, 0, 1), repeat=2):
        across = (column + step[1]) % columns if "phi" in axes else column + step[1]
        absent = (row + step[0] < 0) | (row + step[0] >= rows) | (across < 0) | (across >= columns)
        other = flat[(places + step[0] * columns + across - column) % len(flat)]
        kept &= absent | (values > other if step > (0, 0) else values >= other)
    return places[kept]


@way("peaks", "SciPy CuPy")
def find_peaks(lib: Library, x: Array, axes: list[str], along: str | None = None, **keys: Any) -> Array:
    find = lib.scipy("signal").find_peaks
    if x.ndim == 1:
        return find(x, **keys)[0]
    only_if(lib.name == "SciPy")
    is_last = series_axis(axes, along) == x.ndim - 1
    rows, step, start = (x.reshape(-1, x.shape[-1]), 1, x.shape[-1]) if is_last else (x.T, x.shape[1], 1)
    return np.concatenate([find(row, **keys)[0] * step + number * start for number, row in enumerate(rows)])


@way("peaks")
def peaks_with_no_flat_top(lib: Library, x: Array, axes: list[str], height: float, along: str | None = None) -> Array:
    only_if("float" in str(x.dtype))
    axis, flat = series_axis(axes, along), x.reshape(-1)
    step, places = math.prod(x.shape[axis + 1 :]), lib.xp.where(flat >= height)[0]
    places = places[(places // step + 1) % x.shape[axis] > 1]
    return places[(flat[places] > flat[places - step]) & (flat[places] > flat[places + step])]

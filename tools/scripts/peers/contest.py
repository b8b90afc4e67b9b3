"""Checks and times the peers of `sluice bench --only stages`.

The benchmark holds a copy of this folder, and starts this once, naming the libraries to leave out. Each line of input
is a case, with Sluice's answer. Each line of output has the best peer's rate on each device, or says what is wrong.
"""

import contextlib
import functools
import inspect
import itertools
import json
import math
import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np
from libraries import Array, Library, open_libraries
from ways import WAYS, Keys, Way, only_if, series_axis

BEYOND_CACHE = np.ones(256 << 20, np.uint8)
LONG_ENOUGH = 0.03  # seconds
# The peers of these do less than Sluice: they leave out no outliers, join no tiles by lines, or round otherwise.
ROUGH = {"normalize", "detrend", "pileup", "bin_points"}
ONLY_SLUICES = {"type", "method", "publish", "dtype"}  # keys that no way needs


def agree(ours: Array, theirs: Array, tolerance: float) -> bool:
    """Over the part that both have, since the peers drop what does not fill a tile."""
    common = tuple(slice(min(lengths)) for lengths in zip(ours.shape, theirs.shape, strict=True))
    ours, theirs = ours[common].astype(np.float32), theirs[common]
    return bool(abs(ours - theirs).mean() <= tolerance * abs(ours - ours.mean()).mean())


def tops_of_runs(x: Array, axis: int, places: Array) -> Array:
    step = math.prod(x.shape[axis + 1 :])
    series, position = places // step // x.shape[axis] * step + places % step, places // step % x.shape[axis]
    order = np.lexsort((position, series))
    starts = (np.diff(series[order], prepend=-1) != 0) | (np.diff(position[order], prepend=0) != 1)
    return np.maximum.reduceat(x.reshape(-1)[places[order]], np.flatnonzero(starts)) if len(places) else places


def seconds_for(lib: Library, work: Callable[[Array], Array], x: Array) -> float:
    lib.finish()
    start = time.perf_counter()
    work(x)
    lib.finish()
    return time.perf_counter() - start


class Contest:
    """The ways of one case. A pipeline's time is the sum of each stage's best, from whichever library."""

    def __init__(self, libraries: list[Library], places: list[str]):
        self.libraries = libraries
        self.seconds = dict.fromkeys(places, 0.0)
        self.winners: dict[str, set[str]] = {place: set() for place in places}

    def ways(self, stage: Keys, axes: list[str]) -> Iterator[tuple[Library, Callable[[Array], Array]]]:
        for (names, function), lib in itertools.product(WAYS[stage["type"]], self.libraries):
            if lib.name not in names.split() or not (lib.xp is np or lib.place in self.seconds):
                continue
            keys = {key: as_argument(lib, value) for key, value in stage.items() if key not in ONLY_SLUICES}
            with contextlib.suppress(TypeError):
                inspect.signature(function).bind(lib, None, axes, **keys)
                yield lib, functools.partial(apply, function, lib, axes, keys)

    def hold(self, stage: Keys, x: Array, axes: list[str], same: Callable[[Array, Array], bool]) -> Array:
        """Times every way, and returns the reference's result."""
        is_input = not any(self.seconds.values())
        reference, best = None, dict.fromkeys(self.seconds, (math.inf, ""))
        for lib, work in sorted(self.ways(stage, axes), key=lambda entry: entry[0].xp is not np):
            if (lib.xp is not np) if reference is None else (lib.place not in best):
                continue
            with failures_of(lib, stage):
                result = lib.get(work(samples := lib.put(x)))
                reference = result if reference is None else reference
                if result is not reference and not same(reference, result):
                    raise ValueError("its result is not the reference's")
                if lib.place in best:
                    best[lib.place] = min(best[lib.place], (timed(lib, work, samples, x.nbytes, is_input), lib.name))
        only_if(reference is not None)
        for place, (seconds, name) in best.items():
            self.seconds[place] += seconds
            self.winners[place].add(name)
        return reference


@contextlib.contextmanager
def failures_of(lib: Library, stage: Keys) -> Iterator[None]:
    """A way that fails, as for want of memory or of a kernel for the type, is left out with a warning."""
    try:
        yield
    except NotImplementedError:
        pass
    except Exception as error:
        print(f"warning: a way of {lib.name} for {stage['type']} is left out: {error!r:.200}", file=sys.stderr)


def as_argument(lib: Library, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return lib.put(np.array(value, np.int16 if isinstance(value[0], int) else np.float32))


def apply(function: Way, lib: Library, axes: list[str], keys: Keys, samples: Array) -> Array:
    return function(lib, samples, axes, **keys)


def emptied_caches(times: int) -> Iterator[object]:
    return (BEYOND_CACHE[::64].max() for _ in range(times))


def timed(lib: Library, work: Callable[[Array], Array], x: Array, size: int, is_input: bool) -> float:
    """A core takes its input from memory, as Sluice does. A GPU gets as many copies as it is quick enough for."""
    seconds = seconds_for(lib, work, x)
    if lib.place != "gpu":
        if seconds > LONG_ENOUGH:
            return seconds
        if is_input and seconds < LONG_ENOUGH / 10:
            return min(seconds_for(lib, work, x) for _ in emptied_caches(2))
        return min(seconds, seconds_for(lib, work, x))
    for _ in range(2):  # since the first estimate has all the launches' cost
        copies = max(min(BEYOND_CACHE.nbytes // size, int(LONG_ENOUGH / seconds), 256), 1)
        many = lib.xp.concatenate([x] * copies)
        seconds = min(seconds_for(lib, work, many) for _ in range(2)) / copies
    return seconds


def load(array: Keys) -> tuple[Array, list[str]]:
    """PyTorch does little with uint16, and the samples fit int16. A complex sample's two parts are a last axis."""
    samples = np.fromfile(array["path"], array["dtype"].replace("uint16", "int16").replace("uint32", "int32"))
    shape = [array["shape"][0] * array["bits"] // 8] if array["bits"] else array["shape"]
    return samples.reshape(-1, *shape, *[2] * array["complex"]), array["axes"] + ["part"] * array["complex"]


def read_stages(yaml: str) -> list[Keys]:
    quoted = re.sub(r"'(.*?)'|\b(?!true|false)([a-z]\w*)", r'"\1\2"', yaml)
    stages: list[Keys] = json.loads("[" + quoted.rstrip(",") + "]")
    return stages


def check_transforms(case: Keys, contest: Contest, ours: Array) -> bool:
    x, axes = load(case["input"])
    stages = read_stages(case["transforms"])
    for stage in stages:
        stage |= {"bits": bits} if (bits := case["input"]["bits"]) else {}
        x = contest.hold(stage, x, axes, functools.partial(agree, tolerance=2e-3))
        lost = {"spectrum": ["part"], "intensity": ["part", "pol"]}.get(stage["type"], [])
        axes = [axis for axis in axes if axis not in lost] + ["freq"] * (stage["type"] == "spectrum")
    return agree(ours, x, 0.2 if any(stage["type"] in ROUGH for stage in stages) else 2e-3)


def check_detector(case: Keys, contest: Contest, x: Array) -> bool:
    """The candidates' values are compared, since the libraries break ties in their own ways."""
    (stage,), axes, flat = read_stages(case["detector"]), case["output"]["axes"], x.reshape(-1)

    def same(first: Array, second: Array) -> bool:
        return np.array_equal(np.sort(first), np.sort(second))

    places = contest.hold(stage, x, axes, lambda first, second: same(flat[first], flat[second]))
    theirs = tops_of_runs(x, series_axis(axes, None), places) if stage["type"] == "threshold" else flat[places]
    ours = np.array(case["places"], np.int64)
    return same(flat[ours[ours < x[: len(x) - len(x) % stage.get("span", 1)].size]], theirs)


def answer(case: Keys, libraries: list[Library]) -> str:
    contest = Contest(libraries, [place for place in ("gpu", "one_core") if case[place]])
    ours, _ = load(case["output"])
    try:
        if case["transforms"] and not check_transforms(case, contest, ours):
            return "NumPy or SciPy gives other samples"
        if case["detector"] and not check_detector(case, contest, ours):
            return "NumPy or SciPy gives other candidates"
    except NotImplementedError:
        return "{}"
    gigabytes = os.path.getsize(case["input"]["path"]) / 1e9
    return json.dumps(
        {
            place: {"rate": gigabytes / seconds, "name": "+".join(sorted(contest.winners[place]))}
            for place, seconds in contest.seconds.items()
            if seconds < math.inf
        }
    )


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)  # CuPy's, of its own internals
    libraries = list(open_libraries(sys.argv[1:]))
    print(", ".join(dict.fromkeys(lib.name for lib in libraries)), flush=True)
    for line in sys.stdin:
        reply = answer(json.loads(line), libraries)
        for lib in libraries:
            lib.release()
        print(reply, flush=True)


if __name__ == "__main__":
    main()

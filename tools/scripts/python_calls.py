"""The group `python` of `sluice bench`, which holds a copy of this file.

Each line of output is a figure's name, its microseconds, its peer, the peer's, and how many times quicker it should be.
"""

import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

sys.path.insert(0, sys.argv[1])  # a build folder's module comes before an installed one
try:
    import numpy as np
    import scipy.signal
    import sluice
except ImportError as error:
    sys.exit(f"The group `python` is left out: {error}")


def compare(name: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], times: int) -> None:
    """Each takes the median of its calls in about a fifth of a second."""

    def microseconds(call: Callable[[], Any]) -> float:
        calls = 1 if sys.argv[2] else max(int(0.2 / timeit.timeit(call, number=1)), 3)
        return 1e6 * float(np.median(timeit.repeat(call, number=1, repeat=calls)))

    name = f"python.{name}" if np.array_equal(ours(), theirs()) else "wrong"
    print(name, microseconds(ours), peer, microseconds(theirs), times, flush=True)


def places(find: Callable[..., Any], x: Any, keys: dict[str, float]) -> Any:
    return find(x, **keys)[0]


def places_in_rows(rows: Any) -> Any:
    return np.concatenate([scipy.signal.find_peaks(row, height=2)[0] for row in rows])


def greatest_window(event: Any) -> Any:
    wide = event.astype(np.int32)
    strips = sum(wide[:, top : top + 74] for top in range(5))
    return np.max(sum(strips[..., left : left + 60] for left in range(5)), (1, 2))


random = np.random.default_rng(1)
CONDITIONS = {"plain": {}, "height": {"height": 2.0}, "prominence": {"height": 1.0, "distance": 5, "prominence": 3}}
for length, times in ((1000, 1), (10**6, 5), (10**7, 5))[: 1 if sys.argv[2] else 3]:
    series = random.standard_normal(length, np.float32)
    for condition, keys in CONDITIONS.items():
        ours, theirs = (partial(places, module.find_peaks, series, keys) for module in (sluice, scipy.signal))
        compare(f"find_peaks.{length}.{condition}", ours, "SciPy", theirs, 1 if condition == "prominence" else times)
rows = random.standard_normal((1000, 1000), np.float32)
compare("find_peaks.batch", lambda: sluice.find_peaks(rows, height=2)[0][1], "SciPy", lambda: places_in_rows(rows), 5)

event = random.integers(0, 1024, (1, 78, 64), np.uint16)
jets = {"stages": [{"type": "window_sum", "size": {"row": 5, "column": 5}}, {"type": "max_find"}]}
planned = sluice.plan(jets)
compare("event.planned", lambda: planned(event)["value"], "NumPy", lambda: greatest_window(event), 1)
compare("event.run", lambda: sluice.run(jets, event).candidates["value"], "NumPy", lambda: greatest_window(event), 0)

"""Times PyTorch, CuPy and SciPy, where installed, on the work that `sluice bench` does.

    python3 tools/scripts/peers.py --json peers.json && sluice bench --peers peers.json

Rates are events or samples a second. Inputs are random and larger than any cache, and every result is checked.
"""

import argparse
import importlib
import json
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

ROWS, COLUMNS, WINDOW = 78, 64, 5
SPIKE_LEVEL, SPIKE_SPACING, DISTANCE = 1000, 10_000, 100
CHECKED_EVENTS = 200

Array = Any  # NumPy's, CuPy's or PyTorch's
Rates = Iterator[tuple[str, float]]


class Work:
    def __init__(self, megabytes: int) -> None:
        random = np.random.default_rng(1)
        size = megabytes << 20
        self.events = random.integers(0, 1024, (size // (2 * ROWS * COLUMNS), ROWS, COLUMNS), dtype=np.int16)
        self.series = (random.random(size // 4, dtype=np.float32) - 0.5) * 1000
        starts = np.arange(0, len(self.series) - SPIKE_SPACING, SPIKE_SPACING)
        self.spikes = starts + random.integers(2 * DISTANCE, SPIKE_SPACING - 2 * DISTANCE, len(starts))
        self.series[self.spikes] = SPIKE_LEVEL + random.integers(1, 1000, len(starts))

        wide = self.events[:CHECKED_EVENTS].astype(np.int32)
        wrapped = np.concatenate([wide, wide[:, :, : WINDOW - 1]], axis=2)
        windows = np.lib.stride_tricks.sliding_window_view(wrapped, (1, WINDOW, WINDOW))
        self.maxima = windows.sum(axis=(3, 4, 5)).max(axis=(1, 2))


def rate(count: int, job: Callable[[], Array], expected: Array) -> float:
    """The job returns its answer in host memory, so the device's work is inside the time."""
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        answer = job()
        seconds.append(time.perf_counter() - start)
        if not np.array_equal(answer[: len(expected)], expected):
            raise SystemExit("a peer gave a wrong answer")
    return count / statistics.median(seconds[1:])


def separable_sums(wrapped: Array) -> Array:
    """Takes int32 events whose first columns are repeated after the last, and gives each one's sums in a row."""
    strips: Array = sum(wrapped[:, top : top + ROWS - WINDOW + 1] for top in range(WINDOW))
    sums: Array = sum(strips[:, :, left : left + COLUMNS] for left in range(WINDOW))
    return sums.reshape(len(wrapped), -1)


def time_torch(work: Work) -> Rates:
    torch = importlib.import_module("torch")
    if not torch.cuda.is_available():
        raise ImportError("it has no GPU")

    def maxima(events: Array) -> Array:
        wide = events.float()[:, None]  # exact for these sums
        wrapped = torch.cat([wide, wide[..., : WINDOW - 1]], dim=3)
        sums = torch.nn.functional.avg_pool2d(wrapped, WINDOW, stride=1, divisor_override=1)
        return sums.flatten(1).max(dim=1).values.cpu().numpy()

    pinned = torch.from_numpy(work.events).pin_memory()
    resident = pinned.cuda()
    yield "torch.events_from_host", rate(len(pinned), lambda: maxima(pinned.cuda(non_blocking=True)), work.maxima)
    yield "torch.events_on_device", rate(len(pinned), lambda: maxima(resident), work.maxima)


def time_cupy(work: Work) -> Rates:
    cupy = importlib.import_module("cupy")
    find_peaks = importlib.import_module("cupyx.scipy.signal").find_peaks
    if not cupy.cuda.is_available():
        raise ImportError("it has no GPU")
    events, series = cupy.asarray(work.events), cupy.asarray(work.series)

    def maxima() -> Array:
        wrapped = cupy.concatenate([events, events[:, :, : WINDOW - 1]], axis=2).astype(cupy.int32)
        return separable_sums(wrapped).max(axis=1).get()

    yield "cupy.events_on_device", rate(len(events), maxima, work.maxima)
    yield "cupy.peaks", rate(len(series), lambda: find_peaks(series, height=SPIKE_LEVEL)[0].get(), work.spikes)


def time_scipy(work: Work) -> Rates:
    find_peaks = importlib.import_module("scipy.signal").find_peaks
    series = work.series[: len(work.series) // 4]  # it copies them to float64, which is still far beyond the cache
    spikes = work.spikes[work.spikes < len(series) - 1]
    yield "scipy.peaks", rate(len(series), lambda: find_peaks(series, height=SPIKE_LEVEL)[0], spikes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", type=Path, help="write the rates here, for `sluice bench --peers`")
    parser.add_argument("--megabytes", type=int, default=512, help="the size of each input")
    arguments = parser.parse_args()

    work = Work(arguments.megabytes)
    rates = {}
    for peer, timer in {"PyTorch": time_torch, "CuPy": time_cupy, "SciPy": time_scipy}.items():
        try:
            for name, value in timer(work):
                rates[name] = value
                print(f"{name:<28}{value / 1e6:>12.2f} M/s", flush=True)
        except ImportError as error:
            print(f"{peer} is left out: {error}")
    if arguments.json:
        arguments.json.write_text(json.dumps(rates, indent=2) + "\n")


if __name__ == "__main__":
    main()

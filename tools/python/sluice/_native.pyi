from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._columns import Batch
from ._files import FileInfo

version: str

def pipelines() -> list[str]:
    """The names of the ready-made pipelines."""

def disown(native: Job | Subscription, /) -> None:
    """Its destructor will not run."""

class Array:
    def __init__(self, array: Any, description: str, columns: str, /) -> None: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def is_complex(self) -> bool: ...

class Pipeline:
    def __init__(self, name: str, text: str | None) -> None: ...
    @property
    def columns(self) -> list[str]: ...

class Job:
    def __init__(
        self,
        pipeline: Pipeline,
        inputs: Sequence[str],
        array: Array | None,
        is_pushed: bool,
        settings: Sequence[str],
        device: str | None,
        record: str | None,
        publishes: bool,
    ) -> None: ...
    @property
    def axis_names(self) -> list[str]: ...
    def await_start(self) -> None: ...
    def await_end(self) -> None: ...
    def push(self, block: Array, first: int | None) -> bool: ...
    def await_candidates(self, timeout: float | None) -> None: ...
    def take_into(self, batches: list[Batch], /) -> None: ...
    def change(self, settings: Sequence[str], /) -> str: ...
    def report(self) -> str: ...
    def close(self) -> None: ...
    def stop(self) -> None: ...

class Subscription:
    def __init__(
        self, address: str, binds: bool, follows: bool, key: str, server_key: str, clients: Sequence[str], /
    ) -> None: ...
    def receive_into(self, waiting: deque[str], timeout: float | None) -> None: ...
    def close(self) -> None: ...
    @property
    def has_ended(self) -> bool: ...
    @property
    def received(self) -> int: ...
    @property
    def missed(self) -> int: ...

def info(paths: Sequence[str], settings: Sequence[str], /) -> FileInfo: ...
def read(
    paths: Sequence[str], settings: Sequence[str], start: int, stop: int | None
) -> tuple[NDArray[np.uint8], FileInfo, str]: ...
def measure_tops(series: Array, peaks: NDArray[np.int64], /) -> NDArray[np.uint64]: ...
def measure_sides(series: Array, peaks: NDArray[np.int64], reach: int, rel_height: float, /) -> NDArray[np.uint64]: ...
def keep_apart(peaks: NDArray[np.int64], order: NDArray[np.int64], distance: int, /) -> NDArray[np.uint8]: ...

Table = tuple[list[str], list[list[Any]]]  # the names of its columns, and its rows

def tune(
    pipeline: Pipeline,
    arrays: Mapping[str, Array],
    /,
    *,
    background: Sequence[str],
    vary: Sequence[tuple[str, str | Sequence[str]]],
    target_rate: str | None,
    frame_rate: str | None,
    count: str | None,
    range: Sequence[tuple[str, Sequence[str]]],
    signal: Sequence[str],
    truth: str | Mapping[str, Sequence[float]] | None,
    where: Sequence[tuple[str, Sequence[str]]],
    tolerance: Sequence[tuple[str, str]],
    turn_on: str,
    bins: str | Sequence[str] | None,
    inject: str | None,
    amplitude: str | Sequence[str] | None,
    settings: Sequence[str],
    device: str | None,
    block: str | None,
    out: str | None,
    overwrite: bool,
) -> tuple[Table, Table, Table, str, str]:
    """The results, turn-on curves and overlaps, the tuned pipeline, and the report."""

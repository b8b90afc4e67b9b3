import json
import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import DTypeLike
from typing_extensions import Self, Unpack

from . import _native
from ._arrays import (
    Array,
    Data,
    Path,
    borrow,
    borrow_columns,
    has_named_columns,
    paths_in,
    sample_type_for,
    wanted_columns,
    with_columns,
)
from ._columns import Batch, Columns, count_in, merge
from ._errors import InputError, RunError
from ._forks import keep_from_children
from ._frames import description_of
from ._settings import Pipeline, copied, frame_number, loaded, spell_settings

Device = Literal["auto", "cpu", "gpu", "hybrid"]

_MOST_PLANNED_SAMPLES = 1 << 22


class Options(TypedDict, total=False):
    set: Mapping[str, Any] | None  # as `--set`, as in {"jet.above": "80 GeV"}
    axes: Sequence[Any] | None  # these two are keys of the source
    scale: Mapping[str, Any] | None
    device: Device | None
    block: int | None
    record: Path | None
    overwrite: bool  # as `--overwrite`
    publish: bool  # whether the pipeline's sinks, monitor and control are used too


class Result(NamedTuple):
    candidates: Columns
    report: dict[str, Any]


def _request(
    pipeline: _native.Pipeline, inputs: list[str], array: _native.Array | None, options: Options, **source_keys: Any
) -> _native.Request:
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise TypeError(f"there is no argument '{unknown[0]}'; the options are {', '.join(Options.__annotations__)}")
    settings = spell_settings(options.get("set"), axes=options.get("axes"), scale=options.get("scale"), **source_keys)
    settings += ["run.overwrite=true"] if options.get("overwrite") else []
    settings += [] if options.get("block") is None else [f"run.block={options['block']}"]
    record = None if (path := options.get("record")) is None else os.fspath(path)
    return _native.Request(
        pipeline, inputs, array, settings, options.get("device"), record, options.get("publish", False)
    )


def _takes_hits(pipeline: _native.Pipeline, options: Options) -> bool:
    return pipeline.takes_hits(spell_settings(options.get("set")))


def request_for(pipeline: _native.Pipeline, data: Data | None, options: Options) -> _native.Request:
    if data is None or paths_in(data):
        return _request(pipeline, paths_in(data), None, options)
    if not _takes_hits(pipeline, options):
        columns = wanted_columns(pipeline, options.get("set")) if hasattr(data, "columns") else []
        return _request(pipeline, [], borrow(with_columns(data, columns)), options)
    request = _request(pipeline, [], None, options)
    for name, numbers in borrow_columns(data).items():
        request.add_column(name, numbers)
    return request


class Running:
    """A pipeline that runs in the background. Leaving a `with` block stops it, and waits while it drains."""

    def __init__(
        self, pipeline: Pipeline, data: Data | None, options: Options, pushed: Mapping[str, Any] | None = None
    ):
        self._batches: list[Batch] = []  # kept until they are merged, so that Ctrl-C loses none
        self._taking = threading.Lock()
        self._has_finished = False
        with loaded(pipeline) as named:
            if pushed is None:
                request = request_for(named, data, options)
            elif _takes_hits(named, options):
                raise InputError("hits cannot be pushed; give `run` the table, or send its rows to a `zmq` source")
            else:
                self._columns = wanted_columns(named, options.get("set"))
                request = _request(named, [], None, options, **pushed, columns=self._columns or None)
            self._job = _native.Job(request, pushed is not None)
            keep_from_children(self, "_job")
            try:
                self._job.await_start()
            except BaseException:
                self._abandon()
                raise

    def take(self, timeout: float | None = 0) -> Columns:
        """The candidates since the last call. With none, it waits up to `timeout` seconds for one, or for the end."""
        self._job.await_candidates(0 if count_in(self._batches) else timeout)
        with self._taking:
            self._job.take_into(self._batches)
            candidates = merge(self._batches)
            self._batches = []
            return candidates

    def __iter__(self) -> Iterator[Columns]:
        """Candidates as they come, some at a time, until the run ends."""
        while len((candidates := self.take(None))["stage"]):
            yield candidates
        self.finish()

    @property
    def report(self) -> dict[str, Any]:
        """The report so far."""
        report: dict[str, Any] = json.loads(self._job.report())
        return report

    def set(self, settings: Mapping[str, Any]) -> int:
        """Changes keys of stages, as in {"jet.above": 300}. Returns the frame that they hold from."""
        return int(json.loads(self._job.change(spell_settings(settings)))["frame"])

    def finish(self) -> Result:
        """Waits for the end of the data. Returns the candidates that were not taken yet, and the report."""
        self._job.close()
        self._job.await_end()
        report = self.report
        result = Result(self.take(), report)
        self._has_finished = True
        if report["outcome"] == "done":
            return result
        error = (InputError if report["outcome"] == "bad_input" else RunError)(report["error"])
        error.result = result
        raise error

    def stop(self) -> Result:
        """Stops the source, searches the frames that it has given, and finishes."""
        self._job.stop()
        return self.finish()

    def _abandon(self) -> None:
        self._job.stop()
        self._job.await_end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """What was not taken can be afterwards."""
        self._abandon()
        if error_type is None and not self._has_finished and self.report["outcome"] != "done":
            self.finish()


class Feed(Running):
    """A running pipeline whose source is the blocks that are pushed."""

    def __init__(self, pipeline: Pipeline, options: Options, frame_keys: Mapping[str, Any]):
        super().__init__(pipeline, None, options, frame_keys)
        self._turn = threading.Lock()

    def _as_described(self, block: Any) -> Any:
        """The stream was planned before this block came, so what the block says of itself must not be needed."""
        if hasattr(block, "columns") and all(isinstance(name, str) for name in block.columns):
            if not self._columns:
                raise InputError("pushed data frames need their columns named: give the source `columns`")
            return with_columns(block, self._columns)
        if description := description_of(block):
            own = [axis["name"] for axis in description["stream"]["axes"]]
            if "sample" in own and "sample" not in self._job.axis_names:
                raise InputError(f"the block holds records, which the stream does not know: give feed axes={own}")
        return block

    def push(self, block: Array, first: int | None = None) -> None:
        """Copies frames into the ring, and waits while that is full. `first` numbers them: a jump forward is a gap."""
        first = None if first is None else frame_number("first", first)
        array = borrow(self._as_described(block))
        with self._turn:
            if self._job.push(array, first):
                return
        self._job.await_end()
        if self.report["outcome"] != "done":
            self.finish()
        raise RunError("the run has ended, and takes no more blocks")


class Planned:
    """A pipeline to call on one array after another. Each call gives the candidates that `run` would."""

    def __init__(self, pipeline: Pipeline, options: Options):
        # Planning comes later, and may come again, by when the caller may have changed its dicts.
        self._pipeline: Pipeline = copied(pipeline)
        self._options: Options = copied(options)
        self._kept: _native.Planned | None = None
        self._turn = threading.Lock()

    def __call__(self, data: Data) -> Columns:
        # Whatever is large, or leads to a warning or a failure, is left to a run, which can stop and can explain.
        if not (
            self._options.get("record") or self._options.get("publish") or paths_in(data) or has_named_columns(data)
        ):
            array = borrow(data)
            with self._turn:
                if (batch := self._search(array)) is not None:
                    return merge([batch])
        return run(self._pipeline, data, **self._options).candidates

    def _search(self, array: _native.Array) -> Batch | None:
        kept, self._kept = self._kept, None  # it stays only if the search succeeds
        if not (isinstance(kept, _native.Planned) and kept.fits(array)):
            if math.prod(array.shape) > _MOST_PLANNED_SAMPLES:
                return None
            with loaded(self._pipeline) as named:
                if _takes_hits(named, self._options):
                    return None
                kept = _request(named, [], array, self._options).plan()
            keep_from_children(self, "_kept")
        batch = kept.search(array)
        self._kept = None if batch is None else kept
        return batch


def plan(pipeline: Pipeline, **options: Unpack[Options]) -> Planned:
    """For many small arrays: it keeps its plan and memory for as long as they have the same type and shape."""
    return Planned(pipeline, options)


def start(pipeline: Pipeline, data: Data | None = None, **options: Unpack[Options]) -> Running:
    """As `run`, but it returns once the run has started. The data must not change until that has ended."""
    return Running(pipeline, data, options)


def run(pipeline: Pipeline, data: Data | None = None, **options: Unpack[Options]) -> Result:
    """Runs a pipeline to its end, and returns its candidates as columns, and its report.

    `pipeline` is a path, the name of a ready-made one, YAML text or a dict. `data` replaces its source: an array whose
    first axis is time, a table of hits, or the paths of files. The options are `set`, `axes`, `scale`, `device`,
    `block`, `record`, `overwrite` and `publish`.
    """
    with start(pipeline, data, **options) as running:
        return running.finish()


def feed(
    pipeline: Pipeline, dtype: DTypeLike | None = None, shape: Sequence[int] | None = None, **options: Unpack[Options]
) -> Feed:
    """Starts a pipeline on blocks that will be pushed. `dtype` and a frame's `shape` default to its source's."""
    frame_keys: dict[str, Any] = {"shape": shape}
    if dtype is not None:
        pushed = sample_type_for(np.dtype(dtype))
        frame_keys |= {"dtype": np.zeros(0, pushed).real.dtype.name, "complex": pushed.kind == "c"}
    return Feed(pipeline, options, frame_keys)

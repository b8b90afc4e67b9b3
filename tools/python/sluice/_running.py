import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import DTypeLike
from typing_extensions import Self, Unpack

from . import _native
from ._arrays import Array, Data, Path, borrow, paths_in, sample_type_for, wanted_columns, with_columns
from ._columns import Batch, Columns, count_in, merge
from ._errors import InputError, RunError
from ._forks import keep_from_children
from ._frames import description_of
from ._settings import Pipeline, frame_number, loaded, spell_settings

Device = Literal["auto", "cpu", "gpu", "hybrid"]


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


def _settings_in(options: Options, **source_keys: Any) -> list[str]:
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise TypeError(f"there is no argument '{unknown[0]}'; the options are {', '.join(Options.__annotations__)}")
    settings = spell_settings(options.get("set"), axes=options.get("axes"), scale=options.get("scale"), **source_keys)
    settings += ["run.overwrite=true"] if options.get("overwrite") else []
    return settings if options.get("block") is None else [*settings, f"run.block={options['block']}"]


class Running:
    """A pipeline that runs in the background. Leaving a `with` block stops it, and waits while it drains."""

    def __init__(
        self, pipeline: Pipeline, data: Data | None, options: Options, pushed: Mapping[str, Any] | None = None
    ):
        inputs = paths_in(data)
        settings = _settings_in(options, **(pushed or {}))
        record = options.get("record")
        self._batches: list[Batch] = []  # kept until they are merged, so that Ctrl-C loses none
        self._taking = threading.Lock()
        self._has_raised = False
        with loaded(pipeline) as named:
            needs_columns = pushed is not None or hasattr(data, "columns")
            self._columns = wanted_columns(named, options.get("set")) if needs_columns else []
            if pushed is not None and self._columns:
                settings += spell_settings(None, columns=self._columns)
            array = None if data is None or inputs else borrow(with_columns(data, self._columns))
            self._job = _native.Job(
                named,
                inputs,
                array,
                pushed is not None,
                settings,
                options.get("device"),
                None if record is None else os.fspath(record),
                options.get("publish", False),
            )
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
        if report["outcome"] == "done":
            return result
        error = (InputError if report["outcome"] == "bad_input" else RunError)(report["error"])
        error.result = result
        self._has_raised = True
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
        if error_type is None and not self._has_raised and self.report["outcome"] != "done":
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


def start(pipeline: Pipeline, data: Data | None = None, **options: Unpack[Options]) -> Running:
    """As `run`, but it returns once the run has started. The data must not change until that has ended."""
    return Running(pipeline, data, options)


def run(pipeline: Pipeline, data: Data | None = None, **options: Unpack[Options]) -> Result:
    """Runs a pipeline to its end, and returns its candidates as columns, and its report.

    `pipeline` is a path, the name of a ready-made one, YAML text or a dict. `data` replaces its source: an array whose
    first axis is time, or the paths of files. The options are `set`, `axes`, `scale`, `device`, `block`, `record`,
    `overwrite` and `publish`.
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

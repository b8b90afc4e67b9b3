import json
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from . import _native
from ._arrays import Data, Paths, paths_in
from ._errors import InputError
from ._frames import Frames
from ._running import Options, request_for
from ._settings import Pipeline, frame_number, loaded, spell_settings


class FileInfo(TypedDict):
    format: str
    dtype: str  # of what `read` gives
    frames: int | None
    shape: tuple[int, ...]  # of one frame
    axes: list[dict[str, Any]]  # these two are as `run` takes them
    scale: dict[str, Any] | None
    start_mjd: float | None
    metadata: dict[str, str]


def _named(path: Paths) -> list[str]:
    if paths := paths_in(path):
        return paths
    raise InputError(f"expected a path or a list of them, found {path!r:.60}")


def _layout_of(stream: dict[str, Any]) -> tuple[str, tuple[int, ...]]:
    dtype = np.result_type(stream["dtype"], np.complex64).name if stream["complex"] else stream["dtype"]
    return dtype, tuple(axis["length"] for axis in stream["axes"][1:])


def _as_typed(axis: dict[str, Any]) -> dict[str, Any]:
    """From a recording's description of an axis to an entry of a source's `axes`."""
    typed = {"name": axis["name"]} | ({"wrap": True} if axis["wrap"] else {})
    if coordinate := axis.get("coordinate"):
        values = [float(value) for value in coordinate["values"]]
        even = {key: float(coordinate[key]) for key in ("start", "step")}
        typed.update({"values": values} if values else even)
        typed |= {"unit": coordinate["unit"]} if coordinate["unit"] else {}
    return typed


def info(path: Paths, **keys: Any) -> FileInfo:
    """Describes a file, or files that follow one another. `keys` are the file source's, as in columns="counts"."""
    file_format, description = _native.info(_named(path), spell_settings(None, **keys))
    stream = json.loads(description)["stream"]
    (dtype, shape), axes = _layout_of(stream), [_as_typed(axis) for axis in stream["axes"]]
    start_mjd = float(stream["start_mjd"]) if "start_mjd" in stream else None
    frames, scale, metadata = stream["axes"][0]["length"], stream.get("scale"), stream["metadata"]
    return FileInfo(
        format=file_format, dtype=dtype, frames=frames, shape=shape, axes=axes, scale=scale, start_mjd=start_mjd,
        metadata=metadata,
    )  # fmt: skip


def read(path: Paths, start: int = 0, stop: int | None = None, **keys: Any) -> NDArray[Any]:
    """The samples as a pipeline gets them, time first: the frames numbered from `start` up to `stop`.

    The array keeps the file's description for `run` and `tune`.
    """
    return _as_frames(*_native.read(_named(path), spell_settings(None, **keys), *_bounds(start, stop)))


def stream(
    pipeline: Pipeline,
    stage: str,
    data: Data | None = None,
    start: int = 0,
    stop: int | None = None,
    **options: Unpack[Options],
) -> NDArray[Any]:
    """The stream that this stage gives, as `read` gives a file's. `data` and the options are as for `run`."""
    if options.get("record") or options.get("publish"):
        raise InputError("`stream` neither records nor publishes; `run` does")
    with loaded(pipeline) as named:
        return _as_frames(*_native.read_stream(request_for(named, data, options), stage, *_bounds(start, stop)))


def _bounds(start: int, stop: int | None) -> tuple[int, int | None]:
    return frame_number("start", start), None if stop is None else frame_number("stop", stop)


def _as_frames(raw: NDArray[Any], text: str) -> NDArray[Any]:
    description = json.loads(text)
    dtype, shape = _layout_of(description["stream"])
    return Frames.of(raw.view(dtype).reshape(-1, *shape), description)

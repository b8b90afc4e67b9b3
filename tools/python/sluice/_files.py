import json
from typing import Any, TypedDict

from numpy.typing import NDArray

from . import _native
from ._arrays import Paths, paths_in
from ._errors import InputError
from ._frames import Frames
from ._settings import frame_number, spell_settings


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


def info(path: Paths, **keys: Any) -> FileInfo:
    """Describes a file, or files that follow one another. `keys` are the file source's, as in columns="counts"."""
    return _native.info(_named(path), spell_settings(None, **keys))


def read(path: Paths, start: int = 0, stop: int | None = None, **keys: Any) -> NDArray[Any]:
    """The samples as a pipeline gets them, time first: the frames numbered from `start` up to `stop`.

    The array keeps the file's description for `run` and `tune`.
    """
    start, stop = frame_number("start", start), None if stop is None else frame_number("stop", stop)
    raw, described, description = _native.read(_named(path), spell_settings(None, **keys), start, stop)
    samples: NDArray[Any] = raw.view(described["dtype"]).reshape(-1, *described["shape"])
    return Frames.of(samples, json.loads(description))

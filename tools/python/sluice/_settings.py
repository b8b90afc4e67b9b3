"""Python's values as a pipeline file or the command line would have them."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any, cast

from . import _native
from ._errors import InputError

Pipeline = str | os.PathLike[str] | Mapping[str, Any]


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"{value!r} cannot be a setting: those are numbers, text, paths, lists and dicts")


def copied(settings: Any) -> Any:
    """With dicts, lists and arrays of its own."""
    if isinstance(settings, Mapping):
        return {key: copied(value) for key, value in settings.items()}
    if isinstance(settings, list | tuple):
        return [copied(value) for value in settings]
    return settings.tolist() if hasattr(settings, "tolist") else settings


def spell(value: Any) -> str:
    """JSON is YAML too."""
    return json.dumps(value, default=_plain, ensure_ascii=False)


def spell_settings(settings: Mapping[str, Any] | None, **source_keys: Any) -> list[str]:
    """Keys of the source that are None are left out. A None in `settings` removes its key."""
    if not isinstance(settings, Mapping | None):
        raise InputError(f'settings are a dict, as in {{"jet.above": 200}}, not {settings!r:.60}')
    given = {f"source.{key}": value for key, value in source_keys.items() if value is not None}
    return [f"{key}={spell(value)}" for key, value in {**given, **(settings or {})}.items()]


def frame_number(name: str, value: Any) -> int:
    """1e6 is one too."""
    if not isinstance(value, Real) or not 0 <= float(value) < 2**63 or not float(value).is_integer():
        raise InputError(f"`{name}` numbers a frame, so it must be whole and cannot be negative; found {value!r:.60}")
    return int(cast(int, value))


def _lines_of(pipeline: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each line of its YAML, after the place in the dict that it comes from."""
    for section, value in pipeline.items():
        if isinstance(value, list | tuple) and value:
            yield section, f"{section}:"
            yield from ((f"{section}[{index}]", f"  - {spell(item)}") for index, item in enumerate(value))
        else:
            yield section, f"{section}: {spell(value)}"


def _is_yaml(text: str) -> bool:
    return "\n" in text or (bool(re.search(r":\s", text)) and not os.path.exists(text))


@contextmanager
def loaded(pipeline: Pipeline) -> Iterator[_native.Pipeline]:
    """Within it, mistakes in a dict name their place in that, and not a line."""
    if isinstance(pipeline, str) and _is_yaml(pipeline):
        yield _native.Pipeline("pipeline", pipeline)
    elif isinstance(pipeline, str | os.PathLike):
        yield _native.Pipeline(os.fspath(pipeline), None)
    elif isinstance(pipeline, Mapping) and pipeline:
        places, lines = zip(*_lines_of(pipeline), strict=True)
        try:
            yield _native.Pipeline("pipeline", "\n".join(lines) + "\n")
        except InputError as error:
            error.args = (re.sub(r"(?m)^pipeline:(\d+):", lambda line: places[int(line[1]) - 1] + ":", str(error)),)
            raise
    else:
        raise InputError(f"a pipeline is a path, a name, YAML text or a dict with stages, not {pipeline!r:.60}")

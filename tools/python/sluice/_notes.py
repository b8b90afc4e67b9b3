"""Takes what the command would print to standard error."""

import inspect
import logging
import warnings

from ._errors import SluiceWarning


def deliver(note: bytes) -> None:
    text = note.decode(errors="replace").rstrip()
    kind, _, message = text.partition(": ")
    if kind in ("warning", "error"):
        warnings.warn(message, SluiceWarning, stacklevel=_level_of_caller())
    else:
        logging.getLogger("sluice").info("%s", text)


def _level_of_caller() -> int:
    level, frame = 0, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level

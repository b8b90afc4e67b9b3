"""Passes the libraries' log on to `warnings` and `logging`."""

import inspect
import logging
import warnings

from ._errors import SluiceWarning


def deliver(note: bytes, is_warning: bool) -> None:
    text = note.decode(errors="replace").rstrip()
    if is_warning:
        warnings.warn(text, SluiceWarning, stacklevel=_level_of_caller())
    else:
        logging.getLogger("sluice").info("%s", text)


def _level_of_caller() -> int:
    level, frame = 0, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level

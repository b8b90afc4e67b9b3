from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._running import Result


class SluiceError(Exception):
    """If the run had started, `result` has its report, and the candidates that it found before."""

    result: Result | None = None


class InputError(SluiceError, ValueError):
    """A pipeline, an argument or data that cannot be used."""


class RunError(SluiceError, RuntimeError):
    """A failure while running, or a budget that was broken under `on_miss: fail`."""


class SluiceWarning(UserWarning):
    """What the command would print as a warning."""

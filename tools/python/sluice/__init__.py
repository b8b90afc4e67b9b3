"""Sluice, a real-time streaming trigger: its pipelines, on arrays and files, from Python."""

from ._arrays import Data
from ._columns import Columns
from ._errors import InputError, RunError, SluiceError, SluiceWarning
from ._files import FileInfo, info, read, stream
from ._native import pipelines
from ._native import version as __version__
from ._peaks import find_peaks
from ._running import Feed, Planned, Result, Running, feed, plan, run, start
from ._settings import Pipeline
from ._subscriber import Subscriber
from ._tuning import Tuning, tune

__all__ = [
    "Columns", "Data", "Feed", "FileInfo", "InputError", "Pipeline", "Planned", "Result", "RunError", "Running",
    "SluiceError", "SluiceWarning", "Subscriber", "Tuning", "__version__", "feed", "find_peaks", "info", "pipelines",
    "plan", "read", "run", "start", "stream", "tune",
]  # fmt: skip

"""The Python package of the build under test. It is `api` here, since `sluice` is the fixture for the program."""

import importlib
import os

import numpy as np
import pandas as pd
import pytest
from support import PROGRAM

FOLDER = PROGRAM.parent / "python"
if not FOLDER.is_dir():
    pytest.skip("the Python module was not built", allow_module_level=True)
api = importlib.import_module("sluice")
# For a script that is run as a process of its own.
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join([str(FOLDER), os.environ.get("PYTHONPATH", "")])}


def flatten(candidate):
    nested = {f"{key}.{axis}": value for key in ("index", "coord") for axis, value in candidate.get(key, {}).items()}
    return nested | {key: value for key, value in candidate.items() if key not in ("index", "coord", "seq")}


def rows_of(columns):
    """Each candidate's values, without those that stand for its having none."""
    rows = [
        dict(zip(columns, values, strict=True))
        for values in zip(*map(np.ndarray.tolist, columns.values()), strict=True)
    ]
    assert len(pd.DataFrame(columns)) == len(rows)
    return [{key: value for key, value in row.items() if not is_absent(value)} for row in rows]


def is_absent(value):
    return value is None or value is False or value != value


def assert_same_candidates(columns, candidates):
    assert candidates
    assert rows_of(columns) == [flatten(candidate) for candidate in candidates]

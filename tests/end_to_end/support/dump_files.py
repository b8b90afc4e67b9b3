"""Pipelines that dump, and what they leave in their folder."""

import json

import numpy as np
from support import EVERY_FRAME, assert_same_array

SECONDS = {"name": "time", "step": 0.001, "unit": "s"}


def ramp(frames, hits=(), first=0):
    """Negative but for the hits, and no two neighbours alike."""
    samples = (-1 - np.arange(first, first + frames) % 30000).astype(np.int16)
    samples[[hit - first for hit in hits]] *= -1
    return samples


def pipeline(source, stages=(EVERY_FRAME,), **keys):
    sinks = [{"type": "dump", "folder": "dumps", **keys}, {"type": "file", "path": "-"}]
    return {"source": source, "stages": stages, "sinks": sinks}


def files(sluice):
    return sorted((sluice.folder / "dumps").iterdir())


def dumps(sluice):
    """Their descriptions, each with the `path` of its data. The folder holds nothing else."""
    found = []
    for path in files(sluice):
        if path.suffix != ".json":
            found.append(json.loads(path.with_suffix(".json").read_text()) | {"path": path})
    assert 2 * len(found) == len(files(sluice))
    return found


def extents(sluice):
    return [(dump["first"], dump["first"] + dump["frames"]) for dump in dumps(sluice)]


def cuts(sluice):
    return [(dump["cut"]["before"], dump["cut"]["after"]) for dump in dumps(sluice)]


def assert_dumps_hold(sluice, samples):
    for dump, (first, end) in zip(dumps(sluice), extents(sluice), strict=True):
        assert_same_array(np.load(dump["path"]), samples[first:end])


def account(result):
    sink = result.report["sinks"][0]
    return sink["delivered"], sink["undelivered"]


def counts(result):
    return result.report["sinks"][0]


def warnings(result):
    return [line for line in result.stderr.splitlines() if line.startswith("warning: ")]

"""What the tests of menus, vetoes and coincidences share."""

from support import of_stage

TICKS = {"name": "time", "step": 25, "unit": "ns"}
HITS = {"name": "hit", "type": "max_find", "above": 0, "publish": False}


def menu(lines, **keys):
    return {"type": "menu", "lines": lines, **keys}


def accepts(result):
    return [(c["index"]["time"], c["lines"]) for c in of_stage(result.candidates, "menu")]


def fired(result, line):
    return [time for time, lines in accepts(result) if line in lines]


def counts(result):
    [lines] = [stage["lines"] for stage in result.report["stages"] if stage["type"] == "menu"]
    return {line["name"]: [line["before_prescale"], line["after_prescale"], line["after_veto"]] for line in lines}


def refusal_of(sluice, stage):
    """What is said against this stage, after the detectors `best` and `hit` on two channels."""
    stages = [HITS | {"name": "best", "span": "all"}, HITS | {"input": "source", "count": 2}, stage]
    return sluice.refusal({"source": {"type": "simulate", "shape": [2], "frames": 1}, "stages": stages})

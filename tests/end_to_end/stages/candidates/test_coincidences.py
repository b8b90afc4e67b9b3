"""`coincidence`, against a plain model."""

import json

import numpy as np
import pytest
from menus import TICKS, counts, fired, refusal_of
from support import PIPELINES, of_stage, times


def plain_coincidences(hits, runs, length, window, fold=2, delays=None, veto=(), veto_window=None):
    """Hits are (position, channel), and runs (start, width, channel). `length` is the stream's, unless it is a record.

    Returns each (position, channel, channels, hits, spread), and the number vetoed.
    """
    reach = window if veto_window is None else veto_window
    timed = sorted((position + (delays or {}).get(channel, 0), channel, position) for position, channel in hits)
    high = {start + step for start, width, channel in runs if channel in veto for step in range(width)}
    left = [hit for hit in timed if hit[1] not in veto]
    found, vetoed = [], 0
    while left:
        opening, channel, position = left[0]
        inside = [hit for hit in left if hit[0] <= opening + window]
        channels = len({hit[1] for hit in inside})
        left = left[len(inside) if channels >= fold else 1 :]
        if channels < fold or (veto and length and not reach <= opening < length - reach):
            continue
        if high.intersection(range(opening - reach, opening + reach + 1)):
            vetoed += 1
        else:
            found.append((position, channel, channels, len(inside), inside[-1][0] - opening))
    return found, vetoed


@pytest.mark.parametrize("along", ["time", "sample"])
@pytest.mark.parametrize(
    "keys",
    [
        {"window": 0},
        {"window": 6, "fold": 3, "on": "start"},
        {"window": 4, "delays": {1: 9, 2: -5}, "veto": [3]},
        {"window": 3, "on": "start", "veto": [0, 3], "veto_window": 2},
    ],
)
def test_coincidences(sluice, device, along, keys):
    noise = np.random.default_rng(2).integers(0, 100, (80, 4, 200), dtype=np.int16)
    if along == "time":
        source = sluice.source(noise.reshape(-1, 4))
    else:
        source = sluice.source(noise, axes=["time", "channel", "sample"])
    stages = [{"name": "pulse", "type": "threshold", "above": 90, "release": 25}, {"type": "coincidence", **keys}]
    result = sluice.run({"source": source, "stages": stages}, "--block", 7, device=device)

    def record_of(candidate):
        return candidate["index"]["time"] if along == "sample" else 0

    pulses = of_stage(result.candidates, "pulse")
    expected, vetoed = [], 0
    for record in range(80):
        hits = [
            (c["start"] if "on" in keys else c["index"][along], c["index"]["channel"])
            for c in pulses
            if record_of(c) == record
        ]
        runs = [(c["start"], c["width"], c["index"]["channel"]) for c in pulses if record_of(c) == record]
        length = 80 * 200 if along == "time" else None
        found, cancelled = plain_coincidences(hits, runs, length, **{key: keys[key] for key in keys.keys() - {"on"}})
        expected += [(record, *coincidence) for coincidence in found]
        vetoed += cancelled
    assert len(expected) > 10
    assert sorted(expected) == sorted(
        (record_of(c), c["index"][along], c["index"]["first_channel"], c["value"], c["hits"], c["spread"])
        for c in of_stage(result.candidates, "coincidence")
    )
    assert result.report["stages"][1].get("vetoed", 0) == vetoed
    assert (vetoed > 0) == ("veto" in keys)


def test_detectors_as_channels_with_lengths_in_units(sluice):
    samples = np.zeros(60, np.int16)
    samples[[10, 14, 30, 34, 36, 50, 55]] = [5, -5, 5, -5, 50, 5, -5]
    stages = [
        {"name": "up", "type": "threshold", "above": 1},
        {"name": "down", "type": "threshold", "input": "source", "below": -1},
        {"name": "huge", "type": "threshold", "input": "source", "above": 20},
        {"type": "coincidence", "inputs": ["up", "down", "huge"], "window": "49 ns", "delays": {"down": "-75 ns"}},
    ]

    def found(*options):
        result = sluice.run({"source": sluice.source(samples, axes=[TICKS]), "stages": stages}, *options)
        return times(of_stage(result.candidates, "coincidence"))

    assert found() == [10, 30, 36]
    assert found("--set=coincidence.window=50 ns") == [10, 30, 36, 50]
    assert found("--set=coincidence.veto=huge") == [10, 30]
    assert found("--set=coincidence.veto=huge", "--set=coincidence.veto_window=150 ns") == [10]


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ({"type": "coincidence", "window": 1, "fold": 3}, "there are only 2"),
        ({"type": "coincidence", "window": 1, "veto": 1}, "only 1 beside the vetoes"),
        ({"type": "coincidence", "window": 1, "veto": 2}, "there is no channel 2"),
        ({"type": "coincidence", "window": 1, "veto_window": 2}, "no effect without 'veto'"),
        ({"type": "coincidence", "window": 1, "delays": {"hit": 1, "0": 2}}, "a second delay"),
        ({"type": "coincidence", "window": 1, "on": "start"}, "have no start along 'time'"),
        ({"type": "coincidence", "window": 1, "along": "sample"}, "have no axis 'sample'"),
        ({"type": "coincidence", "window": 1, "inputs": ["hit", "hit"]}, "listed twice"),
        ({"type": "coincidence", "window": 1, "inputs": ["hit", "best"], "input": "hit"}, "not both"),
    ],
)
def test_mistakes(sluice, stage, message):
    assert message in refusal_of(sluice, stage)


def test_bgo_coincidences(sluice, detector_data, device):
    truth = json.loads((detector_data / "expected.json").read_text())["wavedump_coincidence"]
    inputs = [f"--input={detector_data}/wavedump_coincidence_wave{channel}.dat" for channel in (0, 1)]
    records = {}
    for window in truth["coincident_records_by_window_samples"]:
        result = sluice.run(
            PIPELINES / "coincidence.yaml",
            *inputs,
            "--set=source.stack=true",
            f"--set=pair.window={window}",
            device=device,
        )
        records[window] = counts(result)["pair"][2]
        assert fired(result, "pair") == [
            record for record, delta in enumerate(truth["delta_samples"]) if abs(delta) <= int(window)
        ]
    assert records == truth["coincident_records_by_window_samples"]

"""After a sender restarts, frame numbers repeat. Nothing may then give a wrong date, or find the wrong frame."""

import json

import numpy as np
import pytest
from support import EVERY_FRAME, parse_lines

DATED = {"start_mjd": 60000, "axes": [{"name": "time", "step": 1, "unit": "s"}, "y", "x"]}


def events(peak_at, peak):
    frames = np.zeros((20, 4, 4))
    frames[peak_at, 1, 2] = peak
    return frames


@pytest.fixture
def restarted(sluice, network):
    """Runs a stream with an event of 30 in frame 9, and after a restart one of 20 in frame 5."""

    def run(*options, stages=(EVERY_FRAME,), **sections):
        source = {"type": "zmq", "bind": network.address(), "dtype": "int16", "shape": [4, 4], **DATED}
        process = sluice.start({"source": source, "stages": stages, **sections}, *options)
        sender = network.sender(source["bind"])
        sender.send(events(9, 30), first=0)
        sender.send(events(5, 20), first=0)
        sender.end()
        return process.finish()

    return run


def test_a_candidate_names_its_numbering_and_has_a_date_only_in_the_first(sluice, restarted):
    result = restarted("--record", "night.rec")
    before, after = result.candidates
    assert (before["mjd"], "restarts" in before) == (pytest.approx(60000 + 9 / 86400, abs=1e-9), False)
    assert (after["restarts"], "mjd" in after) == (1, False)
    assert sluice("replay", "night.rec").stdout == result.stdout
    assert sluice("replay", "night.rec", "--restarts", 1).candidates == [after]


@pytest.mark.parametrize("by", [False, True])
def test_the_best_of_the_whole_stream_keep_their_own_numberings(restarted, by):
    best = {"name": "best", "type": "max_find", "span": "all", "count": 2}
    stages = [{**EVERY_FRAME, "publish": False}, {**best, "by": "value"}] if by else [best]
    found = [(c["value"], c.get("restarts"), "mjd" in c) for c in restarted(stages=stages).candidates]
    assert found == [(30, None, True), (20, 1, False)]


def drawn_peaks(page):
    pictures = json.loads(page.read_text().split("const data = ")[1].split(";</script>")[0])
    return [max(value for value in picture["values"] if value is not None) for picture in pictures]


def test_plot_draws_each_candidate_from_its_own_numbering(sluice, restarted):
    restarted("--record", "night.rec", "--output", "hits.jsonl")
    assert "warning" not in sluice("plot", "hits.jsonl", "--input", "night.rec").stderr
    assert drawn_peaks(sluice.folder / "hits.html") == [30, 20]


def test_plot_draws_from_a_dump_only_the_candidates_of_its_numbering(sluice, restarted):
    dumps = {"type": "dump", "folder": "dumps", "before": 10, "after": 10}
    restarted(sinks=[{"type": "file", "path": "hits.jsonl"}, dumps])
    for dump, peak in zip(sorted((sluice.folder / "dumps").glob("*.npy")), [30, 20], strict=True):
        sluice("plot", "hits.jsonl", "--input", dump, "--out", f"{peak}.html")
        assert drawn_peaks(sluice.folder / f"{peak}.html") == [peak]


def test_send_plays_a_recorded_restart_at_its_rate(sluice, network, restarted):
    live = restarted("--record", "night.rec")
    source = {"type": "zmq", "bind": network.address(), "dtype": "int16", "shape": [4, 4], **DATED}
    process = sluice.start({"source": source, "stages": [EVERY_FRAME]})
    sluice("send", "night.rec", source["bind"], "--rate", "1kHz")
    assert parse_lines(process.finish().stdout) == live.candidates


def test_a_table_with_no_column_for_it_goes_on_in_another_file(sluice, network):
    axes = [DATED["axes"][0], {"name": "freq", "step": 1, "unit": "MHz"}, {"name": "drift", "step": 1, "unit": "Hz/s"}]
    source = {"type": "zmq", "bind": network.address(), "dtype": "int16", "shape": [4, 4], **DATED, "axes": axes}
    # The best come last and by rank, so their numberings take turns.
    stages = [{"type": "max_find", "span": "all", "count": 4}]
    process = sluice.start({"source": source, "stages": stages, "sinks": [{"type": "turboseti", "path": "hits.dat"}]})
    sender = network.sender(source["bind"])
    sender.send(events(1, 30) + events(2, 10), first=0)
    sender.send(events(3, 40) + events(4, 20), first=0)
    sender.end()
    assert process.finish().report["sinks"][0]["delivered"] == 4
    # In turboSETI's sigmas, which is 1.267 times the values.
    for name, mjd, values in [("hits.dat", 60000, [38.01, 12.67]), ("hits.r1.dat", 0, [50.68, 25.34])]:
        lines = (sluice.folder / name).read_text().splitlines()
        assert float(lines[4].split()[2]) == mjd
        assert [(int(line.split()[0]), float(line.split()[2])) for line in lines[9:]] == list(enumerate(values, 1))


def test_a_table_in_a_pipe_marks_the_restart(sluice, network):
    axes = [DATED["axes"][0], {"name": "dm", "step": 1}, "x"]
    source = {"type": "zmq", "bind": network.address(), "dtype": "int16", "shape": [4, 4], "axes": axes}
    process = sluice.start({"source": source, "stages": [EVERY_FRAME], "sinks": [{"type": "heimdall", "path": "-"}]})
    sender = network.sender(source["bind"])
    sender.send(events(9, 30), first=0)
    sender.send(events(5, 20), first=0)
    sender.end()
    before, mark, after = process.finish().stdout.splitlines()
    assert (before.split()[1], mark, after.split()[1]) == ("9", "# restarts: 1", "5")

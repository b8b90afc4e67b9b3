"""The report, budgets and what a miss leads to. A budget of 1 ns is always missed, and one of 1000 s never."""

import subprocess

import numpy as np
import pytest
from support import EVERY_FRAME, times

SUMS = {"name": "sums", "type": "window_sum", "size": {"channel": 3}}


def ten_blocks(sluice, run, sums=None):
    stages = [SUMS | (sums or {}), EVERY_FRAME]
    return {"source": sluice.source(np.ones((100, 8), np.int16)), "stages": stages, "run": {"block": 10, **run}}


def test_report(sluice, device):
    result = sluice.run(ten_blocks(sluice, {"budget": "1000 s"}, {"budget": "1ns"}), device=device)
    report = result.report
    sums, hit = report["stages"]

    assert (report["version"], report["outcome"], report["error"]) == (1, "done", None)
    assert (report["device"], report["candidates"]) == (device, 100)
    assert report["frames"] == {"offered": 100, "processed": 100, "dropped": 0, "missing": 0}
    assert report["sinks"] == [{"type": "file", "destination": "-", "delivered": 100, "undelivered": {}}]
    assert [(s["name"], s["device"]) for s in (sums, hit)] == [
        ("sums", device.replace("hybrid", "gpu")),
        ("hit", device),
    ]
    assert sums["fused_with"] == []
    meters = (report["end_to_end"], sums, hit)
    assert [(meter["budget_us"], meter["misses"]) for meter in meters] == [(1e9, 0), (0.001, 10), (None, 0)]
    for meter in meters:
        latency = meter["latency_us"]
        assert 0 < latency["p50"] <= latency["p99"] <= latency["p999"] <= latency["max"] <= report["wall_s"] * 1e6
    assert f"{device} on {report['hardware']} (as requested)" in result.stderr
    assert [line.split()[-3:] for line in result.stderr.splitlines() if line.startswith("sums")] == [["1", "ns", "10"]]


def test_quiet_run_prints_only_candidates(sluice):
    result = sluice.run(ten_blocks(sluice, {}), "--quiet")
    assert (len(result.candidates), result.stderr) == (100, "")


@pytest.mark.parametrize(("action", "warns"), [("count", False), ("warn", True), ("shed", True)])
def test_misses_cost_a_file_no_frames(sluice, action, warns):
    result = sluice.run(ten_blocks(sluice, {"budget": "1ns", "on_miss": action}))
    assert times(result.candidates) == list(range(100))
    assert result.report["end_to_end"]["misses"] == 10
    assert ("over its budget of 1 ns" in result.stderr) == warns


def test_fail_stops_an_endless_run(sluice, device):
    run = {"budget": "1ns", "on_miss": "fail", "block": 10}
    result = sluice.run({"source": {"type": "simulate"}, "stages": [EVERY_FRAME], "run": run}, device=device, status=3)
    assert result.report["outcome"] == "budget_broken"
    assert "error: end to end took" in result.stderr


def test_fail_lets_a_run_within_budget_finish(sluice):
    assert len(sluice.run(ten_blocks(sluice, {"budget": "1000 s", "on_miss": "fail"})).candidates) == 100


def test_stage_has_its_own_action(sluice):
    failing = ten_blocks(sluice, {"on_miss": "count"}, {"budget": "1ns", "on_miss": "fail"})
    assert "stage 'sums' took" in sluice.run(failing, status=3).report["error"]
    counting = ten_blocks(sluice, {"on_miss": "fail"}, {"budget": "1ns", "on_miss": "count"})
    assert sluice.run(counting).report["stages"][0]["misses"] == 10


def test_shed_drops_and_counts_frames_of_a_live_stream(sluice, device):
    samples = np.arange(1, 20001)
    stages = [
        {"type": "window_sum", "size": {"time": 2}},
        EVERY_FRAME,
        {**EVERY_FRAME, "name": "all", "input": "source"},
    ]
    run = {"block": 10, "budget": "1ns", "on_miss": "shed"}
    result = sluice.run({"source": sluice.source(samples, rate="1 GHz"), "stages": stages, "run": run}, device=device)
    frames = result.report["frames"]
    assert frames["offered"] == 20000
    assert frames["dropped"] == result.report["dropped_by"]["shed"] > 0

    seen = {c["index"]["time"]: c["value"] for c in result.candidates if c["stage"] == "all"}
    assert len(seen) == frames["processed"] > 0
    assert all(value == samples[time] for time, value in seen.items())
    sums = {c["index"]["time"]: c["value"] for c in result.candidates if c["stage"] == "hit"}
    assert sums == {time: seen[time - 1] + value for time, value in seen.items() if time - 1 in seen}


@pytest.mark.parametrize("run", [{}, {"budget": "1000 s"}], ids=["no budget", "long budget"])
def test_slow_stream_does_not_wait_for_a_full_block(sluice, network, run):
    address = network.address()
    live = {"stages": [EVERY_FRAME], "run": {"block": 100000, **run}}
    frames = {"dtype": "int16", "shape": []}

    paced = sluice.start({"source": {"type": "simulate", "baseline": 9, "rate": 20}, **live})
    paced.wait_for_lines(2)

    piped = sluice.start({"source": {"type": "file", "path": "-", **frames}, **live}, stdin=subprocess.PIPE)
    piped.feed(np.int16(5).tobytes())
    piped.wait_for_lines(1)

    wired = sluice.start({"source": {"type": "zmq", "bind": address, **frames}, **live})
    network.sender(address).send([5])
    wired.wait_for_lines(1)

    assert [process.popen.poll() for process in (paced, piped, wired)] == [None] * 3


def test_work_at_the_end_counts_end_to_end(sluice):
    """The sum waits for the last frame, so the search behind it runs in no block."""
    stages = [{"type": "integrate", "length": "all"}, {"type": "window_sum", "size": {"channel": 3}}, EVERY_FRAME]
    report = sluice.run({"source": sluice.source(np.ones((4, 100_000))), "stages": stages}, "--block=4").report
    assert report["end_to_end"]["blocks"] == 2
    assert report["end_to_end"]["latency_us"]["max"] >= report["stages"][-1]["latency_us"]["max"] > 0


def test_a_candidate_is_as_old_as_its_own_frame(sluice):
    """A span's greatest is its first frame, and a paced source takes 0.4 s to bring the last."""
    samples = np.arange(41, 0, -1)
    pipeline = {"source": sluice.source(samples, rate="100 Hz"), "stages": [EVERY_FRAME | {"span": "all"}]}
    result = sluice.run(pipeline)
    assert times(result.candidates) == [0]
    assert 0.39e6 <= result.report["candidate_age_us"]["max"] <= result.report["wall_s"] * 1e6
    assert "age of candidates" in result.stderr


@pytest.mark.parametrize(("above", "timing"), [(5, True), (0, False)])
def test_there_is_no_age_without_candidates_or_timing(sluice, above, timing):
    pipeline = {"source": sluice.source([1]), "stages": [EVERY_FRAME | {"above": above}], "run": {"timing": timing}}
    assert sluice.run(pipeline).report["candidate_age_us"] is None

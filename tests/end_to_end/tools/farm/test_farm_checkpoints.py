"""A farm that lost a rank, or was stopped, resumes without doing a finished range again."""

import os
import shutil
import signal

import pytest
from checkpoints import CHECKPOINTED, mark_as_version_1
from farms import assert_same, of_ranks, on_devices, ranks_of, signal_rank
from jobs import STATEFUL, arithmetic_noise, widths
from recordings import flip_byte
from support import EVERY_FRAME, ROOT

FRAMES, RANGE = 4000, 100


def job(sluice, delay="300us"):
    stages = [{"type": "drill", "delay": delay}, *STATEFUL]
    return {"source": sluice.source(arithmetic_noise(FRAMES, 4)), "stages": stages, "farm": {"range": RANGE}}


def unhurried(sluice):
    return sluice.run(job(sluice, "1ns"))


def searched(report):
    return sum(rank["frames"]["processed"] for rank in report["ranks"])


def saved_ranges(sluice):
    """As docs/farms.md describes the file."""
    path = sluice.folder / "job.ck"
    data = path.read_bytes() if path.exists() else b""
    at, records = 16, 0
    while at + 16 <= len(data) and (at := at + 16 + int.from_bytes(data[at : at + 8], "little")) <= len(data):
        records += 1
    return max(records - 1, 0)


def start_until(sluice, farm, ranges, **settings):
    process = farm.start(job(sluice), *CHECKPOINTED, **settings)
    process.wait_until(lambda: saved_ranges(sluice) >= ranges, f"{ranges} ranges")
    return process


@pytest.mark.parametrize("victim", [0, 2])
def test_a_killed_rank_costs_only_unfinished_ranges(sluice, farm, device, victim):
    whole = unhurried(sluice)
    process = start_until(sluice, farm, 5, ranks=on_devices("cpu", device, "cpu"))
    signal_rank(process, victim, signal.SIGKILL)
    assert process.popen.wait() != 0
    saved = saved_ranges(sluice)
    assert saved < FRAMES // RANGE

    resumed = farm.run(job(sluice), *CHECKPOINTED, "--block", 33, ranks=on_devices(device, "cpu"))
    resumed.stdout = (sluice.folder / "out.jsonl").read_text()
    assert_same(resumed, whole)
    assert searched(resumed.report) == FRAMES - saved * RANGE
    assert resumed.report["resumed_at"] is not None


def test_ranges_finished_beyond_a_stalled_rank_are_kept(sluice, farm):
    whole = unhurried(sluice)
    process = farm.start(job(sluice), *CHECKPOINTED, "--set=farm.wait=300ms", ranks=3)
    process.wait_until(lambda: saved_ranges(sluice) >= 3, "some ranges")
    signal_rank(process, 1, signal.SIGSTOP)
    process.wait_until(lambda: saved_ranges(sluice) == FRAMES // RANGE - 1, "all the others")
    process.wait_until(lambda: "is silent; the output waits" in process.stderr, "a warning")
    signal_rank(process, 0, signal.SIGTERM)
    stopped = process.finish()
    assert of_ranks(stopped.report, "state") == ["ended", "silent", "ended"]
    assert stopped.report["frames"]["processed"] < FRAMES

    resumed = farm.run(job(sluice), *CHECKPOINTED, ranks=1)
    assert searched(resumed.report) == RANGE
    assert (sluice.folder / "out.jsonl").read_text() == whole.stdout


@pytest.mark.parametrize(("ranks", "number"), [((0, 1), signal.SIGUSR1), ((1,), signal.SIGTERM)])
def test_a_time_limits_signal_drains_and_reports(sluice, farm, ranks, number):
    whole = unhurried(sluice)
    process = start_until(sluice, farm, 3)
    for pid in [ranks_of(process)[rank] for rank in ranks]:
        os.kill(pid, number)
    report = process.finish().report
    assert report["stopped"]
    assert report["frames"]["processed"] < FRAMES
    left = FRAMES - saved_ranges(sluice) * RANGE
    for frames in (left, 0):
        report = farm.run(job(sluice), *CHECKPOINTED).report
        assert (searched(report), report["stopped"]) == (frames, False)
        assert (sluice.folder / "out.jsonl").read_text() == whole.stdout


@pytest.mark.parametrize("harm", ["cut", "flip"])
def test_a_range_that_is_not_sound_is_done_again(sluice, farm, harm):
    pipeline, path = job(sluice, "1ns"), sluice.folder / "job.ck"
    farm.run(pipeline, *CHECKPOINTED)
    path.write_bytes(path.read_bytes()[:-9]) if harm == "cut" else flip_byte(path, -9)
    assert searched(farm.run(pipeline, *CHECKPOINTED).report) == RANGE
    assert (sluice.folder / "out.jsonl").read_text() == sluice.run(pipeline).stdout
    assert saved_ranges(sluice) == FRAMES // RANGE


def test_refusals_touch_nothing(sluice, farm):
    pipeline = {"source": sluice.source(arithmetic_noise(50, 4)), "stages": [EVERY_FRAME]}
    farm.run(pipeline, *CHECKPOINTED)
    kept = {path: path.read_bytes() for path in (sluice.folder / "out.jsonl", sluice.folder / "job.ck")}
    assert "from another pipeline" in farm.refusal(pipeline, *CHECKPOINTED, "--set=hit.above=1")
    assert "each has its own" in farm.refusal(pipeline, *CHECKPOINTED, "--set=farm.inputs=own")
    assert "cannot be read again" in farm.refusal(pipeline, *CHECKPOINTED, "--set=source.rate=10")
    assert "is a farm's" in sluice.refusal(pipeline, *CHECKPOINTED)
    sluice.run(pipeline, "--checkpoint=one.ck", "--output=one.jsonl")
    assert "is one process's" in farm.refusal(pipeline, "--checkpoint=one.ck", "--output=out.jsonl")
    assert {path: path.read_bytes() for path in kept} == kept


def test_a_boxcar_job_of_version_1_starts_again_and_says_so(sluice, farm):
    stages = [{"type": "boxcar", "max_width": 4}, EVERY_FRAME]
    pipeline = {"source": sluice.source(arithmetic_noise(400, 4)), "stages": stages, "farm": {"range": RANGE}}
    farm.run(pipeline, *CHECKPOINTED)
    mark_as_version_1(sluice)
    again = farm.run(pipeline, *CHECKPOINTED)
    assert "starts again from its first frame" in again.stderr
    assert searched(again.report) == 400
    assert (sluice.folder / "out.jsonl").read_text() == sluice.run(pipeline).stdout
    assert searched(farm.run(pipeline, *CHECKPOINTED).report) == 0


def test_a_checkpoint_of_version_1_resumes(sluice, farm):
    """It holds some ranges of this job, with every kind of piece, and must never be made again."""
    pipeline = pieces_of_every_kind(sluice)
    shutil.copy(ROOT / "tests/fixtures/version1.farm-checkpoint", sluice.folder / "job.ck")
    resumed = farm.run(pipeline, *CHECKPOINTED)
    assert 0 < searched(resumed.report) < 240
    assert (sluice.folder / "out.jsonl").read_text() == sluice.run(pipeline).stdout


def test_a_checkpoint_of_version_2_resumes(sluice, farm):
    """It holds the first three ranges of this job, and must never be made again."""
    pipeline = widths(sluice) | {"farm": {"range": RANGE}}
    shutil.copy(ROOT / "tests/fixtures/version2.farm-checkpoint", sluice.folder / "job.ck")
    assert searched(farm.run(pipeline, *CHECKPOINTED).report) == 600 - 3 * RANGE
    assert (sluice.folder / "out.jsonl").read_text() == sluice.run(pipeline).stdout


def pieces_of_every_kind(sluice):
    axes = [{"name": "time", "step": 1, "unit": "s"}, {"name": "freq", "start": 1000, "step": 1, "unit": "Hz"}]
    stages = [
        *STATEFUL,
        {"type": "local_max", "input": "source", "above": 95},
        {"type": "drift_search", "input": "source", "span": 8, "max_drift": 0.3, "above": 150},
        {"type": "scan", "input": "source", "span": 20, "radius": 1, "replicates": 9},
    ]
    return {"source": sluice.source(arithmetic_noise(240, 6), axes=axes), "stages": stages, "farm": {"range": 40}}

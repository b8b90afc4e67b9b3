"""A replay gives the live run's candidates, whatever happened to it."""

import json
import subprocess
import time

import numpy as np
import pytest
from recordings import CHANGE, FRAMES, HEADER, flip_byte, read_records, rewrite_pipeline
from sockets import Live
from support import EVERY_FRAME, PIPELINES, PROGRAM, times, wait_until

SINKS = [{"type": "record", "path": "run.rec"}, {"type": "file", "path": "-"}]
TOO_SHORT = "auto: the input is too short to repay starting a GPU"
STAGES = [
    {"name": "sums", "type": "window_sum", "size": {"time": 5}},
    {"name": "pulse", "type": "threshold", "above": 280, "hysteresis": 20, "holdoff": 3},
    {"name": "peak", "type": "peaks", "input": "sums", "height": 300, "distance": 6},
    {"name": "menu", "type": "menu", "lines": {"some": {"of": "pulse", "prescale": 2}}, "dead_time": 2},
]


def replay(sluice, *options, status=0):
    result = sluice("replay", "run.rec", "--report", "replay.json", *options, status=status)
    result.report = json.loads((sluice.folder / "replay.json").read_text()) if status == 0 else None
    return result


def processed(live, frames):
    wait_until(lambda: (now := live.frames())["processed"] + now["dropped"] == frames, "the frames")


@pytest.mark.parametrize("on_gap", ["cut", "mask"])
def test_gaps_pauses_restarts_and_changes_are_replayed(sluice, network, device, on_gap):
    live = Live(sluice, network, STAGES, {"shape": [3]}, SINKS, {"on_gap": on_gap}, device=device)
    generator = np.random.default_rng(1)

    def send(frames, **header):
        live.sender.send(generator.integers(0, 100, (frames, 3)), **header)
        processed(live, live.sender.frames)

    send(200, first=1000, event=list(range(200)))
    live.ask("set", settings=["pulse.above=250", "menu.lines.some.prescale=3"])
    send(200, first=1202)
    live.ask("pause")
    send(2)
    live.ask("set", settings=["peak.height=260"])
    live.ask("resume")
    send(200)
    live.ask("set", settings=["pulse.above=310"])
    send(200, first=0)
    original = live.finish()
    assert len(original.candidates) > 300

    for options in (["--device", "cpu"], ["--device", device, "--block", 7], ["--speed", 50, "--block", 64]):
        again = replay(sluice, *options)
        assert again.stdout == original.stdout
        assert again.report["changes"] == [change for change in original.report["changes"] if "settings" in change]
        assert [again.report[key] for key in ("gaps", "masked")] == [original.report[key] for key in ("gaps", "masked")]


@pytest.mark.parametrize("policy", ["drop_newest", "drop_oldest"])
def test_frames_dropped_under_overload_are_dropped_again(sluice, policy):
    source = {"type": "simulate", "dtype": "int16", "shape": [3], "baseline": 50, "noise": 30, "frames": 6000}
    source |= {"rate": 20000, "on_overload": policy}
    stages = [{"type": "drill", "delay": "100us"}, *STAGES]
    pipeline = {"source": source, "stages": stages, "run": {"block": 50, "slots": 3, "on_gap": "mask"}}
    original = sluice.run(pipeline, "--record", "run.rec")
    assert original.report["frames"]["dropped"] > 0
    assert replay(sluice, "--set", "drill.delay=1ns").stdout == original.stdout != ""


@pytest.mark.parametrize("name", ["frb", "drift", "spectral-lines", "menu", "coincidence"])
def test_ready_made_pipelines_replay_exactly(sluice, device, name):
    original = sluice.run(PIPELINES / f"{name}.yaml", "--record", "run.rec", "--output", "-", device=device)
    again = replay(sluice)
    assert again.stdout == original.stdout != ""
    assert "warning" not in again.stderr


@pytest.fixture
def changed_at_40(sluice, network):
    """Frames 0 to 79 in blocks of 10 with the values 1 to 10. From frame 40 on, only those over 8 fire."""
    source = {"axes": [{"name": "time", "start": 1, "step": 2, "unit": "ms"}]}
    live = Live(sluice, network, [EVERY_FRAME], source, SINKS)
    for block in range(8):
        if block == 4:
            live.ask("set", settings=["hit.above=8"])
        live.process_all(np.arange(1, 11))
    live.finish()
    return sluice.folder / "run.rec"


@pytest.mark.slow
def test_a_range_has_the_settings_of_its_time(sluice, changed_at_40):
    for options, wanted in [
        (["--from", 37, "--to", 59], [37, 38, 39, 48, 49, 58]),
        (["--from", 65], [68, 69, 78, 79]),
        (["--to", 2], [0, 1]),
        (["--from", "77 ms", "--to", "0.099s"], [38, 39, 48]),
        (["--from", "77 ms", "--set", "source.axes=[{name: time, step: 1, unit: ms}]"], [78, 79]),
    ]:
        result = replay(sluice, *options)
        assert (times(result.candidates), result.report["frames"]["missing"]) == (wanted, 0)
    for options in (["--from", 80], ["--from", 9, "--to", 9], ["--restarts", 1]):
        assert "no recorded frames lie in that range" in replay(sluice, *options, status=2).stderr
    assert "not a unit of time" in replay(sluice, "--from", "3 GeV", status=2).stderr


def test_a_key_that_is_set_holds_through_the_live_changes(sluice, changed_at_40):
    assert times(replay(sluice, "--set", "hit.above=9").candidates) == list(range(9, 80, 10))
    assert times(replay(sluice, "--set", "hit.span=10").candidates) == list(range(9, 80, 10))
    assert "did you mean 'above'" in replay(sluice, "--set", "hit.abov=9", status=2).stderr


def test_a_lost_change_is_reported(sluice, changed_at_40):
    flip_byte(changed_at_40, read_records(changed_at_40, CHANGE)[0].offset + HEADER.size + 5)
    result = replay(sluice, status=2)
    assert "candidates from frame 40 to the next change may differ" in result.stderr
    assert json.loads((sluice.folder / "replay.json").read_text())["source_incidents"] == {"lost_changes": 1}


def test_restarts_picks_one_numbering(sluice, network):
    live = Live(sluice, network, [EVERY_FRAME], {}, SINKS)
    for value in (1, 2, 3):
        live.sender.send([value] * 4, first=0)
    live.finish()
    found = replay(sluice, "--restarts", 1, "--from", 2).candidates
    assert [(hit["index"]["time"], hit["value"]) for hit in found] == [(2, 2), (3, 2)]
    for times_of_arrival in (["--from", "0 s"], ["--to", "100 s"]):
        assert [hit["value"] for hit in replay(sluice, "--restarts", 1, *times_of_arrival).candidates] == [2] * 4


def test_a_short_recording_of_an_endless_stream_starts_no_gpu(sluice, network):
    live = Live(sluice, network, [EVERY_FRAME], {}, SINKS)
    live.sender.send([1, 2], first=10**12)
    live.sender.send([3], first=0)
    live.finish()
    assert TOO_SHORT in replay(sluice).stderr
    assert TOO_SHORT in sluice.run({"stages": [EVERY_FRAME]}, "--input", "run.rec", device="auto").stderr


def test_the_device_is_chosen_for_the_range_that_is_replayed(sluice):
    source = sluice.source(np.zeros((48, 2**20), "uint8"))
    sluice.run({"source": source, "stages": [EVERY_FRAME]}, "--record", "run.rec", "--block", 1)
    for options in ([], ["--from", 8], ["--to", 40]):
        assert TOO_SHORT not in replay(sluice, *options).stderr
    for options in (["--from", 24], ["--to", 24], ["--from", 12, "--to", 36]):
        assert TOO_SHORT in replay(sluice, *options).stderr
    assert TOO_SHORT not in sluice.run({"stages": [EVERY_FRAME]}, "--input", "run.rec", device="auto").stderr


def test_the_live_ring_is_not_made_again_with_larger_blocks(sluice, network):
    live = Live(sluice, network, [EVERY_FRAME], {}, SINKS, {"block": 4, "slots": 65536})
    live.sender.send([1, 2, 3])
    assert live.finish().stdout == replay(sluice).stdout != ""


def test_the_block_that_made_a_run_fail_is_replayed(sluice):
    samples = np.ones((100, 2), "int64")
    samples[55] = 2**63 - 1
    pipeline = {
        "source": sluice.source(samples),
        "stages": [{"type": "window_sum", "size": {"channel": 2}}, EVERY_FRAME],
    }
    original = sluice("run", sluice.pipeline_file(pipeline), "--block", 10, "--record", "run.rec", "--quiet", status=1)
    assert replay(sluice, "--block", 10, "--quiet", status=1).stderr == original.stderr


@pytest.mark.slow
def test_changes_wait_for_a_reader_that_stalls(sluice, network):
    live = Live(sluice, network, [EVERY_FRAME], {}, [SINKS[0], {"type": "file", "path": "live.jsonl"}])
    live.process_all(np.full(3000, 100))
    for level in range(70):
        live.ask("set", settings=[f"hit.above={level}"])
    live.process_all([100])
    live.finish()
    with subprocess.Popen([PROGRAM, "replay", "run.rec"], cwd=sluice.folder, stdout=subprocess.PIPE) as process:
        time.sleep(3.5)  # longer than a live change waits
        assert process.communicate()[0] == (sluice.folder / "live.jsonl").read_bytes()


@pytest.mark.slow
def test_the_pace_is_the_recorded_one_and_budgets_apply_only_then(sluice):
    source = sluice.source(np.ones(40, "int16"), rate=100)
    run = {"budget": "10s", "on_miss": "fail", "block": 1}
    sluice.run({"source": source, "stages": [EVERY_FRAME], "run": run}, "--record", "run.rec")
    records = read_records(sluice.folder / "run.rec", FRAMES)
    for speed in (1, 0.5):
        report = replay(sluice, "--speed", speed).report
        assert report["wall_s"] >= records[-1].arrival_ns / 1e9 / speed > 0.1
        assert report["end_to_end"]["budget_us"] == 1e7
    assert replay(sluice).report["end_to_end"]["budget_us"] is None
    replay(sluice, "--speed", 10, "--set", "run.budget=1ns", status=3)

    # With no step in time, a time is one of arrival.
    wanted = [record.first for record in records if 1e8 <= record.arrival_ns < 3e8]
    assert times(replay(sluice, "--from", "100 ms", "--to", "300 ms").candidates) == wanted


def test_it_finds_a_stages_file_from_anywhere_and_notices_a_change(sluice):
    sluice.write("setup/levels.txt", "1\n2\n")
    stages = [{"type": "pedestal", "file": "levels.txt"}, EVERY_FRAME]
    pipeline = sluice.folder / sluice.write("setup/pipeline.yaml", json.dumps({"stages": stages}))
    data = sluice.write("data.npy", np.int16([[5, 5], [0, 9]]))
    original = sluice.run(pipeline.relative_to(sluice.folder), "--input", data, "--record", "run.rec")
    again = replay(sluice)
    assert (again.stdout, "warning" in again.stderr) == (original.stdout, False)
    sluice.write("setup/levels.txt", "1\n3\n")
    assert "levels.txt' has changed since the recording" in sluice("replay", "run.rec", status=2).stderr
    changed = replay(sluice, "--set", f"pedestal.file={sluice.folder}/setup/levels.txt")
    assert [hit["value"] for hit in changed.candidates] == [4, 6]


def test_what_a_recording_may_not_ask_for_is_known_in_any_letter_case(sluice):
    sluice.run({"source": sluice.source([1, 2]), "stages": [EVERY_FRAME]}, "--record", "run.rec")
    rewrite_pipeline(sluice.folder / "run.rec", run={"Monitor": "0"})
    assert "monitor:" not in (rewritten := replay(sluice, status=2).stderr)
    assert "has no frames" in rewritten  # so it ran: rewriting keeps only the description
    rewrite_pipeline(sluice.folder / "run.rec", Plugins=["./absent.so"])
    assert "a recording cannot load one by its path" in replay(sluice, status=2).stderr


def test_what_follows_a_recordings_end_is_not_passed_over_in_silence(sluice):
    sluice("run", "pulses", "--device=cpu", "--set=source.frames=50", "--record=one.rec")
    whole = (sluice.folder / "one.rec").read_bytes()
    sluice.write("two.rec", whole * 2)
    for command in (["replay"], ["run", "pulses", "--input"]):
        assert f"{len(whole)} bytes after its end are not read" in sluice(*command, "two.rec", "--device=cpu").stderr

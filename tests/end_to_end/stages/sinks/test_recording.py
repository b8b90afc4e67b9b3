"""What `--record` keeps, and what can be read of it after trouble."""

import json
import os
import random
import resource
import threading
import time

import numpy as np
import pytest
from recordings import CHANGE, DESCRIPTION, END, FRAMES, HEADER, flip_byte, read_records
from sockets import Live
from support import EVERY_FRAME, PIPELINES, ROOT, assert_same_array, of_stage, times, wait_until, wavedump_bytes
from telescope_files import scaled_file, sigproc

FIXTURES = ROOT / "tests/fixtures"
RECORD_SINK = {"type": "record", "path": "run.rec"}


def counts_of(report):
    return next(sink for sink in report["sinks"] if sink["type"] == "record")


@pytest.fixture
def ramp(sluice):
    """A recording of 100 frames in blocks of 10. Each frame's candidate has its number plus 1."""
    source = sluice.source(np.arange(1, 101, dtype="int16"))
    sluice.run({"source": source, "stages": [EVERY_FRAME]}, "--record", "run.rec", "--block", 10)
    return sluice.folder / "run.rec"


def test_the_file_is_laid_out_as_documented(sluice, network):
    live = Live(sluice, network, [EVERY_FRAME], sinks=[RECORD_SINK])
    live.process_all([5, 6, 7])
    live.ask("set", settings=["hit.above=8"])
    live.sender.send([9], first=10)
    assert counts_of(live.finish().report)["frames_recorded"] == 4

    records = read_records(sluice.folder / "run.rec")
    assert [record.kind for record in records] == [DESCRIPTION, DESCRIPTION, FRAMES, CHANGE, FRAMES, END]
    description, _, before, change, after, end = records
    assert description.content["stream"]["dtype"] == "int16"
    assert description.content["pipeline"]["stages"][0]["above"] == "0"
    assert (before.first, before.frames, before.payload) == (0, 3, np.int16([5, 6, 7]).tobytes())
    assert (change.content["frame"], change.content["settings"]) == (3, ["hit.above=8"])
    assert change.content["pipeline"]["stages"][0]["above"] == "8"
    assert (after.first, end.first) == (10, 11)
    assert before.arrival_ns == 0 < after.arrival_ns


def input_files(sluice):
    generator = np.random.default_rng(1)
    records = generator.integers(0, 4000, (30, 64), dtype="uint16")
    return {
        "npy": sluice.write("a.npy", generator.normal(size=(700, 21, 13)).astype("float32")),
        "odd": sluice.write("b.npy", generator.integers(0, 99, (1001, 3), dtype="uint8")),
        "wavedump": sluice.write("wave.dat", wavedump_bytes(records, first_event=7)),
        "packed": sluice.write(
            "c.fil", sigproc(generator.integers(0, 255, (50, 16), dtype="uint8"), nbits=2, nchans=64)
        ),
        "scaled": sluice.write("d.fits", scaled_file(places=[0, 1, 3])[0]),
    }


@pytest.mark.parametrize("kind", ["npy", "odd", "wavedump", "packed", "scaled"])
@pytest.mark.parametrize("block", [7, 100000])
def test_a_recording_is_an_ordinary_input(sluice, kind, block):
    name = input_files(sluice)[kind]
    pipeline = {"stages": [{"type": "max_find", "count": 2}]}
    original = sluice.run(pipeline, "--input", name, "--record", "run.rec", "--block", block)
    assert len(original.candidates) > 20
    for other_block in (1, 16, 100000):
        again = sluice.run(pipeline, "--input", "run.rec", "--block", other_block)
        assert (again.stdout, again.report["frames"]) == (original.stdout, original.report["frames"])
    assert_same_array(sluice.convert("run.rec")[0], sluice.convert(name)[0])
    assert sluice.info("run.rec")["format"] == "recording"


@pytest.mark.slow
def test_as_an_input_it_keeps_a_late_start_gaps_and_restarts(sluice, network):
    live = Live(sluice, network, [EVERY_FRAME], sinks=[RECORD_SINK, {"type": "file", "path": "-"}])
    for first in (10**12, 10**12 + 9, 0, 5):
        live.sender.send([1, 2], first=first)
    original = live.finish()
    assert original.report["frames"]["missing"] == 10
    for options in ([], ["--set", "source.rate=1000"]):
        again = sluice.run({"stages": [EVERY_FRAME]}, "--input", "run.rec", *options)
        assert (again.stdout, again.report["frames"]) == (original.stdout, original.report["frames"])


def test_a_file_is_recorded_whole_through_a_small_buffer(sluice):
    samples = np.random.default_rng(2).integers(0, 2**15, (40000, 97), dtype="int16")
    pipeline = {"source": sluice.source(samples), "sinks": [RECORD_SINK | {"buffer": "1 kB"}]}
    sluice.run(pipeline, "--block", 333)
    assert_same_array(sluice.read("run.rec"), samples)


@pytest.mark.parametrize("command", [["replay"], ["run", "pipeline.yaml", "--input"]])
class TestDamage:
    def run(self, sluice, command):
        result = sluice(*command, "run.rec", "--report", "report.json")
        assert all(hit["value"] == hit["index"]["time"] + 1 for hit in result.candidates)
        return times(result.candidates), result.stderr, json.loads((sluice.folder / "report.json").read_text())

    @pytest.mark.parametrize("place", [0, 30, HEADER.size + 3])
    def test_it_is_located_and_taken_as_a_gap(self, sluice, ramp, command, place):
        hurt = [read_records(ramp, FRAMES)[index] for index in (3, 7)]
        for record in hurt:
            flip_byte(ramp, record.offset + place)
        found, messages, report = self.run(sluice, command)
        assert found == [*range(30), *range(40, 70), *range(80, 100)]
        assert all(f"bytes {record.offset} to {record.end - 1} are damaged" in messages for record in hurt)
        assert (report["frames"]["missing"], report["gaps"]) == (20, 2)
        assert report["source_incidents"] == {"damaged_records": 2}

    @pytest.mark.parametrize("place", [0, HEADER.size])
    @pytest.mark.parametrize("index", [0, 9])
    def test_frames_lost_at_either_end_are_counted(self, sluice, ramp, command, index, place):
        flip_byte(ramp, read_records(ramp, FRAMES)[index].offset + place)
        found, _, report = self.run(sluice, command)
        assert (len(found), report["frames"]["missing"]) == (90, 10)

    @pytest.mark.parametrize(("place", "missing"), [(0, 0), (HEADER.size, 3)])
    def test_a_late_start_is_not_taken_for_a_loss(self, sluice, network, command, place, missing):
        live = Live(sluice, network, [EVERY_FRAME], sinks=[RECORD_SINK])
        live.sender.send([1001, 1002, 1003], first=1000)
        wait_until(lambda: live.frames()["processed"] == 3, "the first block")
        live.process_all([1004])
        live.finish()
        sluice.pipeline_file({"stages": [EVERY_FRAME]})
        flip_byte(sluice.folder / "run.rec", read_records(sluice.folder / "run.rec", FRAMES)[0].offset + place)
        found, _, report = self.run(sluice, command)
        assert (found, report["frames"]["missing"]) == ([1003], missing)

    def test_the_second_description_stands_in_for_the_first(self, sluice, ramp, command):
        first, second = read_records(ramp, DESCRIPTION)
        flip_byte(ramp, first.offset + 100)
        assert self.run(sluice, command)[0] == list(range(100))
        flip_byte(ramp, second.offset + 100)
        assert "description are damaged" in sluice(*command, "run.rec", status=2).stderr

    def test_a_cut_anywhere_leaves_every_whole_record(self, sluice, ramp, command):
        records, whole = read_records(ramp, FRAMES), ramp.read_bytes()
        for size in range(records[1].offset, len(whole), 101):
            ramp.write_bytes(whole[:size])
            found, messages, report = self.run(sluice, command)
            assert report["source_incidents"] == {"damaged_files": 1}
            assert found == list(range(sum(record.frames for record in read_records(ramp, FRAMES))))
            assert "cut off" in messages
        ramp.write_bytes(whole[: records[0].offset + HEADER.size])
        assert "has no frames" in sluice(*command, "run.rec", status=2).stderr


@pytest.mark.parametrize("seed", range(4))
def test_after_a_kill_it_replays_the_start_of_the_run(sluice, seed):
    path, options = sluice.folder / "run.rec", ["--set", "source.probability=0.5", "--block", 16]
    endless = ["--set", "source.frames=1e9", "--set", "source.rate=5000"]
    process = sluice.start(PIPELINES / "jets.yaml", *options, *endless, "--record", "run.rec")
    process.wait_until(lambda: path.exists() and path.stat().st_size > 500_000, "some frames")
    time.sleep(random.Random(seed).uniform(0, 0.2))
    process.popen.kill()
    process.popen.wait()

    frames = sum(record.frames for record in read_records(path, FRAMES))
    replayed = sluice("replay", "run.rec")
    assert "cut off" in replayed.stderr
    assert len(replayed.candidates) > 5
    assert replayed.stdout == sluice.run(PIPELINES / "jets.yaml", *options, "--set", f"source.frames={frames}").stdout


def recorded(live):
    return counts_of(live.ask("get")["status"])


def test_a_full_disk_costs_the_trigger_nothing_and_recording_resumes(sluice, network):
    live = Live(sluice, network, [EVERY_FRAME], {"shape": [1000]}, [RECORD_SINK], {"block": 1})
    pid, usual = live.process.popen.pid, resource.getrlimit(resource.RLIMIT_FSIZE)
    live.process_all(np.full((2, 1000), 1))
    wait_until(lambda: recorded(live)["frames_recorded"] == 2, "the first frames")
    resource.prlimit(pid, resource.RLIMIT_FSIZE, ((sluice.folder / "run.rec").stat().st_size + 2200, usual[1]))
    live.process_all(np.full((5, 1000), 2))
    live.ask("set", settings=["hit.above=3"])
    wait_until(lambda: recorded(live)["frames_lost_to_failed_writes"] == 4, "the failures")
    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    live.process_all([[3] * 1000, [4] * 1000])
    live.sender.end()
    result = live.process.finish(status=1)
    assert "File too large" in result.stderr
    assert (result.report["frames"]["processed"], counts_of(result.report)["frames_recorded"]) == (9, 5)

    replayed = sluice("replay", "run.rec")
    assert times(replayed.candidates) == [0, 1, 2, 8]
    assert "could not keep 4 of the frames" in replayed.stderr


def test_a_disk_that_is_full_from_the_start_fails_the_run_at_its_end(sluice):
    result = sluice.run(PIPELINES / "jets.yaml", "--record", "/dev/full", status=1)
    assert result.stdout == sluice.run(PIPELINES / "jets.yaml").stdout
    assert "No space left" in result.stderr
    assert counts_of(result.report)["frames_lost_to_failed_writes"] == 2000


def test_a_stalled_disk_never_holds_a_live_trigger_up(sluice, network):
    os.mkfifo(sluice.folder / "stalled")
    with open(os.open(sluice.folder / "stalled", os.O_RDONLY | os.O_NONBLOCK), "rb") as disk:
        sink = {"type": "record", "path": "stalled", "buffer": "100 kB"}
        live = Live(sluice, network, [EVERY_FRAME], {"shape": [5000]}, [sink], {"block": 1})
        live.process_all(np.ones((100, 5000)))
        os.set_blocking(disk.fileno(), True)
        reader = threading.Thread(target=lambda: sluice.write("run.rec", disk.read()))
        reader.start()
        result = live.finish()
        reader.join()
    counts = counts_of(result.report)
    assert result.report["frames"]["processed"] == 100
    assert 0 < counts["frames_recorded"] == 100 - counts["frames_lost_to_a_slow_disk"] < 50
    assert "too slow" in result.stderr
    assert len(sluice("replay", "run.rec").candidates) == counts["frames_recorded"]


def test_it_is_never_written_over_an_input_or_by_a_refused_run(sluice, ramp):
    before = ramp.read_bytes()
    assert "would destroy an input" in sluice.refusal({"stages": []}, "--input", "run.rec", "--record", "run.rec")
    assert "would destroy an input" in sluice("replay", "run.rec", "--output", "run.rec", status=2).stderr
    sluice.refusal(PIPELINES / "jets.yaml", "--record", "run.rec", "--output", "absent/out.jsonl")
    assert ramp.read_bytes() == before


def test_other_files_and_later_versions_are_refused_by_name(sluice):
    assert "not a recording" in sluice("replay", sluice.write("a.npy", np.zeros(99)), status=2).stderr
    later = sluice.write("later.rec", b"\x89SLUICE\n" + (2).to_bytes(8, "little") + bytes(99))
    assert "format version 2" in sluice("replay", later, status=2).stderr


def test_a_recording_of_version_1_opens_whole(sluice, device):
    """It has labels, a gap, a pause, two changes and a restart. It must never be made again."""
    replayed = sluice("replay", FIXTURES / "version1.rec", "--device", device)
    cut_short = [c["index"]["time"] for c in of_stage(replayed.candidates, "pulse") if "near_gap" in c]
    assert cut_short == [124, 133, 134, 140, 146, 152, 2, 14]
    before_restart, after_restart = replayed.stdout.replace(',"near_gap":true', "").split(',"restarts":1', 1)
    assert before_restart + after_restart.replace(',"restarts":1', "") == (FIXTURES / "version1.jsonl").read_text()
    assert "warning" not in replayed.stderr
    assert sluice.convert(FIXTURES / "version1.rec")[0].shape == (60, 2)

"""What an output does with a file that is already there, or that another run is writing."""

import json
import os

import numpy as np
import pytest
from support import EVERY_FRAME, parse_lines, times
from telescope_files import sigproc

FILE_RUN = {"source": {"type": "simulate", "baseline": 9, "frames": 3}, "stages": [EVERY_FRAME]}
LIVE_RUN = FILE_RUN | {"source": FILE_RUN["source"] | {"rate": "10 kHz"}}
SPECTRA = {
    "type": "simulate",
    "shape": [64],
    "axes": [{"name": "time", "step": 0.001, "unit": "s"}, {"name": "freq", "start": 1500, "step": -1, "unit": "MHz"}],
    "frames": 16,
}
SEARCHES = {
    "file": [EVERY_FRAME],
    "csv": [EVERY_FRAME],
    "heimdall": [{"type": "dedisperse", "dm_max": 5}, {"type": "max_find"}],
    "turboseti": [{"type": "drift_search", "max_drift": 1e8, "above": 1}],
}


def search(kind, **source):
    return {"source": SPECTRA | source, "stages": SEARCHES[kind], "sinks": [{"type": kind, "path": "out.txt"}]}


def read(sluice, name):
    return (sluice.folder / name).read_bytes()


@pytest.fixture
def with_attributes(sluice):
    try:
        os.setxattr(sluice.folder, "user.probe", b"1")
    except OSError:
        pytest.skip("the file system has no extended attributes")


@pytest.mark.parametrize(
    "arguments",
    [
        "run pipeline.yaml --output data.npy",
        "run pipeline.yaml --output data.npy --set source.rate=10kHz",
        "run pipeline.yaml --report data.npy",
        "run pipeline.yaml --record data.npy",
        "run pipeline.yaml --set source.truth=data.npy --set source.inject=pulses",
        "replay run.rec --output data.npy",
        "replay run.rec --report data.npy",
        "convert run.rec data.npy",
    ],
)
def test_other_data_is_replaced_only_on_request(sluice, arguments):
    sluice.run(FILE_RUN | {"run": {"device": "cpu"}}, "--record", "run.rec")
    before = read(sluice, sluice.write("data.npy", np.arange(5)))
    assert "'data.npy' does not hold" in sluice(*arguments.split(), status=2).stderr
    assert read(sluice, "data.npy") == before
    sluice(*arguments.split(), "--overwrite")
    assert not read(sluice, "data.npy").startswith(before)


def test_a_benchmark_leaves_other_files(sluice):
    assert "does not hold" in sluice("bench", "--quick", "--json", sluice.write("mine.json", "{}"), status=2).stderr


@pytest.mark.parametrize("name", ["job.ck.part", "job.ck.lock"])
def test_a_checkpoint_leaves_files_that_have_its_other_names(sluice, name):
    sluice.write(name, "precious")
    assert name in sluice.refusal(FILE_RUN, "--output", "out", "--checkpoint", "job.ck")
    assert read(sluice, name) == b"precious"


def test_convert_replaces_only_a_conversion(sluice):
    first, second = (sluice.write(f"{level}.fil", sigproc(np.full((4, 8), level, np.uint8))) for level in (1, 2))
    assert "--overwrite" in sluice("convert", first, second, status=2).stderr
    assert (sluice.read(first).max(), sluice.read(second).max()) == (1, 2)
    sluice.run(FILE_RUN | {"sinks": [{"type": "dump", "folder": "dumps"}]})
    [dump] = (sluice.folder / "dumps").glob("*.npy")
    assert "is a dump" in sluice("convert", first, dump, status=2).stderr


@pytest.mark.parametrize("kind", SEARCHES)
def test_a_file_run_replaces_its_own_kind_and_no_other(sluice, kind):
    sluice.run(search(kind, seed=1))
    first = read(sluice, "out.txt")
    sluice.run(search(kind, seed=2))
    assert read(sluice, "out.txt") != first
    sluice.run(search(kind, seed=1))
    for other in set(SEARCHES) - {kind}:
        assert "does not hold" in sluice.refusal(search(other))
    assert read(sluice, "out.txt") == first


@pytest.mark.parametrize(("kind", "header_lines"), [("file", 0), ("csv", 1), ("heimdall", 0)])
def test_a_live_run_appends(sluice, kind, header_lines):
    sluice.run(search(kind, rate="10 kHz"))
    first = read(sluice, "out.txt").splitlines()
    sluice.run(search(kind, rate="10 kHz"))
    assert len(first) > header_lines
    assert read(sluice, "out.txt").splitlines() == first + first[header_lines:]
    sluice.run(search(kind, rate="10 kHz"), "--overwrite")
    assert read(sluice, "out.txt").splitlines() == first


@pytest.mark.parametrize(("kind", "changes"), [("turboseti", {}), ("csv", {"start_mjd": 60000})])
def test_a_table_whose_header_would_not_fit_is_set_aside(sluice, kind, changes):
    sluice.run(search(kind, rate="10 kHz"))
    first = read(sluice, "out.txt")
    assert "kept as 'out.1.txt'" in sluice.run(search(kind, rate="10 kHz", **changes)).stderr
    assert read(sluice, "out.1.txt") == first
    assert read(sluice, "out.txt").count(b"\n") == first.count(b"\n")


@pytest.mark.usefixtures("with_attributes")
def test_a_file_run_leaves_a_live_runs_candidates(sluice):
    sluice.run(LIVE_RUN, "--output", "out")
    assert "holds the results of a live" in sluice.refusal(FILE_RUN, "--output", "out")
    sluice.run(FILE_RUN, "--output", "out", "--overwrite")
    sluice.run(FILE_RUN, "--output", "out")
    assert not (sluice.folder / "out.1").exists()
    assert times(parse_lines(read(sluice, "out"))) == [0, 1, 2]


@pytest.mark.parametrize("option", ["--output", "--report"])
@pytest.mark.parametrize("over_a_result", [False, True])
def test_a_copy_of_a_live_runs_result_is_kept(sluice, option, over_a_result):
    live, finite = sluice.write("live.yaml", json.dumps(LIVE_RUN)), sluice.pipeline_file(FILE_RUN)
    sluice("run", live, option, "original", "--device=cpu", "--set=source.frames=5")
    if over_a_result:
        sluice("run", finite, option, "out.txt", "--device=cpu")
    sluice.write("out.txt", read(sluice, "original"))
    assert "kept as 'out.1.txt'" in sluice("run", finite, option, "out.txt", "--device=cpu").stderr
    assert read(sluice, "out.1.txt") == read(sluice, "original") != read(sluice, "out.txt")


@pytest.mark.usefixtures("with_attributes")
def test_only_a_live_runs_report_is_kept(sluice):
    for frames, pipeline in enumerate([LIVE_RUN, LIVE_RUN, FILE_RUN, FILE_RUN], 1):
        sluice(
            "run", sluice.pipeline_file(pipeline), "--report=r.json", f"--set=source.frames={frames}", "--device=cpu"
        )
    counts = {path.name: json.loads(path.read_text())["candidates"] for path in sluice.folder.glob("r.*")}
    assert counts == {"r.1.json": 1, "r.2.json": 2, "r.json": 4}


def test_earlier_recordings_are_kept_in_order(sluice):
    for frames in (1, 2, 3):
        sluice.run(FILE_RUN, "--record", "night.rec", f"--set=source.frames={frames}")
    sluice.run(FILE_RUN, "--record", "night.rec", "--set=source.frames=4", "--overwrite")
    counts = {path.name: len(sluice("replay", path).candidates) for path in sluice.folder.glob("*.rec")}
    assert counts == {"night.1.rec": 1, "night.2.rec": 2, "night.rec": 4}


def test_a_replay_does_not_inherit_overwrite(sluice):
    sluice.run(FILE_RUN, "--record", "run.rec", "--overwrite")
    assert "does not hold" in sluice("replay", "run.rec", "--output", sluice.write("notes", "mine"), status=2).stderr


def start_writing(sluice, sink, *options):
    """An endless live run that has begun to write `out`."""
    endless = {"source": {"type": "simulate", "baseline": 9, "rate": 1000}, "stages": [EVERY_FRAME], "sinks": [sink]}
    process = sluice.spawn("run", sluice.write("first.yaml", json.dumps(endless)), "--device", "cpu", *options)
    process.wait_until(lambda: (sluice.folder / "out").exists() and read(sluice, "out"), "its first line")
    return process


def test_a_second_run_is_kept_out_even_with_overwrite(sluice):
    first = start_writing(sluice, {"type": "file", "path": "out"}, "--record", "run.rec", "--report", "report")
    for option, name in [("--output", "out"), ("--record", "run.rec"), ("--report", "report")]:
        second = sluice("run", sluice.pipeline_file(LIVE_RUN), option, name, "--overwrite", "--device=cpu", status=2)
        assert f"another run is writing '{name}'" in second.stderr
    first.popen.terminate()
    first.finish()
    assert times(parse_lines(read(sluice, "out"))) == list(range(json.loads(read(sluice, "report"))["candidates"]))
    assert sluice("replay", "run.rec").stdout.encode() == read(sluice, "out")


def test_append_adds_to_a_new_file_that_is_rotated_and_shared(sluice):
    sink = {"type": "file", "path": "out", "append": True}
    first = start_writing(sluice, sink)
    os.truncate(sluice.folder / "out", 0)
    sluice.run(FILE_RUN | {"stages": [EVERY_FRAME | {"name": "other"}], "sinks": [sink]}, "--overwrite")
    size = len(read(sluice, "out"))
    first.wait_until(lambda: len(read(sluice, "out")) > size, "another line")
    first.popen.terminate()
    first.finish()
    assert [hit["stage"] for hit in parse_lines(read(sluice, "out"))].count("other") == 3


def test_append_leaves_what_is_not_text(sluice):
    sink = {"type": "file", "path": sluice.write("data.npy", np.arange(5)), "append": True}
    assert "does not hold text" in sluice.refusal(FILE_RUN | {"sinks": [sink]})

"""Outputs are never lost to a refused run, and a failure to write is never quiet."""

import fcntl
import os
import select
import subprocess

import numpy as np
import pytest
from support import EVERY_FRAME

ENDLESS = {"source": {"type": "simulate", "baseline": 9}, "stages": [EVERY_FRAME]}


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param({"stages": [{"type": "max_fnd"}]}, id="mistake"),
        pytest.param({"source": {"type": "file", "path": "absent.npy"}}, id="missing input"),
        pytest.param({"sinks": [{"type": "file", "path": "absent/out"}]}, id="unwritable sink"),
        pytest.param({"sinks": [{"type": "zmq", "bind": "ipc://absent/socket"}]}, id="unusable address"),
        pytest.param({"run": {"block": 10**12}}, id="no memory"),
    ],
)
def test_refused_run_leaves_files_as_they_were(sluice, fault):
    kept = [sluice.write(name, "precious") for name in ("out", "truth", "report")]
    pipeline = {"source": {"type": "simulate", "truth": "truth"}, "stages": [EVERY_FRAME], **fault}
    pipeline["sinks"] = [{"type": "file", "path": "out"}, {"type": "file", "path": "new"}, *fault.get("sinks", [])]
    sluice("run", sluice.pipeline_file(pipeline), "--report", "report", "--device", "cpu", status=2)
    assert [(sluice.folder / name).read_text() for name in kept] == ["precious"] * 3
    assert not (sluice.folder / "new").exists()


def test_unwritable_report_refuses_the_run(sluice):
    pipeline = sluice.pipeline_file({"source": sluice.source([1]), "stages": [EVERY_FRAME]})
    result = sluice("run", pipeline, "--output", sluice.write("out", "precious"), "--report", "absent/r", status=2)
    assert "cannot write 'absent/r'" in result.stderr
    assert (sluice.folder / "out").read_text() == "precious"


@pytest.mark.parametrize("output", ["samples.npy", "link", "pipeline.yaml"])
def test_output_cannot_replace_an_input(sluice, output):
    pipeline = sluice.pipeline_file({"source": sluice.source([1]), "stages": [EVERY_FRAME]})
    (sluice.folder / "link").symlink_to("samples.npy")
    before = (sluice.folder / output).read_bytes()
    for option in ("--output", "--report"):
        assert "would destroy an input" in sluice("run", pipeline, option, output, status=2).stderr
    assert (sluice.folder / output).read_bytes() == before


def test_convert_cannot_replace_its_input(sluice):
    assert "would destroy an input" in sluice("convert", sluice.write("a.npy", np.ones(3)), "./a.npy", status=2).stderr
    assert list(np.load(sluice.folder / "a.npy")) == [1, 1, 1]


def test_two_outputs_cannot_share_a_file(sluice):
    sinks = [{"type": "file", "path": "out"}, {"type": "file", "path": "./out"}]
    assert "another output" in sluice.refusal({"source": sluice.source([1]), "stages": [EVERY_FRAME], "sinks": sinks})


def test_every_sink_gets_everything_in_place_of_what_was_there(sluice):
    sinks = [{"type": "file", "path": sluice.write("out", "old\n" * 100)}, {"type": "file", "path": "-"}]
    result = sluice.run({"source": sluice.source([1, 2]), "stages": [EVERY_FRAME], "sinks": sinks})
    assert len(result.candidates) == 2
    assert (sluice.folder / "out").read_text() == result.stdout


def test_full_disk_stops_an_endless_run(sluice):
    result = sluice.run(ENDLESS, "--output", "/dev/full", status=1)
    assert "cannot write '/dev/full': No space left on device" in result.stderr
    assert result.report["outcome"] == "failed"
    assert result.report["sinks"][0]["undelivered"] == {"sink_failed": result.report["candidates"]}


def test_full_disk_fails_every_command(sluice):
    pipeline = sluice.pipeline_file({"source": sluice.source([1]), "stages": [EVERY_FRAME]})
    for arguments in (
        ["run", pipeline, "--output", "/dev/full"],
        ["run", pipeline, "--report", "/dev/full"],
        ["convert", "samples.npy", "/dev/full"],
    ):
        assert "No space left" in sluice(*arguments, status=1).stderr
    with open("/dev/full", "wb") as full:
        assert "No space left" in sluice("stages", stdout=full, status=1).stderr


def test_closed_pipe_stops_an_endless_run(sluice):
    process = sluice.start(ENDLESS, stdout=subprocess.PIPE)
    assert process.popen.stdout.readline().startswith(b'{"stage":"hit"')
    process.popen.stdout.close()
    process.popen.stdout = None
    assert "cannot write standard output: Broken pipe" in process.finish(status=1).stderr


def test_non_blocking_standard_output_loses_nothing(sluice):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    process = sluice.start({"source": sluice.source(np.ones(20000)), "stages": [EVERY_FRAME]}, stdout=writer)
    process.wait_until(lambda: not select.select([], [writer], [], 0)[1], "the pipe to fill")
    os.close(writer)
    os.set_blocking(reader, True)
    with open(reader, "rb") as output:
        assert output.read().count(b"\n") == 20000
    process.finish()


@pytest.mark.parametrize(("before", "kept"), [(None, []), ("{}\n", ["{}"]), ('{}\n{"cut', ["{}", '{"cut'])])
def test_append_keeps_earlier_lines(sluice, before, kept):
    if before:
        sluice.write("all.jsonl", before)
    pipeline = {"source": sluice.source([0, 7]), "stages": [EVERY_FRAME]}
    line = sluice.run(pipeline).stdout.strip()
    for _ in range(2):
        sluice.run(pipeline | {"sinks": [{"type": "file", "path": "all.jsonl", "append": True}]})
    assert (sluice.folder / "all.jsonl").read_text().splitlines() == [*kept, line, line]

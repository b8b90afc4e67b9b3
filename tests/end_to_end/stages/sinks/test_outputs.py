"""Outputs are never lost to a refused run, and a failure to write is never quiet."""

import fcntl
import os
import resource
import select
import subprocess

import numpy as np
import pytest
from support import EVERY_FRAME, parse_lines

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
    sluice("run", sluice.pipeline_file(pipeline), "--report", "report", "--overwrite", "--device", "cpu", status=2)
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
    sinks = [
        {"type": "file", "path": sluice.write("out", '{"stage":"old","index":{"time":1}}\n' * 100)},
        {"type": "file", "path": "-"},
    ]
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


def limit_files_to(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.mark.parametrize(("kind", "path", "header_lines"), [("file", "out", 0), ("csv", "out", 1), ("file", "-", 0)])
def test_failed_write_leaves_whole_lines_and_counts_them(sluice, kind, path, header_lines):
    result = sluice.run(ENDLESS | {"sinks": [{"type": kind, "path": path}]}, status=1, **limit_files_to(100_003))
    text = result.stdout if path == "-" else (sluice.folder / path).read_text()
    assert "File too large" in result.stderr
    assert (text[-1], len(text) > 99_800) == ("\n", True)
    [sink] = result.report["sinks"]
    assert sink["delivered"] == text.count("\n") - header_lines
    assert sink["undelivered"] == {"sink_failed": result.report["candidates"] - sink["delivered"]}


def test_failed_conversion_leaves_an_array_of_what_it_wrote(sluice):
    samples = np.arange(10**7, dtype=np.int32)
    sluice("convert", sluice.write("all.npy", samples), "part.npy", status=1, **limit_files_to(39_000_001))
    part = np.load(sluice.folder / "part.npy")
    assert 0 < len(part) < len(samples)
    np.testing.assert_array_equal(part, samples[: len(part)])


@pytest.fixture
def small_pipe():
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    yield reader, writer
    os.close(reader)
    os.close(writer)


def test_signal_ends_a_run_whose_reader_has_stalled(sluice, small_pipe):
    reader, writer = small_pipe
    process = sluice.start(ENDLESS, stdout=writer)
    process.wait_until(lambda: not select.select([], [writer], [], 0)[1], "the pipe to fill")
    process.popen.terminate()
    result = process.finish(status=1)
    assert "cannot write standard output: its reader has stalled" in result.stderr
    assert len(parse_lines(os.read(reader, 8192))) == result.report["sinks"][0]["delivered"] > 0


def test_signal_ends_a_run_whose_log_has_stalled(sluice, small_pipe):
    os.write(small_pipe[1], bytes(4096))
    late = ENDLESS | {"source": ENDLESS["source"] | {"rate": 1000}, "run": {"budget": "1 ns"}}
    process = sluice.start(late, stderr=small_pipe[1])
    process.wait_for_lines(200)
    process.popen.terminate()
    result = process.finish()
    assert len(result.candidates) == result.report["candidates"]


@pytest.mark.parametrize("option", ["--output", "--record"])
def test_signal_ends_a_run_whose_fifo_has_no_reader(sluice, option):
    os.mkfifo(sluice.folder / "fifo")
    process = sluice.start(ENDLESS | {"source": ENDLESS["source"] | {"truth": "truth"}}, option, "fifo")
    process.wait_until((sluice.folder / "truth").exists, "its outputs to be claimed")
    process.popen.terminate()
    assert "'fifo': nothing has opened it for reading" in process.finish(status=1).report["error"]


def test_fifo_waits_for_its_reader(sluice):
    os.mkfifo(sluice.folder / "fifo")
    source = ENDLESS["source"] | {"frames": 5000, "truth": "truth"}
    process = sluice.start(ENDLESS | {"source": source}, "--output", "fifo")
    process.wait_until((sluice.folder / "truth").exists, "its outputs to be claimed")
    assert (sluice.folder / "fifo").read_text().count("\n") == 5000
    process.finish()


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

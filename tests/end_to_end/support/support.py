"""Drives the program as a user does: by its command line, files and sockets."""

import itertools
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[3]
PROGRAM = Path(os.environ.get("SLUICE_PROGRAM") or ROOT / "build/sluice").resolve()
FARM = PROGRAM.with_name("sluice-farm")
PIPELINES = ROOT / "config/pipelines"
# Seconds. Only a hang takes this long.
PATIENCE = 60

# One candidate for each frame over 0.
EVERY_FRAME = {"name": "hit", "type": "max_find", "above": 0}
# For stages that have no hybrid form.
on_each_device = pytest.mark.parametrize("device", ["cpu", "gpu"], indirect=True)


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def times(candidates):
    return [candidate["index"]["time"] for candidate in candidates]


def of_stage(candidates, name):
    return [candidate for candidate in candidates if candidate["stage"] == name]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)


def assert_same_array(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype.newbyteorder("="), expected.shape)
    np.testing.assert_array_equal(actual, expected)


def wavedump_bytes(records, first_event=0):
    """Records of board 31, channel 2, with time tags of 1000 times their event numbers."""
    return b"".join(
        np.array([24 + record.nbytes, 31, 0, 2, event, 1000 * event], "<u4").tobytes() + record.tobytes()
        for event, record in enumerate(records, first_event)
    )


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    report: dict | None = None

    @property
    def candidates(self):
        return parse_lines(self.stdout)


class Process:
    """A running program whose output goes to files, so that it can be watched and never fills a pipe."""

    def __init__(self, command, stem, report, streams):
        self._stdout, self._stderr, self._report = stem.with_suffix(".out"), stem.with_suffix(".err"), report
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr} | streams
            self.popen = subprocess.Popen(command, cwd=stem.parent, **streams)

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    def wait_until(self, condition, what):
        def met():
            running = self.popen.poll() is None
            if condition():
                return True
            assert running, f"it exited before {what}:\n{self.stderr}"
            return False

        wait_until(met, what)

    def wait_for_lines(self, count):
        self.wait_until(lambda: self.stdout.count("\n") >= count, f"{count} lines of output")

    def feed(self, data):
        self.popen.stdin.write(data)
        self.popen.stdin.flush()

    def finish(self, status=0, stdin=None):
        self.popen.communicate(stdin, timeout=PATIENCE)
        assert self.popen.returncode == status, self.stderr
        report = json.loads(self._report.read_text()) if self._report and self._report.exists() else None
        if report:
            frames = report["frames"]
            assert frames["offered"] == frames["processed"] + frames["dropped"]
        return Result(self.popen.returncode, self.stdout, self.stderr, report)


class Sluice:
    """The program, working in a folder of its own. Every call checks the exit status: 0 unless `status` is given."""

    def __init__(self, folder):
        self.folder = folder
        self._stem = "process"
        self._numbers = itertools.count()
        self._processes = []

    def __call__(self, *arguments, status=0, stdin=None, **streams):
        if stdin is not None:
            streams["stdin"] = subprocess.PIPE
        return self.spawn(*arguments, **streams).finish(status, stdin)

    def spawn(self, *arguments, program=PROGRAM, report=None, **streams):
        stem = self.folder / f"{self._stem}{next(self._numbers)}"
        self._processes.append(Process([program, *map(str, arguments)], stem, report, streams))
        return self._processes[-1]

    def start(self, pipeline, *options, device="cpu", **streams):
        """Starts `sluice run` with a report. The pipeline is a path, YAML text or a dict."""
        report = self.folder / f"{self._stem}-report{next(self._numbers)}.json"
        options += ("--device", device) if device else ()
        return self.spawn("run", self.pipeline_file(pipeline), "--report", report, *options, report=report, **streams)

    def run(self, pipeline, *options, status=0, stdin=None, **settings):
        if stdin is not None:
            settings["stdin"] = subprocess.PIPE
        return self.start(pipeline, *options, **settings).finish(status, stdin)

    def refusal(self, pipeline, *options):
        """The message of a run that must be refused before it starts."""
        result = self.run(pipeline, *options, status=2)
        assert (result.stdout, result.report) == ("", None)
        return result.stderr

    def pipeline_file(self, pipeline):
        if isinstance(pipeline, Path):
            return pipeline
        return self.write(
            "pipeline.yaml", json.dumps(pipeline, default=str) if isinstance(pipeline, dict) else pipeline
        )

    def write(self, name, content):
        """Returns the name, which the program finds in its working folder."""
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def source(self, samples, **keys):
        return {"type": "file", "path": self.write("samples.npy", np.asarray(samples)), **keys}

    def convert(self, name, *settings, **options):
        """Returns the samples as a pipeline sees them, and the warnings."""
        result = self("convert", name, "converted.npy", *(f"--set={setting}" for setting in settings), **options)
        warnings = "".join(line for line in result.stderr.splitlines(True) if line.startswith("warning: "))
        return np.load(self.folder / "converted.npy"), warnings

    def read(self, name, *settings, **options):
        samples, warnings = self.convert(name, *settings, **options)
        assert warnings == ""
        return samples

    def info(self, name, *settings):
        lines = self("info", name, *(f"--set={setting}" for setting in settings)).stdout.splitlines()
        return {key: value.strip() for key, _, value in (line.partition("  ") for line in lines)}

    def unreadable(self, name, *settings):
        """The message for a file that must be refused."""
        result = self("convert", name, "refused.npy", *(f"--set={setting}" for setting in settings), status=2)
        assert not (self.folder / "refused.npy").exists()
        return result.stderr

    def close(self):
        for process in self._processes:
            with process.popen:
                process.popen.kill()

"""Signals, the progress bar, and what a terminal must not be sent."""

import re
import signal
import subprocess

import numpy as np
import pytest
from support import EVERY_FRAME, times

PACED = {"source": {"type": "simulate", "baseline": 9, "rate": 1000, "frames": 10**6}, "stages": [EVERY_FRAME]}


def test_signal_drains_a_busy_run(sluice, device):
    source = {"type": "simulate", "baseline": 9, "shape": [256]}
    process = sluice.start({"source": source, "stages": [EVERY_FRAME]}, "--block", 64, device=device)
    process.wait_for_lines(1)
    process.popen.terminate()
    result = process.finish()
    assert times(result.candidates) == list(range(result.report["frames"]["offered"]))
    assert "end to end" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_signal_ends_an_idle_stream_and_reports_the_open_run(sluice, number):
    source = {"type": "file", "path": "-", "dtype": "int8", "shape": []}
    stages = [EVERY_FRAME, {"name": "pulse", "type": "threshold", "input": "source", "above": 0}]
    as_in_a_terminal = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}  # the tests may run under nohup
    process = sluice.start({"source": source, "stages": stages}, stdin=subprocess.PIPE, **as_in_a_terminal)
    process.feed(np.int8([0, 3, 4]).tobytes())
    process.wait_for_lines(2)
    process.popen.send_signal(number)
    process.wait_until(lambda: process.popen.poll() is not None, "the exit")
    assert process.finish().candidates[2:] == [
        {"stage": "pulse", "index": {"time": 2}, "value": 4, "start": 1, "width": 2, "area": 7, "near_gap": True}
    ]


def test_a_run_under_nohup_outlives_a_hangup(sluice):
    process = sluice.start(PACED, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.wait_for_lines(1)
    process.popen.send_signal(signal.SIGHUP)
    process.wait_for_lines(process.stdout.count("\n") + 500)
    process.popen.terminate()
    process.finish()


def test_control_characters_are_shown_as_escapes(sluice):
    stage = EVERY_FRAME | {"name": "a\x1b[2J"}
    summary = sluice.run(PACED | {"stages": [stage]}, "--set", "source.frames=3").stderr
    mistake = sluice.refusal(PACED | {"stages": [stage, stage]})
    for text in (summary, mistake):
        assert ("\x1b" in text, "a\\x1b[2J" in text) == (False, True)


def test_second_signal_ends_a_run_that_cannot_drain(sluice):
    process = sluice.start(
        {"source": {"type": "simulate", "baseline": 9}, "stages": [EVERY_FRAME]}, stdout=subprocess.PIPE
    )
    process.popen.stdout.readline()

    def ends_on_a_signal():
        process.popen.terminate()
        return process.popen.poll() is not None

    process.wait_until(ends_on_a_signal, "the exit")
    assert process.popen.returncode == 128 + signal.SIGTERM


def test_progress_bar_shows_on_a_terminal_and_gives_way_to_the_summary(sluice, terminal):
    device, read = terminal
    process = sluice.start(PACED, stderr=device)
    bar = r"\r\[[# ]+\] +\d+% +[1-9][\d,]* frames, [\d,]+ candidates"
    process.wait_until(lambda: re.search(bar, read()), "the bar")
    process.popen.terminate()
    process.wait_until(lambda: "end to end" in read(), "the summary")
    process.finish()
    assert "\r\x1b[Kdevice " in read()


def test_no_progress_bar_in_a_log(sluice):
    result = sluice.run(PACED, "--set", "source.frames=300")
    assert "300 processed" in result.stderr
    assert "\x1b" not in result.stderr

"""Tab is really pressed, in an interactive bash."""

import os
import re
import subprocess

import pytest
from support import PATIENCE, PROGRAM


@pytest.fixture
def press(sluice):
    """Types the keys into bash. Returns the line that they make, and what was shown."""
    sluice.write("my towers.npy", "")
    sluice.write("results/first.jsonl", "")
    setup = r"""
        source <(sluice completion bash)
        bind 'set completion-query-items -1'; bind 'set page-completions off'
        bind -x '"\C-t": printf "<<%s>>" "$READLINE_LINE"; exit'"""
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "INPUTRC": "/dev/null"}
    command = ["bash", "--noprofile", "--rcfile", sluice.write(".bashrc", setup), "-i"]

    def keys_to_line(keys):
        shown = subprocess.run(
            command,
            input=keys + "\x14",
            cwd=sluice.folder,
            env=environment | {"HISTFILE": "/dev/null", "TERM": "dumb"},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            start_new_session=True,
        )
        return re.search("<<(.*)>>", shown.stdout)[1], shown.stderr

    return keys_to_line


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("sluice conv", "ert "),
        ("sluice --v", "ersion "),
        ("sluice run spectral", "-lines "),
        ("sluice tune --quiet seti", "athome "),
        ("sluice pipelines puls", "es "),
        ("sluice run jets --dev", "ice "),
        ("sluice run jets --device hy", "brid "),
        ("sluice run jets --device=hy", "brid "),
        ("sluice run jets --input my", r"\ towers.npy "),
        ("sluice run jets --output=res", "ults/"),
        ("sluice run jets --block my", ""),
        ("sluice run jets --set jet.ab", "ove="),
        ("sluice run --input 'a b' jets --set=source.colu", "mns="),
        (r"sluice run --input a\ b jets --set jet.cou", "nt="),
        ("sluice run absent.yaml --set run.on_m", "iss="),
        ("sluice info a.raw --set dt", "ype="),
        ("sluice diff results/f", "irst.jsonl "),
        ("sluice stages wind", "ow_sum "),
        ("sluice control tcp://127.0.0.1:5556 pa", "use "),
        ("sluice bench --only thr", "oughput "),
        ("sluice bench --time-m", ""),
        ("sluice plot a.jsonl --outp", "ut "),
        ("sluice completion z", "sh "),
        ("sluice nonsense r", ""),
    ],
)
def test_tab_completes(press, typed, added):
    assert press(typed + "\t")[0] == typed + added


def test_every_command_and_option_in_the_help_is_offered(sluice, press):
    commands = re.findall(r"^  (\w+) ", sluice("--help").stdout, re.MULTILINE)
    assert len(commands) > 15
    assert set(commands) <= set(press("sluice \t\t")[1].split())
    for command in commands:
        options = re.findall(r"^  (--[\w-]+)", sluice(command, "--help").stdout, re.MULTILINE)
        assert set(options) <= set(press(f"sluice {command} --\t\t\t")[1].split())


def test_another_shell_is_refused(sluice):
    assert "(valid: bash, zsh, fish)" in sluice("completion", "tcsh", status=2).stderr

"""Tab is really pressed, in an interactive shell."""

import os
import re
import shutil

import pexpect
import pytest
from support import PATIENCE, PROGRAM

# Each loads completion as the manual says, prompts with "ready", and at Ctrl-T saves the line and ends.
SHELLS = {
    "bash": (
        ["--noprofile", "--rcfile", ".bashrc", "-i"],
        r"""
        source <(sluice completion bash)
        bind 'set completion-query-items -1'; bind 'set page-completions off'
        bind -x '"\C-t": printf %s "$READLINE_LINE" >.line; exit'
        PS1=ready""",
    ),
    "zsh": (
        ["--no-globalrcs", "-i"],
        r"""
        autoload -U compinit; compinit -D -u
        source <(sluice completion zsh)
        save() { printf %s "$BUFFER" >.line; exit; }; zle -N save; bindkey -e; bindkey '^T' save
        PS1=ready""",
    ),
    "fish": (
        ["--no-config", "--init-command", "source .fishrc", "-i"],
        r"""
        sluice completion fish | source
        bind \ct 'printf %s (commandline) >.line; exit'
        function fish_prompt; echo ready; end""",
    ),
}


@pytest.fixture
def press(sluice):
    """Types the keys into a shell. Returns the line that they make, and what was shown."""
    sluice.write("my towers.npy", "")
    sluice.write("results/first.jsonl", "")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "ZDOTDIR"))}
    environment |= {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "HOME": str(sluice.folder)}
    environment |= {"INPUTRC": "/dev/null", "TERM": "dumb"}

    def keys_to_line(keys, shell="bash"):
        if not shutil.which(shell):
            pytest.skip(f"{shell} is not installed")
        options, setup = SHELLS[shell]
        sluice.write(f".{shell}rc", setup)
        with pexpect.spawn(shell, options, PATIENCE, cwd=sluice.folder, env=environment, encoding="utf-8") as terminal:
            terminal.expect("ready")
            terminal.send(keys + "\x14")
            shown = terminal.read()
        return (sluice.folder / ".line").read_text(), shown

    return keys_to_line


@pytest.mark.slow
@pytest.mark.parametrize("shell", SHELLS)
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
def test_tab_completes(press, shell, typed, added):
    assert press(typed + "\t", shell)[0] == typed + added


@pytest.mark.slow
def test_every_command_and_option_in_the_help_is_offered(sluice, press):
    commands = re.findall(r"^  (\w+) ", sluice("--help").stdout, re.MULTILINE)
    assert len(commands) > 15
    assert set(commands) <= set(press("sluice \t\t")[1].split())
    for command in commands:
        options = re.findall(r"^  (--[\w-]+)", sluice(command, "--help").stdout, re.MULTILINE)
        assert set(options) <= set(press(f"sluice {command} --\t\t\t")[1].split())


def test_another_shell_is_refused(sluice):
    assert "(valid: bash, zsh, fish)" in sluice("completion", "tcsh", status=2).stderr

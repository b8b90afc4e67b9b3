import json
import subprocess
import sys

import pytest
from support import FARM, PATIENCE, PIPELINES, PROGRAM

TOOLS = PIPELINES.parent.parent / "tools/scripts"


def bench(*arguments):
    return subprocess.run([PROGRAM, "bench", *arguments], capture_output=True, text=True, timeout=10 * PATIENCE)


@pytest.mark.slow
def test_a_quick_run_checks_its_results_and_feeds_the_plot(tmp_path):
    peers, figures, plot = tmp_path / "peers.json", tmp_path / "bench.json", tmp_path / "crossover.svg"
    subprocess.run([sys.executable, TOOLS / "peers.py", "--megabytes", "4", "--json", peers], check=True)
    result = bench("--quick", "--json", figures, "--peers", peers)
    assert result.returncode == 0, result.stderr

    measured = {figure["name"]: figure for figure in json.loads(figures.read_text())["figures"]}
    groups = {name.split(".")[0] for name in measured}
    expected = "limit throughput latency transport network monitor cost file spectra bursts chirp scan offline"
    assert groups == {*expected.split(), *(["farm"] if FARM.exists() else [])}
    assert all(name in result.stdout for name in measured)
    assert measured["cost.counters.one_core"]["value"] > 0
    events, peaks = measured["throughput.one_core.events"], measured["throughput.one_core.peaks"]
    assert events["target"]["at_least"] == 2 * measured["limit.cpu_loops.rate"]["value"]
    assert events["target"]["met"] == (events["value"] >= events["target"]["at_least"])
    assert peaks["target"]["at_least"] == 20 * json.loads(peers.read_text())["scipy.peaks"] / 1e9
    for link in ("network.zeromq.one_event", "network.udp.jumbo"):
        assert measured[f"{link}.sluice"]["value"] > 0
        assert measured[f"{link}.sluice"]["target"]["at_least"] == 0.85 * measured[f"{link}.bare"]["value"]

    subprocess.run([sys.executable, TOOLS / "plot_crossover.py", figures, plot], check=True)
    assert "One frame at a time" in plot.read_text()


def test_only_measures_a_figure_and_the_limit_it_is_held_against():
    lines = bench("--quick", "--only", "throughput.one_core.events").stdout.splitlines()
    assert [line.split()[0] for line in lines[3:]] == ["limit.cpu_loops.rate", "throughput.one_core.events"]


def test_an_unknown_name_is_refused():
    result = bench("--quick", "--only", "latancy")
    assert result.returncode == 2
    assert "did you mean 'latency'" in result.stderr
    assert bench("--quick", "--only", "latency.nothing").returncode == 2

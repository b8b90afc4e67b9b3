import json
import os
import re
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest
from support import FARM, PATIENCE, PIPELINES, PROGRAM


def bench(*arguments, path=Path(sys.executable).parent):
    """The peers run on the first `python3` in the PATH."""
    environment = os.environ | {"PATH": f"{path}:{os.environ['PATH']}"}
    command = [PROGRAM, "bench", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=10 * PATIENCE, env=environment)


def stage_figures(tmp_path, *arguments):
    result = bench("--quick", "--json", tmp_path / "bench.json", *arguments)
    assert result.returncode == 0, result.stderr
    figures = json.loads((tmp_path / "bench.json").read_text())["figures"]
    return {figure["name"]: figure for figure in figures if "case" in figure}, result.stdout


@pytest.mark.slow
def test_a_quick_run_checks_its_results(tmp_path):
    figures = tmp_path / "bench.json"
    result = bench("--quick", "--json", figures)
    assert result.returncode == 0, result.stderr

    measured = {figure["name"]: figure for figure in json.loads(figures.read_text())["figures"]}
    groups = {name.split(".")[0] for name in measured}
    expected = "limit throughput latency transport network monitor cost file precision bursts chirp scan offline stages"
    built = {"farm": FARM, "python": PROGRAM.parent / "python"}
    assert groups == {
        *expected.split(),
        "detectors",
        "carriers",
        *(group for group, path in built.items() if path.exists()),
    }
    assert all(name in result.stdout for name in measured)
    assert 0 == measured["precision.positive.double"]["value"] < measured["precision.positive.single"]["value"] < 1e-5
    assert measured["cost.counters.one_core"]["value"] > 0
    events = measured["throughput.one_core.events"]
    assert events["target"]["at_least"] == 2 * measured["limit.cpu_loops.rate"]["value"]
    assert events["target"]["met"] == (events["value"] >= events["target"]["at_least"])
    registered = [*(PIPELINES.parent.parent / "stages/transforms").glob("*.cpp")]
    transforms = {name for path in registered for name in re.findall(r'Registration<.*\(\s*"(\w+)"', path.read_text())}
    assert len(transforms) > 15
    assert transforms - {name.split(".")[1] for name in measured} == {"dedisperse"}
    for link in ("network.zeromq.one_event", "network.udp.jumbo"):
        assert measured[f"{link}.sluice"]["value"] > 0
        assert measured[f"{link}.sluice"]["target"]["at_least"] == 0.85 * measured[f"{link}.bare"]["value"]

    points = [point for point in json.loads(figures.read_text())["crossover"] if point["form"] == "cpu"]
    assert [(point["batched"], point["cells"]) for point in points] == [*product([False, True], [32**2, 224**2])]
    assert all(point["total_us"] > 0 for point in points)


def test_only_measures_a_figure_and_the_limit_it_is_held_against():
    lines = bench("--quick", "--only", "throughput.one_core.events").stdout.splitlines()
    assert [line.split()[0] for line in lines[3:]] == ["limit.cpu_loops.rate", "throughput.one_core.events"]


def test_stages_are_held_against_their_best_peer_and_listed_worst_first(tmp_path):
    figures, text = stage_figures(
        tmp_path, "--only", "stages.pedestal", "stages.threshold", "--without", "gpu", "torch"
    )
    assert list(figures) == ["stages.pedestal.level.one_core", "stages.threshold.series.one_core"]
    for figure in figures.values():
        assert figure["target"]["at_least"] == 2 * figure["beside"]["NumPy"]
    listed = [line.split()[0] for line in text.split("Worst first")[1].splitlines()[1:] if line]
    assert listed == sorted(figures, key=lambda name: figures[name]["value"] / figures[name]["target"]["at_least"])


def test_a_case_depends_on_the_seed_and_not_on_the_others(tmp_path):
    def case(seed, *others):
        figures, _ = stage_figures(tmp_path, "--without", "peers", "--seed", seed, "--only", "stages.pileup", *others)
        return figures["stages.pileup.event.one_core"]["case"]

    assert case("7") == case("7", "stages.drill") != case("8")


def test_a_peer_with_another_result_fails_the_run(tmp_path):
    python = tmp_path / "python3"
    python.write_text(
        '#!/bin/sh\nsed -i "s/return x - for_cells/return x + for_cells/" "$(dirname "$1")/ways.py"\n'
        f'exec {sys.executable} "$@"\n'
    )
    python.chmod(0o755)
    result = bench("--quick", "--only", "stages.pedestal", "--without", "torch", "cupy", path=tmp_path)
    assert result.returncode == 1
    assert "stages.pedestal.level: NumPy or SciPy gives other samples" in result.stderr


def test_an_unknown_name_is_refused():
    result = bench("--quick", "--only", "latancy")
    assert result.returncode == 2
    assert "did you mean 'latency'" in result.stderr
    assert bench("--quick", "--only", "latency.nothing").returncode == 2
    assert "did you mean 'cupy'" in bench("--without", "cupi").stderr

"""Pipelines that go by name."""

import re
import shutil

import numpy as np
import pytest
from support import PIPELINES

NAMES = sorted(path.stem for path in PIPELINES.glob("*.yaml"))
CPU = "--device=cpu"


def test_a_name_runs_the_shipped_file(sluice):
    assert sluice("run", "jets", CPU).stdout == sluice("run", PIPELINES / "jets.yaml", CPU).stdout != ""
    assert "dedisperse" in sluice("check", "frb", CPU).stdout


def test_tune_and_plot_take_a_name(sluice):
    sluice("tune", "jets", "--vary=jet.above=200,300", "--target-rate=1MHz", "--frame-rate=40MHz", "--out=jets", CPU)
    assert "window_sum" in (sluice.folder / "jets/tuned.yaml").read_text()
    towers = sluice.write("towers.npy", np.full((1, 78, 64), 20, "uint16"))
    sluice("run", "jets", "--input", towers, "--output=found.jsonl", CPU)  # the folder `jets` does not hide it
    sluice("plot", "found.jsonl", "--input", towers, "--pipeline=jets")
    assert '"name":"phi","unit":"rad"' in (sluice.folder / "found.html").read_text()


def test_a_farm_takes_a_name(sluice, farm):
    assert farm("run", "jets", CPU).stdout == sluice("run", "jets", CPU).stdout != ""


def test_a_file_wins_over_the_name(sluice):
    shutil.copy(PIPELINES / "pulses.yaml", sluice.folder / "jets")
    assert sluice("run", "jets", CPU).stdout == sluice("run", "pulses", CPU).stdout
    assert "window_sum" in sluice("pipelines", "jets").stdout


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["run", "fbr"], "No such file or directory; unknown ready-made pipeline 'fbr'; did you mean 'frb'?"),
        (["run", "frb.yaml"], "No such file or directory; for the ready-made one, give just 'frb'"),
        (["check", "mine.yaml"], "cannot read the pipeline: No such file or directory\n"),
        (["pipelines", "puls"], "did you mean 'pulses'?"),
    ],
)
def test_a_wrong_name_is_refused_with_a_hint(sluice, arguments, hint):
    assert hint in sluice(*arguments, status=2).stderr


def test_each_is_listed_with_its_purpose(sluice):
    rows = [line.split(maxsplit=1) for line in sluice("pipelines").stdout.split("\n\n")[0].splitlines()]
    assert [name for name, _ in rows] == NAMES
    assert dict(rows)["beams"] == "The burst search of frb.yaml on many beams, one for each rank"


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"milkyway"}))
def test_it_is_printed_as_it_is_since_it_names_no_file_to_read_or_write(sluice, name):
    """A relative path would be printed in full. An output's would lead into the installed folder."""
    assert sluice("pipelines", name).stdout == (PIPELINES / f"{name}.yaml").read_text()


def test_a_copy_still_finds_the_files_that_it_names(sluice):
    text = sluice("pipelines", "milkyway").stdout
    (folder,) = re.findall(r"path: (/.*/)milkyway/example.lua", text)
    assert text.replace(folder, "", 1) == (PIPELINES / "milkyway.yaml").read_text()
    assert sluice.run(text).stdout == sluice("run", "milkyway", CPU).stdout != ""


def test_outputs_that_are_typed_go_to_the_working_folder(sluice):
    sluice("run", "pulses", "--output=found.jsonl", "--set=source.truth=truth.jsonl", CPU)
    assert all((sluice.folder / name).stat().st_size for name in ("found.jsonl", "truth.jsonl"))

"""The CSV sink holds what JSON Lines do, and nothing that a spreadsheet would run."""

import csv
import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest
from checkpoints import wait_for_checkpoints
from jobs import STATEFUL, arithmetic_noise, series
from scan_reference import write_study
from support import EVERY_FRAME, parse_lines, wavedump_bytes
from tuning import Tuned

BOTH = [{"type": "csv", "path": "out.csv"}, {"type": "file", "path": "out.jsonl"}]


def rows_of(sluice, **dialect):
    return list(
        csv.reader(io.StringIO((sluice.folder / "out.csv").read_bytes().decode("utf-8"), newline=""), **dialect)
    )


def test_pandas_reads_what_it_does_from_json(sluice):
    wave = sluice.write("wave.dat", wavedump_bytes(arithmetic_noise(4000, 4).view("u2"), 5))
    axes = [{"name": "time", "step": 0.1, "unit": "s"}, {"name": "channel", "start": -2}]
    source = {"type": "file", "path": wave, "axes": axes, "start_mjd": 60000}
    sluice.run({"source": source, "stages": STATEFUL, "sinks": BOTH})
    expected = pd.json_normalize(parse_lines((sluice.folder / "out.jsonl").read_text()))
    expected = expected.apply(
        lambda column: column.map(lambda cell: "|".join(cell) if isinstance(cell, list) else cell)
    )
    table = pd.read_csv(sluice.folder / "out.csv", float_precision="round_trip").dropna(axis=1, how="all")
    assert expected["stage"].nunique() > 4
    pd.testing.assert_frame_equal(table, expected, check_like=True, check_exact=True)


def test_a_run_with_no_candidates_has_its_header(sluice):
    sluice.run({"source": sluice.source([0]), "stages": [EVERY_FRAME], "sinks": BOTH})
    assert (sluice.folder / "out.csv").read_text() == "stage,index.time,value,near_gap,event,timestamp,restarts\n"


def test_negative_and_infinite_numbers_stay_numbers(sluice):
    sluice.run({"source": sluice.source([-2.5, np.inf]), "stages": [EVERY_FRAME | {"above": -9}], "sinks": BOTH})
    assert pd.read_csv(sluice.folder / "out.csv")["value"].tolist() == [-2.5, np.inf]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("+1", "'+1"),
        ("-A1", "'-A1"),
        ("@SUM(A1,A2)", "'@SUM(A1,A2)"),
        ("\t@1", "'\t'@1"),
        ('a;"+1', "a;'\"+1"),
        ("a\r+1", "a\r'+1"),
        ("\uff1d1", "'\uff1d1"),
        ('a-b, "c"', 'a-b, "c"'),
    ],
)
def test_text_cannot_become_a_formula(sluice, name, cell):
    stages = [EVERY_FRAME | {"publish": False}, {"type": "menu", "lines": {name: {"of": "hit"}}}]
    sluice.run({"source": sluice.source([1]), "stages": stages, "sinks": BOTH})
    header, row = rows_of(sluice)
    assert row[header.index("lines")] == cell
    for delimiter in ",;\t":
        assert not any(re.match(r"\s*[-=+@]", cell) for row in rows_of(sluice, delimiter=delimiter) for cell in row)


def test_the_tables_of_a_sweep_are_guarded_and_keep_negative_levels(sluice):
    stages = [{"name": "hit", "type": "max_find", "above": 0}, {"type": "menu", "lines": {"+A1": {"of": "hit"}}}]
    tuned = Tuned(sluice, {"source": sluice.source([1, 2]), "stages": stages}, "--vary=hit.above=-3,-2")
    assert [(row["hit.above"], row["line"]) for row in tuned.table("overlaps.csv")] == [("-3", "'+A1")]


def test_names_of_stages_and_places_are_guarded_too(sluice):
    study = write_study(sluice)
    for path in sluice.folder.rglob("*"):
        if path.suffix in (".cas", ".geo", ".pop"):
            path.write_text(re.sub(r"(?m)^a\b", "=A1", path.read_text()))
    stages = [{"name": "@µ", "type": "scan", "replicates": 9}]
    sluice.run({"source": {"type": "file", "path": study}, "stages": stages, "sinks": BOTH})
    found = dict(zip(*rows_of(sluice)[:2], strict=True))
    assert (found["stage"], found["centre"], found["members"]) == ("'@µ", "'=A1", '["=A1"]')
    assert (sluice.folder / "out.csv").read_bytes().startswith(b"stage,")


def test_a_killed_job_on_gzipped_data_resumes_to_the_same_table(sluice):
    pipeline, table = series(sluice) | {"sinks": BOTH}, sluice.folder / "out.csv"
    sluice.run(pipeline)
    whole = table.read_text()
    sluice.write("samples.npy", gzip.compress((sluice.folder / "samples.npy").read_bytes()))
    checkpointed = ["--checkpoint", "job.ck", "--checkpoint-every", "1ms"]
    process = sluice.start(pipeline, *checkpointed)
    wait_for_checkpoints(sluice, process, 2)
    process.popen.kill()
    process.popen.wait()
    assert sluice.run(pipeline, *checkpointed).report["resumed_at"] > 0
    assert table.read_text() == whole


def test_a_file_sink_stays_json_lines_and_says_so(sluice):
    sinks = [{"type": "file", "path": "out.CSV"}]
    result = sluice.run({"source": sluice.source([1]), "stages": [EVERY_FRAME], "sinks": sinks})
    assert parse_lines((sluice.folder / "out.CSV").read_text())[0]["value"] == 1
    assert "give the sink the type 'csv'" in result.stderr


def test_an_output_that_is_named_csv_is_csv(sluice):
    pipeline = {"source": sluice.source([0, 7]), "stages": [{"name": "hit", "type": "max_find", "above": 0}]}
    assert "warning" not in sluice.run(pipeline, "--output", "hits.CSV").stderr
    header, row = (sluice.folder / "hits.CSV").read_text().splitlines()
    assert header.startswith("stage,index.time,value,")
    assert row.startswith("hit,1,7,")

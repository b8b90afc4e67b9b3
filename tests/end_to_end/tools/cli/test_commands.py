"""Usage, `check`, `stages`, `info` and `diff`."""

import re

import numpy as np
import pytest
from support import EVERY_FRAME, PIPELINES, ROOT, wavedump_bytes

A = '{"stage":"jet","index":{"time":1},"value":8}\n'
B = '{"stage":"jet","index":{"time":2},"value":9.5}\n'


def table_rows(text):
    """Each row's cells, by its first."""
    rows = [re.split(r" {2,}", line) for line in text.splitlines()]
    return {row[0]: row[1:] for row in rows}


def test_help_and_version(sluice):
    commands = re.findall(r"^  (\w+) ", sluice("--help").stdout, re.MULTILINE)
    assert set(commands) >= {"run", "check", "stages", "info", "convert", "listen", "diff"}
    assert re.match(r"sluice \d+\.\d+", sluice("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage"),
        (["chek"], "did you mean 'check'"),
        (["run"], "PIPELINE is required"),
        (["run", PIPELINES / "jets.yaml", "--fast"], "--fast"),
        (["run", PIPELINES / "jets.yaml", "--device", "gup"], "unknown value 'gup'"),
        (["stages", "peak"], "did you mean 'peaks'"),
        (["listen", "localhost:5555"], "is not an address"),
        (["diff", "absent", "absent"], "absent: error: it cannot be read"),
    ],
)
def test_bad_usage(sluice, arguments, cause):
    result = sluice(*arguments, status=2)
    assert cause in result.stderr
    assert result.stdout == ""


def test_missing_gpu_is_refused_unless_the_choice_is_auto(sluice, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    pipeline = {"source": {"type": "simulate", "frames": 1, "rate": 1000}, "stages": [EVERY_FRAME]}
    for wanted in ("gpu", "hybrid"):
        assert "needs a GPU" in sluice.run(pipeline, device=wanted, status=2).stderr
    result = sluice.run(pipeline, device="auto")
    assert result.report["device"] == "cpu"
    assert "auto: no GPU" in result.stderr


def test_check_shows_the_plan_and_touches_nothing(sluice, network):
    pipeline = {
        "source": sluice.source(np.zeros((50, 8, 6), np.uint16)),
        "stages": [
            {"name": "sums", "type": "window_sum", "size": {"time": 5, "row": 3}, "budget": "40us"},
            EVERY_FRAME,
        ],
        "sinks": [{"type": "file", "path": "out"}, {"type": "zmq", "bind": network.address()}],
    }
    rows = table_rows(sluice("check", sluice.pipeline_file(pipeline), "--device", "cpu").stdout)
    assert rows["source"][:2] == ["npy", "uint16 [time, row 8, column 6]"]
    assert rows["sums"][2].endswith("[time, row 6, column 6]")
    assert rows["sums"][3:6] == ["cpu", "2 frames", "40 us"]
    assert rows["hit"][:2] == ["max_find", "sums"]
    assert "on the host" in rows["memory"][0]
    assert not (sluice.folder / "out").exists()
    assert list(network.folder.iterdir()) == []


def test_stages(sluice):
    overview = sluice("stages").stdout
    for name in ("window_sum", "max_find", "local_max", "threshold", "peaks", "simulate", "file", "zmq"):
        assert re.search(rf"^{name} \(", overview, re.MULTILINE)
    threshold = sluice("stages", "threshold").stdout
    assert re.search(r"min_width \(.*default 1\)", threshold)
    assert "prominence" not in threshold


def test_reference_page_is_up_to_date(sluice):
    assert (ROOT / "docs/reference.md").read_text() == sluice("stages", "--markdown").stdout, "run `make docs`"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.npy",
            np.zeros((5, 3, 4), ">f4", order="F"),
            {"format": "npy", "sample type": "float32", "axis time": "5", "axis column": "4", "byte_order": "big"},
        ),
        ("a.csv", "a,b\n1,2\n", {"format": "text", "sample type": "int64", "axis channel": "2", "columns": "a, b"}),
        (
            "wave0.dat",
            wavedump_bytes(np.zeros((3, 10), "<u2")),
            {"format": "wavedump", "axis time": "3", "axis sample": "10", "board": "31", "channel": "2"},
        ),
    ],
    ids=["npy", "text", "wavedump"],
)
def test_info(sluice, name, content, expected):
    rows = table_rows(sluice("info", sluice.write(name, content)).stdout)
    assert {key: rows[key][0] for key in expected} == expected


@pytest.mark.parametrize(
    "twin",
    [
        pytest.param(A + B, id="same"),
        pytest.param(B + A, id="line order"),
        pytest.param('{"value": 8.0, "index": {"time": 1}, "stage": "jet"}\n' + B, id="key order and spelling"),
        pytest.param(A.replace("8}", '8,"seq":0}') + B, id="seq"),
        pytest.param("\ufeff" + (A + "\n" + B).replace("\n", "\r\n").rstrip(), id="windows"),
    ],
)
def test_diff_of_the_same_candidates(sluice, twin):
    assert (
        sluice("diff", sluice.write("a", A + B), sluice.write("b", twin)).stdout == "both hold the same 2 candidates\n"
    )


def test_diff_says_which_differ(sluice):
    changed = B.replace("9.5", "9.500000000000002")
    output = sluice("diff", sluice.write("a", A + B), sluice.write("b", changed + A + A), status=1).stdout
    assert re.findall(r"^(\w:\d): (.*\n)", output, re.MULTILINE) == [("a:2", B), ("b:1", changed), ("b:3", A)]


def test_a_tolerance_holds_in_lists(sluice):
    files = [sluice.write(name, f'{{"stage":"m","sums":[2,{last}]}}\n') for name, last in (("a", 9.5), ("b", 9.5005))]
    sluice("diff", *files, "--tolerance", 1e-4)
    sluice("diff", *files, "--tolerance", 1e-5, status=1)


def test_diff_within_a_tolerance(sluice):
    def status_for(line, tolerance, status):
        sluice("diff", "a", sluice.write("b", line + A.replace("8", "8.0001")), "--tolerance", tolerance, status=status)

    burst = '{"stage":"b","index":{"time":90000},"coord":{"time":9.0},"value":9.5,"width":90000,"mjd":60000.5}\n'
    sluice.write("a", A + burst)
    status_for(burst.replace("9.5", "9.5005"), 1e-4, 0)
    status_for(burst.replace("9.5", "9.5005"), 2e-5, 1)
    status_for(burst, 0, 1)
    for exact, near in [("90000}", "90001}"), ("9.0}", "9.0001}"), ("90000,", "90001,"), (".5}", ".6}")]:
        status_for(burst.replace(exact, near), 1e-4, 1)
    for wrong in (-1, 1, "nan"):
        status_for(burst, wrong, 2)


@pytest.mark.parametrize(("value", "other"), [(2**53, 2**53 + 1), (2**70, 2**70 + 1), ("1e999", "-1e999")])
def test_diff_compares_huge_numbers_exactly(sluice, value, other):
    first, second = (sluice.write(name, A.replace("8", str(n))) for name, n in (("a", value), ("b", other)))
    assert "the same 1 candidate" in sluice("diff", first, first).stdout
    assert "only in b" in sluice("diff", first, second, status=1).stdout


@pytest.mark.parametrize("line", [B[:20], "[1]", "hello", '{"a":' * 100000], ids=["cut", "list", "word", "deep"])
def test_diff_names_a_line_that_is_no_candidate(sluice, line):
    assert sluice("diff", sluice.write("a", A), sluice.write("b", A + line), status=2).stderr.startswith("b:2: error:")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["run", "jets", "--ouput", "x"], "did you mean '--output'"),
        (
            ["run", "jets", "towers.npy"],
            "'towers.npy' was not expected. A value with spaces needs quotes, and each data",
        ),
        (["info", "a.npy", "--set", "sample_rate=1", "kHz"], "'kHz' was not expected"),
        (["--versoin"], "'--version'"),
        (["run", "towers.npy"], "Data goes after --input"),
        (["run", "jets", "--set", "dtype=int16"], "source.dtype=int16"),
        (["run", "jets", "--set", r'source.path="C:\\data\q"'], "a backslash stands for itself"),
        (["run", "jets", "--input", "two.npz"], "--set source.dataset=first"),
    ],
)
def test_a_slip_on_the_command_line_gets_advice(sluice, arguments, advice):
    sluice.write("towers.npy", np.zeros((2, 78, 64), "uint16"))
    np.savez(sluice.folder / "two.npz", first=[1], second=[2])
    assert advice in sluice(*arguments, status=2).stderr


@pytest.mark.parametrize(("rank", "count", "warns"), [(0, 4, True), (1, 4, False), (0, 1, False)])
def test_the_first_of_several_launched_copies_points_to_the_farm(sluice, monkeypatch, rank, count, warns):
    monkeypatch.setenv("SLURM_PROCID", str(rank))
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", str(count))
    assert ("sluice-farm" in sluice("run", "jets", "--device=cpu", "--set=source.frames=1").stderr) == warns


def test_convert_gives_no_numpy_file_the_name_of_a_table(sluice):
    result = sluice("convert", sluice.write("a.txt", "1\n2\n"), "out.csv", status=2)
    assert "name a .npy file" in result.stderr
    assert not (sluice.folder / "out.csv").exists()

"""--input, --output and --set, and where paths are relative to."""

import numpy as np
import pytest
from support import EVERY_FRAME, parse_lines, times


def test_paths_are_relative_to_the_pipeline_and_options_to_the_working_folder(sluice):
    sluice.write("a.npy", np.array([0, 1]))
    sluice.write("nested/a.npy", np.array([1, 0]))
    text = "source: {type: file, path: a.npy}\nstages: [{type: max_find, above: 0}]\nsinks: [{type: file, path: out}]"
    pipeline = sluice.folder / sluice.write("nested/p.yaml", text)
    sluice.run(pipeline)
    sluice.run(pipeline, "--input", "a.npy", "--output", "out")
    assert times(parse_lines((sluice.folder / "nested/out").read_text())) == [0]
    assert times(parse_lines((sluice.folder / "out").read_text())) == [1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.raw", np.array([[4, 0], [0, 5]], "<i2").tobytes()),
        ("a.npy", np.array([[4.0, 0], [0, 5]])),
        ("a.csv", "4 0\n0 5\n"),
    ],
    ids=["raw", "npy", "csv"],
)
def test_trial_on_a_file_keeps_the_labels_and_opens_no_socket(sluice, network, name, content):
    pipeline = {
        "source": {
            "type": "zmq",
            "bind": network.address(),
            "dtype": "int16",
            "shape": [2],
            "axes": ["time", "arm"],
            "scale": {"factor": 0.5, "unit": "mV"},
        },
        "stages": [{"type": "max_find", "above": "2 mV"}],
        "sinks": [
            {"type": "zmq", "bind": network.address(), "wait_for_subscribers": 1},
            {"type": "file", "path": "live"},
        ],
    }
    result = sluice.run(pipeline, "--input", sluice.write(name, content), "--output", "-")
    assert result.candidates == [{"stage": "max_find", "index": {"time": 1, "arm": 1}, "value": 5}]
    assert [sink["destination"] for sink in result.report["sinks"]] == ["-"]
    assert not (sluice.folder / "live").exists()


def test_input_keeps_columns_and_dataset_where_they_apply(sluice):
    pipeline = {"source": {"type": "file", "path": "absent", "columns": "b", "dataset": "b"}, "stages": [EVERY_FRAME]}
    np.savez(sluice.folder / "a.npz", a=[1, 0], b=[0, 1])
    for name in ("a.npz", sluice.write("a.csv", "a,b\n1,0\n0,1\n"), sluice.write("a.npy", np.array([0, 1]))):
        assert times(sluice.run(pipeline, "--input", name).candidates) == [1]


def test_axes_that_do_not_fit_the_input_are_left_out_with_a_warning(sluice):
    pipeline = {"source": {"type": "simulate", "shape": [4], "axes": ["time", "sample"]}, "stages": [EVERY_FRAME]}
    result = sluice.run(pipeline, "--input", sluice.write("a.npy", np.array([0, 1])))
    assert result.candidates[0]["index"] == {"time": 1}
    assert "the names are not used" in result.stderr


@pytest.mark.parametrize(
    ("settings", "values"),
    [
        ([], [6, 12]),
        (["max_find.above=6"], [12]),
        (["max_find.above=100", "max_find.above=0"], [3, 6, 12]),
        (["max_find.above=null"], [3, 6, 12]),
        (["sums.size.time=3"], [7, 14]),
        (["sums.size={time: 4}"], [15]),
        (["source.scale={factor: 2, unit: V}", "max_find.above=12 V"], [12]),
    ],
)
def test_set(sluice, settings, values):
    stages = [{"name": "sums", "type": "window_sum", "size": {"time": 2}}, {"type": "max_find", "above": 3}]
    result = sluice.run({"source": sluice.source([1, 2, 4, 8]), "stages": stages}, *(f"--set={s}" for s in settings))
    assert [c["value"] for c in result.candidates] == values


def test_options_beat_the_run_section(sluice):
    pipeline = {"source": sluice.source(np.ones(12)), "stages": [EVERY_FRAME], "run": {"block": 2, "device": "gpu"}}
    blocks = [sluice.run(pipeline, *options).report["block"] for options in ([], ["--set=run.block=3"], ["--block=4"])]
    assert blocks == [2, 3, 4]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--set=hti.above=1", "did you mean 'hit'"),
        ("--set=hit.abov=1", "did you mean 'above'"),
        ("--set=hit.above=high", "expected a number, found 'high'"),
        ("--set=hit.above=[1", "not valid YAML"),
        ("--set=hit.above.x=1", "cannot set 'x'"),
        ("--set=above=1", "expected NAME.KEY=VALUE"),
        ("--set=hit.above", "expected NAME.KEY=VALUE"),
        ("--block=0", "1 or more"),
    ],
)
def test_mistaken_option_is_named(sluice, option, cause):
    message = sluice.refusal({"source": sluice.source([1]), "stages": [EVERY_FRAME]}, option)
    assert message.startswith(option.split("=")[0])
    assert cause in message

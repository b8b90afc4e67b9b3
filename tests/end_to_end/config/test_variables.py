"""${rank} and environment variables in a pipeline, as one process sees them."""

import os

import numpy as np
import pytest

SET = os.environ | {"BEAM": "north: 1, [a]", "EMPTY": "", "AGAIN": "${BEAM}"}


def axis_named(sluice, typed, status=0):
    sluice.write("a.npy", np.ones((1, 2)))
    text = f"# ${{UNSET}}\nsource: {{type: file, path: a.npy, axes: [time, {typed}]}}\nstages: [{{type: max_find}}]"
    result = sluice.run(text, env=SET, status=status)
    return list(result.candidates[0]["index"])[1] if status == 0 else result.stderr


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("a${rank}of${ranks}", "a0of1"),
        ("'a${rank+5000}'", "a5000"),
        ("a${rank+7:03}", "a007"),
        ("${BEAM}", "north: 1, [a]"),
        ("a${EMPTY}", "a"),
        ("${EMPTY:-b}${UNSET:-c}", "bc"),
        ('"${UNSET:-two words}"', "two words"),
        ("${AGAIN}", "${BEAM}"),
        ("a$${rank}$b", "a${rank}$b"),
    ],
)
def test_values(sluice, typed, meant):
    assert axis_named(sluice, typed) == meant


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("${UNSET}", "the environment variable UNSET is not set"),
        ("${rank*2}", "'${rank*2}' is none of"),
        ("${rank:0999}", "is none of"),
        ("${}", "is none of"),
        ("'${rank'", "is never closed"),
    ],
)
def test_mistakes(sluice, typed, cause):
    message = axis_named(sluice, typed, status=2)
    assert message.startswith("pipeline.yaml:2: ")
    assert cause in message


def test_a_tuned_pipeline_keeps_its_variables_and_comments(sluice):
    sluice.write("a.npy", np.arange(9))
    text = "source: {type: file, path: a.npy}  # kept\nstages: [{type: max_find, above: 1, count: ${COUNT:-1}}]\n"
    sluice("tune", sluice.write("p.yaml", text), "--vary=max_find.above=5", "--out=.", "--device=cpu")
    tuned = (sluice.folder / "tuned.yaml").read_text()
    assert "# kept" in tuned
    assert "above: 5, count: ${COUNT:-1}" in tuned

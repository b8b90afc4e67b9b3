"""Letter case and stray spaces change nothing in a pipeline, except in names and units."""

import pytest
from tuning import Tuned

CLEAN = """\
source:
  type: simulate
  frames: 2000
  dtype: int16
  shape: [4]
  axes: [{name: time, step: 10, unit: us}, {name: Eta, wrap: true}]
  scale: {factor: 2, unit: mV}
stages:
  - {type: window_sum, size: {Eta: 2, time: 50us}}
  - {name: Dips, type: peaks, polarity: negative, height: -4 mV}
  - {type: menu, lines: {Both: {all: [{of: Dips}, {of: Dips, count: 2}], prescale: 2}}}
  - {type: max_find, input: source, span: all}
run:
  on_miss: count
"""
UNTIDY = """\
Source:
  TYPE: Simulate   # the same
  Frames : 2e3
  dtype: INT16
  Shape: [ 4 ]
  Axes: [{Name: time, STEP: 1_0, Unit: us}, {name: Eta, Wrap: TRUE}]
  Scale: {Factor: 2, Unit: mV}

STAGES:
  - {Type: Window_Sum, Size: {Eta: 2, time: 50\u00a0µs}}
  - {Name: Dips, type: PEAKS, Polarity: Negative, Height: " -4  mV "}
  - {type: Menu, Lines: {Both: {ALL: [{Of: Dips}, {of: Dips, Count: 2}], Prescale: 2}}}
  - {type: max_find, Input: source, span: All}
Run:
  On_Miss: Count
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", "cp1252"])
def test_an_untidy_pipeline_gives_the_same_candidates(sluice, encoding):
    text = UNTIDY.replace("\u00a0", " ") if encoding == "cp1252" else UNTIDY
    clean = sluice.run(CLEAN)
    assert sluice.run(text.encode(encoding)).stdout == clean.stdout
    assert {one["stage"] for one in clean.candidates} == {"Dips", "menu", "max_find"}


def test_overrides_meet_keys_of_any_case(sluice):
    expected = sluice.run(CLEAN.replace("factor: 2", "factor: 1").replace("-4 mV", "-5 mV")).stdout
    assert sluice.run(UNTIDY, "--set=source.scale.factor=1", "--set=Dips.HEIGHT=-5 mV").stdout == expected


def test_tuning_edits_such_a_file_in_place(sluice):
    tuned = Tuned(sluice, UNTIDY.encode("utf-16"), "--vary=Dips.Height=-90,-3", "--target-rate=1e9")
    (edited,) = tuned.folder.glob("*.yaml")
    assert "   # the same" in edited.read_text()
    assert "Height: -3}" in edited.read_text()


@pytest.mark.parametrize("option", ["--set", "--vary"])
def test_tuning_takes_its_own_settings_in_any_case(sluice, option):
    source = {"type": "simulate", "dtype": "int16", "noise": 20, "frames": 2000}
    pipeline = {"source": source, "stages": [{"name": "x", "type": "peaks", "polarity": "positive", "height": -10}]}
    dips = "x.polarity=Negative"
    counts = [len(sluice.run(pipeline, "--set", dips, f"--set=x.height={level}").candidates) for level in (-40, -20)]
    assert 0 < counts[0] < counts[1]
    tuned = Tuned(sluice, pipeline, option, dips, "--vary=x.height=-40,-20", "--count=candidates")
    assert tuned.column("background_pass") == counts


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("-4 mV", "-4 mv", "'mv'"),
        ("50us", "50US", "'US'"),
        ("frames: 2000", "frames: 2000\n  Frames: 3", "'frames' is repeated in another letter case"),
        ("factor: 2", "factor: 2,5", "the comma before '5' ends a value"),
        ("frames: 2000", "frames: 2,000", "no comma, found '2,000'"),
        ("source:\n", "```yaml\nsource:\n", "remove the ``` lines"),
    ],
)
def test_what_would_be_a_guess_is_refused(sluice, old, new, cause):
    assert cause in sluice.refusal(CLEAN.replace(old, new))


def test_case_still_tells_milli_from_mega(sluice):
    assert not any(one["stage"] == "Dips" for one in sluice.run(CLEAN.replace("-4 mV", "-4 MV")).candidates)


def test_utf16_with_no_mark_is_named(sluice):
    assert "UTF-16 with no byte-order mark" in sluice.refusal(CLEAN.encode("utf-16-le"))

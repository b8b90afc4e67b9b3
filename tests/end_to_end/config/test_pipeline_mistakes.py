"""A mistake is found before the run, with its file, line and cause."""

import re

import pytest

SOURCE = "source: {type: simulate, frames: 20, noise: 0, baseline: 9, shape: [4], axes: [time, eta]}\n"
GOOD = "# a comment\n" + SOURCE + "stages:\n  - type: max_find\n    above: 1\n"


def mistakes_in(sluice, text):
    """Pairs of line number and cause."""
    lines = sluice.refusal(text).splitlines()
    matches = [re.fullmatch(r"pipeline\.yaml:(\d+): error: (.+)", line) for line in lines]
    assert all(matches), lines
    return [(int(match[1]), match[2]) for match in matches]


def assert_mistakes(sluice, text, expected):
    found = mistakes_in(sluice, text)
    assert [line for line, _ in found] == [line for line, _ in expected], found
    for (_, message), (_, cause) in zip(found, expected, strict=True):
        assert cause in message


def test_all_mistakes_are_reported_at_once(sluice):
    text = SOURCE + (
        "stages:\n"
        "  - {name: a, type: window_sum, size: {eat: 3}}\n"
        "  - {name: b, type: window_sum, input: source, size: {eta: 5}}\n"
        "  - {name: c, type: maxfind}\n"
        "  - {name: d, type: max_find, input: source, abov: 3}\n"
        "  - {name: e, type: max_find, input: sorce, count: many}\n"
        "sinks:\n"
        "  - {type: zmq, bind: 5555}\n"
        "run:\n"
        "  on_miss: shedd\n"
        "  block: 1\n"
        "  block: 2\n"
        "sink: []\n"
    )
    assert_mistakes(
        sluice,
        text,
        [
            (3, "did you mean 'eta'"),
            (4, "a window of 5 is larger than axis 'eta'"),
            (5, "did you mean 'max_find'"),
            (6, "did you mean 'above'"),
            (7, "count: expected a whole number"),
            (7, "did you mean 'source'"),
            (9, "is not an address"),
            (11, "did you mean 'shed'"),
            (13, "first given on line 12"),
            (14, "did you mean 'sinks'"),
        ],
    )
    assert sluice("check", "pipeline.yaml", status=2).stderr == sluice.refusal(text)


@pytest.mark.parametrize(
    ("stages", "cause"),
    [
        ("{name: a, type: window_sum, size: {eta: 1}, input: b}, {name: b, type: window_sum, size: {eta: 1}}", "cycle"),
        ("{name: a, type: window_sum, size: {eta: 1}, input: a}", "cycle"),
        ("{type: max_find}, {type: local_max}", "gives candidates and not a stream"),
        ("{type: max_find}, {type: max_find, input: source}", "also named 'max_find'"),
        ("{name: _status, type: max_find}", "reserved"),
        ("{above: 3}", "has no 'type'"),
        ("max_find", "expected a stage"),
        ("{type: window_sum}", "size: this key is required"),
        ("{type: window_sum, size: 5}", "expected a map"),
        ("{type: window_sum, size: {eta: 0}}", "1 or more"),
        ("{type: window_sum, size: {time: 21}}", "larger than axis 'time'"),
        ("{type: threshold}", "requires 'above'"),
        ("{type: threshold, above: 1, below: 0}", "not both"),
        ("{type: threshold, above: 1, release: 2}", "cannot be over 'above'"),
        ("{type: threshold, above: [1, 2]}", "2 levels are listed, and the stream has 4 channels"),
        ("{type: peaks, prominence: 1}", "need 'wlen'"),
        ("{type: max_find, budget: 40}", "with its unit"),
    ],
)
def test_mistaken_stages(sluice, stages, cause):
    assert_mistakes(sluice, f"{SOURCE}stages: [{stages}]\n", [(2, cause)])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("axes: [time]", "1 axes are named, and the data has 2"),
        ("axes: [event, eta]", "the first axis is always 'time'"),
        ("axes: [time, time]", "two axes are named 'time'"),
        ("axes: [{name: time, wrap: true}, eta]", "time is endless"),
        ("axes: [time, {name: eta, warp: true}]", "did you mean 'wrap'"),
        ("axes: [time, {name: eta, step: 0}]", "step cannot be 0"),
        ("axes: [time, {name: eta, values: [1, 2]}]", "4 positions, and 2 values"),
        ("scale: {factor: 0, unit: V}", "must be over 0"),
    ],
)
def test_mistaken_labels(sluice, labels, cause):
    assert_mistakes(sluice, f"source:\n  type: simulate\n  frames: 1\n  shape: [4]\n  {labels}\n", [(5, cause)])


def alias_bomb():
    levels = [f"&a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 10)}]" for n in range(9)]
    return f"run: [{', '.join(levels)}]\n"


# yaml-cpp by itself accepts or misreads most of these.
YAML_TRAPS = {
    "repeated key": (GOOD + "    above: 2\n", 6, "duplicate key"),
    "second document": (GOOD + "---\nrun: {block: 1}\n", 7, "one document"),
    "text after a flow map": ("{" + SOURCE + "}\nrun: {block: 1}\n", 3, "one document"),
    "unclosed quote": (GOOD + '    name: "jet\nrun: {block: 1}\n', 6, "never closed"),
    "unclosed quote with an escaped one": (GOOD + '    name: "j\\"et\nrun: {block: 1}\n', 6, "never closed"),
    "lone comma": (",", 1, "expected a pipeline"),
    "empty file": ("", 1, "expected a pipeline"),
    "no space after the colon": ("source:1", 1, "expected a pipeline"),
    "no source": ("stages: []", 1, "has no 'source'"),
    "hexadecimal": (GOOD + "    count: 0x10\n", 6, "found '0x10'"),
    "fraction": (GOOD + "    count: 1.5\n", 6, "whole number"),
    "negative count": (GOOD + "run: {block: -1}\n", 6, "found '-1'"),
    "overflow": (GOOD + "run: {block: 99999999999999999999}\n", 6, "whole number"),
    "empty value": (GOOD + "    name:\n", 6, "found nothing"),
    "nan": (GOOD.replace("above: 1", "above: .nan"), 5, "expected a number"),
    "infinity": (GOOD.replace("above: 1", "above: .inf"), 5, "expected a number"),
    "decimal comma": (GOOD.replace("above: 1", "above: 1,5"), 5, "expected a number"),
    "number for a flag": (GOOD + "    publish: 1\n", 6, "true or false"),
    "merge key": (GOOD + "    <<: {count: 2}\n", 6, "unknown key '<<'"),
    "NUL": (GOOD + "    name: j\0et\n", 6, "NUL byte"),
    "tab": (GOOD + "run:\n\tblock: 1\n", 7, "spaces, not tabs"),
    "no-break space": (GOOD.replace("type: max", "type:\u00a0max"), 5, "no-break space"),
    "deep nesting": (GOOD + "run: " + "[" * 600 + "]" * 600, 6, "nested"),
    "cyclic alias": (GOOD + "run: &a [*a]\n", 6, "contains it"),
    "alias bomb": (GOOD + alias_bomb(), 6, "million values"),
}


@pytest.mark.parametrize("trap", YAML_TRAPS)
def test_yaml_trap_is_refused(sluice, trap):
    text, line, cause = YAML_TRAPS[trap]
    assert_mistakes(sluice, text, [(line, cause)])


@pytest.mark.parametrize(
    ("typed", "frames"), [("010", 10), ("08", 8), ('"5"', 5), ("1e2", 100), ("1_000", 1000), ("3.0", 3)]
)
def test_whole_numbers_are_decimal(sluice, typed, frames):
    assert len(sluice.run(GOOD.replace("frames: 20", f"frames: {typed}")).candidates) == frames


def test_tiny_level_is_not_zero(sluice):
    assert (
        len(sluice.run(GOOD.replace("baseline: 9", "baseline: 0").replace("above: 1", "above: -1e-50")).candidates)
        == 20
    )


def test_words_that_yaml_takes_for_flags_are_names(sluice):
    assert sluice.run(GOOD + "    name: no\n    publish: yes\n").candidates[0]["stage"] == "no"


def test_invalid_utf8_never_reaches_the_output(sluice):
    sluice.run(GOOD.encode() + b"    name: j\xe9t\n", "--output", "out")
    assert '"j\ufffdt"' in (sluice.folder / "out").read_bytes().decode()


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(GOOD.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(GOOD.encode("utf-16"), id="UTF-16"),
        pytest.param(GOOD.replace("\n", "\r\n"), id="CR LF"),
        pytest.param(GOOD.replace("\n", "\r"), id="CR"),
        pytest.param(f"---\n{GOOD}...\n", id="document marks"),
        pytest.param(GOOD.replace("frames: 20", "frames: &n 20") + "run: {block: *n}\n", id="alias"),
    ],
)
def test_ways_to_save_a_pipeline(sluice, content):
    assert len(sluice.run(content).candidates) == 20


def test_pipeline_that_cannot_be_read(sluice):
    assert "No such file" in sluice("run", "absent.yaml", status=2).stderr
    assert "Is a directory" in sluice("run", sluice.folder, status=2).stderr


def test_ring_that_cannot_fit_is_refused(sluice):
    source = {"type": "simulate", "dtype": "float32", "shape": [65536]}
    pipeline = {"source": source, "stages": [{"type": "max_find"}], "run": {"block": 16384, "slots": 65536}}
    assert re.search(r"need \d+ TiB of host memory", sluice.refusal(pipeline))


def test_a_wrong_source_hides_no_mistake_that_needs_no_data(sluice):
    message = sluice.refusal({"source": {"type": "file", "path": "absent.npy"}, "stages": [{"type": "threshold"}]})
    assert "absent.npy" in message
    assert "threshold requires 'above'" in message

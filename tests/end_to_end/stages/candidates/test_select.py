"""The select stage: what its conditions mean, and that candidates come through it whole."""

import json
import math
import re

import numpy as np
import pytest
from checkpoints import CHECKPOINTED, wait_for_checkpoints
from jobs import STATEFUL, arithmetic_noise, bursts, labelled, masked, series
from scan_reference import write_study
from sockets import Live
from support import EVERY_FRAME, PIPELINES, of_stage, times
from tuning import Tuned

AXES = [{"name": "time", "step": 0.1, "unit": "ms"}, {"name": "eta", "start": -0.3, "step": 0.1}, "layer"]
PULSE = {"name": "pulse", "type": "threshold", "above": 60, "hysteresis": 30}


def select(where, name="cut", **keys):
    return {"name": name, "type": "select", "where": where, **keys}


def nameless(candidates, stage):
    return [found | {"stage": None} for found in of_stage(candidates, stage)]


def towers(sluice):
    samples = np.random.default_rng(5).integers(0, 100, (60, 7, 3), dtype="int16")
    return sluice.source(samples, axes=AXES, scale={"factor": 0.25, "unit": "GeV"})


def assert_cuts(sluice, pipeline, stage, cuts):
    """Each condition passes just the candidates that its function does, which are some but not all."""
    stages = [select(where, f"cut{number}", input=stage) for number, where in enumerate(cuts)]
    result = sluice.run(pipeline | {"stages": [*pipeline["stages"], *stages]}).candidates
    offered = nameless(result, stage)
    for number, (where, passes) in enumerate(cuts.items()):
        expected = list(filter(passes, offered))
        assert 0 < len(expected) < len(offered), where
        assert nameless(result, f"cut{number}") == expected, where


def test_operators_mean_what_they_do_in_python(sluice):
    functions = vars(math) | {"true": True}
    conditions = [
        "value > 90 and eta < 0 or width >= 3",
        "not value > 90 and not (width == 1 or area > value + 70)",
        "70 < value <= 80 < area",
        "value - width * 2 - 3 > 80",
        "area / width / 2 >= 35.1",
        "-2 ** width < -4 and 2 ** -width ** 2 > 0",
        "(3 - value) % 7 == +2",
        "width in [2, 1 + 3] and start not in [0, 1]",
        "abs(eta) <= .2 and min(value, 80) < max(area - 9, 7_0)",
        "floor(sqrt(area)) == 9 or log(value) + log10(1e3) > exp(2) or sin(eta) * cos(eta) > 0.2",
        "(value > 80) + (width > 1) == true",
    ]
    cuts = {text: lambda found, text=text: eval(text, functions, found | found["coord"]) for text in conditions}
    assert_cuts(sluice, {"source": towers(sluice), "stages": [PULSE]}, "pulse", cuts)


def test_axes_and_units(sluice):
    cuts = {
        "value > 20 GeV": lambda found: found["value"] > 80,
        "22500MeV <= value": lambda found: found["value"] >= 90,
        "area - value > 2 * 10 GeV": lambda found: found["area"] - found["value"] > 80,
        "width >= 300 µs": lambda found: found["width"] >= 3,
        "time <= 0.0007 s": lambda found: found["index"]["time"] <= 7,
        "abs(time - 3 ms) < 250 us": lambda found: abs(found["index"]["time"] - 30) <= 2,
        "eta == 0 || coord.eta == 0.3": lambda found: found["index"]["eta"] in (3, 6),
        "!(index.layer == 1) && `index.eta` > 2": lambda found: (
            found["index"]["layer"] != 1 and found["index"]["eta"] > 2
        ),
    }
    assert_cuts(sluice, {"source": towers(sluice), "stages": [PULSE]}, "pulse", cuts)


def test_indices_are_those_of_the_source_after_a_window_has_trimmed_an_axis(sluice):
    stages = [{"type": "window_sum", "size": {"eta": 3}}, EVERY_FRAME]
    cuts = {"index.eta == 1": lambda found: found["index"]["eta"] == 1, "eta > 0": lambda f: f["coord"]["eta"] > 0}
    assert_cuts(sluice, {"source": towers(sluice), "stages": stages}, "hit", cuts)


def test_integers_of_64_bits_are_exact(sluice):
    source = sluice.source(2**63 - 1 - np.arange(9, dtype="int64"))
    cuts = {
        f"value == {2**63 - 3}": lambda found: found["value"] == 2**63 - 3,
        f"value - {2**63 - 9} > 4": lambda found: found["value"] > 2**63 - 5,
        "value % 2 == 1": lambda found: found["value"] % 2 == 1,
    }
    assert_cuts(sluice, {"source": source, "stages": [EVERY_FRAME]}, "hit", cuts)


def test_labels_and_marks(sluice):
    cuts = {"event % 3 == 0": lambda found: found["event"] % 3 == 0}
    assert_cuts(sluice, labelled(sluice), "peaks", cuts)
    cuts = {"near_gap": lambda found: "near_gap" in found, "width > 2": lambda found: found["width"] > 2}
    assert_cuts(sluice, masked(sluice), "hit", cuts)


def test_a_menus_lines(sluice):
    lines = {f"l{number}": {"above": 200} for number in range(100)} | {"4j": {"count": 4}, "high": {"above": 98}}
    cuts = {
        "high in lines": lambda found: "high" in found["lines"],
        "4j in lines and 'high' not in lines": lambda found: found["lines"] == ["4j"],
    }
    assert_cuts(sluice, {"source": towers(sluice), "stages": [PULSE, {"type": "menu", "lines": lines}]}, "menu", cuts)


def test_kinds_and_missing_fields(sluice):
    axes = [{"name": "time", "step": 0.0001024, "unit": "s"}]
    source = {"type": "simulate", "dtype": "float32", "complex": True, "shape": [], "axes": axes, "frames": 16384}
    search = {"name": "search", "type": "chirp_search", "chirp_limit": [0.01, 0.01]}
    cuts = {
        "kind == spike": lambda found: found["kind"] == "spike",
        "kind not in ['spike', triplet] and best": lambda found: found["kind"] not in ("spike", "triplet"),
        "has(snr)": lambda found: "snr" in found,
        "snr != -1": lambda found: "snr" in found,
        "not len_prof < 1000000": lambda found: "len_prof" not in found,
    }
    assert_cuts(sluice, {"source": source, "stages": [search]}, "search", cuts)


def with_selects(stages):
    """A select that passes everything stands in for each stage that gives candidates, under that stage's name."""
    made = []
    for stage in stages:
        if stage["type"] in ("drill", "window_sum", "integrate", "normalize", "clean", "dedisperse", "boxcar"):
            made.append(stage)
            continue
        name = stage.get("name", stage["type"])
        made.append(stage | {"name": f"all-{name}", "publish": False})
        made.append(select("true", name, publish=stage.get("publish", True)))
    return made


def vetoed(sluice):
    stages = [
        PULSE | {"above": 90},
        {"name": "pair", "type": "coincidence", "on": "start", "window": 4, "veto": 3, "fold": 1},
        {"name": "event", "type": "cluster", "input": "pulse"},
        {"type": "max_find", "by": "members", "span": 50, "count": 2},
        {"type": "menu", "lines": {"lone": {"all": [{"of": "pair"}, {"not": {"of": "event", "above": 98}}]}}},
    ]
    return {"source": sluice.source(arithmetic_noise(3000, 4)), "stages": stages}


@pytest.mark.parametrize("job", [series, vetoed, labelled, masked, bursts])
def test_later_stages_cannot_tell_that_it_is_there(sluice, device, job):
    pipeline = job(sluice)
    pipeline["stages"] = [stage for stage in pipeline["stages"] if stage["type"] != "drill"]
    expected = sluice.run(pipeline, device=device).stdout
    assert expected.count("\n") > 20
    for block in (3, 100, 5000):
        selected = pipeline | {"stages": with_selects(pipeline["stages"])}
        assert sluice.run(selected, "--block", block, device=device).stdout == expected


@pytest.mark.parametrize(
    ("name", "sink", "stage"),
    [("frb", "heimdall", "burst"), ("drift", "csv", "carrier"), ("drift", "turboseti", "carrier")],
)
def test_tables_get_whole_candidates(sluice, name, sink, stage):
    text = (PIPELINES / f"{name}.yaml").read_text().replace("dm_max: 1000", "dm_max: 400")
    sinks = f"\nsinks: [{{type: {sink}, path: out.txt}}]"
    sluice.run(text + sinks)
    expected = (sluice.folder / "out.txt").read_text()
    cut = f"  - {{name: all, \\1, publish: false}}\n  - {{name: {stage}, type: select, where: value > 12}}"
    selected, count = re.subn(f"  - {{name: {stage}, (.*)}}", cut, text)
    assert count == 1
    assert sluice.run(selected + sinks).report["candidates"] >= 1
    assert (sluice.folder / "out.txt").read_text() == expected


def test_a_scans_places_come_through_and_cannot_be_tested(sluice):
    source = {"type": "file", "path": write_study(sluice)}
    pipeline = {"source": source, "stages": [{"type": "scan", "replicates": 9}]}
    expected = sluice.run(pipeline).stdout
    assert '"members":["a"' in expected
    assert sluice.run(pipeline | {"stages": with_selects(pipeline["stages"])}).stdout == expected
    pipeline["stages"].append(select("members > 1"))
    assert "'members' is a list or a text" in sluice.refusal(pipeline)


def test_subscribers_get_it_under_its_own_name(sluice, network):
    address = network.address()
    pipeline = {"source": towers(sluice), "stages": [PULSE, select("value > 97")]}
    subscriber = network.subscriber(address, topics=["cut", "_status"])
    process = sluice.start(pipeline | {"sinks": [{"type": "zmq", "bind": address, "wait_for_subscribers": 1}]})
    subscriber.read_to_end()
    process.finish()
    expected = of_stage(sluice.run(pipeline).candidates, "cut")
    assert [found | {"seq": 0} for found in subscriber.candidates] == [found | {"seq": 0} for found in expected] != []


def test_a_dump_reaches_as_far_as_for_its_input(sluice):
    def extents(stages, folder):
        sinks = [{"type": "dump", "folder": folder}]
        sluice.run({"source": sluice.source(arithmetic_noise(2000, 1)), "stages": stages, "sinks": sinks})
        found = (json.loads(path.read_text()) for path in (sluice.folder / folder).glob("*.json"))
        return sorted((dump["first"], dump["frames"]) for dump in found)

    stages = [{"type": "boxcar", "max_width": 8}, {"type": "max_find", "span": 400}]
    assert extents(with_selects(stages), "selected") == extents(stages, "plain") != []


def test_a_killed_job_resumes(sluice):
    pipeline = series(sluice)
    expected = sluice.run(pipeline).stdout
    pipeline["stages"] = with_selects(pipeline["stages"])
    process = sluice.start(pipeline, *CHECKPOINTED)
    wait_for_checkpoints(sluice, process, 2)
    process.popen.kill()
    process.popen.wait()
    assert sluice.run(pipeline, *CHECKPOINTED).report["resumed_at"] > 0
    assert (sluice.folder / "out.jsonl").read_text() == expected


def test_a_farm_that_shares_a_file(sluice, farm):
    pipeline = {"source": sluice.source(arithmetic_noise(4000, 4)), "farm": {"range": 300}}
    expected = sluice.run(pipeline | {"stages": STATEFUL}).stdout
    assert farm.run(pipeline | {"stages": with_selects(STATEFUL)}).stdout == expected


@pytest.mark.parametrize("is_on_ranks", [True, False])
def test_a_farm_whose_ranks_have_their_own_inputs(sluice, farm, is_on_ranks):
    samples = np.random.default_rng(1).integers(0, 65, (2, 3000), dtype="int16")
    for rank, own in enumerate(samples):
        sluice.write(f"beam{rank}.npy", own)
    stages = [PULSE, select("width > 1"), {"name": "pair", "type": "coincidence", "window": 3, "on": "start"}]
    stacked = sluice.run({"source": sluice.source(samples.T), "stages": stages}).candidates
    split = 2 if is_on_ranks else 1
    pipeline = {"source": {"type": "file", "path": "beam${rank}.npy"}, "stages": stages[:split]}
    pipeline["farm"] = {"axis": "channel", "stages": stages[split:]}
    result = farm.run(pipeline, "--block=7").candidates
    for name in ("cut", "pair"):
        assert of_stage(result, name) == of_stage(stacked, name) != []


def test_a_change_holds_from_its_frame(sluice, network):
    stages = [EVERY_FRAME | {"publish": False}, select("value > level", constants={"level": 2})]
    live, samples = Live(sluice, network, stages), np.arange(1, 5, dtype="int16")
    live.process_all(samples)
    assert "column 1" in live.refusal("set", settings=["cut.where=valu > 1"])
    assert live.ask("set", settings=["cut.constants.level=3"])["frame"] == 4
    live.process_all(samples)
    assert live.ask("set", settings=["cut.where=value < level"])["frame"] == 8
    live.process_all(samples)
    assert times(live.finish().candidates) == [2, 3, 7, 8, 9]


def test_constants_and_conditions_can_be_tuned(sluice):
    stages = [EVERY_FRAME | {"publish": False}, select("value > level", constants={"level": 2})]
    pipeline = {"source": sluice.source(np.arange(1, 11)), "stages": stages}
    assert Tuned(sluice, pipeline, "--vary", "cut.constants.level=3:7:2").column("background_pass") == [7, 5, 3]
    assert Tuned(sluice, pipeline, "--vary", "cut.where=value < level,value > 9").column("background_pass") == [1, 1]
    assert Tuned(sluice, pipeline, "--vary", "hit.above=1,6").column("background_pass") == [8, 4]


@pytest.mark.parametrize(
    ("where", "place", "cause"),
    [
        ("value > 8 and etta > 0", "column 15", "unknown name 'etta'; did you mean 'eta'?"),
        ("time > 1 µs and valu > 1 GeV", "column 17", "did you mean 'value'?"),
        ("snr > 8", "column 1", "that is its 'value'"),
        ("value in (1, 2)", "column 12", "as in 'x in [1, 2]'"),
        ("value >", "the end", "expected a number, a name or '('"),
        ("(value > 1", "the end", "expected an operator or ')'"),
        ("value = 1", "column 7", "write =="),
        ("value > 1 & width > 1", "column 11", "write 'and' or 'or'"),
        ("value ^ 2 > 1", "column 7", "write **"),
        ("value > 'high", "the end", "a closing quote"),
        ("value > 1e999", "column 9", "out of range"),
        ("value and width > 1", "column 1", "where a condition is needed"),
        ("sqr(value) > 1", "column 1", "did you mean 'sqrt'?"),
        ("min(value) > 1", "column 1", "min takes two arguments"),
        ("value > 3 ms", "column 9", "cannot convert 'ms' to 'GeV'"),
        ("start > 3 ms", "column 9", "'start' takes numbers with no unit"),
        ("value * area > 3 GeV", "column 16", "must be compared with a name in such a unit"),
        ("time + width > 3 ms", "column 16", "'time' and 'width' are in different units"),
        ("time + width > 3", "column 6", "'time' and 'width' are in different units"),
        ("layer == 1", "column 1", "write index.layer"),
        ("value in 3", "column 10", "expected a list"),
        ("value == 'high'", "column 10", "a text can only be compared"),
        pytest.param("(" * 5000 + "true", "column 33", "nesting", id="deep"),
        pytest.param("1+" * 5000 + "1 > 0", "column 1002", "over 500 operators", id="long"),
    ],
)
def test_a_mistake_is_shown_with_its_place(sluice, where, place, cause):
    pipeline = {"source": towers(sluice), "stages": [PULSE, select(where)]}
    message = sluice.refusal(json.dumps(pipeline, ensure_ascii=False))
    assert f"where: at {place} of " in message
    assert cause in message


def test_mistakes_in_names_of_lines_and_constants(sluice):
    def pipeline(where, **keys):
        menu = {"type": "menu", "lines": {"high": {"above": 98}}}
        return {"source": towers(sluice), "stages": [PULSE, menu, select(where, **keys)]}

    assert "did you mean 'high'?" in sluice.refusal(pipeline("hihg in lines"))
    assert "test it as in 'high' in lines" in sluice.refusal(pipeline("lines > 0"))
    assert "have a 'value' already" in sluice.refusal(pipeline("value > 0", constants={"value": 1}))
    assert "does not use the constant 'level'" in sluice.run(pipeline("value > 0", constants={"level": 1})).stderr


@pytest.mark.parametrize(
    ("cut", "cause"), [("! (value > 8)", "leading !"), ("!near_gap", "leading !"), ("value = 8", "at column 7")]
)
def test_a_mistake_in_an_option_is_blamed_on_that_option(sluice, cut, cause):
    stages = [{"type": "max_find", "publish": False}, {"type": "select", "where": "value > 0"}]
    message = sluice.refusal({"source": sluice.source([9]), "stages": stages}, f"--set=select.where={cut}")
    assert message.startswith("--set")
    assert cause in message

"""The pages of `tune` and `plot`: their data, and how they show in headless Chromium."""

import json
import re

import numpy as np
import pytest
from browser import start_chromium
from support import EVERY_FRAME, PIPELINES
from tuning import Tuned

HOSTILE = "</script><img/src>&amp;<!--"


def data_of(path):
    return json.loads(re.search(r"<script>const data = (.*);</script>\n", path.read_text())[1])


def plot(sluice, pipeline, *options):
    """Records a run, and draws its candidates."""
    sluice.run(pipeline, "--record", "run.rec", "--output", "found.jsonl")
    sluice("plot", "found.jsonl", "--input", "run.rec", *options)
    return data_of(sluice.folder / "found.html")


def pixels(picture):
    return np.array(picture["values"], float).reshape(-1, picture["columns"])


def test_a_tower_map_is_the_candidates_frame(sluice):
    towers = np.random.default_rng(1).integers(0, 999, (9, 6, 300), dtype="uint16")
    pipeline = {"source": sluice.source(towers, axes=["time", "eta", "phi"]), "stages": [EVERY_FRAME]}
    found = sorted(sluice.run(pipeline, "--output", "-").candidates, key=lambda hit: -hit["value"])
    sluice.run(pipeline, "--output", "found.jsonl")
    note = sluice("plot", "found.jsonl", "--input", "samples.npy", "--out", "page.html", "--most", 4).stderr
    assert "the strongest 4 of 9" in note
    for hit, picture in zip(found[:4], data_of(sluice.folder / "page.html"), strict=True):
        first = int(picture["across"]["from"])
        np.testing.assert_array_equal(pixels(picture), towers[hit["index"]["time"], :, first : first + 128])
        assert (picture["kind"], pixels(picture)[picture["row"], picture["column"]]) == ("map", hit["value"])


@pytest.mark.parametrize("axes", [["time", "channel"], ["time", "sample"]])
def test_a_trace_has_its_mark_on_the_pulse(sluice, axes):
    samples = np.zeros((500, 3), "float32")
    samples[20, 1] = 7.5
    (picture,) = plot(
        sluice, {"source": sluice.source(samples, axes=axes), "stages": [{"type": "threshold", "above": 1}]}
    )
    trace = pixels(picture)[0]
    assert (picture["kind"], np.nansum(trace), trace[picture["column"]]) == ("trace", 7.5, 7.5)
    assert np.isnan(trace).sum() == (180 if axes[1] == "channel" else 0)


def test_a_burst_stands_upright_at_its_mark(sluice):
    (picture,) = plot(sluice, PIPELINES / "frb.yaml")
    assert picture["kind"] == "dedispersed waterfall"
    for half in np.split(pixels(picture), 2):
        assert abs(np.nansum(half, axis=0).argmax() - picture["column"]) <= 1


def test_a_carrier_starts_at_its_mark(sluice):
    picture = plot(sluice, PIPELINES / "drift.yaml")[0]
    cells = pixels(picture)
    assert abs(cells[:, :2].sum(axis=1).argmax() - picture["row"]) <= 2


def test_negative_pulses_are_ranked_by_depth(sluice):
    samples = np.full(1000, 1000, "uint16")
    samples[[100, 300, 500]] = 900, 200, 700
    pipeline = {"source": sluice.source(samples), "stages": [{"type": "threshold", "below": 950}]}
    assert [min(filter(None, picture["values"])) for picture in plot(sluice, pipeline, "--lowest", "--most", 1)] == [
        200
    ]


def test_a_candidate_on_no_one_channel_shows_them_all(sluice):
    records = np.arange(24).reshape(2, 3, 4)
    data = ["--input", sluice.write("data.npy", records), "--set", "axes=[time, channel, sample]"]
    sluice("plot", sluice.write("found.jsonl", '{"index":{"time":1,"sample":2}}'), *data)
    np.testing.assert_array_equal(pixels(data_of(sluice.folder / "found.html")[0]), records[1])
    assert "no axis 'eta'" in sluice("plot", sluice.write("found.jsonl", '{"index":{"time":1,"eta":2}}'), *data).stderr


def test_sorted_keys_draw_the_same_or_are_refused(sluice):
    def draw(data, index, status=0):
        candidates = sluice.write("found.jsonl", json.dumps({"index": index}))
        result = sluice("plot", candidates, "--input", sluice.write("data.npy", data), status=status)
        return result.stderr if status else data_of(sluice.folder / "found.html")[0]["values"]

    data = np.arange(400).reshape(5, 80)
    assert draw(data, {"pad": 3, "time": 2}) == draw(data, {"time": 2, "pad": 3}) == list(range(160, 240))
    assert "give --pipeline" in draw(data.reshape(5, 20, 4), {"a": 1, "b": 1, "time": 2}, status=2)


def test_bad_candidates_and_the_wrong_input_are_named(sluice):
    data = sluice.write("data.npy", np.zeros(9))
    for text in ('{"index":{"time":1}}\nnonsense\n', '\n{"index":{"time":-1}}', "\n" + "[" * 100000):
        assert (
            "bad.jsonl:2: error: expected"
            in sluice("plot", sluice.write("bad.jsonl", text), "--input", data, status=2).stderr
        )
    late = sluice.write("late.jsonl", '{"index":{"time":5000},"value":1e999}')
    assert "no frames for 1 candidate" in sluice("plot", late, "--input", data).stderr
    assert "would destroy" in sluice("plot", late, "--input", data, "--out", late, status=2).stderr


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


def show(chromium, path):
    """Returns each section's id and text, and the colours in its canvas."""
    chromium.get(path.as_uri())
    assert [entry for entry in chromium.get_log("browser") if entry["level"] == "SEVERE"] == []
    assert (
        chromium.execute_script("return performance.getEntriesByType('resource').length + document.images.length") == 0
    )
    script = """return [...document.querySelectorAll("section")].map((section) => {
        const canvas = section.querySelector("canvas");
        const image = canvas?.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return [section.id, section.innerText, image ? new Set(new Uint32Array(image.data.buffer)).size : 0];
    })"""
    return {name: (text, colours) for name, text, colours in chromium.execute_script(script)}


def test_the_report_in_chromium(sluice, chromium):
    options = ["--vary=menu.lines.j30.above=30:130:20 GeV", "--vary=sums.size.eta=3,5", "--set=source.frames=500"]
    options += ["--set=menu.lines.j30.prescale=1", f"--set=menu.lines.{HOSTILE}={{above: 1}}", "--set=jets.above=200"]
    options += ["--inject=jets", "--amplitude=20:160:20 GeV", "--frame-rate=1MHz", "--target-rate=100kHz"]
    sections = show(chromium, Tuned(sluice, PIPELINES / "menu.yaml", *options).folder / "report.html")
    assert list(sections) == ["rate", "efficiency", "turn-on", "overlaps-0"]
    assert all(sections[name][1] > 50 for name in ("rate", "efficiency", "turn-on"))
    assert "95% at" in sections["turn-on"][0]
    assert HOSTILE in sections["overlaps-0"][0]


@pytest.mark.parametrize("name", ["jets", "pulses", "frb", "coincidence"])
def test_the_candidates_in_chromium(sluice, chromium, name):
    pictures = plot(sluice, PIPELINES / f"{name}.yaml", "--most", 3)
    sections = show(chromium, sluice.folder / "found.html")
    assert len(sections) == len(pictures) > 0
    assert all(colours > 50 and '"index"' in text for text, colours in sections.values())


@pytest.mark.parametrize("time", ["time", {"name": "time", "start": 3, "step": 0.5, "unit": "s"}])
def test_a_dump_is_drawn_in_the_numbering_of_whichever_run_found_the_candidates(sluice, time):
    towers = np.random.default_rng(1).integers(0, 99, (90, 6, 8), dtype="uint16")
    towers[[3, 60], [1, 2], [4, 5]] = 500, 600
    pipeline = {"source": sluice.source(towers, axes=[time, "eta", "phi"]), "stages": [EVERY_FRAME | {"above": 400}]}
    sinks = [{"type": "file", "path": "found.jsonl"}, {"type": "dump", "folder": "dumps", "before": 5, "after": 5}]
    sluice.run(pipeline | {"sinks": sinks})
    dump = "dumps/000000000055_hit"
    sluice.run(pipeline, "--input", f"{dump}.npy", "--output", "again.jsonl")
    for candidates, frame in (("found.jsonl", 60), (f"{dump}.json", 60), ("again.jsonl", 5)):
        assert "warning" not in sluice("plot", candidates, "--input", f"{dump}.npy", "--out", "page.html").stderr
        (picture,) = data_of(sluice.folder / "page.html")
        np.testing.assert_array_equal(pixels(picture), towers[60])
        assert f"at frame {frame}:" in picture["title"]
    sluice("plot", "found.jsonl", "--input", "dumps/000000000000_hit.npy", "--out", "page.html")
    assert [picture["title"] for picture in data_of(sluice.folder / "page.html")] == ["hit at frame 3: map"]
    sluice.run(pipeline, "--input", "dumps/000000000000_hit.npy", "--set=hit.above=0", "--output", "all.jsonl")
    assert "drew 9 candidates" in sluice("plot", "all.jsonl", "--input", "dumps/000000000000_hit.npy").stderr
    sluice("plot", "found.jsonl", "--input", f"{dump}.npy", "--out", f"{dump}.json", status=2)
    assert "own axes" in sluice("plot", "found.jsonl", "--input", f"{dump}.npy", "--set=axes=[time, a, b]").stderr
    assert "is an HTML page" in sluice("plot", "found.jsonl", "--input", f"{dump}.npy", "--out", "page.png").stderr
    sluice.write(f"{dump}.json", (sluice.folder / f"{dump}.json").read_text().replace('"axes"', '"axis"'))
    assert (
        f"{dump}.json: error: it is no whole"
        in sluice("plot", "found.jsonl", "--input", f"{dump}.npy", status=2).stderr
    )


def test_a_dump_that_keeps_its_numbers_is_drawn_for_a_search_of_its_own(sluice):
    towers = np.random.default_rng(1).integers(0, 99, (90, 6, 8), dtype="uint16")
    towers[60, 2, 5] = 600
    source = sluice.source(towers, axes=["time", "eta", "phi"])
    sinks = [{"type": "dump", "folder": "dumps"}]
    sluice.run({"source": source, "stages": [EVERY_FRAME | {"above": 400}], "sinks": sinks})
    dump = "dumps/000000000060_hit.npy"
    for stages in ([EVERY_FRAME], [{"type": "window_sum", "size": {"eta": 3, "phi": 3}}, EVERY_FRAME]):
        sluice.run({"source": source, "stages": stages}, "--input", dump, "--output", "again.jsonl")
        assert "warning" not in sluice("plot", "again.jsonl", "--input", dump, "--out", "page.html").stderr
        (picture,) = data_of(sluice.folder / "page.html")
        np.testing.assert_array_equal(pixels(picture), towers[60])


def test_plot_replaces_only_its_own_kind_of_page(sluice):
    hits = sluice.write("hits.jsonl", '{"index":{"time":1}}\n')
    plot = ("plot", hits, "--input", sluice.write("a.npy", np.ones(4)), "--out", sluice.write("notes.html", "mine"))
    assert "--overwrite" in sluice(*plot, status=2).stderr
    assert (sluice.folder / "notes.html").read_text() == "mine"
    sluice(*plot, "--overwrite")
    sluice(*plot)

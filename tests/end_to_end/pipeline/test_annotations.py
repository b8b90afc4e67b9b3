"""`run.annotate` and `source.pointing`: the identifier, the time and the place of a candidate."""

import csv
import io
import uuid

import numpy as np
import pytest
from sockets import Live
from support import EVERY_FRAME
from telescope_files import sigproc

CRAB = {"source_name": "B0531+21", "src_raj": 53430.0, "src_dej": -1500.0}
PRINT = {"type": "file", "path": "-"}
MILLISECONDS = {"name": "time", "step": 1, "unit": "ms"}


def spectra(*hits):
    samples = np.zeros((100, 8), np.uint8)
    samples[list(hits), 3] = 9
    return samples


def annotated(source, **run):
    return {"source": source, "stages": [EVERY_FRAME], "run": {"annotate": True, **run}}


def filterbank(sluice, header=CRAB, **keys):
    return {"type": "file", "path": sluice.write("beam.fil", sigproc(spectra(10, 20), **header)), **keys}


def places(candidates):
    return [(hit.get("source_name"), hit.get("ra"), hit.get("dec")) for hit in candidates]


def ids(candidates):
    return [uuid.UUID(hit["id"]) for hit in candidates]


def test_a_header_gives_time_and_place(sluice, device):
    hits = sluice.run(annotated(filterbank(sluice)), device=device).candidates
    assert [hit["utc"] for hit in hits] == ["2023-02-25T12:00:00.010000Z", "2023-02-25T12:00:00.020000Z"]
    assert places(hits) == [("B0531+21", 83.625, -0.25)] * 2
    plain = sluice.run(annotated(filterbank(sluice), annotate=False)).candidates
    assert hits[0].keys() - plain[0].keys() == {"id", "utc", "source_name", "ra", "dec"}


def test_what_is_not_known_is_left_out(sluice):
    [hit] = sluice.run(annotated(sluice.source([0, 1]))).candidates
    assert hit.keys() == {"stage", "index", "value", "id"}


def test_the_same_data_gives_the_same_identifiers(sluice):
    first = ids(sluice.run(annotated(filterbank(sluice))).candidates)
    assert ids(sluice.run(annotated(filterbank(sluice), block=7)).candidates) == first
    next_day = ids(sluice.run(annotated(filterbank(sluice, CRAB | {"tstart": 60001.5}))).candidates)
    other_beam = ids(sluice.run(annotated(filterbank(sluice, CRAB | {"src_dej": 1500.0}))).candidates)
    assert len({*first, *next_day, *other_beam}) == 6


@pytest.mark.parametrize("dated", [{}, {"start_mjd": 60000, "axes": [MILLISECONDS]}])
def test_live_identifiers_differ_across_restarts_and_replay_the_same(sluice, network, dated):
    seen = []
    for run in range(2):
        sinks = [PRINT, {"type": "record", "path": f"{run}.rec"}]
        live = Live(sluice, network, [EVERY_FRAME], dated, sinks, {"annotate": True})
        live.process_all([1, 1])
        result = live.finish()
        assert sluice("replay", f"{run}.rec").stdout == result.stdout
        seen += ids(result.candidates)
    assert len(set(seen)) == 4


@pytest.mark.parametrize(
    ("pointing", "expected"),
    [
        ({"name": "Vela"}, ("Vela", 83.625, -0.25)),
        ({"ra": "08:30:00", "dec": "-00:30"}, ("B0531+21", 127.5, -0.5)),
        ({"ra": 0, "dec": "90 deg"}, ("B0531+21", 0, 90)),
    ],
)
def test_the_pipeline_overrules_the_header(sluice, pointing, expected):
    assert places(sluice.run(annotated(filterbank(sluice, pointing=pointing))).candidates) == [expected] * 2


def test_a_candidate_has_its_beams_position(sluice):
    source = sluice.source(np.eye(3), axes=["time", "beam"], pointing={"beams": [[10, 20], ["01:00:00", -5], [0, 0]]})
    assert places(sluice.run(annotated(source)).candidates) == [(None, 10, 20), (None, 15, -5), (None, 0, 0)]


def test_the_pointing_changes_from_a_frame_on_and_is_replayed(sluice, network):
    sinks = [PRINT, {"type": "record", "path": "night.rec"}]
    source = {"pointing": {"name": "a", "ra": 1, "dec": 2}}
    live = Live(sluice, network, [EVERY_FRAME], source, sinks, {"annotate": True})
    live.process_all([1])
    assert "source.pointing" in live.ask("get")["changeable"]
    assert "-90 to 90 degrees" in live.refusal("set", settings=["source.pointing.dec=91"])
    live.ask("set", settings=["source.pointing={name: b, ra: 3, dec: 4}"])
    live.process_all([1])
    live.ask("set", settings=["source.pointing.dec=5"])
    live.process_all([1])
    result = live.finish()
    assert places(result.candidates) == [("a", 1, 2), ("b", 3, 4), ("b", 3, 5)]
    assert sluice("replay", "night.rec").stdout == result.stdout
    assert places(sluice.run(annotated({"type": "file", "path": "night.rec"})).candidates) == places(result.candidates)


def test_names_stay_text_in_a_table(sluice):
    source = filterbank(sluice, pointing={"name": '=Sgr "A*", é'})
    expected = sluice.run(annotated(source)).candidates
    rows = list(
        csv.DictReader(io.StringIO(sluice.run(annotated(source) | {"sinks": [PRINT | {"type": "csv"}]}).stdout))
    )
    assert [(row["id"], row["utc"]) for row in rows] == [(hit["id"], hit["utc"]) for hit in expected]
    assert (expected[0]["source_name"], rows[0]["source_name"]) == ('=Sgr "A*", é', '\'=Sgr "A*", é')


def test_python_gets_them_as_columns(sluice):
    from package import api, assert_same_candidates

    source = filterbank(sluice)
    expected = sluice.run(annotated(source)).candidates
    hits = api.run(annotated(source | {"path": str(sluice.folder / source["path"])}))
    assert_same_candidates(hits.candidates, expected)


def test_a_farm_gives_what_one_process_does(sluice, farm):
    pipeline = annotated(filterbank(sluice))
    assert farm.run(pipeline).stdout == sluice.run(pipeline).stdout


def test_no_rank_gets_the_position_of_another(sluice, farm):
    for rank in range(2):
        sluice.write(f"beam{rank}.fil", sigproc(spectra(10), **CRAB | {"src_dej": 10000.0 * rank}))
    pipeline = annotated({"type": "file", "path": "beam${rank}.fil"}) | {"farm": {"axis": "beam"}}
    hits = farm.run(pipeline).candidates
    assert (places(hits), len(set(ids(hits)))) == ([(None, None, None)] * 2, 2)
    hits = farm.run(pipeline, "--set=source.pointing={name: a, beams: [[1, 2], [3, 4]]}").candidates
    assert places(hits) == [("a", 1, 2), ("a", 3, 4)]


def test_a_farm_that_deals_blocks_follows_the_pointing(farm, network):
    live = Live(farm, network, [EVERY_FRAME], sinks=[PRINT], run={"annotate": True})
    live.process_all([1])
    live.ask("set", settings=["source.pointing={name: b, ra: 3, dec: 4}"])
    live.process_all([1])
    assert places(live.finish().candidates) == [(None, None, None), ("b", 3, 4)]


@pytest.mark.parametrize(
    ("pointing", "words"),
    [
        ({"ra": 361}, "0 to 360 degrees"),
        ({"ra": "25:00:00"}, "0 to 360 degrees"),
        ({"dec": "10:75:00"}, "-90 to 90 degrees"),
        ({"beams": [1, 2]}, "a pair, as in [ra, dec]"),
        ({"nam": "a"}, "did you mean 'name'"),
    ],
)
def test_mistakes(sluice, pointing, words):
    assert words in sluice.refusal(annotated(filterbank(sluice, pointing=pointing)))

"""What data is taken to be, when it replaces a pipeline's source or leaves its file."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
from package import api, assert_same_candidates
from support import EVERY_FRAME, wavedump_bytes

ETA = {"name": "eta", "start": -1, "step": 0.5}
TIME = {"name": "time", "step": 2, "unit": "ms"}
SCALE = {"factor": 0.25, "unit": "GeV"}
PULSES = {"type": "threshold", "above": 99}
BINS = {"from": 0, "to": 4, "bins": 4}
POINTS = {"stages": [{"type": "bin_points", "x": BINS, "y": BINS, "length": "all"}, EVERY_FRAME]}


def described(source_type="simulate", stages=(EVERY_FRAME,), **keys):
    source = {"type": source_type, "dtype": "uint16", "shape": [4], "axes": [TIME, ETA], "scale": SCALE}
    return {"source": source | keys, "stages": list(stages)}


def one_hit(*shape):
    samples = np.zeros((3, *shape), "uint16")
    samples[2].flat[3] = 8
    return samples


@pytest.fixture
def records():
    """Each has one pulse of five samples, which read as channels would be five."""
    samples = np.full((6, 40), 45, "<u2")
    for number in range(6):
        samples[number, 5 * number + 1 : 5 * number + 6] = 300
    return samples


def test_a_simulation_lends_its_geometry_to_frames_of_its_shape_and_says_so(sluice):
    result = sluice.run(
        described(stages=[EVERY_FRAME | {"above": "1 GeV"}]), "--input", sluice.write("a.npy", one_hit(4))
    )
    assert [c["coord"] for c in result.candidates] == [{"eta": 0.5}]
    assert "the coordinates of 'eta' are taken from the simulation" in result.stderr
    assert "a count is taken to be 0.25 GeV" in result.stderr


def test_other_frames_get_only_the_names_and_the_wrap(sluice):
    stages = [{"type": "window_sum", "size": {"eta": 3}}, EVERY_FRAME | {"count": 5}]
    pipeline = described(stages=stages, axes=[TIME, ETA | {"wrap": True}])
    data = sluice.write("a.npy", np.array([[8, 0, 0, 0, 0]]))
    found = sluice.run(pipeline, "--input", data).candidates
    assert sorted(c["index"]["eta"] for c in found) == [0, 1, 4]
    assert all("coord" not in c for c in found)
    assert "needs the source's scale" in sluice.refusal(pipeline, "--input", data, "--set=hit.above=1 GeV")


@pytest.mark.parametrize(
    "axis",
    [
        {"name": "freq", "start": 1500, "step": -1},
        {"name": "band", "start": 1500, "step": -1, "unit": "MHz"},
        {"name": "tick", "step": 4, "unit": "ns"},
    ],
    ids=lambda axis: axis["name"],
)
def test_a_simulation_never_lends_times_or_frequencies(sluice, axis):
    [found] = sluice.run(described(axes=[TIME, axis]), "--input", sluice.write("a.npy", one_hit(4))).candidates
    assert (found["index"], found.get("coord")) == ({"time": 2, axis["name"]: 3}, None)


@pytest.mark.parametrize(
    ("name", "shape"), [("frb", [256]), ("drift", [8192]), ("single-pulse", []), ("digitizer", [4])]
)
def test_a_search_that_needs_times_asks_for_them(sluice, name, shape):
    data = sluice.write("a.npy", np.ones((100, *shape), "float32"))
    assert "'source.axes' gives it some" in sluice("run", name, "--input", data, status=2).stderr


def test_a_simulation_never_lends_its_sample_type_or_shape(sluice):
    raw = sluice.write("a.bin", one_hit(4).astype("<f4").tobytes())
    for settings in ([], ["--set=source.dtype=float32"], ["--set=source.shape=[4]"]):
        assert "'dtype' and 'shape'" in sluice.refusal(described(), "--input", raw, *settings)
    [found] = sluice.run(described(), "--input", raw, "--set=source.dtype=float32", "--set=source.shape=[4]").candidates
    assert (found["value"], found["coord"]) == (8, {"eta": 0.5})


def test_a_simulation_does_not_rename_the_samples_of_records(sluice, records):
    pipeline = described(stages=[PULSES], axes=["time", "channel"])
    assert len(sluice.run(pipeline, "--input", sluice.write("wave0.dat", wavedump_bytes(records))).candidates) == 6


def test_a_recording_keeps_its_own_scale(sluice):
    sluice.run(described(frames=3, baseline=8, noise=0, scale={"factor": 1, "unit": "GeV"}), "--record=a.rec")
    assert len(sluice.run(described(stages=[EVERY_FRAME | {"above": "4 GeV"}]), "--input=a.rec").candidates) == 3


@pytest.mark.parametrize(("length", "coord"), [(4, {"time": 4, "eta": 0.5}), (5, {"time": 4})])
def test_a_live_source_lends_all_that_fits(sluice, length, coord):
    result = sluice.run(described("zmq"), "--input", sluice.write("a.npy", one_hit(length)))
    assert [c["coord"] for c in result.candidates] == [coord]
    assert ("was described for 4 positions" in result.stderr) == (length != 4)


def test_an_array_is_treated_as_a_file_is():
    with pytest.warns(api.SluiceWarning, match="simulation"):
        assert "coord.eta" in api.run(described(), one_hit(4)).candidates
    with pytest.warns(api.SluiceWarning, match="simulation"):
        assert not [name for name in api.run(described(), one_hit(5)).candidates if name.startswith("coord")]
    with pytest.warns(api.SluiceWarning, match="simulation"), api.feed(described(), shape=[5]) as fed:
        fed.push(one_hit(5))
        assert not [name for name in fed.finish().candidates if name.startswith("coord")]


def dump_records(sluice, records):
    source = {
        "type": "file",
        "path": sluice.write("wave0.dat", wavedump_bytes(records)),
        "axes": [TIME, {"name": "sample", "step": 4, "unit": "ns"}],
        "scale": {"factor": 0.5, "unit": "mV"},
        "start_mjd": 61000.5,
    }
    sinks = [{"type": "dump", "folder": "dumps", "before": 1, "after": 1}, {"type": "file", "path": "-"}]
    return sluice.run({"source": source, "stages": [PULSES], "sinks": sinks}).candidates


def test_a_dump_is_read_with_its_description(sluice, records):
    records[:3] = 45
    first = dump_records(sluice, records)
    [dump] = (sluice.folder / "dumps").glob("*.npy")
    again = sluice.run({"stages": [PULSES | {"above": "49.5 mV"}]}, "--input", dump).candidates
    assert len(first) == 3
    assert [(c["coord"], c["mjd"], c["width"]) for c in again] == [(c["coord"], c["mjd"], c["width"]) for c in first]


def test_a_converted_file_is_searched_as_its_original_is(sluice, records):
    sluice("convert", sluice.write("wave0.dat", wavedump_bytes(records)), "wave0.npy")
    found = sluice.run({"stages": [PULSES]}, "--input=wave0.npy").candidates
    assert [c["index"] for c in found] == [{"time": n, "sample": 5 * n + 1} for n in range(6)]


def test_a_description_of_another_array_is_not_used(sluice, records):
    dump_records(sluice, records)
    [dump] = (sluice.folder / "dumps").glob("*.npy")
    np.save(dump, records[:, :7])
    assert "describes another array" in sluice("info", dump).stderr
    assert sluice.info(dump)["axis channel"] == "7"


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x,
        lambda x: x[:],
        lambda x: x[..., :39],
        lambda x: x[np.arange(6) >= 0],
        lambda x: x.astype("float32"),
        lambda x: np.maximum(x - 45, 0) + 45,
        lambda x: x.copy(),
        np.copy,
        lambda x: np.concatenate([x[:2], x[2:]]),
        lambda x: np.where(x > 50, x, 0),
        lambda x: np.ma.masked_less(x, 50),
        lambda x: pickle.loads(pickle.dumps(x)),
    ],
    ids=[
        "itself",
        "slice",
        "shorter",
        "mask",
        "astype",
        "arithmetic",
        "copy",
        "np.copy",
        "concatenate",
        "where",
        "masked",
        "pickle",
    ],
)
def test_what_read_gives_is_searched_as_its_file_is(sluice, records, change):
    path = sluice.folder / sluice.write("wave0.dat", wavedump_bytes(records))
    found = api.run({"stages": [PULSES]}, change(api.read(path))).candidates
    assert found["index.sample"].tolist() == [1, 6, 11, 16, 21, 26]


def test_a_part_of_what_read_gives_keeps_its_coordinates(sluice):
    source = sluice.source(one_hit(4), axes=[TIME, ETA], scale=SCALE, start_mjd=61000.5)
    pipeline = {"stages": [EVERY_FRAME | {"above": "1 GeV"}]}
    whole = sluice.run(pipeline | {"source": source}, "--record=a.rec").candidates
    path = sluice.folder / "a.rec"
    assert_same_candidates(api.run(pipeline, api.read(path)).candidates, whole)
    for part in (api.read(path, 1), api.read(path)[1:, 1:], api.read(path)[::2, ::-1]):
        found = api.run(pipeline, part).candidates
        assert [found[key].item() for key in ("coord.time", "coord.eta", "mjd")] == [4, 0.5, whole[0]["mjd"]]


def test_what_no_longer_holds_is_forgotten(sluice):
    sluice.run(
        {"source": sluice.source(np.ones((4, 4)), axes=[TIME, ETA], scale=SCALE), "stages": [EVERY_FRAME]},
        "--record=a.rec",
    )
    frames = api.read(sluice.folder / "a.rec")
    assert "index.channel" in api.run({"stages": [EVERY_FRAME]}, frames.T).candidates
    assert (type(frames.sum(axis=1)), type(frames[0]), type(frames.max())) == (np.ndarray, np.ndarray, np.float64)
    doubled = frames * 2
    frames *= 2
    for scaled in (doubled, frames):
        with pytest.raises(api.InputError, match="needs the source's scale"):
            api.run({"stages": [EVERY_FRAME | {"above": "1 GeV"}]}, scaled)


def test_a_data_frame_keeps_the_names_of_its_columns():
    found = api.run(POINTS, pd.DataFrame({"y": [3.5], "x": [0.5]})).candidates
    assert (found["index.x"].item(), found["index.y"].item()) == (0, 3)


def test_columns_are_chosen_from_a_data_frame_as_from_a_table():
    table = pd.DataFrame({"note": ["a", "b"], "other": [5, 0], "counts": [0, 7]})
    pipeline = {"source": {"type": "file", "path": "absent.csv", "columns": "Counts"}, "stages": [EVERY_FRAME]}
    assert api.run(pipeline, table).candidates["value"].tolist() == [7]
    assert api.run(pipeline, table, set={"source.columns": [1, "counts"]}).candidates["value"].tolist() == [5, 7]
    with pytest.raises(api.InputError, match="no column 'volts'"):
        api.run(pipeline, table, set={"source.columns": "volts"})


@pytest.mark.parametrize(("name", "content"), [("a.csv", "counts\n"), ("a.npy", np.zeros((0, 4)))], ids=["csv", "npy"])
def test_an_input_with_no_frames_is_refused(sluice, name, content):
    assert "no frames" in sluice.refusal({"stages": [EVERY_FRAME]}, "--input", sluice.write(name, content))


def test_a_pipe_that_brings_nothing_fails_the_run(sluice):
    source = {"type": "file", "path": "-", "dtype": "uint8", "shape": []}
    report = sluice.run({"source": source, "stages": [EVERY_FRAME]}, stdin=b"", status=2).report
    assert (report["outcome"], "no frames" in report["error"]) == ("bad_input", True)


def test_a_piped_run_keeps_what_the_last_one_found(sluice):
    pipeline = {"source": {"type": "file", "path": "-", "dtype": "uint8", "shape": []}, "stages": [EVERY_FRAME]}
    for samples in (b"abc", b"z"):
        sluice.run(pipeline, "--output=found.jsonl", stdin=samples)
    assert [(sluice.folder / name).read_text().count("\n") for name in ("found.1.jsonl", "found.jsonl")] == [3, 1]


def test_other_json_lines_are_not_taken_for_candidates(sluice):
    notes = sluice.write("notes.jsonl", '{"stage":"prod","note":"x"}\n')
    assert "--overwrite" in sluice.refusal({"source": sluice.source([1]), "stages": [EVERY_FRAME]}, "--output", notes)


def test_tables_in_a_row_are_joined_by_name_or_not_at_all(sluice):
    inputs = [f"--input={sluice.write(*table)}" for table in (("a.csv", "x,y\n0.5,3.5\n"), ("b.csv", "Y,X\n3.5,0.5\n"))]
    assert "its column 'y' is not where it is in 'a.csv'" in sluice.refusal(POINTS, *inputs)
    for options, count in ((inputs[1:], 1), ([*inputs, "--set=source.columns=[x, y]"], 2)):
        [found] = sluice.run(POINTS, *options).candidates
        assert (found["index"]["x"], found["index"]["y"], found["value"]) == (0, 3, count)


def test_files_of_different_scales_are_not_joined(sluice):
    for factor in (1, 10):
        sluice(
            "convert", sluice.write("a.npy", one_hit(4)), f"{factor}.npy", f"--set=scale={{factor: {factor}, unit: mV}}"
        )
    assert "counts of 10 mV" in sluice.refusal({"stages": [EVERY_FRAME]}, "--input=1.npy", "--input=10.npy")


@pytest.mark.parametrize("columns", [slice(None, None, -1), [1, 0], slice(None)], ids=str)
def test_names_follow_their_columns(sluice, columns):
    points = api.read(sluice.folder / sluice.write("a.csv", "y,x\n3.5,0.5\n"))
    found = api.run(POINTS, points[:, columns]).candidates
    assert (found["index.x"].item(), found["index.y"].item()) == (0, 3)


def test_a_feed_takes_no_block_whose_description_it_would_lose(sluice, records):
    points = pd.DataFrame({"y": [3.5], "x": [0.5]})
    with api.feed(POINTS, "f8", [2]) as fed, pytest.raises(api.InputError, match="`columns`"):
        fed.push(points)
    with api.feed(POINTS, "f8", [2], set={"source.columns": ["y", "x"]}) as fed:
        fed.push(points[["x", "y"]])
        assert fed.finish().candidates["index.x"].item() == 0
    frames = api.read(sluice.folder / sluice.write("wave0.dat", wavedump_bytes(records)))
    with api.feed({"stages": [PULSES]}, "u2", [40]) as fed, pytest.raises(api.InputError, match="axes="):
        fed.push(frames)


def test_a_description_goes_with_a_link_or_a_gzipped_copy_but_not_with_a_new_array(sluice, records):
    sluice("convert", sluice.write("wave0.dat", wavedump_bytes(records)), "a.npy")
    converted = sluice.folder / "a.npy"
    (sluice.folder / "link.npy").symlink_to(converted)
    sluice.write("a.npy.gz", gzip.compress(converted.read_bytes()))
    assert ["axis sample" in sluice.info(name) for name in ("link.npy", "a.npy.gz")] == [True, True]
    np.save(converted, records[:, ::-1])
    assert "axis sample" not in sluice.info("a.npy")


def test_an_array_that_closes_up_a_gap_has_no_times(sluice):
    with api.feed({"stages": [EVERY_FRAME]}, "u2", [], axes=[TIME], record=sluice.folder / "a.rec") as fed:
        fed.push(np.zeros(2, "u2"))
        fed.push(np.ones(1, "u2"), first=10)
        fed.finish()
    sluice("convert", "a.rec", "a.npy")
    assert sluice.run({"stages": [EVERY_FRAME]}, "--input=a.npy").candidates == [
        {"stage": "hit", "index": {"time": 2}, "value": 1}
    ]

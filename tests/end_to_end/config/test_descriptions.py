"""What data is taken to be, when it replaces a pipeline's source or leaves its file."""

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
        lambda x: pickle.loads(pickle.dumps(x)),
    ],
    ids=["itself", "slice", "shorter", "mask", "astype", "arithmetic", "copy", "pickle"],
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
    bins = {"from": 0, "to": 4, "bins": 4}
    pipeline = {"stages": [{"type": "bin_points", "x": bins, "y": bins, "length": "all"}, EVERY_FRAME]}
    found = api.run(pipeline, pd.DataFrame({"y": [3.5], "x": [0.5]})).candidates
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

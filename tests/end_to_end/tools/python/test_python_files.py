import numpy as np
import pandas as pd
import pytest
from package import api, assert_same_candidates, rows_of
from support import PIPELINES, assert_same_array
from telescope_files import sigproc


def test_read_gives_what_convert_writes(telescope_data, sluice):
    for path in sorted(telescope_data.glob("*.fil"))[:4]:
        assert_same_array(api.read(path), sluice.convert(path)[0])


@pytest.mark.parametrize("dtype", ["uint8", ">i4", "float64", "complex64"])
def test_read_gives_a_range_of_frames(sluice, dtype):
    samples = np.arange(600_000).reshape(-1, 2, 3).astype(dtype)
    path = sluice.folder / sluice.write("a.npy", samples)
    assert_same_array(api.read(path), samples)
    assert_same_array(api.read(path, 50_000, 50_003), samples[50_000:50_003])
    assert_same_array(api.read(path, 10**9), samples[:0])
    assert_same_array(api.read([path, path], 99_999, 100_001), samples[[-1, 0]])


def test_keys_are_the_file_sources(sluice):
    path = sluice.folder / sluice.write("a.csv", "volts,counts\n0.5,3\n0.25,4\n")
    assert api.read(path, columns="counts").tolist() == [3, 4]
    with pytest.raises(api.InputError, match="'counts'"):
        api.read(path, columns="cuonts")


def test_info_labels_the_array_as_the_file_is(sluice):
    sluice.run(PIPELINES / "jets.yaml", "--set=source.frames=500", "--record=a.rec")
    path = sluice.folder / "a.rec"
    described = api.info(path)
    assert [described[key] for key in ("format", "dtype", "frames", "shape")] == ["recording", "uint16", 500, (78, 64)]
    stages = [
        {"name": "sums", "type": "window_sum", "size": {"eta": 5, "phi": 5}},
        {"name": "jet", "type": "max_find", "above": "60 GeV"},
    ]
    found = api.run({"stages": stages}, api.read(path), axes=described["axes"], scale=described["scale"])
    assert_same_candidates(found.candidates, sluice("replay", "a.rec").candidates)


@pytest.fixture
def events():
    background = np.random.default_rng(6).poisson(2, (400, 78, 64)).astype(np.uint16)
    signal = background[:100].copy()
    signal[:, 30, 30] += np.arange(100, dtype=np.uint16)
    return background, signal


def test_tune_on_arrays_gives_the_tables_of_the_command(sluice, events):
    background, signal = events
    truth = pd.DataFrame({"frame": range(100), "pt": np.arange(100) / 4})
    truth.to_csv(sluice.folder / "truth.csv", index=False)
    inputs = "--input", sluice.write("b.npy", background), "--signal", sluice.write("s.npy", signal)
    options = "--truth=truth.csv --turn-on=pt --vary=sums.size.eta,sums.size.phi=3,5 --vary=jet.above=30:100:5"
    sluice("tune", "jets", *inputs, *options.split(), "--frame-rate=1MHz", "--target-rate=50kHz", "--out=out")
    vary = {"sums.size.eta,sums.size.phi": [3, 5], "jet.above": np.arange(30, 101, 5)}
    tuning = api.tune(
        "jets", background, signal=signal, truth=truth, turn_on="pt", vary=vary, frame_rate="1MHz", target_rate=5e4
    )
    for name, columns in (("results", tuning.results), ("turn_on", tuning.turn_on)):
        written = pd.read_csv(sluice.folder / f"out/{name}.csv", dtype={"chosen": bool, "within_rate": bool})
        pd.testing.assert_frame_equal(pd.DataFrame(columns), written)
    assert tuning.pipeline == (sluice.folder / "out/tuned.yaml").read_text()
    count = tuning.results["background_pass"][tuning.results["chosen"]].item()
    assert 0 < count == api.run(tuning.pipeline, background).report["candidates"]
    assert count == api.run("jets", background, set=tuning.chosen).report["candidates"]


def test_tune_takes_a_dict_and_keeps_files_on_request(events, tmp_path):
    pipeline = {"stages": [{"name": "top", "type": "max_find", "above": 1}]}
    options = {"inject": "jets", "amplitude": [100, 200], "scale": {"factor": 0.5, "unit": "GeV"}, "out": tmp_path}
    with pytest.warns(api.SluiceWarning, match="own source"):
        tuning = api.tune(pipeline, events[0], vary={"top.above": "4:6:1 GeV"}, **options)
    assert tuning.results["background_pass"].tolist() == [
        (events[0].max((1, 2)) > level).sum() for level in (8, 10, 12)
    ]
    assert tuning.chosen["top.above"] in tuning.results["top.above"]
    assert tuning.html == (tmp_path / "report.html").read_text()
    assert tuning._repr_html_().startswith("<iframe srcdoc=")


def test_tune_says_when_nothing_is_within_the_rate(events):
    with pytest.warns(api.SluiceWarning, match="no setting is within"):
        tuning = api.tune("jets", events[0], vary={"jet.above": [1, 2]}, frame_rate=1e6, target_rate=1e5)
    assert (tuning.chosen, tuning.pipeline, tuning.results["within_rate"].any()) == (None, None, False)


def test_tune_refuses_an_unknown_key(events):
    with pytest.raises(api.InputError, match="'above'"):
        api.tune("jets", events[0], vary={"jet.abvoe": [1]})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"vary": {}}, "--vary is required"),
        ({"vary": {"jet.above": [80, "90 GeV"]}}, "bare numbers beside '90 GeV'"),
    ],
)
def test_tune_refuses_what_it_would_misread(events, options, cause):
    with pytest.raises(api.InputError, match=cause):
        api.tune("jets", events[0], **options)


def test_tune_needs_numbers_only_in_the_columns_of_the_truth_that_it_reads(events):
    background, signal = events
    truth = {"frame": range(100), "pt": np.arange(100), "kind": ["jet"] * 100}
    options = {"signal": signal, "vary": {"jet.above": 40}}
    assert api.tune("jets", background, truth=truth, turn_on="pt", **options).turn_on["signal_total"].sum() == 100
    with pytest.raises(api.InputError, match="no finite 'kind'"):
        api.tune("jets", background, truth=truth, turn_on="kind", **options)
    with pytest.raises(api.InputError, match="differ in length"):
        api.tune("jets", background, truth=truth | {"pt": [1]}, turn_on="pt", **options)


def test_tune_takes_one_value_and_an_open_range(events):
    background, signal = events
    truth = {"frame": range(100), "pt": np.arange(100)}
    options = {"signal": signal, "truth": truth, "turn_on": "pt", "vary": {"jet.above": 40}, "frame_rate": 1e6}
    found = [api.tune("jets", background, where={"pt": (50, end)}, **options).turn_on for end in (None, 1000, 60)]
    assert rows_of(found[0]) == rows_of(found[1]) != rows_of(found[2])


@pytest.mark.parametrize(
    ("axis", "open_range", "closed"),
    [
        ("eta", (60, None), (60, 78)),
        ("eta", (None, 20), (0, 20)),
        ("phi", ("0 rad", None), ("0 rad", "4 rad")),
        ("phi", (None, "0 rad"), ("-4 rad", "0 rad")),
    ],
)
def test_an_open_range_reaches_the_end_of_its_axis(events, axis, open_range, closed):
    options = {"vary": {"jet.above": 40}, "frame_rate": 1e6}
    tunings = [api.tune("jets", events[0], range={axis: ends}, **options) for ends in (open_range, closed)]
    found, expected = (tuning.results["background_pass"][0] for tuning in tunings)
    assert 0 < found == expected < len(events[0])


def test_samples_that_numpy_moves_do_not_keep_their_frequencies(sluice):
    line = np.zeros((9, 8), "u1")
    line[4, 5] = 9
    spectra = api.read(sluice.folder / sluice.write("a.fil", sigproc(line)))
    search = {"stages": [{"type": "max_find", "above": 5}]}
    assert "coord.freq" in api.run(search, spectra).candidates
    for moved in (np.take(spectra, np.arange(8)[::-1], axis=1), np.roll(spectra, 1, axis=1), np.sort(spectra)):
        assert "coord.freq" not in api.run(search, moved).candidates

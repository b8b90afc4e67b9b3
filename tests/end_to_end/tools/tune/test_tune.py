"""A sweep's counts, rates and choice."""

import json

import numpy as np
import pytest
from scipy import stats
from support import EVERY_FRAME, PIPELINES, times
from tuning import Tuned

ONE_SIGMA = stats.norm.cdf([-1, 1])
SUMS = {"name": "sums", "type": "window_sum", "size": {"time": 3}}
RECORDS = ["time", "channel", {"name": "sample", "step": 2, "unit": "ns"}]


def rough(shape, dtype="int16"):
    """With many ties, and NaNs if it can."""
    samples = np.random.default_rng(5).integers(-6, 7, shape).astype(dtype)
    if samples.dtype.kind == "f":
        samples.flat[::47] = np.nan
    return samples


def pulse(**keys):
    return {"name": "x", "type": "threshold", **keys}


MENU = {"name": "menu", "type": "menu", "lines": {"a": {"of": "x", "above": 3}, "b": {"of": "x", "count": 2}}}
# Stages, what is varied, and how many stages the sweep may take.
SWEEPS = {
    "max_find": ([SUMS, {"name": "x", "type": "max_find", "count": 2, "span": 3}], ["x.above=9:18:3"], 2),
    "local_max": ([{"name": "x", "type": "local_max"}], ["x.above=5,3,4.5,6"], 1),
    "peaks": ([{"name": "x", "type": "peaks", "distance": 4, "top": 2, "prominence": 3}], ["x.height=2:6:2"], 1),
    "dips": ([{"name": "x", "type": "peaks", "polarity": "negative"}], ["x.height=-6:-2:2"], 1),
    "threshold": ([pulse()], ["x.above=-7:6:2.5"], 1),
    "along time": ([SUMS, pulse(along="time", hysteresis=3)], ["x.above=-9:15:6"], 2),
    "below": ([SUMS, pulse(along="time", hysteresis=2.5)], ["x.below=6:-12:-6"], 2),
    "release": ([pulse()], ["x.above=2,4", "x.release=-3,2"], 2),
    "min_width": ([pulse(holdoff=2)], ["x.min_width=1,3", "x.above=0,3"], 4),
    "size": ([SUMS, pulse(above=8)], ["sums.size={time: 2},{sample: 3, channel: 2}"], 4),
    "tied": ([SUMS, pulse(above=12)], ["sums.size.time,sums.size.sample=2,3"], 4),
    "menu": ([SUMS, pulse(publish=False), MENU], ["x.above=10,14", "menu.lines.a.above=12,15"], 7),
    "two detectors": ([pulse(), {"type": "max_find", "input": "source", "above": 5}], ["x.above=4,5,6"], 2),
    "source": ([pulse(above="8 mV")], ["source.scale.factor=2,4"], 1),
}


@pytest.mark.parametrize("dtype", ["int16", "float32"])
@pytest.mark.parametrize("name", SWEEPS)
def test_every_point_equals_a_run_of_its_own(sluice, device, name, dtype):
    stages, variations, stage_count = SWEEPS[name]
    source = sluice.source(rough((120, 2, 12), dtype), axes=RECORDS, scale={"factor": 2, "unit": "mV"})
    pipeline = {"source": source, "stages": stages}
    options = [*(f"--vary={variation}" for variation in variations), "--block", 7]
    tuned = Tuned(sluice, pipeline, *options, "--signal", "samples.npy", device=device)
    assert f"in {stage_count} stage" in tuned.stderr
    rows = tuned.table()
    assert len({row["background_pass"] for row in rows}) > 1
    for row in rows:
        keys = [variation.split("=")[0] for variation in variations]
        found = sluice.run(
            pipeline, *(f"--set={key}={row[tied]}" for tied in keys for key in tied.split(","))
        ).candidates
        assert (int(row["background_pass"]), int(row["signal_pass"])) == (len(found), len(set(times(found)))), row


@pytest.mark.slow
def test_frames_are_counted_once_however_many_candidates_wait(sluice):
    samples = np.random.default_rng(1).integers(0, 50, (300_000, 4), dtype="int8")
    pipeline = {"source": sluice.source(samples), "stages": [{"name": "x", "type": "peaks", "distance": 1}]}
    tuned = Tuned(sluice, pipeline, "--vary=x.height=10,30", "--count=frames")
    for height, count in zip((10, 30), tuned.column("background_pass"), strict=True):
        assert count == len(set(times(sluice.run(pipeline, f"--set=x.height={height}").candidates)))


LATE = {
    "a ridge that never ends": ([pulse()], "x.above=50,100,115"),
    "runs that last": ([pulse(holdoff=1)], "x.above=50,115"),
    "spans": (
        [{"name": "x", "type": "max_find", "count": 900, "span": 3000}, pulse(name="y", input="source", above=104)],
        "x.above=0,110",
    ),
    "clusters": ([pulse(publish=True), {"type": "cluster", "within": {"time": 3}}], "x.above=99,104"),
    "menus": ([pulse(publish=True), MENU, {"type": "coincidence", "input": "x", "window": 2}], "x.above=100,104"),
    "lags": ([SUMS | {"size": {"time": 9001}}, EVERY_FRAME, pulse(input="source")], "x.above=100,104"),
}


@pytest.mark.parametrize("name", LATE)
def test_a_frame_is_counted_once_however_late_its_candidates_come(sluice, name):
    generator = np.random.default_rng(1)
    samples = generator.normal(100, 4, (60_000, 2)).astype("uint8")
    samples[::10, 0], samples[::10, 1] = 255, generator.integers(120, 250, 6000)
    stages, variation = LATE[name]
    pipeline = {"source": sluice.source(samples), "stages": stages}
    for row in Tuned(sluice, pipeline, f"--vary={variation}", "--signal=samples.npy", "--block=500").table():
        frames = len(set(times(sluice.run(pipeline, f"--set=x.above={row['x.above']}").candidates)))
        assert (int(row["background_pass"]), int(row["signal_pass"])) == (frames, frames)


def test_a_unit_holds_for_a_whole_list(sluice, ramp):
    ramp["source"]["scale"] = {"factor": 2, "unit": "mV"}
    tuned = Tuned(sluice, ramp, "--vary=hit.above=1900,1940:1960:20,1980 mV")
    assert tuned.column("background_pass") == [50, 30, 20, 10]


def test_a_pipe_shows_that_the_data_is_read_once(sluice):
    source = {"type": "file", "path": "-", "dtype": "int16", "shape": []}
    pipeline = sluice.pipeline_file({"source": source, "stages": [SUMS, EVERY_FRAME]})
    options = ["--vary=sums.size.time=1,2", "--vary=hit.above=0,150", "--inject=pulses", "--amplitude=500"]
    sluice("tune", pipeline, *options, "--out", "tuned", stdin=np.full(3000, 100, "int16").tobytes())
    rows = (sluice.folder / "tuned/results.csv").read_text().splitlines()
    assert [row.split(",")[2] for row in rows[1:]] == ["3000", "0", "2999", "2999"]


@pytest.fixture
def ramp(sluice):
    """1,000 events, of which a level L passes 1,000 - L."""
    return {"source": sluice.source(np.arange(1, 1001, dtype="int16")[:, None]), "stages": [EVERY_FRAME]}


def test_frames_have_binomial_intervals_and_the_loosest_level_is_chosen(sluice, ramp):
    tuned = Tuned(sluice, ramp, "--vary=hit.above=900:1000:10", "--frame-rate=1MHz", "--target-rate=30kHz")
    passes = np.array(tuned.column("background_pass"))
    assert list(passes) == list(range(100, -1, -10))
    assert tuned.column("rate_hz") == list(passes * 1000)
    low, high = (
        stats.beta.ppf(ONE_SIGMA[0], passes, 1001 - passes),
        stats.beta.ppf(ONE_SIGMA[1], passes + 1, 1000 - passes),
    )
    np.testing.assert_allclose(tuned.column("rate_low_hz"), 1e6 * np.nan_to_num(low), rtol=1e-5)
    np.testing.assert_allclose(tuned.column("rate_high_hz"), 1e6 * high, rtol=1e-5)
    assert (tuned.chosen("hit.above"), "too short" in tuned.stderr) == ("970", False)


def test_waveforms_have_poisson_intervals_over_the_live_time_in_range(sluice):
    records = np.zeros((50, 1, 100), "int16")
    records[:, 0, 80], records[::5, 0, 10], records[::10, 0, 39] = 100, 20, 40
    pipeline = {"source": sluice.source(records, axes=RECORDS), "stages": [pulse()]}
    assert Tuned(sluice, pipeline, "--vary=x.above=10").column("rate_hz") == [6.5e6]  # 65 in 50 x 200 ns
    for limits in ("0:40", "0:80 ns", ":40", ":80 ns"):
        tuned = Tuned(sluice, pipeline, "--vary=x.above=10,30,50", f"--range=sample={limits}")
        assert (tuned.column("background_pass"), tuned.column("live_time_s")[0]) == ([15, 5, 0], 4e-6)
        np.testing.assert_allclose(tuned.column("rate_high_hz"), stats.gamma.ppf(ONE_SIGMA[1], [16, 6, 1]) / 4e-6, 1e-5)
        np.testing.assert_allclose(tuned.column("rate_low_hz")[:2], stats.gamma.ppf(ONE_SIGMA[0], [15, 5]) / 4e-6, 1e-5)


def test_a_level_under_the_baseline_is_not_taken_for_a_quiet_one(sluice):
    source = sluice.source(100 + rough(20000), axes=[{"name": "time", "step": 1, "unit": "ms"}])
    tuned = Tuned(sluice, {"source": source, "stages": [pulse()]}, "--vary=x.above=80:110:2", "--target-rate=1")
    assert (tuned.column("within_rate")[0], tuned.chosen("x.above")) == (1, "106")
    pipeline = {"source": source, "stages": [pulse()]}
    tuned = Tuned(sluice, pipeline, "--vary=x.above=80,100", "--signal", source["path"])
    assert tuned.chosen("x.above") == "100"


def test_the_most_efficient_setting_within_the_rate_is_chosen(sluice):
    background, signal = np.zeros((2, 100, 8), "int16")
    background[:20, 4], signal[:70, 2:5] = 10, 5
    pipeline = {"source": sluice.source(background), "stages": [SUMS | {"size": {"channel": 1}}, EVERY_FRAME]}
    options = ["--vary=sums.size.channel=1,3", "--vary=hit.above=4,12,20", "--signal", sluice.write("s.npy", signal)]
    tuned = Tuned(sluice, pipeline, *options, "--frame-rate=100", "--target-rate=15")
    assert tuned.column("efficiency") == [0.7, 0, 0, 0.7, 0.7, 0]
    assert (tuned.chosen("sums.size.channel"), tuned.chosen("hit.above")) == ("3", "12")
    assert len(sluice.run(tuned.folder / "tuned.yaml", "--input", "s.npy").candidates) == 70


def test_it_says_when_the_data_is_too_short_or_nothing_fits(sluice, ramp):
    options = ["--frame-rate=40MHz", "--target-rate=100kHz"]
    tuned = Tuned(sluice, ramp, "--vary=hit.above=990:1000:1", *options)
    assert "too short to resolve 100 kHz: one count is 40 kHz" in tuned.stderr.replace(".0 ", " ")
    assert "It takes 4,000 frames" in tuned.stderr
    assert "too short" in (tuned.folder / "report.html").read_text()
    tuned = Tuned(sluice, ramp, "--vary=hit.above=1,2", *options, status=1)
    assert "no setting is within the target rate" in tuned.stderr
    assert (len(tuned.table()), (tuned.folder / "tuned.yaml").exists()) == (2, False)
    tuned = Tuned(sluice, ramp, "--vary=hit.above=1000", "--frame-rate=40MHz", "--target-rate=1kHz", status=1)
    assert "no setting can be shown to be within" in tuned.stderr


@pytest.mark.parametrize("name", ["results.csv", "tuned.yaml"])
def test_a_file_that_no_sweep_wrote_is_kept(sluice, ramp, name):
    (sluice.folder / "tuned").mkdir()
    own = sluice.folder / "tuned" / name
    own.write_text("my own notes\n")
    assert "--overwrite" in Tuned(sluice, ramp, "--vary=hit.above=1", status=2).stderr
    assert own.read_text() == "my own notes\n"
    Tuned(sluice, ramp, "--vary=hit.above=1", "--overwrite")
    assert Tuned(sluice, ramp, "--vary=hit.above=2").chosen("hit.above") == "2"


class TestTunedPipeline:
    TEXT = """# A title.
source: {type: file, path: samples.npy}  # beside this file

stages:
  - name: sums   # adds up
    type: window_sum
    size:
      channel: 1 # wide
  - {name: hit, type: max_find, above: '7'}  # a level, {not} a 'quote'
"""

    @pytest.mark.parametrize("ending", ["\n", "\r\n"])
    @pytest.mark.parametrize(
        ("options", "old", "new"),
        [
            (["--vary=hit.above=980,990"], "'7'", "980"),
            (["--vary=hit.span=2"], "'7'}", "'7', span: 2}"),
            (["--vary=sums.size.time=2"], "# wide\n", "# wide\n      time: 2\n"),
            (["--vary=hit.above=null"], "above: '7'", ""),
            (["--vary=hit.above=7", "--set=run.block=5"], "'quote'\n", "'quote'\nrun: {block: 5}\n"),
        ],
    )
    def test_only_the_settings_and_paths_change(self, sluice, ramp, options, old, new, ending):
        path = Tuned(sluice, self.TEXT.replace("\n", ending), *options).folder / "tuned.yaml"
        wanted = self.TEXT.replace(old, new).replace("samples.npy", f"{sluice.folder}/samples.npy")
        assert path.read_bytes().decode() == wanted.replace("\n", ending)
        assert sluice.run(path).candidates

    def test_an_alias_is_not_changed_with_its_anchor(self, sluice, ramp):
        text = self.TEXT.replace("channel: 1", "channel: &one 1").replace("'7'", "*one")
        tuned = Tuned(sluice, text, "--vary=hit.above=998")
        assert "without comments" in tuned.stderr
        assert len(sluice.run(tuned.folder / "tuned.yaml").candidates) == 2


def test_source_keys_that_tuned_yaml_lacks_are_named(sluice, ramp):
    raw = ["--input", sluice.write("a.raw", bytes(range(8))), "--set=source.dtype=uint8", "--set=source.shape=[2]"]
    assert (
        "--set 'source.dtype=uint8' --set 'source.shape=[2]'" in Tuned(sluice, ramp, *raw, "--vary=hit.above=1").stderr
    )


def test_a_pipe_is_refused_if_it_would_be_read_twice(sluice):
    pipeline = {"source": {"type": "file", "path": "-", "dtype": "int16", "shape": []}, "stages": [EVERY_FRAME]}
    options = [sluice.pipeline_file(pipeline), "--vary=run.block=1,2", "--out=tuned"]
    assert "a pipe does not allow" in sluice("tune", *options, stdin=bytes(100), status=2).stderr


def test_overlaps_are_those_of_the_chosen_menu(sluice, ramp):
    lines = {"high": {"above": 900}, "low": {"below": 951}, "never": {"above": 5000}}
    ramp["stages"] = [EVERY_FRAME | {"publish": False}, {"type": "menu", "lines": lines}]
    tuned = Tuned(sluice, ramp, "--vary=menu.lines.high.above=900")
    assert tuned.column("both", "overlaps.csv") == [100, 50, 0, 50, 950, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--vary=hit.abov=1,2"], "did you mean 'above'"),
        (["--vary=hot.above=1,2"], "did you mean 'hit'"),
        (["--vary=hit.above"], "expected NAME.KEY=VALUES"),
        (["--vary=hit.above=1:9"], "FIRST:LAST:STEP"),
        (["--vary=hit.above=9:1:1"], "step does not lead"),
        (["--vary=hit.above=1:9:0"], "step does not lead"),
        (["--vary=hit.above=1,,2"], "a value is missing"),
        (["--vary=hit.above=1,tall"], "tall"),
        (["--vary=hit.above=1:9:1 GeV"], "GeV"),
        (["--vary=hit.above=0:1e9:1"], "over 100000 values"),
        (["--vary=hit.count=1:9000:1"], "over 5000 stages"),
        (["--vary=hit.above=1", "--vary=hit.above=2"], "varied twice"),
        (["--vary=hit.publish=false"], "nothing to count"),
        (["--vary=hit.above=1", "--target-rate=1kHz"], "give --frame-rate"),
        (["--vary=hit.above=1", "--range=sample=0:5"], "no frame axis 'sample'"),
        (["--vary=hit.above=1", "--range=channel=-2.5:2.5"], "a bare number counts indices"),
        (["--vary=hit.above=1", "--range=channel=0:1", "--range=channel=0:2"], "given twice"),
        (["--vary=hit.above=1 mV,2 V,3"], "each needs its own"),
        (["--vary=inject.width=1,2", "--inject=pulses", "--amplitude=5"], "cannot be varied"),
        (["--vary=hit.above=1", "--tolerance=2"], "needs --truth or --inject"),
        (["--vary=hit.above=1", "--inject=jets", "--amplitude=5"], "frames of two axes"),
        (["--vary=hit.above=1", "--signal=absent.npy"], "absent.npy"),
    ],
)
def test_mistakes_are_found_before_anything_is_written(sluice, ramp, options, cause):
    tuned = Tuned(sluice, ramp, *options, status=2)
    assert (cause in tuned.stderr, tuned.folder.exists()) == (True, False), tuned.stderr


def test_a_live_source_is_refused_and_sinks_are_never_opened(sluice, ramp):
    assert "never ends" in Tuned(sluice, PIPELINES / "udp.yaml", "--vary=run.block=1", status=2).stderr
    Tuned(sluice, ramp | {"sinks": [{"type": "file", "path": "live.jsonl"}]}, "--vary=hit.above=1")
    assert not (sluice.folder / "live.jsonl").exists()


def test_the_efficiency_for_jets_over_100_gev_in_the_reference_data(sluice, detector_data):
    tuned = Tuned(
        sluice,
        PIPELINES / "jets.yaml",
        *("--input", detector_data / "calo_pileup_pu40.npz", "--signal", detector_data / "calo_dijet_pu40.npz"),
        *("--truth", detector_data / "calo_dijet_truth_jets.csv", "--turn-on=pt_gev", "--vary=jet.above=60 GeV"),
        *("--where=eta=-3.5:3.5", "--where=pt_gev=100:10000"),
    )
    assert (tuned.column("signal_pass"), tuned.column("signal_total")) == ([130], [130])


def test_the_jet_thresholds_and_turn_on_of_the_reference_data(sluice, device, detector_data):
    expected = json.loads((detector_data / "expected.json").read_text())["efficiency_and_rate"]
    tuned = Tuned(
        sluice,
        PIPELINES / "jets.yaml",
        *("--input", detector_data / "calo_pileup_pu40.npz", "--signal", detector_data / "calo_dijet_pu40.npz"),
        *("--vary=jet.above=20:100:10 GeV", "--frame-rate=40MHz", "--target-rate=500kHz"),
        *("--truth", detector_data / "calo_dijet_truth_jets.csv", "--where=eta=-3.5:3.5", "--turn-on=pt_gev"),
        *("--bins", ",".join(map(str, expected["lead_truth_pt_bin_edges_gev"]))),
        device=device,
    )
    rows = {row["jet.above"]: row for row in tuned.table()}
    passes = [[int(rows[f"{gev} GeV"][key]) for gev in (40, 50, 60, 80)] for key in ("background_pass", "signal_pass")]
    assert passes == [[111, 30, 6, 0], [259, 236, 209, 169]]
    assert tuned.chosen("jet.above") == "60 GeV"
    truth = np.genfromtxt(detector_data / "calo_dijet_truth_jets.csv", delimiter=",", names=True)
    without_jets = 300 - len(set(truth["event"][abs(truth["eta"]) < 3.5]))
    assert {row["signal_total"] for row in rows.values()} == {str(300 - without_jets)}
    for wanted in expected["thresholds"]:
        level = f"{wanted['threshold_gev']} GeV"
        bins = [row for row in tuned.table("turn_on.csv") if row["jet.above"] == level]
        # The reference's first bin also holds the events that have no jet within the range of eta.
        assert [int(row["signal_pass"]) for row in bins[1:]] == wanted["dijet_pass_per_pt_bin"][1:]
        assert [int(row["signal_total"]) for row in bins] == [
            expected["events_per_pt_bin"][0] - without_jets,
            *expected["events_per_pt_bin"][1:],
        ]
        interval = [float(rows[level][key]) for key in ("per_frame_low", "per_frame_high")]
        assert interval == pytest.approx(wanted["pileup_fraction_68cl"], abs=2e-4)
        assert float(rows[level]["rate_hz"]) / 1e3 == pytest.approx(wanted["rate_khz_at_40mhz"], abs=0.1)


def test_a_dark_rate_curve_from_the_sipm_file(sluice, device, detector_data):
    path = detector_data / "wavedump_sipm_wave0.dat"
    options = [
        "--input",
        path,
        "--set=pulse.hysteresis=10",
        "--set=source.axes=[time, {name: sample, step: 1, unit: ns}]",
    ]
    tuned = Tuned(
        sluice,
        PIPELINES / "pulses.yaml",
        *options,
        "--vary=pulse.above=69:299:10",
        "--range=sample=0:180",
        device=device,
    )
    assert tuned.column("live_time_s")[0] == pytest.approx(293 * 180e-9)
    counts = tuned.column("background_pass")
    assert counts[0] > 20 > 2 > counts[-1]
    for row in tuned.table()[::4]:
        found = sluice.run(PIPELINES / "pulses.yaml", *options, f"--set=pulse.above={row['pulse.above']}").candidates
        early = sum(hit["index"]["sample"] < 180 for hit in found)
        assert (int(row["background_pass"]), float(row["rate_hz"])) == (early, pytest.approx(early / (293 * 180e-9)))


def test_a_quoted_value_keeps_its_commas(sluice):
    stages = [{"type": "max_find", "publish": False}, {"type": "select", "where": "value > 1"}]
    pipeline = {"source": sluice.source(np.arange(100.0)), "stages": stages}
    tuned = Tuned(sluice, pipeline, '--vary=select.where="value > 20","max(value, 1) > 40"')
    assert tuned.column("background_pass") == [79, 59]

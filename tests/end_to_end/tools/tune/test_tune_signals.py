"""Efficiency against a truth table, and against signals that are injected."""

import gzip

import numpy as np
import pytest
from support import EVERY_FRAME, PIPELINES, times
from telescope_files import sigproc
from tuning import Tuned

AXES = [
    {"name": "time", "start": 10, "step": 0.5, "unit": "s"},
    {"name": "phi", "step": 0.1, "unit": "rad", "wrap": True},
]


@pytest.fixture
def tune(sluice):
    """The signal has three pulses, as (frame, phi, height): (10, 0, 5), (50, 4, 9) and (52, 4, 7)."""
    signal = np.zeros((100, 8), "int16")
    signal[10, 0], signal[50, 4], signal[52, 4] = 5, 9, 7
    pipeline = {"source": sluice.source(0 * signal, axes=AXES), "stages": [EVERY_FRAME]}

    def run(truth, *options, **keys):
        files = ["--signal", sluice.write("signal.npy", signal), "--truth", sluice.write("truth.txt", truth)]
        return Tuned(sluice, pipeline, "--vary=hit.above=0,6,8", *files, *options, **keys)

    return run


@pytest.mark.parametrize(
    ("truth", "tolerances", "found"),
    [
        ("frame\n51\n10\n80\n", ["0"], [1, 0, 0]),
        ("frame\n51\n10\n80\n", ["1"], [2, 1, 1]),
        ("event,kind\n53,alpha\n7,beta\n", ["time=1.5 s"], [2, 1, 1]),
        ("time\n15\n36\n", ["0"], [2, 1, 0]),
        ("frame,phi\n10,0.7\n50,0.2\n", ["phi=1"], [1, 0, 0]),
        ("frame,phi\n10,0.7\n50,0.2\n", ["phi=200 mrad"], [2, 1, 1]),
        ('{"index":{"time":50,"phi":5},"coord":{"time":35,"phi":0.5}}\n', ["phi=1"], [1, 1, 1]),
        ("Run 7;\n;\nframe;phi\n10;0,7\n;\n50;0,2\n".encode("utf-16"), ["phi=1"], [1, 0, 0]),
        (gzip.compress(b"frame\n51\n\n10\n80\n", mtime=0), ["1"], [2, 1, 1]),
        (gzip.compress('{"index":{"time":50}}\r'.encode("utf-16"), mtime=0), ["0"], [1, 1, 1]),
        ('# run 7\n{"index":{"time":50.0}}\n', ["0"], [1, 1, 1]),
        ("Frame,PHI\n10,0\n", ["phi=0"], [1, 0, 0]),
        ('\ufeff"frame";"phi"\r\n10;0\r\n', ["phi=0"], [1, 0, 0]),
    ],
)
def test_each_row_is_found_once_within_its_tolerances(tune, truth, tolerances, found):
    tuned = tune(truth, *(f"--tolerance={tolerance}" for tolerance in tolerances))
    assert tuned.column("signal_pass") == found


def test_rows_beyond_the_data_are_missed_and_said_to_be(tune):
    tuned = tune("frame\n10\n500\n", "--tolerance=0")
    assert (tuned.column("efficiency")[0], "1 of the 2 signals" in tuned.stderr) == (0.5, True)


@pytest.mark.parametrize(
    ("truth", "options", "cause"),
    [
        ("frame\n1\n", [], "give --tolerance"),
        ("when\n1\n", ["--tolerance=1"], "needs a column 'event' or 'frame'"),
        ("Run 7\nframe\n1\n", ["--tolerance=1"], "first line names 'Run 7'"),
        ("1,2\n", ["--tolerance=1"], "needs a header"),
        ("frame\n", ["--tolerance=1"], "no signals"),
        ("frame\n-4\n", ["--tolerance=1"], "outside any stream"),
        ("frame,pt\n1,tall\n", ["--turn-on=pt"], "line 2"),
        ("frame,pt\n1,nan\n", ["--turn-on=pt"], "no finite 'pt'"),
        ("frame,pt\n1,2\n", ["--turn-on=pr"], "did you mean 'pt'"),
        ("frame,pt\n100,2\n", ["--turn-on=pt"], "the signal has 100"),
        ("frame,phi\n1,2\n", ["--tolerance=phi=0.4"], "in steps of 0.1 rad"),
        ("frame,eta\n1,2\n", ["--tolerance=eta=1"], "unknown axis 'eta'"),
        ('{"index":{"time":1}}\n{"time":2}\n', ["--tolerance=1"], "truth.txt:2:"),
    ],
)
def test_a_bad_truth_is_refused(tune, truth, options, cause):
    assert cause in tune(truth, *options, status=2).stderr


def test_the_turn_on_points_are_interpolated(sluice):
    signal = np.zeros((40, 1), "int16")
    signal[[*range(10, 12), *range(20, 28), *range(30, 40)]] = 1
    truth = sluice.write("truth.csv", "event,pt\n" + "".join(f"{event},{event // 10 * 10}\n" for event in range(40)))
    pipeline = {"source": sluice.source(signal), "stages": [EVERY_FRAME]}
    tuned = Tuned(sluice, pipeline, "--vary=hit.above=0,1", "--signal=samples.npy", "--truth", truth, "--turn-on=pt")
    assert tuned.column("signal_pass", "turn_on.csv")[:4] == [0, 2, 8, 10]
    assert (tuned.column("turn_on_50"), tuned.column("turn_on_95")) == ([15, None], [27.5, None])


def test_a_simulations_truth_is_read_as_it_is(sluice):
    sluice.run(PIPELINES / "jets.yaml", "--record", "signal.rec", "--set", "source.truth=truth.jsonl")
    options = ["--signal=signal.rec", "--truth=truth.jsonl", "--tolerance=eta=2", "--tolerance=phi=2"]
    tuned = Tuned(sluice, PIPELINES / "jets.yaml", "--vary=jet.above=120,3600", *options)
    jets = len((sluice.folder / "truth.jsonl").read_text().splitlines())
    assert (tuned.column("signal_pass"), tuned.column("signal_total")[0]) == ([jets, 0], jets)


@pytest.mark.parametrize(("shape", "axes"), [((20000, 2), ["time", "channel"]), ((20, 30), ["time", "sample"])])
def test_injected_pulses_turn_on_at_the_level(sluice, device, shape, axes):
    source = sluice.source(np.full(shape, 100, "uint16"), axes=axes)
    pipeline = {"source": source, "stages": [{"name": "x", "type": "threshold"}]}
    options = ["--vary=x.above=115,135", "--inject=pulses", "--amplitude=10:40:10", "--set=inject.width=3"]
    tuned = Tuned(sluice, pipeline, *options, f"--tolerance={axes[1]}=0", "--block", 7, device=device)
    assert tuned.column("background_pass") == [0, 0]
    assert tuned.column("signal_pass", "turn_on.csv") == [0, 5, 5, 5, 0, 0, 0, 5]
    assert tuned.column("turn_on_50") == [15, 35]


def test_a_records_own_pulse_is_not_taken_for_the_injected_one(sluice):
    records = np.zeros((400, 1000), "int16")
    records[:, 500] = 900
    pipeline = {
        "source": sluice.source(records, axes=["time", "sample"]),
        "stages": [{"name": "x", "type": "threshold"}],
    }
    tuned = Tuned(sluice, pipeline, "--vary=x.above=5,100", "--inject=pulses", "--amplitude=10")
    assert tuned.column("efficiency") == pytest.approx([1, 25 / 1000], abs=0.02)


def test_dead_time_costs_signals_what_it_costs_the_background(sluice):
    background = np.zeros((100, 1), "int16")
    background[::10], background[5] = 5, 9
    stages = [EVERY_FRAME | {"publish": False}, {"type": "menu", "lines": {"any": {"above": 1}}, "dead_time": 3}]
    signal = sluice.write("signal.npy", np.full((40, 1), 9, "int16"))
    pipeline = {"source": sluice.source(background), "stages": stages}
    tuned = Tuned(sluice, pipeline, "--vary=menu.lines.any.above=1,6", "--signal", signal)
    assert tuned.column("signal_pass") == [40, 40]
    assert tuned.column("efficiency") == pytest.approx([1 - 11 * 3 / 100, 1 - 3 / 100])
    assert "97.0% of the time is live" in tuned.stderr


def test_events_that_where_rejects_are_no_signals(tune):
    truth = "event,pt\n10,20\n50,120\n50,30\n52,110\n60,150\n70,40\n"
    tuned = tune(truth, "--turn-on=pt", "--where=pt=100:1000")
    assert (tuned.column("signal_pass"), tuned.column("signal_total")) == ([2, 2, 1], [3, 3, 3])
    assert tuned.column("bin_mean", "turn_on.csv")[:3] == [110, 120, 150]
    for open_range, events in (("100:", 3), (":35", 2)):
        assert tune(truth, "--turn-on=pt", f"--where=pt={open_range}").column("signal_total") == [events] * 3
    assert tune(truth, "--turn-on=pt").column("signal_total") == [100] * 3
    assert "no row of" in tune(truth, "--turn-on=pt", "--where=pt=500:1000", status=2).stderr


def test_nothing_is_chosen_if_nothing_finds_a_signal(tune):
    tuned = tune("frame\n80\n", "--tolerance=0", status=1)
    assert "no setting finds any signal" in tuned.stderr
    assert "no setting finds any signal" in (tuned.folder / "report.html").read_text()
    assert (tuned.column("chosen"), (tuned.folder / "tuned.yaml").exists()) == ([0, 0, 0], False)


def test_a_sum_of_the_whole_stream_finds_no_single_frames(sluice):
    pipeline = {
        "source": sluice.source(np.ones((9, 4), "int16")),
        "stages": [{"type": "integrate", "length": "all"}, EVERY_FRAME],
    }
    assert (
        "stands for the whole stream"
        in Tuned(sluice, pipeline, "--vary=hit.above=1", "--signal=samples.npy", status=2).stderr
    )


def test_injected_jets_keep_their_total_and_match_a_run_with_the_stage(sluice):
    source = sluice.source(np.zeros((400, 16, 16), "uint16"), axes=["time", *({"name": n, "wrap": True} for n in "xy")])
    inject = {"type": "inject", "signal": "jets", "amplitude": [8, 30], "width": 2}
    sums = {"type": "window_sum", "size": {"x": 15, "y": 15}}
    found = sluice.run({"source": source, "stages": [inject, sums, EVERY_FRAME]}, "--block", 7).candidates
    assert [np.mean([hit["value"] for hit in found[odd::2]]) for odd in (0, 1)] == pytest.approx([8, 30], abs=0.7)

    options = ["--vary=hit.above=8,30", "--inject=jets", "--amplitude=8,30", "--set=inject.width=2"]
    tuned = Tuned(sluice, {"source": source, "stages": [sums, EVERY_FRAME]}, *options)
    assert tuned.column("signal_pass") == [sum(hit["value"] > level for hit in found) for level in (8, 30)]


def test_injected_bursts_are_found_at_their_snr(sluice, device):
    noise = np.random.default_rng(1).normal(128, 16, (40000, 64)).round().astype("uint8")
    options = [
        "--input",
        sluice.write("noise.fil", sigproc(noise)),
        "--set=dedisperse.dm_max=200",
        "--vary=hit.above=8,14",
    ]
    options += ["--inject=dispersed", "--amplitude=3,11,20", "--set=inject.dm=100", "--set=inject.width=4"]
    assert "needs 'noise'" in Tuned(sluice, PIPELINES / "frb.yaml", *options, status=2).stderr
    tuned = Tuned(sluice, PIPELINES / "frb.yaml", *options, "--set=inject.noise=16", device=device)
    shares = np.divide(tuned.column("signal_pass", "turn_on.csv"), tuned.column("signal_total", "turn_on.csv"))
    assert list(shares) == pytest.approx([0, 1, 1, 0, 0, 1], abs=0.16)


def test_summits_have_the_saddles_that_join_them(sluice, device):
    source = sluice.source(np.int16([0, 5, 3, 9, 2, 9, 9, 4, 6, 0, 7]))
    pipeline = {"source": source, "stages": [{"type": "summits", "level": 1}]}
    outputs = [sluice.run(pipeline, "--block", block, device=device) for block in (1, 4, 99)]
    assert outputs[0].stdout == outputs[1].stdout == outputs[2].stdout
    found = sorted(zip(times(outputs[0].candidates), outputs[0].candidates, strict=True))
    saddles = {time: hit["saddle"] if hit["joined"] else None for time, hit in found}
    assert saddles == {1: 3, 3: None, 5: 2, 8: 4, 10: None}

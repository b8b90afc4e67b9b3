"""The MilkyWay plug-in's results."""

import json
import signal
import sys

import numpy as np
import pytest
from checkpoints import CHECKPOINTED, wait_for_checkpoints
from conftest import reference_data
from milkyway_models import MODEL, SHIPPED, STARS, area, assert_agrees, job, options_for, stream, with_background
from milkyway_reference import STREAM_KEYS, evaluate
from support import PROGRAM, ROOT, of_stage, times
from tuning import Tuned

on_each_device = pytest.mark.parametrize("device", ["cpu", "gpu"], indirect=True)

POWERS = with_background(MODEL, innerPower=1.4, outerPower=0.7)
VARIANTS = {
    "current": (MODEL, {}),
    "2011": (MODEL, {"edition": "2011"}),
    "2011 with powers": (POWERS, {"edition": "2011"}),
    "modfit": (MODEL | {"wedge": 12}, {"modfit": True}),
    "powers and quadratic": (with_background(POWERS, a=1e-9, b=-2e-8, c=3e-7), {"modfit": True}),
    "broken power law": (with_background(MODEL, innerPower=2.5, outerPower=3.8), {"broken_power_law": True}),
    "all halo": (with_background(MODEL, epsilon=1), {}),
    "all disc": (with_background(MODEL, epsilon=0), {}),
    "most nodes and streams": (
        MODEL | {"convolve": 256, "streams": MODEL["streams"] * 16, "area": MODEL["area"][1:]},
        {},
    ),
}
RECORDED = ["published_stripe_11", "s11_2011_reduced", "s11_reduced", "s11_general_halo", "s11_broken_power_law"]
RECORDED += ["s86_south_with_cut", "s11_full"]


def only(result):
    (candidate,) = result.candidates
    return candidate


def vector(model, *background):
    streams = [stream[key] for stream in model["streams"] for key in STREAM_KEYS]
    return [*(model["background"][key] for key in background), *streams]


def trials_job(sluice, trials, **keys):
    _, _, parameters, *options = job(sluice, **keys)
    return [SHIPPED, "--input", sluice.write("trials.npy", trials), *options, *options_for(parameters=parameters)]


@on_each_device
@pytest.mark.parametrize("variant", VARIANTS)
def test_each_precision_agrees_with_the_reference(sluice, variant, device):
    model, options = VARIANTS[variant]
    expected = evaluate(model, STARS, **options)
    assert_agrees(only(sluice.run(*job(sluice, model, **options), device=device)), expected, 1e-11)
    for precision, tolerance in (("compensated", 1e-6), ("single", 3e-5)):
        found = only(sluice.run(*job(sluice, model, precision=precision, **options), device=device))
        assert_agrees(found, expected, tolerance, count_tolerance=len(STARS) * tolerance)


@on_each_device
def test_compensation_gains_digits(sluice, device):
    model = MODEL | {
        "convolve": 256,
        "streams": MODEL["streams"][:1],
        "area": [area((16, 22.5, 32), (19, 21, 1), (-1, 1, 1))],
    }
    expected, errors = evaluate(model, STARS), {}
    for precision in ("single", "compensated", "double"):
        found = only(sluice.run(*job(sluice, model, precision=precision), device=device))
        errors[precision] = abs(found["background_integral"] / expected["background_integral"] - 1)
    assert 1000 * errors["double"] < errors["compensated"] < errors["single"] / 3


@on_each_device
@pytest.mark.parametrize("name", RECORDED)
def test_recorded_case(sluice, name, device):
    folder = reference_data("milkyway")
    cases = json.loads((folder / "expected.json").read_text())["cases"]
    assert sorted(cases) == sorted(RECORDED)
    case = cases[name]
    options = options_for(stars=folder / case["star_file"], edition=case["model"], modfit=case["modfit"])
    run = [SHIPPED, "--input", folder / case["parameter_file"], *options]
    run += options_for(broken_power_law=case["broken_power_law"])
    result = sluice.run(*run, device=device)
    assert_agrees(only(result), case["expected"], 1e-10, count_tolerance=1e-5)
    assert "warning" not in result.stderr
    compensated = only(sluice.run(*run, *options_for(precision="compensated"), device=device))
    assert compensated["search_likelihood"] == pytest.approx(case["expected"]["search_likelihood"], abs=1e-6)


@on_each_device
def test_a_stream_far_outside_the_stripe_keeps_its_digits(sluice, device):
    model = MODEL | {"streams": [stream(-1, 180, 30, 0, 0, 0.5)]}
    expected = evaluate(model, STARS)
    assert 0 < expected["stream_integral"][0] < 1e-6
    assert_agrees(only(sluice.run(*job(sluice, model), device=device)), expected)


@pytest.mark.parametrize("distance", [11.5, 12.05, 13])
@on_each_device
def test_floats_do_not_flatter_a_stream_that_the_grid_misses(sluice, device, distance):
    model = MODEL | {"streams": [stream(-0.5, 190, distance, 1.2, 0.4, 0.7)]}
    expected = evaluate(model, STARS)
    assert 0 < expected["stream_integral"][0] < 1e-30
    assert_agrees(only(sluice.run(*job(sluice, model, precision="compensated"), device=device)), expected)


def test_no_streams_leave_the_background_alone(sluice):
    found = only(sluice.run(*job(sluice, MODEL | {"streams": []})))
    assert found["search_likelihood"] == found["background_likelihood"]
    assert found["search_likelihood"] == pytest.approx(evaluate(MODEL | {"streams": []}, STARS)["search_likelihood"])


@on_each_device
@pytest.mark.parametrize(("edition", "fitted"), [("current", ("epsilon", "q")), ("2011", ("q", "r0"))])
def test_max_find_picks_the_best_trial(sluice, edition, fitted, device):
    models = [with_background(MODEL, q=q) for q in (1.4, 0.2, 0.55, 0.3, 0.9)]
    expected = [evaluate(model, STARS, edition=edition) for model in models]
    trials = np.array([vector(model, *fitted) for model in models])
    result = sluice.run(*trials_job(sluice, trials, edition=edition, publish=True), device=device)
    scored, (best,) = of_stage(result.candidates, "model"), of_stage(result.candidates, "best")
    for found, wanted in zip(scored, expected, strict=True):
        assert_agrees(found, wanted)
    winner = scored[np.argmax([wanted["search_likelihood"] for wanted in expected])]
    assert best == winner | {"stage": "best", "value": winner["search_likelihood"]}
    assert times([best]) not in ([0], [4])


@on_each_device
def test_a_trial_that_cannot_be_scored_says_why_and_loses(sluice, device):
    trials = np.array([vector(MODEL, "epsilon", "q")] * 6)
    for row, (column, value) in enumerate([(1, 0), (0, 1.5), (7, 0), (3, np.nan), (7, 1e-5)]):
        trials[row, column] = value
    result = sluice.run(*trials_job(sluice, trials, publish=True), device=device)
    *failed, sound = of_stage(result.candidates, "model")
    assert [trial["problem"] for trial in failed] == [
        "q is 0",
        "the background's epsilon is outside 0 to 1",
        "a stream's sigma is 0",
        "a parameter is not finite",
        "a result is not finite",
    ]
    assert {trial["search_likelihood"] for trial in failed} == {-999}
    assert (failed[0]["stream_integral"], failed[4]["stream_integral"][0]) == ([None, None], 0)
    assert "problem" not in sound
    assert times(of_stage(result.candidates, "best")) == [5]
    assert result.report["stages"][0]["failed_trials"] == 5


def test_a_cut_sees_nothing_of_a_failed_trial_but_its_problem(sluice):
    trials = np.array([vector(MODEL, "epsilon", "q")] * 3)
    trials[1, 1] = 0
    _, *options = trials_job(sluice, trials, publish=True)
    cuts = """
  - {name: scored, type: select, input: model, where: search_likelihood < 0}
  - {name: failed, type: select, input: model, where: "problem == 'q is 0'"}
  - {name: best,"""
    pipeline = SHIPPED.read_text().replace("\n  - {name: best,", cuts)
    found = sluice.run(pipeline, *options).candidates
    assert (times(of_stage(found, "scored")), times(of_stage(found, "failed"))) == ([0, 2], [1])
    assert of_stage(found, "scored")[0] == of_stage(found, "model")[0] | {"stage": "scored"}


def test_a_run_in_which_every_trial_fails_has_no_best_and_fails(sluice):
    trials = np.array([vector(MODEL, "epsilon", "q")] * 3)
    trials[:, 1] = 0
    job = trials_job(sluice, trials)
    result = sluice.run(*job, status=1)
    assert "every trial of stage 'model' failed; in the last, q is 0" in result.stderr
    assert (result.candidates, result.report["stages"][0]["failed_trials"]) == ([], 3)
    assert "every trial" in sluice("tune", *job, "--vary=best.count=1,2", "--out=tuned", status=1).stderr


@pytest.mark.parametrize("precision", ["single", "compensated", "double"])
def test_neither_threads_nor_blocks_change_a_bit(sluice, precision):
    model = MODEL | {"area": [area((16, 22.5, 70), (320, 410, 333), (-1.25, 1.25, 30))]}
    run = [*job(sluice, model, precision=precision, publish=True), "--input", "model.lua"]
    alone = sluice.run(*run, "--set=run.threads=1")
    assert sluice.run(*run, "--set=run.threads=3", "--block=2").stdout == alone.stdout
    # The second trial's steps are longer than the first's, which began with short ones.
    first, second, _ = alone.candidates
    assert first | {"index": 0} == second | {"index": 0}


def long_job(sluice, device):
    along, across = (1200, 100) if device == "cpu" else (20000, 1000)
    stripe = area((16, 22.5, 64), (320, 410, along), (-1.25, 1.25, across))
    return [*job(sluice, MODEL | {"area": [stripe, MODEL["area"][1]]}), "--set=run.threads=1"]


@pytest.mark.slow
@on_each_device
def test_a_long_integral_goes_on_from_its_checkpoint(sluice, device):
    run = long_job(sluice, device)
    whole = sluice.run(*run, device=device).stdout
    killed = sluice.start(*run, *CHECKPOINTED, device=device)
    wait_for_checkpoints(sluice, killed, 3)
    killed.popen.kill()
    killed.popen.wait()

    # Each run is stopped after a few steps, so only by resuming can one of them finish.
    for stops in range(200):
        process = sluice.start(*run, *CHECKPOINTED, device=device)
        wait_for_checkpoints(sluice, process, 4)
        process.popen.send_signal(signal.SIGINT)
        if "was stopped before it had searched" not in process.finish().stderr:
            assert stops > 0
            break
        assert (sluice.folder / "out.jsonl").read_text() == ""
    assert (sluice.folder / "out.jsonl").read_text() == whole


def test_a_checkpoint_refuses_other_stars(sluice):
    run = job(sluice)
    sluice.run(*run, *CHECKPOINTED)
    sluice.write("stars.txt", "1\n100 -50 20\n")
    assert "a file has changed" in sluice.refusal(*run, *CHECKPOINTED)


def test_a_recording_replays_with_the_installed_plugin(sluice):
    live = sluice.run(*job(sluice), "--record", "trial.rec")
    assert sluice("replay", "trial.rec").stdout == live.stdout != ""


def test_tune_counts_the_trials_over_a_likelihood(sluice):
    trials = np.array([vector(with_background(MODEL, q=q), "epsilon", "q") for q in (0.2, 0.55, 0.6, 3)])
    pipeline, *options = trials_job(sluice, trials)
    scores = sorted(trial["value"] for trial in sluice.run(pipeline, *options, "--set=best.span=1").candidates)
    levels = f"best.above={scores[0] - 1},{scores[1]},{scores[3]}"
    tuned = Tuned(sluice, pipeline, *options, "--set=best.span=1", "--vary", levels, "--count=candidates")
    assert tuned.column("background_pass") == [4, 2, 0]


def test_the_shipped_example_finds_its_stream(sluice):
    assert only(sluice.run(SHIPPED))["stream_star_count"] == [pytest.approx(200 / (1 + np.exp(0.5)), rel=0.25)]


def test_the_benchmark_measures_every_precision(sluice):
    script = ROOT / "stages/plugins/milkyway/bench.py"
    printed = sluice.spawn(script, PROGRAM, "--device=cpu", "--quick", program=sys.executable).finish().stdout
    assert [line.split()[2] for line in printed.splitlines()[1:]] == ["double", "compensated", "single"]


def test_a_parameter_file_can_be_sent_as_a_live_trial(sluice, network):
    expected, address = only(sluice.run(*job(sluice))), network.address()
    source = {"type": "zmq", "bind": address, "dtype": "float64", "shape": [15]}
    stage = {"type": "stream_likelihood", "parameters": "model.lua", "stars": "stars.txt"}
    process = sluice.start({"plugins": ["milkyway"], "source": source, "stages": [stage]})
    sluice("send", "model.lua", address, "--plugin", "milkyway")
    assert only(process.finish())["search_likelihood"] == expected["search_likelihood"]

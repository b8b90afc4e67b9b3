"""A farm that shares out files gives the bytes and the counts of one process."""

import gzip
import json

import h5py
import numpy as np
import pytest
from farms import assert_same, of_ranks, on_devices
from jobs import STATEFUL, arithmetic_noise, bursts, damaged, labelled, masked, recorded, series, spectra
from random_jobs import channels_with_nans, flat_topped_records, random_search, tied_towers
from support import EVERY_FRAME, PIPELINES, on_each_device, times
from telescope_files import guppi_block, sigproc


def at_full_speed(job):
    def make(sluice):
        pipeline = job(sluice)
        return pipeline | {"stages": [stage for stage in pipeline["stages"] if stage["type"] != "drill"]}

    make.__name__ = job.__name__
    return make


def from_array(case):
    def make(sluice):
        samples, axes, stages = case(np.random.default_rng(1))
        return {"source": sluice.source(samples, axes=axes), "stages": stages}

    make.__name__ = case.__name__
    return make


def restarted(sluice, network):
    """A recording that starts late, and has gaps and a restart."""
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": [4]}
    process = sluice.start({"source": source, "stages": []}, "--record", "run.rec")
    sender, samples = network.sender(address), arithmetic_noise(4000, 4)
    for number, first in enumerate([10**9, 10**9 + 1003, 0, 1400]):
        sender.send(samples[1000 * number : 1000 * number + 1000], first=first)
    sender.end()
    process.finish()
    return {"source": {"type": "file", "path": "run.rec"}, "stages": STATEFUL[:-1]}


def voltages(sluice):
    samples = np.random.default_rng(1).integers(-50, 50, (12, 64, 2, 2, 2), dtype="int8")
    blocks = [guppi_block(block, PKTIDX=16 * (number + number // 5)) for number, block in enumerate(samples)]
    stages = [{"type": "intensity"}, {"type": "window_sum", "size": {"time": 5}}, {"type": "max_find", "span": 7}]
    return {"source": {"type": "file", "path": sluice.write("a.raw", b"".join(blocks))}, "stages": stages}


def sliding_scan(sluice):
    counts = np.random.default_rng(1).poisson(3, (40, 6, 6)).astype("uint16")
    scan = {"type": "scan", "analysis": "prospective", "span": 6, "radius": 2, "replicates": 19}
    return {"source": sluice.source(counts), "stages": [scan]}


def simulated(sluice):
    source = {"type": "simulate", "shape": [4], "frames": 3000, "inject": "pulses", "width": 20, "probability": 0.02}
    return {"source": source, "stages": [{"type": "threshold", "above": 30}]}


def hdf5(sluice):
    with h5py.File(sluice.folder / "a.h5", "w") as file:
        file["samples"] = arithmetic_noise(2000, 4)
    return {"source": {"type": "file", "path": "a.h5"}, "stages": STATEFUL}


def gzipped(sluice):
    pipeline = hdf5(sluice)
    sluice.write("a.h5", gzip.compress((sluice.folder / "a.h5").read_bytes(), mtime=0))
    return pipeline


EXACT = [
    *map(at_full_speed, [series, labelled, masked, bursts, recorded, damaged]),
    *map(from_array, [tied_towers, channels_with_nans, flat_topped_records]),
    voltages,
    simulated,
    hdf5,
    gzipped,
    sliding_scan,
]


@pytest.mark.parametrize("job", EXACT)
def test_short_ranges_change_nothing(sluice, farm, device, job):
    pipeline = job(sluice)
    whole = sluice.run(pipeline)
    assert len(whole.candidates) > 20
    frames = whole.report["frames"]["processed"]
    result = farm.run(pipeline, f"--set=farm.range={frames // 37 + 1}", ranks=on_devices("cpu", device, "cpu"))
    assert_same(result, whole)
    assert result.report["cut"] == "time_ranges"
    assert of_ranks(result.report, "device") == ["cpu", device, "cpu"]
    assert min(of_ranks(result.report, "tasks")) > 0
    assert sum(rank["frames"]["processed"] for rank in result.report["ranks"]) == frames


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_ranges_of_its_own_choosing_change_nothing(sluice, farm, device, ranks):
    pipeline = {"source": sluice.source(arithmetic_noise(200_000, 4)), "stages": STATEFUL}
    result = farm.run(pipeline, ranks=on_devices(device, "cpu", "cpu")[:ranks])
    assert_same(result, sluice.run(pipeline))
    assert min(of_ranks(result.report, "tasks")) > 0
    assert f"{ranks} rank" in result.stderr


def test_a_cut_after_every_frame_changes_nothing(sluice, farm):
    pipeline = {"source": sluice.source(arithmetic_noise(600, 4)), "stages": STATEFUL}
    assert_same(farm.run(pipeline, "--set=farm.range=1", ranks=3), sluice.run(pipeline))


def test_a_run_over_threshold_may_outlast_many_ranges(sluice, farm):
    samples = np.zeros(1000, "int16")
    samples[100:900], samples[500] = 5, 9
    pipeline = {"source": sluice.source(samples), "stages": [{"type": "threshold", "above": 1}], "farm": {"range": 30}}
    [pulse] = farm.run(pipeline, ranks=3).candidates
    assert (pulse["index"], pulse["start"], pulse["width"], pulse["area"]) == ({"time": 500}, 100, 800, 4004)


@pytest.mark.parametrize("on_gap", ["cut", "mask"])
def test_late_starts_gaps_and_restarts_change_nothing(sluice, farm, network, on_gap):
    pipeline = restarted(sluice, network) | {"run": {"on_gap": on_gap}}
    whole = sluice.run(pipeline)
    assert whole.report["gaps"] == 3
    for frames in (250, 1001):
        assert_same(farm.run(pipeline, f"--set=farm.range={frames}", ranks=3), whole)


@pytest.mark.parametrize("seed", range(4))
def test_random_searches_across_files_and_gaps(sluice, farm, device, seed):
    random = np.random.default_rng(seed)
    pipeline = random_search(sluice, random, seed)
    frames = random.integers(20, 400)
    result = farm.run(pipeline, f"--set=farm.range={frames}", ranks=on_devices(device, "cpu", "cpu"))
    assert_same(result, sluice.run(pipeline))


@on_each_device
def test_ranks_of_one_kind_cut_a_per_device_pipeline_anywhere(sluice, farm, device):
    pipeline = at_full_speed(spectra)(sluice)
    result = farm.run(pipeline, "--set=farm.range=3000", device=device)
    assert_same(result, sluice.run(pipeline, device=device))
    assert result.report["cut"] == "time_ranges"


@on_each_device
@pytest.mark.parametrize("name", ["milkyway", "setiathome"])
def test_searches_of_spans(sluice, farm, device, name):
    pipeline = PIPELINES / f"{name}.yaml"
    whole = sluice.run(pipeline, device=device)
    assert whole.candidates
    assert_same(farm.run(pipeline, device=device), whole)


def three_files(sluice, samples):
    return [sluice.write(f"{number}.npy", part) for number, part in enumerate(np.array_split(samples, 3))]


@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_ranks_of_different_kinds_take_whole_files_of_a_per_device_pipeline(sluice, farm, device):
    pipeline = at_full_speed(spectra)(sluice)
    ranks = on_devices("cpu", device)
    lone = farm.run(pipeline, ranks=ranks)
    assert "cut by whole files, as results depend on the device" in lone.stderr
    assert lone.stdout == sluice.run(pipeline, device=device).stdout

    pipeline["source"]["path"] = three_files(sluice, np.random.default_rng(1).normal(0, 9, 60000).astype("float32"))
    result = farm.run(pipeline, "--output", "farm.jsonl", ranks=ranks)
    assert result.report["cut"] == "whole_files"
    assert sorted(of_ranks(result.report, "tasks")) == [1, 2]
    sluice.run(pipeline, "--output", "whole.jsonl")
    sluice("diff", "farm.jsonl", "whole.jsonl", "--tolerance", "1e-4")


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_sum_of_the_whole_stream_is_cut_by_whole_files(sluice, farm, ranks):
    paths = three_files(sluice, arithmetic_noise(300, 8))
    pipeline = {
        "source": {"type": "file", "path": paths},
        "stages": [{"type": "integrate", "length": "all"}, EVERY_FRAME],
    }
    assert "set farm.each_file" in farm.refusal(pipeline, ranks=ranks)
    result = farm.run(pipeline, "--set=farm.each_file=true", ranks=ranks)
    assert "cut by whole files, as stage 'integrate' sums the whole stream" in result.stderr
    assert result.report["cut"] == "whole_files"
    assert result.stdout == "".join(sluice.run(pipeline, "--input", path).stdout for path in paths)


def test_an_input_with_no_frames_is_refused(sluice, farm):
    pipeline = {"source": sluice.source(np.ones((0, 4), "int16")), "stages": [EVERY_FRAME]}
    assert "no frames" in farm.run(pipeline, ranks=3, status=2).stderr


def test_more_ranks_than_frames(sluice, farm):
    pipeline = {"source": sluice.source(np.ones((1, 4), "int16")), "stages": [EVERY_FRAME]}
    assert_same(farm.run(pipeline, ranks=3), sluice.run(pipeline))


def test_a_damaged_file_is_counted_once(sluice, farm):
    samples = np.random.default_rng(1).integers(1, 200, (3, 200, 8), dtype="uint8")
    paths = [sluice.write(f"{part}.fil", sigproc(samples[part])[: -3 if part else None]) for part in range(3)]
    pipeline = {"source": {"type": "file", "path": paths, "ignore_times": True}, "stages": [EVERY_FRAME]}
    whole = sluice.run(pipeline)
    assert whole.report["source_incidents"] == {"damaged_files": 2}
    for frames in (21, 399):
        assert_same(farm.run(pipeline, f"--set=farm.range={frames}", ranks=3), whole)


def test_bad_input_part_of_the_way_keeps_what_came_before(sluice, farm):
    pipeline = at_full_speed(labelled)(sluice)
    path = sluice.folder / "wave.dat"
    data = bytearray(path.read_bytes())
    data[32 * 500] += 2
    path.write_bytes(data)
    whole, result = sluice.run(pipeline, status=2), farm.run(pipeline, "--set=farm.range=70", ranks=3, status=2)
    assert_same(result, whole)
    assert result.report["error"] == whole.report["error"]


def test_a_failing_stage_stops_the_farm_and_names_its_rank(sluice, farm):
    stages = [{"type": "drill", "fail_at": 250}, EVERY_FRAME]
    result = farm.run({"source": sluice.source(np.ones(900)), "stages": stages, "farm": {"range": 50}}, status=1)
    assert result.report["error"].startswith("rank ")
    assert "stage 'drill'" in result.report["error"]
    assert times(result.candidates) == list(range(len(result.candidates)))
    assert len(result.candidates) <= 250


def test_a_pipe_is_dealt_out(sluice, farm):
    samples = arithmetic_noise(4000, 4)
    pipeline = {"source": {"type": "file", "path": "-", "format": "raw", "dtype": "int16", "shape": [4]}}
    pipeline |= {"stages": STATEFUL, "run": {"block": 300}}
    result = farm.run(pipeline, stdin=samples.tobytes(), ranks=3)
    assert_same(result, sluice.run(pipeline, stdin=samples.tobytes()))
    assert (result.report["cut"], result.report["cut_reason"]) == ("dealt_blocks", "the source can be read only once")


@pytest.mark.parametrize("job", EXACT[:4] + EXACT[-1:])
def test_a_file_that_is_recorded_is_dealt_out(sluice, farm, device, job):
    pipeline = job(sluice) | {"run": job(sluice).get("run", {}) | {"block": 7 if job is sliding_scan else 90}}
    whole = sluice.run(pipeline)
    result = farm.run(pipeline, "--record", "farm.rec", ranks=on_devices("cpu", device, "cpu"))
    assert_same(result, whole)
    assert result.report["cut"] == "dealt_blocks"
    assert sum(tasks > 0 for tasks in of_ranks(result.report, "tasks")) > 1
    assert sluice("replay", "farm.rec", "--device", "cpu").stdout == whole.stdout


def test_tune_gives_the_files_of_one_process(sluice, farm, device):
    stages = [STATEFUL[0], STATEFUL[1], {"type": "menu", "lines": {"runs": {"prescale": 2}}, "dead_time": 9}]
    pipeline = sluice.pipeline_file({"source": sluice.source(arithmetic_noise(20000, 4)), "stages": stages})
    options = [pipeline, "--vary=pulse.above=440:560:20", "--vary=sums.size.time=8,9", "--inject=pulses"]
    options += ["--amplitude=50,200", "--tolerance=12", "--frame-rate=1kHz", "--target-rate=50Hz"]
    sluice("tune", *options, "--out", "one", "--device", "cpu")
    farm("tune", *options, "--out", "farm", ranks=on_devices("cpu", device, "cpu"))
    names = sorted(path.name for path in (sluice.folder / "one").iterdir())
    assert {"results.csv", "turn_on.csv", "tuned.yaml"} <= set(names)
    for name in names:
        assert (sluice.folder / "farm" / name).read_bytes() == (sluice.folder / "one" / name).read_bytes(), name


def test_tune_makes_a_pass_for_each_source(sluice, farm):
    sluice.write("signal.npy", arithmetic_noise(300, 4) + 30)
    pipeline = sluice.pipeline_file({"source": sluice.source(arithmetic_noise(900, 4)), "stages": [EVERY_FRAME]})
    options = [pipeline, "--vary=hit.above=60:130:10", "--signal=signal.npy", "--device=cpu"]
    sluice("tune", *options, "--out", "one")
    assert "2 passes" in farm("tune", *options, "--out", "farm", ranks=3).stderr
    assert (sluice.folder / "farm/results.csv").read_text() == (sluice.folder / "one/results.csv").read_text()


def test_check_shows_the_cut_and_each_rank_and_writes_nothing(sluice, farm):
    pipeline = sluice.pipeline_file({"source": sluice.source(arithmetic_noise(50, 4)), "stages": STATEFUL[:2]})
    lines = farm("check", pipeline, "--output=out.jsonl", ranks=[["--set=run.threads=3"], ["--set", "run.threads=5"]])
    lines = lines.stdout.splitlines()
    assert lines[0] == "2 ranks, time ranges: each with an overlap of 8 frames"
    assert [line.split()[-1] for line in lines[1:]] == ["threads", "3", "5"]
    assert not (sluice.folder / "out.jsonl").exists()


def test_ranks_on_the_same_cores_share_them(sluice, farm):
    pipeline = {"source": sluice.source(np.ones(9)), "stages": [EVERY_FRAME]}
    [alone] = of_ranks(farm.run(pipeline, ranks=1).report, "threads")
    assert of_ranks(farm.run(pipeline, ranks=2).report, "threads") == [max(alone // 2, 1)] * 2


@pytest.mark.parametrize("device", ["gpu"], indirect=True)
@pytest.mark.parametrize(
    ("stage", "others"), [({"type": "window_sum", "size": {"time": 2}}, "cpu"), ({"type": "drill"}, "gpu")]
)
def test_auto_gives_a_gpu_to_one_rank_unless_the_search_is_heavy(farm, device, stage, others):
    source = {"type": "simulate", "shape": [64], "frames": 50, "rate": 1000}
    report = farm.run({"source": source, "stages": [stage, EVERY_FRAME]}, device=None, ranks=3).report
    assert of_ranks(report, "device")[1:] == [others] * 2
    assert "auto" in report["device_reason"]


class TestRefusals:
    @pytest.fixture
    def pipeline(self, sluice):
        return {"source": sluice.source(arithmetic_noise(50, 4)), "stages": [EVERY_FRAME]}

    def test_a_mistake_is_told_once(self, farm, pipeline):
        assert farm.refusal(pipeline, "--set=hit.abve=1", ranks=3).count("did you mean 'above'") == 1

    def test_a_mistake_of_one_rank(self, farm, pipeline):
        assert "rank 1: " in farm.refusal(pipeline, ranks=[["--device=cpu"], ["--block=0"]])

    def test_other_arguments(self, farm, pipeline):
        assert "rank 1 has other arguments" in farm.refusal(pipeline, ranks=[[], ["--set=hit.above=3"]])

    def test_other_handling_of_gaps(self, farm, pipeline):
        assert "on rank 1 run.on_gap is mask" in farm.refusal(pipeline, ranks=[[], ["--set=run.on_gap=mask"]])

    def test_stages_that_differ(self, farm, pipeline):
        assert "they differ between ranks" in farm.refusal(pipeline, "--set=hit.above=${rank}")

    def test_copies_of_the_input_that_differ(self, sluice, farm, pipeline):
        three_files(sluice, arithmetic_noise(50, 4))
        message = farm.refusal(pipeline, "--input=${rank}.npy", "--set=farm.inputs=shared", ranks=3)
        assert "on rank 0 it is 17 frames of int16 [time, channel 4] and on rank 2 it is 16 frames" in message

    def test_a_sweep_of_an_input_for_each_rank(self, sluice, farm, pipeline):
        path = sluice.write("pipeline.yaml", json.dumps(pipeline))
        result = farm("tune", path, "--input=${rank}.npy", "--vary=hit.above=1,2", "--out=tuned", status=2)
        assert "a sweep has one input" in result.stderr

    def test_a_command_that_needs_no_farm(self, farm):
        assert "unknown command 'info'" in farm("info", "a.npy", status=2, ranks=1).stderr

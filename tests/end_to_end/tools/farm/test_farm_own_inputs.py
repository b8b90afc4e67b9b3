"""Each rank has an input of its own, and the collector makes one stream of their candidates."""

import os
import signal

import numpy as np
import pytest
from farms import of_ranks, on_devices, signal_rank
from support import EVERY_FRAME, PATIENCE, PIPELINES, of_stage, times, wavedump_bytes
from watched import Watched

PULSE = {"name": "pulse", "type": "threshold", "above": 80, "hysteresis": 50}
ACROSS = [
    {"name": "pair", "type": "coincidence", "input": "pulse", "window": 3, "on": "start"},
    {"name": "event", "type": "cluster", "input": "pulse", "within": {"time": 4, "channel": 9}},
    {
        "name": "menu",
        "type": "menu",
        "lines": {
            "pairs": {"of": "pair", "prescale": 2},
            "lone": {"of": "event", "fields": {"members": 1}},
            "last": {"of": "pulse", "index": {"channel": 2}, "prescale": 3},
            "quiet": {"of": "pulse", "at_most": 0, "prescale": 50},
        },
        "dead_time": 4,
    },
]


def beams(sluice, count, frames=6000):
    samples = np.random.default_rng(1).integers(0, 85, (count, frames), dtype="int16")
    for beam, own in enumerate(samples):
        sluice.write(f"beam{beam}.npy", own)
    return samples


def test_stages_across_ranks_find_what_they_would_across_channels(sluice, farm, device):
    samples = beams(sluice, 3)
    stacked = sluice.run({"source": sluice.source(samples.T), "stages": [PULSE, *ACROSS]})
    pipeline = {"source": {"type": "file", "path": "beam${rank}.npy"}, "stages": [PULSE]}
    pipeline["farm"] = {"axis": "channel", "stages": ACROSS}
    ranks = [
        [*options, f"--block={block}"]
        for options, block in zip(on_devices("cpu", device, "cpu"), (7, 100, 6000), strict=True)
    ]
    result = farm.run(pipeline, ranks=ranks)
    for name in ("pulse", "pair", "event", "menu"):
        assert len(of_stage(stacked.candidates, name)) > 20
        assert of_stage(result.candidates, name) == of_stage(stacked.candidates, name), name
    assert result.stdout == farm.run(pipeline, "--block=33", ranks=3).stdout
    assert result.report["cut"] == "own_inputs"
    assert result.report["frames"] == {"offered": 18000, "processed": 18000, "dropped": 0, "missing": 0}
    assert result.report["stages"][0]["candidates"] == sum(of_ranks(result.report, "candidates"))
    assert result.report["stages"][3]["lines"] == stacked.report["stages"][3]["lines"]
    assert result.report["live_fraction"] == pytest.approx(stacked.report["live_fraction"])


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_inputs_of_unequal_length_are_merged_in_order(sluice, farm, ranks):
    for rank in range(ranks):
        sluice.write(f"{rank:03}.npy", np.full(100 * (rank + 1), rank + 1))
    result = farm.run("source: {type: file, path: ${rank:03}.npy}\nstages: [{type: max_find}]", ranks=ranks)
    expected = [({"time": time, "rank": rank}, rank + 1) for time in range(300) for rank in range(time // 100, ranks)]
    assert [(candidate["index"], candidate["value"]) for candidate in result.candidates] == expected


def test_an_environment_variable_gives_each_rank_its_input_and_level(sluice, farm):
    samples = beams(sluice, 2)
    number = "${OMPI_COMM_WORLD_RANK}"
    pipeline = {
        "source": {"type": "file", "path": f"beam{number}.npy"},
        "stages": [EVERY_FRAME | {"above": f"8{number}"}],
    }
    result = farm.run(pipeline)
    assert "if they are copies, set farm.inputs to shared" in result.stderr
    found = [(candidate["index"]["time"], candidate["index"]["rank"]) for candidate in result.candidates]
    assert found == [tuple(place) for place in np.argwhere(samples.T > [80, 81])]


def test_an_accept_across_boards_carries_their_event_number(sluice, farm):
    for board in range(2):
        records = np.zeros((20, 8), "uint16")
        records[[3, 9 + board], 4] = 100
        sluice.write(f"wave{board}.dat", wavedump_bytes(records, first_event=500))
    pipeline = {"source": {"type": "file", "path": "wave${rank}.dat"}, "stages": [PULSE | {"publish": False}]}
    pipeline["farm"] = {"stages": [{"type": "menu", "lines": {"both": {"count": 2}}}]}
    [accept] = farm.run(pipeline).candidates
    assert (accept["index"], accept["event"], accept["lines"]) == ({"time": 3}, 503, ["both"])


def test_a_burst_in_all_beams_is_marked_as_interference(farm, device):
    result = farm.run(PIPELINES / "beams.yaml", ranks=on_devices("cpu", device, "cpu"))
    seconds = lambda name: [round(found["coord"]["time"]) for found in of_stage(result.candidates, name)]  # noqa: E731
    assert seconds("burst") == [1, 2, 3, 6, 6, 6]
    assert seconds("interference") == [6]
    assert [found["index"]["beam"] for found in of_stage(result.candidates, "burst")[:3]] == [0, 1, 2]


@pytest.mark.parametrize("block", [50_000, 700_000], ids=["small_blocks", "one_block_over_the_credit"])
def test_a_rank_far_ahead_is_held_back_and_loses_nothing(sluice, farm, block):
    source = {"type": "simulate", "dtype": "int16", "frames": 700_000, "baseline": 9, "seed": "${rank}"}
    pipeline = {"source": source, "stages": [EVERY_FRAME | {"publish": False}]}
    pipeline["farm"] = {"stages": [{"type": "menu", "lines": {"both": {"count": 2, "prescale": 100_000}}}]}
    result = farm.run(pipeline, ranks=[["--device=cpu", "--block=20"], [f"--block={block}"]])
    assert times(result.candidates) == list(range(99_999, 700_000, 100_000))


def test_sinks_that_keep_frames_stay_on_their_ranks(sluice, farm):
    samples = beams(sluice, 2)
    pipeline = {"source": {"type": "file", "path": "beam${rank}.npy"}, "stages": [PULSE]}
    assert "ranks 0 and 1 would both write" in farm.refusal(pipeline, "--record=night.rec")
    assert not (sluice.folder / "night.rec").exists()
    farm.run(pipeline, "--record=night${rank}.rec")
    for rank in range(2):
        np.testing.assert_array_equal(sluice.read(f"night{rank}.rec"), samples[rank])


def test_tables_for_other_programs_stay_on_their_ranks(sluice, farm):
    text = (PIPELINES / "beams.yaml").read_text() + "sinks: [{type: heimdall, path: beam${rank}.cand}]"
    farm.run(text, "--set=interference.fold=2")
    for beam in range(2):
        assert [round(row[2]) for row in np.loadtxt(sluice.folder / f"beam{beam}.cand")] == [beam + 1, 6]


def test_a_rank_that_is_not_ready_is_named(sluice, farm):
    for rank in range(2):
        os.mkfifo(sluice.folder / f"pipe{rank}")
    source = {"type": "file", "path": "pipe${rank}", "format": "raw", "dtype": "uint8", "shape": []}
    with (sluice.folder / "pipe0").open("r+b", buffering=0):
        process = farm.start({"source": source, "stages": [EVERY_FRAME], "farm": {"wait": "300ms"}})
        process.wait_until(lambda: "still waits for: " in process.stderr, "a warning")
    assert process.stderr.splitlines()[-1].endswith("1")


def test_a_rank_that_fails_is_named_and_the_rest_finish(farm):
    stages = [{"type": "drill", "fail_at": "${rank+1}00"}, EVERY_FRAME]
    source = {"type": "simulate", "frames": 150, "baseline": 9, "seed": "${rank}"}
    result = farm.run({"source": source, "stages": stages}, "--block=10", status=1)
    assert of_ranks(result.report, "state") == ["failed", "ended"]
    assert result.report["error"].startswith("rank 0: stage 'drill'")
    assert [found["index"] for found in result.candidates[-50:]] == [
        {"time": time, "rank": 1} for time in range(100, 150)
    ]


class Beams:
    """Live ranks, in which every frame is a candidate."""

    def __init__(self, farm, network, *options, ranks=3, **settings):
        source = {"type": "zmq", "bind": f"ipc://{network.folder}/beam${{rank}}", "dtype": "int16", "shape": []}
        across = [{"name": "all", "type": "coincidence", "window": 0, "fold": ranks}]
        pipeline = {"source": source, "stages": [EVERY_FRAME], "farm": {"wait": "1s", "stages": across}}
        self.watched = Watched(farm, pipeline, *options, ranks=ranks, **settings)
        self.process = self.watched.process
        self.senders = [network.sender(f"ipc://{network.folder}/beam{rank}") for rank in range(3)]

    def send(self, frames, ranks=(0, 1, 2), **header):
        for rank in ranks:
            self.senders[rank].send(np.ones(frames), **header)

    def wait_for(self, what, **columns):
        def met(status):
            ranks = [rank | rank["frames"] for rank in status["ranks"]]
            return all([rank[key] for rank in ranks] == values for key, values in columns.items())

        return self.watched.wait_for("/status", met, what)

    def finish(self, ranks=(0, 1, 2)):
        for rank in ranks:
            self.senders[rank].end()
        return self.process.finish()


@pytest.mark.parametrize("trouble", ["stalled", "killed", "no input"])
def test_the_rest_go_on_without_a_silent_rank(farm, network, trouble):
    beams = Beams(farm, network, launcher=["--enable-recovery"] if trouble == "killed" else [])
    beams.send(50)
    beams.wait_for("the first frames", processed=[50, 50, 50])
    if trouble != "no input":
        signal_rank(beams.process, 1, signal.SIGSTOP if trouble == "stalled" else signal.SIGKILL)
    beams.send(70, ranks=(0, 2))
    state = "behind" if trouble == "no input" else "silent"
    beams.wait_for(
        "the farm to go on", processed=[120, 50, 120], dropped=[0, 70, 0], state=["working", state, "working"]
    )
    beams.watched.wait_for_health(503, "missing ranks: rank 1")

    result = beams.finish(ranks=(0, 2))
    assert "its frames are counted as lost" in result.stderr
    assert result.report["frames"] == {"offered": 360, "processed": 290, "dropped": 70, "missing": 0}
    assert of_ranks(result.report, "lost_frames") == [0, 70, 0]
    assert times(of_stage(result.candidates, "all")) == list(range(50))
    assert times(result.candidates) == sorted(times(result.candidates))
    assert len(of_stage(result.candidates, "hit")) == 290


def test_a_rank_that_comes_back_publishes_what_is_late_and_takes_part_again(farm, network):
    beams = Beams(farm, network)
    beams.send(50, ranks=(0, 2))
    beams.wait_for("the farm to go on", dropped=[0, 50, 0])
    beams.send(50, ranks=(1,))
    beams.wait_for("the rank", late_candidates=[0, 50, 0], state=["working"] * 3)
    beams.send(30)
    result = beams.finish()
    assert times(of_stage(result.candidates, "all")) == list(range(50, 80))
    assert len(of_stage(result.candidates, "hit")) == 240
    assert result.report["frames"] == {"offered": 240, "processed": 190, "dropped": 50, "missing": 0}
    assert of_ranks(result.report, "late_candidates") == [0, 50, 0]


def test_gaps_and_a_restart_of_all_senders(farm, network):
    beams = Beams(farm, network)
    beams.send(10, first=10**12)
    beams.send(10, ranks=(0, 1), first=10**12 + 10)
    beams.send(10, first=10**12 + 100)
    beams.send(10, first=0)
    result = beams.finish()
    assert times(of_stage(result.candidates, "all")) == [
        first + step for first in (10**12, 10**12 + 100, 0) for step in range(10)
    ]
    assert result.report["frames"] == {"offered": 110, "processed": 110, "dropped": 0, "missing": 250}


@pytest.mark.parametrize("ranks", [2, 3])
def test_one_rank_with_wild_numbers_does_not_leave_the_others_behind(farm, network, ranks):
    beams = Beams(farm, network, ranks=ranks)
    beams.send(5, ranks=(1,), first=10**12)

    def keep_sending():
        beams.send(1, ranks=range(0, ranks, 2))
        return str(10**12) in beams.process.stdout

    beams.process.wait_until(keep_sending, "its candidates")
    result = beams.finish(range(ranks))
    assert "is far ahead of the others" in result.stderr
    assert of_ranks(result.report, "lost_frames") == [0, 0, 0][:ranks]
    assert of_ranks(result.report, "late_candidates") == [0, 5, 0][:ranks]


def test_a_signal_drains_every_rank(farm, network):
    beams = Beams(farm, network)
    beams.send(40)
    beams.wait_for("the frames", processed=[40, 40, 40])
    signal_rank(beams.process, 2, signal.SIGUSR1)
    result = beams.process.finish()
    assert of_ranks(result.report, "state") == ["ended"] * 3
    assert len(result.candidates) == 160


def test_each_rank_has_a_control_socket_of_its_own(sluice, farm, network):
    beams = Beams(farm, network, f"--control=ipc://{network.folder}/control${{rank}}")
    sluice("control", f"ipc://{network.folder}/control1", "set", "hit.above=5")
    moved = sluice("control", f"ipc://{network.folder}/control1", "set", "source.pointing.ra=5", status=2)
    assert "another process reports these candidates" in moved.stderr
    beams.send(10)
    assert {found["index"]["rank"] for found in beams.finish().candidates} == {0, 2}


class TestRefusals:
    @pytest.fixture
    def pipeline(self, sluice):
        beams(sluice, 2, frames=10)
        return {"source": {"type": "file", "path": "beam${rank}.npy"}, "stages": [PULSE]}

    def test_a_missing_input(self, farm, pipeline):
        message = farm.refusal(pipeline, ranks=3)
        assert "rank 2: " in message
        assert "beam2.npy" in message

    def test_inputs_on_other_axes(self, farm, pipeline):
        message = farm.refusal(pipeline, "--set=source.axes=[{name: time, step: ${rank+1}, unit: s}]")
        assert "on rank 1 stage 'pulse' has 'time' from 0 in steps of 2 s" in message

    def test_one_file_for_all_the_ranks_that_are_compared(self, farm, pipeline):
        assert "all would read the same input" in farm.refusal(
            pipeline | {"farm": {"stages": ACROSS[:1]}}, "--input=beam0.npy"
        )

    def test_a_dump_on_a_stage_of_the_farm(self, farm, pipeline):
        settings = {"farm": {"stages": ACROSS[:1]}, "sinks": [{"type": "dump", "folder": "d${rank}", "on": ["pair"]}]}
        assert "does not hear of the farm's stage 'pair'" in farm.refusal(pipeline | settings)

    def test_a_sweep_of_a_stage_of_the_farm(self, sluice, pipeline):
        path = sluice.pipeline_file(pipeline | {"farm": {"stages": ACROSS[:1]}})
        result = sluice("tune", path, "--input=beam0.npy", "--vary=pair.fold=2,3", "--out=tuned", status=2)
        assert "leaves out the farm's stages" in result.stderr
        assert "unknown stage 'pair'" in result.stderr

    def test_a_stage_that_reads_samples(self, farm, pipeline):
        assert "a farm's stages read candidates" in farm.refusal(pipeline | {"farm": {"stages": [EVERY_FRAME]}})

    def test_an_axis_that_is_taken(self, farm, pipeline):
        assert "have an axis 'time' already" in farm.refusal(pipeline, "--set=farm.axis=time")

    def test_stages_across_ranks_that_share_an_input(self, farm, pipeline):
        settings = {"farm": {"inputs": "shared", "stages": ACROSS[:1]}}
        assert "inputs of their own" in farm.refusal(pipeline | settings)

    def test_but_one_process_runs_as_the_first_rank(self, sluice, pipeline):
        result = sluice.run(pipeline | {"farm": {"stages": ACROSS}})
        assert "only sluice-farm runs the farm's stages" in result.stderr
        assert result.stdout == sluice.run(pipeline, "--input=beam0.npy").stdout


def test_no_rank_outlives_rank_0_where_the_launcher_would_let_it(farm, network):
    beams = Beams(farm, network, launcher=["--enable-recovery"])
    beams.send(50)
    beams.wait_for("the first frames", processed=[50, 50, 50])
    signal_rank(beams.process, 0, signal.SIGKILL)
    beams.process.popen.wait(PATIENCE)  # the launcher ends with its last rank
    assert beams.process.stderr.count("since rank 0 is gone") == 2

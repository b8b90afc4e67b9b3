"""Side inputs, decimated outputs, hits and holes give a farm the results of one process."""

import numpy as np
import pytest
from farms import assert_same, of_ranks
from support import PROGRAM, of_stage

TOYS = PROGRAM.parent / "libtoy_ports.so"
SAMPLES = np.random.default_rng(1).integers(1, 12, 400).astype("float64")

pytestmark = pytest.mark.skipif(not TOYS.exists(), reason="the toy stages are built with the C++ tests")


def blend(name, main, side):
    return {"name": name, "type": "blend", "input": main, "with": side}


def every_frame_of(*streams):
    return [{"name": f"of_{name.replace('.', '_')}", "type": "max_find", "input": name} for name in streams]


# Each needs another overlap. They run apart, or the longest would hide a fault in the rest.
GRAPHS = {
    "decimated": [
        {"type": "window_sum", "size": {"time": 4}},
        {"type": "pyramid"},
        {"name": "sums", "type": "window_sum", "size": {"time": 5}, "input": "pyramid.threes"},
        *every_frame_of("pyramid.twos", "sums"),
    ],
    "slower_side": [{"type": "pyramid"}, blend("a", "source", "pyramid.threes"), *every_frame_of("a")],
    "faster_side": [{"type": "pyramid"}, blend("a", "pyramid.threes", "pyramid.twos"), *every_frame_of("a")],
    "chained": [blend("a", "source", "source"), blend("b", "source", "a"), blend("c", "b", "a"), *every_frame_of("c")],
    "table": [{"type": "tabulate"}, {"type": "annotate"}, {"type": "rows"}],
}


@pytest.mark.parametrize("graph", GRAPHS)
def test_dealt_blocks_and_time_ranges(sluice, farm, network, graph):
    pipeline = {"plugins": [str(TOYS)], "stages": GRAPHS[graph]}

    def feed(start, *options):
        source = {"type": "zmq", "bind": network.address(), "dtype": "float64", "shape": []}
        process = start(pipeline | {"source": source, "run": {"block": 61}}, *options)
        sender = network.sender(source["bind"], "float64")
        for first, frames in [(1, 400), (405, 1), (410, 203), (0, 300)]:  # two gaps and a restart
            sender.send(SAMPLES[:frames], first=first)
        sender.end()
        return process.finish()

    whole, dealt = feed(sluice.start, "--record", "run.rec"), feed(farm.start, "--record", "farm.rec")
    assert whole.report["gaps"] == 3
    assert whole.report["candidates"] > 250
    assert_same(dealt, whole)
    assert min(of_ranks(dealt.report, "overlap_frames")) > 0

    pipeline["source"] = {"type": "file", "path": "run.rec"}
    ranges = farm.run(pipeline, "--set=farm.range=67", "--block=7", ranks=3)
    assert_same(ranges, sluice.run(pipeline))
    assert (ranges.stdout, ranges.report["cut"]) == (whole.stdout, "time_ranges")


def test_a_sifter_reads_samples_only_where_each_rank_has_its_own(sluice, farm):
    stages = [{"type": "max_find", "above": 8, "publish": False}, {"type": "surroundings"}]
    pipeline = {"plugins": [str(TOYS)], "source": sluice.source(SAMPLES), "stages": stages}
    assert "'surroundings' reads samples beside candidates" in farm.refusal(pipeline)
    values = [candidate["value"] for candidate in sluice.run(pipeline).candidates]
    own = farm.run(pipeline, "--set=farm.inputs=own")
    assert [candidate["value"] for candidate in own.candidates] == np.repeat(values, 2).tolist() != []


def sparse(**keys):
    """Frames 10 and 70 are alike on all ranks, and one in the 40s is each rank's own."""
    return {"plugins": [str(TOYS)], "source": {"type": "sparse", "at": [10, "4${rank}", 70], **keys}}


@pytest.mark.parametrize("own", [[], [{"name": "late", "type": "select", "where": "value > 20"}]])
def test_a_farms_stages_read_the_hits_of_all_ranks(farm, own):
    across = [
        {"name": "near", "type": "coincidence", "window": 1},
        {"name": "same", "type": "coincidence", "input": "source", "window": 0},
    ]
    result = farm.run(sparse() | {"stages": own, "farm": {"stages": across}})
    frames = {
        name: [found["index"]["time"] for found in of_stage(result.candidates, name)]
        for name in ("late", "near", "same")
    }
    assert frames == {"late": [40, 41, 70, 70] if own else [], "near": [10, 40, 70][len(own) :], "same": [10, 70]}


@pytest.mark.parametrize(("holes", "stage"), [(False, "cluster"), (True, "max_find")])
def test_hits_and_holes_are_not_dealt_out(farm, holes, stage):
    pipeline = sparse(at=[10], holes=holes) | {"stages": [{"type": stage}]}
    assert "a farm cannot deal out hits, or frames with missing parts" in farm.refusal(pipeline)


def test_each_rank_keeps_its_own_holes(farm):
    result = farm.run(sparse(holes=True) | {"stages": [{"type": "threshold", "above": 0}]})
    runs = [(run["index"]["rank"], run["start"]) for run in result.candidates if run["start"] > 0]
    assert sorted(runs) == [(0, 11), (0, 41), (0, 71), (1, 11), (1, 42), (1, 71)]

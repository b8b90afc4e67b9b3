"""The `scan` stage: its clusters, live use and refusals."""

import itertools
import signal

import numpy as np
import pytest
from checkpoints import CHECKPOINTED, wait_for_checkpoints
from scan_reference import assert_same_clusters, clusters, scan_of
from support import PIPELINES, on_each_device, times

PLANES = ["time", "y", "x", "plane"]


def maps(shape, mean=1.5, seed=1):
    return np.random.default_rng(seed).poisson(mean, shape).astype("int32")


def cells_of(shape):
    return [list(cell) for cell in itertools.product(*map(range, shape))]


@on_each_device
@pytest.mark.parametrize(
    ("model", "analysis"),
    [
        *itertools.product(["poisson", "bernoulli"], ["spatial", "retrospective", "prospective"]),
        ("permutation", "retrospective"),
        ("permutation", "prospective"),
    ],
)
def test_clusters_on_a_grid_are_the_references(sluice, device, model, analysis):
    cases, second, cells = maps((9, 5, 4)), maps((9, 5, 4), 4, seed=2) + 1, cells_of((5, 4))
    source = sluice.source(np.stack([cases, second], axis=-1), axes=PLANES)
    found = sluice.run(scan_of(source, model=model, analysis=analysis, replicates=0), device=device).candidates
    expected = clusters(cases.reshape(9, -1), second.reshape(9, -1), cells, model=model, analysis=analysis)
    assert_same_clusters(found, expected, cells.__getitem__)
    assert all("p_value" not in c and [c["index"]["y"], c["index"]["x"]] == c["centre"] for c in found)


@on_each_device
@pytest.mark.parametrize(
    ("shape", "steps", "wraps"),
    [
        ((30,), [1], [True]),
        ((5, 6), [0.1, 0.1], [False, True]),
        ((6, 5), [-2, 0.5], [False, False]),
        ((3, 3, 4), [1, 2, 1], [True, False, False]),
    ],
)
def test_distances_follow_the_axes(sluice, device, shape, steps, wraps):
    cases, cells, radius = maps((6, *shape)), cells_of(shape), 2 * abs(steps[0])
    axes = [{"name": name, "step": step, "wrap": wrap} for name, step, wrap in zip("xyz", steps, wraps, strict=False)]
    keys = {"radius": radius, "max_share": 0.3, "analysis": "retrospective"}
    pipeline = scan_of(sluice.source(cases, axes=["time", *axes]), min_duration=2, max_duration=4, replicates=0, **keys)
    flat, periods = cases.reshape(6, -1), np.multiply(shape, steps) * wraps
    expected = clusters(
        flat, np.ones(flat.shape), np.multiply(cells, steps), model="poisson", periods=periods, durations=(2, 4), **keys
    )
    assert_same_clusters(sluice.run(pipeline, device=device).candidates, expected, cells.__getitem__)


@on_each_device
def test_listed_locations_with_a_file_of_populations(sluice, device):
    random = np.random.default_rng(3)
    points, people = random.uniform(0, 9, (25, 3)), random.uniform(1, 5, 25)
    cases = random.poisson(people, (6, 25))
    listed = sluice.write("places.geo", "".join(f"p{n:02} {x} {y} {z}\n" for n, (x, y, z) in enumerate(points)))
    keys = {"locations": listed, "baseline": sluice.write("people.npy", people), "replicates": 0, "radius": 4}
    found = sluice.run(scan_of(sluice.source(cases), **keys), device=device).candidates
    expected = clusters(cases, np.tile(people, (6, 1)), points, model="poisson", analysis="prospective", radius=4)
    assert_same_clusters(found, expected, "p{:02}".format)


def test_a_frame_axis_can_hold_time(sluice):
    cases = maps((3, 6, 4, 4))
    found = sluice.run(scan_of(sluice.source(cases, axes=["time", "t", "y", "x"]), along="t", replicates=0)).candidates
    for frame, study in enumerate(cases):
        alone = sluice.run(scan_of(sluice.source(study, axes=PLANES[:3]), replicates=0)).candidates
        assert [c | {"index": 0} for c in found if c["index"]["time"] == frame] == [c | {"index": 0} for c in alone]


def test_cells_with_a_nan_or_no_population_are_left_out(sluice):
    cases, people = maps((1, 4, 4), 5).astype(float), np.ones((4, 4))
    cases[0, 0, 0], cases[0, 2, 2], people[2, 2] = np.nan, 500, 0
    result = sluice.run(scan_of(sluice.source(cases), baseline=sluice.write("people.npy", people), replicates=0))
    cases[0, 0, 0] = cases[0, 2, 2] = people[0, 0] = 0
    cells = cells_of((4, 4))
    expected = clusters(cases.reshape(1, -1), people.reshape(1, -1), cells, model="poisson", analysis="spatial")
    assert_same_clusters(result.candidates, expected, cells.__getitem__)
    assert result.report["stages"][0]["cases_without_baseline"] == 500


@on_each_device
@pytest.mark.parametrize("count", [0, 3])
def test_an_even_map_has_no_cluster(sluice, device, count):
    assert sluice.run(scan_of(sluice.source(np.full((4, 3, 3), count))), device=device).candidates == []


def outbreak():
    cases = maps((24, 8, 8), 1, seed=5)
    cases[18:, 2:4, 5:7] += 6
    return cases.astype("uint16")


@on_each_device
def test_a_live_stream_is_scanned_at_each_frame(sluice, network, device):
    address, keys = network.address(), {"span": 10, "max_duration": 3, "radius": 2, "p_below": 0.002}
    source = {"type": "zmq", "bind": address, "dtype": "uint16", "shape": [8, 8]}
    process = sluice.start(scan_of(source, **keys), "--record", "live.rec", device=device)
    sender = network.sender(address)
    sender.send(outbreak()[:19], first=0)
    process.wait_for_lines(1)
    sender.send(outbreak()[19:], first=19)
    sender.end()
    live = process.finish()
    assert times(live.candidates) == [c["end"] for c in live.candidates] == list(range(18, 24))
    assert [c["start"] for c in live.candidates] == [18, 18, 18, 19, 20, 21]
    assert all([3, 6] in c["members"] and (c["p_value"], c["recurrence"]) == (0.001, 1000) for c in live.candidates)
    assert (live.report["stages"][0]["studies"], live.report["partly_searched"]["frames"]) == (15, 9)
    assert sluice("replay", "live.rec", "--device", "cpu").stdout == live.stdout
    for block in (1, 7):
        assert sluice.run(scan_of(sluice.source(outbreak()), **keys), "--block", block).stdout == live.stdout


def test_a_gap_starts_the_history_anew(sluice, network):
    address = network.address()
    process = sluice.start(
        scan_of({"type": "zmq", "bind": address, "dtype": "uint16", "shape": [8, 8]}, span=5, max_clusters=1)
    )
    sender = network.sender(address)
    sender.send(outbreak()[:6], first=0)
    sender.send(outbreak()[8:15], first=8)
    sender.end()
    assert times(process.finish().candidates) == [4, 5, 12, 13, 14]


def test_clusters_of_a_study_with_masked_frames_are_marked(sluice, network):
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "uint16", "shape": [8, 8]}
    process = sluice.start(scan_of(source, span=5, max_clusters=1) | {"run": {"on_gap": "mask"}})
    sender = network.sender(address)
    sender.send(outbreak()[:6], first=0)
    sender.send(outbreak()[7:14], first=7)
    sender.end()
    found = process.finish().candidates
    assert (times(found), times(c for c in found if c.get("near_gap"))) == (list(range(4, 14)), [6, 7, 8, 9, 10])


def test_a_permutation_leaves_out_places_with_holes(sluice):
    cases = maps((8, 6, 6), 20).astype(float)
    cases[2] = cases[-1, :3] = np.nan
    holed = sluice.run(scan_of(sluice.source(cases), model="permutation"))
    assert holed.report["stages"][0]["cases_without_baseline"] == np.nansum(cases[:, :3])
    cases[2] = cases[:, :3] = 0
    assert holed.stdout == sluice.run(scan_of(sluice.source(cases), model="permutation")).stdout != ""


def test_p_below_only_leaves_clusters_out(sluice):
    pipeline = scan_of(sluice.source(outbreak()), span=6, radius=2, replicates=299)
    every = sluice.run(pipeline).candidates
    wanted = [c for c in every if c["p_value"] < 0.3]
    assert sluice.run(pipeline, "--set=scan.p_below=0.3").candidates == wanted
    assert 6 < len(wanted) < len(every)


@pytest.mark.slow
@on_each_device
def test_a_stopped_or_killed_study_resumes(sluice, device):
    pipeline = scan_of(sluice.source(maps((1, 40, 40))), replicates=3000 if device == "cpu" else 500000)
    job = [pipeline, "--set=run.threads=1"]
    whole = sluice.run(*job, device=device).stdout
    for stop in (signal.SIGKILL, signal.SIGINT):
        process = sluice.start(*job, *CHECKPOINTED, device=device)
        wait_for_checkpoints(sluice, process, 3)
        process.popen.send_signal(stop)
        process.popen.wait()
    assert "was stopped before it had searched" in process.stderr
    sluice.run(*job, *CHECKPOINTED, device=device)
    assert (sluice.folder / "out.jsonl").read_text() == whole != ""


@on_each_device
def test_the_shipped_pipeline_finds_its_simulated_patch(sluice, device):
    assert sluice.run(PIPELINES / "scan.yaml", device=device).candidates[0]["p_value"] == 0.001


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"model": "bernoulli"}, "a last axis named `plane`"),
        ({"model": "permutation", "analysis": "spatial"}, "needs a space-time analysis"),
        ({"span": 1, "analysis": "prospective"}, "can only be `spatial`"),
        ({"max_duration": 7}, "runs of 1 to 7 do not fit a study of 6"),
        ({"analysis": "spatial", "max_duration": 2}, "takes the whole span"),
        ({"p_below": 0.001}, "with 999 replicates no p-value is under 0.001"),
        ({"along": "column"}, "the first frame axis"),
        ({"baseline": "samples.npy"}, "has shape [6, 3, 4], and the places have [3, 4]"),
        ({"locations": "two.geo"}, "there are 2 locations, and a frame has 12 places"),
        ({"centres": "two.geo"}, "it needs `locations`"),
    ],
)
def test_settings_that_do_not_fit_are_refused(sluice, keys, cause):
    sluice.write("two.geo", "a 0 0\nb 1 1\n")
    assert cause in sluice.refusal(scan_of(sluice.source(maps((6, 3, 4))), **keys))


def test_an_endless_stream_needs_a_span(sluice, network):
    source = {"type": "zmq", "bind": network.address(), "dtype": "uint16", "shape": [8, 8]}
    assert "give the frames of one study" in sluice.refusal(scan_of(source))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (-1, "frame 2 has -1 at place 5, which is no count"),
        (0.5, "frame 2 has 0.5 at place 5"),
        (2**31 - 1, "and the most is 2147483647"),
    ],
)
def test_a_sample_that_is_no_count_stops_the_run(sluice, value, cause):
    cases = maps((4, 3, 4)).astype(float)
    cases[2, 1, 1] = value
    assert cause in sluice.run(scan_of(sluice.source(cases)), status=1).stderr


def test_sums_over_a_masked_gap_are_left_out_and_never_filled_in(sluice, network):
    address = network.address()
    pipeline = scan_of({"type": "zmq", "bind": address, "dtype": "int32", "shape": [4, 4]}, span=4, analysis="spatial")
    pipeline["run"] = {"on_gap": "mask"}
    pipeline["stages"].insert(0, {"type": "integrate", "length": 5})
    assert "give it fill: false" in sluice.refusal(pipeline)

    counts = maps((20, 4, 4))
    counts[:, 2, 1] += 9
    pipeline["stages"][0]["fill"] = False
    process = sluice.start(pipeline)
    sender = network.sender(address, "int32")
    sender.send(counts[:6], first=0)
    sender.send(counts[8:], first=8)
    sender.end()
    cluster = process.finish().candidates[0]
    assert cluster["members"] == [[2, 1]]
    assert cluster["observed"] == counts[:5, 2, 1].sum() + counts[10:, 2, 1].sum()

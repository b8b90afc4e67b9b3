"""`zero_suppress` and `group`, against SciPy's labelling and against a plain model that tries every pair of hits."""

import json

import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from support import of_stage, on_each_device

DTYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]
NAMES = ["time", "y", "x", "z"]
UNFUSED = ("--set", "run.fuse=false")


def pipeline_of(sluice, samples, detector, axes=None, after=(), **keys):
    stages = [{"name": "hits", "publish": False, **detector}, {"type": "group", **keys}, *after]
    return {"source": sluice.source(samples, axes=axes or NAMES[: samples.ndim]), "stages": stages}


def run_every_way(sluice, pipeline, device, blocks):
    """Groups that are formed by the kernels, by the sweep or by both must give the same bytes."""
    plain = sluice.run(pipeline, *UNFUSED)
    for block in blocks:
        fused = sluice.run(pipeline, "--set", f"run.block={block}", device=device)
        assert fused.stdout == plain.stdout, f"blocks of {block}"
        assert [stage.get("candidates") for stage in fused.report["stages"]] == [
            stage.get("candidates") for stage in plain.report["stages"]
        ]
    return plain.candidates


def summary(group):
    return (tuple(group["index"].values()), *(group[key] for key in ("value", "size", "channels", "start", "end")))


def sparse_samples(rng, shape, dtype, share, sign=1):
    """Hits lie 1 to 20 beyond 50, with many ties."""
    hits = rng.integers(1, 21, shape) * (rng.random(shape) < share)
    return (50 + sign * hits * (rng.random(shape) if dtype.startswith("float") else 1)).astype(dtype)


@on_each_device
@pytest.mark.parametrize("seed", range(20))
def test_groups_are_scipys_labels(sluice, device, seed):
    rng = np.random.default_rng(seed)
    shape = [(4000,), (120, 17), (60, 9, 11), (40, 4, 5, 6)][seed % 4]
    sign, diagonal, along_time = rng.choice([1, -1]), bool(rng.integers(2)), int(rng.random() < 0.7)
    samples = sparse_samples(rng, shape, DTYPES[seed % 10], rng.uniform(0.1, 1.2) / 2 ** len(shape), sign)
    structure = ndimage.generate_binary_structure(len(shape), len(shape) if diagonal else 1)
    structure[[0, 2]] &= bool(along_time)
    labels, count = ndimage.label(sign * (samples.astype(float) - 50) > 0, structure)
    min_size = int(rng.integers(1, 3)) if along_time else 1

    detector = {"type": "zero_suppress", "above" if sign > 0 else "below": 50}
    pipeline = pipeline_of(sluice, samples, detector, within={"time": along_time}, diagonal=diagonal, min_size=min_size)
    found = sorted(run_every_way(sluice, pipeline, device, [7, 23, 1000]), key=summary)

    expected = []
    for label in range(1, count + 1):
        places, values = np.argwhere(labels == label), samples[labels == label].astype(float)
        peak = np.argmax(sign * values)
        exact = (tuple(places[peak]), values[peak], len(places), len(set(map(tuple, places[:, 1:]))))
        if len(places) >= min_size:
            expected.append(((*exact, places[0, 0], places[-1, 0]), values.sum(), values @ places / values.sum()))
    expected.sort(key=lambda group: group[0])
    assert len(expected) > 3
    assert [summary(group) for group in found] == [group[0] for group in expected]
    np.testing.assert_allclose([group["sum"] for group in found], [group[1] for group in expected], rtol=1e-14)
    centroids = [[group[f"centroid_{name}"] for name in NAMES[: len(shape)]] for group in found]
    np.testing.assert_allclose(centroids, [group[2] for group in expected], atol=1e-11)


def plain_groups(hits, shape, within, wraps, diagonal, along=0):
    """From a detector's own candidates."""
    places = np.array([list(hit["index"].values()) for hit in hits])
    first, last = places.copy(), places.copy()
    first[:, along] = [hit.get("start", place[along]) for hit, place in zip(hits, places, strict=True)]
    last[:, along] = first[:, along] + [hit.get("width", 1) - 1 for hit in hits]
    apart = np.maximum(0, np.maximum(first[:, None] - last[None], first[None] - last[:, None]))
    apart = np.where(wraps, np.minimum(apart, shape - apart), apart) * [limit != "all" for limit in within]
    near = (apart <= [0 if limit == "all" else limit for limit in within]).all(axis=2)
    count, labels = connected_components(near & (diagonal | ((apart > 0).sum(axis=2) <= 1)))
    groups = []
    for label in range(count):
        own = np.flatnonzero(labels == label)
        peak = min(own, key=lambda hit: (-hits[hit]["value"], *places[hit]))
        channels = len(set(map(tuple, np.delete(places[own], [0, along], axis=1))))
        extent = (first[own, 0].min(), last[own, 0].max())
        total = sum(hits[hit].get("area", hits[hit]["value"]) for hit in own)
        groups.append(((tuple(places[peak]), hits[peak]["value"], len(own), channels, *extent), total))
    return sorted(groups)


def pulse_trains(rng, shape, dtype, pulses, along=0):
    """Runs of all lengths, some longer than a tile."""
    samples = np.zeros(shape)
    for _ in range(pulses):
        place = [int(rng.integers(length)) for length in shape]
        place[along] = slice(place[along], place[along] + rng.choice([1, 2, 5, 20, 63, 64, 65, 150]))
        samples[tuple(place)] = rng.uniform(3, 40, samples[tuple(place)].shape)
    return samples.astype(dtype)


@on_each_device
@pytest.mark.parametrize("seed", range(16))
def test_runs_are_linked_along_their_whole_length(sluice, device, seed):
    rng = np.random.default_rng(seed)
    shape = [(6000, 12), (4000, 4, 5)][seed % 2]
    samples = pulse_trains(rng, shape, ["int16", "float32", "int64", "float64", "uint8"][seed % 5], 200)
    within = [int(rng.choice([0, 1, 9]))] + [[0, 1, 2, "all"][rng.integers(4)] for _ in shape[1:]]
    wraps, diagonal = [False] + [bool(rng.integers(2)) for _ in shape[1:]], bool(rng.integers(3))
    axes = [{"name": name, "wrap": True} if wrap else name for name, wrap in zip(NAMES, wraps, strict=False)]
    detector = {"type": "threshold", "above": 10, "release": 2, "min_width": int(rng.choice([1, 3, 70]))}
    keys = {"within": dict(zip(NAMES, within, strict=False)), "diagonal": diagonal}
    pipeline = pipeline_of(sluice, samples, detector, axes, **keys)
    found = sorted(run_every_way(sluice, pipeline, device, [97, 1500, 6000]), key=summary)

    hits = of_stage(sluice.run(pipeline, "--set", "hits.publish=true").candidates, "hits")
    expected = plain_groups(hits, np.array(shape), within, wraps, diagonal)
    assert [summary(group) for group in found] == [group[0] for group in expected]
    np.testing.assert_allclose([group["sum"] for group in found], [group[1] for group in expected], rtol=1e-13)


@pytest.mark.parametrize("within", [[0, 1, 1], [0, "all", 10], [1, 0, 3]])
def test_runs_in_records_span_their_samples(sluice, within):
    shape, names = (20, 6, 300), ["time", "channel", "sample"]
    samples = pulse_trains(np.random.default_rng(3), shape, "int16", 120, along=2)
    keys = {"within": dict(zip(names, within, strict=True))}
    pipeline = pipeline_of(sluice, samples, {"type": "threshold", "above": 0}, names, **keys)
    both = sluice.run(pipeline, "--set", "hits.publish=true").candidates
    expected = plain_groups(of_stage(both, "hits"), np.array(shape), within, False, True, along=2)
    assert sorted((summary(group), group["sum"]) for group in of_stage(both, "group")) == expected


@on_each_device
@pytest.mark.parametrize("detector", ["zero_suppress", "threshold"])
@pytest.mark.parametrize("max_length", [5, 64, 100])
def test_a_group_that_is_cut_says_so_and_loses_no_hit(sluice, device, detector, max_length):
    samples = pulse_trains(np.random.default_rng(5), (3000, 6), "int16", 70)
    pipeline = pipeline_of(sluice, samples, {"type": detector, "above": 0}, within={"time": 1})
    whole = sluice.run(pipeline).candidates
    pipeline["stages"][1]["max_length"] = max_length
    found = run_every_way(sluice, pipeline, device, [33, 1400, 3000])

    def is_short(group):
        return group["end"] - group["start"] < max_length

    assert sum(group["sum"] for group in found) == samples.sum()
    assert all(is_short(group) or (group["size"] == 1 and group["cut"]) for group in found)
    assert all(group in found for group in whole if is_short(group))
    assert any(group.get("cut") for group in found)
    # Only a run that is too long by itself can go unnoticed by its neighbours.
    assert detector == "threshold" or all(group.get("cut") or group in whole for group in found)


def test_a_stuck_channel_delays_other_groups_by_max_length_at_most(sluice):
    samples = np.zeros((1000, 8), "int16")
    samples[:, 0] = samples[300:303, 5] = 9
    pipeline = pipeline_of(sluice, samples, {"type": "threshold", "above": 0}, max_length=200)
    pipeline["stages"].append({"name": "clock", "type": "zero_suppress", "input": "source", "above": 0})
    found = run_every_way(sluice, pipeline, "cpu", [1, 64])
    place = next(place for place, line in enumerate(found) if line["stage"] == "group")
    assert (found[place]["start"], found[place + 1]["index"]["time"]) == (300, 502)


@pytest.mark.parametrize("detector", ["zero_suppress", "threshold", "peaks"])
def test_a_menu_waits_for_groups(sluice, detector):
    samples = pulse_trains(np.random.default_rng(8), (2500, 8), "int16", 60)
    level = {"height": 1, "distance": 30} if detector == "peaks" else {"above": 0}
    menu = {"type": "menu", "lines": {"any": {"of": "group"}}}
    pipeline = pipeline_of(sluice, samples, {"type": detector, **level}, after=[menu], within={"time": 40}, min_size=2)
    pipeline["stages"].insert(1, {"type": "select", "where": "value > 8", "publish": False})
    found = run_every_way(sluice, pipeline, "cpu", [1, 50, 2500])
    frames = [[line["index"]["time"] for line in of_stage(found, name)] for name in ("group", "menu")]
    assert sorted(set(frames[0])) == frames[1] != []


@on_each_device
def test_a_flood_and_samples_that_are_not_finite(sluice, device):
    samples = np.ones((3, 60, 60), "float32")
    samples[1, ::2], samples[1, :, ::2] = 0, 0
    samples[2] = 0
    samples[2, 5, 5:10] = [1, np.inf, np.nan, 2, 3]
    pipeline = pipeline_of(sluice, samples, {"type": "zero_suppress", "above": 0})
    found = run_every_way(sluice, pipeline, device, [1, 3])
    assert [group["size"] for group in found] == [3600] + [1] * 900 + [2, 2]
    assert [(group["index"]["x"], group["centroid_x"]) for group in found[-2:]] == [(6, 6), (9, 8.6)]
    assert sluice.run(pipeline, device=device).report["nan_samples"] == 1


@on_each_device
def test_zero_suppress_has_a_level_for_each_channel(sluice, device):
    samples = np.random.default_rng(2).integers(0, 9, (30, 3, 50)).astype("uint8")
    source = sluice.source(samples, axes=["time", "channel", "sample"])
    stages = [{"type": "zero_suppress", "below": [1, 0, 2.5]}]
    found = sluice.run({"source": source, "stages": stages}, device=device).candidates
    expected = np.argwhere(samples < np.array([1, 0, 2.5])[:, None])
    assert [(*hit["index"].values(), hit["value"]) for hit in found] == [(*at, samples[tuple(at)]) for at in expected]


def test_the_centroid_goes_over_a_seam(sluice):
    samples = np.array([[3, 0, 0, 0, 0, 0, 0, 1], [1, 0, 0, 0, 0, 0, 0, 3]])
    pipeline = pipeline_of(
        sluice, samples, {"type": "zero_suppress", "above": 0}, ["time", {"name": "x", "wrap": True}]
    )
    assert [group["centroid_x"] for group in sluice.run(pipeline).candidates] == [-0.25, 7.25]


def test_a_distance_in_a_unit_is_not_exceeded(sluice):
    samples = np.array([1, 0, 1, 0, 0, 1])
    axes = [{"name": "time", "step": 10, "unit": "ns"}]
    pipeline = pipeline_of(sluice, samples, {"type": "zero_suppress", "above": 0}, axes, within={"time": "29 ns"})
    assert [group["size"] for group in sluice.run(pipeline).candidates] == [2, 1]


@pytest.mark.parametrize("pairs", ["0 3\n3 1\n", "\ufeffa,b\r\n3,0\r\n1,3\r\n3,1\r\n"])
def test_neighbours_come_from_a_text_file(sluice, pairs):
    keys = {"neighbours": sluice.write("pairs.csv", pairs)}
    pipeline = pipeline_of(sluice, np.array([[1, 2, 9, 4]]), {"type": "zero_suppress", "above": 0}, **keys)
    assert [group["sum"] for group in sluice.run(pipeline).candidates] == [9, 7]


@pytest.mark.parametrize(
    ("keys", "pairs", "cause"),
    [
        ({"within": {"wire": 1}}, None, "wire"),
        ({"within": {"y": -1}}, None, "cannot be negative"),
        ({"min_channels": 5}, None, "the input has only 4"),
        ({}, [[0, 1], [2, 4]], "pair 2 has 4; the cells are numbered 0 to 3"),
        ({}, [[0, 1, 2]], "expected a row of two cells"),
        ({"within": {"y": 1}}, [[0, 1]], "leave 'y' out"),
    ],
)
def test_mistakes_are_refused(sluice, keys, pairs, cause):
    keys = keys | ({"neighbours": sluice.write("pairs.npy", np.array(pairs))} if pairs else {})
    assert cause in sluice.refusal(pipeline_of(sluice, np.zeros((2, 4)), {"type": "zero_suppress", "above": 0}, **keys))


def expected_for(folder, name):
    return json.loads((folder / "expected.json").read_text())[name]


@on_each_device
def test_largest_groups_of_the_fact_camera(sluice, hits_data, device):
    photons = np.load(hits_data / "fact_events.npz")["photons"]
    keys = {"neighbours": hits_data / "fact_neighbours.npy"}
    largest = [0] * len(photons)
    pipeline = pipeline_of(sluice, photons, {"type": "zero_suppress", "above": 5}, **keys)
    for group in run_every_way(sluice, pipeline, device, [100]):
        largest[group["start"]] = max(largest[group["start"]], group["size"])
    assert largest == expected_for(hits_data, "fact_events.npz")["largest_group"]


@on_each_device
def test_peaks_of_xenon_pmts_are_straxs(sluice, hits_data, device):
    samples, expected = np.load(hits_data / "xenon_pmts.npz")["samples"], expected_for(hits_data, "xenon_pmts.npz")
    keys = {"within": {"time": 35, "y": "all"}, "min_channels": 3}
    pipeline = pipeline_of(sluice, samples, {"type": "threshold", "below": -14}, **keys)
    pipeline["stages"].insert(0, {"type": "pedestal", "level": 16000})
    peaks = run_every_way(sluice, pipeline, device, [10000])
    assert [-peak["sum"] for peak in peaks] == expected["peak_areas"]
    assert [peak["size"] for peak in peaks] == expected["peak_hits"]
    assert sluice.run(pipeline).report["stages"][1]["candidates"] == expected["hits"]

"""Which frames a dump holds."""

import shutil

import numpy as np
import pytest
from dump_files import (
    SECONDS,
    account,
    assert_dumps_hold,
    counts,
    cuts,
    dumps,
    extents,
    files,
    pipeline,
    ramp,
    warnings,
)
from support import EVERY_FRAME, PIPELINES, assert_same_array, times


class TestExtents:
    def test_overlapping_dumps_merge_and_the_ends_clip(self, sluice):
        samples = ramp(200, [2, 50, 55, 63, 72, 198])
        result = sluice.run(pipeline(sluice.source(samples), before=4, after=3))
        assert extents(sluice) == [(0, 6), (46, 67), (68, 76), (194, 200)]
        assert cuts(sluice) == [("start", None), (None, None), (None, None), (None, "end")]
        assert [dump["complete"] for dump in dumps(sluice)] == [False, True, True, False]
        assert [hit for dump in dumps(sluice) for hit in dump["candidates"]] == result.candidates
        assert_dumps_hold(sluice, samples)
        assert account(result) == (6, {})
        expected = {"dumps": 4, "merged": 2, "incomplete": 2, "bytes": sum(f.stat().st_size for f in files(sluice))}
        assert counts(result).items() >= expected.items()

    def test_description_labels_the_frames(self, sluice):
        axes = [SECONDS, {"name": "phi", "wrap": True, "values": [0.5, 2.0], "unit": "rad"}]
        labels = {"axes": axes, "scale": {"factor": 0.25, "unit": "GeV"}, "start_mjd": 60000.5}
        source = sluice.source(np.stack([ramp(900, [500])] * 2, 1), **labels)
        [hit] = sluice.run(pipeline(source, before="68 ms", after="0.002 s")).candidates
        [dump] = dumps(sluice)
        assert dump["path"].name == "000000000432_hit.npy"
        assert (dump["sluice_dump"], dump["frames"], dump["dtype"], dump["shape"]) == (1, 71, "int16", [2])
        assert dump["axes"] == [SECONDS | {"start": 0.432}, axes[1]]
        assert dump["first_mjd"] == pytest.approx(60000.500005, abs=1e-10)
        again = {"type": "file", "path": dump["path"]} | {key: dump[key] for key in labels}
        [found] = sluice.run({"source": again, "stages": [EVERY_FRAME]}).candidates
        assert found == hit | {"index": {"time": 68, "phi": 0}}

    def test_longest_splits_a_busy_trigger_and_each_candidate_keeps_its_frames(self, sluice):
        samples = ramp(100, range(10, 50, 4))
        sluice.run(pipeline(sluice.source(samples), before=3, after=3, longest=20))
        assert extents(sluice) == [(7, 26), (23, 42), (39, 50)]
        assert [times(dump["candidates"]) for dump in dumps(sluice)] == [[10, 14, 18, 22], [26, 30, 34, 38], [42, 46]]
        assert_dumps_hold(sluice, samples)

    @pytest.mark.parametrize(("on", "firsts"), [("big", [70]), (["big", "hit"], [20, 70]), ("none", [])])
    def test_on_chooses_the_stages(self, sluice, on, firsts):
        stages = [EVERY_FRAME, {"name": "big", "type": "max_find", "above": 50, "input": "source"}]
        result = sluice.run(pipeline(sluice.source(ramp(100, [20, 70])), stages, on=on))
        assert [first for first, _ in extents(sluice)] == firsts
        assert account(result) == (sum(hit["stage"] in on for hit in result.candidates), {})

    def test_a_later_run_that_reaches_back_merges(self, sluice):
        samples = ramp(2000, [*range(1000, 1003), *range(1010, 1060)])
        sluice.run(pipeline(sluice.source(samples), [{"type": "threshold", "above": 0}], before=10, after=10))
        assert extents(sluice) == [(990, 1119)]

    def test_a_coincidence_and_a_menu_after_it_cover_every_hit(self, sluice):
        source = sluice.source(np.stack([ramp(2000, [1000]), ramp(2000, [1040])], 1))
        stages = [
            {"type": "threshold", "above": 0, "publish": False},
            {"type": "coincidence", "window": 50, "publish": False},
            {"type": "menu", "lines": {"pair": {}}},
        ]
        sluice.run(pipeline(source, stages))
        assert extents(sluice) == [(950, 1051)]

    def test_a_menu_after_a_burst_search_covers_the_sweep(self, sluice):
        def dumped(*later):
            shutil.rmtree(sluice.folder / "dumps", ignore_errors=True)
            axes = [SECONDS, {"name": "freq", "start": 1500, "step": -10, "unit": "MHz"}]
            pulse = {"time": 1, "dm": 100, "width": 1, "snr": 50}
            source = {"type": "simulate", "shape": [32], "axes": axes, "frames": 3000, "dispersed": [pulse]}
            search = [{"type": "dedisperse", "dm_max": 120}, {"type": "max_find", "span": 3000, "publish": not later}]
            sluice.run(pipeline(source, [*search, *later]))
            [extent] = extents(sluice)
            return extent

        (first, end), (menu_first, menu_end) = dumped(), dumped({"type": "menu", "lines": {"any": {}}})
        assert menu_first <= first < first + 100 < end <= menu_end

    def test_a_run_is_covered_in_the_sources_frames(self, sluice):
        stages = [{"type": "integrate", "length": 4}, {"type": "threshold", "above": 0}]
        samples = ramp(200, range(80, 92))
        sluice.run(pipeline(sluice.source(samples), stages, before=1))
        assert extents(sluice) == [(79, 100)]  # three sums to either side of the last
        assert_dumps_hold(sluice, samples)

    def test_history_bounds_how_late_a_candidate_may_be_decided(self, sluice):
        stages = [EVERY_FRAME | {"span": 100}]
        result = sluice.run(
            pipeline(sluice.source(ramp(400, [10, 151, 290, 310])), stages, before=5, history=50), status=1
        )
        assert (extents(sluice), cuts(sluice)) == ([(149, 152), (285, 291)], [("no_longer_held", None), (None, None)])
        assert account(result) == (2, {"no_longer_held": 2})
        [warning] = warnings(result)
        assert "raise the dump sink's 'history'" in warning

    def test_a_late_candidate_joins_two_dumps(self, sluice):
        stages = [
            EVERY_FRAME,
            {"name": "sums", "type": "window_sum", "size": {"time": 21}, "input": "source"},
            {"name": "late", "type": "max_find", "above": 0},
        ]
        samples = np.zeros(200, np.int16)
        samples[[43, 50, 58, 65]] = [-9, 1, 1, -9]
        sluice.run(pipeline(sluice.source(samples), stages, before=2, after=2))
        assert [[hit["stage"] for hit in dump["candidates"]] for dump in dumps(sluice)] == [["hit", "hit", "late"]]
        assert extents(sluice) == [(48, 61)]

    def test_a_flood_is_counted_where_it_is_not_listed(self, sluice):
        result = sluice.run(pipeline(sluice.source(np.ones(12000, np.int8))))
        [dump] = dumps(sluice)
        assert (dump["frames"], len(dump["candidates"]), dump["unlisted_candidates"]) == (12000, 10000, 2000)
        assert account(result) == (12000, {})

    def test_same_bytes_for_every_block_size_thread_count_and_device(self, sluice, device):
        random = np.random.default_rng(5)
        samples = random.integers(0, 1000, (3000, 3), np.int16)
        stages = [
            {"name": "hit", "type": "max_find", "above": 990},
            {"name": "late", "type": "max_find", "above": 995, "span": 70, "input": "source"},
        ]
        results = []
        for block, threads in [(1, 1), (7, 2), (64, 3), (3000, 1)]:
            keys = {"before": 9, "after": 6, "longest": 30, "history": 48, "buffer": 0}
            options = ("--block", block, "--set", f"run.threads={threads}")
            source = sluice.source(samples)
            result = sluice.run(
                pipeline(source, stages, **keys), *options, device="cpu" if block == 1 else device, status=1
            )
            assert_dumps_hold(sluice, samples)
            results.append((account(result), {path.name: path.read_bytes() for path in files(sluice)}))
            shutil.rmtree(sluice.folder / "dumps")
        assert all(result == results[0] for result in results)
        (delivered, undelivered), written = results[0]
        assert delivered + undelivered.pop("no_longer_held") == len(result.candidates)
        assert (undelivered, len(written) > 100) == ({}, True)

    def test_threads_share_a_large_copy(self, sluice):
        samples = np.random.default_rng(1).integers(-99, 0, (40, 100_003), np.int8)
        samples[[20, 30], 7] = 1
        keys = {"before": 11, "history": 22, "buffer": 0}
        sluice.run(pipeline(sluice.source(samples), **keys), "--block", 9, "--set", "run.threads=3")
        assert extents(sluice) == [(9, 31)]
        assert_dumps_hold(sluice, samples)


class TestDefaultDumpsAreFoundAgain:
    def assert_found_again(self, sluice, search, *options):
        """Each candidate comes of a search of its dump, at the same place and with the same value."""
        assert account(result := sluice.run(search, *options))[1] == {}
        assert result.report["candidates"] > 0
        for dump in dumps(sluice)[:5]:
            again = sluice.run(search, "--input", dump["path"], "--output", "-").candidates
            for candidate in dump["candidates"]:
                assert self.essence(candidate) in map(self.essence, again)

    @staticmethod
    def essence(candidate):
        return candidate["stage"], candidate["index"], candidate.get("value")

    @pytest.mark.parametrize(
        "stages",
        [
            [{"type": "trapezoid", "rise": 40, "flat": 10, "decay": 50}, {"type": "peaks", "height": 300}],
            [{"type": "baseline", "window": 300}, {"type": "peaks", "prominence": 200, "wlen": 400}],
            [
                {"type": "window_sum", "size": {"time": 9}},
                {"type": "integrate", "length": 7},
                {"name": "again", "type": "window_sum", "size": {"time": 5}},
                {"type": "threshold", "above": 9000},
            ],
            [{"type": "normalize", "window": 1024}, {"type": "max_find", "above": 20, "span": 64}],
            [{"type": "spectrum", "length": 32}, {"type": "max_find", "span": "all"}],
        ],
        ids=lambda stages: stages[0]["type"],
    )
    def test_chains(self, sluice, stages):
        samples = np.random.default_rng(3).normal(0, 1, 30000).astype(np.float32)
        for start in (5003, 20011):
            samples[start : start + 1000] += 400 * np.exp(-np.arange(1000) / 50)
        self.assert_found_again(sluice, pipeline(sluice.source(samples, axes=[SECONDS]), stages))
        assert all(dump["complete"] and dump["frames"] < 5000 for dump in dumps(sluice))

    def test_a_flat_top_keeps_both_its_edges(self, sluice):
        samples = np.zeros(1000, np.int16)
        samples[400:461] = 255
        self.assert_found_again(sluice, pipeline(sluice.source(samples, axes=[SECONDS]), [{"type": "peaks"}]))

    @pytest.mark.parametrize(
        "name", ["digitizer", "drift", "frb", "jets", "pulses", "scan", "single-pulse", "spectral-lines"]
    )
    def test_ready_made(self, sluice, name):
        search = (PIPELINES / f"{name}.yaml").read_text() + "sinks: [{type: dump, folder: dumps}]\n"
        self.assert_found_again(sluice, search)

    def test_tiles_that_share_no_multiple_fall_as_they_did(self, sluice):
        samples = np.random.default_rng(4).normal(0, 1, 30000).astype(np.float32)
        samples[20011] = 30
        stages = [
            {"type": "baseline", "window": 15 * 17},
            {"type": "normalize", "window": 512},
            {"type": "detrend", "window": 11 * 37},
            EVERY_FRAME | {"above": 20},
        ]
        search = pipeline(sluice.source(samples, axes=[SECONDS], start_mjd=60000), stages)
        [hit] = sluice.run(search).candidates
        [dump] = dumps(sluice)
        assert (dump["keeps_numbers"], dump["frames"] < 4000) == (True, True)
        again = ("--input", dump["path"], "--output", "-")
        result = sluice.run(search, *again)
        assert (result.candidates, warnings(result)) == ([hit], [])
        assert sluice.run(search, *again, "--set", "source.rate=1 MHz").candidates == [hit]
        [shifted] = sluice.run(search, *again, "--set", "source.renumber=true").candidates
        assert (shifted["index"]["time"], shifted["mjd"]) == (20011 - dump["first"], hit["mjd"])
        assert shifted["value"] != hit["value"]
        assert_same_array(sluice.read(dump["path"]), samples[dump["first"] :][: dump["frames"]])

    def test_other_programs_still_get_places_in_the_file(self, sluice):
        axes = [SECONDS, {"name": "freq", "start": 1500, "step": -10, "unit": "MHz"}]
        pulse = {"time": 2.1, "dm": 100, "width": 1, "snr": 100}
        source = {"type": "simulate", "shape": [32], "axes": axes, "frames": 3000, "noise": 1, "dispersed": [pulse]}
        search = pipeline(
            source, [{"type": "dedisperse", "dm_max": 120}, {"type": "max_find", "span": 500, "above": 150}]
        )
        [burst] = sluice.run(search).candidates
        [dump] = dumps(sluice)
        sluice.run(search | {"sinks": [{"type": "heimdall", "path": "again.cand"}]}, "--input", dump["path"])
        row = np.loadtxt(sluice.folder / "again.cand").tolist()
        sample = burst["index"]["time"] - dump["first"]
        assert (dump["first"] > 0, row[1:3]) == (True, [sample, pytest.approx(sample / 1000)])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"on": "hot"}, "unknown publishing stage 'hot'"),
        ({"before": 100, "history": 50}, "history: 50 frames are too few"),
        ({"before": 100, "longest": 50}, "longest: one candidate's dump can take 101 frames"),
        ({"longest": 100, "history": 50}, "history: it cannot be less than 'longest'"),
        ({"history": 10**15}, "history: the dump sink's history and buffer need"),
        ({"buffer": "900 TB"}, "buffer: the dump sink's history and buffer need"),
        ({"before": "2 ms"}, "before: a length in 'ms' needs a step and a unit"),
        ({"after": -1}, "after: a length cannot be negative"),
        ({"cap": "10 GeV"}, "cap: expected a size such as '10 GB'"),
        ({"cap": 10}, "cap: one dump takes at least 8 KiB"),
        ({"format": "fil"}, "format: a filterbank needs the axes [time, freq]"),
        ({"folder": "pipeline.yaml"}, "is not a folder"),
        ({"folder": "pipeline.yaml/dumps"}, "cannot write files in"),
    ],
)
def test_mistakes(sluice, keys, words):
    assert words in sluice.refusal(pipeline({"type": "simulate", "dtype": "int16"}, **keys))
    assert not (sluice.folder / "dumps").exists()


def test_a_default_dump_holds_the_pulses_that_a_veto_waited_for(sluice):
    samples = np.zeros((2000, 3), "i2")
    samples[995:1300, :2] = 10
    samples[995, 0] = samples[1000, 2] = samples[1299, 1] = 20
    stages = [
        {"name": "signal", "type": "threshold", "above": [99, 99, 5]},
        {"type": "threshold", "input": "source", "above": [5, 5, 99]},
        {"type": "coincidence", "window": 10, "delays": {1: -5}},
    ]
    lone = {"type": "menu", "lines": {"lone": {"all": [{"of": "signal"}, {"not": {"of": "coincidence"}}]}}}
    pipeline = {"source": sluice.source(samples), "stages": [*(stage | {"publish": False} for stage in stages), lone]}
    folder = sluice.folder / "kept"
    found = sluice.run(pipeline | {"sinks": [{"type": "file", "path": "-"}, {"type": "dump", "folder": str(folder)}]})
    assert sluice.run(pipeline, "--input", *folder.glob("*.npy")).candidates == found.candidates != []


ANY_LINE = {"type": "menu", "lines": {"any": {}}}


@pytest.mark.parametrize(
    "stages",
    [
        [{"type": "threshold"}, {"type": "menu", "lines": {"wide": {"fields": {"width": [2990, None]}}}}],
        [{"type": "threshold"}, {"type": "menu", "lines": {"large": {"fields": {"area": [24000, None]}}}}],
        [{"type": "threshold", "min_width": 2990}, ANY_LINE],
        [{"type": "threshold"}, {"type": "select", "where": "area > 24000"}, ANY_LINE, ANY_LINE | {"name": "last"}],
        [{"type": "threshold", "min_width": 2990}, {"type": "cluster"}, ANY_LINE],
        [{"type": "threshold", "min_width": 2990}, {"type": "coincidence", "window": 1, "fold": 1}],
        [{"type": "max_find"}, {"type": "cluster", "within": {"time": 5000}}],
        [{"type": "threshold"}, {"type": "group", "within": {"time": 9}}],
        [{"type": "zero_suppress"}, {"type": "group", "within": {"time": 1}, "min_size": 3000}],
    ],
    ids=["width", "area", "min_width", "chain", "clustered", "coincidence", "cluster", "runs", "group"],
)
def test_a_default_dump_holds_the_run_behind_a_decision_and_the_members_of_a_cluster(sluice, stages):
    samples = np.zeros((20000, 2), "f4")
    samples[9000:12000, 0], samples[11995, 0] = 8, 30
    earlier = [stage | {"publish": False} for stage in (stages[0] | {"above": 6}, *stages[1:-1])]
    pipeline = {"source": sluice.source(samples), "stages": [*earlier, stages[-1]]}
    folder = sluice.folder / "kept"
    found = sluice.run(pipeline | {"sinks": [{"type": "file", "path": "-"}, {"type": "dump", "folder": str(folder)}]})
    (dump,) = folder.glob("*.npy")
    assert len(found.candidates) == 1
    assert sluice.run(pipeline, "--input", dump).candidates == found.candidates

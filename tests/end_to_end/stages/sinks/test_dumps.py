"""The frames around candidates, written to files."""

import json
import resource
import shutil
import signal
import subprocess

import numpy as np
import pytest
from support import EVERY_FRAME, PIPELINES, PROGRAM, assert_same_array, times
from telescope_files import psrfits, sigproc, vdif_frame

SECONDS = {"name": "time", "step": 0.001, "unit": "s"}


def ramp(frames, hits=(), first=0):
    """Negative but for the hits, and no two neighbours alike."""
    samples = (-1 - np.arange(first, first + frames) % 30000).astype(np.int16)
    samples[[hit - first for hit in hits]] *= -1
    return samples


def pipeline(source, stages=(EVERY_FRAME,), **keys):
    sinks = [{"type": "dump", "folder": "dumps", **keys}, {"type": "file", "path": "-"}]
    return {"source": source, "stages": stages, "sinks": sinks}


def files(sluice):
    return sorted((sluice.folder / "dumps").iterdir())


def dumps(sluice):
    """Their descriptions, each with the `path` of its data. The folder holds nothing else."""
    found = []
    for path in files(sluice):
        if path.suffix != ".json":
            found.append(json.loads(path.with_suffix(".json").read_text()) | {"path": path})
    assert 2 * len(found) == len(files(sluice))
    return found


def extents(sluice):
    return [(dump["first"], dump["first"] + dump["frames"]) for dump in dumps(sluice)]


def cuts(sluice):
    return [(dump["cut"]["before"], dump["cut"]["after"]) for dump in dumps(sluice)]


def assert_dumps_hold(sluice, samples):
    for dump, (first, end) in zip(dumps(sluice), extents(sluice), strict=True):
        assert_same_array(np.load(dump["path"]), samples[first:end])


def account(result):
    sink = result.report["sinks"][0]
    return sink["delivered"], sink["undelivered"]


def counts(result):
    return result.report["sinks"][0]


def warnings(result):
    return [line for line in result.stderr.splitlines() if line.startswith("warning: ")]


@pytest.fixture
def live(sluice, network):
    """Starts dumping a series of int16, and returns the process with a sender."""

    def start(run=(), labels=(), **keys):
        address = network.address()
        source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": [], **dict(labels)}
        process = sluice.start(pipeline(source, **keys) | {"run": {"block": 64} | dict(run)})
        process.wait_until((sluice.folder / "dumps").exists, "its folder")
        return process, network.sender(address)

    return start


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


class TestLive:
    def test_a_gap_cuts_a_dump_in_two(self, sluice, live):
        process, sender = live(before=10, after=10)
        samples = ramp(200, [102, 146])
        sender.send(samples[100:150], first=100)
        sender.send(samples[153:], first=153)
        sender.end()
        assert account(process.finish()) == (2, {})
        assert extents(sluice) == [(100, 113), (136, 150), (153, 157)]
        assert cuts(sluice) == [("start", None), (None, "gap"), ("gap", None)]
        assert [times(dump["candidates"]) for dump in dumps(sluice)] == [[102], [146], [146]]
        assert dumps(sluice)[2]["part_of"] == {"first": 136, "frames": 21}
        assert_dumps_hold(sluice, samples)

    def test_a_restart_cuts_and_never_mixes_the_two_numberings(self, sluice, live):
        process, sender = live(labels={"axes": [SECONDS], "start_mjd": 60000}, before=10, after=10)
        sender.send(ramp(20, [15]), first=0)
        sender.send(2 * ramp(40, [8]), first=0)
        sender.end()
        assert account(process.finish()) == (2, {})
        old, new = dumps(sluice)
        assert (cuts(sluice), new["restarts"]) == ([(None, "restart"), ("restart", None)], 1)
        assert (old["start_mjd"], new["start_mjd"], new["first_mjd"]) == (60000, None, None)
        assert new["path"].name == "r1_000000000000_hit.npy"
        assert_same_array(np.load(old["path"]), ramp(20, [15])[5:])
        assert_same_array(np.load(new["path"]), 2 * ramp(19, [8]))

    def test_dumps_appear_while_it_runs_and_a_signal_finishes_the_last(self, sluice, live):
        process, sender = live(before=2, after=20)
        sender.send(ramp(100, [10, 95]))
        process.wait_until((sluice.folder / "dumps/000000000008_hit.json").exists, "the first dump")
        process.wait_for_lines(2)
        process.popen.send_signal(signal.SIGINT)
        assert account(process.finish()) == (2, {})
        assert (extents(sluice), cuts(sluice)) == ([(8, 31), (93, 100)], [(None, None), (None, "end")])


class TestDisk:
    # Each of these dumps counts for two blocks of 4 KiB.
    def run(self, sluice, hits, status=0, **keys):
        return sluice.run(pipeline(sluice.source(ramp(100, hits)), **keys), status=status)

    def test_cap_refuses_and_counts_earlier_runs(self, sluice):
        assert account(self.run(sluice, [10, 20], cap="24 KiB")) == (2, {})
        result = self.run(sluice, [30, 40, 50], status=1, cap="24.576 kB")
        assert account(result) == (1, {"cap": 2})
        assert [first for first, _ in extents(sluice)] == [10, 20, 30]
        [warning] = warnings(result)
        assert "over its cap of 24 KiB" in warning

    def test_cap_counts_what_others_write_meanwhile(self, sluice, live):
        process, sender = live(before=0, cap="100 kB")
        sluice.write("dumps/filler", bytes(100_000))
        sender.send(ramp(100, [10]))
        sender.end()
        assert account(process.finish()) == (0, {"cap": 1})

    def test_only_its_own_oldest_dumps_are_deleted(self, sluice):
        others = [sluice.write("dumps/0_mine.npy", np.zeros(3)), sluice.write("dumps/0_mine.json", "{}")]
        self.run(sluice, [10, 20])
        result = self.run(sluice, [30, 40], cap="32 KiB", at_cap="delete_oldest")
        assert (account(result), counts(result)["deleted"]) == ((2, {}), 1)
        kept = [f"dumps/0000000000{first}_hit.{kind}" for first in (20, 30, 40) for kind in ("json", "npy")]
        assert files(sluice) == sorted(sluice.folder / name for name in kept + others)

    def test_nothing_is_deleted_for_a_dump_that_could_never_fit(self, sluice):
        samples = ramp(9000, [5, *range(10, 9000)])
        result = sluice.run(pipeline(sluice.source(samples), cap="16 KiB", at_cap="delete_oldest"), status=1)
        assert (account(result), extents(sluice)) == ((1, {"cap": 8990}), [(5, 6)])

    def test_an_earlier_runs_files_are_never_overwritten(self, sluice):
        self.run(sluice, [10])
        self.run(sluice, [10], after=1)
        assert {dump["path"].name: dump["frames"] for dump in dumps(sluice)} == {
            "000000000010_hit.npy": 1,
            "000000000010_hit_2.npy": 2,
        }

    def test_names_are_plain_whatever_the_stage_is_called(self, sluice):
        name = '/a/"é\n<' + "x" * 300
        sluice.run(pipeline(sluice.source(ramp(9, [3])), [EVERY_FRAME | {"name": name}]))
        [dump] = dumps(sluice)
        assert dump["path"].name == "000000000003_-a------" + "x" * 56 + ".npy"
        assert dump["candidates"][0]["stage"] == name

    def trouble(self, sluice, process, sender, mend, cause, words):
        """Two dumps fail, then `mend` is called, and the next is written."""
        sender.send(ramp(30000, [6000, 18000]))
        process.wait_until(lambda: words in process.stderr, "a warning")
        sender.send(ramp(30000, first=30000))
        mend()
        sender.send(ramp(30000, [70000], first=60000))
        sender.end()
        result = process.finish(status=0 if cause == "cap" else 1)
        delivered, undelivered = account(result)
        assert delivered + undelivered.pop(cause) == 3  # the second may have come after the mending
        assert (undelivered, len(warnings(result)), result.report["frames"]["processed"]) == ({}, 1, 90000)
        assert extents(sluice)[-1:] == [(65000, 70001)]
        assert len(dumps(sluice)) == delivered
        assert_dumps_hold(sluice, ramp(90000, [6000, 18000, 70000]))

    def test_a_limit_on_file_size_is_survived_and_dumping_resumes(self, sluice, live):
        process, sender = live(before=5000)
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, (8000, usual[1]))

        def mend():
            resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, usual)

        self.trouble(sluice, process, sender, mend, "disk_full", "File too large")

    def test_a_vanished_folder_is_survived_and_dumping_resumes(self, sluice, live):
        process, sender = live(before=5000)
        (sluice.folder / "dumps").rmdir()
        self.trouble(sluice, process, sender, (sluice.folder / "dumps").mkdir, "folder_missing", "No such file")

    def test_dumping_resumes_when_files_are_taken_away(self, sluice, live):
        filler = sluice.folder / sluice.write("dumps/filler", bytes(100_000))
        process, sender = live(before=5000, cap="100 kB")

        def mend():
            filler.unlink()

        self.trouble(sluice, process, sender, mend, "cap", "over its cap")

    def test_a_full_disk_leaves_no_partial_file(self, sluice):
        (sluice.folder / "dumps").mkdir()
        mount = "mount -t tmpfs -o size=40k none dumps"
        probe = ["unshare", "-Urm", "sh", "-c", mount]
        if not shutil.which("unshare") or subprocess.run(probe, cwd=sluice.folder, capture_output=True).returncode:
            pytest.skip("a small file system cannot be mounted")
        name = sluice.pipeline_file(pipeline(sluice.source(ramp(90000, range(9000, 90000, 9000))), before=5000))
        script = f'{mount} && "$0" run {name} --device cpu --report report.json; ls -A dumps > listing'
        report = sluice.folder / "report.json"
        result = sluice.spawn("-Urm", "sh", "-c", script, PROGRAM, program="unshare", report=report).finish()
        delivered, undelivered = account(result)
        assert (0 < delivered < 9, undelivered) == (True, {"disk_full": 9 - delivered})
        listing = (sluice.folder / "listing").read_text().split()
        assert listing == [f"{4000 + 9000 * n:012}_hit.{kind}" for n in range(delivered) for kind in ("json", "npy")]
        [warning] = warnings(result)
        assert "No space left on device" in warning

    def test_another_sinks_failure_does_not_hang_it(self, sluice):
        source = {"type": "simulate", "dtype": "int16", "noise": 10}
        settings = pipeline(source, [EVERY_FRAME | {"above": 25}], history=100, buffer=0)
        settings["sinks"][1]["path"] = "/dev/full"
        assert "No space left" in sluice.run(settings, "--block", 16, status=1).stderr


class TestFormats:
    def dump_of(self, sluice, name, stages=(), source=(), **keys):
        """Dumps the strongest four frames."""
        last = {"type": "max_find", "span": "all"}
        sums = {"type": "integrate", "length": 4}
        hits = sluice.run(pipeline({"type": "file", "path": name, **dict(source)}, [*stages, sums, last], **keys))
        [dump] = dumps(sluice)
        assert times(hits.candidates) == [dump["first"] // 4]
        return dump, slice(dump["first"], dump["first"] + 4)

    @staticmethod
    def codes(bits, shape=(16, 8), dtype=np.uint8):
        codes = np.random.default_rng(bits).integers(0, 2 ** min(bits, 6), shape).astype(dtype)
        codes[:, ..., 0] = 0
        codes[8:12, ..., 0] = 2 ** min(bits, 7) - 1
        codes[::4, ..., 1:] = 0
        return codes

    @pytest.mark.parametrize(
        ("bits", "dtype", "shape", "keys"),
        [
            (1, np.uint8, (16, 8), {}),
            (4, np.uint8, (16, 2, 8), {}),
            (8, np.uint8, (16, 8), {}),
            (16, np.uint16, (16, 3), {"frequencies": [1400.0, 1390.0, 1200.0], "fch1": None, "foff": None}),
            (32, np.float32, (16, 8), {}),
        ],
    )
    def test_filterbanks_keep_their_bytes_and_header(self, sluice, bits, dtype, shape, keys):
        codes = self.codes(bits, shape, dtype)
        sky = {"source_name": "B0531+21", "src_raj": 53431.97, "src_dej": -1252.06, "telescope_id": 4, "ibeam": -1}
        original = sluice.write("beam.fil", sigproc(codes, nbits=bits, **sky, **keys))
        dump, frames = self.dump_of(sluice, original)
        assert (dump["path"].suffix, frames) == (".fil", slice(8, 12))
        assert dump["path"].read_bytes().split(b"HEADER_END")[1] == sigproc(codes[8:12], nbits=bits).split(b"_END")[1]
        assert_same_array(sluice.convert(dump["path"])[0], codes[8:12])
        old, new = sluice.info(original), sluice.info(dump["path"])
        assert float(new["start_mjd"]) == pytest.approx(60000.5 + 0.008 / 86400, abs=1e-11)
        assert {key for key in old | new if old.get(key) != new.get(key)} == {"start_mjd", "axis time", "duration"}

    def test_npy_holds_unpacked_values(self, sluice):
        dump, frames = self.dump_of(sluice, sluice.write("beam.fil", sigproc(self.codes(2), nbits=2)), format="npy")
        assert_same_array(np.load(dump["path"]), self.codes(2)[frames])

    def test_codes_that_do_not_fill_a_byte_are_unpacked(self, sluice):
        codes = self.codes(2, (16, 3))
        dump, frames = self.dump_of(sluice, sluice.write("beam.fil", sigproc(codes, nbits=2)))
        assert_same_array(sluice.read(dump["path"]), codes[frames])

    def test_complex_voltages_are_as_convert_gives_them(self, sluice):
        name = sluice.write("a.vdif", vdif_frame(self.codes(4, (16, 2, 2)), 4, 0, khz=16))
        dump, frames = self.dump_of(sluice, name, [{"type": "intensity"}])
        assert_same_array(np.load(dump["path"]), sluice.convert(name)[0][frames])
        assert (dump["dtype"], dump["complex"]) == ("float32", True)

    @pytest.mark.parametrize("scaled", [True, False])
    def test_psrfits_holds_the_values_that_were_searched(self, sluice, scaled):
        random = np.random.default_rng(2)
        columns = {name: random.uniform(1, 2, (8, 8)).astype(np.float32) for name in ("DAT_SCL", "DAT_OFFS", "DAT_WTS")}
        name = sluice.write("beam.fits", psrfits(self.codes(4).reshape(8, 2, 1, 8), 4, columns=columns))
        dump, frames = self.dump_of(sluice, name, source={"scaled": scaled})
        assert dump["path"].suffix == ".fil"
        assert_same_array(sluice.read(dump["path"]), sluice.convert(name, f"scaled={scaled}".lower())[0][frames])

    def test_frb_180417_is_found_again_in_its_dump(self, sluice, telescope_data):
        sinks = "sinks: [{type: dump, folder: dumps, before: 0.5 s, after: 0.5 s}]\n"
        search = (PIPELINES / "frb.yaml").read_text() + sinks
        narrow = ("--set", "dedisperse.dm_max=600")
        sluice.run(search, "--input", telescope_data / "askap_frb180417_8bit.fil", *narrow)
        dump = max(dumps(sluice), key=lambda dump: dump["candidates"][0]["value"])
        [burst] = dump["candidates"]
        assert (dump["complete"], dump["frames"] < 1400) == (True, True)
        again = sluice.run(search, "--input", dump["path"], "--output", "-", *narrow).candidates
        found = max(again, key=lambda candidate: candidate["value"])
        assert found["index"] == burst["index"] | {"time": burst["index"]["time"] - dump["first"]}
        assert found["mjd"] == pytest.approx(burst["mjd"], abs=1e-10)
        assert found["value"] == pytest.approx(burst["value"], rel=0.1)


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
        ({"folder": "pipeline.yaml/dumps"}, "cannot write dumps in"),
    ],
)
def test_mistakes(sluice, keys, words):
    assert words in sluice.refusal(pipeline({"type": "simulate", "dtype": "int16"}, **keys))
    assert not (sluice.folder / "dumps").exists()

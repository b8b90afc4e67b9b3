"""Dumps of live streams, and on disks that are slow, full or gone."""

import resource
import shutil
import signal
import subprocess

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
from support import EVERY_FRAME, PROGRAM, assert_same_array, times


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

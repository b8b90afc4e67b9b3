"""Runs sluice-farm under mpirun, on this machine alone."""

import contextlib
import itertools
import os
import signal
from pathlib import Path

from checkpoints import counts_of
from support import FARM, Sluice


def mpi_settings(scratch):
    settings = {"pml": "ob1", "btl": "self,vader", "oob_tcp_if_include": "lo", "plm": "isolated"}
    return settings | {"orte_tmpdir_base": scratch, "btl_vader_backing_directory": scratch}


class Farm(Sluice):
    """As Sluice. `ranks` is their number, or a list with the options of each."""

    def __init__(self, folder, scratch):
        super().__init__(folder)
        self._stem = "farm"
        self.program = FARM
        self._launcher = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        for name, value in mpi_settings(scratch).items():
            self._launcher += ["--mca", name, value]

    def spawn(self, *arguments, ranks=2, launcher=(), **settings):
        if isinstance(ranks, int):
            groups = ["-n", ranks, self.program, *arguments]
        else:
            groups = [word for own in ranks for word in (":", "-n", 1, self.program, *arguments, *own)][1:]
        return super().spawn(*self._launcher, *launcher, *groups, program="mpirun", **settings)

    def start(self, pipeline, *options, device="cpu", ranks=2, **settings):
        device = None if isinstance(ranks, list) else device
        return super().start(pipeline, *options, device=device, ranks=ranks, **settings)

    def refusal(self, pipeline, *options, ranks=2):
        result = self.run(pipeline, *options, status=2, ranks=ranks)
        assert (result.stdout, result.report) == ("", None)
        return result.stderr

    def close(self):
        for process in self._processes:
            if process.popen.poll() is None:
                for pid in ranks_of(process).values():
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
        super().close()


def ranks_of(process):
    """The process ids of the launcher's children, by rank."""
    found = {}
    for children in Path(f"/proc/{process.popen.pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for pid in children.read_text().split():
                for entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                    if entry.startswith(b"OMPI_COMM_WORLD_RANK="):
                        found[int(entry.partition(b"=")[2])] = int(pid)
    return found


def signal_rank(process, rank, number):
    os.kill(ranks_of(process)[rank], number)


def on_devices(*devices):
    return [["--device", device] for device in devices]


def of_ranks(report, key):
    return [rank[key] for rank in report["ranks"]]


def assert_same(result, whole):
    # Line by line, since pytest takes minutes to compare long texts.
    for line, expected in itertools.zip_longest(result.stdout.split("\n"), whole.stdout.split("\n")):
        assert line == expected
    assert placeless(counts_of(result.report)) == placeless(counts_of(whole.report))


def placeless(counts):
    totals, stages, delivered = counts
    return totals, [{key: value for key, value in stage.items() if key != "device"} for stage in stages], delivered

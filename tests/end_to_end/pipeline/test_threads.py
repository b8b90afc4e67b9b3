import os
import re
import signal
from pathlib import Path

ENDLESS = {"source": {"type": "simulate", "rate": 100}, "stages": [{"type": "max_find"}]}


def test_listed_threads_are_pinned_and_no_others(sluice):
    allowed = os.sched_getaffinity(0)
    core = max(allowed)
    process = sluice.start(ENDLESS | {"run": {"cores": [core] * 3}})
    process.wait_for_lines(1)
    masks = [os.sched_getaffinity(int(task.name)) for task in Path(f"/proc/{process.popen.pid}/task").iterdir()]
    process.popen.send_signal(signal.SIGINT)
    process.finish()
    assert masks.count({core}) == (3 if len(allowed) > 1 else len(masks))


def test_a_core_that_may_not_be_used_is_refused(sluice):
    assert "may not run on core 99999" in sluice.refusal(ENDLESS | {"run": {"cores": [99999]}})


def test_kernels_leave_a_core_each_to_a_spinning_source_and_publisher(sluice):
    def threads(**run):
        shown = sluice("check", sluice.pipeline_file(ENDLESS | {"run": run}), "--device", "cpu").stdout
        return int(re.search(r"threads +(\d+)", shown)[1])

    assert threads(wait="spin") == max(threads() - 2, 1)
    assert threads(wait="spin", threads=3) == 3

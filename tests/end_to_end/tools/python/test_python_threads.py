"""Several pipelines at once, on the threads of one process."""

import subprocess
import sys

from package import ENVIRONMENT
from support import PATIENCE

SPECTRA = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import sluice

def loudest_bin(length):
    tone = np.cos(2 * np.pi * 5 * np.arange(length) / length)
    stages = [{"type": "spectrum", "length": length}, {"type": "max_find"}]
    pipeline = {"stages": stages, "run": {"threads": 1, "block": 4096}}
    return sluice.run(pipeline, tone, device="cpu").candidates["index.freq"].tolist()

with ThreadPoolExecutor(4) as threads:
    assert list(threads.map(loudest_bin, range(1000, 1400, 2))) == [[5]] * 200
"""


def test_ffts_are_planned_on_several_threads_at_once():
    done = subprocess.run([sys.executable, "-c", SPECTRA], env=ENVIRONMENT, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, b"")

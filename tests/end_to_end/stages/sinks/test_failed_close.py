"""A network file system may report a failed write only when the file is closed."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from support import EVERY_FRAME

pytestmark = pytest.mark.slow

# Closes as usual, and then reports an error for a written file whose path holds "doomed".
SHIM = """
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int close(int descriptor) {
  char link[64], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  int fails = readlink(link, path, sizeof path - 1) > 0 && strstr(path, "doomed") &&
              (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
  int result = syscall(SYS_close, descriptor);
  if (fails) errno = EDQUOT;
  return fails ? -1 : result;
}
"""
PIPELINE = {"source": {"type": "simulate", "baseline": 9, "frames": 3}, "stages": [EVERY_FRAME]}


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    library = tmp_path_factory.mktemp("shim") / "shim.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=SHIM, text=True, check=True)
    return os.environ | {"LD_PRELOAD": str(library)}


@pytest.mark.parametrize(
    "arguments",
    [
        "run pipeline.yaml --device=cpu --output doomed",
        "run pipeline.yaml --device=cpu --output doomed.csv",
        "run pipeline.yaml --device=cpu --report doomed",
        "run pipeline.yaml --device=cpu --record doomed",
        "run pipeline.yaml --device=cpu --set source.truth=doomed --set source.inject=pulses",
        "run pipeline.yaml --device=cpu --output out --checkpoint doomed --checkpoint-every 1us",
        "convert samples.npy doomed.npy",
        "init samples.npy --output doomed.yaml",
    ],
)
def test_the_command_fails(sluice, failing, arguments):
    sluice.pipeline_file(PIPELINE)
    sluice.source(np.arange(999) % 7)
    assert "Disk quota exceeded" in sluice(*arguments.split(), status=1, env=failing).stderr


def test_a_dump_is_not_counted_or_left(sluice, failing):
    result = sluice.run(PIPELINE | {"sinks": [{"type": "dump", "folder": "doomed"}]}, status=1, env=failing)
    assert result.report["sinks"][0]["delivered"] == 0
    assert list((sluice.folder / "doomed").iterdir()) == []

"""An installed copy of the program under test, and plug-ins built against it."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import PROGRAM

BUILD = PROGRAM.parent


def cmake(*arguments):
    result = subprocess.run(["cmake", *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


class Installation:
    """Each thing is made once, however many processes run the tests."""

    def __init__(self, tmp_path_factory):
        if not (BUILD / "CMakeCache.txt").exists():
            pytest.skip("the program is not in a build folder, so there is nothing to install")
        base = tmp_path_factory.getbasetemp()
        self._folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        self.prefix = self._once("installed", self._install)
        self.program = self.prefix / "bin/sluice"

    def _once(self, name, make):
        folder, done = self._folder / name, self._folder / f"{name}.done"
        with (self._folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                make(folder)
                done.touch()
        return folder

    @staticmethod
    def _install(prefix):
        # It is moved, to show that nothing depends on where it was put.
        cmake("--install", BUILD, "--prefix", prefix.with_name("staged"))
        prefix.with_name("staged").rename(prefix)

    def build(self, name, source, *options):
        """Returns a copy of the project, with its `build` inside. The source is a folder, or files' texts by name."""

        def make(folder):
            shutil.copytree(source, folder) if isinstance(source, Path) else folder.mkdir()
            for file, text in {} if isinstance(source, Path) else source.items():
                (folder / file).write_text(text)
            cmake("-S", folder, "-B", folder / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={self.prefix}", *options)
            cmake("--build", folder / "build", "-j1")

        return self._once(name, make)

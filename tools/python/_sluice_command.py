"""The `sluice` command of a wheel. It is outside the package, so that starting it does not load NumPy."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).parent / "sluice" / "bin" / "sluice", sys.argv)

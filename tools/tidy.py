"""Runs clang-tidy on every source file of a configured build, or on the files named after it.

Parsing the libraries' headers takes most of clang-tidy's time, so results are kept until a file or a header of
the project that it includes changes.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = ROOT / ".cache" / "tidy"
INCLUDE = re.compile(r'^#include "(?:sluice/)?(.+)"', re.MULTILINE)


def cuda_flags(build: Path, nvcc: Path) -> list[str]:
    """Clang 19 predates CUDA 13, and parses its host side only if a header that it expects exists."""
    shim = build / "tidy-include"
    shim.mkdir(exist_ok=True)
    (shim / "texture_fetch_functions.h").touch()
    toolkit = nvcc.resolve().parent.parent
    return [
        *("-xcuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version"),
        *("-isystem", str(shim), "-isystem", str(toolkit / "include" / "cccl")),
    ]


def flags_of(entry: dict[str, str], build: Path) -> list[str]:
    words = shlex.split(entry["command"])
    flags = ["-std=gnu++20", *(word for word in words if word.startswith(("-I", "-D")))]
    if entry["file"].endswith(".cu"):
        flags += cuda_flags(build, Path(next(word for word in words if word.endswith("nvcc"))))
    return flags


def with_includes(path: Path, seen: dict[Path, str]) -> dict[Path, str]:
    if path not in seen:
        seen[path] = path.read_text()
        for name in INCLUDE.findall(seen[path]):
            with_includes(ROOT / name, seen)
    return seen


def check(path: Path, flags: list[str]) -> bool:
    inputs = [*flags, (ROOT / ".clang-tidy").read_text(), *with_includes(path, {}).values()]
    stamp = PASSED / hashlib.sha256("\0".join(inputs).encode()).hexdigest()
    if stamp.exists():
        return True
    result = subprocess.run(["clang-tidy-19", "--quiet", path, "--", *flags], capture_output=True, text=True)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    wanted = {Path(name).resolve() for name in sys.argv[2:]}
    entries = json.loads((build / "compile_commands.json").read_text())
    jobs = {Path(entry["file"]): flags_of(entry, build) for entry in entries}
    jobs = {path: flags for path, flags in jobs.items() if not wanted or path in wanted}
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, jobs.keys(), jobs.values()))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

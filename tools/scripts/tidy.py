"""Runs clang-tidy on every source file of a configured build, or on the files named after it.

The libraries' headers take most of clang-tidy's time. So files with the same flags are checked as one, and results
are kept until a file or a header of the project that it includes changes. The files' text is joined, not included,
because some checks look only at the main file.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PASSED = ROOT / ".cache" / "tidy"
LAYERS = ("kernels", "pipeline", "stages", "config", "tools", "tests")
INCLUDE = re.compile(r'^#include (?:["<]sluice/(.+)[">]|"(.+)")', re.MULTILINE)
UNNAMED_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
# Formatted code indents all but the declarations at namespace scope.
DECLARED = re.compile(r"(?m)^(?!template|namespace)[\w\[].*?(?<![\w:])(?!final|__)(\w+)(?: final)?(?:[({;]| [={:])")
USING = re.compile(r"^ *using [\w:]+::(\w+);", re.MULTILINE)
FINDING = re.compile(r"^(.+?):(\d+):\d+: error: ", re.MULTILINE)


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


def project_of(path: Path) -> Path:
    """A plug-in's own headers are named from its folder."""
    return next((folder for folder in path.parents if folder.parent == ROOT / "stages" / "plugins"), ROOT)


def flags_of(entry: dict[str, str], build: Path) -> list[str]:
    words = shlex.split(entry["command"])
    own = (word for word in words if word.startswith(("-I", "-D")))
    # Each folder has an include root of its own, which would keep them all apart.
    flags = ["-std=gnu++20", *(re.sub(r"/roots/(?!public)\w+$", "/roots/all", word) for word in own)]
    system_folders = [folder for flag, folder in pairwise(words) if flag == "-isystem"]
    # Only those that Clang cannot do without, since files are checked together if their flags are the same.
    flags += [f"-isystem{folder}" for folder in system_folders if re.search("python|mpi|hdf5", folder)]
    if (project := project_of(Path(entry["file"]))) != ROOT:
        flags.append(f"-iquote{project}")
    if entry["file"].endswith(".cu"):
        flags += cuda_flags(build, Path(next(word for word in words if word.endswith("nvcc"))))
    return flags


def with_includes(path: Path, flags: Sequence[str], seen: dict[Path, str]) -> dict[Path, str]:
    if path not in seen:
        seen[path] = path.read_text()
        folders = [project_of(path), *(Path(flag[2:]) for flag in flags if flag.startswith("-I"))]
        for of_core, own in INCLUDE.findall(seen[path]):
            places = [ROOT / of_core] if of_core else [folder / own for folder in folders]
            with_includes(next(filter(Path.exists, places), places[0]), flags, seen)
    return seen


def stamp_of(path: Path, flags: Sequence[str]) -> Path:
    inputs = [*flags, (ROOT / ".clang-tidy").read_text(), *with_includes(path, flags, {}).values()]
    return PASSED / hashlib.sha256("\0".join(inputs).encode()).hexdigest()


def must_be_alone(text: str) -> bool:
    """Macros and names would reach other files, which could hide an idle using-declaration or throw into main()."""
    code = re.sub(r"//.*", "", text)
    has_idle_using = any(not re.search(rf"(?<![\w:]){name}\b", code) for name in USING.findall(code))
    return "using namespace tao" in code or "#define" in code or "int main(" in code or has_idle_using


def with_own_names(texts: list[str]) -> list[str]:
    """Gives each file's private names a suffix. Functions may be overloads, so they get one only if they must."""
    private = [{name for body in UNNAMED_NAMESPACE.findall(text) for name in DECLARED.findall(body)} for text in texts]
    uses = Counter(name for names in private for name in names)
    headers = (path for folder in LAYERS for path in (ROOT / folder).rglob("*.hpp"))
    public = {name for path in headers for name in re.findall(r"(\w+)\(", path.read_text())}
    renamed = []
    for number, (text, names) in enumerate(zip(texts, private, strict=True)):
        for name in names:
            if re.match(r"k[A-Z]|[A-Z]\w*[a-z]", name) or (name.islower() and uses[name] > 1 and name not in public):
                text = re.sub(rf"(?<![\w./])(?<!::)(?<!->){name}\b(?![./][a-z]+[>\"])", f"{name}_{number}", text)
        renamed.append(text)
    return renamed


def run_tidy(path: Path, flags: Sequence[str]) -> str:
    """Returns its complaints."""
    command = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(path), "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    return "" if result.returncode == 0 else result.stdout or result.stderr or f"clang-tidy failed on {path}"


def check(paths: list[Path], flags: Sequence[str]) -> list[Path]:
    """Returns the files that pass. One that is blamed among others is judged alone."""
    if len(paths) <= 1:
        complaints = run_tidy(paths[0], flags) if paths else ""
        print(complaints, end="", flush=True)
        return [] if complaints else paths

    # A macro's end makes clang-tidy forget which headers it has seen included.
    texts = [text + "#define NEXT\n#undef NEXT\n" for text in with_own_names([path.read_text() for path in paths])]
    owners = [path for path, text in zip(paths, texts, strict=True) for _ in range(text.count("\n"))]
    with tempfile.NamedTemporaryFile("w", suffix=paths[0].suffix) as joined:
        joined.write("".join(texts))
        joined.flush()
        complaints = run_tidy(Path(joined.name), flags)
    if not complaints:
        return paths

    findings = FINDING.findall(complaints)
    blamed = {owners[int(line) - 1] for file, line in findings if file == joined.name}
    if not findings or any(file != joined.name for file, _ in findings):  # halving finds whose header it is
        half = len(paths) // 2
        passed = check(paths[:half], flags)
        if len(passed) == half:
            passed += check(paths[half:], flags)
        if len(passed) == len(paths):
            print(f"clang-tidy: files pass only apart, which is slow; names in headers may clash:\n{complaints}")
        return passed
    cleared = [path for path in sorted(blamed) if check([path], flags)]
    for path in cleared:
        print(f"clang-tidy: {path} passes only alone, which is slow; a name in it may clash", flush=True)
    others = [path for path in paths if path not in blamed]
    # Code that does not compile hides faults in the rest.
    return cleared + (check(others, flags) if "[clang-diagnostic-error]" in complaints else others)


def is_ours(path: Path) -> bool:
    return any(path.is_relative_to(ROOT / folder) for folder in LAYERS)


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    wanted = {Path(name).resolve() for name in sys.argv[2:]}
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if is_ours(Path(entry["file"]))]
    jobs = {Path(entry["file"]): tuple(flags_of(entry, build)) for entry in entries}
    stamps = {path: stamp_of(path, flags) for path, flags in jobs.items() if not wanted or path in wanted}
    batches = defaultdict(list)
    for path in sorted(path for path, stamp in stamps.items() if not stamp.exists()):
        layer = Path(path.relative_to(ROOT).parts[0])
        batches[jobs[path], path if must_be_alone(path.read_text()) else layer].append(path)

    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        largest_first = sorted(batches.values(), key=len, reverse=True)
        for passed in pool.map(lambda paths: check(paths, jobs[paths[0]]), largest_first):
            for path in passed:
                stamps[path].touch()
    results = [stamp.exists() for stamp in stamps.values()]
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Times the stream likelihood on MilkyWay@home's test grid and full-size grid, and shows each precision's error.

The model has the current edition's halo and disc, three streams and the modfit kernel. The stars are random, and as
many as stripe 11 has.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

STARS = 97434
PRECISIONS = ("double", "compensated", "single")
# The error that each may have in the search likelihood, against double.
TOLERANCES = {"double": 0, "compensated": 1e-6, "single": 1e-4}

PIPELINE = """
plugins: [milkyway]
source: {type: file, path: model.lua}
stages: [{name: model, type: stream_likelihood, stars: stars.txt, modfit: true}]
run: {wait: sleep}
"""
MODEL = """
wedge = 11
background = {epsilon = 0.998, q = 0.55, r0 = 12}
streams = {
  {epsilon = -1.6, mu = 205, r = 40, theta = -1.5, phi = -0.1, sigma = 5},
  {epsilon = -1.3, mu = 190, r = 17, theta = -3.7, phi = 0.3, sigma = 4.5},
  {epsilon = -2.2, mu = 170, r = 25, theta = 0.4, phi = -0.5, sigma = 1},
}
area = {{r_min = 16, r_max = 23, r_steps = %d, mu_min = 150, mu_max = 229, mu_steps = %d,
         nu_min = -1.25, nu_max = 1.25, nu_steps = %d}}
"""


@dataclass
class Case:
    device: str
    steps: tuple[int, int, int]
    target_seconds: float | None = None  # for the whole command, in double


@dataclass
class Timing:
    whole_seconds: float
    stage_seconds: float
    points: float
    likelihood: float


CASES = [Case("cpu", (140, 160, 64), 3), Case("gpu", (140, 160, 64)), Case("gpu", (1400, 1600, 640), 5)]


def write_stars(path: Path, count: int) -> None:
    draw = random.Random(1).uniform
    lines = (f"{draw(240, 360):.6f} {draw(45, 65):.6f} {10 ** draw(0.4, 1.7):.6f}\n" for _ in range(count))
    path.write_text(f"{count}\n{''.join(lines)}")


def time_run(program: Path, folder: Path, device: str, precision: str) -> Timing:
    command = [str(program), "run", "pipeline.yaml", "--report=report.json", "--quiet", f"--device={device}"]
    command += ["--set=run.threads=1", f"--set=model.precision={precision}"]
    start = time.perf_counter()
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(result.stderr)
    stage = json.loads((folder / "report.json").read_text())["stages"][0]
    likelihood = json.loads(result.stdout)["search_likelihood"]
    return Timing(seconds, stage["latency_us"]["max"] / 1e6, stage["points"], likelihood)


def measure(program: Path, folder: Path, case: Case, runs: int) -> bool:
    """Prints the median run of each precision. Returns whether their results agree."""
    (folder / "model.lua").write_text(MODEL % case.steps)
    medians = {}
    for precision in PRECISIONS:
        timings = (time_run(program, folder, case.device, precision) for _ in range(runs))
        timing = medians[precision] = sorted(timings, key=lambda timing: timing.whole_seconds)[runs // 2]
        verdict = ""
        if precision == "double" and case.target_seconds:
            verdict = f"{case.target_seconds} s: {'met' if timing.whole_seconds <= case.target_seconds else 'missed'}"
        print(
            f"{case.device:7}{'x'.join(map(str, case.steps)):15}{precision:12}{timing.whole_seconds:10.3f}"
            f"{timing.stage_seconds:10.3f}{timing.points / timing.stage_seconds:11.3g}"
            f"{abs(timing.likelihood - medians['double'].likelihood):10.1e}  {verdict}".rstrip(),
            flush=True,
        )
    return all(abs(medians[name].likelihood - medians["double"].likelihood) <= TOLERANCES[name] for name in medians)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the sluice program")
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu", help="cpu is one core")
    parser.add_argument("--quick", action="store_true", help="check the results on a small grid")
    arguments = parser.parse_args()
    cases = [Case(arguments.device, (14, 16, 4))] if arguments.quick else CASES

    print(
        f"{'device':7}{'grid':15}{'precision':12}{'command s':>10}{'stage s':>10}{'points/s':>11}{'error':>10}  target"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "pipeline.yaml").write_text(PIPELINE)
        write_stars(folder / "stars.txt", 100 if arguments.quick else STARS)
        for case in (case for case in cases if case.device == arguments.device):
            if not measure(arguments.program.resolve(), folder, case, runs=1 if arguments.quick else 3):
                sys.exit("the precisions disagree by more than they may")


if __name__ == "__main__":
    main()

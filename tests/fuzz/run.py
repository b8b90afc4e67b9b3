"""Fuzzes the targets one after another, for `make fuzz`. The corpus, logs and faults stay in BUILD/fuzzing."""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fuzz_seeds import write_seeds

# With the inputs here, which are a few KiB, more of either is a fault.
LIMITS = ["-timeout=25", "-malloc_limit_mb=512", "-rss_limit_mb=3072"]


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_for(command, seconds, log):
    """Goes by the processor's time, which a busy machine does not shorten. Returns that, and the exit status."""
    used = 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | {"TMPDIR": scratch}) as process,
    ):
        while process.poll() is None:
            used = cpu_seconds(process)
            if used >= seconds:
                process.send_signal(signal.SIGUSR1)
            time.sleep(0.1)
    return used, process.returncode


def fuzz(program, folder, target, seconds):
    """Returns whether it found no fault."""
    corpus, faults, log = folder / "corpus" / target, folder / "faults" / target, folder / f"{target}.log"
    for made in (corpus, faults):
        made.mkdir(parents=True, exist_ok=True)
    command = [program, "fuzz", target, corpus, folder / "seeds" / target, f"-artifact_prefix={faults}/", *LIMITS]
    command += ["-close_fd_mask=3", "-print_final_stats=1", "-print_funcs=0"]
    used, status = run_for(command, seconds, log)
    report = log.read_text(errors="replace")
    runs = sum(map(int, re.findall(r"number_of_executed_units: (\d+)", report)))
    is_sound = status == 0
    edges = ["?", *re.findall(r" cov: (\d+)", report)][-1]
    verdict = "no fault" if is_sound else f"A FAULT: see {log}"
    print(f"{target:<18}{used:5.0f} s {runs:>10,} runs {edges:>6} edges  {verdict}", flush=True)
    return is_sound


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", help="by default all")
    parser.add_argument("--seconds", type=float, default=30, help="of the processor, for each target")
    arguments = parser.parse_intermixed_args()
    program, folder = arguments.build.resolve() / "sluice-fuzz", arguments.build / "fuzzing"
    known = subprocess.check_output([program], text=True).split()
    if unknown := set(arguments.targets) - set(known):
        parser.error(f"no target is named {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    write_seeds(program, folder / "seeds")
    results = [fuzz(program, folder, target, arguments.seconds) for target in arguments.targets or known]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Runs a live jet trigger for a long time at a share of its capacity, and says whether it stayed well.

    python3 tools/scripts/soak.py build/sluice --device cpu --minutes 30

Three processes take part: `sluice send`, the trigger and `sluice listen`. Capacity is the rate that they keep up flat
out. The soak itself drops what does not fit the ring. It exits with 1 if anything is lost, memory grows or p99 drifts.
"""

import argparse
import json
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

SHAPE = (78, 64)
EVENTS = 20_000
PERIOD_S = 10  # the monitor's percentiles cover this long
MOST_MEMORY_GROWTH = 0.01
MOST_P99_GROWTH = 0.25


@dataclass
class Sample:
    seconds: float
    processed: int
    resident_mb: float
    p99_us: float


@dataclass
class Outcome:
    samples: list[Sample]
    sent: int
    report: dict[str, Any]
    received: int

    def rate(self) -> float:
        first, last = self.samples[0], self.samples[-1]
        return (last.processed - first.processed) / (last.seconds - first.seconds)


def write_events(path: Path) -> None:
    random = np.random.default_rng(1)
    events = random.integers(0, 3, (EVENTS, *SHAPE), dtype=np.uint16)
    for event in events[::100]:
        event[random.integers(SHAPE[0]), random.integers(SHAPE[1])] += 400
    np.save(path, events)


def pipeline(folder: Path, device: str, on_overload: str) -> dict[str, Any]:
    source = {"type": "zmq", "bind": f"ipc://{folder}/in", "dtype": "uint16", "shape": SHAPE}
    lines = {"high": {"above": 400}, "any": {"prescale": 7}, "unbiased": {"random": 0.001}}
    return {
        "source": source | {"axes": ["time", "eta", {"name": "phi", "wrap": True}], "on_overload": on_overload},
        "stages": [
            {"type": "window_sum", "size": {"eta": 5, "phi": 5}},
            {"type": "max_find", "above": 240},
            {"type": "menu", "lines": lines, "dead_time": 4},
        ],
        "sinks": [{"type": "zmq", "bind": f"ipc://{folder}/out", "wait_for_subscribers": 1}],
        "run": {"device": device, "threads": 1, "block": 256, "slots": 128, "monitor": "0"},
    }


def number_after(word: str, text: str) -> int:
    found = re.search(rf"{word} ([\d,]+)", text)
    if not found:
        raise SystemExit(f"expected '{word}' and a number in:\n{text}")
    return int(found[1].replace(",", ""))


class Soak:
    def __init__(self, program: Path, folder: Path, device: str) -> None:
        self.program, self.folder, self.device = program, folder, device
        write_events(folder / "events.npy")

    def log(self, command: str) -> str:
        return (self.folder / f"{command}.log").read_text()

    @contextmanager
    def started(self, command: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        with (self.folder / f"{command}.log").open("w") as log:
            words = [str(self.program), command, *arguments]
            with subprocess.Popen(words, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=log) as process:
                try:
                    yield process
                finally:
                    process.kill()

    def monitor_url(self, trigger: subprocess.Popen[bytes]) -> str:
        while not (found := re.search(r"monitor: (\S+)\n", self.log("run"))):
            if trigger.poll() is not None:
                raise SystemExit(self.log("run"))
            time.sleep(0.05)
        return found[1]

    def sample(self, trigger: subprocess.Popen[bytes], url: str) -> Sample:
        if trigger.poll() is not None:
            raise SystemExit(self.log("run"))
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + "status?seen=") as reply:
            status = json.load(reply)["content"]
        resident_kb = number_after(r"VmRSS:\s*", Path(f"/proc/{trigger.pid}/status").read_text())
        p99 = status["latency"]["p99"] or float("inf")
        return Sample(status["wall_s"], status["frames"]["processed"], resident_kb / 1e3, 1e6 * p99)

    def run(self, rate: float | None, samples: int, period_s: float) -> Outcome:
        settings = pipeline(self.folder, self.device, "drop_newest" if rate else "hold")
        (self.folder / "soak.yaml").write_text(json.dumps(settings))
        pace = [f"--rate={rate}Hz"] if rate else []
        sending = ["events.npy", settings["source"]["bind"], "--repeat=forever", *pace]
        with ExitStack() as stack:
            trigger = stack.enter_context(self.started("run", "soak.yaml", "--report=report.json"))
            url = self.monitor_url(trigger)
            listener = stack.enter_context(self.started("listen", settings["sinks"][0]["bind"]))
            time.sleep(1)  # the trigger reads nothing until it has its subscriber
            sender = stack.enter_context(self.started("send", *sending))
            taken = []
            for _ in range(samples):
                time.sleep(period_s)
                taken.append(self.sample(trigger, url))
            sender.send_signal(signal.SIGINT)
            for process, command in [(sender, "send"), (trigger, "run"), (listener, "listen")]:
                if process.wait(timeout=60) != 0:
                    raise SystemExit(self.log(command))
        report = json.loads((self.folder / "report.json").read_text())
        return Outcome(
            taken, number_after("sent", self.log("send")), report, number_after("received", self.log("listen"))
        )


def judge(outcome: Outcome, rate: float) -> list[tuple[str, bool]]:
    """Compares the first fifth with the last. The very first sample holds the start, and is left out."""
    fifth = max(len(outcome.samples) // 5, 1)
    early, late = outcome.samples[1 : fifth + 1], outcome.samples[-fifth:]
    memory = [max(sample.resident_mb for sample in part) for part in (early, late)]
    p99 = [statistics.median(sample.p99_us for sample in part) for part in (early, late)]
    processed, published = outcome.report["frames"]["processed"], outcome.report["candidates"]
    return [
        (f"rate: {outcome.rate():,.0f} events/s of {rate:,.0f}", outcome.rate() > 0.99 * rate),
        (f"events: {processed:,} processed of {outcome.sent:,} sent", processed == outcome.sent),
        (f"candidates: {outcome.received:,} received of {published:,}", outcome.received == published > 0),
        (f"memory: {memory[0]:.1f} MB, then {memory[1]:.1f}", memory[1] <= memory[0] * (1 + MOST_MEMORY_GROWTH)),
        (f"p99: {p99[0]:,.0f} us, then {p99[1]:,.0f}", p99[1] <= p99[0] * (1 + MOST_P99_GROWTH)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("--device", choices=["cpu", "gpu", "hybrid"], default="cpu")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--load", type=float, default=0.8, help="the share of capacity (0.8)")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="soak-", dir="/tmp") as folder:
        soak = Soak(arguments.program.resolve(), Path(folder), arguments.device)
        capacity = soak.run(None, samples=2, period_s=PERIOD_S / 2).rate()
        print(f"capacity: {capacity:,.0f} events/s, {2e-9 * capacity * np.prod(SHAPE):.2f} GB/s", flush=True)
        rate = round(arguments.load * capacity)
        outcome = soak.run(rate, max(round(60 * arguments.minutes / PERIOD_S), 3), PERIOD_S)
    print("p99 in us, every 10 s:", *(f"{sample.p99_us:.0f}" for sample in outcome.samples))
    verdicts = judge(outcome, rate)
    for text, is_well in verdicts:
        print(f"{'ok' if is_well else 'FAILED':<8}{text}")
    return 0 if all(is_well for _, is_well in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Runs jobs with checkpoints, and compares their reports."""

CHECKPOINTED = ["--checkpoint", "job.ck", "--checkpoint-every", "1ms", "--output", "out.jsonl"]


def wait_for_checkpoints(sluice, process, count):
    """Or for the end."""
    path, seen = sluice.folder / "job.ck", set()

    def enough():
        seen.add(path.stat().st_mtime_ns if path.exists() else 0)
        return len(seen) > count or process.popen.poll() is not None

    process.wait_until(enough, "a checkpoint")


def mark_as_version_1(sluice):
    """The version follows the 8 bytes of the signature, and no checksum covers it."""
    with (sluice.folder / "job.ck").open("r+b") as file:
        file.seek(8)
        file.write((1).to_bytes(8, "little"))


def counts_of(report):
    kept = (
        "candidates",
        "frames",
        "gaps",
        "masked",
        "partly_searched",
        "nan_samples",
        "live_fraction",
        "source_incidents",
    )
    timings = ("latency_us", "blocks")
    stages = [{key: value for key, value in stage.items() if key not in timings} for stage in report["stages"]]
    return [report[key] for key in kept], stages, report["sinks"][0]["delivered"]

"""A job that is killed and resumed ends with the output of one that never was."""

import gzip
import json
import random
import shutil
import signal
import time

import pytest
from checkpoints import CHECKPOINTED, counts_of, mark_as_version_1, wait_for_checkpoints
from jobs import (
    arithmetic_noise,
    bursts,
    damaged,
    labelled,
    lent,
    masked,
    recorded,
    resident,
    series,
    spectra,
    widths,
)
from recordings import flip_byte
from support import EVERY_FRAME, PIPELINES, ROOT


@pytest.mark.slow
@pytest.mark.parametrize("job", [series, lent, labelled, masked, bursts, spectra, recorded, damaged, resident])
def test_kills_at_random_moments_change_nothing(sluice, device, job):
    pipeline, chance = job(sluice), random.Random(job.__name__)
    whole = sluice.run(pipeline, device=device)
    assert len(whole.candidates) > 20
    for checkpoints in (0, 2, 1, 2, 1):
        process = sluice.start(pipeline, *CHECKPOINTED, device=device)
        wait_for_checkpoints(sluice, process, checkpoints)
        time.sleep(chance.uniform(0, 0.04))
        process.popen.kill()
        assert process.popen.wait() in (0, -signal.SIGKILL), process.stderr
    resumed = sluice.run(pipeline, *CHECKPOINTED, device=device)
    assert resumed.report["resumed_at"] > 0
    assert (sluice.folder / "out.jsonl").read_text() == whole.stdout
    assert counts_of(resumed.report) == counts_of(whole.report)


def test_a_stopped_job_takes_back_what_its_end_reported(sluice):
    pipeline = series(sluice)
    process = sluice.start(pipeline, *CHECKPOINTED)
    wait_for_checkpoints(sluice, process, 2)
    process.popen.send_signal(signal.SIGINT)
    stopped_at = process.finish().report["frames"]["processed"]
    whole = sluice.run(pipeline).stdout
    for resumed_at in (stopped_at, 4000):
        assert sluice.run(pipeline, *CHECKPOINTED, "--block", 99).report["resumed_at"] == resumed_at
        assert (sluice.folder / "out.jsonl").read_text() == whole


def test_a_second_copy_of_a_running_job_is_refused(sluice):
    pipeline = series(sluice)
    first = sluice.start(pipeline, *CHECKPOINTED)
    wait_for_checkpoints(sluice, first, 1)
    first.popen.send_signal(signal.SIGSTOP)
    second = sluice("run", "pipeline.yaml", "--device", "cpu", *CHECKPOINTED, status=2)
    elsewhere = sluice("run", "pipeline.yaml", "--device=cpu", "--checkpoint=job.ck", "--output=other", status=2)
    first.popen.send_signal(signal.SIGCONT)
    first.finish()
    assert "another run is writing 'out.jsonl'" in second.stderr
    assert "another process is running this job" in elsewhere.stderr
    assert (sluice.folder / "out.jsonl").read_text() == sluice.run(pipeline).stdout
    assert [path.name for path in sluice.folder.glob("job.ck*")] == ["job.ck"]


def test_a_line_named_file_is_part_of_the_pipeline(sluice):
    stages = [EVERY_FRAME, {"type": "menu", "lines": {"file": {"above": 5}}}]
    pipeline = {"source": sluice.source(arithmetic_noise(50, 4)), "stages": stages}
    sluice.run(pipeline, *CHECKPOINTED)
    assert "from another pipeline" in sluice.refusal(pipeline, *CHECKPOINTED, "--set", "menu.lines.file.above=15")


class TestRefusals:
    @pytest.fixture
    def job(self, sluice):
        """It has run, and nothing that follows may touch its files."""
        pipeline = {"source": sluice.source(arithmetic_noise(50, 4)), "stages": [EVERY_FRAME]}
        sluice.run(pipeline, *CHECKPOINTED)
        before = (sluice.folder / "out.jsonl").read_bytes()
        yield pipeline
        assert (sluice.folder / "out.jsonl").read_bytes() == before

    def test_another_pipeline(self, sluice, job):
        assert "from another pipeline" in sluice.refusal(job, *CHECKPOINTED, "--set", "hit.above=1")

    def test_an_input_that_differs_in_one_sample(self, sluice, job):
        flip_byte(sluice.folder / "samples.npy", 300)
        assert "from another input" in sluice.refusal(job, *CHECKPOINTED)

    def test_but_not_a_moved_input_or_a_comment(self, sluice, job):
        (sluice.folder / "samples.npy").rename(sluice.folder / "moved.npy")
        text = "# moved\n" + json.dumps(job).replace("samples", "moved")
        assert sluice.run(text, *CHECKPOINTED).report["resumed_at"] == 50

    def test_another_output(self, sluice, job):
        assert "no longer holds" in sluice.refusal(job, "--checkpoint", "job.ck", "--output", "other.jsonl")
        assert not (sluice.folder / "other.jsonl").exists()

    def test_an_output_that_others_append_to(self, sluice, job):
        sinks = [{"type": "file", "path": "out.jsonl", "append": True}]
        assert "without `append`" in sluice.refusal(job | {"sinks": sinks}, "--checkpoint", "other.ck")

    def test_a_damaged_checkpoint(self, sluice, job):
        flip_byte(sluice.folder / "job.ck", -3)
        assert "the checkpoint is damaged" in sluice.refusal(job, *CHECKPOINTED)

    def test_a_file_that_is_no_checkpoint(self, sluice, job):
        assert "is not a checkpoint" in sluice.refusal(job, "--checkpoint", "samples.npy", "--output", "out.jsonl")

    def test_a_folder_that_is_not_there(self, sluice, job):
        assert "cannot write" in sluice.refusal(job, "--checkpoint", "absent/job.ck", "--output", "out.jsonl")

    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            (["--output", "-"], "give --output FILE"),
            (["--output", "a.jsonl", "--record", "a.rec"], "the record sink"),
            (["--output", "a.jsonl", "--set", "source.rate=100"], "cannot be read again"),
            (
                ["--output", "a.jsonl", "--input", "-", "--set=source.dtype=uint16", "--set=source.shape=[78, 64]"],
                "cannot be read again",
            ),
            (["--output", "a.jsonl", "--control", "ipc://control"], "--control"),
        ],
    )
    def test_what_cannot_be_resumed(self, sluice, options, cause):
        assert cause in sluice.refusal(PIPELINES / "jets.yaml", "--checkpoint", "job.ck", *options)


def test_a_boxcar_job_of_version_1_starts_again_and_says_so(sluice):
    pipeline = bursts(sluice)
    whole = sluice.run(pipeline)
    process = sluice.start(pipeline, *CHECKPOINTED)
    wait_for_checkpoints(sluice, process, 3)
    process.popen.kill()
    process.popen.wait()
    mark_as_version_1(sluice)
    again = sluice.run(pipeline, *CHECKPOINTED)
    assert "starts again from its first frame" in again.stderr
    assert again.report.get("resumed_at") is None
    assert (sluice.folder / "out.jsonl").read_text() == whole.stdout
    assert "starts again" not in sluice.run(pipeline, *CHECKPOINTED).stderr


def test_a_checkpoint_of_version_1_resumes(sluice):
    """It was made part of the way through this job, and must never be made again."""
    pipeline = series(sluice)
    shutil.copy(ROOT / "tests/fixtures/version1.checkpoint", sluice.folder / "job.ck")
    written = gzip.decompress((ROOT / "tests/fixtures/version1.checkpoint-output.gz").read_bytes()).decode()
    sluice.write("out.jsonl", written + "what a killed run wrote after its checkpoint")
    assert 0 < sluice.run(pipeline, *CHECKPOINTED).report["resumed_at"] < 4000
    # Of the job's candidates, so many are decided after that point.
    rest = sluice.run(pipeline).stdout.splitlines(keepends=True)[-3888:]
    assert (sluice.folder / "out.jsonl").read_text() == written + "".join(rest)


def test_a_checkpoint_of_version_2_resumes(sluice):
    """It was made part of the way through this job, and must never be made again."""
    pipeline = widths(sluice)
    shutil.copy(ROOT / "tests/fixtures/version2.checkpoint", sluice.folder / "job.ck")
    written = (ROOT / "tests/fixtures/version2.checkpoint-output").read_text()
    sluice.write("out.jsonl", written + "what a killed run wrote after its checkpoint")
    assert 0 < sluice.run(pipeline, *CHECKPOINTED).report["resumed_at"] < 600
    assert (sluice.folder / "out.jsonl").read_text() == sluice.run(pipeline).stdout

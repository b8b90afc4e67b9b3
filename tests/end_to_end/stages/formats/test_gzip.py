"""Whatever is read may be gzipped."""

import gzip
import io
import os
import resource
import signal
import subprocess
import zlib

import h5py
import numpy as np
import pytest
from scan_reference import write_study
from support import EVERY_FRAME, PIPELINES, assert_same_array, times, wavedump_bytes
from telescope_files import psrfits, sigmf_meta, sigproc

SAMPLES = np.random.default_rng(1).integers(1, 200, (64, 8), dtype="uint8")
RAW = ["dtype=uint8", "shape=[8]"]
FROM_PIPE = {"source": {"type": "file", "path": "-", "dtype": "uint8", "shape": [8]}, "stages": [EVERY_FRAME]}


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def as_hdf5(file):
    with h5py.File(file, "w") as hdf5:
        hdf5["samples"] = SAMPLES


FILES = {
    "npy": saved(lambda file: np.save(file, SAMPLES)),
    "npy by columns": saved(lambda file: np.save(file, np.asfortranarray(SAMPLES))),
    "npz": saved(lambda file: np.savez(file, samples=SAMPLES)),
    "hdf5": saved(as_hdf5),
    "text": saved(lambda file: np.savetxt(file, SAMPLES, "%d")),
    "UTF-16": saved(lambda file: np.savetxt(file, SAMPLES, "%d")).decode().encode("utf-16"),
    "wavedump": wavedump_bytes(SAMPLES.astype("u2")),
    "sigproc": sigproc(SAMPLES),
    "psrfits": psrfits(SAMPLES.reshape(4, 16, 1, 8)),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_from_a_file_and_from_a_pipe(sluice, kind):
    packed = gzip.compress(FILES[kind])
    np.testing.assert_array_equal(sluice.read(sluice.write("no_telling_name", packed)), SAMPLES)
    np.testing.assert_array_equal(sluice.read("-", stdin=packed), SAMPLES)


def test_members_may_part_anywhere_and_be_padded(sluice):
    data = SAMPLES.tobytes()
    packed = b"".join(map(gzip.compress, [data[:13], b"", data[13:]])) + bytes(100)
    assert_same_array(sluice.read(sluice.write("a.gz", packed), *RAW), SAMPLES)
    assert_same_array(sluice.read("-", *RAW, stdin=packed), SAMPLES)


@pytest.mark.parametrize("size", [2**18, 2**18 + 8, 3_000_000])
def test_data_longer_than_the_buffers(sluice, size):
    samples = np.repeat(np.random.default_rng(1).integers(0, 256, size // 8, dtype="uint8"), 8).reshape(-1, 8)
    assert_same_array(sluice.read("-", *RAW, stdin=gzip.compress(samples.tobytes(), 1)), samples)


PACKED = gzip.compress(SAMPLES.tobytes())
FAULTS = {
    "in the header": (PACKED[:5], "cut off"),
    "in the data": (PACKED[:200], "cut off"),
    "in the checksum": (PACKED[:-3], "cut off"),
    "in a second member": (PACKED + PACKED[:1], "cut off"),
    "a changed byte": (PACKED[:200] + bytes([PACKED[200] ^ 1]) + PACKED[201:], "damaged"),
    "something else after it": (PACKED + b"1 2 3\n", "damaged"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_never_taken_for_the_end(sluice, fault):
    content, cause = FAULTS[fault]
    assert f"a.gz: its gzip data is {cause}" in sluice.unreadable(sluice.write("a.gz", content), *RAW)
    assert f"its gzip data is {cause}" in sluice.run(FROM_PIPE, stdin=content, status=2).stderr


def test_a_live_pipe_is_searched_as_it_comes_and_can_be_stopped(sluice):
    process, packer = sluice.start(FROM_PIPE, stdin=subprocess.PIPE), zlib.compressobj(wbits=31)
    for frames in (3, 6):
        process.feed(packer.compress(SAMPLES[frames - 3 : frames].tobytes()) + packer.flush(zlib.Z_SYNC_FLUSH))
        process.wait_for_lines(frames)
    process.popen.send_signal(signal.SIGINT)
    process.wait_until(lambda: process.popen.poll() is not None, "its end")
    assert times(process.finish().candidates) == list(range(6))


@pytest.mark.parametrize("data", [b"\x1f", b"\x1f\x8b", b"\x1f\x8b\x07\x01"])
def test_raw_samples_that_begin_almost_as_gzip_does(sluice, data):
    assert sluice.read("-", "dtype=uint8", "shape=[]", stdin=data).tobytes() == data


def test_a_plain_pipe_needs_its_format(sluice):
    assert sluice.read("-", "format=csv", stdin=b"a\n1\n2\n").tolist() == [1, 2]
    assert "unless it is gzipped or 'format' is set" in sluice("info", "-", stdin=b"a\n1\n2\n", status=2).stderr


def test_series_and_stacks(sluice):
    paths = f"path=[{sluice.write('a.gz', gzip.compress(FILES['npy']))}, {sluice.write('b.npy', SAMPLES)}, a.gz]"
    assert_same_array(sluice.read("a.gz", paths), np.vstack([SAMPLES] * 3))
    assert_same_array(sluice.read("a.gz", paths, "stack=true"), np.stack([SAMPLES] * 3, axis=1))


def test_it_cannot_be_followed(sluice):
    assert "cannot be read while it grows" in sluice.unreadable(sluice.write("a.gz", PACKED), *RAW, "follow=true")


def test_the_copy_is_bounded_and_leaves_nothing(sluice):
    (folder := sluice.folder / "scratch").mkdir()
    bomb = sluice.write("bomb.gz", gzip.compress(bytes(8 << 20), 1))
    result = sluice(
        *("info", bomb),
        status=2,
        env=os.environ | {"TMPDIR": str(folder)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    assert "unpacks to more than the 1 MiB" in result.stderr
    assert list(folder.iterdir()) == []
    assert "too large to be a pipeline" in sluice("check", bomb, status=2).stderr


def test_either_file_of_a_sigmf_pair(sluice):
    sluice.write("a.sigmf-meta", sigmf_meta("ri8").encode("utf-16"))
    sluice.write("a.sigmf-data.gz", PACKED)
    for name in ("a.sigmf-meta", "a.sigmf-data.gz"):
        assert_same_array(sluice.read(name), SAMPLES.ravel().view("i1"))


def test_pipelines_candidates_and_studies(sluice):
    study = write_study(sluice)
    usual = sluice.run(PIPELINES / "scan.yaml", "--input", study).stdout
    for path in [*sluice.folder.rglob("*.prm"), *sluice.folder.rglob("*.cas"), *sluice.folder.rglob("*.geo")]:
        path.write_bytes(gzip.compress(path.read_text().encode("utf-16")))
    packed = gzip.compress((PIPELINES / "scan.yaml").read_bytes())
    assert sluice.run(packed, "--input", study).stdout == usual != ""
    sluice("diff", sluice.write("a.jsonl", usual), sluice.write("b.gz", gzip.compress(usual.encode("utf-16"))))
    cut = sluice.write("cut.gz", gzip.compress(usual.encode())[:-4])
    assert "cut.gz: error: its gzip data is cut off" in sluice("diff", "a.jsonl", cut, status=2).stderr

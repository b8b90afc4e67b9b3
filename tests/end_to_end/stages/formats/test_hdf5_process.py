"""HDF5 files are read by a process of their own, which a damaged or prying file cannot get out of."""

import os
import random
import signal
import subprocess

import numpy as np
import pytest
from package import api
from support import EVERY_FRAME, PATIENCE, PROGRAM, assert_same_array, times

h5py = pytest.importorskip("h5py")

SAMPLES = np.arange(600, dtype=np.int16).reshape(100, 6)


def save(sluice, samples=SAMPLES, name="a.h5", **layout):
    with h5py.File(sluice.folder / name, "w", locking=False, userblock_size=512) as file:
        file.attrs["CLASS"] = "counts"
        file.create_dataset("data", data=samples, **layout)
    return sluice.folder / name


def save_with_endless_heap(sluice):
    """Version 1.10 of the library never gets past an object of no size in the heap that holds strings."""
    path = save(sluice)
    content = bytearray(path.read_bytes())
    first_object = content.index(b"GCOL") + 16
    content[first_object : first_object + 64] = bytes(64)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("layout", [{}, {"chunks": True}], ids=["contiguous", "chunked"])
@pytest.mark.parametrize("shape", [(3_000_001,), (1500, 701), (3, 2, 700_001), (4, 3, 200_000)], ids=str)
def test_frames_of_any_size_are_read_and_skipped(sluice, shape, layout):
    samples = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    path = save(sluice, samples, **layout)
    assert_same_array(sluice.read(path), samples)
    first = 2 * len(samples) // 3
    assert_same_array(api.read(path, first), samples[first:])


@pytest.mark.slow
def test_a_loop_in_the_library_is_a_refusal(sluice):
    path = save_with_endless_heap(sluice)
    message = sluice.unreadable(path)
    assert "goes round in circles" in message or "HDF5 cannot read it" in message
    with pytest.raises(api.InputError, match="HDF5"):
        api.read(path)


@pytest.mark.slow
def test_any_damage_is_read_or_refused_with_a_cause(sluice):
    path = save(sluice, chunks=(10, 6), compression="gzip")
    whole, chance = path.read_bytes(), random.Random(1)
    statuses = set()
    for _ in range(40):
        content = bytearray(whole)
        for at in chance.sample(range(520, 2500), 6):
            content[at] = chance.randrange(256)
        path.write_bytes(content)
        result = subprocess.run([PROGRAM, "info", path], capture_output=True, timeout=PATIENCE)
        assert b"no cause is given" not in result.stderr
        statuses.add(result.returncode)
    assert statuses == {0, 2}


def test_a_cut_off_file_is_refused_with_the_librarys_cause(sluice):
    path = save(sluice)
    path.write_bytes(path.read_bytes()[:-100])
    assert "truncated file" in sluice.unreadable(path)


def test_a_damaged_chunk_stops_the_run(sluice):
    path = save(sluice, chunks=(10, 6), fletcher32=True)
    path.write_bytes(path.read_bytes().replace(SAMPLES[55].tobytes(), bytes(12)))
    assert "checksum" in sluice("convert", path, "a.npy", status=2).stderr


def test_no_other_file_is_read(sluice):
    other = str(save(sluice, name="other.h5"))
    with h5py.File(sluice.folder / "a.h5", "w", locking=False) as file:
        file.create_dataset("stored", (16,), "u1", external=[(other, 0, 16)])
        layout = h5py.VirtualLayout(SAMPLES.shape, SAMPLES.dtype)
        layout[:] = h5py.VirtualSource(other, "data", SAMPLES.shape)
        file.create_virtual_dataset("virtual", layout)
        file["link"], file["group"] = h5py.ExternalLink(other, "data"), h5py.ExternalLink(other, "/")
        file["alias"], file["own"], file["own alias"] = h5py.SoftLink("/link"), SAMPLES, h5py.SoftLink("/own")
    causes = {"stored": "external storage", "virtual": "a virtual dataset"}
    for name, cause in (causes | dict.fromkeys(["link", "group/data", "alias"], "a link to another file")).items():
        assert cause in sluice.unreadable("a.h5", f"dataset={name}")
    assert_same_array(sluice.read("a.h5", "dataset=own alias"), SAMPLES)


def test_a_signal_to_the_whole_job_ends_the_run_in_order(sluice):
    path = save(sluice, np.ones((4000, 4096), np.int32), chunks=(100, 4096), compression="gzip")
    pipeline = {"source": {"type": "file", "path": path, "rate": "500 Hz"}, "stages": [EVERY_FRAME]}
    process = sluice.start(pipeline, start_new_session=True)
    process.wait_for_lines(10)
    os.killpg(process.popen.pid, signal.SIGTERM)
    result = process.finish()
    assert times(result.candidates) == list(range(result.report["frames"]["processed"]))


@pytest.mark.parametrize(("frames", "cause"), [(356, "over its own maximum"), (36, "has 10 chunks")])
def test_a_damaged_length_invents_and_hides_no_frames(sluice, frames, cause):
    path = save(sluice, chunks=(10, 6))
    shape = np.array(SAMPLES.shape, "<u8").tobytes()
    path.write_bytes(path.read_bytes().replace(shape, np.array([frames, 6], "<u8").tobytes(), 1))
    assert cause in sluice.unreadable(path)


def test_what_was_never_written_is_no_samples(sluice):
    with h5py.File(sluice.folder / "a.h5", "w", locking=False) as file:
        file.create_dataset("stopped", (10**11, 6), "i2", chunks=(10, 4))[:100] = SAMPLES
        file.create_dataset("holed", (200, 6), "i2", chunks=(10, 4))[50:150] = SAMPLES
        file.create_dataset("bare", (200, 6), "i2")
    samples, warnings = sluice.convert("a.h5", "dataset=stopped")
    assert_same_array(samples, SAMPLES)
    assert "never written; the first 100 are used" in warnings
    assert "only 20 of the 40 chunks" in sluice.unreadable("a.h5", "dataset=holed")
    assert "never written" in sluice.unreadable("a.h5", "dataset=bare")

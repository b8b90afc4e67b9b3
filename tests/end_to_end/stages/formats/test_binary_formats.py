"""NumPy, raw and WaveDump files, pipes, and several inputs."""

import io
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from support import EVERY_FRAME, PROGRAM, assert_same_array, times, wavedump_bytes

TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]
FRAMES = np.arange(1, 61, dtype=np.int16).reshape(5, 3, 4)
RAW = ("dtype=int16", "shape=[3, 4]")
RECORDS = np.arange(40, dtype="<u2").reshape(4, 10)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npy_header(shape, descr="'<i2'", fortran=False):
    text = f"{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text


@pytest.mark.parametrize("dtype", TYPES)
def test_npy_in_either_byte_and_axis_order(sluice, dtype):
    samples = np.random.default_rng(3).integers(0, 120, 120 * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    for byte_order in "<>":
        for axis_order in "CF":
            stored = np.array(samples.reshape(5, 2, 3, 4), np.dtype(dtype).newbyteorder(byte_order), order=axis_order)
            assert_same_array(sluice.read(sluice.write("a.npy", stored)), stored)


def test_long_fortran_order_npy(sluice):
    samples = np.asfortranarray(np.arange(4_500_000, dtype=np.int32).reshape(-1, 3))
    assert_same_array(sluice.read(sluice.write("a.npy", samples)), samples)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_is_known_by_its_content(sluice, version):
    assert_same_array(sluice.read(sluice.write("misnamed.csv", npy_bytes(FRAMES, version))), FRAMES)


def test_npy_with_no_frames(sluice):
    assert sluice.read(sluice.write("a.npy", FRAMES[:0])).shape == FRAMES[:0].shape


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(sluice, save):
    turned = np.asfortranarray(FRAMES.astype(">f4"))
    save(sluice.folder / "one.npz", towers=FRAMES)
    save(sluice.folder / "two.npz", towers=FRAMES, turned=turned)
    assert_same_array(sluice.read("one.npz"), FRAMES)
    assert_same_array(sluice.read("two.npz", "dataset=turned"), turned)
    assert "choose one with 'dataset': towers, turned" in sluice.unreadable("two.npz")
    assert "did you mean 'towers'" in sluice.unreadable("two.npz", "dataset=tower")


def test_damaged_npz_is_an_error(sluice):
    with zipfile.ZipFile(sluice.folder / "a.npz", "w") as archive:
        archive.writestr("towers.npy", npy_bytes(FRAMES))
    whole = (sluice.folder / "a.npz").read_bytes()
    assert "cut off or damaged" in sluice.unreadable(sluice.write("cut.npz", whole[:-30]))
    flipped = sluice.write("flipped.npz", whole.replace(FRAMES.tobytes(), FRAMES[::-1].tobytes()))
    assert "flipped.npz: it is damaged" in sluice.run({"stages": [EVERY_FRAME]}, "--input", flipped, status=2).stderr


def test_raw_file(sluice):
    name = sluice.write("a.raw", FRAMES.tobytes())
    assert_same_array(sluice.read(name, *RAW), FRAMES)
    assert_same_array(sluice.read(name, "format=raw", "dtype=int16", "shape=[]"), FRAMES.ravel())
    assert "'dtype' and 'shape'" in sluice.unreadable(name)
    assert "less than one frame" in sluice.unreadable(name, "dtype=int16", "shape=[1000]")


def test_raw_samples_that_look_like_text_stay_raw(sluice):
    samples = sluice.read(sluice.write("a.dat", "12\n34\n"), "dtype=uint8", "shape=[]")
    assert samples.tobytes() == b"12\n34\n"


def test_standard_input(sluice):
    assert_same_array(sluice.read("-", *RAW, stdin=FRAMES.tobytes()), FRAMES)
    samples, warnings = sluice.convert("-", *RAW, stdin=FRAMES.tobytes()[:-3])
    assert_same_array(samples, FRAMES[:4])
    assert "standard input: it is cut off" in warnings


def test_frames_split_between_writes_to_a_pipe_are_joined(sluice):
    source = {"type": "file", "path": "-", "dtype": "int16", "shape": [3, 4]}
    process = sluice.start({"source": source, "stages": [EVERY_FRAME]}, stdin=subprocess.PIPE)
    process.feed(FRAMES.tobytes()[:31])
    process.wait_for_lines(1)
    assert [c["value"] for c in process.finish(stdin=FRAMES.tobytes()[31:]).candidates] == [12, 24, 36, 48, 60]


def test_converting_a_pipe_to_a_pipe_is_refused(sluice):
    arguments = ("convert", "-", "-", "--set=dtype=int16", "--set=shape=[]")
    assert "must go to a file" in sluice(*arguments, stdin=b"", stdout=subprocess.PIPE, status=2).stderr


def test_wavedump(sluice):
    name = sluice.write("wave0.dat", wavedump_bytes(RECORDS, first_event=7))
    assert_same_array(sluice.read(name), RECORDS)
    assert sluice.run({"stages": [EVERY_FRAME]}, "--input", name).candidates == [
        {
            "stage": "hit",
            "index": {"time": n, "sample": 9},
            "value": 10 * n + 9,
            "event": 7 + n,
            "timestamp": 1000 * (7 + n),
        }
        for n in range(4)
    ]
    reals = RECORDS.astype("<f4") / 4
    assert_same_array(sluice.read(sluice.write("reals.dat", wavedump_bytes(reals)), "dtype=float32"), reals)


def test_wavedump_record_of_another_size_stops_the_run_after_the_good_ones(sluice):
    name = sluice.write("wave0.dat", wavedump_bytes(RECORDS) + wavedump_bytes(RECORDS.reshape(2, 20)))
    result = sluice.run({"stages": [EVERY_FRAME]}, "--input", name, status=2)
    assert times(result.candidates) == [0, 1, 2, 3]
    assert "record 4, at byte 176" in result.stderr
    assert result.report["outcome"] == "bad_input"


@pytest.mark.parametrize(
    ("content", "keys", "frames"),
    [
        pytest.param(npy_bytes(FRAMES)[:-5], {}, 4, id="npy"),
        pytest.param(npy_bytes(FRAMES)[:-48], {}, 3, id="npy between frames"),
        pytest.param(npy_bytes(np.asfortranarray(FRAMES))[:-3], {}, 3, id="npy in Fortran order"),
        pytest.param(FRAMES.tobytes()[:-1], {"dtype": "int16", "shape": [3, 4]}, 4, id="raw"),
        pytest.param(wavedump_bytes(RECORDS)[:-2], {}, 3, id="wavedump"),
        pytest.param(b"1,2,3\n4,5,6\n7,8", {}, 2, id="text"),
    ],
)
def test_cut_off_file_is_searched_up_to_the_cut(sluice, content, keys, frames):
    source = {"type": "file", "path": sluice.write("cut", content), **keys}
    result = sluice.run({"source": source, "stages": [EVERY_FRAME]})
    assert times(result.candidates) == list(range(frames))
    assert result.stderr.count("it is cut off") == 1
    assert result.report["source_incidents"] == {"damaged_files": 1}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy_header((10**15, 78, 64)) + bytes(20000), "its header promises"),
        (npy_header((2**63, 2**63)) + bytes(8), "too large"),
        (npy_header((1, 2**32, 2**32)) + bytes(8), "too large"),
        (npy_header((10**30,)), "too large"),
        (npy_header((-1, 4)), "negative"),
        (npy_header((3, 0)), "holds no samples"),
        (npy_header(()) + bytes(2), "single number"),
        (npy_header((4, 4), fortran=True) + bytes(8), "no frame whole"),
        (npy_header((2,), "'<f2'") + bytes(16), "'<f2' is not supported"),
        (npy_header((2,), "'|O'") + bytes(16), "'|O' is not supported"),
        (npy_header((2,), "[('a', '<i2')]") + bytes(4), "structured dtype"),
        (npy_header((2,))[:20], "ends inside its .npy header"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "header claims to be 4 GiB"),
        (b"\x93NUMPY\x09\x00\x00\x00", "version is 9"),
        (b"\xff\x00\xfe\x01" * 50, "its format is none of"),
        (b"", "it is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_absurd_file_is_refused(sluice, content, cause):
    message = sluice.unreadable(sluice.write("absurd", content))
    assert "absurd: " in message
    assert cause in message


def test_missing_file_and_folder_are_refused(sluice):
    assert "absent.npy: cannot open it: No such file" in sluice.unreadable("absent.npy")
    assert "it is a directory" in sluice.unreadable(sluice.folder)


def test_key_of_another_format_is_refused(sluice):
    assert "does not apply to npy files" in sluice.unreadable(sluice.write("a.npy", FRAMES), "columns=1")


def test_several_inputs_follow_one_another_with_no_gap(sluice):
    first = sluice.write("a.npy", np.array([0, 0, 7, 8], np.int64))
    second = sluice.write("b.txt", "9\n7\n0\n6\n")
    result = sluice.run({"stages": [{"type": "threshold", "above": 5}]}, "--input", first, "--input", second)
    assert [(c["start"], c["width"], c["area"]) for c in result.candidates] == [(2, 4, 31), (7, 1, 6)]


def test_inputs_that_do_not_match_are_refused(sluice):
    inputs = ("--input", sluice.write("a.npy", FRAMES), "--input", sluice.write("b.npy", FRAMES[:, :2]))
    assert re.search(r"b\.npy: .* cannot follow .*a\.npy", sluice.refusal({"stages": [EVERY_FRAME]}, *inputs))


# A child's peak includes its parent's, so the parent has to be a small process.
PRINT_PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, timeout=50)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_zeros(folder, kind, frames):
    """Frames of 4 KiB, in a file that takes little of the disk."""
    path = folder / f"{frames}.{kind}"
    header = b"" if kind == "raw" else npy_header((frames, 2048), fortran=kind == "fortran")
    if kind == "npz":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("a.npy", header + bytes(frames * 4096))
    elif kind == "txt":
        path.write_bytes((b"0" + b" " * 4094 + b"\n") * frames)
    else:
        with path.open("wb") as file:
            file.write(header)
            file.truncate(len(header) + frames * 4096)
    return path


@pytest.mark.parametrize("kind", ["raw", "npy", "fortran", "npz", "txt"])
def test_memory_does_not_grow_with_a_files_length(sluice, kind):
    def peak_mebibytes(frames):
        path = write_zeros(sluice.folder, kind, frames)
        source = {"type": "file", "path": path} | ({"dtype": "int16", "shape": [2048]} if kind == "raw" else {})
        pipeline = sluice.pipeline_file({"source": source, "stages": [EVERY_FRAME]})
        command = (PROGRAM, "run", pipeline, "--device", "cpu", "--block", 64)
        result = sluice.spawn("-S", "-c", PRINT_PEAK_MEMORY, *command, program=sys.executable).finish()
        assert f"{frames:,} processed" in result.stderr
        path.unlink()
        return int(result.stdout) / 1024

    # The files are 100 and 20 MiB long.
    assert peak_mebibytes(25600) < peak_mebibytes(5120) + 30

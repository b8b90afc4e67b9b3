"""The fuzz targets, without libFuzzer: their seeds, damaged copies of those, and the limits in docs/limits.md."""

import json
import random
import re
import struct
import subprocess

import pytest
from fuzz_seeds import FIXTURES, packed_recording, parts, ramp, record, save_hdf5, saved, write_seeds
from recordings import END
from support import PATIENCE, PROGRAM
from telescope_files import dada, sigmf_meta, sigproc, sigproc_value

FUZZ = PROGRAM.with_name("sluice-fuzz")
pytestmark = pytest.mark.skipif(not FUZZ.exists(), reason="sluice-fuzz was not built")


def verdicts(folder, target, inputs):
    names = [f"input{number}" for number in range(len(inputs))]
    for name, content in zip(names, inputs, strict=True):
        (folder / name).write_bytes(parts(content))
    result = subprocess.run([FUZZ, "replay", target, *names], cwd=folder, capture_output=True, timeout=PATIENCE)
    found = re.findall(r"^input\d+: (taken|refused: .*)$", result.stdout.decode(errors="replace"), re.MULTILINE)
    assert (result.returncode, len(found)) == (0, len(inputs)), (target, names[len(found) :][:1], result.stderr[-500:])
    return found


def damaged(seed, chance):
    at = chance.randrange(len(seed))
    return chance.choice([seed[:at], seed[:at] + chance.randbytes(1) + seed[at + 1 :], seed[:at] + seed[at + 1 :]])


@pytest.mark.slow
def test_every_target_takes_its_seeds_and_survives_their_damage(tmp_path):
    write_seeds(FUZZ, tmp_path)
    targets = subprocess.check_output([FUZZ], text=True).split()
    assert sorted(folder.name for folder in tmp_path.iterdir()) == targets
    for target in targets:
        seeds = [path.read_bytes() for path in sorted((tmp_path / target).iterdir())]
        found = verdicts(tmp_path, target, seeds)
        if not any("built without" in verdict for verdict in found):
            assert found == ["taken"] * len(seeds), target
        chance = random.Random(0)
        verdicts(tmp_path, target, [damaged(chance.choice(seeds), chance) for _ in range(30)])


def nested(depth):
    return "[" * depth + "]" * depth


def wide(keys):
    return json.dumps(dict.fromkeys(map(str, range(keys)), 0))


JSON_HOLDERS = {
    "zmq_header": '{"x": %s}',
    "candidates": '{"index": {"time": 0}, "members": %s}',
    "control_reply": '{"result": %s}',
    "sigmf": '{"global": {"core:datatype": "ru8"}, "annotations": %s}',
}


@pytest.mark.parametrize("target", JSON_HOLDERS)
def test_json_is_taken_up_to_its_limits_and_no_further(tmp_path, target):
    quoted = json.dumps('"' + "[:" * 5000)
    values = [nested(63), wide(4096), f"[{wide(4096)}, {wide(4096)}]", quoted, nested(64), nested(10**5), wide(4097)]
    found = verdicts(tmp_path, target, [JSON_HOLDERS[target] % value for value in values])
    assert found[:4] == ["taken"] * 4
    causes = ["is nested more than 64 deep"] * 2 + ["has an object of more than 4096 keys"]
    assert [verdict.partition("its JSON ")[2] for verdict in found[4:]] == causes


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def checkpoint_with(device, block):
    whole = (FIXTURES / "version1.checkpoint").read_bytes()
    end = 32 + struct.unpack_from("<Q", whole, 16)[0]
    return whole[: end - 9] + bytes([device]) + words(block) + whole[end:]


def sigproc_with_long_header():
    name = sigproc_value("rawdatafile") + sigproc_value("a" * 4096)
    return sigproc_value("HEADER_START") + name * 8200


def hdf5_of_length(frames):
    return saved(save_hdf5, "a", None, shape=(frames,), dtype="u1", chunks=(1,))


# Each has a target, a way to make the input, and a part of the message.
REFUSALS = {
    "long first part": ("zmq_header", lambda: parts("{}" + " " * (2**20 + 127), "a"), "frames the most is 1048704"),
    "deep request": ("control_request", lambda: nested(65), "the request cannot be read: its JSON is nested more"),
    "deep description": ("recording", lambda: packed_recording('"b"', nested(62)), "nested more than 64 deep"),
    "wide description": ("recording", lambda: packed_recording('{"a": "b"}', wide(4097)), "more than 4096 keys"),
    "real length": ("recording", lambda: packed_recording('"length": 4', '"length": 1e39'), "'length' is not a whole"),
    "negative frame": ("recording", lambda: packed_recording('"frame": 4', '"frame": -1'), "'frame' is not a whole"),
    "wrapping bits": (
        "recording",
        lambda: packed_recording('"bits": 2', '"bits": 4294967298'),
        "packing is impossible",
    ),
    "early end": (
        "recording",
        lambda: packed_recording()[: -len(record(END))] + record(END, first=2),
        "its records are out of order",
    ),
    "flag of 2": ("farm_message", lambda: b"\x01\x02" + bytes(999), "does not fit"),
    "level beyond int8": ("recording", lambda: packed_recording("-2", "1e30"), "packing is impossible"),
    "packed int64": ("recording", lambda: packed_recording("int8", "int64"), "packing is impossible"),
    "long SIGPROC header": ("sigproc", sigproc_with_long_header, "does not end within 32"),
    "no time between frames": ("dada", lambda: dada(ramp(4), TSAMP="1e-320"), "0 s apart, which is not from 1e-24 to"),
    "ages between frames": ("sigproc", lambda: sigproc(ramp(2, 2), tsamp=1e300), "1e+300 s apart"),
    "endless sample time": ("sigmf", lambda: sigmf_meta("ru8", sample_rate="1e-320"), "inf s apart"),
    "captures": ("sigmf", lambda: '{"captures": [%s{}]}' % ("{}," * 2**20), "more than 1048576 captures"),
    "capture that is a list": ("sigmf", lambda: '{"global": {}, "captures": [[]]}', "must be a JSON object"),
    "endless dataset": ("hdf5", lambda: hdf5_of_length(2**62), "were ever written"),
    "many ranges": ("vary", lambda: "a.b=" + ",".join(["1:99999:1"] * 10**4), "that is over 100000 values"),
    "unknown device": ("checkpoint", lambda: checkpoint_with(3, 64), "the checkpoint is damaged"),
    "empty block": ("checkpoint", lambda: checkpoint_with(0, 0), "the checkpoint is damaged"),
    "deep settings": ("farm_message", lambda: b"\x07" + (bytes(31) + words(1)) * 10**5, "nested more than 256 deep"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_what_is_past_a_limit_is_refused(tmp_path, case):
    target, make, cause = REFUSALS[case]
    [verdict] = verdicts(tmp_path, target, [make()])
    if "built without" in verdict:
        pytest.skip(verdict)
    assert cause in verdict


def test_a_histogram_from_another_rank_takes_no_memory_on_its_word(tmp_path):
    subprocess.run([FUZZ, "seeds", tmp_path], check=True)
    news = (tmp_path / "farm_message/made8").read_bytes().replace(words(2, 1, 2, 2, 1), words(2, 1, 2, 2**40, 1))
    assert verdicts(tmp_path, "farm_message", [news]) == ["refused: a rank sent a histogram of more than 65536 bins"]

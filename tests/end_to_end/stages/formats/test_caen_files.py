"""WaveDump's text files, and CoMPASS's binary ones."""

import struct

import numpy as np
import pytest
from caen_files import compass_record, wavedump_text
from support import EVERY_FRAME, assert_same_array, wavedump_bytes

RECORDS = np.random.default_rng(1).integers(1000, 4096, (5, 6)).astype("uint16")


TEXT = wavedump_text(RECORDS, 7)


def candidates_in(sluice, *names, **keys):
    return sluice.run({"source": {"type": "file", "path": names, **keys}, "stages": [EVERY_FRAME]}).candidates


@pytest.mark.parametrize(
    "text",
    [TEXT, TEXT.rstrip(), TEXT.upper().replace("\n", " \r\n\r\n").encode("utf-16"), "\ufeff# run 4\n" + TEXT],
    ids=["as written", "no last newline", "from Windows", "with a comment"],
)
def test_text_gives_what_binary_does(sluice, text):
    binary = candidates_in(sluice, sluice.write("wave2.dat", wavedump_bytes(RECORDS, 7)))
    assert candidates_in(sluice, sluice.write("wave2.txt", text)) == binary
    assert_same_array(sluice.read("wave2.txt"), RECORDS)


def test_text_of_an_x742(sluice):
    reals = RECORDS.astype("float32") + 0.25
    text = wavedump_text(reals, more="Start Index Cell: 811\n").replace("Channel: 2", "Channel: TR_0_0")
    assert_same_array(sluice.read(sluice.write("TR_0_0.txt", text)), reals)


@pytest.mark.parametrize("more_header", [[], [0x7FFF, 811], [0, 0]], ids=str)
def test_binary_of_an_x742(sluice, more_header):
    reals = np.random.default_rng(2).normal(2000, 3, (5, 136)).astype("float32")
    reals[:, 50:55] = -1.5
    records = np.hstack([np.tile(np.uint32(more_header).view("float32"), (5, 1)), reals])
    assert_same_array(sluice.read(sluice.write("wave_0.dat", wavedump_bytes(records))), reals)


@pytest.mark.parametrize(
    ("dtype", "baseline"), [("uint8", 20), ("uint8", 67), ("uint8", 230), ("uint16", 0x0A0A), ("uint16", 16370)]
)
def test_binary_samples_show_their_width(sluice, dtype, baseline):
    records = np.random.default_rng(3).normal(baseline, 2, (5, 256)).astype(dtype)
    assert_same_array(sluice.read(sluice.write("wave0.dat", wavedump_bytes(records))), records)


def test_text_without_headers_needs_its_record_length(sluice):
    name = sluice.write("wave0.txt", "".join(f"{one}\n" for one in RECORDS.flat))
    assert sluice.read(name).shape == (30,)
    assert_same_array(sluice.read(name, "record_length=6"), RECORDS)
    assert "4 whole records are used" in sluice.convert(name, "record_length=7")[1]
    assert "records of 6 samples" in sluice.convert(sluice.write("wave1.txt", TEXT), "record_length=5")[1]


def test_text_and_binary_are_stacked_by_event(sluice):
    names = [sluice.write("a.txt", TEXT), sluice.write("b.dat", wavedump_bytes(RECORDS, 8))]
    assert [found["event"] for found in candidates_in(sluice, *names, stack=True)] == [8, 9, 10, 11]


@pytest.mark.parametrize("lost", [2, 5, 30, 40, 60, 135])
def test_text_that_is_cut_off(sluice, lost):
    samples, warnings = sluice.convert(sluice.write("a.txt", TEXT[:-lost]))
    assert_same_array(samples, RECORDS[:4])
    assert "cut off" in warnings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT + wavedump_text([[1, 2]]), "has 2 samples where those before it have 6"),
        (TEXT.replace(f"{RECORDS[0, 1]}\n", "", 1), "line 13: a header comes after 5 samples of 6"),
        (TEXT.replace("0x3333\n", "0x3333\n9\n", 1), "line 14: expected a header after 6 samples"),
        (TEXT.replace(f"{RECORDS[0, 1]}\n", "12x\n", 1), "line 9: expected a sample that fits float32, found '12x'"),
        (TEXT.replace("Event Number: 8", "Event Number: -"), "no 'event number'"),
        (TEXT.replace("Length: 6", "Length: 99999999999"), "a record has 1 to"),
        (TEXT + "1" * 5000, "is longer than 4 KiB"),
    ],
    ids=range(7),
)
def test_faulty_text_is_refused(sluice, text, cause):
    assert cause in sluice.unreadable(sluice.write("a.txt", text))


def interleaved(word):
    """Channel 0 has RECORDS, with energies from 100. Channel 3 has shorter waveforms, with energies from 200."""
    return [
        compass_record(word, channel, 2**53 + 10 * number + channel, record[channel:], energy=energy + number)
        for number, record in enumerate(RECORDS)
        for channel, energy in [(0, 100), (3, 200)]
    ]


def compass_file(sluice, word, records=None, name="run.BIN"):
    return sluice.write(name, struct.pack("<H", word) + b"".join(interleaved(word) if records is None else records))


@pytest.mark.parametrize("word", range(0xCAE8, 0xCAF0), ids=hex)
def test_waveforms_of_one_channel(sluice, word):
    name = compass_file(sluice, word)
    assert_same_array(sluice.read(name, "channel=0"), RECORDS)
    assert_same_array(sluice.read(name, "channel=3"), RECORDS[:, 3:])


def test_candidates_carry_the_time_in_picoseconds(sluice):
    found = candidates_in(sluice, compass_file(sluice, 0xCAED), channel=3)
    assert [one["timestamp"] for one in found] == [2**53 + 10 * number + 3 for number in range(5)]
    assert list(found[0]["index"]) == ["time", "sample"]


@pytest.mark.parametrize(
    ("word", "settings", "expected"),
    [
        (0xCAE5, ["channel=3"], np.arange(200, 205, dtype="uint16")),
        (0xCAE2, ["channel=0"], np.arange(100, 105) / 4),
        (0xCAE1, ["channel=[0, 3]"], np.array([100, 200, 101, 201, 102, 202, 103, 203, 104, 204], "uint16")),
        (0xCAEF, ["channel=0", "columns=[ENERGYSHORT, calib_energy]"], [[n // 2, n / 4] for n in range(100, 105)]),
        (0xCAED, ["columns=channel"], np.array([0, 3] * 5, "uint16")),
        (0xCAE0, ["channel=0", "columns=timetag"], 2**53 + 10 * np.arange(5, dtype="uint64")),
    ],
)
def test_lists(sluice, word, settings, expected):
    assert_same_array(sluice.read(compass_file(sluice, word), *settings), np.asarray(expected))


def test_fake_records_are_counted_and_left_out(sluice):
    records = [compass_record(0xCAE1, 0, 5, energy=7, flags=flags) for flags in (0, 0x8, 0x20)]
    name = compass_file(sluice, 0xCAE1, records)
    assert sluice.read(name).tolist() == [7, 7]
    assert (sluice.info(name)["fake_records"], sluice.info(name)["records_after_loss"]) == ("1", "1")


def test_later_parts_of_a_split_run(sluice):
    records = interleaved(0xCAED)
    first = compass_file(sluice, 0xCAED, records[:5], "DataR_run.BIN")
    quiet, last = sluice.write("DataR_run_1.BIN", records[5]), sluice.write("DataR_run_2.BIN", b"".join(records[6:]))
    assert_same_array(sluice.read(first, f"path=[{first}, {quiet}, {last}]", "channel=0"), RECORDS)
    assert "Give the first part before it" in sluice.unreadable(last, "channel=0")
    assert_same_array(sluice.read(last, "channel=0", "opening_word=0xCAED"), RECORDS[3:])
    assert "not laid out as 0xCAE5 says" in sluice.unreadable(last, "channel=0", "opening_word=0xCAE5")


def test_compass_file_that_is_cut_off(sluice):
    name = compass_file(sluice, 0xCAED, [b"".join(interleaved(0xCAED))[:-1]])
    samples, warnings = sluice.convert(name, "channel=3")
    assert_same_array(samples, RECORDS[:4, 3:])
    assert "cut off" in warnings


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (
            [],
            "'channel', or read all as 'hits': board 0 channel 0 (5 records), board 0 channel 3 (5 records)",
        ),
        (["channel=1"], "no record that is chosen"),
        (["channel=[0, 3]"], "have 6 and 3 samples"),
        (["columns=calib_energy"], "unknown column 'calib_energy'"),
        (["channel=0", "stack=true"], "cannot be paired"),
    ],
)
def test_doubtful_choice_is_refused(sluice, settings, cause):
    assert cause in sluice.unreadable(compass_file(sluice, 0xCAED), *settings)


def test_boards_and_files_of_other_channels_are_not_mixed_unasked(sluice):
    name = compass_file(sluice, 0xCAE1, [compass_record(0xCAE1, 0, 5, board=board, energy=board) for board in (0, 1)])
    assert "choose with 'board'" in sluice.unreadable(name, "channel=0")
    assert sluice.read(name, "board=1").tolist() == [1]
    for channel in (0, 1):
        compass_file(sluice, 0xCAE1, [compass_record(0xCAE1, channel, 5)], f"{channel}.bin")
    assert "the file before it channel 0" in sluice.unreadable("0.bin", "path=[0.bin, 1.bin]")


def test_raw_samples_may_begin_with_the_opening_word(sluice):
    samples = np.array([0xCAE1] + [0] * 99, "uint16")
    assert_same_array(sluice.read(sluice.write("a.dat", samples.tobytes()), "dtype=uint16", "shape=[]"), samples)

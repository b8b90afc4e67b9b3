import os

import numpy as np
import pytest
from support import assert_same_array
from telescope_files import dada, guppi_block, psrfits, sigmf_meta, sigproc, vdif_frame

VDIF_LEVELS = {
    1: np.float32([-1, 1]),
    2: np.float32([-3.316505, -1, 1, 3.316505]),
    4: (np.arange(16, dtype=np.float32) - 8) / np.float32(2.95),
    8: (np.arange(256, dtype=np.float32) - 127.5) / np.float32(35.5),
    16: (np.arange(65536) - 32768).astype(np.int16),
}


def codes(shape, bits=8, signed=False):
    low = -(2 ** (bits - 1)) if signed else 0
    dtype = f"{'i' if signed else 'u'}{max(bits // 8, 1)}"
    return np.random.default_rng(1).integers(low, low + 2**bits, shape).astype(dtype)


def as_complex(parts):
    return (parts[..., 0] + 1j * parts[..., 1]).astype(np.complex64)


BYTES = codes((16, 4))
VOLTAGES = codes((8, 2, 3, 2), signed=True)
ROWS = codes((3, 4, 2, 8))


@pytest.mark.parametrize(
    ("bits", "shape"),
    [(1, (9, 16)), (2, (9, 2, 4)), (4, (9, 6)), (16, (9, 3)), (1, (24, 1)), (2, (12, 3, 3)), (4, (10, 3))],
)
def test_sigproc_integers_are_read_whether_or_not_a_spectrum_is_whole_bytes(sluice, bits, shape):
    samples = codes(shape, bits)
    assert_same_array(sluice.read(sluice.write("a", sigproc(samples, nbits=bits)), "pol_type=AABB"), samples)


@pytest.mark.parametrize(
    ("header", "setting", "dtype"),
    [(b"\xff", [], "i1"), (b"\0", [], "u1"), (b"\1", ["signed=false"], "u1"), (None, ["signed=true"], "i1")],
)
def test_sigproc_signedness_comes_from_the_header_or_the_setting(sluice, header, setting, dtype):
    assert_same_array(sluice.read(sluice.write("a", sigproc(BYTES, signed=header)), *setting), BYTES.view(dtype))


def spectra(dtype, mean, deviation, burst=0):
    values = np.random.default_rng(2).normal(mean, deviation, (1000, 16))
    values[500:502] += burst
    return np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def of_doubtful_sign(samples, **keys):
    return [dada(samples, NCHAN=16, NBIT=8 * samples.itemsize, **keys), sigproc(samples, signed=b"\1")]


@pytest.mark.parametrize(
    "noise",
    [
        ("u1", 128, 1),
        ("u1", 128, 50),
        ("u1", 96, 10),
        ("u1", 64, 10, 175),
        ("u1", 10, 5, 1000),
        ("u1", 160, 4),
        ("i1", 0, 1),
        ("i1", 0, 50),
        ("i1", 25, 8),
        ("i1", -32, 5, 60),
        ("u2", 32768, 300),
        ("i2", 0, 20),
    ],
    ids=str,
)
def test_the_samples_settle_a_sign_that_the_header_leaves_open(sluice, noise):
    samples = spectra(*noise)
    for content in of_doubtful_sign(samples, STATE="Intensity"):
        read, warnings = sluice.convert(sluice.write("a", content))
        assert_same_array(read, samples)
        assert f"they are {'signed' if samples.dtype.kind == 'i' else 'unsigned'}" in warnings


@pytest.mark.parametrize("header", [None, b"\0", b"\xff"])
@pytest.mark.parametrize(
    "noise", [("i1", 0, 2), ("i1", 0, 30), ("i1", 16, 8), ("i2", 0, 100), ("u1", 128, 16), ("u2", 32768, 300)], ids=str
)
def test_samples_that_wrap_round_overrule_a_sigproc_header(sluice, header, noise):
    samples = spectra(*noise)
    read, warnings = sluice.convert(sluice.write("a", sigproc(samples, signed=header)))
    assert_same_array(read, samples)
    assert ("misleads" in warnings) == ((header == b"\xff") != (samples.dtype.kind == "i"))


@pytest.mark.parametrize("noise", [("u1", 220, 8), ("u1", 10, 5, 1000), ("u1", 20, 4, 225), ("u1", 64, 40)], ids=str)
def test_high_samples_and_bursts_do_not(sluice, noise):
    samples = spectra(*noise)
    assert_same_array(sluice.read(sluice.write("a", sigproc(samples))), samples)


def test_a_sign_that_nothing_settles_must_be_set(sluice):
    for content in of_doubtful_sign(codes((1000, 16))) + of_doubtful_sign(spectra("u1", 200, 8)):
        assert "suit both readings; set 'signed'" in sluice.unreadable(sluice.write("a", content))
    source = {"type": "file", "path": sluice.write("a", sigproc(BYTES[:0], signed=b"\1")), "follow": True}
    assert "too few as yet" in sluice.refusal({"source": source, "stages": [{"type": "max_find"}]})


def test_a_later_file_has_the_sign_of_the_first(sluice):
    parts = [spectra("i1", 0, 10), spectra("i1", 60, 5)]
    names = [sluice.write(f"{at}.fil", sigproc(part, signed=b"\1", tstart=None)) for at, part in enumerate(parts)]
    assert_same_array(sluice.convert(names[0], f"path=[{', '.join(names)}]")[0], np.concatenate(parts))


def test_dada_with_no_state_is_a_filterbank_if_it_has_many_real_channels(sluice):
    def axes(**keys):
        rows = sluice.info(sluice.write("a", dada(spectra("u1", 128, 9), **keys)))
        return [key.split()[1] for key in rows if key.startswith("axis ")], rows["sample type"]

    assert axes(NCHAN=16) == (["time", "freq"], "uint8")
    assert axes(NCHAN=16, STATE="Nyquist") == axes(NCHAN=2) == (["time", "pol", "channel"], "int8")
    assert axes(NCHAN=16, NDIM=2) == (["time", "pol", "channel"], "complex int8")


def test_names_in_headers_keep_their_letters(sluice):
    name = "\u03b7 Carin\u00e6"
    sluice.write("\u00fc.bin", bytes(4))
    sluice.write("a.sigmf-meta", sigmf_meta("ri8", description=name, dataset="\u00fc.bin"))
    assert sluice.info("a.sigmf-meta")["description"] == name
    for content in (sigproc(BYTES, source_name=name), dada(BYTES, SOURCE=name)):
        assert sluice.info(sluice.write("a", content))["source_name"] == name
    assert sluice.info(sluice.write("a", sigproc(BYTES, source_name=b"\2\0\0\0M\xe9")))["source_name"] == "M\ufffd"


def test_sigproc_planes_are_two_powers_or_named(sluice):
    name = sluice.write("a", sigproc(codes((2, 4, 3))))
    assert "pol_type" not in sluice.info(name)
    assert sluice.info(sluice.write("b", sigproc(codes((2, 2, 3)))))["pol_type"] == "AABB"
    assert sluice.info(name, "pol_type=AABBCRCI")["pol_type"] == "AABBCRCI"


def test_unknown_sigproc_keys_of_each_size_are_passed_over(sluice):
    samples, warnings = sluice.convert(sluice.write("a", sigproc(BYTES, aa=7, bb=0.1, cc="some text", dd=b"\1")))
    assert_same_array(samples, BYTES)
    assert "passed over: aa, bb, cc, dd" in warnings


def test_a_candidate_has_its_time_listed_frequency_and_mjd(sluice, device):
    samples = np.zeros((9, 4), np.uint8)
    samples[7, 2] = 3
    name = sluice.write("a", sigproc(samples, [900.0, 800.0, 650.0, 100.0], nbits=2, fch1=None, foff=None))
    pipeline = {"source": {"type": "file", "path": name}, "stages": [{"type": "max_find", "above": 0}]}
    [hit] = sluice.run(pipeline, device=device).candidates
    assert (hit["value"], hit["coord"]) == (3, {"time": 0.007, "freq": 650})
    assert hit["mjd"] == pytest.approx(60000.5 + 0.007 / 86400, abs=1e-11)


def test_a_file_keeps_its_axes_unless_typed_ones_change_them(sluice):
    axes = [{"name": "time", "step": 5, "unit": "ns"}, "beam", {"name": "channel", "start": 30, "unit": "MHz"}]
    pipeline = {"source": {"type": "simulate", "shape": [1, 1], "axes": axes}, "stages": [{"type": "max_find"}]}
    result = sluice.run(pipeline, "--input", sluice.write("a", dada(np.int8([0, 1]))))
    assert result.candidates[1]["index"] == {"time": 1, "pol": 0, "channel": 0}
    assert result.candidates[1]["coord"] == {"time": 0.001}
    rows = sluice.info(sluice.write("b", sigproc(BYTES)), "axes=[time, {name: nu, start: 7}]")
    assert rows["axis nu"] == "4, from 7 in steps of -2 MHz"


@pytest.mark.parametrize(
    ("keys", "settings", "run", "stored"),
    [
        ({"ORDER": "TFP", "HDR_SIZE": 8192}, [], 1, (0, 1, 3, 2, 4)),
        ({"ORDER": "TFP"}, ["order=TPF"], 1, (0, 1, 2, 3, 4)),
        ({"ORDER": "FTP", "RESOLUTION": 8 * 12}, [], 8, (0, 3, 1, 2, 4)),
        ({"ORDER": "FTP", "INSTRUMENT": "MKBF"}, [], 256, (0, 2, 3, 1, 4)),
    ],
)
def test_dada_orders(sluice, keys, settings, run, stored):
    parts = codes((512, 2, 3, 2), signed=True)
    content = dada(parts.reshape(-1, run, 2, 3, 2).transpose(stored), NDIM=2, NPOL=2, NCHAN=3, **keys)
    assert_same_array(sluice.read(sluice.write("a", content), *settings), as_complex(parts))


def test_detected_dada_is_a_filterbank(sluice):
    name = sluice.write("a", dada(BYTES, NCHAN=4, STATE="Intensity", FREQ=100, BW=-8, PICOSECONDS=864 * 10**9))
    assert_same_array(sluice.read(name, "signed=false"), BYTES)
    rows = sluice.info(name, "signed=false")
    assert (rows["axis freq"], rows["start_mjd"]) == ("4, from 103 in steps of -2 MHz", "60000.50001000000000")


@pytest.mark.parametrize(
    "keys", [{"DIRECTIO": "1"}, {"PKTFMT": "SIMPLE"}, {"NBITS": 16}, {"NBITS": 4}, {"NBITS": 2}], ids=str
)
@pytest.mark.parametrize("pols", [1, 2])
def test_guppi_layouts(sluice, keys, pols):
    bits = keys.get("NBITS", 8)
    parts = codes((160, pols, 3, 2), bits, signed=bits > 2)
    content = guppi_block(parts[:80], **keys) + guppi_block(parts[80:], PKTIDX=20, **keys)
    values = np.float32([3.335875, 1, -1, -3.335875])[parts] if bits == 2 else parts
    assert_same_array(sluice.read(sluice.write("a", content)), as_complex(values))


@pytest.mark.parametrize("kept", [0, 5])
def test_guppi_padding_that_a_writer_left_out_is_not_missed(sluice, kept):
    blocks = [guppi_block(VOLTAGES, PKTIDX=2 * block, DIRECTIO="1") for block in range(2)]
    padding = 512 - VOLTAGES.nbytes
    content = blocks[0][:-padding] + blocks[1][: kept - padding]
    assert_same_array(sluice.read(sluice.write("a", content)), as_complex(np.concatenate([VOLTAGES] * 2)))


@pytest.mark.parametrize(
    ("first", "keys", "seconds"),
    [
        (2160, {}, 8.64),
        (2160, {"PKTSTART": 0}, 8.64),
        (10**15, {"PKTSTART": 10**15}, 0),
        (10**15 + 2160, {"PKTSTART": 10**15}, 8.64),
        (10**15 + 2160, {"PKTSTART": 10**15, "PKTSIZE": None}, 8.64),
    ],
)
def test_the_guppi_start_is_that_of_pktstart(sluice, first, keys, seconds):
    content = b"".join(guppi_block(VOLTAGES, PKTIDX=first + 2 * block, **keys) for block in range(2))
    start = float(sluice.info(sluice.write("a", content))["start_mjd"])
    assert start == pytest.approx(60000.5 + seconds / 86400, abs=1e-11)


def test_guppi_antennas_have_an_axis(sluice):
    parts = codes((8, 2, 6, 2), signed=True)
    samples = sluice.read(sluice.write("a", guppi_block(parts, NANTS=2)))
    assert_same_array(samples, as_complex(parts).reshape(8, 2, 2, 3).transpose(0, 2, 1, 3))


@pytest.mark.parametrize(("step", "keys"), [(8, {}), (1, {}), (0, {}), (5, {"PIPERBLK": 5})])
def test_guppi_counters_in_other_units_make_no_gaps(sluice, step, keys):
    content = b"".join(guppi_block(VOLTAGES, PKTIDX=step * block, **keys) for block in range(3))
    assert len(sluice.read(sluice.write("a", content))) == 24


@pytest.mark.parametrize(
    ("bits", "threads", "frame"),
    [(1, 1, (1,)), (2, 3, (1,)), (2, 2, (2, 2)), (4, 2, (1,)), (8, 2, (4,)), (16, 1, (1, 2))],
)
def test_vdif_threads_are_sorted_whatever_the_order_of_frames(sluice, bits, threads, frame):
    stored = codes((4, threads, 64, *frame), bits)
    frames = [
        vdif_frame(stored[number, thread], bits, number, 2 * thread, legacy=bits == 4)
        for number in (1, 0, 3, 2)
        for thread in reversed(range(threads))
    ]
    values = VDIF_LEVELS[bits][stored.swapaxes(1, 2).reshape(256, threads, *frame)]
    samples = sluice.read(sluice.write("a", b"".join(frames)), "sample_rate=64 kHz")
    assert_same_array(samples, as_complex(values) if len(frame) == 2 else values)


def test_vdif_threads_can_be_chosen(sluice):
    frames = [vdif_frame(BYTES + thread, 8, 0, thread, khz=8) for thread in (5, 1, 3)]
    samples = sluice.read(sluice.write("a.vdif", b"".join(frames)), "threads=[5, 1]")
    assert_same_array(samples, VDIF_LEVELS[8][np.stack([BYTES + 1, BYTES + 5], 1)])
    assert "no thread 2; its threads are 1, 3, 5" in sluice.unreadable("a.vdif", "threads=[2]")


@pytest.mark.parametrize("wrong", [0, 2])
@pytest.mark.parametrize("second", [3, 10**7])
def test_a_vdif_thread_with_a_wrong_clock_is_matched_by_its_frame_numbers(sluice, wrong, second):
    frames = [
        vdif_frame(BYTES + number, 8, number, thread, second=second if thread == wrong else 864, khz=8)
        for number in range(4)
        for thread in range(3)
    ]
    samples, warnings = sluice.convert(sluice.write("a", b"".join(frames)))
    one_thread = VDIF_LEVELS[8][np.concatenate([BYTES + number for number in range(4)])]
    assert_same_array(samples, np.stack([one_thread] * 3, 1))
    assert f"({wrong} by {second - 864:+} s)" in warnings
    assert float(sluice.info("a")["start_mjd"]) == pytest.approx(59945.01, abs=1e-11)
    assert_same_array(sluice.read("a", f"threads=[{wrong}]"), one_thread[:, None])


def test_vdif_threads_that_are_split_over_the_date_give_none(sluice):
    frames = [vdif_frame(BYTES, 8, n, thread, second=864 * (1 + thread), khz=8) for n in range(4) for thread in (0, 1)]
    samples, warnings = sluice.convert(sluice.write("a", b"".join(frames)))
    assert samples.shape == (64, 2, 4)
    assert "no start time, unless 'threads'" in warnings
    assert "start_mjd" not in sluice.info("a")
    assert float(sluice.info("a", "threads=[1]")["start_mjd"]) == pytest.approx(59945.02, abs=1e-11)


def test_a_vdif_clock_that_jumps_for_a_while_leaves_a_gap(sluice):
    frames = [
        vdif_frame(BYTES + n, 8, n, thread, second=9999 if thread == 1 and 4 <= n < 7 else 864, khz=8)
        for n in range(12)
        for thread in range(3)
    ]
    samples, warnings = sluice.convert(sluice.write("a", b"".join(frames)))
    assert_same_array(samples[:, 1], VDIF_LEVELS[8][np.concatenate([BYTES + n for n in (*range(4), *range(7, 12))])])
    assert "48 frames missing" in warnings


def test_vdif_rate_shows_where_a_second_turns(sluice):
    name = sluice.write("a", b"".join(vdif_frame(BYTES, 8, n % 5, second=n // 5) for n in range(3, 8)))
    samples, warnings = sluice.convert(name)
    assert len(samples) == 80
    assert "imply 80 Hz" in warnings
    assert "gaps" not in warnings
    assert float(sluice.info(name)["start_mjd"]) == pytest.approx(59945 + 0.6 / 86400, abs=1e-11)


@pytest.mark.parametrize(("bits", "signed"), [(1, False), (2, False), (4, True), (8, True), (16, True), (32, True)])
def test_psrfits_is_scaled_by_row_unless_told_not_to(sluice, bits, signed):
    rows = codes(ROWS.shape, bits, signed).astype(np.float32) if bits == 32 else codes(ROWS.shape, bits, signed)
    scales, offsets, weights = (np.random.default_rng(n).random((3, n), np.float32) for n in (16, 8, 8))
    weights[1, 2] = 0
    wanted = (rows - np.float32(0.5)) * scales.reshape(3, 1, 2, 8) + offsets[:, None, None]
    scales[1, 2] = np.nan
    columns = {"DAT_SCL": scales, "DAT_OFFS": offsets, "DAT_WTS": weights}
    name = sluice.write("a[1]", psrfits(rows, bits, columns=columns, ZERO_OFF=0.5, SIGNINT=int(signed), NSTOT=11))
    assert_same_array(sluice.read(name), (wanted * weights[:, None, None]).reshape(12, 2, 8)[:11])
    assert_same_array(sluice.read(name, "scaled=false"), rows.reshape(12, 2, 8)[:11])


@pytest.mark.parametrize("dtype", ["i2", "i4", "i8", "f4", "f8"])
def test_psrfits_columns_have_their_own_types(sluice, dtype):
    rows = (codes(ROWS.shape, 16, signed=True) // 2).astype(dtype)
    columns = {
        "NOTE": np.full((3, 5), b"x"),
        "GAIN": np.ones((3, 2), "c8"),
        "DAT_SCL": np.full((3, 8), 2, dtype),
        "DAT_OFFS": np.full((3, 8), 3, dtype),
    }
    name = sluice.write("a", psrfits(rows, 8 * rows.itemsize, columns=columns, TSCAL7=0.5, TZERO7=-1))
    assert_same_array(sluice.read(name, "scaled=false"), rows.reshape(12, 2, 8))
    assert_same_array(sluice.read(name), rows.reshape(12, 2, 8).astype("f4") * 2 + 0.5)


@pytest.mark.parametrize(
    ("datatype", "dtype", "middle", "read_as"),
    [("ru8", "u1", 127.5, "f4"), ("ru16_be", ">u2", 2**15, "i2"), ("ru32_le", "<u4", 2**31, "i4")],
)
def test_unsigned_sigmf_is_centred_on_zero(sluice, datatype, dtype, middle, read_as):
    stored = codes((20,), 8 * np.dtype(dtype).itemsize).astype(dtype)
    sluice.write("a.sigmf-data", stored.tobytes())
    samples = sluice.read(sluice.write("a.sigmf-meta", sigmf_meta(datatype)))
    assert_same_array(samples, (stored.astype(float) - middle).astype(read_as))


def test_retuned_psrfits_stops_the_run(sluice):
    name = sluice.write("a", psrfits(ROWS, columns={"DAT_FREQ": np.arange(24.0).reshape(3, 8)}))
    assert "moves from 0 to 8 MHz at row 1" in sluice("convert", name, "a.npy", status=2).stderr


def test_a_retuned_sigmf_recording_is_read_at_one_tuning(sluice):
    tunings = [100e6, 433.92e6, None, 100e6]
    captures = [{"sample_start": 2 * at, "frequency": hertz} for at, hertz in enumerate(tunings)]
    sluice.write("a.sigmf-data", bytes(range(8)))
    name = sluice.write("a.sigmf-meta", sigmf_meta("ri8", captures))
    assert "retuned; set 'tuning' to one of its centre frequencies: 100 MHz, 433.92 MHz" in sluice.unreadable(name)
    assert "no capture is at 5 MHz" in sluice.unreadable(name, "tuning=5 MHz")
    for megahertz, frames in {"100": [0, 1, 6, 7], "433.92": [2, 3, 4, 5]}.items():
        assert sluice.info(name, f"tuning={megahertz} MHz")["centre_mhz"] == megahertz
        source = {"type": "file", "path": name, "tuning": f"{megahertz} MHz"}
        hits = sluice.run({"source": source, "stages": [{"type": "max_find"}]}).candidates
        assert [(hit["index"]["time"], hit["value"]) for hit in hits] == list(zip(frames, frames, strict=True))


@pytest.mark.parametrize(("datatype", "dtype"), [("cf32_le", "<f4"), ("ci16_be", ">i2"), ("ri8", "i1")])
def test_sigmf_types_channels_and_bytes_that_are_not_samples(sluice, datatype, dtype):
    parts = codes((10, 3, 2)).astype(dtype)
    captures = [{"sample_start": 50, "header_bytes": 3}, {"sample_start": 54, "header_bytes": 5}]
    channels = 3 if datatype[0] == "c" else 6
    meta = sigmf_meta(datatype, captures, num_channels=channels, trailing_bytes=7, offset=50, dataset="b.bin")
    sluice.write("b.bin", bytes(3) + parts[:4].tobytes() + bytes(5) + parts[4:].tobytes() + bytes(7))
    wanted = as_complex(parts) if datatype[0] == "c" else parts.reshape(10, 6)
    assert_same_array(sluice.read(sluice.write("a.sigmf-meta", meta)), wanted)


@pytest.mark.parametrize("time", ["12:00:00Z", "17:30:00+05:30", "06:30:00.0-0530"])
def test_sigmf_start_in_any_time_zone(sluice, time):
    sluice.write("a.sigmf-meta", sigmf_meta("ri8", [{"datetime": f"2023-02-25T{time}"}]))
    assert float(sluice.info(sluice.write("a.sigmf-data", bytes(4)))["start_mjd"]) == 60000.5


def test_sigmf_keeps_its_own_rate_and_its_other_file_safe(sluice):
    name = sluice.write("a.sigmf-data", "1234\n678")
    assert "it goes with 'a.sigmf-meta'" in sluice.unreadable(name)
    sluice.write("a.sigmf-meta", sigmf_meta("ci8", sample_rate=None))
    assert "set 'sample_rate'" in sluice.convert(name)[1]
    assert sluice.info(name, "sample_rate=2")["axis time"] == "4, from 0 in steps of 0.5 s"
    sluice.write("a.sigmf-meta", sigmf_meta("ci8", [{"frequency": 1}]))
    warnings = sluice.convert(name, "sample_rate=2")[1]
    assert "its own rate, 1000 Hz" in warnings
    sluice("convert", name, "a.sigmf-meta", status=2)
    assert len(sluice.convert(name)[0]) == 4


@pytest.mark.parametrize(("dtype", "order"), [("<c8", "C"), (">c16", "C"), (">c8", "F")])
def test_complex_npy(sluice, dtype, order):
    samples = as_complex(VOLTAGES).astype(dtype, order=order)
    assert_same_array(sluice.read(sluice.write("a.npy", samples)), samples)


def test_complex_raw(sluice):
    samples = sluice.read(sluice.write("a", VOLTAGES.tobytes()), "dtype=int8", "shape=[2, 3]", "complex=true")
    assert_same_array(samples, as_complex(VOLTAGES))


@pytest.fixture
def hdf5(sluice):
    with pytest.importorskip("h5py").File(sluice.folder / "a", "w", locking=False, userblock_size=512) as file:
        yield file


def test_hdf5_datasets_of_any_type_and_layout(sluice, hdf5):
    arrays = {"g/big": BYTES.astype(">i4"), "half": BYTES[:, 0].astype("f2"), "complex": as_complex(VOLTAGES)}
    for name, array in arrays.items():
        hdf5.create_dataset(name, data=array, chunks=(3, *array.shape[1:]), compression="gzip", shuffle=True)
    hdf5["flags"], hdf5["words"], hdf5["one"] = BYTES > 99, [b"a"], 5
    hdf5.close()
    for name, array in (arrays | {"half": BYTES[:, 0].astype("f4"), "flags": (BYTES > 99).astype("i1")}).items():
        assert_same_array(sluice.read("a", f"dataset={name}"), array)
    assert "choose one with 'dataset': complex, flags, g/big, half, words" in sluice.unreadable("a")
    for name, cause in {"hlaf": "did you mean 'half'", "words": "not numbers", "one": "single value"}.items():
        assert cause in sluice.unreadable("a", f"dataset={name}")


def test_hdf5_filterbank_is_recognised_and_read_in_blocks(sluice, hdf5):
    hdf5.attrs["CLASS"] = np.bytes_("FILTERBANK")
    hdf5["mask"] = BYTES
    keys = {"tsamp": 2, "fch1": 9.5, "foff": 0.25, "nfpc": 4, "src_raj": 1.5, "src_dej": -0.25, "source_name": "M1"}
    hdf5.create_dataset("data", data=BYTES[:, None], chunks=(5, 1, 3)).attrs.update(keys)
    hdf5.close()
    rows = {"axis freq": "4, from 9.5 in steps of 0.25 MHz", "nfpc": "4", "dec": "-00:15:00.0000", "source_name": "M1"}
    assert sluice.info("a").items() >= rows.items()
    hits = sluice.run({"stages": [{"type": "max_find"}]}, "--input", "a", "--block", 3).candidates
    assert [(hit["coord"]["time"], hit["value"]) for hit in hits] == list(
        zip(range(0, 32, 2), BYTES.max(1), strict=True)
    )


def test_a_missing_hdf5_filter_is_named_with_its_package(sluice, hdf5):
    hdf5.create_dataset("x", (8,), "f4", compression=32008, allow_unknown_filter=True)
    hdf5.close()
    result = sluice("info", "a", status=2, env=os.environ | {"HDF5_PLUGIN_PATH": str(sluice.folder)})
    assert "filter 32008 (bitshuffle)" in result.stderr
    assert "Debian package bitshuffle" in result.stderr


@pytest.mark.parametrize(
    ("content", "frames"),
    [
        (sigproc(BYTES)[:-1], 15),
        (sigproc(codes((4, 9), 4), nbits=4)[:-2], 3),
        (dada(BYTES, NPOL=4)[:-1], 15),
        ((guppi_block(VOLTAGES) + guppi_block(VOLTAGES, PKTIDX=2))[:-1], 8),
        (guppi_block(VOLTAGES) + bytes(500), 8),
        (b"".join(vdif_frame(BYTES, 8, number, khz=8) for number in range(6))[:-1], 80),
        (psrfits(codes((3, 400, 1, 8)))[:-2880], 800),
    ],
    ids=lambda value: "",
)
def test_a_cut_off_file_gives_what_is_whole(sluice, content, frames):
    samples, warnings = sluice.convert(sluice.write("a", content))
    assert len(samples) == frames
    assert "truncated" in warnings


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.fil", b"\xff\0" * 50, "HEADER_START"),
        ("a", sigproc(BYTES)[:50], "ends inside its SIGPROC header"),
        ("a", sigproc(BYTES, source_name=2**30), "a string claims 1073741824 bytes"),
        ("a", sigproc(BYTES, nchans=-4), "nchans '-4'"),
        ("a", sigproc(BYTES, nchans=2**31 - 1, nifs=2**31 - 1), "too large"),
        ("a", sigproc(BYTES, nbits=3), "nbits '3', which is not one of 1, 2, 4"),
        ("a", sigproc(BYTES, tsamp=None), "has no tsamp"),
        ("a", sigproc(BYTES, tsamp=np.nan), "tsamp 'nan'"),
        ("a", sigproc(BYTES, data_type=3), "data_type '3'"),
        ("a", sigproc(BYTES, [1.0, 2.0]), "2 frequencies for 4 channels"),
        ("a", dada(BYTES)[:1000], "ends inside its DADA header"),
        ("a", dada(BYTES, TSAMP="0,5"), "TSAMP '0,5'"),
        ("a", dada(BYTES, UTC_START="2023-02-30-00:00:00"), "does not exist"),
        ("a", dada(BYTES, UTC_START="2023-02-20-00:00:00+1h"), "not a UTC time"),
        ("a", dada(BYTES, NCHAN=4, ORDER="FT", RESOLUTION=1), "RESOLUTION must be whole frames"),
        ("a", dada(BYTES, NCHAN=4, ORDER="TT"), "each of the letters TF once"),
        ("a", guppi_block(VOLTAGES, BLOCSIZE=7), "not whole frames"),
        ("a", guppi_block(VOLTAGES, OVERLAP=8), "OVERLAP"),
        ("a", guppi_block(VOLTAGES, PKTIDX=2) + guppi_block(VOLTAGES), "PKTIDX goes back"),
        ("a", guppi_block(VOLTAGES) + guppi_block(VOLTAGES, OBSFREQ=5.0), "OBSFREQ changes"),
        ("a", guppi_block(VOLTAGES).replace(b"NPOL", b"\r\nNPOL"), "cards of 80 characters"),
        ("a.vdif", b"\xff" * 100, "whole VDIF frame"),
        ("a.vdif", vdif_frame(BYTES, 8, 0, invalid=True), "all its VDIF frames are marked invalid"),
        ("a.vdif", vdif_frame(BYTES, 8, 0, khz=3 * 2**20 + 1), "not a whole number of its frames"),
        ("a.vdif", vdif_frame(BYTES, 8, 1000, khz=8), "allows 1000 in a second"),
        ("a", psrfits(ROWS, primary={"OBS_MODE": "PSR"}), "OBS_MODE is 'PSR'"),
        ("a", psrfits(ROWS, EXTNAME="OTHER"), "SUBINT"),
        ("a", psrfits(ROWS)[:4000], "ends inside a FITS header"),
        ("a", psrfits(ROWS, TFIELDS=10**6), "FITS allows 999"),
        ("a", psrfits(ROWS, TFORM1="1Z"), "TFORM1 '1Z'"),
        ("a", psrfits(ROWS, TFORM1="2D"), "columns take 112 bytes, and NAXIS1 gives a row 104"),
        ("a", psrfits(ROWS, TFORM1="1PE(4)"), "OFFS_SUB column is of type P"),
        ("a", psrfits(ROWS, TFORM3="16J"), "DATA column holds int32, and its NBITS is 8"),
        ("a", psrfits(ROWS, NSBLK=2**40), "DATA column has 64 bytes"),
        ("a", psrfits(ROWS, columns={"DAT_SCL": np.ones((3, 5), "f4")}), "DAT_SCL has 5 values"),
        ("a", psrfits(ROWS, columns={"OFFS_SUB": np.array([[3.0], [1], [2]])}), "OFFS_SUB goes from 3 to 1"),
        ("a", b"\x89HDF\r\n\x1a\n" + bytes(100), "HDF5 cannot read it"),
        ("a.sigmf-meta", "{,", "not valid JSON"),
        ("a.sigmf-meta", "[]", "no 'global'"),
        ("a.sigmf-meta", sigmf_meta("cf32"), "core:datatype is 'cf32'"),
        ("a.sigmf-meta", sigmf_meta("ri8", [{"sample_start": 5}, {}]), "not in order"),
        ("a.sigmf", bytes(1024), "unpack it with tar"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_header_that_makes_no_sense_is_refused(sluice, name, content, cause):
    sluice.write("a.sigmf-data", bytes(8))
    assert cause in sluice.unreadable(sluice.write(name, content))

"""Gaps within files, files in a row, and files that grow."""

import signal

import numpy as np
import pytest
from support import times
from telescope_files import dada, guppi_block, psrfits, sigmf_meta, sigproc, vdif_frame

# One candidate for each frame. Its value rises with the frame's true number, in each of these files.
EACH = {"type": "max_find"}
RAMP = np.arange(64, dtype=np.uint8)


def fil(first, end, **keys):
    return sigproc(RAMP[first:end, None].repeat(2, 1), **{"tstart": 60000.5 + first / 86400e3} | keys)


def guppi(first, end, **keys):
    parts = np.zeros((end - first, 1, 1, 2), np.int8)
    parts[:, 0, 0, 0] = RAMP[first:end]
    return guppi_block(parts, PKTIDX=first // 4, **keys)


def vdif(first, end, thread=0, **keys):
    frames = (vdif_frame(RAMP[at : at + 8, None], 8, at // 8, thread, khz=4, **keys) for at in range(first, end, 8))
    return b"".join(frames)


def fits(*firsts, **keys):
    rows = np.stack([RAMP[first : first + 8, None, None] for first in firsts])
    return psrfits(rows, **{"columns": {"OFFS_SUB": (np.float32(firsts)[:, None] + 4) / 1000}} | keys)


def pipeline(sluice, contents, **keys):
    names = [sluice.write(f"part{index}", content) for index, content in enumerate(contents)]
    is_complex = b"BLOCSIZE" in contents[0]
    return {"source": {"type": "file", "path": names, **keys}, "stages": [{"type": "intensity"}] * is_complex + [EACH]}


def assert_frames(result, numbers, missing):
    assert times(result.candidates) == list(numbers)
    values = [hit["value"] for hit in result.candidates]
    assert values == sorted(set(values))
    assert (result.report["frames"]["offered"], result.report["frames"]["missing"]) == (len(numbers), missing)


# Each lacks frames 16 to 23 of 32.
GAPS = {
    "sigproc files": [fil(0, 16), fil(24, 32)],
    "dada files": [dada(RAMP[:16], OBS_OFFSET=10**10), dada(RAMP[24:32], OBS_OFFSET=10**10 + 24)],
    "guppi blocks": [guppi(0, 8) + guppi(8, 16) + guppi(24, 32)],
    "guppi files": [guppi(0, 8) + guppi(8, 16), guppi(24, 32)],
    "vdif missing": [vdif(0, 16) + vdif(24, 32)],
    "vdif invalid": [vdif(0, 16) + vdif(16, 24, invalid=True) + vdif(24, 32)],
    "vdif filled": [vdif(0, 16) + b"\x44\x33\x22\x11" * 10 + vdif(24, 32)],
    "vdif cut short": [vdif(0, 24)[:-3] + vdif(24, 32)],
    "vdif header spoilt": [vdif(0, 16) + b"\x7f" * 12 + vdif(16, 32)[12:]],
    "vdif numbered too high": [vdif(0, 16) + vdif_frame(RAMP[:8, None], 8, 5000, khz=4) + vdif(24, 32)],
    "vdif far too late": [vdif(0, 16) + vdif(16, 24, second=10**6) + vdif(24, 32)],
    "vdif far too early": [vdif(0, 16) + vdif(16, 24, second=3) + vdif(24, 32)],
    "vdif of another length": [vdif(0, 16) + vdif_frame(RAMP[:16, None], 8, 2, khz=4) + vdif(24, 32)],
    "vdif thread": [vdif(0, 32) + vdif(0, 16, 1) + vdif(24, 32, 1)],
    "vdif files": [vdif(0, 16), vdif(24, 32)],
    "psrfits rows": [fits(0, 8, 24)],
    "psrfits files": [fits(0), fits(8, columns={}, NSUBOFFS=1), fits(24)],
}


@pytest.mark.parametrize("case", GAPS)
def test_lost_time_is_a_counted_gap(sluice, case):
    keys = {"format": "vdif"} if "vdif" in case else {}
    result = sluice.run(pipeline(sluice, GAPS[case], **keys), "--block", 5)
    assert_frames(result, [*range(16), *range(24, 32)], 8)


def test_a_gap_in_packed_samples_can_be_masked(sluice, device):
    result = sluice.run(pipeline(sluice, GAPS["vdif files"], format="vdif"), "--set", "run.on_gap=mask", device=device)
    assert_frames(result, [*range(16), *range(24, 32)], 8)


@pytest.mark.parametrize(
    ("key", "values"),
    [("global_index", (100, 124)), ("datetime", ("2024-01-01T00:00:00Z", "2024-01-01T00:00:00.024Z"))],
)
def test_time_between_sigmf_captures_is_a_gap(sluice, key, values):
    sluice.write("a.sigmf-data", RAMP[:24].tobytes())
    name = sluice.write("a.sigmf-meta", sigmf_meta("ri8", [{key: values[0]}, {"sample_start": 16, key: values[1]}]))
    assert_frames(sluice.run({"stages": [EACH]}, "--input", name), [*range(16), *range(24, 32)], 8)
    assert "8 frames missing" in sluice.convert(name)[1]


def test_a_short_vdif_frame_costs_only_itself(sluice):
    frames = [vdif_frame(RAMP[at : at + 16, None], 8, at // 16, khz=8) for at in range(0, 64, 16)]
    for lost in range(3):
        for short in (frames[lost][:-5], vdif_frame(RAMP[:8, None], 8, lost, khz=8)):
            content = b"".join([*frames[:lost], short, *frames[lost + 1 :]])
            result = sluice.run(pipeline(sluice, [content], format="vdif"))
            kept = [frame for frame in range(64) if frame // 16 != lost]
            assert_frames(result, *((kept, 16) if lost else (range(48), 0)))
            assert result.report["source_incidents"] == {"damaged_vdif_frames": 1}


@pytest.mark.parametrize("byte", [*range(16), "zeros", "fill", "cut"])
def test_a_damaged_first_vdif_header_costs_only_its_frame(sluice, byte):
    first, *rest = (bytearray(vdif_frame(RAMP[at : at + 8, None], 8, at // 8, khz=8)) for at in range(0, 64, 8))
    whole = {"zeros": bytes(len(first)), "fill": b"\x44\x33\x22\x11" * (len(first) // 4), "cut": first[24:]}
    if byte not in whole:
        first[byte] ^= 0x5A
    result = sluice.run(pipeline(sluice, [bytes(whole.get(byte, first)) + b"".join(rest)], format="vdif"))
    clean = sluice.run(pipeline(sluice, [b"".join(rest)], format="vdif"))
    found, wanted = ([candidate["value"] for candidate in run.candidates] for run in (result, clean))
    assert len(wanted) == 56
    assert wanted in (found[:56], found[-56:])


def test_vdif_that_changes_its_shape_for_good_stops_the_run(sluice):
    content = vdif(0, 16) + b"".join(vdif_frame(RAMP[:16, None], 8, number, khz=4) for number in (2, 3))
    assert "from byte 80 on" in sluice.run(pipeline(sluice, [content], format="vdif"), status=2).stderr


def test_vdif_losses_at_the_ends_and_strays_are_counted(sluice):
    content = vdif(0, 32) + vdif(8, 24, 1) + vdif(8, 16, 1) + vdif(0, 8, invalid=True)
    result = sluice.run(pipeline(sluice, [content], format="vdif"))
    assert_frames(result, range(8, 24), 16)
    assert result.report["source_incidents"] == {"stray_vdif_frames": 1, "invalid_vdif_frames": 1}


@pytest.mark.parametrize(
    "contents",
    [
        [fil(0, 7), fil(7, 7), fil(7, 20)],
        [dada(RAMP[:12], OBS_OVERLAP=4), dada(RAMP[8:20], OBS_OFFSET=8)],
        [guppi(0, 8, OVERLAP=4) + guppi(4, 12, OVERLAP=4), guppi(8, 16, OVERLAP=4) + guppi(12, 20, OVERLAP=4)],
    ],
    ids=["sigproc", "dada", "guppi"],
)
def test_files_that_meet_or_overlap_by_design_are_one_stream(sluice, contents):
    assert_frames(sluice.run(pipeline(sluice, contents), "--block", 3), range(20), 0)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (fil(4, 12), "begins 0.004"),
        (fil(8, 12, fch1=1400.0), "freq from 1400 in steps of -2 MHz, and cannot follow freq from 1500"),
        (fil(8, 12, tsamp=0.002), "in steps of 0.002 s"),
        (fil(8, 12, nbits=4), "uint8 in 4 bits"),
    ],
    ids=lambda value: "",
)
def test_files_that_do_not_belong_together_are_refused(sluice, second, cause):
    assert cause in sluice.refusal(pipeline(sluice, [fil(0, 8), second]))


def test_start_times_can_be_ignored(sluice):
    contents = [fil(0, 8), fil(8, 16, tstart=5.0), fil(32, 40)]
    assert_frames(sluice.run(pipeline(sluice, contents, ignore_times=True)), range(24), 0)


@pytest.mark.parametrize(
    ("content", "keys", "held"),
    [
        (fil(0, 32), {}, 3),
        (sigproc(RAMP[:32, None, None].repeat(3, 2) % 16, nbits=4), {}, 4),
        (RAMP[:32].astype("<u2").tobytes(), {"dtype": "uint16", "shape": []}, 3),
        (dada(RAMP[:32].repeat(4), NPOL=2, NCHAN=2), {}, 5),
        (guppi(0, 16) + guppi(16, 32), {}, 5),
        (vdif(0, 32), {"format": "vdif"}, 5),
    ],
    ids=["sigproc", "packed", "raw", "dada", "guppi", "vdif"],
)
def test_a_followed_file_gives_the_same_as_the_whole(sluice, content, keys, held):
    whole = sluice.run(pipeline(sluice, [content], **keys)).candidates
    process = sluice.start(pipeline(sluice, [content[:-held]], follow=True, **keys))
    process.wait_for_lines(15)
    with (sluice.folder / "part0").open("ab") as file:
        file.write(content[-held:])
    process.wait_for_lines(32)
    process.popen.send_signal(signal.SIGINT)
    result = process.finish()
    assert result.candidates == whole
    assert "truncated" not in result.stderr


def test_following_ends_by_itself_and_gives_what_it_held_back(sluice):
    content = vdif(0, 16) + vdif(24, 40)[:-1]
    result = sluice.run(pipeline(sluice, [content], format="vdif", follow=True, follow_timeout="10ms"))
    assert_frames(result, [*range(16), *range(24, 32)], 8)
    assert "truncated" in result.stderr


def test_following_is_refused_where_it_cannot_work(sluice):
    assert "psrfits files cannot be read while they grow" in sluice.refusal(pipeline(sluice, [fits(0)], follow=True))
    assert "needs 'follow: true'" in sluice.refusal(pipeline(sluice, [fil(0, 8)], follow_timeout="1s"))

"""Input that is damaged, blank or cut short must not pass for a search that found nothing."""

import numpy as np
import pytest
from package import api
from recordings import FRAMES, flip_byte, read_records
from support import EVERY_FRAME, times
from telescope_files import guppi_block, vdif_frame
from tuning import Tuned


@pytest.mark.parametrize("where", ["samples", "headers"])
@pytest.mark.parametrize(("damaged", "status"), [(slice(1, 3), 0), (slice(1, None), 2)], ids=["some", "most"])
def test_a_recording_that_is_mostly_damaged_fails_after_the_rest(sluice, where, damaged, status):
    pipeline = {"source": sluice.source(np.ones((8, 2**17), np.float32)), "stages": [EVERY_FRAME]}
    sluice.run(pipeline, "--record", "a.rec")
    path = sluice.folder / "a.rec"
    for record in read_records(path, FRAMES)[damaged]:
        flip_byte(path, record.offset + (200 if where == "samples" else 20))
    frames = sorted(set(range(8)) - set(range(8)[damaged]))
    for result in (sluice("replay", path, status=status), sluice.run(pipeline, "--input", path, status=status)):
        assert times(result.candidates) == frames
        assert ("most of the file is damaged" in result.stderr) == (status == 2)
    sluice("convert", path, "a.npy", status=status)
    assert len(np.load(sluice.folder / "a.npy")) == len(frames)


CODES = np.ones((16, 4), np.uint8)
PARTS = {
    "vdif": [vdif_frame(CODES, 8, number, khz=8) for number in range(8)],
    "guppi": [guppi_block(np.ones((16, 2, 3, 2), np.int8), PKTIDX=4 * number) for number in range(8)],
}


@pytest.mark.parametrize("kind", PARTS)
@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
@pytest.mark.parametrize(("kept", "status"), [(6, 0), (2, 2)])
def test_a_file_that_is_mostly_overwritten_fails_after_the_rest(sluice, kind, filler, kept, status):
    parts = PARTS[kind]
    sluice.write("a", b"".join(parts[:kept]).ljust(len(parts) * len(parts[0]), filler))
    result = sluice("convert", "a", "a.npy", f"--set=format={kind}", status=status)
    assert ("a: most of the file is damaged" in result.stderr) == (status == 2)
    assert len(np.load(sluice.folder / "a.npy")) == 16 * kept


def test_the_files_after_one_that_is_mostly_damaged_are_searched(sluice):
    names = [sluice.write(name, np.ones(100, np.int8)) for name in ("a.npy", "b.npy")]
    sluice.write("a.npy", (sluice.folder / "a.npy").read_bytes() + bytes(101))
    result = sluice.run({"source": {"type": "file", "path": names}, "stages": [EVERY_FRAME]}, status=2)
    assert "a.npy: most of the file is damaged" in result.stderr
    assert times(result.candidates) == list(range(200))


def test_dead_vdif_threads_that_are_left_out_are_no_damage(sluice):
    frames = [vdif_frame(CODES, 8, n, thread, invalid=thread > 0, khz=8) for n in range(8) for thread in range(3)]
    assert len(sluice.convert(sluice.write("a.vdif", b"".join(frames)), "threads=[0]")[0]) == 8 * 16


@pytest.mark.parametrize("stages", [[EVERY_FRAME], [{"type": "window_sum", "size": {"time": 3}}, EVERY_FRAME]])
def test_a_run_of_nothing_but_nans_fails(sluice, stages):
    samples = np.full((100, 4), np.nan)
    result = sluice.run({"source": sluice.source(samples), "stages": stages}, "--block", 7, status=2)
    assert "every sample of the input is NaN" in result.stderr
    samples[50, 1] = 1
    assert sluice.run({"source": sluice.source(samples), "stages": stages}).report["nan_samples"] == 399


def test_find_peaks_finds_none_among_nans():
    assert len(api.find_peaks(np.full(9, np.nan))[0]) == 0


def test_blank_frames_are_no_live_time(sluice):
    samples = np.full((1000, 4), np.nan)
    samples[100:200, :3] = samples[700:800, :3] = 0
    samples[[150, 160, 750], 1] = 9
    pipeline = {"source": sluice.source(samples), "stages": [EVERY_FRAME]}
    tuned = Tuned(sluice, pipeline, "--vary", "hit.above=5", "--frame-rate", "1 kHz")
    assert tuned.column("rate_hz") == [pytest.approx(3 / 0.2)]


@pytest.mark.parametrize("block", [1, 7, 100])
def test_a_run_that_a_gap_or_the_end_cuts_short_is_marked(sluice, network, block):
    samples = np.zeros(60, np.int16)
    samples[10:13] = samples[27:36] = samples[45:48] = samples[58:] = 9
    address = network.address()
    source = {"type": "zmq", "bind": address, "dtype": "int16", "shape": []}
    process = sluice.start({"source": source, "stages": [{"type": "threshold", "above": 5}]}, "--block", block)
    sender = network.sender(address)
    sender.send(samples[:30], first=0)
    sender.send(samples[33:], first=33)
    sender.end()
    marks = {run["start"]: run.get("near_gap") for run in process.finish().candidates}
    assert marks == {10: None, 27: True, 33: True, 45: None, 58: True}


@pytest.mark.parametrize(("search", "dtype"), [("dedisperse", "f4"), ("drift_search", "f4"), ("chirp_search", "c8")])
def test_a_search_that_lacks_coordinates_names_the_key(sluice, search, dtype):
    source = sluice.source(np.ones((64, 8) if dtype == "f4" else 2**17, dtype))
    keys = {"dedisperse": {"dm_max": 10}, "drift_search": {"max_drift": 1}}.get(search, {})
    assert "the source's 'axes'" in sluice.refusal({"source": source, "stages": [{"type": search, **keys}]})

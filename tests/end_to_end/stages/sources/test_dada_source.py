"""PSRDADA rings, written by PSRDADA's own library and programs."""

import ctypes
import json
import os
import shutil
import signal

import numpy as np
import pytest
from dada_rings import Ring
from sockets import Live
from support import EVERY_FRAME, assert_same_array, times, wait_until
from telescope_files import dada

NOON = 60000.5
HIT = EVERY_FRAME | {"above": 100}
SERIES = {"NCHAN": 1, "NPOL": 1, "NDIM": 1}


def has_library():
    try:
        return bool(ctypes.CDLL("libpsrdada.so"))
    except OSError:
        return False


@pytest.fixture
def make_ring():
    if not (has_library() and shutil.which("dada_db")):
        pytest.skip("PSRDADA is not installed")
    rings = []

    def make(**sizes):
        rings.append(Ring(**sizes))
        return rings[-1]

    yield make
    for ring in rings:
        ring.destroy()


@pytest.fixture
def ring(make_ring):
    return make_ring()


def pulses(frames, *hits):
    samples = np.zeros(frames, np.int8)
    samples[list(hits)] = 120
    return samples


def search(source, stages=(HIT,), **sections):
    return {"source": source, "stages": stages, **sections}


@pytest.mark.parametrize(
    ("dtype", "shape", "keys"),
    [
        (np.int8, (), SERIES),
        (np.int8, (2, 5, 2), {"NPOL": 2, "NCHAN": 5, "NDIM": 2, "ORDER": "TPF"}),
        (np.int16, (7, 2, 2), {"NPOL": 2, "NCHAN": 7, "NDIM": 2, "NBIT": 16, "ORDER": "TFP"}),
        (np.int8, (3, 2, 2), {"NPOL": 2, "NCHAN": 3, "NDIM": 2, "ORDER": "FTP", "RESOLUTION": 1200}),
        (np.uint8, (96,), {"NCHAN": 96, "STATE": "Intensity", "FREQ": 1400, "BW": -96}),
        (np.float32, (1500,), {"NCHAN": 1500, "NBIT": 32, "STATE": "Intensity", "FREQ": 1400, "BW": 300}),
    ],
)
def test_a_ring_gives_what_its_file_does(sluice, ring, device, dtype, shape, keys):
    """Frames straddle the buffers, and may be longer than one."""
    samples = np.random.default_rng(1).normal(128 * (dtype == np.uint8), 12, (3000, *shape)).astype(dtype)
    name = sluice.write("a.dada", dada(samples, OBS_OFFSET=0, **keys))
    stages = [{"type": "intensity"}] * (keys.get("NDIM") == 2) + [{"type": "max_find", "count": 1}]
    expected = sluice.run(search({"type": "file", "path": name}, stages))
    process = sluice.start(search(ring.source(observations=1), stages, run={"block": 100}), device=device)
    sluice.spawn("-k", ring.key, "-s", "-f", name, program="dada_diskdb").finish()
    result = process.finish()
    assert (len(result.candidates), result.report["frames"]["dropped"]) == (3000, 0)
    assert result.stdout == expected.stdout


def test_each_observation_has_its_own_date_and_place(sluice, ring):
    pipeline = search(ring.source(observations=3), run={"annotate": True})
    process = sluice.start(pipeline, "--record", "night.rec")
    ring.observe(pulses(4096, 10), SOURCE="B0531+21", RA="05:34:30", DEC="+22:00:00", **SERIES)
    ring.observe(pulses(30_001, 0, 30_000), UTC_START="2023-02-25-18:00:00", SOURCE="Vela", **SERIES)
    ring.observe(pulses(5, 4), UTC_START=None, **SERIES)
    result = process.finish()
    assert [
        (hit.get("restarts"), hit["index"]["time"], hit.get("utc"), hit.get("source_name"), hit.get("ra"))
        for hit in result.candidates
    ] == [
        (None, 10, "2023-02-25T12:00:00.010000Z", "B0531+21", 83.625),
        (1, 0, "2023-02-25T18:00:00.000000Z", "Vela", None),
        (1, 30_000, "2023-02-25T18:00:30.000000Z", "Vela", None),
        (2, 4, None, None, None),
    ]
    assert result.candidates[1]["mjd"] == NOON + 0.25
    assert result.report["frames"]["processed"] == 4096 + 30_001 + 5
    assert sluice("replay", "night.rec").stdout == result.stdout
    assert sluice.run(pipeline, "--input", "night.rec").stdout == result.stdout


def test_a_header_with_no_data_does_not_date_the_next_observation(sluice, ring):
    process = sluice.start(search(ring.source(observations=1)))
    ring.observe(pulses(0), **SERIES)
    ring.begin(UTC_START="2023-02-26-12:00:00", **SERIES)
    ring.write(pulses(5000, 0))
    process.wait_for_lines(1)
    ring.end()
    result = process.finish()
    assert ([hit["mjd"] for hit in result.candidates], "came with no data" in result.stderr) == ([NOON + 1], True)


def test_dumps_have_their_observations_headers(sluice, ring):
    sinks = [{"type": "dump", "folder": "dumps", "before": 2, "after": 2}]
    process = sluice.start(search(ring.source(observations=2), sinks=sinks))
    ring.observe(pulses(100), SOURCE="first", **SERIES)
    ring.observe(pulses(100, 50), SOURCE="second", UTC_START="2023-02-26-12:00:00", **SERIES)
    process.finish()
    [path] = (sluice.folder / "dumps").glob("*.dada")
    header = dict(line.split() for line in path.read_bytes().split(b"\0")[0].decode().splitlines())
    assert (header["SOURCE"], header["UTC_START"]) == ("second", "2023-02-26-12:00:00")
    assert int(header["PICOSECONDS"]) == pytest.approx(48e9, abs=1000)
    assert_same_array(sluice.read(path).ravel(), pulses(5, 2))


def test_a_stopped_run_leaves_the_rest_to_the_next(sluice, ring):
    samples = pulses(5 * 4096, 100, 9000, 20_000)
    first = sluice.start(search(ring.source()))
    ring.begin(**SERIES)
    ring.write(samples[:8200])
    first.wait_for_lines(1)
    wait_until(lambda: ring.full_buffers() == 0, "the buffers to be read")
    first.popen.send_signal(signal.SIGTERM)
    assert times(first.finish().candidates) == [100]
    ring.write(samples[8200:])
    ring.end()
    second = sluice.run(search(ring.source(observations=1)))
    assert times(second.candidates) == [9000, 20_000]
    assert second.candidates[0]["mjd"] == pytest.approx(NOON + 9 / 86400, abs=1e-11)


def test_an_observation_of_another_shape_stays_for_a_new_run(sluice, ring):
    ring.observe(pulses(10, 1), **SERIES)
    ring.observe(pulses(10, 2), **SERIES | {"TSAMP": 500})
    first = sluice.run(search(ring.source()), status=2)
    assert times(first.candidates) == [1]
    assert "every 0.0005 s" in first.stderr
    assert times(sluice.run(search(ring.source(observations=1))).candidates) == [2]


def test_two_readers_each_get_everything(sluice, make_ring):
    ring = make_ring(readers=2)
    readers = [sluice.start(search(ring.source(observations=1))) for _ in range(2)]
    name = sluice.write("a.dada", dada(pulses(100_000, 5, 99_999), OBS_OFFSET=0, **SERIES))
    sluice.spawn("-k", ring.key, "-s", "-f", name, program="dada_diskdb").finish()
    assert [times(reader.finish().candidates) for reader in readers] == [[5, 99_999]] * 2


def test_a_header_file_lets_a_run_start_before_the_writer(sluice, network, ring):
    header = sluice.write("header.txt", "HDR_SIZE 4096\nNBIT 8\nTSAMP 1000\nUTC_START 2001-01-01-00:00:00\n")
    live = Live(sluice, network, [HIT], ring.source(header=header), [{"type": "file", "path": "-"}])
    assert live.frames()["offered"] == 0
    assert "has all its 1 readers already" in sluice.refusal(search(ring.source(header=header)))
    ring.observe(pulses(10, 0), **SERIES)
    live.process.wait_for_lines(1)
    live.ask("stop")
    assert [hit["mjd"] for hit in live.process.finish().candidates] == [NOON]


def test_the_wait_for_a_first_header_is_told_and_can_be_ended(sluice, ring):
    process = sluice.start(search(ring.source()))
    process.wait_until(lambda: "waiting for its first header" in process.stderr, "the warning")
    process.popen.send_signal(signal.SIGTERM)
    process.finish(128 + signal.SIGTERM)


def test_a_ring_that_is_destroyed_in_an_observation_fails_the_run(sluice, ring):
    process = sluice.start(search(ring.source()))
    ring.begin(**SERIES)
    ring.write(pulses(5000, 7))
    process.wait_for_lines(1)
    wait_until(lambda: ring.full_buffers() == 0, "the buffer to be read")
    ring.destroy()
    result = process.finish(2)
    assert (times(result.candidates), "was destroyed" in result.stderr) == ([7], True)


def test_a_bad_header_is_refused(sluice, ring):
    ring.observe(pulses(10), NBIT=3)
    assert "NBIT" in sluice.refusal(search(ring.source()))


def test_a_key_with_no_ring_is_refused(sluice, ring):
    ring.destroy()
    assert f"`dada_db -k {ring.key}` makes one" in sluice.refusal(search(ring.source()))


@pytest.mark.parametrize("key", ["ring", "0", "123456789", "ffffffff"])
def test_bad_keys_are_refused(sluice, key):
    assert "up to 8 hexadecimal digits" in sluice.refusal(search({"type": "dada", "key": key}))


def test_a_library_that_cannot_be_loaded_is_named(sluice):
    sluice.write("libpsrdada.so", "")
    environment = os.environ | {"LD_LIBRARY_PATH": str(sluice.folder)}
    result = sluice.run(json.dumps(search({"type": "dada"})), status=2, env=environment)
    assert "cannot load PSRDADA's library" in result.stderr

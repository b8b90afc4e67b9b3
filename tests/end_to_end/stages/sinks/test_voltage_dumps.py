"""Dumps in the instrument's own format, as baseband reads them, and dumps that are asked for by time and DM."""

import json

import numpy as np
import pytest
from dump_files import dumps, pipeline
from sockets import Live
from support import EVERY_FRAME, assert_same_array
from telescope_files import dada, guppi_block, vdif_frame

baseband = pytest.importorskip("baseband")
recorded = pytest.importorskip("baseband.data")
u = pytest.importorskip("astropy.units")

STRONGEST = [{"type": "intensity"}, {"type": "max_find", "span": "all"}]
SAMPLES = {
    "dada": recorded.SAMPLE_DADA,
    "guppi": recorded.SAMPLE_PUPPI,
    "vdif": recorded.SAMPLE_VDIF,
}


def dump_of(sluice, path, source=(), **keys):
    sluice.run(pipeline({"type": "file", "path": path, **dict(source)}, STRONGEST, **keys))
    [dump] = dumps(sluice)
    return dump, slice(dump["first"], dump["first"] + dump["frames"])


@pytest.mark.parametrize("ending", SAMPLES)
def test_baseband_reads_the_same_samples_at_the_same_times(sluice, ending):
    dump, frames = dump_of(sluice, SAMPLES[ending], before=100, after=100)
    assert (dump["path"].suffix, dump["frames"] >= 101) == (f".{ending}", True)
    with baseband.open(SAMPLES[ending], format=ending) as whole, baseband.open(dump["path"], format=ending) as part:
        whole.seek(frames.start)
        assert abs(part.start_time - whole.time) < 2 * u.ns
        assert u.isclose(part.sample_rate, whole.sample_rate, rtol=1e-12)
        assert_same_array(part.read(), whole.read(dump["frames"]))


def codes(bits, *shape):
    return np.random.default_rng(bits).integers(0, 2**bits, shape).astype(np.uint8)


def vdif(bits, channels, is_complex):
    """Two threads, across the end of a second, at a rate that no header can hold."""
    samples = codes(bits, 6, 2, 64, channels, *[2] * is_complex)
    return b"".join(
        vdif_frame(packet, bits, (4 + number) % 7, thread, 100 + (4 + number) // 7)
        for number, packets in enumerate(samples)
        for thread, packet in zip((3, 8), packets, strict=True)
    )


def guppi(bits, **keys):
    blocks = codes(bits, 3, 32, 2, 6, 2).view(np.int8)
    return b"".join(guppi_block(block, NBITS=bits, PKTIDX=8 * number, **keys) for number, block in enumerate(blocks))


FILES = {
    **{f"{bits}-bit.vdif": vdif(bits, 4, is_complex=bits > 2) for bits in (1, 2, 4, 8)},
    "padded.vdif": vdif(1, 1, is_complex=False),
    **{f"{bits}-bit.guppi": guppi(bits) for bits in (2, 4, 8)},
    "antennas.guppi": guppi(8, NANTS=2, PKTFMT="SIMPLE"),
    "16-bit.dada": dada(codes(8, 50, 3, 2, 4), NBIT=16, NDIM=2, NPOL=2, NCHAN=3, ORDER="TFP", FREQ=600, BW=-30),
}


@pytest.mark.parametrize("name", FILES)
def test_a_dump_is_searched_as_its_source_was(sluice, name):
    keys = {"sample_rate": 7 * 64} if name.endswith("vdif") else {}
    dump, frames = dump_of(sluice, sluice.write(name, FILES[name]), keys)
    assert dump["path"].suffix == name[name.index(".") :]
    whole = sluice.read(name, *(f"{key}={value}" for key, value in keys.items()))
    assert_same_array(sluice.read(dump["path"]), whole[frames])
    [found] = sluice.run({"source": {"type": "file", "path": dump["path"]}, "stages": STRONGEST}).candidates
    [burst] = dump["candidates"]
    assert (found["index"], found["value"]) == (burst["index"], burst["value"])
    assert (found["coord"], found["mjd"]) == (pytest.approx(burst["coord"]), pytest.approx(burst["mjd"], abs=1e-11))


@pytest.mark.parametrize(("ending", "words"), [("dada", "voltages"), ("vdif", "a VDIF source"), ("guppi", "a GUPPI")])
def test_a_format_that_cannot_hold_the_stream_is_refused(sluice, ending, words):
    assert words in sluice.refusal(pipeline({"type": "simulate"}, format=ending))


class TestRequestsByTime:
    @pytest.fixture
    def live(self, sluice, network):
        """Milliseconds from noon, in a band from 1000 to 2000 MHz, which DM 100 takes 311.16 ms to cross."""
        axes = [{"name": "time", "step": 1, "unit": "ms"}, {"name": "freq", "start": 1750, "step": -500, "unit": "MHz"}]
        source = {"shape": [2], "axes": axes, "start_mjd": 60000.5}
        sinks = [{"type": "dump", "folder": "dumps", "on": "none", "history": 3000}]
        live = Live(sluice, network, [EVERY_FRAME], source, sinks)
        live.process_all(np.zeros((2000, 2)))
        return live

    @pytest.mark.parametrize(
        ("options", "first", "last"),
        [
            (["--time=2023-02-25T12:00:01.0005"], 900, 1100),
            (["--time=2023-02-25T12:00:01.0005Z", "--dm=100", "--margin=10ms"], 990, 1321),
            ([f"--time={60000.5 + 1.0005 / 86400:.12f}", "--dm=100", "--freq=1000", "--margin=0"], 689, 1000),
        ],
    )
    def test_the_dump_holds_the_sweep(self, sluice, live, options, first, last):
        [file] = json.loads(sluice("control", live.address, "dump", *options).stdout)["files"]
        assert (file["first"], file["first"] + file["frames"] - 1) == (first, last)

    def test_it_waits_for_a_sweep_that_is_under_way(self, sluice, live):
        request = sluice.spawn("control", live.address, "dump", "--time=2023-02-25T12:00:01.9005", "--dm=1000")
        live.process.wait_until(lambda: live.ask("get")["status"]["sinks"][0]["requests"] == 1, "the request")
        live.process_all(np.zeros((2500, 2)))
        live.process_all(np.zeros((1500, 2)))
        answer = json.loads(request.finish().stdout)
        assert answer["files"][-1]["first"] + answer["files"][-1]["frames"] == 5113

    def test_mistakes(self, sluice, live):
        for options, words in [
            (["--time=noon"], "neither an MJD nor a UTC time"),
            (["--time=2023-02-25T11:00:00"], "the stream began later"),
            (["--time=2023-02-26T12:00:00"], "nothing was dumped"),
            (["--dm=100"], "need --time"),
            (["--time=60000.5", "--dm=-1"], "0 or more"),
            (["--time=60000.5", "--frames=5"], "not both"),
        ]:
            assert words in sluice("control", live.address, "dump", *options, status=2).stderr
        assert dumps(sluice) == []

"""What other programs read: the `heimdall` and `turboseti` sinks, and dumped filterbanks."""

import numpy as np
import pytest
from scipy import stats
from support import PIPELINES, assert_same_array
from telescope_files import sigproc

TIME = {"name": "time", "step": 500, "unit": "ms"}
DM = {"name": "dm", "values": [0, 12.5, 40]}
FREQ = {"name": "freq", "start": 8.4, "step": -2e-9, "unit": "GHz"}
DRIFT = {"name": "drift", "start": -1, "step": 0.25, "unit": "Hz/s"}
HITS = {"name": "hits", "type": "max_find", "above": 5}


def into(sink, source, *stages):
    return {"source": source, "stages": list(stages), "sinks": [{"type": sink, "path": "out.txt"}]}


def written(sluice, pipeline, *options):
    report = sluice.run(pipeline, *options).report
    lines = (sluice.folder / "out.txt").read_text().splitlines()
    assert report["sinks"][0]["delivered"] == sum(not line.startswith("#") for line in lines)
    return lines


def read_dat(lines):
    """By line number, tab and last colon, as turboSETI's event finder does."""
    assert [line.startswith("#") for line in lines] == [True] * 9 + [False] * (len(lines) - 9)
    header = [field.split(":")[-1].strip() for number in (1, 3, 4, 5) for field in lines[number].strip().split("\t")]
    names = ["file", "source", "mjd", "ra", "dec", "dt", "df", "max_drift", "length"]
    return dict(zip(names, header, strict=True)), [[float(word) for word in line.split()] for line in lines[9:]]


def test_heimdall_columns_of_single_samples(sluice):
    trials = np.zeros((20, 3), np.float32)
    trials[4, 1], trials[11, 2] = 7.25, 30
    lines = written(sluice, into("heimdall", sluice.source(trials, axes=[TIME, DM]), HITS))
    assert lines == ["7.25\t4\t2\t0\t1\t12.5\t1\t4\t4\t", "30\t11\t5.5\t0\t2\t40\t1\t11\t11\t"]


def test_heimdall_columns_of_a_boxcar_and_of_its_cluster(sluice):
    trials = np.zeros((40, 3), np.float32)
    trials[10:16, 1] = 3
    search = [sluice.source(trials, axes=[TIME, DM]), {"type": "boxcar", "widths": [6]}]
    alone = written(sluice, into("heimdall", *search, HITS | {"above": 7}))
    value, *rest = alone[0].split()
    assert float(value) == pytest.approx(18 / 6**0.5, rel=1e-5)  # its last bits hold the width
    assert rest == ["13", "6.5", "3", "1", "12.5", "1", "10", "15"]
    clustered = written(sluice, into("heimdall", *search, HITS | {"publish": False}, {"type": "cluster"}))
    assert [line.split() for line in clustered] == [[*alone[0].split()[:6], "3", "12", "14"]]


def test_heimdall_counts_the_samples_of_the_file(sluice):
    trials = np.zeros((80, 3), np.float32)
    trials[24:40, 1] = 3
    stages = [{"type": "integrate", "length": 4}, {"type": "boxcar", "widths": [4]}, HITS | {"above": 20}]
    (line,) = written(sluice, into("heimdall", sluice.source(trials, axes=[TIME, DM]), *stages))
    assert line.split()[1:] == ["32", "16", "4", "1", "12.5", "1", "24", "39"]


@pytest.mark.parametrize("bits", [8, 4])
def test_a_dumped_filterbank_has_no_key_that_other_programs_reject(sluice, bits):
    samples = np.int8([[-8, 7, -1, 0]])
    name = sluice.write("a.fil", sigproc(samples, nbits=bits, nfpc=4, refdm=10.0))
    source = {"type": "file", "path": name, "signed": True}
    sluice.run({"source": source, "stages": [HITS], "sinks": [{"type": "dump", "folder": "dumps"}]})
    (dump,) = sluice.folder.glob("dumps/*.fil")
    header, stored = dump.read_bytes().split(b"HEADER_END")
    assert [key for key in (b"signed", b"nfpc", b"refdm") if key in header] == []
    assert stored == samples.astype("<f4").tobytes()
    assert_same_array(sluice.read(dump), samples.astype("f4"))
    assert sluice.info(dump)["nfpc"] == "4"


def test_turboseti_file_of_voyager(sluice, telescope_data):
    pipeline = (PIPELINES / "drift.yaml").read_text() + "sinks: [{type: turboseti, path: out.txt}]\n"
    header, hits = read_dat(written(sluice, pipeline, "--input", telescope_data / "gbt_voyager1_carrier.fil"))
    assert (header["source"], header["ra"], header["dec"]) == ("Voyager1", "17h10m03.9840s", "+12d10m58.8000s")
    assert float(header["mjd"]) == pytest.approx(57650.782094907, abs=1e-8)
    ((_, drift, _, freq, _, _, first, last, *_),) = hits
    assert drift == pytest.approx(-0.378, abs=0.001)
    assert freq == first == pytest.approx(8419.297028, abs=1e-6)
    assert (last - first) * 1e6 == pytest.approx(drift * 15 * float(header["dt"]), abs=0.01)


def test_turboseti_header_and_columns(sluice):
    paths = np.zeros((6, 10, 7), np.int16)
    paths[0, 3, 6], paths[4, 8, 0] = 12, 40
    source = sluice.source(paths, axes=[TIME, FREQ, DRIFT], start_mjd=60000.25)
    header, hits = read_dat(written(sluice, into("turboseti", source, HITS)))
    assert (header["file"], header["source"], header["ra"]) == ("out.h5", "unknown", "0h00m00s")
    assert [float(header[key]) for key in ("mjd", "dt", "df", "max_drift", "length")] == [60000.25, 0.5, -2, 1, 3]
    first, second = 8400 - 6e-6, 8400 - 16e-6
    # turboSETI's sigma is the deviation of the middle nine tenths of the noise.
    trimmed = round(1 / stats.truncnorm.std(*stats.norm.ppf([0.05, 0.95])), 3)
    expected = [
        [1, 0.5, 12 * trimmed, first, first, 3, first, first, 0, 0, 0, 1],
        [2, -1, 40 * trimmed, second + 2e-6, second + 2e-6, 8, second, second, 0, 0, 0, 1],
    ]
    np.testing.assert_allclose(hits, expected, rtol=0, atol=1e-9)
    assert read_dat(written(sluice, into("turboseti", source, HITS | {"above": 99}))) == (header, [])


@pytest.mark.parametrize(
    ("sink", "axes", "cause"),
    [
        ("heimdall", [TIME, FREQ, DRIFT], "they have no axis 'dm'"),
        ("heimdall", ["time", DM, DRIFT], "their axis 'time' has no coordinate in s"),
        ("heimdall", [TIME, "dm", DRIFT], "their axis 'dm' has no coordinate."),
        ("turboseti", [TIME, FREQ, DM], "they have no axis 'drift'"),
        ("turboseti", [TIME, FREQ | {"unit": "nm"}, DRIFT], "their axis 'freq' has no coordinate in MHz"),
    ],
)
def test_other_candidates_are_a_mistake(sluice, sink, axes, cause):
    source = sluice.source(np.zeros((2, 3, 3)), axes=axes)
    message = sluice("check", sluice.pipeline_file(into(sink, source, HITS)), status=2).stderr
    assert f"{sink} cannot write the candidates of 'hits': {cause}" in message
    sluice("check", sluice.pipeline_file(into(sink, source, HITS | {"publish": False})))

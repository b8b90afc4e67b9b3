"""What `sluice init` writes for each kind of file must run, and find the signal that is planted in it."""

import re

import numpy as np
import pytest
from chirp_reference import USUAL
from scan_reference import write_study
from support import PIPELINES, times, wavedump_bytes
from telescope_files import dada, sigproc
from work_units import quantise, work_unit


def noise(shape, mean=0.0, sigma=1.0):
    return np.random.default_rng(5).normal(mean, sigma, shape)


def found_in(sluice, name, *settings, asks=""):
    written = sluice("init", name, *(f"--set={setting}" for setting in settings))
    assert asks in written.stderr if asks else written.stderr == ""
    assert written.stdout[:2] == "# "
    return sluice("run", sluice.write("elsewhere/start.yaml", written.stdout), "--device=cpu").candidates


def places(candidates):
    return [tuple(candidate["index"].values()) for candidate in candidates]


@pytest.mark.parametrize(("dtype", "mean", "sigma"), [("uint16", 100, 3), ("float32", 0, 1e-6), ("uint8", 0, 0)])
def test_images(sluice, dtype, mean, sigma):
    images = noise((50, 32, 24), mean, sigma)
    images[7, 8:13, 3:8] += 5 * sigma or 1
    assert places(found_in(sluice, sluice.write("images.npy", images.astype(dtype)))) == [(7, 10, 5)]


def test_images_keep_the_axes_that_were_typed(sluice):
    images = noise((20, 2, 8, 2))
    images[3, 1, 4:7] += 9
    (hit,) = found_in(sluice, sluice.write("images.npy", images), "axes=[time, layer, 'eta: fine', phi]")
    assert hit["index"] == {"time": 3, "layer": 1, "eta: fine": 5, "phi": 1}


@pytest.mark.parametrize("sign", [1, -1])
def test_waveforms_of_either_polarity(sluice, sign):
    records = noise((200, 400), 8000, 2)
    records[[11, 90], 100:160] += sign * 300 * np.exp(-np.arange(60) / 10)
    records = records.round().astype("uint16")
    questions = {sluice.write("wave0.dat", wavedump_bytes(records)): "", sluice.write("a.npy", records): "a record?"}
    for name, asks in questions.items():
        assert [c["index"] for c in found_in(sluice, name, asks=asks)] == [{"time": t, "sample": 100} for t in (11, 90)]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("onset", "wander"), [(40, 500), (900, 500), (300, 0)])
def test_records_of_long_pulses_get_a_baseline_each(sluice, sign, onset, wander):
    records = noise((100, 2000), 0, 5) + noise((100, 1), 30000, wander)
    records[:, onset:] += sign * np.geomspace(150, 20000, 100)[:, None] * np.exp(-np.arange(2000 - onset) / 3000)
    found = found_in(sluice, sluice.write("germanium.npy", records.astype("uint16")), "axes=[time, sample]")
    assert [(c["index"]["time"], c["start"]) for c in found] == [(record, onset) for record in range(100)]


def test_a_background_with_a_long_tail_gets_its_level_from_that(sluice):
    towers = np.random.default_rng(3).pareto(3, (400, 40, 32)).astype("float32")
    assert 3 <= len(found_in(sluice, sluice.write("pileup.npy", towers))) <= 5


def test_it_asks_whether_long_thin_images_are_records(sluice):
    name = sluice.write("boards.npy", noise((20, 4, 500)))
    assert found_in(sluice, name, asks="axes=[time, channel, sample]") == []
    assert found_in(sluice, name, "axes=[time, channel, sample]") == []


def test_each_channel_gets_its_own_level(sluice):
    series = noise((5000, 3)) * [1, 50, 2] + [0, 1000, -40]
    series[[10, 20, 30], [0, 1, 2]] += [12, 600, 24]
    series[40] = np.nan
    assert places(found_in(sluice, sluice.write("channels.npy", series))) == [(10, 0), (20, 1), (30, 2)]


@pytest.mark.parametrize(("mean", "sigma"), [(0, 1e-21), (1e9, 0.01)])
def test_a_level_has_the_digits_that_it_needs(sluice, mean, sigma):
    series = noise(20000, mean, sigma)
    series[1234] = mean + 7 * sigma
    assert times(found_in(sluice, sluice.write("series.npy", series))) == [1234]


def test_noise_of_under_one_count_does_not_fire(sluice):
    series = noise(20000, 50, 0.4).round().astype("int16")
    series[77] += 9
    assert times(found_in(sluice, sluice.write("series.npy", series))) == [77]


def test_the_keys_of_raw_files_and_tables_are_kept(sluice):
    series = noise(3000, 0, 10).astype("int16")
    series[99] = 200
    raw = sluice.write("a ${odd}, name: #1.raw", series.tobytes())
    assert times(found_in(sluice, raw, "dtype=int16", "shape=[]")) == [99]
    table = sluice.write("table.csv", "when,counts\n" + "".join(f"{t},{v}\n" for t, v in enumerate(series)))
    assert times(found_in(sluice, table, "columns=counts")) == [99]


def test_a_dedispersed_series(sluice):
    series = noise((30000, 1)).astype("float32")
    series[12000:12016] += 4
    (pulse,) = found_in(sluice, sluice.write("dm50.tim", sigproc(series, data_type=2)))
    assert (pulse["index"]["time"], pulse["width"]) == (pytest.approx(12008, abs=2), 16)


def test_a_filterbank_with_a_burst(sluice):
    spectra, mhz = noise((6000, 64), 100, 10), 1500 - 2.0 * np.arange(64)
    starts = 2000 + np.round(4148.8e3 * 300 * (mhz**-2 - 1500.0**-2)).astype(int)
    spectra[starts + np.arange(4)[:, None], np.arange(64)] += 15
    (burst,) = found_in(sluice, sluice.write("beam.fil", sigproc(spectra.astype("uint8"))))
    assert (burst["coord"]["time"], burst["coord"]["dm"]) == (pytest.approx(2, abs=0.01), pytest.approx(300, abs=20))


def test_fine_spectra_with_a_drifting_carrier(sluice):
    spectra = noise((16, 4096), 100, 10).astype("float32")
    spectra[np.arange(16), 2000 + np.arange(16)] += 80
    (carrier,) = found_in(sluice, sluice.write("fine.fil", sigproc(spectra, tsamp=18.0, foff=-3e-6)))
    assert (carrier["stage"], carrier["index"]["freq"]) == ("carrier", 2000)


def test_slow_spectra_with_a_line(sluice):
    spectra = noise((32, 1024), 100, 10).astype("float32")
    spectra[:, 300] += 40
    (line,) = found_in(sluice, sluice.write("slow.fil", sigproc(spectra, tsamp=1.0, foff=-0.01)))
    assert line["index"]["freq"] == 300


def test_voltages_with_a_tone(sluice):
    tone = 4 * np.exp(2j * np.pi * 100 / 1024 * np.arange(2**16))
    parts = (noise((2**16, 2), 0, 20) + np.stack([tone.real, tone.imag], 1)).astype("int8")
    (line,) = found_in(sluice, sluice.write("a.dada", dada(parts, NDIM=2, NPOL=1, NCHAN=1, TSAMP=1, FREQ=1400, BW=1)))
    assert line["coord"]["freq"] == pytest.approx(1400 + 100 / 1024)


def test_a_work_unit_with_a_tone(sluice):
    samples = noise((2**14, 2)) @ [1, 1j] + 0.15 * np.exp(2j * np.pi * np.arange(2**14) / 16)
    settings = USUAL | {"nsamples": 2**14, "chirp_limit": [0.1, 0.1], "bsmooth_chunk_size": 2**14}
    found = found_in(sluice, sluice.write("unit.wu", work_unit(quantise(samples, 2), settings)))
    spike = max((signal for signal in found if signal["kind"] == "spike"), key=lambda signal: signal["value"])
    assert abs(spike["freq"] - USUAL["base"]) == pytest.approx(USUAL["sample_rate"] / 16, abs=1)


def test_a_satscan_study(sluice):
    found = found_in(sluice, write_study(sluice))
    assert found == sluice("run", "scan", "--input=study.prm", "--device=cpu").candidates
    assert found[0]["observed"] == 6


def test_a_plugins_file(sluice):
    written = sluice("init", PIPELINES / "milkyway/example.lua", "--plugin=milkyway").stdout
    assert sluice.run(written).stdout == sluice("run", "milkyway", "--device=cpu").stdout != ""


def test_a_pipe(sluice):
    series = noise(3000, 0, 10).astype("int16")
    series[99] = 200
    written = sluice("init", "-", "--set=dtype=int16", "--set=shape=[]", stdin=series.tobytes()).stdout
    assert times(sluice.run(written, stdin=series.tobytes()).candidates) == [99]


def test_it_never_overwrites_and_leaves_nothing_when_refused(sluice):
    name = sluice.write("series.npy", noise(100))
    assert "wrote mine.yaml" in sluice("init", name, "--output=mine.yaml").stderr
    assert (sluice.folder / "mine.yaml").read_text() == sluice("init", name).stdout
    for existing in ("mine.yaml", name):
        before = (sluice.folder / existing).read_bytes()
        assert "exists" in sluice("init", name, "--output", existing, status=2).stderr
        assert (sluice.folder / existing).read_bytes() == before
    blank = sluice.write("blank.npy", np.full(9, np.nan))
    assert "no samples to take a level from" in sluice("init", blank, "--output=new.yaml", status=2).stderr
    assert not (sluice.folder / "new.yaml").exists()


@pytest.mark.parametrize("header", ["", "time,a,b\n", "t,,v\n", 't,"V, a",b\n'])
def test_a_column_of_times_is_no_channel(sluice, header):
    table = np.column_stack([np.arange(500) ** 4, noise((500, 2))])
    table[[10, 20], [1, 2]] += 12
    text = header + "".join(",".join(map(str, row)) + "\n" for row in table.tolist())
    assert places(found_in(sluice, sluice.write("table.csv", text))) == [(10, 0), (20, 1)]


def test_a_header_that_could_be_a_spoilt_row_is_pointed_out(sluice):
    rows = np.column_stack([np.arange(500) ** 4, noise((500, 2))]).tolist()
    table = sluice.write("table.csv", "time,0,1\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    written = sluice("init", table)
    assert "'time' is not a number, so the line is no sample" in written.stderr
    assert re.search(r"columns: \[.?0.?, .?1.?\]", written.stdout)


def test_a_name_in_a_file_cannot_become_a_key(sluice):
    source = {"type": "simulate", "frames": 50, "shape": [4], "axes": ["time", "x\n  start_mjd: 12345\n  #\x1b[31m"]}
    sluice.run({"source": source, "stages": [{"type": "max_find"}]}, "--record=a.rec", "--output=/dev/null")
    text = sluice("init", "a.rec").stdout
    assert "\n  start_mjd" not in text
    assert "\x1b" not in text + sluice("info", "a.rec").stdout

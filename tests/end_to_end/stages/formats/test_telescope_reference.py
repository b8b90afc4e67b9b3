"""Recorded files, against the values that each field's own readers give."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

FILES = [
    "askap_frb180417_8bit.fil",
    "askap_frb180417_16bit.fil",
    "parkes_crab_1bit.fil",
    "parkes_crab_2bit.fil",
    "parkes_crab_4bit.fil",
    "parkes_crab_8bit.fil",
    "gbt_j1807-0847.tim",
    "gbt_sgrb2_32bit.fil",
    "gbt_voyager1_carrier.fil",
    "gbt_voyager1_carrier.h5",
    "askap_frb180417_8bit.fits",
    "parkes_crab_4bit.sf",
    "effelsberg_complex8.dada",
    "effelsberg_real8.dada",
    "arecibo_puppi.raw",
    "gbt_directio_header_only.raw",
    "evn_2bit.vdif",
    "aro_chime_4bit.vdif",
    "H-H1_LOSC_4_V2-1126259446-32.hdf5",
    "L-L1_LOSC_4_V2-1126259446-32.hdf5",
    "nbiot_uplink.sigmf-data",
]
WARNINGS = {
    "arecibo_puppi.raw": "frequencies are doubtful",
    "aro_chime_4bit.vdif": "set 'sample_rate'",
}


@pytest.fixture(scope="module")
def expected(telescope_data):
    return json.loads((telescope_data / "expected.json").read_text())["files"]


def assert_decoded(samples, truth):
    assert np.squeeze(samples).shape == tuple(length for length in truth["shape"] if length > 1)
    flat = samples.ravel().astype(np.complex128)
    weighted = flat * (np.arange(flat.size) % 251 + 1)
    for key, value in {"first": flat[:8], "last": flat[-4:], "sum": flat.sum(), "weighted_sum": weighted.sum()}.items():
        wanted = np.array(truth[key]) @ [1, 1j] if truth["dtype"] == "complex64" else truth[key]
        np.testing.assert_allclose(value, wanted, rtol=1e-12, err_msg=key)


@pytest.mark.parametrize("name", FILES)
def test_a_recorded_file_decodes_to_its_known_values(sluice, telescope_data, expected, name):
    if name.endswith(".h5") and not list(Path("/usr/lib").glob("*/hdf5/serial/plugins/libh5bshuf.so")):
        pytest.skip("the bitshuffle filter is not installed")
    if "header_only" in name:
        assert "most of the file is damaged" in sluice("convert", telescope_data / name, "none.npy", status=2).stderr
        return
    samples, warnings = sluice.convert(telescope_data / name)
    assert bool(warnings) == (name in WARNINGS)
    assert WARNINGS.get(name, "") in warnings
    assert_decoded(samples, expected[name].get("decoded_scaled", expected[name]["decoded"]))


def test_no_recorded_file_is_left_out(expected):
    assert set(FILES) == set(expected)


@pytest.mark.parametrize("name", ["askap_frb180417_8bit.fits", "parkes_crab_4bit.sf"])
def test_unscaled_psrfits_gives_the_stored_codes(sluice, telescope_data, expected, name):
    samples = sluice.read(telescope_data / name, "scaled=false")
    assert samples.dtype == np.uint8
    assert_decoded(samples, expected[name]["decoded"])


@pytest.mark.parametrize(
    ("name", "utc", "hertz"),
    [
        ("effelsberg_complex8.dada", None, None),
        ("effelsberg_real8.dada", None, None),
        ("arecibo_puppi.raw", None, None),
        ("evn_2bit.vdif", None, None),
        ("aro_chime_4bit.vdif", None, None),
        ("parkes_crab_4bit.sf", "2019-03-01T07:55:43.3605", 1953.125),
        ("H-H1_LOSC_4_V2-1126259446-32.hdf5", "2015-09-14T09:50:29", 4096),
        ("nbiot_uplink.sigmf-meta", "2025-11-15T17:34:32.232", 640000),
    ],
)
def test_a_recorded_file_has_its_known_start_and_rate(sluice, telescope_data, expected, name, utc, hertz):
    utc, hertz = utc or expected[name]["start_utc"], hertz or expected[name]["sample_rate_hz"]
    rows = sluice.info(telescope_data / name, *([f"sample_rate={hertz}"] if "chime" in name else []))
    nanoseconds = int((np.datetime64(utc, "ns") - np.datetime64("1858-11-17", "ns")).astype(np.int64))
    # The answer for the real-sampled file was worked out from MJD_START, which is rounded to 86 ns and 517 ns out.
    assert abs(Decimal(rows["start_mjd"]) * 86400 * 10**9 - nanoseconds) < (600 if "real8" in name else 2)
    assert float(rows["axis time"].split()[-2]) == pytest.approx(1 / hertz, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("gbt_j1807-0847.tim", {"refdm": "112.3802", "ra": "18:07:37.9999", "dec": "-08:47:43.7463"}),
        ("parkes_crab_4bit.sf", {"axis freq": "416, from 4028 in steps of -8 MHz", "pol_type": "AABBCRCI"}),
        ("effelsberg_real8.dada", {"axis channel": "1, from 1400 in steps of 400 MHz", "samples": "voltage"}),
        ("gbt_directio_header_only.raw", {"axis channel": "64, from 11375 in steps of 2.9296875 MHz"}),
        ("nbiot_uplink.sigmf-meta", {"centre_mhz": "832.344126", "sample type": "complex int16"}),
    ],
)
def test_a_recorded_file_has_its_known_labels(sluice, telescope_data, name, rows):
    assert sluice.info(telescope_data / name).items() >= rows.items()

"""Recorded files, against the values that each field's own readers give."""

import json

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
]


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
    samples, _ = sluice.convert(telescope_data / name)
    assert_decoded(samples, expected[name]["decoded"])

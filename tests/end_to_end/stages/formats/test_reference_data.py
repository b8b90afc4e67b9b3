"""Recorded and simulated detector data, against answers computed without Sluice."""

import json

import numpy as np
import pytest
from support import PIPELINES, of_stage, times


@pytest.fixture(scope="module")
def expected(detector_data):
    return json.loads((detector_data / "expected.json").read_text())


def by_frame(candidates, frames, describe):
    rows = [[] for _ in range(frames)]
    for candidate in candidates:
        rows[candidate["index"]["time"]].append(describe(candidate))
    return rows


def tower(candidate):
    return [candidate["index"]["eta"], candidate["index"]["phi"], candidate["value"]]


@pytest.mark.parametrize(
    "name", ["calo_cms_recorded.npz", "calo_dijet_pu40.npz", "calo_pileup_pu40.npz", "calo_small_40.npy"]
)
def test_calorimeter(sluice, detector_data, expected, device, name):
    truth = expected["calorimeter"][name]
    events = truth["shape"][0]
    pipeline = {
        "source": {
            "type": "file",
            "path": detector_data / name,
            "axes": ["time", "eta", {"name": "phi", "wrap": True}],
            "scale": {"factor": 0.25, "unit": "GeV"},
        },
        "stages": [
            {"name": "sums", "type": "window_sum", "size": {"eta": 5, "phi": 5}},
            {"name": "largest", "type": "max_find"},
            {"name": "over60", "type": "max_find", "input": "sums", "above": "60 GeV"},
            {"name": "local", "type": "local_max", "input": "sums", "above": "40 GeV"},
        ],
    }
    result = sluice.run(pipeline, device=device)
    candidates = result.candidates

    assert result.report["device"] == device
    assert by_frame(of_stage(candidates, "largest"), events, tower) == [
        [list(row)] for row in zip(truth["ieta"], truth["iphi"], truth["max_sum"], strict=True)
    ]
    assert len(of_stage(candidates, "over60")) == truth["events_passing"]["60"]
    local = by_frame(of_stage(candidates, "local"), events, tower)
    assert [len(row) for row in local] == truth["n_local_maxima_over_40gev"]
    if name in ("calo_cms_recorded.npz", "calo_small_40.npy"):
        assert local == truth["local_maxima_over_40gev"]


@pytest.mark.parametrize(
    "name", ["wavedump_sipm_wave0.dat", "wavedump_coincidence_wave0.dat", "wavedump_coincidence_wave1.dat"]
)
def test_digitizer_records(sluice, detector_data, expected, device, name):
    truth = expected["waveforms"][name]
    records, levels = truth["records"], truth["discriminator"]
    # The reference's levels are inclusive.
    discriminator = {"type": "threshold", "input": "source", "above": levels["on"] - 1}
    stages = [
        {"name": "pulse", **discriminator, "release": levels["off"] - 1},
        {"name": "bare", **discriminator},
        {"name": "peak", "type": "peaks", "input": "source", **truth["find_peaks"]},
        {"name": "high", "type": "peaks", "input": "source", "height": truth["find_peaks"]["height"]},
    ]
    result = sluice.run({"stages": stages}, "--input", detector_data / name, device=device)
    candidates = result.candidates

    pulses, peaks = of_stage(candidates, "pulse"), of_stage(candidates, "peak")
    assert by_frame(pulses, records, lambda c: [c["start"], c["start"] + c["width"]]) == levels["pulses"]
    assert by_frame(peaks, records, lambda c: c["index"]["sample"]) == truth["peaks"]
    assert by_frame(peaks, records, lambda c: c["value"]) == truth["peak_values"]
    assert len(of_stage(candidates, "bare")) == levels["n_pulses_without_hysteresis"]
    assert len(of_stage(candidates, "high")) == truth["n_peaks_height_only"]
    assert (f"{truth['trailing_bytes']} trailing bytes" in result.stderr) == (truth["trailing_bytes"] != 0)


def test_gamma_lines(sluice, detector_data, expected, device):
    truth = expected["waveforms"]["hpge_kelp_spectrum.csv"]
    source = {
        "type": "file",
        "path": detector_data / "hpge_kelp_spectrum.csv",
        "columns": "counts",
        "axes": [{"name": "time", "step": truth["kev_per_channel"], "unit": "keV"}],
    }
    lines = sluice.run(
        {"source": source, "stages": [{"type": "peaks", **truth["find_peaks"]}]}, device=device
    ).candidates

    assert len(lines) == 25
    assert times(lines) == truth["peaks"]
    assert [line["value"] for line in lines] == truth["peak_values"]
    np.testing.assert_allclose([line["coord"]["time"] for line in lines], truth["peak_kev"], atol=0.05)


def test_ready_made_pipelines_take_recorded_data(sluice, detector_data, expected):
    jets = sluice.run(PIPELINES / "jets.yaml", "--input", detector_data / "calo_dijet_pu40.npz")
    pulses = sluice.run(PIPELINES / "pulses.yaml", "--input", detector_data / "wavedump_sipm_wave0.dat")
    assert len(jets.candidates) == expected["calorimeter"]["calo_dijet_pu40.npz"]["events_passing"]["60"]
    assert len(pulses.candidates) == expected["waveforms"]["wavedump_sipm_wave0.dat"]["discriminator"]["n_pulses"]

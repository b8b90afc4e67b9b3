"""Real work units, against the results of SETI@home's own client."""

import json

import pytest
from chirp_signals import assert_same_signals, search_report
from support import PIPELINES

# With the pairs of chirp and length in each.
CASES = {
    "pg0444_all_kinds": 1023,
    "pg1327_overflow_early": 511,
    "16dc18ab_all_kinds": 1085,
    "pg0009_tracking": 475,
    "pg0444_overflow": 1783,
    "pg1327_fast_slew": 811,
    "pg0444_full": 9609,
    "pg1327_full": 12639,
    "16dc18ab_full": 193473,
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("device", ["cpu", "gpu"], indirect=True)
def test_signals_are_those_of_the_original_client(sluice, setiathome, name, device):
    if device == "cpu" and name.endswith("_full"):
        pytest.skip("a full unit takes minutes on a small CPU")
    case = json.loads((setiathome / f"{name}.json").read_text())
    overrides = [f"--set=search.{key}={value}" for key, value in case["header_overrides"].items()]
    unit = setiathome / case["work_unit"]
    result = sluice.run(PIPELINES / "setiathome.yaml", "--input", unit, *overrides, device=device)
    assert_same_signals(result.candidates, case["signals"], case["best"])
    report = search_report(result)
    assert (report["overflow"], report["pairs"]) == (case["overflow"], CASES[name])
    assert (report["pairs_searched"] < report["pairs"]) == case["overflow"]

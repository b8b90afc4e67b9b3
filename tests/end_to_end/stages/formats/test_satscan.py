"""SaTScan's files, and its results for published studies."""

import json

import numpy as np
import pytest
from scan_reference import FILES, write_study
from support import PIPELINES, on_each_device

SHIPPED = PIPELINES / "scan.yaml"
CASES = ["NHumbersideSpatialBernoulli", "NYCSpaceTimePermutation", "NewMexicoSpaceTimePoisson", "lattice"]
CASES += ["nm_grid", "nm_prospective", "nyleuk_10", "nyleuk_50"]


@pytest.mark.parametrize("name", CASES)
@on_each_device
def test_clusters_are_satscans(sluice, scan_data, name, device):
    case, replicates = json.loads((scan_data / "expected.json").read_text())["cases"][name], 29999
    study = scan_data / case["parameter_file"]
    found = sluice.run(SHIPPED, "--input", study, f"--set=scan.replicates={replicates}", device=device).candidates
    # Whether one that nearly every replicate beats has a p-value under 1 is itself chance.
    assert len(found) >= sum(cluster["p_value"] < 0.9997 for cluster in case["clusters"])
    for own, expected in zip(found, case["clusters"], strict=False):
        p_value = expected.pop("p_value")
        allowed = 4 * (p_value * (1 - p_value) / replicates) ** 0.5 + 2 / (replicates + 1) + 0.003
        assert own["p_value"] == pytest.approx(p_value, abs=allowed)
        for key, value in expected.items():
            assert own[key] == (pytest.approx(value, rel=1e-9) if isinstance(value, float) else value)


def test_a_study_gives_dates_and_ids_also_when_replayed(sluice):
    result = sluice.run(SHIPPED, "--input", write_study(sluice), "--record", "study.rec")
    expected = {"members": ["a"], "start": "2020-03-02", "end": "2020-03-02", "observed": 6, "expected": 0.5}
    assert {key: result.candidates[0][key] for key in expected} == expected
    assert sluice("replay", "study.rec").stdout == sluice.run(SHIPPED, "--input", "study.rec").stdout == result.stdout


def test_frames_that_are_not_one_studys_bins_are_refused(sluice):
    study, cause = write_study(sluice), "no longer the bins of one SaTScan study"
    assert cause in sluice.refusal(SHIPPED, "--input", study, "--input", study)
    stages = [{"type": "integrate", "length": 2}, {"type": "scan"}]
    assert cause in sluice.refusal({"source": {"type": "file", "path": study}, "stages": stages})


def test_settings_may_be_in_any_case_and_in_quotes(sluice):
    study = write_study(sluice, MonteCarloReps='"9"')
    usual = (sluice.folder / study).read_text()
    sluice.write(study, usual.replace("MonteCarloReps", "MONTECARLOREPS"))
    assert sluice.run(SHIPPED, "--input", study).candidates[0]["p_value"] == 0.1


def test_set_overrides_the_parameter_file(sluice):
    study = write_study(sluice, MonteCarloReps=9)
    assert sluice.run(SHIPPED, "--input", study).candidates[0]["p_value"] == 0.1
    assert sluice.run(SHIPPED, "--input", study, "--set=scan.replicates=99").candidates[0]["p_value"] == 0.01
    assert "is for the poisson model" in sluice.refusal(SHIPPED, "--input", study, "--set=scan.model=bernoulli")


@pytest.mark.parametrize(
    ("keys", "dates", "firsts", "counts"),
    [
        (
            {"EndDate": "2020/3/7", "TimeAggregationLength": 3},
            ["2020/3/4", "2020-03-05", "3/7/2020"],
            "2020-03-01 2020-03-05",
            [1, 2],
        ),
        (
            {"StartDate": "2019/12/1", "EndDate": "2020/2/29", "PrecisionCaseTimes": 2, "TimeAggregationUnits": 2},
            ["2019/12", "20/2", "2020/2/29"],
            "2019-12-01 2020-01-01 2020-02-01",
            [1, 0, 2],
        ),
        (
            {"StartDate": -1, "EndDate": 2, "PrecisionCaseTimes": 4, "TimeAggregationUnits": 4},
            [-1, 2, 2],
            "-1 0 1 2",
            [1, 0, 0, 2],
        ),
    ],
)
def test_bins_are_laid_back_from_the_end(sluice, keys, dates, firsts, counts):
    study = write_study(sluice, {"cas": "".join(f"a 1 {date}\n" for date in dates)}, ModelType=2, **keys)
    assert sluice.info(study)["first_days"] == firsts
    assert sluice.read(study)[:, 0, 0].tolist() == counts


def test_population_is_linear_between_censuses_and_cases_stay_in_their_class(sluice):
    files = {
        "cas": "a 8 2020/3/4 old\nb 3 2020/3/1 young\n",
        "pop": "a 2020/3/2 0 old\na 2020/3/4 4 old\nb 2020/3/2 1 young\nb 2020/3/4 1 young\n",
    }
    expected = sluice.read(write_study(sluice, files))[:, :, 1]
    np.testing.assert_allclose(expected.T, [[0, 1, 3, 4], [0.75] * 4, [0] * 4])


def test_files_saved_on_windows_read_the_same(sluice):
    plain = sluice.read(write_study(sluice))
    files = {key: "\ufeff" + text.replace(" ", " \t").replace("\n", " \r\n\r\n") for key, text in FILES.items()}
    assert np.array_equal(sluice.read(write_study(sluice, files, CaseFile="C:\\Users\\me\\study.cas")), plain)


def test_relaxed_checks_leave_records_out_with_a_warning(sluice):
    files = {"cas": FILES["cas"] + "a 5 2021/1/1\nz 5 2020/3/1\n"}
    study = write_study(sluice, files, StudyPeriodCheckType=1, GeographicalCoordinatesCheckType=1)
    samples, warnings = sluice.convert(study)
    assert samples[:, :, 0].sum() == 8
    assert "which are left out: 2" in warnings


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"ScanAreas": 2, "IterativeScan": "y"}, "line 12: ScanAreas=2 is not supported, only 1; line 13: IterativeS"),
        ({"ModelType": 5}, "ModelType=5 is not supported, only 0 or 1 or 2"),
        ({"OutputShapefiles": "y"}, "OutputShapefiles=y is not supported"),
        ({"CaseFile2": "more.cas"}, "CaseFile2 is not a setting that is supported"),
        ({"PopulationFile": ""}, "PopulationFile is not set"),
        ({"CaseFile": "lost.cas"}, "lost.cas"),
        ({"EndDate": "2020/2/30"}, "EndDate=2020/2/30: '2020/2/30' is not a date"),
        ({"EndDate": "2020/2/3"}, "it is before StartDate"),
        ({"PrecisionCaseTimes": 1}, "do not tell such units apart"),
        ({"MaxTemporalSize": 10}, "MaxTemporalSize=10: it is shorter than a bin"),
        ({"MonteCarloReps": "many"}, "a number for MonteCarloReps in line 12"),
    ],
)
def test_a_setting_is_refused_by_name(sluice, keys, cause):
    assert cause in sluice.refusal(SHIPPED, "--input", write_study(sluice, **keys))


@pytest.mark.parametrize(
    ("extension", "line", "cause"),
    [
        ("cas", "z 1 2020/3/1", "study.cas:4: location 'z' has no coordinates"),
        ("cas", "a 1 2020/3/5", "study.cas:4: 2020/3/5 is outside the study period"),
        ("cas", "a 1 2020/3", "less precise than PrecisionCaseTimes"),
        ("cas", "a -1 2020/3/1", "the count is negative"),
        ("cas", "a 1.5 2020/3/1", "expected a whole number"),
        ("cas", "a,1,2020/3/1", "parted by spaces or tabs"),
        ("pop", "a 2020 5 old", "study.pop:4: it has 1 covariates, and the first case has 0"),
        ("geo", "a 7 7", "study.geo:4: location 'a' already has other coordinates"),
        ("geo", "d 7", "it has 1 coordinates, and the first line has 2"),
    ],
)
def test_a_bad_record_is_refused_with_its_line(sluice, extension, line, cause):
    assert cause in sluice.unreadable(write_study(sluice, {extension: FILES[extension] + line}))


def test_an_empty_case_file_draws_a_warning(sluice):
    assert "study.cas has no counts over 0" in sluice.run(SHIPPED, "--input", write_study(sluice, {"cas": ""})).stderr


def test_cases_where_nobody_lives_are_refused(sluice):
    assert "'c' has cases but no population" in sluice.unreadable(write_study(sluice, {"pop": "a 2020 1\nb 2020 1"}))


def test_no_output_may_replace_a_file_of_the_study(sluice):
    sluice.refusal(SHIPPED, "--input", write_study(sluice), "--output", "study.pop")
    assert (sluice.folder / "study.pop").read_text() == FILES["pop"]

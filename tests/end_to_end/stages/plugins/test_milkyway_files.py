"""What the MilkyWay plug-in reads, and what it refuses."""

import gzip

import numpy as np
import pytest
from milkyway_models import MODEL, SHIPPED, STARS, job, options_for, with_background
from milkyway_reference import line_form, star_text, table_form

TABLES, LINES, CATALOGUE = table_form(MODEL), line_form(MODEL), star_text(STARS)
BOM = "\ufeff"


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def arguments(sluice, parameters=TABLES, stars=CATALOGUE, name="model.txt"):
    return [SHIPPED, "--input", sluice.write(name, parameters), *options_for(stars=sluice.write("stars.txt", stars))]


SAME_PARAMETERS = {
    "lines": LINES,
    "lines in capitals, gzipped": gzip.compress(LINES.upper().encode()),
    "tables in capitals and UTF-16": TABLES.upper().encode("utf-16"),
    "lines from Windows": BOM + LINES.replace("\n", "\r\n\r\n"),
    "lines with further background values": changed(LINES, "14.5, 1", "14.5, 1, 0.0, 0.0"),
    "tables from Windows": BOM + TABLES.replace("\n", "\r\n"),
    "tables with comments": "--[[ wedge = 1\n]] -- wedge = 2\n" + TABLES.replace("\n", "-- }\n"),
    "tables in another order, with other separators": table_form(dict(reversed(MODEL.items())))
    .replace(", ", ";")
    .replace("}", ",}"),
}
SAME_STARS = {
    "in UTF-16": CATALOGUE.encode("utf-16"),
    "gzipped": gzip.compress(CATALOGUE.encode()),
    "from Windows": BOM + CATALOGUE.replace("\n", "\r\n") + "\r\n",
    "with commas and a comment": "# l, b, r\n" + CATALOGUE.replace(" ", ", ").rstrip(),
}


@pytest.mark.parametrize("form", [*SAME_PARAMETERS, *SAME_STARS])
def test_other_spellings_give_the_same_result(sluice, form):
    usual = sluice.run(*job(sluice)).stdout
    spelled = arguments(sluice, SAME_PARAMETERS.get(form, TABLES), SAME_STARS.get(form, CATALOGUE))
    assert sluice.run(*spelled).stdout == usual != ""


BAD_PARAMETERS = [
    (changed(TABLES, "q = 0.55", "q = 0"), "line 3: q: the halo's flattening cannot be 0"),
    (changed(TABLES, "sigma = 0.9", "sigma = 0"), "line 6: sigma: a stream's width cannot be 0"),
    (changed(TABLES, "r_steps = 38", "r_steps = 0"), "line 8: r_steps: "),
    (changed(TABLES, "convolve = 30", "convolve = 31"), "line 2: convolve: it must be even"),
    (changed(TABLES, "convolve = 30", "convolve = 258"), "2 to 256"),
    (changed(TABLES, "convolve = 30", "convolve = 0"), "2 to 256"),
    (changed(TABLES, "convolve", "convolv"), "did you mean 'convolve'"),
    (changed(TABLES, "epsilon = 0.9,", "epsilon = 1.1,"), "epsilon is outside 0 to 1"),
    (changed(TABLES, "epsilon = 0.9,", ""), "the current edition needs the background's epsilon"),
    (changed(TABLES, "mu_max = 410", "mu_max = 50"), "mu_max: it must be over mu_min"),
    (changed(TABLES, "phi = 0.1, ", ""), "line 5: phi: this key is required"),
    (changed(TABLES, "phi = 0.1", "phi = 2*math.pi"), "found '2*math.pi'"),
    (changed(TABLES, "phi = 0.1", "phi = 0.1 + 1"), "line 5: unexpected '+ 1"),
    (changed(TABLES, "phi = 0.1", "phi = 0,1"), "must all have names"),
    (changed(TABLES, "wedge = 82\n", ""), "wedge: this key is required"),
    (TABLES + "wedge = 11\n", "'wedge' was given on line 1 too"),
    (TABLES + "os.exit()\n", "unexpected 'os.exit()'"),
    (TABLES[:-3], "unexpected end of the file"),
    (TABLES.partition("area")[0], "it has no 'area'"),
    ("wedge = " + "{" * 100000, "nested too deep"),
    (table_form(MODEL | {"streams": MODEL["streams"] * 17}), "32 at most"),
    (changed(LINES, "sgr_coordinates: 0", "sgr_coordinates: 1"), "sgr_coordinates must be 0"),
    (changed(LINES, "22.5, 38", "22.5, 37"), "an even number of steps, not 37"),
    (changed(LINES, "number_streams: 2", "number_streams: 3"), "expected 'stream_weight' here, found 'convolve'"),
    (changed(LINES, "number_cuts: 1", "number_cuts: 0"), "'r_cut' follows the last of number_cuts"),
    (changed(LINES, "number_cuts: 1", "number_cuts: 2"), "it ends where 'r_cut' should come"),
    (LINES.replace(".", ","), "with points for decimals"),
]


@pytest.mark.parametrize(("text", "cause"), BAD_PARAMETERS, ids=[cause for _, cause in BAD_PARAMETERS])
def test_bad_parameter_file_is_refused(sluice, text, cause):
    assert cause in sluice.refusal(*arguments(sluice, text))


BAD_STARS = [
    ("", "it holds no stars"),
    ("0\n", "must be whole and 1 or more"),
    ("3\n10 20 30\n11 21 31\n", "it announces 3 stars, and holds 2"),
    ("1\n10 20 30\n11 21 31\n", "it announces 1 stars, and holds 2"),
    ("10 20 30\n", "stars.txt:1: error: the first line must hold only the number of stars"),
    ("1\n10 20\n", "stars.txt:2: error: expected l, b and r"),
    ("1\n10,5 20,5 30,5\n", "with points for decimals"),
    ("1\n10 nan 30\n", "expected a number, found 'nan'"),
    ("1\n10 120 30\n", "the latitude b must be from -90 to 90"),
    ("1\n10 20 0\n", "the distance r must be over 0"),
    (CATALOGUE.encode("utf-16-le"), "UTF-16 with no byte-order mark"),
    (SAME_STARS["gzipped"][:-20], "its gzip data is cut off"),
]


@pytest.mark.parametrize(("text", "cause"), BAD_STARS, ids=[cause for _, cause in BAD_STARS])
def test_bad_star_file_is_refused(sluice, text, cause):
    assert cause in sluice.refusal(*arguments(sluice, stars=text))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"stars": "absent.txt"}, "absent.txt: error: it cannot be read: No such file"),
        ({"stars": "."}, "Is a directory"),
        ({"edition": 2011, "modfit": True}, "the 2011 edition has no such kernel"),
        ({"edition": 2011, "broken_power_law": True}, "the 2011 edition has no such background"),
        ({"precision": "half"}, "single, compensated"),
    ],
)
def test_bad_setting_is_refused(sluice, keys, cause):
    assert cause in sluice.refusal(*job(sluice, **keys))


def test_the_example_stars_never_stand_in_for_missing_ones(sluice):
    assert "name the star catalogue" in sluice.refusal(SHIPPED, "--input", sluice.write("model.lua", TABLES))


def test_the_2011_edition_has_rules_of_its_own(sluice):
    old = options_for(edition=2011)
    assert sluice.run(*arguments(sluice, changed(TABLES, "epsilon = 0.9,", "")), *old).candidates
    assert "r0 is negative" in sluice.refusal(*job(sluice, with_background(MODEL, r0=-1)), *old)
    assert "a, b and c have no effect" in sluice.run(*job(sluice, with_background(MODEL, c=1)), *old).stderr
    auxiliary = changed(LINES, "aux_bg_profile: 0", "aux_bg_profile: 1")
    assert "aux_bg_profile must be 0" in sluice.refusal(*arguments(sluice, auxiliary), *old)


def test_modfit_is_refused_beyond_its_range(sluice):
    refusal = sluice.refusal(*arguments(sluice, stars="1\n100 -50 81\n"), *options_for(modfit=True))
    assert "its completeness is fitted to 80 kpc" in refusal


def test_frames_must_be_trials_of_a_known_survey(sluice):
    message = sluice.refusal(SHIPPED, "--input", sluice.write("trials.npy", np.ones((2, 7))))
    assert "a frame must be one trial" in message
    assert "the input is not a parameter file" in message


def test_a_list_is_no_number_to_rank_by(sluice):
    assert "'stream_integral' is not one number" in sluice.refusal(*job(sluice), "--set=best.by=stream_integral")


def test_files_in_a_row_must_share_their_survey(sluice):
    other = sluice.write("other.lua", table_form(MODEL | {"wedge": 11}))
    assert "other.lua: its survey is wedge=11" in sluice.refusal(*job(sluice), "--input", other)


def test_info_and_convert_read_a_parameter_file(sluice):
    name = sluice.write("model.lua", TABLES)
    assert "wedge=82" in sluice("info", name, "--plugin=milkyway").stdout
    sluice("convert", name, "trial.npy", "--plugin=milkyway")
    assert np.load(sluice.folder / "trial.npy")[:, :5].tolist() == [[0.9, 0.55, 14.5, -1.1, 20]]

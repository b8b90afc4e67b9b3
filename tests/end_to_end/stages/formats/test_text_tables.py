"""CSV and plain text, as people and spreadsheets save them."""

import numpy as np
import pytest
from support import EVERY_FRAME, assert_same_array

TABLE = np.array([[1.5, 20], [-2.25, 3000], [0, 7]])
SPELLINGS = {
    "commas": "1.5,20\n-2.25,3000\n0,7\n",
    "header": "a,b\n1.5,20\n-2.25,3000\n0,7\n",
    "semicolons": "a;b\n1.5;20\n-2.25;3000\n0;7\n",
    "tabs": "left arm\tright arm\n1.5\t20\n-2.25\t3000\n0\t7\n",
    "aligned": "    1.5    20\n  -2.25  3000 \n      0     7\n",
    "windows": "\ufeffa,b\r\n1.5,20\r\n-2.25,3000\r\n0,7\r\n",
    "carriage returns": "a,b\r1.5,20\r-2.25,3000\r0,7\r",
    "no last newline": "1.5,20\n-2.25,3000\n0,7",
    "quotes": '"a, in V","b"\n"1.5","20"\n"-2.25","3000"\n"0","7"\n',
    "comments and blanks": "# run 4\n\n1.5, 20  # first\n\n# paused\n-2.25, 3000\n0, 7\n\n",
    "signs and exponents": "+1.5,2E1\n-225e-2,3.0e+03\n.0,7.\n",
    "closing delimiters": "a,b,\n1.5,20,\n-2.25,3000,\n0,7,\n",
    "empty rows around": ",\na,b\n,\n1.5,20\n-2.25,3000\n0,7\n,\n,\n",
    "declared delimiter": "sep=|\na|b\n1.5|20\n-2.25|3000\n0|7\n",
    "names in another script": "\u901a\u90531,\u901a\u90532\n1.5,20\n-2.25,3000\n0,7\n",
    "UTF-16": "a\tb\r\n1.5\t20\r\n-2.25\t3000\r\n0\t7\r\n".encode("utf-16"),
    "UTF-16, high byte first": "\ufeff1.5,20\n-2.25,3000\n0,7\n".encode("utf-16-be"),
    "a Western code page": "t (\u00b5s);U\n1.5;20\n-2.25;3000\n0;7\n".encode("cp1252"),
    "decimal commas": "a;b\n1,5;20\n-2,250;3e3\n0;7\n",
    "decimal commas and blanks": "1,5 20\n-2,25 3000\n0 7\n",
    "decimal commas in quotes": 'a,b\n"1,5",20\n"-2,25",3000\n0,7\n',
    "underscores and odd spaces": '\u00a01.5 ,20\u00a0\n" -2.25 ",3_000\n0,7\n',
    "a Swedish minus sign": "1,5;20\n\u22122,25;3000\n0;7\n",
    "a title": "Run of Monday\na,b\n1.5,20\n-2.25,3000\n0,7\n",
    "a title and no header": "Run of Monday\n1.5 20\n-2.25 3000\n0 7\n",
    "a title in a spreadsheet": "Run 4, Monday;\n;\na;b\n1,5;20\n-2,25;3000\n0;7\n",
    "a title of two cells": "Run,Monday\n\na,b\n1.5,20\n-2.25,3000\n0,7\n",
    "a dated title": "2024-06-03 run 4\na;b\n1.5;20\n-2.25;3000\n0;7\n",
    "an oscilloscope's settings": "Model,X1\nRecord Length,3\nGain,1,2\n\nTIME,CH1\n1.5,20\n-2.25,3000\n0,7\n",
    "units in brackets": "a,b\n(s),[V]\n1.5,20\n-2.25,3000\n0,7\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_table(sluice, spelling):
    assert_same_array(sluice.read(sluice.write("table", SPELLINGS[spelling])), TABLE)


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("a,b,c\n1,2,3\n4,5,6\n", ["columns=b"], [2, 5]),
        ("a,b,c\n1,2,3\n4,5,6\n", ["columns=[c, 0]"], [[3, 1], [6, 4]]),
        ("# a b\n1 2\n3 4\n", ["columns=b"], [2, 4]),
        ("when,n\nMonday,1\nTuesday,2\n", ["columns=n"], [1, 2]),
        ("Monday,1\nTuesday,2\n", ["columns=1"], [1, 2]),
        ("time,10,20\n0,1,2\n1,3,4\n", ["columns=[1, 2]"], [[1, 2], [3, 4]]),
        ("Time,COUNTS \n1,2\n3,4\n", ["columns=counts"], [2, 4]),
        ("x,X\n1,2\n3,4\n", ["columns=X"], [2, 4]),
        ("Week 4\nday,n\nMonday,1\nTuesday,2\n", ["columns=n"], [1, 2]),
        ("Run 7\ncounts\n1\n2\n", ["columns=counts"], [1, 2]),
        ("Run 7\n\npulse height\n1\n2\n", [], [1, 2]),
        ("a;b\n1,200;0,5\n", ["columns=a"], [1.2]),
        ("a;b\n1,200;2\n", ["columns=a", "decimal=comma"], [1.2]),
        ("a;b\n1,200;2\n1,200,300.5;2\n", ["columns=a", "decimal=point"], [1200, 1200300.5]),
        ("1.234,5\n3.000\n1\u00a0000,25\n", ["decimal=comma"], [1234.5, 3000, 1000.25]),
        ("sep=;\nx\n1,5\n2\n", [], [1.5, 2]),
        ("12,5\n13,25\n", ["decimal=comma"], [12.5, 13.25]),
        ("12,5\n13,25\n", ["decimal=point"], [[12, 5], [13, 25]]),
        ("12,5\n13,25\n", ["columns=1"], [5, 25]),
        ("sep=,\n12,5\n13,25\n", [], [[12, 5], [13, 25]]),
        ("# a,b\n12,5\n13,25\n", [], [[12, 5], [13, 25]]),
        ("12,5\n13,20\n", [], [[12, 5], [13, 20]]),
        ("12,5\n13,-2\n", [], [[12, 5], [13, -2]]),
        ('note,n\n"a ""b""\n\n# c,7\r\nd",1\ne,2\n', ["columns=n"], [1, 2]),
        ('n,note\n1,5" pipe\n2,6" pipe\n', ["columns=n"], [1, 2]),
        ('"height\n(mm)";n\n1;2\n3;4\n', [], [[1, 2], [3, 4]]),
        ('"5"" pipe",n\n1,2\n3,4\n', ["columns='5\" pipe'"], [1, 3]),
        ('"left arm"  "right arm"\n1 2\n3 \t 4\n', ["columns=right arm"], [2, 4]),
        ("PM 2.5\n1\n2\n", ["columns=PM 2.5"], [1, 2]),
        ("# PM 2.5\n\n1\n2\n\n\n", [], [1, 2]),
        ("\ncounts\n1\n2\n", [], [1, 2]),
        ('n,note\n1,"big" one\n2,x\n3,"y"\n', ["columns=n"], [1, 2, 3]),
        ("1 2 3 4\n", [], [1, 2, 3, 4]),
        ("9007199254740993\n-1\n", [], [2**53 + 1, -1]),
        ("18446744073709551615\n1\n", [], np.array([2**64 - 1, 1], np.uint64)),
        ("010\n08\n", [], [10, 8]),
        ("nan\n-inf\n1\n", [], [np.nan, -np.inf, 1]),
        ("1.000e+00\n2.55e+02\n", ["dtype=uint8"], np.array([1, 255], np.uint8)),
    ],
)
def test_columns_and_sample_types(sluice, text, settings, expected):
    assert_same_array(sluice.read(sluice.write("a.csv", text), *settings), np.asarray(expected))


def test_long_table_reads_back_exactly(sluice):
    samples = np.random.default_rng(4).normal(0, 1e3, (20000, 3))
    np.savetxt(sluice.folder / "a.txt", samples, newline="\r\n", header="x y z")
    assert_same_array(sluice.read("a.txt"), samples)


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("a,b\n1,2\n3,x\n", [], "line 3, column 'b': 'x' is not a number"),
        ("1,2\n3\n4,5\n", [], "line 2 has 1 columns"),
        ("1,-2\n,3\n", [], "line 2, column 0 is empty; write nan"),
        ("1,-2\n,\n3,4\n", [], "line 2 is empty; write nan"),
        ("1,2,\n4,5,6\n", [], "line 1, column 2 is empty"),
        ("counts\n1\n#DIV/0!\n3\n", [], "line 3, column 'counts': '#DIV/0!' is not a number"),
        ("v;w\n1;2\n#NV;5\n", [], "line 3, column 'v': '#NV' is not a number"),
        ("v\n1\n#\u00a1DIV/0!\n3\n", [], "line 3, column 'v'"),
        ("v\n1\n#SPILL!\n3\n", [], "line 3, column 'v'"),
        ("v,w\n1,2\n########,5\n", [], "line 3, column 'v'"),
        ("#N/A,1\n2,3\n", [], "line 1, column 0: '#N/A' is not a number"),
        ("1,NA\n2,3\n", [], "line 1, column 1: 'NA' is not a number; write nan"),
        ("\u20137\n2\n", [], "line 1, column 0"),
        ("a;b\n\u22121,200;2\n", [], "may mark decimals or thousands"),
        ('counts\n""\n1\n', [], "line 2 is empty"),
        ('n,note\n1,"open\n2,x\n', ["columns=n"], "line 2 has a quote with no partner"),
        ('n,note\n1,"two\nlines"\nx,y\n', ["columns=n"], "line 4, column 'n'"),
        ("day,n\nMonday,1\nTuesday,2\nTotal:,3\n", ["columns=n"], "line 4 sums up the rows above it"),
        ("12,5\n13,25\n", [], "may be two numbers or one with a decimal comma"),
        ("# run 4\n-12,50\n13,00\n", ["columns=0"], "may be two numbers or one"),
        ("1,5E-03\n2,25E-03\n", [], "may be two numbers or one"),
        ("1.2.3\n2\n", ["columns=0"], "line 1, column 0"),
        ("a;b\n1,5;2.5\n", [], "'1,5' has a comma, and line 2: '2.5' a point"),
        ("a;b\n1,5;3.000\n", ["columns=b"], "'3.000' a point"),
        ("a;b\n1.234,5;2\n", [], "'1.234,5' has a thousands separator"),
        ("a;b\n1,5;2\n", ["decimal=point"], "'1,5' has the other decimal mark"),
        ("a;b\n1.5;2\n", ["decimal=comma"], "'1.5' has the other decimal mark"),
        ("x\n1,5\n2,5\n", [], "set 'decimal: comma'"),
        ("2\n1,5\n2,5\n", [], "set 'decimal: comma'"),
        ("1,5\n2\n", [], "set 'decimal: comma'"),
        ("a,b\n1,2,3\n", [], "line 2 has 3 columns"),
        ("counts\nerror\n1\n", [], "line 2, column 'counts': 'error' is not a number"),
        ("a,b\nerror,\n1,2\n", [], "line 2, column 'a'"),
        ("about 12.5\n1\n2\n", [], "line 1: 'about 12.5' is not a number"),
        ("about 12.5,1\n1,2\n", [], "line 1: 'about 12.5' is not a number"),
        ("about 12,5\n1\n2\n", [], "line 2 has 1 columns"),
        ("counts\n1\n\n3\n", [], "line 3 is empty; write nan"),
        ("counts\n\n1\n3\n", [], "line 2 is empty; write nan"),
        ("\n1\n3\n", [], "line 1 is empty; write nan"),
        ('""\n1\n3\n', [], "line 1 is empty; write nan"),
        ("1\t2\n\t\n3\t4\n", [], "line 2 is empty; write nan"),
        ('note,n\n"big" one,1\n"x",2\n', ["columns=n"], "line 2 has a cell that goes on after its closing quote"),
        ("ab,AB\n1,2\n", ["columns=Ab"], "several columns are named 'Ab'"),
        ('a\n"1,200"\n', [], "'1,200' has a comma"),
        ("Monday\ncounts\n1\n", [], "begin any line of titles or units with #"),
        ("a,b\ns,V\n1,2\n", [], "begin any line of titles or units with #"),
        ("1\n256\n", ["dtype=uint8"], "line 2, column 0: 256 does not fit uint8"),
        ("1\n1.5\n", ["dtype=int32"], "1.5 does not fit int32"),
        ("time,counts\n1,2\n", ["columns=count"], "did you mean 'counts'"),
        ("v,v\n1,2\n", ["columns=v"], "several columns are named 'v'"),
        ("1,2\n3,4\n", ["columns=2"], "there is no column 2"),
        ("1,2\n3,4\n", ["columns=counts"], "it has no header"),
        ("# nothing\n", [], "it holds no rows"),
        ("1,2\n".encode("utf-16-le"), [], "UTF-16 with no byte-order mark"),
        ("1,2\n3,4\n".encode("utf-16")[:-1], [], "begins as UTF-16LE text, and is damaged or cut off"),
    ],
)
def test_doubtful_table_is_refused_with_its_cause(sluice, text, settings, cause):
    assert cause in sluice.unreadable(sluice.write("a.csv", text), *settings)


def test_a_header_that_may_be_a_spoilt_sample_is_reported(sluice):
    samples, warnings = sluice.convert(sluice.write("a.csv", "about 12\n1\n3\n"))
    assert list(samples) == [1, 3]
    assert "line 1: 'about 12' is not a number" in warnings
    assert "warning" not in sluice.convert(sluice.write("a.csv", "CH1\n1\n3\n"))[1]


def test_a_table_of_levels_may_have_names_and_decimal_commas(sluice):
    stages = [{"type": "pedestal", "file": sluice.write("levels.csv", "Left;Right\n0,5;2,25\n")}, EVERY_FRAME]
    (found,) = sluice.run({"source": sluice.source([[1.0, 4.0]]), "stages": stages}).candidates
    assert (found["index"]["channel"], found["value"]) == (1, 1.75)


def test_table_of_integers_may_follow_one_of_reals(sluice):
    inputs = ("--input", sluice.write("a.csv", "1\n2\n"), "--input", sluice.write("b.csv", "2.5\n3\n"))
    assert [c["value"] for c in sluice.run({"stages": [EVERY_FRAME]}, *inputs).candidates] == [1, 2, 2.5, 3]


@pytest.mark.parametrize(("delimiter", "newline"), [(",", "\n"), ("  ", "\r\n"), ("\t", "\n")])
def test_a_long_table_is_read_whole_whether_or_not_it_is_plain(sluice, delimiter, newline):
    table = np.random.default_rng(1).integers(-(10**6), 10**6, (90000, 3))
    text = newline.join(delimiter.join(map(str, row)) for row in table.tolist())
    assert_same_array(sluice.read(sluice.write("plain.txt", text)), table)
    assert_same_array(sluice.read(sluice.write("noted.txt", text + " # the end")), table)
    mixed = table.astype(float)
    mixed[-1, -1] = float(f"{table[-1, -1]}.5")
    assert_same_array(sluice.read(sluice.write("mixed.txt", text + ".5")), mixed)
    assert "line 90000, column 2" in sluice.unreadable(sluice.write("wrong.txt", text + "x" + newline))


def test_a_table_too_large_to_keep_in_memory(sluice):
    rows = 140_000
    name = sluice.write("wide.txt", "".join(f"{row:<999},-{row}\n" for row in range(rows)))
    assert_same_array(sluice.read(name), np.arange(rows)[:, None] * [1, -1])
    (sluice.folder / name).unlink()


def test_long_utf16_table(sluice):
    text = "".join(f"\U0001f600,{number}\r\n" for number in range(50000))
    assert_same_array(sluice.read(sluice.write("a.csv", text.encode("utf-16")), "columns=1"), np.arange(50000))


def test_decimals_of_every_length_are_rounded_correctly(sluice):
    random = np.random.default_rng(2)
    words = [f"{value:.{places}f}" for places in range(20) for value in random.normal(0, 30, 500)]
    assert sluice.read(sluice.write("decimals.txt", "\n".join(words))).tolist() == [float(word) for word in words]

"""Compares the chirp search's output with a list of expected signals."""

import pytest

EXACT = ("kind", "fft_len", "bin", "len_prof")
# Published results give times to 1e-7 day and frequencies to 1e-4 Hz.
ABSOLUTE = {"chirp_rate": 1e-6, "freq": 1e-3, "detection_freq": 1e-3, "time_s": 0.01, "ra": 1e-5, "decl": 1e-4}
OF_EVERY_CANDIDATE = {"stage", "index", "coord", "value", "mjd", "best"}


def assert_same_signal(found, expected, tolerance):
    assert set(found) - OF_EVERY_CANDIDATE == set(expected), found
    assert found["value"] == found["peak_power"]
    for name, value in expected.items():
        if name in EXACT:
            assert found[name] == value, (name, found, expected)
        else:
            near = pytest.approx(value, abs=ABSOLUTE[name]) if name in ABSOLUTE else pytest.approx(value, tolerance)
            assert found[name] == near, (name, found, expected)


def assert_same_signals(candidates, signals, best, tolerance=1e-3):
    """The reported signals come first, and then the best, in the order of SETI@home's result files."""
    bests = [best[kind] for kind in ("spike", "autocorr", "gaussian", "pulse", "triplet") if kind in best]
    marks = [None] * len(signals) + [True] * len(bests)
    assert [(one["kind"], one.get("best")) for one in candidates] == [
        (one["kind"], mark) for one, mark in zip(signals + bests, marks, strict=True)
    ]
    for found, expected in zip(candidates, signals + bests, strict=True):
        assert_same_signal(found, expected, tolerance)


def search_report(result):
    return next(stage for stage in result.report["stages"] if stage["type"] == "chirp_search")

"""The scan statistic in plain loops, and a writer of SaTScan studies."""

import itertools
import math

import numpy as np
import pytest


def n_log(n, of):
    return n * math.log(n / of) if n else 0


def score(model, cases, baseline, all_cases, all_baseline):
    if cases < 2 or baseline <= 0 or cases * all_baseline <= baseline * all_cases * (1 + 1e-12):
        return 0
    if model != "bernoulli":
        expected = baseline * all_cases / all_baseline
        return n_log(cases, expected) + n_log(all_cases - cases, all_cases - expected)

    def fit(some, people):
        return n_log(some, people) + n_log(people - some, people)

    return fit(cases, baseline) + fit(all_cases - cases, all_baseline - baseline) - fit(all_cases, all_baseline)


def baseline_of(model, cases, second):
    if model == "permutation":
        return np.outer(cases.sum(axis=1), cases.sum(axis=0))
    return cases + second if model == "bernoulli" else second


def nearest_first(points, centre, periods=()):
    """(distance, location) pairs. `periods` has the length of each axis that wraps, and else 0."""
    apart = np.array(points, float) - centre
    for axis, period in enumerate(periods):
        if period:
            apart[:, axis] = (apart[:, axis] + period / 2) % period - period / 2
    order = sorted(range(len(points)), key=lambda at: (round((apart[at] ** 2).sum(), 9), tuple(apart[at].round(9))))
    return [(math.hypot(*apart[at]), at) for at in order]


def further_offers(windows, first, last):
    inside = [w for w in windows if first <= w["start"] and w["end"] <= last and w["llr"] > 1]
    if not inside:
        return []
    best = min(inside, key=lambda w: (-round(w["llr"], 9), -w["end"], w["end"] - w["start"], len(w["members"])))
    return [best, *further_offers(windows, first, best["start"] - 2), *further_offers(windows, best["end"] + 2, last)]


def clusters(cases, second, points, *, model, analysis, periods=(), radius=math.inf, max_share=0.5, durations=None):
    """`cases` and `second` are [period, location]. Members are the numbers of locations."""
    count, baseline = len(cases), baseline_of(model, cases, second)
    shortest, longest = durations or (1, count // 2)
    runs = [(a, b) for a in range(count) for b in range(a, count) if shortest <= b - a + 1 <= longest]
    runs = {"spatial": [(0, count - 1)], "prospective": [r for r in runs if r[1] == count - 1]}.get(analysis, runs)
    totals, offers = (int(cases.sum()), float(baseline.sum())), []
    for centre in points:
        members, windows = [], []
        for distance, location in nearest_first(points, centre, periods):
            members = [*members, location]
            if distance > radius + 1e-9 or baseline[:, members].sum() > max_share * totals[1] * (1 + 1e-12):
                break
            for start, end in runs:
                observed, inside = (array[start : end + 1, members].sum() for array in (cases, baseline))
                windows.append(
                    {"members": members, "start": start, "end": end, "radius": distance, "observed": int(observed)}
                    | {"expected": inside * totals[0] / totals[1], "llr": score(model, int(observed), inside, *totals)}
                )
        if windows := [w for w in windows if w["llr"] > 0]:
            best = min(windows, key=lambda w: (-round(w["llr"], 9), len(w["members"]), w["end"], -w["start"]))
            offers.append(best)
            if analysis == "retrospective":
                offers += further_offers(windows, 0, best["start"] - 2)
                offers += further_offers(windows, best["end"] + 2, count - 2)
    kept = []
    for offer in sorted(offers, key=lambda w: (-round(w["llr"], 9), len(w["members"]), w["members"][0])):
        near = [k for k in kept if k["start"] <= offer["end"] + 1 and offer["start"] <= k["end"] + 1]
        if offer["llr"] >= 0.001 and not set(offer["members"]) & set(itertools.chain(*(k["members"] for k in near))):
            kept.append(offer)
    return kept


def assert_same_clusters(found, expected, name_of):
    assert len(found) == len(expected) > 0
    for rank, (own, reference) in enumerate(zip(found, expected, strict=True), 1):
        assert (own["rank"], own["members"]) == (rank, [name_of(member) for member in reference["members"]])
        numbers = {key: value for key, value in reference.items() if key != "members"}
        assert {key: own[key] for key in numbers} == pytest.approx(numbers, rel=1e-9, abs=1e-9)


STUDY = {
    "CaseFile": "study.cas",
    "PopulationFile": "study.pop",
    "CoordinatesFile": "study.geo",
    "PrecisionCaseTimes": 3,
    "StartDate": "2020/3/1",
    "EndDate": "2020/3/4",
    "CoordinatesType": 0,
    "AnalysisType": 3,
    "ModelType": 0,
    "TimeAggregationUnits": 3,
}
FILES = {
    "geo": "a 0 0\nb 1 0\nc 5 5\n",
    "cas": "a 6 2020/3/2\nb 1 2020/3/1\nc 1 2020/3/4\n",
    "pop": "a 2020 100\nb 2020 100\nc 2020 200\n",
}


def write_study(sluice, files=None, **keys):
    for extension, text in (FILES | (files or {})).items():
        sluice.write(f"study.{extension}", text)
    return sluice.write("study.prm", "[Input]\n" + "".join(f"{k}={v}\n" for k, v in (STUDY | keys).items()))


def scan_of(source, **keys):
    return {"source": source, "stages": [{"name": "scan", "type": "scan", **keys}]}

"""The scan's replicates follow the null hypothesis, and are the same everywhere."""

import numpy as np
import pytest
from scan_reference import scan_of
from scipy import stats
from support import on_each_device

AXES = ["time", "t", "y", "x", "plane"]
SHAPE = (4, 5, 5)
# With the cases of one study. The second has so many that they are shared out by halving.
MODELS = [("poisson", 200), ("poisson", 50000), ("bernoulli", 200), ("permutation", 400)]


def null_studies(model, cases, count):
    random = np.random.default_rng(7)
    people = random.integers(5, 40, SHAPE)
    if model == "bernoulli":
        counts = random.multivariate_hypergeometric(people.ravel(), cases, count).reshape(count, *SHAPE)
        return np.stack([counts, people - counts], axis=-1)
    if model == "permutation":
        people = np.multiply.outer([1, 3, 2, 2], people[0])
    counts = random.multinomial(cases, people.ravel() / people.sum(), count).reshape(count, *SHAPE)
    return np.stack([counts, np.broadcast_to(people, counts.shape)], axis=-1)


@pytest.mark.slow
@on_each_device
@pytest.mark.parametrize(("model", "cases"), MODELS)
def test_p_values_are_uniform_on_null_data(sluice, device, model, cases):
    source = sluice.source(null_studies(model, cases, 1000), axes=AXES)
    pipeline = scan_of(source, along="t", model=model, replicates=127, max_clusters=1)
    found = sluice.run(pipeline, device=device).candidates
    ranks = np.array([round(128 * c["p_value"]) - 1 for c in found])
    assert len(ranks) == 1000
    assert stats.chisquare(np.bincount(ranks // 16)).pvalue > 1e-3
    assert np.mean([c["p_gumbel"] < 0.1 for c in found]) == pytest.approx(0.1, abs=0.04)


# Two cells, of which only the first is small enough to be a zone: its p-value is the tail of a known distribution.
@on_each_device
@pytest.mark.parametrize(
    ("model", "samples", "law"),
    [
        ("poisson", [[[9, 1], [11, 2]]], stats.binom(20, 1 / 3)),
        ("poisson", [[[5, 1], [295, 99]]], stats.binom(300, 0.01)),
        ("poisson", [[[16, 3], [24, 7]]], stats.binom(40, 0.3)),
        ("poisson", [[[23, 3], [27, 7]]], stats.binom(50, 0.3)),
        ("poisson", [[[300_500, 3], [699_500, 7]]], stats.binom(10**6, 0.3)),
        ("bernoulli", [[[2, 1], [1, 4]]], stats.hypergeom(8, 3, 3)),
        ("bernoulli", [[[40, 60], [60, 140]]], stats.hypergeom(300, 100, 100)),
        ("permutation", [[[2, 0], [12, 0]], [[5, 0], [9, 0]]], stats.hypergeom(28, 14, 7)),
    ],
)
@pytest.mark.slow
def test_p_values_are_exact_tails_where_those_are_known(sluice, device, model, samples, law):
    source = sluice.source(samples, axes=["time", "x", "plane"])
    (cluster,) = sluice.run(scan_of(source, model=model, replicates=200000), device=device).candidates
    tail = law.sf(samples[-1][0][0] - 1)
    assert cluster["p_value"] == pytest.approx(tail, abs=4 * (tail * (1 - tail) / 200000) ** 0.5)


@on_each_device
@pytest.mark.parametrize(("model", "cases"), MODELS)
def test_only_the_seed_changes_a_byte(sluice, device, model, cases):
    source = sluice.source(null_studies(model, cases, 2), axes=AXES)
    pipeline = scan_of(source, along="t", model=model, analysis="retrospective", replicates=2500)
    plain = sluice.run(pipeline, "--set=run.threads=1")
    assert sluice.run(pipeline, "--set=run.threads=3", "--block=1", device=device).stdout == plain.stdout
    reseeded = sluice.run(pipeline, "--set=scan.seed=2", device=device).candidates[0]
    assert reseeded["llr"] == plain.candidates[0]["llr"]
    assert reseeded["p_gumbel"] != plain.candidates[0]["p_gumbel"]

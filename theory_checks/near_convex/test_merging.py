"""How errors compose when coresets are merged and reduced again: Lemma 17 and Algorithm 2.

The loss is (p·x)², for which the worst query is an eigenvector.
"""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore import nearconvex as nc
from kdecore.testing import Integers, Interval, assert_at_most, between, scales, seeds
from theory_checks.checking import printed, proof_step, repaired
from theory_checks.near_convex.cases import worst_quadratic_error as error

pytestmark = pytest.mark.slow

EPSILON, ROWS = 0.2, 6000
SIZE = 3600
"""By the matrix Chernoff bound, so many draws by leverage in d ≤ 2 have an error above ε with
probability at most 4 exp(−ε² SIZE/6), which is below 1e-9."""


def random_part(rng, dim, scale=1.0):
    """The rows grow, so that the first are no guide to the rest."""
    rows = scale * rng.normal(size=(ROWS, dim)) * np.geomspace(1, 100, ROWS)[:, None]
    return rows, rng.lognormal(size=ROWS)


def by_sensitivity(part, rng):
    core = nc.coreset(
        part[0], loss=nc.Lz(2), weights=part[1], size=SIZE, method="sensitivity", rng=rng
    )
    return core.X, core.weights


def first_rows(part, rng):
    rows, weights = part
    return rows[:SIZE], weights[:SIZE] * weights.sum() / weights[:SIZE].sum()


REDUCTIONS = {
    "dim": st.integers(1, 2),
    "seed": seeds(),
    "reduce": by_sensitivity,
    "wrong": {"keeping the first rows": {"reduce": first_rows}},
    "examples": 15,
}


def merged(parts):
    return tuple(np.concatenate(column) for column in zip(*parts, strict=True))


def buckets_after(batches, reduce):
    """Algorithm 2's loop. The result maps each occupied level to its coreset."""
    buckets = {}
    for batch in batches:
        level, core = 1, reduce(batch)
        while level in buckets:
            level, core = level + 1, reduce(merged([buckets.pop(level), core]))
        buckets[level] = core
    return buckets


@proof_step("Lemma 17, merging", scale=scales(2), **REDUCTIONS)
def test_a_union_has_the_larger_error(scale, dim, seed, reduce):
    """The union of an ε₁-coreset and an ε₂-coreset is a max(ε₁, ε₂)-coreset of the union, so two
    samples that are sized for ε merge into an ε-coreset."""
    rng = np.random.default_rng(seed)
    parts = [random_part(rng, dim), random_part(rng, dim, scale)]
    cores = [reduce(part, rng) for part in parts]
    larger = max(map(error, parts, cores))
    assert_at_most([error(merged(parts), merged(cores)), larger], [larger, EPSILON], atol=1e-9)


@proof_step("Lemma 17, reducing", **REDUCTIONS)
def test_errors_multiply(dim, seed, reduce):
    """An ε₂-coreset of an ε₁-coreset has error at most (1 + ε₁)(1 + ε₂) − 1, which is at most
    (1 + ε)² − 1 if both samples are sized for ε."""
    rng = np.random.default_rng(seed)
    parts = [random_part(rng, dim) for _ in range(3)]
    whole, first = merged(parts), merged([reduce(part, rng) for part in parts])
    second = reduce(first, rng)
    product = (1 + error(whole, first)) * (1 + error(first, second)) - 1
    assert_at_most([error(whole, second), product], [product, (1 + EPSILON) ** 2 - 1], atol=1e-9)


@printed(
    "Lemma 17, error",
    epsilon=Interval(0.001, 0.5),
    levels=Integers(1, 64),
    wrong={"levels of error ε/L": {"share": 1}},
    examples=500,
)
def test_the_error_budget(epsilon, levels, share=0.5):
    """Equation 8: L levels of error ε/2L stay within a factor of 1 ± ε."""
    step = share * epsilon / levels
    return [(1 + step) ** levels - 1, 1 - (1 - step) ** levels], epsilon


@printed("Algorithm 2", false="misprint")
def test_the_top_bucket_is_not_enough():
    """The top bucket is an ε-coreset of the stream.

    Three equal batches, and reductions that lose nothing. The third batch is left in the lowest
    bucket, so the error is 1/3 at every query, against ε = 1/4.
    """
    batch = np.ones((2, 1), dtype=int), np.array([Fraction(1)] * 2)
    buckets = buckets_after([batch] * 3, reduce=lambda part: part)
    returned = buckets[max(buckets)][1].sum()
    return 1 - returned / (3 * batch[1].sum()), Fraction(1, 4)


@repaired(
    "Algorithm 2, repaired",
    count=st.sampled_from([8, 3, 1, 7, 16]),
    drift=between(-0.2, 0.2),
    **REDUCTIONS,
)
def test_all_buckets_together(count, drift, dim, seed, reduce):
    """If each reduction has error at most ε, the union of all the buckets has error at most
    (1 + ε)^h − 1, where h is the tree's height, from 1 to 5. Samples that are sized for ε do.

    The errors of samples mostly cancel. Here each also scales its weights by 1 + `drift`, so that
    they compound.
    """
    rng, errors = np.random.default_rng(seed), []

    def measured(part):
        rows, weights = reduce(part, rng)
        core = rows, weights * (1 + drift)
        errors.append(error(part, core))
        return core

    batches = [random_part(rng, dim) for _ in range(count)]
    buckets = buckets_after(batches, measured)
    factors = np.array([1 + max(errors), (1 + EPSILON) * (1 + abs(drift))])
    bounds = factors ** max(buckets) - 1
    assert_at_most(error(merged(batches), merged(buckets.values())), bounds, atol=1e-9)

"""How errors compose when coresets are merged and reduced again: Lemma 17 and Algorithm 2.

The loss is (p·x)², for which the worst query is an eigenvector.
"""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore import nearconvex as nc
from kdecore.testing import assert_at_most, between, scales, seeds
from theory_checks.checking import confirm_violated, counterexample, inequality
from theory_checks.near_convex.cases import worst_quadratic_error as error

pytestmark = pytest.mark.slow

SHAPES = {"dim": st.integers(1, 2), "size": st.integers(8, 16), "seed": seeds(), "examples": 40}


def random_part(rng, dim, scale=1.0):
    return scale * rng.normal(size=(40, dim)), rng.lognormal(size=40)


def reduced(part, size, rng):
    core = nc.coreset(part[0], loss=nc.Lz(2), weights=part[1], size=size, rng=rng)
    return core.X, core.weights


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


@inequality("Lemma 17, merging", scale=scales(2), **SHAPES)
def test_a_union_has_the_larger_error(scale, dim, size, seed):
    """The union of an ε₁-coreset and an ε₂-coreset is a max(ε₁, ε₂)-coreset of the union."""
    rng = np.random.default_rng(seed)
    parts = [random_part(rng, dim), random_part(rng, dim, scale)]
    cores = [reduced(part, size, rng) for part in parts]
    assert_at_most(error(merged(parts), merged(cores)), max(map(error, parts, cores)), atol=1e-9)


@inequality("Lemma 17, reducing", **SHAPES)
def test_errors_multiply(dim, size, seed):
    """An ε₂-coreset of an ε₁-coreset has error at most (1 + ε₁)(1 + ε₂) − 1."""
    rng = np.random.default_rng(seed)
    part = random_part(rng, dim)
    first = reduced(part, 2 * size, rng)
    second = reduced(first, size, rng)
    product = (1 + error(part, first)) * (1 + error(first, second))
    assert_at_most(error(part, second), product - 1, atol=1e-9)


@inequality("Lemma 17, error", epsilon=between(0.001, 0.5), levels=st.integers(1, 64))
def test_the_error_budget(epsilon, levels):
    """Equation 8: L levels of error ε/2L stay within a factor of 1 ± ε."""
    step = epsilon / (2 * levels)
    assert_at_most([(1 + step) ** levels - 1, 1 - (1 - step) ** levels], epsilon)


@counterexample("Algorithm 2")
def test_the_top_bucket_is_not_enough():
    """The top bucket is an ε-coreset of the stream.

    Three equal batches, and reductions that lose nothing. The third batch is left in the lowest
    bucket, so the error is 1/3 at every query, against ε = 1/4.
    """
    batch = np.ones((2, 1), dtype=int), np.array([Fraction(1)] * 2)
    buckets = buckets_after([batch] * 3, reduce=lambda part: part)
    returned = buckets[max(buckets)][1].sum()
    confirm_violated(1 - returned / (3 * batch[1].sum()), Fraction(1, 4))


@inequality("Algorithm 2, repaired", count=st.integers(3, 7), **(SHAPES | {"examples": 25}))
def test_all_buckets_together(count, dim, size, seed):
    """The union of all the buckets has error at most (1 + ε)^h − 1, where h is the tree's height
    and ε the largest error of one reduction."""
    rng, errors = np.random.default_rng(seed), []

    def reduce(part):
        core = reduced(part, size, rng)
        errors.append(error(part, core))
        return core

    batches = [random_part(rng, dim) for _ in range(count)]
    buckets = buckets_after(batches, reduce)
    bound = (1 + max(errors)) ** max(buckets) - 1
    assert_at_most(error(merged(batches), merged(buckets.values())), bound, atol=1e-9)

"""Lemma 17's size, which is false for the paper's own logistic loss, and what is true instead.

The n rows lie evenly on the unit circle and have one label, and λ = √n. docs/errata.md shows that
the lemma's hypotheses hold there, with β = 1/2.
"""

import math

import numpy as np
import pytest
from flint import arb, ctx

from kdecore import nearconvex as nc
from kdecore.testing import assert_usually_at_most
from theory_checks.checking import printed, repaired
from theory_checks.near_convex import designs
from theory_checks.near_convex.sampling import errors, paper_bounds, reweightings, theorem_3


def is_too_few(rows, n):
    """Whether balls show that no `rows` weighted rows have an error of at most 1/2.

    At x = 0 all rows lose the same, so the weights sum to at most 3n/2. Some arc of half-width
    θ = π/rows has no kept row inside. Aim x at its middle, with p·x + b = −ln n at its ends and 0
    at the angles ±θ/√2. A kept row then loses at most 1/nλ + ‖x‖²/2n. Any row loses at least
    (p·x + b)₊/λ + ‖x‖²/2n, and the sum of (p·x + b)₊ is at least its integral less its peak.
    """
    lam = arb(n).sqrt()
    theta = arb.pi() / rows
    inner = theta / arb(2).sqrt()
    length = arb(n).log() / (inner.cos() - theta.cos())
    integral = n / arb.pi() * length * (inner.sin() - inner * inner.cos())
    peak = length * (1 - inner.cos())
    full = (integral - peak) / lam + length**2 / 2
    kept = 3 * (1 / lam + length**2 / 2) / 2
    return bool(kept < full / 2)


def rows_needed(n):
    """A lower bound on the size of every coreset with ε = 1/2, by bisection."""
    too_few, others = 0, n
    with ctx.workprec(4 * n.bit_length() + 64):
        while others - too_few > 1:
            middle = (too_few + others) // 2
            if is_too_few(middle, n):
                too_few = middle
            else:
                others = middle
    return too_few + 1


@printed("Lemma 17, size", false="substantive", n=10**100, needed=rows_needed(10**100))
def test_logistic_coresets_grow_as_a_power_of_n(n, needed):
    """If t is of order n^β with 0.1 < β < 0.8, Algorithm 2 gives an ε-coreset of (log n)^O(1) rows.
    The ratio takes that to be (log₂ n)³, at n = 10¹⁰⁰; no power would do."""
    return needed, math.log2(n) ** 3


@pytest.mark.parametrize("power", [1, 2, 5, 10])
def test_no_power_saves_lemma_17(power):
    n = 10 ** (40 * power)
    assert rows_needed(n) > n.bit_length() ** power


def test_the_rows_needed_are_those_of_the_errata():
    assert [rows_needed(10**digits) for digits in (20, 40, 60)] == [58, 4998, 460_789]


def test_the_arc_defeats_a_coreset_of_the_library_s_loss():
    """The slow twin of `is_too_few`: each row's loss is summed, and the kept rows have all the
    weight that they may. Each of 10⁵ rows stands for 10¹⁵ of the n."""
    n, distinct = 10**20, 10**5
    rows = rows_needed(n) - 1
    theta = np.pi / rows
    length = math.log(n) / (np.cos(theta / np.sqrt(2)) - np.cos(theta))
    query = np.array([[-length, 0, length * np.cos(theta / np.sqrt(2))]])

    def mean_loss(angles):
        X = np.column_stack([np.cos(angles), np.sin(angles)])
        weights = np.full(len(X), n / len(X))
        return nc.Logistic(C=n**-0.5).terms(X, np.ones(len(X)), weights, query).mean()

    full = mean_loss(2 * np.pi * np.arange(distinct) / distinct)
    kept = 1.5 * mean_loss(theta + 2 * theta * np.arange(rows))
    assert 0.45 < kept / full < 0.5


def merged_and_reduced(batches, reduce):
    """The weights at the tree's root. Each batch has a weight for each distinct row."""
    if len(batches) == 1:
        return reduce(batches[0])
    return reduce(sum(merged_and_reduced(half, reduce) for half in np.split(batches, 2)))


def check_tree(n, total, rng):
    epsilon = 0.5
    delta = 0.01
    levels = 3
    (X, y, weights), queries = designs.classes_and_a_light_row(n, n**0.5)

    def reduce(node):
        # A node's rows own only their share of the penalty, so t does not fall with their number.
        bounds = paper_bounds(nc.Logistic(C=n**0.5 / node.sum()), X, y, node)
        size = theorem_3(total(bounds.sum(), n), 4, epsilon / (2 * levels), delta / 2**levels)
        return node * reweightings(bounds, size, 1, rng)[0]

    batches = weights * rng.dirichlet(np.ones(2 ** (levels - 1)), len(X)).T
    factors = np.array([merged_and_reduced(batches, reduce) for _ in range(10)]) / weights
    losses = weights[:, None] * nc.Logistic(C=n**-0.5).terms(X, y, weights, queries)
    assert_usually_at_most(errors(factors, losses), epsilon, failure_rate=delta)


@repaired(
    "Lemma 17, size, repaired", wrong={"(log n)² for t": {"total": lambda t, n: math.log(n) ** 2}}
)
def test_each_node_needs_the_size_of_theorem_6(rng, total=lambda t, n: t):
    """A tree of L levels gives an ε-coreset with probability 1 − δ if each node has Theorem 6's
    size for the error ε/2L, which is n^β times a power of log n. Here β = 1/2, and n is 10⁴ to
    10²⁴."""
    for n in (1e24, 1e12, 1e4):
        check_tree(n, total, rng)

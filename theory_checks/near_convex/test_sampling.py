"""The sampling theorems: with probability 1 − δ, the sample is an ε-coreset.

The supremum over queries is exact for Theorem 3. Elsewhere it is over some 50 queries of all
scales, which can only understate it. Each wrong variant is false whatever its constant, since the
draws that it gives to a row with a fixed share of some query's loss fall without limit along the
range that is tried.
"""

import itertools
import math

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore import nearconvex as nc
from kdecore.testing import assert_usually_at_most, seeds
from theory_checks.checking import our_bound, printed, repaired
from theory_checks.near_convex import designs
from theory_checks.near_convex.cases import ROWS, rippled_loss, worst_quadratic_error
from theory_checks.near_convex.sampling import (
    MOST_DRAWS,
    errors,
    paper_bounds,
    reweightings,
    theorem_3,
)

pytestmark = pytest.mark.slow

EPSILONS = 0.5, 1e-2, 1e-4, 1e-6
DELTA = 0.01
TRIALS = 300


@printed(
    "Theorem 3",
    wrong={
        "t/ε for t/ε²": {"size": lambda t, d, e, delta: theorem_3(t, d, e**0.5, delta)},
        "√t for t": {"size": lambda t, *rest: theorem_3(t**0.5, *rest)},
        "no d′": {"size": lambda t, _, *rest: theorem_3(t, 1, *rest)},
        "no log(1/δ)": {"size": lambda t, d, e, _: theorem_3(t, d, e, 1)},
    },
)
def test_sensitivity_sampling(rng, size=theorem_3):
    """c(t/ε²)(d′ log t + log(1/δ)) draws by sensitivity are an ε-coreset with probability 1 − δ.
    Here c = 3, t is 2 to 64, d′ is 1 to 64, ε is 10⁻⁶ to 1/2, and δ is 10⁻⁶ to 1/2.

    A query is any set of d′ of the td′ rows, and those rows lose 1. So each sensitivity is 1/d′,
    and the worst query takes the d′ rows that were drawn most often, or least.
    """
    shapes = [(2, 1), (2, 64), (8, 8), (64, 1), (64, 4)]
    for (t, d), epsilon, delta in itertools.product(shapes, EPSILONS, [0.5, 1e-6]):
        trials = max(TRIALS, 4000 // (t * d))
        draws = 3 * size(t, d, epsilon, delta)
        factors = np.sort(reweightings(np.ones(t * d), draws, trials, rng))
        worst = np.maximum(1 - factors[:, :d].mean(axis=1), factors[:, -d:].mean(axis=1) - 1)
        assert_usually_at_most(worst, epsilon, failure_rate=delta)


@our_bound(
    "Theorem 3, as sampled",
    wrong={
        "t/ε for t/ε²": {"ask": lambda epsilon: {"epsilon": epsilon**0.5, "delta": DELTA}},
        "uniform sampling": {"ask": lambda _: {"size": 5000, "method": "uniform"}},
    },
)
def test_the_library_s_size(rng, ask=lambda epsilon: {"epsilon": epsilon, "delta": DELTA}):
    """`coreset` takes c = 1, which is enough for the loss (p·x)², with ε from 0.03 to 1/2."""
    X = rng.normal(size=(20_000, 2)) * [1, 0]
    X[0, 1] = 1  # One row alone sees the second axis.
    for epsilon in (0.03, 0.5):
        cores = [nc.coreset(X, loss=nc.Lz(2), rng=rng, **ask(epsilon)) for _ in range(30)]
        assert max(core.size for core in cores) < len(X) / 2
        found = [worst_quadratic_error((X, 1), (core.X, core.weights)) for core in cores]
        assert_usually_at_most(found, epsilon, failure_rate=DELTA)


def by_weight(loss, X, y, weights):
    """Uniform sampling, of as many rows as the paper's bounds ask for."""
    return weights / weights.sum() * paper_bounds(loss, X, y, weights).sum()


def of_another_loss(other):
    return lambda loss, X, y, weights: nc.sensitivities(X, y, loss=other, weights=weights)


UNIFORM = {"uniform sampling": {"bounds": by_weight}}
LEVERAGES = {"bounds": of_another_loss(nc.Lz(2))}


def check_algorithm_1(loss, data, rng, bounds, *, aimed=(), shrink=1):
    """Draw by `bounds` for each ε, as many rows as Theorem 3 asks for if t is cut to `shrink` t."""
    X, y, weights = data
    length = X.shape[1] + (y is not None)
    scattered = rng.normal(size=(40, length)) * 10 ** rng.uniform(-2, 2, (40, length))
    queries = np.vstack([scattered, 100 * np.eye(length), -100 * np.eye(length), *aimed])
    losses = weights[:, None] * loss.terms(X, y, weights, queries)
    scores = bounds(loss, X, y, weights)
    for epsilon in EPSILONS:
        size = theorem_3(max(1, shrink * scores.sum()), length + 1, epsilon, DELTA)
        if size <= MOST_DRAWS:
            found = errors(reweightings(scores, size, TRIALS, rng), losses)
            assert_usually_at_most(found, epsilon, failure_rate=DELTA)


def ladder(d, z, decades):
    """Along each axis, rows of five lengths have equal parts of the loss |p·x|^z. The shortest have
    10^decades copies, so a bound with a wrong power of the length starves one end."""
    copies = np.geomspace(10.0**decades, 1, 5)
    X = np.kron(np.eye(d), (copies[0] / copies[:, None]) ** (1 / z))
    return X, None, np.tile(copies, d)


def regression_data(z, rng, dims=(1, 2, 8)):
    """n runs from 40 to 10¹³."""
    for d in dims:
        yield designs.heavy_tails(rng, 40, d), None, np.ones(40)
        yield ladder(d, z, decades=3)
        yield ladder(d, z, decades=12)


def check_lz(exponents, rng, bounds):
    for z in exponents:
        for data in regression_data(z, rng):
            check_algorithm_1(nc.Lz(z), data, rng, bounds)


@printed("Theorem 6(i)", wrong=UNIFORM)
def test_any_near_convex_loss(rng, bounds=paper_bounds):
    """Algorithm 1, with Theorem 3's size and c = 1, gives an ε-coreset with probability 1 − δ. Here
    and in the corollaries ε is 10⁻⁶ to 1/2, and n reaches 10¹²."""
    for z, c2 in [(0.8, 2), (1.5, 100), (3, 2)]:
        for data in regression_data(z, rng, dims=[2]):
            check_algorithm_1(rippled_loss(z, c2), data, rng, bounds)


def check_classifier(kind, rng, bounds, power):
    """The size takes n/λ to `power`."""
    n = 1e14
    cases = itertools.product([1e13, 1e8, 1e4, 1], [0.5, 1e-6], [20, 300])
    for n_over_lambda, positives, copies in cases:
        data, aimed = designs.classes_and_a_light_row(n, n_over_lambda, positives, copies)
        shrink = n_over_lambda ** (power - 1)
        check_algorithm_1(kind(C=n_over_lambda / n), data, rng, bounds, aimed=aimed, shrink=shrink)


SLOWER_GROWTH = {"no factor n/λ": {"power": 0}, "√(n/λ) for n/λ": {"power": 0.5}}


@repaired("Corollary 7", wrong=UNIFORM | SLOWER_GROWTH)
def test_logistic(rng, bounds=paper_bounds, power=1):
    """Theorem 6(i) holds for logistic loss, with Lemma 26 repaired. n/λ is 1 to 10¹³, and one
    class has half of the rows or a millionth."""
    check_classifier(nc.Logistic, rng, bounds, power)


@printed("Corollary 8", wrong=UNIFORM | {"ℓ₂ leverages": LEVERAGES})
def test_lz_below_one(rng, bounds=paper_bounds):
    """Theorem 6(i) holds for |p·x|^z with z < 1."""
    check_lz([0.3, 0.8], rng, bounds)


@repaired("Corollary 9", wrong=SLOWER_GROWTH)
def test_hinge(rng, bounds=paper_bounds, power=1):
    """Theorem 6(i) holds for hinge loss, with Lemma 29 repaired, on the data of Corollary 7."""
    check_classifier(nc.Hinge, rng, bounds, power)


@repaired(
    "Corollary 10, repaired", wrong=UNIFORM | {"κ = 1": {"bounds": of_another_loss(nc.Lz(1))}}
)
def test_resistant(rng, bounds=paper_bounds):
    """Theorem 6(i) holds for min(|p·x|, ‖x‖_z) with Lemma 34 repaired, so that the size depends on
    the longest row. That is up to 10¹² times the cap."""
    for z, shortest in itertools.product([1, 2, 4], [1e-6, 1]):
        for X, y, weights in regression_data(1, rng, dims=[2, 4]):
            check_algorithm_1(nc.Resistant(z), (shortest * X, y, weights), rng, bounds)


@printed("Corollary 36", wrong=UNIFORM | {"ℓ₂ leverages at z = 3": LEVERAGES | {"exponents": [3]}})
def test_lz(rng, bounds=paper_bounds, exponents=(1, 1.5, 2, 3, 6)):
    """Theorem 6(i) holds for |p·x|^z with z from 1 to 6."""
    check_lz(exponents, rng, bounds)


@printed("Corollary 38", wrong=UNIFORM)
def test_squared_distance(rng, bounds=paper_bounds):
    """Theorem 6(i) holds for ‖p − x‖²."""
    for data in regression_data(2, rng):
        check_algorithm_1(nc.SquaredDistance(), data, rng, bounds)


@printed(
    "Algorithm 1",
    data=ROWS,
    share=st.sampled_from([0.1, 0.4, 0.7]),
    seed=seeds(),
    wrong={"uniform sampling": {"method": "uniform"}, "no w(q)": {"power": 0}},
    examples=30,
)
def test_weights_are_unbiased(data, share, seed, method="fsvd", power=1):
    """Each draw of q adds w(q)t/(s(q)m) to its weight, which makes every sum unbiased. The main
    text takes w = 1, and the appendix's proofs have the factor w(q)."""
    X, weights = data
    size = math.ceil(share * len(X))
    s = nc.sensitivities(X, loss=nc.Lz(2), weights=weights, method="fsvd")
    core = nc.coreset(X, loss=nc.Lz(2), weights=weights, method=method, size=size, rng=seed)
    draws = core.weights * s[core.indices] * size / (weights[core.indices] ** power * s.sum())
    np.testing.assert_allclose(draws, draws.round(), rtol=1e-9)
    assert draws.round().sum() == size

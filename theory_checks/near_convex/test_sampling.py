"""The sampling theorems: with probability 1 − δ, the sample is an ε-coreset.

The theorems leave their constant open, and it is 1 here. The supremum over queries is exact for
Theorem 3; elsewhere it is over 40 queries of all scales, which can only understate it.
"""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore import nearconvex as nc
from kdecore.testing import assert_usually_at_most, seeds
from theory_checks.checking import confirm_violated, counterexample, identity, probability
from theory_checks.near_convex.cases import ROWS, rippled_loss, worst_quadratic_error

pytestmark = pytest.mark.slow

EPSILON, DELTA = 0.5, 0.1
N = 12_000
TRIALS = 30


def heavy_tailed_rows(rng):
    return rng.standard_t(1.5, size=(N, 2))


def check_theorem_3(draw, seed, trials):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 2)) * [1, 0]
    X[0, 1] = 1  # One row alone sees the second axis.
    cores = [draw(X, rng) for _ in range(trials)]
    assert max(core.size for core in cores) < len(X) / 10
    errors = [worst_quadratic_error((X, 1), (core.X, core.weights)) for core in cores]
    assert_usually_at_most(errors, EPSILON, failure_rate=DELTA)


@probability("Theorem 3", trials=100)
def test_sensitivity_sampling(seed, trials):
    """(t/ε²)(d′ log t + log(1/δ)) draws by sensitivity are an ε-coreset with probability 1 − δ."""
    check_theorem_3(
        lambda X, rng: nc.coreset(X, loss=nc.Lz(2), epsilon=EPSILON, delta=DELTA, rng=rng),
        seed,
        trials,
    )


def test_a_larger_uniform_sample_fails_theorem_3():
    with pytest.raises(AssertionError, match="the bound failed in"):
        check_theorem_3(
            lambda X, rng: nc.coreset(X, loss=nc.Lz(2), size=150, method="uniform", rng=rng), 0, 100
        )


def check_algorithm_1(loss, seed, trials):
    rng = np.random.default_rng(seed)
    X, y = heavy_tailed_rows(rng), None
    if getattr(loss, "classifies", False):
        X, y = X / np.linalg.norm(X, axis=1).max(), X[:, 0] + rng.normal(size=N) > 0
    length = X.shape[1] + (y is not None)
    queries = rng.normal(size=(40, length)) * 10 ** rng.uniform(-2, 2, (40, length))
    sampler = nc.Sampler(X, y, loss=loss, method="fsvd")
    t = sampler.draw(1, rng=rng).total_sensitivity
    size = int(np.ceil(t / EPSILON**2 * (3 * np.log(t) - np.log(DELTA))))
    assert size < N, "the sample would be all the data"
    # A classifier's rows each own a part of the penalty, so the terms must be the full data's.
    terms = loss.terms(X, None if y is None else 2.0 * y - 1, np.ones(N), queries)
    terms /= terms.sum(axis=0)
    cores = (sampler.draw(size, rng=rng) for _ in range(trials))
    errors = [np.abs(1 - core.weights @ terms[core.indices]).max() for core in cores]
    assert_usually_at_most(errors, EPSILON, failure_rate=DELTA)


@probability("Theorem 6(i)", trials=TRIALS)
def test_any_near_convex_loss(seed, trials):
    """Algorithm 1, with Theorem 3's size, gives an ε-coreset with probability 1 − δ."""
    check_algorithm_1(rippled_loss(z=1.5, c2=2), seed, trials)


@probability("Corollary 7", trials=TRIALS)
def test_logistic(seed, trials):
    """Theorem 6(i) holds for logistic loss, with Lemma 26 repaired."""
    check_algorithm_1(nc.Logistic(C=1 / N), seed, trials)


@probability("Corollary 8", trials=TRIALS)
def test_lz_below_one(seed, trials):
    """Theorem 6(i) holds for |p·x|^z with z < 1."""
    check_algorithm_1(nc.Lz(0.8), seed, trials)


@probability("Corollary 9", trials=TRIALS)
def test_hinge(seed, trials):
    """Theorem 6(i) holds for hinge loss, with Lemma 29 repaired."""
    check_algorithm_1(nc.Hinge(C=1 / N), seed, trials)


@probability("Corollary 10", trials=TRIALS)
def test_resistant(seed, trials):
    """Theorem 6(i) holds for min(|p·x|, ‖x‖_z), with Lemma 34 repaired, which changes the size."""
    check_algorithm_1(nc.Resistant(2), seed, trials)


@probability("Corollary 36", trials=TRIALS)
def test_lz(seed, trials):
    """Theorem 6(i) holds for |p·x|^z with z ≥ 1."""
    check_algorithm_1(nc.Lz(3), seed, trials)


@probability("Corollary 38", trials=TRIALS)
def test_squared_distance(seed, trials):
    """Theorem 6(i) holds for ‖p − x‖²."""
    check_algorithm_1(nc.SquaredDistance(), seed, trials)


@counterexample("Algorithm 1")
def test_printed_weights_forget_the_input_weights():
    """On weighted input, the weights v(q) = t/(s(q)m) give an ε-coreset.

    One row of weight 5 is drawn every time, and comes back with weight 1: an error of 4/5 at every
    query, whatever m is, against ε = 1/2.
    """
    weight, s, t, m = 5, Fraction(1), Fraction(1), 1000
    returned = m * (t / (s * m))
    confirm_violated(abs(1 - returned / weight), Fraction(1, 2))


@identity("Algorithm 1, repaired", data=ROWS, size=st.integers(1, 3), seed=seeds())
def test_weights_are_unbiased(data, size, seed):
    """Each draw of q adds w(q)t/(s(q)m) to its weight, which makes every sum unbiased."""
    X, weights = data
    options = {"loss": nc.Lz(2), "weights": weights, "method": "fsvd"}
    s, core = nc.sensitivities(X, **options), nc.coreset(X, size=size, rng=seed, **options)
    draws = core.weights * s[core.indices] * size / (weights[core.indices] * s.sum())
    np.testing.assert_allclose(draws, draws.round(), rtol=1e-9)
    assert draws.round().sum() == size

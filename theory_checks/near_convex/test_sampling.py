"""The sampling theorems: with probability 1 − δ, the sample is an ε-coreset.

The theorems leave their constant open, and it is 1 here. The supremum over queries is exact for
Theorem 3; elsewhere it is over the axes and 40 queries of all scales, which can only
understate it.
"""

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore import nearconvex as nc
from kdecore.testing import assert_usually_at_most, seeds
from theory_checks.checking import printed, repaired
from theory_checks.near_convex.cases import ROWS, rippled_loss, worst_quadratic_error

pytestmark = pytest.mark.slow

EPSILON, DELTA = 0.5, 0.1
N = 20_000
TRIALS = 30
UNIFORM = {"uniform sampling": {"method": "uniform"}}


@printed("Theorem 3", wrong=UNIFORM)
def test_sensitivity_sampling(rng, method="sensitivity"):
    """(t/ε²)(d′ log t + log(1/δ)) draws by sensitivity are an ε-coreset with probability 1 − δ."""
    X = rng.normal(size=(2000, 2)) * [1, 0]
    X[0, 1] = 1  # One row alone sees the second axis.
    size = {"epsilon": EPSILON, "delta": DELTA} if method == "sensitivity" else {"size": 200}
    cores = [nc.coreset(X, loss=nc.Lz(2), method=method, rng=rng, **size) for _ in range(100)]
    assert max(core.size for core in cores) <= 200
    errors = [worst_quadratic_error((X, 1), (core.X, core.weights)) for core in cores]
    assert_usually_at_most(errors, EPSILON, failure_rate=DELTA)


def rows_with_one_apart(rng):
    """Heavy tails along the first axis. One row alone sees the second, and is the longest."""
    X = rng.standard_t(1.5, size=(N, 2)) * [1, 0]
    X[0] = 0, 1000 * np.abs(X).max()
    return X


def classes(rng, positives):
    X = rng.standard_t(1.5, size=(N, 2))
    order = (X[:, 0] + rng.normal(size=N)).argsort().argsort()
    return X / np.linalg.norm(X, axis=1).max(), np.where(order < positives, 1.0, -1.0)


def check_algorithm_1(loss, X, y, rng, method):
    """`method` draws as many rows as Theorem 3 asks for with the paper's bounds."""
    length = X.shape[1] + (y is not None)
    queries = rng.normal(size=(40, length)) * 10 ** rng.uniform(-2, 2, (40, length))
    queries = np.vstack([queries, 100 * np.eye(length), -100 * np.eye(length)])
    t = nc.sensitivities(X, y, loss=loss, method="fsvd").sum()
    size = int(np.ceil(t / EPSILON**2 * (3 * np.log(t) - np.log(DELTA))))
    if size >= N:
        raise ValueError("the sample would be all the data")
    # A classifier's rows each own a part of the penalty, so the terms must be the full data's.
    terms = loss.terms(X, y, np.ones(N), queries)
    terms /= terms.sum(axis=0)
    sampler = nc.Sampler(X, y, loss=loss, method=method)
    cores = (sampler.draw(size, rng=rng) for _ in range(TRIALS))
    errors = [np.abs(1 - core.weights @ terms[core.indices]).max() for core in cores]
    assert_usually_at_most(errors, EPSILON, failure_rate=DELTA)


@printed("Theorem 6(i)", wrong=UNIFORM)
def test_any_near_convex_loss(rng, method="fsvd"):
    """Algorithm 1, with Theorem 3's size, gives an ε-coreset with probability 1 − δ."""
    check_algorithm_1(rippled_loss(z=1.5, c2=2), rows_with_one_apart(rng), None, rng, method)


@repaired("Corollary 7", wrong=UNIFORM)
def test_logistic(rng, method="fsvd"):
    """Theorem 6(i) holds for logistic loss, with Lemma 26 repaired. One class has a single row."""
    check_algorithm_1(nc.Logistic(C=1 / N), *classes(rng, positives=1), rng, method)


@printed("Corollary 8", wrong=UNIFORM)
def test_lz_below_one(rng, method="fsvd"):
    """Theorem 6(i) holds for |p·x|^z with z < 1."""
    check_algorithm_1(nc.Lz(0.8), rows_with_one_apart(rng), None, rng, method)


@repaired("Corollary 9")
def test_hinge(rng):
    """Theorem 6(i) holds for hinge loss, with Lemma 29 repaired. Uniform sampling passes too: a
    rare class would defeat it, but the size grows with the ratio of the classes."""
    check_algorithm_1(nc.Hinge(C=1 / N), *classes(rng, positives=N // 10), rng, "fsvd")


@repaired("Corollary 10, repaired", wrong=UNIFORM)
def test_resistant(rng, method="fsvd"):
    """Theorem 6(i) holds for min(|p·x|, ‖x‖_z) with Lemma 34 repaired, so that the size depends on
    the longest row."""
    check_algorithm_1(nc.Resistant(2), rows_with_one_apart(rng).clip(-3, 3), None, rng, method)


@printed("Corollary 36", wrong=UNIFORM)
def test_lz(rng, method="fsvd"):
    """Theorem 6(i) holds for |p·x|^z with z ≥ 1."""
    check_algorithm_1(nc.Lz(3), rows_with_one_apart(rng), None, rng, method)


@printed("Corollary 38", wrong=UNIFORM)
def test_squared_distance(rng, method="fsvd"):
    """Theorem 6(i) holds for ‖p − x‖²."""
    check_algorithm_1(nc.SquaredDistance(), rows_with_one_apart(rng), None, rng, method)


@printed(
    "Algorithm 1",
    data=ROWS,
    size=st.integers(1, 3),
    seed=seeds(),
    wrong=UNIFORM,
    examples=30,
)
def test_weights_are_unbiased(data, size, seed, method="fsvd"):
    """Each draw of q adds w(q)t/(s(q)m) to its weight, which makes every sum unbiased. The main
    text takes w = 1, and the appendix's proofs have the factor w(q)."""
    X, weights = data
    s = nc.sensitivities(X, loss=nc.Lz(2), weights=weights, method="fsvd")
    core = nc.coreset(X, loss=nc.Lz(2), weights=weights, method=method, size=size, rng=seed)
    draws = core.weights * s[core.indices] * size / (weights[core.indices] * s.sum())
    np.testing.assert_allclose(draws, draws.round(), rtol=1e-9)
    assert draws.round().sum() == size

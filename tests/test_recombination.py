import math

import numpy as np
import pytest

from kdecore._utils.validation import TooLargeError
from kdecore.recombination import recombine


def exact_sums(features, weights):
    columns = np.column_stack([features, np.ones(len(features))]).T
    return np.array([math.fsum(weights * column) for column in columns])


def check(features, weights=None, *, most):
    core = recombine(features, weights)
    weights = np.ones(len(features)) if weights is None else weights
    gap = exact_sums(features[core.indices], core.weights) - exact_sums(features, weights)
    assert np.all(np.abs(gap) <= 1e-12 * exact_sums(np.abs(features), weights))
    assert core.size <= most
    assert np.all(weights[core.indices] > 0)
    return core


@pytest.mark.parametrize(("n", "width"), [(1, 3), (2, 1), (5, 40), (33, 2), (1000, 7), (5000, 90)])
@pytest.mark.parametrize("weighted", [False, True])
def test_sums_are_kept(n, width, weighted):
    rng = np.random.default_rng(n)
    weights = rng.exponential(size=n) if weighted else None
    check(rng.normal(size=(n, width)), weights, most=min(n, width + 1))


def test_dependent_columns_cost_no_rows():
    x = np.random.default_rng(0).normal(size=1000)
    check(np.column_stack([x, x**2, 2 * x]), most=3)
    check(np.column_stack([x, 0 * x, 0 * x + 7, x / 3 + 1]), most=2)


def test_nearly_dependent_fourier_features():
    angles = np.outer(np.random.default_rng(0).uniform(-0.5, 0.5, 5000), np.arange(1, 128))
    check(np.hstack([np.cos(np.pi / 2 * angles), np.sin(np.pi / 2 * angles)]), most=110)


def test_each_column_is_kept_at_its_own_scale():
    features = np.random.default_rng(0).normal(size=(2000, 7)) * np.logspace(-300, 300, 7)
    assert check(features, most=8).size == 8


@pytest.mark.parametrize("seed", range(10))
def test_heavy_tails_and_wild_weights(seed):
    rng = np.random.default_rng(seed)
    weights = 10 ** rng.uniform(-30, 30, 3000) * rng.integers(2, size=3000)
    features = rng.standard_cauchy((3000, 12)) ** 5
    check(features, most=13)
    check(features, weights, most=13)


def test_ties_and_rare_indicators():
    labels = np.repeat(np.arange(6), [3000, 1, 500, 1, 2, 64])
    assert check(np.eye(6)[labels], most=6).size == 6
    check(np.full((100, 4), 0.1), most=1)


def test_long_sums_do_not_drift():
    check(0.1 + np.arange(10**6) % 2, most=2)


def test_the_callers_arrays_are_unchanged():
    features, weights = np.arange(200.0).reshape(100, 2), np.full(100, 3.0)
    recombine(features, weights)
    assert np.array_equal(features.ravel(), np.arange(200))
    assert np.all(weights == 3)


@pytest.mark.parametrize(
    ("features", "weights", "message"),
    [
        ([[1.0], [np.nan]], None, "NaN in row 1"),
        ([[np.inf], [1.0]], [1, 0], "infinity in row 0"),
        (np.empty((0, 2)), None, "no rows"),
        ([1, 2], [1, -1], "negative"),
        ([1, 2], [0, 0], "all zero"),
        ([1, 2], [1], "shape"),
    ],
)
def test_bad_input(features, weights, message):
    with pytest.raises(ValueError, match=message):
        recombine(features, weights)


def test_too_many_columns_are_refused():
    with pytest.raises(TooLargeError, match=r"GiB.*fewer columns"):
        recombine(np.zeros((10_000, 9_000)))


def test_a_total_weight_that_overflows_is_refused():
    with pytest.raises(ValueError, match="scale them down"):
        recombine(np.arange(5.0), np.full(5, 1e308))


def test_a_row_of_weight_zero_may_hold_anything():
    x = np.linspace(0, 1, 50)
    core = recombine(np.append(x, [np.nan, np.inf]), np.append(np.ones(50), [0, 0]))
    assert core.weights @ x[core.indices] == pytest.approx(25)

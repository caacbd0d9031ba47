"""What halving, herding and quantiles all promise."""

import numpy as np
import pytest

from benchmarks.workloads import mix
from kdecore import KDE, compress
from kdecore.methods import Caratheodory, Halving, Herding, Quantile

METHODS = [
    Halving(),
    Halving(signs="balancing", swaps=False),
    Halving(signs="sorted", swaps=False),
    Halving(block_size=None, swaps=False),
    Herding(),
    Herding(space="fourier"),
    Quantile(),
]
every_method = pytest.mark.parametrize("method", METHODS, ids=repr)


def select(method, kde, size, seed=0):
    return method.select(kde, size, np.random.default_rng(seed))


@every_method
@pytest.mark.parametrize("kernel", ["gaussian", "flat-top", "epanechnikov"])
@pytest.mark.parametrize(
    ("n", "dim", "size"),
    [(2, 1, 1), (7, 2, 6), (64, 1, 16), (101, 3, 100), (257, 2, 1), (300, 5, 37), (90, 70, 11)],
)
def test_exactly_size_distinct_rows(method, kernel, n, dim, size):
    points = np.random.default_rng(n).normal(size=(n, dim))
    core = select(method, KDE(points, bandwidth=0.5, kernel=kernel), size)
    assert np.array_equal(core.weights, np.full(size, 1 / size))
    assert core.indices.max() < n


@every_method
@pytest.mark.parametrize("values", [1, 3])
def test_tied_points_are_still_distinct_rows(method, values):
    core = select(method, KDE(np.arange(150) % values, bandwidth=0.1), 90)
    assert core.size == 90
    assert np.allclose(np.bincount(core.indices % values), 90 / values, atol=1)


@every_method
@pytest.mark.parametrize("dim", [1, 2])
def test_a_heavy_row_counts_several_times(method, dim):
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(400, dim)), rng.exponential(size=400)
    points[0], weights[0] = 20, weights[1:].sum()
    counts = select(method, KDE(points, bandwidth=0.5, weights=weights), 40).weights * 40
    assert np.allclose(counts, np.rint(counts))
    assert counts.sum() == pytest.approx(40)
    assert counts[0] == pytest.approx(20, abs=2.1)


@pytest.mark.parametrize("method", [*METHODS, Caratheodory()], ids=repr)
def test_periodic_row_order(method):
    points = 10.0 * (np.arange(766) % 3 == 0) + 0.1 * np.random.default_rng(0).normal(size=766)
    core = compress(KDE(points), size=16, method=method, rng=0)
    assert core.weights[points[core.indices] > 5].sum() == pytest.approx(1 / 3, abs=1 / 16)


@every_method
def test_row_order_does_not_change_the_points(method):
    points, h = mix(2, 500)
    shuffled = np.random.default_rng(1).permutation(points)
    kept = [x[select(method, KDE(x, bandwidth=h), 50).indices, 0] for x in (points, shuffled)]
    assert np.array_equal(*np.sort(kept))


@pytest.mark.slow
@every_method
@pytest.mark.parametrize("kernel", ["gaussian", "flat-top"])
def test_tol_is_met_despite_a_far_outlier(method, kernel):
    points = np.append(np.random.default_rng(0).normal(size=600), 1e9)
    core = compress(KDE(points, bandwidth=0.3, kernel=kernel), tol=0.05, method=method, rng=0)
    assert core.error.l2 <= 0.05
    assert core.size < 150


@pytest.mark.parametrize(("dim", "target"), [(1, 0.004), (2, 0.092)])
def test_error_of_quantiles(dim, target):
    points, h = mix(dim, 4**8)
    assert compress(KDE(points, bandwidth=h), size=256, method="quantile").error.l2 <= target


@pytest.mark.parametrize("weighted", [False, True])
def test_quantiles_are_order_statistics(weighted):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=1001), rng.exponential(size=1001) if weighted else np.ones(1001)
    core = select(Quantile(), KDE(x, weights=weights), 30)
    expected = np.quantile(x, (np.arange(30) + 0.5) / 30, weights=weights, method="inverted_cdf")
    assert np.array_equal(np.sort(x[core.indices]), expected)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (Halving, {"signs": "random"}, "'gram-schmidt', 'balancing', 'sorted'"),
        (Halving, {"block_size": 0}, "block_size"),
        (Halving, {"swaps": "no"}, "True or False"),
        (Herding, {"space": "moments"}, "'kernel', 'fourier'"),
    ],
)
def test_bad_options(method, options, message):
    with pytest.raises(ValueError, match=message):
        method(**options)

"""Gaussian sums by tiles, against differences, where expanding a square would lose digits."""

import numpy as np
import pytest
from scipy.special import logsumexp

from kdecore import KDE


def cloud(kind, n, d, rng):
    x = rng.normal(size=(n, d))
    if kind == "far":
        return x + 1e9
    if kind == "clusters":
        return x + 1e6 * rng.integers(3, size=(n, 1))
    if kind == "outlier":
        x[0] = 1e140
    return x


@pytest.mark.parametrize("kind", ["plain", "far", "clusters", "outlier"])
@pytest.mark.parametrize(("n", "d"), [(61, 4), (1500, 7), (1100, 33)])
@pytest.mark.parametrize("width", [1.0, 0.2, 1e-3])
def test_sums_keep_their_digits(kind, n, d, width):
    rng = np.random.default_rng(0)
    x = cloud(kind, n, d, rng)
    weights = rng.random(n) ** 8
    widths = width * rng.uniform(1, 2, d)
    # Some are beside a point, some between points, and some far out in the tails.
    reach = np.resize([width, 1.0, 30.0], 149)[:, None]
    queries = x[rng.integers(1, n, 149)] + reach * rng.normal(size=(149, d))
    exponents = np.array([np.square((x - query) / widths).sum(axis=1) / 2 for query in queries])
    exact = logsumexp(np.log(weights / weights.sum()) - exponents, axis=1)
    scale = np.log(np.sqrt(2 * np.pi) * widths).sum()

    kde = KDE(x, weights=weights, bandwidth=widths)
    np.testing.assert_allclose(kde.logpdf(queries), exact - scale, rtol=1e-14, atol=1e-12)
    shown = exact > -600
    found = kde.pdf(queries, tol=0)[shown]
    np.testing.assert_allclose(found, np.exp(exact - scale)[shown], rtol=2e-12)


def test_a_compact_cloud_with_many_axes_is_not_sorted_and_keeps_its_digits():
    """The outlier is in no sample of the rows, so only its own leaf shows it."""
    rng = np.random.default_rng(0)
    x = 1e6 + rng.normal(size=(3000, 40)) / 2
    x[1] += 1e4
    queries = np.vstack([x[:200], x[:200] + rng.normal(size=(200, 40))])
    exponents = np.array([np.square(x - query).sum(axis=1) / 2 for query in queries])
    exact = logsumexp(-exponents, axis=1) - np.log(len(x)) - 20 * np.log(2 * np.pi)

    kde = KDE(x, bandwidth=1)
    assert np.array_equal(kde._sums._plain.tree_for(len(queries)).columns, x.T)
    np.testing.assert_allclose(kde.logpdf(queries), exact, rtol=1e-14, atol=1e-12)
    np.testing.assert_allclose(kde.pdf(queries, tol=0), np.exp(exact), rtol=2e-12)

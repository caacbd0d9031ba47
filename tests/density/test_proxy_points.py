"""Sums through cell moments against the plain sum."""

import numpy as np
import pytest

from kdecore import KDE
from kdecore._summation.proxy_points import proxy_points
from tests import naive

KINKED = ["box", "epanechnikov", "biweight", "triweight", "triangular", "exponential"]


@pytest.mark.parametrize("kernel", KINKED)
@pytest.mark.parametrize(("offset", "h"), [(0, 0.1), (1e12, 0.3), (0, 20.0)])
def test_a_grid_and_clustered_queries(kernel, offset, h):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=10_000), rng.normal(size=10_000).round(1)) + offset
    kde = KDE(x, bandwidth=h, kernel=kernel, weights=rng.lognormal(size=len(x)))
    queries = np.append(rng.normal(0, 1e-3, 40), [-3, 2, 2, 1e300]) + offset
    assert proxy_points(kde._sums.profile, kde.points, kde.weights, queries[:, None], h) is not None
    (nodes,), values = kde.grid(51)
    for places, ours in (nodes, values), (queries, kde.pdf(queries)):
        with np.errstate(all="ignore"):
            expected = np.nan_to_num(naive.pdf(kde, places))
        assert ours == pytest.approx(expected, rel=0, abs=1e-11 * expected.max())


def test_reflected_sources():
    x = np.random.default_rng(0).random(20_000)
    kde = KDE(x, bandwidth=0.05, kernel="biweight", bounds=(0, 1))
    (nodes,), values = kde.grid(20, extent=(-0.1, 1.1))
    assert values == pytest.approx(naive.pdf(kde, nodes), rel=0, abs=1e-11)


def test_data_too_wide_for_precise_positions_are_summed_directly():
    x = np.append(np.random.default_rng(0).normal(size=5000), -1e12)
    kde = KDE(x, bandwidth=0.1, kernel="epanechnikov")
    assert kde.pdf([0.123]) == pytest.approx(naive.pdf(kde, [0.123]), rel=1e-12)


@pytest.mark.parametrize("half_width", [0.1, 2.0])
def test_rounded_data_on_the_edge_of_a_box_count_as_in_the_exact_sum(half_width):
    x = np.random.default_rng(0).normal(size=5000).round(1)
    kde = KDE(x, kernel="box", bandwidth=half_width / 3**0.5)
    [nodes], values = kde.grid(101, extent=(-5, 5))
    exact = kde.pdf(nodes, tol=0)
    np.testing.assert_allclose(values, exact, atol=1e-10 * exact.max())
    np.testing.assert_allclose(kde.pdf(nodes), exact, atol=1e-10 * exact.max())
    for node in x.min() + half_width, x.max() - half_width:
        assert kde.pdf([node]) == pytest.approx(kde.pdf([node], tol=0), abs=1e-10)

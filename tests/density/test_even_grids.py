"""Grids of kernels with kinks, by cell moments, against the plain sum."""

import numpy as np
import pytest

from kdecore import KDE
from kdecore._summation import even_grid
from kdecore.domains import Periodic
from tests import naive

KINKED = ["box", "epanechnikov", "biweight", "triweight", "triangular", "exponential"]


@pytest.fixture
def uses(monkeypatch):
    """Moments are taken whatever they cost. The list gets an entry for each grid that uses them."""
    shapes = []

    def always(axes, shape, n):
        shapes.append(shape)
        return True

    monkeypatch.setattr(even_grid, "_costs_less_than_direct_sums", always)
    return shapes


def assert_exact(kde, shape, extent):
    axes, values = kde.grid(shape, extent=extent)
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, kde.dim)
    peak = kde.pdf(kde.points, tol=0).max()
    assert np.abs(values.ravel() - naive.pdf(kde, nodes)).max() <= 1e-10 * peak


@pytest.mark.parametrize("kernel", KINKED)
@pytest.mark.parametrize("dim", [1, 2])
def test_random_grids(kernel, dim, uses):
    """Kernels are narrower than a step or wider than the grid, which may miss the data."""
    rng = np.random.default_rng(dim)
    for trial in range(25):
        points = rng.normal(size=(300, dim)).round(rng.choice([1, 9]))
        points[0] = 1e200
        weights = rng.lognormal(size=300) if trial % 2 else None
        bandwidth = 10 ** rng.uniform(-1.7, 0.7, dim)
        lows = rng.uniform(-8, 3, dim)
        extent = np.column_stack([lows, lows + rng.uniform(1, 12, dim)])
        kde = KDE(points, weights=weights, bandwidth=bandwidth, kernel=kernel)
        with np.errstate(over="ignore"):
            assert_exact(kde, rng.integers(2, 20, dim).tolist(), extent)
    assert len(uses) >= 20


@pytest.mark.parametrize("options", [{"bounds": [(0, 1), None]}, {"domain": Periodic(0, 1)}])
def test_walls(options, uses):
    points = np.random.default_rng(0).random((200, 2))
    kde = KDE(points, bandwidth=0.08, kernel="epanechnikov", **options)
    low = -0.2 if "bounds" in options else 0.03
    axes, values = kde.grid([9, 7], extent=[(low, 0.97)] * 2)
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    assert values.ravel() == pytest.approx(kde.pdf(nodes, tol=0), abs=1e-10)
    assert uses


@pytest.mark.parametrize("dim", [1, 2])
def test_points_on_the_edge_of_a_box_count_as_in_the_direct_sum(dim, uses):
    points = np.random.default_rng(0).integers(-6, 7, (500, dim)) / 2
    kde = KDE(points, bandwidth=np.nextafter(1 / np.sqrt(3), 1), kernel="box")
    axes, values = kde.grid(9, extent=[(-4, 4)] * dim)
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, dim)
    assert values.ravel() == pytest.approx(kde.pdf(nodes, tol=0), abs=1e-13)
    assert uses


def test_nodes_that_rounding_makes_uneven_are_summed_directly(uses):
    points = 1e12 + np.random.default_rng(0).normal(size=(300, 2))
    kde = KDE(points, bandwidth=0.3, kernel="triangular")
    assert_exact(kde, 8, [(1e12 - 3, 1e12 + 3)] * 2)
    assert not uses

"""A grid with no extent holds the whole density, and every grid's values are exact."""

import numpy as np
import pytest

from kdecore import KDE, Variable
from kdecore.density.grids.sheared import sheared_sums
from kdecore.domains import Periodic, Positive, Sphere

X, Y, Z = np.random.default_rng(0).normal(size=(3, 2000))
CENTRES = np.random.default_rng(1).uniform(0, 1000, (10, 2)).repeat(200, axis=0)
CLUSTERS = CENTRES + np.column_stack([X, Y])
THIN = np.column_stack([X, 0.8 * X + 0.003 * Y])
HARD = {
    "outlier": (np.append(X, 2e4), {"bandwidth": 0.2}),
    "heavy outlier": (np.append(X[:50], 1e9), {"bandwidth": 0.4}),
    "outlier of a box": (np.append(X[:50], 2e4), {"bandwidth": 0.4, "kernel": "box"}),
    "lognormal": (np.exp(2 * X), {"bandwidth": 0.01}),
    "cauchy": (X / Y, {"bandwidth": Variable(0.2)}),
    "seam": (X / 100, {"bandwidth": 0.005, "domain": Periodic(0, 360)}),
    "bounded": (np.append(np.abs(X), 1e5), {"bandwidth": 0.2, "bounds": (0, None)}),
    "outlier in the plane": (np.vstack([np.c_[X, Y][:50], [2e4, 2e4]]), {"bandwidth": 0.5}),
    "thin": (THIN, {"covariance": "scott"}),
    "clusters": (CLUSTERS, {"covariance": [[0.5, 0.2], [0.2, 0.5]]}),
    "cities": (CLUSTERS / 50 + [170, 40], {"bandwidth": 0.02, "domain": Sphere()}),
}


def mass(kde, axes, values):
    if kde.domain == Sphere():
        values = values * np.cos(np.radians(axes[1])) * np.radians(1) ** 2
    for nodes in reversed(axes):
        values = np.trapezoid(values, nodes)
    return values


def nodes_of(axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


@pytest.mark.parametrize("name", HARD)
def test_a_default_grid_has_mass_one_and_exact_values(name):
    kde = KDE(HARD[name][0], **HARD[name][1])
    axes, values = kde.grid()
    assert mass(kde, axes, values) == pytest.approx(1, abs=0.01)
    some = np.flatnonzero(values > 1e-12 * values.max())
    some = np.unravel_index(some[:: 1 + len(some) // 200], values.shape)
    places = np.column_stack([nodes[at] for nodes, at in zip(axes, some, strict=True)])
    assert values[some] == pytest.approx(kde.pdf(places, tol=0), abs=1e-9 * values.max())


def test_a_light_outlier_is_left_out_and_the_nodes_stay_even():
    [nodes], _ = KDE(np.append(X, 2e4), bandwidth=0.2).grid()
    assert nodes == pytest.approx(KDE(X, bandwidth=0.2).grid()[0][0])


@pytest.mark.parametrize("name", ["heavy outlier", "seam", "outlier in the plane"])
def test_a_given_shape_is_kept(name):
    kde = KDE(HARD[name][0], **HARD[name][1])
    axes, values = kde.grid(200)
    assert values.shape == (200,) * kde.dim
    assert mass(kde, axes, values) == pytest.approx(1, abs=0.01)


def test_too_few_nodes_are_refused_unless_an_extent_is_given():
    kde = KDE(THIN, covariance="scott")
    with pytest.raises(ValueError, match=r"too coarse.*give an extent"):
        kde.grid(64)
    axes, values = kde.grid(64, extent=[(-1, 1), (-0.8, 0.8)])
    assert np.array_equal(axes[0], np.linspace(-1, 1, 64))
    assert values.ravel() == pytest.approx(kde.pdf(nodes_of(axes), tol=0), abs=1e-9 * values.max())


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("domain", [None, Positive()])
def test_sheared_sums_agree_with_sums_at_each_node(d, domain):
    root = np.array([[0.5, 0, 0], [-0.4, 0.4, 0], [0.3, 0.5, 0.6]])[:d, :d]
    points = np.column_stack([X, Y, Z])[:20, :d] @ root.T
    kde = KDE(np.exp(points), covariance=root @ root.T, domain=domain)
    axes, values = kde.grid([90, 91, 92][:d], extent=[(0.01, 16)] * d)
    lines = kde._domain.transform_axes(axes)
    assert sheared_sums(kde, lines, 1e-10) is not None
    exact = kde.pdf(nodes_of(axes), tol=0)
    slopes = 1 / nodes_of(axes).prod(axis=1) if domain else 1
    assert (np.abs(values.ravel() - exact) / slopes).max() < 1e-10 * (exact / slopes).max()

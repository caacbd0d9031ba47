"""The steps of the certificate against direct computations.

A finished bound has room to spare, so it can stay true on a test's data when one step is wrong.
"""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.polynomial import legendre
from scipy import stats
from scipy.spatial.distance import cdist

from kdecore import KDE, Variable
from kdecore._summation.profiles import autocorrelation_of
from kdecore.density.certificate import Comparison, l2, relative
from kdecore.density.certificate.branch_and_bound import prune
from kdecore.density.certificate.measure import RELATIVE_SLACK, Measure
from kdecore.density.certificate.nodes import Nodes
from kdecore.density.certificate.sphere import least_degree
from tests import naive

FREE = (-np.inf, np.inf)


def gaussian_measure(points, weights, walls):
    """A measure in bandwidth units, with a (low, high) pair of walls for each axis."""
    kde = KDE([0.0], bandwidth=1)
    return Measure(
        profile=Comparison(kde).measure.profile,
        autocorrelation=autocorrelation_of(kde.kernel),
        points=np.asarray(points, float),
        weights=np.asarray(weights, float),
        box=np.array(walls, float).T,
        wrapped=(False,) * len(walls),
    )


def mesh(axes):
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))


def nodes_between(low, high, spacing):
    """The nodes of one axis that lie within 12 of the origin. A finite wall is on the left."""
    if math.isfinite(high):
        count = math.ceil((high - low) / spacing)
        return low + (high - low) * (np.arange(count) + 0.5) / count
    if math.isfinite(low):
        return np.arange(low + spacing / 2, 12, spacing)
    reach = round(12 / spacing)
    return (np.arange(-reach, reach) + 0.5) * spacing


@pytest.mark.parametrize("level", [1e-3, 0.9])
@pytest.mark.parametrize("walls", [[FREE], [(-2, 2.5)], [FREE, FREE], [(-2, np.inf), (-2.2, 2)]])
def test_the_relative_bound_is_the_largest_ratio_of_narrower_sums(walls, level, monkeypatch):
    spacing = 0.25  # The coarsest, at which narrowing the kernel changes the most.
    monkeypatch.setattr(relative, "_affordable_spacing", lambda *_: spacing)
    d = len(walls)
    rng = np.random.default_rng(0)
    points = rng.uniform(-2, 2, (6, d))
    full_weights, other_weights = rng.dirichlet(np.ones(6), size=2)
    full = gaussian_measure(points, full_weights, walls)
    difference = replace(full, weights=other_weights - full_weights)

    width = math.sqrt(1 - spacing**2)
    nodes = mesh([nodes_between(low, high, width * spacing) for low, high in walls])

    def narrower_sum(weights):
        kde = KDE(points, weights=weights, bandwidth=width, bounds=walls)
        return naive.pdf(kde, nodes) * (2 * np.pi) ** (d / 2)

    heights = narrower_sum(full_weights)
    ratios = np.abs(narrower_sum(other_weights) - heights) / np.maximum(heights, level)
    cutoff = full.profile.cutoff_radius(relative._SLACK * level / 8)
    expected = ratios.max() * relative._averaging_factor(full, level, spacing, cutoff)
    assert expected < relative.relative_bound(difference, full, level) < expected * (1 + 1e-4)


@pytest.mark.parametrize("length", [0.3, 2.5, 50])
def test_the_averaging_factor_counts_the_images_in_a_box(length):
    """Each image adds the mass again, which is the same as dividing the level."""
    level = 1e-3
    spacing = 0.25
    cutoff = 7
    copies_on_each_side = math.ceil((cutoff + 3) / length)
    copies = 1 + 2 * copies_on_each_side
    free = gaussian_measure([[0.1]], [1], [FREE])
    boxed = gaussian_measure([[0.1]], [1], [(0, length)])
    least = relative._averaging_factor(free, level / copies, spacing, cutoff)
    most = relative._averaging_factor(free, level / (copies + 2), spacing, cutoff)
    assert least <= relative._averaging_factor(boxed, level, spacing, cutoff) <= most


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_sampling_error_of_variable_bandwidths_is_that_of_all_pairs(d):
    points = np.random.default_rng(0).standard_t(3, (200, d))
    kde = KDE(points, bandwidth=Variable(0.4))
    variances = (0.4 * kde.factors) ** 2
    deviations = np.sqrt(np.add.outer(variances, variances))
    gaps = points[:, None] - points
    gram = stats.norm.pdf(gaps, scale=deviations[:, :, None]).prod(axis=2)
    variance_of_one = np.diag(gram).mean() / gram.mean() - 1
    expected = math.sqrt(variance_of_one / 199)
    assert Comparison(kde).sampling_error(200) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("concentration", [0.1, 3, 30, 1000])
def test_the_spheres_degree_is_that_of_the_legendre_series_by_quadrature(concentration):
    z, weights = legendre.leggauss(400)
    degrees = np.arange(250)
    integrals = (weights * np.exp(concentration * (z - 1))) @ legendre.legvander(z, degrees[-1])
    coefficients = (2 * degrees + 1) / 2 * integrals
    # The series is largest at z = 1, where every polynomial and the whole sum are 1.
    remainders = 1 - np.cumsum(coefficients)
    for tol in np.geomspace(1e-6, 0.5, 30):
        last_degree_needed = np.argmax(remainders <= tol)
        assert least_degree(concentration, tol) == last_degree_needed + 1  # One is to spare.


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("d", [1, 2])
def test_pruning_finds_the_largest_value_at_any_node(d, seed):
    """With a gap factor of 1, no span that holds the largest node may be ruled out."""
    spacing = 0.3
    rng = np.random.default_rng(seed)
    points = rng.uniform(-10, 10, (12, d))  # Too few for any span to be left as dense.
    weights = rng.normal(size=12)
    measure = gaussian_measure(points, weights, [FREE] * d)
    every_node = mesh([nodes_between(*FREE, spacing)] * d)
    values = np.exp(-cdist(every_node, points, "sqeuclidean") / 2) @ weights

    nodes = Nodes(spacing, measure.box, cutoff=8)
    found = prune(measure.sums, nodes, known_value=0.0, gap_factor=1.0, allowance=0.0)
    assert len(found.dense_spans) == 0
    assert found.largest_at_node == pytest.approx(np.abs(values).max())
    assert found.largest_pruned_bound <= found.largest_at_node


@pytest.mark.parametrize("d", [1, 2])
def test_one_lattice_brackets_the_l2_norm_within_its_slack(d):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1500, d))
    weights = rng.dirichlet(np.ones(1500))
    gram = np.pi ** (d / 2) * np.exp(-cdist(points, points, "sqeuclidean") / 4)
    norm = math.sqrt(weights @ gram @ weights)
    slack = RELATIVE_SLACK * norm
    low, high = l2._by_one_lattice(gaussian_measure(points, weights, [FREE] * d), slack)
    assert norm - slack < low < norm < high < norm + slack

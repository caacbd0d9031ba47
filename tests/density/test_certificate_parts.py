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
from kdecore.density.certificate import Comparison, comparison, l2, relative, sup
from kdecore.density.certificate import nodes as nodes_module
from kdecore.density.certificate.branch_and_bound import Pruning, prune
from kdecore.density.certificate.measure import RELATIVE_SLACK, Bracket, Measure, refine
from kdecore.density.certificate.nodes import Nodes, node_count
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


def flat_top_at_origin(d):
    return Comparison(KDE(np.zeros((1, d)), bandwidth=1, kernel="flat-top")).measure


def gaussian_sum(measure, targets):
    """The measure's function without images, term by term."""
    return np.exp(-cdist(targets, measure.points, "sqeuclidean") / 2) @ measure.weights


def reflected_sum(points, weights, length, x):
    """The sum of Gaussians on a line that is reflected at 0 and at `length`."""
    shifts = 2 * length * np.arange(-60, 61)
    kernels = 0
    for sign in 1, -1:
        images = sign * np.ravel(points) + shifts[:, None]
        kernels += np.exp(-((x[:, None, None] - images) ** 2) / 2).sum(axis=1)
    return kernels @ weights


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
    """No span that holds the largest node may be ruled out."""
    spacing = 0.3
    rng = np.random.default_rng(seed)
    points = rng.uniform(-10, 10, (12, d))  # Too few for any span to be left as dense.
    weights = rng.normal(size=12)
    measure = gaussian_measure(points, weights, [FREE] * d)
    every_node = mesh([nodes_between(*FREE, spacing)] * d)
    values = np.exp(-cdist(every_node, points, "sqeuclidean") / 2) @ weights

    nodes = Nodes(spacing, measure.box, cutoff=8)
    found = prune(measure.sums, nodes, known_value=0.0, allowance=0.0)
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


@pytest.mark.parametrize("walls", [FREE, (-2.1, 2.5), (-2.1, np.inf)])
def test_tiles_hold_each_reached_node_once_with_all_its_sources(walls, monkeypatch):
    monkeypatch.setattr(nodes_module, "TILE_NODES", 40)
    spacing = 0.3
    cutoff = 1.3
    points = np.random.default_rng(0).uniform([-2, -9], [2.4, 9], (9, 2))
    measure = gaussian_measure(points, np.ones(9), [walls, FREE])
    axes = [nodes_between(*walls, spacing), nodes_between(*FREE, spacing)]
    every_node = mesh(axes)
    reached = every_node[cdist(every_node, points, "chebyshev").min(axis=1) <= cutoff]

    nodes = Nodes(spacing, measure.box, cutoff)
    visited = []
    for nearby, tile_axes in nodes.tiles(measure.sums):
        tile = mesh(tile_axes)
        assert len(tile) <= 40
        needed = points[cdist(points, tile, "chebyshev").min(axis=1) <= cutoff]
        assert np.isin(needed[:, 0], nearby.sources[:, 0]).all()
        visited.append(tile)
    visited = np.vstack(visited)
    assert ((cdist(reached, visited) < 1e-9).sum(axis=1) == 1).all()
    assert cdist(visited, every_node).min(axis=1).max() < 1e-9  # None is beyond a wall.
    assert nodes.cell_volume == pytest.approx((axes[0][1] - axes[0][0]) * spacing)


def test_a_neighbourhood_reaches_the_cutoff_from_the_far_edges_of_the_cells():
    nodes = Nodes(0.5, np.array([FREE]).T, cutoff=2)
    low, high = nodes.neighbourhood(np.array([[2], [6]])).ravel()  # The cells run from 1 to 3.
    assert -2 <= low <= -1
    assert 5 <= high <= 6


def test_nodes_are_counted_without_overflow_and_an_empty_span_has_none():
    assert node_count(np.array([[-1, 2], [2, 7]])) == 15
    assert node_count(np.array([[3, 3], [1, 1]])) == 0
    assert node_count(np.array([[0] * 3, [2**30] * 3])) == 2.0**90


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_squared_norm_of_one_kernel_is_its_integral(d):
    gaussian = gaussian_measure(np.zeros((1, d)), [1], [FREE] * d)
    assert gaussian.squared_kernel_norm == pytest.approx(np.pi ** (d / 2))
    flat_top = flat_top_at_origin(d)
    integral = np.sum(flat_top.profile(np.arange(-400, 400, 0.1)) ** 2) * 0.1
    assert flat_top.squared_kernel_norm == pytest.approx(integral**d)


def test_merging_adds_the_signed_weights_at_each_position():
    measure = gaussian_measure([[1, 2], [0, 5], [1, 2], [1, 3]], [3, -1, -2.5, 4], [FREE] * 2)
    merged = np.column_stack([measure.merged.points, measure.merged.weights])
    assert sorted(merged.tolist()) == [[0, 5, -1], [1, 2, 0.5], [1, 3, 4]]


@pytest.mark.parametrize("walls", [[FREE], [FREE] * 3, [(0, 0.01)], [(0, 0.01), (0, 0.02)]])
def test_the_rows_left_out_are_the_lightest_that_fit_in_the_slack(walls):
    """The rows coincide and share a sign, so their kernels add up fully."""
    d = len(walls)
    weights = -np.random.default_rng(0).permutation(np.geomspace(1e-12, 1, 200))
    measure = gaussian_measure(np.zeros((200, d)), weights, walls)
    lengths = measure.box[1] - measure.box[0]
    free_l2_norm = np.pi ** (d / 4)
    boxed_sup_norm = np.prod(math.sqrt(2 * np.pi) / lengths)  # A narrow box flattens the kernel.
    norm_per_mass = max(free_l2_norm, boxed_sup_norm)
    kept = measure.without_lightest(1e-3).weights
    dropped = np.setdiff1d(weights, kept)
    assert np.abs(dropped).max() < np.abs(kept).min()
    # The bound is up to 9 times too large on each axis, and the weights rise in steps of 15%.
    assert 1e-3 / 9**d / 1.2 < np.abs(dropped).sum() * norm_per_mass <= 1e-3
    assert measure.without_lightest(np.inf).weights.tolist() == [-1]


@pytest.mark.parametrize("mass", [1e-3, 1, 1e4])
@pytest.mark.parametrize("length", [0.2, 1.5, 6])
def test_the_images_left_out_are_within_the_slack(length, mass):
    points = length * np.array([[0.0], [0.3], [0.55], [0.8], [1.0]])
    weights = np.full(5, mass / 5)
    measure = gaussian_measure(points, weights, [(0, length)])
    x = np.linspace(0, length, 21)
    expected = reflected_sum(points, weights, length, x)
    for slack in 1e-5, 1e-7:
        values = measure.with_images(measure.profile, slack).on([x], 12, accuracy=1e-13)
        assert np.abs(values - expected).max() <= slack


@pytest.mark.parametrize("guess", [1e-3, 1.5, 1e9])
@pytest.mark.parametrize("norm", [0, 1e-7, 1])
def test_refining_ends_once_the_slack_is_small_beside_the_norm_or_is_the_floor(norm, guess):
    floor = 1e-8
    slacks = []

    def bracket(slack):
        slacks.append(slack)
        return Bracket(max(norm - slack, 0), norm + slack)

    result = refine(bracket, guess, floor)
    assert result.high == norm + slacks[-1]
    assert floor <= slacks[-1] <= max(0.003 * norm, floor)
    assert all(slack > max(0.002 * norm, floor) for slack in slacks[:-1])


@pytest.mark.parametrize("mass", [0.1, 30])
@pytest.mark.parametrize("slack", [1e-3, 1e-4])
def test_the_aliases_of_a_kernel_on_a_node_nearly_fill_an_eighth_of_the_slack(slack, mass):
    spacing = l2._nodes(gaussian_measure(np.zeros((1, 3)), [mass], [FREE] * 3), slack).spacing[0]
    rule_on_one_axis = spacing * np.exp(-((spacing * np.arange(-40, 41)) ** 2)).sum()
    aliases = mass**2 * (rule_on_one_axis**3 - np.pi**1.5)
    assert 0.9 * slack / 8 < math.sqrt(aliases) <= slack / 8


def test_the_trapezoid_rule_is_exact_for_the_flat_top_kernel_and_between_walls():
    for measure in flat_top_at_origin(1), gaussian_measure([[0]], [1], [(0, np.inf)]):
        spacing = l2._nodes(measure, slack=1e-3).spacing[0]
        rule = spacing * np.sum(measure.profile(spacing * np.arange(-2000.0, 2000)) ** 2)
        assert rule == pytest.approx(measure.squared_kernel_norm, rel=1e-11)


@pytest.mark.parametrize("mass", [0.01, 1e4])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_kernels_beyond_the_cutoff_hold_under_a_quarter_of_the_slack(d, mass):
    slack = 1e-5
    cutoff = l2._nodes(gaussian_measure(np.zeros((1, d)), [mass], [FREE] * d), slack).cutoff
    # The share of the squared kernel beyond the cutoff is erfc(cutoff) on each axis.
    norm_beyond = mass * math.sqrt(d * math.erfc(cutoff) * np.pi ** (d / 2))
    assert slack / 4 / 10 ** (d + 1) < norm_beyond <= slack / 4


@pytest.mark.parametrize("d", [1, 2])
def test_the_trapezoid_rules_bracket_is_the_norm_plus_or_minus_the_slack(d):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(8, d))
    weights = rng.normal(size=8)
    gram = np.pi ** (d / 2) * np.exp(-cdist(points, points, "sqeuclidean") / 4)
    norm = math.sqrt(weights @ gram @ weights)
    slack = 1e-4
    bracket = l2._by_nodes(gaussian_measure(points, weights, [FREE] * d), slack)
    assert bracket == pytest.approx((norm - slack, norm + slack), abs=slack / 100)


@pytest.mark.parametrize("length", [np.inf, 4])
def test_the_quadratic_forms_bracket_allows_three_times_its_tolerance(length):
    points = np.array([[0.2], [1.1], [3.9]])
    weights = np.array([2, -1.5, 0.5])
    tol = 1e-6
    if length == np.inf:
        measure = gaussian_measure(points, weights, [FREE])
        step = 0.1
        values = gaussian_sum(measure, np.arange(-12, 16, step)[:, None])
    else:
        measure = gaussian_measure(points, weights, [(0, length)])
        step = length / 40
        values = reflected_sum(points, weights, length, step * (np.arange(40) + 0.5))
    square = step * values @ values
    mass_with_images = measure.with_images(measure.autocorrelation, 4 * tol).mass
    margin = 3 * tol * 4 * mass_with_images * math.sqrt(np.pi)
    squares = np.square(l2._by_pairs(measure, tol))
    assert squares == pytest.approx([square - margin, square + margin], abs=margin / 20)


def test_the_pair_tolerance_serves_a_norm_of_thirty_times_the_slack():
    measure = gaussian_measure([[0], [1e-3]], [3, -3], [FREE])
    norm = 3 * math.sqrt(-2 * math.sqrt(np.pi) * math.expm1(-1e-6 / 4))
    slack = norm / 30
    bracket = l2._by_pairs(measure, l2._pair_tol(measure, slack))
    assert bracket == pytest.approx((norm - slack / 2, norm + slack / 2), abs=slack / 50)


def test_the_trapezoid_rule_takes_over_when_the_quadratic_form_cancels(monkeypatch):
    monkeypatch.setattr(l2, "_nodes_are_cheaper", lambda *_: False)
    measure = gaussian_measure([[0], [1e-7]], [1, -1], [FREE])
    norm = math.sqrt(-2 * math.sqrt(np.pi) * math.expm1(-1e-14 / 4))
    slack = 1e-8
    bracket = l2.l2_norm(measure, guess=0, floor=slack)
    assert bracket == pytest.approx((norm - slack, norm + slack), abs=slack / 100)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_gap_factor_is_what_the_fastest_wave_loses_at_the_nodes(d):
    """The flat-top kernel has frequencies up to 2, and the origin lies midway between nodes."""
    gap_factor = sup._GAP_FACTORS[d]
    nearest_node = sup._nodes(flat_top_at_origin(d), gap_factor, accuracy=1e-6).offset
    assert gap_factor * np.cos(2 * nearest_node).prod() == pytest.approx(1)
    assert gap_factor**2 < 2


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_gaussians_frequencies_above_the_band_are_within_the_accuracy(d):
    accuracy = 1e-4
    nodes = sup._nodes(gaussian_measure(np.zeros((1, d)), [1], [FREE] * d), 1.2, accuracy)
    band = 2 * math.acos(1.2 ** (-1 / d)) / nodes.spacing[0]
    share_above = 1 - (1 - 2 * stats.norm.sf(band)) ** d
    assert accuracy / 7 < share_above <= accuracy
    assert accuracy / 2 < math.exp(-(nodes.cutoff**2) / 2) <= accuracy


@pytest.mark.parametrize("weight", [5, -0.2])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_sup_bracket_of_one_kernel_comes_from_the_nearest_node(d, weight):
    slack = 1e-3
    gap_factor = sup._GAP_FACTORS[d]
    measure = gaussian_measure(np.zeros((1, d)), [weight], [FREE] * d)
    nodes = sup._nodes(measure, gap_factor, accuracy=slack / 6 / abs(weight))
    (at_node,) = np.abs(gaussian_sum(measure, [nodes.offset]))
    expected = at_node - slack, gap_factor * (at_node + slack)
    assert sup._bracket(measure, slack) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("at_node", "pruned_bound", "expected"),
    [
        (0.5, 0.5, (2, 2)),
        (1.9, 0.5, (2, 1.9 * 1.15)),
        (3, 0.5, (3, 3 * 1.15)),
        (0.5, 7, (2, 7 * 1.15)),
    ],
)
def test_each_finding_of_the_search_can_set_its_bracket(
    at_node, pruned_bound, expected, monkeypatch
):
    no_spans = np.empty((0, 2, 2), np.intp)
    monkeypatch.setattr(sup, "prune", lambda *_: Pruning(at_node, pruned_bound, no_spans))
    points = 50 * np.arange(1000.0)[:, None] * [1, -1]
    weights = np.ones(1000)
    weights[503] = -2  # A probe must find this peak, since its point is the heaviest.
    measure = gaussian_measure(points, weights, [FREE] * 2)
    nodes = Nodes(0.3, measure.box, cutoff=8)
    assert sup._search(measure, nodes, 1e-9, 1e-9) == pytest.approx(expected)


@pytest.mark.parametrize("second_span", [[[0, -4], [5, 4]], [[25, -30], [30, -29]]])
def test_dense_spans_see_every_source_whether_or_not_they_share_a_sum(second_span):
    rng = np.random.default_rng(0)
    points = rng.uniform(-12, 12, (300, 2))
    measure = gaussian_measure(points[np.argsort(points[:, 0])], rng.normal(size=300), [FREE] * 2)
    nodes = Nodes(0.3, measure.box, cutoff=7)
    spans = np.array([[[-6, -4], [0, 4]], second_span])
    visited_count = 0
    for nearby, axes in sup._dense_tiles(measure.sums, spans, nodes, accuracy=1e-10):
        values = nearby.on(axes, nodes.cutoff, 1e-10).T.ravel()
        assert values == pytest.approx(gaussian_sum(measure, mesh(axes)), abs=1e-7)
        visited_count += len(values)
    assert visited_count == sum(map(node_count, spans))


def test_images_tighten_the_cutoff_and_the_band_as_more_mass_would():
    free = flat_top_at_origin(2)
    boxed = replace(free, box=np.array([FREE, (0, 0.01)]).T)
    heavy = replace(free, weights=free.weights * boxed.multiplicity)
    assert l2._nodes(boxed, 1e-2).cutoff == l2._nodes(heavy, 1e-2).cutoff

    free = gaussian_measure([[0, 0]], [1], [FREE] * 2)
    boxed = replace(free, box=boxed.box)
    expected = sup._nodes(free, 1.15, accuracy=1e-4 / boxed.multiplicity).spacing[0]
    assert sup._nodes(boxed, 1.15, accuracy=1e-4).spacing[0] == pytest.approx(expected)


def test_the_trapezoid_rule_gives_the_images_an_eighth_of_its_slack(monkeypatch):
    slacks = []

    def with_images(measure, profile, slack):
        slacks.append(slack)
        return measure.sums

    monkeypatch.setattr(Measure, "with_images", with_images)
    l2._by_nodes(gaussian_measure([[1]], [1], [(0, 9)]), slack=8e-4)
    assert slacks == [1e-4]


def test_the_difference_is_in_bandwidth_units_and_follows_the_estimate_compared():
    points = np.array([[1.0, 10], [2, 16], [4, 13]])
    options = {"bandwidth": [0.5, 3], "bounds": [(0, 5), (7, np.inf)]}
    compared = Comparison(KDE(points, weights=[1, 2, 5], **options))
    for row in 0, 2:
        difference = compared._difference(KDE(points[[row]], **options))
        corner = difference.box[0]
        expected = (points[[row, 0, 1, 2]] - [0, 7]) / [0.5, 3]
        assert difference.points - corner == pytest.approx(expected)
        assert difference.box[1] - corner == pytest.approx([10, np.inf])
        assert difference.weights == pytest.approx([1, -1 / 8, -2 / 8, -5 / 8])


@pytest.mark.parametrize("norm", ["l2", "sup", "relative"])
def test_an_error_takes_the_safe_end_of_each_bracket_and_allows_for_rounding(norm, monkeypatch):
    kde = KDE(np.linspace(-5e3, 5e3, 3000), bandwidth=1)
    compared = Comparison(kde, floor=0.1)

    def bracket(measure, guess, floor):
        return Bracket(4, 5) if measure is compared.measure else Bracket(1, 2)

    compared.norms = {"l2": bracket, "sup": bracket}
    monkeypatch.setattr(comparison, "relative_bound", lambda difference, full, level: 0.2 / level)
    extent = np.abs(compared.measure.points).max()
    rounding = 1e-9 + 2e-16 * (3000 + extent)
    if norm == "relative":
        rounding *= 10
    error = compared.error(KDE(kde.points[:2], bandwidth=1), norm)
    assert error == pytest.approx(0.5 * (1 + rounding) + rounding, rel=0, abs=1e-15)


def test_the_sampling_error_of_one_bandwidth_is_that_of_all_pairs():
    points = np.random.default_rng(0).normal(size=(30, 2))
    overlaps = np.exp(-cdist(points, points, "sqeuclidean") / 4)
    expected = math.sqrt((1 / overlaps.mean() - 1) / 4)
    assert Comparison(KDE(points, bandwidth=1)).sampling_error(5) == pytest.approx(expected)

"""The estimate on each domain, and with a bandwidth for each point."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kdecore import KDE, Variable
from kdecore.domains import Sphere
from tests.density.domains import naive
from tests.density.domains.cases import CIRCLE, LARGE, every, large, lon_lat, small


@every
def test_the_density_integrates_to_one(name):
    nodes, _, weights = naive.quadrature(kde := small(name), 240)
    assert weights @ kde.pdf(nodes) == pytest.approx(1, abs=1e-8)


@every
def test_values_agree_with_the_formula(name):
    kde = small(name)
    queries = np.vstack([kde.points, naive.quadrature(kde, 9)[0]])
    exact = naive.pdf(kde, queries)
    np.testing.assert_allclose(kde.pdf(queries, tol=0), exact, rtol=1e-9, atol=1e-14)
    seen = exact > 1e-14  # The twin leaves out images beyond the kernel's radius.
    np.testing.assert_allclose(kde.logpdf(queries)[seen], np.log(exact[seen]), atol=1e-8)


@pytest.mark.slow
@every
def test_the_fast_sums_and_grids_agree_with_the_formula(name):
    kde = large(name)
    axes, values = kde.grid(3000 if kde.dim == 1 else 70)
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, kde.dim)
    some = np.linspace(0, len(nodes) - 1, 60).astype(int)
    exact = naive.pdf(kde, nodes[some])
    # The tolerance is a share of the peak on the smoothing scale.
    slopes = np.prod(
        [naive.scale_of(*pair)[1] for pair in zip(naive.kinds(kde), nodes.T, strict=True)], axis=0
    )
    for found in values.ravel(), kde.pdf(nodes):
        assert (abs(found[some] - exact) / slopes[some]).max() <= 1e-10 * (found / slopes).max()


@pytest.mark.parametrize("kernel", ["flat-top", "epanechnikov", "exponential"])
@pytest.mark.parametrize("name", ["circle", "wide torus", "walled cylinder", "mixed"])
def test_other_kernels_wrap_too(name, kernel):
    kde = small(name, kernel=kernel)
    exact = naive.pdf(kde, kde.points[:5])
    np.testing.assert_allclose(kde.pdf(kde.points[:5]), exact, atol=1e-8 * exact.max())


@pytest.mark.parametrize(("name", "extent"), [("circle", (-400, 500)), ("positive", (-1, 4))])
def test_a_grid_may_reach_beyond_the_domain(name, extent):
    [nodes], values = (kde := small(name)).grid(91, extent=extent)
    np.testing.assert_array_equal(nodes, np.linspace(*extent, 91))
    np.testing.assert_allclose(values, naive.pdf(kde, nodes), atol=1e-10)


def test_a_positive_axis_has_no_mass_at_or_below_zero():
    kde = small("positive")
    assert kde.pdf([-1, 0, 5e-324]).tolist() == [0, 0, 0]
    assert kde.logpdf([-1, 0]).tolist() == [-np.inf, -np.inf]


def test_a_local_grid_on_the_sphere_holds_the_mass():
    kde = KDE([[179, 60], [-178, 62]], bandwidth=1, domain=Sphere())
    (lon, lat), values = kde.grid(100)
    inner = np.trapezoid(values * np.cos(np.radians(lat)), np.radians(lat))
    assert np.ptp(lon) < 40
    assert np.trapezoid(inner, np.radians(lon)) == pytest.approx(1, abs=1e-4)


@every
def test_draws_follow_the_density(name):
    nodes, _, weights = naive.quadrature(kde := small(name), 120)
    draws, masses = kde.sample(20_000, rng=0), weights * kde.pdf(nodes)
    # The kernel at a few points is a smooth test function that suits every domain.
    fixed = kde._like(kde.points, None, bandwidth=kde.bandwidth)
    for row in 1, 2, 3:
        probe = fixed.with_points(kde.points[[row]])
        seen = probe.pdf(draws)
        margin = 4.5 * seen.std() / np.sqrt(len(seen)) + 1e-9
        assert seen.mean() == pytest.approx(masses @ probe.pdf(nodes), abs=margin)


@pytest.mark.parametrize("rule", [9, "scott", "silverman", "sj", "isj", "cv", "lepski", Variable()])
def test_turning_the_circle_turns_the_estimate(rule):
    angles, queries = LARGE["circle"][0][:500], np.arange(0, 360, 7.0)
    kde = KDE(angles, bandwidth=rule, domain=CIRCLE)
    for turn in 100.3, 181, -1000:
        turned = KDE((angles + turn) % 360, bandwidth=rule, domain=CIRCLE)
        np.testing.assert_allclose(turned.pdf(queries + turn), kde.pdf(queries), rtol=1e-6)


@pytest.mark.parametrize("rule", [8, "scott", "cv", Variable(8)])
def test_turning_the_sphere_turns_the_estimate(rule):
    points = LARGE["sphere"][0][:300]
    turned = lon_lat(Rotation.from_rotvec([1, 2, 0.5]).apply(naive.unit_vectors(points)))
    before, after = (KDE(x, bandwidth=rule, domain=Sphere()).pdf(x) for x in (points, turned))
    np.testing.assert_allclose(after, before, rtol=1e-6)


@pytest.mark.parametrize("name", ["cylinder", "mixed", "variable plane"])
def test_a_marginal_keeps_its_axis(name):
    kde = small(name)
    nodes, _, weights = naive.quadrature(kde.marginal(1))
    x = kde.points[1, 0]
    integral = weights @ kde.pdf(np.column_stack([np.full(len(nodes), x), nodes]))
    assert kde.marginal(0).pdf(x) == pytest.approx(integral, rel=1e-8)


@pytest.mark.parametrize(("d", "decades"), [(6, 100), (128, 10)])
def test_a_light_and_wide_kernel_counts_in_the_far_tail(d, decades):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, d))
    points[0] += 100
    weights = np.append(10.0**-decades, 10 ** (-decades * rng.random(299)))
    kde = KDE(points, bandwidth=Variable(0.5), weights=weights)
    query = 10 * points[0]
    widths = 0.5 * kde.factors
    exponents = -np.square(query - points).sum(axis=1) / (2 * widths**2)
    log_terms = np.log(kde.weights) + exponents - d * np.log(widths * np.sqrt(2 * np.pi))
    assert kde.logpdf(query[None]) == pytest.approx([np.logaddexp.reduce(log_terms)])

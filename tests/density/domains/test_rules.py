"""Bandwidth rules on each domain."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar

from kdecore import KDE
from kdecore.density.bandwidth.binned_functionals import DerivativeSums
from kdecore.density.bandwidth.directions import to_degrees
from kdecore.density.bandwidth.sample import Sample
from kdecore.domains import HeavyTailed, Periodic, Positive, Sphere
from tests.density.domains import naive
from tests.density.domains.cases import CIRCLE, LARGE, SMALL, small


@pytest.mark.parametrize("order", [0, 2, 3])
@pytest.mark.parametrize("scale", [0.05, 0.4, 2.0])
def test_pairs_meet_around_the_circle(order, scale):
    x = np.random.default_rng(0).uniform(0, 360, (80, 1))
    axis = Sample.of(x, None, counts=False, names=None).unrolled(np.array([360.0])).axis(0)
    gaps = axis.values[:, None] - axis.values + axis.period * np.arange(-9, 10)[:, None, None]
    hermite = np.polynomial.hermite_e.hermeval(gaps / scale, [0] * 2 * order + [(-1) ** order])
    exact = (hermite * stats.norm.pdf(gaps / scale)).sum() / 80**2
    assert DerivativeSums(axis)(order, scale) == pytest.approx(exact, rel=1e-6)


@pytest.mark.parametrize("rule", ["auto", "scott", "silverman", "sj", "cv"])
def test_a_tight_cluster_on_the_seam_gets_the_bandwidth_of_a_line(rule):
    x = np.random.default_rng(0).normal(size=300)
    wrapped = KDE(x % 360, bandwidth=rule, domain=CIRCLE)
    np.testing.assert_allclose(wrapped.bandwidth, KDE(x, bandwidth=rule).bandwidth, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the rule")
@pytest.mark.parametrize("rule", ["auto", "scott", "sj", "isj", "cv", "lepski"])
def test_a_uniform_circle_gives_a_flat_estimate(rule):
    for x in np.random.default_rng(0).uniform(0, 360, 3000), np.arange(360):
        values = KDE(x, bandwidth=rule, domain=CIRCLE).grid()[1]
        np.testing.assert_allclose(360 * values, 1, atol=0.15)


@pytest.mark.parametrize(("rule", "rtol"), [("scott", 1e-3), ("auto", 0.01)])
def test_a_tight_cluster_on_the_sphere_gets_the_bandwidth_of_a_plane(rule, rtol):
    x = np.random.default_rng(0).normal(size=(500, 2))
    x /= x.std(axis=0)
    found = KDE(x + np.array([180, 0]), bandwidth=rule, domain=Sphere()).bandwidth
    np.testing.assert_allclose(found, KDE(x, bandwidth=rule).bandwidth, rtol=rtol)


@pytest.mark.slow
def test_cross_validation_on_the_sphere_minimises_its_criterion():
    points = SMALL["sphere"][0]

    def criterion(h):
        kde = KDE(points, bandwidth=h, domain=Sphere())
        nodes, _, weights = naive.quadrature(kde, 60)
        own = kde.with_points(points[:1]).pdf(points[:1])
        left_out = (60 * naive.pdf(kde, points) - own) / 59
        return weights @ naive.pdf(kde, nodes) ** 2 - 2 * left_out.mean()

    best = minimize_scalar(criterion, bounds=(5, 40)).x
    assert KDE(points, bandwidth="cv", domain=Sphere()).bandwidth[0] == pytest.approx(best, 1e-3)


def test_heavy_tails_follow_the_units_and_read_counts_as_rows():
    x, counts = SMALL["heavy"][0], 1 + np.arange(60) % 3
    kde = KDE(x, weights=counts, counts=True, domain=HeavyTailed())
    moved = KDE(60 * np.repeat(x, counts) + 7, domain=HeavyTailed())
    np.testing.assert_allclose(60 * moved.pdf(60 * x + 7), kde.pdf(x), rtol=1e-9)


@pytest.mark.parametrize("domain", [None, HeavyTailed()])
def test_a_point_mass_does_not_mislead_a_rule(domain):
    others = 10 * LARGE["positive"][0][:2000]
    kde = KDE(np.append(np.zeros(3000), others), bandwidth="sj", domain=domain)
    alone = KDE(others, bandwidth="sj", domain=kde.domain)
    np.testing.assert_allclose(kde.bandwidth, alone.bandwidth, rtol=0.02)


@pytest.mark.parametrize("rule", ["auto", "sj"])
@pytest.mark.parametrize(("hours", "spread"), [([8, 20], 0.5), (np.arange(0, 24, 4), 0.7)])
def test_even_peaks_around_the_clock_are_resolved(rule, hours, spread):
    rng = np.random.default_rng(0)
    kde = KDE(rng.normal(rng.choice(hours, 6000), spread), bandwidth=rule, domain=Periodic(0, 24))
    peak = stats.norm.pdf(0, scale=spread) / len(hours)
    assert kde.pdf(hours).mean() == pytest.approx(peak, rel=0.07)
    assert kde.pdf(np.add(hours, 12 / len(hours))).max() < peak / 10


def test_the_default_on_the_sphere_is_near_the_best_for_clusters_at_the_axes():
    rng = np.random.default_rng(0)
    centres = np.vstack([np.eye(3), -np.eye(3)])
    vectors = np.vstack([stats.vonmises_fisher(c, 400).rvs(500, rng) for c in centres])
    best = np.degrees(400**-0.5) * 500 ** (-1 / 6)
    assert KDE(to_degrees(vectors), domain=Sphere()).bandwidth[0] == pytest.approx(best, rel=0.2)


def test_a_covariance_is_on_the_log_scale():
    logs = np.random.default_rng(0).normal(size=(50, 2)) @ [[1, 1], [0, 1]]
    found = KDE(np.exp(logs), covariance="scott", domain=Positive()).pdf(np.exp(logs))
    expected = stats.gaussian_kde(logs.T)(logs.T) / np.exp(logs.sum(axis=1))
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_the_factors_are_abramsons_to_within_their_rounding():
    kde = small("variable")
    pilot, kept = naive.pdf(small("variable", bandwidth=30), kde.points), kde.weights > 0
    exact = (pilot / np.exp(kde.weights @ np.log(pilot))) ** -0.5
    assert 0.01 < np.abs(np.log(kde.factors / exact))[kept].max() <= np.log(2) / 32

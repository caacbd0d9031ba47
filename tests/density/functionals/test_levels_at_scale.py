"""The shortcuts that `level` takes for many rows and for very wide kernels."""

import numpy as np
import pytest
from scipy.special import logsumexp

from kdecore import KDE, Variable
from kdecore.density.functionals import level_draws

MASSES = np.array([0.1, 0.68, 0.99])


def nested_samples(n, dim, **options):
    """Shells of a normal likelihood, whose weights fall to 1e-300."""
    directions = np.random.default_rng(0).normal(size=(n, dim))
    radii = np.geomspace(37, 0.01, n)
    points = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
    weights = radii**dim * np.exp(-(radii**2) / 2)
    return KDE(points, weights=weights, bandwidth=Variable(0.3), **options)


def slow_logpdf(kde, queries):
    widths = kde.factors * kde.bandwidth[0]
    squares = sum(np.square(queries[:, [a]] - kde.points[:, a]) for a in range(kde.dim))
    log_heights = np.log(kde.weights) - kde.dim * np.log(np.sqrt(2 * np.pi) * widths)
    return logsumexp(log_heights - squares / widths / widths / 2, axis=1)


@pytest.mark.parametrize("dim", [1, 2])
def test_levels_under_weights_that_reach_1e_300(dim):
    kde = nested_samples(150, dim)
    assert kde.factors.max() > 1e100
    draw_count = 100_000
    logs = slow_logpdf(kde, kde.sample(draw_count, rng=1))
    shares = (logs[:, None] >= np.log(kde.level(MASSES))).mean(axis=0)
    standard_errors = np.sqrt(MASSES * (1 - MASSES) / draw_count)
    assert (np.abs(shares - MASSES) <= 4 * standard_errors).all()


def test_a_variable_logpdf_is_accurate_in_the_bulk_and_in_the_tails():
    x = np.random.default_rng(0).standard_t(3, 5000)
    kde = KDE(x, bandwidth=Variable(0.2))
    queries = np.append(x[:1000], np.geomspace(1, 1e4, 50))[:, None]
    assert kde.logpdf(queries) == pytest.approx(slow_logpdf(kde, queries), rel=1e-12, abs=1e-9)


def _ties(rng):
    return KDE(rng.integers(3, size=(2500, 5)) ** 2, bandwidth=0.2)


def _clusters(rng):
    spreads = np.where(rng.random((2500, 1)) < 0.3, 0.2, 1.5)
    return KDE(spreads * rng.normal(size=(2500, 6)), bandwidth=0.4)


def _walls_and_widths(rng):
    points = rng.exponential(size=(2500, 4))
    return KDE(points, bandwidth=Variable(0.2), bounds=[(0, None), (0, None), None, None])


@pytest.mark.parametrize("make", [_ties, _clusters, _walls_and_widths])
def test_ranking_by_rough_sums_finds_the_quantile_of_all_the_draws(make, monkeypatch):
    draw_count = 2**15
    monkeypatch.setattr(level_draws, "DRAWS", draw_count)
    monkeypatch.setattr(level_draws, "_WINDOW_STEP", 256)
    kde = make(np.random.default_rng(0))
    heights = kde.pdf(kde.sample(draw_count, rng=0))
    levels = level_draws.levels_by_draws(kde, MASSES)
    shares = (heights[:, None] >= levels).mean(axis=0)
    standard_errors = np.sqrt(MASSES * (1 - MASSES) / draw_count)
    assert (np.abs(shares - MASSES) <= standard_errors / 5).all()

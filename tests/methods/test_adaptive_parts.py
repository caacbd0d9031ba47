"""Each fast step of the adaptive method against a dense, obvious one."""

from dataclasses import replace
from functools import partialmethod

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kdecore import KDE
from kdecore.methods.adaptive import growth, quadratic, swaps
from kdecore.methods.adaptive.fit import LOOSE, Fit, reweighted
from kdecore.methods.adaptive.patch import Patch
from kdecore.methods.adaptive.pool import Pool
from kdecore.methods.adaptive.sliding import Slider, loosened
from kdecore.methods.adaptive.snapping import Snapper
from kdecore.methods.adaptive.sources import Cells, PrioritySample
from kdecore.methods.adaptive.tiles import tiles
from kdecore.methods.problem import MMDProblem


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit_of(points, size, rng, **options):
    objective = MMDProblem(KDE(points, **options))
    pool = Pool(objective, Cells(objective, 0.5), 8 * size)
    return growth.pruned(growth.grown(growth.first_point(pool), size, 0.0, rng), size, rng)


def best_summing_to_one(gram, means):
    ones = np.ones((len(means), 1))
    return np.linalg.solve(np.block([[gram, ones], [ones.T, 0]]), np.append(means, 1))[:-1]


def squared_distance(objective, points, weights):
    signed = np.append(weights, -objective.weights)
    return signed @ objective.gram(np.vstack([points, objective.points])) @ signed


def test_weights_are_the_best_on_the_support_that_they_keep(rng):
    x = rng.uniform(0, 25, (30, 1))
    gram = np.exp(-cdist(x, x, "sqeuclidean") / 4) + 1e-3 * np.eye(30)
    means, start = 0.2 * rng.random(30), np.full(30, 1 / 30)
    weights = quadratic.better_weights(gram, means - gram @ start, start, whole=True)
    kept = weights > 0
    assert weights.min() == 0
    expected = best_summing_to_one(gram[kept][:, kept], means[kept])
    np.testing.assert_allclose(weights[kept], expected, atol=1e-9)
    assert weights @ (gram @ weights - 2 * means) < start @ (gram @ start - 2 * means)


def test_removal_costs_match_solving_again_without_each_point(rng):
    x = rng.uniform(0, 6, (12, 2))
    gram, weights = np.exp(-cdist(x, x, "sqeuclidean") / 4), rng.random(12)
    means = gram @ weights
    for i, cost in enumerate(quadratic.removal_costs(gram, weights)):
        rest = np.arange(12) != i
        explained = means[rest] @ np.linalg.solve(gram[rest][:, rest], means[rest])
        assert cost == pytest.approx(means @ weights - explained, rel=1e-6)


@pytest.mark.parametrize("d", [1, 2, 5])
def test_tiles_cover_each_point_once_and_halos_miss_no_neighbour(d, rng):
    points, seen = 5 * rng.normal(size=(700, d)), []
    for tile, halo in tiles(points, 50, 2.0, rng):
        (near,) = np.nonzero(cdist(points[tile], points, "chebyshev").min(axis=0) <= 2)
        assert len(tile) <= 50
        assert set(near) - set(tile) <= set(halo)
        assert set(tile).isdisjoint(halo)
        seen += tile.tolist()
    assert sorted(seen) == list(range(700))


@pytest.mark.parametrize("d", [1, 3])
def test_spaced_best_is_the_greedy_choice(d, rng):
    points, scores, expected = 6 * rng.normal(size=(400, d)), rng.random(400), []
    for row in np.argsort(-scores):
        if all(np.linalg.norm(points[row] - points[other]) >= 2 for other in expected):
            expected.append(row)
    assert growth.spaced_best(points, scores, 400, 2.0).tolist() == expected
    assert growth.spaced_best(points, scores, 5, 2.0).tolist() == expected[:5]


def test_sweeps_over_tiles_converge_to_the_dense_solution(rng):
    fit = fit_of(rng.normal(size=(3000, 2)), 900, rng, bandwidth=0.04)
    assert fit.size > 2 * fit.tile
    for _ in range(30):
        fit = reweighted(fit, rng)
    expected = best_summing_to_one(fit.objective.gram(fit.points), fit.means)
    np.testing.assert_allclose(fit.weights, expected, atol=1e-5 * expected.max())
    distance = squared_distance(fit.objective, fit.points, fit.weights)
    assert fit.squared_distance == pytest.approx(distance, rel=1e-5)


@pytest.mark.parametrize("kernel", ["gaussian", "flat-top", "biweight"])
def test_a_patch_foresees_the_change_in_error_of_a_small_step(kernel, rng):
    fit = fit_of(rng.normal(size=(300, 2)), 14, rng, bandwidth=0.4, kernel=kernel)
    fit = replace(fit, rows=np.where(np.arange(fit.size) < 6, LOOSE, fit.rows), lift=0.0)
    patch = Patch(fit, np.arange(9), np.arange(9, fit.size))
    step = 1e-5 * rng.normal(size=9 + 6 * 2)
    points, weights = fit.points.copy(), fit.weights.copy()
    points[:9], weights[:9] = patch.moved(step), weights[:9] + step[:9]
    before = squared_distance(fit.objective, fit.points, fit.weights)
    change = squared_distance(fit.objective, points, weights) - before
    assert change == pytest.approx(-2 * step @ patch.descent, rel=0.02)
    signed = np.append(weights, -fit.weights)
    own = signed @ fit.objective.gram(np.vstack([points, fit.points])) @ signed
    assert own == pytest.approx(step @ patch.hessian(0.0) @ step, rel=0.02)


def test_snapping_lands_on_rows_and_beats_the_nearest_row(rng):
    fit = start = fit_of(rng.normal(size=(3000, 2)), 90, rng, bandwidth=0.4)
    slider, objective = Slider(rng), fit.objective
    for _ in range(10):
        fit = slider.slid(loosened(fit))
    assert fit.error < start.error / 3
    rows = np.unique(cdist(fit.points, objective.points).argmin(axis=1))
    points = objective.points[rows]
    nearest = Fit(fit.pool, rows, points, fit.pool.means_at(points), np.ones(len(rows)))
    snapped = Snapper(objective, rng).snapped(fit, 1.0)
    np.testing.assert_array_equal(snapped.points, objective.points[snapped.rows])
    assert snapped.error < 0.8 * reweighted(nearest, rng).error


def test_swaps_end_where_no_single_exchange_helps(rng):
    objective = MMDProblem(KDE(rng.normal(size=(60, 4)), bandwidth=0.7))
    pool = Pool(objective, PrioritySample(objective.weights, rng), 60)
    fit = swaps.swapped(pool, 8, 10, rng)
    gram, means = objective.gram(objective.points), objective.means(objective.points)

    def loss(rows):
        weights = best_summing_to_one(gram[np.ix_(rows, rows)], means[rows])
        return weights @ (gram[np.ix_(rows, rows)] @ weights - 2 * means[rows]) + pool.energy

    others = np.setdiff1d(np.arange(60), fit.rows)
    rivals = [loss(np.append(np.delete(fit.rows, i), row)) for i in range(8) for row in others]
    assert fit.size == 8
    assert fit.squared_distance <= 1.002 * min(rivals)


def test_swaps_in_blocks_choose_as_they_do_one_at_a_time(rng, monkeypatch):
    objective = MMDProblem(KDE(rng.normal(size=(600, 4)), bandwidth=0.6))
    pool = Pool(objective, PrioritySample(objective.weights, rng), 600)
    blocked = swaps.swapped(pool, 40, 2, rng)
    monkeypatch.setattr(swaps._Board, "focus", partialmethod(focus_on_nothing, swaps._Board.focus))
    np.testing.assert_array_equal(swaps.swapped(pool, 40, 2, rng).rows, blocked.rows)
    assert blocked.error < swaps.swapped(pool, 40, 0, rng).error


def focus_on_nothing(board, focus, block):
    focus(board, slice(0, 0))


def test_the_gram_product_matches_the_whole_matrix(rng):
    objective = MMDProblem(KDE(rng.normal(size=(700, 2))))
    a, b, weights = objective.points[:300], objective.points, rng.random((700, 2))
    expected = np.exp(-cdist(a, b, "sqeuclidean") / 4) @ weights
    np.testing.assert_allclose(objective.gram_product(a, b, weights), expected, rtol=1e-12)
    assert not objective.gram_product(a, b[:0], weights[:0]).any()


@pytest.mark.parametrize(("d", "tol"), [(1, 1e-4), (2, 3e-4), (3, 3e-3)])
@pytest.mark.parametrize("kernel", ["epanechnikov", "box", "exponential"])
def test_means_of_a_crowd_match_pair_sums_even_at_a_spike_or_an_outlier(kernel, d, tol, rng):
    points, weights = rng.normal(size=(25_000, d)), np.ones(25_000)
    points[0], weights[:2] = 1e3, 500
    objective = MMDProblem(KDE(points, bandwidth=0.4, kernel=kernel, weights=weights))
    targets = objective.points[:30]
    expected = objective.gram(targets, objective.points) @ objective.weights
    np.testing.assert_allclose(objective.means(targets), expected, atol=tol * expected.max())


@pytest.mark.parametrize("decimals", [8, 0])
def test_cells_offer_enough_rows_and_one_near_every_point(decimals, rng):
    objective = MMDProblem(KDE(rng.normal(size=(20_000, 2)).round(decimals), bandwidth=1.0))
    rows, masses = Cells(objective, 0.5).take(200)
    assert len(rows) >= min(200, len(np.unique(objective.points, axis=0)))
    assert masses.sum() == pytest.approx(1)
    assert cdist(objective.points, objective.points[rows], "chebyshev").min(axis=1).max() < 0.5


def test_a_priority_sample_keeps_heavy_rows_and_is_nearly_unbiased(rng):
    weights = np.append([0.3, 0.2], np.full(1000, 0.5 / 1000))
    rows, masses = PrioritySample(weights, rng).take(400)
    assert {0, 1} <= set(rows)
    assert masses[rows < 2].sum() == pytest.approx(0.5, abs=0.03)


def test_a_priority_sample_ignores_the_seed_that_drew_the_data(rng):
    label = np.random.default_rng(0).random(4000) < 0.5
    rows, _ = PrioritySample(np.full(4000, 1 / 4000), rng).take(400)
    assert label[rows].mean() == pytest.approx(0.5, abs=0.1)

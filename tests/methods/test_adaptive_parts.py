"""Each fast step of the adaptive method against a dense, obvious one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kdecore import KDE
from kdecore.methods.adaptive import exchange, simplex_qp, stepwise
from kdecore.methods.adaptive.active_set import OFF_DATA, ActiveSet, reweighted
from kdecore.methods.adaptive.candidates import CandidateSet
from kdecore.methods.adaptive.gauss_newton import BlockSubproblem
from kdecore.methods.adaptive.partition import with_halos
from kdecore.methods.adaptive.rounding import Rounder
from kdecore.methods.adaptive.row_tree import nearest_rows, row_tree
from kdecore.methods.adaptive.sliding import slid
from kdecore.methods.adaptive.sources import GridCells, PrioritySample
from kdecore.methods.adaptive.spacing import spaced_best
from kdecore.methods.problem import KDEProblem


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit_of(points, size, rng, **options):
    problem = KDEProblem(KDE(points, **options))
    candidates = CandidateSet(problem, GridCells(problem, 0.5), 8 * size)
    return exchange.pruned(exchange.grown(exchange.first_point(candidates, rng), size, 0.0), size)


def best_summing_to_one(gram, means):
    ones = np.ones((len(means), 1))
    return np.linalg.solve(np.block([[gram, ones], [ones.T, 0]]), np.append(means, 1))[:-1]


def squared_distance(problem, points, weights):
    signed = np.append(weights, -problem.weights)
    return signed @ problem.gram(np.vstack([points, problem.points])) @ signed


def test_weights_are_the_best_on_the_support_that_they_keep(rng):
    x = rng.uniform(0, 25, (30, 1))
    gram = np.exp(-cdist(x, x, "sqeuclidean") / 4) + 1e-3 * np.eye(30)
    means, start = 0.2 * rng.random(30), np.full(30, 1 / 30)
    weights = simplex_qp.better_weights(gram, means, start, whole=True)
    kept = weights > 0
    assert weights.min() == 0
    expected = best_summing_to_one(gram[kept][:, kept], means[kept])
    np.testing.assert_allclose(weights[kept], expected, atol=1e-9)
    assert weights @ (gram @ weights - 2 * means) < start @ (gram @ start - 2 * means)


def test_removal_costs_match_solving_again_without_each_point(rng):
    x = rng.uniform(0, 6, (12, 2))
    gram, weights = np.exp(-cdist(x, x, "sqeuclidean") / 4), rng.random(12)
    means = gram @ weights
    for i, cost in enumerate(simplex_qp.removal_costs(gram, weights)):
        rest = np.arange(12) != i
        explained = means[rest] @ np.linalg.solve(gram[rest][:, rest], means[rest])
        assert cost == pytest.approx(means @ weights - explained, rel=1e-6)


@pytest.mark.parametrize("d", [1, 2, 5])
def test_blocks_cover_each_point_once_and_halos_miss_no_neighbour(d, rng):
    points, seen = 5 * rng.normal(size=(700, d)), []
    for block, halo in with_halos(points, 50, 2.0, rng):
        (near,) = np.nonzero(cdist(points[block], points, "chebyshev").min(axis=0) <= 2)
        assert len(block) <= 50
        assert set(near) - set(block) <= set(halo)
        assert set(block).isdisjoint(halo)
        seen += block.tolist()
    assert sorted(seen) == list(range(700))


@pytest.mark.parametrize("d", [1, 3])
def test_spaced_best_is_the_greedy_choice(d, rng):
    points, scores, expected = 6 * rng.normal(size=(400, d)), rng.random(400), []
    for row in np.argsort(-scores):
        if all(np.linalg.norm(points[row] - points[other]) >= 2 for other in expected):
            expected.append(row)
    assert spaced_best(points, scores, 400, 2.0).tolist() == expected
    assert spaced_best(points, scores, 5, 2.0).tolist() == expected[:5]


@pytest.mark.slow
def test_sweeps_over_blocks_converge_to_the_dense_solution(rng):
    fit = fit_of(rng.normal(size=(3000, 2)), 900, rng, bandwidth=0.04)
    assert fit.size > 2 * fit.block_size
    for _ in range(30):
        fit = reweighted(fit)
    expected = best_summing_to_one(fit.problem.gram(fit.points), fit.means)
    np.testing.assert_allclose(fit.weights, expected, atol=1e-5 * expected.max())
    distance = squared_distance(fit.problem, fit.points, fit.weights)
    assert fit.squared_distance == pytest.approx(distance, rel=1e-5)


def test_a_sweep_over_blocks_finds_the_energy_of_all_pairs(rng):
    fit = fit_of(rng.normal(size=(3000, 2)), 600, rng, bandwidth=0.05)
    assert fit.size > fit.block_size
    fit = reweighted(fit)
    expected = fit.weights @ fit.problem.gram(fit.points) @ fit.weights
    assert fit.energy == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("kernel", "d"), [("gaussian", 2), ("gaussian", 3), ("flat-top", 2), ("biweight", 2)]
)
def test_a_subproblem_predicts_the_change_in_error_of_a_small_step(kernel, d, rng):
    fit = fit_of(rng.normal(size=(300, d)), 14, rng, bandwidth=0.4, kernel=kernel)
    fit = replace(fit, rows=np.where(np.arange(fit.size) < 6, OFF_DATA, fit.rows), multiplier=0.0)
    block = BlockSubproblem(fit, np.arange(9), np.arange(9, fit.size))
    step = 1e-5 * rng.normal(size=9 + 6 * d)
    points, weights = fit.points.copy(), fit.weights.copy()
    points[:9], weights[:9] = block.moved(step), weights[:9] + step[:9]
    before = squared_distance(fit.problem, fit.points, fit.weights)
    change = squared_distance(fit.problem, points, weights) - before
    assert change == pytest.approx(-2 * step @ block.descent, rel=0.02)
    signed = np.append(weights, -fit.weights)
    own = signed @ fit.problem.gram(np.vstack([points, fit.points])) @ signed
    lower = np.tril(block.hessian(0.0))
    hessian = lower + np.tril(lower, -1).T
    assert own == pytest.approx(step @ hessian @ step, rel=0.02)


@pytest.mark.parametrize("decimals", [8, 1])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_row_tree_finds_the_nearest_distinct_rows(d, decimals, rng):
    problem = KDEProblem(KDE(rng.standard_t(2, (3000, d)).round(decimals), bandwidth=0.3))
    tree = row_tree(problem)
    np.testing.assert_array_equal(tree.points, problem.points[tree.rows])
    assert sorted(tree.rows) == list(range(3000))
    for target in 10 * rng.normal(size=(30, d)):
        places, squared_distances = nearest_rows(tree, target, 5)
        every = cdist([target], tree.points, "sqeuclidean")[0]
        np.testing.assert_allclose(squared_distances, np.unique(every)[:5])
        np.testing.assert_allclose(squared_distances, every[places])


def test_rounding_lands_on_rows_and_beats_the_nearest_row(rng):
    start = fit_of(rng.normal(size=(3000, 2)), 90, rng, bandwidth=0.4)
    fit, problem = slid(start, 90), start.problem
    assert fit.error < start.error / 3
    rows = np.unique(cdist(fit.points, problem.points).argmin(axis=1))
    points = problem.points[rows]
    nearest = ActiveSet(
        fit.candidates, rng, rows, points, fit.candidates.means_at(points), np.ones(len(rows))
    )
    rounded = Rounder(problem)._sweep(fit, 1.0)
    np.testing.assert_array_equal(rounded.points, problem.points[rounded.rows])
    assert rounded.error < 0.8 * reweighted(nearest).error


def test_swaps_end_where_no_single_exchange_helps(rng):
    problem = KDEProblem(KDE(rng.normal(size=(60, 4)), bandwidth=0.7))
    candidates = CandidateSet(problem, PrioritySample(problem.weights, rng), 60)
    fit = stepwise.selected(ActiveSet.empty(candidates, rng), 8, 10)
    gram, means = problem.gram(problem.points), problem.means(problem.points)

    def loss(rows):
        weights = best_summing_to_one(gram[np.ix_(rows, rows)], means[rows])
        return (
            weights @ (gram[np.ix_(rows, rows)] @ weights - 2 * means[rows])
            + candidates.squared_norm
        )

    others = np.setdiff1d(np.arange(60), fit.rows)
    rivals = [loss(np.append(np.delete(fit.rows, i), row)) for i in range(8) for row in others]
    assert fit.size == 8
    assert fit.squared_distance <= 1.002 * min(rivals)


@pytest.mark.parametrize("decimals", [8, 0])
def test_cells_offer_enough_rows_and_one_near_every_point(decimals, rng):
    problem = KDEProblem(KDE(rng.normal(size=(20_000, 2)).round(decimals), bandwidth=1.0))
    rows, masses = GridCells(problem, 0.5).take(200)
    assert len(rows) >= min(200, len(np.unique(problem.points, axis=0)))
    assert masses.sum() == pytest.approx(1)
    assert cdist(problem.points, problem.points[rows], "chebyshev").min(axis=1).max() < 0.5


def test_a_priority_sample_keeps_heavy_rows_and_is_nearly_unbiased(rng):
    weights = np.append([0.3, 0.2], np.full(1000, 0.5 / 1000))
    rows, masses = PrioritySample(weights, rng).take(400)
    assert {0, 1} <= set(rows)
    assert masses[rows < 2].sum() == pytest.approx(0.5, abs=0.03)


def test_a_priority_sample_ignores_the_seed_that_drew_the_data(rng):
    label = np.random.default_rng(0).random(4000) < 0.5
    rows, _ = PrioritySample(np.full(4000, 1 / 4000), rng).take(400)
    assert label[rows].mean() == pytest.approx(0.5, abs=0.1)

"""The KDE's problem against its definition, and the solvers on a problem that has no KDE."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kdecore import KDE, Coreset, Variable
from kdecore.methods import Adaptive, Halving, variable
from kdecore.methods.adaptive.candidates import CandidateSet
from kdecore.methods.adaptive.exchange import first_point
from kdecore.methods.adaptive.method import solve
from kdecore.methods.adaptive.sources import PrioritySample
from kdecore.methods.chebyshev_cells import ChebyshevCells
from kdecore.methods.halving.method import halve
from kdecore.methods.herding import herd
from kdecore.methods.problem import KDEProblem, MMDProblem
from tests import naive


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class Scaled(MMDProblem):
    """An inverse multiquadric times s(x) s(y), so that k(x, x) varies sevenfold."""

    def kernel(self, a, b):
        scales = np.sqrt(np.outer(self.diagonal(a), self.diagonal(b)))
        return scales / np.sqrt(1 + cdist(a, b, "sqeuclidean"))

    def diagonal(self, a):
        return np.exp(np.tanh(a[:, 0]))


def scaled(n, rng):
    return Scaled(rng.normal(size=(n, 2)), np.full(n, 1 / n))


def mmd(problem, core):
    gap = np.bincount(core.indices, core.weights, len(problem.points)) - problem.weights
    return np.sqrt(gap @ problem.gram(problem.points) @ gap)


SOLVERS = {
    "adaptive": lambda *task: solve(*task, Adaptive()),
    "halving": lambda *task: halve(*task, Halving()),
    "herding": herd,
}


@pytest.mark.parametrize(("name", "gain"), [("adaptive", 10), ("halving", 2), ("herding", 2)])
def test_a_solver_needs_only_a_kernel_and_its_diagonal(name, gain, rng):
    problem = scaled(640, rng)
    core = SOLVERS[name](problem, 40, rng)
    samples = [Coreset(rng.choice(640, 40, replace=False), np.full(40, 1 / 40)) for _ in range(20)]
    assert core.size == 40
    assert gain * mmd(problem, core) < np.mean([mmd(problem, sample) for sample in samples])


def test_the_best_single_row_allows_for_the_diagonal(rng):
    problem = scaled(60, rng)
    best = np.argmin([mmd(problem, Coreset([row], [1.0])) for row in range(60)])
    assert best != problem.means(problem.points).argmax()
    assert herd(problem, 1, rng).indices.tolist() == [best]
    candidates = CandidateSet(problem, PrioritySample(problem.weights, rng), 60)
    assert first_point(candidates, rng).rows.tolist() == [best]


@pytest.mark.parametrize("kernel", ["gaussian", "flat-top", "triweight"])
def test_the_mmd_is_the_l2_error(kernel, rng):
    points = rng.normal(size=(200, 2))
    points[:2] = [[1e8, 3], [1e8 + 0.25, 3]]
    kde = KDE(points, bandwidth=[0.3, 0.5], kernel=kernel)
    problem, core = KDEProblem(kde), Coreset(np.arange(1, 41), np.full(40, 1 / 40))
    chosen, w = problem.points[core.indices], core.weights
    norm = problem.weights @ problem.means(problem.points)
    square = w @ problem.gram(chosen) @ w - 2 * w @ problem.means(chosen) + norm
    assert np.sqrt(square / norm) == pytest.approx(naive.l2_error(kde, core), rel=1e-6)


def test_the_gram_product_matches_the_whole_matrix(rng):
    problem = KDEProblem(KDE(rng.normal(size=(700, 2))))
    a, b, weights = problem.points[:300], problem.points, rng.random((700, 2))
    expected = np.exp(-cdist(a, b, "sqeuclidean") / 4) @ weights
    np.testing.assert_allclose(problem.gram_product(a, b, weights), expected, rtol=1e-12)
    assert not problem.gram_product(a, b[:0], weights[:0]).any()


@pytest.mark.parametrize(
    ("d", "tol"), [(1, 1e-4), (2, 3e-4), pytest.param(3, 3e-3, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("kernel", ["epanechnikov", "box", "exponential"])
def test_binned_means_match_pair_sums_even_at_a_spike_or_an_outlier(kernel, d, tol, rng):
    points, weights = rng.normal(size=(25_000, d)), np.ones(25_000)
    points[0], weights[:2] = 1e3, 500
    problem = KDEProblem(KDE(points, bandwidth=0.4, kernel=kernel, weights=weights))
    targets = problem.points[:30]
    expected = problem.gram(targets, problem.points) @ problem.weights
    np.testing.assert_allclose(problem.means(targets), expected, atol=tol * expected.max())


@pytest.mark.parametrize("d", [4, 20])
def test_the_gram_product_by_tiles_matches_the_whole_matrix(d, rng):
    problem = KDEProblem(KDE(rng.normal(size=(700, d)), bandwidth=np.sqrt(d) / 4))
    targets, weights = problem.points[:400], rng.random(700)
    expected = np.exp(-cdist(targets, problem.points, "sqeuclidean") / 4) @ weights
    found = problem.gram_product(targets, problem.points, weights)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def variable_overlaps(a, b):
    variances = a[:, -1:] ** 2 + b[:, -1] ** 2
    exponents = cdist(a[:, :-1], b[:, :-1], "sqeuclidean") / (2 * variances)
    return (2 / variances) ** ((a.shape[1] - 1) / 2) * np.exp(-exponents)


@pytest.mark.parametrize("pairs_per_fast_sum", [0, np.inf], ids=["fast sums", "pairs"])
@pytest.mark.parametrize("d", [1, 2])
def test_variable_means_match_the_formula(d, pairs_per_fast_sum, rng, monkeypatch):
    monkeypatch.setattr(variable, "_PAIRS_PER_FAST_SUM", pairs_per_fast_sum)
    points = rng.standard_t(3, (2000, d))
    points[:200] += 1e9
    factors = rng.choice([0.5, 1.1, 2, 7], 2000, p=[0.5, 0.3, 0.19, 0.01])
    kde = KDE(points, bandwidth=Variable(0.7, factors=factors), weights=rng.random(2000))
    problem = variable.VariableProblem(kde)
    expected = variable_overlaps(problem.points, problem.points) @ problem.weights
    allowed = {"rtol": 0, "atol": 1e-13 * expected.max()}
    np.testing.assert_allclose(problem.means(problem.points, 1e-14), expected, **allowed)
    np.testing.assert_allclose(problem.means(problem.points[::3], 1e-14), expected[::3], **allowed)


def test_the_proxies_on_a_line_are_no_more_for_more_rows(rng):
    def proxy_count(n):
        return len(ChebyshevCells(np.column_stack([rng.random(n) * 10, np.ones(n)])).proxies)

    assert proxy_count(1000) == proxy_count(100_000) == 200

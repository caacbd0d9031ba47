"""The KDE's problem against its definition, and the solvers on a problem that has no KDE."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kdecore import KDE, Coreset
from kdecore.methods import Adaptive, Halving
from kdecore.methods.adaptive.candidates import CandidateSet
from kdecore.methods.adaptive.exchange import first_point
from kdecore.methods.adaptive.method import solve
from kdecore.methods.adaptive.sources import PrioritySample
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

import numpy as np
import pytest

from benchmarks.workloads import mix
from kdecore import KDE, compress
from kdecore.methods import Herding
from kdecore.methods.dirichlet import DirichletProblem
from kdecore.methods.herding import herd
from kdecore.methods.moments import FrequencyBox
from tests.methods import naive


def spread_points(n, dim):
    """No two in one of herding's cells, so that every row is its own site."""
    rng = np.random.default_rng(dim)
    lattice = np.unique(np.rint(rng.normal(size=(n, dim)) * 60 / dim**2), axis=0)
    return 0.3 * (lattice + rng.uniform(0, 0.5, lattice.shape))


@pytest.mark.parametrize("dim", [1, 2, 4])
def test_kernel_steps_match_the_definition(dim):
    points = spread_points(600, dim)
    kde = KDE(points, bandwidth=1.0)
    core = Herding().select(kde, 40, np.random.default_rng(0))
    assert core.indices.tolist() == naive.herd(naive.gaussian_gram(points, points), kde.weights, 40)


@pytest.mark.parametrize("orders", [(20,), (5, 0, 3), (2, 1, 1, 2)])
def test_fourier_steps_match_the_definition(orders):
    points = spread_points(200, len(orders))
    weights = np.full(len(points), 1 / len(points))
    box = FrequencyBox(tuple(np.ptp(points, axis=0) + 3), orders)
    waves = naive.waves(points, box.periods, orders)
    gram = (waves @ waves.conj().T).real / box.count
    problem = DirichletProblem(box, points, weights)
    assert np.allclose(problem.gram(points), gram, atol=1e-9)
    assert np.allclose(problem.means(points), gram @ weights, atol=1e-9)
    core = herd(problem, 30, np.random.default_rng(0))
    assert core.indices.tolist() == naive.herd(gram, weights, 30)


@pytest.mark.parametrize("space", ["kernel", "fourier"])
@pytest.mark.parametrize("kernel", ["gaussian", "flat-top"])
def test_error_falls_faster_than_sampling(space, kernel):
    kde = KDE(mix(1, 50_000)[0], bandwidth=0.1, kernel=kernel)
    few, many = (compress(kde, size=m, method=Herding(space=space), rng=0) for m in (100, 1600))
    assert many.error.l2 < few.error.l2 / 8


@pytest.mark.parametrize(("kernel", "bandwidth"), [("box", 0.3), ("gaussian", 1e-3)])
def test_fourier_steps_with_thousands_of_frequencies(kernel, bandwidth):
    kde = KDE(np.random.default_rng(0).normal(size=2000), bandwidth=bandwidth, kernel=kernel)
    assert Herding(space="fourier").select(kde, 20, np.random.default_rng(0)).size == 20

import numpy as np
import pytest

from benchmarks.workloads import mix
from kdecore import KDE, compress
from kdecore._utils.validation import TooLargeError
from kdecore.methods import Halving
from kdecore.methods.halving.swaps import swap_greedily
from kdecore.methods.hilbert import hilbert_order
from kdecore.methods.problem import KDEProblem
from tests.methods import naive


@pytest.mark.parametrize("signs", ["gram-schmidt", "balancing", "sorted"])
def test_every_row_is_kept_in_proportion_to_its_weight(signs):
    rng, repeats = np.random.default_rng(0), 1000
    kde = KDE(rng.normal(size=11), weights=rng.exponential(size=11), bandwidth=0.5)
    mean = np.zeros(11)
    for _ in range(repeats):
        core = Halving(signs=signs, swaps=False).select(kde, 3, rng)
        mean[core.indices] += core.weights / repeats
    fraction = 3 * kde.weights % 1
    assert np.all(np.abs(mean - kde.weights) < 4 * np.sqrt(fraction * (1 - fraction) / repeats) / 3)


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_swaps_match_trying_every_replacement(dim):
    points = 3 * np.random.default_rng(dim).normal(size=(150, dim))
    rows = hilbert_order(points)
    counts = (np.arange(150) % 15 == 0).astype(np.intp)
    swapped = swap_greedily(KDEProblem(KDE(points, bandwidth=1.0)), rows, counts)
    gram = naive.gaussian_gram(points[rows], points[rows])
    assert np.flatnonzero(swapped).tolist() == naive.swap(gram, np.flatnonzero(counts), 10)


def mean_error(method, kernel, dim, size):
    kde = KDE(mix(dim, 8000)[0], bandwidth=0.3, kernel=kernel)
    return np.mean([compress(kde, size=size, method=method, rng=i).error.l2 for i in range(4)])


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["gaussian", "flat-top"])
@pytest.mark.parametrize(("dim", "size"), [(1, 1500), (2, 256)])
def test_swaps_lower_the_error(kernel, dim, size):
    case = kernel, dim, size
    assert mean_error(Halving(swaps=False), *case) > 1.3 * mean_error(Halving(), *case)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["gaussian", "flat-top"])
@pytest.mark.parametrize("signs", ["balancing", "sorted"])
def test_gram_schmidt_signs_are_the_best_in_the_plane(kernel, signs):
    """On a line, the three differ by less than one seed does from the next."""
    rival = mean_error(Halving(signs=signs, swaps=False), kernel, 2, 256)
    assert mean_error(Halving(swaps=False), kernel, 2, 256) < rival


def test_a_huge_unblocked_walk_is_refused():
    kde = KDE(np.arange(50_000), bandwidth=5000.0)
    with pytest.raises(TooLargeError, match=r"GiB.*smaller block_size"):
        compress(kde, size=10, method=Halving(block_size=None))

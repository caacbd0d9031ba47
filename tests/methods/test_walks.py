import numpy as np
import pytest

from kdecore.methods.halving.walks import RIDGE, balancing_walk, gram_schmidt_walk
from tests.methods import naive


def coin_tosses(gram, uniforms):
    return np.where(uniforms < 0.5, 1.0, -1.0)


def kernel_matrix(n, dim=1):
    points = np.random.default_rng(n).uniform(0, 6, (n, dim))
    return naive.gaussian_gram(points, points)


def draw(walk, gram, repeats):
    rng = np.random.default_rng(0)
    return np.array([walk(gram, rng.random(len(gram))) for _ in range(repeats)])


@pytest.mark.parametrize(("n", "rank"), [(1, 1), (2, 5), (30, 40), (40, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_gram_schmidt_walk_matches_its_definition(n, rank, seed):
    rng = np.random.default_rng(seed)
    vectors, uniforms = rng.normal(size=(n, rank)), rng.random(n)
    gram = vectors @ vectors.T
    ridged = np.hstack([vectors, np.sqrt(RIDGE * gram.max()) * np.eye(n)])
    signs = gram_schmidt_walk(gram, uniforms)
    assert np.array_equal(signs, naive.gram_schmidt_walk(ridged, uniforms))
    assert np.array_equal(gram, vectors @ vectors.T)


@pytest.mark.parametrize("walk", [gram_schmidt_walk, balancing_walk])
@pytest.mark.parametrize("gram", [np.zeros((9, 9)), np.ones((9, 9)), np.eye(9), kernel_matrix(24)])
def test_signs_have_mean_zero(walk, gram):
    signs = draw(walk, gram, 4000)
    assert np.all(np.abs(signs) == 1)
    assert np.abs(signs.mean(axis=0)).max() < 4 / np.sqrt(4000)


def test_equal_vectors_cancel():
    assert np.all(draw(gram_schmidt_walk, np.ones((20, 20)), 50).sum(axis=1) == 0)


@pytest.mark.parametrize(("walk", "passes"), [(gram_schmidt_walk, True), (coin_tosses, False)])
@pytest.mark.parametrize("dim", [1, 2, 6])
def test_signed_sums_are_subgaussian(walk, passes, dim):
    gram, repeats = kernel_matrix(48, dim), 2000
    # Coordinates of the signed sum along each v_i and each principal axis, all unit vectors.
    strengths, axes = np.linalg.eigh(gram)
    sums = draw(walk, gram, repeats) @ np.hstack([gram, axes * np.sqrt(np.abs(strengths))])
    variance_fits = np.mean(sums**2, axis=0).max() <= 1 + 4 * np.sqrt(2 / repeats)
    tails_fit = all(
        np.mean(np.abs(sums) > t, axis=0).max() <= 2 * np.exp(-(t**2) / 2) for t in (1.5, 2, 3)
    )
    assert (variance_fits and tails_fit) == passes


@pytest.mark.parametrize(
    ("walk", "lowest", "highest"),
    [(gram_schmidt_walk, -0.15, 0.15), (balancing_walk, 0.0, 0.35), (coin_tosses, 0.4, 0.6)],
)
def test_only_random_signs_grow_like_the_square_root(walk, lowest, highest):
    sizes = [32, 128, 512]
    discrepancies = []
    for n in sizes:
        gram = kernel_matrix(n)
        discrepancies.append(np.abs(draw(walk, gram, 30) @ gram).max(axis=1).mean())
    assert lowest < np.polyfit(np.log(sizes), np.log(discrepancies), 1)[0] < highest

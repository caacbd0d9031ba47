"""The two halves of Theorem 7's proof: the walk's signs are balanced, and halving adds them up."""

import itertools

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist

from kdecore import KDE
from kdecore.methods import Halving
from kdecore.methods.halving.walks import RIDGE, gram_schmidt_walk
from kdecore.testing import assert_at_most, assert_usually_at_most, seeds
from theory_checks.checking import reconstructed
from theory_checks.density.cases import clustered_kdes

pytestmark = pytest.mark.slow


DELTA = 0.1


def grid(dim, half_width):
    line = np.linspace(-half_width, half_width, 25 if dim == 1 else 5)
    return np.array(list(itertools.product(line, repeat=dim)))


def gaussian_gram(a, b):
    """The kernel k∗k, scaled to 1 at 0, of the Gaussian k with bandwidth 1."""
    return np.exp(-cdist(a, b, "sqeuclidean") / 4)


def walk_with_a_stale_factor(gram, uniforms):
    """It strikes frozen coordinates from the first Cholesky factor, which then factors nothing."""
    factor = cholesky(gram + RIDGE * np.eye(len(gram)))
    x = np.zeros(len(gram))
    for uniform in uniforms:
        live = np.flatnonzero(np.abs(x) < 1 - 1e-12)
        if not live.size:
            break
        u = solve_triangular(factor[np.ix_(live, live)], live == live[-1], check_finite=False)
        ahead = 1 / np.max(np.abs(u) / (1 - x[live] * np.sign(u)))
        behind = 1 / np.max(np.abs(u) / (1 + x[live] * np.sign(u)))
        x[live] += u * (ahead if uniform * (ahead + behind) < behind else -behind)
    return np.sign(x)


WRONG_WALKS = {
    "random signs": {"walk": lambda gram, uniforms: np.sign(uniforms - 0.5)},
    "the leftmost half": {
        "walk": lambda gram, _: np.sign(len(gram) / 2 - 0.25 - np.arange(len(gram)))
    },
    "a factor that is never updated": {"walk": walk_with_a_stale_factor},
    "twice the exponent": {"rate": 1},
}
WALKS = [(1, 1, 200), (48, 1, 60), (128, 6, 40), (4, 300, 200), (32, 12, 2000), (256, 12, 20)]
"""The number of points, the width of their cube, and the number of trials."""


def check_tail(walk, rate, dim, rng):
    """The first half of the trials picks the x, among the points, that the second half tests."""
    for n, width, trials in WALKS:
        x = rng.uniform(0, width, (n, dim))
        x = x[x[:, 0].argsort()]
        gram = gaussian_gram(x, x)
        sums = np.abs([gram @ walk(gram, rng.random(n)) for _ in range(2 * trials)])
        widest = np.square(sums[:trials]).sum(axis=0).argmax()
        for t in (0.99, 1.5, 2, 2.5, 3.5):
            chance = 2 * np.exp(-rate * t**2 / (1 + RIDGE))
            if chance < 1e-9 ** (1 / trials):
                assert_usually_at_most(sums[trials:, widest], t, failure_rate=chance)


@reconstructed("Theorem 7, the walk in d = 1", wrong=WRONG_WALKS)
def test_the_walk_is_subgaussian_on_a_line(rng, walk=gram_schmidt_walk, rate=1 / 2):
    """With the Gram–Schmidt walk's signs and K(x, x) = 1, P(|Σ s_i K(x_i, x)| > t) ≤ 2 exp(−t²/2)
    at any x, for 1 to 256 points, crowded or far apart, and t up to 3.5."""
    check_tail(walk, rate, 1, rng)


@reconstructed("Theorem 7, the walk in d = 2", wrong=WRONG_WALKS)
def test_the_walk_is_subgaussian_in_the_plane(rng, walk=gram_schmidt_walk, rate=1 / 2):
    """The same bound holds in the plane."""
    check_tail(walk, rate, 2, rng)


def by_halving(points, size, rng):
    method = Halving(block_size=None, swaps=False)
    return method.select(KDE(points, bandwidth=1.0), size, rng).indices


WRONG_HALVES = {
    "the leftmost half": {"keep": lambda points, size, rng: points[:, 0].argsort()[:size]},
    "a random half": {"keep": lambda points, size, rng: rng.permutation(len(points))[:size]},
    "m^−1.5 for 1/m": {"power": 1.5},
}
HALVINGS = [(512, 128, 36), (256, 128, 1e4), (8, 4, 100), (128, 8, 30), (256, 32, 100)]
"""n, m and the volume of the points' cube. Only points that lie far apart come near the bound."""


def check_halving(keep, power, dim, rng):
    for n, m, volume in HALVINGS:
        points = rng.uniform(0, volume ** (1 / dim), (n, dim))
        bumps = gaussian_gram(points[:16], points)
        kept = (keep(points, m, rng) for _ in range(20))
        errors = [np.abs(bumps[:, rows].mean(axis=1) - bumps.mean(axis=1)).max() for rows in kept]
        bound = np.sqrt(4 / 3 * (1 + RIDGE) * np.log(2 * len(bumps) / DELTA)) / m**power
        assert_usually_at_most(errors, bound, failure_rate=DELTA)


@reconstructed("Theorem 7, halving in d = 1", wrong=WRONG_HALVES)
def test_halving_on_a_line(rng, keep=by_halving, power=1):
    """With probability 1 − δ, halving down to m points moves a KDE with K(x, x) = 1 by at most
    √((4/3) log(2G/δ))/m at each of G places. m is 4 to 128, after one to four rounds.

    A round on n_j points adds a signed sum of pair differences, over n_j. Those have squared norm
    at most 2, so the rounds together are subgaussian with variance 2 Σ 1/n_j² ≤ 2/(3m²).
    No higher power of 1/m would do: an isolated point weighs 1/n before, and 0 or 1/m after.
    """
    check_halving(keep, power, 1, rng)


@reconstructed("Theorem 7, halving in d = 2", wrong=WRONG_HALVES)
def test_halving_in_the_plane(rng, keep=by_halving, power=1):
    """The same bound holds in the plane."""
    check_halving(keep, power, 2, rng)


@reconstructed(
    "Equation 11",
    cut=0.1,
    kde=clustered_kdes(size=32),
    rounds=st.integers(2, 4),
    signs=st.sampled_from(["gram-schmidt", "balancing", "sorted"]),
    seed=seeds(),
    examples=30,
)
def test_discrepancies_add_up(kde, rounds, signs, seed):
    """After several halvings, whatever their signs, sup|g − f| ≤ Σ_j D_j/n_j, where round j
    signs n_j points with discrepancy D_j = sup_x |Σ s_i k_h(x − x_i)|."""
    rng, method = np.random.default_rng(seed), Halving(signs=signs, swaps=False)
    h, rows, total = kde.bandwidth[0], np.arange(kde.n), 0
    bumps = (kde.kernel.pdf((grid(kde.dim, 0.6)[:, None] - kde.points) / h) / h).prod(axis=2)
    for _ in range(rounds):
        half = method.select(kde.with_points(kde.points[rows]), len(rows) // 2, rng)
        s = np.where(np.isin(np.arange(len(rows)), half.indices), 1, -1)
        total += np.abs(bumps[:, rows] @ s).max() / len(rows)
        rows = rows[half.indices]
    error = np.abs(bumps[:, rows] @ half.weights - bumps.mean(axis=1)).max()
    assert_at_most(error, total, atol=1e-12)

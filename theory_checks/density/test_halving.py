"""The two halves of Theorem 7's proof: the walk's signs are balanced, and halving adds them up."""

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore.methods import Halving
from kdecore.methods.halving.walks import RIDGE, gram_schmidt_walk
from kdecore.testing import assert_at_most, assert_usually_at_most, seeds
from theory_checks.checking import inequality, probability
from theory_checks.density.cases import clustered_kdes

pytestmark = pytest.mark.slow


def check_tail(walk, seed, trials):
    """Test the tail at t = 2, at a point where random signs have a large variance."""
    rng, t = np.random.default_rng(seed), 2
    x = rng.uniform(0, rng.uniform(1, 30), 48)
    gram = np.exp(-0.5 * (x[:, None] - x) ** 2)
    densest = gram[gram.sum(axis=1).argmax()]
    sums = [densest @ walk(gram, rng.random(len(x))) for _ in range(trials)]
    assert_usually_at_most(sums, t * np.sqrt(1 + RIDGE), failure_rate=np.exp(-(t**2) / 2))


@probability("Theorem 7, the walk", trials=2000)
def test_the_walk_is_subgaussian(seed, trials):
    """With the Gram–Schmidt walk's signs and K(x, x) = 1, P(Σ s_i K(x_i, x) > t) ≤ exp(−t²/2)
    at any x, however many the points (t = 2). †"""
    check_tail(gram_schmidt_walk, seed, trials)


def test_random_signs_fail_the_tail_check():
    with pytest.raises(AssertionError, match="the bound failed in"):
        check_tail(lambda gram, uniforms: np.sign(uniforms - 0.5), 0, 2000)


@inequality(
    "Theorem 7, halving",
    kde=clustered_kdes(size=32, max_dim=1),
    rounds=st.integers(2, 4),
    signs=st.sampled_from(["gram-schmidt", "balancing", "sorted"]),
    seed=seeds(),
    examples=30,
)
def test_discrepancies_add_up(kde, rounds, signs, seed):
    """Equation 11: after several halvings, sup|g − f| ≤ Σ_j D_j/n_j, where round j signs n_j
    points with discrepancy D_j = sup_x |Σ s_i k_h(x − x_i)|. †"""
    rng, method = np.random.default_rng(seed), Halving(signs=signs, swaps=False)
    h, rows, total = kde.bandwidth[0], np.arange(kde.n), 0
    bumps = kde.kernel.pdf((np.linspace(-0.6, 0.6, 61)[:, None] - kde.points.T) / h) / h
    for _ in range(rounds):
        half = method.select(kde.with_points(kde.points[rows]), len(rows) // 2, rng)
        s = np.where(np.isin(np.arange(len(rows)), half.indices), 1, -1)
        total += np.abs(bumps[:, rows] @ s).max() / len(rows)
        rows = rows[half.indices]
    error = np.abs(bumps[:, rows] @ half.weights - bumps.mean(axis=1)).max()
    assert_at_most(error, total, atol=1e-12)

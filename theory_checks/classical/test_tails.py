"""Classical bounds on a probability: by enumeration, by a sequential test, and by their growth."""

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.special import smirnov

from kdecore.testing import Discrete, Interval, assert_at_most, assert_probability_at_most, growth
from theory_checks.checking import classical

pytestmark = pytest.mark.slow


@classical(
    "Hoeffding's inequality",
    n=st.integers(1, 8),
    t=st.integers(1, 8),
    wrong={"twice the exponent": {"rate": 1}},
    examples=30,
)
def test_hoeffding(n, t, rate=1 / 2):
    """P(Σ ε_i ≥ t) ≤ exp(−t²/2n) for n ≤ 8 random signs, by enumeration."""
    signs = Discrete([-1, 1], shape=n)
    assert_probability_at_most(lambda s: s.sum() >= t, np.exp(-rate * t**2 / n), s=signs)


@classical("Gaussian concentration", wrong={"five times the exponent": {"rate": 5 / 2}})
def test_gaussian_concentration(rng, rate=1 / 2):
    """P(‖Z‖ > √d + t) ≤ exp(−t²/2)/2 for a standard normal Z, by a sequential test (d = 50, t = 1).

    The norm is 1-Lipschitz, and its median is below √d.
    """
    d, t = 50, 1
    assert_probability_at_most(
        lambda z: np.linalg.norm(z) > np.sqrt(d) + t,
        np.exp(-rate * t**2) / 2,
        z=lambda rng: rng.normal(size=d),
        rng=rng,
    )


@classical("Dvoretzky–Kiefer–Wolfowitz", wrong={"n^1.1 for n": {"power": 1.1}})
def test_dkw(rng, power=1):
    """P(sup(F_n − F) > ε) ≤ C exp(−2nε²), for bounds from 1e-3 to 1/2. From n = 16 to 144 the
    worst ratio grows with an exponent below 0.05, and stays under Massart's C = 1."""

    def tail(t, n):
        return smirnov(n, t / n ** (power / 2)), np.exp(-2 * t**2)

    span = Interval(*np.sqrt(np.log([2, 1000]) / 2))
    found = growth(tail, [16, 48, 144], t=span, n=int, evaluations=100, rng=rng)
    assert found.exponent < 0.05
    assert_at_most(found.ratios, 1)

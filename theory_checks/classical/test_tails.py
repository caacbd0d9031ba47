"""Classical bounds on a tail, against its exact value from the centre to below 1e-190."""

import numpy as np
from scipy.special import smirnov
from scipy.stats import binom, chi

from kdecore.testing import assert_at_most
from theory_checks.checking import classical

SIZES = [*range(1, 33), 100, 1000, 10**4, 10**6]
DEVIATIONS = np.linspace(0, 30, 301)


@classical(
    "Hoeffding's inequality",
    wrong={"1% more in the exponent": {"rate": 0.505}, "n^0.9 for n": {"power": 0.9}},
)
def test_hoeffding(rate=1 / 2, power=1):
    """P(Σ ε_i ≥ t) ≤ exp(−t²/2n) for n random signs, with n up to 10⁶ and t up to 30√n."""
    for n in SIZES:
        heads = np.ceil((n + np.sqrt(n) * DEVIATIONS) / 2).clip(max=n)
        t = 2 * heads - n
        assert_at_most(binom.sf(heads - 1, n, 1 / 2), np.exp(-rate * t**2 / n**power))


@classical("Gaussian concentration", cut=0.01, wrong={"10% more in the exponent": {"rate": 0.55}})
def test_gaussian_concentration(rate=1 / 2):
    """P(‖Z‖ > √d + t) ≤ exp(−t²/2)/2 for a standard normal Z, with d up to 10⁶ and t up to 30.

    The norm is 1-Lipschitz, and its median is below √d.
    """
    for d in SIZES:
        assert_at_most(chi.sf(np.sqrt(d) + DEVIATIONS, d), np.exp(-rate * DEVIATIONS**2) / 2)


@classical("Dvoretzky–Kiefer–Wolfowitz", cut=0.02, wrong={"n^1.01 for n": {"power": 1.01}})
def test_dkw(power=1):
    """P(sup(F_n − F) > ε) ≤ exp(−2nε²) where that is at most 1/2, with Massart's constant, for n up
    to 10⁴."""
    for n in SIZES[:-1]:
        epsilon = np.geomspace(np.sqrt(np.log(2) / 2), 15, 12) / np.sqrt(n)
        assert_at_most(smirnov(n, epsilon.clip(max=1)), np.exp(-2 * n**power * epsilon**2))

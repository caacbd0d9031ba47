"""The inequalities between numbers behind the tail bounds that both papers use."""

from functools import partial

import numpy as np
import pytest
from scipy.special import gammaln, ndtr, rel_entr

from kdecore.testing import Interval, Positive, Reals
from theory_checks.checking import classical

pytestmark = pytest.mark.slow

proved = partial(classical, cut=1e-3, examples=500, proving=60)
TWO_COINS = {"p": Interval(0, 1), "q": Interval(0, 1)}


def divergence(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


@proved("Pinsker, two points", **TWO_COINS)
def test_binary_pinsker(p, q):
    """2(p − q)² ≤ KL between two coins."""
    return 2 * (p - q) ** 2, divergence(p, q)


@proved("Bretagnolle–Huber, two points", **TWO_COINS)
def test_binary_bretagnolle_huber(p, q):
    """(p − q)² ≤ 1 − e^−KL between two coins."""
    return (p - q) ** 2, 1 - np.exp(-divergence(p, q))


@proved("Hoeffding's lemma, two points", p=Interval(0, 1), t=Reals())
def test_hoeffding_for_a_coin(p, t):
    """log E exp(t(X − p)) ≤ t²/8 for a coin X, which by convexity is the worst case on [0, 1]."""
    return np.log(1 - p + p * np.exp(t)) - p * t, t**2 / 8


@proved("Random signs", t=Reals())
def test_a_sign_is_subgaussian(t):
    """log cosh t ≤ t²/2, so a random sign is sub-Gaussian."""
    return np.log(np.cosh(t)), t**2 / 2


@proved("Bennett to Bernstein", u=Positive())
def test_bennett_implies_bernstein(u):
    """u²/(2 + 2u/3) ≤ (1 + u) log(1 + u) − u."""
    return u**2 / (2 + 2 * u / 3), (1 + u) * np.log1p(u) - u


@proved("Mills's ratio", x=Positive())
def test_mills(x):
    """The normal tail beyond x is at most its density there, over x."""
    return ndtr(-x), np.exp(-(x**2) / 2) / (x * np.sqrt(2 * np.pi))


@proved("Robbins", x=Positive(), where=lambda x: x >= 1)
def test_robbins(x):
    """log x! exceeds Stirling's formula by at most 1/(12x), for x ≥ 1."""
    return gammaln(x + 1) - (x + 1 / 2) * np.log(x) + x - np.log(2 * np.pi) / 2, 1 / (12 * x)

"""The working inequalities of the field, each with the sharp constant of its finite space.

The supremum of every ratio is therefore 1. The search shows that it comes within 1e-4 of that by
rejecting a bound that is cut by 0.01%.
"""

import itertools
from functools import partial

import numpy as np
import pytest

from kdecore.testing import Interval, Positive, PositiveDefinite, Reals, Simplex
from theory_checks.checking import classical

pytestmark = pytest.mark.slow

# The prover gets nowhere with most of these, so a quick run gives it little time.
sharp = partial(classical, cut=1e-4, proving=0.5)
provable = partial(sharp, proving=60)
TWO_LAWS = {"p": Simplex(3), "q": Simplex(3)}


def total_variation(p, q):
    return abs(p - q).sum() / 2


def kullback_leibler(p, q):
    return p @ np.log(p / q)


def squared_hellinger(p, q):
    return ((np.sqrt(p) - np.sqrt(q)) ** 2).sum()


def chi_squared(p, q):
    return ((p - q) ** 2 / q).sum()


def entropy(p):
    return -(p * np.log(p)).sum()


@sharp("Pinsker", p=Simplex(4), q=Simplex(4))
def test_pinsker(p, q):
    """TV² ≤ KL/2, on 4 points."""
    return total_variation(p, q) ** 2, kullback_leibler(p, q) / 2


@sharp("Le Cam, overlap", **TWO_LAWS)
def test_le_cam_overlap(p, q):
    """(Σ √(pq))² ≤ 2 Σ min(p, q), on 3 points."""
    return np.sqrt(p * q).sum() ** 2, 2 * np.minimum(p, q).sum()


@provable("Le Cam, lower", **TWO_LAWS)
def test_le_cam_lower(p, q):
    """H²/2 ≤ TV on 3 points, where H² = Σ (√p − √q)²."""
    return squared_hellinger(p, q) / 2, total_variation(p, q)


@sharp("Le Cam, upper", **TWO_LAWS)
def test_le_cam_upper(p, q):
    """TV ≤ H √(1 − H²/4), on 3 points."""
    squared = squared_hellinger(p, q)
    return total_variation(p, q), np.sqrt(squared * (1 - squared / 4))


@sharp("Bretagnolle–Huber", **TWO_LAWS)
def test_bretagnolle_huber(p, q):
    """TV ≤ √(1 − e^−KL), on 3 points."""
    return total_variation(p, q), np.sqrt(1 - np.exp(-kullback_leibler(p, q)))


@provable("χ² chain, H² and KL", **TWO_LAWS)
def test_hellinger_below_kl(p, q):
    """H² ≤ KL, on 3 points."""
    return squared_hellinger(p, q), kullback_leibler(p, q)


@provable("χ² chain, KL and χ²", **TWO_LAWS)
def test_kl_below_chi_squared(p, q):
    """KL ≤ log(1 + χ²), on 3 points."""
    return kullback_leibler(p, q), np.log1p(chi_squared(p, q))


@provable("χ² chain, TV and χ²", **TWO_LAWS)
def test_total_variation_below_chi_squared(p, q):
    """TV² ≤ χ²/4, on 3 points."""
    return total_variation(p, q) ** 2, chi_squared(p, q) / 4


@provable("Hellinger tensorisation", p=Simplex(2), q=Simplex(2), r=Simplex(2), s=Simplex(2))
def test_hellinger_tensorisation(p, q, r, s):
    """H²(p ⊗ r, q ⊗ s) ≤ H²(p, q) + H²(r, s), on 2 × 2 points."""
    together = squared_hellinger(np.outer(p, r), np.outer(q, s))
    return together, squared_hellinger(p, q) + squared_hellinger(r, s)


@sharp("Fano", joint=Simplex(6))
def test_fano(joint):
    """H(X | Y) ≤ h(e) + e log 2, where X takes 3 values, its guess Y takes 2 of them, and
    e = P(X ≠ Y)."""
    joint = joint.reshape(3, 2)
    right, wrong = joint.trace(), joint[~np.eye(3, 2, dtype=bool)].sum()
    uncertainty = entropy(joint) - entropy(joint.sum(axis=0))
    return uncertainty, entropy(np.array([right, wrong])) + wrong * np.log(2)


@sharp("Hoeffding's lemma", p=Simplex(3), x=Interval(0, 1, 3), t=Reals())
def test_hoeffding(p, x, t):
    """log E exp(t(X − EX)) ≤ t²/8, for X on 3 points of [0, 1]."""
    return np.log(p @ np.exp(t * (x - p @ x))), t**2 / 8


@sharp("Bernstein's lemma", p=Simplex(3), x=Interval(0, 1, 3), t=Interval(0, 3))
def test_bernstein(p, x, t):
    """log E exp(t(X − EX)) ≤ t² Var X/(2(1 − t/3)), for X on 3 points of [0, 1] and 0 < t < 3."""
    centred = x - p @ x
    return np.log(p @ np.exp(t * centred)), t**2 * (p @ centred**2) / (2 * (1 - t / 3))


SIGNS = np.array(list(itertools.product([-1, 1], repeat=5)))


@sharp("Khintchine", a=Reals(5))
def test_khintchine(a):
    """‖a‖₂ ≤ √2 E|Σ ε_i a_i|, for 5 random signs."""
    return np.sqrt(a @ a), np.sqrt(2) * abs(SIGNS @ a).mean()


HARDY = np.linalg.norm(np.tri(6) / np.arange(1, 7)[:, None], 2)


@provable("Hardy", a=Reals(6))
def test_hardy(a):
    """The running means of 6 terms have at most 1.78940507 times their ℓ₂ norm. That is the norm of
    the averaging matrix, which tends to 2."""
    return np.linalg.norm(np.cumsum(a) / np.arange(1, 7)), HARDY * np.linalg.norm(a)


@provable("Young", a=Positive(), b=Positive(), p=Interval(1.01, 100))
def test_young(a, b, p):
    """ab ≤ a^p/p + b^q/q, where 1/p + 1/q = 1 and 1.01 ≤ p ≤ 100."""
    q = p / (p - 1)
    return a * b, a**p / p + b**q / q


@provable("Minkowski, determinants", A=PositiveDefinite(2), B=PositiveDefinite(2))
def test_minkowski(A, B):
    """√det A + √det B ≤ √det(A + B), for positive definite 2 × 2 matrices."""
    det = np.linalg.det
    return np.sqrt(det(A)) + np.sqrt(det(B)), np.sqrt(det(A + B))

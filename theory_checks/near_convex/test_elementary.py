"""The inequalities between numbers and norms that the proofs rest on."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from kdecore.testing import (
    Interval,
    Positive,
    Reals,
    assert_at_most,
    between,
    numbers,
    scales,
    vectors,
)
from theory_checks.checking import printed, repaired

# Equal exponents, or one entry, would meet Lemma 18 with equality and test nothing.
NORM_PAIRS = {"x": vectors(2), "a": between(0.25, 4), "gap": between(0.5, 8)}
NOT_NEGATIVE = numbers().map(abs)


@printed("Lemma 18, left", cut=0.1, **NORM_PAIRS)
def test_norms_fall_with_the_exponent(x, a, gap):
    """‖x‖_b ≤ ‖x‖_a for 0 < a ≤ b."""
    assert_at_most(np.linalg.norm(x, a + gap), np.linalg.norm(x, a))


@printed("Lemma 18, right", cut=0.1, **NORM_PAIRS)
def test_norms_are_equivalent(x, a, gap):
    """‖x‖_a ≤ d^(1/a − 1/b) ‖x‖_b for 0 < a ≤ b."""
    b = a + gap
    assert_at_most(np.linalg.norm(x, a), len(x) ** (1 / a - 1 / b) * np.linalg.norm(x, b))


@printed("Claim 19", cut=0.1, a=vectors(2, elements=NOT_NEGATIVE), z=between(0.01, 0.99))
def test_sum_of_roots(a, z):
    """Σ a_i^z ≤ n^(1−z) (Σ a_i)^z for a_i ≥ 0 and 0 < z < 1."""
    assert_at_most(np.sum(a**z), len(a) ** (1 - z) * a.sum() ** z)


@printed(
    "Claim 21",
    cut=0.1,
    a1=Reals(),
    r1=Reals(),
    a2=Positive(),
    r2=Positive(),
    where=lambda a1, r1, **_: a1 >= 0 and r1 >= 0,
)
def test_ratio_of_sums(a1, r1, a2, r2):
    """(a₁ + r₁)/(a₂ + r₂) ≤ a₁/a₂ + r₁/r₂."""
    return (a1 + r1) / (a2 + r2), a1 / a2 + r1 / r2


@printed(
    "Claim 22", cut=0.1, pairs=st.lists(st.tuples(NOT_NEGATIVE, scales()), min_size=2, max_size=6)
)
def test_ratio_of_maxima(pairs):
    """max a_i / max b_i ≤ max a_i/b_i."""
    a, b = np.transpose(pairs)
    assert_at_most(a.max() / b.max(), np.max(a / b))


@printed("Claim 23", cut=0.5, z=Reals(), b=Reals())
def test_softplus_of_a_square(z, b):
    """ln(1 + e^(z+b)) ≤ 2 ln(1 + e^(z²+b))."""
    return np.logaddexp(0, z + b), 2 * np.logaddexp(0, z**2 + b)


@printed("Lemma 24", cut=0.1, x=Reals(), r=Interval(0, 1), where=lambda x, r: x >= -1)
def test_bernoulli(x, r):
    """(1 + x)^r ≤ 1 + rx for x ≥ −1 and 0 ≤ r ≤ 1."""
    return (1 + x) ** r, 1 + r * x


@printed("Lemma 32", cut=0.1, x=vectors(2), examples=200)
def test_one_norm_against_a_pair(x):
    """For some j, ‖x‖₁ ≤ (3d/2 − 1) |x₁ + x_j|."""
    assert_at_most(np.abs(x).sum(), (1.5 * len(x) - 1) * np.abs(x[0] + x).max())


@printed("Claim 33", false="misprint")
def test_claim_33_needs_the_transpose():
    """With A = UΣV, ‖A‖₂ ≤ ‖A(V₁ + V_i)‖₂. The ratio is of their squares.

    U = I, Σ = diag(1, 1/10), and V is the rotation with cosine 12/13.
    """
    V = np.array([[12, -5], [5, 12]]) * Fraction(1, 13)
    assert np.array_equal(V @ V.T, np.eye(2))
    image = np.diag([1, Fraction(1, 10)]) @ V @ (V[:, 0] + V[:, 1])
    return 1, image @ image


@repaired("Claim 33, repaired", cut=0.1, entries=vectors(16, 16), d=st.integers(2, 4), examples=50)
def test_operator_norm_against_a_pair(entries, d):
    """With A = UΣVᵀ, ‖A‖₂ ≤ ‖A(V₁ + V_i)‖₂ for every i ≥ 2."""
    A = entries[: d * d].reshape(d, d)
    V = np.linalg.svd(A).Vh.T
    assert_at_most(np.linalg.norm(A, 2), np.linalg.norm(A @ (V[:, :1] + V[:, 1:]), axis=0))

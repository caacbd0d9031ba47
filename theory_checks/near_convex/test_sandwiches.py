"""Lemmas 25 and 28: the logistic and hinge losses lie between multiples of g² + h².

A row p and a query x enter only through |x| and t = p·x, and |p| ≤ 1 allows any |t| ≤ |x|.
"""

from fractions import Fraction

import numpy as np

from kdecore.testing import assert_at_most, between, numbers
from theory_checks.checking import confirm_violated, counterexample, inequality

AT_LEAST_ONE = numbers(3).map(lambda number: max(1, abs(number)))
SHARED = {"cosine": between(-1, 1), "c": AT_LEAST_ONE, "N_over_c": AT_LEAST_ONE}
LOGISTIC = {"length": numbers(3).map(abs), "b": numbers(3), **SHARED}
# Lemma 28 takes the queries with |x| ≥ γ and |b| ≤ 9|x|.
HINGE = {
    "length": numbers(3).map(lambda number: abs(number) or 1),
    "b_over_length": numbers(1).map(lambda number: min(max(number, -9), 9)),
    **SHARED,
}


def logistic_sides(length, b, cosine, c, N_over_c):
    """The loss, and g² + h²."""
    t, regulariser = cosine * length, length**2 / (2 * c * N_over_c)
    loss = np.logaddexp(0, t + b) / c + regulariser
    return loss, t**2 / c + max(np.logaddexp(0, b) / c, regulariser)


def hinge_sides(length, b_over_length, cosine, c, N_over_c):
    """The loss, and g² + h². Fractions stay exact."""
    t, b, regulariser = cosine * length, b_over_length * length, length**2 / (c * N_over_c)
    return regulariser + max(0, 1 + t + b) / c, t**2 / c + max(1 / c, b / c, regulariser)


@inequality("Lemma 25(i)", **LOGISTIC)
def test_logistic_from_above(**case):
    """The logistic loss is at most 4(g² + h²), where g² = (p·x)²/c and
    h² = max(ln(1 + e^b)/c, ‖x‖²/2N)."""
    loss, model = logistic_sides(**case)
    assert_at_most(loss, 4 * model)


@inequality("Lemma 25(ii)", **LOGISTIC)
def test_logistic_from_below(**case):
    """The logistic loss is at least (c/8N)(g² + h²)."""
    loss, model = logistic_sides(**case)
    assert_at_most(model / (8 * case["N_over_c"]), loss)


@counterexample("Lemma 28(i)")
def test_hinge_constant_is_too_small():
    """The hinge loss is at most 2(g² + h²), where g² = (p·x)²/c and h² = max(1/c, b/c, ‖x‖²/N).

    N = c = x = b = 1 and p = 0 give 3 against 2.
    """
    one = Fraction(1)
    loss, model = hinge_sides(length=one, b_over_length=one, cosine=0, c=one, N_over_c=one)
    confirm_violated(loss, 2 * model)


@inequality("Lemma 28(i), repaired", **HINGE, examples=300)
def test_hinge_from_above(**case):
    """The hinge loss is at most ((3 + √10)/2)(g² + h²).

    With M = c h² ≥ 1 the ratio is at most (3M + |t|)/(M + t²) ≤ (3 + |t|)/(1 + t²) or 3, and
    the former peaks at |t| = √10 − 3.
    """
    loss, model = hinge_sides(**case)
    assert_at_most(loss, (3 + np.sqrt(10)) / 2 * model)


@inequality("Lemma 28(ii)", **HINGE)
def test_hinge_from_below(**case):
    """The hinge loss is at least (cγ²/((1 + 10γ)N))(g² + h²), for ‖x‖ ≥ γ and |b| ≤ 9‖x‖."""
    loss, model = hinge_sides(**case)
    gamma = min(1, case["length"])  # the largest allowed, which makes the strongest claim
    assert_at_most(gamma**2 / ((1 + 10 * gamma) * case["N_over_c"]) * model, loss)

"""Lemmas 25 and 28: the logistic and hinge losses lie between multiples of g² + h².

A row p and a query x enter only through |x| and t = p·x, and |p| ≤ 1 allows any |t| ≤ |x|.
"""

import numpy as np

from kdecore.testing import Interval, Positive, Reals
from theory_checks.checking import printed, repaired

SHARED = {
    "examples": 2000,
    "length": Positive(),
    "cosine": Interval(-1, 1),
    "c": Interval(1, 1e6),
    "N_over_c": Interval(1, 1e6),
}
LOGISTIC = {"b": Reals(), "proving": 0.5, **SHARED}
# Lemma 28 takes the queries with |x| ≥ γ and |b| ≤ 9|x|.
HINGE = {"b_over_length": Interval(-9, 9), "proving": 60, **SHARED}


def logistic_sides(length, b, cosine, c, N_over_c):
    """The loss, and g² + h²."""
    t, regulariser = cosine * length, length**2 / (2 * c * N_over_c)
    loss = np.logaddexp(0, t + b) / c + regulariser
    return loss, t**2 / c + np.maximum(np.logaddexp(0, b) / c, regulariser)


def hinge_sides(length, b_over_length, cosine, c, N_over_c):
    """The loss, and g² + h²."""
    t, b, regulariser = cosine * length, b_over_length * length, length**2 / (c * N_over_c)
    loss = regulariser + np.maximum(0, 1 + t + b) / c
    return loss, t**2 / c + np.maximum(np.maximum(1, b) / c, regulariser)


@printed("Lemma 25(i)", cut=0.5, **LOGISTIC)
def test_logistic_from_above(**case):
    """The logistic loss is at most 4(g² + h²), where g² = (p·x)²/c and
    h² = max(ln(1 + e^b)/c, ‖x‖²/2N)."""
    loss, model = logistic_sides(**case)
    return loss, 4 * model


@printed("Lemma 25(ii)", wrong={"√(c/N) for c/N": {"power": 0.5}}, **LOGISTIC)
def test_logistic_from_below(power=1, **case):
    """The logistic loss is at least (c/8N)(g² + h²)."""
    loss, model = logistic_sides(**case)
    return model / (8 * case["N_over_c"] ** power), loss


@printed("Lemma 28(i)", false="wrong constant", **HINGE)
def test_hinge_constant_is_too_small(**case):
    """The hinge loss is at most 2(g² + h²), where g² = (p·x)²/c and h² = max(1/c, b/c, ‖x‖²/N).

    The search is given no hint. N = c = x = b = 1 and p = 0 would give 3 against 2.
    """
    loss, model = hinge_sides(**case)
    return loss, 2 * model


@repaired("Lemma 28(i), repaired", cut=0.01, **HINGE)
def test_hinge_from_above(**case):
    """The hinge loss is at most ((3 + √10)/2)(g² + h²).

    With M = c h² ≥ 1 the ratio is at most (3M + |t|)/(M + t²) ≤ (3 + |t|)/(1 + t²) or 3, and
    the former peaks at |t| = √10 − 3.
    """
    loss, model = hinge_sides(**case)
    return loss, (3 + np.sqrt(10)) / 2 * model


@printed("Lemma 28(ii)", wrong={"γ for γ²": {"power": 1}}, **HINGE)
def test_hinge_from_below(power=2, **case):
    """The hinge loss is at least (cγ²/((1 + 10γ)N))(g² + h²), for ‖x‖ ≥ γ and |b| ≤ 9‖x‖."""
    loss, model = hinge_sides(**case)
    gamma = np.minimum(1, case["length"])  # the largest allowed, which makes the strongest claim
    return gamma**power / ((1 + 10 * gamma) * case["N_over_c"]) * model, loss

"""Counterexamples to printed sensitivity bounds, in fractions or with 100 digits."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

from theory_checks.checking import confirm_violated, counterexample
from theory_checks.near_convex import printed


@pytest.fixture(autouse=True)
def _hundred_digits():
    with mpmath.workdps(100):
        yield


def exact(values):
    return np.array([Fraction(value) for value in values])


def leverage_on_a_line(p):
    """With unit weights in one dimension, ‖U(p)‖² is p²/Σq²."""
    return p**2 / np.sum(p**2)


@counterexample("Definition 1(iii)")
def test_misprinted_condition_does_not_give_lemma_5():
    """h(p,x)^z / Σ_q h(p,x)^z ≤ 2/n is enough for Lemma 5. Definition 13(iii) has the same slip.

    With p in the denominator the left side is 1/n, whatever h is. Take f = (px)² + h(p)², with
    h = 1 on the row p = 0 and 1/10 on four others. At x = 0 that row has 25/26 of the loss, and
    Lemma 5 allows it 2/5.
    """
    p, h = exact([0, 1, 2, 3, 4]), exact([1] + ["1/10"] * 4)
    bounds = Fraction(2, 5) + leverage_on_a_line(p)
    confirm_violated(printed.shares(1, h**2)[0], bounds[0])


@counterexample("Lemma 20")
def test_lemma_20_has_a_stray_exponent():
    """s(p) ≤ (2c₂c₅w(p)/c₁W)^z + (cc₂/c₁c₃^(2z)) w(p) Σ_j g(p, (DVᵀ)⁻¹v_j)^z.

    f = (px)² + 1 on P = {0, 1, 2, 3, 4}, so z = 2 and every constant is 1. At x = 0 each row has
    1/5 of the loss, and the bound for p = 0 is 4/25.
    """
    p, x = exact(range(5)), 0
    bounds = Fraction(2, 5) ** 2 + leverage_on_a_line(p)
    confirm_violated(printed.shares(1, (p * x) ** 2 + 1)[0], bounds[0])


def logistic_pair(lam):
    """The share of the row p = 0 at x = 0 and b = 50, and Lemma 26's bounds for both rows."""
    p, y, weights = exact([0, 1]), np.array([1, -1]), exact([1, 1])
    losses = np.array([mpmath.log1p(mpmath.exp(50 * int(label))) / lam for label in y])
    return printed.shares(1, losses)[0], printed.lemma_26(y, weights, leverage_on_a_line(p), lam)


@counterexample("Lemma 26(i)")
def test_logistic_bound_fails_under_strong_regularisation():
    """For logistic loss and any λ ≥ 1, s(p) ≤ (32/λ)(2w(p)/W_c + w(p)‖U(p)‖²) W_c, where W_c is
    the weight of p's class.

    Two rows with opposite labels, and λ = 100. A large intercept puts all the loss on the row
    p = 0, whose bound is 0.64.
    """
    share, bounds = logistic_pair(lam=100)
    confirm_violated(share, mpmath.mpmathify(bounds[0]))


@counterexample("Lemma 26(ii)")
def test_logistic_total_fails_under_strong_regularisation():
    """The total sensitivity is at most (32/λ)(2 + d)W.

    The same two rows with λ = 1000: the bound is 0.192, less than the share of one row.
    """
    share, _ = logistic_pair(lam=1000)
    d, W = 1, 2
    confirm_violated(share, mpmath.mpf(32) / 1000 * (2 + d) * W)


@counterexample("Lemma 29(i)")
def test_hinge_bound_fails_with_lambda_times_hinge():
    """For the loss λ·hinge + ‖x‖²/2W, s(p) ≤ max(9w/W_c, 2w/(W − W_c)) + 13w/4W_c
    + (125W/4λ)(w‖U(p)‖² + w/W).

    Two classes of 50 rows and λ = 1000. The query x = 1, b = 0 fits every row but one.
    """
    p, y, weights = exact([-1] + [1] * 99), np.repeat([1, -1], 50), exact([1] * 100)
    lam, x = 1000, Fraction(1)
    losses = lam * np.maximum(0, 1 - p * x) + x**2 / (2 * weights.sum())
    bounds = printed.lemma_29(y, weights, leverage_on_a_line(p), lam)
    confirm_violated(printed.shares(weights, losses)[0], bounds[0])


@counterexample("Lemma 29(ii)")
def test_hinge_total_is_below_the_sum_of_its_terms():
    """The bounds of (i) sum to at most 25 + W_c/(W − W_c) + (W − W_c)/W + (125W/4λ)(d + 2).

    Classes of 100 rows and of 1, with λ = 10⁶. Whichever class is W_c, the formula is below 126.
    """
    p, y, weights = exact([1] * 101), np.repeat([1, -1], [100, 1]), exact([1] * 101)
    lam, d, W = 10**6, 1, weights.sum()
    stated = max(25 + own / (W - own) + (W - own) / W for own in (100, 1))
    stated += 125 * W / (4 * lam) * (d + 2)
    confirm_violated(printed.lemma_29(y, weights, leverage_on_a_line(p), lam).sum(), stated)


@counterexample("Lemma 34(i)")
def test_resistant_bound_fails_on_a_long_row():
    """For min(|p·x|, ‖x‖_z), s(p) ≤ w(p) min(‖U(p)‖, d^|1/2 − 1/z| ‖(DVᵀ)⁻¹‖).

    z = 2 and P = {e₁, 1000e₁, e₂, 1000e₂}. The level set of Σ|p·x| is a square whose Löwner
    ellipsoid has D = 1001·I. At x = e₁ the loss caps the long row at 1, so e₁ has half the total.
    """
    P, weights = np.array([[1, 0], [1000, 0], [0, 1], [0, 1000]]), exact([1] * 4)
    D = exact(P.sum(axis=0).tolist())
    bounds, _ = printed.lemma_34(weights, P.sum(axis=1) / D[0], D, spread=1)
    confirm_violated(printed.shares(weights, np.minimum(P @ [1, 0], 1))[0], bounds[0])


@counterexample("Lemma 34(ii)")
def test_resistant_total_grows_with_n():
    """The total sensitivity is at most 4γ d^(2 + |1/2 − 1/z|).

    z = 2, rows (100^i, 0) of weight 10^−i for i = 1..25, and (0, 1) of weight 10^−40. Row i takes
    over 0.8 of the loss at x = (100^−i, 1). D is diagonal, and so large that γ = 1.
    """
    ten = mpmath.mpf(10)
    P = np.array([[ten ** (2 * i), 0] for i in range(1, 26)] + [[0, 1]])
    weights = np.array([ten**-i for i in range(1, 26)] + [ten**-40])
    total = 0
    for row in range(25):
        x = np.array([1 / P[row, 0], 1])
        total += printed.shares(weights, np.minimum(P @ x, mpmath.norm(x)))[row]
    gamma = max(1, 2 * mpmath.pi / max(weights @ P))
    confirm_violated(total, 4 * gamma * 2**2)

"""Counterexamples to printed sensitivity bounds. Each returns its sides in fractions or balls."""

import math
from fractions import Fraction

import numpy as np
import pytest

from theory_checks.checking import printed
from theory_checks.near_convex import formulas


def exact(values):
    return np.array([Fraction(value) for value in values])


def leverage_on_a_line(p):
    """With unit weights in one dimension, ‖U(p)‖² is p²/Σq²."""
    return p**2 / np.sum(p**2)


@printed("Definition 1(iii)", false="misprint")
def test_misprinted_condition_does_not_give_lemma_5():
    """h(p,x)^z / Σ_q h(p,x)^z ≤ 2/n is enough for Lemma 5. Definition 13(iii) has the same slip.

    With p in the denominator the left side is 1/n, whatever h is. Take f = (px)² + h(p)², with
    h = 1 on the row p = 0 and 1/10 on four others. At x = 0 that row has 25/26 of the loss, and
    Lemma 5 allows it 2/5.
    """
    p, h = exact([0, 1, 2, 3, 4]), exact([1] + ["1/10"] * 4)
    bounds = Fraction(2, 5) + leverage_on_a_line(p)
    return formulas.shares(1, h**2)[0], bounds[0]


@printed("Lemma 20", false="misprint")
def test_lemma_20_has_a_stray_exponent():
    """s(p) ≤ (2c₂c₅w(p)/c₁W)^z + (cc₂/c₁c₃^(2z)) w(p) Σ_j g(p, (DVᵀ)⁻¹v_j)^z.

    f = (px)² + 1 on P = {0, 1, 2, 3, 4}, so z = 2 and every constant is 1. At x = 0 each row has
    1/5 of the loss, and the bound for p = 0 is 4/25.
    """
    p, x = exact(range(5)), 0
    bounds = Fraction(2, 5) ** 2 + leverage_on_a_line(p)
    return formulas.shares(1, (p * x) ** 2 + 1)[0], bounds[0]


def logistic_pair(lam, b):
    """The share of the row p = 0 at x = 0, and Lemma 26's bounds for both rows."""
    p, y, weights = exact([0, 1]), np.array([1, -1]), exact([1, 1])
    losses = np.logaddexp(0, y * b) / lam
    return formulas.shares(1, losses)[0], formulas.lemma_26(y, weights, leverage_on_a_line(p), lam)


@printed("Lemma 26(i)", false="missing hypothesis", b=50.0)
def test_logistic_bound_fails_under_strong_regularisation(b):
    """For logistic loss and any λ ≥ 1, s(p) ≤ (32/λ)(2w(p)/W_c + w(p)‖U(p)‖²) W_c, where W_c is
    the weight of p's class.

    Two rows with opposite labels, and λ = 100. A large intercept puts all the loss on the row
    p = 0, whose bound is 0.64.
    """
    share, bounds = logistic_pair(lam=100, b=b)
    return share, bounds[0]


@printed("Lemma 26(ii)", false="missing hypothesis", b=50.0)
def test_logistic_total_fails_under_strong_regularisation(b):
    """The total sensitivity is at most (32/λ)(2 + d)W.

    The same two rows with λ = 1000: the bound is 0.192, less than the share of one row.
    """
    share, _ = logistic_pair(lam=1000, b=b)
    d, W = 1, 2
    return share, Fraction(32, 1000) * (2 + d) * W


@printed("Lemma 29(i)", false="misprint")
def test_hinge_bound_fails_with_lambda_times_hinge():
    """For the loss λ·hinge + ‖x‖²/2W, s(p) ≤ max(9w/W_c, 2w/(W − W_c)) + 13w/4W_c
    + (125W/4λ)(w‖U(p)‖² + w/W).

    Two classes of 50 rows and λ = 1000. The query x = 1, b = 0 fits every row but one.
    """
    p, y, weights = exact([-1] + [1] * 99), np.repeat([1, -1], 50), exact([1] * 100)
    lam, x = 1000, Fraction(1)
    losses = lam * np.maximum(0, 1 - p * x) + x**2 / (2 * weights.sum())
    bounds = formulas.lemma_29(y, weights, leverage_on_a_line(p), lam)
    return formulas.shares(weights, losses)[0], bounds[0]


@printed("Lemma 29(ii)", false="wrong constant")
def test_hinge_total_is_below_the_sum_of_its_terms():
    """The bounds of (i) sum to at most 25 + W_c/(W − W_c) + (W − W_c)/W + (125W/4λ)(d + 2).

    Classes of 100 rows and of 1, with λ = 10⁶. Whichever class is W_c, the formula is below 126.
    """
    p, y, weights = exact([1] * 101), np.repeat([1, -1], [100, 1]), exact([1] * 101)
    lam, d, W = 10**6, 1, weights.sum()
    stated = max(25 + own / (W - own) + (W - own) / W for own in (100, 1))
    stated += 125 * W / (4 * lam) * (d + 2)
    return formulas.lemma_29(y, weights, leverage_on_a_line(p), lam).sum(), stated


@printed("Lemma 34(i)", false="substantive")
def test_resistant_bound_fails_on_a_long_row():
    """For min(|p·x|, ‖x‖_z), s(p) ≤ w(p) min(‖U(p)‖, d^|1/2 − 1/z| ‖(DVᵀ)⁻¹‖).

    z = 2 and P = {e₁, 1000e₁, e₂, 1000e₂}. The level set of Σ|p·x| is a square whose Löwner
    ellipsoid has D = 1001·I. At x = e₁ the loss caps the long row at 1, so e₁ has half the total.
    """
    P, weights = np.array([[1, 0], [1000, 0], [0, 1], [0, 1000]]), exact([1] * 4)
    D = exact(P.sum(axis=0).tolist())
    bounds, _ = formulas.lemma_34(weights, P.sum(axis=1) / D[0], D, spread=1)
    return formulas.shares(weights, np.minimum(P @ [1, 0], 1))[0], bounds[0]


def staircase_losses(k):
    """min(|p·x|, ‖x‖₂) for the rows (100^i, 0) and (0, 1), with a row of the result for each query.

    Query j is a rational unit vector very near (100^−j, 1).
    """
    t = exact([Fraction(1, 2 * 100**j) for j in range(1, k + 1)])
    queries = np.column_stack([2 * t, 1 - t**2]) / (1 + t**2)[:, None]
    rows = np.array([[100**i, 0] for i in range(1, k + 1)] + [[0, 1]], dtype=object)
    return np.minimum(queries @ rows.T, 1)


@printed("Lemma 34(ii)", false="substantive")
def test_resistant_total_grows_with_n():
    """The total sensitivity is at most 4γ d^(2 + |1/2 − 1/z|).

    z = 2, rows (100^i, 0) of weight 10^−i for i = 1..25, and (0, 1) of weight 10^−40. Row i takes
    over 0.8 of the loss at its own query. D is diagonal, and so large that γ = 1.
    """
    weights = exact([Fraction(1, 10**i) for i in [*range(1, 26), 40]])
    losses = staircase_losses(25)
    assert weights[:-1] @ [100**i for i in range(1, 26)] > 2 * np.pi
    return formulas.shares(weights, losses).trace(), 4 * 2**2


def levels_needed(k, epsilon=Fraction(1, 2)):
    """How many of the staircase's k levels must have a row in any ε-coreset.

    At query j, every row of another level loses at most `a` times its loss at query j + 1 plus
    `b` times its loss at query j − 1. A coreset with positive weights and no row of level j
    inherits that inequality, which the full loss breaks by more than ε allows.
    """
    a, b, losses = Fraction(101, 100), Fraction(101, 10_000), staircase_losses(k)
    totals = losses @ exact([10 ** (k - i) for i in range(1, k + 1)] + [1])
    needed = 0
    for j in range(1, k - 1):
        others_obey = np.delete(losses[j] <= a * losses[j + 1] + b * losses[j - 1], j).all()
        most = (1 + epsilon) * (a * totals[j + 1] + b * totals[j - 1])
        needed += bool(others_obey and most < (1 - epsilon) * totals[j])
    return needed


@printed("Corollary 10", false="substantive")
def test_resistant_coresets_grow_with_n():
    """For min(|p·x|, ‖x‖_z) there is an ε-coreset of size O((t/ε²)(d log t + log(1/δ))), where
    t = γ d^(2 + |1/2 − 1/z|). The ratio takes the constant to be 1; no constant would do.

    z = 2, and 10^(k−i) copies of the row (100^i, 0) for i = 1..k, and one row (0, 1). So γ = 1
    and t = 4 at every k, but all except two of the k ≈ log₁₀ n levels need a row.
    """
    d, t, epsilon, delta = 2, 4, 1 / 2, 1 / 2
    return levels_needed(70), math.ceil(t / epsilon**2 * (d * math.log(t) - math.log(delta)))


@pytest.mark.parametrize("k", [5, 10, 20, 40])
def test_no_constant_saves_corollary_10(k):
    assert levels_needed(k) == k - 2
    # The other rows can make up a fifth of a level's loss, so the argument must fail at a large ε.
    assert levels_needed(k, epsilon=Fraction(7, 10)) == 0

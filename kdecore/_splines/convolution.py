"""The convolution of two piecewise polynomials, which is again a piecewise polynomial.

If both have equally spaced knots, their coefficients are convolved as sequences. Otherwise the
result is built from the jumps of their derivatives.
"""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import product
from math import comb, factorial
from typing import Any

import numpy as np

from kdecore._splines.piecewise import Piecewise, jumps_of
from kdecore._splines.polynomials import Table
from kdecore._splines.tape import is_taped, plain

_MOST_PARTS = 8
"""To give two functions the same spacing of knots, a piece is cut into at most this many parts."""


def convolution(first: Piecewise, second: Piecewise) -> Piecewise:
    """Convolve two functions on the line."""
    ratio = _ratio_of_spacings(first, second)
    if ratio is None:
        result = _at_any_knots(first, second)
    else:
        finer_first = _subdivided(first, ratio.numerator)
        finer_second = _subdivided(second, ratio.denominator)
        result = _at_equal_spacing(finer_first, finer_second)
    # The integrand has the error of a product, over at most the shorter of the two supports.
    slack = first.slack_of_product(second)
    if slack:
        slack = slack * min(first.length, second.length)
    return replace(result, slack=slack)


def periodic_convolution(period: Piecewise, kernel: Piecewise) -> Piecewise:
    """Convolve a periodic function, given as one period, with a kernel. Return one period."""
    low = period.knots[0]
    high = period.knots[-1]
    # The margins are whole numbers of pieces, so that equally spaced knots stay so.
    spacing = plain(period.widths).max()
    kernel_knots = plain(kernel.knots)
    left_margin = spacing * math.ceil(kernel_knots[-1] / spacing)
    right_margin = spacing * math.ceil(-kernel_knots[0] / spacing)
    unrolled = period.repeated(low - left_margin, high + right_margin)
    return convolution(unrolled, kernel).between(low, high)


def _ratio_of_spacings(first: Piecewise, second: Piecewise) -> Fraction | None:
    """Return the ratio of the two spacings of knots, or None unless it is a simple fraction."""
    is_negligible = first.arithmetic.is_negligible
    for function in first, second:
        if is_taped(function.knots):  # Knots that a search moves do not stay equally spaced.
            return None
        unevenness = function.widths - function.widths[0]
        if not is_negligible(unevenness, function.knots).all():
            return None
    first_spacing = first.length / len(first.widths)
    second_spacing = second.length / len(second.widths)
    ratio = Fraction(float(first_spacing / second_spacing)).limit_denominator(_MOST_PARTS)
    if not 0 < ratio.numerator <= _MOST_PARTS:
        return None
    mismatch = first_spacing * ratio.denominator - second_spacing * ratio.numerator
    spacings = np.array([first_spacing, second_spacing])
    is_exact = is_negligible(np.array([mismatch]), spacings).all()
    return ratio if is_exact else None


def _subdivided(function: Piecewise, parts: int) -> Piecewise:
    """Cut each of the function's equal pieces into this many parts."""
    if parts == 1:
        return function
    count = parts * len(function.widths)
    spacing = function.length / count
    return function.on(function.knots[0] + np.arange(count + 1) * spacing)


def _at_equal_spacing(first: Piecewise, second: Piecewise) -> Piecewise:
    """Convolve two functions whose pieces all have one width.

    The convolution of piece i with piece j has a left half on piece i + j of the result, and a
    right half on piece i + j + 1. So each pair of rows of coefficients is convolved as sequences.
    """
    arithmetic = first.arithmetic
    pairs_of_rows = product(first.coefficients, second.coefficients)
    convolved_rows = np.stack([arithmetic.convolve(*pair) for pair in pairs_of_rows])
    left_table, right_table = _convolved_monomials(first.degree, second.degree)
    left_halves = arithmetic.table(left_table) @ convolved_rows
    right_halves = arithmetic.table(right_table) @ convolved_rows

    empty_piece = np.zeros((len(left_halves), 1), dtype=int)
    left_halves = np.concatenate([left_halves, empty_piece], axis=1)
    right_halves = np.concatenate([empty_piece, right_halves], axis=1)
    coefficients = left_halves + right_halves
    count = coefficients.shape[1]
    spacing = (first.length + second.length) / count
    start = first.knots[0] + second.knots[0]
    knots = start + np.arange(count + 1) * spacing
    return Piecewise(knots, coefficients * spacing, arithmetic)


@cache
def _convolved_monomials(first_degree: int, second_degree: int) -> tuple[Table, Table]:
    """Return the coefficients of the two halves of t^a ∗ t^b, with a column for each (a, b).

    The left half is ∫ s^a (t - s)^b ds from 0 to t, which is a beta integral. The right half is
    ∫ s^a (1 + t - s)^b ds from t to 1, which is expanded by the binomial theorem twice.
    """
    powers = list(product(range(first_degree + 1), range(second_degree + 1)))
    shape = (first_degree + second_degree + 2, len(powers))
    left = np.full(shape, Fraction(0))
    right = np.full(shape, Fraction(0))
    for column, (a, b) in enumerate(powers):
        degree = a + b + 1
        left[degree, column] = Fraction(factorial(a) * factorial(b), factorial(degree))
        for j in range(b + 1):  # The power of -s.
            for m in range(b - j + 1):  # The power of t.
                multinomial = comb(b, j) * comb(b - j, m)
                term = Fraction((-1) ** j * multinomial, a + j + 1)
                right[m, column] += term
                right[m + a + j + 1, column] -= term
    left_table = tuple(map(tuple, left))
    right_table = tuple(map(tuple, right))
    return left_table, right_table


def _at_any_knots(first: Piecewise, second: Piecewise) -> Piecewise:
    """Convolve two functions. The result has a knot at the sum of each pair of their knots."""
    arithmetic = first.arithmetic
    coefficients = arithmetic.convolve_guarded(_from_jumps, first, second)
    knots, _ = _sorted_sums(first.knots, second.knots)
    is_empty = arithmetic.is_negligible(np.diff(plain(knots)), knots)
    kept_pieces = np.flatnonzero(~is_empty)
    kept_knots = np.append(kept_pieces, len(knots) - 1)
    return Piecewise(knots[kept_knots], coefficients[:, kept_pieces], arithmetic)


def _sorted_sums(first: Any, second: Any) -> tuple[Any, Any]:
    """Return the sums of all pairs in rising order, and the permutation that sorted them."""
    sums = (first[:, None] + second).reshape(-1)
    permutation = np.argsort(plain(sums), kind="stable")
    return sums[permutation], permutation


def _from_jumps(
    first_knots: Any, first_coefficients: Any, second_knots: Any, second_coefficients: Any
) -> Any:
    """Return the convolution's coefficients, with an extra last column that should be zero.

    A jump in the k-th derivative of one function and a jump in the m-th of the other give a jump
    in the convolution's derivative of order k + m + 1, at the sum of their knots. The extra column
    is a piece beyond the end, as wide as the whole support, which magnifies any rounding error.
    """
    knots, permutation = _sorted_sums(first_knots, second_knots)
    inner_widths = knots[1:] - knots[:-1]
    extra_width = knots[-1:] - knots[:1]
    widths = np.concatenate([inner_widths, extra_width])
    zeros = plain(widths) * 0  # These have the type of the arithmetic's numbers.

    first_jumps = jumps_of(first_knots, first_coefficients)
    second_jumps = jumps_of(second_knots, second_coefficients)
    jumps_by_order = [zeros] * (len(first_jumps) + len(second_jumps))
    for k, ours in enumerate(first_jumps):
        for m, theirs in enumerate(second_jumps):
            products = (ours[:, None] * theirs).reshape(-1)
            order = k + m + 1
            jumps_by_order[order] = jumps_by_order[order] + products[permutation]

    # Integrate from the highest derivative down. `rows` holds the current one's coefficients.
    rows: list[Any] = []
    for jumps in reversed(jumps_by_order):
        rows = [row * widths / (power + 1) for power, row in enumerate(rows)]
        rise_over_piece = sum(rows, start=zeros)
        rise_over_previous_piece = np.concatenate([zeros[:1], rise_over_piece[:-1]])
        constants = (jumps + rise_over_previous_piece).cumsum()
        rows = [constants, *rows]
    return np.stack(rows)

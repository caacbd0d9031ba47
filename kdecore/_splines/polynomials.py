"""Operations on many polynomials in t at once, for t in [0, 1].

An array of coefficients has shape (degree + 1, polynomials), and row k holds those of t^k. Only
+, -, * and / are used, so the entries may be floats, fractions or balls (Arb's intervals).
"""

from fractions import Fraction
from functools import cache
from math import comb
from typing import Any

import numpy as np

Table = tuple[tuple[Fraction, ...], ...]
"""A matrix of exact constants. It is a tuple so that its conversions can be cached."""


def values_at(coefficients: Any, t: Any) -> Any:
    """Evaluate each polynomial at its own t, by Horner's rule."""
    values = coefficients[-1]
    for power in reversed(range(len(coefficients) - 1)):
        values = values * t + coefficients[power]
    return values


def derivatives(coefficients: Any) -> Any:
    """Return the coefficients of each polynomial's derivative."""
    if len(coefficients) == 1:
        return coefficients * 0
    powers = np.arange(1, len(coefficients))
    return coefficients[1:] * powers[:, None]


def padded(coefficients: Any, rows: int, shift: int = 0) -> Any:
    """Multiply each polynomial by t^shift, and pad its coefficients with zeros to `rows` rows."""
    missing_rows = rows - len(coefficients)
    if missing_rows == 0:
        return coefficients
    zeros = np.zeros((missing_rows, coefficients.shape[1]), dtype=int)
    return np.concatenate([zeros[:shift], coefficients, zeros[shift:]])


def products(first: Any, second: Any) -> Any:
    """Multiply each polynomial of `first` by the one in the same column of `second`."""
    rows = len(first) + len(second) - 1
    terms = [padded(first * second[power], rows, shift=power) for power in range(len(second))]
    return sum(terms[1:], start=terms[0])


def composed(coefficients: Any, offset: Any, scale: Any) -> Any:
    """Return the coefficients of q(offset + scale t) for each polynomial q, by Horner's rule."""
    result = coefficients[-1:]
    for power in reversed(range(len(coefficients) - 1)):
        # The new result is (constant + result × scale × t) + result × offset.
        constant = coefficients[power : power + 1]
        shifted = np.concatenate([constant, result * scale])
        result = shifted + padded(result * offset, len(shifted))
    return result


@cache
def means_of_powers(count: int) -> Table:
    """Return one row with the means over [0, 1] of the first `count` powers 1, t, t², ..."""
    means = tuple(Fraction(1, power + 1) for power in range(count))
    return (means,)


@cache
def to_bernstein(degree: int) -> Table:
    """Return the matrix that takes coefficients of powers to coefficients in Bernstein's basis."""
    rows = []
    for j in range(degree + 1):
        row = tuple(Fraction(comb(j, k), comb(degree, k)) for k in range(degree + 1))
        rows.append(row)
    return tuple(rows)

"""Checking the arguments of `Function` and its methods, and converting them to an arithmetic."""

import math
from typing import Any

import numpy as np

from kdecore._splines.arithmetic import Arithmetic
from kdecore._splines.piecewise import Piecewise
from kdecore._splines.polynomials import composed


def as_piecewise(arithmetic: Arithmetic, knots: Any, pieces: Any) -> Piecewise:
    """Build a `Piecewise` from knots and, for each piece, the coefficients of 1, x, x², ..."""
    ends = arithmetic.places(knots).copy()
    is_a_list = ends.ndim == 1 and len(ends) >= 2
    if not is_a_list or not np.all(np.diff(ends) > 0):
        raise ValueError(f"knots must be two or more numbers in rising order, not {knots}")
    count = len(ends) - 1
    are_lists = all(np.ndim(piece) == 1 and len(piece) > 0 for piece in pieces)
    if not are_lists or len(pieces) != count:
        raise ValueError(f"pieces must hold {count} lists of coefficients, not {pieces}")

    longest = max(len(piece) for piece in pieces)
    padded = []
    for piece in pieces:
        zeros = [0] * (longest - len(piece))
        padded.append([*piece, *zeros])
    in_powers_of_x = arithmetic.read(padded).T
    numbers = [*ends, *in_powers_of_x.flat]
    if not all(math.isfinite(float(number)) for number in numbers):
        raise ValueError("a function's knots and coefficients must be finite")
    # On each piece, t runs from 0 to 1.
    in_powers_of_t = composed(in_powers_of_x, offset=ends[:-1], scale=np.diff(ends))
    return Piecewise(ends, in_powers_of_t, arithmetic)


def as_number(arithmetic: Arithmetic, value: Any) -> Any:
    """Convert one number to the arithmetic, refusing a function or an array."""
    if callable(value):
        raise TypeError("the result would not be a piecewise polynomial; give a number")
    array = arithmetic.read(value)
    if array.ndim > 0:
        raise TypeError(f"this needs one number, not {value!r}")
    return array[()]  # An array with no axes becomes a scalar.


def as_midpoint_and_error(arithmetic: Arithmetic, value: Any) -> tuple[Any, Any]:
    """Return a number that can serve as a knot, and a bound on its distance from `value`."""
    as_number(arithmetic, value)  # This refuses anything but one number.
    return arithmetic.place_near(arithmetic.read(value))


def as_whole(arithmetic: Arithmetic, value: Any, name: str, least: int = 0) -> int:
    whole = arithmetic.exponent(value)
    if not isinstance(whole, int) or whole < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value}")
    return whole

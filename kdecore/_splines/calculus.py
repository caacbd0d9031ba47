"""Definite integrals, moments and rescalings of a piecewise polynomial, from a caller's numbers."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from kdecore._splines.arguments import as_midpoint_and_error, as_number
from kdecore._splines.piecewise import Piecewise
from kdecore._splines.tape import plain


def whole_integral(function: Piecewise) -> Any:
    """Integrate from the first knot to the last."""
    return function.arithmetic.written(function.integral(), function.integral_error)


def definite_integral(function: Piecewise, low: Any, high: Any, *, periodic: bool) -> Any:
    """Integrate from `low` to `high`. A limit of None means the first or the last knot."""
    start, start_error = _limit(function, low, default=function.knots[0], periodic=periodic)
    stop, stop_error = _limit(function, high, default=function.knots[-1], periodic=periodic)
    error_of_limits = start_error + stop_error
    slack = error_of_limits * function.bound if error_of_limits else 0
    if plain(start) == plain(stop):
        zero = start - stop  # This has the type of the arithmetic's numbers.
        return function.arithmetic.written(zero, slack)

    left, right = sorted([start, stop], key=plain)
    part = function.repeated(left, right) if periodic else function.between(left, right)
    sign = 1 if plain(start) < plain(stop) else -1
    return function.arithmetic.written(sign * part.integral(), slack + part.integral_error)


def _limit(function: Piecewise, given: Any, *, default: Any, periodic: bool) -> tuple[Any, Any]:
    """Return a finite limit of integration, and a bound on its distance from the given one."""
    arithmetic = function.arithmetic
    first_knot = function.knots[0]
    last_knot = function.knots[-1]
    if given is None:
        return default, 0
    # `exponent` returns `math.inf` itself for an infinite number of any arithmetic.
    is_minus_infinity = arithmetic.exponent(-1 * given) is math.inf
    is_plus_infinity = arithmetic.exponent(given) is math.inf
    if periodic and (is_minus_infinity or is_plus_infinity):
        raise ValueError("a periodic function has no such integral; give finite limits")
    if is_minus_infinity:
        return first_knot, 0
    if is_plus_infinity:
        return last_knot, 0
    limit, error = as_midpoint_and_error(arithmetic, given)
    if periodic:
        return limit, error
    # The middle one of the three is the limit, clipped to the knots.
    _, clipped, _ = sorted([first_knot, limit, last_knot], key=plain)
    return clipped, error


def moment(function: Piecewise, k: Any, *, absolute: bool) -> Any:
    """Return ∫ x^k f(x) dx or, if `absolute`, ∫ |x|^k f(x) dx."""
    order = function.arithmetic.exponent(k)
    if order is math.inf or not plain(order) >= 0:
        raise ValueError(f"the power k must be finite and not negative, not {k}")
    weight_is_polynomial = isinstance(order, int) and (order % 2 == 0 or not absolute)
    if weight_is_polynomial:
        return whole_integral(function.times_power(order))

    knots = plain(function.knots)
    if knots[0] < 0 and not absolute:
        raise ValueError(f"x to the power {k} is not real below 0; for |x|, give absolute=True")
    if knots[0] < 0 < knots[-1]:
        zero = knots[:1] * 0  # This has the type of the knots.
        function = function.on(function.merged_knots(zero))
    return function.arithmetic.absolute_moment(function, order)


def rescaled(function: Piecewise, h: Any, centre: Any, *, is_continuous: bool) -> Piecewise:
    """Return x ↦ f((x - centre) / h) / h."""
    arithmetic = function.arithmetic
    width, width_error = as_midpoint_and_error(arithmetic, h)
    shift, shift_error = as_midpoint_and_error(arithmetic, centre)
    if not plain(width) > width_error:
        raise ValueError(f"h must be above zero, not {h}")
    if width_error or shift_error:  # h or the centre is a ball, and its midpoint is used.
        if not is_continuous:
            raise ArithmeticError("a function that jumps is moved by what is not a fraction")
        reach = max(abs(function.knots[0]), abs(function.knots[-1]))
        argument_error = (shift_error + reach * width_error) / (width - width_error)
        function = function.with_uncertain_argument(argument_error)

    knots = function.knots * width + shift
    gaps = np.diff(plain(knots))
    if not np.all(gaps > 0):
        raise FloatingPointError(f"at h = {h} the knots are too close to tell apart")
    scaled = function.scaled(1 / as_number(arithmetic, h))
    return replace(scaled, knots=knots)

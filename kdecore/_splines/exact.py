"""The arithmetic of fractions (`fmpq`) and balls (`arb`, an interval about a midpoint).

Knots are always fractions, so they can be compared with certainty. A coefficient is a fraction
until an irrational number enters it, and then it is a ball that encloses the true value.

This module needs python-flint, which is optional, so import it only where it is used.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from flint import acb, acb_poly, arb, arb_poly, ctx, fmpq, fmpq_poly

from kdecore._splines.arithmetic import Arithmetic, Roots
from kdecore._splines.polynomials import Table, composed
from kdecore._utils.validation import Mask

# The working precisions, in bits, for finding roots and for quadrature.
_ROOT_BITS = 128
_QUADRATURE_BITS = 96
_QUADRATURE_TOLERANCE = 2.0**-46
_WIDEST_INTEGRAL = 1e-8
"""A quadrature has failed if its ball has a larger relative radius."""
_HIGHEST_EXPANDED_POWER = 16
"""Up to this whole p, |f|^p is multiplied out and integrated exactly."""


def _entrywise(function: Callable[[Any], Any], values: Any) -> Any:
    """Apply a function to each entry, and return an array of objects of the same shape."""
    ufunc = np.frompyfunc(function, 1, 1)
    results = ufunc(np.asarray(values, dtype=object))
    return np.asarray(results, dtype=object)


def as_fraction(number: arb) -> fmpq:
    """Return the midpoint of a finite ball."""
    mantissa, exponent = number.mid().man_exp()
    return mantissa * fmpq(2) ** int(exponent)


def centres(numbers: Any) -> Any:
    """Replace each ball in an array by its midpoint."""
    return _entrywise(_centre, numbers)


class Exact(Arithmetic):
    """Fractions and balls. A subclass may accept and return its own wrappers of them."""

    rank = 2

    def number(self, value: Any) -> Any:
        """Convert one of the caller's numbers to an `fmpq` or an `arb`."""
        return value if isinstance(value, arb) else fmpq(value)

    def read(self, numbers: Any) -> Any:
        return _entrywise(self.number, numbers)

    def places(self, numbers: Any) -> Any:
        places = self.read(numbers)
        if any(isinstance(place, arb) for place in places.flat):
            raise ArithmeticError("a function's knot is not a fraction")
        return places

    def exactly(self, floats: Any) -> Any:
        return _entrywise(lambda value: fmpq(*value.as_integer_ratio()), floats)

    def adopt(self, function: Any) -> Any:
        if function.arithmetic is not self:
            raise ArithmeticError("a function was computed in floating point")
        return function

    def ends(self, low: float, high: float) -> Any:
        return self.exactly([low, high])

    def written(self, numbers: Any, slack: Any = 0) -> Any:
        if not slack:
            return numbers
        radius = arb(slack).abs_upper()
        return numbers + arb(0, radius)

    def table(self, fractions: Table) -> Any:
        return _as_fractions(fractions)

    def exponent(self, number: Any) -> Any:
        value = self.number(number)
        if isinstance(value, arb):
            return math.inf if value == arb("inf") else value
        return int(value) if value.denominator == 1 else value

    def piece_of(self, knots: Any, x: Any) -> Any:
        # Both ends of each ball must lie in the same piece.
        lowest = np.searchsorted(knots, _entrywise(_lower, x), side="right")
        highest = np.searchsorted(knots, _entrywise(_upper, x), side="right")
        if (lowest != highest).any():
            raise ArithmeticError("a point is too close to a knot to tell its side")
        return lowest - 1

    def on_the_circle(self, x: Any) -> Any:
        return _entrywise(lambda point: point - _nearest_integer(point), x)

    def is_negligible(self, differences: Any, terms: Any) -> Mask:
        return np.asarray(differences == 0, dtype=bool)

    def convolve(self, first: Any, second: Any) -> Any:
        has_balls = any(isinstance(entry, arb) for entry in (*first, *second))
        polynomial: Any = arb_poly if has_balls else fmpq_poly
        product = polynomial(list(first)) * polynomial(list(second))
        length = len(first) + len(second) - 1
        return np.array([product[k] for k in range(length)], dtype=object)

    def convolve_guarded(self, formula: Callable[..., Any], first: Any, second: Any) -> Any:
        return formula(first.knots, first.coefficients, second.knots, second.coefficients)

    def centred(self, coefficients: Any) -> tuple[Any, Any]:
        radii = _entrywise(_radius, coefficients)
        # For t in [0, 1], a polynomial's error is at most the sum of its coefficients' radii.
        return centres(coefficients), radii.sum(axis=0).max()

    def roots(self, coefficients: Any) -> Roots:
        pieces = []
        roots = []
        error = fmpq(0)
        for piece in self.may_change_sign(coefficients):
            polynomial = fmpq_poly(list(coefficients[:, piece]))
            for root in _real_roots(polynomial):
                error = max(error, _radius(root))
                if 0 < _centre(root) < 1:
                    pieces.append(piece)
                    roots.append(_centre(root))
        return Roots(np.array(pieces, dtype=int), np.array(roots, dtype=object), error)

    def largest(self, values: Any) -> Any:
        return abs(values).max()

    def norm(self, function: Any, p: Any) -> Any:
        is_expanded = isinstance(p, int) and p <= _HIGHEST_EXPANDED_POWER
        if is_expanded and p % 2 == 1:
            function = abs(function)
        coefficients, radius = self.centred(function.coefficients)
        pieces = [fmpq_poly(list(column)) for column in coefficients.T]
        if is_expanded:
            means = np.array([_mean_of_power(piece, p) for piece in pieces], dtype=object)
            integral = means @ function.widths
        else:
            integral = _by_quadrature(pieces, function.widths, arb(p), function.bound)
        norm = integral if p == 1 else _power(arb(integral), 1 / arb(p))
        # By Minkowski's inequality, the norm's error is at most the norm of the function's error.
        pointwise_error = function.slack + radius
        length_factor = max(function.length, 1)  # This bounds length^(1/p) for every p ≥ 1.
        return self.written(norm, pointwise_error * length_factor)

    def absolute_moment(self, function: Any, order: Any) -> Any:
        if isinstance(order, arb) and order.contains_integer():
            raise ArithmeticError("the power of a moment may be whole, and may not be")
        order = arb(order)
        knots = function.knots
        # In powers of x, each term has a closed form. The balls' precision absorbs cancellation.
        in_powers_of_x = composed(
            function.coefficients, offset=-knots[:-1] / function.widths, scale=1 / function.widths
        )
        weights = _entrywise(lambda knot: _power(arb(abs(knot)), order), knots)
        total = arb(0)
        for power, coefficients in enumerate(in_powers_of_x):
            antiderivatives = weights * knots ** (power + 1) / (order + power + 1)
            total += coefficients @ np.diff(antiderivatives)
        if not function.slack:
            return self.written(total)
        reach = max(abs(knots[0]), abs(knots[-1]))
        return self.written(total, function.integral_error * arb(reach) ** order)


@cache
def _as_fractions(fractions: Table) -> Any:
    return _entrywise(lambda entry: fmpq(entry.numerator, entry.denominator), fractions)


def _centre(number: Any) -> fmpq:
    return as_fraction(number) if isinstance(number, arb) else fmpq(number)


def _radius(number: Any) -> fmpq:
    return as_fraction(number.rad()) if isinstance(number, arb) else fmpq(0)


def _lower(number: Any) -> fmpq:
    return _centre(number) - _radius(number)


def _upper(number: Any) -> fmpq:
    return _centre(number) + _radius(number)


def _nearest_integer(number: Any) -> Any:
    return (_centre(number) + fmpq(1, 2)).floor()


def _real_roots(polynomial: fmpq_poly) -> list[Any]:
    """Return the real roots, as fractions or balls."""
    if polynomial.degree() == 1:
        return [-polynomial[0] / polynomial[1]]
    with ctx.workprec(_ROOT_BITS):
        roots: Any = polynomial.complex_roots()
    # Arb gives a real root an imaginary part that is exactly zero.
    return [root.real for root, _ in roots if root.imag.is_zero()]


def _power(base: arb, exponent: arb) -> arb:
    """Enclose base^exponent for exponent > 0 and base ≥ 0, even if the base's ball reaches 0."""
    if base > 0:
        return base**exponent
    if base.is_zero():
        return base
    highest = base.abs_upper() ** exponent
    return highest.union(arb(0)).nonnegative_part()


def _mean_of_power(piece: fmpq_poly, p: int) -> fmpq:
    """Return the mean of |piece|^p over [0, 1]. For an odd p, the piece must have one sign."""
    antiderivative = (piece**p).integral()
    return abs(antiderivative(1))


def _rough_mean_of_power(piece: fmpq_poly, p: arb) -> arb:
    """Return the mean of |piece|^p at five equally spaced points. It is exact for a constant."""
    sizes = [abs(piece(fmpq(k, 4))) for k in range(5)]
    return sum(_power(arb(size), p) for size in sizes) / arb(len(sizes))


def _by_quadrature(pieces: list[fmpq_poly], widths: Any, p: arb, bound: fmpq) -> arb:
    """Enclose ∫ |f|^p by Arb's quadrature, whose error bound is proved. `bound` is on |f|."""
    total = arb(0)
    if bound == 0:
        return total
    # The tolerance is relative to a rough total. A poor estimate only widens the ball.
    rough_means = [_rough_mean_of_power(piece, p) for piece in pieces]
    rough_total = np.array(rough_means, dtype=object) @ widths
    for piece, width, rough_mean in zip(pieces, widths, rough_means, strict=True):
        if piece.degree() < 1:
            total += rough_mean * width
            continue
        tolerance = _QUADRATURE_TOLERANCE * rough_total / width / len(pieces)
        abs_tol = tolerance.abs_upper()
        with ctx.workprec(_QUADRATURE_BITS):
            integrand = _integrand(piece, p)
            mean = acb.integral(integrand, 0, 1, rel_tol=_QUADRATURE_TOLERANCE, abs_tol=abs_tol)
        total += mean.real * width
    has_converged = total.rad() <= _WIDEST_INTEGRAL * total.mid()
    if not has_converged:
        raise ArithmeticError("the quadrature of a norm did not converge")
    return total


def _integrand(piece: fmpq_poly, p: arb) -> Callable[[acb, bool], acb]:
    """Return |piece(t)|^p as a function on complex balls, as `acb.integral` takes it."""
    polynomial = acb_poly([acb(arb(coefficient)) for coefficient in piece.coeffs()])

    def integrand(t: acb, must_be_analytic: bool) -> acb:
        # Expanding about the midpoint gives a ball tight enough to have a sign near a double root.
        about_midpoint = polynomial(acb_poly([t.mid(), 1]))
        value = about_midpoint(t - t.mid())
        if value.real > 0:
            return value**p
        if value.real < 0:
            return (-value) ** p
        if must_be_analytic:
            return acb("nan")  # This tells Arb that the ball may hold a corner.
        return acb(_power(abs(value.real), p))

    return integrand

"""Ball arithmetic: the value of an expression, and its sign on a box."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

from flint import arb, fmpq
from sympy import Derivative, Expr, Rational, Subs

from kdecore.testing.balls.functions import polygamma
from kdecore.testing.proof.functions import derivative
from kdecore.testing.proof.goals import MOST_PIECES, check_time, require

Box = dict[Any, arb]
"""A ball for each variable."""

_HIGHEST_POWER_AS_PRODUCT = 8
_FRACTION_BITS = 60
"""A constant is rounded to this many bits for Z3, since longer fractions slow it."""
_LARGEST_BINARY_EXPONENT = 10**4


def _power(base: arb, exponent: arb) -> arb:
    is_real = base > 0 or exponent.is_integer() or base.is_zero()
    return base**exponent if is_real else arb("nan")


def _undefined(*_: arb) -> arb:
    return arb("nan")


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(arb, name) for name in ("exp", "log", "sin", "cos", "atan", "erfc")},
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "Pow": _power,
    "Pi": arb.pi,
    "Exp1": arb.const_e,
    "EulerGamma": arb.const_euler,
    "loggamma": lambda x: x.lgamma() if x > 0 else arb("nan"),
    "polygamma": polygamma,
    "magnitude": abs,
    "xlogy": lambda x, y: x if x.is_zero() else x * y.log(),
}
"""The version on balls of each kind of SymPy expression, by the name of its class."""


def operation(expr: Expr) -> Callable[..., Any]:
    """Return the expression's outermost operation, on balls. An unknown operation gives NaN."""
    if expr.is_Rational:
        return partial(arb, fmpq(expr.p, expr.q))  # A constant is an operation with no arguments.
    if expr.is_Pow and expr.exp.is_Integer and 2 <= expr.exp <= _HIGHEST_POWER_AS_PRODUCT:
        # Arb's own power is NaN on a ball that holds 0.
        count = int(expr.exp)
        return lambda base, _exponent: math.prod([base] * count)
    return _FUNCTIONS.get(type(expr).__name__, _undefined)


@lru_cache(maxsize=50_000)
def on_balls(expr: Expr) -> Callable[[Box], arb]:
    """Return a function that evaluates the expression, given a ball for each variable."""
    if expr.is_Symbol:
        return itemgetter(expr)
    if isinstance(expr, Derivative | Subs):
        return lambda box: arb("nan")
    outer = operation(expr)
    arguments = [on_balls(argument) for argument in expr.args]
    return lambda box: outer(*[argument(box) for argument in arguments])


def value_of_constant(expr: Expr) -> arb:
    """Return a ball that holds an expression without variables."""
    return on_balls(expr)({})


def as_fraction(value: arb, *, round_up: bool) -> Rational:
    """Return the ball's midpoint, rounded up or down to a fraction of `_FRACTION_BITS` bits."""
    mantissa, exponent = map(int, value.mid().man_exp())
    require(abs(exponent) < _LARGEST_BINARY_EXPONENT, "a constant is too large or too small")
    dropped_bits = max(0, mantissa.bit_length() - _FRACTION_BITS)
    shortened, remainder = divmod(mantissa, 2**dropped_bits)
    if round_up and remainder:
        shortened += 1
    return shortened * Rational(2) ** (exponent + dropped_bits)


def fractions_around(value: arb) -> tuple[Rational, Rational]:
    """Return a fraction below the ball, and one above it."""
    return as_fraction(value.lower(), round_up=False), as_fraction(value.upper(), round_up=True)


def is_positive(expr: Expr, box: Box, constraints: list[Expr]) -> bool:
    """Whether bisection shows that expr > 0 in the box, wherever all constraints are ≥ 0."""
    value = on_balls(expr)
    slopes = {x: on_balls(derivative(expr, x)) for x in box}
    constraint_values = [on_balls(constraint) for constraint in constraints]
    pieces = [box]
    for _ in range(MOST_PIECES):
        if not pieces:
            break
        check_time()
        piece = pieces.pop()
        is_outside = any(constraint(piece) < 0 for constraint in constraint_values)
        if is_outside or _is_positive_on(piece, value, slopes):
            continue
        if not box:  # A constant cannot be bisected.
            return False
        pieces += _halves(piece, box)
    return not pieces


def _is_positive_on(
    piece: Box, value: Callable[[Box], arb], slopes: dict[Any, Callable[[Box], arb]]
) -> bool:
    """Whether direct evaluation, or the mean value theorem, shows a positive value on the piece."""
    enclosure = value(piece)
    if enclosure > 0:
        return True
    if not enclosure.is_finite():
        return False
    centre = {x: side.mid() for x, side in piece.items()}
    change = sum(slopes[x](piece) * arb(0, side.rad()) for x, side in piece.items())
    return value(centre) + change > 0


def _halves(piece: Box, box: Box) -> list[Box]:
    """Bisect the piece along the variable in which it is widest, relative to the whole box."""
    widest = max(box, key=lambda x: float(piece[x].rad() / box[x].rad()))
    middle = piece[widest].mid()
    radius = piece[widest].rad() / 2
    lower = piece | {widest: arb(middle - radius, radius)}
    upper = piece | {widest: arb(middle + radius, radius)}
    return [lower, upper]

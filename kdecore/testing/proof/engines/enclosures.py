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
from kdecore.testing.proof.goals import MOST_PIECES, PATIENCE, require

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(arb, name) for name in ("exp", "log", "sin", "cos", "atan", "erfc")},
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "Pow": lambda x, y: x**y if x > 0 or y.is_integer() or x.is_zero() else arb("nan"),
    "Pi": arb.pi,
    "Exp1": arb.const_e,
    "EulerGamma": arb.const_euler,
    "loggamma": lambda x: x.lgamma() if x > 0 else arb("nan"),
    "polygamma": polygamma,
    "magnitude": abs,
    "xlogy": lambda x, y: x if x.is_zero() else x * y.log(),
}


def operation(expr: Expr) -> Callable[..., Any]:
    """What gives its value from those of its arguments. What is unknown or undefined is NaN."""
    if expr.is_Rational:
        return partial(arb, fmpq(expr.p, expr.q))
    if expr.is_Pow and expr.exp.is_Integer and 1 < (count := int(expr.exp)) < 9:
        return lambda x, _: math.prod([x] * count)  # Arb's power is NaN on a ball that holds 0.
    return _FUNCTIONS.get(type(expr).__name__, lambda *_: arb("nan"))


@lru_cache(maxsize=50_000)
def on_balls(expr: Expr) -> Callable[[dict[Any, arb]], arb]:
    """The expression as a function of a point."""
    parts = () if isinstance(expr, Derivative | Subs) else expr.args
    function, arguments = operation(expr), list(map(on_balls, parts))
    return itemgetter(expr) if expr.is_Symbol else lambda at: function(*[f(at) for f in arguments])


def as_fraction(value: arb, rounding: int) -> Rational:
    """The midpoint, rounded down (-1) or up (1) to 60 bits, since longer fractions slow Z3."""
    mantissa, exponent = map(int, value.mid().man_exp())
    require(abs(exponent) < 10**4, "a constant is too large or too small")
    spare = max(0, mantissa.bit_length() - 60)
    return -rounding * (-rounding * mantissa >> spare) * Rational(2) ** (exponent + spare)


def fractions_around(value: arb) -> tuple[Rational, Rational]:
    return as_fraction(value.lower(), -1), as_fraction(value.upper(), 1)


def is_positive(expr: Expr, box: dict[Any, arb], within: list[Expr]) -> bool:
    """On the part of the box where nothing in `within` is negative, by bisection."""
    value, slopes = on_balls(expr), {x: on_balls(derivative(expr, x)) for x in box}
    limits, pieces = list(map(on_balls, within)), [box]
    for _ in range(MOST_PIECES):
        if not pieces:
            break
        PATIENCE.get()()
        piece = pieces.pop()
        if any(limit(piece) < 0 for limit in limits) or (whole := value(piece)) > 0:
            continue
        change = sum(slopes[x](piece) * arb(0, piece[x].rad()) for x in box)
        if whole.is_finite() and value({x: piece[x].mid() for x in box}) + change > 0:
            continue
        if not box:
            return False
        x = max(box, key=lambda x: float(piece[x].rad() / box[x].rad()))
        half = piece[x].rad() / 2
        pieces += [piece | {x: arb(piece[x].mid() + side * half, half)} for side in (-1, 1)]
    return not pieces

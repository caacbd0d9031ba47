"""Plans for one variable, or a few: balls where there is room, and cuts that isolate the rest."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import pairwise

from flint import arb
from sympy import Expr, Rational, Symbol

from kdecore.testing.proof.engines.enclosures import on_balls
from kdecore.testing.proof.finder.forms import derivative
from kdecore.testing.proof.finder.plans import Plan
from kdecore.testing.proof.finder.regions import projected, range_of, variables_in, variables_of
from kdecore.testing.proof.finder.sampling import points_for, values
from kdecore.testing.proof.formulas import reading
from kdecore.testing.proof.goals import Goal, Region

_BISECTIONS = 70
_NO_ROOM = 1e-35
"""A value this small at a turning point may be a zero."""
_WIDEST = 100
_MOST_DIMENSIONS = 3


def simple_between(low: float, high: float) -> Rational:
    """A short decimal between two numbers, in the middle half."""
    middle, digits = Fraction(low) / 2 + Fraction(high) / 2, -20
    while abs(round(middle, digits) - middle) > (high - low) / 4 and digits < 400:
        digits += 1
    return Rational(round(middle, digits))


def _ends_of(x: Symbol, region: Region) -> tuple[Expr, Expr] | None:
    """Fractions between which the variable lies."""
    for other in variables_in(region):
        if other != x:
            region = projected(region, other)
    lows, highs, _ = range_of(x, region)
    if not lows or not highs:
        return None
    return max(_rounded(low, math.floor) for low in lows), min(
        _rounded(high, math.ceil) for high in highs
    )


def _rounded(end: Expr, outward: Callable[[float], int]) -> Rational:
    return end if end.is_Rational else Rational(outward(1000 * float(on_balls(end)({}))), 1000)


def _box(goal: Goal) -> tuple[tuple[Symbol, Expr, Expr], ...] | None:
    """One that holds the region, if that is bounded and the claim seems to have room."""
    variables = variables_of(goal.expr)
    sides = tuple((x, *ends) for x in variables if (ends := _ends_of(x, goal.region)))
    has_room = all(value > 0 for value in values(*goal))
    return sides if len(sides) == len(variables) and has_room else None


def interval(goal: Goal) -> Iterator[Plan]:
    """Balls decide a claim in one variable that has room on a bounded range."""
    if len(goal.expr.free_symbols) > 1 or (sides := _box(goal)) is None:
        return
    value = on_balls(goal.expr)
    for x, low, high in sides:
        lows, highs, _ = range_of(x, goal.region)
        ends = [on_balls(end)({}) for end in (*lows, *highs) if not end.free_symbols]
        turns = sign_changes(derivative(goal.expr, x), x, goal.region)
        if high - low > _WIDEST or not all(value({x: at}) > _NO_ROOM for at in (*ends, *turns)):
            return
    yield Plan(0, "balls", sides)


def boxes(goal: Goal) -> Iterator[Plan]:
    if 1 < len(goal.expr.free_symbols) <= _MOST_DIMENSIONS and (sides := _box(goal)):
        yield Plan(5, "balls", sides)


def sign_changes(expr: Expr, x: Symbol, region: Region) -> Iterator[arb]:
    """The places, from left to right, each found by bisection."""
    value = on_balls(expr)
    heights = zip(points_for(x, region), values(expr, region), strict=False)
    seen = [(point[x], height > 0) for point, height in heights if height > 0 or height < 0]
    for (low, starts_positive), (high, ends_positive) in pairwise(seen):
        if starts_positive != ends_positive:
            for _ in range(_BISECTIONS):
                middle = ((low + high) / 2).mid()
                if (value({x: middle}) > 0) == starts_positive:
                    low = middle
                else:
                    high = middle
            yield low


def cuts(goal: Goal, x: Symbol) -> Iterator[Plan]:
    """Cut where the claim is tight, or else so that an awkward end has a monotone piece."""
    if variables_in(goal.region) not in ([], [x]):
        return
    turns = list(sign_changes(derivative(goal.expr, x), x, goal.region))
    if (point := next(_tight_points(goal, x, turns), None)) is not None:
        yield Plan(1.6, "cases", (x - point,))
    elif (point := _beside_an_end(goal, x, list(map(float, turns)))) is not None:
        yield Plan(1.8 if turns else 3.5, "cases", (x - point,))


def _tight_points(goal: Goal, x: Symbol, turns: list[arb]) -> Iterator[Expr]:
    value = on_balls(goal.expr)
    for turn in (float(turn) for turn in turns if abs(value({x: turn})) < _NO_ROOM):
        for point in (Rational(Fraction(turn).limit_denominator(10**4)), reading(turn)):
            there = value({x: on_balls(point)({})})
            if there.is_finite() and there.contains(0):
                yield point


def _beside_an_end(goal: Goal, x: Symbol, turns: list[float]) -> Rational | None:
    """A point between the first end that balls cannot handle, and the turn nearest to it."""
    places = [float(point[x]) for point in points_for(x, goal.region)]
    lows, highs, _ = range_of(x, goal.region)
    for ends, index, outward in ((lows, 0, -1), (highs, -1, 1)) if len(places) > 1 else ():
        is_far = not ends or abs(places[index]) > _WIDEST + abs(places[-1 - index])
        if is_far or not on_balls(goal.expr)({x: on_balls(ends[0])({})}) > 0:
            turn = turns[index] if turns else places[len(places) // 2]
            outer = turn + outward * (1 + abs(turn)) if is_far else places[index]
            return simple_between(min(outer, turn), max(outer, turn))
    return None

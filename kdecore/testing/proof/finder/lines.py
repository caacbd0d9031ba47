"""Plans for goals in a few variables.

Ball arithmetic proves a strict inequality on a bounded range. A cut splits a line at a point, to
set apart the places where balls fail. A hard end is an end of the range at which they fail,
because it is infinite or very distant, or the expression is not positive there.
"""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import pairwise

from flint import arb
from sympy import Expr, Rational, Symbol

from kdecore.testing.proof.closed_forms import reading
from kdecore.testing.proof.engines.enclosures import on_balls, value_of_constant
from kdecore.testing.proof.finder import costs
from kdecore.testing.proof.finder.forms import derivative
from kdecore.testing.proof.finder.plans import Plan, split
from kdecore.testing.proof.finder.regions import projected, range_of, variables_in, variables_of
from kdecore.testing.proof.finder.sampling import points_for, values
from kdecore.testing.proof.goals import Goal, Region

_BISECTIONS = 70
_NEARLY_ZERO = 1e-35
"""A value this small at a turning point may be a zero."""
_WIDEST_RANGE = 100
"""Balls are not tried on a longer range."""
_MOST_DIMENSIONS = 3
_DENOMINATOR_OF_AN_END = 1000
_DENOMINATOR_OF_A_TIGHT_POINT = 10**4
_DECIMAL_PLACES = range(-20, 401)
"""The numbers of decimal places to round to, from very coarse to finer than any float."""

Side = tuple[Symbol, Expr, Expr]
"""One side of a box: a variable, its lower end and its upper end."""


def _short_decimal_between(low: float, high: float) -> Rational:
    """The decimal with the fewest digits in the middle half of a range."""
    middle = Fraction(low) / 2 + Fraction(high) / 2
    for places in _DECIMAL_PLACES:
        rounded = round(middle, places)
        if abs(rounded - middle) <= (high - low) / 4:
            break
    return Rational(rounded)


def _side_of_box(x: Symbol, region: Region) -> Side | None:
    """Return (x, low, high) with rational bounds on x, or None if x is unbounded."""
    for other in variables_in(region):
        if other != x:
            region = projected(region, other)
    lows, highs, _ = range_of(x, region)
    if not lows or not highs:
        return None
    low = max(_as_fraction(end, math.floor) for end in lows)
    high = min(_as_fraction(end, math.ceil) for end in highs)
    return x, low, high


def _as_fraction(end: Expr, round_outward: Callable[[float], int]) -> Rational:
    if end.is_Rational:
        return end
    scaled = _DENOMINATOR_OF_AN_END * float(value_of_constant(end))
    return Rational(round_outward(scaled), _DENOMINATOR_OF_AN_END)


def _box(goal: Goal) -> tuple[Side, ...] | None:
    """A box around the region, or None if there is none or the expression may not be positive."""
    sides = []
    for x in variables_of(goal.expr):
        side = _side_of_box(x, goal.region)
        if side is None:
            return None
        sides.append(side)
    seems_positive = all(value > 0 for value in values(goal.expr, goal.region))
    return tuple(sides) if seems_positive else None


def interval(goal: Goal) -> Iterator[Plan]:
    """Use balls for a strict inequality in at most one variable, on a bounded range."""
    if len(goal.expr.free_symbols) > 1:
        return
    box = _box(goal)
    if box is None:
        return
    value = on_balls(goal.expr)
    for x, low, high in box:
        if high - low > _WIDEST_RANGE:
            return
        lows, highs, _ = range_of(x, goal.region)
        ends = [value_of_constant(end) for end in (*lows, *highs) if not end.free_symbols]
        turns = sign_changes(derivative(goal.expr, x), x, goal.region)
        if not all(value({x: place}) > _NEARLY_ZERO for place in (*ends, *turns)):
            return
    yield Plan(costs.FREE, "balls", box)


def boxes(goal: Goal) -> Iterator[Plan]:
    """Use balls for a few variables on a bounded region where the claim is strict."""
    if not 1 < len(goal.expr.free_symbols) <= _MOST_DIMENSIONS:
        return
    if box := _box(goal):
        yield Plan(costs.BOX, "balls", box)


def sign_changes(expr: Expr, x: Symbol, region: Region) -> Iterator[arb]:
    """Yield the places where the expression is seen to change sign, from left to right."""
    signed = []
    for point, value in zip(points_for(x, region), values(expr, region), strict=False):
        if value > 0 or value < 0:  # A ball that holds 0 is neither.
            signed.append((point[x], value > 0))
    for (low, starts_positive), (high, ends_positive) in pairwise(signed):
        if starts_positive != ends_positive:
            yield _bisect(expr, x, low, high, starts_positive)


def _bisect(expr: Expr, x: Symbol, low: arb, high: arb, starts_positive: bool) -> arb:
    value = on_balls(expr)
    for _ in range(_BISECTIONS):
        middle = ((low + high) / 2).mid()
        is_positive = value({x: middle}) > 0
        if is_positive == starts_positive:
            low = middle
        else:
            high = middle
    return low


def cuts(goal: Goal, x: Symbol) -> Iterator[Plan]:
    """Cut the line where the claim is tight, or else cut off a monotone piece at a hard end."""
    if any(other != x for other in variables_in(goal.region)):
        return
    turns = list(sign_changes(derivative(goal.expr, x), x, goal.region))
    point = _first_tight_point(goal, x, turns)
    if point is not None:
        yield split(x - point, costs.CUT_AT_A_TIGHT_POINT)
        return
    point = _point_beside_a_hard_end(goal, x, [float(turn) for turn in turns])
    if point is not None:
        yield split(x - point, costs.CUT_BEFORE_A_TURN if turns else costs.CUT_WITHOUT_A_TURN)


def _first_tight_point(goal: Goal, x: Symbol, turns: list[arb]) -> Expr | None:
    """The first turning point that has a closed form at which the expression seems to be 0."""
    value = on_balls(goal.expr)
    zeros = [float(turn) for turn in turns if abs(value({x: turn})) < _NEARLY_ZERO]
    for zero in zeros:
        fraction = Fraction(zero).limit_denominator(_DENOMINATOR_OF_A_TIGHT_POINT)
        for point in (Rational(fraction), reading(zero)):
            value_there = value({x: value_of_constant(point)})
            if value_there.is_finite() and value_there.contains(0):
                return point
    return None


def _point_beside_a_hard_end(goal: Goal, x: Symbol, turns: list[float]) -> Rational | None:
    """A point between the first end that balls cannot handle, and the turning point nearest it."""
    places = [float(point[x]) for point in points_for(x, goal.region)]
    lows, highs, _ = range_of(x, goal.region)
    if len(places) < 2:
        return None
    if not turns:
        turns = [places[len(places) // 2]]
    for bounds, outward in ((lows, -1), (highs, 1)):  # `outward` points away from the range.
        is_upper = outward > 0
        end = places[-1] if is_upper else places[0]
        other_end = places[0] if is_upper else places[-1]
        turn = turns[-1] if is_upper else turns[0]
        is_far = not bounds or abs(end) > _WIDEST_RANGE + abs(other_end)
        if is_far:
            end = turn + outward * (1 + abs(turn))  # A nearer stand-in for the end.
        elif on_balls(goal.expr)({x: value_of_constant(bounds[0])}) > 0:
            continue  # Balls can handle this end.
        return _short_decimal_between(min(end, turn), max(end, turn))
    return None

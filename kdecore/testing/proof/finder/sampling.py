"""Sample points of a region, and the signs of an expression there. These only guide the search."""

import random
from functools import lru_cache

from flint import arb
from sympy import Expr, Symbol

from kdecore.testing.proof.engines.enclosures import on_balls, operation, value_of_constant
from kdecore.testing.proof.finder.regions import projected, range_of, variables_in, variables_of
from kdecore.testing.proof.goals import Goal, Region

Point = dict[Symbol, arb]

_POINTS_PER_TWO_VARIABLES = 90
_MOST_DRAWS = 1500
_LONG_RANGE = 30
"""A range this long gets points at `_OFFSETS` from its ends, as well as those at `_SHARES`."""

# The grids on a line are slightly off round numbers, where a claim is often exactly tight.
_TINY = [10.0**-k for k in (12, 8, 5, 3.5, 2.5, 2, 1.6)]
_EVEN = [k / 24 + 1e-3 for k in range(1, 24)]
_GEOMETRIC = [1.01 * 1.25**k for k in range(-14, 17)]
_FAR = [60, 130, 400, 3e3, 1e5, 1e8]
_SHARES = [*_TINY, *_EVEN, *(1 - share for share in reversed(_TINY))]
"""The places in a finite range, as shares of its length."""
_OFFSETS = [*_TINY, *_GEOMETRIC, *_FAR]
"""The distances from an end, or from 0, in a long range."""

_SPREADS_IN_DECADES = [0.4, 0.4, 1, 3]
"""A random offset is log-normal, with one of these standard deviations in powers of ten."""
_CHANCE_NEAR_THE_LOW_END = 0.7


def _ends(x: Symbol, region: Region, point: Point) -> tuple[arb | None, arb | None]:
    """The tightest bounds on x, given the other variables. None stands for no bound."""
    lows, highs, _ = range_of(x, region)
    low = max((on_balls(end)(point).mid() for end in lows), default=None)
    high = min((on_balls(end)(point).mid() for end in highs), default=None)
    return low, high


def _is_between(x: arb, low: arb | None, high: arb | None) -> bool:
    is_above = low is None or x > low
    is_below = high is None or x < high
    return is_above and is_below


def _grid(low: arb | None, high: arb | None) -> list[arb]:
    """Return numbers in a range. They crowd at its ends and at 0, and thin out towards infinity."""
    points = []
    if low is not None and high is not None:
        points += [low + share * (high - low) for share in _SHARES]
        if high - low < _LONG_RANGE:
            return points
    if low is not None:
        points += [low + offset for offset in _OFFSETS]
    if high is not None:
        points += [high - offset for offset in _OFFSETS]
    if _is_between(arb(0), low, high):
        for offset in _OFFSETS:
            points += [arb(-offset), arb(offset)]
    return [x for x in points if _is_between(x, low, high)]


def _draw(low: arb | None, high: arb | None, rng: random.Random) -> arb:
    """Return a random number in a range."""
    offset = 10 ** rng.gauss(0, rng.choice(_SPREADS_IN_DECADES))
    if low is None:
        if high is None:
            return arb(rng.choice([-1, 1]) * offset)
        return high - offset
    if high is None:
        return low + offset
    length = high - low
    if length > _LONG_RANGE and offset < length and rng.random() < _CHANCE_NEAR_THE_LOW_END:
        return low + offset
    return low + length * offset / (1 + offset)  # Here the offset serves as odds.


def is_inside(point: Point, region: Region) -> bool:
    """Whether the point may lie in the region: no inequality or equation surely fails."""
    for condition in region:
        if condition.has_waiver or condition.relation not in (">", ">=", "=="):
            continue
        value = on_balls(condition.expr)(point)
        if not value.is_finite() or value < 0:
            return False
        if condition.relation == "==" and value > 0:
            return False
    return True


@lru_cache(maxsize=2000)
def points_of(region: Region, variables: frozenset[Symbol]) -> list[Point]:
    """Return sample points of the region: an increasing grid in one variable, or random points."""
    ordered = variables_of(*variables)
    if len(ordered) == 1:
        return _points_on_a_line(ordered[0], region)
    return _random_points(ordered, region)


def _points_on_a_line(x: Symbol, region: Region) -> list[Point]:
    low, high = _ends(x, region, {})
    grid = sorted(value.mid() for value in _grid(low, high))
    points = [{x: value} for value in grid]
    return [point for point in points if is_inside(point, region)]


def _random_points(variables: list[Symbol], region: Region) -> list[Point]:
    """Draw each variable in turn between its bounds, and keep the points that are inside."""
    order = _order_of_drawing(variables, region)
    wanted = _POINTS_PER_TWO_VARIABLES * max(1, len(variables) // 2)
    draws = _MOST_DRAWS if variables else 1
    rng = random.Random(0)
    points = []
    for _ in range(draws):
        point: Point = {}
        for x, projection in order:
            low, high = _ends(x, projection, point)
            point[x] = _draw(low, high, rng).mid()
        if is_inside(point, region):
            points.append(point)
        if len(points) == wanted:
            break
    return points


def _order_of_drawing(variables: list[Symbol], region: Region) -> list[tuple[Symbol, Region]]:
    """Each variable, with the projection of the region onto it and the variables before it."""
    waiting = list(variables)
    eliminated = []
    while waiting:
        # Prefer a variable whose only conditions are bounds, since its projection is exact.
        x = max(waiting, key=lambda x: range_of(x, region).is_exact)
        eliminated.append((x, region))
        waiting.remove(x)
        region = projected(region, x)
    return eliminated[::-1]


def _all_variables(expr: Expr, region: Region) -> frozenset[Symbol]:
    return frozenset(expr.free_symbols).union(variables_in(region))


def points_for(expr: Expr, region: Region) -> list[Point]:
    """Return sample points of the region, which also give values to the expression's variables."""
    return points_of(region, _all_variables(expr, region))


def values(expr: Expr, region: Region) -> list[arb]:
    """Return the expression's value at each point of `points_for(expr, region)`."""
    return _values(expr, region, _all_variables(expr, region))


@lru_cache(maxsize=6000)
def _values(expr: Expr, region: Region, variables: frozenset[Symbol]) -> list[arb]:
    """Evaluate each subexpression at all the points, and cache it, since expressions share many."""
    points = points_of(region, variables)
    if expr.is_Symbol:
        return [point[expr] for point in points]
    if not expr.free_symbols:
        return [value_of_constant(expr)] * len(points)
    arguments = [_values(argument, region, variables) for argument in expr.args]
    return list(map(operation(expr), *arguments))


@lru_cache(maxsize=20_000)
def signs(expr: Expr, region: Region) -> frozenset[int]:
    """Return the signs, of 1 and -1, that the expression surely has at some sample point."""
    found = set()
    for value in values(expr, region):
        if value > 0:
            found.add(1)
        elif value < 0:
            found.add(-1)
    return frozenset(found)


def seeming_sign(expr: Expr, region: Region) -> int:
    """Return 1 if no sample is negative, 0 if both signs occur, and -1 if only negatives do."""
    found = signs(expr, region)
    if -1 not in found:
        return 1
    return 0 if 1 in found else -1


def changes_sign(expr: Expr, region: Region) -> bool:
    """Whether the expression is positive at one sample point, and negative at another."""
    return seeming_sign(expr, region) == 0


def seems_nonnegative(expr: Expr, region: Region) -> bool:
    return -1 not in signs(expr, region)


def seems_true(goal: Goal) -> bool:
    return seems_nonnegative(goal.expr, goal.region)


def seems_zero(expr: Expr, region: Region) -> bool:
    """Whether no sample is surely positive or negative, and at least one is finite."""
    return not signs(expr, region) and any(value.is_finite() for value in values(expr, region))

"""Points of a region, and the signs that an expression takes there. They suggest what is true."""

import random
from functools import lru_cache

from flint import arb
from sympy import Expr, Symbol

from kdecore.testing.proof.engines.enclosures import on_balls, operation
from kdecore.testing.proof.finder.regions import projected, range_of, variables_in, variables_of
from kdecore.testing.proof.goals import Goal, Region

Point = dict[Symbol, arb]

_POINTS = 90
_TRIES = 1500
_NEAR_AN_END = [10.0**-k for k in (12, 8, 5, 3.5, 2.5, 2, 1.6)]
_SHARES = [*_NEAR_AN_END, *(k / 24 + 1e-3 for k in range(1, 24))]
_SHARES += [1 - share for share in _NEAR_AN_END[::-1]]
_OFFSETS = [*_NEAR_AN_END, *(1.01 * 1.25**k for k in range(-14, 17)), 60, 130, 400, 3e3, 1e5, 1e8]


def _ends(x: Symbol, region: Region, point: Point) -> tuple[arb | None, arb | None]:
    lows, highs, _ = range_of(x, region)
    low = max((on_balls(end)(point).mid() for end in lows), default=None)
    high = min((on_balls(end)(point).mid() for end in highs), default=None)
    return low, high


def _grid(low: arb | None, high: arb | None) -> list[arb]:
    """It crowds at the ends, and at 0, and thins out towards infinity."""
    if low is not None and high is not None:
        points = [low + share * (high - low) for share in _SHARES]
        if high - low < 30:
            return points
    else:
        points = []
    points += [] if low is None else [low + offset for offset in _OFFSETS]
    points += [] if high is None else [high - offset for offset in _OFFSETS]
    if (low is None or low < 0) and (high is None or high > 0):
        points += [arb(side * offset) for offset in _OFFSETS for side in (-1, 1)]
    return [x for x in points if (low is None or x > low) and (high is None or x < high)]


def _draw(low: arb | None, high: arb | None, rng: random.Random) -> arb:
    offset = 10 ** rng.gauss(0, rng.choice([0.4, 0.4, 1, 3]))
    if low is None:
        return arb(rng.choice([-1, 1]) * offset) if high is None else high - offset
    if high is None or (high - low > 30 and offset < high - low and rng.random() < 0.7):
        return low + offset
    return low + (high - low) * offset / (1 + offset)


def is_inside(point: Point, region: Region) -> bool:
    """Whether no inequality or equation is seen to fail."""
    for c in region:
        if c.relation in (">", ">=", "==") and c.unless == 1:
            value = on_balls(c.expr)(point)
            if not value.is_finite() or value < 0 or (c.relation == "==" and value > 0):
                return False
    return True


@lru_cache(maxsize=2000)
def points_of(region: Region, variables: frozenset[Symbol]) -> list[Point]:
    """On a line they are in order. Otherwise each variable is drawn between its bounds."""
    waiting = variables_of(*variables)
    if len(waiting) == 1:
        grid = sorted(x.mid() for x in _grid(*_ends(waiting[0], region, {})))
        return [point for x in grid if is_inside(point := {waiting[0]: x}, region)]
    levels: list[tuple[Symbol, Region]] = []
    rest = region
    while waiting:
        x = max(waiting, key=lambda x: range_of(x, rest).is_exact)
        levels.insert(0, (x, rest))
        waiting.remove(x)
        rest = projected(rest, x)
    rng, points = random.Random(0), []
    for _ in range(_TRIES if levels else 1):
        point = {}
        for x, level in levels:
            point[x] = _draw(*_ends(x, level, point), rng).mid()
        if is_inside(point, region):
            points.append(point)
        if len(points) == _POINTS * max(1, len(levels) // 2):
            break
    return points


def points_for(expr: Expr, region: Region) -> list[Point]:
    return points_of(region, frozenset(expr.free_symbols).union(variables_in(region)))


@lru_cache(maxsize=6000)
def _values(expr: Expr, region: Region, variables: frozenset[Symbol]) -> list[arb]:
    """Expressions share most of their parts, so each part is worked out once at all the points."""
    points = points_of(region, variables)
    if expr.is_Symbol:
        return [point[expr] for point in points]
    if not expr.free_symbols:
        return [on_balls(expr)({})] * len(points)
    return list(map(operation(expr), *(_values(part, region, variables) for part in expr.args)))


def values(expr: Expr, region: Region) -> list[arb]:
    """At each of `points_for` it."""
    return _values(expr, region, frozenset(expr.free_symbols).union(variables_in(region)))


@lru_cache(maxsize=20_000)
def signs(expr: Expr, region: Region) -> frozenset[int]:
    """Those that it surely takes somewhere."""
    return frozenset(1 if v > 0 else -1 for v in values(expr, region) if v > 0 or v < 0)


def seeming_sign(expr: Expr, region: Region) -> int:
    """1 or -1 if it is not seen to change sign, and otherwise 0."""
    return {frozenset({-1}): -1, frozenset({1, -1}): 0}.get(signs(expr, region), 1)


def seems_true(goal: Goal) -> bool:
    return -1 not in signs(*goal)


def seems_zero(expr: Expr, region: Region) -> bool:
    return not signs(expr, region) and any(value.is_finite() for value in values(expr, region))

"""Plans that differentiate."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol, oo

from kdecore.testing.proof.checker.identities import domain, holds, is_defined
from kdecore.testing.proof.engines.enclosures import value_of_constant
from kdecore.testing.proof.engines.polynomials import factored, factors
from kdecore.testing.proof.finder import costs
from kdecore.testing.proof.finder.forms import (
    canonical,
    derivative,
    difficulty,
    divisors,
    is_algebraic,
    numerator,
    tidy,
    varying_part,
)
from kdecore.testing.proof.finder.lines import cuts
from kdecore.testing.proof.finder.plans import Later, Plan, after_dividing, split
from kdecore.testing.proof.finder.regions import plain, projected, range_of, sign_of, variables_of
from kdecore.testing.proof.finder.sampling import (
    changes_sign,
    seeming_sign,
    seems_nonnegative,
    seems_zero,
)
from kdecore.testing.proof.finder.splitting import is_safe_to_substitute
from kdecore.testing.proof.finder.zeros import zeros_of
from kdecore.testing.proof.functions import log, loggamma, polygamma
from kdecore.testing.proof.goals import Condition, Goal, Span

LEAST_COST = costs.RECURRENCE
"""The cost of the cheapest plan that `derivatives` can give."""
_EXTRA_OPTIONS = 5
"""The number of options that are tried, beyond one for each variable."""
_DIFFICULTY_OF_DIVIDING = 0.3


class _Option(NamedTuple):
    """A way to write the expression as factor × quotient, and differentiate the quotient in x."""

    x: Symbol
    factor: Expr
    quotient: Expr
    difficulty: float
    """How hard the quotient's derivative looks."""
    makes_progress: bool
    """Whether that derivative looks no harder than the expression."""


def derivatives(goal: Goal) -> Iterator[Later]:
    """Plan to differentiate. The more a derivative simplifies the goal, the cheaper it is."""
    variables = variables_of(goal.expr)
    options = [option for x in variables for option in _options(goal, x)]
    options.sort(key=lambda option: option.difficulty)
    for rank, option in enumerate(options[: len(variables) + _EXTRA_OPTIONS]):
        surcharge = costs.DERIVATIVE_PER_RANK * rank
        if not option.makes_progress:
            surcharge += costs.DERIVATIVE_WITHOUT_PROGRESS
        yield Later(LEAST_COST + surcharge, partial(_plans_for, goal, option, surcharge))


def _options(goal: Goal, x: Symbol) -> Iterator[_Option]:
    before = difficulty(canonical(goal.expr, goal.region), x)
    for factor, quotient in _factorisations(goal, x):
        slope = canonical(derivative(quotient, x), goal.region)
        after = difficulty(slope, x)
        total = after if factor == 1 else after + _DIFFICULTY_OF_DIVIDING
        yield _Option(x, factor, quotient, difficulty=total, makes_progress=after <= before)


def _factorisations(goal: Goal, x: Symbol) -> Iterator[tuple[Expr, Expr]]:
    """Yield pairs (factor, quotient) whose product is the goal's expression."""
    multiplied_out = canonical(goal.expr, goal.region)
    top = numerator(multiplied_out)
    yield S.One, goal.expr
    if multiplied_out.has(loggamma, polygamma) or not top.has(x):
        return
    seen = {S.One}
    for divisor in dict.fromkeys([*divisors(top, x), S.One]):
        # The quotient is to be top / divisor, up to its sign.
        factor = factored(canonical(multiplied_out * divisor / top, goal.region))
        if seeming_sign(factor, goal.region) < 0:
            factor *= -1
        # Factors that differ only by a constant in x are equivalent.
        varying = varying_part(factor, x)
        if varying not in seen:
            seen.add(varying)
            yield factor, tidy(multiplied_out / factor, goal.region)


def _plans_for(goal: Goal, option: _Option, surcharge: float) -> Iterator[Plan | Later]:
    if changes_sign(option.factor, goal.region):
        top = numerator(option.factor)
        splitter = option.factor if top == 1 else top
        yield split(splitter, costs.SIGN_OF_A_DIVISOR + surcharge)
        return
    divided = Goal(option.quotient, goal.region)
    for plan in _in_one_variable(divided, option.x):
        plan = plan._replace(cost=plan.cost + surcharge)
        if plan.rule == "cases":
            yield plan  # Each case will choose its own factor.
        else:
            yield after_dividing(goal, option.factor, option.quotient, plan)
    if len(option.quotient.free_symbols) > 1 and not is_algebraic(option.quotient):
        cost = costs.INFLECTION + surcharge
        yield Later(cost, partial(_inflections, divided, option.x, cost))


def _inflections(goal: Goal, x: Symbol, cost: float) -> Iterator[Plan]:
    """If the first two derivatives both change sign, split where the second does."""
    slope = derivative(goal.expr, x)
    if not changes_sign(slope, goal.region):
        return
    curvature = derivative(slope, x)
    if changes_sign(curvature, goal.region):
        points = zeros_of(canonical(curvature, goal.region), x, goal.region)
        yield from _splits(goal, [x - point for point in points], cost)


def algebraic_curvatures(goal: Goal) -> Iterator[Later]:
    """Use convexity or concavity that algebra alone shows, which gives the shortest proofs."""
    for x in variables_of(goal.expr):
        yield Later(costs.ALGEBRAIC_CURVATURE, partial(_algebraic_curvatures_in, goal, x))


def _algebraic_curvatures_in(goal: Goal, x: Symbol) -> Iterator[Plan]:
    slope = derivative(goal.expr, x)
    curvature = derivative(slope, x)
    for span in _spans(goal, x):
        if not changes_sign(slope, span.region):
            continue
        sign = seeming_sign(curvature, span.region)
        if sign == 0 or not holds(Condition(sign * curvature, ">="), span.region):
            continue
        for plan in _with_a_turning_point(goal, span):
            if plan.rule != "cases":
                yield plan._replace(cost=costs.ALGEBRAIC_CURVATURE)
                break


def _spans(goal: Goal, x: Symbol) -> Iterator[Span]:
    """Yield the ranges of x that hold the region, and on which the goal still seems true."""
    lows, highs, _ = range_of(x, goal.region)
    rest = projected(goal.region, x)
    # A range often stops short of 0 only to keep floating point safe.
    stops_above_zero = bool(lows) and all(map(_is_positive_constant, lows))
    if stops_above_zero and seems_zero(goal.expr.xreplace({x: S.Zero}), rest):
        lows = (S.Zero, *lows)
    is_bounded = bool(lows and highs)
    low_ends = lows if lows else (-oo,)
    high_ends = highs if highs else (oo,)
    for low, high in product(low_ends, high_ends):
        not_empty = (Condition(high - low, ">"),) if is_bounded else ()
        span = Span(x, low, high, plain(rest + not_empty))
        if seems_nonnegative(goal.expr, span.region):
            yield span


def _is_positive_constant(expr: Expr) -> bool:
    return not expr.free_symbols and value_of_constant(expr) > 0


def _in_one_variable(goal: Goal, x: Symbol) -> Iterator[Plan]:
    """Yield plans that treat the expression as a function of x alone."""
    for span in _spans(goal, x):
        width = span.high - span.low
        width_varies = width.free_symbols and not width.has(oo)
        if width_varies and sign_of(width, goal.region) != 1:
            yield split(width, costs.WIDTH_OF_A_RANGE)  # The range may shrink to a point.
            continue
        if goal.expr.has(loggamma, polygamma) and span.high == oo:
            decrease = goal.expr - goal.expr.xreplace({x: x + 1})
            if seems_nonnegative(decrease, span.region):
                yield Plan(costs.RECURRENCE, "recurrence", (span,))
        direction = seeming_sign(derivative(goal.expr, x), span.region)
        if direction == 0:
            yield from _with_a_turning_point(goal, span)
            continue
        lowest_at = span.low if direction > 0 else span.high
        if is_safe_to_substitute(lowest_at, goal.expr):
            yield Plan(costs.MONOTONE, "monotone", (span, direction))
    if len(goal.expr.free_symbols) == 1:
        yield from cuts(goal, x)


def _with_a_turning_point(goal: Goal, span: Span) -> Iterator[Plan]:
    """Yield plans for a span on which the expression is not monotone."""
    x = span.x
    slope = derivative(goal.expr, x)
    curvature_sign = seeming_sign(derivative(slope, x), span.region)
    if curvature_sign < 0 and _has_usable_ends(span, goal.expr):
        yield Plan(costs.CONCAVE, "concave", (span,))
    has_other_variables = len(goal.expr.free_symbols) > 1
    for point in _turning_points(goal, span):
        is_tight = seems_zero(goal.expr.xreplace({x: point}), span.rest)
        if not is_defined(point, span.rest):
            needs = [condition.expr for condition in domain(point)]
            yield from _splits(goal, needs, costs.DOMAIN_OF_A_TURNING_POINT)
            continue
        if curvature_sign > 0 and _seems_inside(point, span):
            yield Plan(costs.CONVEX, "convex", (span, point))
        if is_tight:
            yield from _splits(goal, [x - point], costs.TIGHT_TURNING_POINT)
        elif has_other_variables:
            yield from _splits(goal, [x - point], costs.LOOSE_TURNING_POINT)
    if has_other_variables:
        # The slope may change sign only through a factor in the other variables.
        powers = factors(canonical(slope, goal.region)).powers
        odd_factors = [factor for factor, k in powers if k % 2 == 1 and not factor.has(x)]
        yield from _splits(goal, odd_factors, costs.SIGN_OF_A_SLOPE)


def _has_usable_ends(span: Span, expr: Expr) -> bool:
    ends = span.low, span.high
    return all(is_safe_to_substitute(end, expr) and not end.has(oo, -oo) for end in ends)


def _seems_inside(point: Expr, span: Span) -> bool:
    gaps = [bound.expr.xreplace({span.x: point}) for bound in span.bounds]
    return all(seems_nonnegative(gap, span.rest) for gap in gaps)


def _splits(goal: Goal, exprs: Iterable[Expr], cost: float) -> Iterator[Plan]:
    """Yield a split by the sign of each of the expressions that changes sign."""
    for expr in exprs:
        if changes_sign(expr, goal.region) and is_defined(expr, goal.region):
            yield split(expr, cost)


def _turning_points(goal: Goal, span: Span) -> Iterator[Expr]:
    """Yield values of x at which the derivative seems to vanish, from solving and from guessing."""
    slope = derivative(goal.expr, span.x)
    solved = zeros_of(canonical(slope, goal.region), span.x, goal.region)
    for point in dict.fromkeys(solved + _likely_turning_points(goal.expr, span.x)):
        if not is_safe_to_substitute(point, goal.expr):
            continue
        value = slope.xreplace({span.x: point})
        if not value.has(S.NaN, S.ComplexInfinity, sympy.I) and seems_zero(value, span.rest):
            yield point


def _likely_turning_points(expr: Expr, x: Symbol) -> list[Expr]:
    """Guess 0, 1 and 1/2, each other variable y with 1 − y and −y, and multiples of logarithms."""
    others = [y for y in variables_of(expr) if y != x]
    points = [S.Zero, S.One, S.Half, *others]
    points += [1 - y for y in others]
    points += [-y for y in others]
    if others:
        logarithms = [part for part in expr.atoms(log) if not part.has(x)]
        for logarithm in sorted(logarithms, key=sympy.default_sort_key):
            points += [multiple * logarithm for multiple in (1, -1, 2, -2)]
    return points

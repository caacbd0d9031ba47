"""Plans that split the region, or simplify it."""

from collections.abc import Iterator
from itertools import combinations

import sympy
from sympy import Expr, Rational

from kdecore.testing.proof.checker.identities import holds, is_defined
from kdecore.testing.proof.checker.solver import follows
from kdecore.testing.proof.engines.enclosures import as_fraction
from kdecore.testing.proof.engines.polynomials import factors
from kdecore.testing.proof.finder import costs
from kdecore.testing.proof.finder.plans import Plan, split
from kdecore.testing.proof.finder.regions import range_of, variables_in, variables_of
from kdecore.testing.proof.finder.sampling import changes_sign, points_for, points_of, seems_true
from kdecore.testing.proof.finder.zeros import zeros_of
from kdecore.testing.proof.functions import magnitude, xlogy
from kdecore.testing.proof.goals import HUGE, Condition, Goal

_FIRST_FEW_INTEGERS = 3


def is_safe_to_substitute(value: Expr, expr: Expr) -> bool:
    """Whether the value can replace a variable with no risk that SymPy computes a huge power."""
    has_variable_exponent = any(power.exp.free_symbols for power in expr.atoms(sympy.Pow))
    is_huge = value.is_Rational and abs(value) > HUGE
    return not (has_variable_exponent and is_huge)


def substitutions(goal: Goal) -> Iterator[Plan]:
    """If the region implies an equation, solve it for one variable, and substitute."""
    for condition in goal.region:
        if condition.has_waiver or condition.relation not in ("==", ">="):
            continue
        if not follows(Condition(condition.expr, "=="), goal.region):
            continue
        for x in reversed(variables_of(condition.expr)):
            for value in zeros_of(condition.expr, x, goal.region):
                if holds(Condition(x - value, "=="), goal.region):
                    yield Plan(costs.FREE, "substitute", (x, value))


def _awkward_boundaries(goal: Goal) -> list[Condition]:
    """The conditions expr ≥ 0 whose boundaries need separate treatment.

    In one variable, and without x log y, there are none: the rules of calculus cover the ends.
    """
    if len(variables_in(goal.region)) <= 1 and not goal.expr.has(xlogy):
        return []
    return [c for c in goal.region if c.relation == ">=" and not c.has_waiver]


def interiors(goal: Goal) -> Iterator[Plan]:
    """Pass to the inside of a polyhedron, where x log y and roots are smooth."""
    closed = _awkward_boundaries(goal)
    if not closed or not all(condition.is_linear for condition in closed):
        return
    if not all(condition.is_polynomial or condition.has_waiver for condition in goal.region):
        return
    points = points_of(goal.region, frozenset(variables_in(goal.region)))
    if points:
        point = points[len(points) // 2]
        inside = tuple((x, as_fraction(value, round_up=True)) for x, value in point.items())
        yield Plan(costs.FREE, "interior", inside)


def boundaries(goal: Goal) -> Iterator[Plan]:
    """Split off the most complicated part of the boundary, to be proved by itself."""
    exprs = [condition.expr for condition in _awkward_boundaries(goal)]
    if exprs:
        yield split(max(exprs, key=sympy.count_ops), costs.BOUNDARY)


def absolute_values(goal: Goal) -> Iterator[Plan]:
    """Split by the sign of u, for the simplest of the innermost absolute values |u|."""
    arguments = [absolute.args[0] for absolute in goal.expr.atoms(magnitude)]
    innermost = [u for u in arguments if not u.has(magnitude)]
    if innermost:
        simplest = min(innermost, key=lambda u: (sympy.count_ops(u), sympy.default_sort_key(u)))
        yield split(simplest, costs.ABSOLUTE_VALUE)


def excluded_points(goal: Goal) -> Iterator[Plan]:
    """Split at each condition expr ≠ 0, such as a pole. A factor that changes sign is preferred."""
    for condition in goal.region:
        if condition.relation != "!=":
            continue
        powers = factors(condition.expr).powers
        changing = [factor for factor, _ in powers if changes_sign(factor, goal.region)]
        yield split(changing[0] if changing else condition.expr, costs.FREE)


def whole_numbers(goal: Goal) -> Iterator[Plan]:
    """Split the range of an integer, which helps where the claim is false between integers."""
    for condition in goal.region:
        n = condition.expr
        if condition.relation != "whole" or not n.is_Symbol:
            continue
        lows, highs, _ = range_of(n, goal.region)
        if len(lows) != 1 or len(highs) != 1:
            continue
        if not (lows[0].is_Rational and highs[0].is_Rational):
            continue
        cut = _cut_between(sympy.ceiling(lows[0]), sympy.floor(highs[0]))
        if is_safe_to_substitute(cut, goal.expr):
            cost = costs.NEEDLESS_INTEGER_SPLIT if seems_true(goal) else costs.FREE
            yield Plan(cost, "whole", (n, cut))


def _cut_between(low: Expr, high: Expr) -> Expr:
    """An integer near the low end, since claims tend to fail only between the first few."""
    half_length = (high - low) // 2
    step = max(_FIRST_FEW_INTEGERS, abs(low))  # Successive cuts grow geometrically.
    return low + min(half_length, step)


def widenings(goal: Goal) -> Iterator[Plan]:
    """Drop an awkward condition that seems not to matter."""
    for condition in goal.region:
        is_huge = any(abs(number) > HUGE for number in condition.expr.atoms(Rational))
        is_awkward = is_huge or not condition.is_polynomial or condition.relation == "!="
        if condition.relation == "whole" or not is_awkward:
            continue
        region = tuple(other for other in goal.region if other != condition)
        wider = Goal(goal.expr, region)
        has_samples = bool(points_for(goal.expr, region))
        if has_samples and seems_true(wider) and is_defined(goal.expr, region):
            yield Plan(costs.FREE, "instance", (wider,))


def orderings(goal: Goal) -> Iterator[Plan]:
    """Where a variable has two bounds on one side, split by which of them is tighter."""
    for x in variables_in(goal.region):
        lows, highs, _ = range_of(x, goal.region)
        for first, second in [*combinations(lows, 2), *combinations(highs, 2)]:
            if changes_sign(first - second, goal.region):
                yield split(first - second, costs.ORDER_OF_BOUNDS)

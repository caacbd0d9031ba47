"""Plans that split the region, or simplify it."""

from collections.abc import Iterator
from itertools import combinations

import sympy
from sympy import Expr, Rational, S

from kdecore.testing.proof.checker.identities import holds, is_defined
from kdecore.testing.proof.checker.solver import follows
from kdecore.testing.proof.engines.enclosures import as_fraction
from kdecore.testing.proof.engines.polynomials import factors
from kdecore.testing.proof.finder.plans import Plan
from kdecore.testing.proof.finder.regions import (
    range_of,
    variables_in,
    variables_of,
)
from kdecore.testing.proof.finder.sampling import (
    points_for,
    seeming_sign,
    seems_true,
)
from kdecore.testing.proof.finder.zeros import zeros_of
from kdecore.testing.proof.functions import magnitude, xlogy
from kdecore.testing.proof.goals import HUGE, Condition, Goal


def is_usable(value: Expr, expr: Expr) -> bool:
    """Whether SymPy can afford to put it for a variable."""
    has_exponent = any(power.exp.free_symbols for power in expr.atoms(sympy.Pow))
    return not (has_exponent and value.is_Rational and abs(value) > HUGE)


def substitutions(goal: Goal) -> Iterator[Plan]:
    """For a region that lies on a surface."""
    weak = [c.expr for c in goal.region if c.relation in ("==", ">=") and c.unless == 1]
    for expr in (expr for expr in weak if follows(Condition(expr, "=="), goal.region)):
        for x in variables_of(expr)[::-1]:
            for value in zeros_of(expr, x, goal.region):
                if holds(Condition(x - value, "=="), goal.region):
                    yield Plan(0, "substitute", (x, value))


def openings(goal: Goal) -> Iterator[Plan]:
    """Pass to the inside of a polyhedron, where x log y and roots are smooth."""
    closed = [c for c in goal.region if c.relation == ">=" and c.unless == 1]
    kept = (c.is_polynomial or c.unless != 1 for c in goal.region)
    is_needed = len(variables_in(goal.region)) > 1 or goal.expr.has(xlogy)
    is_polyhedron = all(c.is_linear for c in closed) and all(kept)
    if closed and is_needed and is_polyhedron and (points := points_for(S.Zero, goal.region)):
        inside = points[len(points) // 2].items()
        yield Plan(0, "interior", tuple((x, as_fraction(value, 1)) for x, value in inside))


def boundaries(goal: Goal) -> Iterator[Plan]:
    """Split off a part of the boundary, to be shown by itself."""
    closed = [c.expr for c in goal.region if c.relation == ">=" and c.unless == 1]
    if closed and (len(variables_in(goal.region)) > 1 or goal.expr.has(xlogy)):
        yield Plan(2, "cases", (max(closed, key=sympy.count_ops),))


def absolute_values(goal: Goal) -> Iterator[Plan]:
    inner = [m.args[0] for m in goal.expr.atoms(magnitude) if not m.args[0].has(magnitude)]
    for expr in sorted(inner, key=lambda e: (sympy.count_ops(e), sympy.default_sort_key(e)))[:1]:
        yield Plan(0.01, "cases", (expr,))


def holes(goal: Goal) -> Iterator[Plan]:
    """Split at a pole, or wherever else points are left out."""
    for c in goal.region:
        if c.relation == "!=":
            parts = [f for f, _ in factors(c.expr)[1] if not seeming_sign(f, goal.region)]
            yield Plan(0, "cases", (parts[0] if parts else c.expr,))


def whole_numbers(goal: Goal) -> Iterator[Plan]:
    """Split the range of an integer, which helps where the claim is false between integers."""
    for c in goal.region:
        if c.relation != "whole" or not c.expr.is_Symbol:
            continue
        lows, highs, _ = range_of(c.expr, goal.region)
        if len(lows) == len(highs) == 1 and lows[0].is_Rational and highs[0].is_Rational:
            low, high = sympy.ceiling(lows[0]), sympy.floor(highs[0])
            # Claims tend to be false between the first few integers, and true beyond.
            middle = low + min((high - low) // 2, max(3, abs(low)))
            if is_usable(middle, goal.expr):
                yield Plan(6 * seems_true(goal), "whole", (c.expr, middle))


def widenings(goal: Goal) -> Iterator[Plan]:
    """Drop a condition that seems not to matter."""
    for condition in goal.region:
        wider = Goal(goal.expr, tuple(c for c in goal.region if c != condition))
        is_huge = any(abs(number) > HUGE for number in condition.expr.atoms(Rational))
        is_awkward = not condition.is_polynomial or condition.relation == "!="
        if condition.relation == "whole" or not (is_huge or is_awkward):
            continue
        if points_for(*wider) and seems_true(wider) and is_defined(*wider):
            yield Plan(0, "instance", (wider,))


def orderings(goal: Goal) -> Iterator[Plan]:
    """Where a variable has two bounds on one side, split by which of them binds."""
    for x in variables_in(goal.region):
        for ends in range_of(x, goal.region)[:2]:
            for first, second in combinations(ends, 2):
                if not seeming_sign(first - second, goal.region):
                    yield Plan(3, "cases", (first - second,))

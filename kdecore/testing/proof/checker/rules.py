"""The rules of proof. Each checks its own conditions, and returns the goals that it leaves."""

from typing import Any

from flint import arb
from sympy import Expr, Rational, S, Symbol, exp, oo

from kdecore.testing.proof.checker.identities import domain, holds, is_defined
from kdecore.testing.proof.checker.limits import Limit
from kdecore.testing.proof.checker.solver import follows
from kdecore.testing.proof.engines.enclosures import is_positive, value_of_constant
from kdecore.testing.proof.functions import derivative, log, xlogy
from kdecore.testing.proof.goals import FALSE, Condition, Goal, Region, Span, Step, require


def check(step: Step | None, goal: Goal) -> None:
    """Raise `Invalid` unless the step is correct, and its own goal implies this goal."""
    if step is None:
        require(follows(FALSE, goal.region), "a case is not empty")
        return
    covers(step.goal, goal)
    require(is_defined(*step.goal) and step.rule in RULES, "a goal or a rule may be undefined")
    subgoals = RULES[step.rule](step.goal, *step.arguments)
    require(len(subgoals) == len(step.premises), "a premise is missing or spare")
    for premise, subgoal in zip(step.premises, subgoals, strict=True):
        check(premise, subgoal)


def covers(wide: Goal, goal: Goal) -> None:
    """Raise `Invalid` unless `wide` has an equal expression, and a region that holds the goal's."""
    require(all(holds(c, goal.region) for c in wide.region), "a region is not covered")
    _equal(wide.expr, goal.expr, goal.region)


def _equal(first: Expr, second: Expr, region: Region) -> None:
    are_defined = is_defined(first, region) and is_defined(second, region)
    require(are_defined and holds(Condition(first - second, "=="), region), "an identity fails")


def algebra(goal: Goal) -> list[Goal]:
    require(holds(Condition(goal.expr, ">="), goal.region), "algebra does not show it")
    return []


def balls(goal: Goal, *sides: tuple[Symbol, Rational, Rational]) -> list[Goal]:
    bounds = [Condition(gap, ">=") for x, low, high in sides for gap in (x - low, high - x)]
    require(all(holds(bound, goal.region) for bound in bounds), "the box does not hold the region")
    box = {x: arb.union(value_of_constant(low), value_of_constant(high)) for x, low, high in sides}
    require(goal.expr.free_symbols <= box.keys(), "a variable has no range")
    inequalities = [c.expr for c in goal.region if c.is_inequality]
    constraints = [expr for expr in inequalities if expr.free_symbols <= box.keys()]
    require(is_positive(goal.expr, box, constraints), "balls do not show it")
    return []


def cases(goal: Goal, expr: Expr) -> list[Goal]:
    require(is_defined(expr, goal.region), "the cases may be undefined")
    halves = Condition(-expr, ">="), Condition(expr, ">")
    return [Goal(goal.expr, (*goal.region, half)) for half in halves]


def whole(goal: Goal, n: Symbol, k: Expr) -> list[Goal]:
    require(Condition(n, "whole") in goal.region and k.is_Integer, "a number may not be whole")
    halves = Condition(k - n, ">="), Condition(n - k - 1, ">=")
    return [Goal(goal.expr, (*goal.region, half)) for half in halves]


def substitute(goal: Goal, x: Symbol, value: Expr) -> list[Goal]:
    require(x.is_Symbol, "only a variable may be replaced")
    _equal(x, value, goal.region)
    return [Goal(goal.expr.xreplace({x: value}), tuple(c.at({x: value}) for c in goal.region))]


def instance(goal: Goal, general: Goal, *values: tuple[Symbol, Expr]) -> list[Goal]:
    """The goal is a case of a general one, whose variables take these values."""
    require(all(x.is_Symbol and is_defined(v, goal.region) for x, v in values), "a value is amiss")
    # Each condition comes after those that it needs in order to be defined.
    conditions = [d for c in general.region for d in (*domain(c.expr), *domain(c.unless), c)]
    region = tuple(c.at(dict(values)) for c in conditions)
    covers(Goal(general.expr.xreplace(dict(values)), region), goal)
    return [general]


def parts(goal: Goal, operation: str, first: Expr, second: Expr) -> list[Goal]:
    """The expression is a sum or a product of two that are not negative."""
    combined = first + second if operation == "sum" else first * second
    _equal(combined, goal.expr, goal.region)
    return [Goal(first, goal.region), Goal(second, goal.region)]


def compare(goal: Goal, small: Expr, large: Expr, power: Rational) -> list[Goal]:
    """Compare these powers of the sides, or their logarithms (0) or exponentials (-1)."""
    _equal(large - small, goal.expr, goal.region)
    require(power.is_Integer and power >= -1, "the power is not whole")
    require(is_defined(small, goal.region), "a side may be undefined")
    if power == -1:
        return [Goal(exp(large) - exp(small), goal.region)]
    if power != 0:
        return [Goal(large, goal.region), Goal(large**power - small**power, goal.region)]
    require(all(holds(Condition(s, ">"), goal.region) for s in (small, large)), "a side may be 0")
    return [Goal(log(large) - log(small), goal.region)]


def interior(goal: Goal, *inside: tuple[Symbol, Rational]) -> list[Goal]:
    """Make the linear conditions strict, as they are on the segment from any point to `inside`.
    The expression is continuous on that segment, even x log y if x and y are rational functions."""
    linear = [c for c in goal.region if c.relation in (">", ">=") and c.is_linear]
    opened = tuple(Condition(c.expr, ">") for c in linear)
    require(all(x.is_Symbol and v.is_Rational for x, v in inside), "the point is not rational")
    require(all(holds(c.at(dict(inside)), ()) for c in opened), "the point is not inside")
    opened += tuple(c for c in goal.region if c.relation in (">", "!=") and c.is_polynomial)
    arguments = [argument for term in goal.expr.atoms(xlogy) for argument in term.args]
    require(all(a.is_rational_function() for a in arguments), "x log y may jump")
    return [Goal(goal.expr, opened)]


def _open_span(goal: Goal, span: Span) -> Region:
    """Check that the closed span holds the region, and the expression is smooth inside it."""
    x, low, high, rest = span
    others = [low, high, *(expr for c in rest for expr in (c.expr, c.unless))]
    is_independent = x.is_Symbol and not any(expr.has(x) for expr in others)
    require(is_independent, "the rest holds the variable")
    ends = [end for end, infinity in ((low, -oo), (high, oo)) if end != infinity]
    require(all(is_defined(end, rest) for end in ends), "an end may be undefined")
    require(len(ends) < 2 or holds(Condition(high - low, ">"), rest), "the range may be empty")
    closed = [*rest, *(Condition(gap.expr, ">=") for gap in span.bounds)]
    require(all(holds(c, goal.region) for c in closed), "the range does not hold the region")
    is_smooth = is_defined(goal.expr, span.region, smooth=True) and not goal.expr.has(xlogy)
    require(is_smooth, "the expression may not be smooth")
    return span.region


def monotone(goal: Goal, span: Span, direction: int) -> list[Goal]:
    require(direction in (1, -1), "there is no such direction")
    slope = Goal(direction * derivative(goal.expr, span.x), _open_span(goal, span))
    return [slope, Goal(Limit(span, direction).of(goal.expr), span.rest)]


def concave(goal: Goal, span: Span) -> list[Goal]:
    curvature = Goal(-derivative(derivative(goal.expr, span.x), span.x), _open_span(goal, span))
    return [curvature, *(Goal(Limit(span, side).of(goal.expr), span.rest) for side in (1, -1))]


def convex(goal: Goal, span: Span, least: Expr) -> list[Goal]:
    """The expression is convex on the span, and has its minimum at x = `least`."""
    inside = _open_span(goal, span)
    slope = derivative(goal.expr, span.x)
    there = {span.x: least}
    require(not least.has(span.x) and is_defined(least, span.rest), "the point may be undefined")
    require(all(holds(c.at(there), span.rest) for c in inside), "the point may be outside")
    _equal(slope.xreplace(there), S.Zero, span.rest)
    return [Goal(derivative(slope, span.x), inside), Goal(goal.expr.xreplace(there), span.rest)]


def recurrence(goal: Goal, span: Span) -> list[Goal]:
    """The expression g has g(x) ≥ g(x + 1) ≥ g(x + 2) ≥ …, and a limit that is not negative."""
    require(span.high == oo, "the range ends")
    fall = Goal(goal.expr - goal.expr.xreplace({span.x: span.x + 1}), _open_span(goal, span))
    return [fall, Goal(Limit(span, side=-1).of(goal.expr), span.rest)]


_RULES: list[Any] = [algebra, balls, cases, whole, substitute, instance, parts, compare]
_RULES += [interior, monotone, concave, convex, recurrence]
RULES = {rule.__name__: rule for rule in _RULES}

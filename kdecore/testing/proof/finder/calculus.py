"""Plans that differentiate."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, product
from operator import itemgetter

import sympy
from sympy import Expr, S, Symbol, oo

from kdecore.testing.proof.checker.identities import domain, holds, is_defined
from kdecore.testing.proof.engines.enclosures import on_balls
from kdecore.testing.proof.engines.polynomials import factored, factors
from kdecore.testing.proof.finder.forms import (
    canonical,
    derivative,
    difficulty,
    divisors,
    is_algebraic,
    numerator,
    tidy,
)
from kdecore.testing.proof.finder.lines import cuts
from kdecore.testing.proof.finder.plans import Later, Plan, after_dividing
from kdecore.testing.proof.finder.regions import (
    plain,
    projected,
    range_of,
    sign_of,
    variables_of,
)
from kdecore.testing.proof.finder.sampling import seeming_sign, seems_true, seems_zero
from kdecore.testing.proof.finder.splitting import is_usable
from kdecore.testing.proof.finder.zeros import zeros_of
from kdecore.testing.proof.functions import log, loggamma, polygamma
from kdecore.testing.proof.goals import Condition, Goal, Span

_MOST_FORMS = 5
_COST_OF_A_RANK = 0.3
_COST_OF_NO_PROGRESS = 2
_COST_OF_A_FACTOR = 0.3


def derivatives(goal: Goal) -> Iterator[Later]:
    """The more a derivative simplifies the goal, the cheaper are its plans."""
    variables = variables_of(goal.expr)
    options = []
    for x in variables:
        before = difficulty(canonical(*goal), x)
        for factor, form in _forms(goal, x):
            after = difficulty(canonical(derivative(form, x), goal.region), x)
            score = after + _COST_OF_A_FACTOR * (factor != 1)
            options.append((score, after > before, partial(_with_form, goal, x, factor, form)))
    options.sort(key=itemgetter(0))
    for rank, (_, is_worse, plans) in enumerate(options[: _MOST_FORMS + len(variables)]):
        extra = _COST_OF_A_RANK * rank + _COST_OF_NO_PROGRESS * is_worse
        yield Later(0.8 + extra, partial(plans, extra))


def _with_form(
    goal: Goal, x: Symbol, factor: Expr, form: Expr, extra: float
) -> Iterator[Plan | Later]:
    if not seeming_sign(factor, goal.region):
        top = numerator(factor)
        yield Plan(2 + extra, "cases", (factor if top == 1 else top,))
        return
    divided = Goal(form, goal.region)
    for plan in _in_one_variable(divided, x):
        plan = plan._replace(cost=plan.cost + extra)
        # Each case will choose its own form.
        yield plan if plan.rule == "cases" else after_dividing(goal, factor, form, plan)
    if len(form.free_symbols) > 1 and not is_algebraic(form):
        yield Later(2.6 + extra, partial(_inflections, divided, x, 2.6 + extra))


def _inflections(goal: Goal, x: Symbol, cost: float) -> Iterator[Plan]:
    slope = derivative(goal.expr, x)
    if not seeming_sign(slope, goal.region) and not seeming_sign(derivative(slope, x), goal.region):
        points = zeros_of(canonical(derivative(slope, x), goal.region), x, goal.region)
        yield from _splits(goal, cost, *(x - point for point in points))


def plain_bends(goal: Goal) -> Iterator[Later]:
    """Convexity or concavity that algebra shows is the shortest way, so it is tried first."""
    for x in variables_of(goal.expr):
        yield Later(0.7, partial(_plain_bends, goal, x))


def _plain_bends(goal: Goal, x: Symbol) -> Iterator[Plan]:
    slope = derivative(goal.expr, x)
    bend = derivative(slope, x)
    for span in _spans(goal, x):
        sign = 0 if seeming_sign(slope, span.region) else seeming_sign(bend, span.region)
        if sign and holds(Condition(sign * bend, ">="), span.region):
            plans = (plan for plan in _with_a_turn(goal, span) if plan.rule != "cases")
            yield from (plan._replace(cost=0.7) for plan in islice(plans, 1))


def _forms(goal: Goal, x: Symbol) -> Iterator[tuple[Expr, Expr]]:
    """Pairs whose product is the goal's expression."""
    flat = canonical(*goal)
    top = numerator(flat)
    seen = {S.One}
    yield S.One, goal.expr
    if flat.has(loggamma, polygamma) or not top.has(x):
        return
    for divisor in dict.fromkeys([*divisors(top, x), S.One]):
        factor = factored(canonical(flat * divisor / top, goal.region))
        factor *= seeming_sign(factor, goal.region) or 1
        shape = factor.as_independent(x, as_Add=False)[1]
        if shape not in seen:
            seen.add(shape)
            yield factor, tidy(flat / factor, goal.region)


def _spans(goal: Goal, x: Symbol) -> Iterator[Span]:
    """The ranges of x that hold the region, and on which the goal still seems true."""
    lows, highs, _ = range_of(x, goal.region)
    rest = projected(goal.region, x)
    if lows and all(not low.free_symbols and on_balls(low)({}) > 0 for low in lows):
        # A range often stops short of 0 only to keep floating point safe.
        lows = (S.Zero, *lows) if seems_zero(goal.expr.xreplace({x: S.Zero}), rest) else lows
    for low, high in product(lows or [-oo], highs or [oo]):
        gap = (Condition(high - low, ">"),) if lows and highs else ()
        span = Span(x, low, high, plain(rest + gap))
        if seems_true(Goal(goal.expr, span.region)):
            yield span


def _in_one_variable(goal: Goal, x: Symbol) -> Iterator[Plan]:
    for span in _spans(goal, x):
        width = span.high - span.low
        if width.free_symbols and not width.has(oo) and sign_of(width, goal.region) != 1:
            yield Plan(1, "cases", (width,))  # The range may shrink to a point.
            continue
        if goal.expr.has(loggamma, polygamma) and span.high == oo:
            fall = goal.expr - goal.expr.xreplace({x: x + 1})
            if seems_true(Goal(fall, span.region)):
                yield Plan(0.8, "recurrence", (span,))
        direction = seeming_sign(derivative(goal.expr, x), span.region)
        if not direction:
            yield from _with_a_turn(goal, span)
        elif is_usable(span.low if direction > 0 else span.high, goal.expr):
            yield Plan(1, "monotone", (span, direction))
    if len(goal.expr.free_symbols) == 1:
        yield from cuts(goal, x)


def _with_a_turn(goal: Goal, span: Span) -> Iterator[Plan]:
    x = span.x
    bend = derivative(derivative(goal.expr, x), x)
    curvature = seeming_sign(bend, span.region)
    if curvature < 0 and all(
        is_usable(end, goal.expr) and not end.has(oo, -oo) for end in span[1:3]
    ):
        yield Plan(1.1, "concave", (span,))
    has_others = len(goal.expr.free_symbols) > 1
    for point in _turning_points(goal, span):
        gaps = [c.expr.xreplace({x: point}) for c in span.region[len(span.rest) :]]
        is_tight = seems_zero(goal.expr.xreplace({x: point}), span.rest)
        if not is_defined(point, span.rest):
            yield from _splits(goal, 2.4, *(c.expr for c in domain(point)))
        elif curvature > 0 and all(seems_true(Goal(gap, span.rest)) for gap in gaps):
            yield Plan(1, "convex", (span, point))
        if is_defined(point, span.rest) and (is_tight or has_others):
            yield from _splits(goal, 1.7 if is_tight else 2.4, x - point)
    if has_others:
        _, parts = factors(canonical(derivative(goal.expr, x), goal.region))
        yield from _splits(
            goal, 1.7, *(factor for factor, k in parts if k % 2 and not factor.has(x))
        )


def _splits(goal: Goal, cost: float, *exprs: Expr) -> Iterator[Plan]:
    """By the sign of each that changes sign."""
    for expr in exprs:
        if not seeming_sign(expr, goal.region) and is_defined(expr, goal.region):
            yield Plan(cost, "cases", (expr,))


def _turning_points(goal: Goal, span: Span) -> Iterator[Expr]:
    """Where the derivative vanishes: by solving for it, or by trying the likely places."""
    slope = derivative(goal.expr, span.x)
    others = [y for y in variables_of(goal.expr) if y != span.x]
    places = zeros_of(canonical(slope, goal.region), span.x, goal.region)
    places += [S.Zero, S.One, S.Half, *others, *(1 - y for y in others), *(-y for y in others)]
    fixed = [part for part in goal.expr.atoms(log) if others and not part.has(span.x)]
    places += [
        k * part for part in sorted(fixed, key=sympy.default_sort_key) for k in (1, -1, 2, -2)
    ]
    for point in (place for place in dict.fromkeys(places) if is_usable(place, goal.expr)):
        value = slope.xreplace({span.x: point})
        if not value.has(S.NaN, S.ComplexInfinity, sympy.I) and seems_zero(value, span.rest):
            yield point

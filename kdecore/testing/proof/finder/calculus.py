"""Plans that differentiate."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from operator import itemgetter

import sympy
from sympy import Expr, S, Symbol, loggamma, oo, polygamma

from kdecore.testing.proof.checker.identities import is_defined
from kdecore.testing.proof.finder.forms import (
    canonical,
    derivative,
    difficulty,
    divisors,
    is_algebraic,
    numerator,
    tidy,
    zeros_of,
)
from kdecore.testing.proof.finder.lines import cuts
from kdecore.testing.proof.finder.plans import Later, Plan, after_dividing
from kdecore.testing.proof.finder.regions import factored, plain, projected, range_of, variables_of
from kdecore.testing.proof.finder.sampling import seeming_sign, seems_true, seems_zero
from kdecore.testing.proof.finder.splitting import HUGE
from kdecore.testing.proof.goals import Condition, Goal, Span

_MOST_FORMS = 5
_COST_OF_A_RANK = 0.3
_COST_OF_NO_PROGRESS = 2


def derivatives(goal: Goal) -> Iterator[Later]:
    """The more a derivative simplifies the goal, the cheaper are its plans."""
    variables = variables_of(goal.expr)
    options = [
        (
            difficulty(canonical(derivative(form, x), goal.region)) + 0.3 * (factor != 1),
            x,
            factor,
            form,
        )
        for x in variables
        for factor, form in _forms(goal, x)
    ]
    options.sort(key=itemgetter(0))
    before = difficulty(canonical(*goal))
    for rank, (after, *option) in enumerate(options[: _MOST_FORMS + len(variables)]):
        extra = _COST_OF_A_RANK * rank + _COST_OF_NO_PROGRESS * (after > before + 0.3)
        yield Later(0.8 + extra, partial(_with_form, goal, *option, extra))


def _with_form(goal: Goal, x: Symbol, factor: Expr, form: Expr, extra: float) -> Iterator[Plan]:
    if not seeming_sign(factor, goal.region):
        top = numerator(factor)
        yield Plan(2 + extra, "cases", (factor if top == 1 else top,))
        return
    for plan in _in_one_variable(Goal(form, goal.region), x):
        plan = plan._replace(cost=plan.cost + extra)
        # Each case will choose its own form.
        yield plan if plan.rule == "cases" else after_dividing(goal, factor, form, plan)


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
    for low, high in product(lows or [-oo], highs or [oo]):
        gap = (Condition(high - low, ">"),) if lows and highs else ()
        span = Span(x, low, high, plain(rest + gap))
        if seems_true(Goal(goal.expr, span.region)):
            yield span


def _is_usable(end: Expr) -> bool:
    return not (end.is_Rational and abs(end) > HUGE)


def _in_one_variable(goal: Goal, x: Symbol) -> Iterator[Plan]:
    slope = derivative(goal.expr, x)
    for span in _spans(goal, x):
        if goal.expr.has(loggamma, polygamma) and span.high == oo:
            if seems_true(Goal(goal.expr - goal.expr.xreplace({x: x + 1}), span.region)):
                yield Plan(0.8, "recurrence", (span,))
        if direction := seeming_sign(slope, span.region):
            if _is_usable(span.low if direction > 0 else span.high):
                yield Plan(1, "monotone", (span, direction))
        else:
            yield from _with_a_turn(goal, span)
    if len(goal.expr.free_symbols) == 1:
        yield from cuts(goal, x)


def _with_a_turn(goal: Goal, span: Span) -> Iterator[Plan]:
    x = span.x
    bend = derivative(derivative(goal.expr, x), x)
    curvature = seeming_sign(bend, span.region)
    ends = span.low, span.high
    if curvature < 0 and all(_is_usable(end) and not end.has(oo, -oo) for end in ends):
        yield Plan(1.1, "concave", (span,))
    has_others = len(goal.expr.free_symbols) > 1
    for point in _turning_points(goal, span):
        gaps = [c.expr.xreplace({x: point}) for c in span.region[len(span.rest) :]]
        if curvature > 0 and all(seems_true(Goal(gap, span.rest)) for gap in gaps):
            yield Plan(1, "convex", (span, point))
        is_tight = seems_zero(goal.expr.xreplace({x: point}), span.rest)
        if (is_tight or has_others) and not seeming_sign(x - point, goal.region):
            yield Plan(1.7 if is_tight else 2.4, "cases", (x - point,))
    if has_others and not curvature and not is_algebraic(goal.expr):
        for point in zeros_of(canonical(bend, goal.region), x):
            if is_defined(point, goal.region) and not seeming_sign(x - point, goal.region):
                yield Plan(3, "cases", (x - point,))


def _turning_points(goal: Goal, span: Span) -> Iterator[Expr]:
    """Where the derivative vanishes: by solving for it, or by trying the likely places."""
    slope = derivative(goal.expr, span.x)
    others = [y for y in variables_of(goal.expr) if y != span.x]
    places = zeros_of(canonical(slope, goal.region), span.x)
    places += [S.Zero, S.One, S.Half, *others, *(1 - y for y in others), *(-y for y in others)]
    if others:
        # Around a point of inflection, the turning points often lie evenly.
        bends = zeros_of(canonical(derivative(slope, span.x), goal.region), span.x)
        places += [2 * place for place in bends]
        inner = [part.args[0] for part in goal.expr.atoms(sympy.log) if not part.has(span.x)]
        places += [k * sympy.log(u) for u in inner for k in (1, -1, 2, -2)]
    for point in dict.fromkeys(places):
        value = slope.xreplace({span.x: point})
        if not value.has(S.NaN, S.ComplexInfinity, sympy.I) and seems_zero(value, span.rest):
            if is_defined(point, span.rest):
                yield point

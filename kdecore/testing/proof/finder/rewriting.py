"""Plans that replace the expression by simpler ones, without differentiating it."""

from collections.abc import Iterator

import sympy
from sympy import Expr, S, Symbol, exp, sqrt

from kdecore.testing.proof.engines.polynomials import factored, factors
from kdecore.testing.proof.finder.forms import (
    INTEGRALS,
    canonical,
    is_algebraic,
    is_root,
    logarithms_of,
    terms_of,
    tidy,
)
from kdecore.testing.proof.finder.plans import Plan, after_dividing
from kdecore.testing.proof.finder.regions import sign_of
from kdecore.testing.proof.finder.sampling import seeming_sign, seems_true, seems_zero
from kdecore.testing.proof.finder.variables import fresh_names
from kdecore.testing.proof.functions import log, magnitude
from kdecore.testing.proof.goals import Condition, Goal

_HIGHEST_POWER = 12
_ABOVE_THE_LOGARITHM = (
    lambda u: u - 1,
    lambda u: (u - 1) * (u + 5) / (2 * (2 * u + 1)),
    lambda u: 2 * (sqrt(u) - 1),
)
"""Each touches it at 1."""


def products(goal: Goal) -> Iterator[Plan]:
    """A factor that changes sign splits the region. The others are shown one at a time."""
    number, parts = factors(canonical(*goal))
    odd = [f for f, k in parts if k % 2 and not sign_of(f, goal.region, ">=")]
    if changing := [f for f in odd if not seeming_sign(f, goal.region)]:
        yield Plan(0.5, "cases", (min(changing, key=sympy.count_ops),))
    elif odd and len(parts) > 1:
        hardest = max(odd, key=sympy.count_ops)
        has_fewer_variables = hardest.free_symbols < goal.expr.free_symbols
        if len(odd) > 1 or has_fewer_variables or is_algebraic(goal.expr):
            sign = seeming_sign(hardest, goal.region)
            rest = sympy.Mul(sign * number, *(f ** (k - (f == hardest)) for f, k in parts))
            yield Plan(0.2, "parts", ("product", tidy(rest, goal.region), sign * hardest))


def _is_exponential(factor: Expr) -> bool:
    return factor.func is exp or bool(factor.is_Pow and not factor.exp.is_Rational)


def comparisons(goal: Goal) -> Iterator[Plan]:
    """Leave a root or an exponential alone on one side, and take powers or logarithms."""
    terms = terms_of(canonical(*goal))
    cost = 1.2 if len(terms) == 2 else 2.5
    for key, coefficient in terms.items():
        parts = sympy.Mul.make_args(key)
        if all(map(is_root, parts)):
            power = sympy.lcm_list([S(part.exp.q) for part in parts])
        elif any(map(_is_exponential, parts)) and all(part.func not in INTEGRALS for part in parts):
            power = S.Zero
        else:
            continue
        alone = key * coefficient
        rest = tidy(goal.expr - alone, goal.region)
        sign = seeming_sign(coefficient, goal.region)
        if not seeming_sign(rest, goal.region) and is_algebraic(rest):
            yield Plan(cost + 0.5, "cases", (rest,))
        elif sign and seeming_sign(rest, goal.region) == -sign and power <= _HIGHEST_POWER:
            small, large = (-rest, alone) if sign > 0 else (-alone, rest)
            yield Plan(cost, "compare", (small, large, power))


def exponentials(goal: Goal) -> Iterator[Plan]:
    """Whole multiples of logarithms, and a polynomial, are the logarithm of a product."""
    terms = terms_of(canonical(*goal))
    logs = {key: c for key, c in terms.items() if key.func is log}
    if not logs or not all(c.is_Rational for c in logs.values()):
        return
    unit = sympy.gcd_list(list(logs.values()))
    rest = sympy.Add(*(key * c for key, c in terms.items() if key not in logs)) / unit
    if max(abs(c / unit) for c in logs.values()) <= _HIGHEST_POWER and is_algebraic(rest):
        small = sympy.Add(*(-key * c / unit for key, c in logs.items() if c < 0))
        large = sympy.Add(rest, *(key * c / unit for key, c in logs.items() if c > 0))
        plan = Plan(1 if not rest.free_symbols else 2.5, "compare", (small, large, S.NegativeOne))
        yield after_dividing(goal, unit, large - small, plan)


def _as_sum(cost: float, goal: Goal, pieces: list[tuple[Expr, Plan | None]]) -> Plan:
    """Take off pieces that are not negative, one at a time, each by its own plan if it has one."""
    (piece, plan), *others = pieces
    rest = Goal(tidy(goal.expr - piece, goal.region), goal.region)
    first = (Goal(piece, goal.region), plan) if plan else None
    second = (rest, _as_sum(cost, rest, others)) if others else None
    return Plan(cost, "parts", ("sum", piece, rest.expr), (first, second))


def spare_absolute_values(goal: Goal) -> Iterator[Plan]:
    """Where |u| helps, u, −u or 0 may do in its place. That spares a split into cases."""
    for key, coefficient in terms_of(canonical(*goal)).items():
        if key.func is magnitude and seems_true(Goal(coefficient, goal.region)):
            for bound in (key.args[0], -key.args[0], S.Zero):
                piece = coefficient * (key - bound)
                if seems_true(Goal(goal.expr - piece, goal.region)):
                    yield _as_sum(0, goal, [(piece, None)])


def spare_terms(goal: Goal) -> Iterator[Plan]:
    """Drop a term that only helps, or bound an exponential by its tangent."""
    terms = terms_of(canonical(*goal))
    name = next(fresh_names(goal))
    for key, coefficient in terms.items() if len(terms) > 1 else ():
        piece = key * coefficient
        if key == 1 or not seems_true(Goal(piece, goal.region)):
            continue
        if seems_true(Goal(goal.expr - piece, goal.region)):
            yield _as_sum(2, goal, [(piece, None)])
        elif all(map(_is_exponential, sympy.Mul.make_args(key))):
            exponent = tidy(log(key), goal.region)
            general = Goal(exp(name) - 1 - name, ())
            gap = _instance(goal, coefficient, general, name, exponent)
            if seems_true(Goal(goal.expr - gap[0], goal.region)):
                yield _as_sum(2.5, goal, [gap])


def _instance(goal: Goal, factor: Expr, general: Goal, x: Symbol, value: Expr) -> tuple[Expr, Plan]:
    """A multiple of a general inequality at one value, and its plan."""
    special = general.expr.xreplace({x: value})
    piece = Goal(factor * special, goal.region)
    plan = Plan(0, "instance", (general, (x, value)))
    return piece.expr, after_dividing(piece, factor, special, plan)


def tangents(goal: Goal) -> Iterator[Plan]:
    """Bound all the logarithms at once, as the proofs of Gibbs's and Jensen's inequalities do."""
    name = next(fresh_names(goal))
    for grouping in _groupings(goal):
        signs = {c: seeming_sign(c, goal.region) for c in grouping}
        if not grouping or not all(signs.values()):
            continue
        # Each term is written as −c log u, with c positive.
        terms = [(signs[c] * c, u ** -signs[c]) for c, u in grouping.items()]
        for bound in _ABOVE_THE_LOGARITHM:
            general = Goal(bound(name) - log(name), (Condition(name, ">"),))
            pieces = [_instance(goal, c, general, name, u) for c, u in terms]
            rest = goal.expr - sympy.Add(*(piece for piece, _ in pieces))
            if seems_true(Goal(rest, goal.region)):
                yield _as_sum(0.6 if len(pieces) > 2 else 1.5, goal, list(pieces))
                break


def _groupings(goal: Goal) -> Iterator[dict[Expr, Expr]]:
    """Ways to see the logarithms as terms c log u: by their coefficients, and as written."""
    by_coefficient = logarithms_of(terms_of(canonical(*goal)))
    as_written: dict[Expr, Expr] = {}
    for term in sympy.Add.make_args(goal.expr):
        logs = [
            part for part in sympy.Mul.make_args(term) if part.func is log and part.free_symbols
        ]
        if len(logs) == 1:
            coefficient = term / logs[0]
            as_written[coefficient] = as_written.get(coefficient, S.One) * logs[0].args[0]
    for groups in [by_coefficient] + [as_written] * (len(as_written) < len(by_coefficient)):
        yield groups
        yield from _shared_out(groups, goal)


def _shared_out(groups: dict[Expr, Expr], goal: Goal) -> Iterator[dict[Expr, Expr]]:
    """If the other coefficients add up to one term's, it can go inside their logarithms."""
    for whole, inside in groups.items() if len(groups) > 2 else ():
        others = {c: u for c, u in groups.items() if c != whole}
        signs = {c: seeming_sign(c, goal.region) for c in others}
        total = sympy.Add(*(signs[c] * c for c in others))
        for side in (1, -1):
            if seems_zero(side * total - whole, goal.region):
                yield {c: factored(u * inside ** (side * signs[c])) for c, u in others.items()}

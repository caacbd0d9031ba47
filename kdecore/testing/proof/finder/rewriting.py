"""Plans that replace the expression by simpler ones, without differentiating it."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol, exp, sqrt

from kdecore.testing.proof.engines.polynomials import factored, factors
from kdecore.testing.proof.finder import costs
from kdecore.testing.proof.finder.forms import (
    INTEGRALS,
    canonical,
    is_algebraic,
    is_exponential,
    is_root,
    logarithms_of,
    terms_of,
    tidy,
)
from kdecore.testing.proof.finder.plans import Plan, Subplan, after_dividing, split
from kdecore.testing.proof.finder.regions import sign_of
from kdecore.testing.proof.finder.sampling import (
    changes_sign,
    seeming_sign,
    seems_nonnegative,
    seems_zero,
)
from kdecore.testing.proof.finder.variables import fresh_names
from kdecore.testing.proof.functions import log, magnitude
from kdecore.testing.proof.goals import BY_EXPONENTIALS, BY_LOGARITHMS, Condition, Goal

_HIGHEST_POWER = 12
_UPPER_BOUNDS_ON_LOG = (
    lambda u: u - 1,
    lambda u: (u - 1) * (u + 5) / (2 * (2 * u + 1)),
    lambda u: 2 * (sqrt(u) - 1),
)
"""Upper bounds on log u, each equal to it at u = 1. The first is the tangent there."""

Logarithms = dict[Expr, Expr]
"""A sum of terms c log u, as a map from each c to its u."""


class _Summand(NamedTuple):
    """A part of a sum that is not negative, with the plan that shows so if one is known."""

    expr: Expr
    plan: Plan | None = None


def _terms(goal: Goal) -> dict[Expr, Expr]:
    return terms_of(canonical(goal.expr, goal.region))


def products(goal: Goal) -> Iterator[Plan]:
    """Split by a factor that changes sign, or else prove the hardest factor by itself."""
    number, powers = factors(canonical(goal.expr, goal.region))
    odd_factors = [factor for factor, k in powers if k % 2 == 1]  # Only these affect the sign.
    undecided = [factor for factor in odd_factors if sign_of(factor, goal.region, ">=") == 0]
    changing = [factor for factor in undecided if changes_sign(factor, goal.region)]
    if changing:
        yield split(min(changing, key=sympy.count_ops), costs.SIGN_OF_A_FACTOR)
        return
    if not undecided or len(powers) == 1:
        return
    hardest = max(undecided, key=sympy.count_ops)
    has_fewer_variables = hardest.free_symbols < goal.expr.free_symbols
    if len(undecided) > 1 or has_fewer_variables or is_algebraic(goal.expr):
        sign = seeming_sign(hardest, goal.region)
        # The cofactor is the expression divided by sign × hardest.
        others = [factor ** (k - 1 if factor == hardest else k) for factor, k in powers]
        cofactor = tidy(sympy.Mul(sign * number, *others), goal.region)
        yield Plan(costs.PRODUCT, "parts", ("product", cofactor, sign * hardest))


def comparisons(goal: Goal) -> Iterator[Plan]:
    """Isolate a root or an exponential on one side, and take powers or logarithms of both."""
    terms = _terms(goal)
    cost = costs.COMPARISON_OF_TWO_TERMS if len(terms) == 2 else costs.COMPARISON_OF_MANY_TERMS
    for kernel, coefficient in terms.items():
        power = _power_that_removes(kernel)
        if power is None:
            continue
        isolated = kernel * coefficient
        rest = tidy(goal.expr - isolated, goal.region)
        sign = seeming_sign(coefficient, goal.region)
        sign_of_rest = seeming_sign(rest, goal.region)
        if sign_of_rest == 0 and is_algebraic(rest):
            yield split(rest, cost + costs.SPLIT_BEFORE_COMPARISON)
        elif sign * sign_of_rest < 0 and power <= _HIGHEST_POWER:
            small = -rest if sign > 0 else -isolated
            large = isolated if sign > 0 else rest
            yield Plan(cost, "compare", (small, large, power))


def _power_that_removes(kernel: Expr) -> Expr | None:
    """The `power` with which the rule "compare" removes the kernel's roots or exponentials."""
    parts = sympy.Mul.make_args(kernel)
    if all(map(is_root, parts)):
        return sympy.lcm_list([S(part.exp.q) for part in parts])
    if any(map(is_exponential, parts)) and not any(part.func in INTEGRALS for part in parts):
        return BY_LOGARITHMS
    return None


def exponentials(goal: Goal) -> Iterator[Plan]:
    """If the logarithms have rational coefficients, remove them by exponentiating both sides."""
    terms = _terms(goal)
    logs = {kernel: c for kernel, c in terms.items() if kernel.func is log}
    if not logs or not all(c.is_Rational for c in logs.values()):
        return
    unit = sympy.gcd_list(list(logs.values()))
    other_terms = [kernel * c for kernel, c in terms.items() if kernel not in logs]
    rest = sympy.Add(*other_terms) / unit
    highest_multiple = max(abs(c / unit) for c in logs.values())
    if highest_multiple > _HIGHEST_POWER or not is_algebraic(rest):
        return
    subtracted_logs = [-kernel * c / unit for kernel, c in logs.items() if c < 0]
    added_logs = [kernel * c / unit for kernel, c in logs.items() if c > 0]
    small = sympy.Add(*subtracted_logs)
    large = sympy.Add(rest, *added_logs)
    is_mixed = bool(rest.free_symbols)
    cost = costs.EXPONENTIAL_OF_A_MIXED_SUM if is_mixed else costs.EXPONENTIAL_OF_LOGARITHMS
    plan = Plan(cost, "compare", (small, large, BY_EXPONENTIALS))
    yield after_dividing(goal, unit, large - small, plan)


def _subtracting(summands: list[_Summand], goal: Goal, cost: float) -> Plan:
    """The plan that subtracts the summands one at a time, and leaves the rest to the search."""
    first, *others = summands
    rest = Goal(tidy(goal.expr - first.expr, goal.region), goal.region)
    for_first = Subplan(Goal(first.expr, goal.region), first.plan) if first.plan else None
    for_rest = Subplan(rest, _subtracting(others, rest, cost)) if others else None
    return Plan(cost, "parts", ("sum", first.expr, rest.expr), subplans=(for_first, for_rest))


def _seems_true_without(summand: Expr, goal: Goal) -> bool:
    return seems_nonnegative(goal.expr - summand, goal.region)


def bounded_absolute_values(goal: Goal) -> Iterator[Plan]:
    """Bound a term +|u| from below by u, −u or 0, which saves a split into cases."""
    for kernel, coefficient in _terms(goal).items():
        if kernel.func is not magnitude or not seems_nonnegative(coefficient, goal.region):
            continue
        u = kernel.args[0]
        for bound in (u, -u, S.Zero):
            excess = coefficient * (kernel - bound)
            if _seems_true_without(excess, goal):
                yield _subtracting([_Summand(excess)], goal, costs.FREE)


def dropped_terms(goal: Goal) -> Iterator[Plan]:
    """Drop a term that is not negative, or bound an exponential by its tangent at 0."""
    terms = _terms(goal)
    if len(terms) == 1:
        return
    name = next(fresh_names(goal))
    for kernel, coefficient in terms.items():
        term = kernel * coefficient
        if kernel == 1 or not seems_nonnegative(term, goal.region):
            continue
        if _seems_true_without(term, goal):
            yield _subtracting([_Summand(term)], goal, costs.DROPPED_TERM)
        elif all(map(is_exponential, sympy.Mul.make_args(kernel))):
            exponent = tidy(log(kernel), goal.region)
            lemma = Goal(exp(name) - 1 - name, region=())
            excess = _multiple_of_lemma(goal, coefficient, lemma, name, exponent)
            if _seems_true_without(excess.expr, goal):
                yield _subtracting([excess], goal, costs.TANGENT_OF_AN_EXPONENTIAL)


def _multiple_of_lemma(goal: Goal, factor: Expr, lemma: Goal, x: Symbol, value: Expr) -> _Summand:
    """The lemma's expression at x = value, times the factor."""
    instance = lemma.expr.xreplace({x: value})
    multiple = Goal(factor * instance, goal.region)
    plan = Plan(costs.FREE, "instance", (lemma, (x, value)))
    return _Summand(multiple.expr, after_dividing(multiple, factor, instance, plan))


def tangents(goal: Goal) -> Iterator[Plan]:
    """Bound all the logarithms at once, as the proofs of Gibbs's and Jensen's inequalities do."""
    name = next(fresh_names(goal))
    for logarithms in _groupings(goal):
        signs = {c: seeming_sign(c, goal.region) for c in logarithms}
        if not logarithms or 0 in signs.values():
            continue
        # Each term is rewritten as −c log u, with c positive.
        terms = [(signs[c] * c, u ** -signs[c]) for c, u in logarithms.items()]
        cost = costs.MANY_TANGENTS if len(terms) > 2 else costs.FEW_TANGENTS
        for bound in _UPPER_BOUNDS_ON_LOG:
            lemma = Goal(bound(name) - log(name), (Condition(name, ">"),))
            excesses = [_multiple_of_lemma(goal, c, lemma, name, u) for c, u in terms]
            total = sympy.Add(*(excess.expr for excess in excesses))
            if _seems_true_without(total, goal):
                yield _subtracting(excesses, goal, cost)
                break


def _groupings(goal: Goal) -> Iterator[Logarithms]:
    """Yield ways to write the goal's logarithms as terms c log u."""
    by_coefficient = logarithms_of(_terms(goal))
    as_written = _logarithms_as_written(goal.expr)
    groupings = [by_coefficient]
    if len(as_written) < len(by_coefficient):
        groupings.append(as_written)
    for logarithms in groupings:
        yield logarithms
        if len(logarithms) > 2:
            yield from _with_one_term_absorbed(logarithms, goal)


def _logarithms_as_written(expr: Expr) -> Logarithms:
    logarithms: Logarithms = {}
    for term in sympy.Add.make_args(expr):
        parts = sympy.Mul.make_args(term)
        logs = [part for part in parts if part.func is log and part.free_symbols]
        if len(logs) == 1:
            coefficient = term / logs[0]
            argument = logs[0].args[0]
            logarithms[coefficient] = logarithms.get(coefficient, S.One) * argument
    return logarithms


def _with_one_term_absorbed(logarithms: Logarithms, goal: Goal) -> Iterator[Logarithms]:
    """Where one coefficient is the sum of the others, move its term into their logarithms.

    For example, a log u + b log v − (a + b) log w becomes a log(u/w) + b log(v/w).
    """
    for coefficient, w in logarithms.items():
        others = {c: u for c, u in logarithms.items() if c != coefficient}
        signs = {c: seeming_sign(c, goal.region) for c in others}
        total = sympy.Add(*(signs[c] * c for c in others))
        for sign in (1, -1):
            if seems_zero(sign * total - coefficient, goal.region):
                yield {c: factored(u * w ** (sign * signs[c])) for c, u in others.items()}

"""Regions in plain form, and the range of one variable in a region."""

from functools import lru_cache
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

from kdecore.testing.proof.checker.identities import standard
from kdecore.testing.proof.checker.solver import follows
from kdecore.testing.proof.engines.polynomials import expanded, factored, factors
from kdecore.testing.proof.functions import log
from kdecore.testing.proof.goals import Condition, Region


class Range(NamedTuple):
    """The lower and upper bounds on a variable, and whether no other condition holds it."""

    lows: tuple[Expr, ...]
    highs: tuple[Expr, ...]
    is_exact: bool


def variables_of(*exprs: Expr) -> list[Symbol]:
    return sorted(
        {x for expr in exprs for x in expr.free_symbols},
        key=lambda x: (x.name.rstrip("0123456789"), len(x.name), x.name),
    )


@lru_cache(maxsize=20_000)
def variables_in(region: Region) -> list[Symbol]:
    return variables_of(*(expr for c in region for expr in (c.expr, c.unless)))


def is_empty(region: Region) -> bool:
    return follows(Condition(S.Zero, ">"), region)


def sign_of(expr: Expr, region: Region, relation: str = ">") -> int:
    """1 or -1 if algebra shows that sign everywhere, and otherwise 0."""
    if expr.is_Rational:
        return int(sympy.sign(expr))
    return next((s for s in (1, -1) if follows(Condition(s * expr, relation), region)), 0)


def as_line(expr: Expr, x: Symbol) -> tuple[Expr, Expr] | None:
    """The slope and the zero, if it is linear in x."""
    if not expr.has(x) or not expr.is_polynomial(x):
        return None
    slope = expanded(expr.diff(x))
    if slope.has(x) or slope == 0:
        return None
    zero = -expr.xreplace({x: S.Zero}) / slope
    return slope, expanded(zero) if not slope.free_symbols else factored(zero)


@lru_cache(maxsize=20_000)
def range_of(x: Symbol, region: Region) -> Range:
    lows: list[Expr] = []
    highs: list[Expr] = []
    is_exact = True
    for c in region:
        if not (c.expr.has(x) or c.unless.has(x)) or c.relation == "whole":
            continue
        line = as_line(c.expr, x) if c.relation in (">", ">=") and c.unless == 1 else None
        sign = sign_of(line[0], region) if line else 0
        if line and sign:
            (lows if sign > 0 else highs).append(line[1])
        is_exact &= bool(sign)
    return Range(tuple(lows), tuple(highs), is_exact)


def projected(region: Region, x: Symbol) -> Region:
    """Conditions on the other variables that hold in the region (Fourier and Motzkin)."""
    lows, highs, _ = range_of(x, region)
    rest = [c for c in region if not (c.expr.has(x) or c.unless.has(x))]
    for gap in (expanded(high - low) for low in lows for high in highs):
        if gap.free_symbols:
            rest.append(Condition(gap, ">" if follows(Condition(gap, ">"), region) else ">="))
    return tuple(dict.fromkeys(rest))


def _without_functions(expr: Expr, region: Region) -> Expr:
    """One with the same sign: p − q for log p − log q or √p − √q, and x − log c for e^x − c."""
    terms = [term.as_coeff_Mul() for term in sympy.Add.make_args(expanded(expr))]
    if all(value.func is log for _, value in terms):
        unit = sympy.gcd_list([k for k, _ in terms])
        if all(abs(k / unit) < 9 for k, _ in terms):
            return sympy.Mul(*(value.args[0] ** (k / unit) for k, value in terms)) - 1
    positive = [k * value for k, value in terms if k > 0]
    if len(terms) != 2 or len(positive) != 1 or expr.is_rational_function():
        return expr
    first, second = positive[0], expanded(positive[0] - expr)
    if not sign_of(first, region, ">=") == sign_of(second, region, ">=") == 1:
        return expr
    options = [first**2 - second**2]
    if sign_of(first * second, region):
        options.append(standard(log(first / second), region))
    return next((option for option in options if option.is_rational_function()), expr)


def plain_condition(condition: Condition, known: Region) -> Condition:
    """Without the factors whose signs are known."""
    if condition.unless != 1 and sign_of(condition.unless**2, known):
        condition = Condition(condition.expr, condition.relation)
    if condition.relation == "whole" or condition.unless != 1:
        return condition
    expr = standard(condition.expr, known)
    for _ in range(2):
        number, parts = factors(expr)
        expr = sympy.sign(number)
        for factor, k in parts:
            base = sign_of(factor, known) or _without_functions(factor, known)
            expr *= base ** (2 - k % 2)
    return Condition(expanded(expr) if expr.is_polynomial() else expr, condition.relation)


@lru_cache(maxsize=20_000)
def plain(region: Region) -> Region:
    """The same region, or a wider one, with no condition that the others imply."""
    conditions: Region = ()
    for condition in sorted(region, key=lambda c: (c.unless != 1, sympy.count_ops(c.expr))):
        simple = plain_condition(condition, conditions)
        if simple.relation == ">=" and follows(simple._replace(relation=">"), region):
            simple = simple._replace(relation=">")
        if simple.expr.free_symbols and simple not in conditions:
            conditions += (simple,)
    for condition in conditions[::-1]:
        others = tuple(c for c in conditions if c != condition)
        # Other conditions may need a polynomial one, to be defined.
        usable = tuple(c for c in others if c.is_polynomial or not condition.is_polynomial)
        if follows(condition, usable):
            conditions = others
    return tuple(sorted(conditions, key=lambda c: (sympy.default_sort_key(c.expr), c.relation)))

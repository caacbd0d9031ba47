"""Simplifying a region's conditions, and finding the range of one variable in a region."""

from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import sympy
from sympy import Expr, S, Symbol

from kdecore.testing.proof.checker.identities import standard
from kdecore.testing.proof.checker.solver import follows
from kdecore.testing.proof.engines.polynomials import expanded, factored, factors
from kdecore.testing.proof.functions import log
from kdecore.testing.proof.goals import FALSE, Condition, Region

_HIGHEST_MULTIPLE_OF_A_LOGARITHM = 8


class Range(NamedTuple):
    """The lower and upper bounds on a variable, in terms of the other variables."""

    lows: tuple[Expr, ...]
    highs: tuple[Expr, ...]
    is_exact: bool
    """Whether these bounds are the only conditions on the variable, besides being whole."""


class Line(NamedTuple):
    """The linear function slope × (x − zero)."""

    slope: Expr
    zero: Expr


def variables_of(*exprs: Expr) -> list[Symbol]:
    """Return the variables of the expressions, in order of name."""
    variables = {x for expr in exprs for x in expr.free_symbols}
    return sorted(variables, key=_natural_order)


def _natural_order(x: Symbol) -> tuple[str, int, str]:
    """A key that sorts x_2 before x_10."""
    stem = x.name.rstrip("0123456789")
    return stem, len(x.name), x.name


@lru_cache(maxsize=20_000)
def variables_in(region: Region) -> list[Symbol]:
    exprs = [condition.expr for condition in region]
    waivers = [condition.unless for condition in region]
    return variables_of(*exprs, *waivers)


def is_empty(region: Region) -> bool:
    return follows(FALSE, region)


def sign_of(expr: Expr, region: Region, relation: str = ">") -> int:
    """Return 1 or -1 if Z3 shows that the expression has that sign everywhere, and otherwise 0."""
    if expr.is_Rational:
        return int(sympy.sign(expr))
    for sign in (1, -1):
        if follows(Condition(sign * expr, relation), region):
            return sign
    return 0


def as_line(expr: Expr, x: Symbol) -> Line | None:
    """Return the expression as a linear function of x, or None if it is not one."""
    if not expr.has(x) or not expr.is_polynomial(x):
        return None
    slope = expanded(expr.diff(x))
    if slope.has(x) or slope == 0:
        return None
    zero = -expr.xreplace({x: S.Zero}) / slope
    return Line(slope, factored(zero) if slope.free_symbols else expanded(zero))


@lru_cache(maxsize=20_000)
def range_of(x: Symbol, region: Region) -> Range:
    lows: list[Expr] = []
    highs: list[Expr] = []
    is_exact = True
    for condition in region:
        if not condition.has(x) or condition.relation == "whole":
            continue
        line = as_line(condition.expr, x) if condition.is_inequality else None
        if line is None:
            is_exact = False
            continue
        direction = sign_of(line.slope, region)
        if direction > 0:
            lows.append(line.zero)
        elif direction < 0:
            highs.append(line.zero)
        else:
            is_exact = False
    return Range(tuple(lows), tuple(highs), is_exact)


def projected(region: Region, x: Symbol) -> Region:
    """Eliminate x by Fourier and Motzkin's method: each lower bound is below each upper bound."""
    lows, highs, _ = range_of(x, region)
    conditions = [condition for condition in region if not condition.has(x)]
    for low, high in product(lows, highs):
        gap = expanded(high - low)
        if gap.free_symbols:
            is_strict = follows(Condition(gap, ">"), region)
            conditions.append(Condition(gap, ">" if is_strict else ">="))
    return tuple(dict.fromkeys(conditions))


def _without_functions(expr: Expr, region: Region) -> Expr:
    """Return an expression with the same sign, and without functions if possible.

    For example, log p − log q and √p − √q have the sign of p − q, and e^x − c that of x − log c.
    """
    terms = [term.as_coeff_Mul() for term in sympy.Add.make_args(expanded(expr))]
    if all(value.func is log for _, value in terms):
        unit = sympy.gcd_list([k for k, _ in terms])
        if all(abs(k / unit) <= _HIGHEST_MULTIPLE_OF_A_LOGARITHM for k, _ in terms):
            # Σ k log u has the sign of Π u^k − 1.
            powers = [logarithm.args[0] ** (k / unit) for k, logarithm in terms]
            return sympy.Mul(*powers) - 1
    # A difference a − b with a, b ≥ 0 has the sign of a² − b², and of log(a/b).
    added = [k * value for k, value in terms if k > 0]
    is_difference = len(terms) == 2 and len(added) == 1
    if not is_difference or expr.is_rational_function():
        return expr
    first = added[0]
    second = expanded(first - expr)
    if sign_of(first, region, ">=") != 1 or sign_of(second, region, ">=") != 1:
        return expr
    options = [first**2 - second**2]
    if sign_of(first * second, region):
        options.append(standard(log(first / second), region))
    for option in options:
        if option.is_rational_function():
            return option
    return expr


def plain_condition(condition: Condition, known: Region) -> Condition:
    """Simplify a condition, by dropping the factors whose signs follow from `known`."""
    if condition.has_waiver and sign_of(condition.unless**2, known):
        condition = Condition(condition.expr, condition.relation)  # The waiver never applies.
    if condition.relation == "whole" or condition.has_waiver:
        return condition
    expr = standard(condition.expr, known)
    for _ in range(2):  # Removing functions can expose further factors.
        expr = _with_the_same_sign(expr, known)
    if expr.is_polynomial():
        expr = expanded(expr)
    return Condition(expr, condition.relation)


def _with_the_same_sign(expr: Expr, known: Region) -> Expr:
    """Replace each factor by its sign if known, and reduce odd exponents to 1 and even to 2."""
    number, powers = factors(expr)
    result = sympy.sign(number)
    for factor, exponent in powers:
        sign = sign_of(factor, known)
        base = sign if sign else _without_functions(factor, known)
        is_odd = exponent % 2 == 1
        result *= base if is_odd else base**2
    return result


@lru_cache(maxsize=20_000)
def plain(region: Region) -> Region:
    """Return the same region or a wider one, with simple conditions and none that is redundant."""
    conditions: Region = ()
    for condition in sorted(region, key=_simplest_first):
        simple = plain_condition(condition, conditions)
        strict = simple._replace(relation=">")
        if simple.relation == ">=" and follows(strict, region):
            simple = strict
        if simple.expr.free_symbols and simple not in conditions:
            conditions += (simple,)
    needed = _without_redundant(conditions)
    return tuple(sorted(needed, key=_fixed_order))


def _fixed_order(condition: Condition) -> tuple[Any, str]:
    """A sort key that makes equal sets of conditions into equal regions."""
    return sympy.default_sort_key(condition.expr), condition.relation


def _simplest_first(condition: Condition) -> tuple[bool, int]:
    return condition.has_waiver, sympy.count_ops(condition.expr)


def _without_redundant(region: Region) -> Region:
    kept = region
    for condition in reversed(region):
        others = tuple(other for other in kept if other != condition)
        usable = others
        if condition.is_polynomial:
            # A condition with functions may be defined only thanks to this one.
            usable = tuple(other for other in others if other.is_polynomial)
        if follows(condition, usable):
            kept = others
    return kept

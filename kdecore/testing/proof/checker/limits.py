"""Limits, by continuity and l'Hôpital's rule.

The rule needs a derivative that keeps its sign near the end. Every function here has one, since
a sine or cosine of something unbounded has no limit, and is refused before the rule is tried.
"""

from contextlib import suppress

import sympy
from sympy import Expr, S, Symbol, atan, erfc, exp, log, loggamma, oo, pi, polygamma

from kdecore.testing.proof.checker.identities import domain, holds, standard
from kdecore.testing.proof.checker.polynomials import expanded, factored
from kdecore.testing.proof.goals import Condition, Invalid, Region, Span, require

_T = sympy.Dummy("t")
_DEPTH = 5


def limit(expr: Expr, span: Span, side: int) -> Expr:
    """At the low end (side 1) or the high end (side -1) of a span on which it is smooth."""
    end = span.low if side == 1 else span.high
    move = {span.x: -side / _T if end in (oo, -oo) else end + side * _T}
    near = (*(c.at(move) for c in span.region), Condition(_T, ">"), Condition(1 - 99 * _T, ">"))
    terms = [_without_gamma(term, near) for term in sympy.Add.make_args(expr.xreplace(move))]
    return _limit(standard(sympy.Add(*terms), near), near, _DEPTH)


def _without_gamma(term: Expr, near: Region) -> Expr:
    """Stirling's formula, for log Γ(u) and its derivatives. Its error tends to 0 as u → ∞."""
    factor, function = term.as_independent(_T, as_Add=False)
    if function.func not in (loggamma, polygamma) or _limit(function.args[-1], near, _DEPTH) != oo:
        return term
    u, order = Symbol("u"), function.args[0] + 1 if function.func is polygamma else 0
    stirling = (u - S.Half) * log(u) - u + log(2 * pi) / 2
    return factor * sympy.diff(stirling, u, order).subs(u, function.args[-1])


def _sign(expr: Expr, near: Region) -> int:
    signs = [sign for sign in (1, -1) if holds(Condition(sign * expr, ">"), near)]
    require(signs, "a sign is not known")
    return signs[0]


def _limit(expr: Expr, near: Region, depth: int) -> Expr:
    """As t falls to 0. It is ±∞, or a real number for all values of the other variables."""
    if not expr.has(_T) or expr == _T:
        return expr.subs(_T, 0)
    if expr.is_Pow and not expr.exp.is_Rational:
        return exp(_limit(standard(expr.exp * log(expr.base), near), near, depth))
    values = [_limit(argument, near, depth) for argument in expr.args]
    values = [v if v in (oo, -oo) or expanded(standard(v, near)) != 0 else S.Zero for v in values]
    large = [i for i, value in enumerate(values) if value in (oo, -oo)]
    if expr.is_Add and large:
        if oo not in values or -oo not in values:
            return values[large[0]]
        if depth and (product := factored(expr)) != expr:
            with suppress(Invalid):
                return _limit(product, near, depth - 1)
        first = expr.args[large[0]]
        return _quotient(expanded(expr / first), 1 / first, near, depth)
    if expr.is_Mul and large:
        if 0 in values:
            small = sympy.Mul(*(part for part, v in zip(expr.args, values, strict=True) if v == 0))
            with suppress(Invalid):
                return _quotient(small, small / expr, near, depth)
            return _quotient(expr / small, 1 / small, near, depth)
        return sympy.Mul(*(v if v in (oo, -oo) else _sign(v, near) for v in values))
    if expr.is_Pow and values[0] == 0 and expr.exp < 0:
        return oo * S(_sign(expr.base, near)) ** expr.exp
    if expr.func is log and values[0] == 0:
        return -oo
    if large:
        require(expr.is_Pow or expr.func in (exp, log, erfc, atan), "there may be no limit")
        return expr.func(*values)
    if expr.is_Pow and values[0] == 0:
        return S.Zero
    # The function is continuous at these arguments if they lie in its domain.
    slots = {sympy.Dummy(): value for value in values}
    shape = expr.func(*(a if a.is_Rational else s for a, s in zip(expr.args, slots, strict=True)))
    require(all(holds(c.at(slots), near) for c in domain(shape, True)), "there may be no limit")
    return expr.func(*values)


def _quotient(top: Expr, bottom: Expr, near: Region, depth: int) -> Expr:
    """The limit of top/bottom, where bottom tends to 0 or ±∞."""
    require(depth > 0, "l'Hôpital's rule does not end")
    above, below = _limit(top, near, depth - 1), _limit(bottom, near, depth - 1)
    if below == 0 and above != 0:
        return oo * (above if above in (oo, -oo) else _sign(above, near)) * _sign(bottom, near)
    require(below in (0, oo, -oo) and bottom.has(_T), "l'Hôpital's rule does not apply")
    return _limit(factored(standard(top.diff(_T) / bottom.diff(_T), near)), near, depth - 1)

"""Limits, by continuity and l'Hôpital's rule.

That rule needs a derivative that keeps its sign near the end. Every function here has one, as a
sine or cosine of something unbounded has no limit, and is refused before the rule is tried.
"""

from contextlib import suppress

from sympy import (
    Add,
    Dummy,
    Expr,
    Mul,
    S,
    atan,
    diff,
    erfc,
    exp,
    log,
    loggamma,
    oo,
    ordered,
    pi,
    polygamma,
)

from kdecore.testing.proof.checker.identities import domain, holds, standard
from kdecore.testing.proof.checker.polynomials import expanded, factored
from kdecore.testing.proof.goals import Condition, Invalid, Span, require

_T = Dummy("t")


class Limit:
    """At the low end (side 1) or the high end (side -1) of a span, where t falls to 0."""

    def __init__(self, span: Span, side: int) -> None:
        end = span.low if side == 1 else span.high
        self._move = {span.x: -side / _T if end in (oo, -oo) else end + side * _T}
        small = Condition(_T, ">"), Condition(1 - 99 * _T, ">")
        self._near = (*(c.at(self._move) for c in span.region), *small)
        self._tries = 40

    def of(self, expr: Expr) -> Expr:
        """The expression is smooth on the span."""
        terms = map(self._by_stirling, Add.make_args(expr.xreplace(self._move)))
        return self._limit(standard(Add(*terms), self._near).replace(log, self._logarithm), 5)

    def _by_stirling(self, term: Expr) -> Expr:
        """For a multiple of log Γ(u) or of a derivative. The error tends to 0 as u → ∞."""
        factor, f = term.as_independent(_T, as_Add=False)
        if f.func not in (loggamma, polygamma) or self._limit(f.args[-1], 2) != oo:
            return term
        u, order = Dummy(), f.args[0] + 1 if f.func is polygamma else 0
        return factor * diff((u - S.Half) * log(u) - u + log(2 * pi) / 2, u, order).subs(
            u, f.args[-1]
        )

    def _logarithm(self, u: Expr) -> Expr:
        """With a large exponential taken out, so that it can cancel."""
        for large in (e for e in ordered(u.atoms(exp)) if u.is_Add and self._limit(e, 2) == oo):
            return large.args[0] + log(Add(*(term / large for term in u.args)))
        return log(u)

    def _sign(self, expr: Expr) -> Expr:
        signs = [S(sign) for sign in (1, -1) if holds(Condition(sign * expr, ">"), self._near)]
        require(signs, "a sign is not known")
        return signs[0]

    def _limit(self, expr: Expr, depth: int) -> Expr:
        """It is ±∞, or a real number for all values of the other variables."""
        if not expr.has(_T) or expr == _T:
            return expr.subs(_T, 0)
        if expr.is_Pow and not expr.exp.is_Rational:
            return exp(self._limit(standard(expr.exp * log(expr.base), self._near), depth))
        limits = [self._limit(argument, depth) for argument in expr.args]
        values = [
            v if v in (oo, -oo) or expanded(standard(v, self._near)) != 0 else S.Zero
            for v in limits
        ]
        large = [part for part, v in zip(expr.args, values, strict=True) if v in (oo, -oo)]
        small = Mul(*(part for part, v in zip(expr.args, values, strict=True) if v == 0))
        if expr.is_Add and oo in values and -oo in values:
            with suppress(Invalid):
                require(depth and factored(expr) != expr, "there is no common factor")
                return self._limit(factored(expr), depth - 1)
            return self._quotient(expanded(expr / large[0]), 1 / large[0], depth)
        if expr.is_Mul and large and 0 in values:
            with suppress(Invalid):
                return self._quotient(small, small / expr, depth)
            return self._quotient(expr / small, 1 / small, depth)
        if large and (expr.is_Add or expr.is_Mul):
            return expr.func(
                *(v if v in (oo, -oo) else self._sign(v) if expr.is_Mul else 0 for v in values)
            )
        if values[0] == 0 and (expr.is_Pow or expr.func is log):
            return (
                -oo
                if expr.func is log
                else S.Zero
                if expr.exp > 0
                else oo * self._sign(expr.base) ** expr.exp
            )
        if large:
            require(expr.is_Pow or expr.func in (exp, log, erfc, atan), "there may be no limit")
            return expr.func(*values)
        # The function is continuous at these arguments, if they lie in its domain.
        slots = {Dummy(): value for value in values}
        shape = expr.func(
            *(a if a.is_Rational else s for a, s in zip(expr.args, slots, strict=True))
        )
        require(all(holds(c.at(slots), self._near) for c in domain(shape, True)), "it may jump")
        return expr.func(*values)

    def _quotient(self, top: Expr, bottom: Expr, depth: int) -> Expr:
        self._tries -= 1
        require(depth > 0 and self._tries > 0, "l'Hôpital's rule does not end")
        above, below = self._limit(top, depth - 1), self._limit(bottom, depth - 1)
        if below == 0 and above != 0:
            return oo * (above if above in (oo, -oo) else self._sign(above)) * self._sign(bottom)
        require(below in (0, oo, -oo) and bottom.has(_T), "l'Hôpital's rule does not apply")
        return self._limit(
            factored(standard(top.diff(_T) / bottom.diff(_T), self._near)), depth - 1
        )

"""Limits, by continuity and l'Hôpital's rule.

That rule needs a derivative that keeps its sign near the end. Every function here has one, as a
sine or cosine of something unbounded has no limit, and is refused before the rule is tried.
"""

from contextlib import suppress

from sympy import Add, Dummy, Expr, Mul, S, exp, oo, pi

from kdecore.testing.proof.checker.identities import Z, domain, holds, like, standard
from kdecore.testing.proof.engines.polynomials import expanded, factored
from kdecore.testing.proof.functions import atan, derivative, erfc, log, loggamma, polygamma
from kdecore.testing.proof.goals import Condition, Invalid, Span, require

_T = Dummy("t")
_INFINITE = oo, -oo


class Limit:
    """At the low end (side 1) or the high end (side -1) of a span, where t falls to 0."""

    def __init__(self, span: Span, side: int) -> None:
        end = span.low if side == 1 else span.high
        self._move = {span.x: -side / _T if end in _INFINITE else end + side * _T}
        small = Condition(_T, ">"), Condition(1 - 99 * _T, ">")
        self._near = (*(c.at(self._move) for c in span.region), *small)
        self._tries = 24

    def of(self, expr: Expr) -> Expr:
        """The expression is smooth on the span."""
        terms = map(self._by_stirling, Add.make_args(expr.xreplace(self._move)))
        return self._limit(standard(Add(*terms), self._near).replace(log, self._logarithm), 9)

    def _by_stirling(self, term: Expr) -> Expr:
        """For a multiple of log Γ(u) or of a derivative. The error tends to 0 as u → ∞."""
        factor, f = term.as_independent(_T, as_Add=False)
        if f.func not in (loggamma, polygamma) or self._limit(f.args[-1], 2) != oo:
            return term
        return factor * like(f, (Z - S.Half) * log(Z) - Z + log(2 * pi) / 2, f.args[-1])

    def _logarithm(self, u: Expr) -> Expr:
        """With a large exponential taken out, so that it can cancel."""
        large = [e for e in sorted(u.atoms(exp), key=str) if u.is_Add and self._limit(e, 2) == oo]
        return large[0].exp + log(Add(*(term / large[0] for term in u.args))) if large else log(u)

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
        values = [self._limit(argument, depth) for argument in expr.args]
        values = [S.Zero if expanded(standard(v, self._near)) == 0 else v for v in values]
        if oo in values or -oo in values:
            return self._beside_infinity(expr, values, depth)
        if values[0] == 0 and expr.is_Pow:
            return S.Zero if expr.exp > 0 else oo * self._sign(expr.base) ** expr.exp
        if values[0] == 0 and expr.func is log:
            return -oo
        slots = {Dummy(): value for value in values}
        shape = [a if a.is_Rational else slot for a, slot in zip(expr.args, slots, strict=True)]
        needs = domain(expr.func(*shape), smooth=True)
        require(all(holds(c.at(slots), self._near) for c in needs), "a function may jump")
        return expr.func(*values)

    def _beside_infinity(self, expr: Expr, values: list[Expr], depth: int) -> Expr:
        if expr.is_Add and oo in values and -oo in values:
            with suppress(Invalid):
                require(depth and factored(expr) != expr, "there is no common factor")
                return self._limit(factored(expr), depth - 1)
            large = expr.args[values.index(oo)]
            return self._quotient(expanded(expr / large), 1 / large, depth)
        if expr.is_Add:
            return oo if oo in values else -oo
        if expr.is_Mul and 0 in values:
            small = Mul(*(part for part, v in zip(expr.args, values, strict=True) if v == 0))
            forms = [(small, small / expr), (expr / small, 1 / small)]
            if (expr / small).has(log) or any(part.func is exp for part in Mul.make_args(small)):
                forms.reverse()  # Differentiating wears down a logarithm, and not an exponential.
            with suppress(Invalid):
                return self._quotient(*forms[0], depth)
            return self._quotient(*forms[1], depth)
        if expr.is_Mul:
            return Mul(*(v if v in _INFINITE else self._sign(v) for v in values))
        require(expr.is_Pow or expr.func in (exp, log, erfc, atan), "there may be no limit")
        return expr.func(*values)

    def _quotient(self, top: Expr, bottom: Expr, depth: int) -> Expr:
        self._tries -= 1
        require(depth and self._tries > 0 and top.count_ops() < 60, "l'Hôpital's rule does not end")
        above, below = self._limit(top, depth - 1), self._limit(bottom, depth - 1)
        if below == 0 and above != 0:
            return oo * (above if above in _INFINITE else self._sign(above)) * self._sign(bottom)
        require(below in (0, oo, -oo) and bottom.has(_T), "l'Hôpital's rule does not apply")
        ratio = standard(derivative(top, _T) / derivative(bottom, _T), self._near)
        return self._limit(factored(ratio), depth - 1)

"""Limits, by continuity and l'Hôpital's rule.

That rule needs a derivative that keeps its sign near the end. Of our functions, only a sine or
cosine with an unbounded argument changes sign for ever, so such a limit is refused beforehand.
"""

from contextlib import suppress

from sympy import Add, Dummy, Expr, Mul, S, exp, oo, pi

from kdecore.testing.proof.checker.identities import Z, adapted_to, domain, holds, standard
from kdecore.testing.proof.engines.polynomials import expanded, factored
from kdecore.testing.proof.functions import atan, derivative, erfc, log, loggamma, polygamma
from kdecore.testing.proof.goals import Condition, Invalid, Span, require

_T = Dummy("t")
_INFINITE = oo, -oo
_MOST_OPERATIONS = 60
_STIRLING = (Z - S.Half) * log(Z) - Z + log(2 * pi) / 2  # Its error from log Γ(Z) tends to 0.


class Limit:
    """Limits at the low end (side 1) or the high end (side -1) of a span, taken as t falls to 0."""

    def __init__(self, span: Span, side: int) -> None:
        end = span.low if side == 1 else span.high
        x_of_t = -side / _T if end in _INFINITE else end + side * _T  # x = ∓1/t, or x = end ± t
        self._in_terms_of_t = {span.x: x_of_t}
        small = Condition(_T, ">"), Condition(1 - 99 * _T, ">")  # 0 < t < 1/99; any bound is sound
        self._near = (*(c.at(self._in_terms_of_t) for c in span.region), *small)
        self._lhopital_uses_left = 24

    def of(self, expr: Expr) -> Expr:
        """Return the limit of an expression that is smooth on the span."""
        terms = Add.make_args(expr.xreplace(self._in_terms_of_t))
        simplified = standard(Add(*map(self._by_stirling, terms)), self._near)
        return self._limit(simplified.replace(log, self._logarithm), depth=9)

    def _by_stirling(self, term: Expr) -> Expr:
        """In c × log Γ(u) or c × polygamma(k, u), use Stirling's formula if u → ∞."""
        factor, f = term.as_independent(_T, as_Add=False)
        if f.func in (loggamma, polygamma) and self._limit(f.args[-1], depth=2) == oo:
            return factor * adapted_to(f, _STIRLING, f.args[-1])  # Differentiated, for a polygamma.
        return term

    def _logarithm(self, u: Expr) -> Expr:
        """Return log u, as y + log(u / exp y) if u is a sum with an exp y that tends to ∞."""
        exponentials = sorted(u.atoms(exp), key=str) if u.is_Add else []
        large = [each for each in exponentials if self._limit(each, depth=2) == oo]
        if not large:
            return log(u)
        return large[0].args[0] + log(Add(*(term / large[0] for term in u.args)))

    def _sign(self, expr: Expr) -> Expr:
        signs = [S(sign) for sign in (1, -1) if holds(Condition(sign * expr, ">"), self._near)]
        require(signs, "a sign is not known")
        return signs[0]

    def _limit(self, expr: Expr, depth: int) -> Expr:
        """Return ±∞, or a limit that is real on all of `_near`. `depth` caps nested rewriting."""
        if not expr.has(_T) or expr == _T:
            return expr.subs(_T, 0)
        if expr.is_Pow and not expr.exp.is_Rational:
            return exp(self._limit(standard(expr.exp * log(expr.base), self._near), depth))
        values = [self._limit(argument, depth) for argument in expr.args]
        # Write each limit that simplifies to 0 as 0, so that the tests below recognise it.
        values = [S.Zero if expanded(standard(v, self._near)) == 0 else v for v in values]
        if oo in values or -oo in values:
            return self._with_infinite_argument(expr, values, depth)
        if values[0] == 0 and expr.is_Pow:  # A negative power has a pole, with the power's sign.
            return S.Zero if expr.exp > 0 else oo * self._sign(expr.base) ** expr.exp
        if values[0] == 0 and expr.func is log:
            return -oo
        # The outer function must be smooth at the limits. Placeholders stop SymPy from cancelling.
        slots = {Dummy(): value for value in values}  # `domain` must still see an exponent.
        arguments = [a if a.is_Rational else slot for a, slot in zip(expr.args, slots, strict=True)]
        needs = domain(expr.func(*arguments), smooth=True)
        require(all(holds(c.at(slots), self._near) for c in needs), "a function may jump")
        return expr.func(*values)

    def _with_infinite_argument(self, expr: Expr, values: list[Expr], depth: int) -> Expr:
        if expr.is_Add and oo in values and -oo in values:  # ∞ − ∞
            with suppress(Invalid):  # Try factoring first, and go on below if that fails.
                require(depth > 0 and factored(expr) != expr, "factoring cannot help")
                return self._limit(factored(expr), depth - 1)
            large = expr.args[values.index(oo)]  # Divide expr/1, above and below, by this term.
            return self._by_lhopital(expanded(expr / large), 1 / large, depth)
        if expr.is_Add:
            return oo if oo in values else -oo
        if expr.is_Mul and 0 in values:  # 0 × ∞ is small/(1/large), or large/(1/small).
            small = Mul(*(part for part, v in zip(expr.args, values, strict=True) if v == 0))
            forms = [(small, small / expr), (expr / small, 1 / small)]  # large is expr / small.
            if (expr / small).has(log) or any(part.func is exp for part in Mul.make_args(small)):
                forms.reverse()  # Differentiating removes a logarithm, but not an exponential.
            with suppress(Invalid):
                return self._by_lhopital(*forms[0], depth)
            return self._by_lhopital(*forms[1], depth)
        if expr.is_Mul:
            return Mul(*(v if v in _INFINITE else self._sign(v) for v in values))
        require(expr.is_Pow or expr.func in (exp, log, erfc, atan), "there may be no limit")
        return expr.func(*values)

    def _by_lhopital(self, top: Expr, bottom: Expr, depth: int) -> Expr:
        self._lhopital_uses_left -= 1
        may_go_on = depth and self._lhopital_uses_left > 0 and top.count_ops() < _MOST_OPERATIONS
        require(may_go_on, "l'Hôpital's rule does not end")
        above = self._limit(top, depth - 1)
        below = self._limit(bottom, depth - 1)
        if below == 0 and above != 0:
            signed_top = above if above in _INFINITE else self._sign(above)
            return oo * signed_top * self._sign(bottom)
        require(below in (0, oo, -oo) and bottom.has(_T), "l'Hôpital's rule does not apply")
        ratio = standard(derivative(top, _T) / derivative(bottom, _T), self._near)
        return self._limit(factored(ratio), depth - 1)

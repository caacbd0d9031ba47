"""The functions of a proof, besides exp and powers.

SymPy's versions guess the sign of a constant from a few bits, and so conclude that
log Γ(1.000001) is 0. The versions here are never evaluated numerically by SymPy. They have only
derivatives (`fdiff`) and a few exact values (`eval`, which returns None for any other argument).
"""

import sympy
from sympy import Expr, S, Symbol, exp, oo, pi, sqrt

_LARGEST_FACTORIAL = 500


def derivative(expr: Expr, x: Symbol) -> Expr:
    """Differentiate, and replace SymPy's logarithm, which its rule for powers brings in."""
    return expr.diff(x).replace(sympy.log, log)


class _Exact(sympy.Function):
    """A function that SymPy never evaluates numerically."""

    is_number = False

    def _eval_evalf(self, prec: int) -> None:
        return None


class magnitude(_Exact):
    """The absolute value of a real number."""


class xlogy(_Exact):
    """x log y, which is 0 where x = 0."""


class log(_Exact):
    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        return {S.One: S.Zero, S.Exp1: S.One, oo: oo}.get(u)

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / self.args[0]


def _at_a_simple_angle(function: type, u: Expr) -> Expr | None:
    """The value of SymPy's sine or cosine if u is a multiple of π/12, and otherwise None."""
    return function(u) if (12 * u / pi).is_Integer else None


class sin(_Exact):
    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        if u.could_extract_minus_sign():
            return -cls(-u)
        return _at_a_simple_angle(sympy.sin, u)

    def fdiff(self, argindex: int = 1) -> Expr:
        return cos(self.args[0])


class cos(_Exact):
    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        if u.could_extract_minus_sign():
            return cls(-u)
        return _at_a_simple_angle(sympy.cos, u)

    def fdiff(self, argindex: int = 1) -> Expr:
        return -sin(self.args[0])


class atan(_Exact):
    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        if u.could_extract_minus_sign():
            return -cls(-u)
        known = {S.Zero: S.Zero, 1 / sqrt(3): pi / 6, S.One: pi / 4, sqrt(3): pi / 3, oo: pi / 2}
        return known.get(u)

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / (1 + self.args[0] ** 2)


class erfc(_Exact):
    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        if u.could_extract_minus_sign():
            return 2 - cls(-u)
        return {S.Zero: S.One, oo: S.Zero}.get(u)

    def fdiff(self, argindex: int = 1) -> Expr:
        return -2 * exp(-(self.args[0] ** 2)) / sqrt(pi)


class loggamma(_Exact):
    @classmethod
    def eval(cls, u: Expr) -> Expr | None:
        has_closed_form = (2 * u).is_Integer and 0 < u <= _LARGEST_FACTORIAL
        return log(sympy.gamma(u)) if has_closed_form else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return polygamma(0, self.args[0])


class polygamma(_Exact):
    """polygamma(n, u) is the derivative of order n + 1 of log Γ, at u."""

    @classmethod
    def eval(cls, n: Expr, u: Expr) -> Expr | None:
        return {(0, 1): -S.EulerGamma, (1, 1): pi**2 / 6}.get((n, u))

    def fdiff(self, argindex: int = 2) -> Expr:
        return polygamma(self.args[0] + 1, self.args[1])

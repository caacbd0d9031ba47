"""Exact algebra: an expression as a ratio of polynomials in variables and function values."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache, reduce
from typing import Any

import sympy
from flint import fmpq, fmpq_mpoly_ctx
from sympy import Expr, Rational

from kdecore.testing.proof.goals import require

HIGHEST_POWER = 200
MOST_TERMS = 3000


def _rational(number: fmpq) -> Rational:
    return Rational(int(number.p), int(number.q))


def _is_rational(expr: Expr) -> bool:
    return expr.is_Rational or expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer)


def _as_power(leaf: Expr) -> tuple[tuple[Expr, Expr], Rational]:
    """exp(3x/2) is the power 3/2 of the pair (e, x), and √u the power 1/2 of (u, 1)."""
    base, exponent = leaf.args if leaf.is_Pow else leaf.as_base_exp()
    coefficient, term = exponent.as_coeff_Mul(rational=True)
    return (base, term), coefficient


class Ring:
    """Its generators, `atoms`, are such that each leaf of the expressions is a power of one."""

    def __init__(self, exprs: Iterable[Expr]) -> None:
        parts = {part for expr in exprs for part in sympy.preorder_traversal(expr)}
        powers = [_as_power(leaf) for leaf in parts if not _is_rational(leaf)]
        self._units = {}
        for pair, _ in powers:
            kin = {abs(power) for other, power in powers if other == pair}
            unit = reduce(Rational.gcd, kin)
            self._units[pair] = [unit] if max(kin) <= HIGHEST_POWER * unit else sorted(kin)[::-1]
        atoms = {b ** (unit * term) for (b, term), units in self._units.items() for unit in units}
        self.atoms = sorted(atoms, key=sympy.default_sort_key)
        self.fraction = cache(self._fraction)
        self._context = fmpq_mpoly_ctx.get(("v", len(self.atoms) + 1), "lex")

    def _fraction(self, expr: Expr) -> tuple[Any, Any]:
        """The numerator and the denominator, with no common factor."""
        top = bottom = self._context.constant(1)
        if expr.is_Rational:
            return top * fmpq(expr.p, expr.q), bottom
        if expr.is_Add or expr.is_Mul:
            top = top * int(expr.is_Mul)
            for above, below in map(self.fraction, expr.args):
                top = top * above if expr.is_Mul else top * below + above * bottom
                common = top.gcd(bottom * below)
                top, bottom = top / common, bottom * below / common
            return top, bottom
        if _is_rational(expr):
            (top, bottom), power = self.fraction(expr.base), int(expr.exp)
        else:
            (base, term), exponent = _as_power(expr)
            units = [u for u in self._units.get((base, term), ()) if (exponent / u).is_Integer]
            require(units, "a value is not in the ring")
            top = self._context.gens()[self.atoms.index(base ** (units[0] * term))]
            power = int(exponent / units[0])
        require(abs(power) <= HIGHEST_POWER and (power > 0 or top != 0), "a power is out of range")
        require(
            math.comb(len(top) + len(bottom) + abs(power), abs(power)) < 10**7, "it is too long"
        )
        return (top**power, bottom**power) if power > 0 else (bottom**-power, top**-power)

    def expression(self, polynomial: Any) -> Expr:
        require(len(polynomial) <= MOST_TERMS, "it is too long")
        terms = []
        for powers, c in polynomial.terms():
            factors = [atom ** int(k) for atom, k in zip(self.atoms, powers, strict=False) if k]
            terms.append(sympy.Mul(_rational(c), *factors))
        return sympy.Add(*terms)


@lru_cache(maxsize=20_000)
def factors(expr: Expr) -> tuple[Rational, tuple[tuple[Expr, int], ...]]:
    """A number, and irreducible polynomials with their powers, whose product is the expression."""
    ring = Ring([expr])
    (above, tops), (below, bottoms) = (part.factor() for part in ring.fraction(expr))
    powers = tops + [(factor, -k) for factor, k in bottoms]
    return _rational(above / below), tuple(
        (ring.expression(factor), int(k)) for factor, k in powers
    )


@lru_cache(maxsize=20_000)
def expanded(expr: Expr) -> Expr:
    """A sum of terms, each over the common denominator."""
    ring = Ring([expr])
    top, bottom = map(ring.expression, ring.fraction(expr))
    return sympy.Add(*(term / bottom for term in sympy.Add.make_args(top)))

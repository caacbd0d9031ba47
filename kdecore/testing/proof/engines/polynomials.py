"""Exact algebra: an expression as a ratio of polynomials in variables and functions' values."""

import math
from functools import cache, lru_cache, reduce
from typing import Any

from flint import fmpq, fmpq_mpoly_ctx
from sympy import Add, Expr, Mul, Rational, default_sort_key, preorder_traversal

from kdecore.testing.proof.goals import HIGHEST_POWER, MOST_BITS, MOST_TERMS, require


def _rational(number: fmpq) -> Rational:
    require(number.height_bits() <= MOST_BITS, "a number is too long")
    return Rational(int(number.p), int(number.q))


def _as_power(expr: Expr) -> tuple[tuple[Expr, Expr], Rational] | None:
    """exp(3x/2) is the power 3/2 of (e, x), and √u the power 1/2 of (u, 1). None for arithmetic."""
    if expr.is_Rational or expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return None
    base, exponent = expr.args if expr.is_Pow else expr.as_base_exp()
    coefficient, term = exponent.as_coeff_Mul(rational=True)
    return (base, term), coefficient


class Ring:
    """Each variable or function's value in the expressions is a whole power of one of `atoms`."""

    def __init__(self, *exprs: Expr) -> None:
        powers = {it for expr in exprs for it in map(_as_power, preorder_traversal(expr)) if it}
        self._units = {}
        for pair, _ in powers:
            kin = {abs(power) for other, power in powers if other == pair}
            unit = reduce(Rational.gcd, kin)
            self._units[pair] = [unit] if max(kin) <= HIGHEST_POWER * unit else sorted(kin)
        atoms = {b ** (unit * term) for (b, term), units in self._units.items() for unit in units}
        self.atoms = sorted(atoms, key=default_sort_key)
        self._context = fmpq_mpoly_ctx.get(("v", len(atoms) + 1), "lex")
        self.fraction = cache(self._fraction)

    def _fraction(self, expr: Expr) -> tuple[Any, Any]:
        top = bottom = self._context.constant(1)
        if expr.is_Rational:
            return top * fmpq(expr.p, expr.q), bottom
        if expr.is_Add or expr.is_Mul:
            top = top * int(expr.is_Mul)
            for above, below in map(self.fraction, expr.args):
                top = top * above if expr.is_Mul else top * below + above * bottom
                require(len(top) + len(bottom) <= MOST_TERMS, "an expression is too long")
                common = top.gcd(bottom * below)
                top, bottom = top / common, bottom * below / common
            return top, bottom
        if leaf := _as_power(expr):
            (base, term), exponent = leaf
            units = [u for u in self._units.get((base, term), ()) if (exponent / u).is_Integer]
            require(units, "a value is not in the ring")
            top = self._context.gens()[self.atoms.index(base ** (units[-1] * term))]
            power = int(exponent / units[-1])
        else:
            (top, bottom), power = self.fraction(expr.base), int(expr.exp)
        require(abs(power) <= HIGHEST_POWER and (power > 0 or top != 0), "a power is out of range")
        require(math.comb(len(top) + len(bottom) + abs(power), abs(power)) < 1e7, "it is too long")
        return (top**power, bottom**power) if power > 0 else (bottom**-power, top**-power)

    def expression(self, polynomial: Any) -> Expr:
        terms = ((_rational(c), map(int, ks)) for ks, c in polynomial.terms())
        return Add(*(Mul(c, *map(pow, self.atoms, powers)) for c, powers in terms))


@lru_cache(maxsize=20_000)
def factors(expr: Expr) -> tuple[Rational, list[tuple[Expr, int]]]:
    """A number, and irreducible polynomials with their powers, whose product is the expression."""
    ring = Ring(expr)
    (above, tops), (below, bottoms) = (part.factor() for part in ring.fraction(expr))
    powers = tops + [(factor, -k) for factor, k in bottoms]
    return _rational(above / below), [(ring.expression(factor), int(k)) for factor, k in powers]


@lru_cache(maxsize=20_000)
def expanded(expr: Expr, divide: bool = False) -> Expr:
    """A sum of terms over the common denominator, after a polynomial if asked to divide."""
    ring = Ring(expr)
    top, bottom = ring.fraction(expr)
    whole, top = divmod(top, bottom) if divide else (0 * top, top)
    whole, top, bottom = map(ring.expression, (whole, top, bottom))
    return Add(whole, *(term / bottom for term in Add.make_args(top)))


def factored(expr: Expr) -> Expr:
    number, parts = factors(expr)
    return Mul(number, *(factor**k for factor, k in parts))

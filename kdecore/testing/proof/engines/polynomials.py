"""Exact algebra: an expression as a ratio of polynomials in variables and functions' values."""

import math
from collections import defaultdict
from functools import cache, lru_cache, reduce
from typing import Any, NamedTuple

from flint import fmpq, fmpq_mpoly_ctx
from sympy import Add, Expr, Mul, Rational, S, default_sort_key, preorder_traversal

from kdecore.testing.proof.goals import HIGHEST_POWER, MOST_BITS, MOST_TERMS, require

_MOST_TERMS_OF_A_POWER = 10**7

Polynomial = Any
"""A polynomial of FLINT's, with rational coefficients."""


class _Power(NamedTuple):
    """The value (base^symbolic)^rational. For example, exp(3x/2) is (e^x)^(3/2)."""

    base: Expr
    symbolic: Expr
    rational: Rational


class Factors(NamedTuple):
    """A product of a number and powers of irreducible polynomials."""

    number: Rational
    powers: list[tuple[Expr, int]]
    """Each factor with its exponent, which is negative in the denominator."""


def _rational(number: fmpq) -> Rational:
    require(number.height_bits() <= MOST_BITS, "a number is too long")
    return Rational(int(number.p), int(number.q))


def _is_arithmetic(expr: Expr) -> bool:
    """Whether the expression is a fraction, a sum, a product or a whole power."""
    is_whole_power = expr.is_Pow and expr.exp.is_Integer
    return bool(expr.is_Rational or expr.is_Add or expr.is_Mul or is_whole_power)


def _as_power(expr: Expr) -> _Power:
    base, exponent = expr.args if expr.is_Pow else expr.as_base_exp()
    rational, symbolic = exponent.as_coeff_Mul(rational=True)
    return _Power(base, symbolic, rational)


def _unit_exponents(exponents: set[Rational]) -> list[Rational]:
    """The exponents of the atoms, for a base that occurs with these exponents.

    One atom, with their greatest common divisor, serves for all unless its powers would be too
    high. Then each exponent gets its own atom.
    """
    unit = reduce(Rational.gcd, exponents)
    return [unit] if max(exponents) <= HIGHEST_POWER * unit else sorted(exponents)


class Ring:
    """A polynomial ring in which the given expressions are ratios of polynomials.

    Its generators are the `atoms`: variables, constants such as π, and values of functions. For
    example, exp(x) and exp(3x/2) are both powers of the one atom exp(x/2).
    """

    def __init__(self, *exprs: Expr) -> None:
        exponents = defaultdict(set)
        for expr in exprs:
            for part in preorder_traversal(expr):
                if not _is_arithmetic(part):
                    power = _as_power(part)
                    exponents[power.base, power.symbolic].add(abs(power.rational))
        self._units = {key: _unit_exponents(found) for key, found in exponents.items()}
        atoms = set()
        for (base, symbolic), units in self._units.items():
            atoms |= {base ** (unit * symbolic) for unit in units}
        self.atoms = sorted(atoms, key=default_sort_key)
        generators = len(atoms) + 1  # The extra one is unused. It keeps the count above 0.
        self._context = fmpq_mpoly_ctx.get(("v", generators), "lex")
        self.fraction = cache(self._fraction)

    def _fraction(self, expr: Expr) -> tuple[Polynomial, Polynomial]:
        """Return the numerator and the denominator of an expression."""
        one = self._context.constant(1)
        if expr.is_Rational:
            return one * fmpq(expr.p, expr.q), one
        if expr.is_Add or expr.is_Mul:
            return self._sum_or_product(expr)
        if _is_arithmetic(expr):
            top, bottom = self.fraction(expr.base)
            return _raised(top, bottom, int(expr.exp))
        generator, exponent = self._as_power_of_generator(expr)
        return _raised(generator, one, exponent)

    def _sum_or_product(self, expr: Expr) -> tuple[Polynomial, Polynomial]:
        top = self._context.constant(1 if expr.is_Mul else 0)
        bottom = self._context.constant(1)
        for argument in expr.args:
            next_top, next_bottom = self.fraction(argument)
            # a/b × c/d = ac/(bd), and a/b + c/d = (ad + cb)/(bd).
            top = top * next_top if expr.is_Mul else top * next_bottom + next_top * bottom
            require(len(top) + len(bottom) <= MOST_TERMS, "an expression is too long")
            bottom = bottom * next_bottom
            common = top.gcd(bottom)
            top = top / common
            bottom = bottom / common
        return top, bottom

    def _as_power_of_generator(self, expr: Expr) -> tuple[Polynomial, int]:
        base, symbolic, rational = _as_power(expr)
        units = self._units.get((base, symbolic), ())
        dividing = [unit for unit in units if (rational / unit).is_Integer]
        require(dividing, "a value is not in the ring")
        unit = dividing[-1]  # The largest, which needs the lowest power.
        index = self.atoms.index(base ** (unit * symbolic))
        return self._context.gens()[index], int(rational / unit)

    def expression(self, polynomial: Polynomial) -> Expr:
        """Convert a polynomial of the ring back to SymPy."""
        terms = []
        for exponents, coefficient in polynomial.terms():
            powers = [atom ** int(k) for atom, k in zip(self.atoms, exponents, strict=False)]
            terms.append(Mul(_rational(coefficient), *powers))
        return Add(*terms)


def _raised(top: Polynomial, bottom: Polynomial, exponent: int) -> tuple[Polynomial, Polynomial]:
    """The numerator and the denominator of (top / bottom)^exponent."""
    size = abs(exponent)
    is_defined = exponent > 0 or top != 0
    require(size <= HIGHEST_POWER and is_defined, "a power is out of range")
    # This counts the monomials of degree up to `size` in the terms, and so bounds the result.
    most_terms = math.comb(len(top) + len(bottom) + size, size)
    require(most_terms < _MOST_TERMS_OF_A_POWER, "it is too long")
    if exponent > 0:
        return top**size, bottom**size
    return bottom**size, top**size


@lru_cache(maxsize=20_000)
def factors(expr: Expr) -> Factors:
    """Factor the expression over the rationals."""
    ring = Ring(expr)
    top, bottom = ring.fraction(expr)
    top_number, top_powers = top.factor()
    bottom_number, bottom_powers = bottom.factor()
    powers = [(ring.expression(factor), int(k)) for factor, k in top_powers]
    powers += [(ring.expression(factor), -int(k)) for factor, k in bottom_powers]
    return Factors(_rational(top_number / bottom_number), powers)


@lru_cache(maxsize=20_000)
def expanded(expr: Expr, divide: bool = False) -> Expr:
    """Write the expression as a sum of terms, each over the common denominator.

    With `divide`, long division first splits off a polynomial.
    """
    ring = Ring(expr)
    top, bottom = ring.fraction(expr)
    quotient = S.Zero
    if divide:
        whole_part, top = divmod(top, bottom)
        quotient = ring.expression(whole_part)
    terms = Add.make_args(ring.expression(top))
    denominator = ring.expression(bottom)
    return Add(quotient, *(term / denominator for term in terms))


def factored(expr: Expr) -> Expr:
    number, powers = factors(expr)
    return Mul(number, *(factor**k for factor, k in powers))

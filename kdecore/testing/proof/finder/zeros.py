"""Formulas for the zeros of an expression. They are guesses, which the checker must confirm."""

import math

import sympy
from sympy import Expr, Symbol, exp

from kdecore.testing.proof.checker.identities import standard
from kdecore.testing.proof.engines.polynomials import expanded, factored, factors
from kdecore.testing.proof.finder.forms import is_exponential, is_root, logarithms_of, terms_of
from kdecore.testing.proof.finder.regions import as_line
from kdecore.testing.proof.functions import log
from kdecore.testing.proof.goals import Region

_MOST_FUNCTIONS_REMOVED = 3
_HIGHEST_ROOT = 12


def zeros_of(
    expr: Expr, x: Symbol, region: Region, depth: int = _MOST_FUNCTIONS_REMOVED
) -> list[Expr]:
    """Return the values of x, in terms of the other variables, at which the expression may be 0."""
    found = []
    for factor, exponent in factors(expr).powers:
        if exponent < 0 or not factor.has(x):
            continue
        if factor.is_polynomial(x):
            found += _zeros_of_polynomial(factor, x)
        elif depth > 0:
            simpler = _with_one_function_fewer(factor, x, region)
            if simpler is not None:
                found += zeros_of(simpler, x, region, depth - 1)
    return [zero for zero in dict.fromkeys(found) if not zero.has(sympy.I, sympy.zoo, sympy.nan)]


def _zeros_of_polynomial(expr: Expr, x: Symbol) -> list[Expr]:
    """Solve a linear or quadratic equation, or one of the form a x^n + c = 0."""
    if line := as_line(expr, x):
        return [line.zero]
    if not expanded(expr).has(x):  # Squaring a root has cancelled the variable.
        return []
    coefficients = sympy.Poly(expr, x).all_coeffs()
    degree = len(coefficients) - 1
    if degree == 2:
        a, b, c = coefficients
        root = sympy.sqrt(factored(b**2 - 4 * a * c))
        return [(sign * root - b) / (2 * a) for sign in (1, -1)]
    leading, *middle, constant = coefficients
    if degree > 2 and not any(middle):
        return [sympy.root(factored(-constant / leading), degree)]
    return []


def _with_one_function_fewer(expr: Expr, x: Symbol, region: Region) -> Expr | None:
    """An expression with the same zeros and one logarithm, root or exponential fewer, or None."""
    terms = terms_of(expr)
    varying = {kernel: c for kernel, c in terms.items() if kernel.has(x)}
    remainder = sympy.Add(*(kernel * c for kernel, c in terms.items() if kernel not in varying))
    if all(kernel.func is log for kernel in varying):
        logarithms = logarithms_of(varying)
        if len(logarithms) == 1:
            # c log u + remainder = 0 where u = exp(−remainder / c).
            c, u = logarithms.popitem()
            exponent = factored(-remainder / c)
            return None if exponent.has(x) else u - standard(exp(exponent), region)
    summands = [kernel * c for kernel, c in varying.items()]
    if remainder != 0:
        summands.append(remainder)
    if len(summands) != 2:
        return None
    first, second = summands
    return _zero_where_one(factored(-first / second), x, region)


def _zero_where_one(ratio: Expr, x: Symbol, region: Region) -> Expr | None:
    """An expression that is 0 where ratio = 1, simplified by a logarithm or a power, or None."""
    parts = [part for part in sympy.Mul.make_args(ratio) if part.has(x)]
    if any(map(is_exponential, parts)):
        constant, varying = ratio.as_independent(x, as_Add=False)
        return log(constant) + standard(log(varying), region)
    # Raising the ratio to this power removes all its roots.
    order = math.lcm(*(part.exp.q for part in parts if is_root(part)))
    return ratio**order - 1 if 1 < order <= _HIGHEST_ROOT else None

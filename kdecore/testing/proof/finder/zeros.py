"""Where an expression vanishes, if that has a plain formula. Some of the answers may be wrong."""

import math

import sympy
from sympy import Expr, Symbol, exp

from kdecore.testing.proof.checker.identities import standard
from kdecore.testing.proof.engines.polynomials import expanded, factored, factors
from kdecore.testing.proof.finder.forms import is_root, logarithms_of, terms_of
from kdecore.testing.proof.finder.regions import as_line
from kdecore.testing.proof.functions import log
from kdecore.testing.proof.goals import Region

_UNWRAPPINGS = 3
_HIGHEST_ROOT = 12


def zeros_of(expr: Expr, x: Symbol, region: Region, depth: int = _UNWRAPPINGS) -> list[Expr]:
    parts = [factor for factor, k in factors(expr)[1] if k > 0 and factor.has(x)]
    found = []
    for factor in parts:
        if factor.is_polynomial(x):
            found += _of_a_polynomial(factor, x)
        elif depth and (simpler := _unwrapped(factor, x, region)) is not None:
            found += zeros_of(simpler, x, region, depth - 1)
    return [zero for zero in dict.fromkeys(found) if not zero.has(sympy.I, sympy.zoo, sympy.nan)]


def _of_a_polynomial(expr: Expr, x: Symbol) -> list[Expr]:
    if line := as_line(expr, x):
        return [line[1]]
    if not expanded(expr).has(x):  # The square of a root has cancelled it.
        return []
    leading, *middle, last = sympy.Poly(expr, x).all_coeffs()
    if len(middle) == 1:
        root = sympy.sqrt(factored(middle[0] ** 2 - 4 * leading * last))
        return [(side * root - middle[0]) / (2 * leading) for side in (1, -1)]
    if middle and not any(middle):
        return [sympy.root(factored(-last / leading), len(middle) + 1)]
    return []


def _unwrapped(expr: Expr, x: Symbol, region: Region) -> Expr | None:
    """An expression with the same zeros, and one logarithm, root or exponential fewer."""
    terms = terms_of(expr)
    moving = {key: c for key, c in terms.items() if key.has(x)}
    fixed = sympy.Add(*(key * c for key, c in terms.items() if key not in moving))
    if all(key.func is log for key in moving) and len(groups := logarithms_of(moving)) == 1:
        ((c, u),) = groups.items()
        level = factored(-fixed / c)
        return None if level.has(x) else u - standard(exp(level), region)
    sides = [key * c for key, c in moving.items()] + ([fixed] if fixed != 0 else [])
    if len(sides) != 2:
        return None
    ratio = factored(-sides[0] / sides[1])
    parts = [part for part in sympy.Mul.make_args(ratio) if part.has(x)]
    if any(part.func is exp or (part.is_Pow and not part.exp.is_Rational) for part in parts):
        constant, varying = ratio.as_independent(x, as_Add=False)
        return log(constant) + standard(log(varying), region)
    order = math.lcm(*(part.exp.q for part in parts if is_root(part)))
    return ratio**order - 1 if 1 < order <= _HIGHEST_ROOT else None

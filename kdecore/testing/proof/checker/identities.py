"""Where an expression is defined, and the laws of logarithms and powers that hold in a region."""

from functools import lru_cache

import sympy
from sympy import Expr, S, exp

from kdecore.testing.proof.checker.solver import follows
from kdecore.testing.proof.engines.polynomials import expanded, factors
from kdecore.testing.proof.functions import (
    atan,
    cos,
    erfc,
    log,
    loggamma,
    magnitude,
    polygamma,
    sin,
    xlogy,
)
from kdecore.testing.proof.goals import Condition, Region, require

Z = sympy.Dummy("z")
_ARITHMETIC = sympy.Add, sympy.Mul, sympy.Symbol, sympy.Rational, sympy.NumberSymbol
_DEFINED_EVERYWHERE = (*_ARITHMETIC, exp, sin, cos, atan, erfc, magnitude)


@lru_cache(maxsize=50_000)
def domain(expr: Expr, smooth: bool = False) -> Region:
    """The conditions, innermost first, for the expression to be real, and analytic if `smooth`."""
    inner = tuple(dict.fromkeys(c for argument in expr.args for c in domain(argument, smooth)))
    if smooth and isinstance(expr, magnitude):
        return (*inner, Condition(expr.args[0], "!="))
    if isinstance(expr, xlogy):
        return (*inner, Condition(expr.args[1], ">", unless=expr.args[0]))
    is_polygamma_of_whole_order = expr.func is polygamma and expr.args[0] in range(99)
    if isinstance(expr, log | loggamma) or is_polygamma_of_whole_order:
        return (*inner, Condition(expr.args[-1], ">"))
    if expr.is_Pow and expr.exp.is_Integer:
        return inner if expr.exp > 0 else (*inner, Condition(expr.base, "!="))
    if expr.is_Pow:
        may_be_zero = expr.exp.is_Rational and expr.exp > 0 and not smooth
        return (*inner, Condition(expr.base, ">=" if may_be_zero else ">"))
    no_assumptions = not expr.is_Symbol or expr.assumptions0 == {"commutative": True}
    require(
        isinstance(expr, _DEFINED_EVERYWHERE) and no_assumptions, "a value is not a real number"
    )
    return inner


def is_defined(expr: Expr, region: Region, smooth: bool = False) -> bool:
    return all(_shown(condition, region) for condition in domain(expr, smooth))


def holds(claim: Condition, region: Region) -> bool:
    """Whether algebra alone shows that the claim is defined and true throughout the region."""
    return all(_shown(c, region) for c in (*domain(claim.expr), *domain(claim.unless), claim))


def _shown(claim: Condition, region: Region) -> bool:
    if claim.relation != "==" and follows(claim, region):
        return True
    # A second pass multiplies out the squares of roots that the first left.
    plain = claim._replace(expr=expanded(expanded(standard(claim.expr, region))))
    alike = (c if c.is_polynomial else c._replace(expr=standard(c.expr, region)) for c in region)
    return follows(plain, tuple(alike)) or follows(claim, region)


def _positive_factors(expr: Expr, region: Region) -> list[tuple[Expr, Expr]]:
    """Factor into pairs (base, exponent) with positive bases, or else return [(expr, 1)]."""
    number, parts = factors(expr)
    bases = []
    for factor, k in parts:
        signs = (sign for sign in (1, -1) if follows(Condition(sign * factor, ">"), region))
        if (sign := next(signs, None)) is None:
            return [(expr, S.One)]
        number *= S(sign) ** k
        base, exponent = factor.as_base_exp()
        # The base of a whole power may be negative.
        is_power = sign == 1 and (factor.func is exp or (factor.is_Pow and not exponent.is_Integer))
        bases.append((base, k * exponent) if is_power else (sign * factor, S(k)))
    if not number > 0:
        return [(expr, S.One)]
    return bases + [(S(p), S(k)) for p, k in sympy.factorrat(number, limit=1000).items()]


def _power(base: Expr, exponent: Expr) -> Expr:
    """Write a power with a factor for each term of its exponent, and exp(y log x) as x^y."""
    product = S.One
    for term in sympy.Add.make_args(expanded(exponent, divide=True)):
        inner = [part for part in sympy.Mul.make_args(term) if part.func is log and base is S.Exp1]
        product *= inner[0].args[0] ** (term / inner[0]) if len(inner) == 1 else base**term
    return product


def standard(expr: Expr, region: Region) -> Expr:
    """An equal expression, in which equal values of functions tend to be written alike."""
    if not expr.args:
        return expr
    expr = expr.func(*(standard(argument, region) for argument in expr.args))
    u = expr.args[-1] if expr.args else S.Zero
    if expr.func is xlogy and expr.args[0] == 0:
        return S.Zero
    if expr.func is xlogy and follows(Condition(u, ">"), region):
        return standard(expr.args[0] * log(u), region)
    if expr.func is magnitude:
        signs = (sign for sign in (1, -1) if follows(Condition(sign * u, ">="), region))
        return next((sign * u for sign in signs), expr)
    if expr.func is log:
        return sympy.Add(*(k * log(base) for base, k in _positive_factors(u, region)))
    if expr.func is exp:
        return _power(S.Exp1, u)
    if expr.is_Pow and not u.is_Integer:
        return sympy.Mul(*(_power(b, k * u) for b, k in _positive_factors(expr.base, region)))
    if expr.func in (loggamma, polygamma):
        # By Γ(z + 1) = zΓ(z), bring the constant in the argument towards [1, 2).
        constant, _ = expanded(u, divide=True).as_coeff_Add()
        step = 1 if constant < 1 else -1
        lower = u + min(step, 0)
        if abs(constant) < 20 and not 1 <= constant < 2 and follows(Condition(lower, ">"), region):
            moved = expr.func(*expr.args[:-1], u + step) - step * adapted_to(expr, log(Z), lower)
            return standard(moved, region)
    return expr.func(*map(expanded, expr.args)) if expr.is_Function else expr


def adapted_to(function: Expr, formula: Expr, value: Expr) -> Expr:
    """Evaluate a formula in Z for log Γ at a value. For polygamma, differentiate it first."""
    order = function.args[0] + 1 if function.func is polygamma else 0
    return formula.diff(Z, order).subs(Z, value)

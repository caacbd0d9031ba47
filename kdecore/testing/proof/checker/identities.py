"""Where an expression is defined, and the laws of logarithms and powers that hold in a region."""

from functools import lru_cache

import sympy
from sympy import Expr, S, exp

from kdecore.testing.proof import functions
from kdecore.testing.proof.checker.solver import follows
from kdecore.testing.proof.engines.polynomials import expanded, factors
from kdecore.testing.proof.functions import log, loggamma, magnitude, polygamma, xlogy
from kdecore.testing.proof.goals import Condition, Region, require

Z = sympy.Dummy("z")
_ARITHMETIC = sympy.Add, sympy.Mul, sympy.Symbol, sympy.Rational, sympy.NumberSymbol
_BOUNDED = functions.sin, functions.cos, functions.atan, functions.erfc
_DEFINED_EVERYWHERE = (*_ARITHMETIC, *_BOUNDED, exp, magnitude)
_POLYGAMMA_ORDERS = range(99)
_LARGEST_GAMMA_SHIFT = 20


@lru_cache(maxsize=50_000)
def domain(expr: Expr, smooth: bool = False) -> Region:
    """The conditions, innermost first, for the expression to be real, and analytic if `smooth`."""
    inner = tuple(dict.fromkeys(c for argument in expr.args for c in domain(argument, smooth)))
    if smooth and isinstance(expr, magnitude):
        return (*inner, Condition(expr.args[0], "!="))
    if isinstance(expr, xlogy):
        return (*inner, Condition(expr.args[1], ">", unless=expr.args[0]))
    is_polygamma_of_whole_order = expr.func is polygamma and expr.args[0] in _POLYGAMMA_ORDERS
    if isinstance(expr, log | loggamma) or is_polygamma_of_whole_order:
        return (*inner, Condition(expr.args[-1], ">"))
    if expr.is_Pow and expr.exp.is_Integer:
        return inner if expr.exp > 0 else (*inner, Condition(expr.base, "!="))
    if expr.is_Pow:
        may_be_zero = expr.exp.is_Rational and expr.exp > 0 and not smooth
        return (*inner, Condition(expr.base, ">=" if may_be_zero else ">"))
    no_assumptions = not expr.is_Symbol or expr.assumptions0 == {"commutative": True}
    is_real = isinstance(expr, _DEFINED_EVERYWHERE) and no_assumptions
    require(is_real, "a value is not a real number")
    return inner


def is_defined(expr: Expr, region: Region, smooth: bool = False) -> bool:
    return all(_shown(condition, region) for condition in domain(expr, smooth))


def holds(claim: Condition, region: Region) -> bool:
    """Whether algebra alone shows that the claim is defined and true throughout the region."""
    return all(_shown(c, region) for c in (*domain(claim.expr), *domain(claim.unless), claim))


def _shown(claim: Condition, region: Region) -> bool:
    """Whether Z3 shows the claim, either as it is written or in standard form."""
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
    primes = sympy.factorrat(number, limit=1000)  # Beyond the limit, a factor may be composite.
    return bases + [(S(p), S(k)) for p, k in primes.items()]


def _power(base: Expr, exponent: Expr) -> Expr:
    """Write a power with a factor for each term of its exponent, and exp(y log x) as x^y."""
    product = S.One
    for term in sympy.Add.make_args(expanded(exponent, divide=True)):
        logs = [part for part in sympy.Mul.make_args(term) if part.func is log and base is S.Exp1]
        product *= logs[0].args[0] ** (term / logs[0]) if len(logs) == 1 else base**term
    return product


def standard(expr: Expr, region: Region) -> Expr:
    """An equal expression, in which equal values of functions tend to be written alike."""
    if not expr.args:
        return expr
    expr = expr.func(*(standard(argument, region) for argument in expr.args))
    u = expr.args[-1] if expr.args else S.Zero  # The argument, or a power's exponent.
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
        z = u + min(step, 0)  # The lesser of the old argument and the new.
        is_worth_moving = abs(constant) < _LARGEST_GAMMA_SHIFT and not 1 <= constant < 2
        if is_worth_moving and follows(Condition(z, ">"), region):
            moved = expr.func(*expr.args[:-1], u + step) - step * adapted_to(expr, log(Z), z)
            return standard(moved, region)
    return expr.func(*map(expanded, expr.args)) if expr.is_Function else expr


def adapted_to(function: Expr, formula: Expr, value: Expr) -> Expr:
    """Evaluate at Z = value a formula meant for log Γ, or its derivative for a polygamma."""
    order = function.args[0] + 1 if function.func is polygamma else 0
    return formula.diff(Z, order).subs(Z, value)

"""Ways to write an expression: tidily, or so that differentiating it makes progress."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import sympy
from sympy import Expr, S, Symbol

from kdecore.testing.proof import functions
from kdecore.testing.proof.checker.identities import is_defined, standard
from kdecore.testing.proof.engines.polynomials import expanded, factored, factors
from kdecore.testing.proof.finder.sampling import seeming_sign
from kdecore.testing.proof.functions import atan, erfc, log, loggamma, magnitude, polygamma, xlogy
from kdecore.testing.proof.goals import Region

INTEGRALS = log, erfc, atan, loggamma, polygamma, xlogy
"""Functions that differentiating removes, once they stand alone."""


def is_transcendental(factor: Expr) -> bool:
    """Whether a factor of a term is the value of a function at something variable."""
    base = factor.base if factor.is_Pow and factor.exp.is_Integer else factor
    return bool(base.free_symbols) and (base.is_Function or base.is_Pow)


def is_root(factor: Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and not factor.exp.is_Integer)


def is_algebraic(expr: Expr) -> bool:
    parts = (part for part in sympy.preorder_traversal(expr) if part.is_Function or part.is_Pow)
    return all(
        p.func is magnitude or (p.is_Pow and p.exp.is_Rational) or not p.free_symbols for p in parts
    )


@lru_cache(maxsize=20_000)
def terms_of(expr: Expr) -> dict[Expr, Expr]:
    """For each product of values of functions, its coefficient."""
    groups = defaultdict(list)
    for term in sympy.Add.make_args(expanded(expr)):
        parts = sympy.sift(sympy.Mul.make_args(term), is_transcendental)
        groups[sympy.Mul(*parts[True])].append(sympy.Mul(*parts[False]))
    return {key: factored(sympy.Add(*group)) for key, group in groups.items()}


def logarithms_of(terms: dict[Expr, Expr]) -> dict[Expr, Expr]:
    """For each coefficient c, the u in c log u. So p log p − p log q becomes p log(p/q)."""
    groups: dict[Expr, Expr] = {}
    for key, coefficient in terms.items():
        if key.func is log:
            kin = [
                c
                for c in groups
                if (ratio := factored(coefficient / c)).is_Integer and abs(ratio) < 3
            ]
            shared = kin[0] if kin else coefficient
            groups[shared] = groups.get(shared, S.One) * key.args[0] ** factored(
                coefficient / shared
            )
    return groups


def _size(expr: Expr) -> int:
    return sum(1 for _ in sympy.preorder_traversal(expr))


def _shortest(*exprs: Expr) -> Expr:
    return min(exprs, key=_size)


def _oriented(expr: Expr, region: Region) -> Expr:
    """With 1 − p for a factor p − 1 that is negative."""
    parts = []
    for factor in sympy.Mul.make_args(expr):
        base, k = factor.as_base_exp()
        is_negative = base.is_Add and k.is_Integer and seeming_sign(base, region) < 0
        parts += [S.NegativeOne**k, (-base) ** k] if is_negative else [factor]
    return sympy.Mul(*parts)


@lru_cache(maxsize=20_000)
def canonical(expr: Expr, region: Region) -> Expr:
    return expanded(expanded(standard(expr, region)))


@lru_cache(maxsize=20_000)
def tidy(expr: Expr, region: Region) -> Expr:
    """The shortest of the expression as it is, as a product, and as a sum over its functions."""
    flat = canonical(expr, region)
    terms = terms_of(flat)
    others = [
        _shortest(_oriented(c, region), expanded(c)) * key
        for key, c in terms.items()
        if key.func is not log
    ]
    logs = [_oriented(c, region) * log(u) for c, u in logarithms_of(terms).items()]
    options = [sympy.Add(*others, *logs)]
    if not flat.has(loggamma, polygamma):  # Stirling's formula is applied term by term.
        options.append(_oriented(factored(flat), region))
        options.append(standard(expr, region) if expr.has(magnitude, xlogy) else expr)
    return _shortest(*options)


def as_product(expr: Expr, region: Region) -> Expr:
    """In factors, which show its sign, unless that is much longer."""
    product = _oriented(factored(canonical(expr, region)), region)
    return (
        product if _size(product) < 1.5 * _size(expr) + 5 and is_defined(product, region) else expr
    )


@lru_cache(maxsize=20_000)
def derivative(expr: Expr, x: Symbol) -> Expr:
    """It is NaN if the expression has a corner."""
    slope = functions.derivative(expr, x)
    return S.NaN if slope.has(sympy.Derivative) else slope


def numerator(expr: Expr) -> Expr:
    """Without the factors that are powers of one value."""
    _, parts = factors(expr)
    return expanded(sympy.Mul(*(factor for factor, k in parts if k > 0 and factor.is_Add)))


def difficulty(expr: Expr, x: Symbol) -> float:
    """About how much differentiating in x it would take to make it a polynomial in x."""
    terms = terms_of(numerator(expr))
    pairs = [(key, c) for key, c in terms.items() if key.func is not log]
    pairs += [(log(u, evaluate=False), c) for c, u in logarithms_of(terms).items()]
    degrees: dict[Expr, int] = defaultdict(int)
    for key, coefficient in pairs:
        moving = key.as_independent(x, as_Add=False)[1]
        powers = (factor.as_base_exp() for factor in sympy.Mul.make_args(coefficient))
        degree = sum(sympy.degree(b, x) * k for b, k in powers if b.has(x) and b.is_polynomial(x))
        degrees[moving] = max(degrees[moving], int(degree))
    weights = {key: 0.02 + sum(map(_weight, sympy.Mul.make_args(key))) for key in degrees}
    return sum(weights[key] * (1 + degree / 2) for key, degree in degrees.items())


def _weight(factor: Expr) -> float:
    if factor.is_Pow and factor.exp.is_Integer:
        return abs(int(factor.exp)) * _weight(factor.base)
    if factor.func is loggamma:
        return 6
    if factor.func in INTEGRALS:
        return 3
    return 0 if factor == 1 else 0.1 if is_root(factor) else 1


def divisors(expr: Expr, x: Symbol) -> Iterator[Expr]:
    """Factors by which to divide a sum, so that some part of it vanishes on differentiating."""
    terms = terms_of(expr)
    for key, coefficient in terms.items():
        parts = sympy.sift(sympy.Mul.make_args(key), lambda factor: factor.has(*INTEGRALS))
        rest = sympy.Mul(*parts[False])
        if sympy.Mul(*parts[True]).has(x):
            yield (coefficient * rest).as_independent(x, as_Add=False)[1]
        elif key.has(x) or len(terms) > 1:
            yield rest.as_independent(x, as_Add=False)[1]
            yield (coefficient * rest).as_independent(x, as_Add=False)[1]

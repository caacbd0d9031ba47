"""Ways to write an expression: tidily, or so that differentiating it makes progress."""

from collections import defaultdict
from collections.abc import Callable, Iterator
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
"""Functions that are integrals of simpler ones, so differentiating a constant multiple helps."""

_HIGHEST_MERGED_MULTIPLE = 2
"""c log u and k c log v are merged into one logarithm if k is whole and |k| is at most this."""
_PRODUCT_SIZE_RATIO = 1.5
_PRODUCT_SIZE_SLACK = 5
"""The factored form is preferred while its size is below ratio × the expression's size + slack."""

# The share of `difficulty` that each kind of factor in a term brings.
_WEIGHT_OF_A_TERM = 0.02
_WEIGHT_OF_A_ROOT = 0.1
_WEIGHT_OF_A_FUNCTION = 1
_WEIGHT_OF_AN_INTEGRAL = 3
_WEIGHT_OF_LOGGAMMA = 6
_EFFORT_PER_DEGREE = 0.5
"""A term's weight grows by this share for each degree of its polynomial coefficient."""


def is_function_value(factor: Expr) -> bool:
    """Whether the factor is like f(x), f(x)², √x or 2^x, and contains a variable."""
    base = factor.base if _is_whole_power(factor) else factor
    return bool(base.free_symbols) and (base.is_Function or base.is_Pow)


def _is_whole_power(expr: Expr) -> bool:
    return bool(expr.is_Pow and expr.exp.is_Integer)


def is_root(factor: Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and not factor.exp.is_Integer)


def is_exponential(factor: Expr) -> bool:
    return factor.func is sympy.exp or bool(factor.is_Pow and not factor.exp.is_Rational)


def is_algebraic(expr: Expr) -> bool:
    """Whether only arithmetic, roots and absolute values are applied to the variables."""
    for part in sympy.preorder_traversal(expr):
        is_function = part.is_Function and part.func is not magnitude
        if (is_function or is_exponential(part)) and part.free_symbols:
            return False
    return True


def varying_part(product: Expr, x: Symbol) -> Expr:
    """Return the product of the factors that contain x."""
    _, varying = product.as_independent(x, as_Add=False)
    return varying


def _sift_factors(product: Expr, test: Callable[[Expr], bool]) -> tuple[Expr, Expr]:
    """The product of the factors that pass the test, and the product of the others."""
    passed, failed = sympy.sift(sympy.Mul.make_args(product), test, binary=True)
    return sympy.Mul(*passed), sympy.Mul(*failed)


@lru_cache(maxsize=20_000)
def terms_of(expr: Expr) -> dict[Expr, Expr]:
    """Collect the terms by their kernel, which is the product of the functions' values in them.

    For example, x exp(x) + exp(x) + 3 gives {exp(x): x + 1, 1: 3}.
    """
    coefficients = defaultdict(list)
    for term in sympy.Add.make_args(expanded(expr)):
        kernel, coefficient = _sift_factors(term, is_function_value)
        coefficients[kernel].append(coefficient)
    return {kernel: factored(sympy.Add(*parts)) for kernel, parts in coefficients.items()}


def logarithms_of(terms: dict[Expr, Expr]) -> dict[Expr, Expr]:
    """Merge the logarithms into terms c log u, and return each u by its coefficient c.

    For example, p log p − p log q gives {p: p/q}.
    """
    merged: dict[Expr, Expr] = {}
    for kernel, coefficient in terms.items():
        if kernel.func is not log:
            continue
        matches = [known for known in merged if _is_small_multiple(coefficient, known)]
        shared = matches[0] if matches else coefficient
        multiple = factored(coefficient / shared)
        merged[shared] = merged.get(shared, S.One) * kernel.args[0] ** multiple
    return merged


def _is_small_multiple(expr: Expr, unit: Expr) -> bool:
    ratio = factored(expr / unit)
    return bool(ratio.is_Integer and abs(ratio) <= _HIGHEST_MERGED_MULTIPLE)


def _size(expr: Expr) -> int:
    return sum(1 for _ in sympy.preorder_traversal(expr))


def _shortest(*exprs: Expr) -> Expr:
    return min(exprs, key=_size)


def _oriented(product: Expr, region: Region) -> Expr:
    """Write each factor that seems negative, such as p − 1, as −(1 − p)."""
    parts = []
    for factor in sympy.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        if base.is_Add and exponent.is_Integer and seeming_sign(base, region) < 0:
            parts += [S.NegativeOne**exponent, (-base) ** exponent]
        else:
            parts.append(factor)
    return sympy.Mul(*parts)


@lru_cache(maxsize=20_000)
def canonical(expr: Expr, region: Region) -> Expr:
    """Return the expression in standard form, multiplied out."""
    # A second pass multiplies out the squares of roots that the first left.
    return expanded(expanded(standard(expr, region)))


@lru_cache(maxsize=20_000)
def tidy(expr: Expr, region: Region) -> Expr:
    """Return the shortest of three forms: collected by kernel, factored, and as it is."""
    multiplied_out = canonical(expr, region)
    collected = _collected(multiplied_out, region)
    if multiplied_out.has(loggamma, polygamma):
        return collected  # Stirling's formula is applied term by term, so it needs a sum.
    product = _oriented(factored(multiplied_out), region)
    original = standard(expr, region) if expr.has(magnitude, xlogy) else expr
    return _shortest(collected, product, original)


def _collected(expr: Expr, region: Region) -> Expr:
    """The expression as a sum with one term for each kernel, and with its logarithms merged."""
    terms = terms_of(expr)
    summands = []
    for kernel, coefficient in terms.items():
        if kernel.func is not log:
            shortest = _shortest(_oriented(coefficient, region), expanded(coefficient))
            summands.append(shortest * kernel)
    for coefficient, argument in logarithms_of(terms).items():
        summands.append(_oriented(coefficient, region) * log(argument))
    return sympy.Add(*summands)


def as_product(expr: Expr, region: Region) -> Expr:
    """Factor the expression, so that a reader can see its sign, unless that is much longer."""
    product = _oriented(factored(canonical(expr, region)), region)
    is_short = _size(product) < _PRODUCT_SIZE_RATIO * _size(expr) + _PRODUCT_SIZE_SLACK
    return product if is_short and is_defined(product, region) else expr


@lru_cache(maxsize=20_000)
def derivative(expr: Expr, x: Symbol) -> Expr:
    """Return the derivative, or NaN if the expression has a corner."""
    slope = functions.derivative(expr, x)
    return S.NaN if slope.has(sympy.Derivative) else slope


def numerator(expr: Expr) -> Expr:
    """Return the product of the numerator's distinct factors that are sums, multiplied out."""
    sums = [factor for factor, k in factors(expr).powers if k > 0 and factor.is_Add]
    return expanded(sympy.Mul(*sums))


def difficulty(expr: Expr, x: Symbol) -> float:
    """Estimate how much differentiating in x it takes to leave a polynomial in x."""
    terms = terms_of(numerator(expr))
    merged = [(kernel, c) for kernel, c in terms.items() if kernel.func is not log]
    merged += [(log(u, evaluate=False), c) for c, u in logarithms_of(terms).items()]
    degrees: dict[Expr, int] = defaultdict(int)
    for kernel, coefficient in merged:
        varying = varying_part(kernel, x)
        degrees[varying] = max(degrees[varying], _degree(coefficient, x))
    efforts = []
    for kernel, degree in degrees.items():
        weight = _WEIGHT_OF_A_TERM + sum(map(_weight, sympy.Mul.make_args(kernel)))
        efforts.append(weight * (1 + _EFFORT_PER_DEGREE * degree))
    return sum(efforts)


def _degree(product: Expr, x: Symbol) -> int:
    """The total degree in x of the factors that are polynomials."""
    degree = 0
    for factor in sympy.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        if base.has(x) and base.is_polynomial(x):
            degree += sympy.degree(base, x) * exponent
    return int(degree)


def _weight(factor: Expr) -> float:
    if _is_whole_power(factor):
        return abs(int(factor.exp)) * _weight(factor.base)
    if factor.func is loggamma:
        return _WEIGHT_OF_LOGGAMMA
    if factor.func in INTEGRALS:
        return _WEIGHT_OF_AN_INTEGRAL
    if factor == 1:
        return 0
    return _WEIGHT_OF_A_ROOT if is_root(factor) else _WEIGHT_OF_A_FUNCTION


def divisors(expr: Expr, x: Symbol) -> Iterator[Expr]:
    """Yield factors by which to divide a sum, so that differentiating then simplifies one term."""
    terms = terms_of(expr)
    for kernel, coefficient in terms.items():
        integrals, others = _sift_factors(kernel, lambda factor: factor.has(*INTEGRALS))
        if integrals.has(x):
            yield varying_part(coefficient * others, x)
        elif kernel.has(x) or len(terms) > 1:
            yield varying_part(others, x)
            yield varying_part(coefficient * others, x)

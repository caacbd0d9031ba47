"""The ufuncs of NumPy and scipy.special, by name, on python-flint's `arb`."""

import operator
from collections.abc import Callable
from typing import Any

from flint import arb, fmpq

_MOST_BITS_OF_A_POWER = 8192


def absolute(x: arb) -> arb:
    return abs(x).nonnegative_part()


def power(base: arb, exponent: arb) -> arb:
    """Return base^exponent. Unlike `arb`'s own power, this allows a base that may be zero."""
    if base.contains(0) and exponent > 0:
        highest = base.abs_upper() ** exponent
        is_even = (exponent / 2).is_integer()
        if base >= 0 or is_even:
            return highest.union(arb(0)).nonnegative_part()
        if exponent.is_integer():
            return highest.union(-highest)
    return base**exponent


def _logaddexp(x: arb, y: arb) -> arb:
    gap = abs(x - y)
    return x.max(y) + (-gap).exp().log1p()


def _xlogy(x: arb, y: arb) -> arb:
    return x if x.is_zero() else x * y.log()


def _ndtr(x: arb) -> arb:
    return (-x / arb(2).sqrt()).erfc() / 2


def _ndtri(p: arb) -> arb:
    return -arb(2).sqrt() * (2 * p).erfcinv()


def _gammaln(x: arb) -> arb:
    return x.lgamma() if x > 0 else abs(x.gamma()).log()


def _relative_entropy(x: arb, y: arb) -> arb:
    return x if x.is_zero() and y >= 0 else x * (x / y).log()


def polygamma(order: arb, x: arb) -> arb:
    if order > 0:
        hurwitz_zeta = (order + 1).zeta(x)
        return (-1) ** (order + 1) * order.fac() * hurwitz_zeta
    return x.digamma()


WITHOUT_A_UFUNC: dict[str, Callable[..., arb]] = {"polygamma": polygamma, "real": lambda x: x}
"""These have no ufunc, or have one only in the newest NumPy."""

OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": lambda x, y: arb("nan") if y == 0 else x / y,
}
"""The four operations, which work on fractions as well as on `arb`."""

_SAME_IN_ARB = (
    "sqrt exp expm1 log log1p sin cos tan sinh cosh tanh floor ceil erf erfc erfinv gamma"
)

FUNCTIONS: dict[str, Callable[..., arb]] = {
    **{name: getattr(arb, name) for name in _SAME_IN_ARB.split()},
    "absolute": absolute,
    "arccos": arb.acos,
    "arccosh": arb.acosh,
    "arcsin": arb.asin,
    "arcsinh": arb.asinh,
    "arctan": arb.atan,
    "arctanh": arb.atanh,
    "beta": lambda a, b: a.gamma() * b.gamma() * (a + b).rgamma(),
    "betainc": lambda a, b, x: x.beta_lower(a, b, regularized=1),
    "binom": lambda n, k: (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma(),
    "betaln": lambda a, b: a.lgamma() + b.lgamma() - (a + b).lgamma(),
    "cbrt": lambda x: x.sgn() * absolute(x).root(3),
    "conjugate": lambda x: x,
    "entr": lambda x: -_xlogy(x, x),
    "exp2": lambda x: arb(2) ** x,
    "expit": lambda x: 1 / (1 + (-x).exp()),
    "fabs": absolute,
    "float_power": power,
    "gammainc": lambda a, x: x.gamma_lower(a, regularized=1),
    "gammaincc": lambda a, x: x.gamma_upper(a, regularized=1),
    "gammaln": _gammaln,
    "hypot": lambda x, y: (x * x + y * y).nonnegative_part().sqrt(),
    "kl_div": lambda x, y: _relative_entropy(x, y) - x + y,
    "log10": lambda x: x.log() / arb(10).log(),
    "log2": lambda x: x.log() / arb(2).log(),
    "log_ndtr": lambda x: _ndtr(x).log(),
    "logaddexp": _logaddexp,
    "logit": lambda x: (x / (1 - x)).log(),
    "maximum": arb.max,
    "minimum": arb.min,
    "ndtr": _ndtr,
    "ndtri": _ndtri,
    "power": power,
    "psi": arb.digamma,
    "rel_entr": _relative_entropy,
    "sign": arb.sgn,
    "square": lambda x: power(x, arb(2)),
    "xlog1py": lambda x, y: _xlogy(x, 1 + y),
    "xlogy": _xlogy,
}


def _exact_power(base: fmpq, exponent: fmpq) -> fmpq | None:
    """The power as a fraction, or None. An `fmpq` has numerator p and denominator q."""
    if exponent.q == 2:
        root = _exact_root(base)
        return None if root is None else _exact_power(root, 2 * exponent)
    is_short = base.height_bits() * abs(exponent.p) <= _MOST_BITS_OF_A_POWER
    is_defined = base != 0 or exponent >= 0
    if exponent.q == 1 and is_short and is_defined:
        return base ** int(exponent.p)
    return None


def _exact_root(x: fmpq) -> fmpq | None:
    if x < 0:
        return None
    root = fmpq(x.p.isqrt(), x.q.isqrt())
    return root if root * root == x else None


def _exact_logarithm(base: int) -> Callable[[fmpq], int | None]:
    """Return a logarithm that is exact at powers of the base, so that ceil(log2(8)) is 3."""

    def logarithm(x: fmpq) -> int | None:
        if x <= 0:
            return None
        nearest = round(float(arb(x).log() / arb(base).log()))
        return nearest if fmpq(base) ** nearest == x else None

    return logarithm


ON_FRACTIONS: dict[str, Callable[..., Any]] = {
    "absolute": abs,
    "ceil": fmpq.ceil,
    "conjugate": lambda x: x,
    "fabs": abs,
    "float_power": _exact_power,
    "floor": fmpq.floor,
    "log10": _exact_logarithm(10),
    "log2": _exact_logarithm(2),
    "maximum": max,
    "minimum": min,
    "power": _exact_power,
    "real": lambda x: x,
    "sign": lambda x: (x > 0) - (x < 0),
    "sqrt": _exact_root,
    "square": lambda x: x * x,
}
"""The ufuncs that may map fractions to a fraction. Each returns None where it does not."""

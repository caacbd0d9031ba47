"""The ufuncs of NumPy and scipy.special, by name, on python-flint's `arb`."""

from collections.abc import Callable

from flint import arb


def absolute(x: arb) -> arb:
    return abs(x).nonnegative_part()


def power(base: arb, exponent: arb) -> arb:
    """Unlike `arb`'s own, this allows a base that may be zero."""
    if base.contains(0) and exponent > 0:
        highest = base.abs_upper() ** exponent
        if base >= 0 or (exponent / 2).is_integer():
            return highest.union(arb(0)).nonnegative_part()
        if exponent.is_integer():
            return highest.union(-highest)
    return base**exponent


def quotient(x: arb, y: arb) -> arb:
    return (x / y).floor()


def remainder(x: arb, y: arb) -> arb:
    return x - y * quotient(x, y)


def _logaddexp(x: arb, y: arb) -> arb:
    return x.max(y) + (-abs(x - y)).exp().log1p()


def _xlogy(x: arb, y: arb) -> arb:
    return x if x.is_zero() else x * y.log()


def _ndtr(x: arb) -> arb:
    return (-x / arb(2).sqrt()).erfc() / 2


_SAME_NAME = "sqrt exp expm1 log log1p sin cos tan sinh cosh tanh floor ceil erf erfc erfinv gamma"

FUNCTIONS: dict[str, Callable[..., arb]] = {
    **{name: getattr(arb, name) for name in _SAME_NAME.split()},
    "absolute": absolute,
    "arccos": arb.acos,
    "arccosh": arb.acosh,
    "arcsin": arb.asin,
    "arcsinh": arb.asinh,
    "arctan": arb.atan,
    "arctanh": arb.atanh,
    "betaln": lambda a, b: a.lgamma() + b.lgamma() - (a + b).lgamma(),
    "cbrt": lambda x: x.sgn() * absolute(x).root(3),
    "conjugate": lambda x: x,
    "entr": lambda x: -_xlogy(x, x),
    "exp2": lambda x: arb(2) ** x,
    "expit": lambda x: 1 / (1 + (-x).exp()),
    "fabs": absolute,
    "gammaln": arb.lgamma,
    "hypot": lambda x, y: (x * x + y * y).nonnegative_part().sqrt(),
    "kl_div": lambda x, y: _xlogy(x, x / y) - x + y,
    "log10": lambda x: x.log() / arb(10).log(),
    "log2": lambda x: x.log() / arb(2).log(),
    "log_ndtr": lambda x: _ndtr(x).log(),
    "logaddexp": _logaddexp,
    "logit": lambda x: (x / (1 - x)).log(),
    "maximum": arb.max,
    "minimum": arb.min,
    "ndtr": _ndtr,
    "power": power,
    "psi": arb.digamma,
    "rel_entr": lambda x, y: _xlogy(x, x / y),
    "sign": arb.sgn,
    "square": lambda x: power(x, arb(2)),
    "xlogy": _xlogy,
}

"""Versions on balls of the library functions that would otherwise work in floating point."""

import math
import sys
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np
from flint import arb
from scipy import special

from kdecore._splines.function import Function
from kdecore.testing.balls.distributions import FAMILIES
from kdecore.testing.balls.linalg import expm, logm, sqrtm
from kdecore.testing.balls.numbers import (
    Ball,
    BallArray,
    Inexact,
    Truth,
    as_balls,
    as_index,
    ball,
    broadcast_over,
    linear_algebra,
    named,
)
from kdecore.testing.balls.splines import function_on_balls

_MATH = {
    **{name: name for name in ["sqrt", "cbrt", "exp", "exp2", "expm1", "log2", "log10", "log1p"]},
    **{name: name for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{name: name for name in ["erf", "erfc", "gamma", "fabs"]},
    **{f"a{name}": f"arc{name}" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    "lgamma": "gammaln",
    "pow": "power",
}
"""The ufunc for each function of the math module."""


def _log(x: Any, base: Any = None) -> Ball:
    if base is None:
        return named("log")(x)
    if isinstance(base, int) and base in (2, 10):
        return named(f"log{base}")(x)
    return _log(x) / _log(base)


def _float(x: Any = 0) -> Any:
    if not isinstance(x, str):
        return as_balls(x)
    is_infinite = x.lower().lstrip("+-").startswith("inf")
    return Ball(arb(float(x))) if is_infinite else ball(Fraction(x))


def _int(x: Any = 0, *base: Any) -> int:
    return math.trunc(x) if isinstance(x, Ball) else int(x, *base)


def _fraction(numerator: Any = 0, denominator: Any = 1) -> Ball:
    return _float(numerator) / denominator


def _isinstance(value: Any, kinds: Any) -> bool:
    """`isinstance`. A ball may stand for an int or a float, so a test for just one is refused."""
    if not isinstance(value, Ball | Truth):
        return isinstance(value, kinds)
    accepts_floats = isinstance(0.5, kinds)
    accepts_ints = isinstance(1, kinds)
    if accepts_floats != accepts_ints:
        raise Inexact("it asks for the type of a number")
    return accepts_floats


def _extreme(builtin: Callable[..., Any], name: str, *values: Any, **options: Any) -> Any:
    """`max` or `min`. Inexact balls go to the ufunc `name`, since they may overlap."""
    entries = list(values[0]) if len(values) == 1 else values
    are_numbers = all(isinstance(entry, Ball | int) for entry in entries)
    is_inexact = are_numbers and any(ball(entry).fraction is None for entry in entries)
    if is_inexact and not options:
        return reduce(named(name), entries)
    return builtin(entries, **options)


def _arange(start: Any, stop: Any = None, step: Any = 1) -> Any:
    if stop is None:
        return _arange(0, start, step)
    count = math.ceil((ball(stop) - start) / step)
    indices = as_balls(np.arange(int(count)))
    return ball(start) + indices * ball(step)


def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    intervals = num - 1 if endpoint else num
    step = (ball(stop) - start) / max(1, intervals)
    return start + _arange(num) * step


def _logsumexp(a: Any, axis: Any = None, b: Any = 1, keepdims: bool = False) -> Any:
    terms = as_balls(b) * np.exp(as_balls(a))
    return np.log(np.sum(terms, axis=axis, keepdims=keepdims))


def _softmax(x: Any, axis: Any = None) -> Any:
    return np.exp(as_balls(x) - _logsumexp(x, axis, keepdims=True))


def _comb(N: Any, k: Any, *, exact: bool = False) -> Any:
    return broadcast_over(lambda n, j: math.comb(n, j) if 0 <= j <= n else 0, N, k)


def _factorial(n: Any, exact: bool = False) -> Any:
    return broadcast_over(lambda k: math.factorial(k) if k >= 0 else 0, n)


def _polygamma(n: Any, x: Any) -> Any:
    whole_orders = as_index(as_balls(n))
    return broadcast_over(named("polygamma"), whole_orders, x)


def _zeta(x: Any, q: Any = 1) -> Any:
    return broadcast_over(lambda s, shift: Ball(s.arb.zeta(shift.arb)), x, q)


_VERSIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(math, name): named(ufunc) for name, ufunc in _MATH.items()},
    math.log: _log,
    math.fsum: lambda terms: sum(terms, ball(0)),
    math.hypot: lambda *x: reduce(named("hypot"), x, ball(0)),
    float: _float,
    np.float64: _float,
    int: _int,
    np.int64: _int,
    Fraction: _fraction,
    Function: function_on_balls,
    isinstance: _isinstance,
    max: partial(_extreme, max, "maximum"),
    min: partial(_extreme, min, "minimum"),
    np.arange: _arange,
    np.linspace: _linspace,
    np.isscalar: lambda x: not isinstance(x, BallArray | list | tuple),
    special.comb: _comb,
    special.factorial: _factorial,
    special.logsumexp: _logsumexp,
    special.polygamma: _polygamma,
    special.softmax: _softmax,
    special.zeta: _zeta,
}
_BY_ID = {id(function): version for function, version in _VERSIONS.items()}
"""The same by id, since a value that is looked up may not be hashable."""
_SCIPY_LINALG = {
    "expm": partial(linear_algebra, expm),
    "logm": partial(linear_algebra, logm),
    "sqrtm": partial(linear_algebra, sqrtm),
    **{name: getattr(np.linalg, name) for name in ("det", "inv", "norm", "solve", "svdvals")},
}
_ABSENT = object()


def version_on_balls(value: Any) -> Any:
    """Return the version on balls of a library's function or distribution, or None."""
    if id(value) in _BY_ID:
        return _BY_ID[id(value)]
    # These modules are slow to import. If the claim has not loaded one, it cannot be using it.
    scipy_linalg = sys.modules.get("scipy.linalg")
    for name, version in _SCIPY_LINALG.items():
        if value is getattr(scipy_linalg, name, _ABSENT):
            return version
    scipy_stats = sys.modules.get("scipy.stats")
    for name, family in FAMILIES.items():
        # Types are compared, because a frozen distribution holds its own copy of the family.
        if type(value) is type(getattr(scipy_stats, name, None)):
            return family
    return None

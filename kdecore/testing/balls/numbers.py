"""Balls and arrays of balls, which NumPy's operators and functions accept."""

import math
import operator
from collections.abc import Callable
from functools import partial
from numbers import Rational
from typing import Any

import numpy as np
from flint import arb

from kdecore.testing.balls.functions import FUNCTIONS, absolute, power, quotient, remainder
from kdecore.testing.balls.linalg import LINEAR_ALGEBRA

_EXACT_BITS = 32
_RELATIVE_RADIUS = 2.0**-50
_REDUCTIONS = "sum", "prod", "mean", "max", "min", "item"
"""NumPy's scalars have these methods, so one function may serve numbers and arrays."""


def enclosure(value: Any) -> arb:
    """A float with a long mantissa, such as ``np.log(3)``, has been rounded, so it gets a radius.

    Otherwise its error could pass for a violation wherever the two sides nearly cancel.
    """
    if isinstance(value, Ball):
        return value.arb
    if isinstance(value, arb):
        return value
    if isinstance(value, Rational):
        return arb(int(value.numerator)) / arb(int(value.denominator))
    if isinstance(value, np.bool_):
        return arb(int(value))
    if not isinstance(value, float):
        raise TypeError(f"a {type(value).__name__} cannot be made a ball")
    if not math.isfinite(value) or math.ldexp(math.frexp(value)[0], _EXACT_BITS).is_integer():
        return arb(value)
    return arb(value, abs(value) * _RELATIVE_RADIUS)


def apply(function: Callable[..., arb], *values: Any) -> "Ball":
    return Ball(function(*map(enclosure, values)))


def _operator(function: Callable[[arb, arb], arb], *, reflected: bool = False) -> Any:
    def method(self: "Ball", other: Any) -> "Ball":
        if isinstance(other, np.ndarray):
            return NotImplemented
        return apply(function, other, self) if reflected else apply(function, self, other)

    return method


def _comparison(holds: Callable[[arb, arb], bool], fails: Callable[[arb, arb], bool]) -> Any:
    def method(self: "Ball", other: Any) -> bool:
        if isinstance(other, np.ndarray):
            return NotImplemented
        pair = self.arb, enclosure(other)
        if holds(*pair) == fails(*pair):
            raise ArithmeticError("it compares two numbers that are too close to tell apart")
        return holds(*pair)

    return method


def _array_ufunc(self: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    name = ufunc.__name__
    if name in FUNCTIONS:
        identity = {"identity": None} if name in ("maximum", "minimum") else {}
        ufunc = np.frompyfunc(partial(apply, FUNCTIONS[name]), ufunc.nin, 1, **identity)
    elif not any("O" in loop for loop in ufunc.types):
        raise TypeError(f"ball arithmetic has no {name}")
    if "out" in options:
        options["out"] = tuple(map(_plain, options["out"]))
    return _wrapped(getattr(ufunc, method)(*map(_plain, inputs), **options))


class Ball:
    """An `arb` that cannot lose its radius unnoticed."""

    __slots__ = ("arb",)

    def __init__(self, value: Any) -> None:
        self.arb = enclosure(value)

    __add__ = __radd__ = _operator(operator.add)
    __mul__ = __rmul__ = _operator(operator.mul)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, reflected=True)
    __truediv__ = _operator(operator.truediv)
    __rtruediv__ = _operator(operator.truediv, reflected=True)
    __floordiv__, __rfloordiv__ = _operator(quotient), _operator(quotient, reflected=True)
    __mod__, __rmod__ = _operator(remainder), _operator(remainder, reflected=True)
    __pow__, __rpow__ = _operator(power), _operator(power, reflected=True)
    __lt__, __ge__ = _comparison(operator.lt, operator.ge), _comparison(operator.ge, operator.lt)
    __gt__, __le__ = _comparison(operator.gt, operator.le), _comparison(operator.le, operator.gt)
    __eq__, __ne__ = _comparison(operator.eq, operator.ne), _comparison(operator.ne, operator.eq)

    def __pos__(self) -> "Ball":
        return self

    def __neg__(self) -> "Ball":
        return Ball(-self.arb)

    def __abs__(self) -> "Ball":
        return Ball(absolute(self.arb))

    def __bool__(self) -> bool:
        return self != 0

    def __float__(self) -> float:
        raise TypeError(
            "it converts a number to a float, as float(), the math module, np.arange, an array of "
            "floats and compiled code do; use NumPy's ufuncs, or range, in their place"
        )

    def __index__(self) -> int:
        """A whole number can then be a length or an index, and still be a ball in a formula."""
        whole = self.arb.unique_fmpz() if self.arb.is_exact() else None
        if whole is None:
            raise TypeError("it uses a number that may not be whole as an integer")
        return int(whole)

    def __repr__(self) -> str:
        return self.arb.str(17)

    def __getattr__(self, name: str) -> Any:
        """On a plain array of objects, NumPy's `log` calls each entry's `log`, and so on."""
        if name in _REDUCTIONS:
            return lambda: self
        if name not in FUNCTIONS:
            raise AttributeError(f"a ball has no attribute {name!r}")
        return partial(apply, FUNCTIONS[name], self)

    __array_ufunc__ = _array_ufunc


class BallArray(np.ndarray):
    """An array of balls, for which NumPy finds the functions that plain objects lack."""

    __array_ufunc__ = _array_ufunc

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in LINEAR_ALGEBRA:
            return _wrapped(super().__array_function__(function, types, args, options))
        args = [_entrywise(enclosure, a) if isinstance(a, np.ndarray) else a for a in args]
        result = LINEAR_ALGEBRA[function](*args, **options)
        return type(result)(*map(Ball, result)) if isinstance(result, tuple) else as_balls(result)


def as_balls(values: Any, *, exact: bool = False) -> Any:
    """A `Ball` or a `BallArray`. Floats that are `exact` get no radius."""
    return _wrapped(_entrywise(lambda value: Ball(arb(value) if exact else value), values))


def _entrywise(function: Callable[[Any], Any], values: Any) -> Any:
    return np.frompyfunc(function, 1, 1)(_plain(values))


def _plain(value: Any) -> Any:
    """The same entries, in a form that NumPy does not hand back to this module."""
    return np.asarray(value) if isinstance(value, Ball | BallArray) else value


def _wrapped(result: Any) -> Any:
    if isinstance(result, np.ndarray) and result.dtype == object:
        return result.view(BallArray) if result.ndim else result.item()
    return result

"""Single numbers: balls, integers whose quotients are exact, and truth values."""

import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from fractions import Fraction
from functools import partial
from numbers import Rational
from typing import Any, ClassVar

import numpy as np
from flint import arb, fmpq

from kdecore.testing.balls.arithmetic import ARITHMETIC, Inexact
from kdecore.testing.balls.functions import FUNCTIONS, ON_FRACTIONS, OPERATIONS

IN_NUMPY = ContextVar("in_numpy", default=False)
"""Whether one of NumPy's own functions is running."""
_NUMPY_LITERALS = 0.0, 0.5, 1.0, 2.0
"""The floats that NumPy's own code uses as exact constants."""
_MOST_BITS = 4096
"""A longer fraction is slow, so it is treated as a ball."""
_REDUCTIONS = "sum", "prod", "mean", "max", "min", "item"
"""NumPy's scalars have these methods, so one function may serve numbers and arrays."""


def ball(value: Any) -> "Ball":
    """Convert an exact number or an `arb` to a `Ball`.

    A float is refused. Lifting has converted the user's own floats, so any other was computed.
    """
    if isinstance(value, Ball):
        return value
    if isinstance(value, int | np.integer | np.bool_):
        return Ball(fmpq(int(value)))
    if isinstance(value, arb | fmpq):
        return Ball(value)
    if isinstance(value, Rational):
        return Ball(fmpq(int(value.numerator), int(value.denominator)))
    if isinstance(value, float | np.floating):
        if IN_NUMPY.get() and value in _NUMPY_LITERALS:
            return ball(Fraction(float(value)))
        raise Inexact("part of it is computed in floating point")
    raise Inexact(f"a {type(value).__name__} cannot be made a ball")


def apply(name: str, *values: Any) -> "Ball":
    """Apply the ufunc of this name to single numbers. The result is a fraction if it can be."""
    balls = [ball(value) for value in values]
    fractions = [each.fraction for each in balls if each.fraction is not None]
    if name in ON_FRACTIONS and len(fractions) == len(balls):
        result = ON_FRACTIONS[name](*fractions)
        if result is not None:
            return Ball(fmpq(result))
    return Ball(ARITHMETIC.get().apply(name, balls))


def named(name: str) -> Callable[..., "Ball"]:
    """Return the ufunc of this name, as a function of single numbers."""
    return partial(apply, name)


def _operation(name: str) -> Callable[[Any, Any], "Ball"]:
    """Return a quicker `named(name)`, for addition, subtraction, multiplication or division."""
    function = OPERATIONS[name]

    def operation(x: Any, y: Any) -> "Ball":
        x = ball(x)
        y = ball(y)
        if x.fraction is None or y.fraction is None:
            return Ball(ARITHMETIC.get().apply(name, (x, y)))
        return Ball(function(x.fraction, y.fraction))

    return operation


def _has_priority(other: Any) -> bool:
    """Whether the other operand should handle an operator, as an array or a `Function` must."""
    opts_out_of_ufuncs = getattr(type(other), "__array_ufunc__", NotImplemented) is None
    return isinstance(other, np.ndarray) or opts_out_of_ufuncs


def _operators(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """Return the two methods for an operator, such as `__add__` and `__radd__`."""

    def method(self: Any, other: Any) -> Any:
        return NotImplemented if _has_priority(other) else operation(self, other)

    def reflected(self: Any, other: Any) -> Any:
        return NotImplemented if isinstance(other, np.ndarray) else operation(other, self)

    return method, reflected


def _comparison(relation: Callable[[Any, Any], bool]) -> Any:
    def method(self: "Ball", other: Any) -> Any:
        if isinstance(other, np.ndarray | str | None):
            return NotImplemented
        other = ball(other)
        if self.fraction is not None and other.fraction is not None:
            return Truth(relation(self.fraction, other.fraction))
        return Truth(ARITHMETIC.get().compare(relation, self, other))

    return method


class Ball:
    """A real number that refuses to be converted to a float.

    Its `value` is an exact fraction, an `arb` that encloses it, or a formula of the prover's.
    `fraction` is the value if that is a short fraction, and otherwise None.
    Fractions can decide a tie, such as 7/10 − 1/2 ≥ 1/5, which overlapping balls cannot.
    """

    __slots__ = ("fraction", "value")
    __array_ufunc__: ClassVar[Any]  # The module `arrays` supplies it.

    def __init__(self, value: Any) -> None:
        is_short_fraction = isinstance(value, fmpq) and value.height_bits() <= _MOST_BITS
        self.fraction: Any = value if is_short_fraction else None
        self.value = value

    @property
    def arb(self) -> arb:
        if not isinstance(self.value, arb | fmpq):
            raise Inexact("it needs a number, where there is a formula")
        return self.value if isinstance(self.value, arb) else arb(self.value)

    __add__, __radd__ = _operators(_operation("add"))
    __sub__, __rsub__ = _operators(_operation("subtract"))
    __mul__, __rmul__ = _operators(_operation("multiply"))
    __truediv__, __rtruediv__ = _operators(_operation("divide"))
    __floordiv__, __rfloordiv__ = _operators(lambda x, y: named("floor")(ball(x) / y))
    __mod__, __rmod__ = _operators(lambda x, y: x - y * (ball(x) // y))
    __pow__, __rpow__ = _operators(named("power"))
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)

    @property
    def real(self) -> "Ball":
        return self

    def __pos__(self) -> "Ball":
        return self

    def __neg__(self) -> "Ball":
        return Ball(-self.value)

    def __abs__(self) -> "Ball":
        return named("absolute")(self)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> float:
        raise Inexact("it passes a number to code that works in floating point")

    def __index__(self) -> int:
        """Let a ball that is exactly whole serve as a length or an index."""
        if self.fraction is not None and self.fraction.q == 1:
            return int(self.fraction.p)
        # `unique_fmpz` gives the one integer in a ball, or None.
        whole = self.arb.unique_fmpz() if self.arb.is_exact() else None
        if whole is None:
            raise Inexact("it uses a number that may not be whole as an integer")
        return int(whole)

    def __floor__(self) -> "Whole":
        return Whole(named("floor")(self))

    def __ceil__(self) -> "Whole":
        return Whole(named("ceil")(self))

    def __trunc__(self) -> "Whole":
        return math.floor(self) if self >= 0 else math.ceil(self)

    def __round__(self, digits: int | None = None) -> Any:
        """Round to the nearest, with ties to even, as Python does."""
        places = 0 if digits is None else digits
        unit = ball(10) ** -places
        shifted = self / unit + Fraction(1, 2)
        nearest = math.floor(shifted)
        if nearest % 2 and shifted == nearest:  # A tie went up to an odd number.
            nearest -= 1
        return nearest if digits is None else nearest * unit

    def __hash__(self) -> int:
        if self.fraction is None:
            raise Inexact("it uses a number that is not a fraction as a key")
        return hash(Fraction(int(self.fraction.p), int(self.fraction.q)))

    def __repr__(self) -> str:
        return self.arb.str(17) if isinstance(self.value, arb | fmpq) else repr(self.value)

    def __getattr__(self, name: str) -> Any:
        """Provide methods such as `log`, which NumPy calls on each entry of an array of objects."""
        if name in _REDUCTIONS:  # The sum or mean of one number is that number.
            return lambda: self
        if name not in FUNCTIONS:
            raise AttributeError(f"a ball has no attribute {name!r}")
        return partial(named(name), self)


def _on_integers(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """Return the two methods for an operator of `Whole`."""

    def operation(x: Any, y: Any) -> Any:
        if isinstance(x, int) and isinstance(y, int):
            is_negative_power = function is operator.pow and y < 0
            gives_an_integer = function is not operator.truediv and not is_negative_power
            if gives_an_integer:
                return Whole(function(int(x), int(y)))
        elif isinstance(x, list | tuple | str) or isinstance(y, list | tuple | str):
            return NotImplemented  # The sequence handles it, as in [0] * n.
        return function(ball(x), ball(y))

    return _operators(operation)


class Whole(int):
    """An integer that serves as a length or an index, and whose quotients are balls."""

    __add__, __radd__ = _on_integers(operator.add)
    __sub__, __rsub__ = _on_integers(operator.sub)
    __mul__, __rmul__ = _on_integers(operator.mul)
    __truediv__, __rtruediv__ = _on_integers(operator.truediv)
    __floordiv__, __rfloordiv__ = _on_integers(operator.floordiv)
    __mod__, __rmod__ = _on_integers(operator.mod)
    __pow__, __rpow__ = _on_integers(operator.pow)
    __lshift__, __rlshift__ = _on_integers(operator.lshift)

    def __neg__(self) -> "Whole":
        return Whole(-int(self))

    def __abs__(self) -> "Whole":
        return Whole(abs(int(self)))

    __array_ufunc__: ClassVar[Any]  # The module `arrays` supplies it.


def _logical(function: Callable[[bool, bool], bool]) -> tuple[Any, Any]:
    """Return the two methods for &, | or ^: logical on truth values, bitwise on integers."""

    def operation(x: Any, y: Any) -> Any:
        if all(isinstance(each, Truth | bool | np.bool_) for each in (x, y)):
            return Truth(function(bool(x), bool(y)))
        return Whole(function(operator.index(x), operator.index(y)))  # type: ignore[arg-type]

    return _operators(operation)


class Truth(Whole):
    """A truth value. It adds as 0 or 1, like Python's `bool`, and `~` negates it, as in NumPy."""

    __and__, __rand__ = _logical(operator.and_)
    __or__, __ror__ = _logical(operator.or_)
    __xor__, __rxor__ = _logical(operator.xor)

    def __invert__(self) -> "Truth":
        return Truth(not self)

"""Arrays of balls, and the routing of NumPy's functions to ball arithmetic."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import fmpq, fmpz

from kdecore.testing.balls.arithmetic import ARITHMETIC, Inexact
from kdecore.testing.balls.functions import FUNCTIONS, WITHOUT_A_UFUNC
from kdecore.testing.balls.linalg import LINEAR_ALGEBRA
from kdecore.testing.balls.scalars import IN_NUMPY, Ball, Truth, Whole, ball, named


def _array_ufunc(self: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    """Run a ufunc entry by entry on balls, unless it is logic on truth values."""
    name = ufunc.__name__
    arrays = [np.asarray(bool(x) if isinstance(x, Truth) else x) for x in inputs]
    if "out" in options:
        options["out"] = tuple(map(_plain, options["out"]))
    if "where" in options:
        options["where"] = _plain(options["where"])
    if name.startswith("logical_"):
        arrays = [array.astype(bool) for array in arrays]
    if not _is_logic(ufunc, method, arrays):
        arrays = [_with_objects(array) for array in arrays]
        options.pop("dtype", None)
        if name == "add" and method == "reduce" and _is_a_sum_of_fractions(arrays[0], **options):
            # Sums of many indicators are common, and ten times quicker without a ball at each step.
            return Ball(sum((entry.fraction for entry in arrays[0].flat), fmpq(0)))
        ufunc = _ufunc_on_balls(ufunc)
    run = getattr(ufunc, method)
    return wrapped(run(*arrays, **options))


# Ufuncs are called on single numbers too. This is set here because `scalars` cannot import arrays.
Ball.__array_ufunc__ = _array_ufunc
Whole.__array_ufunc__ = _array_ufunc


def _is_logic(ufunc: Any, method: str, arrays: list[Any]) -> bool:
    """Whether the call takes and gives truth values. A sum of truth values is a count instead."""
    is_logical = ufunc.__name__.startswith(("logical_", "bitwise_"))
    if method != "__call__" and not is_logical:
        return False
    boolean_signature = "?" * ufunc.nin + "->?"  # "?" is NumPy's code for bool, and "O" for object.
    return boolean_signature in ufunc.types and all(array.dtype == bool for array in arrays)


def _with_objects(array: Any) -> Any:
    return array if array.dtype == object else np.asarray(entrywise(ball, array))


def _ufunc_on_balls(ufunc: Any) -> Any:
    name = ufunc.__name__
    if name in ("maximum", "minimum"):
        # An identity of None lets NumPy reduce over several axes at once.
        return np.frompyfunc(named(name), ufunc.nin, 1, identity=None)
    if name in FUNCTIONS or name in WITHOUT_A_UFUNC:
        return np.frompyfunc(named(name), ufunc.nin, 1)
    takes_objects = any("O" in signature for signature in ufunc.types)
    if not takes_objects:
        raise Inexact(f"ball arithmetic has no {name}")
    return ufunc


def _is_a_sum_of_fractions(
    array: Any, axis: Any = 0, keepdims: bool = False, where: Any = True, **others: Any
) -> bool:
    """Whether `np.add.reduce` with these options adds up the whole of an array of fractions."""
    is_total = axis is None and not keepdims and where is True and not others
    return is_total and all(type(x) is Ball and x.fraction is not None for x in array.flat)


class BallArray(np.ndarray):
    """An array of balls or of truth values, whose arithmetic never uses machine numbers."""

    __array_ufunc__ = _array_ufunc

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in LINEAR_ALGEBRA:
            return wrapped(super().__array_function__(function, types, args, options))
        return linear_algebra(LINEAR_ALGEBRA[function], *args, **options)

    @property
    def shape(self) -> tuple[int, ...]:
        """Lengths are `Whole`, so that 1 / x.shape[0] is exact, except within NumPy's own code."""
        return super().shape if IN_NUMPY.get() else tuple(map(Whole, super().shape))

    @shape.setter
    def shape(self, shape: Any) -> None:
        vars(np.ndarray)["shape"].__set__(self, shape)  # `super()` cannot reach a setter.

    @property
    def size(self) -> int:
        return super().size if IN_NUMPY.get() else Whole(super().size)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(as_index(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(as_index(key), value)

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        """Convert the entries. A type of float changes nothing, and a type of integer truncates."""
        kind = np.dtype(dtype).kind
        if kind == "b":
            return wrapped(np.asarray(self).astype(bool))
        is_integer = kind in ("i", "u")
        if not is_integer and kind not in ("f", "O"):
            raise Inexact(f"ball arithmetic has no {np.dtype(dtype)}")
        balls = as_balls(self)
        return as_balls(entrywise(math.trunc, balls)) if is_integer else balls

    def argmax(self, *args: Any, **options: Any) -> Any:
        return as_balls(np.asarray(self).argmax(*args, **options))

    def argmin(self, *args: Any, **options: Any) -> Any:
        return as_balls(np.asarray(self).argmin(*args, **options))

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        left = _plain(as_balls(self))
        right = _plain(as_balls(other))
        return wrapped(np.dot(left, right))


def linear_algebra(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call a function of `linalg` on balls, converting to and from its arrays of `arb`."""
    formula = ARITHMETIC.get().matrix_formula(function)
    if formula is not None:
        return formula(as_balls(args[0]), *args[1:], **options)
    result = function(*map(_with_arbs, args), **options)
    if isinstance(result, tuple):
        named_tuple = type(result)
        return named_tuple(*map(ball, result))
    return as_balls(result)


def _with_arbs(argument: Any) -> Any:
    if not isinstance(argument, np.ndarray | list):
        return argument
    return entrywise(lambda entry: ball(entry).arb, argument)


def as_index(key: Any) -> Any:
    """Return an index that NumPy accepts, with machine integers in place of whole balls."""
    if isinstance(key, tuple):
        return tuple(map(as_index, key))
    if isinstance(key, Truth):
        return bool(key)
    if isinstance(key, list) and key:
        return [as_index(each) for each in key]
    if isinstance(key, np.ndarray) and key.dtype == object:
        return np.asarray(entrywise(operator.index, key), dtype=np.intp)
    return operator.index(key) if isinstance(key, Ball | Whole) else _plain(key)


def as_balls(values: Any, read: Callable[[Any], Ball] = ball) -> Any:
    """Return a `Ball` or a `BallArray`, by converting each entry with `read`."""
    return wrapped(entrywise(read, values))


def entrywise(function: Callable[[Any], Any], values: Any) -> Any:
    return np.frompyfunc(function, 1, 1)(np.asarray(values, dtype=object))


def broadcast_over(function: Callable[..., Any], *arguments: Any) -> Any:
    """Apply a function of single balls to arrays, which are broadcast together."""
    arrays = [np.asarray(as_balls(argument)) for argument in arguments]
    ufunc = np.frompyfunc(function, len(arrays), 1)
    return as_balls(ufunc(*arrays))


def _plain(value: Any) -> Any:
    """Convert to an ordinary array of objects, so that NumPy does not call this module again."""
    return np.asarray(value) if isinstance(value, Ball | BallArray) else value


def wrapped(result: Any) -> Any:
    """Convert a result of NumPy's to a `BallArray`, a `Truth` or a `Whole`, where one fits."""
    if isinstance(result, np.ndarray) and result.dtype in (object, bool):
        return result.view(BallArray) if result.ndim else wrapped(result.item())
    if isinstance(result, bool | np.bool_):
        return Truth(bool(result))
    return Whole(result) if type(result) in (int, fmpz) else result

"""Calls to NumPy from a lifted function, with balls for data and plain integers for indices."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kdecore.testing.balls.arguments import as_operand, as_parameter, unwrapped
from kdecore.testing.balls.library import version_on_balls
from kdecore.testing.balls.numbers import IN_NUMPY, as_balls, as_index, wrapped

# NumPy's functions, grouped by what their positional arguments mean. An operand is an argument
# that holds data, and so becomes balls. Shapes and indices stay integers.
_DTYPE_SECOND = np.array, np.asarray, np.zeros, np.ones
_SHAPE_FIRST = {np.zeros, np.ones, np.empty, np.eye, np.identity, np.tri, np.full}
_INDICES_ONLY = {np.triu_indices, np.tril_indices, np.diag_indices, np.indices, np.ix_, np.bincount}
_INDICES_SECOND = {np.repeat, np.delete, np.take, np.take_along_axis, np.roll, np.split, np.insert}
_PRODUCTS = {np.dot, np.vdot, np.inner, np.outer, np.tensordot, np.kron, np.cross, np.convolve}
_TWO_OPERANDS = _PRODUCTS | {np.correlate, np.polyval}
_OPERAND_NAMES = {"a", "b", "v", "x", "y", "p", "weights"}
"""NumPy's names for the arguments that are data."""

CheckedCall = Callable[[Callable[..., Any], Sequence[Any], dict[str, Any]], Any]
"""It calls a function with arguments and keywords, and refuses any float in the result."""


def is_ufunc(function: Any) -> bool:
    """Whether the function is a ufunc, or a method of one, such as `np.add.reduce`."""
    owner = getattr(function, "__self__", None)
    return isinstance(function, np.ufunc) or isinstance(owner, np.ufunc)


def call_ufunc(function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    if isinstance(function, np.ufunc):
        operand_count = function.nin
    else:
        operand_count = 2 if function.__name__ == "outer" else 1
    operands = [as_operand(x) for x in args[:operand_count]]
    return function(*operands, *args[operand_count:], **options)


def call_numpy(
    function: Any, args: Sequence[Any], options: dict[str, Any], checked: CheckedCall
) -> Any:
    """Call a function of NumPy's that is not a ufunc. Any `dtype` is applied afterwards."""
    args = list(args)
    dtype = unwrapped(options.pop("dtype", None))
    if function in _DTYPE_SECOND and len(args) == 2:
        dtype = unwrapped(args.pop())
    result = _call_without_dtype(function, args, options, checked)
    if dtype is None:
        return result
    # A single number goes through an array of one, to use `BallArray.astype`.
    array = wrapped(np.array(result, dtype=object, ndmin=1))
    converted = array.astype(dtype)
    return converted if np.ndim(result) else converted[0]


def _call_without_dtype(
    function: Any, args: list[Any], options: dict[str, Any], checked: CheckedCall
) -> Any:
    if function in _SHAPE_FIRST:
        shape = as_index(args[0])
        exact_type = object if function is np.full else int
        return as_balls(function(shape, *args[1:], **options, dtype=exact_type))
    if function in _INDICES_ONLY:
        return checked(function, as_index(tuple(args)), options)
    if version := version_on_balls(function):
        return checked(version, args, options)
    operand_count = _number_of_operands(function, args)
    operands = [as_operand(each) for each in args[:operand_count]]
    parameters = [as_parameter(each) for each in args[operand_count:]]
    args = operands + parameters
    options = {
        name: as_operand(value) if name in _OPERAND_NAMES else as_parameter(value)
        for name, value in options.items()
    }
    if function in _INDICES_SECOND and len(args) > 1:
        args[1] = as_index(args[1])
    return checked(partial(_in_numpy, function), args, options)


def _number_of_operands(function: Any, args: list[Any]) -> int:
    """How many of the first arguments are data."""
    if function is np.einsum:
        return len(args)
    return 2 if function in _TWO_OPERANDS else 1


def _in_numpy(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    token = IN_NUMPY.set(True)
    try:
        return function(*args, **options)
    finally:
        IN_NUMPY.reset(token)

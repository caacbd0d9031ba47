"""Conversions of the arguments that a lifted function passes to a library."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kdecore.testing.balls.numbers import Ball, Truth, Whole, as_balls, ball, wrapped


class StandIn:
    """A substitute for a target object. Its attributes are private, so as not to shadow any."""

    def __init__(self, target: Any) -> None:
        self._target = target


def unwrapped(value: Any) -> Any:
    """Replace a stand-in, or each of those in a tuple, by the object that it stands for."""
    if isinstance(value, tuple):
        return tuple(map(unwrapped, value))
    return value._target if isinstance(value, StandIn) else value


def _stands_for_a_range(value: Any) -> bool:
    return isinstance(value, StandIn) and isinstance(value._target, range)


def lifted_array(array: Any, read: Callable[[Any], Ball]) -> Any:
    """Return an array of numbers as a `BallArray`. `read` converts an entry that is no ball yet."""
    is_text = array.dtype.kind in ("U", "S")
    if is_text:
        return array
    if array.dtype == object:
        if array.size and all(type(x) is Truth for x in array.flat):
            return wrapped(np.asarray(array).astype(bool))
        if all(type(x) in (Ball, Whole) for x in array.flat):
            return wrapped(array)  # It is not copied, since the function may write through it.
    return as_balls(array, read)


def as_operand(value: Any) -> Any:
    """Convert data to balls, so that NumPy does not take its integers for machine integers."""
    if _stands_for_a_range(value):
        return as_balls(unwrapped(value))
    if isinstance(value, list | tuple):
        entries = [as_operand(each) for each in value]
        if any(isinstance(each, np.ndarray) for each in value):  # As in np.concatenate([a, b]).
            return type(value)(entries)
        return lifted_array(np.array(entries, dtype=object), ball)
    if isinstance(value, bool):
        return Truth(value)
    is_integer = isinstance(value, int) and not isinstance(value, Truth)
    return ball(value) if is_integer else value


def as_parameter(value: Any) -> Any:
    """Convert an argument that is not data, such as an axis or a length, to plain integers."""
    if isinstance(value, list | tuple):
        return type(value)(map(as_parameter, value))
    if _stands_for_a_range(value):
        return unwrapped(value)
    return int(value) if isinstance(value, Whole) else value

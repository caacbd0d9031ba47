"""Reverse-mode automatic differentiation, for arrays of floats.

A `Taped` array appends itself to a tape when it is made, and holds its parents: the taped arrays
from which it was computed. With each parent goes a pullback, the function that takes the gradient
in the result to the gradient in that parent.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from kdecore._utils.validation import Array

Pullback = Callable[[Any], Any]
_DIFFERENCE_STEP = 1e-6
"""The relative step of the central differences, for a ufunc that is not in `_GRADIENT_RULES`."""
_ORDERINGS = np.less, np.less_equal, np.greater, np.greater_equal


def _matmul_left(g: Any, z: Any, x: Any, y: Any) -> Any:
    """Return the gradient in x of z = x @ y, given the gradient g in z."""
    return g @ y.T if y.ndim == 2 else np.multiply.outer(g, y)


def _matmul_right(g: Any, z: Any, x: Any, y: Any) -> Any:
    """Return the gradient in y of z = x @ y, given the gradient g in z."""
    return x.T @ g if x.ndim == 2 else np.multiply.outer(x, g)


# For z = ufunc(x, y) and the gradient g in z, the rules give the gradients in x and in y.
_GRADIENT_RULES: dict[Any, list[Callable[..., Any]]] = {
    np.add: [
        lambda g, z, x, y: g,
        lambda g, z, x, y: g,
    ],
    np.subtract: [
        lambda g, z, x, y: g,
        lambda g, z, x, y: -g,
    ],
    np.multiply: [
        lambda g, z, x, y: g * y,
        lambda g, z, x, y: g * x,
    ],
    np.divide: [
        lambda g, z, x, y: g / y,
        lambda g, z, x, y: -g * z / y,
    ],
    np.power: [
        lambda g, z, x, y: g * y * x ** (y - 1),
        lambda g, z, x, y: g * z * np.log(x),
    ],
    np.maximum: [
        lambda g, z, x, y: g * (x >= y),
        lambda g, z, x, y: g * (x < y),
    ],
    np.minimum: [
        lambda g, z, x, y: g * (x <= y),
        lambda g, z, x, y: g * (x > y),
    ],
    np.matmul: [_matmul_left, _matmul_right],
    np.negative: [lambda g, z, x: -g],
    np.absolute: [lambda g, z, x: g * np.sign(x)],
    np.exp: [lambda g, z, x: g * z],
    np.log: [lambda g, z, x: g / x],
    np.sqrt: [lambda g, z, x: g / (2 * z)],
}


class Tape(list["Taped"]):
    """The arrays of one computation, in the order in which they were made."""

    compare: Callable[..., Any] | None = None

    @contextmanager
    def comparing_by(self, compare: Callable[..., Any]) -> Iterator[None]:
        """Inside the block, let `compare(ufunc, left, right)` answer `<`, `<=`, `>` and `>=`."""
        self.compare = compare
        try:
            yield
        finally:
            self.compare = None


class Taped(NDArrayOperatorsMixin):
    """An array that records how it was computed.

    It has no `__float__`, so that code which would drop the record raises a `TypeError`.
    """

    __slots__ = ("gradient", "parents", "tape", "value")

    def __init__(self, value: Any, tape: Tape, parents: Any = ()) -> None:
        self.value = value
        self.tape = tape
        self.parents = parents
        self.gradient: Any = None
        tape.append(self)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim

    def __len__(self) -> int:
        return len(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __iter__(self) -> Iterator["Taped"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> "Taped":
        indices = key if isinstance(key, tuple) else (key,)
        may_repeat_entries = any(isinstance(index, np.ndarray | list) for index in indices)

        def pullback(gradient: Any) -> Array:
            scattered = np.zeros(self.shape)
            if may_repeat_entries:
                np.add.at(scattered, key, gradient)
            else:
                scattered[key] = gradient
            return scattered

        return taped(self.value[key], (self, pullback))

    def reshape(self, *shape: Any) -> "Taped":
        def pullback(gradient: Any) -> Array:
            return gradient.reshape(self.shape)

        return taped(self.value.reshape(*shape), (self, pullback))

    def sum(self, axis: int | None = None) -> "Taped":
        def pullback(gradient: Any) -> Array:
            if axis is not None:
                gradient = np.expand_dims(gradient, axis)
            return np.full(self.shape, gradient)

        return taped(self.value.sum(axis), (self, pullback))

    def mean(self) -> "Taped":
        return self.sum() / self.value.size

    def max(self) -> "Taped":
        index = int(self.value.argmax())
        return self.reshape(-1)[index]

    def cumsum(self) -> "Taped":
        def pullback(gradient: Any) -> Array:
            return gradient[::-1].cumsum()[::-1]  # Each entry is in all the sums from its own on.

        return taped(self.value.cumsum(), (self, pullback))

    def _not_in_place(self, other: Any) -> Any:
        """Make Python treat `x += y` as `x = x + y`, because the tape needs the old value."""
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _not_in_place

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if self.tape.compare and ufunc in _ORDERINGS:
            return self.tape.compare(ufunc, *inputs)
        values = [plain(each) for each in inputs]
        result = ufunc(*values)
        if result.dtype == bool:  # A comparison has no gradient.
            return result
        if result.dtype == object:
            return NotImplemented

        def pullback(rule: Callable[..., Any], gradient: Any) -> Any:
            return rule(gradient, result, *values)

        parents = []
        for argument, rule in zip(inputs, _gradient_rules(ufunc), strict=True):
            if type(argument) is Taped:
                parents.append((argument, partial(pullback, rule)))
        return Taped(result, self.tape, parents)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.concatenate:
            return _concatenated(*args, **options)
        if function is np.stack and len(args) == 1 and not options:
            [rows] = args
            return _concatenated([row[None] for row in rows])
        if function is np.dot:
            return np.matmul(*args, **options)
        if function in (np.sum, np.mean, np.max):
            method = getattr(self, function.__name__)
            return method(*args[1:], **options)
        if function is np.ndim:
            return self.ndim
        return NotImplemented


def is_taped(array: Any) -> bool:
    return type(array) is Taped


def plain(array: Any) -> Any:
    """Return the value of a `Taped` array, or anything else unchanged."""
    return array.value if type(array) is Taped else array


def taped(value: Any, *arguments: tuple[Any, Pullback]) -> Any:
    """Record an operation's result, given each argument with its pullback.

    If no argument is taped, the value is returned as it is.
    """
    parents = [(argument, pullback) for argument, pullback in arguments if type(argument) is Taped]
    if not parents:
        return value
    first_parent, _ = parents[0]
    return Taped(value, first_parent.tape, parents)


def gradient_of(result: Any, variable: Taped) -> Array:
    """Return the gradient of a number with respect to `variable`. This empties the tape."""
    if is_taped(result):
        result.gradient = np.float64(1)
    while variable.tape:
        node = variable.tape.pop()
        if node.gradient is None:
            continue
        for parent, pullback in node.parents:
            term = _summed_to(pullback(node.gradient), parent.value.shape)
            parent.gradient = term if parent.gradient is None else parent.gradient + term
    if variable.gradient is None:
        return np.zeros(variable.shape)
    return variable.gradient


def _summed_to(gradient: Any, shape: tuple[int, ...]) -> Any:
    """Sum a gradient over the axes along which an argument of this shape was broadcast."""
    if gradient.shape == shape:
        return gradient
    added_axes = tuple(range(gradient.ndim - len(shape)))
    stretched_axes = tuple(axis for axis, length in enumerate(shape) if length == 1)
    return gradient.sum(added_axes).sum(stretched_axes, keepdims=True)


def _gradient_rules(ufunc: Any) -> list[Callable[..., Any]]:
    """Return the rule for the gradient in each of a ufunc's arguments."""
    if ufunc in _GRADIENT_RULES:
        return _GRADIENT_RULES[ufunc]
    return [partial(_by_differences, ufunc, index) for index in range(ufunc.nin)]


def _by_differences(ufunc: Any, index: int, gradient: Any, result: Any, *values: Any) -> Any:
    """Return the gradient in argument number `index` of a ufunc, by central differences."""
    step = _DIFFERENCE_STEP * (np.abs(values[index]) + _DIFFERENCE_STEP)
    ahead = list(values)
    ahead[index] = values[index] + step
    behind = list(values)
    behind[index] = values[index] - step
    rise = ufunc(*ahead) - ufunc(*behind)
    return gradient * rise / (2 * step)


def _concatenated(arrays: Sequence[Any], axis: int = 0) -> Taped:
    values = [plain(array) for array in arrays]
    earlier_axes = (slice(None),) * axis
    arguments = []
    start = 0
    for array, value in zip(arrays, values, strict=True):
        stop = start + value.shape[axis]
        own_part = (*earlier_axes, slice(start, stop))
        pullback = itemgetter(own_part)  # It takes this array's part of the gradient.
        arguments.append((array, pullback))
        start = stop
    return taped(np.concatenate(values, axis), *arguments)

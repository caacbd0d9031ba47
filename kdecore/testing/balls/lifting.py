"""Lifting: making a copy of a function or a value in which every number is exact or a ball.

A lifted function has the same instructions. Its constants, defaults, closure and globals are
lifted, and so is every function of the user's that it reaches. A library is reached through a
`Proxy`, which puts balls into each call and refuses floats that come out. If a float still arises,
it is refused when it meets a ball.
"""

import builtins
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from numbers import Rational
from types import CellType, EllipsisType, FunctionType, MethodType
from typing import Any

import numpy as np

from kdecore._splines.function import Function, remade
from kdecore.testing.balls.arguments import lifted_array
from kdecore.testing.balls.bytecode import lifted_code, may_store
from kdecore.testing.balls.constants import Literals, as_given, is_coarse, widened
from kdecore.testing.balls.distributions import is_distribution
from kdecore.testing.balls.library import version_on_balls
from kdecore.testing.balls.numbers import Ball, Whole, ball, wrapped
from kdecore.testing.balls.proxy import Proxy, is_user_function
from kdecore.testing.balls.splines import ON_BALLS

_NEVER_LIFTED = Ball, Whole, bool, str, bytes, slice, EllipsisType, type(None), np.dtype
_COLLECTIONS = list, tuple, set, frozenset
_CACHED_FUNCTION = type(cache(len))
"""The type of the wrappers that `functools.cache` makes."""


class Lifter:
    """Lifts values, and records any reason to doubt the floats among them.

    If it is `wary`, even a given float that looks exact, such as 0.0, is taken to be rounded.
    """

    def __init__(self, *, wary: bool = False) -> None:
        self.coarse: list[float] = []
        """Given floats that seem to have suffered cancellation."""
        self.trusts_a_float = False
        """Whether a given float was taken to be exact."""
        self._wary = wary
        self._code_may_store = False
        self._saw_stored_floats = False
        self._lifted: dict[int, Any] = {}
        """The lifted copy of each given value, by the value's id."""
        self._originals: list[Any] = []
        """The given values, kept alive so that Python does not reuse their ids."""

    @property
    def may_remember(self) -> bool:
        """Whether a list or dict may hold floats that earlier calls computed."""
        return self._code_may_store and self._saw_stored_floats

    def given(self, value: Any) -> Any:
        """Lift a value that existed before the function ran. Its floats are constants."""
        if isinstance(value, float):
            return self._read(value)
        if id(value) not in self._lifted:
            self._saw_stored_floats |= _is_container_of_rounded_floats(value)
            self._cache_lifted(value, self._lift(value, self.given, self._read))
        return self._lifted[id(value)]

    def computed(self, value: Any) -> Any:
        """Lift a value that a library returned. Any float in it is refused."""
        if type(value) is Ball:
            return value
        lifted = self._lift(value, self.computed, ball)
        # Keep the original if possible, since the function may go on to change it in place.
        return value if _has_same_entries(lifted, value) else lifted

    def _cache_lifted(self, original: Any, lifted: Any) -> None:
        self._originals.append(original)
        self._lifted[id(original)] = lifted

    def _read(self, value: Any) -> Ball:
        """Convert a given number to a ball, and record any doubt about it."""
        if not isinstance(value, float | np.floating):
            return ball(value)
        number = as_given(float(value))
        if is_coarse(number):
            self.coarse.append(float(value))
        if number.fraction is None:
            return number
        self.trusts_a_float = True
        return widened(float(value)) if self._wary else number

    def _lift(self, value: Any, lift: Callable[[Any], Any], read: Callable[[Any], Ball]) -> Any:
        """Lift any value, using `lift` for its parts and `read` for its numbers."""
        if isinstance(value, _NEVER_LIFTED) or type(value) is Proxy or is_distribution(value):
            return value
        if isinstance(value, Function):
            # Its coefficients are never widened, since its pieces would then no longer join.
            lift_coefficients = Lifter(wary=False).given if self._wary else lift
            return remade(value, ON_BALLS, lift_coefficients)
        if isinstance(value, np.bool_):
            return wrapped(value)
        if isinstance(value, int | np.integer):
            return Whole(value)
        if isinstance(value, float | np.floating | Rational):
            return read(value)
        if isinstance(value, np.ndarray):
            return wrapped(value) if value.dtype == bool else lifted_array(value, read)
        if type(value) in _COLLECTIONS:
            return type(value)(map(lift, value))
        if isinstance(value, tuple) and hasattr(value, "_make"):  # It is a named tuple.
            return value._make(map(lift, value))
        if type(value) is dict:
            return {lift(key): lift(entry) for key, entry in value.items()}
        if isinstance(value, type) and issubclass(value, BaseException):
            return value
        if function := self._lift_callable(value, lift):
            return function
        return Proxy(value, self, lift)

    def _lift_callable(self, value: Any, lift: Callable[[Any], Any]) -> Any:
        """Lift a function of the user's, in any of its usual wrappers. Otherwise return None."""
        if isinstance(value, partial):
            function = self.given(value.func)
            args = self.given(value.args)
            keywords = {name: self.given(entry) for name, entry in value.keywords.items()}
            return partial(function, *args, **keywords)
        if isinstance(value, np.vectorize):
            return np.vectorize(self.given(value.pyfunc), otypes=[object])
        if isinstance(value, _CACHED_FUNCTION):
            return cache(self.given(value.__wrapped__))
        if isinstance(value, MethodType):
            return self._lift_method(value, lift)
        if not is_user_function(value):
            return None
        is_lifted = isinstance(value.__globals__, _Globals)
        return value if is_lifted else self._lift_function(value)

    def _lift_method(self, method: MethodType, lift: Callable[[Any], Any]) -> Any:
        owner = method.__self__
        if isinstance(owner, Function):
            return getattr(lift(owner), method.__name__)
        if is_user_function(method.__func__):
            return partial(self.given(method.__func__), lift(owner))
        return getattr(version_on_balls(owner), method.__name__, None)

    def _lift_function(self, function: FunctionType) -> FunctionType:
        code, literals = lifted_code(function.__code__)
        self._code_may_store |= may_store(function.__code__)
        original_cells = function.__closure__ if function.__closure__ else ()
        cells = tuple(CellType() for _ in original_cells)
        copy = FunctionType(code, _Globals(function.__globals__, self), closure=cells)
        # The copy is cached before its closure is lifted, since that may lead back to it.
        self._cache_lifted(function, copy)
        for cell, original in zip(cells, original_cells, strict=True):
            with suppress(ValueError):  # The cell is empty.
                cell.cell_contents = self.given(original.cell_contents)
        lift_default = partial(self._lift_default, literals=literals)
        if function.__defaults__:
            copy.__defaults__ = tuple(map(lift_default, function.__defaults__))
        if function.__kwdefaults__:
            defaults = function.__kwdefaults__.items()
            copy.__kwdefaults__ = {name: lift_default(value) for name, value in defaults}
        return copy

    def _lift_default(self, value: Any, literals: Literals) -> Any:
        if not (isinstance(value, float) and value in literals):
            return self.given(value)
        # The default may be that literal, or may come from elsewhere and happen to equal it.
        as_literal = literals.read(value)
        as_outside_value = self._read(value)
        if as_literal.fraction == as_outside_value.fraction:
            return as_literal
        return Ball(as_literal.arb.union(as_outside_value.arb))


def _is_container_of_rounded_floats(value: Any) -> bool:
    """Whether the value is a list or a dict, with a float in it that does not look exact."""
    if not isinstance(value, list | dict):
        return False
    entries = value.values() if isinstance(value, dict) else value
    floats = (entry for entry in entries if isinstance(entry, float))
    return any(as_given(entry).fraction is None for entry in floats)


def _has_same_entries(lifted: Any, original: Any) -> bool:
    """Whether the original is a dict, a set or a list in which lifting changed nothing."""
    if type(original) is dict:
        return all(map(operator.is_, lifted.values(), original.values()))
    if type(original) is set:
        return all(isinstance(entry, _NEVER_LIFTED) for entry in original)
    return type(original) is list and all(map(operator.is_, lifted, original))


class _Globals(dict[str, Any]):
    """A module's names and the built-in ones, each lifted when it is first used."""

    def __init__(self, names: dict[str, Any], lifter: Lifter) -> None:
        # An `import` statement inside the function must give a lifted module too.
        def lifted_import(name: str, _globals: Any, _locals: Any, members: Any, level: int) -> Any:
            module = __import__(name, names, None, members, int(level))
            return lifter.given(module)

        super().__init__(__builtins__=vars(builtins) | {"__import__": lifted_import})
        self._names = names
        self._lifter = lifter

    def __missing__(self, name: str) -> Any:
        value = self._names[name] if name in self._names else vars(builtins)[name]
        self[name] = self._lifter.given(value)
        return self[name]

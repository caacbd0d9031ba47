"""The stand-in through which a lifted function reaches a library, or any other object."""

import sys
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any, Protocol

import numpy as np

from kdecore.testing.balls.arguments import StandIn, unwrapped
from kdecore.testing.balls.distributions import is_distribution
from kdecore.testing.balls.library import version_on_balls
from kdecore.testing.balls.numbers import ARITHMETIC, Inexact, as_balls, as_index
from kdecore.testing.balls.numpy_calls import call_numpy, call_ufunc, is_ufunc

_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "sympy", "hypothesis"}


class _Lifter(Protocol):
    """What a proxy needs of `lifting.Lifter`."""

    def given(self, value: Any) -> Any: ...

    def computed(self, value: Any) -> Any: ...


def is_user_function(value: Any) -> bool:
    """Whether the value is a Python function from neither a known library nor this package."""
    if not isinstance(value, FunctionType):
        return False
    module = str(value.__globals__.get("__name__"))
    package = module.split(".")[0]
    return package not in _LIBRARIES and not module.startswith(__package__)


class Proxy(StandIn):
    """Stands for a module, a library's function or any other object, and lifts what comes from it.

    `lift` is `lifter.given` if the object existed before the function ran, and otherwise
    `lifter.computed`.
    """

    def __init__(self, target: Any, lifter: _Lifter, lift: Callable[[Any], Any]) -> None:
        super().__init__(target)
        self._lifter = lifter
        self._lift = lift
        self._version = version_on_balls(target)
        """The replacement for the target that works on balls, or None if it has none."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if is_distribution(self._version):
            return getattr(self._version, name)
        member = getattr(type(self._target), name, None)
        if isinstance(member, property):
            if is_user_function(member.fget):
                getter = self._lifter.given(member.fget)
                return getter(self)
            return self._lifter.computed(getattr(self._target, name))
        # A frozen distribution of SciPy's, such as norm(0, 2), keeps its family in `dist`.
        family = version_on_balls(self._target.dist) if hasattr(self._target, "dist") else None
        if family:
            args = self._lifter.given(self._target.args)
            keywords = self._lifter.given(self._target.kwds)
            return getattr(family(*args, **keywords), name)
        lifted = self._lift(getattr(self._target, name))
        vars(self)[name] = lifted  # Later look-ups find it without this method.
        return lifted

    @property
    def dtype(self) -> Any:
        """This lets NumPy accept the proxy of a type as a dtype, as in `x.astype(float)`."""
        return np.dtype(self._target) if isinstance(self._target, type) else self._target.dtype

    def __getitem__(self, key: Any) -> Any:
        if self._target is np.r_:
            parts = key if isinstance(key, tuple) else (key,)
            flat_parts = [np.ravel(as_balls(part)) for part in parts]
            return as_balls(np.concatenate(flat_parts))
        return self._lift(self._target[as_index(key)])

    def __iter__(self) -> Iterator[Any]:
        self._refuse_an_outside_iterator()
        return map(self._lift, self._target)

    def __next__(self) -> Any:
        self._refuse_an_outside_iterator()
        return self._lift(next(self._target))

    def _refuse_an_outside_iterator(self) -> None:
        existed_before = self._lift == self._lifter.given
        if existed_before and isinstance(self._target, Iterator):
            raise Inexact("it draws on an iterator from outside, which changes with each call")

    def __enter__(self) -> Any:
        return self._lift(self._target.__enter__())

    def __exit__(self, *error: Any) -> Any:
        return self._target.__exit__(*error)

    def __len__(self) -> int:
        return len(self._target)

    def __bool__(self) -> bool:
        return bool(self._target)

    def __eq__(self, other: Any) -> bool:
        return bool(self._target == unwrapped(other))

    def __hash__(self) -> int:
        return hash(self._target)

    def __call__(self, *args: Any, **options: Any) -> Any:
        try:
            ARITHMETIC.get().before_calling(self._target)
            return self._call(args, options)
        except (Inexact, TypeError) as error:
            # For the message, record the innermost library function that was running.
            function_name = getattr(self._target, "__name__", "")
            vars(error).setdefault("inside", function_name)
            raise

    def _call(self, args: Sequence[Any], options: dict[str, Any]) -> Any:
        target = self._target
        call_method = type(target).__call__
        if is_user_function(call_method):
            lifted_method = self._lifter.given(call_method)
            return lifted_method(self, *args, **options)
        if target is isinstance:  # It needs the real classes, not their proxies.
            return self._version(*unwrapped(args))
        if is_ufunc(target):
            return call_ufunc(target, args, options)
        if target is np.finfo:  # Its floats are constants, not results.
            return self._lifter.given(np.finfo(*unwrapped(args)))
        module = str(getattr(target, "__module__", ""))
        if module.startswith("numpy"):
            return call_numpy(target, args, options, self._checked)
        function = self._version if self._version else target
        return self._checked(function, args, options)

    def _checked(self, function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
        """Call the function, and refuse any float in its result."""
        result = function(*args, **options)
        try:
            return self._lifter.computed(result)
        except Inexact:
            name = getattr(self._target, "__name__", type(self._target).__name__)
            raise Inexact(f"{name} computes in floating point") from None

"""Calls of a user's functions, which take by name only the values that they need."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from inspect import Parameter
from typing import Any

# A function may well have an `n` or an `rng` of its own, with a default that it means to keep.
_YIELD_TO_DEFAULTS = ("n", "rng", "target")
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def call(function: Callable[..., Any], leading: tuple[Any, ...], offered: Mapping[str, Any]) -> Any:
    """The function of the leading arguments, and of those offered that it names after them."""
    names = names_taken(function, len(leading), offered)
    return function(*leading, **{name: offered[name] for name in names})


def names_taken(function: Callable[..., Any], leading: int, offered: Collection[str]) -> list[str]:
    """The offered names that the function asks for, after its first `leading` arguments."""
    taken = []
    for parameter in _parameters(function)[leading:]:
        has_own = parameter.default is not Parameter.empty and parameter.default is not None
        if parameter.name in _YIELD_TO_DEFAULTS and has_own:
            continue
        if parameter.name in offered and parameter.kind is not Parameter.POSITIONAL_ONLY:
            taken.append(parameter.name)
    return taken


def check_call(function: Any, leading: int, offered: Collection[str], what: str) -> None:
    """Refuse a function that needs an argument which a study does not have."""
    if not callable(function):
        raise ValueError(f"{what} must be a function, not {function!r}")
    names = names_taken(function, leading, offered)
    if (signature := _signature(function, follow_wrapped=False)) is None:
        return
    try:
        signature.bind(*[None] * leading, **dict.fromkeys(names))
    except TypeError as error:
        raise ValueError(
            f"{what} cannot be called ({error}); by name it may ask for {', '.join(offered)}, and "
            "any other parameter goes in grid="
        ) from None


def evaluate(function: Callable[..., Any], offered: Mapping[str, Any]) -> Any:
    """A function of n and the grid. Its first argument is n, unless it names another of them."""
    return call(function, (offered["n"],) * leading_n(function, offered), offered)


def variables(function: Callable[..., Any], offered: Collection[str]) -> list[str]:
    """The names that `evaluate` passes."""
    leading = leading_n(function, offered)
    return ["n"] * leading + names_taken(function, leading, offered)


def leading_n(function: Callable[..., Any], offered: Collection[str]) -> bool:
    """Whether `evaluate` passes n by position."""
    first = next(iter(_parameters(function)), None)
    if first is None:
        return True
    is_another = first.name != "n" and first.name in offered
    return not is_another and first.kind is not Parameter.KEYWORD_ONLY


def first_name(function: Callable[..., Any]) -> str | None:
    """The name of the function's first parameter."""
    return next((parameter.name for parameter in _parameters(function)), None)


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    """Those that are still free. A wrapper that passes keywords on has its function's too."""
    own = _signature(function, follow_wrapped=False)
    parameters = dict(own.parameters) if own else {}
    if own is None or any(p.kind is Parameter.VAR_KEYWORD for p in parameters.values()):
        inner = _signature(function, follow_wrapped=True)
        inherited = dict(inner.parameters) if inner else {}
        named = {name: p for name, p in parameters.items() if p.kind not in _VARIADIC}
        # The leading arguments must stay first, whichever of the two names them.
        if any(p.kind is not Parameter.KEYWORD_ONLY for p in named.values()):
            inherited = named | inherited
        parameters = inherited | named
    bound = function.keywords if isinstance(function, partial) else {}
    return [p for p in parameters.values() if p.kind not in _VARIADIC and p.name not in bound]


def _signature(function: Callable[..., Any], *, follow_wrapped: bool) -> inspect.Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped)
    except (TypeError, ValueError):  # Compiled code may have none.
        return None

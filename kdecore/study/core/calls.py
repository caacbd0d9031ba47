"""Calls of a user's functions, which take by name only the values that they need.

Throughout, `leading` counts or holds the arguments that are passed by position, and `offered` are
the names or values that the function may ask for after those.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from inspect import Parameter
from typing import Any

_KEEP_OWN_DEFAULT = ("n", "rng", "target")
"""A function that has a default for one of these, other than None, is left to use that default."""
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def call(function: Callable[..., Any], leading: tuple[Any, ...], offered: Mapping[str, Any]) -> Any:
    """Call the function with the leading arguments, and with the offered ones that it asks for."""
    names = names_taken(function, len(leading), offered)
    return function(*leading, **{name: offered[name] for name in names})


def names_taken(function: Callable[..., Any], leading: int, offered: Collection[str]) -> list[str]:
    """The offered names that the function asks for, after its first `leading` arguments."""
    taken = []
    for parameter in _free_parameters(function)[leading:]:
        has_default = parameter.default is not Parameter.empty and parameter.default is not None
        if parameter.name in _KEEP_OWN_DEFAULT and has_default:
            continue
        if parameter.name in offered and parameter.kind is not Parameter.POSITIONAL_ONLY:
            taken.append(parameter.name)
    return taken


def check_call(function: Any, leading: int, offered: Collection[str], what: str) -> None:
    """Refuse a function that needs an argument which a study does not have."""
    if not callable(function):
        raise ValueError(f"{what} must be a function, not {function!r}")
    signature = _signature(function, follow_wrapped=False)
    if signature is None:
        return
    positional = [None] * leading
    keywords = dict.fromkeys(names_taken(function, leading, offered))
    try:
        signature.bind(*positional, **keywords)
    except TypeError as error:
        raise ValueError(
            f"{what} cannot be called ({error}); by name it may ask for {', '.join(offered)}, and "
            "any other parameter goes in grid="
        ) from None


def check_function_of_n(function: Any, offered: Collection[str], what: str) -> None:
    """Refuse a function that `evaluate` could not call."""
    leading = 1 if _takes_n_first(function, offered) else 0
    check_call(function, leading, offered, what)


def evaluate(function: Callable[..., Any], offered: Mapping[str, Any]) -> Any:
    """Call a function of n and the grid's parameters, with the offered values that it asks for."""
    leading = (offered["n"],) if _takes_n_first(function, offered) else ()
    return call(function, leading, offered)


def variables(function: Callable[..., Any], offered: Collection[str]) -> list[str]:
    """The names of the values that `evaluate` passes to the function."""
    leading = ["n"] if _takes_n_first(function, offered) else []
    return leading + names_taken(function, len(leading), offered)


def first_name(function: Callable[..., Any]) -> str | None:
    """The name of the function's first parameter, or None if it has none."""
    parameters = _free_parameters(function)
    return parameters[0].name if parameters else None


def _takes_n_first(function: Callable[..., Any], offered: Collection[str]) -> bool:
    """Whether n is passed by position: yes, unless the first parameter asks for another value."""
    parameters = _free_parameters(function)
    if not parameters:
        return True
    first = parameters[0]
    names_another = first.name != "n" and first.name in offered
    return not names_another and first.kind is not Parameter.KEYWORD_ONLY


def _free_parameters(function: Callable[..., Any]) -> list[Parameter]:
    """The function's named parameters, without those that `functools.partial` has fixed."""
    own = _signature(function, follow_wrapped=False)
    parameters = dict(own.parameters) if own else {}
    passes_keywords_on = any(p.kind is Parameter.VAR_KEYWORD for p in parameters.values())
    if own is None or passes_keywords_on:
        parameters = _with_wrapped_parameters(function, parameters)
    fixed = function.keywords if isinstance(function, partial) else {}
    return [p for p in parameters.values() if p.kind not in _VARIADIC and p.name not in fixed]


def _with_wrapped_parameters(
    wrapper: Callable[..., Any], own: dict[str, Parameter]
) -> dict[str, Parameter]:
    """A wrapper's own named parameters, together with those of the function that it wraps."""
    signature = _signature(wrapper, follow_wrapped=True)
    wrapped = dict(signature.parameters) if signature else {}
    named = {name: p for name, p in own.items() if p.kind not in _VARIADIC}
    # The positional parameters must come first, whichever of the two functions names them.
    wrapper_names_positional = any(p.kind is not Parameter.KEYWORD_ONLY for p in named.values())
    if wrapper_names_positional:
        return named | {name: p for name, p in wrapped.items() if name not in named}
    return wrapped | named


def _signature(function: Callable[..., Any], *, follow_wrapped: bool) -> inspect.Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped)
    except (TypeError, ValueError):  # A compiled function may have no signature.
        return None

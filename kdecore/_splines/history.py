"""The record of how a `Function` was made, from which it can be made again without rounding."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


class Step(NamedTuple):
    """The call that made a function: the name of a method of `Function`, and its arguments."""

    method: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]


def recorded(method: Method) -> Method:
    """Make a method store its own call, as the origin of the function that it returns."""

    @wraps(method)
    def recording(*arguments: Any, **options: Any) -> Any:
        result = method(*arguments, **options)
        result._origin = Step(method.__name__, arguments, options)
        return result

    return cast(Method, recording)


def step_of_sum(first: Any, second: Any) -> Step:
    """Record the sum of two functions, as one flat sum if the first is itself a sum.

    Nested steps would overflow the stack when a long sum, such as a KDE, is made again.
    """
    origin = first._origin
    first_is_a_sum = isinstance(origin, Step) and origin.method == "_sum"
    earlier_terms = origin.arguments if first_is_a_sum else (first,)
    return Step("_sum", (*earlier_terms, second), {})

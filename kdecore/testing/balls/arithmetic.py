"""The arithmetic for numbers that are not exact fractions, and the errors that it raises."""

import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from kdecore.testing.balls.functions import FUNCTIONS, OPERATIONS, WITHOUT_A_UFUNC

OPPOSITES = {
    operator.lt: operator.ge,
    operator.ge: operator.lt,
    operator.gt: operator.le,
    operator.le: operator.gt,
    operator.eq: operator.ne,
    operator.ne: operator.eq,
}
_ON_ARBS = FUNCTIONS | WITHOUT_A_UFUNC | OPERATIONS


class Inexact(BaseException):
    """Going on would lose the guarantee that a ball holds the exact result.

    It is a BaseException, so that a claim's own `except Exception` cannot hide it.
    """


class Tie(Inexact):
    """Two balls overlap, so their order is unknown."""


class Arithmetic:
    """Operations on `Ball`s that enclose each result. The prover's subclass builds formulas."""

    def apply(self, name: str, balls: Sequence[Any]) -> Any:
        """Return the value of the ufunc of this name, for a `Ball` to hold."""
        return _ON_ARBS[name](*[each.arb for each in balls])

    def compare(self, relation: Callable[[Any, Any], bool], x: Any, y: Any) -> bool:
        """Return whether the relation holds between two `Ball`s."""
        surely_true = relation(x.arb, y.arb)
        surely_false = OPPOSITES[relation](x.arb, y.arb)
        if surely_true == surely_false:
            raise Tie("it compares two numbers that are too close to tell apart")
        return surely_true

    def before_calling(self, function: Any) -> None:
        """A subclass can raise `Inexact` here, to refuse a call to a library's function."""

    def matrix_formula(self, function: Callable[..., Any]) -> Callable[..., Any] | None:
        """Return a replacement for a function of `linalg`, or None to use it as it is."""
        return None


ARITHMETIC = ContextVar("arithmetic", default=Arithmetic())  # noqa: B039 (it has no state)

"""The arithmetic of a `Function` that takes and returns this package's balls."""

from contextvars import ContextVar
from typing import Any

import numpy as np
from flint import arb, fmpq

from kdecore._splines.exact import Exact, as_fraction, centres
from kdecore._splines.function import Function, from_knots
from kdecore.testing.balls.constants import as_given
from kdecore.testing.balls.numbers import as_balls, ball

IS_WARY = ContextVar("is_wary", default=False)
"""Whether the claim is being run again, with each given float widened to a ball, as a check.

A knot or an exponent must be exact, so in that run the centre of its ball is used.
"""


class _OnBalls(Exact):
    def number(self, value: Any) -> Any:
        number = ball(value)
        return number.value if isinstance(number.value, fmpq) else number.arb

    def places(self, numbers: Any) -> Any:
        return super().places(centres(self.read(numbers)) if IS_WARY.get() else numbers)

    def place_near(self, number: Any) -> tuple[Any, Any]:
        return super().place_near(centres(number) if IS_WARY.get() else number)

    def piece_of(self, knots: Any, x: Any) -> Any:
        return super().piece_of(knots, centres(x) if IS_WARY.get() else x)

    def exponent(self, number: Any) -> Any:
        value = super().exponent(number)
        is_widened = IS_WARY.get() and isinstance(value, arb)
        return super().exponent(as_fraction(value)) if is_widened else value

    def ends(self, low: float, high: float) -> Any:
        """Return a range's ends as fractions. An end that is a ball is rounded inwards."""
        first, last = self.read([as_given(low), as_given(high)])
        if isinstance(first, arb):
            first = as_fraction(first.upper())
        if isinstance(last, arb):
            last = as_fraction(last.lower())
        return np.array([first, last])

    def written(self, numbers: Any, slack: Any = 0) -> Any:
        return as_balls(super().written(numbers, slack))


ON_BALLS = _OnBalls()


def function_on_balls(knots: Any, pieces: Any) -> Function:
    """Stand in for the constructor of `Function`, which would use floats."""
    return from_knots(ON_BALLS, knots, pieces)

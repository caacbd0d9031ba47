"""A side condition on functions, turned into a log barrier that an optimiser can slide along."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kdecore._splines.tape import Tape, plain

_RELAXATION = 30
"""For a slack below weight / `_RELAXATION`, a parabola replaces the logarithm, to stay finite."""
_LEAST_SCALE = 1e-300
"""A slack is divided by its scale, which therefore must not be zero."""


class _Comparison(NamedTuple):
    """The result of one `<`, `<=`, `>` or `>=` inside the side condition."""

    answer: Any
    scale: Any
    """The sum of the absolute values of its two sides."""


class Barrier:
    """A penalty for changing the answer of any comparison inside the side condition `where`.

    The comparisons are first recorded, at a point where the condition holds. During a climb, each
    one returns its recorded answer, and its slack (how far it is from changing) is penalised. So a
    step across the boundary meets a steep slope, rather than a point where the claim is undefined.
    """

    def __init__(self, where: Callable[..., Any]) -> None:
        self.where = where
        self._recorded: list[_Comparison] = []
        self._has_held = False
        self._slacks: list[Any] = []

    def recording(self, tape: Tape) -> Callable[..., Any]:
        """Return a version of the condition that records its comparisons of taped numbers."""
        comparisons: list[_Comparison] = []

        def compare(ufunc: Any, left: Any, right: Any) -> Any:
            left = plain(left)
            right = plain(right)
            answer = ufunc(left, right)
            comparisons.append(_Comparison(answer, scale=np.abs(left) + np.abs(right)))
            return answer

        def condition(**arguments: Any) -> Any:
            with tape.comparing_by(compare):
                holds = np.all(self.where(**arguments))
            if holds:
                self._recorded = comparisons
                self._has_held = True
            elif comparisons and not self._has_held:
                # No valid point is known yet, so guess that the last comparison failed.
                self._recorded = [*comparisons[:-1], _corrected(comparisons[-1])]
            return holds

        return condition

    def replaying(self, tape: Tape) -> Callable[..., Any]:
        """Return a version of the condition that gives the recorded answers, and stores slacks."""
        remaining = iter(self._recorded)
        self._slacks = []

        def compare(ufunc: Any, left: Any, right: Any) -> Any:
            actual_answer = ufunc(plain(left), plain(right))
            recorded = next(remaining, None)
            if recorded is None or recorded.answer.shape != actual_answer.shape:
                return actual_answer
            self._slacks.append(_relative_slack(ufunc, left, right, recorded))
            return recorded.answer

        def condition(**arguments: Any) -> Any:
            with tape.comparing_by(compare):
                return self.where(**arguments)

        return condition

    def penalty(self, weight: float) -> Any:
        """Return the term to add to the score of the last point that was replayed."""
        threshold = weight / _RELAXATION
        total = 0.0
        for slack in self._slacks:
            # Below the threshold, log(slack) is replaced by its Taylor polynomial of degree 2.
            shortfall = np.minimum(slack / threshold - 1, 0)
            clipped = np.minimum(np.maximum(slack, threshold), 1)
            relaxed_log = np.log(clipped) + shortfall - shortfall * shortfall / 2
            total = total + relaxed_log.mean()
        return weight * total


def _corrected(failed: _Comparison) -> _Comparison:
    """Guess the answer that the condition needs: the opposite, or all True for an array."""
    if failed.answer.ndim == 0:
        return failed._replace(answer=~failed.answer)
    return failed._replace(answer=np.ones_like(failed.answer))


def _relative_slack(ufunc: Any, left: Any, right: Any, recorded: _Comparison) -> Any:
    """Return how far a comparison is from changing its recorded answer. Negative means it has."""
    # If a side is zero, dividing by the present sizes would give ±1, which has no gradient.
    has_no_zero = np.all(plain(left)) and np.all(plain(right))
    scale = abs(left) + abs(right) if has_no_zero else recorded.scale
    asks_if_less = ufunc in (np.less, np.less_equal)
    left_should_be_less = recorded.answer == asks_if_less
    sign = np.where(left_should_be_less, 1, -1)
    return sign * (right - left) / np.maximum(scale, _LEAST_SCALE)

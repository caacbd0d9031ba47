"""The local optimiser of a search among functions.

The gradient in a function's coordinates comes from automatic differentiation (`_splines/tape.py`).
To make it useful, each maximum is softened to a p-norm, whose p is called the sharpness.

A "chart" maps a vector of coordinates to a spline. A "taped" number is one whose operations are
recorded, so that it can be differentiated. A "metric" is a preconditioner for the optimiser's
steps.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from kdecore._splines.arithmetic import Arithmetic
from kdecore._splines.charts import Chart
from kdecore._splines.floats import FLOATS, Searching
from kdecore._splines.tape import Tape, Taped, gradient_of, is_taped, plain
from kdecore._utils.validation import Array
from kdecore.testing.ratios import UNDEFINED, Sides
from kdecore.testing.search.barrier import Barrier
from kdecore.testing.search.climbing import DIFFERENCE_STEP, JUMP
from kdecore.testing.search.objective import Objective, Point, consecutive_slices, in_floats
from kdecore.testing.spaces import EDGE

_TAPE_ERRORS = TypeError, ValueError, AttributeError
"""A claim raises one of these when it passes a taped number to code that needs a float."""
_STEP_REDUCTION = 10
"""L-BFGS's first step has length 1, which is too long, so its steps are divided by this."""
_REAL_STEP = 3
"""A step of length 1 changes the coordinate of a real variable by this much."""
_LARGEST_DROP = 10
"""Scores are clipped this far below the best, as a huge drop would end L-BFGS's line search."""


class Position(NamedTuple):
    """The coordinates of every variable, and the chart of each variable that is a function."""

    charts: dict[str, Chart]
    coordinates: dict[str, Array]
    score: float = UNDEFINED
    age: int = 0
    """How many times the pieces have been halved since this position was a random start."""

    @property
    def pieces(self) -> int:
        return max(chart.pieces for chart in self.charts.values())

    @property
    def kind(self) -> tuple[str, ...]:
        """The kind of each function's chart."""
        return tuple(chart.kind for chart in self.charts.values())

    @property
    def is_even(self) -> bool:
        """Whether every function has equally spaced knots."""
        return all(chart.is_even for chart in self.charts.values())

    def moved(self, changes: dict[str, Any]) -> "Position":
        """Replace the coordinates of some variables. The score is not updated."""
        return self._replace(coordinates=self.coordinates | changes)


def score_of(position: Position) -> float:
    return position.score


class Ascent:
    """Scores positions, and climbs from them."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self._barrier = Barrier(objective.where) if objective.where else None
        self.needs_softening = self._barrier is not None
        """Whether there is a side condition, or the claim or a space has taken a maximum."""
        self.can_use_tape = True
        """This becomes False if the claim needs plain floats, as it does to call `math.sqrt`."""

    def point(self, position: Position, arithmetic: Arithmetic = FLOATS) -> Point:
        """Convert a position's coordinates to the value of each variable."""
        point = {}
        for name, coordinates in position.coordinates.items():
            if name in position.charts:
                point[name] = position.charts[name].function(coordinates, arithmetic)
            else:
                space = self.objective.spaces[name]
                row = coordinates.clip(-EDGE, EDGE)[None]
                decoded_rows = space._decode(row).reshape(1, *space._shape)
                point[name] = decoded_rows[0]
        return point

    def scored(self, position: Position) -> Position:
        """Return the position with its true score, for which no maximum is softened."""
        return position._replace(score=self._score(position, sharpness=math.inf))

    def sides(self, position: Position, sharpness: float = math.inf) -> Sides | None:
        return self.objective.as_sides(self._result(position, sharpness))

    def _score(self, position: Position, sharpness: float) -> float:
        sides = self.sides(position, sharpness)
        return sides.score if sides else UNDEFINED

    def _result(self, position: Position, sharpness: float, where: Any = None) -> Any:
        """Return the claim's (lhs, rhs), or None if it is undefined or does not apply."""
        # A side condition usually bounds a maximum, so overstating the maximum keeps it true.
        arithmetic = Searching(sharpness, from_above=self._barrier is not None)
        result = self.objective.result(self.point(position, arithmetic), where)
        self.needs_softening |= arithmetic.has_taken_a_maximum
        return result

    def climb(self, start: Position, sharpness: float, order: int, evaluations: int) -> Position:
        """Run L-BFGS, preconditioned for a claim about derivatives up to this order."""
        functions = self.objective.functions
        reals = self.objective.reals
        if self._barrier and self.can_use_tape:
            # One evaluation at the start makes the barrier record the condition's comparisons.
            with suppress(*_TAPE_ERRORS):
                variable, taped_start = _on_a_tape(start)
                self._result(taped_start, math.inf, self._barrier.recording(variable.tape))
        if self._barrier and reals:
            # The barrier covers only functions, so a real variable that reaches the condition's
            # boundary stops the climb. The functions then go on alone.
            halfway = self._lbfgs(start, functions + reals, sharpness, order, evaluations // 2)
            return self._lbfgs(halfway, functions, sharpness, order, evaluations // 2)
        return self._lbfgs(start, functions + reals, sharpness, order, evaluations)

    def _lbfgs(
        self, start: Position, names: list[str], sharpness: float, order: int, evaluations: int
    ) -> Position:
        """Optimise the named variables, and return the best position that was seen."""
        sizes = {name: len(start.coordinates[name]) for name in names}
        slices = consecutive_slices(sizes)
        metrics = {name: _metric(start, name, order) for name in names}
        limit = self.objective.evaluations + evaluations
        best = start._replace(score=-math.inf)

        def loss_and_gradient(step: Array) -> tuple[float, Array]:
            nonlocal best
            if self.objective.evaluations >= limit:
                raise StopIteration  # This ends `minimize`, and is suppressed below.
            step = step / _STEP_REDUCTION
            changes = {name: metrics[name](step[slices[name]]) for name in names}
            position = start.moved(
                {name: start.coordinates[name] + changes[name] for name in names}
            )
            score, gradients = self._score_and_gradients(position, sharpness, names)
            if score > best.score:
                best = position._replace(score=score)

            # A metric is symmetric, so the chain rule applies the same map to the gradient.
            gradient = np.concatenate([metrics[name](gradients[name]) for name in names])
            gradient = gradient / _STEP_REDUCTION
            gradient = np.where(np.isfinite(gradient), gradient, 0)
            score = max(score, best.score - _LARGEST_DROP)
            return -score, -gradient

        no_step = np.zeros(sum(sizes.values()))
        options = {"maxiter": evaluations, "maxfun": evaluations, "ftol": 1e-11, "gtol": 1e-9}
        with suppress(StopIteration):
            minimize(loss_and_gradient, no_step, jac=True, method="L-BFGS-B", options=options)
        return self.scored(best)

    def walk(self, position: Position) -> Position:
        """Move each integer variable by a stride that doubles if the score rises, or is halved."""
        for name in self.objective.integers:
            stride = 1
            while stride > 0:
                up = self._with_integer_moved(position, name, stride)
                down = self._with_integer_moved(position, name, -stride)
                better = max(up, down, key=score_of)
                if better.score > position.score:
                    position = better
                    stride *= 2
                else:
                    stride //= 2
        return position

    def _with_integer_moved(self, position: Position, name: str, stride: int) -> Position:
        space = self.objective.spaces[name]
        old_value = space._decode(position.coordinates[name])
        new_value = space._nearest_member(old_value + stride)
        return self.scored(position.moved({name: space._encode(new_value)}))

    def _score_and_gradients(
        self, position: Position, sharpness: float, names: list[str]
    ) -> tuple[float, dict[str, Array]]:
        """Return the score, and its gradient in the coordinates of each named variable."""
        gradients: dict[str, Array] = {}
        if self.can_use_tape:
            try:
                score, gradients = self._by_tape(position, sharpness)
            except _TAPE_ERRORS:
                # If the error has another cause, the evaluation below raises it again.
                self.can_use_tape = False
        if not self.can_use_tape:
            score = self._score(position, sharpness)

        remaining = [name for name in names if name not in gradients]
        score_without_penalty = score
        if self._barrier and remaining:
            score_without_penalty = self._score(position, sharpness)
        for name in remaining:
            gradients[name] = self._by_differences(position, score_without_penalty, sharpness, name)
        return score, gradients

    def _by_tape(self, position: Position, sharpness: float) -> tuple[float, dict[str, Array]]:
        """Return the score with the barrier's penalty, and its gradient for each function."""
        variable, taped_position = _on_a_tape(position)
        where = self._barrier.replaying(variable.tape) if self._barrier else None
        result = self._result(taped_position, sharpness, where)
        score, surrogate = _score_and_surrogate(result)
        if self._barrier and score > UNDEFINED:
            penalty = self._barrier.penalty(weight=1 / sharpness)
            score += plain(penalty)
            surrogate = surrogate + penalty
        gradient = gradient_of(surrogate, variable)
        slices = _slices_of_functions(position)
        return score, {name: gradient[own_slice] for name, own_slice in slices.items()}

    def _by_differences(
        self, position: Position, score: float, sharpness: float, name: str
    ) -> Array:
        """Return the gradient in one variable's coordinates, by forward differences."""
        coordinates = position.coordinates[name]
        gradient = np.zeros(len(coordinates))
        if not score > UNDEFINED:
            return gradient
        for index in range(len(coordinates)):
            ahead = coordinates.copy()
            ahead[index] += DIFFERENCE_STEP
            rise = self._score(position.moved({name: ahead}), sharpness) - score
            if abs(rise) < JUMP:
                gradient[index] = rise / DIFFERENCE_STEP
        return gradient


def _metric(position: Position, name: str, order: int) -> Callable[[Array], Array]:
    """Return the map from the optimiser's steps to changes of one variable's coordinates."""
    if name not in position.charts:
        return lambda step: _REAL_STEP * step
    chart = position.charts[name]
    return chart.metric(position.coordinates[name], min(order, chart.smoothness))


def _slices_of_functions(position: Position) -> dict[str, slice]:
    """Return where each function's coordinates lie when all are concatenated."""
    return consecutive_slices({name: len(position.coordinates[name]) for name in position.charts})


def _on_a_tape(position: Position) -> tuple[Taped, Position]:
    """Put the functions' coordinates in one taped array. Return it, and a position that uses it."""
    joined = np.concatenate([position.coordinates[name] for name in position.charts])
    variable = Taped(joined, Tape())
    slices = _slices_of_functions(position)
    taped_coordinates = {name: variable[own_slice] for name, own_slice in slices.items()}
    return variable, position.moved(taped_coordinates)


def _score_and_surrogate(result: Any) -> tuple[float, Any]:
    """Return the score of a claim's taped sides, and a taped number that has the same gradient."""
    if result is None:
        return UNDEFINED, 0.0
    left_array, right_array = map(_as_array, result)
    left_values = _plain_values(left_array)
    right_values = _plain_values(right_array)
    worst = in_floats(left_values, right_values)
    if worst is None:
        return UNDEFINED, 0.0

    is_worst = np.logical_and(left_values == worst.lhs, right_values == worst.rhs)
    index = np.unravel_index(is_worst.argmax(), is_worst.shape)
    lhs = _broadcast_entry(left_array, index)
    rhs = _broadcast_entry(right_array, index)
    if 0 < worst.ratio < math.inf:
        # The score is log(lhs / rhs), or its negative if both sides are negative.
        sign = math.copysign(1, worst.rhs)
        return worst.score, (lhs / worst.lhs - rhs / worst.rhs) * sign
    # The score is asinh(lhs - rhs) plus a constant.
    return worst.score, (lhs - rhs) / math.hypot(1, worst.lhs - worst.rhs)


def _as_array(side: Any) -> Any:
    """Return a side as a `Taped` array, or as an array of objects, each of which may be taped."""
    return side if is_taped(side) else np.array(side, dtype=object)


def _plain_values(side: Any) -> Any:
    """Strip the tape from an array and from each of its entries."""
    each_plain = np.frompyfunc(plain, 1, 1)
    return each_plain(plain(side))


def _broadcast_entry(side: Any, index: tuple[Any, ...]) -> Any:
    """Return the entry of `side` that broadcasting would put at this index."""
    added_axes = len(index) - side.ndim
    trailing = zip(index[added_axes:], side.shape, strict=True)
    # On an axis of length 1, every position maps to 0.
    own_index = tuple(min(position, length - 1) for position, length in trailing)
    return side[own_index]

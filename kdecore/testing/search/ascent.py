"""A climb among functions, whose gradient comes from a tape and whose corners are softened."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from kdecore._splines.arithmetic import Arithmetic
from kdecore._splines.charts import Chart
from kdecore._splines.floats import FLOATS, Searching
from kdecore._splines.tape import Tape, Taped, gradient_of, plain
from kdecore._utils.validation import Array
from kdecore.testing.ratios import UNDEFINED, Sides
from kdecore.testing.search.barrier import Barrier
from kdecore.testing.search.objective import Objective, Point, in_floats
from kdecore.testing.spaces import EDGE

_STEP = 1e-7
_LOST_THE_TAPE = TypeError, ValueError, AttributeError


class Position(NamedTuple):
    """The coordinates of every variable, and the chart of each that is a function."""

    charts: dict[str, Chart]
    coordinates: dict[str, Array]
    score: float = UNDEFINED
    age: int = 0
    """How many times its pieces have been halved."""

    @property
    def pieces(self) -> int:
        return max(chart.pieces for chart in self.charts.values())

    @property
    def kind(self) -> tuple[str, ...]:
        return tuple(chart.kind for chart in self.charts.values())

    @property
    def is_even(self) -> bool:
        return all(chart.is_even for chart in self.charts.values())


class Ascent:
    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self._barrier = Barrier(objective.where) if objective.where else None
        self.has_corners = bool(self._barrier)
        """Whether the claim or a space takes a maximum, or there is a side condition."""
        self.is_taped = True
        """False once the claim has lost the tape, as `math.sqrt` does."""

    def point(self, position: Position, arithmetic: Arithmetic = FLOATS) -> Point:
        point = {}
        for name, coordinates in position.coordinates.items():
            space = self.objective.spaces[name]
            if name in position.charts:
                point[name] = position.charts[name].function(coordinates, arithmetic)
            else:
                row = space._decode(coordinates.clip(-EDGE, EDGE)[None])
                point[name] = row.reshape(1, *space._shape)[0]
        return point

    def scored(self, position: Position) -> Position:
        return position._replace(score=self._score(position, math.inf))

    def sides(self, position: Position, sharpness: float = math.inf) -> Sides | None:
        result = self._result(position, sharpness)
        sides = result and in_floats(*result)
        self.objective.skipped += bool(result and not sides)
        return sides

    def _score(self, position: Position, sharpness: float) -> float:
        sides = self.sides(position, sharpness)
        return sides.score if sides else UNDEFINED

    def _result(self, position: Position, sharpness: float, where: Any = None) -> Any:
        arithmetic = Searching(sharpness, from_above=bool(self._barrier))
        result = self.objective.result(self.point(position, arithmetic), where)
        self.has_corners |= arithmetic.has_taken_a_maximum
        return result

    def climb(self, start: Position, sharpness: float, order: int, evaluations: int) -> Position:
        """By L-BFGS, in steps that suit a claim about the derivatives up to this order."""
        numbers = [name for name in start.coordinates if name not in self.objective.integers]
        if self._barrier and self.is_taped:
            with suppress(*_LOST_THE_TAPE):
                variable, on_tape = _on_a_tape(start)
                self._result(on_tape, math.inf, self._barrier.learning(variable.tape))
        if not (self._barrier and numbers):
            return self._climb(start, [*start.charts, *numbers], sharpness, order, evaluations)
        # A number at the edge of the condition stops a climb, so the functions go on without it.
        found = self._climb(start, [*start.charts, *numbers], sharpness, order, evaluations // 2)
        return self._climb(found, list(start.charts), sharpness, order, evaluations // 2)

    def _climb(
        self, start: Position, names: list[str], sharpness: float, order: int, evaluations: int
    ) -> Position:
        ends = np.cumsum([len(start.coordinates[name]) for name in names])
        metrics: dict[str, Callable[[Array], Array]] = dict.fromkeys(names, lambda step: 3 * step)
        for name, chart in start.charts.items():
            metrics[name] = chart.metric(start.coordinates[name], min(order, chart.smoothness))
        limit = self.objective.evaluations + evaluations
        best = start._replace(score=-math.inf)

        def descent(step: Array) -> tuple[float, Array]:
            nonlocal best
            if self.objective.evaluations >= limit:
                raise StopIteration
            # The first step has length 1, which would be a leap.
            parts = zip(names, np.split(step / 10, ends[:-1]), strict=True)
            moved = {name: start.coordinates[name] + metrics[name](part) for name, part in parts}
            position = start._replace(coordinates=start.coordinates | moved)
            score, slopes = self._slopes(position, sharpness, names)
            slope = np.concatenate([metrics[name](slopes[name]) for name in names]) / 10
            if score > best.score:
                best = position._replace(score=score)
            # A line search can back away from a slope, but not from a cliff.
            return -max(score, best.score - 10), -np.where(np.isfinite(slope), slope, 0)

        options = {"maxiter": evaluations, "maxfun": evaluations, "ftol": 1e-11, "gtol": 1e-9}
        with suppress(StopIteration):
            minimize(descent, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=options)
        return self.scored(best)

    def walk(self, position: Position) -> Position:
        """Move each integer by strides that double on a rise, and halve otherwise."""
        for name in self.objective.integers:
            space = self.objective.spaces[name]
            stride = 1
            while stride and name not in position.charts:
                here = space._decode(position.coordinates[name])
                moves = [
                    space._encode(space._nearest_member(here + it)) for it in (stride, -stride)
                ]
                trials = [
                    position._replace(coordinates=position.coordinates | {name: it}) for it in moves
                ]
                best = max(map(self.scored, trials), key=lambda it: it.score)
                stride = 2 * stride if best.score > position.score else stride // 2
                position = max(position, best, key=lambda it: it.score)
        return position

    def _slopes(
        self, position: Position, sharpness: float, names: list[str]
    ) -> tuple[float, dict[str, Array]]:
        """The score, and its gradient in the coordinates of each of these variables."""
        slopes: dict[str, Array] = {}
        if self.is_taped:
            try:
                score, slopes = self._by_tape(position, sharpness)
            except _LOST_THE_TAPE:
                # If the tape was not the cause, the error comes again without it.
                self.is_taped = False
        if not self.is_taped:
            score = self._score(position, sharpness)
        others = [name for name in names if name not in slopes]
        unpenalised = self._score(position, sharpness) if self._barrier and others else score
        for name in others:
            slopes[name] = self._by_differences(
                position._replace(score=unpenalised), sharpness, name
            )
        return score, slopes

    def _by_tape(self, position: Position, sharpness: float) -> tuple[float, dict[str, Array]]:
        variable, on_tape = _on_a_tape(position)
        where = self._barrier and self._barrier.replaying(variable.tape)
        result = self._result(on_tape, sharpness, where)
        score, height = _height(*result) if result else (UNDEFINED, 0.0)
        if self._barrier and score > UNDEFINED:
            penalty = self._barrier.penalty(1 / sharpness)
            score += plain(penalty)
            height = height + penalty
        gradient = gradient_of(height, variable)
        return score, {name: gradient[part] for name, part in _slices(position).items()}

    def _by_differences(self, position: Position, sharpness: float, name: str) -> Array:
        coordinates = position.coordinates[name]
        slope = np.zeros(len(coordinates))
        for index in range(len(slope) if position.score > UNDEFINED else 0):
            moved = coordinates.copy()
            moved[index] += _STEP
            ahead = position._replace(coordinates=position.coordinates | {name: moved})
            rise = self._score(ahead, sharpness) - position.score
            slope[index] = rise / _STEP if abs(rise) < 1 else 0  # Not over a cliff.
        return slope


def _slices(position: Position) -> dict[str, slice]:
    """Where each function's coordinates lie in one array."""
    ends = np.cumsum([0, *(len(position.coordinates[name]) for name in position.charts)])
    return dict(zip(position.charts, map(slice, ends[:-1], ends[1:]), strict=True))


def _on_a_tape(position: Position) -> tuple[Taped, Position]:
    variable = Taped(np.concatenate([position.coordinates[it] for it in position.charts]), Tape())
    parts: dict[str, Any] = {name: variable[part] for name, part in _slices(position).items()}
    return variable, position._replace(coordinates=position.coordinates | parts)


def _height(lhs: Any, rhs: Any) -> tuple[float, Any]:
    """The score, and a number on the tape that has its gradient."""
    left, right = (side if type(side) is Taped else np.array(side, object) for side in (lhs, rhs))
    values = [np.frompyfunc(plain, 1, 1)(plain(side)) for side in (left, right)]
    if not (sides := in_floats(*values)):
        return UNDEFINED, 0.0
    is_worst = (np.asarray(values[0] == sides.lhs) & (values[1] == sides.rhs)).astype(bool)
    place = np.unravel_index(is_worst.argmax(), is_worst.shape)
    left, right = (_entry(side, place) for side in (left, right))
    if 0 < sides.ratio < math.inf:
        return sides.score, (left / sides.lhs - right / sides.rhs) * math.copysign(1, sides.rhs)
    return sides.score, (left - right) / math.hypot(1, sides.lhs - sides.rhs)


def _entry(side: Any, place: tuple[Any, ...]) -> Any:
    """The one that broadcasting puts at this place."""
    indices = place[len(place) - side.ndim :]
    return side[tuple(min(index, n - 1) for index, n in zip(indices, side.shape, strict=True))]

"""Many local climbs, from special points, random points and near the best point so far."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from kdecore._utils.validation import Array
from kdecore.testing.ratios import UNDEFINED
from kdecore.testing.search.climbing import Climb
from kdecore.testing.search.enumeration import can_enumerate, enumerated
from kdecore.testing.search.objective import Candidate, Objective, Point
from kdecore.testing.spaces import EDGE

TIE = 1e-7
"""Scores this close are taken to be the same."""
_EXAMPLES = 30
_SAMPLES = (1.0, 8), (0.3, 8), (1.7, 48), (3.0, 16), (1.7, 48), (10.0, 8)
"""A random start is the best of a sample, with these spreads and sizes in turn. A spread of 1.7
covers a bounded space about evenly."""
_ROUGH = False, False, True, False, True
"""Which climbs begin with a wide simplex, which passes over kinks, steps and small peaks."""
_HOPS = 1.0, 1.0, 0.3, 0.1
"""The spreads of starts near the best point."""


class Search:
    """`found` holds the best point of every climb that came near the record."""

    def __init__(self, objective: Objective, evaluations: int, rng: np.random.Generator) -> None:
        self.objective, self.budget, self.rng = objective, evaluations, rng
        self.found: list[Candidate] = []
        self.best: Candidate | None = None
        self._signed = False

    @property
    def _record(self) -> float:
        return self.best.sides.score if self.best else UNDEFINED

    @property
    def _left(self) -> int:
        return self.budget - self.objective.evaluations

    def run(self, most_enumerated: int) -> None:
        is_small = can_enumerate(self.objective, most_enumerated)
        if self.objective.continuous.any() or not is_small:
            self._climb_from_many_starts()
        if is_small and (self.best or not self.objective.continuous.any()):
            for candidate in enumerated(self.objective, self.best.point if self.best else {}):
                self._note(candidate)

    def _climb_from_many_starts(self) -> None:
        for number, start in enumerate(self._starts()):
            if self._left <= 0:
                break
            # The ratio of two logarithms can lead away from where their difference is greatest.
            if self._signed and number % 2:
                start = self._climb(self._difference, start).trail[-1]
            record = self._record
            climb = self._climb(self.objective.score, start, _ROUGH[number % len(_ROUGH)])
            if self._keep(climb) and self._record > record + TIE:
                self._polish(climb)
        if self.best and not self.best.sides.doubt:
            # Near a limit of the form 0/0, only balls can still tell up from down.
            start = self.objective.coordinates(self.best.point)
            climb = Climb(self.objective, self.objective.checked_score, start)
            climb.quasi_newton(min(200, self.budget // 20))
            self._offer(self.objective.point(climb.trail[-1]))

    def _starts(self) -> Iterator[Array]:
        objective = self.objective
        examples = [
            {name: space._special_point(self.rng) for name, space in objective.spaces.items()}
            for _ in range(_EXAMPLES)
        ]
        coordinates = [objective.coordinates(point).clip(-EDGE, EDGE) for point in examples]
        sides = [objective.sides(objective.point(start)) for start in coordinates]
        self._signed = any(min(each.lhs, each.rhs) < 0 for each in sides if each)
        order = np.argsort([-each.score if each else -UNDEFINED for each in sides], kind="stable")
        for index in order[:3]:
            self._offer(examples[index])
        for number, (spread, count) in enumerate(itertools.cycle(_SAMPLES)):
            yield self._best_of(spread * self.rng.normal(size=(count, objective.size)))
            if number < len(order) and number < 6:
                # A symmetric point is often stationary, so the climb starts beside it.
                start = coordinates[order[number]].clip(-14, 14)
                yield start + 0.01 * self.rng.normal(size=objective.size)
            if self.best and number % 2:
                yield self._near(self.best.point)

    def _near(self, point: Point) -> Array:
        """Half the time it differs in one coordinate, since the others may be right already."""
        size = self.objective.size
        steps = self.rng.choice(_HOPS) * self.rng.normal(size=(16, size))
        if self.rng.random() < 0.5:
            steps *= np.eye(size)[self.rng.integers(size)]
        return self._best_of(self.objective.coordinates(point).clip(-8, 8) + steps)

    def _best_of(self, rows: Array) -> Array:
        return rows[np.argmax([self.objective.score(row) for row in self.objective.points(rows)])]

    def _difference(self, point: Point) -> float:
        sides = self.objective.sides(point)
        return math.asinh(max(-1e300, sides.lhs - sides.rhs)) if sides else UNDEFINED

    def _climb(self, score: Callable[[Point], float], start: Array, rough: bool = False) -> Climb:
        climb, objective = Climb(self.objective, score, start), self.objective
        if climb.height > UNDEFINED:
            if rough:
                climb.nelder_mead(min(self._left, 60 * objective.size), 1.0, 1e-3, self.rng)
            climb.quasi_newton(min(self._left, 60 * (objective.size + 1)))
            climb.walk(objective.integers, min(self._left, 30 * objective.size), followed=True)
        return climb

    def _polish(self, climb: Climb) -> None:
        """Go on from a new record for as long as that raises it."""
        size = self.objective.size
        for radius in itertools.cycle([0.3, 0.03]):
            record = self._record
            climb.compass(16 * 0.25 ** np.arange(6))
            climb.nelder_mead(min(self._left, 100 * size), radius, 1e-10, self.rng)
            climb.walk(self.objective.integers, min(self._left, 100 * size), followed=True)
            if not self._keep(climb) or self._record <= record + TIE or self._left <= 0:
                return

    def _keep(self, climb: Climb) -> bool:
        """Offer the end of a climb, or else the last point before rounding error took over.

        Return whether the end was sound.
        """
        if climb.height <= max(UNDEFINED, self._record - TIE) or self._is_sound(climb.trail[-1]):
            return True
        sound, unsound = -1, len(climb.trail) - 1
        while unsound - sound > 1:
            middle = (sound + unsound) // 2
            if self._is_sound(climb.trail[middle]):
                sound = middle
            else:
                unsound = middle
        return False

    def _is_sound(self, coordinates: Array) -> bool:
        """Offer a point, and say whether floating point had its score right."""
        point = self.objective.point(coordinates)
        candidate = self._offer(point)
        return bool(candidate and abs(candidate.sides.score - self.objective.score(point)) < TIE)

    def _offer(self, point: Point) -> Candidate | None:
        if candidate := self.objective.checked(point):
            self._note(candidate)
        return candidate

    def _note(self, candidate: Candidate) -> None:
        self.found.append(candidate)
        self.best = max(self.best or candidate, candidate, key=lambda each: each.rank)

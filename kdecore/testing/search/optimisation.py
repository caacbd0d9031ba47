"""The search among numbers: local climbs from special points, random points and the best so far.

A "climb" is one run of local optimisers, and its "trail" is the sequence of its improvements. A
point is "sound" if its score in floats agrees with its score when checked for rounding error.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.testing.ratios import LARGEST_DIFFERENCE, UNDEFINED
from kdecore.testing.search.climbing import Climb
from kdecore.testing.search.enumeration import can_enumerate, enumerated
from kdecore.testing.search.objective import Candidate, Objective, Point
from kdecore.testing.spaces import EDGE

TIE = 1e-7
"""Scores this close are taken to be the same."""
EVEN_SPREAD = 1.7
"""Normal coordinates with this standard deviation cover a bounded space about evenly."""


class _Sample(NamedTuple):
    """A random start is the best of `size` normal points with standard deviation `spread`."""

    spread: float
    size: int


_SAMPLES = (
    _Sample(spread=1.0, size=8),
    _Sample(spread=0.3, size=8),
    _Sample(spread=EVEN_SPREAD, size=48),
    _Sample(spread=3.0, size=16),
    _Sample(spread=EVEN_SPREAD, size=48),
    _Sample(spread=10.0, size=8),
)

# Special points have ties, zeros or extreme entries. The best few are checked and climbed from.
_SPECIAL_POINTS_DRAWN = 30
_SPECIAL_POINTS_CHECKED = 3
_SPECIAL_POINTS_CLIMBED = 6
_LARGEST_SPECIAL_START = 14
"""The score is nearly flat at larger coordinates, so a climb could not leave them."""
_SYMMETRY_BREAKING = 0.01
"""A symmetric point is often stationary, so a climb starts at about this distance from it."""

# A hop is a start near the best point so far. It is the best of a sample, with a random spread.
_HOP_SPREADS = 1.0, 1.0, 0.3, 0.1
_HOP_SAMPLE_SIZE = 16
_LARGEST_HOP_CENTRE = 8

_BEGINS_WITH_A_WIDE_SIMPLEX = False, False, True, False, True
"""Two climbs in five begin with a coarse Nelder–Mead, which passes over kinks and small peaks."""
_POLISHING_RADII = 0.3, 0.03
_COMPASS_LENGTHS = np.array([16, 4, 1, 1 / 4, 1 / 16, 1 / 64])

# The evaluations that an optimiser may use in one run, for each coordinate.
_CLIMBING_EFFORT = 60
_WALKING_EFFORT = 30
_POLISHING_EFFORT = 100
# The last climb runs in ball arithmetic, which is slow. Its evaluations are limited to the first of
# these numbers, and to the whole budget divided by the second.
_MOST_CHECKED_EVALUATIONS = 200
_BUDGET_PER_CHECKED_EVALUATION = 20


class Search:
    """A search for the highest score, within a budget of evaluations in floating point."""

    def __init__(self, objective: Objective, evaluations: int, rng: np.random.Generator) -> None:
        self.objective = objective
        self.budget = evaluations
        self.rng = rng
        self.found: list[Candidate] = []
        """Every point that has been checked for rounding error."""
        self.best: Candidate | None = None
        self._has_negative_sides = False

    @property
    def _best_score(self) -> float:
        return self.best.sides.score if self.best else UNDEFINED

    @property
    def _evaluations_left(self) -> int:
        return self.budget - self.objective.evaluations

    def _at_most(self, evaluations: int) -> int:
        """Return this number of evaluations, or as many as are left if that is fewer."""
        return min(evaluations, self._evaluations_left)

    def run(self, most_enumerated: int) -> None:
        """Search, and try every combination of the integers if there are at most this many."""
        has_reals = bool(self.objective.reals)
        is_enumerable = can_enumerate(self.objective, most_enumerated)
        if has_reals or not is_enumerable:
            self._climb_from_many_starts()
            self._climb_in_ball_arithmetic()
        if not is_enumerable:
            return
        if has_reals and self.best is None:  # There are no values to give the real variables.
            return
        start = self.best.point if self.best else {}
        for candidate in enumerated(self.objective, start):
            self._add(candidate)

    def _climb_from_many_starts(self) -> None:
        wide_simplex_turns = itertools.cycle(_BEGINS_WITH_A_WIDE_SIMPLEX)
        for number, start in enumerate(self._starts()):
            if self._evaluations_left <= 0:
                break
            # If a side can be negative, the ratio may lead away from the largest difference. So
            # every other climb follows the difference first.
            if self._has_negative_sides and number % 2 == 1:
                start = self._climb(self._difference, start).best_coordinates
            score_to_beat = self._best_score
            climb = self._climb(self.objective.score, start, wide=next(wide_simplex_turns))
            is_sound = self._keep(climb)
            if is_sound and self._best_score > score_to_beat + TIE:
                self._polish(climb)

    def _climb_in_ball_arithmetic(self) -> None:
        """Improve the best point by checked scores. Near a limit 0/0, floats give only noise."""
        if self.best is None or self.best.sides.doubt:
            return
        start = self.objective.coordinates(self.best.point)
        climb = Climb(self.objective, self.objective.checked_score, start)
        affordable = self.budget // _BUDGET_PER_CHECKED_EVALUATION
        climb.quasi_newton(min(affordable, _MOST_CHECKED_EVALUATIONS))
        self._check_and_add(self.objective.point(climb.best_coordinates))

    def _starts(self) -> Iterator[Array]:
        """Yield random starts without end, mixed with special points and with hops."""
        size = self.objective.size
        special_starts = self._best_special_points()
        for number, sample in enumerate(itertools.cycle(_SAMPLES)):
            yield self._best_of(sample.spread * self.rng.normal(size=(sample.size, size)))
            if number < len(special_starts):
                start = special_starts[number].clip(-_LARGEST_SPECIAL_START, _LARGEST_SPECIAL_START)
                yield start + _SYMMETRY_BREAKING * self.rng.normal(size=size)
            if self.best and number % 2 == 1:
                yield self._hop_from(self.best.point)

    def _best_special_points(self) -> list[Array]:
        """Draw special points, check the best few, and return the coordinates to climb from."""
        objective = self.objective
        points = [self._special_point() for _ in range(_SPECIAL_POINTS_DRAWN)]
        coordinates = [objective.coordinates(point).clip(-EDGE, EDGE) for point in points]
        scores = np.full(len(points), UNDEFINED)
        for index, row in enumerate(coordinates):
            sides = objective.sides(objective.point(row))
            if sides is not None:
                scores[index] = sides.score
                self._has_negative_sides |= min(sides.lhs, sides.rhs) < 0
        best_first = np.argsort(-scores, kind="stable")
        for index in best_first[:_SPECIAL_POINTS_CHECKED]:
            self._check_and_add(points[index])
        return [coordinates[index] for index in best_first[:_SPECIAL_POINTS_CLIMBED]]

    def _special_point(self) -> Point:
        spaces = self.objective.spaces
        return {name: space._special_point(self.rng) for name, space in spaces.items()}

    def _hop_from(self, point: Point) -> Array:
        """Return the coordinates of a start near this point."""
        size = self.objective.size
        spread = self.rng.choice(_HOP_SPREADS)
        steps = spread * self.rng.normal(size=(_HOP_SAMPLE_SIZE, size))
        # Half the time only one coordinate moves, since the others may be right already.
        if self.rng.random() < 0.5:
            axis = self.rng.integers(size)
            is_moved = np.arange(size) == axis
            steps *= is_moved
        centre = self.objective.coordinates(point).clip(-_LARGEST_HOP_CENTRE, _LARGEST_HOP_CENTRE)
        return self._best_of(centre + steps)

    def _best_of(self, rows: Array) -> Array:
        scores = [self.objective.score(point) for point in self.objective.points(rows)]
        return rows[np.argmax(scores)]

    def _difference(self, point: Point) -> float:
        """Return lhs - rhs, compressed by asinh so that it stays above `UNDEFINED`."""
        sides = self.objective.sides(point)
        if sides is None:
            return UNDEFINED
        difference = max(-LARGEST_DIFFERENCE, sides.lhs - sides.rhs)
        return math.asinh(difference)

    def _climb(self, score: Callable[[Point], float], start: Array, *, wide: bool = False) -> Climb:
        """Run the local optimisers from a start. If `wide`, begin with a coarse Nelder–Mead."""
        size = self.objective.size
        climb = Climb(self.objective, score, start)
        if not climb.best_score > UNDEFINED:
            return climb
        if wide:
            evaluations = self._at_most(_CLIMBING_EFFORT * size)
            climb.nelder_mead(evaluations, radius=1.0, tolerance=1e-3, rng=self.rng)
        evaluations_per_gradient = size + 1
        climb.quasi_newton(self._at_most(_CLIMBING_EFFORT * evaluations_per_gradient))
        evaluations = self._at_most(_WALKING_EFFORT * size)
        climb.walk(self.objective.integers, evaluations, others_follow=True)
        return climb

    def _polish(self, climb: Climb) -> None:
        """Continue the climb that found a new best point, for as long as it keeps improving."""
        effort = _POLISHING_EFFORT * self.objective.size
        for radius in itertools.cycle(_POLISHING_RADII):
            score_to_beat = self._best_score
            climb.compass(_COMPASS_LENGTHS)
            climb.nelder_mead(self._at_most(effort), radius=radius, tolerance=1e-10, rng=self.rng)
            climb.walk(self.objective.integers, self._at_most(effort), others_follow=True)
            is_sound = self._keep(climb)
            has_improved = self._best_score > score_to_beat + TIE
            if not is_sound or not has_improved or self._evaluations_left <= 0:
                return

    def _keep(self, climb: Climb) -> bool:
        """Check and add the end of a climb, if it ties with the best point or beats it.

        If its score is due to rounding error, return False, and add the trail's last sound point.
        """
        least_rival_score = max(UNDEFINED, self._best_score - TIE)
        if climb.best_score <= least_rival_score:
            return True
        if self._check_score(climb.best_coordinates):
            return True
        # Bisect the trail. Each point that is checked on the way is added.
        last_sound = -1
        first_unsound = len(climb.trail) - 1
        while first_unsound - last_sound > 1:
            middle = (last_sound + first_unsound) // 2
            if self._check_score(climb.trail[middle]):
                last_sound = middle
            else:
                first_unsound = middle
        return False

    def _check_score(self, coordinates: Array) -> bool:
        """Check and add a point, and return whether its score in floats was right."""
        point = self.objective.point(coordinates)
        candidate = self._check_and_add(point)
        if candidate is None:
            return False
        rounding_error = candidate.sides.score - self.objective.score(point)
        return abs(rounding_error) < TIE

    def _check_and_add(self, point: Point) -> Candidate | None:
        candidate = self.objective.checked(point)
        if candidate is not None:
            self._add(candidate)
        return candidate

    def _add(self, candidate: Candidate) -> None:
        self.found.append(candidate)
        if self.best is None or candidate.rank > self.best.rank:
            self.best = candidate

"""Many local climbs, from special points, random points and near the best point so far."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import minimize

from kdecore._utils.validation import Array
from kdecore.testing.ratios import UNDEFINED
from kdecore.testing.search.enumeration import can_enumerate, enumerated
from kdecore.testing.search.objective import Candidate, Mask, Objective, Point
from kdecore.testing.spaces import EDGE

TIE = 1e-7
"""Scores this close are taken to be the same."""
_EXAMPLES = 30
_SPREADS = 1.0, 0.3, 1.0, 3.0, 1.0, 10.0
_STEP = 1e-7


class Climb:
    """Local optimisers that share a trail: the coordinates of each improvement, in order."""

    def __init__(self, objective: Objective, score: Callable[[Point], float], start: Array) -> None:
        self.objective, self.score = objective, score
        self.trail = [start.clip(-EDGE, EDGE)]
        self.height = score(objective.point(start))

    def _scores(self, rows: Array) -> Array:
        scores = np.array([self.score(point) for point in self.objective.points(rows)])
        if scores[best := scores.argmax()] > self.height:
            self.height = scores[best]
            self.trail.append(rows[best].clip(-EDGE, EDGE))
        return scores

    def quasi_newton(self, evaluations: int) -> None:
        """L-BFGS, with forward differences."""
        continuous = self.objective.continuous
        steps = _STEP * np.eye(len(continuous) + 1, len(continuous), -1)[np.r_[True, continuous]]

        def descent(coordinates: Array) -> tuple[float, Array]:
            scores, slope = self._scores(coordinates + steps), np.zeros(len(coordinates))
            rises = scores[1:] - scores[0]
            slope[continuous] = np.where(np.abs(rises) < 1, rises / _STEP, 0)  # Not over a cliff.
            return -scores[0], -slope

        options = {"maxfun": evaluations // len(steps), "ftol": 1e-11, "gtol": 1e-8, "maxls": 12}
        minimize(descent, self.trail[-1], jac=True, method="L-BFGS-B", options=options)

    def nelder_mead(self, evaluations: int, radius: float, rng: np.random.Generator) -> None:
        """This needs no derivative, so it can follow a ridge or the edge of a side condition."""
        start = self.trail[-1]
        axes = np.linalg.qr(rng.normal(size=(len(start), len(start)))).Q
        options = {
            "initial_simplex": np.vstack([start, start + radius * axes]),
            "maxfev": evaluations,
            "adaptive": len(start) > 2,
            "xatol": 1e-4 * radius,
            "fatol": 1e-10,
        }
        minimize(lambda u: -self._scores(u[None])[0], start, method="Nelder-Mead", options=options)

    def compass(self, axes: Mask, lengths: Array) -> None:
        """Try steps of every length along each axis, both ways."""
        for axis in np.eye(len(axes))[axes]:
            self._scores(self.trail[-1] + np.outer(np.r_[lengths, -lengths], axis))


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
            climb = self._climb(self.objective.score, start)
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
        for number, spread in enumerate(itertools.cycle(_SPREADS)):
            yield self._best_of(spread * self.rng.normal(size=(8, objective.size)))
            if number < len(order) and number < 6:
                # A symmetric point is often stationary, so the climb starts beside it.
                start = coordinates[order[number]].clip(-14, 14)
                yield start + 0.01 * self.rng.normal(size=objective.size)
            if self.best and number % 2:
                start = objective.coordinates(self.best.point).clip(-8, 8)
                yield start + self.rng.normal(size=objective.size)

    def _best_of(self, rows: Array) -> Array:
        return rows[np.argmax([self.objective.score(row) for row in self.objective.points(rows)])]

    def _difference(self, point: Point) -> float:
        sides = self.objective.sides(point)
        return math.asinh(max(-1e300, sides.lhs - sides.rhs)) if sides else UNDEFINED

    def _climb(self, score: Callable[[Point], float], start: Array) -> Climb:
        climb, continuous = Climb(self.objective, score, start), self.objective.continuous
        if climb.height > UNDEFINED:
            if not continuous.all():
                climb.compass(~continuous, 8 * 0.5 ** np.arange(12))
            if continuous.any():
                climb.quasi_newton(min(self._left, 60 * (self.objective.size + 1)))
        return climb

    def _polish(self, climb: Climb) -> None:
        """Go on from a new record for as long as that raises it."""
        size = self.objective.size
        for radius in itertools.cycle([0.3, 0.03]):
            record = self._record
            climb.compass(np.ones(size, dtype=bool), 16 * 0.25 ** np.arange(6))
            climb.nelder_mead(min(self._left, 100 * size), radius, self.rng)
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

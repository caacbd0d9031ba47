"""The local optimisers of a search."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from kdecore._utils.validation import Array
from kdecore.testing.search.objective import Objective, Point
from kdecore.testing.spaces import EDGE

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
        """L-BFGS in the real variables, with forward differences."""
        continuous = self.objective.continuous
        if not continuous.any():
            return
        steps = _STEP * np.eye(len(continuous) + 1, len(continuous), -1)[np.r_[True, continuous]]

        def descent(coordinates: Array) -> tuple[float, Array]:
            scores, slope = self._scores(coordinates + steps), np.zeros(len(coordinates))
            rises = scores[1:] - scores[0]
            slope[continuous] = np.where(np.abs(rises) < 1, rises / _STEP, 0)  # Not over a cliff.
            return -scores[0], -slope

        options = {"maxfun": evaluations // len(steps), "ftol": 1e-11, "gtol": 1e-8, "maxls": 12}
        minimize(descent, self.trail[-1], jac=True, method="L-BFGS-B", options=options)

    def nelder_mead(
        self, evaluations: int, radius: float, tolerance: float, rng: np.random.Generator
    ) -> None:
        """This needs no derivative, so it can follow a ridge or the edge of a side condition."""
        start = self.trail[-1]
        axes = np.linalg.qr(rng.normal(size=(len(start), len(start)))).Q
        options = {
            "initial_simplex": np.vstack([start, start + radius * axes]),
            "maxfev": evaluations,
            "adaptive": len(start) > 2,
            "xatol": 0.1 * radius,
            "fatol": tolerance,
        }
        minimize(lambda u: -self._scores(u[None])[0], start, method="Nelder-Mead", options=options)

    def compass(self, lengths: Array) -> None:
        """Try steps of every length along each axis, both ways."""
        for axis in np.eye(self.objective.size):
            self._scores(self.trail[-1] + np.outer(np.r_[lengths, -lengths], axis))

    def walk(self, names: list[str], evaluations: int, followed: bool = False) -> None:
        """Move each of these integers by strides that double on a rise, and halve otherwise.

        If it is `followed`, the other variables climb before a stride is judged. Without that, no
        stride rises along a ridge.
        """
        limit = self.objective.evaluations + evaluations
        for name in names:
            stride = 1
            while stride and self.objective.evaluations < limit:
                if self._rises(name, stride, followed):
                    stride *= 2
                elif self._rises(name, -stride, followed):
                    stride *= -1
                else:
                    stride = int(stride / 2)

    def _rises(self, name: str, stride: int, followed: bool) -> bool:
        objective = self.objective
        start = objective.moved(self.trail[-1], name, stride)
        if start is None:
            return False
        trial = Climb(objective, self.score, start)
        if followed:
            trial.walk([other for other in objective.integers if other != name], 100)
            trial.quasi_newton(15 * objective.size)
        if trial.height <= self.height:
            return False
        self.height = trial.height
        self.trail.append(trial.trail[-1])
        return True

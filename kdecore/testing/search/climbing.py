"""The local optimisers of a search among numbers."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from kdecore._utils.validation import Array
from kdecore.testing.search.objective import Objective, Point
from kdecore.testing.spaces import EDGE

DIFFERENCE_STEP = 1e-7
"""The step of the forward differences that estimate a gradient."""
JUMP = 1
"""A score that changes this much in one such step is discontinuous, and its slope counts as 0."""
# After a trial move of one integer, the other variables get these numbers of evaluations.
_EVALUATIONS_FOR_OTHER_INTEGERS = 100
_EVALUATIONS_PER_COORDINATE = 15


class Climb:
    """A local maximisation of `score`. Each method runs an optimiser from the best point so far."""

    def __init__(self, objective: Objective, score: Callable[[Point], float], start: Array) -> None:
        self.objective = objective
        self.score = score
        self.trail = [start.clip(-EDGE, EDGE)]
        """The coordinates of the start, and then of each improvement."""
        self.best_score = score(objective.point(start))

    @property
    def best_coordinates(self) -> Array:
        return self.trail[-1]

    def _score_and_keep_best(self, rows: Array) -> Array:
        """Score each row of coordinates, and add the best to the trail if it is an improvement."""
        scores = np.array([self.score(point) for point in self.objective.points(rows)])
        best = scores.argmax()
        if scores[best] > self.best_score:
            self.best_score = scores[best]
            self.trail.append(rows[best].clip(-EDGE, EDGE))
        return scores

    def quasi_newton(self, evaluations: int) -> None:
        """Run L-BFGS on the real variables, with a gradient from forward differences."""
        continuous = self.objective.continuous
        if not continuous.any():
            return
        size = self.objective.size
        # The first row is the point itself, and each later row steps along one real coordinate.
        steps = DIFFERENCE_STEP * np.vstack([np.zeros(size), np.eye(size)[continuous]])

        def loss_and_gradient(coordinates: Array) -> tuple[float, Array]:
            scores = self._score_and_keep_best(coordinates + steps)
            rises = scores[1:] - scores[0]
            gradient = np.zeros(size)
            gradient[continuous] = np.where(np.abs(rises) < JUMP, rises / DIFFERENCE_STEP, 0)
            return -scores[0], -gradient

        options = {"maxfun": evaluations // len(steps), "ftol": 1e-11, "gtol": 1e-8, "maxls": 12}
        start = self.best_coordinates
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)

    def nelder_mead(
        self, evaluations: int, *, radius: float, tolerance: float, rng: np.random.Generator
    ) -> None:
        """Run Nelder–Mead, which can follow a ridge or the boundary of a side condition."""
        size = self.objective.size
        start = self.best_coordinates
        random_axes = np.linalg.qr(rng.normal(size=(size, size))).Q
        options = {
            "initial_simplex": np.vstack([start, start + radius * random_axes]),
            "maxfev": evaluations,
            "adaptive": size > 2,
            "xatol": 0.1 * radius,
            "fatol": tolerance,
        }

        def loss(coordinates: Array) -> float:
            [score] = self._score_and_keep_best(coordinates[None])
            return -score

        minimize(loss, start, method="Nelder-Mead", options=options)

    def compass(self, lengths: Array) -> None:
        """Run a compass search: try steps of these lengths along each axis, in both directions."""
        signed_lengths = np.concatenate([lengths, -lengths])
        for axis in np.eye(self.objective.size):
            trials = self.best_coordinates + np.outer(signed_lengths, axis)
            self._score_and_keep_best(trials)

    def walk(self, names: list[str], evaluations: int, *, others_follow: bool = False) -> None:
        """Move each named integer by a stride that doubles if the score rises, or is halved.

        If `others_follow`, the other variables are optimised before a stride is judged. Without
        that, no stride along a ridge would raise the score.
        """
        limit = self.objective.evaluations + evaluations
        for name in names:
            stride = 1
            while stride != 0 and self.objective.evaluations < limit:
                if self._try_stride(name, stride, others_follow):
                    stride *= 2
                elif self._try_stride(name, -stride, others_follow):
                    stride *= -1
                else:
                    stride = int(stride / 2)  # This rounds toward zero, unlike //.

    def _try_stride(self, name: str, stride: int, others_follow: bool) -> bool:
        """Take the stride if that raises the score, and return whether it did."""
        objective = self.objective
        start = objective.moved(self.best_coordinates, name, stride)
        if start is None:
            return False
        trial = Climb(objective, self.score, start)
        if others_follow:
            other_integers = [other for other in objective.integers if other != name]
            trial.walk(other_integers, _EVALUATIONS_FOR_OTHER_INTEGERS)
            trial.quasi_newton(_EVALUATIONS_PER_COORDINATE * objective.size)
        if trial.best_score <= self.best_score:
            return False
        self.best_score = trial.best_score
        self.trail.append(trial.best_coordinates)
        return True

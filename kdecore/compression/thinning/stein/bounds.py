"""Finding where the target ends. Stein's identity fails at a bound where the density is not zero.

The sample shows such a bound in two ways: its rows stop abruptly, and the score does not say that
the density has died away there. A burn-in fails the second test, and a biased sample the first.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, pairwise, product

import numpy as np

from kdecore._utils.validation import Array
from kdecore.compression.thinning.stein.projections import (
    Projection,
    ScoredSample,
    few_rows,
    leading_vectors,
)

_FEWEST_ROWS = 32
_OUTER_ROWS = 128
_FEWEST_VISITS = 6
_ENOUGH_VISITS = 48
_FEW_AXES = 16
_ROWS_PER_AXIS = 100
_ABRUPT = 0.65
"""The mean depth of the outer rows is 1/2 at a step of the density, and 2/3 at a ramp."""
_LEAST_DROP = 1.5
"""Of the log-density over the outermost rows. In a tail it is the logarithm of their number."""
_NEGLIGIBLE_DROP = 3.0


def find_bounds(sample: ScoredSample) -> Array:
    """The low and the high end of each axis, infinite where the target shows none.

    The rows are distinct, and in the order in which they were drawn.
    """
    n, d = sample.points.shape
    bounds = np.array([[-np.inf] * d, [np.inf] * d])
    if n < _FEWEST_ROWS:
        return bounds
    few = sample.take(few_rows(n))
    for axis, projection in enumerate(few.axes()):
        if _Edge(projection).is_bound():
            bounds[0, axis] = sample.points[:, axis].min()
        if _Edge(projection.mirrored()).is_bound():
            bounds[1, axis] = sample.points[:, axis].max()
    if d > 1:
        _refuse_oblique(few)
    return bounds


class _Edge:
    """The low end of a projection."""

    def __init__(self, projection: Projection) -> None:
        n = len(projection.values)
        order = np.argsort(projection.values)
        self._values, self._scores = projection.take(order)
        outer = max(n // 8, min(_OUTER_ROWS, n // 3))
        depths = self._values[:outer] - self._values[0]
        self._mean_depth = depths[1:-1].mean() / depths[-1] if depths[-1] else 0.0
        # A small mode far from the others would pass for a step.
        self._has_gap = np.diff(depths).max() > depths[-1] / 5
        # A slow chain ends abruptly wherever it turned back, so each excursion counts once.
        self._visits = 1 + int(np.count_nonzero(np.diff(np.sort(order[:outer])) > 1))
        steps = np.diff(projection.values)
        if steps.min() >= 0 or steps.max() <= 0:  # The rows were sorted.
            self._visits = outer
        self._outermost = min(max(n // 64, _FEWEST_ROWS * outer // self._visits), n // 4)

    def is_bound(self) -> bool:
        if self._values[0] == self._values[-1] or self._visits < _FEWEST_VISITS:
            return False
        # After few visits, a sample is expected to stop short of the tail.
        least_drop = _LEAST_DROP * np.clip(self._visits / _ENOUGH_VISITS, 1 / 3, 1)
        return bool(self._mean_depth < _ABRUPT and self._drop() < least_drop)

    def is_surely_bound(self) -> bool:
        """Beyond chance over many projections, and where the target has mass to lose."""
        limit = min(0.6, _ABRUPT - 0.7 / math.sqrt(self._visits))
        if self._mean_depth >= limit or self._has_gap or not self.is_bound():
            return False
        return self._drop() < _LEAST_DROP / 2 and self._log_density().max() < _NEGLIGIBLE_DROP

    def is_crossed_by(self, other: Projection) -> bool:
        """Whether more than stray rows of another sample lie well beyond this edge."""
        beyond = 2 * self._values[0] - self._values[self._outermost]
        return bool(np.mean(other.values < beyond) > 0.01)

    def _drop(self) -> float:
        return float(self._log_density()[: self._outermost + 1].max())

    def _log_density(self) -> Array:
        """By the score, at each row in order, relative to the first."""
        from scipy.integrate import cumulative_trapezoid

        # The score may have a pole at the end, so the first row's is left out.
        scores = np.append(self._scores[1], self._scores[1:])
        return cumulative_trapezoid(scores, self._values, initial=0)


def _refuse_oblique(sample: ScoredSample) -> None:
    # Shuffling each column keeps the bounds of the axes and their corners, and breaks any other.
    shuffled = ScoredSample(np.random.default_rng(0).permuted(sample.points, axis=0), sample.score)
    for project, source, control in _oblique_projections(sample, shuffled):
        edge = _Edge(project(source))
        if edge.is_surely_bound() and edge.is_crossed_by(project(control)):
            raise ValueError(
                "the sample ends at a bound that lies across the axes, such as x < y or x + y < 1, "
                "and Stein's identity fails there; leave out score, or give the points and their "
                "score in coordinates where each bound is on one axis, or where there is none"
            )


def _oblique_projections(
    sample: ScoredSample, control: ScoredSample
) -> Iterator[tuple[Callable[[ScoredSample], Projection], ScoredSample, ScoredSample]]:
    """Each way to project, with the rows to test and the control rows in its coordinates."""
    for columns, direction in _usual_directions(sample.points.shape[1]):
        part, part_control = sample.columns(columns), control.columns(columns)
        size = np.abs(part.points).max(axis=0).sum()
        if np.ptp(part.points @ direction) > 1e-6 * size:  # A fixed sum varies only by rounding.
            yield partial(ScoredSample.along, direction=direction), part, part_control
    white, white_control = sample.whitened(), control.whitened(like=sample)
    yield _inward, sample, control
    yield _inward, white, white_control
    # A direction that is fitted to some rows gives them an edge, so it is tested on the others.
    half = len(white.points) // 2
    early, late = white.take(slice(half)), white.take(slice(half, None))
    for suspect in _suspect_directions(white):
        direction = _facet(early.points, suspect)
        yield partial(ScoredSample.along, direction=direction), late, white_control


def _inward(sample: ScoredSample) -> Projection:
    return sample.radial().mirrored()


def _usual_directions(d: int) -> Iterator[tuple[list[int], Array]]:
    """Columns and their signs, for the sum of them all and the sums and differences of two."""
    pairs = combinations(range(d), 2) if d <= _FEW_AXES else pairwise(range(d))
    for sign in 1, -1:
        yield list(range(d)), np.full(d, sign)
    for pair, signs in product(pairs, product((1, -1), repeat=2)):
        yield list(pair), np.array(signs)


def _suspect_directions(white: ScoredSample) -> Iterator[Array]:
    """Where the identity fails most. Without a bound, the mean score and `defect` are zero."""
    n, d = white.points.shape
    if not 1 < d <= n // _ROWS_PER_AXIS:
        return
    defect = white.points.T @ white.score / n + np.eye(d)
    worst = leading_vectors(defect, 1)[0]
    yield from filter(np.any, (white.score.mean(axis=0), worst, -worst))


def _facet(points: Array, direction: Array) -> Array:
    """The inward normal of the hull's facet where a ray from 0 against `direction` leaves it."""
    from scipy.optimize import linprog

    near = points[np.argsort(points @ direction)[: max(len(points) // 4, _FEWEST_ROWS)]]
    unit = direction / np.linalg.norm(direction)
    solution = linprog(-unit, A_ub=-near, b_ub=np.ones(len(near)), bounds=(None, None))
    return solution.x if solution.success and solution.x.any() else direction

"""Finding where the target ends. Stein's identity fails at a bound where the density is not zero.

A bound on one axis can be allowed for. One that lies across the axes is refused.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise, product

import numpy as np

from kdecore._utils.validation import Array
from kdecore.compression.thinning.stein.edges import FEWEST_ROWS, Edge
from kdecore.compression.thinning.stein.projections import (
    Projection,
    ScoredSample,
    few_rows,
    leading_vectors,
)

_MOST_AXES_FOR_ALL_PAIRS = 16
_ROWS_PER_AXIS = 100
"""With fewer rows than this for each axis, a fitted direction is mostly noise."""
_ROUNDING = 1e-6


def find_bounds(sample: ScoredSample) -> Array:
    """Return the low ends and the high ends of the axes, as two rows, with ±inf for no bound.

    The sample's rows must be distinct, and in the order in which they were drawn.
    """
    n, d = sample.points.shape
    lows = np.full(d, -np.inf)
    highs = np.full(d, np.inf)
    if n >= FEWEST_ROWS:
        subsample = sample.take(few_rows(n))
        for axis, projection in enumerate(subsample.axes()):
            if Edge(projection).is_bound():
                lows[axis] = sample.points[:, axis].min()
            if Edge(projection.mirrored()).is_bound():
                highs[axis] = sample.points[:, axis].max()
        if d > 1:
            _refuse_oblique_bounds(subsample)
    return np.array([lows, highs])


def _refuse_oblique_bounds(sample: ScoredSample) -> None:
    # Shuffling each column separately keeps the rows inside a box, but not inside any other shape.
    # So a bound is oblique only if the shuffled rows cross it.
    shuffled_points = np.random.default_rng(0).permuted(sample.points, axis=0)
    shuffled = ScoredSample(shuffled_points, sample.score)
    for projection, shuffled_projection in _oblique_projections(sample, shuffled):
        edge = Edge(projection)
        if edge.is_surely_bound() and edge.is_crossed_by(shuffled_projection):
            raise ValueError(
                "the sample ends at a bound that lies across the axes, such as x < y or x + y < 1, "
                "and Stein's identity fails there; leave out score, or give the points and their "
                "score in coordinates where each bound is on one axis, or where there is none"
            )


def _oblique_projections(
    sample: ScoredSample, shuffled: ScoredSample
) -> Iterator[tuple[Projection, Projection]]:
    """Project both samples in each way whose low end might be a bound."""
    for columns, signs in _sums_and_differences(sample.points.shape[1]):
        part = sample.columns(columns)
        projection = part.along(signs)
        magnitude = np.abs(part.points).max(axis=0).sum()
        if np.ptp(projection.values) > _ROUNDING * magnitude:  # A constant sum has no edge to test.
            yield projection, shuffled.columns(columns).along(signs)

    # A ball or an ellipsoid bounds the radius from above.
    whitened = sample.whitened()
    whitened_shuffled = shuffled.whitened(like=sample)
    yield sample.radial().mirrored(), shuffled.radial().mirrored()
    yield whitened.radial().mirrored(), whitened_shuffled.radial().mirrored()

    # The rows to which a direction is fitted always seem to end abruptly, so others test it.
    half = len(whitened.points) // 2
    second_half = whitened.take(slice(half, None))
    for suspect in _suspect_directions(whitened):
        direction = _facet_normal(whitened.points[:half], suspect)
        yield second_half.along(direction), whitened_shuffled.along(direction)


def _sums_and_differences(d: int) -> Iterator[tuple[list[int], Array]]:
    """Yield columns and their signs, for ± the sum of all columns, and ±x ± y for pairs."""
    for sign in 1, -1:
        yield list(range(d)), np.full(d, sign)
    pairs = combinations(range(d), 2) if d <= _MOST_AXES_FOR_ALL_PAIRS else pairwise(range(d))
    for pair in pairs:
        for signs in product((1, -1), repeat=2):
            yield list(pair), np.array(signs)


def _suspect_directions(whitened: ScoredSample) -> Iterator[Array]:
    """Yield the directions in which Stein's identity fails most.

    Without a bound, the identity says that E[score] = 0 and E[x score'] = -I.
    """
    n, d = whitened.points.shape
    if d < 2 or n < _ROWS_PER_AXIS * d:
        return
    mean_score = whitened.score.mean(axis=0)
    moment_error = whitened.points.T @ whitened.score / n + np.eye(d)
    worst_direction = leading_vectors(moment_error, 1)[0]
    for direction in mean_score, worst_direction, -worst_direction:
        if direction.any():
            yield direction


def _facet_normal(points: Array, direction: Array) -> Array:
    """Return the inward normal of the points' convex hull, where the ray along -direction exits.

    If that cannot be found, `direction` itself is returned.
    """
    from scipy.optimize import linprog

    order = np.argsort(points @ direction)
    lowest = points[order[: max(len(points) // 4, FEWEST_ROWS)]]
    unit = direction / np.linalg.norm(direction)
    # Maximise normal·unit, while every point has normal·x ≥ -1.
    solution = linprog(-unit, A_ub=-lowest, b_ub=np.ones(len(lowest)), bounds=(None, None))
    if solution.success and solution.x.any():
        return solution.x
    return direction

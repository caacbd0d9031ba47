"""A weighted sample of rows that is the same whether they come at once or in chunks.

It is priority sampling (Duffield, Lund and Thorup 2007). A row's priority is its weight divided by
a uniform random number, and the rows of highest priority are kept. The highest priority among the
other rows is the threshold, and a kept row that is lighter than the threshold is raised to it.
"""

import numpy as np

from kdecore._utils.boxes import spaced_indices
from kdecore._utils.validation import Array, Indices

_RESOLUTION = 2**40
"""`spaced_by_weight` places its quantile levels on a grid of this many steps."""
_OFFSET = 2**20
"""The levels are shifted by this many steps, so that none falls exactly between two rows."""


def priorities_of(weights: Array, rng: np.random.Generator) -> Array:
    return weights / (1 - rng.random(len(weights)))


def _threshold(priorities: Array, count: int) -> float:
    """Return the highest priority that is not among the highest `count`."""
    rank = -count - 1
    return np.partition(priorities, rank)[rank]


def contenders(points: Array, priorities: Array, count: int) -> Indices:
    """Return the rows that `subsample` may still choose after more rows arrive, in order.

    They include each column's extremes, so that no column that varies seems constant.
    """
    kept = priorities >= _threshold(priorities, count)
    for column in points.T:
        kept[column.argmin()] = True
        kept[column.argmax()] = True
    return np.flatnonzero(kept)


def subsample(
    points: Array, weights: Array, count: int, priorities: Array | None = None
) -> tuple[Array, Array]:
    """Return about `count` rows and their weights, or all the rows if they are that few."""
    if len(points) <= count:
        return points, weights
    if priorities is None:
        priorities = priorities_of(weights, np.random.default_rng(0))
    rows = contenders(points, priorities, count)
    weights = weights[rows]
    priorities = priorities[rows]
    threshold = _threshold(priorities, count)
    raised_weights = np.maximum(weights, threshold)
    return points[rows], np.where(priorities > threshold, raised_weights, weights)


def spaced_by_weight(weights: Array, count: int) -> Indices:
    """Return `count` evenly spread row numbers, where each row recurs in proportion to weight."""
    cumulative = np.cumsum(weights)
    levels = (np.sort(spaced_indices(_RESOLUTION, count)) + _OFFSET) / _RESOLUTION
    return np.searchsorted(cumulative[:-1], levels * cumulative[-1], side="right")

"""A weighted sample of rows that is the same whether they come at once or in chunks.

It is priority sampling (Duffield, Lund and Thorup 2007): the rows with the highest weight over a
uniform number are kept, and each then weighs at least the highest priority that was not.
"""

import numpy as np

from kdecore._utils.boxes import spaced_indices
from kdecore._utils.validation import Array, Indices


def priorities_of(weights: Array, rng: np.random.Generator) -> Array:
    return weights / (1 - rng.random(len(weights)))


def contenders(points: Array, priorities: Array, count: int) -> Indices:
    """The rows that `subsample` could yet use, in their order.

    They include each column's extremes, so that no column that varies seems constant.
    """
    kept = priorities >= np.partition(priorities, -count - 1)[-count - 1]
    for column in points.T:
        kept[[column.argmin(), column.argmax()]] = True
    return np.flatnonzero(kept)


def subsample(
    points: Array, weights: Array, count: int, priorities: Array | None = None
) -> tuple[Array, Array]:
    """About `count` rows and their weights, or all the rows if they are no more than that."""
    if len(points) <= count:
        return points, weights
    if priorities is None:
        priorities = priorities_of(weights, np.random.default_rng(0))
    rows = contenders(points, priorities, count)
    weights, priorities = weights[rows], priorities[rows]
    threshold = np.partition(priorities, -count - 1)[-count - 1]
    return points[rows], np.where(priorities > threshold, np.maximum(weights, threshold), weights)


def spaced_by_weight(weights: Array, count: int) -> Indices:
    """`count` rows from all over the array, each as often as its weight asks."""
    ends = np.cumsum(weights)
    marks = (np.sort(spaced_indices(2**40, count)) + 2**20) / 2**40
    return np.searchsorted(ends[:-1], marks * ends[-1], side="right")

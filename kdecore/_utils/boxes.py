"""Axis-aligned boxes, as arrays of shape (2, d): the low corner, then the high one."""

import numpy as np

from kdecore._utils.validation import Array, Indices, Mask

_JOINED_ROWS = 256
"""NumPy reduces narrow rows slowly, so `bounding_box` joins this many into one wide row."""
_GOLDEN_SECTION = 0.6180339887498949


def bounding_box(points: Array) -> Array:
    """The smallest box around the points. An axis on which a point is NaN gets NaN ends."""
    n, d = points.shape
    if d == 1:
        return np.array([[points.min()], [points.max()]])
    if n <= 4 * _JOINED_ROWS:
        return np.array([points.min(axis=0), points.max(axis=0)])
    joined_count = n - n % _JOINED_ROWS
    joined = points[:joined_count].reshape(-1, _JOINED_ROWS * d)
    left_over = points[joined_count:]
    lows = np.vstack([joined.min(axis=0).reshape(-1, d), left_over])
    highs = np.vstack([joined.max(axis=0).reshape(-1, d), left_over])
    return np.array([lows.min(axis=0), highs.max(axis=0)])


def everywhere(d: int) -> Array:
    """The box that is all of d-dimensional space."""
    return np.repeat([[-np.inf], [np.inf]], d, axis=1)


def widened(box: Array, margin: Array | float) -> Array:
    return np.array([box[0] - margin, box[1] + margin])


def intersection(a: Array, b: Array) -> Array:
    return np.array([np.maximum(a[0], b[0]), np.minimum(a[1], b[1])])


def contains(outer: Array, inner: Array) -> bool:
    return bool((outer[0] <= inner[0]).all() and (inner[1] <= outer[1]).all())


def inside(points: Array, box: Array) -> Mask:
    """Whether each point lies in the closed box."""
    mask = np.ones(len(points), dtype=bool)
    for column, low, high in zip(points.T, *box, strict=True):
        mask &= (low <= column) & (column <= high)
    return mask


def spaced_rows(points: Array, count: int) -> Array:
    """At most `count` rows, from all over the array."""
    if len(points) <= count:
        return points
    return points[spaced_indices(len(points), count)]


def spaced_indices(n: int, count: int) -> Indices:
    """`count` indices spread over range(n). A golden-ratio stride avoids any period in the rows."""
    fractions = (np.arange(count) * _GOLDEN_SECTION) % 1
    return (fractions * n).astype(np.intp)

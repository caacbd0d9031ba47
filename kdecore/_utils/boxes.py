"""Axis-aligned boxes, as arrays of shape (2, d): the low corner, then the high one."""

import numpy as np

from kdecore._utils.validation import Array, Indices, Mask

_LANES = 256


def bounding_box(points: Array) -> Array:
    """The least box around the points. It holds NaN if they do."""
    n, d = points.shape
    low = high = points
    if n > 4 * _LANES:
        # NumPy reduces narrow rows slowly, so fold them into wide ones first.
        whole = n - n % _LANES
        wide = points[:whole].reshape(-1, _LANES * d)
        low = np.vstack([wide.min(axis=0).reshape(-1, d), points[whole:]])
        high = np.vstack([wide.max(axis=0).reshape(-1, d), points[whole:]])
    return np.array([low.min(axis=0), high.max(axis=0)])


def everywhere(d: int) -> Array:
    return np.repeat([[-np.inf], [np.inf]], d, axis=1)


def widened(box: Array, margin: Array | float) -> Array:
    return np.array([box[0] - margin, box[1] + margin])


def intersection(a: Array, b: Array) -> Array:
    return np.array([np.maximum(a[0], b[0]), np.minimum(a[1], b[1])])


def contains(outer: Array, inner: Array) -> bool:
    return bool((outer[0] <= inner[0]).all() and (inner[1] <= outer[1]).all())


def inside(points: Array, box: Array) -> Mask:
    mask = np.ones(len(points), dtype=bool)
    for column, low, high in zip(points.T, *box, strict=True):
        mask &= (low <= column) & (column <= high)
    return mask


def spaced_rows(points: Array, count: int) -> Array:
    """About `count` rows from all over the array."""
    return points if len(points) <= count else points[spaced_indices(len(points), count)]


def spaced_indices(n: int, count: int) -> Indices:
    """At a stride that no period in the rows will match."""
    return ((np.arange(count) * 0.6180339887498949) % 1 * n).astype(np.intp)

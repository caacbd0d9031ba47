"""A balanced k-d ordering of points."""

import math

import numpy as np

from kdecore._utils.threads import compiled, vectorised
from kdecore._utils.validation import Array, Indices

_LONG_ROW_AXES = 8
"""From this many axes on, it is faster to leave the points in place and to move only indices."""

# Lehmer's random number generator, which picks the pivots.
_MULTIPLIER = 48271
_MODULUS = 2**31 - 1


def kd_order(points: Array, leaf_size: int, scale: Array | None = None) -> tuple[Indices, Indices]:
    """`order` and `starts`, such that leaf i holds the rows `order[starts[i] : starts[i + 1]]`.

    The number of leaves is a power of two, and their sizes differ by at most one. Each cut halves
    the axis that is widest in units of `scale`.
    """
    n, dim = points.shape
    starts = leaf_starts(n, leaf_size)
    order = np.arange(n)
    if scale is None:
        scale = np.ones(dim)
    if dim < _LONG_ROW_AXES:  # Short rows will be permuted in place, so they are copied.
        points = np.array(points, dtype=np.float64, order="C")
    else:
        points = np.require(points, np.float64, ["C", "W"])
    _partition(points, order, starts, scale)
    return order, starts


def leaf_starts(n: int, leaf_size: int) -> Indices:
    """Where each leaf starts, and then n. Their number is the least power of two that suffices."""
    depth = max(0, math.ceil(math.log2(n / leaf_size)))
    leaf_count = 2**depth
    return np.arange(leaf_count + 1) * n // leaf_count


def node_boxes(points: Array, starts: Indices) -> Array:
    """Bounding boxes in heap order: node 1 is the root, and node i has children 2i and 2i + 1."""
    lows = np.minimum.reduceat(points, starts[:-1])
    highs = np.maximum.reduceat(points, starts[:-1])
    levels = [np.stack([lows, highs], axis=1)]
    while len(lows) > 1:
        lows = np.minimum(lows[::2], lows[1::2])
        highs = np.maximum(highs[::2], highs[1::2])
        levels.append(np.stack([lows, highs], axis=1))
    unused_node_zero = levels[-1]
    return np.concatenate([unused_node_zero, *reversed(levels)])


@compiled
def _partition(points: Array, order: Indices, starts: Indices, scale: Array) -> None:
    """Put `order` in k-d order, level by level. Points with short rows are moved with it."""
    leaf_count = len(starts) - 1
    leaves_per_node = leaf_count
    while leaves_per_node > 1:
        for first_leaf in range(0, leaf_count, leaves_per_node):
            low = starts[first_leaf]
            high = starts[first_leaf + leaves_per_node]
            rank = starts[first_leaf + leaves_per_node // 2] - low
            rows = order[low:high]
            if len(scale) < _LONG_ROW_AXES:
                ranges = _ranges_by_column(points[low:high])
                axis = int(np.argmax(ranges / scale))
                _select(points[low:high], axis, rows, rank)
            else:
                ranges = _ranges_by_row(points, rows)
                axis = int(np.argmax(ranges / scale))
                keys = points[:, axis][rows]
                _select(keys.reshape(-1, 1), 0, rows, rank)
        leaves_per_node //= 2


@compiled
def _ranges_by_column(points: Array) -> Array:
    """The range of the points on each axis."""
    ranges = np.empty(points.shape[1])
    for axis in range(len(ranges)):
        least = most = points[0, axis]
        for i in range(len(points)):
            least = min(least, points[i, axis])
            most = max(most, points[i, axis])
        ranges[axis] = most - least
    return ranges


@vectorised
def _ranges_by_row(points: Array, rows: Indices) -> Array:
    """The range of some of the points on each axis."""
    least = points[rows[0]].copy()
    most = points[rows[0]].copy()
    for row in rows:
        for axis in range(len(least)):
            least[axis] = min(least[axis], points[row, axis])
            most[axis] = max(most[axis], points[row, axis])
    return most - least


@compiled
def _select(points: Array, axis: int, order: Indices, rank: int) -> None:
    """Permute the points and `order` alike, so that the `rank` lowest on the axis come first.

    This is Hoare's selection, with pseudo-random pivots so that no order of the rows is slow.
    """
    low = 0
    high = len(points) - 1
    state = 1
    while low < high:
        state = state * _MULTIPLIER % _MODULUS
        pivot_row = low + state % (high - low + 1)
        pivot = points[pivot_row, axis]
        i = low
        j = high
        while i <= j:
            while points[i, axis] < pivot:
                i += 1
            while points[j, axis] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                for k in range(points.shape[1]):
                    points[i, k], points[j, k] = points[j, k], points[i, k]
                i += 1
                j -= 1
        if rank <= j:
            high = j
        elif rank >= i:
            low = i
        else:
            return

"""Grouping points by the cell of a regular grid that they fall in."""

import math

import numpy as np

from kdecore._utils.boxes import bounding_box
from kdecore._utils.validation import Array, Indices


def cell_labels(points: Array, side: float) -> tuple[Indices, int]:
    """Number the occupied cells from 0, in row-major order; return the labels and their count."""
    low, high = bounding_box(points)
    shape = np.floor((high - low) / side) + 1
    if math.prod(shape.tolist()) >= 2**62:
        return row_labels(np.floor((points - low) / side))
    keys = np.zeros(len(points), dtype=np.intp)
    for column, start, length in zip(points.T, low, shape, strict=True):
        keys *= int(length)
        keys += ((column - start) / side).astype(np.intp)
    if shape.prod() > 8 * len(points):
        distinct, labels = np.unique(keys, return_inverse=True)
        return labels, len(distinct)
    occupied = np.zeros(int(shape.prod()), dtype=bool)
    occupied[keys] = True
    ranks = np.cumsum(occupied) - 1
    return ranks[keys], int(ranks[-1]) + 1


def row_labels(rows: Array) -> tuple[Indices, int]:
    """Number the distinct rows from 0, in lexical order; return the labels and their count."""
    order = np.lexsort(rows.T[::-1])
    ordered = rows[order]
    labels = np.zeros(len(rows), dtype=np.intp)
    labels[order[1:]] = np.cumsum((ordered[1:] != ordered[:-1]).any(axis=1))
    return labels, int(labels[order[-1]]) + 1


def centroids(points: Array, weights: Array, side: float) -> tuple[Array, Array]:
    """The weighted mean and the total weight of each occupied cell."""
    labels, _ = cell_labels(points, side)
    masses = totals(labels, weights)
    means = [totals(labels, weights * column) / masses for column in points.T]
    return np.column_stack(means), masses


def totals(labels: Indices, values: Array) -> Array:
    """The sum of the values that bear each label."""
    return np.bincount(labels, values).astype(float, copy=False)

"""Grouping points by the cell of a regular grid that they fall in."""

import math

import numpy as np

from kdecore._utils.boxes import bounding_box
from kdecore._utils.validation import Array, Indices

_MOST_CELLS = 2**62
"""A grid with more cells cannot number them in 64-bit integers."""
_TABLE_CELLS_PER_POINT = 8
"""Up to this many cells for each point, a table of all the cells is quicker than a sort."""


def cell_labels(points: Array, side: float) -> tuple[Indices, int]:
    """Number the occupied cells from 0, in row-major order; return the labels and their count."""
    low, high = bounding_box(points)
    shape = np.floor((high - low) / side) + 1
    cell_count = math.prod(shape.tolist())
    if cell_count >= _MOST_CELLS:
        return row_labels(np.floor((points - low) / side))
    cells = np.zeros(len(points), dtype=np.intp)
    for column, start, length in zip(points.T, low, shape, strict=True):
        cells *= int(length)
        cells += ((column - start) / side).astype(np.intp)
    if cell_count > _TABLE_CELLS_PER_POINT * len(points):
        distinct, labels = np.unique(cells, return_inverse=True)
        return labels, len(distinct)
    occupied = np.zeros(int(cell_count), dtype=bool)
    occupied[cells] = True
    label_of_cell = np.cumsum(occupied) - 1
    return label_of_cell[cells], int(label_of_cell[-1]) + 1


def row_labels(rows: Array) -> tuple[Indices, int]:
    """Number the distinct rows from 0, in lexical order; return the labels and their count."""
    order = np.argsort(rows[:, 0])
    first_column = rows[order, 0]
    differs_from_previous = first_column[1:] != first_column[:-1]

    # Only the rows that tie in the first column need the far slower lexical sort.
    (ties,) = np.nonzero(~differs_from_previous)
    is_tied = np.zeros(len(rows), dtype=bool)
    is_tied[ties] = True
    is_tied[ties + 1] = True
    tied_rows = order[is_tied]
    lexical_order = np.lexsort(rows[tied_rows].T[::-1])  # `lexsort` takes its main key last.
    order[is_tied] = tied_rows[lexical_order]
    differs_from_previous[ties] = (rows[order[ties]] != rows[order[ties + 1]]).any(axis=1)

    labels = np.zeros(len(rows), dtype=np.intp)
    labels[order[1:]] = np.cumsum(differs_from_previous)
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

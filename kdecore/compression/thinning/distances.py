"""Squared distances between many rows, and sums of the Gaussian kernel over all their pairs.

A wide kernel reaches every row, so no tree can skip any. The rows are cut into leaves in their own
order, and `_summation.exponents` works out the squared distances to one leaf at a time.
"""

from typing import NamedTuple

import numpy as np

from kdecore._summation.exponents import Tiles, Workspace, fill_exponents, tiles_of, workspace
from kdecore._summation.profiles import exp_negative
from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array, Indices

_LEAF_ROWS = 512
_TARGETS_AT_ONCE = 48
"""The squared distances from this many rows to a leaf stay in the processor's cache."""
_TASKS = 8
"""A sum over all pairs is split into this many tasks on any machine, so that it rounds alike."""


class _Leaves(NamedTuple):
    """Rows as `fill_exponents` takes them. Leaf i is `columns[:, starts[i] : starts[i + 1]]`."""

    columns: Array
    starts: Indices
    tiles: Tiles
    inverse_lengths: Array


class Sources:
    """One or more rows from which distances are measured, in units of `length`."""

    def __init__(self, rows: Array, length: float) -> None:
        self._rows = rows
        columns = _contiguous(rows.T)
        starts = np.append(np.arange(0, len(rows), _LEAF_ROWS), len(rows))
        inverse_lengths = np.full(rows.shape[1], 1 / length)
        tiles = tiles_of(columns, starts, inverse_lengths)
        self._leaves = _Leaves(columns, starts, tiles, inverse_lengths)

    def squared_distances(self, targets: Array) -> Array:
        """Return r², with a row for each target and a column for each source."""
        return _matrix(self._leaves, _contiguous(targets), gaussian=False)

    def gaussian(self, targets: Array) -> Array:
        """Return exp(-r²), with a row for each target and a column for each source."""
        return _matrix(self._leaves, _contiguous(targets), gaussian=True)

    def gaussian_sums(self, weights: Array) -> Array:
        """Return the weighted sum of exp(-r²) at each source, working out each pair only once."""
        points = _contiguous(self._rows)
        weights = _contiguous(weights)
        leaf_rows = blocks(len(points), _LEAF_ROWS)

        def partial_sums(task: int) -> Array:
            sums = np.zeros(len(points))
            for leaf in range(task, len(leaf_rows), _TASKS):
                own = leaf_rows[leaf]
                later = slice(own.stop, None)
                # The pairs within the leaf come up in both orders, so one direction is enough.
                _add_sums(self._leaves, leaf, weights, points[own], weights[own], sums[own])
                from_later_rows = _add_sums(
                    self._leaves, leaf, weights, points[later], weights[later], sums[later]
                )
                sums[own] += from_later_rows
            return sums

        return np.sum(thread_map(partial_sums, range(_TASKS)), axis=0)


def _contiguous(array: Array) -> Array:
    """Return the one kind of array that the loops here are compiled for."""
    return np.require(array, float, ["C_CONTIGUOUS", "WRITEABLE"])


@vectorised
def _squares_to_leaf(leaves: _Leaves, leaf: int, targets: Array, space: Workspace) -> Array:
    """Return a part of `space` whose row i starts with the squared distances of target i."""
    columns, starts, tiles, inverse = leaves
    squared = True
    rows = np.arange(len(targets))
    ceilings = np.full(len(targets), np.inf)  # This asks for every distance to be accurate.
    fill_exponents(squared, columns, starts, tiles, leaf, inverse, targets, rows, ceilings, space)
    return space.exponents


@vectorised
def _matrix(leaves: _Leaves, targets: Array, gaussian: bool) -> Array:
    """Return r² for each target and source, or exp(-r²) if `gaussian`."""
    starts = leaves.starts
    matrix = np.empty((len(targets), starts[-1]))
    space = workspace(_TARGETS_AT_ONCE, starts, targets.shape[1])
    for leaf in range(len(starts) - 1):
        for first in range(0, len(targets), _TARGETS_AT_ONCE):
            batch = targets[first : first + _TARGETS_AT_ONCE]
            squares = _squares_to_leaf(leaves, leaf, batch, space)
            for i in range(len(batch)):
                row = matrix[first + i, starts[leaf] : starts[leaf + 1]]
                for j in range(len(row)):
                    square = abs(squares[i, j])  # Rounding can leave it just below zero.
                    row[j] = exp_negative(square) if gaussian else square
    return matrix


@vectorised
def _add_sums(
    leaves: _Leaves,
    leaf: int,
    source_weights: Array,
    targets: Array,
    target_weights: Array,
    target_sums: Array,
) -> Array:
    """Sum the Gaussian kernel between a leaf and some targets, in both directions.

    The weighted sum over the leaf is added to each target's entry of `target_sums`. The weighted
    sum over the targets is returned for each row of the leaf.
    """
    leaf_weights = source_weights[leaves.starts[leaf] : leaves.starts[leaf + 1]]
    leaf_sums = np.zeros(len(leaf_weights))
    space = workspace(_TARGETS_AT_ONCE, leaves.starts, targets.shape[1])
    for first in range(0, len(targets), _TARGETS_AT_ONCE):
        batch = targets[first : first + _TARGETS_AT_ONCE]
        squares = _squares_to_leaf(leaves, leaf, batch, space)
        for i in range(len(batch)):
            target_weight = target_weights[first + i]
            total = 0.0
            for j in range(len(leaf_weights)):
                value = exp_negative(squares[i, j])
                total += value * leaf_weights[j]
                leaf_sums[j] += value * target_weight
            target_sums[first + i] += total
    return leaf_sums

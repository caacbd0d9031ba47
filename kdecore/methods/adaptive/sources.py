"""The two sources of candidate rows: the cells of a grid, and a weighted sample."""

import numpy as np

from kdecore._utils.cells import cell_labels
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.methods.problem import MMDProblem

_NARROWEST_CELL = 1e-8
_PILOT_ROWS_PER_CELL = 16
"""A pilot run finds the cells' side cheaply, from this many rows for each cell that is wanted."""
_SPARE_CELLS = 1.5
"""A narrowing aims at this multiple of the cells wanted, so that one is usually enough."""
_NARROWING_FOR_TIES = 100
"""Tied data fill no more cells as these shrink, so the side is then divided by this as well."""


class GridCells:
    """The heaviest row in each cell of a grid, so that every data point has a row close by.

    The cells start with the side `widest`, and narrow until enough of them are occupied.
    """

    covers_data = True

    def __init__(self, problem: MMDProblem, widest: float) -> None:
        self._points = problem.points
        self._weights = problem.weights
        self._side = widest
        self._taken: dict[int, tuple[Indices, Array]] = {}

    def take(self, count: int) -> tuple[Indices, Array]:
        """At least `count` rows, or all the distinct ones, and the weight of each one's cell."""
        if count not in self._taken:
            labels, cell_count = self.labels(count)
            # Only the latest result is kept.
            self._taken = {count: _heaviest_rows(labels, cell_count, self._weights)}
        return self._taken[count]

    def labels(self, count: int) -> tuple[Indices, int]:
        """The cell of each row and the number of occupied cells, which is `count` or more.

        There are fewer only if no two distinct rows share a cell.
        """
        stride = len(self._points) // (_PILOT_ROWS_PER_CELL * count)
        if stride > 4:  # The pilot run is worthwhile only on a small part of the rows.
            side_before = self._side
            # The pilot run leaves `self._side` narrowed, which is undone if it found too few cells.
            _, pilot_cells = self._narrow(self._points[::stride].copy(), count)
            if pilot_cells < count:
                self._side = side_before
        return self._narrow(self._points, count)

    def _narrow(self, points: Array, count: int) -> tuple[Indices, int]:
        """Narrow the cells until `points` fill `count` of them; return as `labels` does."""
        n, d = points.shape
        if count >= n:
            self._side = _NARROWEST_CELL
        cells_before = 0
        while True:
            labels, cells = cell_labels(points, self._side)
            if cells >= min(count, n) or self._side == _NARROWEST_CELL:
                return labels, cells
            narrowing = (_SPARE_CELLS * count / cells) ** (1 / d)
            if cells <= cells_before:
                narrowing *= _NARROWING_FOR_TIES
            self._side = max(self._side / narrowing, _NARROWEST_CELL)
            cells_before = cells


@compiled
def _heaviest_rows(labels: Indices, cell_count: int, weights: Array) -> tuple[Indices, Array]:
    """The heaviest row of each cell, and each cell's total weight."""
    rows = np.zeros(cell_count, np.intp)
    largest_weights = np.zeros(cell_count)
    total_weights = np.zeros(cell_count)
    for row in range(len(labels)):
        cell = labels[row]
        total_weights[cell] += weights[row]
        if weights[row] >= largest_weights[cell]:
            rows[cell] = row
            largest_weights[cell] = weights[row]
    return rows, total_weights


class PrioritySample:
    """Nested samples without replacement, each of which is sure to hold the heavy rows.

    This is the priority sampling of Duffield, Lund and Thorup (2007).
    """

    covers_data = False

    def __init__(self, weights: Array, rng: np.random.Generator) -> None:
        # The draws are shuffled, since the data may have come from the same seed, row for row.
        uniforms = rng.permutation(1 - rng.random(len(weights)))
        self._weights = weights
        self._priorities = weights / uniforms
        self._order = np.argsort(-self._priorities)

    def take(self, count: int) -> tuple[Indices, Array]:
        """`count` rows, and the shares of the total weight that they stand for."""
        rows = self._order[:count]
        threshold = 0.0
        if count < len(self._order):
            first_left_out = self._order[count]
            threshold = self._priorities[first_left_out]
        masses = np.maximum(self._weights[rows], threshold)
        return rows, masses / masses.sum()

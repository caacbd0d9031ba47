"""Two ways to thin the data down to candidate rows: by grid cells, and by sampling."""

from typing import Protocol

import numpy as np

from kdecore._utils.cells import cell_labels
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.methods.problem import MMDProblem

_NARROWEST_CELL = 1e-8


class Source(Protocol):
    def take(self, count: int) -> tuple[Indices, Array]:
        """About `count` rows or more, and the shares of the total weight that they stand for.

        Fewer than `count` are all the distinct rows that there are.
        """
        ...


class Cells:
    """The heaviest row in each cell of a grid, so that every data point has a row close by."""

    def __init__(self, objective: MMDProblem, widest: float) -> None:
        self._points, self._weights, self._side = objective.points, objective.weights, widest

    def take(self, count: int) -> tuple[Indices, Array]:
        return _heaviest(*self._labels(self._points, count), self._weights)

    def _labels(self, points: Array, count: int) -> tuple[Indices, int]:
        """Narrow the cells until `points` fill `count` of them, or no two distinct share one."""
        (n, d), found = points.shape, 0
        if n > 64 * count:  # A few of the rows find the side at a fraction of the cost.
            side = self._side
            if self._labels(points[:: n // (16 * count)].copy(), count)[1] < count:
                self._side = side
        while True:
            self._side = max(self._side if count < n else 0, _NARROWEST_CELL)
            labels, cells = cell_labels(points, self._side)
            if cells >= min(count, n) or self._side == _NARROWEST_CELL:
                return labels, cells
            # Tied data fill no more cells as these shrink, so hurry.
            self._side /= (1.5 * count / cells) ** (1 / d) * (1 if cells > found else 100)
            found = cells


@compiled
def _heaviest(labels: Indices, cells: int, weights: Array) -> tuple[Indices, Array]:
    rows, heaviest, totals = np.zeros(cells, np.intp), np.zeros(cells), np.zeros(cells)
    for row in range(len(labels)):
        cell = labels[row]
        totals[cell] += weights[row]
        if weights[row] >= heaviest[cell]:
            rows[cell], heaviest[cell] = row, weights[row]
    return rows, totals


class PrioritySample:
    """Nested samples without replacement, in which a heavy row is sure to be.

    This is the priority sampling of Duffield, Lund and Thorup (2007).
    """

    def __init__(self, weights: Array, rng: np.random.Generator) -> None:
        # Shuffled, since the data may have been drawn from the same seed, row for row.
        draws = rng.permutation(1 - rng.random(len(weights)))
        self._weights, self._priorities = weights, weights / draws
        self._order = np.argsort(-self._priorities)

    def take(self, count: int) -> tuple[Indices, Array]:
        rows = self._order[:count]
        threshold = self._priorities[self._order[count]] if count < len(self._order) else 0.0
        masses = np.maximum(self._weights[rows], threshold)
        return rows, masses / masses.sum()

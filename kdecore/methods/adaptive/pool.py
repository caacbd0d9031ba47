"""The rows that may be chosen: far fewer than the data, and more of them on demand."""

import numpy as np

from kdecore.density.cells import cell_labels
from kdecore.density.objective import Objective
from kdecore.threads import compiled
from kdecore.validation import Array, Indices

PRECISION = 1e-14
"""Of kernel means. The squared error is a difference of them, so the error resolves its root."""
CANDIDATES_PER_POINT = 8
_NARROWEST_CELL = 1e-8


class Pool:
    """Candidate rows with their kernel means z, and the energy ||f||² that errors are taken of."""

    objective: Objective
    rows: Indices
    points: Array
    means: Array
    energy: float

    def __len__(self) -> int:
        return len(self.rows)

    def enlarge(self) -> bool:
        """Take at least twice as many rows, or all that are left. False if none is."""
        raise NotImplementedError

    def observe(self, rows: Indices, smoothed: Array, cross: float) -> None:
        """Learn from a coreset g on `rows`, given its kernel means at the candidates and <f, g>."""


class CellPool(Pool):
    """One row for each cell of a grid, so that every data point has a candidate close by."""

    def __init__(self, objective: Objective, count: int) -> None:
        self.objective, self.energy, self._side = objective, objective.energy(), 0.5
        self._fill(count)

    def enlarge(self) -> bool:
        if self._side == 0:
            return False
        self._side /= 3 ** (1 / self.points.shape[1])
        self._fill(2 * len(self))
        return True

    def _fill(self, count: int) -> None:
        self.rows, self._side = representatives(self.objective, count, self._side)
        self.points = self.objective.points[self.rows]
        self.means = self.objective.means(self.points, PRECISION)


class SampledPool(Pool):
    """A weighted sample of the rows, for dimensions in which a grid would thin nothing out."""

    def __init__(self, objective: Objective, count: int, rng: np.random.Generator) -> None:
        self.objective, self._sample = objective, PrioritySample(objective.weights, rng)
        self.means = np.empty(0)
        self._fill(count)

    def enlarge(self) -> bool:
        if len(self) == len(self.objective.points):
            return False
        self._fill(2 * len(self))
        return True

    def observe(self, rows: Indices, smoothed: Array, cross: float) -> None:
        """||f||² = <f, g> + E[z - Gw], and the sample's error in that mean shrinks with g - f."""
        others = ~np.isin(self.rows, rows)
        masses = self.objective.weights[self.rows]
        if others.any():
            # The chosen rows are not typical, so they stand for themselves alone.
            share = max(1 - masses[~others].sum(), 0) / self._masses[others].sum()
            masses[others] = share * self._masses[others]
        self.energy = max(cross + float(masses @ (self.means - smoothed)), self._least_energy)

    def _fill(self, count: int) -> None:
        self.rows, self._masses = self._sample.first(count)
        self.points = self.objective.points[self.rows]
        new_means = self.objective.means(self.points[len(self.means) :], PRECISION)
        self.means = np.append(self.means, new_means)
        self._least_energy = float(np.abs(self.means).max() ** 2)  # By Cauchy-Schwarz.
        self.energy = max(float(self._masses @ self.means), self._least_energy)


class PrioritySample:
    """Nested samples without replacement, in which a heavy row is sure to be.

    This is the priority sampling of Duffield, Lund and Thorup (2007).
    """

    def __init__(self, weights: Array, rng: np.random.Generator) -> None:
        # Shuffled, since the data may have been drawn from the same seed, row for row.
        draws = rng.permutation(1 - rng.random(len(weights)))
        self._weights, self._priorities = weights, weights / draws
        self._order = np.argsort(-self._priorities)

    def first(self, count: int) -> tuple[Indices, Array]:
        """Up to `count` rows, and the shares of the total weight that they stand for."""
        rows = self._order[:count]
        threshold = self._priorities[self._order[count]] if count < len(self._order) else 0.0
        masses = np.maximum(self._weights[rows], threshold)
        return rows, masses / masses.sum()


def representatives(objective: Objective, count: int, side: float) -> tuple[Indices, float]:
    """The heaviest row of each cell, with cells of `side` or less, so as to give `count` rows.

    Also returns the side, which is 0 if every distinct point is among the rows.
    """
    points, found = objective.points, 0
    while True:
        if count >= len(points) or side < _NARROWEST_CELL:
            side = _NARROWEST_CELL
        labels, cells = cell_labels(points, side)
        complete = side == _NARROWEST_CELL or cells == len(points)
        if complete or cells >= count:
            return _heaviest(labels, cells, objective.weights), 0.0 if complete else side
        # Tied data fill no more cells as these shrink, so hurry.
        shrink = (1.5 * count / cells) ** (1 / points.shape[1])
        side, found = side / (shrink if cells > found else 100 * shrink), cells


@compiled
def _heaviest(labels: Indices, cells: int, weights: Array) -> Indices:
    rows, heaviest = np.zeros(cells, np.intp), np.zeros(cells)
    for row in range(len(labels)):
        if weights[row] >= heaviest[labels[row]]:
            rows[labels[row]], heaviest[labels[row]] = row, weights[row]
    return rows

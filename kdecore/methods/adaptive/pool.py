"""The rows that may be chosen: far fewer than the data, yet close to every data point."""

import numpy as np

from kdecore.density.cells import cell_labels
from kdecore.density.objective import Objective
from kdecore.methods.adaptive.fit import PRECISION
from kdecore.threads import compiled
from kdecore.validation import Array, Indices

_WIDEST_CELL = 0.5
_NARROWEST_CELL = 1e-8


def representatives(objective: Objective, count: int, side: float) -> tuple[Indices, float]:
    """The heaviest row of each cell, from cells of `side` or less, until there are `count` rows.

    Also returns the side, which is 0 if every distinct point is there.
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


class Pool:
    """Candidate rows, with their points and kernel means."""

    def __init__(self, objective: Objective, count: int) -> None:
        self.objective, self._side = objective, _WIDEST_CELL
        self._fill(count)

    def __len__(self) -> int:
        return len(self.rows)

    def enlarge(self) -> bool:
        """Take about four times as many rows. False if there are no more."""
        if self._side == 0:
            return False
        self._side /= 4 ** (1 / self.points.shape[1])
        self._fill(2 * len(self))
        return True

    def _fill(self, count: int) -> None:
        self.rows, self._side = representatives(self.objective, count, self._side)
        self.points = self.objective.points[self.rows]
        self.means = self.objective.means(self.points, PRECISION)

"""Rows that a tree has not kept, because its own rows can be reweighted to stand for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kdecore._utils.cells import totals
from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, Indices
from kdecore.density.estimator import KDE
from kdecore.density.whitening import centre_of
from kdecore.streaming import error_budget
from kdecore.streaming.caratheodory import NARROWEST_CELL, monomials
from kdecore.streaming.error_budget import NodeError
from kdecore.streaming.lattice import proof
from kdecore.streaming.lattice.calibration import Calibration
from kdecore.streaming.lattice.cells import OUTSIDE, Cells, add_power_sums, window_places
from kdecore.streaming.merge_reduce import Rows, concatenate

WIDEST_CELL = 2.0
"""In bandwidths. In wider cells the interpolation error would loosen the bound."""
_ROWS_PER_MOMENT = 3
"""Calibration keeps weights positive only if a cell has a few times more rows than moments."""
_BULK = 0.98
"""The share of the weight that should lie in cells with that many rows."""
_TAIL_CELLS_PER_BULK_CELL = 2
"""The lattice also takes this many lighter cells for each cell of the bulk."""
_WORST_ERROR_AT_UNIT_SIDE = 3e-4
"""An estimate of the relative L2 error if only a cell's low moments were right."""


def widest_side(tolerance: float) -> float:
    """The side of the widest cells whose relative error should stay within `tolerance`."""
    # The first moments that are not matched have degree 5 or more.
    return min(WIDEST_CELL, (tolerance / _WORST_ERROR_AT_UNIT_SIDE) ** (1 / 5))


@dataclass(frozen=True, eq=False)
class Absorbed:
    """The power sums of the rows that the cells have taken since the tree's nodes last changed."""

    cells: Cells
    calibration: Calibration
    sums: Array
    count: int

    @classmethod
    def over(cls, cells: Cells, held: Rows) -> "Absorbed":
        """Empty sums, for a tree whose nodes hold these rows."""
        with serial_blas():
            calibration = Calibration(cells, held.X, held.weights)
        return cls(cells, calibration, np.zeros(cells.sums_shape), count=0)

    def taking(self, parts: Sequence[Rows]) -> tuple["Absorbed", Rows]:
        """The sums with these rows added, and the rows that could not be absorbed."""
        sums = self.sums.copy()
        located = []
        for part in parts:
            cells, offsets = self.cells.locate(part.X)
            add_power_sums(cells, offsets, part.weights, sums)
            located.append(cells)
        # A cell whose held rows cannot match its new sums refuses all its new rows.
        _, is_matched = self.calibration.gains(sums)
        sums[~is_matched] = self.sums[~is_matched]
        # OUTSIDE is -1, so a row in no cell looks up the appended entry.
        is_refused = np.append(~is_matched, True)
        refused_parts = [
            part.take(np.flatnonzero(is_refused[cells]))
            for part, cells in zip(parts, located, strict=True)
        ]
        refused = concatenate(refused_parts)
        count = self.count + sum(map(len, parts)) - len(refused)
        return replace(self, sums=sums, count=count), refused

    def reweighting(self, held: KDE) -> tuple[Array, NodeError]:
        """The weights with which the held rows stand for the absorbed ones too, and the error."""
        gains, _ = self.calibration.gains(self.sums)
        weights = self.calibration.weights + gains
        total = float(weights.sum())
        unmatched_sums = (self.sums - self.calibration.power_sums(gains)) / total
        nodes, masses = proof.weighted_nodes(self.cells, unmatched_sums)
        # The kernel of each absorbed row, and of each gain, has been replaced by its interpolant.
        absorbed_weight = self.sums[:, 0, 0].sum()
        interpolated_share = absorbed_weight / total + np.abs(gains / total).sum()
        remainder = float(interpolated_share) * proof.interpolation_error(self.cells)
        error = error_budget.gaussian_error(held, nodes, masses, remainder, self.count)
        return weights, error.times(total)


def busiest_cells(held: KDE, node_rows: int, widest: float) -> Cells | None:
    """The heaviest cells of about the finest lattice on which the held rows can be calibrated.

    The cells are widened, up to the side `widest`, until so few hold the bulk of the weight that a
    node of `node_rows` rows has enough for each. This returns None if the first side is too wide.
    """
    if held.covariance is None:
        whitening = np.diag(1 / held.bandwidth)
    else:
        whitening = np.linalg.inv(np.linalg.cholesky(held.covariance)).T.copy()
    points = np.array(held.points)
    origin = centre_of(points)
    rows_per_cell = _ROWS_PER_MOMENT * len(monomials(held.dim))
    bulk_cells = node_rows // rows_per_cell
    side = 2 * NARROWEST_CELL[held.dim]
    if side > widest:
        return None
    while True:
        places, masses = _heaviest_first(points, held.weights, origin, whitening / side)
        covers_bulk = masses[:bulk_cells].sum() >= _BULK * masses.sum()
        if covers_bulk or side == widest:
            most_cells = (1 + _TAIL_CELLS_PER_BULK_CELL) * bulk_cells
            return Cells(origin, whitening, side, np.sort(places[:most_cells]))
        side = min(side * math.sqrt(2), widest)


def _heaviest_first(
    points: Array, weights: Array, origin: Array, to_cells: Array
) -> tuple[Indices, Array]:
    """The window's occupied cells and their weights, in order of falling weight."""
    places, _ = window_places(points, origin, to_cells)
    inside = places != OUTSIDE
    masses = totals(places[inside], weights[inside])
    occupied = np.flatnonzero(masses)
    order = occupied[np.argsort(-masses[occupied], kind="stable")]
    return order, masses[order]

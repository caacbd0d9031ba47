"""Replacing the crowded points on a line with a few interpolation nodes in each cell.

On a cell that is at most twice as long as a Gaussian is wide, that Gaussian is a polynomial of
degree 19 to within 2e-15 of its height. So a cell's sources can move their weight to 20 nodes, and
its targets can interpolate the sums at those nodes.
"""

import numpy as np
from numpy.polynomial import chebyshev

from kdecore._utils.cells import row_labels
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices

_NODE_COUNT = 20
_NODE_GRAIN = 2.0**-12
_FARTHEST_CELL = 2.0**39
"""Cell widths are powers of two, so up to this cell number the nodes' positions are exact."""
_NODES = np.round(chebyshev.chebpts1(_NODE_COUNT) / _NODE_GRAIN) * _NODE_GRAIN
"""Chebyshev nodes in [-1, 1], rounded to a few bits."""
_SERIES_FROM_VALUES = np.linalg.inv(chebyshev.chebvander(_NODES, _NODE_COUNT - 1))
"""The matrix that turns a polynomial's values at `_NODES` into its Chebyshev coefficients."""


class ChebyshevCells:
    """Fewer points that give the same Gaussian sums as `points`, as sources or as targets.

    Each row of `points` and of `proxies` is a position and a width. A cell holds points of one
    width, and no kernel in the sums may be narrower than that. The proxies are the nodes of the
    crowded cells, followed by the points of the other cells.
    """

    def __init__(self, points: Array) -> None:
        positions, widths = points.T
        sides = np.exp2(np.ceil(np.log2(widths)))  # Each width, rounded up to a power of two.
        cell_numbers = np.floor(positions / sides)
        labels, _ = row_labels(np.column_stack([cell_numbers, widths]))
        is_crowded = np.bincount(labels)[labels] > _NODE_COUNT
        is_crowded &= np.abs(cell_numbers) < _FARTHEST_CELL
        self._crowded = np.flatnonzero(is_crowded)
        self._sparse = np.flatnonzero(~is_crowded)

        centres = (cell_numbers + 0.5) * sides
        half_sides = sides / 2
        self._offsets = ((positions - centres) / half_sides)[self._crowded]
        _, firsts, self._cells = np.unique(
            labels[self._crowded], return_index=True, return_inverse=True
        )
        one_per_cell = self._crowded[firsts]
        self._cell_count = len(one_per_cell)

        node_positions = centres[one_per_cell, None] + half_sides[one_per_cell, None] * _NODES
        node_widths = np.repeat(widths[one_per_cell], _NODE_COUNT)
        nodes = np.column_stack([node_positions.ravel(), node_widths])
        self.proxies = np.vstack([nodes, points[self._sparse]])

    def proxy_weights(self, weights: Array) -> Array:
        """The proxies' weights, given the points' weights. Some may be negative."""
        moments = np.zeros((self._cell_count, _NODE_COUNT))
        _add_moments(self._cells, self._offsets, weights[self._crowded], moments)
        return np.append(moments @ _SERIES_FROM_VALUES, weights[self._sparse])

    def interpolated(self, proxy_sums: Array) -> Array:
        """The sums at the points, given the sums at the proxies."""
        node_sums, sparse_sums = np.split(proxy_sums, [self._cell_count * _NODE_COUNT])
        series = node_sums.reshape(-1, _NODE_COUNT) @ _SERIES_FROM_VALUES.T
        sums = np.empty(len(self._crowded) + len(self._sparse))
        sums[self._crowded] = _evaluate(self._cells, self._offsets, series)
        sums[self._sparse] = sparse_sums
        return sums


@compiled
def _add_moments(cells: Indices, offsets: Array, weights: Array, moments: Array) -> None:
    """Add weight × T_k(offset) to `moments[cell, k]`, for each point."""
    polynomials = np.empty(_NODE_COUNT)
    for i in range(len(cells)):
        _fill_polynomials(offsets[i], polynomials)
        for k in range(_NODE_COUNT):
            moments[cells[i], k] += weights[i] * polynomials[k]


@compiled
def _evaluate(cells: Indices, offsets: Array, series: Array) -> Array:
    """Σ_k series[cell, k] T_k(offset), for each point."""
    polynomials = np.empty(_NODE_COUNT)
    values = np.zeros(len(cells))
    for i in range(len(cells)):
        _fill_polynomials(offsets[i], polynomials)
        for k in range(_NODE_COUNT):
            values[i] += series[cells[i], k] * polynomials[k]
    return values


@compiled
def _fill_polynomials(x: float, polynomials: Array) -> None:
    """Set entry k to the Chebyshev polynomial T_k(x)."""
    polynomials[0] = 1.0
    polynomials[1] = x
    for k in range(2, len(polynomials)):
        polynomials[k] = 2 * x * polynomials[k - 1] - polynomials[k - 2]

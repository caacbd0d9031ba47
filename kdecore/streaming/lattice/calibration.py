"""Reweighting the held rows of each cell, so that they gain the low moments of further rows.

This is linear calibration, as in survey sampling. A row's weight is multiplied by 1 + p(offset),
where the cell's polynomial p solves the normal equations of the held rows.
"""

import numpy as np

from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices, Mask
from kdecore.streaming.caratheodory import kept_degree
from kdecore.streaming.lattice.cells import OUTSIDE, Cells, add_power_sums

_LEAST_EIGENVALUE = 1e-10
"""Relative to the largest eigenvalue. Smaller ones come from rounding, as when rows coincide."""
_MOMENT_TOLERANCE = 1e-8
"""The most by which a moment may be missed, for each unit of the cell's weight."""


class Calibration:
    """The normal equations of each cell, for rows that are held at `points` with `weights`."""

    def __init__(self, cells: Cells, points: Array, weights: Array) -> None:
        self.weights = weights
        self._cells, self._offsets = cells.locate(points)
        self._shape = cells.sums_shape
        degree = kept_degree(cells.dim)
        exponents_of_u = range(degree + 1) if cells.dim == 2 else [0]
        exponents = [(j, k) for j in exponents_of_u for k in range(degree + 1 - j)]
        self._exponents = np.array(exponents)

        j, k = self._exponents.T
        sums = self.power_sums(weights)
        self._masses = sums[:, 0, :1]  # Each cell's weight, with shape (cells, 1).
        # The product of two monomials is the monomial with their exponents added.
        products = sums[:, np.add.outer(j, j), np.add.outer(k, k)]
        self._gram = products / self._masses[:, None]
        self._inverse = np.linalg.pinv(self._gram, rtol=_LEAST_EIGENVALUE, hermitian=True)

    def power_sums(self, weights: Array) -> Array:
        """The power sums of the held rows, with these weights."""
        sums = np.zeros(self._shape)
        add_power_sums(self._cells, self._offsets, weights, sums)
        return sums

    def gains(self, sums: Array) -> tuple[Array, Mask]:
        """Each held row's gain that matches the low moments in `sums`, and which cells succeed.

        A cell fails if one of its moments is missed, or if one of its rows loses all its weight.
        """
        j, k = self._exponents.T
        # Rows far heavier than the held ones may overflow, and then their cell fails.
        with np.errstate(over="ignore", invalid="ignore"):
            moments = sums[:, j, k] / self._masses
            coefficients = np.matvec(self._inverse, moments)
            misses = np.abs(np.matvec(self._gram, coefficients) - moments).max(axis=1)
            cell_growth = 1 + moments[:, 0]  # The ratio of a cell's new weight to its old one.
            is_matched = misses < _MOMENT_TOLERANCE * cell_growth
            relative_gains = _polynomials(self._cells, self._offsets, self._exponents, coefficients)
            stays_positive = relative_gains > -1  # This is False for NaN.
            is_matched[self._cells[~stays_positive]] = False
            return relative_gains * self.weights, is_matched


@compiled
def _polynomials(cells: Indices, offsets: Array, exponents: Indices, coefficients: Array) -> Array:
    """The value of each row's polynomial at its offset, or 0 for a row in no cell."""
    values = np.zeros(len(cells))
    for row in range(len(cells)):
        if cells[row] == OUTSIDE:
            continue
        # Horner's rule in v, within Horner's rule in u. Terms are in lexical order of (j, k).
        total = 0.0
        in_v = 0.0
        for term in range(len(exponents) - 1, -1, -1):
            in_v = in_v * offsets[row, 1] + coefficients[cells[row], term]
            ends_polynomial_in_v = exponents[term, 1] == 0
            if ends_polynomial_in_v:
                total = total * offsets[row, 0] + in_v
                in_v = 0.0
        values[row] = total
    return values

"""Least squares on a changing set of points, kept up to date by changes of rank one.

Each chosen point sits in a numbered slot. G is the Gram matrix of the chosen points, and the table
holds their kernels at the candidates. At a candidate,

- the residual r is the target's kernel mean less the fit;
- the Schur complement s is the squared distance of its kernel from the span of the chosen ones;
- the loadings, G⁻¹ × table, are the coefficients of its kernel's projection on that span.

Adding the candidate lowers the squared error by r²/s, which is its gain.
"""

import numpy as np
from scipy.linalg import blas, solve_triangular

from kdecore._utils.threads import blocks, vectorised
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.candidates import CandidateSet
from kdecore.methods.adaptive.simplex_qp import cholesky

EMPTY = -1
"""The candidate of an empty slot."""
PENALTY = 1.0
"""A constant that is added to the kernel, to hold the sum of the weights near 1."""
_LEAST_SCHUR = 1e-6
"""A candidate that is closer than this to the span would make G nearly singular."""
_SLOTS_AT_ONCE = 16


@vectorised
def fill_swap_gains(
    residuals: Array, schurs: Array, loadings: Array, weight: float, pivot: float, gains: Array
) -> None:
    """Fill `gains` with each candidate's gain, were one slot emptied first.

    The slot has these `loadings` and this `weight`, and `pivot` is its diagonal entry of G⁻¹. All
    three are zero if the slot is empty already. A gain is negative if the candidate's weight would
    be, and zero if the candidate is too close to the span.
    """
    reciprocal = 1 / pivot if pivot > 0 else 0.0
    for j in range(len(gains)):
        share = loadings[j] * reciprocal
        residual = residuals[j] + weight * share
        schur = schurs[j] + loadings[j] * share
        signed_square = residual * abs(residual) if schur > _LEAST_SCHUR else 0.0
        gains[j] = signed_square / max(schur, _LEAST_SCHUR)


class LeastSquares:
    """The best weights for `size` slots, which are filled from the `listed` candidates.

    `listed` holds sorted positions in `candidates`. `table` has the shape (size, len(listed)).
    `inverse` is G⁻¹, with zeros for empty slots. `kernel_rows(points)` gives the kernel between
    any points and the listed candidates.
    """

    def __init__(self, candidates: CandidateSet, listed: Indices, size: int) -> None:
        self.weights = np.zeros(size)
        self.inverse = np.zeros((size, size))
        self._candidates = candidates
        self._listed = listed
        self._points = candidates.points[listed]
        self.kernel_rows = candidates.problem.against(self._points)
        self._columns = np.full(size, EMPTY)  # each slot's position in `listed`
        self._slots_used = 0
        self.table = np.zeros((size, len(listed)))
        self._residuals = candidates.means[listed] + PENALTY
        self._schurs = candidates.diagonal[listed] + PENALTY
        self._gains = np.empty(len(listed))
        self._keep_loadings(slice(0, 0))  # No slot's loadings are cached yet.

    @property
    def chosen(self) -> Indices:
        """Each slot's position among all the candidates, or `EMPTY`."""
        return np.where(self._columns == EMPTY, EMPTY, self._listed[self._columns])

    @property
    def squared_error(self) -> float:
        """The squared distance from the target, under the kernel with its `PENALTY`."""
        explained = self.weights @ (self._candidates.means[self.chosen] + PENALTY)
        return self._candidates.squared_norm + PENALTY - float(explained)

    def start_from(self, chosen: Indices, table: Array) -> None:
        """Put the `chosen` candidates into a new model's slots, given their rows of the table."""
        filled = np.flatnonzero(chosen != EMPTY)
        columns = np.searchsorted(self._listed, chosen[filled])
        self._columns[filled] = columns
        self._slots_used = int(filled[-1]) + 1
        self.table = table

        # With G = U'U, the rows of U⁻ᵀ × table are an orthonormal basis of the span.
        upper = cholesky(table[np.ix_(filled, columns)])
        inverse_root = solve_triangular(upper, np.eye(len(filled)), check_finite=False)
        basis = inverse_root.T @ table[filled]
        coordinates = self._residuals[columns] @ inverse_root
        self.inverse[np.ix_(filled, filled)] = inverse_root @ inverse_root.T
        self.weights[filled] = inverse_root @ coordinates
        self._residuals -= coordinates @ basis
        self._schurs -= np.einsum("ij,ij->j", basis, basis)

    def fill(self, slots: slice) -> None:
        """Give each of these slots in turn the candidate with the greatest gain."""
        for slot in range(slots.start, slots.stop):
            self._refill(slot)

    def swap(self, passes: int) -> None:
        """Offer each slot to the best other candidate, until a pass changes nothing."""
        for _ in range(passes):
            before = self._columns.copy()
            for slots in blocks(len(before), _SLOTS_AT_ONCE):
                self._keep_loadings(slots)
                self.fill(slots)
            if np.array_equal(self._columns, before):
                break

    def _refill(self, slot: int) -> None:
        """Put the best candidate into `slot`, and empty any slot whose weight turns negative."""
        loadings = self._loadings(slot)
        pivot = self.inverse[slot, slot]
        gains = self._gains
        fill_swap_gains(self._residuals, self._schurs, loadings, self.weights[slot], pivot, gains)
        best = int(gains.argmax())
        if best == self._columns[slot] or gains[best] <= 0:
            return
        self._empty(slot)
        self._add(slot, best)
        while self.weights.min() < 0:
            self._empty(int(self.weights.argmin()))

    def _add(self, slot: int, column: int) -> None:
        """Put the listed candidate at `column` into an empty slot."""
        schur = self._schurs[column]
        weight = self._residuals[column] / schur
        # The candidate's kernel less its projection is this combination of the slots' kernels.
        coefficients = -(self.inverse @ self.table[:, column])
        coefficients[slot] = 1

        self._columns[slot] = column
        self._slots_used = max(self._slots_used, slot + 1)
        self.table[slot] = self.kernel_rows(self._points[column : column + 1])[0] + PENALTY
        self._update(coefficients, self._combination(coefficients), weight, 1 / schur)

    def _empty(self, slot: int) -> None:
        if self._columns[slot] == EMPTY:
            return
        coefficients = self.inverse[slot].copy()
        pivot = coefficients[slot]
        self._update(coefficients, self._loadings(slot), -self.weights[slot] / pivot, -1 / pivot)
        self._columns[slot] = EMPTY
        self.weights[slot] = 0
        self.inverse[slot] = 0
        self.inverse[:, slot] = 0

    def _update(self, coefficients: Array, values: Array, step: float, factor: float) -> None:
        """Add step × v to the weights and factor × vv' to G⁻¹, where v is `coefficients`.

        `values` is v' × table.
        """
        self.weights += step * coefficients
        self._residuals -= step * values
        self._schurs -= factor * values**2
        _add_outer_product(self.inverse, factor, coefficients, coefficients)
        if len(self._kept_loadings):
            _add_outer_product(self._kept_loadings, factor, coefficients[self._kept_slots], values)

    def _keep_loadings(self, slots: slice) -> None:
        """Work out these slots' loadings together, since one product costs far less than many."""
        self._kept_slots = slots
        self._kept_loadings = self._combination(self.inverse[slots])

    def _loadings(self, slot: int) -> Array:
        if self._columns[slot] == EMPTY:
            return np.zeros(len(self._listed))
        if self._kept_slots.start <= slot < self._kept_slots.stop:
            return self._kept_loadings[slot - self._kept_slots.start].copy()
        return self._combination(self.inverse[slot])

    def _combination(self, coefficients: Array) -> Array:
        """Return `coefficients @ table`, without reading the slots that were never used."""
        return coefficients[..., : self._slots_used] @ self.table[: self._slots_used]


def _add_outer_product(matrix: Array, factor: float, left: Array, right: Array) -> None:
    """Add factor × left × right' to a C-ordered matrix, in place."""
    # BLAS takes Fortran order, so it gets the transpose, with the two vectors exchanged.
    blas.dger(factor, right, left, a=matrix.T, overwrite_a=True)

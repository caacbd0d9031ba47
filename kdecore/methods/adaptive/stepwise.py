"""Stepwise selection: add and swap single points by their exact gain, with all weights refitted.

A pass costs size² × candidates, so a large coreset gets fewer. Past the limits below, which is
above 1,024 points for a large input, growth and exchange run alone.
"""

import numpy as np
from scipy.linalg import blas

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array
from kdecore.methods.adaptive.active_set import ActiveSet, reweighted
from kdecore.methods.adaptive.candidates import CandidateSet

MOST_ENTRIES = 2**24
"""In the table of every chosen point's kernel at every candidate."""
_MOST_READS = 2**34
"""Of the table's entries, counting one reading of it for each slot in each pass."""
_BLOCK = 16
_LEAST_SCHUR = 1e-6
_PENALTY = 1.0


def affordable_passes(size: int, candidates: int) -> int:
    """How many passes over the slots the limits allow, the first filling included."""
    return _MOST_READS // (size**2 * candidates) if size * candidates <= MOST_ENTRIES else 0


def selected(fit: ActiveSet, size: int, passes: int) -> ActiveSet:
    """Start afresh with `size` greedy choices, then offer each one's place to the best other."""
    model = _LeastSquares(fit.candidates, size)
    for slot in range(size):
        model.refill(slot)
    for block in blocks(size, _BLOCK) * passes:
        model.precompute(block)
        for slot in range(block.start, block.stop):
            model.refill(slot)
    filled = model.weights > 0
    empty = ActiveSet.empty(fit.candidates, fit.rng)
    return reweighted(empty.joined(model.chosen[filled], model.weights[filled]))


class _LeastSquares:
    """Least squares on a changing set of candidates, kept up to date by rank-one changes.

    Adding candidate c gains r_c²/s_c. Here r is the residual, and the Schur complement s is the
    squared distance of c's kernel from the span of the chosen ones. A constant added to the kernel
    holds Σw near 1. Each change is one pass over the table.
    """

    def __init__(self, candidates: CandidateSet, size: int) -> None:
        self.chosen, self.weights = np.full(size, -1), np.zeros(size)
        self._table, self._inverse = np.zeros((size, len(candidates))), np.zeros((size, size))
        self._residual, self._schur = candidates.means + _PENALTY, candidates.diagonal + _PENALTY
        self._points, self._used = candidates.points, 0
        self._gram_rows = candidates.problem.against(candidates.points)
        self.precompute(slice(0, 0))

    def precompute(self, block: slice) -> None:
        """Keep G⁻¹ × table at hand for these slots: one product costs far less than many."""
        self._block, self._duals = block, self._combination(self._inverse[block])

    def refill(self, slot: int) -> None:
        """Put the best candidate into `slot`, and empty any slot whose weight turns negative."""
        residual, schur = self._without(slot)
        gains = np.where(schur > _LEAST_SCHUR, residual * np.abs(residual), 0)
        best = int(np.argmax(gains / np.maximum(schur, _LEAST_SCHUR)))
        if best == self.chosen[slot] or gains[best] <= 0:
            return
        self._empty(slot, residual, schur)
        self._add(slot, best)
        while self.weights[worst := int(np.argmin(self.weights))] < 0:
            self._empty(worst, *self._without(worst))

    def _add(self, slot: int, candidate: int) -> None:
        schur = self._schur[candidate]
        coefficients = self._inverse @ self._table[:, candidate]
        coefficients[slot], self.chosen[slot], self._used = -1, candidate, max(self._used, slot + 1)
        self._table[slot] = self._gram_rows(self._points[[candidate]])[0] + _PENALTY
        new_part, weight = -self._combination(coefficients), self._residual[candidate] / schur
        self._residual -= weight * new_part
        self._schur -= new_part**2 / schur
        self.weights -= weight * coefficients
        self._change_inverse(1 / schur, coefficients, -new_part)

    def _change_inverse(self, factor: float, vector: Array, product: Array) -> None:
        """Add factor × vv' to G⁻¹, given v and its `product` with the table."""
        blas.dger(factor, vector, vector, a=self._inverse.T, overwrite_a=True)
        if len(self._duals):
            blas.dger(factor, product, vector[self._block], a=self._duals.T, overwrite_a=True)

    def _dual(self, slot: int) -> Array:
        if self._block.start <= slot < self._block.stop:
            return self._duals[slot - self._block.start].copy()
        return self._combination(self._inverse[slot])

    def _without(self, slot: int) -> tuple[Array, Array]:
        """The residuals and the Schur complements, were `slot` empty."""
        if self.chosen[slot] < 0:
            return self._residual, self._schur
        pivot, part = self._inverse[slot, slot], self._dual(slot)
        return self._residual + self.weights[slot] / pivot * part, self._schur + part**2 / pivot

    def _empty(self, slot: int, residual: Array, schur: Array) -> None:
        if self.chosen[slot] < 0:
            return
        self._residual, self._schur, coefficients = residual, schur, self._inverse[slot].copy()
        self.weights -= self.weights[slot] / coefficients[slot] * coefficients
        self._change_inverse(-1 / coefficients[slot], coefficients, self._dual(slot))
        self._inverse[slot] = self._inverse[:, slot] = self.weights[slot] = 0
        self.chosen[slot] = -1

    def _combination(self, coefficients: Array) -> Array:
        return coefficients[..., : self._used] @ self._table[: self._used]

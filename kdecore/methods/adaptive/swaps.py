"""Choosing and swapping single points by their exact gain after all weights are re-solved."""

import numpy as np
from scipy.linalg import blas

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array
from kdecore.methods.adaptive.fit import Fit, reweighted
from kdecore.methods.adaptive.pool import Pool

_MOST_ENTRIES = 2**24
"""In the table of every chosen point's kernel at every candidate."""
_MOST_READS = 2**34
"""Of the table's entries, counting one reading of it for each slot in each pass."""
_BLOCK = 16
_LEAST_NOVELTY = 1e-6
_PENALTY = 1.0


def affordable_passes(size: int, candidates: int) -> int:
    """How many passes over the slots the limits allow, the first filling included."""
    return _MOST_READS // (size**2 * candidates) if size * candidates <= _MOST_ENTRIES else 0


def swapped(pool: Pool, size: int, passes: int, rng: np.random.Generator) -> Fit:
    """Choose `size` candidates greedily, then offer each one's place to the best other."""
    board = _Board(pool, size)
    for slot in range(size):
        board.refill(slot)
    for block in blocks(size, _BLOCK) * passes:
        board.focus(block)
        for slot in range(block.start, block.stop):
            board.refill(slot)
    return reweighted(board.fit(), rng)


class _Board:
    """Least squares on a changing set of candidates, kept up to date by rank-one changes.

    Adding candidate c gains r_c²/s_c. Here r is the residual, and the novelty s is the squared
    distance of c's kernel from the span of the chosen ones. A constant added to the kernel
    holds Σw near 1. Each change is one pass over the table.
    """

    def __init__(self, pool: Pool, size: int) -> None:
        self.pool = pool
        self.chosen, self.weights = np.full(size, -1), np.zeros(size)
        self._table, self._inverse = np.zeros((size, len(pool))), np.zeros((size, size))
        self._residual, self._novelty = pool.means + _PENALTY, np.full(len(pool), 1 + _PENALTY)
        self._used = 0
        self.focus(slice(0, 0))

    def focus(self, block: slice) -> None:
        """Keep G⁻¹ × table at hand for these slots: one product costs far less than many."""
        self._block, self._duals = block, self._spread(self._inverse[block])

    def refill(self, slot: int) -> None:
        """Put the best candidate into `slot`, and empty any slot whose weight turns negative."""
        residual, novelty = self._without(slot)
        gains = np.where(novelty > _LEAST_NOVELTY, residual * np.abs(residual), 0)
        best = int(np.argmax(gains / np.maximum(novelty, _LEAST_NOVELTY)))
        if best == self.chosen[slot] or gains[best] <= 0:
            return
        self._empty(slot, residual, novelty)
        self._add(slot, best)
        while self.weights[worst := int(np.argmin(self.weights))] < 0:
            self._empty(worst, *self._without(worst))

    def _add(self, slot: int, candidate: int) -> None:
        points, novelty = self.pool.points, self._novelty[candidate]
        shares = self._inverse @ self._table[:, candidate]
        shares[slot], self.chosen[slot], self._used = -1, candidate, max(self._used, slot + 1)
        self._table[slot] = self.pool.objective.gram(points[[candidate]], points)[0] + _PENALTY
        new_part, weight = -self._spread(shares), self._residual[candidate] / novelty
        self._residual -= weight * new_part
        self._novelty -= new_part**2 / novelty
        self.weights -= weight * shares
        self._change_inverse(1 / novelty, shares, -new_part)

    def _change_inverse(self, factor: float, shares: Array, spread: Array) -> None:
        blas.dger(factor, shares, shares, a=self._inverse.T, overwrite_a=True)
        if len(self._duals):
            blas.dger(factor, spread, shares[self._block], a=self._duals.T, overwrite_a=True)

    def _dual(self, slot: int) -> Array:
        if self._block.start <= slot < self._block.stop:
            return self._duals[slot - self._block.start].copy()
        return self._spread(self._inverse[slot])

    def fit(self) -> Fit:
        filled = self.weights > 0
        return Fit.of_candidates(self.pool, self.chosen[filled], self.weights[filled])

    def _without(self, slot: int) -> tuple[Array, Array]:
        """The residual and the novelty, were `slot` empty."""
        if self.chosen[slot] < 0:
            return self._residual, self._novelty
        pivot, part = self._inverse[slot, slot], self._dual(slot)
        return self._residual + self.weights[slot] / pivot * part, self._novelty + part**2 / pivot

    def _empty(self, slot: int, residual: Array, novelty: Array) -> None:
        if self.chosen[slot] < 0:
            return
        self._residual, self._novelty, shares = residual, novelty, self._inverse[slot].copy()
        self.weights -= self.weights[slot] / shares[slot] * shares
        self._change_inverse(-1 / shares[slot], shares, self._dual(slot))
        self._inverse[slot] = self._inverse[:, slot] = self.weights[slot] = 0
        self.chosen[slot] = -1

    def _spread(self, coefficients: Array) -> Array:
        return coefficients[..., : self._used] @ self._table[: self._used]

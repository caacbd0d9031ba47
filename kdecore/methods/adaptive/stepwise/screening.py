"""Shortlists of the candidates that are worth trying in the next swaps.

The candidates are in random order, and are cut into consecutive runs. A shortlist takes each slot's
best replacement from each run. The best candidates overall would make a poorer list: they are
alike, so choosing one spoils the others. `least_squares` defines slots, gains and the table.
"""

import math
from functools import partial

import numpy as np

from kdecore._utils.threads import blocks, thread_map, vectorised
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.candidates import CandidateSet
from kdecore.methods.adaptive.stepwise.least_squares import (
    EMPTY,
    PENALTY,
    LeastSquares,
    fill_swap_gains,
)

RUNS = 32
"""The number of runs, and so the most candidates that a shortlist has for each slot."""
_ROWS_AT_ONCE = 24


class Screen:
    """Draws up shortlists. It takes over the table of a `model` that lists every candidate."""

    def __init__(self, candidates: CandidateSet, model: LeastSquares) -> None:
        self._candidates = candidates
        self._kernel_rows = model.kernel_rows
        self._chosen = model.chosen
        self._table = model.table

    def shortlisted(self, model: LeastSquares) -> LeastSquares:
        """Return a model with the same points, which lists their most promising replacements."""
        chosen = model.chosen
        self._update_table(chosen)
        count = len(self._candidates)
        runs = blocks(count, math.ceil(count / RUNS))
        promising = thread_map(partial(self._best_replacements, model), runs)
        listed = np.unique(np.concatenate([chosen[chosen != EMPTY], *promising]))
        shortlisted = LeastSquares(self._candidates, listed, len(chosen))
        shortlisted.start_from(chosen, self._table.take(listed, axis=1))
        return shortlisted

    def _update_table(self, chosen: Indices) -> None:
        """Work out the table's rows for the slots that have a new candidate."""
        changed = np.flatnonzero((chosen != self._chosen) & (chosen != EMPTY))
        for part in blocks(len(changed), _ROWS_AT_ONCE):
            slots = changed[part]
            points = self._candidates.points[chosen[slots]]
            self._table[slots] = self._kernel_rows(points) + PENALTY
        self._chosen = chosen

    def _best_replacements(self, model: LeastSquares, run: slice) -> Indices:
        """Return, for each slot, the candidate in this run that would gain most in its place."""
        table = self._table[:, run]
        loadings = model.inverse @ table
        residuals = self._candidates.means[run] + PENALTY - model.weights @ table
        schurs = self._candidates.diagonal[run] + PENALTY - np.einsum("ij,ij->j", table, loadings)
        gains = _swap_gains(residuals, schurs, loadings, model.weights, model.inverse)
        return run.start + gains.argmax(axis=1)


@vectorised
def _swap_gains(
    residuals: Array, schurs: Array, loadings: Array, weights: Array, inverse: Array
) -> Array:
    """Return the gain of each candidate in each slot, in the shape of `loadings`."""
    gains = np.empty_like(loadings)
    for slot in range(len(loadings)):
        pivot = inverse[slot, slot]
        fill_swap_gains(residuals, schurs, loadings[slot], weights[slot], pivot, gains[slot])
    return gains

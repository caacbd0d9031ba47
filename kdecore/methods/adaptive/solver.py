"""The order of the adaptive method's steps, for a coreset of a given size.

Growth adds points, and an exchange adds some and drops as many. Sliding moves the points off the
data, and rounding puts them back on rows. Stepwise selection adds and swaps one point at a time.
"""

from functools import cached_property

import numpy as np

from kdecore._utils.threads import meanwhile
from kdecore.methods.adaptive import exchange, stepwise
from kdecore.methods.adaptive.active_set import ActiveSet, better
from kdecore.methods.adaptive.candidates import FLOOR, CandidateSet
from kdecore.methods.adaptive.rounding import Rounder
from kdecore.methods.adaptive.sliding import slid

_SWAP_PASSES = 3
_SWAP_PASSES_IF_NORM_IS_KNOWN = 5
"""If the target's norm is known, every row is a candidate, and swaps go on gaining for longer."""
_DENSE_ROWS_PER_POINT = 256
"""The data count as dense if they have this many rows for each point of the coreset."""
_WIDE_EXCHANGE = 1 / 8
"""The share of the points that a round exchanges after growth."""
_NARROW_EXCHANGE = 1 / 64
"""The share of the points that a round exchanges after rounding."""


class Solver:
    """Builds coresets from one set of candidates.

    Candidates that cover the data get growth and exchange, and if the solver is `thorough`, sliding
    and rounding. Sampled candidates get stepwise selection first, with swaps if it is `thorough`.
    """

    def __init__(self, candidates: CandidateSet, rng: np.random.Generator, thorough: bool) -> None:
        self.start = exchange.first_point(candidates, rng)
        self._on_grid = candidates.source.covers_data
        self._slides = self._on_grid and thorough
        self._swap_passes = 0
        if thorough:
            known = candidates.norm_is_known
            self._swap_passes = _SWAP_PASSES_IF_NORM_IS_KNOWN if known else _SWAP_PASSES

    @property
    def gain(self) -> float:
        """Roughly the factor by which `improved` divides the error that growth leaves."""
        return 2.5 if self._slides else 1.25

    def improved(self, fit: ActiveSet, size: int) -> ActiveSet:
        """A coreset of at most `size` rows, starting from one of any size."""
        if not self._on_grid:
            passes = stepwise.affordable_passes(size, len(fit.candidates))
            if passes > 0:
                # The first pass fills the coreset, and the others swap its points.
                fit = stepwise.selected(fit, size, min(self._swap_passes, passes - 1))
        fit = exchange.grown(fit, size, error=0.0)
        fit = exchange.pruned(fit, size)
        if self._slides and fit.error > FLOOR:
            return self._slid_and_rounded(fit, size)
        return exchange.best_exchange(fit, size, _WIDE_EXCHANGE)

    def _slid_and_rounded(self, fit: ActiveSet, size: int) -> ActiveSet:
        """The result of sliding and rounding, or of exchange alone where that does better.

        Sliding gains least where the data are sparse, since few rows lie near the best positions.
        """
        # An exchange before sliding does not repay its time in three dimensions, or for a large
        # coreset of dense data.
        is_dense = len(fit.problem.points) >= _DENSE_ROWS_PER_POINT * size
        is_large_and_dense = size > fit.block_size and is_dense
        exchanges_first = fit.dim < 3 and not is_large_and_dense
        if exchanges_first:
            fit = exchange.best_exchange(fit, size, _WIDE_EXCHANGE)
            if fit.error <= FLOOR:
                return fit
        # Reading the cached property builds the rounder's tree, on another thread.
        with meanwhile(lambda: self._rounder):
            free = slid(fit, size)
        rounded = exchange.best_exchange(self._rounder.rounded(free), size, _NARROW_EXCHANGE)
        has_halved_error = rounded.error <= fit.error / 2
        if not exchanges_first and not has_halved_error:
            fit = exchange.best_exchange(fit, size, _WIDE_EXCHANGE)
        return better(fit, rounded)

    @cached_property
    def _rounder(self) -> Rounder:
        return Rounder(self.start.problem)

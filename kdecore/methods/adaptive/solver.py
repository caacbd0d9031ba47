"""The order of the adaptive method's steps, for a coreset of a given size.

The result of the exchange steps is kept if sliding and rounding do not beat it. In three dimensions
exchange is put off, and runs only if they fail to halve the error. They gain least where the data
are sparse, since few rows lie near the best positions. While points slide, an occasional exchange
carries them between far regions.
"""

from functools import cached_property

import numpy as np

from kdecore._utils.threads import meanwhile
from kdecore.methods.adaptive import exchange, stepwise
from kdecore.methods.adaptive.active_set import ActiveSet, better
from kdecore.methods.adaptive.candidates import FLOOR, CandidateSet, GridCells
from kdecore.methods.adaptive.gauss_newton import slid
from kdecore.methods.adaptive.rounding import Rounder


class Solver:
    """Exchange steps, after stepwise selection where the candidates are a sample.

    To be `thorough` is to swap in that selection or, where they cover a grid, to slide and round.
    """

    def __init__(self, candidates: CandidateSet, rng: np.random.Generator, thorough: bool) -> None:
        self.start = exchange.first_point(candidates, rng)
        # With a known norm every row is a candidate, and swaps go on gaining for longer.
        self._passes = (5 if candidates.norm_is_known else 3) if thorough else 0
        self._on_grid = isinstance(candidates.source, GridCells)
        self._slides = self._on_grid and thorough
        # Roughly the factor by which `improved` divides the error that adding points leaves.
        self.gain = 2.5 if self._slides else 1.25

    def improved(self, fit: ActiveSet, size: int) -> ActiveSet:
        """A coreset of at most `size` rows, starting from one of any size."""
        if not self._on_grid and (passes := stepwise.affordable_passes(size, len(fit.candidates))):
            fit = stepwise.selected(fit, size, min(self._passes, passes - 1))
        fit = exchange.pruned(exchange.grown(fit, size, 0.0), size)
        # In three dimensions sliding does as well without an exchange, which is then a last resort.
        put_off = self._slides and fit.points.shape[1] == 3
        if not put_off:
            fit = exchange.best_exchange(fit, size, 1 / 8)
        if not self._slides or fit.error <= FLOOR:
            return fit
        with meanwhile(lambda: self._rounder):  # Its tree can take as long to build.
            free = slid(fit, size)
        rounded = exchange.best_exchange(self._rounder.rounded(free), size, 1 / 64)
        if put_off and rounded.error > fit.error / 2:
            fit = exchange.best_exchange(fit, size, 1 / 8)
        return better(fit, rounded)

    @cached_property
    def _rounder(self) -> Rounder:
        return Rounder(self.start.problem)

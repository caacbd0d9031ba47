"""How each level of effort improves a coreset of a given size."""

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore.methods.adaptive import growth, swaps
from kdecore.methods.adaptive.fit import Fit, better, reweighted
from kdecore.methods.adaptive.pool import Pool
from kdecore.methods.adaptive.sliding import Slider, loosened
from kdecore.methods.adaptive.snapping import Snapper
from kdecore.methods.adaptive.stages import FLOOR

_PATIENCE = 12
_LARGE = 4096
"""Among more points than this luck averages out, so a round that gains little is the last."""
_SNAP_SHARES = (0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
"""Of the points still loose, at each stage. The first are the hardest, and get the most help."""
_POINT_SWEEPS = 4096
"""Sliding takes this many sweeps divided by the size, but from 8 to 60."""


class Exchanging:
    """Rounds of overfilling and pruning."""

    gain = 1.25
    """Roughly the factor by which `improved` divides the error that growth alone leaves."""

    def __init__(self, pool: Pool, rng: np.random.Generator) -> None:
        self.pool, self.rng = pool, rng

    def of_size(self, size: int) -> Fit:
        return self.improved(growth.first_point(self.pool), size)

    def improved(self, fit: Fit, size: int) -> Fit:
        """A coreset of at most `size` rows, starting from one of any size."""
        fit = growth.pruned(growth.grown(fit, size, 0.0, self.rng), size, self.rng)
        return self._exchanged(fit, size, 1 / 8)

    def _exchanged(self, fit: Fit, size: int, share: float) -> Fit:
        best = fit
        for _ in range(3 if size <= fit.tile else 2):
            if best.error <= FLOOR:
                break
            fit = growth.exchanged(fit, size, share, self.rng)
            stalled, best = fit.error > 0.97 * best.error, better(best, fit)
            if stalled and size > _LARGE:
                break
        return better(best, reweighted(best, self.rng))


class Swapping(Exchanging):
    """Exact gains, while their table is small enough; `passes` counts the exchange passes."""

    def __init__(self, pool: Pool, rng: np.random.Generator, *, passes: int) -> None:
        super().__init__(pool, rng)
        self._passes = passes

    def improved(self, fit: Fit, size: int) -> Fit:
        if affordable := swaps.affordable_passes(size, len(fit.pool)):
            fit = swaps.swapped(fit.pool, size, min(self._passes, affordable - 1), self.rng)
        return super().improved(fit, size)


class Sliding(Exchanging):
    """Let the points slide off the data to better places, and then snap them back."""

    gain = 2.5

    def __init__(self, pool: Pool, rng: np.random.Generator) -> None:
        super().__init__(pool, rng)
        self._snapper = Snapper(pool.objective, rng)

    def improved(self, fit: Fit, size: int) -> Fit:
        fit = super().improved(fit, size)
        return (
            fit if fit.error <= FLOOR else better(fit, self._snapped(self._slid(fit, size), size))
        )

    def _slid(self, fit: Fit, size: int) -> Fit:
        slider, best, errors = Slider(self.rng), fit, [fit.error]
        sweeps = int(np.clip(_POINT_SWEEPS // size, 8, 60))
        with progress_bar("sliding points", sweeps, "sweep") as bar:
            for sweep in range(1, sweeps + 1):
                if sweep % 3 == 0:  # Sliding alone cannot carry a point to a far region.
                    fit = growth.exchanged(fit, size, 1 / 16, self.rng)
                elif fit.size < size - size // 128:
                    fit = growth.with_peaks(fit, size - fit.size, self.rng)
                fit = slider.slid(loosened(fit))
                best = better(best, fit)
                errors.append(best.error)
                bar.update()
                stalled = sweep >= _PATIENCE and best.error > 0.98 * errors[sweep - _PATIENCE]
                if stalled or best.error <= FLOOR:
                    break
        return loosened(best)

    def _snapped(self, fit: Fit, size: int) -> Fit:
        with progress_bar("snapping points", len(_SNAP_SHARES), "sweep") as bar:
            for share in _SNAP_SHARES:
                fit = self._snapper.snapped(fit, share)
                bar.update()
        return self._exchanged(fit, size, 1 / 64)

"""The adaptive method's options, and the choice of a recipe for a KDE."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.density.objective import Objective
from kdecore.methods.adaptive.fit import Fit
from kdecore.methods.adaptive.pool import (
    CANDIDATES_PER_POINT,
    Cells,
    Pool,
    PrioritySample,
)
from kdecore.methods.adaptive.recipes import Exchanging, Sliding, Swapping
from kdecore.methods.adaptive.search import smallest
from kdecore.validation import as_count, as_positive

_GRID_DIMENSIONS = 3
_CELL_CANDIDATES = 2**11
_SAMPLED_CANDIDATES = 2**14
_SAMPLED_SOURCES = 2**17
_NOISE_SHARE = 0.2
"""A sample may stand in for the data if its own error is below this share of the coreset's."""


@dataclass(frozen=True, kw_only=True)
class Adaptive:
    """Rows and weights chosen to minimise the L2 error itself. This is the default method.

    Points are added at the peaks of the residual and exchanged, with the best weights solved for
    throughout. They then slide freely to better places and are snapped back to rows of the data.
    Above three dimensions they are chosen and swapped by their exact gain instead.

    Parameters
    ----------
    effort : {"default", "fast"}
        "fast" leaves out the sliding, or above three dimensions the swapping.

    References
    ----------
    Growth is a batched form of the fully corrective Frank-Wolfe method, and sliding follows
    Denoyelle, Duval, Peyré and Soubies, "The sliding Frank-Wolfe algorithm and its application to
    super-resolution microscopy" (2019).

    Examples
    --------
    >>> import kdecore
    >>> kde = kdecore.KDE(np.random.default_rng(0).normal(size=5000))
    >>> core = kdecore.compress(kde, size=40, method=Adaptive(effort="fast"), rng=0)
    >>> core.error.l2 < 1e-3
    True
    """

    effort: Literal["default", "fast"] = "default"

    def __post_init__(self) -> None:
        if self.effort not in ("default", "fast"):
            raise ValueError(f"unknown effort {self.effort!r}; choose from 'default', 'fast'")

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        """At most `size` rows: fewer if more would not lower the error."""
        size = min(as_count(size, "size"), kde.n)
        return self._run(kde, size, lambda recipe: recipe.of_size(size), rng)

    def select_for_error(self, kde: KDE, l2: float, rng: np.random.Generator) -> Coreset:
        """As few rows as the method can find whose relative L2 error is at most `l2`."""
        l2 = as_positive(l2, "l2")
        return self._run(kde, 1, lambda recipe: smallest(recipe, l2, rng), rng)

    def _run(
        self, kde: KDE, size: int, job: Callable[[Exchanging], Fit], rng: np.random.Generator
    ) -> Coreset:
        """Do the job on a sample where kernel means are costly, and on more if that was too few."""
        count = max(_SAMPLED_SOURCES, CANDIDATES_PER_POINT * size)
        while kde.dim > _GRID_DIMENSIONS and count < kde.n:
            rows, masses = PrioritySample(kde.weights, rng).take(count)
            fit = job(self._recipe(kde.with_points(kde.points[rows], masses), size, rng))
            variance = max(float(masses @ (masses - kde.weights[rows])), 0)
            allowed = _NOISE_SHARE**2 * fit.squared_distance
            if variance <= allowed:
                return Coreset(rows[fit.rows], fit.weights / fit.weights.sum())
            count = math.ceil(2 * count * variance / allowed)
        fit = job(self._recipe(kde, size, rng))
        return Coreset(fit.rows, fit.weights / fit.weights.sum())

    def _recipe(self, kde: KDE, size: int, rng: np.random.Generator) -> Exchanging:
        objective, count, fast = Objective(kde), CANDIDATES_PER_POINT * size, self.effort == "fast"
        if kde.dim > _GRID_DIMENSIONS:
            sample = Pool(
                objective, PrioritySample(objective.weights, rng), max(count, _SAMPLED_CANDIDATES)
            )
            return Swapping(sample, 3, 0 if fast else 3, rng)
        cells = Pool(objective, Cells(objective, 0.5), max(count, _CELL_CANDIDATES))
        return Exchanging(cells, 3, rng) if fast else Sliding(cells, 3, rng)

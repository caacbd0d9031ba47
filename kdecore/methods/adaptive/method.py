"""The adaptive method's options, and the choice of a recipe for a KDE."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from kdecore._utils.cells import row_labels
from kdecore._utils.validation import Array, Indices, TooLargeError, as_count, as_positive
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.adaptive.fit import Fit
from kdecore.methods.adaptive.pool import CANDIDATES_PER_POINT, Pool
from kdecore.methods.adaptive.recipes import Exchanging, Sliding, Swapping
from kdecore.methods.adaptive.search import smallest
from kdecore.methods.adaptive.sources import Cells, PrioritySample
from kdecore.methods.problem import MMDProblem

Job: TypeAlias = Callable[[Exchanging], Fit]

_GRID_DIMENSIONS = 3
_WIDEST_CELL = 0.5
_CELL_CANDIDATES = 2**11
_SAMPLED_CANDIDATES = 2**14
_SAMPLED_SOURCES = 2**17
_MOST_PAIRS = 2**37
"""Of candidates and rows, above three dimensions: some minutes of pair sums."""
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
        _check_size(kde, size)
        return self._run(kde, size, lambda recipe: recipe.of_size(size), rng)

    def select_for_error(self, kde: KDE, l2: float, rng: np.random.Generator) -> Coreset:
        """As few rows as the method can find whose relative L2 error is at most `l2`."""
        l2 = as_positive(l2, "l2")
        return self._run(
            kde, 1, lambda recipe: smallest(recipe, l2, partial(_check_size, kde)), rng
        )

    def _run(self, kde: KDE, size: int, job: Job, rng: np.random.Generator) -> Coreset:
        if kde.dim > _GRID_DIMENSIONS:
            return self._run_on_sample(kde, size, job, rng)
        objective = MMDProblem(kde)
        count = max(CANDIDATES_PER_POINT * size, _CELL_CANDIDATES)
        pool = Pool(objective, Cells(objective, _WIDEST_CELL), count)
        fit = job(Exchanging(pool, rng) if self.effort == "fast" else Sliding(pool, rng))
        return Coreset(fit.rows, fit.weights / fit.weights.sum())

    def _run_on_sample(self, kde: KDE, size: int, job: Job, rng: np.random.Generator) -> Coreset:
        """Do the job on a sample of the data, and again on a larger one if that was too noisy."""
        candidates = max(CANDIDATES_PER_POINT * size, _SAMPLED_CANDIDATES)
        sample, count = PrioritySample(kde.weights, rng), max(candidates, _SAMPLED_SOURCES)
        while True:
            rows, masses = sample.take(count)
            variance = float(masses @ (masses - kde.weights[rows]))
            rows, masses = _without_ties(kde.points, rows, masses)
            objective = MMDProblem(kde.with_points(kde.points[rows], masses))
            pool = Pool(objective, PrioritySample(objective.weights, rng), candidates)
            fit = job(Swapping(pool, rng, passes=0 if self.effort == "fast" else 3))
            allowed = _NOISE_SHARE**2 * fit.squared_distance
            if count >= kde.n or variance <= allowed:
                return Coreset(rows[fit.rows], fit.weights / fit.weights.sum())
            count = math.ceil(2 * count * variance / allowed)


def _check_size(kde: KDE, size: float) -> None:
    if kde.dim > _GRID_DIMENSIONS and min(CANDIDATES_PER_POINT * size, kde.n) * kde.n > _MOST_PAIRS:
        raise TooLargeError(
            f"this needs {size:,.0f} points or more, but above {_GRID_DIMENSIONS} dimensions the "
            f"adaptive method keeps at most {_MOST_PAIRS // (CANDIDATES_PER_POINT * kde.n):,} of "
            f"{kde.n:,} rows; ask for a smaller size or a larger tol, or use a wider bandwidth"
        )


def _without_ties(points: Array, rows: Indices, masses: Array) -> tuple[Indices, Array]:
    """One of `rows` for each distinct point, with the mass of all its copies."""
    labels, count = row_labels(points[rows])
    distinct = np.empty(count, dtype=np.intp)
    distinct[labels] = rows
    return distinct, np.bincount(labels, masses).astype(float)

"""The relative error as a least-squares problem: candidate rows, and probes where it is judged.

Above three dimensions the probes are 2¹⁵ or more draws.
"""

import numpy as np

from kdecore import kernels
from kdecore._summation.dispatch import KernelSum
from kdecore._utils.cells import row_labels
from kdecore._utils.validation import Array, Indices, check_memory
from kdecore.density.estimator import KDE
from kdecore.methods.adaptive.sources import GridCells, PrioritySample
from kdecore.methods.problem import KDEProblem

_LATTICE_STEPS = {1: 0.15, 2: 0.4, 3: 0.65}
_FAINTEST = 0.01
"""Of the floor. The lattice ends where the density falls below this."""
_COVERING_CANDIDATES, _SAMPLED_CANDIDATES = 2**17, 2**15
_DRAWS, _DRAWS_PER_POINT = 2**15, 16
_FLATTENING = 0.25
"""Draws follow this power of the density, which puts many of them in the tails."""


class RelativeProblem:
    """A KDE in bandwidth units, with a kernel of height 1. Bounds are ignored, as for the MMD.

    In few dimensions the probes are a lattice over all that matters. Beyond, they are draws from a
    flattened version of the density, and enough of them for `most` points.
    """

    def __init__(self, kde: KDE, floor: float, size: int, rng: np.random.Generator) -> None:
        whole, self.profile = KDEProblem(kde), kde._sums.profile
        if on_lattice := kde.dim in _LATTICE_STEPS:
            rows, masses = GridCells(whole, 1 / 16).take(_COVERING_CANDIDATES)
        else:
            count = max(_SAMPLED_CANDIDATES, 8 * size)
            rows, masses = PrioritySample(whole.weights, rng).take(count)
        self._full = KernelSum(self.profile, whole.points, whole.weights, 1e-6 * floor, reused=True)
        heights = self._full.at(whole.points[rows])
        self._level = floor * heights.max()
        # A row's share of the density at its own place says how hard it is to replace.
        shares = masses / np.maximum(heights, self._level)
        kept, self.shares = PrioritySample(shares, rng).take(_COVERING_CANDIDATES)
        self.rows, self.heights = rows[kept], heights[kept]
        self.candidates = whole.points[self.rows]
        if on_lattice:
            self.probes, self.density = self._lattice(_LATTICE_STEPS[kde.dim])
            self.most = len(self.rows)
        else:
            count = max(_DRAWS, _DRAWS_PER_POINT * size)
            odds = self.shares * np.maximum(self.heights, self._level) ** _FLATTENING
            centres = self.candidates[rng.choice(len(odds), count, p=odds / odds.sum())]
            noise = kernels.draws(kde.kernel, centres.size, rng).reshape(centres.shape)
            self.probes = centres + noise
            self.density, self.most = self._full.at(self.probes), count // 8
        self.scale = np.maximum(self.density, self._level)

    def residuals(self, chosen: Indices, weights: Array) -> Array:
        """(f - g) / max(f, floor × peak) at each probe."""
        fitted = KernelSum(self.profile, self.candidates[chosen], weights, 1e-6 * self._level)
        return (self.density - fitted.at(self.probes)) / self.scale

    def owners(self, chosen: Indices) -> Indices:
        """For each candidate, the place in `chosen` of the nearest of them."""
        from scipy.spatial import KDTree

        return KDTree(self.candidates[chosen]).query(self.candidates)[1]

    def shortfalls(self, residuals: Array) -> Array:
        """f / g at each probe, with both raised to the floor."""
        return self.scale / np.maximum(self.density - residuals * self.scale, self._level)

    def _lattice(self, step: float) -> tuple[Array, Array]:
        """A breadth-first search from the candidates, so that empty space costs nothing."""
        d = self.candidates.shape[1]
        moves = np.vstack([np.eye(d), -np.eye(d)])
        shells = [np.empty((0, d)), _without(np.round(self.candidates / step), np.empty((0, d)))]
        values = [self._full.at(step * shells[1])]
        while len(shells[-1]):
            cure = "raise the floor, or use a wider bandwidth"
            check_memory(400 * sum(map(len, shells)), "fitting the relative error", cure)
            neighbours = (shells[-1][:, None] + moves).reshape(-1, d)
            fresh = _without(neighbours, np.vstack(shells[-2:]))
            heights = self._full.at(step * fresh)
            kept = heights > _FAINTEST * self._level
            shells.append(fresh[kept])
            values.append(heights[kept])
        return step * np.vstack(shells), np.concatenate(values)


def _without(rows: Array, known: Array) -> Array:
    """The distinct rows that are not among the known ones."""
    labels, count = row_labels(np.vstack([rows, known]))
    distinct = np.empty((count, rows.shape[1]))
    distinct[labels[: len(rows)]] = rows
    return np.delete(distinct, labels[len(rows) :], axis=0)

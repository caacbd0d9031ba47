"""The rows that may be chosen: far fewer than the data, and more of them on demand."""

from functools import cached_property
from typing import Protocol

import numpy as np

from kdecore.density.cells import cell_labels
from kdecore.density.objective import Objective
from kdecore.methods.adaptive.stages import STAGES, Stage
from kdecore.threads import compiled
from kdecore.validation import Array, Indices

CANDIDATES_PER_POINT = 8
_NARROWEST_CELL = 1e-8


class Source(Protocol):
    def take(self, count: int) -> tuple[Indices, Array]:
        """About `count` rows or more, and the shares of the total weight that they stand for.

        Fewer than `count` are all the distinct rows that there are.
        """
        ...


class Pool:
    """Candidate rows with their kernel means z, and the energy ||f||² that errors are taken of."""

    def __init__(
        self, objective: Objective, source: Source, count: int, stage: Stage = STAGES[0]
    ) -> None:
        self.objective, self.stage, self._source = objective, stage, source
        self._exact = objective.overlap.spectrum is not None and isinstance(source, Cells)
        self.rows, self.means = np.empty(0, dtype=np.intp), np.empty(0)
        self._fill(count)
        if self._exact:
            self.energy = float(objective.weights @ self.means_at(objective.points))
        else:
            self._estimate_energy(self.masses @ self.means)

    def __len__(self) -> int:
        return len(self.rows)

    def means_at(self, points: Array) -> Array:
        return self.objective.means(points, self.stage.precision)

    @cached_property
    def sharper(self) -> "Pool":
        """The same candidates at the next stage, if there is one."""
        finer = STAGES[STAGES.index(self.stage) + 1 :]
        return Pool(self.objective, self._source, self._count, finer[0]) if finer else self

    def enlarge(self) -> bool:
        """Take at least twice as many rows, or all that are left. False if none is."""
        before = len(self)
        if self._count <= before < len(self.objective.points):
            self._fill(2 * before)
        return len(self) > before

    def observe(self, rows: Indices, smoothed: Array, cross: float) -> None:
        """Refine an estimated energy from a coreset g, given Gw at the candidates and <f, g>.

        ||f||² = <f, g> + E[z - Gw], and the candidates' error in that mean shrinks with g - f.
        """
        if self._exact:
            return
        masses, others = self.objective.weights[self.rows], ~np.isin(self.rows, rows)
        if isinstance(self._source, Cells) or not others.any():
            masses = self.masses
        else:
            # Chosen rows are not typical of a sample, so they stand for themselves alone.
            share = max(1 - masses[~others].sum(), 0) / self.masses[others].sum()
            masses[others] = share * self.masses[others]
        self._estimate_energy(cross + masses @ (self.means - smoothed))

    def _estimate_energy(self, estimate: float) -> None:
        self.energy = float(max(estimate, self.means.max() ** 2))  # By Cauchy-Schwarz.

    def _fill(self, count: int) -> None:
        rows, self.masses = self._source.take(count)
        known = len(self) if np.array_equal(rows[: len(self)], self.rows) else 0
        self._count, self.rows, self.points = count, rows, self.objective.points[rows]
        self.means = np.append(self.means[:known], self.means_at(self.points[known:]))
        if len(rows) < count or len(rows) == len(self.objective.points):
            self.energy = float(self.masses @ self.means)


class Cells:
    """The heaviest row in each cell of a grid, so that every data point has a row close by."""

    def __init__(self, objective: Objective, widest: float) -> None:
        self._points, self._weights, self._side = objective.points, objective.weights, widest

    def take(self, count: int) -> tuple[Indices, Array]:
        (n, d), found = self._points.shape, 0
        while True:
            self._side = max(self._side if count < n else 0, _NARROWEST_CELL)
            labels, cells = cell_labels(self._points, self._side)
            if cells >= min(count, n) or self._side == _NARROWEST_CELL:
                return _heaviest(labels, cells, self._weights)
            # Tied data fill no more cells as these shrink, so hurry.
            self._side /= (1.5 * count / cells) ** (1 / d) * (1 if cells > found else 100)
            found = cells


@compiled
def _heaviest(labels: Indices, cells: int, weights: Array) -> tuple[Indices, Array]:
    rows, heaviest, totals = np.zeros(cells, np.intp), np.zeros(cells), np.zeros(cells)
    for row in range(len(labels)):
        cell = labels[row]
        totals[cell] += weights[row]
        if weights[row] >= heaviest[cell]:
            rows[cell], heaviest[cell] = row, weights[row]
    return rows, totals


class PrioritySample:
    """Nested samples without replacement, in which a heavy row is sure to be.

    This is the priority sampling of Duffield, Lund and Thorup (2007).
    """

    def __init__(self, weights: Array, rng: np.random.Generator) -> None:
        # Shuffled, since the data may have been drawn from the same seed, row for row.
        draws = rng.permutation(1 - rng.random(len(weights)))
        self._weights, self._priorities = weights, weights / draws
        self._order = np.argsort(-self._priorities)

    def take(self, count: int) -> tuple[Indices, Array]:
        rows = self._order[:count]
        threshold = self._priorities[self._order[count]] if count < len(self._order) else 0.0
        masses = np.maximum(self._weights[rows], threshold)
        return rows, masses / masses.sum()

"""The rows that may be chosen: far fewer than the data, and more of them on demand."""

from functools import cached_property

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.sources import Cells, Source
from kdecore.methods.adaptive.stages import STAGES, Stage
from kdecore.methods.problem import MMDProblem

CANDIDATES_PER_POINT = 8


class Pool:
    """Candidate rows with their kernel means z, and the energy ||f||² that errors are taken of."""

    def __init__(
        self, objective: MMDProblem, source: Source, count: int, stage: Stage = STAGES[0]
    ) -> None:
        self.objective, self.stage, self._source = objective, stage, source
        self.exact = objective.overlap.spectrum is not None and isinstance(source, Cells)
        self.rows, self.means = np.empty(0, dtype=np.intp), np.empty(0)
        self._fill(count)
        if self.exact:
            self.energy = float(objective.weights @ self.means_at(objective.points))
        else:
            self._estimate_energy(float(self.masses @ self.means))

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
        if self.exact:
            return
        masses, others = self.objective.weights[self.rows], ~np.isin(self.rows, rows)
        if isinstance(self._source, Cells) or not others.any():
            masses = self.masses
        else:
            # Chosen rows are not typical of a sample, so they stand for themselves alone.
            share = max(1 - masses[~others].sum(), 0) / self.masses[others].sum()
            masses[others] = share * self.masses[others]
        self._estimate_energy(cross + float(masses @ (self.means - smoothed)))

    def _estimate_energy(self, estimate: float) -> None:
        self.energy = float(max(estimate, self.means.max() ** 2))  # By Cauchy-Schwarz.

    def _fill(self, count: int) -> None:
        rows, self.masses = self._source.take(count)
        known = len(self) if np.array_equal(rows[: len(self)], self.rows) else 0
        self._count, self.rows, self.points = count, rows, self.objective.points[rows]
        self.means = np.append(self.means[:known], self.means_at(self.points[known:]))
        if len(rows) < count or len(rows) == len(self.objective.points):
            self.energy = float(self.masses @ self.means)

"""The candidate set: the rows that may be chosen, far fewer than the data, and more on demand.

Up to three dimensions, cells are at most half a bandwidth wide, or one in three dimensions when
sliding follows. They narrow until there are eight candidates for each point wanted.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._utils.cells import cell_labels
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.methods.problem import MMDProblem

CANDIDATES_PER_POINT = 8
_NARROWEST_CELL = 1e-8


class Stage(NamedTuple):
    """Settings that tighten as the error falls, so that a rough coreset pays for no fine work."""

    precision: float
    """Of kernel means. The squared error is a difference of them, so it resolves no less."""
    block_size: int
    """The most points in one solve for weights. Dense points interact over longer distances."""
    separation: float
    """The least distance between the points that one round adds."""
    lowest_peak: float
    """As a share of the highest peak of the witness function."""


STAGES = (Stage(1e-8, 384, 2.2, 0.1), Stage(1e-11, 768, 1.5, 0.03), Stage(1e-14, 2048, 1.0, 0.01))
FLOOR = 3e-8
"""The relative error below which rounding hides any gain, even at the last stage."""


class GridCells:
    """The heaviest row in each cell of a grid, so that every data point has a row close by."""

    def __init__(self, problem: MMDProblem, widest: float) -> None:
        self._points, self._weights, self._side = problem.points, problem.weights, widest

    def take(self, count: int) -> tuple[Indices, Array]:
        """At least `count` rows, or all the distinct ones, and the weight of each one's cell."""
        return _heaviest(*self._labels(self._points, count), self._weights)

    def _labels(self, points: Array, count: int) -> tuple[Indices, int]:
        """Narrow the cells until `points` fill `count` of them, or no two distinct share one."""
        (n, d), found = points.shape, 0
        if n > 64 * count:  # A few of the rows find the side at a fraction of the cost.
            side = self._side
            if self._labels(points[:: n // (16 * count)].copy(), count)[1] < count:
                self._side = side
        while True:
            self._side = max(self._side if count < n else 0, _NARROWEST_CELL)
            labels, cells = cell_labels(points, self._side)
            if cells >= min(count, n) or self._side == _NARROWEST_CELL:
                return labels, cells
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
        """`count` rows, and the shares of the total weight that they stand for."""
        rows = self._order[:count]
        threshold = self._priorities[self._order[count]] if count < len(self._order) else 0.0
        masses = np.maximum(self._weights[rows], threshold)
        return rows, masses / masses.sum()


class CandidateSet:
    """Candidate rows with their kernel means z, and the target's squared norm ‖f‖²."""

    def __init__(
        self,
        problem: MMDProblem,
        source: GridCells | PrioritySample,
        count: int,
        stage: Stage = STAGES[0],
    ) -> None:
        self.problem, self.stage, self.source = problem, stage, source
        self.rows, self.means = np.empty(0, dtype=np.intp), np.empty(0)
        known = problem.squared_norm(stage.precision)  # First, as it may find every row's mean.
        self._fill(count)
        self.norm_is_known = known is not None
        self.squared_norm = self._bounded(self.masses @ self.means) if known is None else known

    def __len__(self) -> int:
        return len(self.rows)

    def means_at(self, points: Array) -> Array:
        return self.problem.means(points, self.stage.precision)

    @property
    def refined(self) -> "CandidateSet":
        """The same candidates at the next stage, if there is one."""
        # Caching `self` would make a cycle, which keeps the lattices in memory.
        return self if self.stage == STAGES[-1] else self._finer

    @cached_property
    def _finer(self) -> "CandidateSet":
        stage = STAGES[STAGES.index(self.stage) + 1]
        return CandidateSet(self.problem, self.source, self._count, stage)

    def enlarge(self) -> bool:
        """Take at least twice as many rows, or all that are left. False if none is."""
        before = len(self)
        if self._count <= before < len(self.problem.points):
            self._fill(2 * before)
        return len(self) > before

    def estimate_norm(self, rows: Indices, fitted: Array, cross: float) -> None:
        """Estimate ‖f‖² with a coreset g as control variate, given Gw at the candidates and <f, g>.

        ‖f‖² = <f, g> + E[z - Gw], and the candidates' error in that mean shrinks with g - f.
        """
        masses, others = self.problem.weights[self.rows], ~np.isin(self.rows, rows)
        if isinstance(self.source, GridCells) or not others.any():
            masses = self.masses
        else:
            # Chosen rows are not typical of a sample, so they stand for themselves alone.
            share = max(1 - masses[~others].sum(), 0) / self.masses[others].sum()
            masses[others] = share * self.masses[others]
        self.squared_norm = self._bounded(cross + masses @ (self.means - fitted))

    def _bounded(self, estimate: Array) -> float:
        """By the Cauchy-Schwarz inequality, ‖f‖² ≥ z² / k(x, x) at every point."""
        return max(float(estimate), float(np.max(self.means**2 / self.diagonal)))

    def _fill(self, count: int) -> None:
        rows, self.masses = self.source.take(count)
        known = len(self) if np.array_equal(rows[: len(self)], self.rows) else 0
        self._count, self.rows, self.points = count, rows, self.problem.points[rows]
        new = self.problem.row_means(rows[known:], self.stage.precision)
        self.means = np.append(self.means[:known], new)
        self.diagonal = self.problem.diagonal(self.points)
        if len(rows) < count or len(rows) == len(self.problem.points):
            self.squared_norm = float(self.masses @ self.means)

"""The candidate set: the rows that may be chosen, far fewer than the data, and more on demand.

The symbols f, z, G and w are those of `MMDProblem`.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.sources import GridCells, PrioritySample
from kdecore.methods.problem import MMDProblem

CANDIDATES_PER_POINT = 8
FLOOR = 3e-8
"""The relative error below which rounding hides any gain, even at the last stage."""


class Stage(NamedTuple):
    """Settings that tighten as the error falls, so that a rough coreset pays for no fine work."""

    precision: float
    """The tolerance of the kernel means."""
    least_error: float
    """A smaller error needs the next stage, since the means' tolerance would hide its square."""
    block_size: int
    """The most points in one solve for weights. Dense points interact over longer distances."""
    separation: float
    """The least distance between the points that one round adds."""
    lowest_peak: float
    """The lowest peak of the witness function that gets a point, as a share of the highest."""


ROUGH_STAGE = Stage(
    precision=1e-5, least_error=5e-3, block_size=384, separation=2.2, lowest_peak=0.1
)
USUAL_STAGE = ROUGH_STAGE._replace(precision=1e-8, least_error=3.2e-4)
_STAGES = (
    ROUGH_STAGE,
    USUAL_STAGE,
    Stage(precision=1e-11, least_error=5e-5, block_size=512, separation=1.5, lowest_peak=0.03),
    Stage(precision=1e-11, least_error=1e-5, block_size=768, separation=1.5, lowest_peak=0.03),
    Stage(precision=1e-14, least_error=0.0, block_size=2048, separation=1.0, lowest_peak=0.01),
)


class CandidateSet:
    """Candidate rows with their kernel means z, and the target's squared norm ‖f‖².

    A candidate's mass is the share of the data's weight that it stands for.
    """

    def __init__(
        self,
        problem: MMDProblem,
        source: GridCells | PrioritySample,
        count: int,
        stage: Stage = USUAL_STAGE,
        known: "CandidateSet | None" = None,
    ) -> None:
        """`known` is a set from the same source, whose means are precise enough to keep."""
        self.problem = problem
        self.source = source
        self.stage = stage
        self.rows = np.empty(0, dtype=np.intp)
        self.means = np.empty(0)
        if known is not None:
            self.rows = known.rows
            self.means = known.means
        # The norm comes first, since finding it may give every row's mean.
        squared_norm = problem.squared_norm(stage.precision)
        self._fill(count)
        self.norm_is_known = squared_norm is not None
        if squared_norm is None:
            squared_norm = self._raised_to_lower_bound(self.masses @ self.means)
        self.squared_norm = squared_norm

    def __len__(self) -> int:
        return len(self.rows)

    def means_at(self, points: Array) -> Array:
        return self.problem.means(points, self.stage.precision)

    @cached_property
    def refined(self) -> "CandidateSet":
        """The same candidates at the next stage."""
        next_stage = _STAGES[_STAGES.index(self.stage) + 1]
        known = self if self.problem.has_exact_means else None
        return CandidateSet(self.problem, self.source, self._requested, next_stage, known)

    def enlarge(self) -> bool:
        """Take at least twice as many rows, or all that are left. Return whether any were added."""
        count = len(self)
        source_ran_out = count < self._requested or count == len(self.problem.points)
        if not source_ran_out:
            self._fill(2 * count)
        return len(self) > count

    def estimate_norm(self, chosen_rows: Indices, fitted: Array, inner_product: float) -> None:
        """Estimate ‖f‖², with a coreset g as the control variate.

        `fitted` is Gw at the candidates, and `inner_product` is <f, g>. Then
        ‖f‖² = <f, g> + E[z - Gw], and the candidates' error in that mean shrinks with g - f.
        """
        masses = self.masses
        unchosen = ~np.isin(self.rows, chosen_rows)
        if not self.source.covers_data and unchosen.any():
            # Chosen rows are not typical of a sample, so they stand for themselves alone.
            masses = self.problem.weights[self.rows]
            unchosen_weight = max(1 - masses[~unchosen].sum(), 0)
            scale = unchosen_weight / self.masses[unchosen].sum()
            masses[unchosen] = scale * self.masses[unchosen]
        estimate = inner_product + masses @ (self.means - fitted)
        self.squared_norm = self._raised_to_lower_bound(estimate)

    def _raised_to_lower_bound(self, squared_norm: Array) -> float:
        # By the Cauchy-Schwarz inequality, ‖f‖² ≥ z² / k(x, x) at every point.
        lower_bound = float(np.max(self.means**2 / self.diagonal))
        return max(float(squared_norm), lower_bound)

    def _fill(self, count: int) -> None:
        """Ask the source for `count` rows, and compute the means that are not yet known."""
        rows, self.masses = self.source.take(count)
        extends_old_rows = np.array_equal(rows[: len(self)], self.rows)
        known_count = len(self) if extends_old_rows else 0
        new_means = self.problem.row_means(rows[known_count:], self.stage.precision)
        self._requested = count
        self.rows = rows
        self.points = self.problem.points[rows]
        self.means = np.append(self.means[:known_count], new_means)
        self.diagonal = self.problem.diagonal(self.points)
        has_every_position = len(rows) < count or len(rows) == len(self.problem.points)
        if has_every_position:  # The candidates are the whole target, so this is exact.
            self.squared_norm = float(self.masses @ self.means)

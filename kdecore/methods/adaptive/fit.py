"""A coreset under construction, its error, and the best weights for its points."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kdecore.density.objective import Objective
from kdecore.density.sums import kernel_sum
from kdecore.methods.adaptive.quadratic import better_weights
from kdecore.methods.adaptive.tiles import tiles
from kdecore.validation import Array, Indices

PRECISION = 1e-14
"""Of kernel means. The squared error is a difference of them, so the error resolves its root."""
FLOOR = 3e-8
"""The relative error below which rounding hides any gain."""
TILE = 384
LOOSE = -1
"""The row of a point that has slid off the data."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Weighted points g that approximate the objective's KDE f."""

    objective: Objective
    rows: Indices
    points: Array
    means: Array
    """z, the inner product of f with the kernel at each point."""
    weights: Array
    lift: float = 0.0
    """The Lagrange multiplier of Σw = 1: the best weights have Gw = z + lift."""

    @classmethod
    def on_rows(cls, objective: Objective, rows: Indices, means: Array, weights: Array) -> "Fit":
        return cls(objective, rows, objective.points[rows], means, weights)

    @property
    def size(self) -> int:
        return len(self.rows)

    @cached_property
    def reach(self) -> float:
        return self.objective.overlap.reach(PRECISION)

    def smoothed(self, targets: Array) -> Array:
        """The inner product of g with the kernel at each target."""
        return kernel_sum(self.objective.overlap, self.points, self.weights, targets, PRECISION)

    @cached_property
    def error(self) -> float:
        """||g - f|| / ||f||, once the weights are scaled to sum to 1."""
        total, energy = self.weights.sum(), self.objective.energy()
        cross = self.weights @ (self.smoothed(self.points) / total - 2 * self.means) / total
        return math.sqrt(max(1 + cross / energy, 0))

    def only(self, kept: np.ndarray) -> "Fit":
        parts = self.rows[kept], self.points[kept], self.means[kept], self.weights[kept]
        return Fit(self.objective, *parts, self.lift)

    def joined(self, rows: Indices, means: Array) -> "Fit":
        """With more rows of the data, at weight zero."""
        return replace(
            self,
            rows=np.append(self.rows, rows),
            points=np.vstack([self.points, self.objective.points[rows]]),
            means=np.append(self.means, means),
            weights=np.append(self.weights, np.zeros(len(rows))),
        )


def reweighted(fit: Fit, rng: np.random.Generator, sweeps: int = 1) -> Fit:
    """Better weights for the same points, without those whose weight falls to zero.

    One tile is solved outright. Several are solved in turn with their halos held fixed (block
    Gauss-Seidel), and the multiplier is corrected after each sweep.
    """
    if fit.size <= TILE:
        gram = fit.objective.gram(fit.points)
        weights = fit.weights / fit.weights.sum()
        weights = better_weights(gram, fit.means + fit.lift - gram @ weights, weights, whole=True)
        lift = float(weights @ (gram @ weights - fit.means))
        return replace(fit, weights=weights, lift=lift).only(weights > 0)
    for _ in range(sweeps):
        fit = _sweep(fit, rng)
    return fit


def _sweep(fit: Fit, rng: np.random.Generator) -> Fit:
    points, weights, give = fit.points, fit.weights.copy(), 0.0
    for tile, halo in tiles(points, TILE, fit.reach, rng):
        gram = fit.objective.gram(points[tile])
        across = fit.objective.gram(points[tile], points[halo])
        residual = fit.means[tile] + fit.lift - across @ weights[halo] - gram @ weights[tile]
        weights[tile] = better_weights(gram, residual, weights[tile], whole=False)
        # How far Σw rises with the lift is 1'G⁻¹1, which the reciprocal row sums approximate.
        crowding = gram @ (weights[tile] > 0) + across @ (weights[halo] > 0)
        give += np.sum(1 / np.maximum(crowding[weights[tile] > 0], 1))
    lift = fit.lift + (1 - weights.sum()) / give
    return replace(fit, weights=weights, lift=lift).only(weights > 0)

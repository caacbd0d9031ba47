"""A coreset under construction, its error, and the best weights for its points."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdecore._summation.dispatch import kernel_sum
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.pool import Pool
from kdecore.methods.adaptive.quadratic import better_weights
from kdecore.methods.adaptive.stages import FLOOR
from kdecore.methods.adaptive.tiles import tiles
from kdecore.methods.problem import MMDProblem

LOOSE = -1
"""The row of a point that has slid off the data."""
_FEW_PAIRS = 3e6
"""Summing this many is quicker than building a tree or a lattice."""
_MOST_SWEEPS = 4
_DRIFT = 0.3
"""Scaling the weights by 1 + δ adds about δ to the error, in quadrature."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Weighted points g that approximate the KDE f behind `pool`."""

    pool: Pool
    rows: Indices
    points: Array
    means: Array
    """z, the inner product of f with the kernel at each point."""
    weights: Array
    lift: float = 0.0
    """The Lagrange multiplier of Σw = 1: the best weights have Gw = z + lift."""

    @classmethod
    def of_candidates(cls, pool: Pool, chosen: Indices, weights: Array) -> "Fit":
        return cls(pool, pool.rows[chosen], pool.points[chosen], pool.means[chosen], weights)

    @property
    def objective(self) -> MMDProblem:
        return self.pool.objective

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def tile(self) -> int:
        """In many dimensions most of a small tile is border, so tiles are larger there."""
        return max(self.pool.stage.tile, 1024 if self.points.shape[1] > 3 else 0)

    @property
    def reach(self) -> float:
        return self.objective.overlap.cutoff_radius(self.pool.stage.precision)

    @property
    def error(self) -> float:
        """||g - f|| / ||f||, once the weights are scaled to sum to 1."""
        return math.sqrt(max(1 + self._loss / self.pool.energy, 0))

    @property
    def squared_distance(self) -> float:
        """||g - f||², kept above the floor."""
        return max(self.error, FLOOR) ** 2 * self.pool.energy

    def residual(self) -> Array:
        """z + lift - Gw at each candidate: positive where more weight would lower the error."""
        # Finding peaks takes few digits; refining an estimated energy takes them all.
        rough = min(1e-3 * self.error, 1e-4) if self.pool.exact else 0.0
        smoothed, total = self._smoothed(self.pool.points, rough), self.weights.sum()
        self.pool.observe(self.rows, smoothed / total, self.weights @ self.means / total)
        return self.pool.means + self.lift - smoothed

    def sharpened(self) -> "Fit":
        """The same points, with more precise kernel means if the error has come to need them."""
        if self.error**2 > 10 * self.pool.stage.precision or self.pool.sharper is self.pool:
            return self
        pool = self.pool.sharper
        return replace(self, pool=pool, means=pool.means_at(self.points)).sharpened()

    def only(self, kept: NDArray[Any]) -> "Fit":
        parts = self.rows[kept], self.points[kept], self.means[kept], self.weights[kept]
        return Fit(self.pool, *parts, self.lift)

    def joined(self, chosen: Indices) -> "Fit":
        """With more of the candidates, at weight zero."""
        return replace(
            self,
            rows=np.append(self.rows, self.pool.rows[chosen]),
            points=np.vstack([self.points, self.pool.points[chosen]]),
            means=np.append(self.means, self.pool.means[chosen]),
            weights=np.append(self.weights, np.zeros(len(chosen))),
        )

    def merged(self) -> "Fit":
        """With the points that share a row made into one."""
        keys = np.where(self.rows == LOOSE, -1 - np.arange(self.size), self.rows)
        _, firsts, labels = np.unique(keys, return_index=True, return_inverse=True)
        return replace(self.only(firsts), weights=np.bincount(labels, self.weights).astype(float))

    @cached_property
    def _loss(self) -> float:
        total = self.weights.sum()
        return float(self.weights @ (self._smoothed(self.points) / total - 2 * self.means) / total)

    def _smoothed(self, targets: Array, tol: float = 0.0) -> Array:
        if self.objective.overlap.is_gaussian and self.size * len(targets) <= _FEW_PAIRS:
            return self.objective.gram_product(targets, self.points, self.weights)
        tol = max(tol, self.pool.stage.precision)
        return kernel_sum(self.objective.overlap, self.points, self.weights, targets, tol)


def better(first: Fit, second: Fit) -> Fit:
    return second if second.error < first.error else first


def reweighted(fit: Fit, rng: np.random.Generator) -> Fit:
    """Better weights for the same points, without those whose weight falls to zero.

    One tile is solved outright. Several are solved in turn with their halos held fixed (block
    Gauss-Seidel), and the multiplier is corrected after each sweep until Σw is near enough to 1.
    """
    if fit.size <= fit.tile:
        gram = fit.objective.gram(fit.points)
        weights = fit.weights / fit.weights.sum()
        weights = better_weights(gram, fit.means + fit.lift - gram @ weights, weights, whole=True)
        lift = float(weights @ (gram @ weights - fit.means))
        return replace(fit, weights=weights, lift=lift).only(weights > 0).sharpened()
    for _ in range(_MOST_SWEEPS):
        fit = _sweep(fit, rng)
        if abs(fit.weights.sum() - 1) < _DRIFT * fit.error:
            break
    return fit.sharpened()


def _sweep(fit: Fit, rng: np.random.Generator) -> Fit:
    points, weights, give = fit.points, fit.weights.copy(), 0.0
    for tile, halo in tiles(points, fit.tile, fit.reach, rng):
        gram = fit.objective.gram(points[tile])
        held = np.column_stack([weights[halo], weights[halo] > 0])
        supplied, crowding = fit.objective.gram_product(points[tile], points[halo], held).T
        residual = fit.means[tile] + fit.lift - supplied - gram @ weights[tile]
        weights[tile] = better_weights(gram, residual, weights[tile], whole=False)
        # How far Σw rises with the lift is 1'G⁻¹1, which the reciprocal row sums approximate.
        crowding += gram @ (weights[tile] > 0)
        give += np.sum(1 / np.maximum(crowding[weights[tile] > 0], 1))
    lift = fit.lift + (1 - weights.sum()) / give
    return replace(fit, weights=weights, lift=lift).only(weights > 0)

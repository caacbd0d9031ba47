"""The active set: the points chosen so far, their error, and the best weights for them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.candidates import FLOOR, CandidateSet
from kdecore.methods.adaptive.partition import with_halos
from kdecore.methods.adaptive.simplex_qp import better_weights
from kdecore.methods.problem import MMDProblem

OFF_DATA = -1
"""The row of a point that has slid off the data."""
_MOST_SWEEPS = 4
_DRIFT = 0.3
"""Scaling the weights by 1 + δ adds about δ to the error, in quadrature."""


@dataclass(frozen=True, eq=False)
class ActiveSet:
    """Weighted points g that approximate the target f of the candidates' problem."""

    candidates: CandidateSet
    rng: np.random.Generator
    """For the cuts between blocks."""
    rows: Indices
    points: Array
    means: Array
    """z, the inner product of f with the kernel at each point."""
    weights: Array
    multiplier: float = 0.0
    """The Lagrange multiplier of Σw = 1: the best weights have Gw = z + multiplier."""

    @classmethod
    def empty(cls, candidates: CandidateSet, rng: np.random.Generator) -> "ActiveSet":
        rows, points = candidates.rows[:0], candidates.points[:0]
        return cls(candidates, rng, rows, points, np.empty(0), np.empty(0))

    @property
    def problem(self) -> MMDProblem:
        return self.candidates.problem

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def block_size(self) -> int:
        """In many dimensions most of a small block is border, so blocks are larger there."""
        return max(self.candidates.stage.block_size, 1024 if self.points.shape[1] > 3 else 0)

    @property
    def error(self) -> float:
        """‖g - f‖ / ‖f‖, once the weights are scaled to sum to 1."""
        return math.sqrt(max(1 + self._loss / self.candidates.squared_norm, 0))

    @property
    def squared_distance(self) -> float:
        """‖g - f‖², kept above the floor."""
        return max(self.error, FLOOR) ** 2 * self.candidates.squared_norm

    def witness(self) -> Array:
        """z + multiplier - Gw at each candidate: positive where more weight lowers the error."""
        candidates, total = self.candidates, self.weights.sum()
        if candidates.norm_is_known:  # Finding peaks takes few digits; the norm takes them all.
            fitted = self._fitted(candidates.points, min(1e-3 * self.error, 1e-4))
        else:
            fitted = self._fitted(candidates.points)
            candidates.estimate_norm(self.rows, fitted / total, self.weights @ self.means / total)
        return candidates.means + self.multiplier - fitted

    def blocks_of(self, most: int) -> Iterator[tuple[Indices, Indices]]:
        """The members of each block of at most `most` points, and of its halo."""
        radius = self.problem.cutoff_radius(self.candidates.stage.precision)
        return with_halos(self.points, most, radius, self.rng)

    def refined(self) -> "ActiveSet":
        """The same points, with more precise kernel means if the error has come to need them."""
        coarse = self.candidates
        if self.error**2 > 10 * coarse.stage.precision or (fine := coarse.refined) is coarse:
            return self
        return replace(self, candidates=fine, means=fine.means_at(self.points)).refined()

    def only(self, kept: NDArray[Any]) -> "ActiveSet":
        parts = self.rows[kept], self.points[kept], self.means[kept], self.weights[kept]
        return ActiveSet(self.candidates, self.rng, *parts, self.multiplier)

    def joined(self, chosen: Indices, weights: Array) -> "ActiveSet":
        """With more of the candidates."""
        return replace(
            self,
            rows=np.append(self.rows, self.candidates.rows[chosen]),
            points=np.vstack([self.points, self.candidates.points[chosen]]),
            means=np.append(self.means, self.candidates.means[chosen]),
            weights=np.append(self.weights, weights),
        )

    def merged(self) -> "ActiveSet":
        """With the points that share a row made into one."""
        keys = np.where(self.rows == OFF_DATA, -1 - np.arange(self.size), self.rows)
        _, firsts, labels = np.unique(keys, return_index=True, return_inverse=True)
        return replace(self.only(firsts), weights=np.bincount(labels, self.weights).astype(float))

    @cached_property
    def _loss(self) -> float:
        total = self.weights.sum()
        return float(self.weights @ (self._fitted(self.points) / total - 2 * self.means) / total)

    def _fitted(self, targets: Array, tol: float = 0.0) -> Array:
        tol = max(tol, self.candidates.stage.precision)
        return self.problem.sums(self.points, self.weights, targets, tol)


def better(first: ActiveSet, second: ActiveSet) -> ActiveSet:
    return second if second.error < first.error else first


def reweighted(fit: ActiveSet) -> ActiveSet:
    """Better weights for the same points, without those whose weight falls to zero.

    One block is solved outright. Several are solved in turn with their halos held fixed (block
    Gauss-Seidel), and the multiplier is corrected after each sweep until Σw is near enough to 1.
    """
    if fit.size <= fit.block_size:
        gram = fit.problem.gram(fit.points)
        weights = fit.weights / fit.weights.sum()
        weights = better_weights(gram, fit.means + fit.multiplier, weights, whole=True)
        multiplier = float(weights @ (gram @ weights - fit.means))
        return replace(fit, weights=weights, multiplier=multiplier).only(weights > 0).refined()
    for _ in range(_MOST_SWEEPS):
        fit = _sweep(fit)
        if abs(fit.weights.sum() - 1) < _DRIFT * fit.error:
            break
    return fit.refined()


def _sweep(fit: ActiveSet) -> ActiveSet:
    points, weights, slope = fit.points, fit.weights.copy(), 0.0
    for block, halo in fit.blocks_of(fit.block_size):
        gram = fit.problem.gram(points[block])
        held = np.column_stack([weights[halo], weights[halo] > 0])
        from_halo, row_sums = fit.problem.gram_product(points[block], points[halo], held).T
        remainder = fit.means[block] + fit.multiplier - from_halo
        weights[block] = better_weights(gram, remainder, weights[block], whole=False)
        # How far Σw rises with the multiplier is 1'G⁻¹1, which the reciprocal row sums approximate.
        kept = weights[block] > 0
        row_sums += gram @ kept
        slope += np.sum(1 / np.maximum(row_sums, fit.problem.diagonal(points[block]))[kept])
    multiplier = fit.multiplier + (1 - weights.sum()) / slope
    return replace(fit, weights=weights, multiplier=multiplier).only(weights > 0)

"""One tile's share of the error, as a function of its points' positions and weights."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.fit import LOOSE, Fit, reweighted
from kdecore.methods.adaptive.quadratic import better_weights
from kdecore.methods.adaptive.tiles import tiles
from kdecore.methods.problem import MMDProblem

LONGEST_MOVE = 0.7
"""In bandwidths, along each axis. A kernel is far from linear in its position beyond this."""
_UNKNOWNS = 768
_STEP = 0.02
"""Of central differences. They are taken of the residual, so their error shrinks with it."""


class Trial(NamedTuple):
    """New positions for a tile, the best weights there, and the change in squared error."""

    points: Array
    means: Array
    weights: Array
    change: float


class Patch:
    """A tile of `fit`, its `moving` loose points first, with the halo held still.

    The unknowns of a step are the change of each weight, and then w × displacement for each axis
    of each moving point.
    """

    def __init__(self, fit: Fit, tile: Indices, halo: Indices) -> None:
        self.fit, self.tile, self.whole = fit, tile, len(tile) == fit.size
        self.points, self.weights = fit.points[tile], fit.weights[tile]
        self.moving = int(np.count_nonzero(fit.rows[tile] == LOOSE))
        self._halo = fit.points[halo], fit.weights[halo]
        self._gram = fit.objective.gram(self.points)
        wanted = self._wanted(self.points, fit.means[tile])
        self._residual = wanted - self._gram @ self.weights
        self._loss = -float(self.weights @ (wanted + self._residual))

    @cached_property
    def descent(self) -> Array:
        """The residual at each point, and its gradient at each moving one."""
        d = self.points.shape[1]
        shifts = _STEP * np.stack([np.eye(d), -np.eye(d)])
        probes = (self.points[: self.moving, None] + shifts[:, None]).reshape(-1, d)
        residual = self._wanted(probes, self.fit.pool.means_at(probes))
        ahead, behind = (residual - self._sum(self.points, self.weights, probes)).reshape(2, -1)
        return np.append(self._residual, (ahead - behind) / (2 * _STEP))

    def hessian(self, stiffness: float) -> Array:
        """The Gauss-Newton matrix, with a penalty of `stiffness` × Σ w |displacement|²."""
        m, d = self.points.shape
        hessian = self._undamped.copy()
        moves = np.arange(m, len(hessian))
        hessian[moves, moves] += stiffness / np.repeat(self.weights[: self.moving], d)
        if self.whole:
            hessian[:m, :m] += 1  # A penalty on changing Σw, which `trial` then holds exactly.
        return hessian

    def moved(self, step: Array) -> Array:
        """The positions after the displacements that `step` gives to the first points."""
        dipoles = step[len(self.tile) :].reshape(-1, self.points.shape[1])
        points, count = self.points.copy(), len(dipoles)
        points[:count] += np.clip(dipoles / self.weights[:count, None], -LONGEST_MOVE, LONGEST_MOVE)
        return points

    def trial(self, points: Array) -> Trial:
        means = self.fit.pool.means_at(points)
        gram, wanted = self.fit.objective.gram(points), self._wanted(points, means)
        weights = better_weights(gram, wanted - gram @ self.weights, self.weights, whole=self.whole)
        loss = float(weights @ (gram @ weights - 2 * wanted))
        return Trial(points, means, weights, loss - self._loss)

    def accept(self, trial: Trial) -> None:
        fit, tile = self.fit, self.tile
        fit.points[tile], fit.means[tile], fit.weights[tile] = trial[:3]

    @cached_property
    def _undamped(self) -> Array:
        return _gauss_newton(self.fit.objective, self._gram, self.points, self.moving)

    def _wanted(self, points: Array, means: Array) -> Array:
        """What the halo leaves for the tile to supply."""
        return means + self.fit.lift - self._sum(*self._halo, points)

    def _sum(self, sources: Array, weights: Array, targets: Array) -> Array:
        return self.fit.objective.gram_product(targets, sources, weights)


def swept(fit: Fit, improve: Callable[[Patch], None], rank: Array, rng: np.random.Generator) -> Fit:
    """A copy of `fit` after `improve` has had each tile, its loose points in order of `rank`."""
    # Smaller tiles cost less for each point, and lose little while the error is large.
    unknowns = _UNKNOWNS if fit.size < _UNKNOWNS or fit.error < 1e-3 else 2 * _UNKNOWNS // 3
    arrays = {name: getattr(fit, name).copy() for name in ("rows", "points", "means", "weights")}
    fit = replace(fit, **arrays)
    for tile, halo in tiles(fit.points, unknowns // (1 + fit.points.shape[1]), fit.reach, rng):
        pinned = fit.rows[tile] != LOOSE
        if not pinned.all():
            improve(Patch(fit, tile[np.lexsort([rank[tile], pinned])], halo))
    return reweighted(fit.only(fit.weights > 0), rng)


def _gauss_newton(objective: MMDProblem, gram: Array, points: Array, moving: int) -> Array:
    """The inner products among the kernels and the first `moving` kernels' derivatives."""
    m, d = points.shape
    gaps = [column[:moving, None] - column for column in points.T]
    if objective.overlap.is_gaussian:
        common, factors = gram[:moving], [{1: -u / 2, 2: u * u / 4 - 0.5} for u in gaps]
    else:
        common, factors = np.ones((moving, m)), [_differences(objective.overlap, u) for u in gaps]

    def derivative(columns: int, *axes: int) -> Array:
        product = common[:, :columns].copy()
        for axis, by_order in enumerate(factors):
            if axes.count(axis) in by_order:
                product *= by_order[axes.count(axis)][:, :columns]
        return product

    hessian = np.empty((m + moving * d, m + moving * d))
    hessian[:m, :m] = gram
    for a in range(d):
        block = derivative(m, a)
        hessian[m + a :: d, :m], hessian[:m, m + a :: d] = block, block.T
    for a, b in combinations_with_replacement(range(d), 2):
        block = -derivative(moving, a, b)
        hessian[m + a :: d, m + b :: d] = hessian[m + b :: d, m + a :: d] = block
    return hessian


def _differences(overlap: Callable[[Array], Array], u: Array) -> dict[int, Array]:
    """Derivatives by order. The doubled second step keeps the whole matrix positive definite."""
    value = overlap(u)
    slope = (overlap(u + _STEP) - overlap(u - _STEP)) / (2 * _STEP)
    bend = (overlap(u + 2 * _STEP) - 2 * value + overlap(u - 2 * _STEP)) / (2 * _STEP) ** 2
    return {0: value, 1: slope, 2: bend}

"""Rounding free points to rows of the data, while the others move to make up for it."""

import math

import numpy as np
from scipy.linalg import blas, solve_triangular

from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.active_set import OFF_DATA, ActiveSet
from kdecore.methods.adaptive.candidates import GridCells
from kdecore.methods.adaptive.gauss_newton import LONGEST_MOVE, BlockSubproblem, swept
from kdecore.methods.adaptive.simplex_qp import cholesky
from kdecore.methods.problem import MMDProblem

_NEIGHBOURS = 12
_DAMPINGS = (10.0, 3e2, 1e4, 1e7)
_SHARES = (0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
"""Of the points still free, in each sweep. The first are the hardest, and get the most help."""


class Rounder:
    """Rounds points to sites, which are all the distinct rows, or else a fine cover of them."""

    def __init__(self, problem: MMDProblem) -> None:
        from scipy.spatial import KDTree

        self._level = 0
        self._rows, _ = GridCells(problem, 1 / 16).take(2**17)
        self._sites = problem.points[self._rows]
        self._tree = KDTree(self._sites, 32, balanced_tree=False, compact_nodes=False)

    def rounded(self, fit: ActiveSet) -> ActiveSet:
        """With every point on a row."""
        with progress_bar("rounding points", len(_SHARES), "sweep") as bar:
            for share in _SHARES:
                fit = self._sweep(fit, share)
                bar.update()
        return fit

    def _sweep(self, fit: ActiveSet, share: float) -> ActiveSet:
        """Round this share of the free points: the heavy ones that are far from any site."""
        (free,) = np.nonzero(fit.rows == OFF_DATA)
        distances, _ = self._nearest(fit.points[free], 2)
        order = free[np.argsort(np.sqrt(fit.weights[free]) * distances.mean(axis=1))]
        rank = np.full(fit.size, -1.0)
        due = order[len(order) - math.ceil(share * len(order)) :]
        rank[due] = np.arange(len(due))
        unit = fit.squared_distance

        def round_block(block: BlockSubproblem) -> None:
            count = int(np.count_nonzero(rank[block.members] >= 0))
            slack = 0.25 * unit * len(block.members) / fit.size
            attempts = []
            for damping in _DAMPINGS[max(self._level - 1, 0) :]:
                points, rows, predicted = self._rounded_step(block, count, damping * unit)
                attempts.append((block.trial(points), rows))
                self._level = _DAMPINGS.index(damping)
                # A far larger rise than predicted means that the step outran the linear model.
                if attempts[-1][0].change <= max(predicted, 0) + slack:
                    break
            trial, rows = min(attempts, key=lambda attempt: attempt[0].change)
            block.accept(trial)
            block.fit.rows[block.members[block.moving - count : block.moving]] = rows

        return swept(fit, round_block, rank).merged()

    def _nearest(self, points: Array, count: int) -> tuple[Array, Indices]:
        return self._tree.query(points, range(1, min(count, len(self._sites)) + 1))

    def _rounded_step(
        self, block: BlockSubproblem, count: int, damping: float
    ) -> tuple[Array, Indices, float]:
        """A Gauss-Newton step that puts the last `count` moving points on sites.

        Back substitution settles the unknowns from last to first. Each point is rounded to its
        best site when its turn comes, and all the unknowns still open absorb the rounding: this is
        Babai's nearest-plane method. Returns the positions, the rows and the change predicted.
        """
        upper = cholesky(block.hessian(damping))
        y = blas.dtrsv(upper, block.descent, trans=1)
        predicted, (m, d), first = -y @ y, block.points.shape, block.moving - count
        chosen = np.empty(count, dtype=np.intp)
        for i in reversed(range(first, block.moving)):
            own = slice(m + i * d, m + (i + 1) * d)
            effect = upper[:, own] * block.weights[i]
            ideal = np.clip(blas.dtrsv(effect[own], y[own]), -LONGEST_MOVE, LONGEST_MOVE)
            _, near = self._nearest(block.points[i] + ideal, _NEIGHBOURS)
            moves = self._sites[near] - block.points[i]
            best = np.square(moves @ effect[own].T - y[own]).sum(axis=1).argmin()
            y -= effect @ moves[best]
            chosen[i - first] = near[best]
        rest = m + first * d
        points = block.moved(solve_triangular(upper[:rest, :rest], y[:rest], check_finite=False))
        points[first : block.moving] = self._sites[chosen]
        return points, self._rows[chosen], float(predicted + y[rest:] @ y[rest:])

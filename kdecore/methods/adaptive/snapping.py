"""Putting loose points back on rows of the data, while the others move to make up for it."""

import math

import numpy as np
from scipy.linalg import blas, solve_triangular
from scipy.spatial import KDTree

from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.fit import LOOSE, Fit
from kdecore.methods.adaptive.patch import LONGEST_MOVE, Patch, swept
from kdecore.methods.adaptive.quadratic import cholesky
from kdecore.methods.adaptive.sources import Cells
from kdecore.methods.problem import MMDProblem

_NEIGHBOURS = 12
_DAMPINGS = (10.0, 3e2, 1e4, 1e7)


class Snapper:
    """Knows the sites that a point may snap to: every distinct row, or a fine cover of them."""

    def __init__(self, objective: MMDProblem, rng: np.random.Generator) -> None:
        self._rng, self._level = rng, 0
        self._rows, _ = Cells(objective, 1 / 16).take(2**17)
        self._sites = objective.points[self._rows]
        self._tree = KDTree(self._sites, balanced_tree=False, compact_nodes=False)

    def snapped(self, fit: Fit, share: float) -> Fit:
        """Pin this share of the loose points: the heavy ones that are far from any site."""
        (loose,) = np.nonzero(fit.rows == LOOSE)
        distances, _ = self._nearest(fit.points[loose], 2)
        order = loose[np.argsort(np.sqrt(fit.weights[loose]) * distances.mean(axis=1))]
        rank = np.full(fit.size, -1.0)
        due = order[len(order) - math.ceil(share * len(order)) :]
        rank[due] = np.arange(len(due))
        unit = fit.squared_distance

        def snap(patch: Patch) -> None:
            count = int(np.count_nonzero(rank[patch.tile] >= 0))
            slack = 0.25 * unit * len(patch.tile) / fit.size
            attempts = []
            for damping in _DAMPINGS[max(self._level - 1, 0) :]:
                points, rows, foreseen = self._rounded_step(patch, count, damping * unit)
                attempts.append((patch.trial(points), rows))
                self._level = _DAMPINGS.index(damping)
                # A far larger rise than foreseen means that the step outran the linear model.
                if attempts[-1][0].change <= max(foreseen, 0) + slack:
                    break
            trial, rows = min(attempts, key=lambda attempt: attempt[0].change)
            patch.accept(trial)
            patch.fit.rows[patch.tile[patch.moving - count : patch.moving]] = rows

        return swept(fit, snap, rank, self._rng).merged()

    def _nearest(self, points: Array, count: int) -> tuple[Array, Indices]:
        return self._tree.query(points, range(1, min(count, len(self._sites)) + 1))

    def _rounded_step(
        self, patch: Patch, count: int, stiffness: float
    ) -> tuple[Array, Indices, float]:
        """A Gauss-Newton step that puts the last `count` moving points on sites.

        Back substitution settles the unknowns from last to first. Each point is rounded to its
        best site when its turn comes, and all the unknowns still open absorb the rounding: this is
        Babai's nearest-plane method. Returns the positions, the rows and the change foreseen.
        """
        upper = cholesky(patch.hessian(stiffness))
        y = blas.dtrsv(upper, patch.descent, trans=1)
        foreseen, (m, d), first = -y @ y, patch.points.shape, patch.moving - count
        chosen = np.empty(count, dtype=np.intp)
        for i in reversed(range(first, patch.moving)):
            own = slice(m + i * d, m + (i + 1) * d)
            effect = upper[:, own] * patch.weights[i]
            wish = np.clip(blas.dtrsv(effect[own], y[own]), -LONGEST_MOVE, LONGEST_MOVE)
            _, near = self._nearest(patch.points[i] + wish, _NEIGHBOURS)
            moves = self._sites[near] - patch.points[i]
            best = np.square(moves @ effect[own].T - y[own]).sum(axis=1).argmin()
            y -= effect @ moves[best]
            chosen[i - first] = near[best]
        rest = m + first * d
        points = patch.moved(solve_triangular(upper[:rest, :rest], y[:rest], check_finite=False))
        points[first : patch.moving] = self._sites[chosen]
        return points, self._rows[chosen], float(foreseen + y[rest:] @ y[rest:])

"""Rounding free points to rows of the data, while the other points move to make up for it.

A free point is one that is off the data, and a due point is one that the present sweep rounds.
A point's moment is its weight times its displacement, as in `BlockSubproblem`.

A sweep takes one block of nearby points at a time. A Gauss-Newton step puts the block's due points
on rows and adjusts the others. If the error rises far more than predicted, the step is tried again
with more damping, which shortens it.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.active_set import OFF_DATA, ActiveSet
from kdecore.methods.adaptive.gauss_newton import LONGEST_MOVE, BlockSubproblem, Trial, swept
from kdecore.methods.adaptive.row_tree import RowTree, nearest_rows, neighbour_distances, row_tree
from kdecore.methods.adaptive.simplex_qp import cholesky
from kdecore.methods.problem import MMDProblem

_SHARES = (0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
"""The share of the free points that each sweep rounds.

The hardest go first, while the most other points are still free to make up for them.
"""
_DAMPINGS = (1.0, 10.0, 1e2, 1e3, 1e4, 1e7)
"""The dampings that a block tries in turn, as multiples of the fit's squared error."""
_SMALL_SIZE = 100
"""Up to this size an attempt costs so little that each block starts from the least damping."""
_TOLERATED_EXCESS = 0.25
"""How far a block's squared error may exceed the prediction, in units of the block's fair share.

That share is the whole squared error times the fraction of the points that are in the block.
"""
_NEIGHBOURS = 12
"""How many rows are tried for each point."""
_WEIGHT_POWERS = {1: 0.5, 2: 0.5, 3: 1.0}
"""By dimension, the power of its weight in a point's difficulty. These did best in trials."""
_RANKING_NEIGHBOURS = 6
"""The distances to this many rows say how hard a point is to round."""
_NOT_DUE = -1.0
"""The rank of a point that this sweep does not round."""


class _Attempt(NamedTuple):
    """A block's trial, the rows of its rounded points, and the change that the model predicted."""

    trial: Trial
    rows: Indices
    predicted_change: float


class Rounder:
    """Rounds the points of any active set for this problem."""

    def __init__(self, problem: MMDProblem) -> None:
        self._tree = row_tree(problem)
        self._first_level = 0
        """The place in `_DAMPINGS` at which the next block starts."""

    def rounded(self, fit: ActiveSet) -> ActiveSet:
        """A copy of `fit` with every point on a row."""
        with progress_bar("rounding points", len(_SHARES), "sweep") as bar:
            for share in _SHARES:
                fit = self._sweep(fit, share)
                bar.update()
        return fit

    def _sweep(self, fit: ActiveSet, share: float) -> ActiveSet:
        """Round this share of the free points: the heavy ones that are far from any row."""
        (free,) = np.nonzero(fit.rows == OFF_DATA)
        distances = neighbour_distances(self._tree, fit.points[free], _RANKING_NEIGHBOURS)
        difficulties = fit.weights[free] ** _WEIGHT_POWERS[fit.dim] * distances
        easiest_first = free[np.argsort(difficulties)]
        due_count = math.ceil(share * len(free))
        due = easiest_first[len(free) - due_count :]
        ranks = np.full(fit.size, _NOT_DUE)
        ranks[due] = np.arange(due_count)
        round_block = partial(self._round_block, ranks=ranks, squared_distance=fit.squared_distance)
        return swept(fit, round_block, ranks).merged()

    def _round_block(self, block: BlockSubproblem, ranks: Array, squared_distance: float) -> None:
        """Put the block's due points on rows. They are the last of its moving points."""
        due_count = int(np.count_nonzero(ranks[block.members] != _NOT_DUE))
        tolerance = _TOLERATED_EXCESS * squared_distance * len(block.members) / block.fit.size
        first_level = 0 if block.fit.size <= _SMALL_SIZE else self._first_level
        attempts = []
        for level in range(first_level, len(_DAMPINGS)):
            attempt = self._attempt(block, due_count, _DAMPINGS[level] * squared_distance)
            attempts.append(attempt)
            # A far larger rise than predicted means that the step outran the linear model.
            excess = attempt.trial.change - max(attempt.predicted_change, 0)
            # The next block starts with less damping if this one's first attempt went as predicted.
            can_relax = excess <= 0 and len(attempts) == 1
            self._first_level = max(level - 1, 0) if can_relax else level
            if excess <= tolerance:
                break
        best = min(attempts, key=lambda attempt: attempt.trial.change)
        block.accept(best.trial)
        rounded_members = block.members[block.moving - due_count : block.moving]
        block.fit.rows[rounded_members] = best.rows

    def _attempt(self, block: BlockSubproblem, due_count: int, damping: float) -> _Attempt:
        """Try a Gauss-Newton step that puts the last `due_count` moving points on rows."""
        m, d = block.points.shape
        due = slice(block.moving - due_count, block.moving)
        # A step's unknowns are the changes of the m weights, then d moments for each moving point.
        first_due_unknown = m + due.start * d

        # With the Hessian U'U, the model's change for a step s is |Us - y|² - |y|².
        upper = cholesky(block.hessian(damping))
        y = blas.dtrsv(upper, block.descent, trans=1)
        unrounded_change = -y @ y
        # This call also subtracts the due points' part of Us from y. No other unknown can reduce
        # the last entries of y, so they are the residual that rounding causes.
        places = _nearest_plane(self._tree, upper.T, y, block.points[due], block.weights[due])
        rounding_loss = y[first_due_unknown:] @ y[first_due_unknown:]

        # The rounded moments are already taken out of y, so their part of the step is zero.
        y[first_due_unknown:] = 0
        points = block.moved(blas.dtrsv(upper, y)[:first_due_unknown])
        points[due] = self._tree.points[places]
        predicted_change = float(unrounded_change + rounding_loss)
        return _Attempt(block.trial(points), self._tree.rows[places], predicted_change)


@compiled
def _nearest_plane(tree: RowTree, lower: Array, y: Array, points: Array, weights: Array) -> Indices:
    """Choose a row for each of `points` by Babai's nearest-plane method. Return their tree places.

    The aim is a step s with a small |Us - y|², where `lower` is U'. The last entries of s are the
    moments of `points`. Back-substitution settles them from last to first: each point is rounded
    to its best row when its turn comes, and the entries still open absorb the rounding. The
    moments' part of Us is subtracted from `y`, in place.
    """
    count, d = points.shape
    places = np.empty(count, np.intp)
    for i in range(count - 1, -1, -1):
        first = len(y) - (count - i) * d
        own = slice(first, first + d)  # The point's own unknowns.
        places[i] = _best_row(tree, points[i], weights[i], lower[own, own].T, y[own])
        for axis in range(d):
            moment = weights[i] * (tree.points[places[i], axis] - points[i, axis])
            for unknown in range(first + axis + 1):
                y[unknown] -= lower[first + axis, unknown] * moment
    return places


@compiled
def _best_row(tree: RowTree, point: Array, weight: float, upper: Array, y: Array) -> int:
    """The place of a row that makes |weight × upper (row - point) - y| small.

    It is the best of the rows around the ideal position, where that norm is zero.
    """
    d = len(point)
    ideal_move = np.empty(d)
    ideal_position = np.empty(d)
    for a in range(d - 1, -1, -1):
        remainder = y[a] / weight
        for b in range(a + 1, d):
            remainder -= upper[a, b] * ideal_move[b]
        ideal_move[a] = remainder / upper[a, a]
        ideal_position[a] = point[a] + min(max(ideal_move[a], -LONGEST_MOVE), LONGEST_MOVE)

    neighbours, _ = nearest_rows(tree, ideal_position, _NEIGHBOURS)
    best = neighbours[0]
    least_loss = np.inf
    for place in neighbours:
        loss = 0.0
        for a in range(d):
            residual = -y[a]
            for b in range(a, d):
                residual += weight * upper[a, b] * (tree.points[place, b] - point[b])
            loss += residual * residual
        if loss < least_loss:
            best = place
            least_loss = loss
    return best

"""The Gauss-Newton model of the error, for one block of points at a time.

`active_set` defines blocks, halos and sweeps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.active_set import OFF_DATA, ActiveSet, reweighted
from kdecore.methods.adaptive.hessian import DIFFERENCE_STEP, gauss_newton_matrix
from kdecore.methods.adaptive.simplex_qp import better_weights

LONGEST_MOVE = 0.7
"""The limit on a move along one axis. Beyond it a kernel is far from linear in its position."""
_UNKNOWNS = 768
"""The most unknowns in one block."""
_UNKNOWNS_IF_ROUGH = 512
"""The most unknowns in a block of a large coreset in one or two dimensions, above `_ROUGH_ERROR`.

Smaller blocks cost less for each point, and at such errors they lose little.
"""
_ROUGH_ERROR = 5e-5
_WIDEST_TILT = 1000.0
"""Within this many bandwidths, the exponential tilt of `_shifted_fits` stays below e^10."""


class Trial(NamedTuple):
    """New positions for a block, the best weights there, and the change in squared error."""

    points: Array
    means: Array
    weights: Array
    change: float


class BlockSubproblem:
    """The error as a function of one block of `fit`, with the block's halo held still.

    The `members` that are off the data come first, and only these move. The unknowns of a step are
    the change of each weight, and then the moments: weight × displacement, for each axis of each
    moving point.
    """

    def __init__(self, fit: ActiveSet, members: Indices, halo: Indices) -> None:
        self.fit = fit
        self.members = members
        self.points = fit.points[members]
        self.weights = fit.weights[members]
        self.moving = int(np.count_nonzero(fit.rows[members] == OFF_DATA))
        self._is_whole = len(members) == fit.size
        self._halo_points = fit.points[halo]
        self._halo_weights = fit.weights[halo]
        self._gram = fit.problem.gram(self.points)

        # The first shift is zero. The others are for central differences along each axis.
        d = fit.dim
        shifts = DIFFERENCE_STEP * np.vstack([np.zeros(d), np.eye(d), -np.eye(d)])
        fitted = self._shifted_fits(shifts)
        witness = fit.means[members] + fit.multiplier - fitted[:, 0]
        # This is the loss of `trial`, w'Gw - 2w' × remainder, at the present points and weights.
        self._loss = -float(self.weights @ (2 * witness + self._gram @ self.weights))

        # Differences are taken of the witness itself, so that their error shrinks with it.
        probes = self.points[: self.moving, None] + shifts[1:]
        probe_means = fit.candidates.means_at(probes.reshape(-1, d)).reshape(-1, 2 * d)
        probe_witness = probe_means - fitted[: self.moving, 1:]
        gradients = (probe_witness[:, :d] - probe_witness[:, d:]) / (2 * DIFFERENCE_STEP)
        self.descent = np.append(witness, gradients)
        """The witness function at each point, followed by its gradient at each moving point."""

    def hessian(self, damping: float) -> Array:
        """The lower triangle of the Gauss-Newton matrix, plus `damping` × Σ w |displacement|²."""
        profile = self.fit.problem.profile
        assert profile is not None
        hessian = gauss_newton_matrix(profile, self._gram, self.points, self.moving)
        m, d = self.points.shape
        moments = np.arange(m, len(hessian))
        hessian[moments, moments] += damping / np.repeat(self.weights[: self.moving], d)
        if self._is_whole:
            hessian[:m, :m] += 1  # A penalty on changing Σw, which `trial` then holds exactly.
        return hessian

    def moved(self, step: Array) -> Array:
        """The positions after a step, which may hold the moments of only the first few points."""
        m, d = self.points.shape
        moments = step[m:].reshape(-1, d)
        count = len(moments)
        # A move is a moment divided by the new weight. Dividing by the old weight would leave an
        # error of the order of the weight's change times the move.
        old_weights = self.weights[:count]
        new_weights = np.maximum(old_weights + step[:count], old_weights / 2)
        points = self.points.copy()
        points[:count] += np.clip(moments / new_weights[:, None], -LONGEST_MOVE, LONGEST_MOVE)
        return points

    def trial(self, points: Array) -> Trial:
        """Solve for the block's weights at new positions, without changing `fit`."""
        means = self.fit.candidates.means_at(points)
        gram = self.fit.problem.gram(points)
        from_halo = self.fit.problem.gram_product(points, self._halo_points, self._halo_weights)
        remainder = means + self.fit.multiplier - from_halo
        weights = better_weights(gram, remainder, self.weights, whole=self._is_whole)
        loss = float(weights @ (gram @ weights - 2 * remainder))
        return Trial(points, means, weights, change=loss - self._loss)

    def accept(self, trial: Trial) -> None:
        """Write a trial into `fit`."""
        self.fit.points[self.members] = trial.points
        self.fit.means[self.members] = trial.means
        self.fit.weights[self.members] = trial.weights

    def _shifted_fits(self, shifts: Array) -> Array:
        """Gw at each point plus each shift, in an array of shape (points, shifts)."""
        problem = self.fit.problem
        assert problem.profile is not None
        m, d = self.points.shape
        sources = np.vstack([self.points, self._halo_points])
        weights = np.append(self.weights, self._halo_weights)
        offsets = sources - sources[0]
        if not problem.profile.is_gaussian or np.abs(offsets).max() > _WIDEST_TILT:
            probes = (self.points[:, None] + shifts).reshape(-1, d)
            return problem.gram_product(probes, sources, weights).reshape(m, -1)
        # A shifted Gaussian is the same Gaussian times an exponential tilt in each argument, so
        # one evaluation of the kernel serves all the shifts.
        # For the kernel exp(-|u|²/4), a shift s multiplies k(x, y) by exp((y - x)·s/2 - |s|²/4).
        tilts = np.exp(offsets @ shifts.T / 2)
        tilted_weights = weights[:, None] * tilts
        tilted_sums = self._gram @ tilted_weights[:m]
        tilted_sums += problem.gram_product(self.points, self._halo_points, tilted_weights[m:])
        shift_factors = np.exp(-np.square(shifts).sum(axis=1) / 4)
        return tilted_sums * shift_factors / tilts[:m]


def swept(fit: ActiveSet, improve: Callable[[BlockSubproblem], None], ranks: Array) -> ActiveSet:
    """A copy of `fit` after `improve` has been called on each block that has a moving point.

    Within a block, the moving points are in rising order of their `ranks`.
    """
    is_rough = fit.dim < 3 and fit.size >= _UNKNOWNS and fit.error >= _ROUGH_ERROR
    unknowns = _UNKNOWNS_IF_ROUGH if is_rough else _UNKNOWNS
    fit = fit.only(np.arange(fit.size))  # The blocks write into this copy.
    for members, halo in fit.blocks_of(unknowns // (1 + fit.dim)):
        is_fixed = fit.rows[members] != OFF_DATA
        if not is_fixed.all():
            moving_first = np.lexsort([ranks[members], is_fixed])
            improve(BlockSubproblem(fit, members[moving_first], halo))
    return reweighted(fit.only(fit.weights > 0))

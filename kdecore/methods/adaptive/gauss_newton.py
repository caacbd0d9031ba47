"""Sliding points through space, by damped Gauss-Newton steps on one block at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from kdecore._summation.profiles import Profile
from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive import exchange
from kdecore.methods.adaptive.active_set import OFF_DATA, ActiveSet, better, reweighted
from kdecore.methods.adaptive.candidates import FLOOR
from kdecore.methods.adaptive.simplex_qp import QuadraticProgram, better_weights

LONGEST_MOVE = 0.7
"""Along each axis. A kernel is far from linear in its position beyond this."""
_UNKNOWNS = 768
_STEP = 0.02
"""Of central differences. They are taken of the witness, so their error shrinks with it."""
_WIDEST_TILT = 1000.0
"""Over this many bandwidths, the tilt that stands for one step stays below e^10."""
_ATTEMPTS = 3
_LEAST_DAMPING, _MOST_DAMPING = 1e-3, 1e4
_PATIENCE = 12
_POINT_SWEEPS = 4096
"""Sliding takes this many sweeps divided by the size, but from 8 (11 in 3-d) to 60."""


class Trial(NamedTuple):
    """New positions for a block, the best weights there, and the change in squared error."""

    points: Array
    means: Array
    weights: Array
    change: float


class BlockSubproblem:
    """The error as a function of one block of `fit`, with its halo held still.

    The `members` that are off the data come first, and only these move. The unknowns of a step are
    the change of each weight, and then w × displacement for each axis of each moving point.
    """

    def __init__(self, fit: ActiveSet, members: Indices, halo: Indices) -> None:
        self.fit, self.members, self.whole = fit, members, len(members) == fit.size
        self.points, self.weights = fit.points[members], fit.weights[members]
        self.moving = int(np.count_nonzero(fit.rows[members] == OFF_DATA))
        self._halo = fit.points[halo], fit.weights[halo]
        self._gram = fit.problem.gram(self.points)
        remainder = self._remainder(self.points, fit.means[members])
        self._witness = remainder - self._gram @ self.weights
        self._loss = -float(self.weights @ (remainder + self._witness))

    @cached_property
    def descent(self) -> Array:
        """The witness function at each point, and its gradient at each moving one."""
        d = self.points.shape[1]
        shifts = _STEP * np.stack([np.eye(d), -np.eye(d)])
        probes = (self.points[: self.moving, None] + shifts[:, None]).reshape(-1, d)
        witness = self.fit.candidates.means_at(probes) - self._fitted(probes, shifts)
        ahead, behind = witness.reshape(2, -1)
        return np.append(self._witness, (ahead - behind) / (2 * _STEP))

    def hessian(self, damping: float) -> Array:
        """The Gauss-Newton matrix, with a penalty of `damping` × Σ w |displacement|²."""
        m, d = self.points.shape
        hessian = self._undamped.copy()
        moves = np.arange(m, len(hessian))
        hessian[moves, moves] += damping / np.repeat(self.weights[: self.moving], d)
        if self.whole:
            hessian[:m, :m] += 1  # A penalty on changing Σw, which `trial` then holds exactly.
        return hessian

    def moved(self, step: Array) -> Array:
        """The positions after the displacements that `step` gives to the first points."""
        moments = step[len(self.members) :].reshape(-1, self.points.shape[1])
        points, count = self.points.copy(), len(moments)
        points[:count] += np.clip(moments / self.weights[:count, None], -LONGEST_MOVE, LONGEST_MOVE)
        return points

    def trial(self, points: Array) -> Trial:
        means = self.fit.candidates.means_at(points)
        gram, remainder = self.fit.problem.gram(points), self._remainder(points, means)
        weights = better_weights(gram, remainder, self.weights, whole=self.whole)
        loss = float(weights @ (gram @ weights - 2 * remainder))
        return Trial(points, means, weights, loss - self._loss)

    def accept(self, trial: Trial) -> None:
        fit, members = self.fit, self.members
        fit.points[members], fit.means[members], fit.weights[members] = trial[:3]

    @cached_property
    def _undamped(self) -> Array:
        assert self.fit.problem.profile is not None
        return _gauss_newton(self.fit.problem.profile, self._gram, self.points, self.moving)

    def _fitted(self, probes: Array, shifts: Array) -> Array:
        """The sum over the block and its halo at the probes: each moving point plus each shift."""
        problem, moving = self.fit.problem, self.points[: self.moving]
        points, weights = (
            np.vstack([self.points, self._halo[0]]),
            np.append(self.weights, self._halo[1]),
        )
        assert problem.profile is not None
        if not problem.profile.is_gaussian or np.ptp(points, axis=0).max() > _WIDEST_TILT:
            return problem.gram_product(probes, points, weights)
        # A shifted Gaussian is a tilted one, so the kernels at the points serve all their probes.
        steps = shifts.reshape(-1, points.shape[1])
        tilts = np.exp((points - points[0]) @ steps.T / 2)
        sums = problem.gram_product(moving, points, weights[:, None] * tilts)
        sums *= np.exp(-(_STEP**2) / 4) / tilts[: self.moving]
        return sums.reshape(self.moving, 2, -1).transpose(1, 0, 2).ravel()

    def _remainder(self, points: Array, means: Array) -> Array:
        """What the halo leaves for the block to supply."""
        from_halo = self.fit.problem.gram_product(points, *self._halo)
        return means + self.fit.multiplier - from_halo


def slid(fit: ActiveSet, size: int) -> ActiveSet:
    """At most `size` points off the data, after sweeps of Levenberg-Marquardt steps."""
    best, errors, damping = fit, [fit.error], 2.0

    def step(block: BlockSubproblem) -> None:
        nonlocal damping
        for _ in range(_ATTEMPTS):
            program = QuadraticProgram(block.hessian(damping * unit), block.descent)
            trial = block.trial(block.moved(program.step()))
            if trial.change < 0:
                damping = max(damping / 2, _LEAST_DAMPING)
                block.accept(trial)
                return
            damping = min(damping * 4, _MOST_DAMPING)

    sweeps = int(np.clip(_POINT_SWEEPS // size, 11 if fit.points.shape[1] == 3 else 8, 60))
    with progress_bar("sliding points", sweeps, "sweep") as bar:
        for sweep in range(1, sweeps + 1):
            if sweep % 3 == 0:  # Sliding alone cannot carry a point to a far region.
                fit = exchange.exchanged(fit, size, 1 / 16)
            elif fit.size < size - size // 128:
                fit = exchange.with_peaks(fit, size - fit.size)
            fit = replace(fit, rows=np.full(fit.size, OFF_DATA))
            unit = fit.squared_distance
            fit = swept(fit, step, np.zeros(fit.size))
            best = better(best, fit)
            errors.append(best.error)
            bar.update()
            stalled = sweep >= _PATIENCE and best.error > 0.98 * errors[sweep - _PATIENCE]
            if stalled or best.error <= FLOOR:
                break
    return replace(best, rows=np.full(best.size, OFF_DATA))


def swept(fit: ActiveSet, improve: Callable[[BlockSubproblem], None], rank: Array) -> ActiveSet:
    """A copy of `fit` after `improve` has had each block, its free points in order of `rank`."""
    # Smaller blocks cost less for each point, and lose little while the error is large.
    unknowns = _UNKNOWNS if fit.size < _UNKNOWNS or fit.error < 1e-3 else 2 * _UNKNOWNS // 3
    arrays = {name: getattr(fit, name).copy() for name in ("rows", "points", "means", "weights")}
    fit = replace(fit, **arrays)
    for members, halo in fit.blocks_of(unknowns // (1 + fit.points.shape[1])):
        fixed = fit.rows[members] != OFF_DATA
        if not fixed.all():
            improve(BlockSubproblem(fit, members[np.lexsort([rank[members], fixed])], halo))
    return reweighted(fit.only(fit.weights > 0))


def _gauss_newton(profile: Profile, gram: Array, points: Array, moving: int) -> Array:
    """The inner products among the kernels and the first `moving` kernels' derivatives."""
    m, d = points.shape
    gaps = [column[:moving, None] - column for column in points.T]
    if profile.is_gaussian:
        common, factors = gram[:moving], [{1: -u / 2, 2: u * u / 4 - 0.5} for u in gaps]
    else:
        common, factors = np.ones((moving, m)), [_differences(profile, u) for u in gaps]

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


def _differences(profile: Profile, u: Array) -> dict[int, Array]:
    """Derivatives by order. The doubled second step keeps the whole matrix positive definite."""
    value = profile(u)
    slope = (profile(u + _STEP) - profile(u - _STEP)) / (2 * _STEP)
    bend = (profile(u + 2 * _STEP) - 2 * value + profile(u - 2 * _STEP)) / (2 * _STEP) ** 2
    return {0: value, 1: slope, 2: bend}

"""One pass of stepwise regression over the coreset, a block of neighbouring points at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from kdecore._utils import boxes
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.partition import partition
from kdecore.methods.adaptive.relative.problem import RelativeProblem
from kdecore.methods.adaptive.simplex_qp import better_weights, cholesky
from kdecore.methods.adaptive.spacing import spaced_best
from kdecore.methods.problem import profile_matrix

_BLOCK = 64
_CANDIDATES_PER_POINT = 14
_ROUNDS = 6
_APART = 3.0
"""Changes this far apart hardly interact, so they are made together."""
_MASS_WEIGHT = 3.0
"""Σw - 1 counts as one more residual, with this factor."""


class Fit(NamedTuple):
    """Chosen candidates and their weights. Costs and gains are changes in the sum of squares."""

    chosen: Indices
    weights: Array
    residuals: Array
    costs: Array
    """Of dropping each point."""
    gain: float = np.inf
    """Of adding the best candidate that was seen."""

    @property
    def size(self) -> int:
        return len(self.chosen)

    @property
    def squares(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def error(self) -> float:
        """The largest relative error at a probe, allowing for the scaling of the weights."""
        return float(np.abs(self.residuals).max() + abs(self.weights.sum() - 1))


class Moves(NamedTuple):
    """A point is added if it gains more than `price`, and dropped if it saves much less."""

    price: float
    most: float


def swept(
    problem: RelativeProblem,
    fit: Fit,
    rng: np.random.Generator,
    moves: Moves | None = None,
    emphasis: Array | None = None,
) -> Fit:
    """Refit each block with the others held still. `emphasis` weights the squared residuals."""
    points, residuals = problem.candidates[fit.chosen], fit.residuals.copy()
    factors = np.ones(len(residuals)) if emphasis is None else np.sqrt(emphasis)
    offered, owners = _offers(problem, fit.chosen, rng) if moves else (fit.chosen[:0],) * 2
    missing, size, parts, gain = 1 - fit.weights.sum(), fit.size, [], 0.0
    for members in partition(points, _BLOCK if moves else 3 * _BLOCK, rng):
        chosen, weights = fit.chosen[members], fit.weights[members]
        others = np.setdiff1d(offered[np.isin(owners, members)], fit.chosen)
        local = np.append(chosen, others)
        near = _probes_near(problem, local, max(1e-6, 0.03 * min(fit.error, 0.2)))
        columns = profile_matrix(problem.profile, problem.candidates[local], problem.probes[near])
        columns *= factors[near] / problem.scale[near]
        target = factors[near] * residuals[near] + weights @ columns[: len(chosen)]
        block = _Regression(columns, target, weights, missing + weights.sum())
        if moves:
            most = moves.most - size + len(chosen)
            block.improve(problem.candidates[local], moves._replace(most=most))
        residuals[near] = (target - block.weights @ columns[block.active]) / factors[near]
        missing += weights.sum() - block.weights.sum()
        size, gain = size + len(block.active) - len(chosen), max(gain, block.gains.max())
        parts.append((local[block.active], block.weights, block.costs))
    chosen, weights, costs = map(np.concatenate, zip(*parts, strict=True))
    return Fit(
        chosen, weights, problem.residuals(chosen, weights), costs, gain if moves else fit.gain
    )


def _offers(
    problem: RelativeProblem, chosen: Indices, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """A fresh sample of the candidates nearest to each point, and the number of that point."""
    owners = problem.owners(chosen)
    order = np.lexsort([rng.exponential(size=len(owners)) / problem.shares, owners])
    ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    kept = order[ranks < max(_CANDIDATES_PER_POINT, 512 // len(chosen))]
    return kept, owners[kept]


def _probes_near(problem: RelativeProblem, local: Indices, negligible: float) -> Indices:
    """The probes that these candidates can affect. No weight is much above the density there."""
    points, heights = problem.candidates[local], problem.heights[local]
    radius = problem.profile.cutoff_radius(negligible * problem.scale.min() / heights.max())
    around = boxes.widened(boxes.bounding_box(points), radius)
    near = np.flatnonzero(boxes.inside(problem.probes, around))
    cover = spaced_best(points, heights, len(points), 0.3 * min(problem.profile.radius, 4))
    effect = heights[cover] @ profile_matrix(problem.profile, points[cover], problem.probes[near])
    return near[effect >= negligible * problem.scale[near]]


class _Regression:
    """Non-negative least squares on the `active` rows of `columns`, which start as the first."""

    def __init__(self, columns: Array, target: Array, weights: Array, mass: float) -> None:
        self._columns, self.active, self.weights = columns, np.arange(len(weights)), weights
        self._means = columns @ target + _MASS_WEIGHT**2 * mass
        self._diagonal = np.einsum("ij,ij->i", columns, columns) + _MASS_WEIGHT**2
        self._gram = self._gram_rows(self.active)
        self._solve()

    def improve(self, points: Array, moves: Moves) -> None:
        """Add, drop and swap points by their exact gains."""
        for _ in range(_ROUNDS):
            if not any([self._add(points, moves), self._swap(points), self._drop(points, moves)]):
                break

    def _add(self, points: Array, moves: Moves) -> bool:
        (worthy,) = np.nonzero(self.gains > moves.price)
        if (count := int(min(len(worthy), moves.most - len(self.active)))) <= 0:
            return False
        new = worthy[spaced_best(points[worthy], self.gains[worthy], count, _APART)]
        self.active = np.append(self.active, new)
        self.weights = np.append(self.weights, np.zeros(len(new)))
        self._gram = np.vstack([self._gram, self._gram_rows(new)])
        self._solve()
        return True

    def _drop(self, points: Array, moves: Moves) -> bool:
        (cheap,) = np.nonzero(self.costs < moves.price / 2)
        if (count := min(len(cheap), len(self.active) - 1)) == 0:
            return False
        dropped = spaced_best(points[self.active[cheap]], -self.costs[cheap], count, _APART)
        every = np.arange(len(self.active))
        return self._tried(
            lambda some: self._keep(np.delete(every, some)), cheap[dropped], moves.price
        )

    def _swap(self, points: Array) -> bool:
        """Offer each point's place to the candidate that would do best there."""
        duals, pivots = self._duals, self._pivots[:, None]
        witness = self._witness + self.weights[:, None] / pivots * duals
        gains = witness * np.abs(witness) / (self._schur + duals**2 / pivots)
        gains[:, self.active] = 0
        best = gains.argmax(axis=1)
        net = gains[np.arange(len(best)), best] - self.costs
        (slots,) = np.nonzero(net > 0.01 * self.costs)
        if len(slots) == 0:
            return False
        slots = slots[spaced_best(points[best[slots]], net[slots], len(slots), _APART)]

        def swap(some: Indices) -> None:
            self.active, self._gram = self.active.copy(), self._gram.copy()
            self.active[some], self._gram[some] = best[some], self._gram_rows(best[some])

        return self._tried(swap, slots, 0.0)

    def _tried(self, change: Callable[[Indices], None], slots: Indices, price: float) -> bool:
        """Change all the slots, or else the first, or none, so that the priced loss does not rise.

        Among dense points, changes interact from afar.
        """
        before, loss = dict(vars(self)), self._loss
        for some in [slots, slots[:1]][: len(slots)]:
            change(some)
            self._solve()
            if self._loss <= loss + price * len(some):
                return True
            vars(self).update(before)
        return False

    def _solve(self) -> None:
        gram, means = self._gram[:, self.active], self._means[self.active]
        self.weights = better_weights(gram, means, self.weights, whole=False)
        if not self.weights.any():  # A block keeps one point, so that its candidates have an owner.
            self.weights[0] = 1e-200
        self._keep(np.flatnonzero(self.weights))
        factor = cholesky(self._gram[:, self.active]), False
        inverse = cho_solve(factor, np.eye(len(self.active)), check_finite=False)
        self._duals, self._pivots = inverse @ self._gram, np.diag(inverse)
        explained = np.einsum("ij,ij->j", self._gram, self._duals)
        self._schur = np.maximum(self._diagonal - explained, 1e-10 * self._diagonal)
        self._witness = self._means - self.weights @ self._gram
        self._loss = -self.weights @ (self._means + self._witness)[self.active]
        self._witness[self.active] = 0
        self.gains = np.maximum(self._witness, 0) ** 2 / self._schur
        self.costs = self.weights**2 / self._pivots

    def _keep(self, slots: Indices) -> None:
        self.active, self.weights = self.active[slots], self.weights[slots]
        self._gram = self._gram[slots]

    def _gram_rows(self, rows: Indices) -> Array:
        return self._columns[rows] @ self._columns.T + _MASS_WEIGHT**2

"""One pass of stepwise regression over the coreset, a block of neighbouring points at a time."""

from typing import NamedTuple

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, Indices
from kdecore.methods.adaptive.partition import partition
from kdecore.methods.adaptive.relative.problem import RelativeProblem
from kdecore.methods.adaptive.relative.regression import Moves, Regression
from kdecore.methods.adaptive.spacing import spaced_best
from kdecore.methods.problem import profile_matrix

_BLOCK_WITH_MOVES = 64
"""The most points in a block, in a sweep that may add, swap and drop points."""
_BLOCK_WITHOUT_MOVES = 192
"""The most points in a block, in a sweep that changes only the weights."""
_OFFERS_PER_POINT = 14
"""An offer is a candidate that one sweep considers."""
_FEWEST_OFFERS = 512


class Fit(NamedTuple):
    """Chosen candidates, their weights, and the relative residual at each probe."""

    chosen: Indices
    weights: Array
    residuals: Array
    costs: Array
    """The rise in the sum of squares if each point were dropped."""
    gain: float = np.inf
    """The fall in the sum of squares if the best candidate that was seen were added."""

    @property
    def size(self) -> int:
        return len(self.chosen)

    @property
    def squares(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def error(self) -> float:
        """The largest relative error at a probe, plus what scaling the weights to 1 may add."""
        return float(np.abs(self.residuals).max() + abs(self.weights.sum() - 1))


class _Offers(NamedTuple):
    """Candidates for one sweep, and for each the place in `Fit.chosen` of its nearest point."""

    candidates: Indices
    nearest: Indices


def swept(
    problem: RelativeProblem,
    fit: Fit,
    rng: np.random.Generator,
    moves: Moves | None = None,
    emphasis: Array | None = None,
) -> Fit:
    """Refit each block with the others held still.

    Without `moves`, only the weights change. `emphasis` weights the squared residuals.
    """
    residuals = fit.residuals.copy()
    root_emphasis = np.ones(len(residuals)) if emphasis is None else np.sqrt(emphasis)
    if moves is None:
        offers = _Offers(np.empty(0, np.intp), np.empty(0, np.intp))
        block_size = _BLOCK_WITHOUT_MOVES
    else:
        offers = _sampled_offers(problem, fit.chosen, rng)
        block_size = _BLOCK_WITH_MOVES
    # An effect on a residual is negligible if it is small beside the present error: 3% of it,
    # but from 1e-6 to 0.006.
    negligible = max(1e-6, 0.03 * min(fit.error, 0.2))

    missing_mass = 1 - fit.weights.sum()
    size = fit.size
    best_gain = 0.0
    new_chosen = []
    new_weights = []
    new_costs = []
    for members in partition(problem.candidates[fit.chosen], block_size, rng):
        offered = offers.candidates[np.isin(offers.nearest, members)]
        candidates = np.append(fit.chosen[members], np.setdiff1d(offered, fit.chosen))
        points = problem.candidates[candidates]
        probes = _probes_near(problem, candidates, negligible)
        features = profile_matrix(problem.profile, points, problem.probes[probes])
        features *= root_emphasis[probes] / problem.scale[probes]

        # The target is what the other blocks leave unexplained.
        weights = fit.weights[members]
        target = root_emphasis[probes] * residuals[probes] + weights @ features[: len(members)]
        block = Regression(features, target, weights, mass=missing_mass + weights.sum())
        if moves is not None:
            largest_block = moves.largest_size - size + len(members)
            block.improve(points, Moves(moves.price, largest_block))

        fitted = block.weights @ features[block.active]
        residuals[probes] = (target - fitted) / root_emphasis[probes]
        missing_mass += weights.sum() - block.weights.sum()
        size += len(block.active) - len(members)
        best_gain = max(best_gain, block.gains.max())
        new_chosen.append(candidates[block.active])
        new_weights.append(block.weights)
        new_costs.append(block.costs)

    chosen = np.concatenate(new_chosen)
    weights = np.concatenate(new_weights)
    gain = fit.gain if moves is None else best_gain
    return Fit(chosen, weights, problem.residuals(chosen, weights), np.concatenate(new_costs), gain)


def _sampled_offers(problem: RelativeProblem, chosen: Indices, rng: np.random.Generator) -> _Offers:
    """For each chosen point, a fresh sample of the candidates that are nearest to it."""
    nearest = problem.nearest_chosen(chosen)
    # The smallest of these keys are a sample without replacement, in proportion to the shares.
    keys = rng.exponential(size=len(nearest)) / problem.shares
    order = np.lexsort([keys, nearest])
    group_starts = np.searchsorted(nearest[order], nearest[order])
    rank_in_group = np.arange(len(order)) - group_starts
    per_point = max(_OFFERS_PER_POINT, _FEWEST_OFFERS // len(chosen))
    offered = order[rank_in_group < per_point]
    return _Offers(offered, nearest[offered])


def _probes_near(problem: RelativeProblem, candidates: Indices, negligible: float) -> Indices:
    """The probes whose residuals these candidates could change by more than `negligible`.

    A candidate's weight is taken to be the density at its place, which no weight much exceeds.
    """
    profile = problem.profile
    points = problem.candidates[candidates]
    heights = problem.heights[candidates]
    radius = profile.cutoff_radius(negligible * problem.scale.min() / heights.max())
    reach = boxes.widened(boxes.bounding_box(points), radius)
    probes = np.flatnonzero(boxes.inside(problem.probes, reach))

    # A few of the highest candidates, about a bandwidth apart, stand in for them all.
    apart = 0.3 * min(profile.radius, 4)
    highest = spaced_best(points, heights, len(points), apart)
    effects = heights[highest] @ profile_matrix(profile, points[highest], problem.probes[probes])
    return probes[effects >= negligible * problem.scale[probes]]

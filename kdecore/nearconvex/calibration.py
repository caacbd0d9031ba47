"""The "calibrated" method: a sample whose weights are raked to agree with the data at a pilot fit.

If the sample's gradient equals the data's at a point near the optimum, the sample's optimum is off
only by the error in its curvature times that small distance. Raking (Deville and Särndal 1992)
biases the weights, so there is no guarantee for other queries.

The pilot fit is made on a sample of 1,000 rows. The weight of each class, the gradient and the loss
are matched there. For `Logistic`, and for `Lz` with z ≥ 2, the Hessian is matched too if the sample
has four rows for each number to be matched.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.validation import Array, Indices, check_memory
from kdecore.coreset import Coreset
from kdecore.nearconvex.data import Data, class_members
from kdecore.nearconvex.importance_sampling import ImportanceSampler
from kdecore.nearconvex.losses.base import linear_model
from kdecore.nearconvex.matrices import as_shares, dense, gram, inverse_root, nonzero, power_sums
from kdecore.nearconvex.protocol import Loss, as_solvable
from kdecore.nearconvex.solvers import LinearModel, solve_normal

PILOT_SIZE = 1000
PILOT_ROWS_PER_COLUMN = 20
"""For wide data, the pilot sample grows beyond `PILOT_SIZE` to this many rows for each column."""

ROWS_PER_MOMENT = 4
"""A sample must have this many rows for each sum that it matches, or raking is unstable."""

_ESSENTIAL_GROUPS = 2
"""The first two groups of moments are the class weights and the gradient."""

_MAX_NEWTON_STEPS = 30
_MAX_LOG_CHANGE = 4
"""The most that one step of raking changes the logarithm of a weight."""

_SHORTEST_STEP = 1e-3
"""Raking gives up if it must cut a Newton step to this fraction."""
_CONVERGED_SQUARED_ERROR = 1e-20
"""Raking succeeds when the squared error in the whitened means is below this."""


class Moments(NamedTuple):
    """Weighted sums over all the data, and the terms of those sums for any chosen rows."""

    totals: Array
    terms: Callable[[Indices], Array]


class Calibration(NamedTuple):
    """An importance sampler, and the sums that its samples match, the most important first."""

    sampler: ImportanceSampler
    moments: list[Moments]

    @property
    def least_size(self) -> int:
        """The fewest rows that can match the gradient. Fewer may fit worse than uniform draws."""
        essential = self.moments[:_ESSENTIAL_GROUPS]
        return ROWS_PER_MOMENT * sum(len(group.totals) for group in essential)

    def draw(self, size: int, rng: np.random.Generator) -> Coreset:
        """Draw a sample, and rake it to match as many groups of moments as it can."""
        sample = self.sampler.stratified(size, rng)
        rows_needed = ROWS_PER_MOMENT * np.cumsum([len(group.totals) for group in self.moments])
        most_groups = max(1, int(np.sum(rows_needed <= size)))
        for count in range(most_groups, 0, -1):
            groups = self.moments[:count]
            terms = np.hstack([group.terms(sample.indices) for group in groups])
            totals = np.hstack([group.totals for group in groups])
            weights = rake(terms, sample.weights, totals)
            if weights is not None:
                return Coreset(sample.indices, weights)
        return sample


def calibrate(
    data: Data, loss: Loss, base: ImportanceSampler, rng: np.random.Generator
) -> Calibration:
    """Make a pilot fit on a sample from `base`, and compute the data's moments at that fit."""
    solve = as_solvable(loss, "the 'calibrated' method").solve
    pilot_size = max(PILOT_SIZE, PILOT_ROWS_PER_COLUMN * data.X.shape[1])
    sample = base.stratified(pilot_size, rng)
    pilot = np.asarray(solve(*data.take(sample.indices, sample.weights)), dtype=np.float64)

    members: NDArray[Any] = class_members(data, loss)
    if members.size == 0:  # Without classes, the total weight is matched.
        members = np.ones((len(members), 1))
    class_weights = _column_sums(members, data.weights)

    model = linear_model(loss, data)
    if model is None or len(pilot) != model.design.shape[1]:
        return Calibration(base, [class_weights, _losses_around(pilot, data, loss)])
    sampler, moments = _match_derivatives(model, pilot, base)
    return Calibration(sampler, [class_weights, *moments])


def _match_derivatives(model: LinearModel, pilot: Array, base: ImportanceSampler) -> Calibration:
    """Sample rows by their influence on the pilot, and match the gradient, loss and Hessian."""
    design = model.design
    weights = model.weights
    predictions = design @ model.from_query(pilot)
    slopes, curvatures = model.derivatives(predictions)
    hessian = gram(design, weights * curvatures)
    upper_i, upper_j = np.triu_indices(len(hessian))

    # A row's influence is how far its gradient would move the optimum.
    whitener = inverse_root(hessian + np.diag(model.ridge))
    whitened_lengths = np.sqrt(power_sums(design, whitener))
    influence = weights * abs(slopes) * whitened_lengths
    # The draws go by a mixture of three scores, whose shares add up to 1.
    scores = as_shares(base.scores, total=0.5)
    scores += as_shares(influence, total=0.45)
    scores += as_shares(weights, total=0.05)

    def gradient_terms(rows: Indices) -> Array:
        return dense(design[rows]) * slopes[rows, None]

    def hessian_terms(rows: Indices) -> Array:
        chosen = dense(design[rows])
        return chosen[:, upper_i] * chosen[:, upper_j] * curvatures[rows, None]

    moments = [
        Moments(model.gradient(slopes), gradient_terms),
        _column_sums(model.terms(predictions)[:, None], weights),
    ]
    hessian_entries = hessian[upper_i, upper_j]
    if model.smooth and len(hessian_entries) <= PILOT_SIZE:
        moments.append(Moments(hessian_entries, hessian_terms))
    strata = _slope_strata(slopes, base.classes)
    return Calibration(ImportanceSampler(scores, weights, strata, base.classes), moments)


def rake(terms: Array, weights: Array, totals: Array) -> Array | None:
    """Return weights v = w exp(terms·λ) with v @ terms = totals, or None if none are found.

    Newton's method finds the λ that minimises the convex function Σ v - totals·λ. Sums that the
    rows cannot move, such as that of a column which is zero in all of them, are left as they are.
    """
    total_weight = weights.sum()
    shares = weights / total_weight
    whitener = inverse_root(gram(terms, shares))
    terms = terms @ whitener
    means = totals @ whitener / total_weight
    for _ in range(_MAX_NEWTON_STEPS):
        error = shares @ terms - means
        if error @ error < _CONVERGED_SQUARED_ERROR:
            return shares * total_weight
        step = solve_normal(gram(terms, shares), error)
        log_change = terms @ step
        if not log_change.any():
            return None
        length = min(1, _MAX_LOG_CHANGE / abs(log_change).max())
        while length > _SHORTEST_STEP:
            # expm1 keeps the change in the objective accurate right down to convergence.
            weight_change = shares @ np.expm1(-length * log_change)
            objective_change = weight_change + length * means @ step
            if objective_change > 0:
                length /= 2
            else:
                break
        if length <= _SHORTEST_STEP:
            return None
        shares = shares * np.exp(-length * log_change)
    return None


def _column_sums(columns: NDArray[Any], weights: Array) -> Moments:
    """Return the moments whose terms are the columns of an `(n, sums)` matrix."""
    return Moments(weights @ columns, lambda rows: columns[rows].astype(np.float64))


def _losses_around(pilot: Array, data: Data, loss: Loss) -> Moments:
    """Return the loss at the pilot and at a step each way on each axis, in place of a gradient."""
    largest_coefficient = nonzero(abs(pilot).max())
    step = 0.1 * largest_coefficient
    steps = step * np.eye(len(pilot))
    queries = np.vstack([pilot, pilot + steps, pilot - steps])
    size_in_bytes = 8 * len(data.weights) * len(queries)
    check_memory(size_in_bytes, "calibrating", "use method='matched'")
    return _column_sums(loss.terms(*data, queries), data.weights)


def _slope_strata(slopes: Array, is_positive: NDArray[Any] | None) -> NDArray[np.int16]:
    """Return the slopes rescaled to 16-bit integers, which NumPy sorts in linear time."""
    scale = np.iinfo(np.int16).max / nonzero(abs(slopes).max())
    key = (slopes * scale).astype(np.int16)
    if is_positive is None:
        return key
    # The positive class has negative slopes. Those that round to zero must still sort with it.
    return np.where(is_positive, np.minimum(key, -1), key)

"""The "calibrated" method: a sample whose weights are raked to agree with the data at a pilot fit.

If the sample's gradient equals the data's at a point near the optimum, the sample's optimum is off
only by the error in its curvature times that small distance. Raking (Deville and Särndal 1992)
biases the weights, so there is no guarantee for other queries.

The pilot is fitted to 1,000 rows. The class weights, the gradient and the loss are matched, and for
`Logistic` and z ≥ 2 the Hessian too, given four rows for each number matched.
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
from kdecore.nearconvex.matrices import dense, gram, inverse_root, power_sums
from kdecore.nearconvex.protocol import Loss, as_solvable
from kdecore.nearconvex.solvers import LinearModel, solve_normal

PILOT_SIZE = 1000
PILOT_ROWS_PER_COLUMN = 20

ROWS_PER_MOMENT = 4
"""A sample must have this many rows for each sum that it matches, or raking is unstable."""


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
        """Fewer rows cannot match the gradient, without which they may fit worse than uniform."""
        return ROWS_PER_MOMENT * sum(len(group.totals) for group in self.moments[:2])

    def draw(self, size: int, rng: np.random.Generator) -> Coreset:
        """Match as many groups of sums as the size allows and positive weights can."""
        sample = self.sampler.stratified(size, rng)
        counts = np.cumsum([len(group.totals) for group in self.moments])
        for groups in range(max(1, (counts * ROWS_PER_MOMENT <= size).sum()), 0, -1):
            terms = np.hstack([group.terms(sample.indices) for group in self.moments[:groups]])
            totals = np.hstack([group.totals for group in self.moments[:groups]])
            if (weights := rake(terms, sample.weights, totals)) is not None:
                return Coreset(sample.indices, weights)
        return sample


def calibrate(
    data: Data, loss: Loss, base: ImportanceSampler, rng: np.random.Generator
) -> Calibration:
    """Fit a pilot to a sample from `base`, and take the data's sums there."""
    solve = as_solvable(loss, "the 'calibrated' method").solve
    sample = base.stratified(max(PILOT_SIZE, PILOT_ROWS_PER_COLUMN * data.X.shape[1]), rng)
    pilot = np.asarray(solve(*data.take(sample.indices, sample.weights)), dtype=np.float64)
    members = class_members(data, loss)
    class_weights = _column_sums(
        members if members.size else np.ones((len(members), 1)), data.weights
    )
    if (model := linear_model(loss, data)) is None or len(pilot) != model.design.shape[1]:
        return Calibration(base, [class_weights, _losses_around(pilot, data, loss)])
    sampler, moments = _match_derivatives(model, pilot, base)
    return Calibration(sampler, [class_weights, *moments])


def _match_derivatives(model: LinearModel, pilot: Array, base: ImportanceSampler) -> Calibration:
    """Sample by influence on the pilot, and match the gradient, the loss and a smooth Hessian."""
    design, weights = model.design, model.weights
    predictions = design @ model.from_query(pilot)
    slopes, curvatures = model.derivatives(predictions)
    hessian = gram(design, weights * curvatures)
    # How far each row's gradient would move the optimum.
    root = inverse_root(hessian + np.diag(model.ridge))
    influence = weights * abs(slopes) * np.sqrt(power_sums(design, root))
    parts = ((0.5, base.scores), (0.45, influence), (0.05, weights))
    scores = np.asarray(sum(share * part / (part.sum() or 1) for share, part in parts))
    upper = np.triu_indices(len(hessian))

    def hessian_terms(rows: Indices) -> Array:
        chosen = dense(design[rows])
        return chosen[:, upper[0]] * chosen[:, upper[1]] * curvatures[rows, None]

    moments = [
        Moments(model.gradient(slopes), lambda rows: dense(design[rows]) * slopes[rows, None])
    ]
    moments.append(_column_sums(model.terms(predictions)[:, None], weights))
    if model.smooth and len(upper[0]) <= PILOT_SIZE:
        moments.append(Moments(hessian[upper], hessian_terms))
    strata = _slope_strata(slopes, base.classes)
    return Calibration(ImportanceSampler(scores, weights, strata, base.classes), moments)


def rake(terms: Array, weights: Array, totals: Array) -> Array | None:
    """Weights v = w exp(terms·λ) with v @ terms = totals, or None if no moderate λ gives them.

    λ minimises the convex function Σ v - totals·λ. Sums that the rows cannot move, such as that of
    a column which is zero in all of them, are left as they are.
    """
    mass = weights.sum()
    shares = weights / mass
    root = inverse_root(gram(terms, shares))
    terms, totals = terms @ root, totals @ root / mass
    for _ in range(30):
        miss = shares @ terms - totals
        if miss @ miss < 1e-20:
            return shares * mass
        step = solve_normal(gram(terms, shares), miss)
        change = terms @ step
        length = min(1, 4 / abs(change).max()) if change.any() else 0
        # expm1 keeps the objective's change accurate right down to convergence.
        while length > 1e-3 and shares @ np.expm1(-length * change) + length * totals @ step > 0:
            length /= 2
        if length <= 1e-3:
            break
        shares = shares * np.exp(-length * change)
    return None


def _column_sums(columns: NDArray[Any], weights: Array) -> Moments:
    return Moments(weights @ columns, lambda rows: columns[rows].astype(np.float64))


def _losses_around(pilot: Array, data: Data, loss: Loss) -> Moments:
    """Where a row has no one slope: the loss at the pilot, and a step each way on each axis."""
    steps = 0.1 * (abs(pilot).max() or 1) * np.eye(len(pilot))
    queries = np.vstack([pilot, pilot + steps, pilot - steps])
    check_memory(8 * len(data.weights) * len(queries), "calibrating", "use method='matched'")
    return _column_sums(loss.terms(*data, queries), data.weights)


def _slope_strata(slopes: Array, classes: NDArray[Any] | None) -> NDArray[np.int16]:
    """A coarse key in the slopes' order, which NumPy sorts in linear time."""
    key = (slopes * (32767 / (abs(slopes).max() or 1))).astype(np.int16)
    # A slope's sign tells the class, except where it rounds to zero.
    return key if classes is None else np.where(classes, np.minimum(key, -1), key)

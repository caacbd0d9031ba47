"""The "calibrated" method: a sample whose weights are tilted to agree with the data at a pilot fit.

If the sample's gradient equals the data's at a point near the optimum, the sample's optimum is off
only by the error in its curvature times that small distance. The tilt biases the weights, so there
is no guarantee for other queries. The tilt is the raking of Deville and Särndal (1992).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices, check_memory
from kdecore.coreset import Coreset
from kdecore.nearconvex.data import Data
from kdecore.nearconvex.lottery import Lottery
from kdecore.nearconvex.matrices import dense, gram, inverse_root, power_sums
from kdecore.nearconvex.protocol import Loss, capability
from kdecore.nearconvex.solvers import LinearModel, solve_normal

PILOT_SIZE = 1000
PILOT_ROWS_PER_COLUMN = 20

ROWS_PER_MOMENT = 4
"""A sample must have this many rows for each sum that it matches, or the tilt is too wild."""


class Moments(NamedTuple):
    """Weighted sums over all the data, and the terms of those sums for any chosen rows."""

    totals: Array
    terms: Callable[[Indices], Array]


class Calibration:
    """A pilot fit's sampling scores and its sums to match, the most important sums first."""

    def __init__(self, data: Data, loss: Loss, base: Lottery, rng: np.random.Generator) -> None:
        solve = capability(loss, "solve", "the 'calibrated' method")
        size = max(PILOT_SIZE, PILOT_ROWS_PER_COLUMN * data.X.shape[1])
        sample = base.stratified(size, rng)
        pilot = np.asarray(solve(*data.take(sample.indices, sample.weights)), dtype=np.float64)
        classes = data.y if getattr(loss, "classifies", False) else np.zeros(len(data.weights))
        self._moments = [_column_sums(classes[:, None] == np.unique(classes), data.weights)]
        model = loss._linear_model(*data) if hasattr(loss, "_linear_model") else None
        if model is None:
            self.lottery = base
            self._moments.append(_losses_around(pilot, data, loss))
        else:
            self._match_derivatives(model, pilot, data.weights, base)

    def _match_derivatives(
        self, model: LinearModel, pilot: Array, weights: Array, base: Lottery
    ) -> None:
        design = model.design
        predictions = design @ model.from_query(pilot)
        slopes, curvatures = model.derivatives(predictions)
        hessian = gram(design, weights * curvatures)
        # How far each row's gradient would move the optimum.
        root = inverse_root(hessian + np.diag(model.ridge))
        influence = weights * abs(slopes) * np.sqrt(power_sums(design, root))
        parts = ((0.5, base.scores), (0.45, influence), (0.05, weights))
        scores = sum(share * part / (part.sum() or 1) for share, part in parts)
        self.lottery = Lottery(np.asarray(scores), weights, _sixteen_bit(slopes))

        upper = np.triu_indices(len(hessian))

        def gradient_terms(rows: Indices) -> Array:
            return dense(design[rows]) * slopes[rows, None]

        def hessian_terms(rows: Indices) -> Array:
            chosen = dense(design[rows])
            return chosen[:, upper[0]] * chosen[:, upper[1]] * curvatures[rows, None]

        self._moments.append(Moments((weights * slopes) @ design, gradient_terms))
        self._moments.append(_column_sums(model.terms(predictions)[:, None], weights))
        if model.smooth and len(upper[0]) <= PILOT_SIZE:
            self._moments.append(Moments(hessian[upper], hessian_terms))

    def draw(self, size: int, rng: np.random.Generator) -> Coreset:
        """Match as many groups of sums as the size allows and positive weights can."""
        sample = self.lottery.stratified(size, rng)
        counts = np.cumsum([len(group.totals) for group in self._moments])
        for groups in range(max(1, (counts * ROWS_PER_MOMENT <= size).sum()), 0, -1):
            terms = np.hstack([group.terms(sample.indices) for group in self._moments[:groups]])
            totals = np.hstack([group.totals for group in self._moments[:groups]])
            if (weights := tilt(terms, sample.weights, totals)) is not None:
                return Coreset(sample.indices, weights)
        return sample


def tilt(terms: Array, weights: Array, totals: Array) -> Array | None:
    """Weights v = w exp(terms·λ) with v @ terms = totals, or None if no moderate tilt has them.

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


def _column_sums(columns: Array, weights: Array) -> Moments:
    return Moments(weights @ columns, lambda rows: columns[rows].astype(np.float64))


def _losses_around(pilot: Array, data: Data, loss: Loss) -> Moments:
    """For a loss without derivatives: its values at the pilot and a step each way on each axis."""
    steps = 0.1 * (abs(pilot).max() or 1) * np.eye(len(pilot))
    queries = np.vstack([pilot, pilot + steps, pilot - steps])
    check_memory(8 * len(data.weights) * len(queries), "calibrating", "use method='sensitivity'")
    return _column_sums(loss.terms(*data, queries), data.weights)


def _sixteen_bit(values: Array) -> Array:
    """A coarse key with the same order, which NumPy sorts in linear time."""
    return (values * (32767 / (abs(values).max() or 1))).astype(np.int16)

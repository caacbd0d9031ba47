"""A loss's gradient at a fit by finite differences, and the raking of a sample to match it.

A sample that has the data's gradient at the data's fit has that same fit. If the gradients are
matched at a point near the fit, the sample's fit is off only by the error in its curvature times
that small distance.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from kdecore._utils.validation import Array
from kdecore.nearconvex.balancing.weights import raking_factors
from kdecore.nearconvex.data import Data, class_codes, with_class_totals
from kdecore.nearconvex.losses.base import is_linear_model, is_smooth
from kdecore.nearconvex.matching.laplace import fitted, laplace
from kdecore.nearconvex.matching.totals import check_totals, loss_totals, over_blocks, row_terms
from kdecore.nearconvex.matrices import nonzero
from kdecore.nearconvex.protocol import Loss

_SMOOTH_STEP = 0.1
"""The finite-difference step for a smooth loss, in standard errors of the fit."""

_KINKED_STEP = 1.0
"""The step for a loss that may have kinks. It is long enough to average over many of them."""

_GRADIENT_TOLERANCE = 0.02
"""The error in the gradient that raking tolerates, as a shift of the fit in standard errors."""

_SUM_TOLERANCE = 1e-6
"""The relative error that raking tolerates in the loss and in the weight of each class."""

_MAX_CORRECTIONS = 8
_SMALL_SQUARED_ERROR = 0.01
"""Corrections stop once the fit is thought to be within a tenth of a standard error."""


class Sums(NamedTuple):
    """The loss at each of a stencil's queries, and the weight of each class."""

    losses: Array
    masses: Array


class Stencil(NamedTuple):
    """The queries for central differences: a fit, and a step each way along each of some axes."""

    centre: Array
    axes: Array
    """One axis in each row, about a standard error of the fit long."""
    step: float
    """The length of a step, as a fraction of an axis."""
    dispersion: float
    """Twice the rise in the loss from the centre to the end of an axis."""

    @classmethod
    def around(cls, centre: Array, data: Data, loss: Loss, n: int) -> Self:
        """Make a stencil with the standard errors of a fit to `n` rows, which `data` samples.

        The result does not depend on the units of the loss or of the weights.
        """
        total_weight = float(data.weights.sum())

        def absolute_loss(rows: slice) -> Array:
            terms = row_terms(data.take(rows), loss, centre[None], total_weight)
            return data.weights[rows] @ abs(terms)

        by_block = np.hstack(over_blocks(absolute_loss, len(data.weights), loss, queries=1))
        check_totals(by_block)
        dispersion = nonzero(float(2 * by_block.sum() / n))
        axes = laplace(data, loss, centre, dispersion, rough=True).axes.T
        step = _SMOOTH_STEP if is_smooth(loss) else _KINKED_STEP
        return cls(centre, axes, step, dispersion)

    @property
    def queries(self) -> Array:
        """The centre, then a step forward along each axis, then a step back along each."""
        steps = self.step * self.axes
        return np.vstack([self.centre, self.centre + steps, self.centre - steps])

    def sketch(self, count: int, rng: np.random.Generator) -> Self:
        """Return a stencil whose axes are `count` random orthogonal combinations of these."""
        combinations, _ = np.linalg.qr(rng.normal(size=(len(self.axes), count)))
        return self._replace(axes=combinations.T @ self.axes)

    def gradients(self, terms: Array) -> Array:
        """Return the gradient along each axis, from terms or totals at the `queries`.

        It is divided by the dispersion, so it is also the Newton step in standard errors.
        """
        forward, backward = np.split(terms[..., 1:], 2, axis=-1)
        return (forward - backward) / (2 * self.step * self.dispersion)

    def curvatures(self, terms: Array) -> Array:
        """Return the size of each row's second differences, summed over the axes."""
        at_centre = terms[:, 0]
        # Σ (forward + backward - 2 centre) is the sum over all queries of (term - centre).
        query_count = terms.shape[1]
        return abs(terms.sum(axis=1) - query_count * at_centre)

    def raked(self, sample: Data, loss: Loss, sums: Sums, flexibility: Array) -> Data:
        """Reweight a sample to match the class weights, the loss and the gradient in `sums`."""
        total_weight = float(sums.masses.sum())
        queries = self.queries
        codes = class_codes(sample, loss)
        classes = np.arange(len(sums.masses))
        loss_scale = max(abs(sums.losses[0]), self.dispersion)

        def in_tolerances(losses: Array, masses: Array) -> Array:
            """Return the quantities to match, each in units of its tolerance."""
            class_shares = masses / sums.masses
            relative_loss = losses[..., :1] / loss_scale
            totals = np.hstack([class_shares, relative_loss]) / _SUM_TOLERANCE
            gradients = self.gradients(losses) / _GRADIENT_TOLERANCE
            return np.hstack([totals, gradients])

        def contributions_of(rows: slice) -> Array:
            terms = row_terms(sample.take(rows), loss, queries, total_weight)
            members = codes[rows, None] == classes
            return sample.weights[rows, None] * in_tolerances(terms, members)

        contributions = np.vstack(over_blocks(contributions_of, len(codes), loss))
        targets = in_tolerances(sums.losses, sums.masses)
        ridges = np.ones(len(targets))  # Each tolerance is 1 in these units.
        weights = sample.weights * raking_factors(contributions, targets, ridges, flexibility)
        return sample._replace(weights=with_class_totals(weights, codes, sums.masses))


def corrected(
    sample: Data, loss: Loss, n: int, flexibility: Array, sums_at: Callable[[Array], Sums]
) -> tuple[Data, Array]:
    """Rake a large sample until it has the fit of the `n` rows that it was drawn from.

    Return the raked sample and that fit. Each round acts as a Newton step, and calls `sums_at` once
    for the sums of all `n` rows at some queries.
    """
    raked = sample
    centre = fitted(sample, loss)
    previous_squared_step = np.inf
    for _ in range(_MAX_CORRECTIONS):
        stencil = Stencil.around(centre, raked, loss, n)
        sums = sums_at(stencil.queries)
        raked = stencil.raked(sample, loss, sums, flexibility)
        centre = fitted(raked, loss)
        loss_before, loss_after = loss_totals(raked, loss, np.array([stencil.centre, centre]))
        squared_step = 2 * (loss_before - loss_after) / stencil.dispersion  # In standard errors.
        # The step has the relative error of the sample's curvature, about √(axes/rows).
        squared_error = squared_step * len(stencil.axes) / len(sample.weights)
        if squared_error < _SMALL_SQUARED_ERROR:
            break
        if squared_step > previous_squared_step / 2:  # Kinks or local minima have ended progress.
            break
        previous_squared_step = squared_step
    has_kinks = is_linear_model(loss) and not is_smooth(loss)
    if has_kinks and sample.y is not None:
        # The sample's own fit sticks at one of its few kinks, and a smoothed Newton step does not.
        centre = stencil.centre - stencil.gradients(sums.losses) @ stencil.axes
    return raked, centre

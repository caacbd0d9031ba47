"""A loss's value and gradient at a fit, from its terms alone, and samples that keep them.

A sample with the data's gradient at the data's fit has that same fit. At a point nearby, it is off
only by the error in its curvature times that small distance.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from kdecore._utils.validation import Array
from kdecore.nearconvex.balancing.weights import raking_factors
from kdecore.nearconvex.data import Data, class_codes, with_class_totals
from kdecore.nearconvex.losses.base import LinearModelLoss, is_smooth
from kdecore.nearconvex.matching.laplace import fitted, laplace
from kdecore.nearconvex.matching.totals import check_totals, loss_totals, over_blocks, row_terms
from kdecore.nearconvex.protocol import Loss

_SMOOTH_STEP = 0.1
"""In standard errors. A kink is straddled by a whole one."""

_SLOPE_TOLERANCE = 0.02
"""The shift of the fit, in standard errors, that is worth a unit of the weights' entropy."""

_MASS_TOLERANCE = 1e-6
_MOST_CORRECTIONS = 8


class Sums(NamedTuple):
    """The loss at each of a stencil's queries, and the weight of each class."""

    losses: Array
    masses: Array


class Stencil(NamedTuple):
    """A fit, and a step each way along each of the axes, which are about a standard error long."""

    centre: Array
    axes: Array
    step: float
    dispersion: float
    """Twice the rise of the loss over one axis."""

    @classmethod
    def around(cls, centre: Array, data: Data, loss: Loss, n: int) -> Self:
        """For data that stand for `n` rows. It does not depend on the units of loss or weights."""
        total = float(data.weights.sum())

        def size(rows: slice) -> Array:
            return data.weights[rows] @ abs(row_terms(data.take(rows), loss, centre[None], total))

        sizes = check_totals(np.hstack(over_blocks(size, len(data.weights), loss, queries=1)))
        dispersion = float(2 * sizes.sum() / n) or 1.0
        axes = laplace(data, loss, centre, dispersion, rough=True).axes.T
        return cls(centre, axes, _SMOOTH_STEP if is_smooth(loss) else 1.0, dispersion)

    @property
    def queries(self) -> Array:
        steps = self.step * self.axes
        return np.vstack([self.centre, self.centre + steps, self.centre - steps])

    def sketch(self, count: int, rng: np.random.Generator) -> Self:
        """With a few random, orthogonal combinations of the axes in their place."""
        turn = np.linalg.qr(rng.normal(size=(len(self.axes), count)))[0]
        return self._replace(axes=turn.T @ self.axes)

    def slopes(self, terms: Array) -> Array:
        """From terms or totals at the queries: the shift of the fit that they cause, by axis."""
        above, below = np.split(terms[..., 1:], 2, axis=-1)
        return (above - below) / (2 * self.step * self.dispersion)

    def bends(self, terms: Array) -> Array:
        """Each row's curvature, summed over the axes, in arbitrary units."""
        return abs(terms.sum(axis=1) - terms.shape[1] * terms[:, 0])

    def raked(self, sample: Data, loss: Loss, sums: Sums, give: Array) -> Data:
        """The sample, reweighted to have these classes' weights, this loss and this gradient."""
        total = float(sums.masses.sum())
        queries = self.queries
        codes = class_codes(sample, loss)
        level = max(abs(sums.losses[0]), self.dispersion)

        def features(terms: Array, masses: Array) -> Array:
            parts = masses / sums.masses, terms[..., :1] / level
            slopes = self.slopes(terms) / _SLOPE_TOLERANCE
            return np.hstack([np.hstack(parts) / _MASS_TOLERANCE, slopes])

        def contributions(rows: slice) -> Array:
            terms = row_terms(sample.take(rows), loss, queries, total)
            members = codes[rows, None] == np.arange(len(sums.masses))
            return sample.weights[rows, None] * features(terms, members)

        parts = np.vstack(over_blocks(contributions, len(codes), loss))
        targets = features(*sums)
        weights = sample.weights * raking_factors(parts, targets, np.ones(len(targets)), give)
        return sample._replace(weights=with_class_totals(weights, codes, sums.masses))


def corrected(
    sample: Data, loss: Loss, n: int, give: Array, sums_at: Callable[[Array], Sums]
) -> tuple[Data, Array]:
    """A large sample of `n` rows, reweighted until its fit is theirs, and that fit.

    Each round is a Newton step, and takes the sums of all the rows at some queries.
    """
    raked = sample
    previous = np.inf
    centre = fitted(sample, loss)
    for _ in range(_MOST_CORRECTIONS):
        stencil = Stencil.around(centre, raked, loss, n)
        sums = sums_at(stencil.queries)
        raked = stencil.raked(sample, loss, sums, give)
        centre = fitted(raked, loss)
        before, after = loss_totals(raked, loss, np.array([stencil.centre, centre]))
        # The step errs as the curvature does, by about √(axes/rows) of its length.
        squared_length = 2 * (before - after) / stencil.dispersion
        if squared_length * len(stencil.axes) / len(sample.weights) < 0.01:
            break
        if squared_length > previous / 2:  # Kinks or local minima have ended the progress.
            break
        previous = squared_length
    if isinstance(loss, LinearModelLoss) and sample.y is not None and not is_smooth(loss):
        # The sample's own fit sticks at one of its few kinks, which a smoothed step does not.
        centre = stencil.centre - stencil.slopes(sums.losses) @ stencil.axes
    return raked, centre

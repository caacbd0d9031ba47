"""Reference samples: large samples that have the data's own fit, and stand in for the data.

To "anchor" a sample is to reweight it until its loss and gradient at the fit equal the data's.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.coreset import Coreset
from kdecore.nearconvex.balancing.stencil import Stencil, Sums, corrected
from kdecore.nearconvex.calibration import ROWS_PER_MOMENT
from kdecore.nearconvex.data import Data, class_codes, class_members, class_totals, has_classes
from kdecore.nearconvex.importance_sampling import ImportanceSampler, by_weight
from kdecore.nearconvex.losses.base import fit_of_part, has_bounds, is_smooth
from kdecore.nearconvex.matching.laplace import fitted
from kdecore.nearconvex.matching.totals import check_totals, loss_totals, over_blocks, row_terms
from kdecore.nearconvex.matrices import Matrix, as_shares, gram, inverse_root, power_sums
from kdecore.nearconvex.plans import sensitivity_sampler
from kdecore.nearconvex.protocol import Loss, can_solve, classifies, is_binary
from kdecore.nearconvex.sensitivity.margins import MAX_LEVERAGE_COLUMNS
from kdecore.nearconvex.solvers import NoFitError, centred_design

_PILOT_ROWS = 2**14
"""The size of the samples on which a loss is fitted, if it is too slow to fit on all the rows."""

_SKETCH_AXES = 8
"""The number of random directions along which the size of a row's gradient is estimated."""

_CHEAP_QUERY_LENGTH = 512
"""Up to this length a sample is anchored even if it has fewer rows than the query has entries."""

_MAX_QUERY_LENGTH = 2048
_MAX_GRADIENT_ENTRIES = 2**27
"""The most that the size of a sample times the length of a query may be."""


class _Mixture(NamedTuple):
    """The share of the draws that goes by each of three scores."""

    base: float
    gradient: float
    curvature: float


_SMOOTH_MIXTURE = _Mixture(base=0.55, gradient=0.25, curvature=0.2)
_KINKED_MIXTURE = _Mixture(base=0.55, gradient=0.1, curvature=0.35)


def can_anchor(data: Data, loss: Loss, size: int) -> bool:
    """Whether the loss can be fitted, and anchoring a sample of this size is worth the work."""
    worthwhile_length = max(size, _CHEAP_QUERY_LENGTH)
    affordable_length = min(_MAX_QUERY_LENGTH, _MAX_GRADIENT_ENTRIES // size)
    longest_query = min(worthwhile_length, affordable_length)
    return can_solve(loss) and _query_length(data, loss) <= longest_query


def can_keep_fit(data: Data, loss: Loss, size: int) -> bool:
    """Whether a coreset of this size has enough weights to match every entry of the gradient."""
    return can_anchor(data, loss, size) and size > _query_length(data, loss)


def _query_length(data: Data, loss: Loss) -> int:
    """Return the length of a linear model's query, which is a fair guess for any loss."""
    is_multiclass = classifies(loss) and not is_binary(loss)
    models = data.y.shape[1] if is_multiclass else 1
    return models * (data.X.shape[1] + 1)


def base_sampler(data: Data, loss: Loss) -> ImportanceSampler:
    """Return a sampler that needs no fit: by sensitivity, or by leverage if there are no bounds."""
    if has_bounds(loss) and has_classes(data, loss):
        return sensitivity_sampler(data, loss)
    members = class_members(data, loss)
    if data.X.shape[1] > MAX_LEVERAGE_COLUMNS:
        return by_weight(data.weights, members)
    design, _ = centred_design(data.X, data.weights)
    scores = _leverages(design, data.weights)
    if data.y is not None and not classifies(loss):
        # In a model of counts, the few rows with counts in a rare column decide its coefficient.
        scores += _leverages(design, data.weights * abs(data.y))
    return by_weight(data.weights, members, scores)


def _leverages(design: Matrix, weights: Array) -> Array:
    whitener = inverse_root(gram(design, weights))
    return weights * power_sums(design, whitener)


class Anchor:
    """The data's fit, and what is needed to draw samples that have the same fit."""

    stencil: Stencil
    """The fit, and the queries around it from which a gradient is found."""
    sums: Sums
    """The sums over all the rows at the stencil."""
    sampler: ImportanceSampler
    """Favours the rows that have a large gradient or curvature at the fit."""

    def __init__(
        self,
        data: Data,
        loss: Loss,
        base: ImportanceSampler,
        rng: np.random.Generator,
        centre: Array | None = None,
    ) -> None:
        """Fit the data, unless a `centre` is given to use in place of the fit."""
        self._data = data
        self._loss = loss
        self._base = base
        self._masses = class_totals(class_codes(data, loss), data.weights)
        if centre is not None:
            self._anchor_at(centre)
        elif is_smooth(loss) and data.y is not None:
            self._anchor_at_smooth_minimum(fitted(data, loss), rng)
        elif len(data.weights) <= 2 * _PILOT_ROWS:
            self._anchor_at(fitted(data, loss))
        else:
            # Solving a loss with kinks takes dozens of passes or more, so samples are fitted.
            self._anchor_at(self._pilot_fit(rng))
            # The pilot had few rows at the kinks that decide the fit, and this sample has many.
            finer = self.sample(_PILOT_ROWS, rng)
            self._anchor_at(fitted(data.rows_in(finer), loss))

    def sample(self, size: int, rng: np.random.Generator) -> Coreset:
        """Draw a sample, and rake it to the data's loss and gradient if it has enough rows."""
        core = self.sampler.stratified(size, rng)
        if size < ROWS_PER_MOMENT * len(self.sums.losses):
            return core
        flexibility = self.sampler.flexibility(core.indices, size)
        raked = self.stencil.raked(self._data.rows_in(core), self._loss, self.sums, flexibility)
        return Coreset(core.indices, raked.weights)

    def _pilot_fit(self, rng: np.random.Generator) -> Array:
        """Fit a sample, and correct that fit by Newton steps on all the rows."""

        def sums_at(queries: Array) -> Sums:
            return Sums(loss_totals(self._data, self._loss, queries), self._masses)

        pilot = self._base.stratified(_PILOT_ROWS, rng)
        flexibility = self._base.flexibility(pilot.indices, _PILOT_ROWS)
        n = len(self._data.weights)
        _, fit = corrected(self._data.rows_in(pilot), self._loss, n, flexibility, sums_at)
        return fit

    def _anchor_at(self, centre: Array) -> None:
        """Set the stencil, the sums and the sampler for any centre."""
        self.stencil = Stencil.around(centre, self._data, self._loss, len(self._data.weights))
        losses, self.sampler = self._measure(self.stencil, _KINKED_MIXTURE)
        self.sums = Sums(losses, self._masses)

    def _anchor_at_smooth_minimum(self, fit: Array, rng: np.random.Generator) -> None:
        """Set what `_anchor_at` sets, with fewer queries, since the gradient is known to be 0."""
        self.stencil = Stencil.around(fit, self._data, self._loss, len(self._data.weights))
        sketch = self.stencil.sketch(_SKETCH_AXES, rng)
        losses, self.sampler = self._measure(sketch, _SMOOTH_MIXTURE)
        # The gradient is found by differences, so equal losses at all the queries make it zero.
        loss_at_fit = losses[0]
        self.sums = Sums(np.full(len(self.stencil.queries), loss_at_fit), self._masses)

    def _measure(self, stencil: Stencil, mixture: _Mixture) -> tuple[Array, ImportanceSampler]:
        """Return the loss at the stencil's queries, and a sampler with this mixture of scores."""
        weights = self._data.weights
        n = len(weights)
        total_weight = float(weights.sum())
        queries = stencil.queries
        gradient_norms = np.empty(n)
        curvatures = np.empty(n)

        def measure(rows: slice) -> Array:
            terms = row_terms(self._data.take(rows), self._loss, queries, total_weight)
            gradient_norms[rows] = np.linalg.norm(stencil.gradients(terms), axis=1)
            curvatures[rows] = stencil.curvatures(terms)
            return weights[rows] @ terms

        losses = np.sum(over_blocks(measure, n, self._loss, len(queries)), axis=0)
        check_totals(losses)
        scores = as_shares(self._base.scores, total=mixture.base)
        scores += as_shares(weights * gradient_norms, total=mixture.gradient)
        scores += as_shares(weights * curvatures, total=mixture.curvature)
        return losses, self._base.of_rows(np.arange(n), weights, scores)


def anchored_sample(data: Data, loss: Loss, size: int, rng: np.random.Generator) -> Coreset:
    """Draw a large sample of one chunk of a stream, anchored at that chunk's own fit.

    That fit is near the whole stream's. A chunk may have no fit, as when it lacks a class or its
    counts are all zero, and then the sample is a plain one.
    """
    base = base_sampler(data, loss)
    if has_classes(data, loss) and can_anchor(data, loss, size):
        with suppress(NoFitError):
            anchor = Anchor(data, loss, base, rng, centre=fit_of_part(loss, data))
            return anchor.sample(size, rng)
    return base.stratified(size, rng)

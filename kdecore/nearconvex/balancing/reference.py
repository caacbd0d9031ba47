"""Large samples with the data's own fit, which stand in for the data at every other query."""

from contextlib import suppress

import numpy as np

from kdecore._utils.validation import Array
from kdecore.coreset import Coreset
from kdecore.nearconvex.balancing.stencil import Stencil, Sums, corrected
from kdecore.nearconvex.balancing.weights import give_of
from kdecore.nearconvex.calibration import ROWS_PER_MOMENT
from kdecore.nearconvex.data import Data, class_codes, class_members, class_totals, has_classes
from kdecore.nearconvex.importance_sampling import ImportanceSampler, by_weight
from kdecore.nearconvex.losses.base import BuiltInLoss, has_bounds, is_smooth
from kdecore.nearconvex.matching.laplace import fitted
from kdecore.nearconvex.matching.totals import check_totals, loss_totals, over_blocks, row_terms
from kdecore.nearconvex.matrices import gram, inverse_root, power_sums
from kdecore.nearconvex.plans import sensitivity_sampler
from kdecore.nearconvex.protocol import Loss, can_solve, classifies, is_binary
from kdecore.nearconvex.sensitivity.margins import MAX_LEVERAGE_COLUMNS
from kdecore.nearconvex.solvers import NoFitError, centred_design

_PILOT_ROWS = 2**14
_SKETCH_AXES = 8
_CHEAP_LENGTH, _MAX_LENGTH = 512, 2048
_MAX_CELLS = 2**27

_SHARES, _SHARES_WITH_KINKS = (0.55, 0.25, 0.2), (0.55, 0.1, 0.35)
"""Of the draws: by sensitivity, by the size of a row's gradient, and by that of its curvature."""


def can_anchor(data: Data, loss: Loss, size: int) -> bool:
    """Whether there is a fit, and keeping it in a sample of this size is worth the work."""
    longest = min(max(size, _CHEAP_LENGTH), _MAX_LENGTH, _MAX_CELLS // size)
    return can_solve(loss) and _query_length(data, loss) <= longest


def can_keep_fit(data: Data, loss: Loss, size: int) -> bool:
    """Whether a coreset of this size can have a gradient of our choosing."""
    return can_anchor(data, loss, size) and size > _query_length(data, loss)


def _query_length(data: Data, loss: Loss) -> int:
    """That of a linear model, which is a fair guess for any loss."""
    predictions = data.y.shape[1] if classifies(loss) and not is_binary(loss) else 1
    return predictions * (data.X.shape[1] + 1)


def base_sampler(data: Data, loss: Loss) -> ImportanceSampler:
    """Draws by sensitivity or, where that has no bounds, by leverage. It needs no fit."""
    if has_bounds(loss) and has_classes(data, loss):
        return sensitivity_sampler(data, loss)
    members = class_members(data, loss)
    if data.X.shape[1] > MAX_LEVERAGE_COLUMNS:
        return by_weight(data.weights, members)
    design = centred_design(data.X, data.weights)[0]
    masses = [data.weights]
    if data.y is not None and not classifies(loss):
        masses.append(data.weights * abs(data.y))  # A rare column's few counts decide its slope.
    leverages = (mass * power_sums(design, inverse_root(gram(design, mass))) for mass in masses)
    return by_weight(data.weights, members, np.sum(list(leverages), axis=0))


class Anchor:
    """The data's fit, their exact sums around it, and draws that favour the rows that decide it."""

    def __init__(
        self,
        data: Data,
        loss: Loss,
        base: ImportanceSampler,
        rng: np.random.Generator,
        centre: Array | None = None,
    ) -> None:
        """Any `centre` stands in for the fit."""
        self._data = data
        self._loss = loss
        self._base = base
        self._masses = class_totals(class_codes(data, loss), data.weights)
        if centre is not None:
            self._settle(centre)
        elif is_smooth(loss) and data.y is not None:
            self._settle_at_minimum(fitted(data, loss), rng)
        elif len(data.weights) <= 2 * _PILOT_ROWS:
            self._settle(fitted(data, loss))
        else:  # Such a solver takes dozens of passes, or thousands.
            self._settle(self._pilot_fit(rng))
            # The pilot had few rows at the kinks that decide the fit, and this sample has many.
            finer = self.sample(_PILOT_ROWS, rng)
            self._settle(fitted(data.take(finer.indices, np.array(finer.weights)), loss))

    def sample(self, size: int, rng: np.random.Generator) -> Coreset:
        """Rows with the data's loss and gradient at the fit, if that many can have them."""
        core = self.sampler.stratified(size, rng)
        if size < ROWS_PER_MOMENT * len(self.sums.losses):
            return core
        rows = self._data.take(core.indices, np.array(core.weights))
        give = give_of(self.sampler.due(core.indices, size))
        return Coreset(core.indices, self.stencil.raked(rows, self._loss, self.sums, give).weights)

    def _pilot_fit(self, rng: np.random.Generator) -> Array:
        def sums_at(queries: Array) -> Sums:
            return Sums(loss_totals(self._data, self._loss, queries), self._masses)

        pilot = self._base.stratified(_PILOT_ROWS, rng)
        sample = self._data.take(pilot.indices, np.array(pilot.weights))
        give = give_of(self._base.due(pilot.indices, _PILOT_ROWS))
        return corrected(sample, self._loss, len(self._data.weights), give, sums_at)[1]

    def _settle(self, centre: Array) -> None:
        self.stencil = Stencil.around(centre, self._data, self._loss, len(self._data.weights))
        totals, self.sampler = self._measure(self.stencil, _SHARES_WITH_KINKS)
        self.sums = Sums(totals, self._masses)

    def _settle_at_minimum(self, fit: Array, rng: np.random.Generator) -> None:
        """The gradient is zero, so the pass need only size the rows, along a few directions."""
        self.stencil = Stencil.around(fit, self._data, self._loss, len(self._data.weights))
        totals, self.sampler = self._measure(self.stencil.sketch(_SKETCH_AXES, rng), _SHARES)
        self.sums = Sums(np.full(len(self.stencil.queries), totals[0]), self._masses)

    def _measure(
        self, stencil: Stencil, shares: tuple[float, float, float]
    ) -> tuple[Array, ImportanceSampler]:
        """One pass: the loss at the stencil, and draws by each row's gradient and curvature."""
        weights = self._data.weights
        total = float(weights.sum())
        queries = stencil.queries
        slopes, bends = np.empty((2, len(weights)))

        def measure(rows: slice) -> Array:
            terms = row_terms(self._data.take(rows), self._loss, queries, total)
            slopes[rows] = np.linalg.norm(stencil.slopes(terms), axis=1)
            bends[rows] = stencil.bends(terms)
            return weights[rows] @ terms

        totals = np.sum(over_blocks(measure, len(weights), self._loss, len(queries)), axis=0)
        check_totals(totals)
        parts = zip(shares, (self._base.scores, weights * slopes, weights * bends), strict=True)
        scores = np.sum([share * part / (part.sum() or 1) for share, part in parts], axis=0)
        return totals, self._base.of_rows(np.arange(len(weights)), weights, scores)


def anchored_sample(data: Data, loss: Loss, size: int, rng: np.random.Generator) -> Coreset:
    """A large sample of part of a stream. It keeps that part's own fit, which is near the whole's.

    A part may have no fit, as when it lacks a class or its counts are all zero.
    """
    base = base_sampler(data, loss)
    if has_classes(data, loss) and can_anchor(data, loss, size):
        with suppress(NoFitError):
            centre = loss._fit_of_part(*data) if isinstance(loss, BuiltInLoss) else None
            return Anchor(data, loss, base, rng, centre).sample(size, rng)
    return base.stratified(size, rng)

"""Large samples with the data's own fit, which stand in for the data at every other query."""

from contextlib import suppress

import numpy as np

from kdecore._utils.validation import Array
from kdecore.coreset import Coreset
from kdecore.nearconvex.balancing.stencil import Stencil, Sums, corrected
from kdecore.nearconvex.balancing.weights import give_of
from kdecore.nearconvex.calibration import ROWS_PER_MOMENT
from kdecore.nearconvex.data import Data, class_codes, class_members, has_classes
from kdecore.nearconvex.importance_sampling import ImportanceSampler, by_weight
from kdecore.nearconvex.losses.base import has_bounds, is_smooth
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
    length = data.X.shape[1] + 1
    if classifies(loss) and not is_binary(loss):
        length *= data.y.shape[1]
    longest = min(max(size, _CHEAP_LENGTH), _MAX_LENGTH, _MAX_CELLS // size)
    return can_solve(loss) and length <= longest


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
        self, data: Data, loss: Loss, base: ImportanceSampler, rng: np.random.Generator
    ) -> None:
        self._data = data
        self._loss = loss
        n = len(data.weights)
        masses = np.bincount(class_codes(data, loss), data.weights)

        def sums_at(queries: Array) -> Sums:
            return Sums(loss_totals(data, loss, queries), masses)

        by_newton = is_smooth(loss) and data.y is not None
        if by_newton or n <= 2 * _PILOT_ROWS:
            centre = fitted(data, loss)
        else:  # Such a solver takes dozens of passes, or thousands.
            pilot = base.stratified(_PILOT_ROWS, rng)
            sample = data.take(pilot.indices, np.array(pilot.weights))
            give = give_of(base.due(pilot.indices, _PILOT_ROWS))
            _, centre = corrected(sample, loss, n, give, sums_at)
        self.stencil = Stencil.around(centre, data, loss, n)
        if by_newton:  # The gradient is zero, so the pass need only size the rows.
            totals, slopes, bends = self._measure(self.stencil.sketch(_SKETCH_AXES, rng))
            totals = np.full(len(self.stencil.queries), totals[0])
        else:
            totals, slopes, bends = self._measure(self.stencil)
        self.sums = Sums(check_totals(totals), masses)
        shares = _SHARES if by_newton else _SHARES_WITH_KINKS
        parts = zip(shares, (base.scores, slopes, bends), strict=True)
        scores = np.sum([share * part / (part.sum() or 1) for share, part in parts], axis=0)
        self.sampler = base.of_rows(np.arange(n), data.weights, scores)

    def sample(self, size: int, rng: np.random.Generator) -> Coreset:
        """Rows with the data's loss and gradient at the fit, if that many can have them."""
        core = self.sampler.stratified(size, rng)
        if size < ROWS_PER_MOMENT * len(self.sums.losses):
            return core
        rows = self._data.take(core.indices, np.array(core.weights))
        give = give_of(self.sampler.due(core.indices, size))
        return Coreset(core.indices, self.stencil.raked(rows, self._loss, self.sums, give).weights)

    def _measure(self, stencil: Stencil) -> tuple[Array, Array, Array]:
        """One pass: the loss at the stencil, and the size of each row's gradient and curvature."""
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
        return totals, weights * slopes, weights * bends


def anchored_sample(data: Data, loss: Loss, size: int, rng: np.random.Generator) -> Coreset:
    """A large sample of part of a stream. It keeps that part's own fit, which is near the whole's.

    A part may have no fit, as when it lacks a class or its counts are all zero.
    """
    base = base_sampler(data, loss)
    if has_classes(data, loss) and can_anchor(data, loss, size):
        with suppress(NoFitError):
            return Anchor(data, loss, base, rng).sample(size, rng)
    return base.stratified(size, rng)

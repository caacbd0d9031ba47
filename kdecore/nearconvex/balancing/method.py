"""Balanced samples of a reference sample, and the test that chooses among them.

Each stratum of an importance sample offers several draws, and the one that best cancels the others'
errors is kept. The weights are then raked. With rows to spare, the gradient at the fit is met all
but exactly. With few, that would spoil the far queries, so gentler emphases are tried in turn.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.coreset import Coreset
from kdecore.nearconvex.balancing.probes import Probes, far_queries
from kdecore.nearconvex.balancing.stencil import Stencil
from kdecore.nearconvex.balancing.weights import (
    balanced_choice,
    give_of,
    principal_directions,
    raking_factors,
    within_reach,
)
from kdecore.nearconvex.data import Data, class_codes, class_totals, with_class_totals
from kdecore.nearconvex.importance_sampling import ImportanceSampler
from kdecore.nearconvex.losses.base import has_bounds
from kdecore.nearconvex.matching.laplace import fitted
from kdecore.nearconvex.matching.totals import loss_totals, over_blocks, row_terms
from kdecore.nearconvex.matrices import gram
from kdecore.nearconvex.protocol import Loss
from kdecore.nearconvex.solvers import NoFitError

_POOL, _POOL_PER_ROW = 8192, 8
"""About the number of draws to choose among, over all the strata."""

_EMPHASES = 1000.0, 10.0, 2.0
"""Of the gradient, against one family of queries."""

_MASS_EMPHASIS = 300.0
_SPARE_FREEDOM = 0.6
"""The share of the remaining weights that is spent on the probes. More would overfit them."""

_RIVALS = 5
_HOPELESS, _SLACK = 0.25, 3.0
"""Without bounds, one row may be all the loss far out, and errors there are mostly luck."""

_GOOD_SHIFT = 0.3
"""In standard errors. A fit that is this near ends the search."""


class Verdict(NamedTuple):
    """The lesser is the better: first no worse than the rivals far out, and then the nearer fit."""

    far_excess: float
    squared_shift: float


class Balancer:
    """A reference sample and its sums at the probes, from which coresets are drawn."""

    def __init__(
        self, data: Data, loss: Loss, stencil: Stencil, n: int, count: int, rng: np.random.Generator
    ) -> None:
        """The rows stand for `n`, and each far family has `count` queries."""
        self._data = data
        self._loss = loss
        self._stencil = stencil
        self._total = float(data.weights.sum())
        self._codes = class_codes(data, loss)
        self._masses = class_totals(self._codes, data.weights)
        # Among the sums, the gradient follows the classes' weights and the loss at the fit.
        self._gradient = slice(len(self._masses) + 1, len(self._masses) + 1 + len(stencil.axes))
        self._probes = Probes.draw(stencil, n, count, rng)
        self._targets, self._scales = self._sums()
        tests = far_queries(stencil, n, count // 2, rng)
        self._tests = [self._finite(queries) for queries in tests]

    def draw(
        self,
        sampler: ImportanceSampler,
        rival: ImportanceSampler,
        size: int,
        rng: np.random.Generator,
    ) -> Coreset:
        """A balanced sample from `sampler`, unless a plain one from `rival` does better."""
        rivals = [rival.stratified(size, rng) for _ in range(_RIVALS)]
        errors = np.array([self._far_errors(core) for core in rivals])
        bars = np.maximum(np.median(errors, axis=0), 1e-12)
        if not has_bounds(self._loss):
            bars = np.where(bars > _HOPELESS, np.inf, _SLACK * bars)
        judged = []
        for core in self._balanced(sampler, size, rng):
            verdict = self._judge(core, bars)
            if verdict.far_excess == 0 and verdict.squared_shift < _GOOD_SHIFT**2:
                return core
            judged.append((verdict, core))
        best_rival = rivals[np.argmin((errors / bars).max(axis=1))]
        judged.append((self._judge(best_rival, bars), best_rival))
        return min(judged, key=lambda pair: pair[0])[1]

    def _balanced(
        self, sampler: ImportanceSampler, size: int, rng: np.random.Generator
    ) -> Iterator[Coreset]:
        """One for each emphasis."""
        draws = max(1, min(_POOL, _POOL_PER_ROW * len(self._codes)) // size)
        rows, weights = sampler.samples(size, draws, rng)
        rows = rows.T
        weights = weights.T
        contributions, targets = self._contributions(rows.ravel(), weights.ravel())
        give = give_of(sampler.due(rows, size))
        moments = gram(contributions, give.ravel() / draws)
        factors = self._equalisers(moments, give.ravel() @ contributions / draws, len(rows))
        strata = np.arange(len(rows))
        for emphasis in _EMPHASES:
            scales = factors.copy()
            scales[self._gradient] *= emphasis
            exact = self._gradient.stop if emphasis == _EMPHASES[0] else self._gradient.start
            exact = min(exact, len(rows) - 1)
            freedom = exact + _SPARE_FREEDOM * (len(rows) - exact)
            basis, ridges = principal_directions(moments * np.outer(scales, scales), freedom)
            basis = basis * scales[:, None]
            options = (contributions @ basis).reshape(len(rows), draws, -1)
            goals = within_reach(targets @ basis, options)
            chosen = strata, balanced_choice(rows, options, goals, rng)
            raked = weights[chosen] * raking_factors(options[chosen], goals, ridges, give[chosen])
            codes = self._codes[rows[chosen]]
            yield Coreset(rows[chosen], with_class_totals(raked, codes, self._masses))

    def _equalisers(self, moments: Array, means: Array, strata: int) -> Array:
        """Factors that give each family of sums a total variance of 1 under plain sampling.

        A query that a few rows dominate would otherwise take all the effort.
        """
        variances = np.maximum(moments.diagonal() - means**2 / strata, 0)
        leading = self._gradient.start
        factors = [np.full(leading, _MASS_EMPHASIS * np.sqrt(strata))]
        ends = np.cumsum([len(self._stencil.axes), *self._probes.family_sizes])
        for family in np.split(variances[leading:], ends[:-1]):
            varying = family > 1e-24
            capped = np.minimum(family, 9 * np.median(family[varying]) if varying.any() else 0)
            shares = capped / (capped.sum() or 1)
            factors.append(np.sqrt(np.divide(shares, family, out=0 * family, where=varying)))
        return np.concatenate(factors)

    def _terms(self, rows: slice | Indices) -> Array:
        """What is summed: the class, the term at the fit, the gradient there, and the probes."""
        data = self._data.take(rows)
        members = self._codes[rows, None] == np.arange(len(self._masses))
        near = row_terms(data, self._loss, self._stencil.queries, self._total)
        probed = self._probes.terms(data, self._loss, self._total)
        return np.hstack([members, near[:, :1], self._stencil.slopes(near), probed])

    def _sums(self) -> tuple[Array, Array]:
        """The sums over all the rows, and the sizes to which their errors are relative."""

        def sums(rows: slice) -> Array:
            terms = self._terms(rows)
            with np.errstate(all="ignore"):
                return np.array([weights[rows] @ terms, weights[rows] @ abs(terms)])

        weights = self._data.weights
        with np.errstate(all="ignore"):
            targets, sizes = np.sum(over_blocks(sums, len(weights), self._loss), axis=0)
        sizes[self._gradient] = 1  # They are in standard errors.
        return targets, sizes

    def _contributions(self, rows: Indices, weights: Array) -> tuple[Array, Array]:
        """Each draw's part of each sum, and the targets. A sum that is not finite becomes zero."""
        usable = (self._scales > 1e-290) & (self._scales < np.inf)
        scales = np.where(usable, self._scales, 1)
        parts = np.empty((len(rows), len(scales)))

        def fill(block: slice) -> Array:
            terms = np.where(usable, self._terms(rows[block]), 0)
            return np.multiply(terms / scales, weights[block, None], out=parts[block])

        over_blocks(fill, len(rows), self._loss)
        return parts, np.where(usable, self._targets, 0) / scales

    def _finite(self, queries: Array) -> tuple[Array, Array]:
        """The queries at which the loss is finite and not zero, and the loss there."""
        with np.errstate(all="ignore"):
            totals = loss_totals(self._data, self._loss, queries)
        usable = np.isfinite(totals) & (totals != 0)
        return queries[usable], totals[usable]

    def _far_errors(self, core: Coreset) -> Array:
        """The relative error in each family of queries that had no part in the balancing.

        It is a norm of order 4, which heeds the worst queries but is steadier than their maximum.
        """
        rows = self._data.take(core.indices, np.array(core.weights))
        errors = np.zeros(len(self._tests))
        for family, (queries, totals) in enumerate(self._tests):
            if len(queries):
                with np.errstate(over="ignore"):
                    relative = loss_totals(rows, self._loss, queries) / totals - 1
                    errors[family] = np.mean(relative**4) ** (1 / 4)
        return np.minimum(errors, 1e100)

    def _judge(self, core: Coreset, bars: Array) -> Verdict:
        far_excess = max(float((self._far_errors(core) / bars).max()) - 1, 0.0)
        try:
            fit = fitted(self._data.take(core.indices, np.array(core.weights)), self._loss)
        except NoFitError:
            return Verdict(far_excess, np.inf)
        with np.errstate(all="ignore"):
            ours, least = loss_totals(self._data, self._loss, np.array([fit, self._stencil.centre]))
        rise = np.nan_to_num(ours - least, nan=np.inf, posinf=np.inf)
        return Verdict(far_excess, float(2 * rise / self._stencil.dispersion))

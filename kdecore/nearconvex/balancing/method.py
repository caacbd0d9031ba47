"""Drawing a balanced coreset from a reference sample, and testing it against plain samples.

Each stratum of an importance sample offers several draws, and the one that best cancels the other
strata's errors is kept. The weights are then raked: rescaled until the sums meet their targets.

The first attempt matches the gradient at the fit almost exactly. In a small coreset that can
distort the loss at queries far from the fit, so later attempts put less emphasis on the gradient.

The "probes" are the random queries at which the loss is matched, and a "family" is a group of
queries that were drawn in one way. A "plain" sample is an importance sample that is not balanced.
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
    principal_directions,
    raking_factors,
    within_reach,
)
from kdecore.nearconvex.data import Data, class_codes, class_totals, with_class_totals
from kdecore.nearconvex.importance_sampling import ImportanceSampler
from kdecore.nearconvex.losses.base import has_bounds
from kdecore.nearconvex.matching.laplace import fitted
from kdecore.nearconvex.matching.totals import loss_totals, over_blocks, row_terms
from kdecore.nearconvex.matrices import as_shares
from kdecore.nearconvex.protocol import Loss
from kdecore.nearconvex.solvers import NoFitError

_MAX_POOL = 8192
"""The number of draws to choose among, over all the strata, unless there are more strata."""

_MAX_POOL_PER_ROW = 8
"""The pool also has at most this many draws for each row of the reference sample."""

_GRADIENT_EMPHASES = (1000.0, 10.0, 2.0)
"""For each attempt, how much an error in the gradient counts relative to one family of probes."""

_TOTALS_EMPHASIS = 300.0
"""How much an error in a "total" counts: in the weight of a class, or in the loss at the fit."""

_PROBE_FREEDOM = 0.6
"""The share of the spare degrees of freedom that goes to the probes. More would overfit them."""

_VARIANCE_CAP = 9
"""No sum counts as having over this many times the median variance in its family."""

_BASELINES = 5
"""The number of plain samples, whose median errors far from the fit are the limits to meet."""

_UNBOUNDED_SLACK = 3.0
"""For a loss with no sensitivity bounds, the limits on far errors are eased by this factor.

Far from the fit, one row may then be nearly all the loss, so a sample's error is mostly luck.
"""

_UNBOUNDED_USELESS_ERROR = 0.25
"""Without bounds, a family of queries has no limit if the plain samples err by more than this."""

_GOOD_SHIFT = 0.3
"""The search ends at a coreset whose fit is within this many standard errors of the data's."""
_LEAST_LIMIT = 1e-12
"""Errors are divided by their limits, so a limit must not be zero."""
_LEAST_SCALE = 1e-290
"""Dividing by a smaller scale could overflow."""
_LARGEST_ERROR = 1e100
"""Far errors are capped, so that they are finite and can be divided by each other."""
_NEGLIGIBLE_VARIANCE = 1e-24
"""A sum with a smaller variance counts as constant."""


class _Score(NamedTuple):
    """How bad a coreset is. Scores compare as tuples, so `far_excess` matters most."""

    far_excess: float
    """The largest fraction by which a far error exceeds its limit, or 0 if none does."""
    squared_shift: float
    """The squared distance from the coreset's fit to the data's, in standard errors."""


class _Pool(NamedTuple):
    """Several draws for each stratum, and their terms in the vector of sums.

    Many draws repeat a row, above all in small data, so terms are held once for each distinct row.
    """

    weights: Array
    """Each draw's weight, with shape `(strata, draws)`."""
    term_rows: Indices
    """Each draw's row of `terms`, with the same shape."""
    terms: Array
    """The terms of the distinct rows, with shape `(rows, sums)`."""

    def moments(self, factors: Array) -> tuple[Array, Array]:
        """Return Σ factor · c and Σ factor · c cᵀ, over the draws' contributions c."""
        term_rows = self.term_rows.ravel()
        first_weights = np.bincount(term_rows, np.ravel(factors * self.weights))
        second_weights = np.bincount(term_rows, np.ravel(factors * self.weights**2))
        # BLAS takes half the time for the product of a matrix with its own transpose.
        root = self.terms * np.sqrt(second_weights)[:, None]
        return first_weights @ self.terms, root.T @ root

    def contributions(self, basis: Array) -> Array:
        """Return each draw's weight times its terms in this basis: `(strata, draws, columns)`."""
        contributions = (self.terms @ basis)[self.term_rows]
        contributions *= self.weights[:, :, None]
        return contributions


class Balancer:
    """Draws coresets that match a reference sample in a vector of sums.

    In order, the vector holds the weight of each class, the loss at the fit, the gradient there,
    and the sums at the probes. The class weights and the loss at the fit are the "totals".
    """

    def __init__(
        self,
        data: Data,
        loss: Loss,
        stencil: Stencil,
        n: int,
        family_size: int,
        rng: np.random.Generator,
    ) -> None:
        """`data` is a sample drawn from `n` rows. Each far family gets `family_size` probes."""
        self._data = data
        self._loss = loss
        self._stencil = stencil
        self._total = float(data.weights.sum())
        self._codes = class_codes(data, loss)
        self._masses = class_totals(self._codes, data.weights)
        self._gradient = slice(self._totals_count, self._totals_count + len(stencil.axes))
        self._probes = Probes.draw(stencil, n, family_size, rng)
        self._targets, self._scales = self._sums()
        test_families = far_queries(stencil, n, family_size // 2, rng)
        self._tests = [self._with_usable_losses(queries) for queries in test_families]

    @property
    def _totals_count(self) -> int:
        """The number of totals: one for each class, and one for the loss at the fit."""
        return len(self._masses) + 1

    def draw(
        self,
        sampler: ImportanceSampler,
        baseline: ImportanceSampler,
        size: int,
        rng: np.random.Generator,
    ) -> Coreset:
        """Return a balanced sample from `sampler`, or a plain one from `baseline` if better."""
        plain_samples = [baseline.stratified(size, rng) for _ in range(_BASELINES)]
        plain_errors = np.array([self._far_errors(core) for core in plain_samples])
        limits = np.maximum(np.median(plain_errors, axis=0), _LEAST_LIMIT)
        if not has_bounds(self._loss):
            is_useless = limits > _UNBOUNDED_USELESS_ERROR
            limits = np.where(is_useless, np.inf, _UNBOUNDED_SLACK * limits)

        candidates = []
        scores = []
        for core in self._balanced_samples(sampler, size, rng):
            score = self._score(core, limits)
            if score.far_excess == 0 and score.squared_shift < _GOOD_SHIFT**2:
                return core
            candidates.append(core)
            scores.append(score)

        worst_ratios = (plain_errors / limits).max(axis=1)
        best_plain = plain_samples[worst_ratios.argmin()]
        candidates.append(best_plain)
        scores.append(self._score(best_plain, limits))
        return candidates[scores.index(min(scores))]

    def _balanced_samples(
        self, sampler: ImportanceSampler, size: int, rng: np.random.Generator
    ) -> Iterator[Coreset]:
        """Yield a balanced sample for each emphasis on the gradient, all from one pool of draws."""
        pool_size = min(_MAX_POOL, _MAX_POOL_PER_ROW * len(self._data.weights))
        draws = max(1, pool_size // size)
        rows, weights = sampler.samples(size, draws, rng)
        rows = rows.T  # Now (strata, draws).
        weights = weights.T
        strata = len(rows)
        distinct_rows, term_rows = np.unique(rows, return_inverse=True)
        terms, targets = self._relative_terms(distinct_rows)
        pool = _Pool(weights, term_rows.reshape(rows.shape), terms)
        flexibility = sampler.flexibility(rows, size)
        # The moments of one sample's sums, which leave out the rows that are kept for certain.
        means, second_moments = pool.moments(flexibility / draws)
        variances = np.maximum(second_moments.diagonal() - means**2 / strata, 0)
        base_scales = self._equalising_scales(variances, strata)

        for attempt, emphasis in enumerate(_GRADIENT_EMPHASES):
            scales = base_scales.copy()
            scales[self._gradient] *= emphasis
            freedom = self._degrees_of_freedom(strata, gradient_is_exact=attempt == 0)
            basis, ridges = principal_directions(second_moments * np.outer(scales, scales), freedom)
            basis = basis * scales[:, None]
            options = pool.contributions(basis)
            goals = within_reach(targets @ basis, options)

            chosen_draws = balanced_choice(rows, options, goals, rng)
            chosen = (np.arange(strata), chosen_draws)  # Indexes one draw in each stratum.
            factors = raking_factors(options[chosen], goals, ridges, flexibility[chosen])
            raked = weights[chosen] * factors
            codes = self._codes[rows[chosen]]
            yield Coreset(rows[chosen], with_class_totals(raked, codes, self._masses))

    def _degrees_of_freedom(self, strata: int, gradient_is_exact: bool) -> float:
        """Return how many combinations of the sums to match with one weight for each stratum."""
        exact_sums = self._totals_count
        if gradient_is_exact:
            exact_sums += len(self._stencil.axes)
        exact_sums = min(exact_sums, strata - 1)
        return exact_sums + _PROBE_FREEDOM * (strata - exact_sums)

    def _equalising_scales(self, variances: Array, strata: int) -> Array:
        """Return factors for the sums that make the gradient and each probe family count alike."""
        # A total's relative error under plain sampling is about 1/√strata.
        scales = [np.full(self._totals_count, _TOTALS_EMPHASIS * np.sqrt(strata))]
        start = self._totals_count
        for size in [len(self._stencil.axes), *self._probes.family_sizes]:
            scales.append(_unit_variance_scales(variances[start : start + size]))
            start += size
        return np.concatenate(scales)

    def _terms(self, rows: slice | Indices) -> Array:
        """Return these rows' terms in the vector of sums, with shape `(rows, sums)`."""
        data = self._data.take(rows)
        members = self._codes[rows, None] == np.arange(len(self._masses))
        at_stencil = row_terms(data, self._loss, self._stencil.queries, self._total)
        at_fit = at_stencil[:, :1]
        at_probes = self._probes.terms(data, self._loss, self._total)
        return np.hstack([members, at_fit, self._stencil.gradients(at_stencil), at_probes])

    def _sums(self) -> tuple[Array, Array]:
        """Return the sums over all the rows, and the scale for each one's relative error."""
        weights = self._data.weights

        def signed_and_absolute_sums(rows: slice) -> Array:
            terms = self._terms(rows)
            with np.errstate(all="ignore"):
                return np.array([weights[rows] @ terms, weights[rows] @ abs(terms)])

        with np.errstate(all="ignore"):
            by_block = over_blocks(signed_and_absolute_sums, len(weights), self._loss)
            sums, scales = np.sum(by_block, axis=0)
        scales[self._gradient] = 1  # The gradient is in standard errors already.
        return sums, scales

    def _relative_terms(self, rows: Indices) -> tuple[Array, Array]:
        """Return these rows' terms in each sum, and the targets, both divided by the scales.

        A sum whose scale is zero or not finite cannot be matched, and is set to zero in both.
        """
        usable = (self._scales > _LEAST_SCALE) & (self._scales < np.inf)
        scales = np.where(usable, self._scales, 1)
        relative_terms = np.empty((len(rows), len(scales)))

        def fill(block: slice) -> Array:
            terms = self._terms(rows[block])
            terms[:, ~usable] = 0
            return np.divide(terms, scales, out=relative_terms[block])

        over_blocks(fill, len(rows), self._loss)
        targets = np.where(usable, self._targets, 0) / scales
        return relative_terms, targets

    def _with_usable_losses(self, queries: Array) -> tuple[Array, Array]:
        """Return the queries at which the loss is finite and not zero, and the loss at each."""
        with np.errstate(all="ignore"):
            losses = loss_totals(self._data, self._loss, queries)
        usable = np.isfinite(losses) & (losses != 0)
        return queries[usable], losses[usable]

    def _far_errors(self, core: Coreset) -> Array:
        """Return the relative error in each family of test queries, which the balancing never saw.

        It is a norm of order 4, which heeds the worst queries but is steadier than their maximum.
        """
        rows = self._data.rows_in(core)
        errors = np.zeros(len(self._tests))
        for family, (queries, full_losses) in enumerate(self._tests):
            if len(queries):
                with np.errstate(over="ignore"):
                    relative = loss_totals(rows, self._loss, queries) / full_losses - 1
                    errors[family] = np.mean(relative**4) ** (1 / 4)
        return np.minimum(errors, _LARGEST_ERROR)

    def _score(self, core: Coreset, limits: Array) -> _Score:
        worst_ratio = float(np.max(self._far_errors(core) / limits))
        far_excess = max(worst_ratio - 1, 0.0)
        try:
            core_fit = fitted(self._data.rows_in(core), self._loss)
        except NoFitError:
            return _Score(far_excess, squared_shift=np.inf)
        data_fit = self._stencil.centre
        with np.errstate(all="ignore"):
            losses = loss_totals(self._data, self._loss, np.array([core_fit, data_fit]))
        at_core_fit, at_data_fit = losses
        rise = np.nan_to_num(at_core_fit - at_data_fit, nan=np.inf, posinf=np.inf)
        return _Score(far_excess, squared_shift=float(2 * rise / self._stencil.dispersion))


def _unit_variance_scales(variances: Array) -> Array:
    """Return factors for a family of sums that bring the total of their variances to 1.

    Each sum's share of that total is capped. Otherwise a sum that a few rows dominate would take
    all the effort.
    """
    scales = np.zeros(len(variances))
    varies = variances > _NEGLIGIBLE_VARIANCE
    if varies.any():
        cap = _VARIANCE_CAP * np.median(variances[varies])
        shares = as_shares(np.minimum(variances, cap))
        scales[varies] = np.sqrt(shares[varies] / variances[varies])
    return scales

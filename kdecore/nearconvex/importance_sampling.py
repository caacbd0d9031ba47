"""Importance sampling: rows drawn in proportion to a score, and weighted so sums are unbiased.

A classifier's rows are sorted by class, so a class that expects two draws or more covers a whole
stratum and cannot be missed. If a class expects fewer, its number is rounded to one or two, and
each class is sampled by itself. Sums are still unbiased, but the rounding can raise their variance.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdecore._migrations import importance_sampler_state
from kdecore._utils.validation import Array, Indices, Mask
from kdecore.coreset import Coreset
from kdecore.nearconvex.data import codes_of
from kdecore.nearconvex.matrices import as_shares

_CERTAIN_DRAWS = 1.001
"""A row that expects more draws than this is kept for certain. The excess allows for rounding."""


class ImportanceSampler:
    """Draws rows by inverting their cumulative scores.

    The rows are put in the order of `strata`, a sort key, if that is given. For a classifier,
    `classes` holds the index of each row's class, and `strata` must keep each class together.
    """

    _top: float
    """The largest score."""
    _ends: Array
    """The cumulative scores, in the order `_order`. The last is the total score."""

    def __init__(
        self,
        scores: Array,
        weights: Array,
        strata: NDArray[Any] | None = None,
        classes: NDArray[Any] | None = None,
    ) -> None:
        self.scores = scores if scores.any() else weights
        self.classes = classes
        self._weights = weights
        self._top = self.scores.max()
        if strata is None:
            self._order = np.arange(len(weights))
        else:
            self._order = strata.argsort(kind="stable")
        self._ends = np.cumsum(self.scores[self._order])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(importance_sampler_state(state))

    def of_rows(self, rows: Indices, weights: Array, scores: Array) -> "ImportanceSampler":
        """Return a sampler of some of the rows, in the same order, with new weights and scores."""
        ranks = np.empty(len(self._order), np.intp)
        ranks[self._order] = np.arange(len(ranks))
        classes = None if self.classes is None else self.classes[rows]
        return ImportanceSampler(scores, weights, ranks[rows], classes)

    def flexibility(self, rows: Indices, size: int) -> Array:
        """Return how freely raking may change each row's weight, in a sample of this size.

        It is 1 for an ordinary row. It is near 0 for a row that expects many draws. Such a row has
        its exact weight already, and is so large that it would absorb every correction.
        """
        expected_draws = size * self.scores[rows] / self._ends[-1]
        return 1 / np.maximum(expected_draws, 1) ** 2

    def independent(self, size: int, rng: np.random.Generator) -> Coreset:
        """Make independent draws with replacement, as in the paper's Algorithm 1."""
        rows, weights = self._rows_at(rng.random(size), self._ends)
        return Coreset(rows, weights)

    def stratified(self, size: int, rng: np.random.Generator) -> Coreset:
        """Make one draw from each of `size` strata of equal total score.

        A row whose score exceeds a stratum's is kept for certain, with its own weight. No sum has a
        larger variance than under independent draws, unless a class needs draws of its own.
        """
        rows, weights = self.samples(size, 1, rng)
        return Coreset(rows[0], weights[0])

    def samples(self, size: int, count: int, rng: np.random.Generator) -> tuple[Indices, Array]:
        """Return the rows and weights of `count` stratified samples, each `(count, strata)`."""
        class_draws = self._class_shares * size
        can_sample_by_class = 1 < len(class_draws) <= size
        # A class that expects two draws covers a whole stratum. A rarer one could be missed.
        if can_sample_by_class and class_draws.min() < 2:
            return self._by_class(_apportion(class_draws, size), count, rng)
        certain, cumulative = self._split_off_certain(size)
        has_other_rows = cumulative[-1] > 0
        strata = size - len(certain) if has_other_rows else 0
        quantiles = np.arange(strata) + rng.random((count, strata))
        quantiles /= max(strata, 1)
        rows, weights = self._rows_at(quantiles, cumulative)
        certain = np.tile(certain, (count, 1))
        return np.hstack([certain, rows]), np.hstack([self._weights[certain], weights])

    def _split_off_certain(self, size: int) -> tuple[Indices, Array]:
        """Return the rows that are kept for certain, and the cumulative scores without them."""
        certain = np.zeros(0, np.intp)
        if self._top * size <= self._ends[-1]:
            return certain, self._ends
        scores = self.scores.copy()
        # Taking out the heavy rows makes the strata smaller, so other rows may then exceed one.
        while True:
            strata = size - len(certain)
            heavy = np.flatnonzero(scores * strata > scores.sum() * _CERTAIN_DRAWS)
            if len(heavy) == 0:
                return certain, np.cumsum(scores[self._order])
            certain = np.append(certain, heavy)
            scores[heavy] = 0

    @cached_property
    def _class_shares(self) -> Array:
        """The share of the total score that each class has, leaving out classes with no rows."""
        if self.classes is None:
            return np.ones(1)
        present = np.bincount(self.classes) > 0
        class_scores = np.bincount(self.classes, self.scores)
        return class_scores[present] / self._ends[-1]

    def _by_class(
        self, sizes: Indices, count: int, rng: np.random.Generator
    ) -> tuple[Indices, Array]:
        """Do as `samples`, but sample each class by itself, at its own entry of `sizes`."""
        assert self.classes is not None
        indices = []
        weights = []
        labels = np.unique(self.classes)
        for label, size in zip(reversed(labels), reversed(sizes), strict=True):
            in_class = self.classes[self._order] == label
            rows = self._order[in_class]
            sampler = ImportanceSampler(self.scores[rows], self._weights[rows])
            chosen, chosen_weights = sampler.samples(size, count, rng)
            indices.append(rows[chosen])
            weights.append(chosen_weights)
        return np.hstack(indices), np.hstack(weights)

    def _rows_at(self, quantiles: Array, cumulative: Array) -> tuple[Indices, Array]:
        """Return the rows at these quantiles of the cumulative scores, with unbiased weights."""
        total = cumulative[-1]
        # Rounding must not take a level to the total, which lies past the last row.
        levels = np.minimum(quantiles * total, np.nextafter(total, 0))
        rows = self._order[np.searchsorted(cumulative, levels, side="right")]
        draws = max(rows.shape[-1], 1)
        return rows, self._weights[rows] / self.scores[rows] * total / draws


def _apportion(expected: Array, size: int) -> Indices:
    """Round expected numbers of draws to whole ones, each at least 1, that add up to `size`."""
    counts = np.maximum(expected.round(), 1).astype(np.intp)
    while counts.sum() > size:
        excess_ratios = counts / np.maximum(expected, 1)
        excess_ratios[counts == 1] = 0  # No class may lose its only draw.
        counts[excess_ratios.argmax()] -= 1
    counts[expected.argmax()] += size - counts.sum()
    return counts


def by_weight(weights: Array, members: Mask, scores: Array | None = None) -> ImportanceSampler:
    """Return a sampler that draws by weight, but shares a fifth of its draws evenly among classes.

    If there are `scores`, three quarters of the draws go by them, and only one quarter as above.
    """
    codes = codes_of(members)
    class_weights = np.bincount(codes, weights)
    class_count = np.count_nonzero(class_weights)
    overall_rate = 0.8 / class_weights.sum()
    class_rates = 0.2 / (class_count * class_weights[codes])
    shares = weights * (overall_rate + class_rates)
    if scores is not None:
        shares += as_shares(scores, total=3)  # The shares so far add up to 1.
    classes = codes if members.size else None
    return ImportanceSampler(shares, weights, strata=codes, classes=classes)

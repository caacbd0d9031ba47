"""Importance sampling: rows drawn in proportion to a score, and weighted so sums are unbiased.

A classifier's rows are sorted by class, so a class that is due two draws or more covers a whole
stratum and cannot be missed. If a class is due fewer, its number is rounded to one or two, and each
class is sampled by itself. Sums are still unbiased, but the rounding can raise their variance.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdecore._migrations import importance_sampler_state
from kdecore._utils.validation import Array, Indices, Mask
from kdecore.coreset import Coreset


class ImportanceSampler:
    """Draws by inverting the cumulative scores, in the order of `strata` if they are given.

    For a classifier, `classes` numbers each row's class, and `strata` must sort each together.
    """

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
        self._order = np.arange(len(weights)) if strata is None else strata.argsort(kind="stable")
        self._ends = np.cumsum(self.scores[self._order])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(importance_sampler_state(state))

    def of_rows(self, rows: Indices, weights: Array, scores: Array) -> "ImportanceSampler":
        """A sampler of some of the rows, with other weights and scores but the same strata."""
        ranks = np.empty(len(self._order), np.intp)
        ranks[self._order] = np.arange(len(ranks))
        classes = None if self.classes is None else self.classes[rows]
        return ImportanceSampler(scores, weights, ranks[rows], classes)

    def due(self, rows: Indices, size: int) -> Array:
        """How many of `size` independent draws each of these rows would expect."""
        return size * self.scores[rows] / self._ends[-1]

    def independent(self, size: int, rng: np.random.Generator) -> Coreset:
        """Independent draws with replacement, as in the paper's Algorithm 1."""
        return Coreset(*self._invert(self._ends, rng.random(size)))

    def stratified(self, size: int, rng: np.random.Generator) -> Coreset:
        """One draw from each of `size` strata of equal total score.

        A row that exceeds a stratum is kept for certain, with its own weight. No sum has a
        larger variance than under independent draws, unless a class needs draws of its own.
        """
        rows, weights = self.samples(size, 1, rng)
        return Coreset(rows[0], weights[0])

    def samples(self, size: int, count: int, rng: np.random.Generator) -> tuple[Indices, Array]:
        """The rows and weights of `count` stratified samples, with a column for each stratum."""
        due = self._class_shares * size
        # A class that is due two draws covers a whole stratum. A rarer one could be missed.
        if 1 < len(due) <= size and due.min() < 2:
            return self._by_class(_apportion(due, size), count, rng)
        ends = self._ends
        certain = np.zeros(0, np.intp)
        if self._top * size > ends[-1]:
            rest = self.scores.copy()
            while len(heavy := np.flatnonzero(rest * (size - len(certain)) > rest.sum() * 1.001)):
                certain = np.append(certain, heavy)
                rest[heavy] = 0
            ends = np.cumsum(rest[self._order])
        draws = size - len(certain) if ends[-1] > 0 else 0
        positions = (np.arange(draws) + rng.random((count, draws))) / max(draws, 1)
        rows, weights = self._invert(ends, positions)
        certain = np.tile(certain, (count, 1))
        return np.hstack([certain, rows]), np.hstack([self._weights[certain], weights])

    @cached_property
    def _class_shares(self) -> Array:
        """Of the total score, for each class that has rows."""
        if self.classes is None:
            return np.ones(1)
        present = np.bincount(self.classes) > 0
        return np.bincount(self.classes, self.scores)[present] / self._ends[-1]

    def _by_class(
        self, sizes: Indices, count: int, rng: np.random.Generator
    ) -> tuple[Indices, Array]:
        """Stratified samples of each class, of these sizes."""
        assert self.classes is not None
        indices, weights = [], []
        for label, size in zip(np.unique(self.classes)[::-1], sizes[::-1], strict=True):
            rows = self._order[self.classes[self._order] == label]
            sampler = ImportanceSampler(self.scores[rows], self._weights[rows])
            chosen, masses = sampler.samples(size, count, rng)
            indices.append(rows[chosen])
            weights.append(masses)
        return np.hstack(indices), np.hstack(weights)

    def _invert(self, ends: Array, positions: Array) -> tuple[Indices, Array]:
        levels = np.minimum(positions * ends[-1], np.nextafter(ends[-1], 0))
        rows = self._order[np.searchsorted(ends, levels, side="right")]
        return rows, self._weights[rows] / self.scores[rows] * ends[-1] / max(rows.shape[-1], 1)


def _apportion(due: Array, size: int) -> Indices:
    """Whole numbers near those that are due, each at least 1, that add up to `size`."""
    counts = np.maximum(due.round(), 1).astype(np.intp)
    while counts.sum() > size:
        counts[np.argmax(np.where(counts > 1, counts / np.maximum(due, 1), 0))] -= 1
    counts[due.argmax()] += size - counts.sum()
    return counts


def by_weight(weights: Array, members: Mask, scores: Array | None = None) -> ImportanceSampler:
    """Draws by weight, except that a fifth are shared evenly among any classes.

    If there are `scores`, they decide three quarters of the draws.
    """
    codes = members.argmax(axis=1) if members.size else np.zeros(len(weights), np.intp)
    totals = np.bincount(codes, weights)
    shares = weights * (0.8 / totals.sum() + 0.2 / (np.count_nonzero(totals) * totals[codes]))
    if scores is not None:
        shares += 3 * scores / (scores.sum() or 1)
    return ImportanceSampler(shares, weights, codes, codes if members.size else None)

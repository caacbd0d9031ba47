"""Importance sampling: rows drawn in proportion to a score, and weighted so sums are unbiased.

A classifier's rows are sorted by class, so a class that is due two draws or more covers a whole
stratum and cannot be missed. If a class is due fewer, its number is rounded to one or two, and each
class is sampled by itself. Sums are still unbiased, but the rounding can raise their variance.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.validation import Array, Indices, Mask
from kdecore.coreset import Coreset


class ImportanceSampler:
    """Draws by inverting the cumulative scores, in the order of `strata` if they are given.

    For a classifier, `positive` marks one class, and `strata` must sort each class together.
    """

    positive: Mask | None = None  # Older pickles lack it.

    def __init__(
        self,
        scores: Array,
        weights: Array,
        strata: NDArray[Any] | None = None,
        positive: Mask | None = None,
    ) -> None:
        self.scores = scores if scores.any() else weights
        self._weights, self._top = weights, self.scores.max()
        self._order = np.arange(len(weights)) if strata is None else strata.argsort(kind="stable")
        self._ends = np.cumsum(self.scores[self._order])
        if positive is not None and positive.any() and not positive.all():
            self.positive, self._positive_share = positive, self.scores @ positive / self._ends[-1]

    def independent(self, size: int, rng: np.random.Generator) -> Coreset:
        """Independent draws with replacement, as in the paper's Algorithm 1."""
        return Coreset(*self._invert(self._ends, rng.random(size)))

    def stratified(self, size: int, rng: np.random.Generator) -> Coreset:
        """One draw from each of `size` strata of equal total score.

        A row that exceeds a stratum is kept for certain, with its own weight. No sum has a
        larger variance than under independent draws, unless a class needs draws of its own.
        """
        if self.positive is not None and size > 1:
            due = self._positive_share * size
            # A class that is due two draws covers a whole stratum. A rarer one could be missed.
            if min(due, size - due) < 2:
                return self._by_class(self.positive, min(max(round(due), 1), size - 1), size, rng)
        ends, certain = self._ends, np.zeros(0, np.intp)
        if self._top * size > ends[-1]:
            rest = self.scores.copy()
            while len(heavy := np.flatnonzero(rest * (size - len(certain)) > rest.sum() * 1.001)):
                certain, rest[heavy] = np.append(certain, heavy), 0
            ends = np.cumsum(rest[self._order])
        draws = size - len(certain) if ends[-1] > 0 else 0
        rows, weights = self._invert(ends, (np.arange(draws) + rng.random(draws)) / max(draws, 1))
        return Coreset(np.append(certain, rows), np.append(self._weights[certain], weights))

    def _by_class(self, positive: Mask, draws: int, size: int, rng: np.random.Generator) -> Coreset:
        """A stratified sample of each class, with `draws` of the `size` from the positive one."""
        indices, weights = [], []
        for members, count in [(positive, draws), (~positive, size - draws)]:
            rows = self._order[members[self._order]]
            part = ImportanceSampler(self.scores[rows], self._weights[rows]).stratified(count, rng)
            indices.append(rows[part.indices])
            weights.append(part.weights)
        return Coreset(np.concatenate(indices), np.concatenate(weights))

    def _invert(self, ends: Array, positions: Array) -> tuple[Indices, Array]:
        levels = np.minimum(positions * ends[-1], np.nextafter(ends[-1], 0))
        rows = self._order[np.searchsorted(ends, levels, side="right")]
        return rows, self._weights[rows] / self.scores[rows] * ends[-1] / max(len(rows), 1)


def by_weight(weights: Array, members: Mask, scores: Array | None = None) -> ImportanceSampler:
    """Draws by weight, except that a fifth are shared evenly among any classes.

    If there are `scores`, they decide three quarters of the draws.
    """
    codes = members.argmax(axis=1) if members.size else np.zeros(len(weights), np.intp)
    totals = np.bincount(codes, weights)
    shares = weights * (0.8 / totals.sum() + 0.2 / (np.count_nonzero(totals) * totals[codes]))
    if scores is not None:
        shares += 3 * scores / (scores.sum() or 1)
    return ImportanceSampler(shares, weights, codes, codes > 0 if len(totals) == 2 else None)

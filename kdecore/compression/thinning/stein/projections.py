"""A sample seen along one coordinate, with the score of that coordinate's marginal density."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._utils.boxes import spaced_indices
from kdecore._utils.validation import Array, Indices, Mask

_LEAST_VARIANCE = 1e-12
_MOST_ROWS = 2**13


class Projection(NamedTuple):
    """Under the target, the mean of `scores` at a value is the slope of its log-density there."""

    values: Array
    scores: Array

    def mirrored(self) -> "Projection":
        return Projection(-self.values, -self.scores)

    def take(self, rows: Indices | Mask | slice) -> "Projection":
        return Projection(self.values[rows], self.scores[rows])

    def ordered(self) -> "Projection":
        return self.take(np.argsort(self.values))


@dataclass(frozen=True)
class ScoredSample:
    """Rows, and the gradient of the target's log-density at each."""

    points: Array
    score: Array

    def take(self, rows: Indices | Mask | slice) -> "ScoredSample":
        return ScoredSample(self.points[rows], self.score[rows])

    def columns(self, columns: list[int]) -> "ScoredSample":
        return ScoredSample(self.points[:, columns], self.score[:, columns])

    def axes(self) -> Iterator[Projection]:
        return map(Projection, self.points.T, self.score.T)

    def along(self, direction: Array) -> Projection:
        return Projection(self.points @ direction, self.score @ direction / (direction @ direction))

    def radial(self) -> Projection:
        """The distance from the origin."""
        radii = np.maximum(np.linalg.norm(self.points, axis=1), 1e-100)
        outward = np.einsum("ij,ij->i", self.points, self.score)
        return Projection(radii, (outward + self.points.shape[1] - 1) / radii)

    def whitened(self, like: "ScoredSample | None" = None) -> "ScoredSample":
        """Where these rows, or those of `like`, have mean 0 and covariance I on their span."""
        centre, for_points, for_score = (like or self)._whitening
        return ScoredSample((self.points - centre) @ for_points, self.score @ for_score)

    @cached_property
    def _whitening(self) -> tuple[Array, Array, Array]:
        centre = self.points.mean(axis=0)
        varies = np.ptp(self.points, axis=0) > 0
        spread = np.where(varies, self.points.std(axis=0), 1)
        standard = varies * (self.points - centre) / spread
        variances, vectors = np.linalg.eigh(standard.T @ standard / len(standard))
        spanned = variances > _LEAST_VARIANCE
        vectors, roots = vectors[:, spanned], np.sqrt(variances[spanned])
        return centre, vectors / roots / spread[:, None], vectors * roots * spread[:, None]


def leading_vectors(rows: Array, count: int) -> Array:
    """The directions in which the rows are largest, each as a row."""
    return np.linalg.eigh(rows.T @ rows)[1].T[::-1][:count]


def few_rows(n: int) -> Indices:
    """Enough rows, in their order, to show a projection's shape."""
    return np.unique(spaced_indices(n, _MOST_ROWS)) if n > _MOST_ROWS else np.arange(n)

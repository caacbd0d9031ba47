"""A sample seen along one coordinate, with the score of that coordinate's marginal density."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._utils.boxes import spaced_indices
from kdecore._utils.validation import Array, Indices, Mask

_LEAST_VARIANCE = 1e-12
"""Standardised rows that vary less than this in some direction are taken to be constant in it."""
_LEAST_RADIUS = 1e-100
_MOST_ROWS = 2**13


class Projection(NamedTuple):
    """One coordinate of each row, and the row's score along that coordinate.

    Among rows of the target with a given value, the mean score is the slope of the coordinate's
    marginal log-density at that value.
    """

    values: Array
    scores: Array

    def mirrored(self) -> "Projection":
        return Projection(-self.values, -self.scores)

    def take(self, rows: Indices | Mask | slice) -> "Projection":
        return Projection(self.values[rows], self.scores[rows])

    def ordered(self) -> "Projection":
        return self.take(np.argsort(self.values))


class Whitening(NamedTuple):
    """The change of coordinates that gives a sample mean 0 and covariance I on its span."""

    centre: Array
    points_matrix: Array
    score_matrix: Array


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
        """Project on each axis in turn."""
        return map(Projection, self.points.T, self.score.T)

    def along(self, direction: Array) -> Projection:
        """Project on a direction, which need not have length 1."""
        scores = self.score @ direction / (direction @ direction)
        return Projection(self.points @ direction, scores)

    def radial(self) -> Projection:
        """Project on the distance from the origin."""
        dim = self.points.shape[1]
        radii = np.maximum(np.linalg.norm(self.points, axis=1), _LEAST_RADIUS)
        radius_times_score = np.einsum("ij,ij->i", self.points, self.score)
        # The area of a sphere adds (dim - 1) / radius to the slope of the log-density.
        return Projection(radii, (radius_times_score + dim - 1) / radii)

    def whitened(self, like: "ScoredSample | None" = None) -> "ScoredSample":
        """Return the sample in the coordinates that whiten it, or that whiten `like`."""
        whitening = self._whitening if like is None else like._whitening
        points = (self.points - whitening.centre) @ whitening.points_matrix
        return ScoredSample(points, self.score @ whitening.score_matrix)

    @cached_property
    def _whitening(self) -> Whitening:
        centre = self.points.mean(axis=0)
        varies = np.ptp(self.points, axis=0) > 0
        spread = np.where(varies, self.points.std(axis=0), 1)
        standardised = np.where(varies, self.points - centre, 0) / spread
        correlations = standardised.T @ standardised / len(standardised)
        variances, directions = np.linalg.eigh(correlations)
        is_spanned = variances > _LEAST_VARIANCE
        directions = directions[:, is_spanned]
        deviations = np.sqrt(variances[is_spanned])
        return Whitening(
            centre,
            points_matrix=directions / deviations / spread[:, None],
            score_matrix=directions * deviations * spread[:, None],
        )


def leading_vectors(rows: Array, count: int) -> Array:
    """Return the first `count` right singular vectors of a matrix, as the rows of another."""
    _, ascending = np.linalg.eigh(rows.T @ rows)
    descending = ascending.T[::-1]
    return descending[:count]


def few_rows(n: int) -> Indices:
    """Return enough of n row numbers, in order and evenly spread, to show a projection's shape."""
    if n <= _MOST_ROWS:
        return np.arange(n)
    return np.unique(spaced_indices(n, _MOST_ROWS))

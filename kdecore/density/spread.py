"""The size and spread of a weighted sample, which every bandwidth rule starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdecore.threads import blocks
from kdecore.validation import Array

_CACHED_ROWS = 2**15
_CURE = "give the bandwidth as a number"


@dataclass(frozen=True, eq=False)
class Sample:
    """Points, their shares of the weight (None if equal), and the number of rows they are worth.

    `1 / size` is also the weight of the pairs that join an observation to itself, whether the
    weights are counts or not.
    """

    points: Array
    shares: Array | None
    size: float
    names: Sequence[str] | None = None

    @classmethod
    def of(
        cls, points: Array, weights: Array | None, *, counts: bool, names: Sequence[str] | None
    ) -> "Sample":
        """Refuse a sample that is worth a single row, since it has no spread."""
        if weights is None:
            shares, size = None, float(len(points))
        else:
            shares = weights / weights.max()
            shares /= shares.sum()
            size = float(weights.sum() if counts else 1 / (shares @ shares))
        if len(points) > 1 and counts and size <= 1:
            raise ValueError(
                f"the counts add up to {size:g}, and a bandwidth rule needs more than one "
                "observation; if the weights are not counts, leave that option out"
            )
        if len(points) == 1 or size < 1 + 1e-12:
            raise ValueError(
                f"one point has all the weight, so a bandwidth rule has no spread to use; {_CURE}"
            )
        return cls(points, shares, size, names)

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    def column_name(self, axis: int) -> str:
        return f"column {axis}" if self.names is None else f"column {self.names[axis]!r}"

    @cached_property
    def deviations(self) -> Array:
        """Each axis's sample standard deviation."""
        return np.array([self._deviation(axis) for axis in range(self.dim)])

    def _deviation(self, axis: int) -> float:
        column = self.points[:, axis]
        low, high = column.min(), column.max()
        if low == high:
            raise ValueError(
                f"{self.column_name(axis)} is constant (always {low:g}), so a bandwidth rule has "
                f"no spread to use; {_CURE}, or leave that column out"
            )
        # Squares are taken in units of the range, so that they neither overflow nor vanish.
        # The first moment mends the rounding of the centre, which is large beside an offset.
        span = high - low
        centre = column.mean() if self.shares is None else self.shares @ column
        first = second = 0.0
        for rows in blocks(len(column), _CACHED_ROWS):
            offsets = column[rows] - centre
            offsets /= span
            weighted = offsets if self.shares is None else offsets * self.shares[rows]
            first += weighted.sum()
            second += weighted @ offsets
        total = len(column) if self.shares is None else 1.0
        variance = second / total - (first / total) ** 2
        return float(span * np.sqrt(variance / (1 - 1 / self.size)))

    def standardised(self) -> Array:
        """The points in standard deviations from a central row, which keeps ties tied."""
        return (self.points - np.median(self.points[:: 1 + len(self.points) // 999], axis=0)) / (
            self.deviations
        )


def interquartile_range(values: Array, shares: Array, size: float) -> float:
    """The distance between the quartiles of sorted `values`.

    A quartile is the mean of the quantile function over a window that holds one observation.
    For equal weights, and for counts, that is the usual linear interpolation between rows.
    """
    ends = np.cumsum(shares) * size

    def quantile(level: float) -> float:
        start = level * (size - 1)
        first, last = np.searchsorted(ends[:-1], [start + 1e-9, start + 1 - 1e-9])
        overlaps = np.diff(ends[first:last], prepend=start, append=start + 1)
        return values[first] + overlaps @ (values[first : last + 1] - values[first])

    return float(quantile(0.75) - quantile(0.25))

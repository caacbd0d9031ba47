"""The size and spread of a weighted sample, which every bandwidth rule starts from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kdecore._utils.boxes import bounding_box, spaced_indices
from kdecore._utils.threads import blocks, compiled
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.subsample import subsample
from kdecore.density.bandwidth.ties import Ties, refuse_noise, with_exact_ties
from kdecore.kernels import Kernel

_CACHED_ROWS, _SAMPLED_ROWS = 2**15, 2**12
_CURE = "give the bandwidth as a number"


class NoBandwidthError(Exception):
    """A rule has no answer for these data. The message says why."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Points, their shares of the weight (None if equal), and the number of rows they are worth.

    `1 / size` is also the weight of the pairs that join an observation to itself, whether the
    weights are counts or not.
    """

    points: Array
    shares: Array | None
    size: float
    counts: bool
    names: Sequence[str] | None
    periods: Array | None = None
    """If any axis is periodic, the period of each. That of an ordinary axis is infinite."""
    box: Array | None = None
    """The walls that reflect or are joined, if there are any."""
    growth: float = 1.0
    """How many times more observations there are, if these rows are a sample of them."""
    _ties: dict[int, Ties | None] = field(default_factory=dict, init=False)
    _sorted_columns: dict[int, Array] = field(default_factory=dict, init=False)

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
        return cls(points, shares, size, counts, names)

    def standing_for(self, size: float) -> "Sample":
        """These rows as a sample of so many observations."""
        return replace(self, growth=size / self.size)

    def thinned(self, count: int) -> "Sample":
        """About `count` of the rows, which stand for all. A stream keeps the same ones."""
        if len(self.points) <= count:
            return self
        points, weights = subsample(self.points, self.weights, count)
        return Sample.of(points, weights, counts=False, names=self.names).standing_for(self.size)

    def unrolled(self, periods: Array | None) -> "Sample":
        """Each periodic axis cut opposite its mean direction, which turns with the data."""
        if periods is None or np.isinf(periods).all():
            return self
        points = self.points.copy()
        for axis in np.flatnonzero(np.isfinite(periods)).tolist():
            _unroll(points, axis, self._mean_direction(axis, periods[axis]), periods[axis])
        return replace(self, points=points, periods=periods)

    def _mean_direction(self, axis: int, period: float) -> float:
        """It only places a cut, so single precision will do, and is far quicker."""
        x, turn, sine, cosine = self.points[:, axis], 2 * math.pi / period, 0.0, 0.0
        for rows in blocks(len(x), _CACHED_ROWS):
            angles = (x[rows] - x[0]).astype(np.float32) * np.float32(turn)
            shares = 1 if self.shares is None else self.shares[rows]
            sine += float(np.sum(shares * np.sin(angles)))
            cosine += float(np.sum(shares * np.cos(angles)))
        return x[0] + math.atan2(sine, cosine) / turn

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    @property
    def walled(self) -> bool:
        return self.box is not None and bool(np.isfinite(self.box).any())

    @property
    def weights(self) -> Array:
        """The shares, as an array even if they are equal."""
        n = len(self.points)
        return np.full(n, 1 / n) if self.shares is None else self.shares

    def column_name(self, axis: int) -> str:
        return f"column {axis}" if self.names is None else f"column {self.names[axis]!r}"

    @cached_property
    def deviations(self) -> Array:
        """Each axis's sample standard deviation."""
        return np.array([self._deviation(*line) for line in enumerate(self.check_spread())])

    def check_spread(self) -> Array:
        """Each axis's range. A column that is constant, or nearly, is refused."""
        lows, highs = bounding_box(self.points)
        for axis, (low, high) in enumerate(zip(lows, highs, strict=True)):
            if low == high:
                raise ValueError(
                    f"{self.column_name(axis)} is constant (always {low:g}), so a bandwidth rule "
                    f"has no spread to use; {_CURE}, or leave that column out"
                )
            refuse_noise(self.points[:, axis], low, high, self.column_name(axis))
        return highs - lows

    def _deviation(self, axis: int, span: float) -> float:
        column = self.points[:, axis]
        # Squares are taken in units of the range, so that they neither overflow nor vanish.
        # The first moment mends the rounding of the centre, which is large beside an offset.
        centre = column.mean() if self.shares is None else self.shares @ column
        first = second = 0.0
        for rows in blocks(len(column), _CACHED_ROWS):
            offsets = column[rows] - centre
            offsets /= span
            weighted = offsets if self.shares is None else offsets * self.shares[rows]
            first += weighted.sum()
            second += float(weighted @ offsets)
        total = len(column) if self.shares is None else 1.0
        variance = second / total - (first / total) ** 2
        return float(span * np.sqrt(variance / (1 - 1 / self.size)))

    @cached_property
    def standardised(self) -> Array:
        """The points in standard deviations from the middle of the data."""
        return (self.points - self._middle) / self.deviations

    @cached_property
    def _middle(self) -> Array:
        return np.median(self.points[:: 1 + len(self.points) // 1000], axis=0)

    def part(self, n: int) -> "Sample":
        """`n` of the rows, scattered but the same on every call."""
        rows = np.random.default_rng(0).choice(len(self.points), n, replace=False)
        weights = None if self.shares is None else self.shares[rows] * self.size
        return Sample.of(self.points[rows], weights, counts=self.counts, names=self.names)

    def axis(self, axis: int) -> "Axis":
        """One column as the rules read it."""
        ordered = self._sorted_values(axis)
        shares = self._sorted_shares(axis)
        period = math.inf if self.periods is None else self.periods[axis]
        unit = self.deviations[axis]
        return Axis((ordered - self._middle[axis]) / unit, shares, self.size, period / unit)

    def axes(self) -> Iterator["Axis"]:
        return map(self.axis, range(self.dim))

    def ties(self, axis: int) -> Ties | None:
        """A column's ties, or None if each value is one observation."""
        if axis not in self._ties:
            self._ties[axis] = self._find_ties(axis)
        return self._ties[axis]

    def _find_ties(self, axis: int) -> Ties | None:
        ordered = self._sorted_values(axis)
        counted = self.counts and self.shares is not None
        if not counted and (ordered[1:] > ordered[:-1]).all():
            return None
        weights = None if self.shares is None else self._sorted_shares(axis) * self.size
        return Ties.of(ordered, weights, counts=counted)

    @property
    def has_point_masses(self) -> bool:
        return any(ties and len(ties.point_masses[0]) for ties in map(self.ties, range(self.dim)))

    def levelling(self) -> Array | None:
        """For each row, the factor that takes the point masses out, or None if there are none.

        Where nearly every row has one in some column, too few would be left, and this is None too.
        """
        factors = None
        for axis, column in enumerate(self.points.T):
            if (ties := self.ties(axis)) and len(ties.point_masses[0]):
                own = ties.levelling(column)
                factors = own if factors is None else np.minimum(factors, own)
        if factors is None or self.dim == 1:
            return factors
        left = np.count_nonzero(factors == 1)
        return factors if left >= max(10 * self.dim, len(factors) / 20) else None

    def levelled(self) -> "Sample":
        """The sample without its point masses, which have no density."""
        if (factors := self.levelling()) is None:
            return self
        counts = self.counts or self.shares is None
        weights = factors * self.weights * self.size
        rest = Sample.of(self.points, weights, counts=counts, names=self.names)
        return replace(rest, periods=self.periods, box=self.box, growth=self.growth)

    def without_combs(self, widths: Array, kernel: Kernel | None = None) -> Array:
        """Each width, or the least above it at which rounded values get no spike each.

        A rule that sorted no column is too quick to wait for that, so some rows stand in.
        """
        seen, n = self, len(self.points)
        if not (self._ties or self.counts or n <= 4 * _SAMPLED_ROWS):
            rows = spaced_indices(n, _SAMPLED_ROWS)
            shares = None if self.shares is None else self.shares[rows]
            seen = replace(self, points=self.points[rows], shares=shares)
        columns = [seen.ties(axis) for axis in range(self.dim)]
        pairs = zip(columns, widths, strict=True)
        return np.array(
            [ties.without_comb(width, kernel) if ties else width for ties, width in pairs]
        )

    def _sorted_values(self, axis: int) -> Array:
        """A column's values in order, with near-ties made exact."""
        if axis not in self._sorted_columns:
            self._sorted_columns[axis] = with_exact_ties(np.sort(self.points[:, axis]))
        return self._sorted_columns[axis]

    def _sorted_shares(self, axis: int) -> Array:
        """The rows' shares, in the order of a column's values."""
        if self.shares is None:
            return self.weights
        return self.shares[np.argsort(self.points[:, axis])]


@compiled
def _unroll(points: Array, axis: int, mean: float, period: float) -> None:
    """Move each value of an axis by whole periods, to within half a period of the mean."""
    for i in range(len(points)):
        points[i, axis] -= period * np.rint((points[i, axis] - mean) * (1 / period))


@dataclass(frozen=True, eq=False)
class Axis:
    """One column of a `Sample`, sorted, and with standard deviation 1."""

    values: Array
    shares: Array
    size: float
    period: float = math.inf

    @cached_property
    def interquartile_range(self) -> float:
        """A quartile is the mean of the quantile function over a window one observation wide.

        For equal weights, and for counts, that is the usual linear interpolation between rows.
        """
        values, ends = self.values, np.cumsum(self.shares) * self.size

        def quantile(level: float) -> float:
            start = level * (self.size - 1)
            first, last = np.searchsorted(ends[:-1], [start + 1e-9, start + 1 - 1e-9])
            overlaps = np.diff(ends[first:last], prepend=start, append=start + 1)
            return values[first] + overlaps @ (values[first : last + 1] - values[first])

        return float(quantile(0.75) - quantile(0.25))

    @property
    def spread(self) -> float:
        """The standard deviation, or less if the quartiles are closer than a normal sample's."""
        return min(1.0, self.interquartile_range / 1.349) or 1.0

    @cached_property
    def resolution(self) -> float:
        """A bandwidth below this shows a spike at each distinct value, and nothing new.

        With ties, it is half the usual step between values, which is taken for their rounding.
        """
        gaps = np.diff(self.values)
        self_pairs_only = gaps.min() > 0 and self.shares @ self.shares < (1 + 1e-9) / self.size
        return float(gaps.min() / 64 if self_pairs_only else np.median(gaps[gaps > 0]) / 2)

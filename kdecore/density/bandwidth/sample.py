"""The size and spread of a weighted sample, which every bandwidth rule starts from.

To deflate a sample is to lower the weight of its point masses, such as many exact zeros, to that
of the values next to them. A rule then sees only the continuous part of the distribution.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kdecore._utils.boxes import bounding_box, spaced_indices
from kdecore._utils.threads import blocks, compiled
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.combs import width_without_comb
from kdecore.density.bandwidth.subsample import subsample
from kdecore.density.bandwidth.ties import Ties, refuse_noise, with_exact_ties
from kdecore.kernels import Kernel

NORMAL_IQR = 1.349
"""The interquartile range of the standard normal distribution."""
_CACHED_ROWS = 2**15
"""A block of this many rows stays in the processor's cache."""
_COMB_ROWS = 2**12
"""A large sample is checked for combs on this many rows, unless its ties are already known."""
_MEDIAN_ROWS = 1000
_FEWEST_ROWS_PER_AXIS = 10
_ONE_ROW_IN = 20
"""Point masses are deflated only if one row in 20, and 10 rows per axis, are at no point mass."""
_RESOLUTION_PER_GAP = 1 / 64
"""Without ties, searches stop at this fraction of the least gap, where no two kernels overlap."""
_ROUNDING = 1e-9
_CURE = "give the bandwidth as a number"


class NoBandwidthError(Exception):
    """A rule has no answer for these data. The message says why."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Weighted points, with the summaries of them that the bandwidth rules need."""

    points: Array
    shares: Array | None
    """Each row's share of the total weight, or None if the weights are equal."""
    size: float
    """The effective number of observations: the sum of the counts, or else 1 / Σ shares².

    Either way, `1 / size` is the total weight of the pairs that join an observation to itself.
    """
    counts: bool
    """Whether the weights are numbers of observations."""
    names: Sequence[str] | None
    periods: Array | None = None
    """If any axis is periodic, the period of each. An ordinary axis has an infinite period."""
    box: Array | None = None
    """The domain's lower and upper bounds, of shape (2, d), if it has any."""
    growth: float = 1.0
    """If these rows are a subsample, the size of the whole data divided by `size`."""
    _ties: dict[int, Ties | None] = field(default_factory=dict, init=False)
    _sorted_columns: dict[int, Array] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, points: Array, weights: Array | None, *, counts: bool, names: Sequence[str] | None
    ) -> "Sample":
        """Make a sample from raw weights. One with a single effective observation is refused."""
        if weights is None:
            shares = None
            size = float(len(points))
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
        """Return these rows, marked as a subsample of `size` observations."""
        return replace(self, growth=size / self.size)

    def thinned(self, count: int) -> "Sample":
        """Return a subsample of about `count` rows, which is the one that a stream would keep."""
        if len(self.points) <= count:
            return self
        points, weights = subsample(self.points, self.weights, count)
        return Sample.of(points, weights, counts=False, names=self.names).standing_for(self.size)

    def unrolled(self, periods: Array | None) -> "Sample":
        """Return the sample with each periodic axis cut open opposite its circular mean.

        The result then does not depend on where the user's period starts.
        """
        if periods is None or np.isinf(periods).all():
            return self
        points = self.points.copy()
        for axis in np.flatnonzero(np.isfinite(periods)).tolist():
            mean = self._circular_mean(axis, periods[axis])
            _unroll(points, axis, mean, periods[axis])
        return replace(self, points=points, periods=periods)

    def _circular_mean(self, axis: int, period: float) -> float:
        """Return a column's circular mean, in single precision, which is enough to place a cut."""
        column = self.points[:, axis]
        radians_per_unit = 2 * math.pi / period
        sine = cosine = 0.0
        for rows in blocks(len(column), _CACHED_ROWS):
            angles = (column[rows] - column[0]).astype(np.float32) * np.float32(radians_per_unit)
            shares = 1 if self.shares is None else self.shares[rows]
            sine += float(np.sum(shares * np.sin(angles)))
            cosine += float(np.sum(shares * np.cos(angles)))
        return column[0] + math.atan2(sine, cosine) / radians_per_unit

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    @property
    def is_bounded(self) -> bool:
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
        spans = self.check_spread()
        return np.array([self._deviation(axis, span) for axis, span in enumerate(spans)])

    def check_spread(self) -> Array:
        """Return each column's range, and refuse a column that is constant or nearly so."""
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
        # The first moment corrects for rounding in the centre, which matters at a large offset.
        centre = column.mean() if self.shares is None else self.shares @ column
        first_moment = second_moment = 0.0
        for rows in blocks(len(column), _CACHED_ROWS):
            offsets = column[rows] - centre
            offsets /= span
            weighted = offsets if self.shares is None else offsets * self.shares[rows]
            first_moment += weighted.sum()
            second_moment += float(weighted @ offsets)
        total = len(column) if self.shares is None else 1.0
        variance = second_moment / total - (first_moment / total) ** 2
        return float(span * np.sqrt(variance / (1 - 1 / self.size)))

    @cached_property
    def standardised(self) -> Array:
        """The points in standard deviations from the middle of the data."""
        return (self.points - self._middle) / self.deviations

    @cached_property
    def _middle(self) -> Array:
        stride = 1 + len(self.points) // _MEDIAN_ROWS
        return np.median(self.points[::stride], axis=0)

    def part(self, n: int) -> "Sample":
        """Return `n` rows, chosen uniformly at random with a fixed seed."""
        rows = np.random.default_rng(0).choice(len(self.points), n, replace=False)
        weights = None if self.shares is None else self.shares[rows] * self.size
        return Sample.of(self.points[rows], weights, counts=self.counts, names=self.names)

    def axis(self, axis: int) -> "Axis":
        """Return one column, sorted and standardised."""
        ordered = self._sorted_values(axis)
        shares = self._sorted_shares(axis)
        period = math.inf if self.periods is None else self.periods[axis]
        unit = self.deviations[axis]
        return Axis((ordered - self._middle[axis]) / unit, shares, self.size, period / unit)

    def axes(self) -> Iterator["Axis"]:
        return map(self.axis, range(self.dim))

    def ties(self, axis: int) -> Ties | None:
        """Return a column's ties, or None if each value is one observation."""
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

    def ties_by_axis(self) -> dict[int, Ties]:
        """Return the ties of each column that has any."""
        found = {axis: self.ties(axis) for axis in range(self.dim)}
        return {axis: ties for axis, ties in found.items() if ties is not None}

    @property
    def has_point_masses(self) -> bool:
        return any(ties.has_point_masses for ties in self.ties_by_axis().values())

    def deflation_factors(self) -> Array | None:
        """Return a factor for each row's weight that makes point masses as light as neighbours.

        Return None if there are no point masses, or if nearly every row is at one in some column.
        """
        factors = None
        for axis, ties in self.ties_by_axis().items():
            if ties.has_point_masses:
                of_axis = ties.deflation_factors(self.points[:, axis])
                factors = of_axis if factors is None else np.minimum(factors, of_axis)
        if factors is None or self.dim == 1:
            return factors
        unaffected_rows = np.count_nonzero(factors == 1)
        needed_rows = max(_FEWEST_ROWS_PER_AXIS * self.dim, len(factors) / _ONE_ROW_IN)
        return factors if unaffected_rows >= needed_rows else None

    def deflated(self) -> "Sample":
        """Return the sample reweighted by `deflation_factors`, or itself if there are none."""
        factors = self.deflation_factors()
        if factors is None:
            return self
        counts = self.counts or self.shares is None  # Equal weights are counts of 1.
        weights = factors * self.weights * self.size
        reweighted = Sample.of(self.points, weights, counts=counts, names=self.names)
        return replace(reweighted, periods=self.periods, box=self.box, growth=self.growth)

    def without_combs(self, widths: Array, kernel: Kernel | None = None) -> Array:
        """Return the widths, raised where they would draw a spike at each rounded value."""
        raised = np.array(widths, float)
        for axis, ties in self._rows_to_check_for_combs().ties_by_axis().items():
            raised[axis] = width_without_comb(ties, widths[axis], kernel)
        return raised

    def _rows_to_check_for_combs(self) -> "Sample":
        """Return the whole sample, or a part if sorting it would slow down a quick rule."""
        n = len(self.points)
        ties_are_known = bool(self._ties)
        if ties_are_known or self.counts or n <= 4 * _COMB_ROWS:
            return self
        rows = spaced_indices(n, _COMB_ROWS)
        shares = None if self.shares is None else self.shares[rows]
        return replace(self, points=self.points[rows], shares=shares)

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
        cumulative_counts = np.cumsum(self.shares) * self.size
        upper = self._quantile(0.75, cumulative_counts)
        lower = self._quantile(0.25, cumulative_counts)
        return float(upper - lower)

    def _quantile(self, level: float, cumulative_counts: Array) -> float:
        """Return the mean of the quantile function over a window one observation wide.

        For equal weights, and for counts, that is the usual linear interpolation between rows.
        """
        start = level * (self.size - 1)
        end = start + 1
        boundaries = cumulative_counts[:-1]
        first, last = np.searchsorted(boundaries, [start + _ROUNDING, end - _ROUNDING])
        overlaps = np.diff(boundaries[first:last], prepend=start, append=end)
        in_window = self.values[first : last + 1]
        return in_window[0] + overlaps @ (in_window - in_window[0])

    def robust_deviation(self, normal_iqr: float) -> float:
        """Return the lesser of 1 and IQR / `normal_iqr`, or 1 if ties make the IQR zero."""
        if self.interquartile_range == 0:
            return 1.0
        return min(1.0, self.interquartile_range / normal_iqr)

    @property
    def spread(self) -> float:
        """The standard deviation, or less if the quartiles are closer than a normal sample's."""
        return self.robust_deviation(NORMAL_IQR)

    @cached_property
    def resolution(self) -> float:
        """The least bandwidth worth trying. Below it, each distinct value is a separate spike.

        With ties, it is half the median gap between values, which is taken for their rounding step.
        """
        gaps = np.diff(self.values)
        # A row with a count above 1 is a tie too, and raises Σ shares² above 1 / size.
        rows_are_single = self.shares @ self.shares < (1 + _ROUNDING) / self.size
        if gaps.min() > 0 and rows_are_single:
            return float(gaps.min() * _RESOLUTION_PER_GAP)
        return float(np.median(gaps[gaps > 0]) / 2)

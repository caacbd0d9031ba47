"""The tied values of one column, which would mislead a bandwidth rule.

Ties come from rounding, from repeated rows, or from a point mass such as many exact zeros. A value
that is repeated often, for any of these reasons, is called a heap.

The thresholds for heaps and point masses were tuned on examples, and are not derived.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Indices

_FLOAT_ERROR = 1e-10
"""Values that differ by under this fraction of their magnitude may be meant to be equal."""
_NEGLIGIBLE_OF_RANGE = 1e-9
"""They are merged only if they also differ by under this fraction of the column's range."""
_LEAST_MAGNITUDE = 1e-3
"""A value near zero may be the difference of two larger ones, and carry their error. So its
magnitude is taken to be at least this fraction of the interdecile range."""
_COLUMN_FLOAT_ERROR = _FLOAT_ERROR / 50
"""A column whose range is under this fraction of its magnitude varies only after 12 digits."""

# Counts need not be whole numbers, so these two thresholds lie halfway between whole numbers.
_TIE_REPEATS = 1.5
_HEAP_REPEATS = 4.5

_FEWEST_VALUES = 10
"""A column with fewer distinct values is discrete, and none of them counts as a point mass."""
_POINT_MASS_FACTOR = 4
_POINT_MASS_MARGIN = 4
"""A heap is a point mass if its repeats exceed factor × a typical neighbour's repeats + margin."""
_NEIGHBOUR_OFFSETS = (-2, -1, 1, 2)
_LOCAL_GAPS = 16
"""The typical gap between values near a heap is found from this many gaps."""
_NEIGHBOUR_REACH = 10
"""A value more than this many typical gaps from a heap is not its neighbour."""


def with_exact_ties(ordered: Array) -> Array:
    """Return sorted values in which those that differ only by floating-point error are equal.

    A cluster of values is merged if its width is negligible beside both its magnitude and the
    column's range. The range alone would merge too much if there is a far outlier, and the
    magnitude alone would do so if the data have a large offset.
    """
    range_tolerance = _NEGLIGIBLE_OF_RANGE * (ordered[-1] - ordered[0])
    tenth = len(ordered) // 10
    interdecile_range = ordered[-1 - tenth] - ordered[tenth] if tenth else 0.0

    def tolerance(values: Array) -> Array:
        magnitudes = np.maximum(np.abs(values), _LEAST_MAGNITUDE * interdecile_range)
        return np.minimum(range_tolerance, _FLOAT_ERROR * magnitudes)

    # Gap i lies between values i and i + 1. The test against the range is a cheap first filter.
    gaps = np.diff(ordered)
    candidates = np.flatnonzero(gaps <= range_tolerance)
    tiny_gaps = candidates[gaps[candidates] <= tolerance(ordered[candidates])]
    if not gaps[tiny_gaps].any():
        return ordered

    # Consecutive tiny gaps form a cluster, which as a whole may still be too wide to merge.
    is_break = np.diff(tiny_gaps) > 1
    starts_cluster = np.append(True, is_break)
    ends_cluster = np.append(is_break, True)
    lows = ordered[tiny_gaps[starts_cluster]]
    highs = ordered[tiny_gaps[ends_cluster] + 1]
    is_narrow = highs - lows <= tolerance(lows)

    cluster_of_gap = np.cumsum(starts_cluster) - 1
    is_merged = is_narrow[cluster_of_gap]
    merged = ordered.copy()
    merged[tiny_gaps[is_merged] + 1] = lows[cluster_of_gap[is_merged]]
    return merged


def refuse_noise(column: Array, low: float, high: float, name: str) -> None:
    """Raise a ValueError if a column varies by no more than floating-point error.

    Whole numbers are accepted, since they are exact at any offset.
    """
    barely_varies = high - low <= _COLUMN_FLOAT_ERROR * abs(low)
    if barely_varies and (column % 1).any():
        raise ValueError(
            f"{name} varies only by {high - low:.2g} around {low:g}, which is as little as "
            "floating-point error, so a bandwidth rule has no spread to use; leave that column "
            "out, subtract its offset, or give the bandwidth as a number"
        )


class PointMasses(NamedTuple):
    """The values that are far more common than their neighbours."""

    indices: Indices
    """Their positions in `Ties.values`."""
    neighbour_repeats: Array
    """The number of observations at a typical neighbour of each."""


@dataclass(frozen=True, eq=False)
class Ties:
    """A column's distinct values in ascending order, and how common each is."""

    values: Array
    repeats: Array
    """The number of observations at each value."""
    masses: Array
    """The share of the total weight at each value."""

    @classmethod
    def of(cls, ordered: Array, weights: Array | None, *, counts: bool) -> "Ties":
        """Group a sorted column by value. With `counts`, weights are numbers of observations."""
        is_new_value = np.append(True, ordered[1:] != ordered[:-1])
        starts = np.flatnonzero(is_new_value)
        row_counts = np.diff(starts, append=len(ordered)).astype(float)
        totals = row_counts if weights is None else np.add.reduceat(weights, starts)
        repeats = totals if counts else row_counts
        return cls(ordered[starts], repeats, masses=totals / totals.sum())

    @cached_property
    def step(self) -> float:
        """The median rounding step, which is zero if most rows are not tied."""
        return self._step_quantile(0.5)

    @cached_property
    def coarse_step(self) -> float:
        """The 90th percentile of the step, which varies in data rounded to significant digits."""
        return self._step_quantile(0.9)

    def _step_quantile(self, level: float) -> float:
        """Return a weighted quantile of the rounding step.

        A tied value's step is its distance to the nearest other value. An untied value's is zero.
        """
        is_tied = self.repeats > _TIE_REPEATS
        tied_masses = self.deflated_masses[is_tied]
        untied_mass = 1 - tied_masses.sum()
        if untied_mass > level - 1e-9 or len(self.values) < 2:
            return 0.0
        return weighted_quantile(
            self._distances_to_nearest[is_tied], tied_masses, level - untied_mass
        )

    @cached_property
    def _distances_to_nearest(self) -> Array:
        gaps = np.concatenate([[np.inf], np.diff(self.values), [np.inf]])
        return np.minimum(gaps[:-1], gaps[1:])

    @cached_property
    def heaps(self) -> Indices:
        """The positions in `values` of those that are repeated five times or more."""
        return np.flatnonzero(self.repeats > _HEAP_REPEATS)

    @cached_property
    def repeats_beside_heaps(self) -> Array:
        """The number of observations at a typical neighbour of each heap.

        It is the second highest among the two values on either side. The highest is passed over
        because it may be another heap.
        """
        last = len(self.values) - 1
        neighbours = self.heaps[:, None] + np.array(_NEIGHBOUR_OFFSETS)
        # Positions past either end are reflected back.
        neighbours = np.abs(neighbours)
        neighbours = np.minimum(neighbours, 2 * last - neighbours)
        neighbours = np.clip(neighbours, 0, last)

        distances = np.abs(self.values[neighbours] - self.values[self.heaps, None])
        is_near = distances < _NEIGHBOUR_REACH * self._typical_gaps_at_heaps()[:, None]
        neighbour_repeats = np.where(is_near, self.repeats[neighbours], 1)
        return np.sort(neighbour_repeats)[:, -2]

    def _typical_gaps_at_heaps(self) -> Array:
        """Return, for each heap, a gap a little above the median of the gaps around it."""
        gaps = np.diff(self.values)
        count = min(_LOCAL_GAPS, len(gaps))
        starts = np.clip(self.heaps - _LOCAL_GAPS // 2, 0, len(gaps) - count)
        local_gaps = gaps[starts[:, None] + np.arange(count)]
        return np.sort(local_gaps)[:, count * 5 // 8]

    @cached_property
    def point_masses(self) -> PointMasses:
        lowest_threshold = _POINT_MASS_FACTOR + _POINT_MASS_MARGIN  # Where no neighbour is tied.
        if len(self.values) < _FEWEST_VALUES or self.repeats.max() <= lowest_threshold:
            return PointMasses(np.empty(0, np.intp), np.empty(0))
        thresholds = _POINT_MASS_FACTOR * self.repeats_beside_heaps + _POINT_MASS_MARGIN
        stands_out = self.repeats[self.heaps] > thresholds
        return PointMasses(self.heaps[stands_out], self.repeats_beside_heaps[stands_out])

    @property
    def has_point_masses(self) -> bool:
        return len(self.point_masses.indices) > 0

    def deflation_factors(self, column: Array) -> Array:
        """Return a factor for each row's weight that makes point masses as light as neighbours.

        The factor is 1 for a row that is at no point mass.
        """
        indices, neighbour_repeats = self.point_masses
        factors = neighbour_repeats / self.repeats[indices]
        # Near-ties were merged downwards, so a value stands for all rows below the next value.
        starts = self.values[indices]
        ends = np.append(self.values, np.inf)[indices + 1]
        preceding = np.searchsorted(starts, column, side="right") - 1
        preceding = np.maximum(preceding, 0)
        is_at_point_mass = (starts[preceding] <= column) & (column < ends[preceding])
        return np.where(is_at_point_mass, factors[preceding], 1)

    @cached_property
    def deflated_masses(self) -> Array:
        """The `masses` after each point mass is made as light as its neighbours. They sum to 1."""
        indices, neighbour_repeats = self.point_masses
        masses = self.masses.copy()
        masses[indices] *= neighbour_repeats / self.repeats[indices]
        return masses / masses.sum()

    @property
    def deflated_repeats(self) -> Array:
        """The `repeats` after each point mass is made as common as its neighbours."""
        indices, neighbour_repeats = self.point_masses
        repeats = self.repeats.copy()
        repeats[indices] = neighbour_repeats
        return repeats


def weighted_quantile(values: Array, masses: Array, mass_below: float) -> float:
    """Return the least value at which the cumulative mass reaches `mass_below`."""
    order = np.argsort(values)
    cumulative = np.cumsum(masses[order][:-1])
    rank = np.searchsorted(cumulative, mass_below)
    return float(values[order[rank]])

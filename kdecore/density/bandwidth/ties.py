"""Ties, which come from rounding, from point masses or from repeated rows, and mislead a rule."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdecore._utils.validation import Array, Indices, Mask

_OF_SIZE, _OF_RANGE = 1e-10, 1e-9
_NEAR_ZERO = 1e-3
"""Of the bulk's width. A smaller value may be the difference of two such, and have their error."""
_FEWEST_REPEATS, _FEWEST_SPIKES = 5, 3
_FEWEST_VALUES = 10
"""A column with ties and fewer values than this is discrete."""


def with_exact_ties(ordered: Array) -> Array:
    """Sorted values, with each cluster that differs only by floating-point error made one value.

    Such a cluster is narrow beside both its own size and the data's range. The first spares data
    that have a far outlier, and the second spares data at a large offset.
    """
    gaps, widest = np.diff(ordered), _OF_RANGE * (ordered[-1] - ordered[0])
    tail = len(ordered) // 10
    least = _NEAR_ZERO * (ordered[-1 - tail] - ordered[tail]) if tail else 0.0
    (close,) = np.nonzero(gaps <= widest)
    close = close[gaps[close] <= _OF_SIZE * np.maximum(np.abs(ordered[close]), least)]
    if not gaps[close].any():
        return ordered
    is_first = np.append(True, np.diff(close) > 1)
    low, high = ordered[close[is_first]], ordered[close[np.roll(is_first, -1)] + 1]
    narrow = high - low <= np.minimum(widest, _OF_SIZE * np.maximum(np.abs(low), least))
    cluster, merged = np.cumsum(is_first) - 1, ordered.copy()
    merged[close[narrow[cluster]] + 1] = low[cluster[narrow[cluster]]]
    return merged


def refuse_noise(column: Array, low: float, high: float, name: str) -> None:
    """A whole column may be one such cluster. Whole numbers are exact at any offset."""
    if high - low <= _OF_SIZE / 50 * abs(low) and (column % 1).any():
        raise ValueError(
            f"{name} varies only by {high - low:.2g} around {low:g}, which is as little as "
            "floating-point error, so a bandwidth rule has no spread to use; leave that column "
            "out, subtract its offset, or give the bandwidth as a number"
        )


@dataclass(frozen=True, eq=False)
class Ties:
    """A column's distinct values, with the number of observations and the weight at each."""

    values: Array
    repeats: Array
    masses: Array

    @classmethod
    def of(cls, ordered: Array, weights: Array | None, *, counts: bool) -> "Ties":
        (starts,) = np.nonzero(np.append(True, ordered[1:] != ordered[:-1]))
        rows = np.diff(starts, append=len(ordered)).astype(float)
        masses = rows if weights is None else np.add.reduceat(weights, starts)
        return cls(ordered[starts], masses if counts else rows, masses / masses.sum())

    @cached_property
    def step(self) -> float:
        """The usual step between values if they are rounded, and else zero.

        Rounding leaves equal gaps beside the tied values, which chance does for one in six.
        """
        (tied,) = np.nonzero(self.repeats > 1.5)
        if not len(tied) or len(self.values) < 2:
            return 0.0
        left, right = self._gaps[tied], self._gaps[tied + 1]
        nearest = np.minimum(left, right)
        usual = float(np.sort(nearest)[(len(tied) - 1) // 2])
        regular = (nearest > 0.85 * np.maximum(left, right)) | _alike(nearest, usual, 0.1)
        is_rounded = regular.mean() > 0.25 + 0.8 / math.sqrt(len(tied))
        return usual if is_rounded or len(self.values) < _FEWEST_VALUES else 0.0

    @cached_property
    def point_masses(self) -> tuple[Indices, Array]:
        """The values that are far more common than their neighbours, and the latter's repeats."""
        if len(self.values) < _FEWEST_VALUES:
            return self._heaps[:0], np.empty(0)
        alone = self.repeats[self._heaps] > 4 * self._levels + 4
        return self._heaps[alone], self._levels[alone]

    def levelling(self, column: Array) -> Array:
        """For each row, the factor that brings a point mass down to the level of its neighbours."""
        atoms, levels = self.point_masses
        starts = self.values[atoms]
        ends = np.append(self.values, np.inf)[atoms + 1]
        factors = levels / self.repeats[atoms]
        before = np.maximum(np.searchsorted(starts, column, side="right") - 1, 0)
        return np.where((starts[before] <= column) & (column < ends[before]), factors[before], 1)

    @property
    def levelled_masses(self) -> Array:
        atoms, levels = self.point_masses
        masses = self.masses.copy()
        masses[atoms] *= levels / self.repeats[atoms]
        return masses / masses.sum()

    @cached_property
    def dispersion(self) -> float:
        """How many times noisier the column is than independent draws, but for its point masses.

        Without rounding, a repeated value is one draw. With it, the repeats of neighbouring values
        would differ by Poisson's noise alone.
        """
        atoms, levels = self.point_masses
        repeats = self.repeats.copy()
        repeats[atoms] = levels
        if not self.step:
            return max(float(repeats @ repeats / repeats.sum()), 1)
        is_step = _alike(self._gaps, self.step, 0.1)
        (inner,) = np.nonzero(is_step[:-1] & is_step[1:])
        if len(inner) < 30:
            return 1.0
        before, own, after = repeats[inner - 1], repeats[inner], repeats[inner + 1]
        squares = (before - 2 * own + after) ** 2 / (2 * (before + own + after))
        # The median of chi-squared with one degree of freedom.
        found = float(np.median(squares)) / 0.455
        return found if found > 1 + 8 / math.sqrt(len(inner)) else 1.0

    def without_comb(self, width: float) -> float:
        """The least bandwidth from this one up at which rounded values get no spike each."""
        while (wider := self._comb_step(width) / 2) > width:
            width = wider
        return width

    def _comb_step(self, width: float) -> float:
        """The step between the teeth of a comb at this bandwidth, or zero if there is none."""
        if len(self._heaps) < _FEWEST_SPIKES:
            return 0.0
        spikes = self._spikes(width)
        masses = self.masses[spikes]
        # One or two point masses do not make a comb of some stray ties.
        if np.sort(masses)[: 1 - _FEWEST_SPIKES].sum() < 0.005:
            return 0.0
        # Light spikes may be chance ties between the true ones.
        teeth = spikes[masses >= np.sort(masses)[-_FEWEST_SPIKES] / 2]
        gaps = np.diff(self.values[teeth])
        step = float(np.sort(gaps)[(len(gaps) - 1) // 2])
        # A few point masses far apart, such as those at a scale's ends and middle, are no comb.
        low, high = self.values[np.searchsorted(np.cumsum(self.masses), [0.05, 0.95])]
        is_regular = _alike(gaps, step, 0.02).sum() >= max(2, len(gaps) / 2)
        if is_regular and 3 * step < high - low:
            return step
        is_discrete = self.masses[self._heaps].sum() > 0.8 and masses.sum() - masses.max() > 0.1
        # Uneven teeth merge a few at a time.
        return min(step, 2.5 * width) if is_discrete else 0.0

    def _spikes(self, width: float) -> Indices:
        """The often repeated values that would each stand out.

        Each outweighs the others within two bandwidths, and has a sixteenth of all the weight
        there, which adds a tenth to the density. It is also alone there, or well above chance.
        """
        heaps = self._heaps
        centres, masses, radius = self.values[heaps], self.masses[heaps], 2.0001 * width
        among_heaps = masses / _weight_near(centres, masses, centres, radius)
        among_all = masses / _weight_near(self.values, self.masses, centres, radius)
        stands_out = (among_all > 1 / 2) | (self.repeats[heaps] > 2 * self._levels + 3)
        return heaps[(among_heaps > 1 / 2) & (among_all > 1 / 16) & stands_out]

    @cached_property
    def _heaps(self) -> Indices:
        return np.flatnonzero(self.repeats > _FEWEST_REPEATS - 0.5)

    @cached_property
    def _levels(self) -> Array:
        """The repeats beside each heap: the second highest of four, lest one other heap hide it."""
        padded = np.pad(self.repeats, 2, mode="reflect")
        return np.sort(padded[self._heaps[:, None] + np.array([0, 1, 3, 4])])[:, 2]

    @cached_property
    def _gaps(self) -> Array:
        """The gap below each value, and then that above the last."""
        return np.diff(self.values, prepend=-np.inf, append=np.inf)


def _alike(gaps: Array, step: float, tolerance: float) -> Mask:
    return np.abs(gaps - step) < tolerance * step


def _weight_near(values: Array, masses: Array, centres: Array, radius: float) -> Array:
    below = np.append(0, np.cumsum(masses))
    first = np.searchsorted(values, centres - radius)
    near = below[np.searchsorted(values, centres + radius, side="right")] - below[first]
    return np.maximum(near, 1e-300)

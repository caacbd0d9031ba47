"""Ties, which come from rounding, from point masses or from repeated rows, and mislead a rule."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdecore._utils.validation import Array, Indices, Mask
from kdecore.density.bandwidth.subsample import spaced_by_weight
from kdecore.kernels import Kernel, transform

_OF_SIZE, _OF_RANGE = 1e-10, 1e-9
_NEAR_ZERO = 1e-3
"""Of the bulk's width. A smaller value may be the difference of two such, and have their error."""
_FEWEST_REPEATS, _FEWEST_SPIKES = 5, 3
_FEWEST_VALUES = 10
"""Among fewer values than this, none is told apart as a point mass."""
_SHORTEST_RUN, _LONGEST_RUN, _MOST_RUNS = 16, 64, 64
_VISIBLE = 0.05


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
        """The usual step between values, or zero if most rows are not tied."""
        return self._step_at(0.5)

    @cached_property
    def coarse_step(self) -> float:
        """The step of the most coarsely rounded tenth, as with significant digits or logarithms."""
        return self._step_at(0.9)

    def _step_at(self, level: float) -> float:
        """A quantile, by weight, of the distance from a tied value to the nearest other."""
        tied, masses = self.repeats > 1.5, self.levelled_masses
        untied = 1 - masses[tied].sum()
        if untied > level - 1e-9 or len(self.values) < 2:
            return 0.0
        return _quantile(self._nearest[tied], masses[tied], level - untied)

    @cached_property
    def _nearest(self) -> Array:
        gaps = np.concatenate([[np.inf], np.diff(self.values), [np.inf]])
        return np.minimum(gaps[:-1], gaps[1:])

    @cached_property
    def point_masses(self) -> tuple[Indices, Array]:
        """The values that are far more common than their neighbours, and the latter's repeats."""
        if len(self.values) < _FEWEST_VALUES or self.repeats.max() <= 8:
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

    @cached_property
    def levelled_masses(self) -> Array:
        atoms, levels = self.point_masses
        masses = self.masses.copy()
        masses[atoms] *= levels / self.repeats[atoms]
        return masses / masses.sum()

    @cached_property
    def dispersion(self) -> float:
        """How many times noisier the column is than independent draws, but for its point masses.

        Ties from rounding leave the noise as it was, but repeated rows multiply it.
        """
        atoms, levels = self.point_masses
        repeats = self.repeats.copy()
        repeats[atoms] = levels
        most = float(repeats @ repeats / repeats.sum())
        if most < 1.05 or len(repeats) < 2 * _SHORTEST_RUN:
            return 1.0
        found = _local_noise(self.values, repeats)
        independent = min(len(repeats) / 4, 8 * _MOST_RUNS)
        if found > 0.7 * most:
            return most
        return found if found > 1 + 3 / math.sqrt(independent) else 1.0

    def without_comb(self, width: float, kernel: Kernel | None = None) -> float:
        """The least bandwidth from this one up at which rounded values get no spike each.

        A `kernel` that is rougher than the Gaussian may need more, until its ripple is a tenth.
        """
        while (wider := self._comb_step(width) / 2) > width:
            width = wider
        if kernel is None or self.step < width / 2 or self.masses[self._heaps].sum() < 0.8:
            return width
        widths = width * 1.02 ** np.arange(64)
        ripples = 2 * np.abs(transform(kernel, 2 * math.pi * widths / self.step))
        return float(widths[np.argmax(ripples < 0.1)])

    def _comb_step(self, width: float) -> float:
        """The step between the teeth of a comb at this bandwidth, or zero if there is none."""
        if len(self._heaps) < _FEWEST_SPIKES:
            return 0.0
        spikes = self._spikes(width)
        if len(spikes) < _FEWEST_SPIKES:
            return 0.0
        # Light spikes may be chance ties between the true ones.
        masses = self.masses[spikes]
        teeth = spikes[masses >= np.sort(masses)[-_FEWEST_SPIKES] / 2]
        gaps = np.diff(self.values[teeth])
        step = float(np.sort(gaps)[(len(gaps) - 1) // 2])
        # Codes for missing data, or point masses at a scale's ends and middle, are too far apart.
        low, high = (_quantile(self.values, self.levelled_masses, q) for q in (0.25, 0.75))
        is_regular = _alike(gaps, step, 0.02).sum() >= max(2, len(gaps) / 2)
        if is_regular and step < 0.8 * (high - low):
            return step
        is_discrete = self.masses[self._heaps].sum() > 0.8 and masses.sum() - masses.max() > 0.2
        # Uneven teeth merge a few at a time.
        return min(step, 2.5 * width) if is_discrete else 0.0

    def _spikes(self, width: float) -> Indices:
        """The often repeated values that would each show as a spike at this bandwidth."""
        heaps, radius = self._heaps, 2.0001 * width
        masses = self.masses[heaps]
        shares = masses / _weight_near(self.values, self.masses, self.values[heaps], radius)
        # A share of 4% within two bandwidths adds 6% to the density.
        is_above_chance = (shares > 1 / 2) | (self.repeats[heaps] > 2 * self._levels + 3)
        spikes = heaps[(shares > 0.04) & is_above_chance]
        if len(spikes) < _FEWEST_SPIKES:
            return spikes
        places = self.values[spaced_by_weight(self.levelled_masses, 64)]
        peak = _weight_near(self.values, self.levelled_masses, places, 1.25 * width).max()
        spikes = spikes[self.masses[spikes] > _VISIBLE * peak]
        # Those within two bandwidths of one another merge.
        centres, masses = self.values[spikes], self.masses[spikes]
        return spikes[masses > _weight_near(centres, masses, centres, radius) / 2]

    @cached_property
    def _heaps(self) -> Indices:
        return np.flatnonzero(self.repeats > _FEWEST_REPEATS - 0.5)

    @cached_property
    def _levels(self) -> Array:
        """The repeats beside each heap: the second highest of four, lest one other heap hide it.

        A value that is far off by the standard of the nearest sixteen is no neighbour.
        """
        heaps, last = self._heaps[:, None], len(self.values) - 1
        beside = np.abs(heaps + np.array([-2, -1, 1, 2]))
        beside = np.clip(np.minimum(beside, 2 * last - beside), 0, last)
        starts = np.clip(heaps - 8, 0, max(last - 16, 0))
        gaps = np.diff(self.values)[starts + np.arange(min(16, last))]
        reach = 10 * np.sort(gaps)[:, gaps.shape[1] * 5 // 8, None]
        is_near = np.abs(self.values[beside] - self.values[heaps]) < reach
        return np.sort(np.where(is_near, self.repeats[beside], 1))[:, 2]


def _local_noise(values: Array, repeats: Array) -> float:
    """The power of some runs of values at high frequencies, over that of independent draws."""
    length = min(len(values) // 2, _LONGEST_RUN)
    starts = spaced_by_weight(repeats, min(len(values) // 8, _MOST_RUNS)) - length // 2
    runs = np.clip(starts, 0, len(values) - length - 1)[:, None] + np.arange(length + 1)
    places = values[runs] - values[runs[:, :1]]
    places /= places[:, -1:]
    taper = np.sin(math.pi * places) ** 4
    tapered = taper * repeats[runs]
    # Under half a turn for each gap, which misses the spikes that rounding makes.
    turns = np.linspace(max(0.12 * length, 4.5), 0.46 * length, 8).reshape(-1, 1, 1)
    powers = np.abs((tapered * np.exp(2j * math.pi * turns * places)).sum(axis=2)) ** 2
    ratios = powers / ((taper * tapered).sum(axis=1) + 1e-300)
    # An edge of the density, or a second rounding, has power of its own. Clipping an exponential
    # variable at four medians leaves 15/16 of its mean.
    median = np.sort(ratios, axis=None)[ratios.size // 2]
    return float(np.minimum(ratios, 4 * median).mean()) * 16 / 15


def _quantile(values: Array, masses: Array, below: float) -> float:
    """The value that has this much mass below it."""
    order = np.argsort(values)
    return float(values[order[np.searchsorted(np.cumsum(masses[order][:-1]), below)]])


def _alike(gaps: Array, step: float, tolerance: float) -> Mask:
    return np.abs(gaps - step) < tolerance * step


def _weight_near(values: Array, masses: Array, centres: Array, radius: float) -> Array:
    below = np.concatenate([[0], masses.cumsum()])
    first = np.searchsorted(values, centres - radius)
    near = below[np.searchsorted(values, centres + radius, side="right")] - below[first]
    return np.maximum(near, 1e-300)

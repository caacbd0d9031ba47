"""The least bandwidth at which rounded values are not drawn as a comb.

A comb is a row of spikes in the estimate, one at each rounded or heaped value. Those spikes are its
teeth. A Gaussian kernel smooths them away once its bandwidth is half the step between them.

The thresholds were tuned on examples, and are not derived.
"""

import math

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.density.bandwidth.subsample import spaced_by_weight
from kdecore.density.bandwidth.ties import Ties, weighted_quantile
from kdecore.kernels import Kernel, transform

_FEWEST_TEETH = 3
_GAP_TOLERANCE = 0.02
"""A gap between teeth equals the step if it is within this fraction of it."""
_LONGEST_STEP = 0.8
"""Spikes more than this many interquartile ranges apart are not a comb. They are more likely codes
for missing data, or point masses at the ends and middle of a scale."""
_DISCRETE_SHARE = 0.8
"""A column is discrete if its heaps hold this share of the weight."""
_LEAST_SHARE_OF_OTHER_SPIKES = 0.2
"""Unevenly spaced spikes are a comb only if this share of the weight is outside the heaviest."""
_UNEVEN_STEP = 2.5
"""Uneven teeth count as at most this many bandwidths apart, so that they merge a few at a time."""

_MERGING_RADIUS = 2.0001
"""Spikes merge within two bandwidths. The excess takes in a value at exactly that distance."""
_LEAST_LOCAL_SHARE = 0.04
"""A heap with this share of the weight within two bandwidths adds 6% to the density there."""
_LEAST_RELATIVE_HEIGHT = 0.05
"""A spike lower than this fraction of the density's peak is not seen."""
_BOX_RADIUS = 1.25
"""A box kernel of this radius, about √(π/2), is as tall as the standard Gaussian."""
_PEAK_CANDIDATES = 64

_LARGEST_RIPPLE = 0.1
_WIDENINGS = 1.02 ** np.arange(64)
_TINY = 1e-300


def width_without_comb(ties: Ties, width: float, kernel: Kernel | None = None) -> float:
    """Return the least bandwidth, no less than `width`, that does not draw the column as a comb.

    A `kernel` that is rougher than the Gaussian may need more than half the comb's step.
    """
    while (half_step := _comb_step(ties, width) / 2) > width:
        width = half_step
    if kernel is None or ties.step < width / 2 or _heaped_share(ties) < _DISCRETE_SHARE:
        return width
    # By Poisson's summation formula, kernels on a lattice ripple by twice their transform at the
    # lattice's frequency.
    candidates = width * _WIDENINGS
    ripples = 2 * np.abs(transform(kernel, 2 * math.pi * candidates / ties.step))
    first_smooth = np.argmax(ripples < _LARGEST_RIPPLE)
    return float(candidates[first_smooth])


def _heaped_share(ties: Ties) -> float:
    return ties.masses[ties.heaps].sum()


def _comb_step(ties: Ties, width: float) -> float:
    """Return the step between the teeth of a comb at this bandwidth, or zero if there is none."""
    if len(ties.heaps) < _FEWEST_TEETH:
        return 0.0
    spikes = _spikes(ties, width)
    if len(spikes) < _FEWEST_TEETH:
        return 0.0
    # Light spikes may be chance ties between the true teeth.
    masses = ties.masses[spikes]
    third_heaviest = np.sort(masses)[-_FEWEST_TEETH]
    least_tooth_mass = third_heaviest / 2
    teeth = spikes[masses >= least_tooth_mass]
    gaps = np.diff(ties.values[teeth])
    lower_median = (len(gaps) - 1) // 2
    step = float(np.sort(gaps)[lower_median])

    equal_gaps = np.count_nonzero(np.abs(gaps - step) < _GAP_TOLERANCE * step)
    is_evenly_spaced = equal_gaps >= max(_FEWEST_TEETH - 1, len(gaps) / 2)
    if is_evenly_spaced and step < _LONGEST_STEP * _interquartile_range(ties):
        return step
    is_discrete = _heaped_share(ties) > _DISCRETE_SHARE
    share_of_other_spikes = masses.sum() - masses.max()
    if is_discrete and share_of_other_spikes > _LEAST_SHARE_OF_OTHER_SPIKES:
        return min(step, _UNEVEN_STEP * width)
    return 0.0


def _interquartile_range(ties: Ties) -> float:
    lower = weighted_quantile(ties.values, ties.deflated_masses, 0.25)
    upper = weighted_quantile(ties.values, ties.deflated_masses, 0.75)
    return upper - lower


def _spikes(ties: Ties, width: float) -> Indices:
    """Return the positions in `ties.values` of the heaps that show as spikes at this bandwidth."""
    heaps = ties.heaps
    radius = _MERGING_RADIUS * width
    nearby_masses = _mass_within(radius, ties.values[heaps], ties.values, ties.masses)
    local_shares = ties.masses[heaps] / nearby_masses
    # A heap is no accident if it holds most of the weight near it, or dwarfs its neighbours.
    most_repeats_by_chance = 2 * ties.repeats_beside_heaps + 3
    is_above_chance = (local_shares > 1 / 2) | (ties.repeats[heaps] > most_repeats_by_chance)
    spikes = heaps[is_above_chance & (local_shares > _LEAST_LOCAL_SHARE)]
    if len(spikes) < _FEWEST_TEETH:
        return spikes

    is_visible = ties.masses[spikes] > _LEAST_RELATIVE_HEIGHT * _mass_at_peak(ties, width)
    spikes = spikes[is_visible]

    # A spike shows on its own only if it outweighs all those that it merges with.
    centres = ties.values[spikes]
    masses = ties.masses[spikes]
    merged_masses = _mass_within(radius, centres, centres, masses)
    return spikes[masses > merged_masses / 2]


def _mass_at_peak(ties: Ties, width: float) -> float:
    """Estimate the mass that one kernel would need to be as tall as the density's peak."""
    masses = ties.deflated_masses
    candidates = ties.values[spaced_by_weight(masses, _PEAK_CANDIDATES)]
    return _mass_within(_BOX_RADIUS * width, candidates, ties.values, masses).max()


def _mass_within(radius: float, centres: Array, values: Array, masses: Array) -> Array:
    """Return the mass of the sorted `values` within `radius` of each centre. It is never zero."""
    cumulative = np.concatenate([[0], masses.cumsum()])
    starts = np.searchsorted(values, centres - radius)
    ends = np.searchsorted(values, centres + radius, side="right")
    return np.maximum(cumulative[ends] - cumulative[starts], _TINY)

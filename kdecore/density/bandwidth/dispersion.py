"""How much a column's ties add to the sampling variance of a density estimate.

Rounding leaves the variance as it was, but repeated rows, as in a Metropolis chain, multiply it.
The two are told apart by the periodogram at high frequencies, where a smooth density has no power.

The thresholds and the sizes of the windows were tuned on examples, and are not derived.
"""

import math

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.subsample import spaced_by_weight
from kdecore.density.bandwidth.ties import Ties

_NEGLIGIBLE_DISPERSION = 1.05
_NEARLY_ALL = 0.7
"""If the estimate is above this fraction of its upper limit, all ties count as repeated rows."""
_STANDARD_ERRORS = 3
"""An estimate within this many standard errors of 1 is put down to chance."""
_FEWEST_VALUES = 32
_LONGEST_WINDOW = 64
_MOST_WINDOWS = 64
_VALUES_PER_WINDOW = 8
"""One window is taken for every so many distinct values. Windows may overlap."""
_FREQUENCIES = 8
_LOWEST_FREQUENCY = 0.12
_HIGHEST_FREQUENCY = 0.46
"""Both are in cycles per gap between values. Staying under 1/2 avoids the peaks of rounding."""
_FEWEST_CYCLES = 4.5
"""A wave with fewer cycles in a window would pick up the power of the taper itself."""
_TINY = 1e-300


def dispersion_of(ties: Ties) -> float:
    """Return the ratio of the column's sampling variance to that of independent draws.

    Point masses are left out.
    """
    repeats = ties.deflated_repeats
    # This would be the dispersion if every tie were a repeated row.
    upper_limit = float(repeats @ repeats / repeats.sum())
    if upper_limit < _NEGLIGIBLE_DISPERSION or len(repeats) < _FEWEST_VALUES:
        return 1.0
    estimate = _high_frequency_power(ties.values, repeats)
    if estimate > _NEARLY_ALL * upper_limit:
        return upper_limit
    # Roughly one ordinate of the periodogram is independent for every four values.
    independent_ordinates = min(len(repeats) / 4, _FREQUENCIES * _MOST_WINDOWS)
    if estimate > 1 + _STANDARD_ERRORS / math.sqrt(independent_ordinates):
        return estimate
    return 1.0


def _high_frequency_power(values: Array, repeats: Array) -> float:
    """Return the mean periodogram in some windows, relative to that of independent draws."""
    length = min(len(values) // 2, _LONGEST_WINDOW)
    count = min(len(values) // _VALUES_PER_WINDOW, _MOST_WINDOWS)
    centres = spaced_by_weight(repeats, count)
    starts = np.clip(centres - length // 2, 0, len(values) - length - 1)
    windows = starts[:, None] + np.arange(length + 1)

    # Each window is mapped onto [0, 1], and tapered to zero at both ends.
    positions = values[windows] - values[starts, None]
    positions /= positions[:, -1:]
    taper = np.sin(math.pi * positions) ** 4
    tapered_repeats = taper * repeats[windows]

    fewest_cycles = max(_LOWEST_FREQUENCY * length, _FEWEST_CYCLES)
    cycles = np.linspace(fewest_cycles, _HIGHEST_FREQUENCY * length, _FREQUENCIES)
    waves = np.exp(2j * math.pi * cycles[:, None, None] * positions)
    powers = np.abs((tapered_repeats * waves).sum(axis=2)) ** 2
    powers_if_independent = (taper * tapered_repeats).sum(axis=1)
    return _robust_exponential_mean(powers / (powers_if_independent + _TINY))


def _robust_exponential_mean(draws: Array) -> float:
    """Estimate the mean of exponential variables, a few of which may be far too large.

    An edge of the density, or a second rounding, gives such outliers.
    """
    median = np.sort(draws, axis=None)[draws.size // 2]
    # Clipping an exponential variable at four medians leaves 15/16 of its mean.
    clipped = np.minimum(draws, 4 * median)
    return float(clipped.mean()) * 16 / 15

"""Ties, near-ties and rounding, which mislead every bandwidth rule in the same way."""

import warnings

import numpy as np

from kdecore._utils.validation import Array

_OF_SIZE, _OF_RANGE = 1e-10, 1e-9
_FEWEST_REPEATS, _FEWEST_SPIKES, _LEAST_SHARE = 5, 3, 0.01


def with_exact_ties(ordered: Array) -> Array:
    """Sorted values, with each cluster that differs only by floating-point error made one value.

    Such a cluster is narrow beside both its own size and the data's range. The first spares data
    that have a far outlier, and the second spares data at a large offset.
    """
    gaps, widest = np.diff(ordered), _OF_RANGE * (ordered[-1] - ordered[0])
    (close,) = np.nonzero(gaps <= widest)
    close = close[gaps[close] <= _OF_SIZE * np.abs(ordered[close])]
    if not gaps[close].any():
        return ordered
    is_first = np.append(True, np.diff(close) > 1)
    low, high = ordered[close[is_first]], ordered[close[np.roll(is_first, -1)] + 1]
    narrow = high - low <= np.minimum(widest, _OF_SIZE * np.abs(low))
    cluster, merged = np.cumsum(is_first) - 1, ordered.copy()
    merged[close[narrow[cluster]] + 1] = low[cluster[narrow[cluster]]]
    return merged


def warn_of_noise(column: Array, low: float, high: float, name: str) -> None:
    """A whole column may be one such cluster, or may be exact at a large offset."""
    if high - low <= _OF_SIZE / 10 * abs(low) and (column % 1).any():
        warnings.warn(
            f"{name} varies only by {high - low:.2g} around {low:g}, which may be floating-point "
            "error; if it is meant to be constant, give the bandwidth as a number or leave it out",
            stacklevel=2,
        )


def warn_of_comb(ordered: Array, masses: Array, counts: bool, h: float, name: str) -> None:
    """Say so if rounded or heaped values would each get a spike of their own.

    A spike is a value that is repeated often, and outweighs all others within two bandwidths.
    """
    if not counts and not (ordered[_FEWEST_REPEATS - 1 :] == ordered[: 1 - _FEWEST_REPEATS]).any():
        return
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    values, masses = ordered[starts], np.add.reduceat(masses, starts)
    repeats = masses if counts else np.diff(starts, append=len(ordered))
    (spikes,) = np.nonzero(repeats > _FEWEST_REPEATS - 0.5)
    below, radius = np.append(0, np.cumsum(masses)), 2.0001 * h
    first = np.searchsorted(values, values[spikes] - radius)
    last = np.searchsorted(values, values[spikes] + radius, side="right")
    spikes = spikes[2 * masses[spikes] > below[last] - below[first]]
    if len(spikes) < _FEWEST_SPIKES or masses[spikes].sum() < _LEAST_SHARE * below[-1]:
        return
    steps, beside = np.diff(values[spikes]), np.minimum(masses[spikes][1:], masses[spikes][:-1])
    step = np.quantile(steps, 0.5, weights=beside, method="inverted_cdf")
    warnings.warn(
        f"{name} has ties at steps of about {step:.3g}, and the bandwidth {h:.3g} gives each a "
        f"spike; for a smooth estimate give a bandwidth of {step / 2:.3g} or more, or add "
        "uniform noise one step wide to the data",
        stacklevel=5,
    )

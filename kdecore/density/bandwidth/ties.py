"""Ties, near-ties and rounding, which mislead every bandwidth rule in the same way."""

import warnings

import numpy as np

from kdecore._utils.validation import Array

_OF_SIZE, _OF_RANGE = 1e-10, 1e-9
_FEWEST_REPEATS, _FEWEST_SPIKES, _LEAST_SHARE = 5, 3, 0.01
_POINT_MASS, _FEWEST_VALUES = 0.25, 20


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

    A heap is a value that is repeated often. It is a spike if it outweighs the other heaps within
    two bandwidths, and has a sixteenth of all the weight there, which adds a tenth to the density.
    """
    if not counts and not (ordered[_FEWEST_REPEATS - 1 :] == ordered[: 1 - _FEWEST_REPEATS]).any():
        return
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    values, masses = ordered[starts], np.add.reduceat(masses, starts)
    repeats = masses if counts else np.diff(starts, append=len(ordered))
    (heaps,) = np.nonzero(repeats > _FEWEST_REPEATS - 0.5)
    radius = 2.0001 * h
    among_heaps = masses[heaps] / _weight_near(values[heaps], masses[heaps], values[heaps], radius)
    among_all = masses[heaps] / _weight_near(values, masses, values[heaps], radius)
    spikes = heaps[(among_heaps > 1 / 2) & (among_all > 1 / 16)]
    if len(spikes) < _FEWEST_SPIKES or masses[spikes].sum() < _LEAST_SHARE * masses.sum():
        alone = masses[heaps[among_all > 0.9]] / masses.sum()
        if len(values) > _FEWEST_VALUES and alone.max(initial=0) > _POINT_MASS:
            warnings.warn(
                f"one value of {name} holds {alone.max():.0%} of the weight, and the bandwidth "
                f"{h:.3g} shows it as a spike; a point mass has no density, so report its share "
                "and estimate from the other rows, or give the bandwidth as a number",
                stacklevel=6,
            )
        return
    # Light spikes may be chance ties between the true ones.
    heavy = masses[spikes] >= np.sort(masses[spikes])[-_FEWEST_SPIKES] / 2
    step = np.quantile(np.diff(values[spikes[heavy]]), 0.5, method="lower")
    warnings.warn(
        f"{name} has ties at steps of about {step:.3g}, and the bandwidth {h:.3g} gives each a "
        f"spike; for a smooth estimate give a bandwidth of {step / 2:.3g} or more, or add "
        "uniform noise one step wide to the data",
        stacklevel=6,
    )


def _weight_near(values: Array, masses: Array, centres: Array, radius: float) -> Array:
    below = np.append(0, np.cumsum(masses))
    first = np.searchsorted(values, centres - radius)
    return below[np.searchsorted(values, centres + radius, side="right")] - below[first]

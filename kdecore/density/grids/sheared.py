"""Sums of tilted Gaussians on a tensor grid, which whitening shears.

The sum is band-limited, so a coarse grid in the kernel's own axes gives its Fourier series. The
whitening is triangular, so that series is summed one axis at a time, and each shear is a phase.
"""

import math
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.functionals.coordinates import Coordinates

_LEAST_TOL = 1e-11
_SAFETY = 100
"""Interpolation can magnify the errors of the coarse grid, by less than this."""
_MOST_WAVES = 2**22


def sheared_sums(kde: Any, lines: list[Array], tol: float) -> Array | None:
    """The sums on a grid in smoothing coordinates, or None if its nodes are too few to gain."""
    coordinates = Coordinates(kde)
    if tol < _LEAST_TOL or not kde._sums.profile.is_gaussian or coordinates.root is None:
        return None
    accuracy = tol / _SAFETY
    low, high = coordinates.support(accuracy)
    spacing = coordinates.narrowest * math.pi / math.sqrt(-2 * math.log(accuracy))
    sizes = np.ceil((high - low) / spacing)
    counts = np.array([len(line) for line in lines])
    if (sizes > counts).any() or (sizes * counts).max() > _MOST_WAVES:
        return None
    coarse = [
        np.linspace(*ends, endpoint=False)
        for ends in zip(low, high, sizes.astype(int), strict=True)
    ]
    if (samples := kde._sums.on_grid(coarse, accuracy)) is None:
        return None
    series: Any = np.fft.rfftn(samples, norm="forward")
    series[..., 1:] *= 2
    corner, shear = coordinates.to_smooth(low[None])[0], np.linalg.inv(coordinates.root)
    # Each row of `shifts` is a node of the axes that are done, in aligned coordinates.
    shifts = np.zeros((1, len(lines)))
    for axis, line in enumerate(lines[:-1]):
        steps = np.outer(line - corner[axis], shear[:, axis])
        size, period = len(coarse[axis]), high[axis] - low[axis]
        frequencies = 2 * math.pi * np.fft.fftfreq(size, period / size)
        series = series.reshape(len(shifts), size, -1)
        series *= _waves(shifts[:, axis], frequencies)[:, :, None]
        series = _waves(steps[:, axis], frequencies) @ series
        series[_outside(shifts[:, axis], steps[:, axis], period)] = 0
        shifts = (shifts[:, None] + steps).reshape(-1, len(lines))
    steps, period = (lines[-1] - corner[-1]) * shear[-1, -1], high[-1] - low[-1]
    series = series.reshape(len(shifts), -1)
    frequencies = 2 * math.pi / period * np.arange(series.shape[1])
    series *= _waves(shifts[:, -1], frequencies)
    # Only the real part of the last product is needed, which halves the work.
    sums = series.view(float) @ _waves(-steps, frequencies).view(float).T
    sums[_outside(shifts[:, -1], steps, period)] = 0
    return np.maximum(sums, 0, out=sums).reshape(counts)


def _waves(places: Array, frequencies: Array) -> Any:
    return np.exp(1j * np.outer(places, frequencies))


def _outside(shifts: Array, steps: Array, period: float) -> Any:
    """Where the series would repeat the sum, which is negligible there."""
    return (steps < -shifts[:, None]) | (steps > period - shifts[:, None])

"""Sums of tilted Gaussians on a tensor grid.

Whitening makes the kernels upright, but shears the grid. The sum is band-limited, so a coarse grid
in whitened coordinates gives its Fourier series. The whitening is triangular, so that series can be
summed one axis at a time: the nodes of earlier axes only shift the phases on later ones.
"""

import math
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.density.functionals.coordinates import Coordinates

_LEAST_TOL = 1e-11
_SAFETY = 100
"""Interpolation can magnify the errors of the coarse grid, by less than this."""
_MOST_WAVES = 2**22


def sheared_sums(kde: Any, smooth_axes: list[Array], tol: float) -> Array | None:
    """The sums on a grid in smoothing coordinates, or None if this method would save no time."""
    coordinates = Coordinates(kde)
    if tol < _LEAST_TOL or not kde._sums.profile.is_gaussian or coordinates.root is None:
        return None
    accuracy = tol / _SAFETY
    lows, highs = coordinates.support(accuracy)
    # The Gaussian's spectrum falls to `accuracy` at this frequency, which sets the Nyquist spacing.
    band_limit = math.sqrt(-2 * math.log(accuracy))
    spacing = coordinates.narrowest * math.pi / band_limit
    coarse_counts = np.ceil((highs - lows) / spacing)
    counts = np.array([len(nodes) for nodes in smooth_axes])
    if (coarse_counts > counts).any() or (coarse_counts * counts).max() > _MOST_WAVES:
        return None
    coarse_axes = [
        np.linspace(low, high, int(count), endpoint=False)
        for low, high, count in zip(lows, highs, coarse_counts, strict=True)
    ]
    samples = kde._sums.on_grid(coarse_axes, accuracy)
    if samples is None:
        return None
    (corner,) = coordinates.to_smooth(lows[None])
    offsets = [nodes - start for nodes, start in zip(smooth_axes, corner, strict=True)]
    sums = _interpolate(samples, highs - lows, np.linalg.inv(coordinates.root), offsets)
    return np.maximum(sums, 0, out=sums).reshape(counts)


def _interpolate(samples: Array, periods: Array, shear: Array, offsets: list[Array]) -> Array:
    """The Fourier series of periodic samples at `shear @ x`, for each node x of a tensor grid.

    `shear` is lower triangular. The result has a column for each node of the last axis.
    """
    dim = samples.ndim
    series: Any = np.fft.rfftn(samples, norm="forward")
    series[..., 1:] *= 2  # Each of these frequencies stands for its negative too.
    # There is a row of `shifts` for each combination of the nodes of the axes summed so far.
    shifts = np.zeros((1, dim))
    for axis in range(dim - 1):
        size = samples.shape[axis]
        period = periods[axis]
        steps = np.outer(offsets[axis], shear[:, axis])
        frequencies = 2 * math.pi * np.fft.fftfreq(size, period / size)
        series = series.reshape(len(shifts), size, -1)
        series *= _waves(shifts[:, axis], frequencies)[:, :, None]
        series = _waves(steps[:, axis], frequencies) @ series
        series[_outside_period(shifts[:, axis], steps[:, axis], period)] = 0
        shifts = (shifts[:, None] + steps).reshape(-1, dim)

    steps = offsets[-1] * shear[-1, -1]
    series = series.reshape(len(shifts), -1)
    frequencies = 2 * math.pi / periods[-1] * np.arange(series.shape[1])
    series *= _waves(shifts[:, -1], frequencies)
    # Only the real part of the last product is needed. Taken on real views, it is half the work.
    conjugate_waves = _waves(-steps, frequencies)
    sums = series.view(float) @ conjugate_waves.view(float).T
    sums[_outside_period(shifts[:, -1], steps, periods[-1])] = 0
    return sums


def _waves(places: Array, frequencies: Array) -> Any:
    return np.exp(1j * np.outer(places, frequencies))


def _outside_period(shifts: Array, steps: Array, period: float) -> Mask:
    """Where shift + step is outside [0, period]. There the series repeats, but the sum is 0."""
    column = shifts[:, None]
    return (steps < -column) | (steps > period - column)

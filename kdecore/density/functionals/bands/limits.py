"""The two ends of a band."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaincinv

from kdecore._utils.validation import Array
from kdecore.density.functionals.bands.bootstrap import Process
from kdecore.density.functionals.bands.smoothers import OwnKernel
from kdecore.density.functionals.bands.undersmoothing import undersmoothed

HIGHEST_LEVEL = 0.9999
_DRAWS, _DRAWS_BEYOND = 2000, 20
_LEAST_VARIANCE = 0.05


def band(
    kde: Any, queries: Array, level: float, debias: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    inside = kde._inside(queries)
    low, high = np.zeros((2, len(queries)))
    if not inside.any():
        return low, high
    queries = queries[inside]
    if debias:
        process, bias = undersmoothed(kde, queries)
        centre = process.values
    else:
        process, bias = Process(OwnKernel(kde), kde._align(queries)), 0.0
        centre = kde._sums.at(process.targets, 1e-10)
    # The variance is greater near a wall, by about as much as the kernel's height.
    units = np.sqrt(process.heights)
    draws = max(_DRAWS, math.ceil(_DRAWS_BEYOND / (1 - level)))
    shaped = units * _taper(kde, process) if debias else units
    widths = shaped * np.quantile(process.suprema(shaped, draws, rng), level) + units * bias
    widths = np.maximum(widths, process.steps)
    above = np.maximum(widths, _gamma_margins(process, level))
    if process.smoother.signed:
        ends = centre - above, centre + above
    else:
        ends = np.maximum(centre - widths, 0), np.maximum(centre, 0) + above
    for end, values in zip((low, high), ends, strict=True):
        end[inside] = kde._domain.in_data_units(values * kde._height, queries)
    return low, high


def _taper(kde: Any, process: Process) -> Array:
    """The band's relative width, which is less where the density is low.

    A band that followed the standard errors alone would be narrowest just where chance has left
    too few rows. So it follows the smoother estimate where that is higher, and has a floor.
    """
    variances = np.square(process.standard_errors) / process.heights
    density = np.abs(kde._sums.at(process.targets, 1e-4))
    if not (variances.any() and density.any()):
        return np.ones(len(density))
    shares = np.maximum(variances / variances.max(), density / density.max())
    return np.sqrt(shares + _LEAST_VARIANCE)


def _gamma_margins(process: Process, level: float) -> Array:
    """How far Fay and Feuer's upper limit for a weighted sum of counts lies above the values.

    The bootstrap sees no variance where there happen to be no rows. This allows for one more.
    """
    values = np.maximum(process.values, 0)
    means = values + process.steps
    variances = np.square(process.standard_errors) + np.square(process.steps)
    return gammaincinv(means**2 / variances, (1 + level) / 2) * variances / means - values

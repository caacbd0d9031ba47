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
_FEWEST_DRAWS = 2000
_DRAWS_BEYOND_QUANTILE = 20
_LEAST_VARIANCE_SHARE = 0.05
_CENTRE_TOLERANCE = 1e-10
_TAPER_TOLERANCE = 1e-4


def band(
    kde: Any, queries: Array, level: float, debias: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the band's lower and upper ends at the queries. Both are 0 outside the domain."""
    is_inside = kde._inside(queries)
    low = np.zeros(len(queries))
    high = np.zeros(len(queries))
    if is_inside.any():
        inside = queries[is_inside]
        low_sums, high_sums = _band_of_sums(kde, inside, level, debias, rng)
        low[is_inside] = kde._domain.in_data_units(low_sums * kde._height, inside)
        high[is_inside] = kde._domain.in_data_units(high_sums * kde._height, inside)
    return low, high


def _band_of_sums(
    kde: Any, queries: Array, level: float, debias: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the band's ends in the units of the estimate's kernel sums."""
    if debias:
        process, bias_allowance = undersmoothed(kde, queries)
        centre = process.values
    else:
        process = Process(OwnKernel(kde), kde._align(queries))
        bias_allowance = 0.0
        centre = kde._sums.at(process.targets, _CENTRE_TOLERANCE)

    # The variance is greater near a wall, by about as much as the kernel's height.
    wall_factors = np.sqrt(process.heights)
    relative_widths = wall_factors * _taper(kde, process) if debias else wall_factors
    draws = max(_FEWEST_DRAWS, math.ceil(_DRAWS_BEYOND_QUANTILE / (1 - level)))
    critical_value = np.quantile(process.suprema(relative_widths, draws, rng), level)
    noise_and_bias = relative_widths * critical_value + wall_factors * bias_allowance
    margins = np.maximum(noise_and_bias, process.steps)
    upper_margins = np.maximum(margins, _gamma_margins(process, level))
    if process.smoother.signed:
        return centre - upper_margins, centre + upper_margins
    return np.maximum(centre - margins, 0), np.maximum(centre, 0) + upper_margins


def _taper(kde: Any, process: Process) -> Array:
    """Return the band's relative width at each target, which is less where the density is low.

    A band that followed the standard errors alone would be narrowest just where chance has left
    too few rows. So it follows the original estimate where that is higher, and has a floor.
    """
    variances = np.square(process.standard_errors) / process.heights
    density = np.abs(kde._sums.at(process.targets, _TAPER_TOLERANCE))
    if not (variances.any() and density.any()):
        return np.ones(len(density))
    shares = np.maximum(variances / variances.max(), density / density.max())
    return np.sqrt(shares + _LEAST_VARIANCE_SHARE)


def _gamma_margins(process: Process, level: float) -> Array:
    """Return how far above the values Fay and Feuer's limit for a weighted count lies.

    The bootstrap sees no variance where there happen to be no rows. Their limit is a quantile of
    the gamma law with the mean and the variance that one more row would give.
    """
    values = np.maximum(process.values, 0)
    means = values + process.steps
    variances = np.square(process.standard_errors) + np.square(process.steps)
    gamma_shapes = means**2 / variances
    limits = gammaincinv(gamma_shapes, (1 + level) / 2) * variances / means
    return limits - values

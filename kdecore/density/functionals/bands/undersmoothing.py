"""A bandwidth at which the debiased estimate's bias is small beside its noise, by Lepski's method.

The bandwidth is lowered in steps of a fixed ratio, until no narrower estimate differs by more than
noise. A bias that is just too small to be seen would still spoil a band, so it goes one step
further.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from kdecore._utils.cells import cell_labels
from kdecore._utils.validation import Array, Mask
from kdecore.density.bandwidth.ties import Ties, with_exact_ties
from kdecore.density.functionals.bands.bootstrap import Process
from kdecore.density.functionals.bands.smoothers import debiased
from kdecore.density.functionals.coordinates import Coordinates

_STEPS_AHEAD = 1, 2, 4
"""An estimate is compared with those that are narrower by these numbers of steps."""
_FALSE_ALARM_RATE = 0.01
"""This is low, since a false alarm would select the narrow estimate whose noise caused it."""
_INDEPENDENT_SPACING = 0.25
"""Comparisons at targets this many bandwidths apart count as separate tests."""
_HARMLESS_BIAS = 0.5
"""A bias of fewer standard errors than this is no reason to narrow the bandwidth."""
_BIAS_ALLOWANCE = 0.75
"""The band is widened by this multiple of the largest standard error, for undetected bias."""
_LEAST_FACTOR = 1e-4
_LEAST_ROUNDING_UNITS = 0.8
"""On rounded data, a bandwidth of this many rounding units leaves a ripple of 1e-4."""


def undersmoothed(kde: Any, queries: Array) -> tuple[Process, float]:
    """Return the estimate at the centre of the band, and an allowance for any bias that is left."""
    targets = kde._align(queries)
    dim = kde._domain.dimension
    if kde._condition is not None:
        dim += kde._condition.axes
    step_ratio = 2 ** (-1 / (dim + 1))
    least_for_rounding = _LEAST_ROUNDING_UNITS * _rounding_unit(kde)

    @cache
    def estimate_at(factor: float) -> Process | None:
        smoother = debiased(kde, factor)
        return None if smoother is None else Process(smoother, targets)

    def detected_bias(step: int) -> Mask:
        """Return where this step's estimate differs from the first narrower one that differs."""
        wide = _required(estimate_at(step_ratio**step))
        for ahead in _STEPS_AHEAD:
            factor = step_ratio ** (step + ahead)
            narrow = estimate_at(factor) if factor >= least_for_rounding else None
            if narrow is not None:
                differs = _differ(wide, narrow, _correlation(step_ratio**ahead, dim))
                if differs.any():
                    return differs
        return np.zeros(len(targets), bool)

    step_count = math.ceil(math.log(_LEAST_FACTOR, step_ratio))
    for step in range(step_count):
        if step_ratio ** (step + 2) < least_for_rounding:
            # A narrower kernel would show the rounding, so the bias is estimated from a wider one.
            narrow = _required(estimate_at(least_for_rounding))
            wide = _required(estimate_at(math.sqrt(2) * least_for_rounding))
            gaps = np.abs(narrow.values - wide.values) / np.sqrt(narrow.heights)
            usual_allowance = _BIAS_ALLOWANCE * _largest_standard_error(narrow)
            return narrow, max(float(gaps.max()), usual_allowance)
        is_biased = detected_bias(step)
        if not is_biased.any():
            narrow = _required(estimate_at(step_ratio ** (step + 1)))
            return narrow, _BIAS_ALLOWANCE * _largest_standard_error(narrow)
    place = ", ".join(f"{x:.6g}" for x in queries[is_biased.argmax()])
    raise ValueError(
        f"the estimate at {place} does not settle as the bandwidth shrinks, so the data have a "
        "point mass there and no density; leave out that query or those rows, or give debias=False"
    )


def _differ(wide: Process, narrow: Process, correlation: float) -> Mask:
    """Say where two estimates differ by more than noise, and by enough to matter to a band."""
    gaps = np.abs(wide.values - narrow.values)
    # This is the variance of the difference, with half of one observation added as a floor.
    variances = np.square(wide.deviations - narrow.deviations) + np.square(narrow.steps / 2)
    variances += 2 * (1 - correlation) * wide.deviations * narrow.deviations

    _, cell_count = cell_labels(narrow.targets / narrow.smoother.scale, _INDEPENDENT_SPACING)
    test_count = len(_STEPS_AHEAD) * cell_count
    bonferroni_z = -ndtri(_FALSE_ALARM_RATE / 2 / test_count)
    is_significant = gaps > bonferroni_z * np.sqrt(variances)
    matters = gaps / np.sqrt(wide.heights) > _HARMLESS_BIAS * _largest_standard_error(wide)
    return is_significant & matters


def _largest_standard_error(process: Process) -> float:
    """Return the largest standard error, after removing the rise that is due to any wall."""
    return float((process.standard_errors / np.sqrt(process.heights)).max())


def _correlation(ratio: float, d: int) -> float:
    """Return the correlation of two debiased estimates whose bandwidths are in this ratio."""

    def overlap(a: float, b: float) -> float:
        """Integrate the product of kernels with squared bandwidths a and b, up to a constant."""
        gaussian_overlap = (a + b) ** (-d / 2)
        cross_term = d * (d + 2) / 4 * a * b / (a + b) ** 2
        return gaussian_overlap * (1 + d / 2 + cross_term)

    narrow = ratio**2
    return overlap(1, narrow) / math.sqrt(overlap(1, 1) * overlap(narrow, narrow))


def _required(process: Process | None) -> Process:
    """Return the estimate, or refuse if `debiased` found too few rows for it."""
    if process is None:
        raise ValueError(
            "too few rows lie near the values on which this estimate is conditioned to give a band "
            "for the true density; condition nearer the data, or give debias=False"
        )
    return process


def _rounding_unit(kde: Any) -> float:
    """Return the largest unit to which a column is rounded, in bandwidths, or 0 if none is."""
    coordinates = Coordinates(kde)
    has_counts = bool(kde._total_count)
    repeats = kde.weights[kde.weights > 0]
    if has_counts:
        repeats = repeats * kde._total_count
    units = np.zeros(kde.dim)
    for axis, column in enumerate(kde._support.T):
        order = np.argsort(column)
        ties = Ties.of(with_exact_ties(column[order]), repeats[order], counts=has_counts)
        if not ties.step:
            continue
        units[axis] = ties.step
        if coordinates.stretched:
            # The unit varies on the smoothing scale, so it is taken at its largest in the bulk.
            bulk = np.quantile(column, [0.1, 0.5, 0.9])
            log_slopes = kde._domain.marginal([axis]).log_jacobian(bulk[:, None])
            if log_slopes is not None:
                units[axis] *= math.exp(log_slopes.max())
    return float((units / coordinates.sections).max())

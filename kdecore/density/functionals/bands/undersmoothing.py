"""A bandwidth at which the debiased estimate's bias is small beside its noise, by Lepski's method.

The bandwidth is lowered along a ladder until no narrower estimate differs by more than noise. A
bias that is just too small to be seen would still spoil a band, so it goes one step further.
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

_AHEAD = 1, 2, 4
"""The steps to the narrower estimates with which one is compared."""
_FALSE_ALARMS = 0.01
"""A false alarm leads to the very bandwidth whose noise raised it, and so costs coverage."""
_INDEPENDENT = 0.25
"""In bandwidths. A difference of two estimates is so rough that each such cell is another test."""
_UNSEEN_BIAS = 0.5
"""In standard errors. A smaller one is no reason to narrow the bandwidth."""
_ALLOWANCE = 0.75
"""For the bias that is left, in the largest standard error."""
_NARROWEST = 1e-4
_OVER_ROUNDING = 0.8
"""The least bandwidth in units of rounding. The comb's ripple is then 1e-4 of the density."""


def undersmoothed(kde: Any, queries: Array) -> tuple[Process, float]:
    """The estimate at the centre of the band, and an allowance for any bias that is left."""
    targets = kde._align(queries)
    axes = kde._domain.dimension + (kde._condition.axes if kde._condition else 0)
    ratio = 2 ** (-1 / (axes + 1))
    least = _OVER_ROUNDING * _rounding(kde)

    @cache
    def at(factor: float) -> Process | None:
        smoother = debiased(kde, factor)
        return None if smoother is None else Process(smoother, targets)

    for step in range(math.ceil(math.log(_NARROWEST, ratio))):
        if ratio ** (step + 2) < least:
            # A narrower kernel would draw a comb, so the bias is estimated from a wider one.
            narrow, wide = _required(at(least)), _required(at(math.sqrt(2) * least))
            gaps = np.abs(narrow.values - wide.values) / np.sqrt(narrow.heights)
            return narrow, max(float(gaps.max()), _ALLOWANCE * _noise(narrow))
        wide, biased = _required(at(ratio**step)), np.zeros(len(targets), bool)
        for ahead in _AHEAD:
            factor = ratio ** (step + ahead)
            if factor >= least and not biased.any() and (narrower := at(factor)):
                biased = _differ(wide, narrower, _correlation(ratio**ahead, axes))
        if not biased.any():
            narrow = _required(at(ratio ** (step + 1)))
            return narrow, _ALLOWANCE * _noise(narrow)
    place = ", ".join(f"{x:.6g}" for x in queries[biased.argmax()])
    raise ValueError(
        f"the estimate at {place} does not settle as the bandwidth shrinks, so the data have a "
        "point mass there and no density; leave out that query or those rows, or give debias=False"
    )


def _differ(wide: Process, narrow: Process, correlation: float) -> Mask:
    """Where two estimates differ by more than noise, and by enough to matter to a band."""
    gaps = np.abs(wide.values - narrow.values)
    variances = np.square(wide.deviations - narrow.deviations) + np.square(narrow.steps) / 4
    variances += 2 * (1 - correlation) * wide.deviations * narrow.deviations
    tests = len(_AHEAD) * cell_labels(narrow.targets / narrow.smoother.scale, _INDEPENDENT)[1]
    significant = gaps > -ndtri(_FALSE_ALARMS / 2 / tests) * np.sqrt(variances)
    return significant & (gaps / np.sqrt(wide.heights) > _UNSEEN_BIAS * _noise(wide))


def _noise(process: Process) -> float:
    """The largest standard error, in the units in which a band's width is constant."""
    return float((process.standard_errors / np.sqrt(process.heights)).max())


def _correlation(ratio: float, d: int) -> float:
    """Of the noise of two debiased estimates, whose bandwidths are in this ratio."""

    def product(a: float, b: float) -> float:
        """The integral of the two kernels' product, up to a constant, for squared bandwidths."""
        return (a + b) ** (-d / 2) * (1 + d / 2 + d * (d + 2) / 4 * a * b / (a + b) ** 2)

    return product(1, ratio**2) / math.sqrt(product(1, 1) * product(ratio**2, ratio**2))


def _required(process: Process | None) -> Process:
    if process is None:
        raise ValueError(
            "too few rows lie near the values on which this estimate is conditioned to give a band "
            "for the true density; condition nearer the data, or give debias=False"
        )
    return process


def _rounding(kde: Any) -> float:
    """The largest unit to which a column is rounded, in bandwidths, or 0."""
    coordinates, units = Coordinates(kde), np.zeros(kde.dim)
    repeats = kde.weights[kde.weights > 0] * (kde._total_count or 1)
    for axis, column in enumerate(kde._support.T):
        order = np.argsort(column)
        ordered = with_exact_ties(column[order])
        ties = Ties.of(ordered, repeats[order], counts=bool(kde._total_count))
        if not ties.step:
            continue
        units[axis] = ties.step
        if coordinates.stretched:
            places = np.quantile(column, [[0.1], [0.5], [0.9]])
            if (logs := kde._domain.marginal([axis]).log_jacobian(places)) is not None:
                units[axis] *= math.exp(logs.max())
    return float((units / coordinates.sections).max())

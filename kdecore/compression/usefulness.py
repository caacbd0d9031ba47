"""Refusing a coreset that is further from the estimate than the zero function is."""

import math

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.profiles import autocorrelation_of
from kdecore._utils.boxes import spaced_rows
from kdecore.density.certificate import Comparison
from kdecore.density.estimator import KDE
from kdecore.kernels import Gaussian

_QUICK_ROWS = 1000
"""So few are compressed at once, and the refusal can then give the error itself."""
_SCREENED_ROWS = 256
_ALLOWANCE = 1.1
"""For the noise in ‖f‖², which on many rows is an estimate."""


def check_size(comparison: Comparison, size: int) -> None:
    """Refuse, before any rows are chosen, a size at which no choice could beat zero.

    Kernels that are not negative cannot cancel, so ‖g‖² ≥ 1 / size in units of one kernel's, and
    the relative error is at least ‖g‖ / ‖f‖ - 1.
    """
    kde = comparison.kde
    flat_and_free = np.isinf(kde._domain.box).all() and not kde._domain.spherical
    if not flat_and_free or kde.factors is not None or kde._sums.profile.signed:
        return
    if kde.n <= _QUICK_ROWS or size * _rough_squared_norm(kde) >= 1 / 2:
        return
    inverse_squared_norm = 1 + comparison.sampling_error(2) ** 2
    least = math.sqrt(inverse_squared_norm / (_ALLOWANCE * size)) - 1
    if least >= 1:
        raise _refusal(size, f"above {least:.3g}")


def check_error(l2: float, size: int) -> None:
    if l2 >= 1:
        raise _refusal(size, f"{l2:.3g}")


def _rough_squared_norm(kde: KDE) -> float:
    """The mean overlap of two rows' kernels, among a few rows."""
    sums = kde._sums
    points = spaced_rows(sums.points, _SCREENED_ROWS).copy()
    weights = spaced_rows(sums.weights, _SCREENED_ROWS)
    weights = weights / weights.sum()
    # The Gaussian's sums are the quickest, so it stands in for any kernel.
    overlaps = DirectSum(autocorrelation_of(Gaussian()), points, weights, sums.scale)
    return float(weights @ (overlaps.at(points, np.inf) - weights))


def _refusal(size: int, error: str) -> ValueError:
    return ValueError(
        f"a coreset of size {size:,} is too small for so narrow a kernel: its relative L2 error is "
        f"{error}, and that of zero is 1. Give a larger size, or a tol below 1; or else a wider "
        "bandwidth; or, to keep the sample's averages and not its density, use thin"
    )

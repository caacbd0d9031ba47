"""Refusing a coreset that is further from the estimate than the zero function is."""

import math

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.profiles import autocorrelation_of
from kdecore._utils.boxes import spaced_rows
from kdecore.density.certificate import Comparison
from kdecore.density.estimator import KDE
from kdecore.density.queries import domain_of, may_be_negative, sums_of
from kdecore.kernels import Gaussian

_QUICK_ROWS = 1000
"""So few rows are quick to compress, and a refusal can then state the measured error."""
_SCREENED_ROWS = 256
_ALLOWANCE = 1.1
"""‖f‖² is an estimate on many rows, so it is raised by this factor to allow for its noise."""


def check_size(comparison: Comparison, size: int) -> None:
    """Refuse, before any rows are chosen, a size at which every choice has an error of 1 or more.

    Norms are in units of one kernel's norm. Kernels that are not negative cannot cancel, so
    ‖g‖² ≥ 1 / size, and the relative error is at least ‖g‖ / ‖f‖ - 1.
    """
    kde = comparison.kde
    in_free_space = domain_of(kde).is_free_space
    bound_applies = in_free_space and kde.factors is None and not may_be_negative(kde)
    if not bound_applies or kde.n <= _QUICK_ROWS:
        return
    # The bound reaches 1 where size × ‖f‖² is 1/4. At twice that, a rough ‖f‖² settles it.
    if size * _rough_squared_norm(kde) >= 1 / 2:
        return
    # The squared sampling error of two observations is 1 / ‖f‖² - 1.
    inverse_squared_norm = 1 + comparison.sampling_error(2) ** 2
    least_error = math.sqrt(inverse_squared_norm / (_ALLOWANCE * size)) - 1
    if least_error >= 1:
        raise _refusal(size, f"above {least_error:.3g}")


def check_error(l2: float, size: int) -> None:
    """Refuse a coreset whose measured L2 error is 1 or more."""
    if l2 >= 1:
        raise _refusal(size, f"{l2:.3g}")


def _rough_squared_norm(kde: KDE) -> float:
    """‖f‖² / ‖kernel‖², estimated as the mean overlap of two kernels among a few rows."""
    sums = sums_of(kde)
    points = spaced_rows(sums.points, _SCREENED_ROWS).copy()
    weights = spaced_rows(sums.weights, _SCREENED_ROWS)
    weights = weights / weights.sum()
    # The Gaussian's sums are the quickest, so it stands in for any kernel.
    overlaps = DirectSum(autocorrelation_of(Gaussian()), points, weights, sums.scale)
    with_other_rows = overlaps.at(points, np.inf) - weights
    return float(weights @ with_other_rows)


def _refusal(size: int, error: str) -> ValueError:
    return ValueError(
        f"a coreset of size {size:,} is too small for so narrow a kernel: its relative L2 error is "
        f"{error}, and that of zero is 1. Give a larger size, or a tol below 1; or else a wider "
        "bandwidth; or, to keep the sample's averages and not its density, use thin"
    )

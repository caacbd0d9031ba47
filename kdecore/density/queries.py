"""What the other packages ask of an estimate, beyond its public attributes."""

import math

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.density.domains import Domain
from kdecore.density.estimator import KDE
from kdecore.density.whitening import Whitening


def domain_of(kde: KDE) -> Domain:
    """Return the space that the estimate's `domain` and `bounds` describe together."""
    return kde._domain


def sums_of(kde: KDE) -> Summation:
    """Return the object that adds up the estimate's kernels, in smoothing coordinates."""
    return kde._sums


def points_in_bandwidths(kde: KDE) -> Array:
    """Return the points of positive weight, in centred coordinates where the bandwidth is 1."""
    sums = kde._sums
    whiten = Whitening(sums.points, sums.scale, kde.kernel.radius)
    return whiten(sums.points)


def may_be_negative(kde: KDE) -> bool:
    """Whether the kernel takes negative values, so that the estimate may too."""
    return kde._sums.profile.signed


def points_lie_in(kde: KDE, box: Array) -> bool:
    """Whether a box in smoothing coordinates, of shape (2, d), holds every point of some weight."""
    return boxes.contains(box, kde._extent)


def region_around_points(kde: KDE, margins: Array) -> Array:
    """Return each axis's two ends in the data's units, at these margins beyond the points.

    The margins are on the smoothing scale. The region stops at any bounds, and is one period long
    on a periodic axis.
    """
    # A grid with two nodes on each axis gives just the region's corners.
    return np.array(kde._domain.default_axes(kde._extent, margins, [2] * kde.dim))


def sample_size(kde: KDE) -> float:
    """Return the number of observations, or Kish's effective number under importance weights."""
    if kde._total_count:
        return kde._total_count
    return float(1 / np.square(kde.weights).sum())


def least_reliable_log(kde: KDE, gap: float) -> float:
    """Return the log-density above which a coreset's is within `gap` of the full estimate's."""
    reliability = kde._reliability
    if not reliability:
        return -math.inf
    least_log_of_sum = reliability.least_log(gap)  # This is for the unnormalised sum of kernels.
    return least_log_of_sum + kde._log_height


def refuse_variable(kde: KDE, what: str, cure: str) -> None:
    """Raise a ValueError if each point has its own bandwidth, which `what` cannot take."""
    kde._refuse_variable(what, cure)


def check_relative_norm(kde: KDE) -> None:
    """Raise a ValueError unless the relative error from this estimate can be measured."""
    kde._refuse_signed("norm='relative'")
    kde._refuse_variable("norm='relative'", "use the L2 or the sup norm")

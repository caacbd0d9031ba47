"""Estimates that the other packages derive from a given one."""

from typing import Any

import numpy as np

from kdecore._utils.validation import Array, Indices
from kdecore.density.bandwidth.matrices import Diagonal, Full
from kdecore.density.estimator import KDE


def on_rows(kde: KDE, rows: Indices, weights: Array) -> KDE:
    """Return the estimate on some of the rows, with new weights. Each keeps its bandwidth."""
    return kde._take(rows, weights)


def in_smoothing_coordinates(kde: KDE) -> KDE:
    """Return the estimate of the transformed points, such as the logarithms of positive ones."""
    return kde._flat


def unchecked(kde: KDE) -> KDE:
    """Return the same density without a coreset's errors, so that no query is refused."""
    if kde._errors is None:
        return kde
    return kde._like(kde.points, kde.weights)


def at_narrowest_bandwidth(kde: KDE) -> KDE:
    """Return the estimate in smoothing coordinates, with its narrowest kernel at every point."""
    flat = kde._flat
    if flat.factors is None:
        return flat
    narrowest = flat.bandwidth * flat.factors.min()
    return flat._like(flat.points, flat.weights, bandwidth=narrowest)


def blurred(kde: KDE, least_bandwidths: Array) -> KDE:
    """Return the estimate with kernels that are at least about this wide along each axis."""
    wider: Any
    if kde.factors is not None:
        least_factor = (least_bandwidths / kde.bandwidth).max()
        wider = kde._bandwidth.with_factors(np.maximum(kde.factors, least_factor))
    elif kde._domain.spherical:
        wider = np.maximum(kde.bandwidth, least_bandwidths).max()
    elif kde.covariance is None:
        wider = Diagonal(np.maximum(kde.bandwidth, least_bandwidths))
    else:
        wider = Full(kde.covariance + np.diag(np.square(least_bandwidths)))
    return kde._like(kde.points, kde.weights, bandwidth=wider)

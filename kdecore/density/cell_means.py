"""Merging rows that nearly coincide, in a way that keeps the log-density even far from the data."""

import math

import numpy as np

from kdecore._utils.cells import row_labels, totals
from kdecore.density.estimator import KDE

_DIAMETER = 0.25
"""The length of a cell's diagonal, in bandwidths."""


def cell_means(kde: KDE) -> KDE:
    """The estimate g with one point for each occupied cell, at the mean of its rows.

    Let f be `kde`, let D be the cells' diameter, and let s = log(a kernel's height / g(x)). In free
    space, -D²/8 ≤ log f(x) - log g(x) ≤ s D²/4. The left side is Jensen's inequality in each cell.
    The right is Hoeffding's lemma in each cell, and then Jensen's inequality over the cells. Both
    need the Gaussian kernel, so any other estimate is returned as it is.
    """
    sums = kde._sums
    if not sums.profile.is_gaussian:
        return kde
    sides = sums.scale * _DIAMETER / math.sqrt(len(sums.scale))
    # The grid starts at zero. If it started at a far outlier, rounding would merge the other rows.
    labels, _ = row_labels(np.floor(sums.points / sides))
    masses = totals(labels, sums.weights)
    shares = sums.weights / masses[labels]
    smoothing_points = kde._domain.transform(kde._support)
    means = np.column_stack([totals(labels, shares * column) for column in smoothing_points.T])
    return kde._like(kde._domain.inverse(means), masses)

"""Merging rows that nearly coincide, which keeps a log-density however far out it is read."""

import math

import numpy as np

from kdecore._utils.cells import row_labels, totals
from kdecore.density.estimator import KDE

_DIAMETER = 0.25
"""Of a cell, in bandwidths."""


def cell_means(kde: KDE) -> KDE:
    """The estimate g with one point for each occupied cell, at the mean of its rows.

    In free space, where log g is s below a kernel's log-height and cells have the diameter D,
    -D²/8 ≤ log f - log g ≤ s D²/4. The left side is Jensen's inequality in each cell. The right is
    Hoeffding's lemma in each cell, and then Jensen's inequality over them. That needs the Gaussian
    kernel, so an estimate with another is returned whole.
    """
    sums = kde._sums
    if not sums.profile.is_gaussian:
        return kde
    sides = sums.scale * _DIAMETER / math.sqrt(len(sums.scale))
    # Cells are counted from zero. From the lowest row, a far outlier would round the rest together.
    labels, _ = row_labels(np.floor(sums.points / sides))
    masses = totals(labels, sums.weights)
    shares = sums.weights / masses[labels]
    smooth = kde._domain.transform(kde._support)
    means = np.column_stack([totals(labels, shares * column) for column in smooth.T])
    return kde._like(kde._domain.inverse(means), masses)

"""The exact L2 loss of a histogram on a cosine series, which may be too rough for a small mesh."""

import numpy as np

from kdecore._utils import boxes
from kdecore.study.core.loss import LossValue
from kdecore.study.density.estimators.sample import Bins, OnBox
from kdecore.study.density.integration.residual import Residual
from kdecore.study.density.losses.parseval import rounding
from kdecore.targets.series import CosineSeries


def distance(residual: Residual) -> LossValue | None:
    """The square is ∫ g² - 2 Σ height × the target's mass in the bin + ∫ f²."""
    source = residual.estimate.source
    truth = residual.truth
    if not (isinstance(source, OnBox) and isinstance(source.inside, Bins)):
        return None
    if not (truth.is_density and isinstance(truth.target, CosineSeries)):
        return None
    if len(source.box) != truth.dim or not boxes.contains(truth.support, source.box.T):
        return None
    harmonics, coefficients = truth.target._fourier_series()
    heights = overlap = source.inside.heights
    for (low, high), count in zip(source.box, heights.shape, strict=True):
        edges = np.linspace(low, high, count + 1)
        cdf = edges * (np.sinc(2 * np.outer(edges, harmonics)) @ coefficients)
        overlap = np.tensordot(np.diff(cdf), overlap, 1)
    own = np.square(heights).mean() * np.ptp(source.box, axis=1).prod()
    value = float(np.sqrt(max(own - 2 * overlap + truth.target.energy, 0)))
    return LossValue(value, 1e-6 * value + rounding(residual, value))

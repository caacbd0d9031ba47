"""The Fourier projection estimator."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from kdecore.study.density.estimators.base import Smoother
from kdecore.study.density.estimators.sample import OnBox, WeightedSample, nufft


@dataclass(frozen=True)
class Projection(Smoother):
    """The sample's Fourier series on a box, cut off at 1.5 / bandwidth radians on each axis.

    It can use any smoothness of a density that is periodic on the box, or that dies away smoothly
    at its edges. It can be negative, and works in up to three dimensions.

    Parameters
    ----------
    beta : float, optional
        The smoothness to tune for: the bandwidth is σ n^(-1/(2β + d)), where σ is the sample's
        standard deviation along the axis.
    bandwidth : float or function of n, optional
        In place of `beta`.
    support : sequence of (low, high), optional
        The box. By default it is the sample's range.

    Examples
    --------
    >>> from kdecore.study.estimators import Projection
    >>> Projection(bandwidth=0.2, support=(0, 1))([0.5]).pdf([0.0, 0.5]).round(6)
    array([-1.,  3.])
    """

    _: KW_ONLY
    support: Any = None
    _order: ClassVar[float] = math.inf

    def __call__(self, sample: Any) -> OnBox:
        data = WeightedSample(sample, self.support)
        tops = 1.5 / self._widths(data) * data.lengths / (2 * np.pi)
        series = data.moments(data.lengths, tops) / data.lengths.prod()
        return OnBox(data.box, lambda u: nufft(2, series.shape, u, series).real)

"""Goldenshluger and Lepski's selection, for a kernel of any even order."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.lepski import select
from kdecore.density.estimator import KDE
from kdecore.study.density.estimators.base import Reference
from kdecore.study.density.estimators.gaussian import gaussian
from kdecore.study.density.estimators.sample import WeightedSample

_MOST_FREQUENCIES = 2**18
_STEP = 0.25  # between candidates, in octaves


@dataclass(frozen=True)
class Lepski(Reference):
    """A kernel estimate whose bandwidth is chosen by Goldenshluger and Lepski's rule for L2.

    It is told nothing of the smoothness, and has the minimax rate for any up to `order`. It works
    in up to three dimensions. The rule is that of `KDE(bandwidth="lepski")`.

    Parameters
    ----------
    order : int
        The even order of the Gaussian kernel; see `HigherOrderGaussian`.

    References
    ----------
    Goldenshluger and Lepski (2011), "Bandwidth selection in kernel density estimation: oracle
    inequalities and adaptive minimax optimality", Annals of Statistics 39.

    Examples
    --------
    >>> from kdecore.study.estimators import Lepski
    >>> from kdecore.targets import Lacunary
    >>> rough, smooth = (Lepski()(Lacunary(beta).sample(10**5, rng=0)) for beta in (0.5, 3))
    >>> bool(rough.bandwidth < smooth.bandwidth)
    True
    """

    order: int = 4

    def __post_init__(self) -> None:
        gaussian(self.order)

    @property
    def _order(self) -> float:
        return self.order

    def __call__(self, sample: Any) -> KDE:
        data, kernel = WeightedSample(sample), gaussian(self.order)
        band = 4 + math.sqrt(self.order)  # Past this the transform is below 2e-5.
        periods = data.lengths + 2 * data.spread
        widths = _candidates(data, band * periods / (np.pi * _MOST_FREQUENCIES ** (1 / data.dim)))
        tops = np.ceil(band / widths[-1] * periods / (2 * np.pi))
        axes = [
            2 * np.pi / p * np.arange(-top, top + 1) for p, top in zip(periods, tops, strict=True)
        ]
        filters = np.array([_transform(kernel, width, axes) for width in widths])
        # Sums of what each filter removes keep their digits where two estimates nearly agree.
        removed = (1 - filters) * np.abs(data.moments(periods, tops)).ravel()
        gram = removed @ removed.T / periods.prod()
        noise = np.linalg.norm(filters, axis=1) / math.sqrt(periods.prod() * data.n)

        def distance(i: int, j: int) -> float:
            return math.sqrt(max(gram[i, i] + gram[j, j] - 2 * gram[i, j], 0))

        width = widths[select(widths[:, 0], distance, noise)]
        return KDE(data.points, weights=data.weights, bandwidth=width, kernel=kernel)


def _candidates(data: WeightedSample, affordable: Array) -> Array:
    """Falling multiples of each axis's spread. Below n^(-1/d), or two cells, none is of use."""
    least = max(
        (np.maximum(affordable, 2 * data.resolution) / data.spread).max(), data.n ** (-1 / data.dim)
    )
    return np.outer(2 ** -np.arange(0, max(-math.log2(least), _STEP), _STEP), data.spread)


def _transform(kernel: kernels.Kernel, widths: Array, axes: list[Array]) -> Array:
    factors = [kernels.transform(kernel, h * omega) for h, omega in zip(widths, axes, strict=True)]
    return reduce(np.multiply.outer, factors).ravel()

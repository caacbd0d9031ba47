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
_OCTAVES_PER_STEP = 0.25
"""The spacing of the candidate bandwidths."""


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
        gaussian(self.order)  # This refuses a bad order.

    @property
    def _order(self) -> float:
        return self.order

    def __call__(self, sample: Any) -> KDE:
        data = WeightedSample(sample)
        kernel = gaussian(self.order)
        band = 4 + math.sqrt(self.order)  # Past this frequency the transform is below 2e-5.
        periods = data.lengths + 2 * data.spread
        frequencies_per_axis = _MOST_FREQUENCIES ** (1 / data.dim)
        narrowest_affordable = band * periods / (np.pi * frequencies_per_axis)
        widths = _candidates(data, narrowest_affordable)

        # The estimates are compared by Parseval's identity, on a lattice that suits the narrowest.
        tops = np.ceil(band / widths[-1] * periods / (2 * np.pi))
        frequencies = [
            2 * np.pi / period * np.arange(-top, top + 1)
            for period, top in zip(periods, tops, strict=True)
        ]
        filters = np.array([_transform(kernel, width, frequencies) for width in widths])
        # Working with what each filter removes keeps the digits where two estimates nearly agree.
        amplitudes = np.abs(data.moments(periods, tops)).ravel()
        removed = (1 - filters) * amplitudes
        gram = removed @ removed.T / periods.prod()
        noise = np.linalg.norm(filters, axis=1) / math.sqrt(periods.prod() * data.n)

        def distance(i: int, j: int) -> float:
            square = gram[i, i] + gram[j, j] - 2 * gram[i, j]
            return math.sqrt(max(square, 0))

        chosen = select(widths[:, 0], distance, noise)
        return KDE(data.points, weights=data.weights, bandwidth=widths[chosen], kernel=kernel)


def _candidates(data: WeightedSample, narrowest_affordable: Array) -> Array:
    """Bandwidths in shape (candidates, d), as falling multiples of each axis's spread."""
    # A bandwidth is of no use below two cells, or below the typical gap between points.
    narrowest = np.maximum(narrowest_affordable, 2 * data.resolution)
    typical_gap = data.n ** (-1 / data.dim)
    least_multiple = max((narrowest / data.spread).max(), typical_gap)
    octaves = max(-math.log2(least_multiple), _OCTAVES_PER_STEP)
    multiples = 2 ** -np.arange(0, octaves, _OCTAVES_PER_STEP)
    return np.outer(multiples, data.spread)


def _transform(kernel: kernels.Kernel, widths: Array, frequencies: list[Array]) -> Array:
    """The product kernel's transform on the lattice of these frequencies, flattened."""
    factors = [
        kernels.transform(kernel, width * omega)
        for width, omega in zip(widths, frequencies, strict=True)
    ]
    return reduce(np.multiply.outer, factors).ravel()

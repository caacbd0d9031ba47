"""Goldenshluger and Lepski's selection, for a kernel of any even order."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.lepski import select
from kdecore.density.estimator import KDE
from kdecore.study.density.estimators.base import Reference
from kdecore.study.density.estimators.gaussian import HigherOrderGaussian, gaussian
from kdecore.study.density.estimators.sample import WeightedSample

_MOST_FREQUENCIES = 2**18
_FREQUENCIES_AT_ONCE = 2**12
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
        band = 4 + math.sqrt(self.order)  # Past this frequency the transform is below 2e-5.
        periods = data.lengths + 2 * data.spread  # The padding keeps the data from wrapping round.
        frequencies_per_axis = _MOST_FREQUENCIES ** (1 / data.dim)
        narrowest_affordable = band * periods / (np.pi * frequencies_per_axis)
        widths = _candidates(data, narrowest_affordable)

        # The estimates are compared by Parseval's identity, on a lattice that suits the narrowest.
        top_harmonics = np.ceil(band / widths[-1] * periods / (2 * np.pi))
        amplitudes = np.abs(data.moments(periods, top_harmonics))
        gram, energies = _sums_over_lattice(self.order, widths, periods, amplitudes)
        noise = np.sqrt(energies / data.n)

        def distance(i: int, j: int) -> float:
            square = gram[i, i] + gram[j, j] - 2 * gram[i, j]
            return math.sqrt(max(square, 0))

        chosen = select(widths[:, 0], distance, noise)
        kernel = gaussian(self.order)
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


def _sums_over_lattice(
    order: int, widths: Array, periods: Array, amplitudes: Array
) -> tuple[Array, Array]:
    """The Gram matrix of the candidates' differences from the sample, and each kernel's ∫ K².

    `amplitudes` is the modulus of the sample's transform, on a lattice centred at frequency 0.
    A difference has the transform (1 - kernel's transform) times that. Using differences, and not
    the estimates themselves, avoids cancellation where two estimates nearly agree.
    """
    kernel = HigherOrderGaussian(order)
    highest_passed = 10 + math.sqrt(order)  # Past this frequency the transform is below 1e-25.
    frequencies = []
    for period, modes in zip(periods, amplitudes.shape, strict=True):
        top = modes // 2
        frequencies.append(2 * np.pi / period * np.arange(-top, top + 1))

    # Every term is the same at ω and -ω, so half of the first axis stands for all of it.
    middle = len(amplitudes) // 2
    first_axis = frequencies[0][middle:]
    amplitudes = amplitudes[middle:].reshape(len(first_axis), -1)
    copies = np.full(amplitudes.shape, 2.0)
    copies[0] = 1

    count = len(widths)
    gram = np.zeros((count, count))
    energies = np.zeros(count)
    rows_at_once = max(_FREQUENCIES_AT_ONCE // amplitudes.shape[1], 1)
    for rows in blocks(len(first_axis), rows_at_once):
        # The widest candidates are all zero at these frequencies, so only one of them is computed.
        too_wide = np.count_nonzero(widths[:, 0] * first_axis[rows.start] > highest_passed)
        first = max(int(too_wide) - 1, 0)
        row_of_candidate = np.maximum(np.arange(count) - first, 0)

        axes = [first_axis[rows], *frequencies[1:]]
        gains = np.array([_transform(kernel, width, axes) for width in widths[first:]])
        weights = copies[rows].ravel()
        removed = (1 - gains) * amplitudes[rows].ravel()
        products = (weights * removed) @ removed.T
        gram += products[np.ix_(row_of_candidate, row_of_candidate)]
        energies += (np.square(gains) @ weights)[row_of_candidate]
    return gram / periods.prod(), energies / periods.prod()


def _transform(kernel: HigherOrderGaussian, widths: Array, frequencies: list[Array]) -> Array:
    """The product kernel's transform on the lattice of these frequencies, flattened."""
    factors = [
        kernel.transform(width * omega) for width, omega in zip(widths, frequencies, strict=True)
    ]
    return reduce(np.multiply.outer, factors).ravel()

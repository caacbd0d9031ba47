"""The Fourier projection estimator."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.estimators.base import Smoother
from kdecore.study.density.estimators.linear import Factor, Weights, box_around_cube, offsets
from kdecore.study.density.estimators.sample import OnBox, WeightedSample, fourier_sum

_CUTOFF = 1.5
"""The highest frequency that is kept, in radians for each bandwidth."""
_CELLS_PER_MODE = 32
_FEWEST_CELLS = 1024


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
        top_harmonics = _top_harmonics(data.lengths, self._widths(data))
        volume = data.lengths.prod()
        coefficients = data.moments(data.lengths, top_harmonics) / volume
        return OnBox(data.box, partial(fourier_sum, coefficients))

    def _factors(self, n: int, dim: int, periodic: bool) -> list[Factor] | None:
        box = box_around_cube(self.support, dim, periodic)
        if box is None or not self._has_given_width:
            return None
        width = self._given_width(n)
        factors: list[Factor] = []
        for low, high in box:
            top = int(_top_harmonics(high - low, width))
            factors.append(Dirichlet(low, high, top, periodic))
        return factors


class Dirichlet(Factor):
    """Dirichlet's kernel on one axis, which keeps the harmonics up to `top`."""

    def __init__(self, low: float, high: float, top: int, periodic: bool) -> None:
        self.period = high - low
        self._modes = 2 * top + 1
        self.width = self.period / self._modes
        self._low = low
        self._periodic = periodic

    @property
    def energy(self) -> float:
        return 1 / self.width

    def weights(self, x: float) -> Weights:
        first = -0.5 if self._periodic else self._low - x
        cells = max(_CELLS_PER_MODE * self._modes, _FEWEST_CELLS)
        return Weights(offsets(first, first + self.period, cells), self._kernel)

    def response(self, omega: Array, x: float) -> Any:
        is_kept = np.abs(omega) < np.pi / self.width
        return is_kept.astype(float)

    def envelope(self, omega: float) -> float:
        return float(omega < np.pi / self.width)

    def _kernel(self, u: Array) -> Array:
        from scipy.special import diric

        return diric(2 * np.pi * u / self.period, self._modes) / self.width


def _top_harmonics(lengths: Any, widths: Any) -> Any:
    """The index of the highest harmonic to keep on each axis, before it is rounded down."""
    return _CUTOFF / widths * lengths / (2 * np.pi)

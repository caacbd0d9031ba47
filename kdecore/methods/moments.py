"""Fourier moments on a box of frequencies, without a matrix of points by frequencies."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array
from kdecore.kernels import Kernel, transform

Moments = NDArray[np.complex128]

NUFFT_AXES = 3

_LARGEST_ORDER = 1e18
_SHORT_RANGES, _SHORT_ORDER, _TAPER_ORDERS = 8, 64, 12


@dataclass(frozen=True)
class FrequencyBox:
    """The frequencies 2π k / period, for whole numbers |k| ≤ order on each axis."""

    periods: tuple[float, ...]
    orders: tuple[int, ...]

    @classmethod
    def up_to(cls, cutoffs: Array, periods: Array) -> "FrequencyBox":
        """All frequencies up to `cutoffs`, one that lies on a cutoff but for rounding included."""
        orders = np.minimum(cutoffs * periods / (2 * np.pi) * (1 + 1e-14), _LARGEST_ORDER)
        return cls(tuple(periods.tolist()), tuple(int(order) for order in orders))

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of frequencies on each axis that has more than the zero frequency."""
        return tuple(2 * order + 1 for order in self.orders if order > 0)

    @property
    def count(self) -> int:
        """The number of frequencies, which is also the number of real equations."""
        return math.prod(self.shape)

    @property
    def accuracy(self) -> float:
        """Of a NUFFT. A phase's rounding grows with its frequency, and FINUFFT refuses less."""
        return max(1e-13, 2e-16 * sum(self.shape))

    def with_short_periods(self, ranges: Array) -> "FrequencyBox":
        """A box whose waves span this one's on data of these ranges, with no very long period.

        A wave, tapered to zero beyond the data, is a Fourier series of any period that holds the
        taper. With a Kaiser taper, the terms over 12 orders from the wave's own are below 1e-13.
        """
        periods, orders = list(self.periods), list(self.orders)
        for axis, (period, order) in enumerate(zip(self.periods, self.orders, strict=True)):
            if 0 < order < _LARGEST_ORDER:
                enough = max(_SHORT_RANGES * ranges[axis] / period * order, _SHORT_ORDER)
                if order > 4 * enough:
                    periods[axis] = float(period * (enough / order))
                    orders[axis] = math.ceil(enough) + _TAPER_ORDERS
        return FrequencyBox(tuple(periods), tuple(orders))

    def plan(self, kind: int, sign: int) -> Any:
        """A NUFFT of type `kind`. Left open, its oversampling would be chosen anew at each use."""
        import finufft

        eps = self.accuracy
        return finufft.Plan(kind, self.shape, isign=sign, eps=eps, upsampfac=2.0, nthreads=1)

    def angles(self, points: Array) -> Array:
        """The points' phases in [-π, π], a row for each axis of `shape`."""
        used = np.array(self.orders) > 0
        turns = points[:, used] / np.array(self.periods)[used]
        return np.ascontiguousarray(2 * np.pi * (turns - np.rint(turns)).T)

    def transformer(self) -> Callable[[Array, Array], Moments]:
        """A function from `angles` and weights to Σ w exp(i k·angle), which has this `shape`."""
        if not 1 <= len(self.shape) <= NUFFT_AXES:
            return self._direct_moments
        plan = self.plan(1, sign=1)

        def moments(angles: Array, weights: Array) -> Moments:
            plan.setpts(*np.ascontiguousarray(angles))
            return plan.execute(weights.astype(complex))

        return moments

    def _direct_moments(self, angles: Array, weights: Array) -> Moments:
        """Each half of the axes gives a narrow matrix, and their product is the sum."""
        total = np.zeros(self.shape, complex)
        for block in blocks(len(weights), 2048):
            halves = [weights[block, None] + 0j, np.ones_like(weights[block, None], complex)]
            for axis, length in enumerate(self.shape):
                waves = np.exp(1j * np.outer(angles[axis, block], np.arange(length) - length // 2))
                half = 2 * axis // len(self.shape)
                halves[half] = (halves[half][:, :, None] * waves[:, None]).reshape(len(waves), -1)
            total += (halves[0].T @ halves[1]).reshape(self.shape)
        return total


class Spectrum:
    """The share of a kernel's L2 norm that lies beyond a frequency, in bandwidth units."""

    def __init__(self, kernel: Kernel) -> None:
        self._omega = np.r_[np.arange(0, 8, 1 / 256), np.geomspace(8, 4096, 2048)]
        energy = transform(kernel, self._omega) ** 2 * np.gradient(self._omega)
        beyond = np.cumsum(energy[::-1])[::-1]
        self._digits = -0.5 * np.log10(np.maximum(beyond / beyond[0], 1e-300))

    def share_beyond(self, cutoff: float) -> float:
        return float(10 ** -np.interp(cutoff, self._omega, self._digits))

    def cutoff_for(self, share: float) -> float:
        return float(np.interp(-math.log10(share), self._digits, self._omega))

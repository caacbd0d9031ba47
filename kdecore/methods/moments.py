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
"""The most axes that a non-uniform FFT takes."""

_LARGEST_ORDER = 1e18
"""Orders are capped at this, so that they fit in 64-bit integers."""
_SHORT_PERIOD_IN_RANGES = 8
"""A shortened period is at least this many times the data's range."""
_FEWEST_SHORT_ORDERS = 64
_TAPER_ORDERS = 12
"""The orders that are added to a shortened axis, for the spectrum of the taper."""
_LEAST_SAVING = 4
"""A period is shortened only if that divides the number of frequencies by more than this."""
_DIRECT_BLOCK = 2048


@dataclass(frozen=True)
class FrequencyBox:
    """The frequencies 2π k / period, for whole numbers |k| ≤ order on each axis."""

    periods: tuple[float, ...]
    orders: tuple[int, ...]

    @classmethod
    def up_to(cls, cutoffs: Array, periods: Array) -> "FrequencyBox":
        """The box of all the frequencies up to `cutoffs`."""
        orders = cutoffs * periods / (2 * np.pi)
        # The nudge keeps a frequency that lies on a cutoff, however it was rounded.
        orders = np.minimum(orders * (1 + 1e-14), _LARGEST_ORDER)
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
        """The finest accuracy that FINUFFT accepts. A phase's rounding grows with its frequency."""
        return max(1e-13, 2e-16 * sum(self.shape))

    def with_short_periods(self, ranges: Array) -> "FrequencyBox":
        """An equivalent box for data of these ranges, in which very long periods are shortened.

        On the data, each wave of this box is a combination of the new box's waves.

        A wave, tapered to zero beyond the data, is a Fourier series of any period that holds the
        taper. With a Kaiser taper, the terms over 12 orders from the wave's own are below 1e-13.
        """
        periods = list(self.periods)
        orders = list(self.orders)
        for axis, (period, order) in enumerate(zip(self.periods, self.orders, strict=True)):
            if not 0 < order < _LARGEST_ORDER:
                continue
            # This order reaches the same highest frequency with a period of a few ranges.
            short_order = _SHORT_PERIOD_IN_RANGES * ranges[axis] / period * order
            short_order = max(short_order, _FEWEST_SHORT_ORDERS)
            if order > _LEAST_SAVING * short_order:
                periods[axis] = float(period * (short_order / order))
                orders[axis] = math.ceil(short_order) + _TAPER_ORDERS
        return FrequencyBox(tuple(periods), tuple(orders))

    def plan(self, kind: int, sign: int) -> Any:
        """A non-uniform FFT: `kind` 1 is from points to frequencies, and 2 is the reverse."""
        import finufft

        # The oversampling is fixed, since FINUFFT would otherwise choose it anew at each use.
        eps = self.accuracy
        return finufft.Plan(kind, self.shape, isign=sign, eps=eps, upsampfac=2.0, nthreads=1)

    def angles(self, points: Array) -> Array:
        """The points' phases in [-π, π], with one row for each axis of `shape`."""
        used = np.array(self.orders) > 0
        turns = points[:, used] / np.array(self.periods)[used]
        return np.ascontiguousarray(2 * np.pi * (turns - np.rint(turns)).T)

    def transformer(self) -> Callable[[Array, Array], Moments]:
        """A function from angles and weights to the moments Σ w exp(i k·angle), in this `shape`."""
        if not 1 <= len(self.shape) <= NUFFT_AXES:
            return self._direct_moments
        plan = self.plan(kind=1, sign=1)

        def moments(angles: Array, weights: Array) -> Moments:
            plan.setpts(*np.ascontiguousarray(angles))
            return plan.execute(weights.astype(complex))

        return moments

    def _direct_moments(self, angles: Array, weights: Array) -> Moments:
        """The moments as a product of two narrow matrices, one for each half of the axes."""
        first_axes = range(math.ceil(len(self.shape) / 2))
        last_axes = range(len(first_axes), len(self.shape))
        total = np.zeros(self.shape, complex)
        for block in blocks(len(weights), _DIRECT_BLOCK):
            first = self._waves(angles[:, block], first_axes, weights[block])
            last = self._waves(angles[:, block], last_axes, np.ones(block.stop - block.start))
            total += (first.T @ last).reshape(self.shape)
        return total

    def _waves(self, angles: Array, axes: range, factors: Array) -> Moments:
        """A row for each point: its factor times exp(i k·angle), for every k on these axes."""
        products: Moments = factors[:, None].astype(complex)
        for axis in axes:
            length = self.shape[axis]
            harmonics = np.arange(length) - length // 2
            waves = np.exp(1j * np.outer(angles[axis], harmonics))
            products = (products[:, :, None] * waves[:, None]).reshape(len(factors), -1)
        return products


class Spectrum:
    """The share of a kernel's L2 norm that lies beyond a frequency, in bandwidth units."""

    def __init__(self, kernel: Kernel) -> None:
        low_frequencies = np.arange(0, 8, 1 / 256)
        high_frequencies = np.geomspace(8, 4096, 2048)
        self._frequencies = np.append(low_frequencies, high_frequencies)
        energies = transform(kernel, self._frequencies) ** 2 * np.gradient(self._frequencies)
        energy_beyond = np.cumsum(energies[::-1])[::-1]
        energy_shares = np.maximum(energy_beyond / energy_beyond[0], 1e-300)
        # The share of the norm is 10^-digits. The digits vary slowly enough to be interpolated.
        self._digits = -0.5 * np.log10(energy_shares)

    def share_beyond(self, cutoff: float) -> float:
        return float(10 ** -np.interp(cutoff, self._frequencies, self._digits))

    def cutoff_for(self, share: float) -> float:
        """The inverse of `share_beyond`."""
        return float(np.interp(-math.log10(share), self._digits, self._frequencies))

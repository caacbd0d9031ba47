"""Densities and sample sizes on which the limit of large n is within reach.

A design steps the resolution k, the highest frequency that the flat-top kernel passes to any
effect, through the lacunary series' own frequencies. The bandwidth h is in proportion to
1 / (k + ½), and n to h^-(2β+d), so every step meets the series in the same phase. Samples are
counts, so only k sets the cost.
"""

import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kdecore.methods import Caratheodory
from kdecore.study import Study
from kdecore.targets import Lacunary, exact_bias, exact_mise
from kdecore.targets.holder import HolderDensity

Array = NDArray[np.float64]

# The kernel's transform ends at 2 / h, but is below 1% from this share of the way there. Putting
# that point midway between two frequencies keeps rounding to whole ones out of a slope.
_PASS_BAND = 0.92


@dataclass(frozen=True)
class Peak(Lacunary):
    """The lacunary density with a series that starts at 3 cycles, and has `gain` times the height.

    The early start puts even a coarse resolution among the series' waves. A small gain is a small
    Hölder constant, which lowers the risk at a given resolution and changes no exponent.
    """

    _: KW_ONLY
    gain: float = 1.0

    @property
    def frequencies(self) -> Array:
        return np.round(2 ** (np.arange(3, 41) / 2))

    @property
    def amplitudes(self) -> Array:
        return self.gain * super().amplitudes


@dataclass(frozen=True)
class Ripple(Peak):
    """The same series on the torus, with no window: its sample has no thin edges."""

    periodic: ClassVar[bool] = True


@dataclass(frozen=True)
class Wings(HolderDensity):
    """A `Peak` in the middle half of the torus, on a flat floor of height `level`."""

    _: KW_ONLY
    gain: float = 1.0
    level: float = 0.0
    periodic: ClassVar[bool] = True

    @property
    def _peak(self) -> Peak:
        return Peak(self.beta, self.dim, gain=self.gain)

    @property
    def energy(self) -> float:
        return 1 + (1 - self.level) ** 2 * (2**self.dim * self._peak.energy - 1)

    def _pdf(self, x: Array) -> Array:
        peak = 2**self.dim * self._peak.pdf(2 * np.clip(x, -1, 1))
        return (1 - self.level) * peak + self.level * (np.abs(x) <= 0.5).all(axis=1)

    def _characteristic(self, omega: Array) -> Any:
        floor = np.sinc(omega / (2 * np.pi)).prod(axis=1)
        return (1 - self.level) * self._peak.characteristic(omega / 2) + self.level * floor

    def _sample(self, n: int, rng: np.random.Generator) -> Array:
        on_floor = rng.random((n, 1)) < self.level
        return np.where(
            on_floor, rng.random((n, self.dim)) - 0.5, self._peak.sample(n, rng=rng) / 2
        )


def method_named(name: str) -> Any:
    """On the torus the period is known. Left open, it would be wider by the kernel's radius."""
    return Caratheodory(period=1.0) if name == "caratheodory" else name


class _Start(NamedTuple):
    target: Any
    n: float
    risk: float


@dataclass(frozen=True)
class Design:
    """Rising `resolutions`, at the first of which the full KDE's risk starts at about `risk`.

    With `wings`, the floor is as high as the risk at each n, which is the worst case for equal
    weights. Otherwise the density is the `Ripple`.
    """

    beta: float
    dim: int
    resolutions: tuple[int, ...]
    _: KW_ONLY
    risk: float
    wings: bool
    cells_per_bandwidth: float

    @property
    def n(self) -> list[int]:
        ratios = [(k + 0.5) / (self.resolutions[0] + 0.5) for k in self.resolutions]
        return [round(self._start.n * ratio**self._power) for ratio in ratios]

    def bandwidth(self, n: int) -> float:
        return self._widest * (n / self._start.n) ** (-1 / self._power)

    def cells(self, n: int) -> int:
        return math.ceil(self.cells_per_bandwidth / self.bandwidth(n)) | 1

    def rate(self, n: int) -> float:
        """About the full KDE's risk."""
        return self._start.risk * (self.bandwidth(n) / self._widest) ** self.beta

    def target(self, n: int) -> Any:
        return replace(self._start.target, level=self.rate(n)) if self.wings else self._start.target

    def study(self, name: str, **options: Any) -> Study:
        """The search for one method's least size. `options` are those of `Study`."""
        settings: dict[str, Any] = {
            "targets": {"wings" if self.wings else "ripple": self.target},
            "n": self.n,
            "bandwidth": self.bandwidth,
            "cells": self.cells,
            "kernel": "flat-top",
            "methods": {name: method_named(name)},
            # With free weights the risk falls suddenly, as the last frequencies are matched.
            "rungs": 16 if name in ("caratheodory", "adaptive") else 4,
        }
        return Study(**settings | options)

    @property
    def _power(self) -> float:
        return 2 * self.beta + self.dim

    @property
    def _widest(self) -> float:
        return _PASS_BAND / (math.pi * (self.resolutions[0] + 0.5))

    @cached_property
    def _start(self) -> _Start:
        """The density, n and the risk at the first resolution, where h is the best for that n."""
        target: Any = (Wings if self.wings else Ripple)(self.beta, self.dim)
        smoothing: dict[str, Any] = {"bandwidth": self._widest, "kernel": "flat-top"}
        share = self.dim / self._power  # of the squared bias in the least MISE
        gain = self.risk * math.sqrt(share) / exact_bias(target, **smoothing)
        # Two digits keep the design, and so every seed, the same on every processor.
        target = replace(target, gain=min(_rounded(gain), 1.0))
        squared_bias = exact_bias(target, **smoothing) ** 2
        variance = exact_mise(target, 1, **smoothing) - squared_bias
        mise = squared_bias / share
        return _Start(target, _rounded(variance / (mise - squared_bias)), _rounded(math.sqrt(mise)))


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")

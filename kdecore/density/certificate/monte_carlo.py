"""A coreset's error from sums at rows and draws, where no grid is affordable. Seeds are fixed."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.dispatch import KernelSum
from kdecore._summation.profiles import autocorrelation_of
from kdecore._utils.boxes import spaced_rows
from kdecore._utils.validation import Array
from kdecore.density.estimator import KDE

_EXACT_COST = 1.5e9
_PROBES = 8192
_PEAK_PROBES, _TAIL_PROBES = 2048, 2**14
_PAIR_ALLOWANCE = 1e-12
"""For the truncation and the table of each kernel mean, as a share of the kernel's height."""


class L2Error(NamedTuple):
    value: float
    proved: bool = False
    interval: tuple[float, float] | None = None


class MonteCarloError:
    """Compares other estimates, with the same kernel and bandwidth, with `kde`."""

    def __init__(self, kde: KDE) -> None:
        self.kde, self.sums = kde, kde._sums
        self.autocorrelation = autocorrelation_of(kde.kernel)
        points, cutoff = self.sums.points, self.autocorrelation.cutoff_radius(1e-14)
        direct = DirectSum(self.autocorrelation, points, self.sums.weights, self.sums.scale)
        self.exact = direct.cost(points, cutoff) < _EXACT_COST

    @property
    def squared_norm(self) -> float:
        """‖f‖² in free space, in units of one kernel's, or of the mean of those that differ."""
        if self.kde.factors is not None:
            d, heights = self.kde._domain.dimension, self._full_draws[1]
            own = (self.autocorrelation.height / self.sums.profile.height) ** d
            return float(heights.mean() / (own * (self.kde.weights @ self.kde.factors**-d)))
        _, shares, means = self._row_means
        return float(np.sum(shares * means))

    def l2(self, other: KDE) -> L2Error:
        # On a sample of rows the quadratic form is too noisy for the small errors of d ≤ 3.
        domain = self.kde._domain
        free = np.isinf(domain.box).all() and not domain.spherical and self.kde.factors is None
        by_rows = free and (self.exact or self.kde.dim > 3)
        return self._l2_by_rows(other) if by_rows else self._l2_by_draws(other)

    def largest(self, other: KDE, floor: float) -> float:
        """|g - f| / max(|f|, floor × peak), at both sets of points and at draws near them."""
        probes, full = self._peak_probes if floor == 1 else self._tail_probes
        own = np.vstack([spaced_rows(other.points, _PEAK_PROBES), _draws(other, _PEAK_PROBES // 2)])
        probes, full = np.vstack([probes, own]), np.append(full, self._heights(self.kde, own))
        scale = np.maximum(np.abs(full), floor * np.abs(full).max())
        return float((np.abs(self._heights(other, probes) - full) / scale).max())

    def _l2_by_rows(self, other: KDE) -> L2Error:
        """‖g - f‖² is the mean of k * k * (g - f) over the coreset minus that over the data."""
        rows, shares, means = self._row_means
        points, weights = self.kde._align(other._support), other._sums.weights
        at_core = self._means(other, points) - self._means(self.kde, points)
        at_data = self._means(other, rows) - means
        core_part = float(np.sum(weights * at_core))
        if not self.exact:
            return _root_of_ratio(core_part - at_data, means)
        square = abs(core_part - float(np.sum(shares * at_data)))
        # Each of four means has an error, and so has each sum that is taken of them.
        height = max(np.abs(means).max(), np.abs(at_core).max(), np.abs(at_data).max())
        allowance = 4 * (_PAIR_ALLOWANCE + 1e-15 * len(rows) * float(height))
        closed_form = self.autocorrelation.spectrum is not None and self.kde._domain.certifiable
        if closed_form and 50 * allowance < min(square, self.squared_norm):
            return L2Error(math.sqrt((square + allowance) / (self.squared_norm - allowance)), True)
        return L2Error(math.sqrt(square / self.squared_norm))

    def _l2_by_draws(self, other: KDE) -> L2Error:
        """Importance sampling from an even mixture of the two estimates."""
        draws, full = self._full_draws
        own = _draws(other, _PROBES // 2)
        draws, full = np.vstack([draws, own]), np.append(full, self._heights(self.kde, own))
        small = self._heights(other, draws)
        mixture = full + small
        if self.sums.profile.signed:
            mixture = np.add(*(self._heights(_proposal(kde), draws) for kde in (self.kde, other)))
        drawn = mixture > 0
        return _root_of_ratio(*(v[drawn] ** 2 / mixture[drawn] for v in (small - full, full)))

    @cached_property
    def _row_means(self) -> tuple[Array, Array, Array]:
        points, weights = self.sums.points, np.array(self.sums.weights)
        if not self.exact:
            count = int(np.clip(_EXACT_COST / len(points), _PROBES // 4, _PROBES))
            marks = (np.arange(count) + np.random.default_rng(0).random(count)) / count
            rows = np.searchsorted(np.cumsum(weights[:-1]), marks)
            points, weights = points[rows], np.full(count, 1 / count)
        return points, weights, self._means(self.kde, points)

    @cached_property
    def _peak_probes(self) -> tuple[Array, Array]:
        probes = np.vstack([spaced_rows(self.kde._support, 1024), _draws(self.kde, 1024)])
        return probes, self._heights(self.kde, probes)

    @cached_property
    def _tail_probes(self) -> tuple[Array, Array]:
        probes = np.vstack([spaced_rows(self.kde._support, _TAIL_PROBES), self._full_draws[0]])
        return probes, self._heights(self.kde, probes)

    @cached_property
    def _full_draws(self) -> tuple[Array, Array]:
        draws = _draws(self.kde, _PROBES // 2)
        return draws, self._heights(self.kde, draws)

    def _means(self, kde: KDE, targets: Array) -> Array:
        """The inner products of `kde` with the kernels at the targets."""
        points, weights = self.kde._align(kde._support), kde._sums.weights
        return KernelSum(self.autocorrelation, points, weights, 1e-14, self.sums.scale).at(targets)

    @staticmethod
    def _heights(kde: KDE, probes: Array) -> Array:
        """The density without its constant factor, which may underflow in high dimensions."""
        return kde._sums.at(kde._align(probes), 1e-10)


def _root_of_ratio(tops: Array, bottoms: Array) -> L2Error:
    """The root of a ratio of means over one sample, with a 95% interval by the delta method."""
    ratio = float(tops.mean() / bottoms.mean())
    margin = 1.96 * float((tops - ratio * bottoms).std() / bottoms.mean()) / math.sqrt(len(tops))
    low, high = math.sqrt(max(ratio - margin, 0)), math.sqrt(abs(ratio) + margin)
    return L2Error(math.sqrt(abs(ratio)), interval=(low, high))


def _proposal(kde: KDE) -> KDE:
    """A true density that covers the estimate."""
    signed = kde._sums.profile.signed
    return kde._like(kde.points, kde.weights, kernel="exponential") if signed else kde


def _draws(kde: KDE, count: int) -> Array:
    return _proposal(kde).sample(count, rng=kde.n)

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
"""The most nanoseconds to spend on all the pairs of rows. Beyond that, rows are sampled."""
_PROBES = 8192
"""The most rows or draws behind an estimate of the L2 error."""
_PEAK_PROBES = 2048
_TAIL_PROBES = 2**14
_MEAN_TOL = 1e-14
_HEIGHT_TOL = 1e-10
_PAIR_ALLOWANCE = 1e-12
"""For the truncation and the table of each kernel mean, as a share of the kernel's height."""
_ROUNDING_PER_ROW = 1e-15
_LEAST_SQUARE_OVER_ALLOWANCE = 50
"""With less, the allowance would loosen the bound by over 2%, so an estimate is given instead."""
_NORMAL_QUANTILE = 1.96


class L2Error(NamedTuple):
    """A relative L2 error, whether it is a proved bound, and any 95% interval for it."""

    value: float
    proved: bool = False
    interval: tuple[float, float] | None = None


class _Probes(NamedTuple):
    """Places, and the full estimate's height at each."""

    points: Array
    heights: Array


class _RowMeans(NamedTuple):
    """All the rows or a sample of them, their weights, and the full estimate's kernel means."""

    points: Array
    weights: Array
    means: Array


class MonteCarloError:
    """Compares other estimates g with the estimate f, `kde`, whose kernel and bandwidth they share.

    An estimate's kernel mean at x is its inner product with the kernel that is centred on x.
    """

    def __init__(self, kde: KDE) -> None:
        self.kde = kde
        self.sums = kde._sums
        self.autocorrelation = autocorrelation_of(kde.kernel)
        points = self.sums.points
        pairs = DirectSum(self.autocorrelation, points, self.sums.weights, self.sums.scale)
        cutoff = self.autocorrelation.cutoff_radius(_MEAN_TOL)
        self.uses_every_row = pairs.cost(points, cutoff) < _EXACT_COST

    @property
    def squared_norm(self) -> float:
        """‖f‖² in free space, over the mean squared norm of one of its kernels."""
        kde = self.kde
        if kde.factors is None:
            return float(np.sum(self._row_means.weights * self._row_means.means))
        # ‖f‖² is the mean of f at draws from f. A kernel's squared norm goes as factor^-d.
        d = kde._domain.dimension
        at_factor_one = (self.autocorrelation.height / self.sums.profile.height) ** d
        mean_kernel_norm = at_factor_one * (kde.weights @ kde.factors**-d)
        return float(self._full_draws.heights.mean() / mean_kernel_norm)

    def l2(self, other: KDE) -> L2Error:
        domain = self.kde._domain
        in_free_space = np.isinf(domain.box).all() and not domain.spherical
        has_quadratic_form = in_free_space and self.kde.factors is None
        # On a sample of rows the quadratic form is too noisy for the other_heights errors of d ≤ 3.
        if has_quadratic_form and (self.uses_every_row or self.kde.dim > 3):
            return self._l2_by_rows(other)
        return self._l2_by_draws(other)

    def largest(self, other: KDE, floor: float) -> float:
        """The largest |g - f| / max(|f|, floor × peak), at rows of f and g and draws from them."""
        known = self._peak_probes if floor == 1 else self._tail_probes
        other_rows = spaced_rows(other.points, _PEAK_PROBES)
        other_draws = _draws(other, _PEAK_PROBES // 2)
        probes, full = self._joined(known, np.vstack([other_rows, other_draws]))
        gaps = np.abs(_heights(other, probes) - full)
        scales = np.maximum(np.abs(full), floor * np.abs(full).max())
        return float((gaps / scales).max())

    def _l2_by_rows(self, other: KDE) -> L2Error:
        """The L2 error by the quadratic form.

        With m the kernel mean of g - f, ‖g - f‖² is m's average on the coreset less its average on
        the data.
        """
        rows = self._row_means
        core_points = self.kde._align(other._support)
        at_core = self._means(other, core_points) - self._means(self.kde, core_points)
        at_data = self._means(other, rows.points) - rows.means
        core_average = float(np.sum(other._sums.weights * at_core))
        if not self.uses_every_row:
            return _root_of_ratio(core_average - at_data, rows.means)
        square = abs(core_average - float(np.sum(rows.weights * at_data)))

        # Each of the four kernel means has an error, and so has each sum that is taken of them.
        largest_mean = max(np.abs(rows.means).max(), np.abs(at_core).max(), np.abs(at_data).max())
        rounding = _ROUNDING_PER_ROW * len(rows.points) * float(largest_mean)
        allowance = 4 * (_PAIR_ALLOWANCE + rounding)
        has_proof = self.autocorrelation.spectrum is not None and self.kde._domain.certifiable
        is_tight = _LEAST_SQUARE_OVER_ALLOWANCE * allowance < min(square, self.squared_norm)
        if has_proof and is_tight:
            bound = math.sqrt((square + allowance) / (self.squared_norm - allowance))
            return L2Error(bound, proved=True)
        return L2Error(math.sqrt(square / self.squared_norm))

    def _l2_by_draws(self, other: KDE) -> L2Error:
        """The L2 error by importance sampling from an even mixture of the two estimates."""
        draws, full_heights = self._joined(self._full_draws, _draws(other, _PROBES // 2))
        other_heights = _heights(other, draws)
        if self.sums.profile.signed:
            mixture = _heights(_proposal(self.kde), draws) + _heights(_proposal(other), draws)
        else:
            mixture = full_heights + other_heights
        positive = mixture > 0
        squared_gaps = (other_heights - full_heights)[positive] ** 2 / mixture[positive]
        squared_heights = full_heights[positive] ** 2 / mixture[positive]
        return _root_of_ratio(squared_gaps, squared_heights)

    @cached_property
    def _row_means(self) -> _RowMeans:
        points = self.sums.points
        weights = np.array(self.sums.weights)
        if not self.uses_every_row:
            # A stratified sample: one row from each of `count` equal parts of the total weight.
            count = int(np.clip(_EXACT_COST / len(points), _PROBES // 4, _PROBES))
            offsets = np.random.default_rng(0).random(count)
            levels = (np.arange(count) + offsets) / count
            points = points[np.searchsorted(np.cumsum(weights[:-1]), levels)]
            weights = np.full(count, 1 / count)
        return _RowMeans(points, weights, self._means(self.kde, points))

    @cached_property
    def _peak_probes(self) -> _Probes:
        rows = spaced_rows(self.kde._support, _PEAK_PROBES // 2)
        return self._probed(np.vstack([rows, _draws(self.kde, _PEAK_PROBES // 2)]))

    @cached_property
    def _tail_probes(self) -> _Probes:
        rows = spaced_rows(self.kde._support, _TAIL_PROBES)
        return self._probed(np.vstack([rows, self._full_draws.points]))

    @cached_property
    def _full_draws(self) -> _Probes:
        return self._probed(_draws(self.kde, _PROBES // 2))

    def _probed(self, points: Array) -> _Probes:
        return _Probes(points, _heights(self.kde, points))

    def _joined(self, known: _Probes, points: Array) -> _Probes:
        """The `known` probes, followed by new ones at these points."""
        heights = _heights(self.kde, points)
        return _Probes(np.vstack([known.points, points]), np.append(known.heights, heights))

    def _means(self, kde: KDE, targets: Array) -> Array:
        """The kernel means of `kde` at the targets."""
        points = self.kde._align(kde._support)
        weights = kde._sums.weights
        sums = KernelSum(self.autocorrelation, points, weights, _MEAN_TOL, self.sums.scale)
        return sums.at(targets)


def _heights(kde: KDE, probes: Array) -> Array:
    """The density without its constant factor, which may underflow in high dimensions."""
    return kde._sums.at(kde._align(probes), _HEIGHT_TOL)


def _root_of_ratio(numerators: Array, denominators: Array) -> L2Error:
    """The root of a ratio of means over one sample, with a 95% interval by the delta method."""
    ratio = float(numerators.mean() / denominators.mean())
    deviation = float((numerators - ratio * denominators).std() / denominators.mean())
    margin = _NORMAL_QUANTILE * deviation / math.sqrt(len(numerators))
    low = math.sqrt(max(ratio - margin, 0))
    high = math.sqrt(abs(ratio) + margin)
    return L2Error(math.sqrt(abs(ratio)), interval=(low, high))


def _proposal(kde: KDE) -> KDE:
    """The estimate itself, or one with heavier, positive kernels if its kernel can be negative."""
    if kde._sums.profile.signed:
        return kde._like(kde.points, kde.weights, kernel="exponential")
    return kde


def _draws(kde: KDE, count: int) -> Array:
    # Seeding by the number of rows gives a coreset other draws than its parent.
    return _proposal(kde).sample(count, rng=kde.n)

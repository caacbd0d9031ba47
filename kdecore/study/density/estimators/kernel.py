"""Kernel density estimates: this library's, and that of statsmodels."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import Array, as_points
from kdecore.density.bandwidth.rules import Minimax
from kdecore.density.estimator import KDE
from kdecore.kernels import order_of
from kdecore.kernels.built_in import is_built_in
from kdecore.kernels.operations import autocorrelation
from kdecore.study.density.estimators.base import Reference, Smoother, smoothness_assumed
from kdecore.study.density.estimators.gaussian import HigherOrderGaussian, gaussian
from kdecore.study.density.estimators.linear import Factor, Weights, offsets
from kdecore.study.density.estimators.sample import OnBox, WeightedSample

_NEGLIGIBLE_HEIGHT = 1e-17
_VARIATION_MARGIN = 1.05
"""A grid misses a little of a kernel's total variation at each turning point."""
_NODES_ON_HALF_KERNEL = 2**12 + 1
_BREAKS_ON_KERNEL = 1025
_STATSMODELS_NODES = 2**15
_STATSMODELS_REACH = 6
"""The grid of statsmodels extends this many bandwidths beyond the data."""


@dataclass(frozen=True)
class Kernel(Smoother):
    """A kernel density estimate, with any kernel and any choice of bandwidth.

    Parameters
    ----------
    beta : float, optional
        The smoothness to tune for: the bandwidth is σ n^(-1/(2 min(β, order) + d)), where σ is the
        sample's standard deviation along the axis.
    bandwidth : float, function of n or str, optional
        In place of `beta`. A string is one of `KDE`'s rules, which need points and not counts.
    order : int
        The even order of the Gaussian kernel to use; see `HigherOrderGaussian`.
    kernel : str or kdecore.kernels.Kernel, optional
        Another kernel, in place of `order`.

    Examples
    --------
    >>> from kdecore.study.estimators import Kernel
    >>> Kernel(bandwidth=1.0, order=4)([0.0]).pdf([0.0]).round(3)
    array([0.598])
    """

    _: KW_ONLY
    order: int = 2
    kernel: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel is not None and self.order != 2:
            raise ValueError("order chooses a Gaussian kernel; give an order or a kernel, not both")
        _resolve_kernel(self.kernel, self.order)  # This refuses an unknown kernel or a bad order.

    @property
    def takes_counts(self) -> bool:
        return not self._has_rule

    @property
    def _has_rule(self) -> bool:
        return isinstance(self.bandwidth, str | Minimax)

    @property
    def _kernel(self) -> kernels.Kernel:
        return _resolve_kernel(self.kernel, self.order)

    @property
    def _order(self) -> float:
        return order_of(self._kernel)

    def __call__(self, sample: Any) -> KDE:
        if self._has_rule:
            return KDE(sample, bandwidth=self.bandwidth, kernel=self._kernel)
        data = WeightedSample(sample)
        return KDE(
            data.points, weights=data.weights, bandwidth=self._widths(data), kernel=self._kernel
        )

    def _factors(self, n: int, dim: int, periodic: bool) -> list[Factor] | None:
        is_known = is_built_in(self._kernel) or type(self._kernel) is HigherOrderGaussian
        if not (is_known and self._has_given_width):
            return None
        factor = Convolution(self._kernel, self._given_width(n), periodic)
        return [factor] * dim


def _resolve_kernel(kernel: Any, order: int) -> kernels.Kernel:
    return gaussian(order) if kernel is None else kernels.resolve(kernel)


class Convolution(Factor):
    """A kernel estimate's factor on one axis.

    If the target is not periodic, the period is made so long that no kernel wraps around.
    """

    is_projection = False

    def __init__(self, kernel: kernels.Kernel, width: float, periodic: bool) -> None:
        self.width = width
        self._kernel = kernel
        self._periodic = periodic
        u, step = np.linspace(0, kernel.radius, _NODES_ON_HALF_KERNEL, retstep=True)
        heights = kernel.pdf(u)
        last_nonzero = u[np.abs(heights) > _NEGLIGIBLE_HEIGHT].max()
        self._reach = width * min(last_nonzero + step, kernel.radius)
        variation_of_one_side = np.abs(np.diff(heights, append=0)).sum()
        self._variation = 2 * _VARIATION_MARGIN * variation_of_one_side
        self.period = 1.0 if periodic else 1 + 2 * self._reach

    @property
    def energy(self) -> float:
        # A wrapped kernel overlaps its own copies, at whole periods on either side.
        lags = np.arange(0, 2 * self._reach, self.period) / self.width
        overlaps = autocorrelation(self._kernel, lags)
        # Each lag counts on both sides, except for the lag 0.
        return float(2 * overlaps.sum() - overlaps[0]) / self.width

    def weights(self, x: float) -> Weights:
        # Signed squares put the breaks closest together near the kernel's centre.
        steps = np.linspace(-1, 1, _BREAKS_ON_KERNEL)
        on_kernel = self._reach * steps * np.abs(steps)
        if self._periodic:
            within_period = on_kernel - np.round(on_kernel)
            breaks = offsets(-0.5, 0.5, extra=within_period)
            return Weights(breaks, self._wrapped)
        half_span = max(0.5 + abs(x), self._reach)
        breaks = offsets(-half_span, half_span, extra=on_kernel)
        return Weights(breaks, self._at)

    def response(self, omega: Array, x: float) -> Any:
        return kernels.transform(self._kernel, omega * self.width)

    def envelope(self, omega: float) -> float:
        # By parts, a transform is at most the function's total variation over the frequency.
        return min(self._variation / (omega * self.width), 1)

    def _wrapped(self, u: Array) -> Any:
        """The sum of the kernel's copies, a whole period apart, that reach into [-1/2, 1/2]."""
        turns = math.ceil(self._reach - 0.5)
        return sum(self._at(u + turn) for turn in range(-turns, turns + 1))

    def _at(self, u: Array) -> Any:
        values = np.zeros(u.shape)
        near = np.abs(u) <= self._reach
        values[near] = self._kernel.pdf(u[near] / self.width) / self.width
        return values


@dataclass(frozen=True)
class Statsmodels(Reference):
    """The Gaussian KDE of statsmodels, in one dimension.

    Parameters
    ----------
    bandwidth : str, float or function of n
        As the `bw` of `KDEUnivariate.fit`, whose default this is.

    Examples
    --------
    >>> from kdecore.study.estimators import Statsmodels
    >>> Statsmodels(bandwidth=1.0)([-1.0, 1.0]).pdf([0.0]).round(3)
    array([0.242])
    """

    bandwidth: str | float | Callable[[int], float] = "normal_reference"
    _order: ClassVar[float] = 2

    @property
    def takes_counts(self) -> bool:
        return False

    @property
    def _tuned_for(self) -> float | None:
        return smoothness_assumed(self.bandwidth)

    def __call__(self, sample: Any) -> OnBox:
        from statsmodels.nonparametric.kde import KDEUnivariate

        points = as_points(sample, "the sample")
        if points.shape[1] != 1:
            raise ValueError(
                f"Statsmodels works in one dimension, not {points.shape[1]}; use Kernel"
            )
        width = self.bandwidth(len(points)) if callable(self.bandwidth) else self.bandwidth
        estimator = KDEUnivariate(points[:, 0])
        fit = estimator.fit(bw=width, gridsize=_STATSMODELS_NODES, cut=_STATSMODELS_REACH)
        box = np.array([[fit.support[0], fit.support[-1]]])
        grid = np.linspace(0, 1, len(fit.density))

        def interpolated(u: Array) -> Array:
            return np.interp(u[:, 0], grid, fit.density)

        return OnBox(box, interpolated)

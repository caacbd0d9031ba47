"""Kernel density estimates: this library's, and that of statsmodels."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import as_points
from kdecore.density.bandwidth.rules import Minimax
from kdecore.density.estimator import KDE
from kdecore.study.density.estimators.base import Reference, Smoother, smoothness_assumed
from kdecore.study.density.estimators.gaussian import gaussian, order_of
from kdecore.study.density.estimators.sample import OnBox, WeightedSample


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
        _ = self._kernel

    @property
    def takes_counts(self) -> bool:
        return not self._has_rule

    @property
    def _has_rule(self) -> bool:
        return isinstance(self.bandwidth, str | Minimax)

    @property
    def _kernel(self) -> kernels.Kernel:
        return gaussian(self.order) if self.kernel is None else kernels.resolve(self.kernel)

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
        fit = KDEUnivariate(points[:, 0]).fit(bw=width, gridsize=2**15, cut=6)
        places = np.linspace(0, 1, len(fit.density))
        return OnBox(fit.support[None, [0, -1]], lambda u: np.interp(u[:, 0], places, fit.density))

"""What scikit-learn means by a kernel, a bandwidth and a metric, in kdecore's terms."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kdecore import kernels
from kdecore._utils.validation import Array, as_positive, look_up
from kdecore.density.domains.sphere import check_column_order
from kdecore.density.estimator import KDE
from kdecore.domains import Sphere


@dataclass(frozen=True)
class _Cosine:
    """Scikit-learn's cosine kernel, scaled to variance 1 as kdecore's kernels are."""

    name: ClassVar[str] = "cosine"
    radius: ClassVar[float] = 1 / math.sqrt(1 - 8 / math.pi**2)

    def pdf(self, u: Array) -> Array:
        angle = np.pi / 2 * u / self.radius
        arch = np.cos(angle) * np.pi / (4 * self.radius)
        return np.where(np.abs(u) < self.radius, arch, 0.0)


_JUST_INSIDE = 1 - 2e-15
"""Shrinks a compact kernel, since scikit-learn's kernels leave out a row at exactly the radius.

Data of whole numbers often have such rows.
"""

_KERNELS: dict[str, tuple[kernels.Kernel, float]] = {
    "gaussian": (kernels.Gaussian(), 1.0),
    "tophat": (kernels.Box(), _JUST_INSIDE / kernels.Box().radius),
    "epanechnikov": (kernels.Epanechnikov(), _JUST_INSIDE / kernels.Epanechnikov().radius),
    "exponential": (kernels.Exponential(), math.sqrt(2)),
    "linear": (kernels.Triangular(), _JUST_INSIDE / kernels.Triangular.radius),
    "cosine": (_Cosine(), _JUST_INSIDE / _Cosine.radius),
}
"""For each of scikit-learn's names: kdecore's kernel, and the ratio of our bandwidth to theirs."""


def as_kde(
    X: Array, weights: Any, columns: Any, bandwidth: Any, kernel: str, spherical: bool
) -> tuple[KDE, float | Array]:
    """Return the KDE that scikit-learn's options describe, and its bandwidth in their sense."""
    n, d = X.shape
    our_kernel, bandwidth_ratio = _as_kernel(kernel, d)
    bandwidth = _as_bandwidth(bandwidth, n, d)
    if weights is not None and np.asarray(weights).ndim == 0:
        weights = np.full(n, weights)  # scikit-learn takes one number as every row's weight.
    options: dict[str, Any] = {}
    if spherical:
        X = in_degrees(X)
        if columns is not None:
            _check_latitude_first(*columns)
        bandwidth_ratio = math.degrees(bandwidth_ratio)
        options["domain"] = Sphere()
    elif columns is not None:
        options["columns"] = list(columns)
    our_bandwidth = "auto" if bandwidth is None else bandwidth * bandwidth_ratio
    kde = KDE(X, bandwidth=our_bandwidth, kernel=our_kernel, weights=weights, **options)
    if bandwidth is not None:
        return kde, bandwidth
    chosen_bandwidths = kde.bandwidth / bandwidth_ratio
    if spherical or kde.dim == 1:
        return kde, float(chosen_bandwidths[0])
    return kde, chosen_bandwidths


def is_spherical(metric: str, parameters: dict[str, Any] | None) -> bool:
    """Whether the metric is "haversine". Any other must be Euclidean, or it is refused."""
    minkowski_2 = metric in ("minkowski", "p") and parameters in (None, {}, {"p": 2})
    if metric not in ("euclidean", "l2", "haversine") and not minkowski_2:
        raise ValueError(
            f"the metric must be 'euclidean', 'haversine', or 'minkowski' with p=2, not "
            f"{metric!r} with metric_params={parameters!r}"
        )
    return metric == "haversine"


def in_degrees(points: Array) -> Array:
    """Convert rows of (latitude, longitude) in radians to (longitude, latitude) in degrees."""
    largest_latitude = math.pi / 2 * (1 + 1e-6)  # This allows for rounding in float32.
    if points.shape[1] != 2 or np.abs(points[:, 0]).max() > largest_latitude:
        raise ValueError(
            "with metric='haversine', X must have two columns, latitude and then longitude, in "
            "radians; convert degrees with numpy.radians"
        )
    latitudes, longitudes = np.degrees(points).T
    return np.column_stack([longitudes, latitudes.clip(-90, 90)])


def _check_latitude_first(first: str, second: str) -> None:
    """Raise if the names of the two columns suggest that longitude comes first."""
    try:
        check_column_order(second, first)  # kdecore's own order is the opposite.
    except ValueError:
        raise ValueError(
            f"the columns are {first!r} and {second!r}, but metric='haversine' takes latitude "
            "first and longitude second; exchange them"
        ) from None


def _as_kernel(name: str, d: int) -> tuple[kernels.Kernel, float]:
    kernel, bandwidth_ratio = look_up(name, _KERNELS, "kernel")
    if d > 1 and kernel != kernels.Gaussian():
        raise ValueError(
            f"with {d} features, scikit-learn's {name!r} kernel is radial and kdecore's is a "
            "product over the axes; use 'gaussian', where the two agree, or kdecore.KDE for the "
            "product"
        )
    return kernel, bandwidth_ratio


def _as_bandwidth(bandwidth: Any, n: int, d: int) -> float | None:
    """Return scikit-learn's bandwidth as a number, or None for "auto"."""
    if not isinstance(bandwidth, str):
        return as_positive(bandwidth, "bandwidth")
    power = -1 / (d + 4)
    rules = {
        "auto": None,
        "scott": n**power,
        "silverman": (n * (d + 2) / 4) ** power,
    }
    return look_up(bandwidth, rules, "bandwidth rule")

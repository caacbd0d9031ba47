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
    name: ClassVar[str] = "cosine"
    radius: ClassVar[float] = 1 / math.sqrt(1 - 8 / math.pi**2)

    def pdf(self, u: Array) -> Array:
        arch = np.cos(np.pi / 2 * u / self.radius) * np.pi / (4 * self.radius)
        return np.where(np.abs(u) < self.radius, arch, 0.0)


_OPEN = 1 - 2e-15
"""A compact kernel of theirs leaves out a row at exactly its radius, as whole numbers often are."""

_KERNELS: dict[str, tuple[kernels.Kernel, float]] = {
    "gaussian": (kernels.Gaussian(), 1.0),
    "tophat": (kernels.Box(), _OPEN / kernels.Box().radius),
    "epanechnikov": (kernels.Epanechnikov(), _OPEN / kernels.Epanechnikov().radius),
    "exponential": (kernels.Exponential(), math.sqrt(2)),
    "linear": (kernels.Triangular(), _OPEN / kernels.Triangular.radius),
    "cosine": (_Cosine(), _OPEN / _Cosine.radius),
}
"""For each of their kernels: ours, and its standard deviation at their bandwidth 1."""


def as_kde(
    X: Array, weights: Any, columns: Any, bandwidth: Any, kernel: str, spherical: bool
) -> tuple[KDE, float | Array]:
    """The estimate that these options mean, and its bandwidth in scikit-learn's sense."""
    ours, unit = _as_kernel(kernel, X.shape[1])
    bandwidth = _as_bandwidth(bandwidth, *X.shape)
    if weights is not None and np.asarray(weights).ndim == 0:
        weights = np.full(len(X), weights)
    options: dict[str, Any] = {"columns": None if columns is None else list(columns)}
    if spherical:
        X = in_degrees(X)
        if columns is not None:
            _check_latitude_first(*columns)
        unit = math.degrees(unit)
        options = {"domain": Sphere()}
    width = "auto" if bandwidth is None else bandwidth * unit
    kde = KDE(X, bandwidth=width, kernel=ours, weights=weights, **options)
    if bandwidth is not None:
        return kde, bandwidth
    widths = kde.bandwidth / unit
    return kde, float(widths[0]) if spherical or kde.dim == 1 else widths


def is_spherical(metric: str, parameters: dict[str, Any] | None) -> bool:
    """Whether the metric is the sphere's. The only other one allowed is Euclid's."""
    minkowski_2 = metric in ("minkowski", "p") and parameters in (None, {}, {"p": 2})
    if metric not in ("euclidean", "l2", "haversine") and not minkowski_2:
        raise ValueError(
            f"the metric must be 'euclidean', 'haversine', or 'minkowski' with p=2, not "
            f"{metric!r} with metric_params={parameters!r}"
        )
    return metric == "haversine"


def in_degrees(points: Array) -> Array:
    """Longitude and latitude in degrees, from latitude and longitude in radians."""
    if points.shape[1] != 2 or np.abs(points[:, 0]).max() > math.pi / 2 * (1 + 1e-6):
        raise ValueError(
            "with metric='haversine', X must have two columns, latitude and then longitude, in "
            "radians; convert degrees with numpy.radians"
        )
    return np.column_stack([np.degrees(points[:, 1]), np.degrees(points[:, 0]).clip(-90, 90)])


def _check_latitude_first(first: str, second: str) -> None:
    try:
        check_column_order(second, first)
    except ValueError:
        raise ValueError(
            f"the columns are {first!r} and {second!r}, but metric='haversine' takes latitude "
            "first and longitude second; exchange them"
        ) from None


def _as_kernel(name: str, d: int) -> tuple[kernels.Kernel, float]:
    kernel, deviation = look_up(name, _KERNELS, "kernel")
    if d > 1 and kernel != kernels.Gaussian():
        raise ValueError(
            f"with {d} features, scikit-learn's {name!r} kernel is radial and kdecore's is a "
            "product over the axes; use 'gaussian', where the two agree, or kdecore.KDE for the "
            "product"
        )
    return kernel, deviation


def _as_bandwidth(bandwidth: Any, n: int, d: int) -> float | None:
    """None leaves it to the data."""
    if not isinstance(bandwidth, str):
        return as_positive(bandwidth, "bandwidth")
    power = -1 / (d + 4)
    rules = {"auto": None, "scott": n**power, "silverman": (n * (d + 2) / 4) ** power}
    return look_up(bandwidth, rules, "bandwidth rule")

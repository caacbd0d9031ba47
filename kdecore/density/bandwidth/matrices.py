"""Turning the `bandwidth=` and `covariance=` arguments into arrays."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from kdecore._utils.validation import Array, as_floats, look_up
from kdecore.density.arguments import in_axis_order
from kdecore.density.bandwidth.rules import Minimax, scott_covariance, select_bandwidth
from kdecore.kernels import Kernel


def resolve_smoothing(
    bandwidth: Any,
    covariance: Any,
    points: Array,
    weights: Array | None,
    *,
    counts: bool,
    kernel: Kernel,
    names: Sequence[str] | None,
) -> tuple[Array, Array | None]:
    """The `(d,)` bandwidth, and the covariance if one was asked for."""
    n, d = points.shape
    bandwidth, covariance = in_axis_order(bandwidth, names), in_axis_order(covariance, names)
    if covariance is None:
        rule = "scott" if bandwidth is None else bandwidth
        if isinstance(rule, str | Minimax):
            if n < 10 and d > 10 * n:
                warnings.warn(
                    f"the points are {n} rows of {d:,} columns; if each column is a point, as in "
                    "SciPy, transpose them",
                    stacklevel=3,
                )
            rule = select_bandwidth(
                rule, points, weights, counts=counts, kernel=kernel, names=names
            )
        return _as_bandwidth(rule, d), None
    if bandwidth is not None:
        raise ValueError("give either bandwidth or covariance, not both")
    if isinstance(covariance, str):
        choose = look_up(covariance, {"scott": scott_covariance}, "covariance rule")
        covariance = choose(points, weights, counts=counts, names=names)
    matrix = _as_covariance(covariance, d)
    return np.sqrt(matrix.diagonal()), matrix


def _as_bandwidth(value: Any, d: int) -> Array:
    widths = as_floats(value, "bandwidth")
    if widths.shape not in ((), (1,), (d,)):
        raise ValueError(
            f"bandwidth must be one number or {d}, one for each axis, not shape {widths.shape}; "
            "a matrix goes in covariance="
        )
    if value is True:
        raise ValueError("bandwidth must be a number or the name of a rule, not True")
    if not (np.isfinite(widths) & (widths > 1e-300)).all():
        raise ValueError(f"bandwidth must be finite and above zero, not {widths.tolist()}")
    return widths * np.ones(d)


def _as_covariance(value: Any, d: int) -> Array:
    matrix = np.atleast_2d(as_floats(value, "covariance", copy=True))
    if matrix.shape != (d, d) or not np.isfinite(matrix).all():
        raise ValueError(f"covariance must be a finite matrix of shape ({d}, {d}), or 'scott'")
    if matrix.diagonal().min() > 0:
        widths = np.sqrt(matrix.diagonal())
        correlation = matrix / widths / widths[:, None]
        symmetric = np.abs(correlation - correlation.T).max() < 1e-10
        if symmetric and np.linalg.eigvalsh(correlation)[0] > 1e-15 * d:
            return matrix
    raise ValueError(
        "covariance must be symmetric and positive definite; add a little to its diagonal, or "
        "give bandwidth= instead"
    )

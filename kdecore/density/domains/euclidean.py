"""All of space, or a box whose walls reflect the kernel or are joined."""

import math
from typing import Any

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._summation.walls.periodic import PeriodicSummation
from kdecore._summation.walls.reflected import ReflectedSummation
from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.density.bandwidth import Bandwidth
from kdecore.density.domains.base import Domain
from kdecore.kernels import Kernel


class FreeSpace(Domain):
    """Euclidean space."""

    certifiable = True

    def __init__(self, dim: int) -> None:
        self.box, self.wrapped = boxes.everywhere(dim), np.zeros(dim, bool)

    def marginal(self, axes: list[int]) -> Domain:
        return FreeSpace(len(axes))


class Box(Domain):
    """The mass that a kernel would put beyond a wall comes back in, there or at the other end."""

    certifiable = True

    def __init__(self, bounds: Array) -> None:
        self.bounds, self.box, self.wrapped = bounds, bounds.T.copy(), np.zeros(len(bounds), bool)

    def marginal(self, axes: list[int]) -> Domain:
        return bounded_by(self.box.T[axes])

    def bandwidth(self, bandwidth: Any, covariance: Any, **sample: Any) -> Bandwidth:
        if covariance is not None and np.isfinite(self.box).any():
            walls, verb = (
                ("a periodic axis", "wrap") if self.wrapped.any() else ("bounds", "reflect")
            )
            raise ValueError(
                f"{walls} cannot be combined with covariance, since only a kernel that lies along "
                f"the axes can {verb} axis by axis; give one bandwidth for each axis instead"
            )
        periods = np.where(self.wrapped, self.box[1] - self.box[0], np.inf)
        return super().bandwidth(bandwidth, covariance, periods=periods, box=self.box, **sample)

    def summation(
        self, kernel: Kernel, points: Array, weights: Array, scale: Array, extent: Array
    ) -> Summation:
        if not np.isfinite(self.box).any():
            return super().summation(kernel, points, weights, scale, extent)
        kind = (
            ReflectedSummation
            if np.isfinite(self.box[:, ~self.wrapped]).any()
            else PeriodicSummation
        )
        return kind(kernel, points, weights, scale, extent, self.box, tuple(self.wrapped.tolist()))

    def displaced(self, centres: Array, offsets: Array, widths: Array) -> Array:
        folded = centres + offsets
        for x, low, high, wrapped in zip(folded.T, *self.box, self.wrapped, strict=True):
            if wrapped:
                x[:] = low + (x - low) % (high - low)
            elif math.isfinite(width := high - low):
                x[:] = high - np.abs((x - low) % (2 * width) - width)
            else:
                x[x < low], x[x > high] = 2 * low - x[x < low], 2 * high - x[x > high]
        return np.clip(folded, *self.box)


def bounded_by(limits: Array) -> Domain:
    return Box(limits) if np.isfinite(limits).any() else FreeSpace(len(limits))


def as_limits(bounds: Any, dim: int) -> Array:
    """The `bounds=` argument as an array of shape (d, 2), with infinities at the open ends."""
    if bounds is None:
        return boxes.everywhere(dim).T
    try:
        pairs = [bounds] if dim == 1 and len(bounds) == 2 else bounds
        ends = [(None, None) if pair is None else pair for pair in pairs]
        limits = np.array(
            [(-np.inf if a is None else a, np.inf if b is None else b) for a, b in ends], float
        )
    except (TypeError, ValueError):
        limits = np.empty(0)
    if limits.shape != (dim, 2) or not (limits[:, 0] < limits[:, 1]).all():
        raise ValueError(
            f"bounds must be one (low, high) pair for each of the {dim} axes, with low < high and "
            f"None for an open end, not {bounds!r}"
        )
    return limits

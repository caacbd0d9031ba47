"""All of space, or a box whose walls reflect or wrap the kernels."""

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
        self.box = boxes.everywhere(dim)
        self.wrapped = np.zeros(dim, bool)

    def marginal(self, axes: list[int]) -> Domain:
        return FreeSpace(len(axes))


class Box(Domain):
    """A box, in which the mass that a kernel would put beyond a wall is reflected or wrapped."""

    certifiable = True

    def __init__(self, bounds: Array) -> None:
        self.bounds = bounds
        self.box = bounds.T.copy()
        self.wrapped = np.zeros(len(bounds), bool)

    def marginal(self, axes: list[int]) -> Domain:
        return bounded_by(self.box.T[axes])

    def bandwidth(self, bandwidth: Any, covariance: Any, **sample: Any) -> Bandwidth:
        if covariance is not None and np.isfinite(self.box).any():
            walls = "a periodic axis" if self.wrapped.any() else "bounds"
            verb = "wrap" if self.wrapped.any() else "reflect"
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
        has_reflecting_wall = np.isfinite(self.box[:, ~self.wrapped]).any()
        summation_class = ReflectedSummation if has_reflecting_wall else PeriodicSummation
        wrapped = tuple(self.wrapped.tolist())
        return summation_class(kernel, points, weights, scale, extent, self.box, wrapped)

    def displaced(self, centres: Array, offsets: Array, widths: Array) -> Array:
        draws = centres + offsets
        lows, highs = self.box
        for x, low, high, wrapped in zip(draws.T, lows, highs, self.wrapped, strict=True):
            width = high - low
            if wrapped:
                x[:] = low + (x - low) % width
            elif math.isfinite(width):
                # Reflecting at two walls, again and again, has a period of twice the width.
                phase = (x - low) % (2 * width)
                x[:] = high - np.abs(phase - width)
            else:
                x[x < low] = 2 * low - x[x < low]
                x[x > high] = 2 * high - x[x > high]
        return np.clip(draws, lows, highs)


def bounded_by(limits: Array) -> Domain:
    """Return the box with these (d, 2) limits, or free space if none of them is finite."""
    return Box(limits) if np.isfinite(limits).any() else FreeSpace(len(limits))


def as_limits(bounds: Any, dim: int) -> Array:
    """Return the `bounds=` argument as an array of shape (d, 2), with infinities at open ends."""
    if bounds is None:
        return boxes.everywhere(dim).T
    try:
        limits = read_limits(bounds, dim)
        is_valid = limits.shape == (dim, 2) and (limits[:, 0] < limits[:, 1]).all()
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise ValueError(
            f"bounds must be one (low, high) pair for each of the {dim} axes, with low < high and "
            f"None for an open end, not {bounds!r}"
        )
    return limits


def read_limits(pairs: Any, dim: int) -> Array:
    """Return (low, high) pairs as an array, with an infinity for each None, and no checks.

    In one dimension, a lone pair need not be in a list.
    """
    if dim == 1 and len(pairs) == 2:
        pairs = [pairs]
    return np.array([_ends(pair) for pair in pairs], float)


def _ends(pair: Any) -> tuple[Any, Any]:
    """Return one axis's low and high ends, with an infinity in place of each None."""
    if pair is None:
        return -np.inf, np.inf
    low, high = pair
    if low is None:
        low = -np.inf
    if high is None:
        high = np.inf
    return low, high

"""Where a density lives: all of space, or a box whose walls reflect the kernel."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kdecore._summation.profiles import Profile
from kdecore._summation.reflected import ReflectedSummation
from kdecore._summation.summation import Summation
from kdecore._utils import boxes
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.matrices import Bandwidth


class Domain(ABC):
    """All that a KDE needs to know of its space. `box` has infinities at the open ends."""

    box: Array
    bounds: Array | None = None
    """The argument of `KDE`, and the entry of a saved file, that gives this domain."""
    certifiable = False
    """Whether the proofs of docs/certificate.md hold here. A domain must earn this."""
    summation: type[Summation]
    """The sum of kernels, with this domain's distance and images."""

    def check(self, points: Array, weights: Array | None) -> None:
        """Refuse a point of positive weight that lies outside."""
        if self.bounds is None:
            return
        outside = (points < self.box[0]) | (points > self.box[1])
        if weights is not None:
            outside[weights == 0] = False
        if outside.any():
            row, axis = np.argwhere(outside)[0]
            low, high = self.bounds[axis]
            raise ValueError(
                f"row {row} has {points[row, axis]:g} on axis {axis}, outside the bounds "
                f"[{low:g}, {high:g}]; widen the bounds or remove the row"
            )

    @abstractmethod
    def fold(self, points: Array) -> Array:
        """Where draws from the kernels land, if some have left the domain."""

    def marginal(self, axes: list[int]) -> "Domain":
        """The domain of these axes alone."""
        return as_domain(None if self.bounds is None else self.bounds[axes], len(axes))

    def log_height(self, profile: Profile, bandwidth: Bandwidth) -> float:
        """The logarithm of the constant that makes the summation a density."""
        return len(bandwidth.widths) * math.log(profile.height) - bandwidth.log_volume


class FreeSpace(Domain):
    """Euclidean space."""

    summation, certifiable = Summation, True

    def __init__(self, dim: int) -> None:
        self.box = boxes.everywhere(dim)

    def fold(self, points: Array) -> Array:
        return points


class ReflectingBox(Domain):
    """The mass that a kernel would put beyond a wall is reflected back in."""

    summation, certifiable = ReflectedSummation, True

    def __init__(self, bounds: Array) -> None:
        self.bounds, self.box = bounds, bounds.T.copy()

    def fold(self, points: Array) -> Array:
        folded = points.copy()
        for x, low, high in zip(folded.T, *self.box, strict=True):
            if math.isfinite(width := high - low):
                x[:] = high - np.abs((x - low) % (2 * width) - width)
            else:
                x[x < low], x[x > high] = 2 * low - x[x < low], 2 * high - x[x > high]
        return np.clip(folded, *self.box)


def as_domain(bounds: Any, dim: int) -> Domain:
    """The domain that the `bounds=` argument describes."""
    if isinstance(bounds, Domain):
        return bounds
    if bounds is None:
        return FreeSpace(dim)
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
    return ReflectingBox(limits) if np.isfinite(limits).any() else FreeSpace(dim)

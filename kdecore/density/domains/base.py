"""What a KDE asks of the space where its density lives."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kdecore._summation.mixture import MixtureSummation
from kdecore._summation.profiles import Profile
from kdecore._summation.summation import Summation
from kdecore._utils.validation import Array, Mask
from kdecore.density.bandwidth import Bandwidth, as_bandwidth
from kdecore.kernels import Kernel


class Domain(ABC):
    """All that a KDE needs to know of its space.

    `transform` takes the data to smoothing coordinates, such as logarithms or unit vectors. There
    the estimate is a sum of ordinary kernels, with the images that the walls of `box` give.
    """

    box: Array
    """In smoothing coordinates, with infinities at the open ends."""
    wrapped: Mask
    """For each axis of `box`, whether its walls are joined. Else they reflect."""
    bounds: Array | None = None
    argument: Any = None
    """With `bounds`, the argument of `KDE` that gives this domain."""
    certifiable = False
    """Whether the proofs of docs/certificate.md hold here. A domain must earn this."""
    spherical = False
    """Whether the smoothing coordinates are unit vectors."""

    @property
    def flat(self) -> "Domain":
        """The domain of the transformed points. Coresets are chosen and measured there."""
        return self

    @property
    def dimension(self) -> int:
        """A kernel's volume grows as this power of its width."""
        return self.box.shape[1]

    @abstractmethod
    def marginal(self, axes: list[int]) -> "Domain":
        """The domain of these axes alone."""

    def check(self, points: Array, weights: Array | None) -> None:
        """Refuse a point of positive weight that lies outside."""
        if self.bounds is None:
            return
        outside = (points < self.bounds[:, 0]) | (points > self.bounds[:, 1])
        if (found := first_of(outside, weights)) is not None:
            (row, axis), (low, high) = found, self.bounds[found[1]]
            raise ValueError(
                f"row {row} has {points[row, axis]:g} on axis {axis}, outside the bounds "
                f"[{low:g}, {high:g}]; widen the bounds or remove the row"
            )

    def fitted(self, points: Array, weights: Array | None) -> "Domain":
        """The domain with any options that were left to the data filled in."""
        return self

    def transform(self, points: Array) -> Array:
        """The points in smoothing coordinates. They are not copied if nothing changes."""
        return points

    def inverse(self, smooth: Array) -> Array:
        return smooth

    def log_jacobian(self, points: Array) -> Array | None:
        """What to add to the log-density in smoothing coordinates, or None if nothing."""
        return None

    def in_data_units(self, values: Array, points: Array) -> Array:
        """Multiply densities by the Jacobian, in place, and in two steps lest it overflow."""
        if (logs := self.log_jacobian(points)) is not None:
            values *= (root := np.exp(logs / 2))
            values *= root
        return values

    def log_jacobian_slope(self, smooth: Array) -> Array:
        """The gradient of `log_jacobian` in smoothing coordinates."""
        return np.zeros(smooth.shape)

    def pull_back(self, points: Array, slopes: Array) -> Array:
        """Gradients at these points in the data's units, given those in smoothing coordinates."""
        return slopes

    def bandwidth(self, bandwidth: Any, covariance: Any, **sample: Any) -> Bandwidth:
        """`as_bandwidth`, for transformed points, by rules that suit this domain."""
        return as_bandwidth(bandwidth, covariance, **sample)

    def summation(
        self, kernel: Kernel, points: Array, weights: Array, scale: Array, extent: Array
    ) -> Summation:
        """The sum of kernels in smoothing coordinates, with this domain's images."""
        return Summation(kernel, points, weights, scale, extent, self.box)

    def widened(self, fixed: Summation, factors: Array, bandwidth: Bandwidth) -> Summation:
        """The sum in which each kernel is widened by its factor, and keeps its mass."""

        def height(factor: float) -> float:
            wide, usual = (self.log_height(fixed.profile, bandwidth, f) for f in (factor, 1.0))
            return math.exp(wide - usual)

        return MixtureSummation(fixed, factors, self.summation, height)

    def log_height(self, profile: Profile, bandwidth: Bandwidth, factor: float = 1.0) -> float:
        """The log of the constant that makes a sum of kernels, so much widened, a density."""
        return self.dimension * math.log(profile.height / factor) - bandwidth.log_volume

    def displaced(self, centres: Array, offsets: Array, widths: Array) -> Array:
        """Where draws land, given the kernels' centres, offsets in free space, and widths."""
        return centres + offsets

    def default_axes(self, extent: Array, margin: Array, counts: list[int]) -> list[Array]:
        """A grid's nodes, even in smoothing coordinates, around points with this extent."""
        lows = np.maximum(extent[0] - margin, self.box[0])
        highs = np.minimum(extent[1] + margin, self.box[1])
        return [np.linspace(*line) for line in zip(lows, highs, counts, strict=True)]

    def transform_axes(self, axes: list[Array]) -> list[Array] | None:
        """A grid's axes in smoothing coordinates, or None if it is no grid there."""
        return axes


def first_of(faults: Mask, weights: Array | None) -> tuple[int, int] | None:
    """The row and the axis of the first fault in a row of positive weight."""
    if weights is not None:
        faults[weights == 0] = False
    return tuple(np.argwhere(faults)[0].tolist()) if faults.any() else None

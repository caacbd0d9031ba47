"""What a KDE asks of the space where its density lives."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from kdecore._summation.mixture import MixtureSummation
from kdecore._summation.profiles import Profile
from kdecore._summation.summation import Summation
from kdecore._utils.validation import Array, Mask
from kdecore.density.bandwidth import Bandwidth, as_bandwidth
from kdecore.kernels import Kernel


class Domain(ABC):
    """The space where a KDE's density lives.

    `transform` takes the data to smoothing coordinates, such as logarithms or unit vectors. There
    the estimate is a sum of ordinary kernels inside `box`. The finite sides of the box are called
    walls. The mass that a kernel puts beyond a wall is reflected back, or wrapped around.
    """

    box: Array
    """The low and high corners in smoothing coordinates, as two rows. An open end is infinite."""
    wrapped: Mask
    """For each axis of `box`, True if its walls wrap, and False if they reflect."""
    bounds: Array | None = None
    """The `bounds=` argument of `KDE` that gives this domain, of shape (d, 2)."""
    argument: Any = None
    """The `domain=` argument of `KDE` that gives this domain."""
    certifiable = False
    """Whether the proofs of docs/certificate.md are known to hold in this domain."""
    spherical = False
    """Whether the smoothing coordinates are unit vectors."""

    @property
    def flat(self) -> "Domain":
        """The domain of the points after `transform`, where coresets are chosen and measured."""
        return self

    @property
    def dimension(self) -> int:
        """The space's own dimension, which is 2 for the sphere."""
        return self.box.shape[1]

    @property
    def is_free_space(self) -> bool:
        """Whether the smoothing coordinates fill a Euclidean space, with no walls."""
        return bool(np.isinf(self.box).all()) and not self.spherical

    @abstractmethod
    def marginal(self, axes: list[int]) -> "Domain":
        """Return the domain of these axes alone."""

    def start_screening_codes(self) -> None:  # noqa: B027 (most domains have nothing to screen)
        """Make `check` also refuse codes for missing data, such as 999, that it could misread."""

    def check(self, points: Array, weights: Array | None) -> None:
        """Refuse a point of positive weight that lies outside the domain."""
        if self.bounds is None:
            return
        is_outside = (points < self.bounds[:, 0]) | (points > self.bounds[:, 1])
        fault = first_fault(is_outside, weights)
        if fault is not None:
            low, high = self.bounds[fault.axis]
            raise ValueError(
                f"row {fault.row} has {points[fault]:g} on axis {fault.axis}, outside the bounds "
                f"[{low:g}, {high:g}]; widen the bounds or remove the row"
            )

    def fitted(self, points: Array, weights: Array | None) -> "Domain":
        """Return the domain with any missing options estimated from the data."""
        return self

    def transform(self, points: Array) -> Array:
        """Return the points in smoothing coordinates. They are not copied if nothing changes."""
        return points

    def inverse(self, smooth: Array) -> Array:
        """Return points in the data's units, given them in smoothing coordinates."""
        return smooth

    def log_jacobian(self, points: Array) -> Array | None:
        """Return the log of the Jacobian of `transform` at each point, or None if it is 0."""
        return None

    def in_data_units(self, values: Array, points: Array) -> Array:
        """Convert densities at these points from smoothing coordinates, in place."""
        log_jacobian = self.log_jacobian(points)
        if log_jacobian is not None:
            # The Jacobian itself may overflow where its product with the density does not.
            root_of_jacobian = np.exp(log_jacobian / 2)
            values *= root_of_jacobian
            values *= root_of_jacobian
        return values

    def log_jacobian_slope(self, smooth: Array) -> Array:
        """Return the gradient of `log_jacobian` with respect to the smoothing coordinates."""
        return np.zeros(smooth.shape)

    def pull_back(self, points: Array, slopes: Array) -> Array:
        """Convert gradients at these points from smoothing coordinates to the data's units."""
        return slopes

    def bandwidth(self, bandwidth: Any, covariance: Any, **sample: Any) -> Bandwidth:
        """Call `as_bandwidth` on the transformed sample, with rules that suit this domain."""
        return as_bandwidth(bandwidth, covariance, **sample)

    def summation(
        self, kernel: Kernel, points: Array, weights: Array, scale: Array, extent: Array
    ) -> Summation:
        """Return the sum of kernels in smoothing coordinates, reflected or wrapped at any walls."""
        return Summation(kernel, points, weights, scale, extent, self.box)

    def widened(self, fixed: Summation, factors: Array, bandwidth: Bandwidth) -> Summation:
        """Return the sum in which each point's kernel is widened by its factor, at equal mass."""

        def log_relative_height(factor: float) -> float:
            log_widened = self.log_height(fixed.profile, bandwidth, factor)
            log_usual = self.log_height(fixed.profile, bandwidth)
            return log_widened - log_usual

        return MixtureSummation(fixed, factors, self.summation, log_relative_height)

    def log_height(self, profile: Profile, bandwidth: Bandwidth, factor: float = 1.0) -> float:
        """Return the log of the normalising constant of a kernel that is widened by `factor`."""
        return self.dimension * math.log(profile.height / factor) - bandwidth.log_volume

    def displaced(self, centres: Array, offsets: Array, widths: Array) -> Array:
        """Return draws from the kernels at `centres`, given `offsets` drawn as in free space."""
        return centres + offsets

    def default_axes(self, extent: Array, margin: Array, counts: list[int]) -> list[Array]:
        """Return a grid's nodes on each axis, evenly spaced in smoothing coordinates.

        The grid covers `extent`, which holds the points' low and high corners, and a `margin`.
        """
        lows = np.maximum(extent[0] - margin, self.box[0])
        highs = np.minimum(extent[1] + margin, self.box[1])
        return even_axes(lows, highs, counts)

    def transform_axes(self, axes: list[Array]) -> list[Array] | None:
        """Return a grid's axes in smoothing coordinates, or None if it is not a grid in those."""
        return axes


def even_axes(lows: Array, highs: Array, counts: list[int]) -> list[Array]:
    """Return evenly spaced nodes for each axis."""
    axes = zip(lows, highs, counts, strict=True)
    return [np.linspace(low, high, count) for low, high, count in axes]


class Entry(NamedTuple):
    """A position in the matrix of points."""

    row: int
    axis: int


def first_fault(is_faulty: Mask, weights: Array | None) -> Entry | None:
    """Return the first faulty entry in a row of positive weight. The mask is overwritten."""
    if weights is not None:
        is_faulty[weights == 0] = False
    if not is_faulty.any():
        return None
    row, axis = np.argwhere(is_faulty)[0]
    return Entry(int(row), int(axis))

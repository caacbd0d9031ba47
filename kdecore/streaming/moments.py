"""A stream's mean and covariance, from which Scott's rule follows exactly."""

import math
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.sample import Sample


class Moments(NamedTuple):
    """The mean is `origin + offset`, and the covariance is `root.T @ root`.

    The origin is one of the points, so that data far from zero keep their digits.
    """

    weight: float
    origin: Array
    offset: Array
    root: Any

    @classmethod
    def of(cls, points: Array, weights: Array) -> "Moments":
        shares = weights / weights.sum()
        origin = points[0].copy()
        shifted = points - origin
        offset = shares @ shifted
        deviations = (shifted - offset) * np.sqrt(shares)[:, None]
        return cls(float(weights.sum()), origin, offset, np.linalg.qr(deviations, mode="r"))

    def plus(self, other: "Moments") -> "Moments":
        """The moments of both parts, by the law of total variance."""
        weight = self.weight + other.weight
        our_share = self.weight / weight
        their_share = other.weight / weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        within = [math.sqrt(our_share) * self.root, math.sqrt(their_share) * other.root]
        between = math.sqrt(our_share * their_share) * gap
        root = np.linalg.qr(np.vstack([*within, between]), mode="r")
        return Moments(weight, self.origin, self.offset + their_share * gap, root)

    def as_sample(self, size: float, names: tuple[str, ...] | None) -> Sample:
        """A few points with this covariance, which count as `size` observations."""
        # Each row of `root` and its negative, scaled so that their mean square is the covariance.
        points = math.sqrt(len(self.root)) * np.vstack([self.root, -self.root])
        weights = np.full(len(points), size / len(points))
        return Sample.of(points, weights, counts=True, names=names)

"""A stream's mean and covariance, from which Scott's rule follows exactly."""

import math
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.density.bandwidth.sample import Sample


class Moments(NamedTuple):
    """The mean is `origin + offset`, to survive a large origin; the covariance is `root' root`."""

    weight: float
    origin: Array
    offset: Array
    root: Any

    @classmethod
    def of(cls, points: Array, weights: Array) -> "Moments":
        shares, centred = weights / weights.sum(), points - points[0]
        offset = shares @ centred
        root = np.linalg.qr((centred - offset) * np.sqrt(shares)[:, None], mode="r")
        return cls(float(weights.sum()), points[0].copy(), offset, root)

    def plus(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        a, b = self.weight / weight, other.weight / weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        parts = [math.sqrt(a) * self.root, math.sqrt(b) * other.root, math.sqrt(a * b) * gap]
        root = np.linalg.qr(np.vstack(parts), mode="r")
        return Moments(weight, self.origin, self.offset + b * gap, root)

    def as_sample(self, size: float, names: tuple[str, ...] | None) -> Sample:
        """A few points with this covariance, which count as so many observations."""
        points = math.sqrt(len(self.root)) * np.vstack([self.root, -self.root])
        return Sample.of(points, np.full(len(points), size / len(points)), counts=True, names=names)

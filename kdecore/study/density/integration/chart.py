"""Coordinates in which all of space is a box of modest size."""

from dataclasses import dataclass

import numpy as np

from kdecore._utils.validation import Array

MAX_DEPTH = 45.0
"""The greatest depth that the chart covers. That is about 1e18 widths of the core away from it."""

_TAIL_SCALE_SHARE = 0.05
"""The chart's `tail_scale`, as a share of the core's width."""
_CORE_QUANTILES = (0.005, 0.995)
_CORE_PADDING = 0.25
"""The core reaches beyond those quantiles by this share of the distance between them."""


@dataclass(frozen=True)
class Chart:
    """A map between points and coordinates, which is the identity within the box `core`.

    Outside the core it is logarithmic. Along each axis, a point at the distance r from the core has
    the *depth* log(1 + r / tail_scale), and its coordinate is depth × tail_scale from the core.
    """

    core: Array
    """The low and the high corner, in shape (2, d)."""

    @classmethod
    def around(cls, draws: Array, support: Array) -> "Chart":
        """A chart whose core holds most of the draws, and ends where a nearby support ends."""
        low, high = np.quantile(draws, _CORE_QUANTILES, axis=0)
        width = high - low
        if not (width > 0).all():
            raise ValueError("a target's sample must vary along each axis, within its support")
        padding = _CORE_PADDING * width
        padded = np.array([low - padding, high + padding])
        support_is_near = np.abs(support - [low, high]) < width
        return cls(np.where(support_is_near, support, padded))

    @property
    def widths(self) -> Array:
        """The sides of the core."""
        return self.core[1] - self.core[0]

    @property
    def tail_scale(self) -> Array:
        """Along each axis, the step in the coordinate that multiplies a far distance by e."""
        return _TAIL_SCALE_SHARE * self.widths

    def points(self, coords: Array) -> Array:
        """The points that have these coordinates."""
        nearest, signed_depth = self._split(coords)
        distance = np.expm1(np.abs(signed_depth))
        return nearest + self.tail_scale * np.copysign(distance, signed_depth)

    def jacobian(self, coords: Array) -> Array:
        """The volume of space for each unit of volume in coordinates."""
        _, signed_depth = self._split(coords)
        return np.exp(np.abs(signed_depth).sum(axis=-1))

    def coordinates(self, points: Array) -> Array:
        """The coordinates of these points. One beyond `MAX_DEPTH` is put on the chart's edge."""
        nearest, offset = self._split(points)
        depth = np.minimum(np.log1p(np.abs(offset)), MAX_DEPTH)
        return nearest + self.tail_scale * np.copysign(depth, offset)

    def distances(self, points: Array) -> Array:
        """How far each point is from the core, in widths of the core."""
        _, offset = self._split(points)
        return _TAIL_SCALE_SHARE * np.abs(offset).max(axis=-1)

    def _split(self, rows: Array) -> tuple[Array, Array]:
        """The nearest point of the core to each row, and the offset from it in tail scales."""
        low, high = self.core
        nearest = np.minimum(np.maximum(rows, low), high)
        return nearest, (rows - nearest) / self.tail_scale

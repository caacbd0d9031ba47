"""Coordinates in which all of space is a box of modest size."""

from dataclasses import dataclass

import numpy as np

from kdecore._utils.validation import Array

DEPTH = 45.0
"""How many e-folds of distance the chart reaches: about 1e18 times the width of its core."""

_FOLD = 0.05  # of the core's width


@dataclass(frozen=True)
class Chart:
    """Places are points within the `core`, a box of shape (2, d), and logarithmic beyond it."""

    core: Array

    @classmethod
    def around(cls, draws: Array, support: Array) -> "Chart":
        """The core holds most draws, and ends where the support does if that is near."""
        low, high = np.quantile(draws, [0.005, 0.995], axis=0)
        width = high - low
        if not (width > 0).all():
            raise ValueError("a target's sample must vary along each axis, within its support")
        wide = np.array([low - width / 4, high + width / 4])
        near = np.abs(support - [low, high]) < width
        return cls(np.where(near, support, wide))

    @property
    def widths(self) -> Array:
        return self.core[1] - self.core[0]

    @property
    def fold(self) -> Array:
        """Along each axis, the step in place that multiplies a far distance by e."""
        return _FOLD * self.widths

    def points(self, places: Array) -> tuple[Array, Array]:
        """The points at these places, and the Jacobian."""
        nearest, beyond = self._parts(places)
        depth = np.abs(beyond)
        points = nearest + self.fold * np.copysign(np.expm1(depth), beyond)
        return points, np.exp(depth @ np.ones(len(self.fold)))

    def places(self, points: Array) -> Array:
        nearest, beyond = self._parts(points)
        depth = np.minimum(np.log1p(np.abs(beyond)), DEPTH)
        return nearest + self.fold * np.copysign(depth, beyond)

    def distances(self, points: Array) -> Array:
        """How far each point is from the core, in widths of it."""
        return _FOLD * np.abs(self._parts(points)[1]).max(axis=-1)

    def _parts(self, rows: Array) -> tuple[Array, Array]:
        nearest = np.minimum(np.maximum(rows, self.core[0]), self.core[1])
        return nearest, (rows - nearest) / self.fold

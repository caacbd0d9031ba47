"""The log-density that the search for modes climbs, and how points move within the domain.

Points are aligned, as `Coordinates` describes. A height is the log-density in the data's units, up
to a constant. Steps and slopes are measured in units of the narrowest bandwidth.
"""

import numpy as np

from kdecore._utils.cells import cell_labels
from kdecore._utils.validation import Array, Indices
from kdecore.density.functionals.coordinates import Coordinates
from kdecore.density.functionals.gradients import Slopes

_AT_A_WALL = 1e-6
"""In bandwidths. A point that has converged this close to a wall is taken to be on it."""


class Surface:
    """An estimate's log-density, with the walls and periods of its domain."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates = coordinates
        self.unit = coordinates.narrowest
        self.lows, self.highs = coordinates.sums.box
        self.wrapped = coordinates.domain.wrapped
        self.periods = np.where(self.wrapped, self.highs - self.lows, 0)
        self._domain = coordinates.domain
        self._slopes = Slopes(coordinates, reused=True)

    def heights(self, points: Array) -> Array:
        heights, _ = self.heights_and_slopes(points)
        return heights

    def heights_and_slopes(self, points: Array) -> tuple[Array, Array]:
        """Return the heights, and the gradients without any part that leads out of the domain."""
        sums, slopes = self._slopes.at(points)
        is_positive = sums > 0
        heights = np.full(len(sums), -np.inf)
        heights[is_positive] = np.log(sums[is_positive])
        slopes /= np.where(is_positive, sums, np.inf)[:, None]

        coordinates = self.coordinates
        if coordinates.stretched:
            heights += coordinates.log_jacobian(points)
            jacobian_slopes = self._domain.log_jacobian_slope(coordinates.to_smooth(points))
            if coordinates.root is not None:
                jacobian_slopes = jacobian_slopes @ coordinates.root
            slopes += jacobian_slopes
        if self._domain.spherical:
            radial_parts = np.sum(points * slopes, axis=1, keepdims=True)
            slopes -= points * radial_parts
        faces_a_wall = np.where(slopes < 0, points <= self.lows, points >= self.highs)
        is_blocked = faces_a_wall & ~self.wrapped
        return heights, np.where(is_blocked, 0, slopes * self.unit)

    def moved(self, points: Array, steps: Array) -> Array:
        """Return the points after these steps, brought back into the domain."""
        points = points + steps * self.unit
        if self._domain.spherical:
            return points / np.linalg.norm(points, axis=-1, keepdims=True)
        wrapped = self.wrapped
        lows = self.lows[wrapped]
        points[..., wrapped] = lows + (points[..., wrapped] - lows) % self.periods[wrapped]
        return np.clip(points, self.lows, self.highs)

    def steps_between(self, starts: Array, ends: Array) -> Array:
        """Return the steps from `starts` to `ends`, the shorter way round on a periodic axis."""
        gaps = ends - starts
        turns = np.round(gaps / np.where(self.wrapped, self.periods, np.inf))
        return (gaps - turns * self.periods) / self.unit

    def snapped(self, points: Array) -> Array:
        """Put points that are nearly at a wall on it. Both ends of a period become its start."""
        tolerance = _AT_A_WALL * self.unit
        points = np.where(np.abs(points - self.lows) < tolerance, self.lows, points)
        high_ends = np.where(self.wrapped, self.lows, self.highs)
        return np.where(np.abs(points - self.highs) < tolerance, high_ends, points)


def one_in_each_cell(points: Array, side: float) -> Indices:
    """Return the first row in each occupied cell of a grid."""
    labels, _ = cell_labels(points, side)
    _, firsts = np.unique(labels, return_index=True)
    return firsts

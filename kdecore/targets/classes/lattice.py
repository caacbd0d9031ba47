"""The parts of a `Shape`, as values on a lattice: its plateau, its peaks and its bumps.

These are only outlines. `members` scales each as high as the class allows. "Off the torus" means in
a class that is not periodic, whose members must come down to zero at the edges of the cube.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from kdecore._splines.cardinal import centres
from kdecore._utils.validation import Array
from kdecore.targets.classes.base import DensityClass
from kdecore.targets.classes.profiles import ramp
from kdecore.targets.classes.shapes import DIAGONALS, EVERY_AXIS, Shape

FEWEST_POINTS_PER_BUMP = 4

_CLIPPED_TIP_POINTS = 5
"""In several dimensions, a peak is cut off at the level of its fifth highest point."""
_NUDGE = 1e-12
"""Keeps rounding from lifting a point on the edge of a plateau or of a bump above zero."""


class _Row(NamedTuple):
    """Where each point of one axis lies in a row of bumps."""

    offsets: Array
    """The position within the point's bump, from -1 to 1. It is 1 outside the row."""
    bump_indices: Array
    """The index of the point's bump."""


@dataclass(frozen=True)
class Lattice:
    """A grid of `count` points on each axis, whose values become a spline's coefficients."""

    over: DensityClass
    count: int

    @property
    def _axis(self) -> Array:
        """The coordinates of the points on one axis.

        Off the torus they are stretched, so that an outline that is zero from ±1/2 outward gives a
        spline that is zero at the edges, despite the width of its B-splines.
        """
        if self.over.periodic:
            return centres(self.count)
        margin = self.over._degree // 2
        return centres(self.count) * self.count / (self.count - 2 * margin)

    def plateau(self, edge: float) -> Array:
        """Return the constant 1, which off the torus comes down to 0 in a band of width `edge`."""
        if self.over.periodic:
            return np.ones((self.count,) * self.over.dim)
        distances_from_edge = 0.5 - np.abs(self._axis)
        fractions = np.clip(distances_from_edge / edge - _NUDGE, 0, 1)
        ramps = [ramp(fractions, beta) for beta in self.over._smoothness]
        return reduce(np.multiply.outer, ramps)

    def peaks(self, shape: Shape, width: float) -> Array:
        """Return the shape's peak, or its two peaks, with a total mass of 1.

        `width` is that of a single peak. Each of two is narrower, to have the same radius.
        """
        if not shape.island:
            return self.peak(shape, width)
        # The second peak, or "island", is 1/2 away on every axis, wrapped round into the cube.
        opposite_place = tuple(x % 1 - 0.5 for x in shape.place)
        island = shape._replace(place=opposite_place)
        # At a given radius, a peak's mass is proportional to width^(β + dim).
        exponent = 1 / (min(self.over._smoothness) + self.over.dim)

        def peak_of_mass(part: Shape, mass: float) -> Array:
            return mass * self.peak(part, width * mass**exponent)

        return peak_of_mass(shape, 1 - shape.island) + peak_of_mass(island, shape.island)

    def peak(self, shape: Shape, width: float) -> Array:
        """Return one peak of mass 1, with the shape's place, profile and skew."""
        narrowest = FEWEST_POINTS_PER_BUMP / self.count
        width = min(max(width, narrowest), 1)
        offsets = []
        for centre, axis_width in zip(shape.place, self._axis_widths(width), strict=True):
            half_width = axis_width / 2
            relative = np.clip(self._offsets(centre, half_width) / half_width, -1, 1)
            # This warp moves the summit sideways, and leaves the ends at ±1.
            offsets.append(relative + shape.skew * (1 - relative**2) / 2)
        values = self._radial_outline(offsets, shape.profile, max(self.over._smoothness))
        if self.over.dim > 1:
            # A cone's tip is steeper on the lattice than its sides are, so it is cut off.
            rank = -_CLIPPED_TIP_POINTS
            level = np.partition(values.ravel(), rank)[rank]
            if level > 0:
                values = np.minimum(values, level)
        return values / values.mean()

    def bumps(self, shape: Shape, room: float, share: float) -> Array:
        """Return the shape's signed bumps of height 1, in an array that broadcasts to the lattice.

        `room` is the width of the level part of the plateau. Each bump fills the fraction `share`
        of its own width, and is zero in the rest.
        """
        if shape.axis in DIAGONALS:
            return self._diagonal_ridges(shape, room, share)
        if shape.axis == EVERY_AXIS:
            axes = list(range(self.over.dim))
            widths = self._axis_widths(1 / shape.frequency)
        else:
            axes = [shape.axis]
            widths = [1 / shape.frequency]
        rows = []
        for axis, width in zip(axes, widths, strict=True):
            rows.append(self._row(shape, shape.place[axis], width, room))
        smoothness = max(self.over._smoothness[axis] for axis in axes)
        offsets = [row.offsets / share for row in rows]
        values = self._radial_outline(offsets, shape.profile, smoothness)
        values *= _signs(shape.signs, [row.bump_indices for row in rows])
        constant_axes = [axis for axis in range(self.over.dim) if axis not in axes]
        return np.expand_dims(values, constant_axes)

    def _diagonal_ridges(self, shape: Shape, room: float, share: float) -> Array:
        """Return ridges whose value depends on ±i₁ + i₂ + ..., for a point's indices i."""
        cross_section = self.bumps(shape._replace(axis=0), room, share).ravel()
        indices = np.arange(self.count)
        index_sums = DIAGONALS[shape.axis] * indices
        for _ in range(self.over.dim - 1):
            index_sums = np.add.outer(index_sums, indices)
        return cross_section[index_sums % self.count]

    def _offsets(self, centre: float, half_width: float) -> Array:
        """Return the signed distance of each point of an axis from a centre.

        Off the torus, the centre is first moved at least `half_width` away from the edges.
        """
        if self.over.periodic:
            return (self._axis - centre + 0.5) % 1 - 0.5
        limit = max(0.5 - half_width, 0)
        return self._axis - np.clip(centre, -limit, limit)

    def _axis_widths(self, width: float) -> list[float]:
        """Return a bump's width on each axis, given its width on the least smooth axis.

        A bump of a given height must be wider along a smoother axis.
        """
        smoothness = self.over._smoothness
        return [width ** (min(smoothness) / beta) for beta in smoothness]

    def _radial_outline(self, offsets: list[Array], profile: int, smoothness: float) -> Array:
        """Evaluate a profile on the grid of these offsets, given in half widths on each axis."""
        squares = [np.square(axis_offsets) for axis_offsets in offsets]
        distances = np.sqrt(reduce(np.add.outer, squares))
        profiles = self.over._profiles(smoothness)
        outline = profiles[profile % len(profiles)]  # A smoother axis may have fewer profiles.
        inside = distances < 1 - _NUDGE
        values = np.zeros(distances.shape)
        values[inside] = outline(distances[inside])
        return values

    def _row(self, shape: Shape, centre: float, width: float, room: float) -> _Row:
        """Lay out the shape's bumps along one axis."""
        if shape.phase:
            return self._mirrored_row(centre, width, shape.phase)
        room = max(room, min(width, 1))  # There is always room for one bump.
        count = max(round(shape.extent * room / width), 1)
        fills_the_room = shape.extent == 1
        if fills_the_room:
            width = room / count
        # The middle bump is centred on `centre`, unless the row must move to fit.
        start = centre - width * (count // 2 + 0.5)
        if self.over.periodic:
            distances = (self._axis - start) % 1
        else:
            half_span = room / 2 if fills_the_room else 0.5
            start = max(start, -half_span)
            start = min(start, half_span - count * width)
            distances = self._axis - start
        positions = distances / width
        bump_indices = np.floor(positions)
        is_in_row = (bump_indices >= 0) & (bump_indices < count)
        offsets = np.where(is_in_row, 2 * (positions - bump_indices) - 1, 1)
        return _Row(offsets, np.clip(bump_indices, 0, count - 1).astype(int))

    def _mirrored_row(self, centre: float, width: float, phase: float) -> _Row:
        """Lay out bumps symmetrically about the centre, so that any width joins up on the torus."""
        distances = np.abs(self._offsets(centre, half_width=0))
        positions = distances / width + phase + 0.5
        return _Row(offsets=2 * (positions % 1) - 1, bump_indices=positions.astype(int))


def _signs(kind: str, bump_indices: list[Array]) -> Array | float:
    """Return the sign of the bump at each point, given the index of its bump on each axis."""
    if kind == "alternating":
        is_even = reduce(np.add.outer, bump_indices) % 2 == 0
        return np.where(is_even, 1.0, -1.0)
    if kind == "random":
        bumps_per_axis = [row.max() + 1 for row in bump_indices]
        signs = np.random.default_rng(0).choice([-1.0, 1.0], bumps_per_axis)
        return signs[np.ix_(*bump_indices)]
    return 1.0 if kind == "up" else -1.0

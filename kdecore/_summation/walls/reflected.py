"""A kernel sum in a box whose walls reflect, or are joined to their opposites."""

import math
from functools import cached_property

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.grid import GridSum
from kdecore._summation.summation import LOG_TOL, SERIES_TOL, Summation
from kdecore._summation.walls import images
from kdecore._summation.walls.cosine_series import CosineSeriesSum, cosine_series
from kdecore._utils import boxes
from kdecore._utils.validation import Array

_AXIS_TERM_COST = 16


class ReflectedSummation(Summation):
    """The sum over the points and all their images inside `box`, and zero outside it."""

    def with_images(self, depth: Array) -> tuple[Array, Array] | None:
        return images.with_images(self.points, self.weights, self.box, depth, self.wrapped)

    def _at(self, targets: Array, tol: float) -> Array:
        sums = self._by_cosine_series(targets) if self._narrow(tol) else None
        if sums is None:
            sums = super()._at(targets, tol)
        sums[~boxes.inside(targets, self.box)] = 0
        return sums

    def _on_grid(self, axes: list[Array], tol: float) -> Array | None:
        if self._narrow(tol) or (sources := self._sources(tol)) is None:
            return None
        sums = GridSum(self.profile, *sources, self.scale)
        accuracy = tol * self._peak_share / 3 / sums.mass
        values = sums.on(axes, self.profile.cutoff_radius(accuracy), accuracy)
        for index, (axis, low, high) in enumerate(zip(axes, *self.box, strict=True)):
            np.moveaxis(values, index, 0)[(axis < low) | (axis > high)] = 0
        return values

    def _sources(self, tol: float) -> tuple[Array, Array] | None:
        return self.with_images(self._depth(tol))

    def _compilable(self, tol: float) -> bool:
        """Not if summing over all the images would cost more than reflecting each axis apart."""
        copies = images.copies_per_axis(self.box, self._depth(tol))
        return super()._compilable(tol) and math.prod(copies) <= _AXIS_TERM_COST * sum(copies)

    def _narrow(self, tol: float) -> bool:
        """Whether the box is closed, and so narrow that a cosine series beats the images."""
        if self.profile.spectrum is None or tol < SERIES_TOL or not np.isfinite(self.box).all():
            return False
        return images.too_many_images(self.box, self._depth(tol))

    def _depth(self, tol: float) -> Array:
        widths = (self.box[1] - self.box[0]) / self.scale
        return self.scale * images.image_depth(self.profile, widths, tol * self._peak_share / 3)

    @cached_property
    def _tails(self) -> DirectSum | None:
        """Far from the data, a first image matters however deep it lies."""
        depth = np.maximum(self._depth(LOG_TOL), (self.box[1] - self.box[0]) * (1 - 1e-15))
        sources = self.with_images(depth)
        return None if sources is None else DirectSum(self.profile, *sources, self.scale)

    def _by_cosine_series(self, targets: Array) -> Array | None:
        rows = self.points, self.box, np.clip(targets, *self.box)
        sources, walls, places = ((each - self.box[0]) / self.scale for each in rows)
        unit = np.ones(len(self.scale))
        return CosineSeriesSum(self.profile, sources, self.weights, unit, walls, self.wrapped).at(
            places
        )

    def _axis_factors(self, axis: int, x: Array, tol: float) -> Array:
        centres, scale, (low, high) = self.points[:, axis], self.scale[axis], self.box[:, axis]
        if series := cosine_series(self.profile, (high - low) / scale, self.wrapped[axis]):
            here, there = (
                np.cos(np.outer(t - low, series[0] / scale) - series[1]) for t in (x, centres)
            )
            return series[2] * here @ there.T
        factors = super()._axis_factors(axis, x, tol)
        for shift, sign, wall in images.mirrors(
            low, high, self._depth(tol)[axis], self.wrapped[axis]
        ):
            factors += self._kernel_matrix(x, shift + sign * (centres - wall), scale)
        return factors

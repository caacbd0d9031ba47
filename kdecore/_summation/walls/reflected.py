"""A kernel sum in a box with walls, by images of the sources or by a cosine series."""

import math
from functools import cached_property

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.summation import LOG_TOL, SERIES_TOL, Summation
from kdecore._summation.walls import images
from kdecore._summation.walls.cosine_series import CosineSeriesSum, cosine_series
from kdecore._utils import boxes
from kdecore._utils.validation import Array

_AXIS_TERM_COST = 16
"""How many compiled terms cost as much as one factor that is taken axis by axis in NumPy."""
_JUST_UNDER_ONE = 1 - 1e-15


class ReflectedSummation(Summation):
    """Inside `box`, the sum over the points and all their images. Outside it, zero."""

    def with_images(self, depth: Array) -> tuple[Array, Array] | None:
        return images.with_images(self.points, self.weights, self.box, depth, self.wrapped)

    def _at(self, targets: Array, tol: float) -> Array:
        sums = self._by_cosine_series(targets) if self._is_narrow(tol) else None
        if sums is None:
            sums = super()._at(targets, tol)
        sums[~boxes.inside(targets, self.box)] = 0
        return sums

    def _on_grid(self, axes: list[Array], tol: float) -> Array | None:
        sources = None if self._is_narrow(tol) else self._sources(tol)
        if sources is None:
            return None
        sums = self._grid_sum(*sources)
        # The cutoff, the lattice and the images each get a third of the tolerance.
        accuracy = tol * self._peak_share / 3 / sums.mass
        values = sums.on(axes, self.profile.cutoff_radius(accuracy), accuracy)
        return self._zeroed_outside_box(values, axes)

    def _sources(self, tol: float) -> tuple[Array, Array] | None:
        return self.with_images(self._depth(tol))

    def _suits_compiled_loops(self, tol: float) -> bool:
        """Also False if summing over all the images would cost more than `_axis_by_axis`."""
        copies = images.copies_per_axis(self.box, self._depth(tol))
        has_few_images = math.prod(copies) <= _AXIS_TERM_COST * sum(copies)
        return has_few_images and super()._suits_compiled_loops(tol)

    def _is_narrow(self, tol: float) -> bool:
        """Whether the box is closed, and so narrow that a cosine series beats the images."""
        if self.profile.spectrum is None or tol < SERIES_TOL or not np.isfinite(self.box).all():
            return False
        return images.too_many_images(self.box, self._depth(tol))

    def _depth(self, tol: float) -> Array:
        """The distance beyond the walls past which the images add at most a third of `tol`."""
        widths = (self.box[1] - self.box[0]) / self.scale
        return self.scale * images.image_depth(self.profile, widths, tol * self._peak_share / 3)

    @cached_property
    def _for_tails(self) -> DirectSum | None:
        # Far from the data, the first image in each wall matters however deep it lies.
        first_images_depth = _JUST_UNDER_ONE * (self.box[1] - self.box[0])
        sources = self.with_images(np.maximum(self._depth(LOG_TOL), first_images_depth))
        return None if sources is None else DirectSum(self.profile, *sources, self.scale)

    def _by_cosine_series(self, targets: Array) -> Array | None:
        def in_bandwidths(places: Array) -> Array:
            return (places - self.box[0]) / self.scale

        sums = CosineSeriesSum(
            profile=self.profile,
            sources=in_bandwidths(self.points),
            weights=self.weights,
            scale=np.ones(len(self.scale)),
            walls=in_bandwidths(self.box),
            wrapped=self.wrapped,
        )
        return sums.at(in_bandwidths(np.clip(targets, *self.box)))

    def _axis_factors(self, axis: int, x: Array, tol: float) -> Array:
        centres = self.points[:, axis]
        scale = self.scale[axis]
        low, high = self.box[:, axis]
        series = cosine_series(self.profile, (high - low) / scale, self.wrapped[axis])
        if series is not None:
            at_targets = series.cosines((x - low) / scale)
            at_sources = series.cosines((centres - low) / scale)
            return series.gains * at_targets @ at_sources.T
        factors = super()._axis_factors(axis, x, tol)
        depth = self._depth(tol)[axis]
        for mirror in images.mirrors(low, high, depth, self.wrapped[axis]):
            factors += self._kernel_matrix(x, mirror(centres), scale)
        return factors

"""A sample as the default rule reads it, with its rounding and its repeated rows measured.

A column's dispersion is the factor by which its ties multiply the variance of an estimate. Stripes
are the ridges that an estimate shows where one column repeats while the others vary. A wave is one
Fourier component of the sample.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kdecore._utils.boxes import bounding_box, everywhere
from kdecore._utils.validation import Array, Mask
from kdecore.density.bandwidth.auto.mixture import normal_factor
from kdecore.density.bandwidth.dispersion import dispersion_of
from kdecore.density.bandwidth.sample import NORMAL_IQR, Sample
from kdecore.density.bandwidth.subsample import spaced_by_weight
from kdecore.density.bandwidth.ties import Ties

SUBSET_ROWS = 2**11
_STEPS_PER_WAVE = 6.5
"""Shorter waves are ignored: preferred digits, or rounding twice, give waves up to 5 steps long."""
_COARSE_STEPS_PER_WAVE = 2.2
"""Where rounding is coarsest, a wave must be a little longer than Nyquist's two steps."""
_STRIPE_DISPERSION = 3
"""A column this many times more dispersed than another repeats on its own. The value was tuned."""
_STRIPE_STEP = 1.5
"""The step that blurs stripes, in normal-reference bandwidths. The value was tuned."""
_LEAST_SIZE = 1.5
"""Allowing for repeated rows never brings the number of observations below this."""
_FEWEST_FOR_QUARTILES = 8
"""With fewer rows, the range replaces the interquartile range."""
_FARTHEST = 1e50
"""Standardised coordinates are clipped to this, so that their squares stay finite."""


@dataclass(frozen=True, eq=False)
class Cloud:
    """Weighted points, with what is known of their ties and their domain."""

    points: Array
    shares: Array
    noise: float
    """One over the number of independent observations in these rows."""
    growth: float
    """If these rows are a subsample, the size of the whole data over theirs."""
    steps: Array
    """The step to which each axis is rounded, or zero."""
    shortest_waves: Array
    """The shortest wavelength on each axis that cannot come from its rounding, or zero."""
    dispersions: Array
    """The factor on `noise` for each column's marginal, from ties that other columns lack."""
    box: Array
    """The domain's lower and upper bounds, of shape (2, d). A finite bound is called a wall."""
    wrapped: Mask
    """Whether each axis is periodic."""

    @classmethod
    def of(cls, sample: Sample, comb_steps: Array | None = None) -> "Cloud":
        """Measure a sample's ties. `comb_steps` gives each axis's step between heaps, if known."""
        ties_by_axis = sample.ties_by_axis()
        steps = np.zeros(sample.dim)
        coarse_steps = np.zeros(sample.dim)
        dispersions = np.ones(sample.dim)
        for axis, ties in ties_by_axis.items():
            steps[axis] = ties.step
            coarse_steps[axis] = ties.coarse_step
            dispersions[axis] = dispersion_of(ties)
        shortest_waves = np.maximum(_STEPS_PER_WAVE * steps, _COARSE_STEPS_PER_WAVE * coarse_steps)
        # A repeated row is a tie in every column, so the least dispersion measures those rows.
        row_dispersion = dispersions.min()

        deflated = sample.deflated()
        was_deflated = deflated is not sample
        for axis, ties in ties_by_axis.items():
            keeps_point_masses = not was_deflated and ties.has_point_masses
            repeats_alone = dispersions[axis] > _STRIPE_DISPERSION * row_dispersion
            if keeps_point_masses or repeats_alone:
                steps[axis] = max(steps[axis], _step_for_stripes(ties))
        if comb_steps is not None:
            steps = np.maximum(steps, comb_steps)

        points, shares = _points_and_shares(deflated, ties_by_axis)
        greatest_dispersion = max(deflated.size / _LEAST_SIZE, 1.0)
        periods = np.full(sample.dim, np.inf) if sample.periods is None else sample.periods
        return cls(
            points,
            shares,
            noise=min(row_dispersion, greatest_dispersion) / deflated.size,
            growth=sample.growth,
            steps=steps,
            shortest_waves=np.maximum(shortest_waves, 2 * steps),
            dispersions=dispersions / row_dispersion,
            box=everywhere(sample.dim) if sample.box is None else sample.box,
            wrapped=np.isfinite(periods),
        )

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    @property
    def size(self) -> float:
        """The number of independent observations in the whole data."""
        return self.growth / self.noise

    @cached_property
    def subset(self) -> Array:
        """At most `SUBSET_ROWS` rows, drawn by weight, for the steps that need no more."""
        if len(self.points) <= SUBSET_ROWS:
            return self.points
        return self.points[spaced_by_weight(self.shares, SUBSET_ROWS)]

    @cached_property
    def subset_shares(self) -> Array:
        if len(self.points) <= SUBSET_ROWS:
            return self.shares
        return np.full(SUBSET_ROWS, 1 / SUBSET_ROWS)

    @cached_property
    def extent(self) -> Array:
        return bounding_box(self.points)

    @property
    def deviations(self) -> Array:
        """Each axis's standard deviation in the subset, or its range if that is zero."""
        offsets = self.subset - self.subset_shares @ self.subset
        bessel_correction = 1 - min(self.noise, 0.5)
        variances = self.subset_shares @ offsets**2 / bessel_correction
        return self._with_range_for_zero(np.sqrt(variances))

    def _with_range_for_zero(self, spreads: Array) -> Array:
        if spreads.all():
            return spreads
        return np.where(spreads > 0, spreads, np.ptp(self.extent, axis=0))

    def standardised(self, common_unit: bool) -> tuple["Cloud", Array]:
        """Return the cloud in interquartile ranges from its median, and the unit of each axis.

        With `common_unit`, every axis is divided by the largest interquartile range.
        """
        ordered = np.sort(self.subset, axis=0)
        centre = ordered[len(ordered) // 2]
        quarter = len(ordered) // 4 if len(ordered) >= _FEWEST_FOR_QUARTILES else 0
        interquartile_ranges = ordered[-1 - quarter] - ordered[quarter]
        units = self._with_range_for_zero(interquartile_ranges)
        if common_unit:
            units = np.full(self.dim, units.max())
        points = np.empty(self.points.shape)
        with np.errstate(over="ignore"):
            # A column at a time, since NumPy is slow to broadcast over short rows.
            for axis, column in enumerate(self.points.T):
                np.divide(column - centre[axis], units[axis], out=points[:, axis])
            box = (self.box - centre) / units
        np.clip(points, -_FARTHEST, _FARTHEST, out=points)
        steps = self.steps / units
        waves = self.shortest_waves / units
        return replace(self, points=points, box=box, steps=steps, shortest_waves=waves), units

    def marginal(self, axis: int) -> "Cloud":
        """Return the cloud of one axis alone."""
        column = slice(axis, axis + 1)
        return replace(
            self,
            points=self.points[:, column],
            steps=self.steps[column],
            shortest_waves=self.shortest_waves[column],
            box=self.box[:, column],
            wrapped=self.wrapped[column],
            noise=self.noise * self.dispersions[axis],
        )

    def walls_near(self, reach: Array) -> dict[int, Array]:
        """Return the one or two walls within `reach` of the points, for each axis that has any."""
        if np.isinf(self.box).all():
            return {}
        is_near = np.abs(self.box - self.extent) < reach
        # On a periodic axis, both walls count if kernels meet across the gap in the data.
        gaps = np.ptp(self.box, axis=0) - np.ptp(self.extent, axis=0)
        kernels_meet = gaps < 2 * reach
        is_near[:, self.wrapped] = kernels_meet[self.wrapped]
        axes = np.flatnonzero(is_near.any(axis=0)).tolist()
        return {axis: self.box[is_near[:, axis], axis] for axis in axes}


def _points_and_shares(deflated: Sample, ties_by_axis: dict[int, Ties]) -> tuple[Array, Array]:
    """Return the rows and their shares of the weight. On a line, tied rows are merged."""
    if deflated.dim == 1 and ties_by_axis:
        ties = ties_by_axis[0]
        return ties.values[:, None], ties.deflated_masses
    if deflated.shares is None:
        n = len(deflated.points)
        return deflated.points, np.broadcast_to(1 / n, n)
    return deflated.points, deflated.shares


def _step_for_stripes(ties: Ties) -> float:
    """Return a rounding step to assume for a column that repeats while the others vary.

    Such a column draws stripes in the estimate, and treating it as rounded blurs them.
    """
    low, high = np.quantile(ties.values, [0.25, 0.75])
    factor = normal_factor(len(ties.values), dim=1)
    return float(_STRIPE_STEP * (high - low) / NORMAL_IQR * factor)

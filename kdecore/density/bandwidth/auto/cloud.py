"""A sample as the default rule reads it: in units of its bulk, with its ties accounted for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kdecore._utils.boxes import bounding_box, everywhere
from kdecore._utils.validation import Array, Mask
from kdecore.density.bandwidth.auto.mixture import normal_factor
from kdecore.density.bandwidth.sample import Sample
from kdecore.density.bandwidth.subsample import spaced_by_weight
from kdecore.density.bandwidth.ties import Ties

PROBES = 2**11
_STEPS_PER_WAVE = 6.5
"""Digits that people prefer, and a second rounding, leave waves of up to five steps."""
_FARTHEST = 1e50
"""In units of the bulk. A point beyond it is as well placed here, where its square is finite."""


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Array
    shares: Array
    noise: float
    """One over the number of independent observations that these rows are worth."""
    growth: float
    """How many times more observations the estimate will have than these rows."""
    steps: Array
    """The step to which each axis is rounded, or zero."""
    finest: Array
    """The shortest wavelength on each axis that cannot come from its rounding, or zero."""
    dispersions: Array
    """How many times noisier each column is alone, for the repeats that are its own."""
    box: Array
    wrapped: Mask

    @classmethod
    def of(cls, sample: Sample, combs: Array | None = None) -> "Cloud":
        """`combs` is the step of any heaping on each axis, which the ties alone do not show."""
        columns = [sample.ties(axis) for axis in range(sample.dim)]
        steps = np.array([ties.step if ties else 0.0 for ties in columns])
        coarse_steps = np.array([ties.coarse_step if ties else 0.0 for ties in columns])
        finest = np.maximum(_STEPS_PER_WAVE * steps, 2.2 * coarse_steps)
        dispersions = np.array([ties.dispersion if ties else 1.0 for ties in columns])
        rest = sample.levelled()
        for axis, ties in enumerate(columns):
            keeps_point_masses = rest is sample and ties and len(ties.point_masses[0])
            if ties and (keeps_point_masses or dispersions[axis] > 3 * dispersions.min()):
                steps[axis] = max(steps[axis], _step_for_lines(ties))
        if combs is not None:
            steps = np.maximum(steps, combs)
        points, shares = rest.points, rest.shares
        if sample.dim == 1 and columns[0]:
            points, shares = columns[0].values[:, None], columns[0].levelled_masses
        if shares is None:
            shares = np.broadcast_to(1 / len(points), len(points))
        # A repeated row is a tie in every column.
        repeats = min(dispersions.min(), rest.size / 1.5) if rest.size > 1.5 else 1.0
        return cls(
            points,
            shares,
            repeats / rest.size,
            sample.growth,
            steps,
            np.maximum(finest, 2 * steps),
            dispersions / dispersions.min(),
            everywhere(sample.dim) if sample.box is None else sample.box,
            np.zeros(sample.dim, bool) if sample.periods is None else np.isfinite(sample.periods),
        )

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    @property
    def size(self) -> float:
        return self.growth / self.noise

    @cached_property
    def probes(self) -> Array:
        """All the rows if they are few, and else some that are drawn by weight."""
        if len(self.points) <= PROBES:
            return self.points
        return self.points[spaced_by_weight(self.shares, PROBES)]

    @cached_property
    def probe_shares(self) -> Array:
        return self.shares if len(self.points) <= PROBES else np.full(PROBES, 1 / PROBES)

    @cached_property
    def extent(self) -> Array:
        return bounding_box(self.points)

    @property
    def deviations(self) -> Array:
        """The probes' standard deviations, or the range of an axis on which they do not vary."""
        offsets = self.probes - self.probe_shares @ self.probes
        found = np.sqrt(self.probe_shares @ offsets**2 / (1 - min(self.noise, 0.5)))
        return found if found.all() else np.where(found > 0, found, np.ptp(self.extent, axis=0))

    def standardised(self, alike: bool) -> tuple["Cloud", Array]:
        """The cloud about its median, and the units: each axis's own, or one for all."""
        ordered = np.sort(self.probes, axis=0)
        quarter = len(ordered) // 4 if len(ordered) >= 8 else 0
        centre = ordered[len(ordered) // 2]
        units = ordered[-1 - quarter] - ordered[quarter]
        if not units.all():
            units = np.where(units > 0, units, np.ptp(self.extent, axis=0))
        if alike:
            units = np.full(self.dim, units.max())
        points = np.empty(self.points.shape)
        with np.errstate(over="ignore"):
            # NumPy is slow along rows this narrow.
            for axis, column in enumerate(self.points.T):
                np.divide(column - centre[axis], units[axis], out=points[:, axis])
            box = (self.box - centre) / units
        np.clip(points, -_FARTHEST, _FARTHEST, out=points)
        rounding: dict[str, Any] = {"steps": self.steps / units, "finest": self.finest / units}
        return replace(self, points=points, box=box, **rounding), units

    def walls_near(self, reach: Array) -> dict[int, Array]:
        """For each axis, the walls that kernels of this reach would cross, if there are any."""
        if np.isinf(self.box).all():
            return {}
        near = np.abs(self.box - self.extent) < reach
        room = np.ptp(self.box, axis=0) - np.ptp(self.extent, axis=0)
        near[:, self.wrapped] = (room < 2 * reach)[self.wrapped]
        return {a: self.box[near[:, a], a] for a in range(self.dim) if near[:, a].any()}


def _step_for_lines(ties: Ties) -> float:
    """Values that repeat while other columns vary draw lines, which are blurred as if rounded."""
    low, high = np.quantile(ties.values, [0.25, 0.75])
    return float(1.5 * (high - low) / 1.349 * normal_factor(len(ties.values), 1))

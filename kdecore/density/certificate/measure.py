"""A signed measure in bandwidth units, and brackets on the norms of its kernel sum."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdecore._summation.direct import DirectSum
from kdecore._summation.grid import GridSum
from kdecore._summation.profiles import Profile
from kdecore._summation.walls import images
from kdecore._summation.walls.cosine_series import CosineSeriesSum
from kdecore._utils.cells import row_labels, totals
from kdecore._utils.validation import Array

RELATIVE_SLACK = 0.003
"""The share of a norm that all the approximations in its bracket may add up to."""


class Bracket(NamedTuple):
    """A lower and an upper bound on a norm."""

    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Measure:
    """Weighted points that stand for the function Σ w_i Π_a p(x_a - point_ia).

    Here p is `profile`, the kernel along one axis, and `autocorrelation` is p * p, each with a
    height of 1. Where `box` has finite walls, the function is reflected at them, or wrapped round
    if the axis is `wrapped`. That adds kernels at the points' images, the copies beyond the walls.
    """

    profile: Profile
    autocorrelation: Profile
    points: Array
    weights: Array
    box: Array
    wrapped: tuple[bool, ...]

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.box).any())

    @cached_property
    def sums(self) -> GridSum:
        """The function on grids, without images."""
        return GridSum(self.profile, self.points, self.weights, np.ones(self.dim))

    @property
    def pairs(self) -> DirectSum:
        """The function at scattered points, without images."""
        return DirectSum(self.profile, self.points, self.weights, np.ones(self.dim))

    @cached_property
    def multiplicity(self) -> float:
        """The factor by which images can raise a bound that holds for the points alone."""
        return images.multiplicity(self.box[1] - self.box[0]) if self.bounded else 1.0

    @cached_property
    def squared_kernel_norm(self) -> float:
        """The squared L2 norm of one kernel of height 1."""
        return (self.autocorrelation.height / self.profile.height**2) ** self.dim

    @cached_property
    def merged(self) -> "Measure":
        """The same measure with one row for each position, so that opposite weights cancel."""
        labels, count = row_labels(self.points)
        points = np.empty((count, self.dim))
        points[labels] = self.points
        return replace(self, points=points, weights=totals(labels, self.weights))

    def without_lightest(self, slack: float) -> "Measure":
        """Leave out light rows that together change either norm by at most `slack`."""
        # This bounds the sum of |p| over places 1 apart, and so either norm of p.
        norm_per_axis = 2 * float(self.profile.tails[0])
        norm_per_mass = self.multiplicity * norm_per_axis**self.dim
        masses = np.abs(self.weights)
        lightest_first = np.argsort(masses)
        droppable = lightest_first[:-1]  # The heaviest row always stays.
        droppable_mass = slack / norm_per_mass
        dropped_count = np.searchsorted(np.cumsum(masses[droppable]), droppable_mass)
        kept = np.sort(lightest_first[dropped_count:])
        return replace(self, points=self.points[kept], weights=self.weights[kept])

    def with_images(self, profile: Profile, slack: float) -> GridSum:
        """The sum of `profile` over the points and enough images to be within `slack`.

        If the images are too many to list, the sum is a cosine series. Without walls the result is
        `self.sums`, which has the measure's own profile.
        """
        if not self.bounded:
            return self.sums
        scale = self.sums.scale
        accuracy = slack / max(self.sums.mass, slack)
        widths = self.box[1] - self.box[0]
        depth = np.full(self.dim, images.image_depth(profile, widths, accuracy))
        if not images.too_many_images(self.box, depth):
            extended = images.with_images(self.points, self.weights, self.box, depth, self.wrapped)
            if extended is not None:
                points, weights = extended
                return GridSum(profile, points, weights, scale)
        return CosineSeriesSum(profile, self.points, self.weights, scale, self.box, self.wrapped)


def refine(bracket: Callable[[float], Bracket], guess: float, floor: float) -> Bracket:
    """Call `bracket(slack)` with less and less slack, until that is small beside the norm.

    `guess` is a guess at the norm. The slack never falls below `floor`.
    """
    slack = max(RELATIVE_SLACK * guess, floor)
    while True:
        result = bracket(slack)
        allowed_slack = RELATIVE_SLACK * result.low
        if slack <= max(allowed_slack, floor) or not math.isfinite(result.high):
            return result
        # A lower bound near zero says little, so one round divides the slack by at most 1,000.
        # It aims a tenth under the allowed slack, so that the next round is likely to be the last.
        slack = max(floor, 0.9 * allowed_slack, 1e-3 * slack)

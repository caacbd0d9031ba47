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


class Bracket(NamedTuple):
    """Two numbers with a norm between them."""

    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Measure:
    """Weighted points, for the function Σ w_i Π_a p(x_a - point_ia), folded into `box`."""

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
        return GridSum(self.profile, self.points, self.weights, np.ones(self.dim))

    @property
    def pairs(self) -> DirectSum:
        return DirectSum(self.profile, self.points, self.weights, np.ones(self.dim))

    @cached_property
    def multiplicity(self) -> float:
        return images.multiplicity(self.box[1] - self.box[0]) if self.bounded else 1.0

    @cached_property
    def squared_kernel_norm(self) -> float:
        return (self.autocorrelation.height / self.profile.height**2) ** self.dim

    @cached_property
    def merged(self) -> "Measure":
        """One row for each position, in lexical order, so that what cancels exactly is gone."""
        labels, count = row_labels(self.points)
        points = np.empty((count, self.dim))
        points[labels] = self.points
        return replace(self, points=points, weights=totals(labels, self.weights))

    def without_lightest(self, slack: float) -> "Measure":
        """Leave out rows that together change either norm by at most `slack`. One row stays."""
        per_mass = self.multiplicity * (2 * float(self.profile.tails[0])) ** self.dim
        order = np.argsort(np.abs(self.weights))
        light = np.searchsorted(np.cumsum(np.abs(self.weights[order[:-1]])), slack / per_mass)
        kept = np.sort(order[light:])
        return replace(self, points=self.points[kept], weights=self.weights[kept])

    def with_images(self, profile: Profile, slack: float) -> GridSum:
        """Enough images to be within `slack` of the folded sum, in either norm."""
        if not self.bounded:
            return self.sums
        accuracy = slack / max(self.sums.mass, slack)
        widths = self.box[1] - self.box[0]
        depth = np.full(self.dim, images.image_depth(profile, widths, accuracy))
        copies, walls = None, (self.box, self.wrapped)
        if not images.too_many_images(self.box, depth):
            copies = images.with_images(self.points, self.weights, self.box, depth, self.wrapped)
        if copies is None:
            return CosineSeriesSum(profile, self.points, self.weights, self.sums.scale, *walls)
        return GridSum(profile, *copies, self.sums.scale)


def refine(bracket: Callable[[float], Bracket], guess: float, floor: float) -> Bracket:
    """Lower the slack that `bracket` may spend until it is small beside the norm, or is `floor`."""
    slack = max(RELATIVE_SLACK * guess, floor)
    while True:
        result = bracket(slack)
        if slack <= max(RELATIVE_SLACK * result.low, floor) or not math.isfinite(result.high):
            return result
        slack = max(floor, 0.9 * RELATIVE_SLACK * result.low, 1e-3 * slack)

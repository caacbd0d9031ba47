"""Proved upper bounds on the radius of a block of bumps, whatever their signs.

The radius is the seminorm that defines a class of densities. Each kind of class has a subclass of
`Radii`, in the module of its name.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.minimax.lower.outlines import Outline
from kdecore.targets.classes import facts
from kdecore.targets.classes.besov import scaled_norm


@dataclass(frozen=True)
class Row:
    """Bumps of height 1, side by side on one axis. A block is a product of a row for each axis."""

    outline: Outline
    width: float
    """The width of each bump, not counting its flat top."""
    count: int = 1
    top: float = 0.0
    """The length of a flat piece that is inserted at the middle of a single bump."""

    @property
    def length(self) -> float:
        return self.count * self.width + self.top

    @property
    def mass(self) -> float:
        """The integral of one bump."""
        return self.width * self.outline.mass + self.top

    def derivative_norm(self, order: int, p: float) -> float:
        """Return an upper bound on the Lp norm of the row's derivative of this order."""
        length_of_slopes = self.count * self.width
        norm = _derivative_norm(self.outline, order, p) * length_of_slopes ** (1 / p)
        if order == 0 and self.top > 0:
            norm_of_top = self.top ** (1 / p)
            return scaled_norm(np.array([norm, norm_of_top]), p)
        return norm / self.width**order


@lru_cache(maxsize=256)
def _derivative_norm(outline: Outline, order: int, p: float) -> float:
    # A spline's Lp norm is at most the p-th power mean of its coefficients.
    coefficients = outline.differences([order])
    return scaled_norm(coefficients, p) / len(coefficients) ** (1 / p)


@dataclass(frozen=True)
class Radii(ABC):
    """The facts about the class of densities `over` that the lower bounds rest on."""

    over: Any

    @property
    def smoothness(self) -> tuple[float, ...]:
        """The class's β along each axis."""
        return facts.smoothness_by_axis(self.over)

    @property
    def degrees(self) -> list[int]:
        """The degree that a spline needs along each axis, to be in the class."""
        return [math.ceil(beta) for beta in self.smoothness]

    @property
    @abstractmethod
    def p(self) -> float:
        """The p of the Lp norm in which the class measures smoothness."""

    @abstractmethod
    def radius(self, block: list[Row]) -> float:
        """Return an upper bound on the radius of a block of height 1, with any signs."""

    def mass_and_radius_of_hill(self, rows: list[Row]) -> tuple[float, float]:
        """Measure a hill of height 1, which is the rows' product or a function above that."""
        return math.prod(row.mass for row in rows), self.radius(rows)

    def ellipsoid(self, frequencies: Array, size: float) -> Array:
        """Return the squared semi-axes, at these frequencies, of an ellipsoid inside the class.

        The ellipsoid is on the coefficients of `size` sines and cosines. Zeros mean that no such
        ellipsoid is known.
        """
        return np.zeros(len(frequencies))

    def remaining_radius(self, L: float, used: float, block: list[Row], gap: float) -> float:
        """Return the radius left for the block, if the base uses `used` of the allowed radius L.

        The base is flat for a distance `gap` around the block. If `gap` is negative, it is not
        flat under all of the block.
        """
        return L - used

    def isotropic_like(self, axis: int) -> "Radii":
        """Return the radii of a class that has the smoothness of `axis` along every axis."""
        return self


def split_smoothness(beta: float) -> tuple[int, float]:
    """Write β as a whole order plus α, where 0 < α ≤ 1."""
    order = math.ceil(beta) - 1
    return order, beta - order

"""The outlines of bumps. Each is 1 at 0, and comes down to 0 at a distance of 1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from kdecore._utils.validation import Array

Profile: TypeAlias = Callable[[Array], Array]
"""A function of distances from 0 to 1."""


@cache
def _perfect_spline(degree: int) -> Any:
    """Return the B-spline on [-1, 1] whose highest derivative has the same size on every piece.

    Its knots are the extrema of a Chebyshev polynomial.
    """
    from scipy.interpolate import BSpline

    knots = -np.cos(np.linspace(0, np.pi, degree + 2))
    return BSpline.basis_element(knots)


@dataclass(frozen=True)
class Perfect:
    """The perfect B-spline, whose highest derivative has a constant size. Degree 1 is a tent."""

    degree: int

    def __call__(self, distance: Array) -> Array:
        spline = _perfect_spline(self.degree)
        return np.maximum(spline(distance) / spline(0.0), 0)


@dataclass(frozen=True)
class Pointed:
    """A bump with a cusp of order β at its top, where it is equally rough at every scale."""

    beta: float

    def __call__(self, distance: Array) -> Array:
        return (1 - distance**self.beta) ** np.ceil(self.beta)


@dataclass(frozen=True)
class Crested:
    """A bump for β < 2, whose copies side by side make Korneichuk's extremal wave.

    The wave's highest derivative has its cusps where it crosses its mean, which gives the wave the
    most energy for its radius.
    """

    beta: float

    def __call__(self, distance: Array) -> Array:
        # The outline is antisymmetric about the point halfway down its side.
        side = np.sign(0.5 - distance)
        from_halfway = np.abs(1 - 2 * distance)
        if self.beta < 1:
            deviation = from_halfway**self.beta
        else:
            deviation = 1 - (1 - from_halfway) ** self.beta
        return (1 + side * deviation) / 2


def raised_cosine(distance: Array) -> Array:
    """Return the outline of a bump whose copies side by side make a sine wave."""
    return np.cos(np.pi * distance / 2) ** 2


def ramp(fraction: Array, beta: float) -> Array:
    """Return a rise from 0 to 1 over [0, 1], with nearly the least Hölder radius of order β."""
    if beta <= 1:
        return fraction**beta
    slope_degree = int(np.ceil(beta)) - 1
    integral = _perfect_spline(slope_degree).antiderivative()
    bottom = integral(-1.0)
    top = integral(1.0)
    rise = integral(2 * fraction - 1) - bottom
    return np.maximum(rise, 0) / (top - bottom)

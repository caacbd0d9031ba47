"""Building the member of a class that has a given `Shape`, with each part as tall as it can be."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from kdecore._splines.cardinal import Cardinal
from kdecore._utils.validation import Array
from kdecore.targets.classes.base import DensityClass
from kdecore.targets.classes.lattice import FEWEST_POINTS_PER_BUMP, Lattice
from kdecore.targets.classes.shapes import Shape
from kdecore.targets.spline import Spline

# Each table maps the dimension to a number of coefficients along one axis: the usual number, the
# greatest, and the number that is wanted across one bump.
_USUAL_COUNT = {1: 2**13, 2: 2**8, 3: 2**5}
_MAX_COUNT = {1: 2**18, 2: 2**10, 3: 2**7}
_WANTED_PER_BUMP = {1: 32, 2: 16, 3: 8}

_MIN_COUNT = 16
_BISECTIONS = 12
_ROUNDING = 1e-10
"""A member's radius may exceed L by this fraction."""
_LEAST_FALL = 1e-12
"""An entry of a direction that is negative by less than this is taken to be rounding error."""


def highest_frequency(over: DensityClass) -> float:
    """Return the frequency of the narrowest bumps that `member` can build in this class."""
    return _most_coefficients(over) / FEWEST_POINTS_PER_BUMP


def member(over: DensityClass, shape: Shape, origin: tuple[float, ...] | float = -0.5) -> Spline:
    """Return the member of the class with this shape. Its radius is checked to be at most L."""
    most = _most_coefficients(over)
    wanted = max(_USUAL_COUNT[over.dim], _WANTED_PER_BUMP[over.dim] * shape.frequency)
    next_power_of_two = 2 ** math.ceil(math.log2(wanted))
    coefficients = _Builder(over, min(next_power_of_two, most)).coefficients(shape)
    return Spline(coefficients, over._degree, over.periodic, origin=origin)


def _most_coefficients(over: DensityClass) -> int:
    """Return the most coefficients along an axis, as a power of two.

    Rounding N coefficients adds about 1e-16 · 2^degree · N^β to the radius. That is kept under
    about 1e-4 of L.
    """
    over._check_axes()
    # 1e12 is the allowed 1e-4 divided by the rounding unit 1e-16.
    log_limit_by_rounding = math.log2(1e12 * over.L / 2**over._degree) / max(over._smoothness)
    log_limit = min(log_limit_by_rounding, math.log2(_MAX_COUNT[over.dim]))
    return max(2 ** math.floor(log_limit), _MIN_COUNT)


class _Builder(Lattice):
    """Adds the parts of a shape one after another, raising each until the radius reaches L."""

    def coefficients(self, shape: Shape) -> Array:
        """Return the spline coefficients of the member with this shape, whose mean is 1."""
        edge = 0.0 if self.over.periodic else self._edge_width(shape.ramp)
        plateau = self.plateau(edge)
        values = plateau / plateau.mean()
        if shape.peak:
            width = _narrowest_peak(self, shape.profile) * 2**shape.spread
            towards_peaks = self.peaks(shape, width) - values
            values = self._moved(values, towards_peaks, share=shape.peak)
        if shape.frequency:
            bumps = self._tallest_bumps(shape, plateau, room=1 - 2 * edge)
            # The bumps take their mass from what is there already, so the total stays 1.
            towards_bumps = bumps - bumps.mean() * values
            values = self._moved(values, towards_bumps, share=shape.depth)
        return values

    def radius(self, values: Array) -> float:
        return self.over._radius(Cardinal(values, self.over._degree))

    def fits(self, values: Array) -> bool:
        """Whether the spline with these coefficients has a radius of at most L."""
        return self.radius(values) <= self.over.L * (1 + _ROUNDING)

    def plateau_fits(self, edge: float) -> bool:
        plateau = self.plateau(edge)
        return self.fits(plateau / plateau.mean())

    def plateau_radius(self, edge: float) -> float:
        plateau = self.plateau(edge)
        return self.radius(plateau / plateau.mean())

    def peak_fits(self, profile: int, width: float) -> bool:
        origin = (0.0,) * self.over.dim
        return self.fits(self.peak(Shape(origin, profile=profile), width))

    def _moved(self, start: Array, direction: Array, share: float) -> Array:
        """Move by `share` of the longest step that keeps the radius within L and the values ≥ 0."""
        falling = direction < -_LEAST_FALL
        if not falling.any():
            return start
        direction_radius = self.radius(direction)
        if not 0 < direction_radius < math.inf:
            return start

        def after(step: float) -> Array:
            return np.maximum(start + step * direction, 0)

        step_to_zero = float(np.min(start[falling] / -direction[falling]))
        # By the triangle inequality, any step longer than this one exceeds the radius L. From a
        # constant start this step itself fits, once it is shortened a little for rounding.
        step_to_radius = (self.over.L + self.radius(start)) / direction_radius
        step_to_radius *= 1 - 1e-7
        longest = min(step_to_zero, step_to_radius)
        step = _bisect(lambda step: self.fits(after(step)), inside=0.0, outside=longest)
        moved = after(share * step)
        if share == 1 or self.fits(moved):
            return moved
        return start

    def _edge_width(self, gentleness: float) -> float:
        """Interpolate geometrically from the steepest edge, at 0, to the gentlest, at 1."""
        steepest, gentlest = _edge_widths(self)
        edge = steepest ** (1 - gentleness) * gentlest**gentleness
        return edge if self.plateau_fits(edge) else gentlest

    def _tallest_bumps(self, shape: Shape, plateau: Array, room: float) -> Array:
        """Return the outline of the bumps, narrowed if that lets them be taller.

        Upward bumps may hold all of the mass with radius to spare. They can then only grow taller
        by getting narrower, which leaves gaps between them.
        """

        def narrowed(log_share: float) -> Array:
            return self.bumps(shape, room, math.exp(log_share)) * plateau

        def can_hold_all_mass(bumps: Array) -> bool:
            return bool(bumps.any()) and self.fits(bumps / bumps.mean())

        full_width = narrowed(log_share=0)
        if shape.signs != "up" or shape.peak or not can_hold_all_mass(full_width):
            return full_width
        least_share = min(FEWEST_POINTS_PER_BUMP * shape.frequency / self.count, 1)
        log_share = _bisect(
            lambda log_share: can_hold_all_mass(narrowed(log_share)),
            inside=0,
            outside=math.log(least_share),
        )
        return narrowed(log_share)


def _bisect(fits: Callable[[float], bool], inside: float, outside: float) -> float:
    """Return the value nearest to `outside` that is found to fit, given that `inside` fits."""
    if fits(outside):
        return outside
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        if fits(middle):
            inside = middle
        else:
            outside = middle
    return inside


@lru_cache(maxsize=64)
def _narrowest_peak(builder: _Builder, profile: int) -> float:
    """Return the least width at which a peak can hold all of the mass, or 1 if none can."""
    log_width = _bisect(
        lambda log_width: builder.peak_fits(profile, math.exp(log_width)),
        inside=0,
        outside=math.log(FEWEST_POINTS_PER_BUMP / builder.count),
    )
    return math.exp(log_width)


@lru_cache(maxsize=64)
def _edge_widths(builder: _Builder) -> tuple[float, float]:
    """Return two widths for a plateau's edge: the least in the class, and that of least radius."""
    trial_widths = np.linspace(0.1, 0.5, 9)
    gentlest = min(trial_widths, key=builder.plateau_radius)
    if not builder.plateau_fits(gentlest):
        # The extra half percent keeps the advice true once it is rounded to three digits.
        radius_needed = builder.plateau_radius(gentlest) * 1.005
        raise ValueError(
            f"{builder.over} is empty or nearly so, since a density must come down to zero at the "
            f"edges; raise L above {radius_needed:.3g}, or give periodic=True"
        )
    log_steepest = _bisect(
        lambda log_edge: builder.plateau_fits(math.exp(log_edge)),
        inside=math.log(gentlest),
        outside=-math.log(builder.count),  # An edge one step wide.
    )
    return math.exp(log_steepest), gentlest

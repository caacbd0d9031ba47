"""The base of a `Cube`: the density to which its block of bumps is added."""

import math
from collections.abc import Callable
from typing import NamedTuple

from kdecore.study.minimax.lower.outlines import Outline
from kdecore.study.minimax.lower.radii import Radii, Row

NARROWEST = 1e-15
"""No smaller width is tried, since it would be lost in rounding beside the unit cube's side."""
_ROOT_TOLERANCE = 1e-5


class Base(NamedTuple):
    """The density floor + height × hill, where the hill is a wide bump, perhaps flat on top."""

    floor: float
    height: float
    hill: list[Row]
    """The hill's factor along each axis."""
    offsets: list[float]
    """The distance from the centre of the hill to the centre of the block, along each axis."""
    radius: float

    @property
    def greatest(self) -> float:
        return self.floor + self.height

    def gaps(self, block: list[Row]) -> list[float]:
        """Return how far the hill's flat top reaches past the block on each axis.

        A gap is negative where the block overhangs the top.
        """
        axes = zip(self.hill, block, self.offsets, strict=True)
        return [(hill.top - row.length) / 2 - abs(offset) for hill, row, offset in axes]

    def least_under(self, block: list[Row]) -> float:
        """Return a lower bound on the base's values under the block."""
        least_of_hill = 1.0
        for hill, gap in zip(self.hill, self.gaps(block), strict=True):
            if gap < 0:
                overhang = -gap / hill.width
                least_of_hill *= hill.outline.least_within(overhang)
        return self.floor + self.height * least_of_hill


def uniform_base(block: list[Row]) -> Base:
    """Return the uniform density, as a floor whose hill has no height and an endless flat top."""
    hill = [Row(row.outline, width=0, top=math.inf) for row in block]
    return Base(floor=1.0, height=0.0, hill=hill, offsets=[0.0] * len(block), radius=0.0)


def tallest_base(
    radii: Radii,
    outlines: tuple[Outline, ...],
    block: list[Row],
    *,
    margin: float,
    radius: float,
    point: tuple[float, ...] | None,
) -> Base | None:
    """Return the tallest base of about this radius, or None if its top does not fit in the cube.

    If the outlines allow a flat top, it is longer than the block by `margin`. The block is centred
    at `point`, or at the origin if that is None.
    """
    dim = len(block)
    tops = [0.0] * dim
    if outlines[0].has_flat_top:
        tops = [row.length + margin for row in block]
    if max(tops) >= 1:
        return None

    def hill_with(log_spread: float) -> list[Row]:
        """The hill whose slopes take the fraction `spread` of the room beside its top."""
        spread = math.exp(log_spread)
        axes = zip(outlines, tops, strict=True)
        return [Row(outline, width=(1 - top) * spread, top=top) for outline, top in axes]

    def log_excess(log_spread: float) -> float:
        """The log of the hill's radius over the wanted one, when the hill has mass 1."""
        hill_mass, hill_radius = radii.mass_and_radius_of_hill(hill_with(log_spread))
        return math.log(hill_radius / hill_mass / radius)

    hill = hill_with(_least_log_spread(log_excess))
    hill_mass, hill_radius = radii.mass_and_radius_of_hill(hill)
    if radii.over.periodic:
        # If a hill of mass 1 is too steep, it is lowered, and a floor holds the rest of the mass.
        height = min(1 / hill_mass, radius / hill_radius)
        floor = 1 - height * hill_mass
        return Base(floor, height, hill, offsets=[0.0] * dim, radius=height * hill_radius)

    # The hill is centred on the block, unless it has to move inward to stay inside the cube.
    block_centre = (0.0,) * dim if point is None else point
    offsets = []
    for x, row in zip(block_centre, hill, strict=True):
        furthest_centre = (1 - row.length) / 2
        offsets.append(max(abs(x) - furthest_centre, 0))
    return Base(
        floor=0.0, height=1 / hill_mass, hill=hill, offsets=offsets, radius=hill_radius / hill_mass
    )


def _least_log_spread(log_excess: Callable[[float], float]) -> float:
    """Return the least log spread whose excess is negative, or 0, the widest, if there is none."""
    from scipy.optimize import brentq

    widest = 0.0
    narrowest = math.log(NARROWEST) / 2  # The spread √NARROWEST.
    if log_excess(widest) >= 0:
        return widest
    if log_excess(narrowest) <= 0:
        return narrowest
    root = brentq(log_excess, narrowest, widest, xtol=_ROOT_TOLERANCE)
    surely_beyond_root = root + 2 * _ROOT_TOLERANCE
    return min(surely_beyond_root, widest)

"""Shapes: a few numbers that describe a member of a class, and that a search can vary."""

import math
from collections.abc import Iterator
from typing import NamedTuple

EVERY_AXIS = -1
"""The value of `Shape.axis` for round bumps, which vary along every axis."""

DIAGONALS = {-2: 1, -3: -1}
"""The values of `Shape.axis` for diagonal ridges.

Such ridges are a function of ±x₁ + x₂ + ..., and each value maps to its sign of x₁.
"""

_MAX_SKEW = 0.9


class Shape(NamedTuple):
    """A flat background, with an optional peak on it, and then an optional row of bumps.

    No height is given. Each part is as tall as the class allows, or a stated share of that.
    """

    place: tuple[float, ...]
    """The centre of the peak, and of the bumps."""
    ramp: float = 0.0
    """Off the torus, how the background falls at the edges: most steeply at 0, most gently at 1."""
    profile: int = 0
    """The index of the outline of the peak and the bumps, among the class's profiles."""
    peak: float = 0.0
    """The peak's height, as a share of the greatest possible. It takes mass from the background."""
    spread: float = 0.0
    """The peak's width, in octaves above the narrowest that can hold all of the mass."""
    skew: float = 0.0
    """How far the peak leans to one side, between -1 and 1."""
    frequency: float = 0.0
    """One over a bump's width, or 0 for no bumps."""
    extent: float = 1.0
    """The share of the background's width that the bumps cover. There is at least one bump."""
    signs: str = "up"
    """Which way the bumps point: "up", "down", "alternating" or "random"."""
    depth: float = 1.0
    """The bumps' height, as a share of the greatest possible."""
    axis: int = 0
    """The axis along which the bumps vary, as ridges. It may be `EVERY_AXIS` or in `DIAGONALS`."""
    phase: float = 0.0
    """The share of their width by which the bumps on both sides of `place` move in towards it."""
    island: float = 0.0
    """The share of the peak's mass that goes to a second peak, 1/2 away on every axis."""

    def __str__(self) -> str:
        parts = []
        if self.peak:
            parts.append(f"a peak at {self._where}")
            if self.island:
                parts.append(f"another with {self.island:.2g} of the mass")
        if self.frequency:
            bump_count = self.extent * self.frequency
            what = "one bump" if bump_count < 1.5 else "bumps"  # The count is not yet rounded.
            where = "everywhere" if self.extent == 1 else f"at {self._where}"
            parts.append(f"{what} ({self.signs}) of width {1 / self.frequency:.3g} {where}")
        return " and ".join(parts) if parts else "flat"

    @property
    def _where(self) -> str:
        return ", ".join(f"{x:.3g}" for x in self.place)

    def directions(self, periodic: bool) -> Iterator[str]:
        """Yield the names of the numbers that matter to this shape, for `moved` to change."""
        if self.frequency:
            yield from ("frequency", "extent", "depth")
        if self.peak:
            yield from ("spread", "peak", "skew")
        if self.peak and self.island:
            yield "island"
        if self.frequency or self.peak:
            yield from (f"place {axis}" for axis in range(len(self.place)))
        if not periodic:
            yield "ramp"

    def moved(self, direction: str, step: float) -> "Shape":
        """Return the shape with one number changed.

        Each number has its own scale below, on which a `step` of ±1 is a large change.
        """
        match direction:
            case "frequency":
                return self._replace(frequency=self._moved_frequency(step))
            case "extent":
                return self._replace(extent=self._moved_extent(step))
            case "depth":
                return self._replace(depth=_moved_share(self.depth, step))
            case "spread":
                return self._replace(spread=self.spread + step / 2)
            case "peak":
                return self._replace(peak=_moved_share(self.peak, step))
            case "skew":
                return self._replace(skew=_clip(self.skew + step / 2, -_MAX_SKEW, _MAX_SKEW))
            case "island":
                return self._replace(island=min(self.island * 2**step, 0.5))
            case "phase":
                return self._replace(phase=_clip(self.phase + step / 8, 0, 0.5))
            case "ramp":
                return self._replace(ramp=_clip(self.ramp + step / 4, 0, 1))
        axis = int(direction.removeprefix("place "))
        return self._replace(place=self._moved_place(axis, step))

    def _moved_frequency(self, step: float) -> float:
        frequency = self.frequency * 2 ** (step / 2)
        if self.extent < 1 or self.phase:
            return max(frequency, 1)
        # The bumps cover the full width, so their number is whole. Alternating ones come in pairs.
        unit = 2 if self.signs == "alternating" else 1
        units_moved = max(round(abs(frequency - self.frequency) / unit), 1)
        change = math.copysign(units_moved * unit, step)
        return max(round(self.frequency) + change, unit)

    def _moved_extent(self, step: float) -> float:
        one_bump = 1 / self.frequency
        extent = max(self.extent, one_bump) * 4**step
        bump_count = extent * self.frequency
        if bump_count <= 1.5:  # The count rounds to 1.
            return 0  # An extent of 0 gives a single bump at any frequency.
        return min(extent, 1)

    def _moved_place(self, axis: int, step: float) -> tuple[float, ...]:
        has_only_bumps = self.frequency and not self.peak
        # Bumps alone move by a quarter of their width.
        stride = 1 / (4 * self.frequency) if has_only_bumps else 1 / 16
        place = list(self.place)
        coordinate = place[axis] + step * stride
        place[axis] = (coordinate + 0.5) % 1 - 0.5  # Wrapped round into [-1/2, 1/2).
        return tuple(place)


def _moved_share(share: float, step: float) -> float:
    """Step a share in its log odds, so that it can approach 0 or 1 without passing them."""
    if share == 1:  # The odds are infinite, and only a step down changes anything.
        return 1 + min(step, 0) / 4
    odds = share / (1 - share) * 8**step
    return odds / (1 + odds)


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)

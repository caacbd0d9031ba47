"""The sets over which a search ranges: the shapes in a class, or the entries of a list.

A candidate describes one target, a seed is a candidate from which a search starts, and a member is
the target itself. `Shape` defines its own fields: place, peak, island, spread, extent and the rest.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from kdecore.targets.classes import DensityClass, facts, members
from kdecore.targets.classes.shapes import DIAGONALS, EVERY_AXIS, Shape

# The first candidates of a search take these values for the fields of a `Shape`.
_PLACE_OF_A_BUMP = 0.14
_PLACE_BESIDE_AN_ISLAND = -0.2
"""These two places are off centre, so that they share no symmetry with an estimator."""
_PLACES = (-0.5, -0.375, -0.25, -0.125, 0.0, 0.125, 0.25, 0.375)
_SHIFTS_FROM_FOCUS = (-0.1, 0.1, 0.5)
_ISLAND_MASSES = (0.5, 0.15, 0.04, 0.005)
_LOW_FLOORS = (0.1, 0.01, 1e-3)
_SPREADS = (-1.0, 1.0)
_SKEWS = (-0.6, 0.6)
_NARROW_SPREADS = (-0.4, -1.0, -2.0, -3.0)
_GENTLE_RAMP = 0.6
_ZIGZAG_PHASE = 0.2
_EVERY_WAVE_UP_TO = 32
"""In one dimension, a wave of every whole frequency up to this is a seed."""

_PEAKS_UNDER_BUMPS = (0.0, 0.5, 0.9)
_TALLEST_PEAK_UNDER_ONE_BUMP = 0.8
"""A taller peak would leave none of the class's radius for the bump."""
_FREQUENCIES_SCANNED = 40
"""How many whole frequencies around the worst wave's are tried as its `details`."""


class Family(ABC):
    """A set of candidates. Each is a small, hashable description of one target."""

    @abstractmethod
    def seeds(self) -> list[Any]:
        """Return the candidates from which a search starts."""

    @abstractmethod
    def member(self, candidate: Any) -> Any:
        """Return the target that a candidate describes."""

    @abstractmethod
    def read(self, stored: Any) -> Any:
        """Rebuild a candidate that was saved as JSON and loaded again."""

    def describe(self, candidate: Any) -> str:
        return str(candidate)

    def variants(self, candidate: Any) -> list[Any]:
        """Return related candidates that no small move from this one would reach."""
        return []

    def details(self, candidate: Any) -> list[Any]:
        """Return many near copies of the candidate, which can add only 1% or 2% to its risk."""
        return []

    def directions(self, candidate: Any) -> list[str]:
        """Return the names of the directions in which a candidate can be moved."""
        return []

    def moved(self, candidate: Any, direction: str, step: float) -> Any:
        return candidate


@dataclass(frozen=True)
class Listed(Family):
    """A list of targets. A candidate is an index into the list."""

    targets: Sequence[Any]

    def seeds(self) -> list[int]:
        return list(range(len(self.targets)))

    def member(self, candidate: int) -> Any:
        return self.targets[candidate]

    def read(self, stored: Any) -> int:
        return int(stored)

    def describe(self, candidate: int) -> str:
        return f"entry {candidate} of the list"


@dataclass(frozen=True)
class Shapes(Family):
    """Waves, bumps, peaks and low floors in a class, at every scale up to the frequency `finest`.

    `focus` is the point at which the loss measures the error, if it is a pointwise loss. The seeds
    stop at the frequency `seeded`, but a search may move beyond it.
    """

    over: DensityClass
    finest: float
    focus: tuple[float, ...] | None = None
    seeded: float = math.inf

    def member(self, candidate: Shape) -> Any:
        # Samples from different members agree best near this origin, so it is put at the focus.
        origin = -0.5 if self.focus is None else self.focus
        return members.member(self.over, candidate, origin)

    def read(self, stored: Any) -> Shape:
        place, *other_fields = stored
        return Shape(tuple(place), *other_fields)

    def seeds(self) -> list[Shape]:
        shapes = [self._flat, *self._waves(), *self._single_bumps(), *self._peaks()]
        return list(dict.fromkeys(shapes))

    def variants(self, candidate: Shape) -> list[Shape]:
        others = [
            candidate._replace(profile=profile) for profile in facts.profile_indices(self.over)
        ]
        if candidate.frequency:
            others += self._rearranged_bumps(candidate)
            others += [candidate._replace(peak=peak) for peak in _PEAKS_UNDER_BUMPS]
        elif candidate.peak:
            peak = min(candidate.peak, _TALLEST_PEAK_UNDER_ONE_BUMP)
            with_one_bump = candidate._replace(
                peak=peak, extent=0.0, axis=self._axis_of_round_bumps
            )
            others += [with_one_bump._replace(frequency=k) for k in self._frequencies(octaves=1)]
        return [shape for shape in dict.fromkeys(others) if shape != candidate]

    def details(self, candidate: Shape) -> list[Shape]:
        """Return the wave at nearby whole frequencies, since one may match a histogram's bins."""
        is_a_wave = candidate.frequency > 0 and candidate.extent >= 1
        if not is_a_wave or self.over.dim > 1:
            return []
        start = max(round(candidate.frequency) - _FREQUENCIES_SCANNED // 2, 1)
        stop = min(start + _FREQUENCIES_SCANNED, int(self._highest_frequency) + 1)
        return [candidate._replace(frequency=float(k)) for k in range(start, stop)]

    def directions(self, candidate: Shape) -> list[str]:
        directions = list(candidate.directions(self.over.periodic))
        if candidate.phase:
            directions.append("phase")
        return directions

    def moved(self, candidate: Shape, direction: str, step: float) -> Shape:
        moved = candidate.moved(direction, step)
        return moved if moved.frequency <= self._highest_frequency else candidate

    @property
    def _highest_frequency(self) -> float:
        return min(self.finest, members.highest_frequency(self.over))

    @property
    def _flat(self) -> Shape:
        return Shape(self._focus_or(0.0))

    def _on_diagonal(self, x: float) -> tuple[float, ...]:
        return (x,) * self.over.dim

    def _focus_or(self, x: float) -> tuple[float, ...]:
        """Return the focus if there is one, and otherwise the point (x, ..., x)."""
        return self._on_diagonal(x) if self.focus is None else self.focus

    @property
    def _axis_of_round_bumps(self) -> int:
        """The value of `Shape.axis` for bumps that vary along every axis."""
        return EVERY_AXIS if self.over.dim > 1 else 0

    @property
    def _axes_of_ridges(self) -> list[int]:
        """The values of `Shape.axis` for bumps that vary in one direction only."""
        return [*range(self.over.dim), *DIAGONALS] if self.over.dim > 1 else [0]

    def _frequencies(self, *, octaves: float) -> list[float]:
        """Return whole frequencies for the seeds, from 1 up, about this many octaves apart."""
        highest = min(self._highest_frequency, self.seeded)
        last_exponent = math.log2(max(highest, 1))
        exponents = np.arange(0, last_exponent + 1e-9, octaves)  # 1e-9 keeps the end point in.
        return sorted({float(round(2**exponent)) for exponent in exponents})

    def _frequencies_above_one(self, *, octaves: float) -> list[float]:
        return self._frequencies(octaves=octaves)[1:]

    def _waves(self) -> Iterator[Shape]:
        """Yield shapes whose bumps fill the whole cube."""
        flat = self._flat
        dim = self.over.dim
        if dim == 1:  # An estimator may be blind to just one frequency.
            last = int(min(self._highest_frequency, self.seeded, _EVERY_WAVE_UP_TO))
            for k in range(1, last + 1):
                yield flat._replace(frequency=float(k))
        for axis in self._axes_of_ridges:
            octaves = 0.5 if axis == 0 else 1  # Only the first axis is scanned finely.
            for frequency in self._frequencies(octaves=octaves):
                yield flat._replace(frequency=frequency, axis=axis)
        # At each of these frequencies there are four times as many round bumps as at the last.
        signs = "alternating" if dim > 1 else "random"
        for frequency in self._frequencies_above_one(octaves=2 / dim):
            yield flat._replace(frequency=frequency, signs=signs, axis=self._axis_of_round_bumps)
        if self.focus and self.over.periodic and facts.allows_corners(self.over):
            # An oscillating kernel does worst on a zigzag that follows its lobes from the point.
            for frequency in self._frequencies(octaves=0.5):
                yield flat._replace(frequency=frequency, phase=_ZIGZAG_PHASE)

    def _single_bumps(self) -> Iterator[Shape]:
        place = self._focus_or(_PLACE_OF_A_BUMP)
        bump = Shape(place, extent=0.0, axis=self._axis_of_round_bumps)
        for frequency in self._frequencies_above_one(octaves=1):
            yield bump._replace(frequency=frequency)
        for frequency in self._frequencies_above_one(octaves=2):
            yield bump._replace(frequency=frequency, signs="down")

    def _peaks(self) -> Iterator[Shape]:
        """Yield the tallest peak, with one of its features changed at a time."""
        peak = self._flat._replace(peak=1.0)
        for profile in facts.profile_indices(self.over):
            yield peak._replace(profile=profile)
        for x in _PLACES:
            yield peak._replace(place=self._on_diagonal(x))
        for floor in _LOW_FLOORS:
            yield peak._replace(peak=1 - floor)
        for mass in _ISLAND_MASSES:
            yield peak._replace(place=self._on_diagonal(_PLACE_BESIDE_AN_ISLAND), island=mass)
        for spread in _SPREADS:
            yield peak._replace(spread=spread)
        for skew in _SKEWS:
            yield peak._replace(skew=skew)
        if self.focus is None:
            return
        if not self.over.periodic:  # Near an edge only a narrow peak has room.
            for spread, profile in product(_NARROW_SPREADS, facts.profile_indices(self.over)):
                yield peak._replace(spread=spread, profile=profile, ramp=_GENTLE_RAMP)
        # These put the focus on a slope of the peak, or on the floor beside it.
        for shift in _SHIFTS_FROM_FOCUS:
            yield peak._replace(place=tuple(_wrapped(x + shift) for x in self.focus))

    def _rearranged_bumps(self, shape: Shape) -> Iterator[Shape]:
        """Yield the same bumps with other signs, extents, directions and places."""
        # Two bumps of alternating signs make one cycle.
        bumps_per_cycle = 2 if shape.signs == "alternating" else 1
        cycles = shape.frequency / bumps_per_cycle
        for signs in "up", "down":
            yield shape._replace(signs=signs, frequency=cycles)
        if 2 * cycles <= self._highest_frequency:
            yield shape._replace(signs="alternating", frequency=2 * cycles)
            yield shape._replace(signs="random")
        for extent in 0.0, 1.0:
            yield shape._replace(extent=extent)
        if self.over.dim > 1:
            for axis in EVERY_AXIS, *self._axes_of_ridges:
                yield shape._replace(axis=axis)
        if shape.extent < 1 and self.focus is None:
            for x in _PLACES:
                yield shape._replace(place=self._on_diagonal(x))


def _wrapped(x: float) -> float:
    """Move x into [-1/2, 1/2) by adding a whole number."""
    return (x + 0.5) % 1 - 0.5

"""A claim as a function of coordinates: quickly in floating point, or carefully at one point."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from hypothesis.errors import UnsatisfiedAssumption
from numpy.typing import NDArray

from kdecore._utils.validation import Array, as_floats
from kdecore.testing.confirmation import Unconfirmed, enclose
from kdecore.testing.ratios import ROUNDING, UNDEFINED, Sides, paired, two_sides, worst_entry
from kdecore.testing.spaces import EDGE, Space

Point = dict[str, Any]
Mask = NDArray[np.bool_]
_JITTERS = 1e-15, 1e-15, 1e-12, 1e-9
_OUTSIDE_A_DOMAIN = re.compile(
    r"math domain error|^expected a.*(input|number|argument|integer)|\b(infs?|infinity|nans?)\b"
    r"|must be a non-negative integer|not defined for negative",
    re.IGNORECASE,
)
"""How `math` and SciPy word a `ValueError` that means only that a value is undefined."""


class Candidate(NamedTuple):
    """A point, with sides that have been checked for rounding."""

    point: Point
    sides: Sides

    @property
    def rank(self) -> tuple[bool, float]:
        """What balls have confirmed wins a tie."""
        return self.sides.refuted, self.sides.score - ROUNDING * bool(self.sides.doubt)


class Objective:
    """`arguments` holds a space for each variable, and the value of each other argument."""

    def __init__(
        self,
        claim: Callable[..., Any],
        arguments: Mapping[str, Any],
        where: Callable[..., Any] | None,
    ) -> None:
        self.claim, self.where = claim, where
        self.spaces = {name: it for name, it in arguments.items() if isinstance(it, Space)}
        self.fixed = {name: it for name, it in arguments.items() if name not in self.spaces}
        sizes = [space.size for space in self.spaces.values()]
        self.size = sum(sizes)
        ends = np.cumsum(sizes)
        self._parts = {
            name: slice(end - size, end)
            for name, end, size in zip(self.spaces, ends, sizes, strict=True)
        }
        self.integers = [name for name, space in self.spaces.items() if not space._continuous]
        self.evaluations = 0
        self.skipped = 0
        self.error: Exception | None = None
        self._checks: dict[bytes, Candidate | None] = {}

    @cached_property
    def continuous(self) -> Mask:
        """Which coordinates have a derivative."""
        return np.concatenate([[space._continuous] * space.size for space in self.spaces.values()])

    def points(self, rows: Array) -> Iterator[Point]:
        """The point of each row of coordinates."""
        rows = rows.clip(-EDGE, EDGE)
        columns = [
            space._decode(rows[:, self._parts[name]]).reshape(len(rows), *space._shape)
            for name, space in self.spaces.items()
        ]
        return (dict(zip(self.spaces, row, strict=True)) for row in zip(*columns, strict=True))

    def point(self, coordinates: Array) -> Point:
        return next(self.points(coordinates[None]))

    def coordinates(self, point: Point) -> Array:
        """They are infinite at an end that belongs to the space."""
        return np.concatenate([space._encode(point[name]) for name, space in self.spaces.items()])

    def moved(self, coordinates: Array, name: str, stride: int) -> Array | None:
        """With `stride` added to an integer, as far as its end. None if it is there already."""
        space, part = self.spaces[name], self._parts[name]
        old = space._decode(coordinates[part])
        new = space._nearest_member(old + stride)
        if new == old[0]:
            return None
        moved = coordinates.copy()
        moved[part] = space._encode(new)
        return moved

    def arguments(self, point: Point) -> Point:
        """What the claim is given, where a search holds these records."""
        return {name: self.spaces[name]._argument(record) for name, record in point.items()}

    def sides(self, point: Point) -> Sides | None:
        """In floating point. None means that the claim says nothing there."""
        if (result := self.result(point)) is None:
            return None
        sides = in_floats(*result)
        self.skipped += sides is None
        return sides

    def result(self, point: Point, where: Callable[..., Any] | None = None) -> Any:
        """The two sides as the claim returns them, or None. `where` stands in for its own."""
        where = where or self.where
        self.evaluations += 1
        try:
            point = self.arguments(point)
            if where and not np.all(where(**point, **self.fixed)):
                return None
            result = self.claim(**point, **self.fixed)
        except (ArithmeticError, ValueError, UnsatisfiedAssumption) as error:
            if not _means_undefined(error):
                error.add_note(
                    f"The claim raised this at {point}. If it does not apply there, "
                    "leave such points out with where=."
                )
                raise
            self.error = error
            self.skipped += 1
            return None
        return two_sides(result)

    def score(self, point: Point) -> float:
        sides = self.sides(point)
        return sides.score if sides else UNDEFINED

    def checked(self, point: Point) -> Candidate | None:
        """In ball arithmetic or, failing that, with an allowance for the noise in the floats."""
        members = {
            name: it._nearest_member(np.ravel(point[name])) for name, it in self.spaces.items()
        }
        if any(member is None for member in members.values()):
            return None
        # Balls are slow, and the rounding of a witness comes back to the same points.
        key = np.concatenate([np.ravel(it) for it in members.values()], dtype=float).tobytes()
        if key not in self._checks:
            self._checks[key] = self.check(members)
        return self._checks[key]

    def check(self, members: Point) -> Candidate | None:
        """The same, for records that are known to be of members."""
        try:
            sides = enclose(partial(self.claim, **members, **self.fixed), self.spaces, self.where)
        except Unconfirmed as doubt:
            sides = self._estimate(members, str(doubt))
        return Candidate(members, sides) if sides else None

    def checked_score(self, point: Point) -> float:
        candidate = self.checked(point)
        return candidate.sides.score if candidate else UNDEFINED

    def _estimate(self, point: Point, doubt: str) -> Sides | None:
        """Second differences over tiny steps are rounding error, which is taken off the ratio."""
        if not (sides := self.sides(deepcopy(point))):
            return None
        rng, noise = np.random.default_rng(0), 0.0
        for size in _JITTERS:
            ahead, behind = dict(point), dict(point)
            for name, space in self.spaces.items():
                if space._continuous:
                    step = size * rng.normal(size=space._shape) * point[name]
                    ahead[name], behind[name] = point[name] + step, point[name] - step
            if (first := self.sides(ahead)) and (second := self.sides(behind)):
                noise = max(noise, abs(first.score + second.score - 2 * sides.score))
        if noise > 1e-4:
            return None
        return sides._replace(ratio=sides.ratio * math.exp(-10 * noise), doubt=doubt)


def _means_undefined(error: Exception) -> bool:
    """Any other `ValueError`, such as one of shapes, is a bug that would hide part of a space."""
    if isinstance(error, np.linalg.LinAlgError):
        return "dimension" not in str(error)
    return not isinstance(error, ValueError) or bool(_OUTSIDE_A_DOMAIN.search(str(error)))


def in_floats(lhs: Any, rhs: Any) -> Sides | None:
    if isinstance(lhs, float | int) and isinstance(rhs, float | int):
        return _defined(lhs, rhs)
    left, right = paired(as_floats(lhs, "lhs"), as_floats(rhs, "rhs"))
    usable = (left < np.inf) & (right > -np.inf)
    return worst_entry(left[usable], right[usable]) if usable.any() else None


def _defined(lhs: float, rhs: float) -> Sides | None:
    """An infinite bound holds. An infinite left side has probably overflowed."""
    try:
        return Sides.of(float(lhs), float(rhs)) if lhs < math.inf and rhs > -math.inf else None
    except OverflowError:
        if not (isinstance(lhs, int) and isinstance(rhs, int)):
            return None
        # Integers beyond the range of floats still have a ratio.
        unit = max(abs(lhs), abs(rhs))
        return Sides.of(lhs / unit, rhs / unit)

"""A claim as a function to maximise: evaluated quickly in floats, or checked for rounding error."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from hypothesis.errors import UnsatisfiedAssumption

from kdecore._utils.validation import Array, Mask, as_floats
from kdecore.testing.confirmation import Unconfirmed, enclose
from kdecore.testing.ratios import ROUNDING, UNDEFINED, Sides, paired, two_sides, worst_entry
from kdecore.testing.spaces import EDGE, Space

Point = dict[str, Any]
"""The value of each variable of a claim, as a "raw point" (see `spaces/base.py`)."""

_SCALARS = float, int
_JITTERS = 1e-15, 1e-15, 1e-12, 1e-9
"""The relative sizes of the random steps that measure a claim's rounding error."""
_MOST_NOISE = 1e-4
"""A point is dropped if its score has more rounding error than this."""
_NOISE_SAFETY_FACTOR = 10
"""The measured rounding error is multiplied by this before it is taken off a score."""

# `math` and SciPy use these words in a `ValueError` that only means that a value is undefined.
_DOMAIN_ERROR_PHRASES = (
    r"math domain error",
    r"^expected a.*(input|number|argument|integer)",
    r"\b(infs?|infinity|nans?)\b",
    r"must be a non-negative integer",
    r"not defined for negative",
)
_DOMAIN_ERROR = re.compile("|".join(_DOMAIN_ERROR_PHRASES), re.IGNORECASE)


class Candidate(NamedTuple):
    """A point, with sides that have been checked for rounding error."""

    point: Point
    sides: Sides

    @property
    def rank(self) -> tuple[bool, float]:
        """A key for sorting: a refutation ranks highest, and a confirmed score wins a near tie."""
        penalty = ROUNDING if self.sides.doubt else 0
        return self.sides.refuted, self.sides.score - penalty


class Objective:
    """A claim, with its side condition `where`, over the joined coordinates of its spaces.

    `arguments` holds a space for each variable, and the value of each other argument.
    """

    def __init__(
        self,
        claim: Callable[..., Any],
        arguments: Mapping[str, Any],
        where: Callable[..., Any] | None,
    ) -> None:
        self.claim = claim
        self.where = where
        self.spaces = {name: value for name, value in arguments.items() if isinstance(value, Space)}
        self.fixed = {name: value for name, value in arguments.items() if name not in self.spaces}

        # The names of the variables of each kind.
        self.functions: list[str] = []
        self.reals: list[str] = []
        self.integers: list[str] = []
        for name, space in self.spaces.items():
            if space._charts():  # Only a space of functions has charts.
                self.functions.append(name)
            elif space._continuous:
                self.reals.append(name)
            else:
                self.integers.append(name)

        sizes = {name: space.size for name, space in self.spaces.items()}
        self.size = sum(sizes.values())
        self._slices = consecutive_slices(sizes)
        self.evaluations = 0
        self.skipped = 0
        """How many evaluations had an undefined side."""
        self.last_error: Exception | None = None
        self._checked_points: dict[bytes, Candidate | None] = {}

    @cached_property
    def continuous(self) -> Mask:
        """Which coordinates belong to real variables."""
        is_continuous = np.zeros(self.size, dtype=bool)
        for name in self.reals:
            is_continuous[self._slices[name]] = True
        return is_continuous

    def points(self, rows: Array) -> Iterator[Point]:
        """Convert each row of coordinates to a point."""
        rows = rows.clip(-EDGE, EDGE)
        columns = []
        for name, space in self.spaces.items():
            decoded = space._decode(rows[:, self._slices[name]])
            columns.append(decoded.reshape(len(rows), *space._shape))
        for values in zip(*columns, strict=True):
            yield dict(zip(self.spaces, values, strict=True))

    def point(self, coordinates: Array) -> Point:
        [point] = self.points(coordinates[None])
        return point

    def coordinates(self, point: Point) -> Array:
        """Return a point's coordinates. They are infinite at the ends of an `Interval`."""
        return np.concatenate([space._encode(point[name]) for name, space in self.spaces.items()])

    def moved(self, coordinates: Array, name: str, stride: int) -> Array | None:
        """Add `stride` to an integer variable, within its range. Return None if it cannot move."""
        space = self.spaces[name]
        own_slice = self._slices[name]
        old_value = space._decode(coordinates[own_slice])
        new_value = space._nearest_member(old_value + stride)
        if new_value == old_value.item():
            return None
        moved = coordinates.copy()
        moved[own_slice] = space._encode(new_value)
        return moved

    def arguments(self, point: Point) -> dict[str, Any]:
        """Convert raw points to the arguments that the claim is given."""
        return {name: self.spaces[name]._argument(raw_point) for name, raw_point in point.items()}

    def sides(self, point: Point) -> Sides | None:
        """Evaluate the claim in floats. Return None if it is undefined or does not apply."""
        return self.as_sides(self.result(point))

    def as_sides(self, result: Any) -> Sides | None:
        """Convert a value of `result` to floats, and count it as skipped if a side is undefined."""
        if result is None:
            return None
        sides = in_floats(*result)
        if sides is None:
            self.skipped += 1
        return sides

    def result(self, point: Point, where: Callable[..., Any] | None = None) -> Any:
        """Return (lhs, rhs) as the claim gives them, or None if it is undefined or does not apply.

        If `where` is given, it replaces the claim's side condition.
        """
        if where is None:
            where = self.where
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
            self.last_error = error
            self.skipped += 1
            return None
        return two_sides(result)

    def score(self, point: Point) -> float:
        """Return the number to maximise: `Sides.score` in floats, or else `UNDEFINED`."""
        sides = self.sides(point)
        return sides.score if sides else UNDEFINED

    def checked(self, point: Point) -> Candidate | None:
        """Move a point to the nearest members of its spaces, and `check` it there."""
        members = {}
        for name, space in self.spaces.items():
            members[name] = space._nearest_member(np.ravel(point[name]))
            if members[name] is None:
                return None
        # Checks are slow, and simplifying a witness returns to the same points, so they are cached.
        entries = [np.ravel(member) for member in members.values()]
        key = np.concatenate(entries, dtype=float).tobytes()
        if key not in self._checked_points:
            self._checked_points[key] = self.check(members)
        return self._checked_points[key]

    def check(self, members: Point) -> Candidate | None:
        """Evaluate the claim in ball arithmetic or, if that fails, by `_cautious_sides`."""
        call = partial(self.claim, **members, **self.fixed)
        try:
            sides = enclose(call, self.spaces, self.where)
        except Unconfirmed as doubt:
            sides = self._cautious_sides(members, str(doubt))
        return Candidate(members, sides) if sides else None

    def checked_score(self, point: Point) -> float:
        candidate = self.checked(point)
        return candidate.sides.score if candidate else UNDEFINED

    def _cautious_sides(self, point: Point, doubt: str) -> Sides | None:
        """Evaluate the claim in floats, and lower its ratio by the estimated rounding error."""
        sides = self.sides(deepcopy(point))  # A claim may change its arguments.
        if sides is None:
            return None
        noise = self._rounding_noise(point, sides.score)
        if noise > _MOST_NOISE:
            return None
        discount = math.exp(-_NOISE_SAFETY_FACTOR * noise)
        return sides._replace(ratio=sides.ratio * discount, doubt=doubt)

    def _rounding_noise(self, point: Point, score: float) -> float:
        """Estimate the score's rounding error by its second differences over tiny steps."""
        rng = np.random.default_rng(0)
        noise = 0.0
        for jitter in _JITTERS:
            ahead = dict(point)
            behind = dict(point)
            for name in self.reals:
                step = jitter * rng.normal(size=self.spaces[name]._shape) * point[name]
                ahead[name] = point[name] + step
                behind[name] = point[name] - step
            sides_ahead = self.sides(ahead)
            if sides_ahead is None:
                continue
            sides_behind = self.sides(behind)
            if sides_behind is None:
                continue
            second_difference = sides_ahead.score + sides_behind.score - 2 * score
            noise = max(noise, abs(second_difference))
        return noise


def consecutive_slices(sizes: Mapping[str, int]) -> dict[str, slice]:
    """Return the slice that each name takes when arrays of these sizes are concatenated."""
    slices = {}
    start = 0
    for name, size in sizes.items():
        slices[name] = slice(start, start + size)
        start += size
    return slices


def _means_undefined(error: Exception) -> bool:
    """Return whether an error means that the claim is undefined, rather than that it has a bug.

    Skipping a bug, such as a mismatch of shapes, would hide part of a space from the search.
    """
    if isinstance(error, np.linalg.LinAlgError):
        is_shape_mismatch = "dimension" in str(error)
        return not is_shape_mismatch
    if isinstance(error, ValueError):
        return _DOMAIN_ERROR.search(str(error)) is not None
    return True


def in_floats(lhs: Any, rhs: Any) -> Sides | None:
    """Return the sides' worst entry as floats, or None if no entry is usable.

    A NaN is not usable, and nor is an infinite violation, which is probably an overflow.
    """
    if isinstance(lhs, _SCALARS) and isinstance(rhs, _SCALARS):
        return _scalars_in_floats(lhs, rhs)
    left, right = paired(as_floats(lhs, "lhs"), as_floats(rhs, "rhs"))
    usable = (left < math.inf) & (right > -math.inf)
    if not usable.any():
        return None
    return worst_entry(left[usable], right[usable])


def _scalars_in_floats(lhs: float, rhs: float) -> Sides | None:
    is_usable = lhs < math.inf and rhs > -math.inf
    if not is_usable:
        return None
    try:
        return Sides.of(float(lhs), float(rhs))
    except OverflowError:
        if not (isinstance(lhs, int) and isinstance(rhs, int)):
            return None
        # Integers beyond the range of floats still have a ratio.
        larger = max(abs(lhs), abs(rhs))
        return Sides.of(lhs / larger, rhs / larger)

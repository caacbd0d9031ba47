"""The simplest witness that keeps the ratio: few digits, and sizes near 1."""

import math
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from kdecore._utils.validation import Array
from kdecore.testing.search.objective import Candidate, Objective, Point
from kdecore.testing.search.optimisation import TIE

_DIGITS = 1, 2, 3, 4, 5, 6, 8, 10, 12
_DECADES = 1, 2, 3, 4, 6, 8, 12, 16
_MOST_ENTRIES = 40
"""Beyond these, entries are only rounded together."""


def simplified(objective: Objective, candidate: Candidate, best: Candidate) -> Candidate:
    """A simpler point than `candidate`, whose score and verdict are still those of `best`."""

    def first_kept(points: Iterator[Point], longest: float = math.inf) -> Candidate:
        tried = filter(None, map(objective.checked, points))
        return next((c for c in tried if ties(c, best) and length(c) < longest), candidate)

    names = list(objective.spaces)
    for group in [names, *([name] for name in names if len(names) > 1)]:
        if not all(_is_short(candidate.point[name]) for name in group):
            candidate = first_kept(_rescaled(candidate.point, group))
    candidate = first_kept(_rounded(candidate.point))
    entries = [(name, index) for name in names for index in range(np.size(candidate.point[name]))]
    for name, index in entries[:_MOST_ENTRIES]:
        candidate = first_kept(_rounded_but_one(candidate.point, name, index), length(candidate))
    for name, index in entries[:_MOST_ENTRIES]:
        candidate = first_kept(_with_simpler_entry(candidate.point, name, index), length(candidate))
    return candidate


def ties(candidate: Candidate, best: Candidate) -> bool:
    ours, theirs = candidate.sides, best.sides
    same_verdict = ours.violated == theirs.violated and bool(ours.doubt) <= bool(theirs.doubt)
    return same_verdict and ours.score >= theirs.score - TIE


def length(candidate: Candidate) -> float:
    """How long the point takes to write down."""
    return sum(_length(entry) for value in candidate.point.values() for entry in np.ravel(value))


def _length(entry: float) -> float:
    """The significant digits, and a little for the size. 0 is the shortest, and then 1."""
    number = Decimal(f"{entry:.15g}").normalize()
    return len(number.as_tuple().digits) + abs(math.log10(abs(entry))) / 10 if entry else 0


def _is_short(value: Array) -> bool:
    return max(map(_length, np.ravel(value))) < 2


def _rescaled(point: Point, names: list[str]) -> Iterator[Point]:
    """A homogeneous claim lets the largest entry be 1."""
    entries = np.concatenate([np.ravel(point[name]) for name in names])
    largest = entries[np.abs(entries).argmax()]
    for unit in dict.fromkeys([largest, abs(largest)]):
        yield point | {name: point[name] / unit for name in names}


def _rounded(point: Point) -> Iterator[Point]:
    for digits in _DIGITS:
        yield {name: _to_digits(np.ravel(value), digits) for name, value in point.items()}


def _rounded_but_one(point: Point, name: str, index: int) -> Iterator[Point]:
    """Along a ridge, entries can only be rounded together."""
    coarse = next(_rounded(point))
    coarse[name][index] = np.ravel(point[name])[index]
    yield coarse


def _to_digits(entries: Array, digits: int) -> Array:
    return np.array([float(f"{entry:.{digits}g}") for entry in entries])


def _with_simpler_entry(point: Point, name: str, index: int) -> Iterator[Point]:
    entries = np.ravel(point[name]).astype(float)
    entry = entries[index]
    decades = np.copysign(_DECADES, abs(entry) - 1)
    powers = [math.copysign(float(f"1e{decade:.0f}"), entry) for decade in decades]
    roundings = [_to_digits(entries[[index]], digits)[0] for digits in _DIGITS]
    for simpler in sorted({0.0, 1.0, *powers, *roundings}, key=_length):
        if _length(simpler) < _length(entry):
            yield point | {name: np.where(np.arange(len(entries)) == index, simpler, entries)}

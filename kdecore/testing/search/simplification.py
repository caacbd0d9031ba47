"""Simplifying a witness, to few digits and sizes near 1, while its ratio stays the same."""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal

import numpy as np

from kdecore._utils.validation import Array
from kdecore.testing.search.objective import Candidate, Objective, Point
from kdecore.testing.search.optimisation import TIE

_DIGITS = 1, 2, 3, 4, 5, 6, 8, 10, 12
"""The numbers of significant digits to which an entry may be rounded."""
_DECADES = 1, 2, 3, 4, 6, 8, 12, 16
"""A large entry may be replaced by 10^k, and a small one by 10^-k, for these k."""
_MOST_ENTRIES = 40
"""Only this many entries are simplified one by one. Any others are only rounded all together."""
_DECADES_PER_DIGIT = 10
"""In the length of a number, ten orders of magnitude count as much as one significant digit."""


def simplified(objective: Objective, candidate: Candidate, best: Candidate) -> Candidate:
    """Return a point at least as simple as `candidate`, which still ties with `best`."""

    def first_that_ties(
        proposals: Iterable[Point], default: Candidate, shorter_than: float = math.inf
    ) -> Candidate:
        for point in proposals:
            checked = objective.checked(point)
            if checked and ties(checked, best) and length(checked) < shorter_than:
                return checked
        return default

    # Try to rescale all the variables together, and then each alone.
    names = list(objective.spaces)
    groups = [names]
    if len(names) > 1:
        groups += [[name] for name in names]
    for group in groups:
        if not all(_has_single_digits(candidate.point[name]) for name in group):
            candidate = first_that_ties(_rescaled(candidate.point, group), default=candidate)

    roundings = (_rounded(candidate.point, digits) for digits in _DIGITS)
    candidate = first_that_ties(roundings, default=candidate)

    entries = []
    for name in names:
        entries += [(name, index) for index in range(np.size(candidate.point[name]))]
    for propose in _with_other_entries_rounded, _with_simpler_entry:
        for name, index in entries[:_MOST_ENTRIES]:
            proposals = propose(candidate.point, name, index)
            candidate = first_that_ties(proposals, candidate, shorter_than=length(candidate))
    return candidate


def ties(candidate: Candidate, best: Candidate) -> bool:
    """Return whether a candidate has the best one's score and verdict, and is as well confirmed."""
    ours = candidate.sides
    theirs = best.sides
    if ours.doubt and not theirs.doubt:
        return False
    return ours.violated == theirs.violated and ours.score >= theirs.score - TIE


def length(candidate: Candidate) -> float:
    """Return the total length of a candidate's numbers, which is about their count of digits."""
    total = 0.0
    for value in candidate.point.values():
        for entry in np.ravel(value):
            total += _length(entry)
    return total


def _length(entry: float) -> float:
    """Count a number's significant digits, plus a little for its order of magnitude."""
    if entry == 0:
        return 0
    decimal = Decimal(f"{entry:.15g}").normalize()
    digits = len(decimal.as_tuple().digits)
    decades_from_one = abs(math.log10(abs(entry)))
    return digits + decades_from_one / _DECADES_PER_DIGIT


def _has_single_digits(value: Array) -> bool:
    """Return whether every entry has one significant digit, and is not very far from 1 in size."""
    return max(_length(entry) for entry in np.ravel(value)) < 2


def _rescaled(point: Point, names: list[str]) -> Iterator[Point]:
    """Scale these variables so that their largest entry is ±1, in case the claim is homogeneous."""
    entries = np.concatenate([np.ravel(point[name]) for name in names])
    largest = entries[np.abs(entries).argmax()]
    yield point | {name: point[name] / largest for name in names}
    if largest < 0:
        yield point | {name: point[name] / abs(largest) for name in names}


def _rounded(point: Point, digits: int) -> Point:
    """Round every entry to this many significant digits. Each value becomes a flat array."""
    rounded = {}
    for name, value in point.items():
        rounded[name] = np.array([_to_digits(entry, digits) for entry in np.ravel(value)])
    return rounded


def _to_digits(entry: float, digits: int) -> float:
    return float(f"{entry:.{digits}g}")


def _with_other_entries_rounded(point: Point, name: str, index: int) -> Iterator[Point]:
    """Round all entries but one to a single digit. On a ridge, they cannot be rounded singly."""
    rounded = _rounded(point, digits=1)
    rounded[name][index] = np.ravel(point[name])[index]
    yield rounded


def _with_simpler_entry(point: Point, name: str, index: int) -> Iterator[Point]:
    """Replace one entry by each of several shorter numbers, the shortest first."""
    entries = np.ravel(point[name]).astype(float)
    entry = entries[index]
    exponent_sign = 1 if abs(entry) >= 1 else -1
    exponents = [exponent_sign * k for k in _DECADES]
    powers_of_ten = [math.copysign(float(f"1e{k}"), entry) for k in exponents]
    roundings = [_to_digits(entry, digits) for digits in _DIGITS]
    for replacement in sorted({0.0, 1.0, *powers_of_ten, *roundings}, key=_length):
        if _length(replacement) < _length(entry):
            changed = entries.copy()
            changed[index] = replacement
            yield point | {name: changed}

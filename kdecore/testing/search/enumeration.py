"""Trying every value of a claim's integer variables, when there are few enough values."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from kdecore.testing.search.objective import Candidate, Objective, Point

MOST_ENUMERATED = 20_000
"""The most combinations that are tried, unless the user sets the number of evaluations."""
_CHECKS_PER_GROUP = 12
"""A check in ball arithmetic is slow, so only this many points of each group get one."""


def _ranges(objective: Objective) -> dict[str, range]:
    """Return the values of each integer variable."""
    ranges = {name: space._all_values() for name, space in objective.spaces.items()}
    return {name: values for name, values in ranges.items() if values is not None}


def can_enumerate(objective: Objective, most: int) -> bool:
    """Return whether there are integer variables, with at most this many combinations."""
    counts = [len(values) for values in _ranges(objective).values()]
    return len(counts) > 0 and math.prod(counts) <= most


def enumerated(objective: Objective, start: Point) -> Iterator[Candidate]:
    """Try every combination of the integers, and yield the worst points once they are checked.

    The real variables keep their values in `start`.
    """
    for point in _worth_checking(_evaluated(objective, start)):
        candidate = objective.checked(point)
        if candidate is not None:
            yield candidate


def _evaluated(objective: Objective, start: Point) -> list[Candidate]:
    """Evaluate the claim in floats at each combination, leaving out those where it is undefined."""
    ranges = _ranges(objective)
    evaluated = []
    for values in itertools.product(*ranges.values()):
        point = start | dict(zip(ranges, values, strict=True))
        sides = objective.sides(_with_arrays_copied(point))
        if sides is not None:
            evaluated.append(Candidate(point, sides))
    return evaluated


def _worth_checking(evaluated: list[Candidate]) -> list[Point]:
    """Choose the points to check in ball arithmetic.

    The highest scores may be due to rounding or overflow. So the first violations are chosen too,
    and violations from all along the range, and the highest scores that are not violations.
    """
    highest = sorted(evaluated, key=lambda each: -each.sides.score)
    violations = [each for each in evaluated if each.sides.violated]
    stride = len(violations) // _CHECKS_PER_GROUP + 1
    spread_violations = violations[::stride]
    near_misses = [each for each in highest if not each.sides.violated]

    distinct_points = {}
    for group in highest, violations, spread_violations, near_misses:
        for candidate in group[:_CHECKS_PER_GROUP]:
            distinct_points[id(candidate)] = candidate.point  # The groups overlap.
    return list(distinct_points.values())


def _with_arrays_copied(point: Point) -> Point:
    """Copy a point, because a claim may change its arguments."""
    copied = dict(point)
    for name, value in point.items():
        if isinstance(value, np.ndarray):
            copied[name] = value.copy()
    return copied

"""Trying every value of a claim's integer variables, where those are few."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from kdecore.testing.search.objective import Candidate, Objective, Point
from kdecore.testing.spaces import Integers

MOST_ENUMERATED = 20_000
"""Unless the user sets the number of evaluations."""
_CHECKED = 12
"""Balls are slow, so each way of choosing suspects gives only this many."""


def _ranges(objective: Objective) -> dict[str, range]:
    spaces = objective.spaces.items()
    return {name: range(it.low, it.high + 1) for name, it in spaces if isinstance(it, Integers)}


def can_enumerate(objective: Objective, most: int) -> bool:
    ranges = _ranges(objective)
    return bool(ranges) and math.prod(map(len, ranges.values())) <= most


def enumerated(objective: Objective, others: Point) -> Iterator[Candidate]:
    """The worst points, checked. The continuous variables keep their values in `others`."""
    ranges = _ranges(objective)
    points = [
        others | dict(zip(ranges, values, strict=True))
        for values in itertools.product(*ranges.values())
    ]
    scored = [(point, sides) for point in points if (sides := objective.sides(_copy(point)))]
    highest = sorted(scored, key=lambda pair: -pair[1].score)
    # Rounding or overflow may have made the highest, so violations all along the range count too.
    violated = [pair for pair in scored if pair[1].violated]
    spread = violated[:: len(violated) // _CHECKED + 1]
    nearest = [pair for pair in highest if not pair[1].violated]
    groups = highest, violated, spread, nearest
    suspects = {id(point): point for group in groups for point, _ in group[:_CHECKED]}
    return filter(None, map(objective.checked, suspects.values()))


def _copy(point: Point) -> Point:
    """A claim may change its argument."""
    return {name: it.copy() if isinstance(it, np.ndarray) else it for name, it in point.items()}

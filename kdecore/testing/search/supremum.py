"""A guess at whether the largest ratio is attained, is a limit, or is infinite."""

import math

import numpy as np

from kdecore._utils.validation import Array
from kdecore.testing.ratios import Sides
from kdecore.testing.search.objective import Candidate, Objective
from kdecore.testing.search.optimisation import TIE
from kdecore.testing.spaces import EDGE

_FAR = 4.0, 9.0
"""A coordinate beyond one of these may be on its way to the edge of its space."""
_NOWHERE = Sides(math.nan, math.nan, math.nan)


def kind_of_supremum(objective: Objective, candidate: Candidate) -> str:
    """One of "attained", "limit" and "unbounded"."""
    ratio, here = candidate.sides.ratio, objective.coordinates(candidate.point)
    if not 0 < ratio < 1e12:
        return "unbounded" if ratio > 0 else "attained"

    def at(coordinates: Array) -> Sides:
        found = objective.checked(objective.point(coordinates))
        return found.sides if found else _NOWHERE

    movable = objective.continuous & np.isfinite(here)
    steps = 0.3 * movable * np.random.default_rng(0).normal(size=(6, objective.size))
    around = [sides for step in steps if (sides := at(here + step)) is not _NOWHERE]
    if around and ratio > 1e4 * max(1, *(sides.ratio for sides in around)):
        return "unbounded"  # A pole.

    for threshold in _FAR:
        far = np.where(movable & (np.abs(here) > threshold), here, 0)
        if not far.any():
            break
        half, quarter = at(here - far / 2).ratio, at(here - 3 * far / 4).ratio
        at_edge = np.abs(far).max() > EDGE / 1.5
        if at_edge and ratio - half >= 0.9 * (half - quarter) > TIE:
            return "unbounded"
        outward = at(here + far).ratio, at(here + 2 * np.sign(far)).ratio
        if half < ratio and (at_edge or not all(further <= ratio for further in outward)):
            return "limit"

    nearby = np.median([abs(sides.rhs) for sides in around] or 0)
    return "limit" if 100 * abs(candidate.sides.rhs) < nearby else "attained"  # 0/0, or not.

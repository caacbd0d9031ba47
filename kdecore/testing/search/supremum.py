"""A guess at whether the largest ratio over numbers is attained, is a limit, or is infinite."""

import math

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.testing.ratios import Sides
from kdecore.testing.search.objective import Candidate, Objective
from kdecore.testing.search.optimisation import TIE
from kdecore.testing.spaces import EDGE

UNBOUNDED_RATIO = 1e12
"""A ratio this large is taken to be unbounded."""
_NEIGHBOURS = 6
_NEIGHBOURHOOD_RADIUS = 0.3
"""The witness is compared with a few random neighbours, at about this distance in coordinates."""
_POLE_FACTOR = 1e4
"""The witness is at a pole if its ratio exceeds all its neighbours' by this factor."""
_VANISHING_FACTOR = 100
"""The witness is near a limit of the form 0/0 if its bound is this much below its neighbours'."""
_FAR_THRESHOLDS = 4.0, 9.0
"""A coordinate beyond one of these sizes may be tending to infinity."""
_NEAR_THE_EDGE = EDGE / 1.5
"""A coordinate beyond this is near the largest size that a search allows."""
_STEADY_GROWTH = 0.9
"""A ratio is unbounded if doubling the far coordinates gains this share of the previous gain."""
_OUTWARD_STEP = 2
"""To tell a peak from a limit, the ratio is also found this much further out in coordinates."""


def kind_of_supremum(objective: Objective, witness: Candidate) -> str:
    """Return "attained", "limit" or "unbounded"."""
    ratio = witness.sides.ratio
    if not ratio > 0:  # The ratio is 0 or NaN.
        return "attained"
    if ratio >= UNBOUNDED_RATIO:
        return "unbounded"
    here = objective.coordinates(witness.point)
    movable = objective.continuous & np.isfinite(here)

    neighbours = _sides_nearby(objective, here, movable)
    if neighbours:
        highest_nearby = max(1, *(sides.ratio for sides in neighbours))
        if ratio > _POLE_FACTOR * highest_nearby:
            return "unbounded"

    for threshold in _FAR_THRESHOLDS:
        is_far = movable & (np.abs(here) > threshold)
        if not is_far.any():
            break
        kind = _kind_toward_infinity(objective, here, ratio, far=np.where(is_far, here, 0))
        if kind is not None:
            return kind

    if neighbours:
        typical_bound = np.median([abs(sides.rhs) for sides in neighbours])
        if _VANISHING_FACTOR * abs(witness.sides.rhs) < typical_bound:
            return "limit"
    return "attained"


def _sides_nearby(objective: Objective, here: Array, movable: Mask) -> list[Sides]:
    """Return the checked sides at a few random points near `here`, where they are defined."""
    noise = np.random.default_rng(0).normal(size=(_NEIGHBOURS, objective.size))
    steps = _NEIGHBOURHOOD_RADIUS * movable * noise
    neighbours = [objective.checked(objective.point(here + step)) for step in steps]
    return [neighbour.sides for neighbour in neighbours if neighbour is not None]


def _kind_toward_infinity(
    objective: Objective, here: Array, ratio: float, far: Array
) -> str | None:
    """Judge how the ratio changes as the far coordinates grow. Return None if it does not rise.

    `far` holds the large coordinates of `here`, and zeros in place of the others.
    """

    def ratio_at(coordinates: Array) -> float:
        candidate = objective.checked(objective.point(coordinates))
        return candidate.sides.ratio if candidate else math.nan

    at_half = ratio_at(here - far / 2)
    at_quarter = ratio_at(here - 3 * far / 4)
    last_gain = ratio - at_half
    previous_gain = at_half - at_quarter
    is_near_the_edge = np.abs(far).max() > _NEAR_THE_EDGE
    is_growing_steadily = last_gain >= _STEADY_GROWTH * previous_gain > TIE
    if is_near_the_edge and is_growing_steadily:
        return "unbounded"

    at_double = ratio_at(here + far)
    a_little_further = ratio_at(here + _OUTWARD_STEP * np.sign(far))
    peaks_here = at_double <= ratio and a_little_further <= ratio
    if at_half < ratio and (is_near_the_edge or not peaks_here):
        return "limit"
    return None

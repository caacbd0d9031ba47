"""The search for the smallest coreset whose measured error meets a tolerance."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.certificate import RESOLUTION
from kdecore.density.estimator import KDE

_FIRST_SIZE = 16
_SIZE_RESOLUTION = 1.02
"""Bisection ends once a size that meets the tolerance is within this factor of one that fails."""
_ROUNDS = 8
_AIM = 0.92
"""A corrected target aims at this share of the tolerance, so that it is likely to meet it."""
_CLOSE_ENOUGH = 0.8
"""An error above this share of the tolerance leaves too little to gain from another round."""
_MOST_LOOSENING = 4
"""One round multiplies the target by at most this."""
_FIRST_AIM = 0.99
"""The first target is this share of the tolerance."""
_LEAST_GROWTH = 1.5
_MOST_GROWTH = 4
"""Until a size meets the tolerance, each size is from 1.5 to 4 times the one before."""


class Attempt(NamedTuple):
    """A method's rows, their estimate, and its measured error."""

    core: Coreset
    kde: KDE
    error: float


def search_targets(
    by_error: Callable[[float], Attempt], tol: float, retry_when_met: bool
) -> Attempt | None:
    """Correct the method's own L2 target until the measured error is just within `tol`.

    With `retry_when_met`, an error far below `tol` leads to a looser target. The result is None if
    no attempt met `tol`.
    """
    best = None
    target = _FIRST_AIM * tol
    previous_error = math.inf
    for _ in range(_ROUNDS):
        attempt = by_error(target)
        if attempt.error <= tol:
            if best is None or attempt.core.size < best.core.size:
                best = attempt
            has_little_to_gain = best.core.size == 1 or attempt.error > _CLOSE_ENOUGH * tol
            if has_little_to_gain or not retry_when_met:
                break
        elif best is not None and attempt.core.size >= 0.95 * best.core.size:
            break  # A tighter target could save at most 5% of the rows.
        elif attempt.error >= previous_error:
            target /= 2  # The last correction did not help, so this one is stronger.
        previous_error = attempt.error
        correction = _AIM * tol / max(attempt.error, 1e-300)  # The error may be zero.
        target *= min(correction, _MOST_LOOSENING)
        if target <= RESOLUTION:  # The method has reached the limit of its arithmetic.
            break
    return best


def search_sizes(by_size: Callable[[int], Attempt], tol: float, n: int) -> Attempt | None:
    """Grow the size until `tol` is met, then bisect. The result is None if it takes all n rows."""
    best = None
    failing_size = 0
    meeting_size = n
    size = min(_FIRST_SIZE, n - 1)
    while meeting_size > max(failing_size + 1, _SIZE_RESOLUTION * failing_size):
        attempt = by_size(size)
        if attempt.error <= tol:
            best = attempt
            meeting_size = attempt.core.size
        else:
            failing_size = size
        size = (failing_size + meeting_size) // 2
        if best is None:
            # Few errors fall faster than 1 / size², so this growth seldom overshoots far.
            growth = np.clip(math.sqrt(attempt.error / tol), _LEAST_GROWTH, _MOST_GROWTH)
            size = min(size, math.ceil(failing_size * growth))
    return best

"""The search for the smallest coreset whose measured error meets a tolerance."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kdecore.coreset import Coreset
from kdecore.density.certificate import RESOLUTION
from kdecore.density.estimator import KDE

_SIZE_RESOLUTION = 1.02
_ROUNDS = 8


class Attempt(NamedTuple):
    core: Coreset
    kde: KDE
    error: float


def search_targets(
    by_error: Callable[[float], Attempt], tol: float, retry_when_met: bool
) -> Attempt | None:
    """Correct the method's own L2 target until the measured error is just within `tol`."""
    best, target, stalled_at = None, 0.99 * tol, math.inf
    for _ in range(_ROUNDS):
        attempt = by_error(target)
        if attempt.error <= tol:
            best = attempt if best is None or attempt.core.size < best.core.size else best
            if not retry_when_met or best.core.size == 1 or attempt.error > 0.8 * tol:
                break
        elif best is not None and attempt.core.size >= 0.95 * best.core.size:
            break
        elif attempt.error >= stalled_at:
            target /= 2
        stalled_at = attempt.error
        target *= min(0.92 * tol / max(attempt.error, 1e-300), 4)
        if target <= RESOLUTION:  # The method has reached the limit of its arithmetic.
            break
    return best


def search_sizes(by_size: Callable[[int], Attempt], tol: float, n: int) -> Attempt | None:
    """Grow the size until `tol` is met, then bisect."""
    best, fails, meets, size = None, 0, n, min(16, n - 1)
    while meets > max(fails + 1, _SIZE_RESOLUTION * fails):
        attempt = by_size(size)
        if attempt.error <= tol:
            best, meets = attempt, attempt.core.size
        else:
            fails = size
        size = (fails + meets) // 2
        if best is None:
            # Few methods gain more than the square of the size, so this seldom overshoots far.
            size = min(size, math.ceil(fails * np.clip(math.sqrt(attempt.error / tol), 1.5, 4)))
    return best

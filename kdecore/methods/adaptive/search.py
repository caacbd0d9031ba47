"""The search for the fewest points that meet an error."""

import math

import numpy as np

from kdecore.methods.adaptive import growth
from kdecore.methods.adaptive.fit import Fit
from kdecore.methods.adaptive.recipes import Exchanging

_SPAN = 3.0
_CLOSE_ENOUGH = 0.005
"""A search ends when it expects to save less than this share of the points."""


def smallest(recipe: Exchanging, error: float, rng: np.random.Generator) -> Fit:
    """Grow until `error` is met, and then try the recipe at smaller sizes.

    The logarithm of the error is nearly linear in the size, so Newton's method picks the sizes.
    """
    rows = len(recipe.pool.objective.points)
    coarse = growth.grown(growth.first_point(recipe.pool), rows, _SPAN * error, rng)
    best = growth.grown(coarse, rows, error, rng)
    if best.error > error:
        return best
    folds = math.log(coarse.error / best.error) if best.error > 0 else math.inf
    per_fold = (best.size - coarse.size) / folds if folds > 0 else best.size / 8
    best = trial = trimmed(best, error, rng)
    wish, too_few = best.size - per_fold * math.log(recipe.gain), 0
    for _ in range(int(np.clip(8192 // best.size, 1, 8))):
        size = min(max(round(wish), best.size // 2, too_few + 1), best.size - 1)
        if size <= too_few:
            break
        trial = recipe.improved(trial, size)
        too_few = size if trial.error > error else too_few
        mended = trimmed(growth.grown(trial, best.size, error, rng, pace=1 / 32), error, rng)
        if mended.error <= error and mended.size < best.size:
            best = mended
        wish = size + per_fold * math.log(max(trial.error / error, 1e-3))
        if wish > (1 - _CLOSE_ENOUGH) * best.size and best.size * _CLOSE_ENOUGH > 1:
            break
    return best


def trimmed(fit: Fit, error: float, rng: np.random.Generator) -> Fit:
    """Drop points for as long as `error` is still met."""
    most = fit.size // 2
    while fit.error < error and (most := min(most, fit.size - 1)) > 0:
        slack = (error**2 - fit.error**2) * fit.pool.energy
        affordable = np.searchsorted(np.cumsum(np.sort(growth.costs(fit, rng))), 0.8 * slack)
        count = min(max(int(affordable), 1), most)
        if count < _CLOSE_ENOUGH / 4 * fit.size:
            break
        smaller = growth.pruned(fit, fit.size - count, rng)
        if smaller.error <= error:
            fit = smaller
        else:
            most = count // 2
    return fit

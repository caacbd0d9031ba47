"""The search for the fewest points that meet an error."""

import math
from collections.abc import Callable

import numpy as np

from kdecore.methods.adaptive import growth
from kdecore.methods.adaptive.fit import Fit
from kdecore.methods.adaptive.recipes import Exchanging

_SMALL = 256
_POINT_TRIALS = 4096
"""The search tries this many sizes divided by the size, but from 1 to 6."""
_CLOSE_ENOUGH = 0.01
"""The search ends when it expects to save less than this share of the points."""


def smallest(recipe: Exchanging, error: float, check_size: Callable[[float], None]) -> Fit:
    """Few points that meet `error`, or else the closest that was found.

    `check_size` is shown forecasts of the size during growth, and may refuse them.
    """
    rng = recipe.rng
    coarse = _reaching(growth.first_point(recipe.pool), 3 * error, check_size, rng)
    fit = coarse if coarse.error > 3 * error else _reaching(coarse, error, check_size, rng)
    if fit.error > error:
        return fit
    if fit.size == len(fit.objective.points):
        return trimmed(fit, error, rng)
    # Before trimming: beside an untrimmed fit, a trimmed one makes every point look decisive.
    per_fold = _points_per_fold(coarse, fit)
    fit = trimmed(fit, error, rng, least_share=4 * _CLOSE_ENOUGH)
    return trimmed(_shrunk(recipe, fit, error, per_fold), error, rng)


def _reaching(
    fit: Fit, error: float, check_size: Callable[[float], None], rng: np.random.Generator
) -> Fit:
    """Double the size until `error` is met, or no row helps any more."""
    n, coarse = len(fit.objective.points), fit
    while fit.error > error:
        size = max(2 * fit.size, _SMALL)
        finer = growth.grown(fit, size, error, rng)
        stalled = finer.size < size and finer.error > 0.99 * fit.error
        coarse, fit = fit if fit.error > 1.2 * finer.error else coarse, finer
        if fit.error <= error or stalled:
            break
        forecast = fit.size + _points_per_fold(coarse, fit) * math.log(fit.error / error)
        check_size(forecast)
        if size > _SMALL and forecast > n and 8 * fit.size > n:
            return growth.every_point(fit.pool)  # Nearly every row is needed: come from above.
    return fit


def _points_per_fold(coarse: Fit, fine: Fit) -> float:
    """How many more points divide the error by e; a guess if the two fits cannot tell."""
    if fine.size > coarse.size and coarse.error > fine.error > 0:
        return (fine.size - coarse.size) / math.log(coarse.error / fine.error)
    return fine.size / 6


def _shrunk(recipe: Exchanging, best: Fit, error: float, per_fold: float) -> Fit:
    """Try the recipe at smaller sizes, and grow or trim each result until it just meets `error`.

    The logarithm of the error is nearly linear in the size, so Newton's method picks the sizes.
    """
    trial, rng, too_few = best, recipe.rng, 0
    wish = best.size - per_fold * math.log(recipe.gain)
    for _ in range(int(np.clip(_POINT_TRIALS // best.size, 1, 6))):
        size = min(max(round(wish), best.size // 2, too_few + 1), best.size - 1)
        if size <= too_few:
            break
        trial = recipe.improved(trial, size)
        too_few = size if trial.error > error else too_few
        mended = trimmed(growth.grown(trial, best.size, error, rng, pace=1 / 32), error, rng)
        if mended.error <= error and mended.size < best.size:
            best = mended
        wish = size + per_fold * math.log(max(trial.error / error, 1e-3))
        if trial.error > error:  # A slope that is too shallow must not end the search early.
            wish = min(wish, (size + best.size) / 2)
        if best.size - wish < _CLOSE_ENOUGH * best.size and _CLOSE_ENOUGH * best.size > 1:
            break
    return best


def trimmed(
    fit: Fit, error: float, rng: np.random.Generator, least_share: float = _CLOSE_ENOUGH / 4
) -> Fit:
    """Drop points for as long as `error` is still met, and `least_share` of them can go at once."""
    most = fit.size // 2
    while fit.error < error and (most := min(most, fit.size - 1)) > 0:
        slack = (error**2 - fit.error**2) * fit.pool.energy
        costs = growth.costs(fit, rng)
        affordable = np.searchsorted(np.cumsum(np.sort(costs)), 0.7 * slack)
        count = min(max(int(affordable), 1), most)
        if count < least_share * fit.size:
            break
        smaller = growth.without_cheapest(fit, costs, count, rng)
        if smaller.error <= error:
            fit = smaller
        else:
            most = count // 2
    return fit

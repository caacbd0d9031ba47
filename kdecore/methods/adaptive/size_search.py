"""The search for the fewest points that meet an error."""

import math
from collections.abc import Callable

import numpy as np

from kdecore.methods.adaptive import exchange
from kdecore.methods.adaptive.active_set import ActiveSet
from kdecore.methods.adaptive.solver import Solver

_SMALL = 256
_POINT_TRIALS = 4096
"""The search tries this many sizes divided by the size, but from 1 to 6."""
_CLOSE_ENOUGH = 0.01
"""The search ends when it expects to save less than this share of the points."""


def smallest(solver: Solver, error: float, check_size: Callable[[float], None]) -> ActiveSet:
    """Few points that meet `error`, or else the closest that was found.

    `check_size` is shown forecasts of the size during exchange, and may refuse them.
    """
    coarse = _reaching(solver.start, 3 * error, check_size)
    fit = coarse if coarse.error > 3 * error else _reaching(coarse, error, check_size)
    if fit.error > error:
        return fit
    n = len(fit.problem.points)
    # Where kernels hardly overlap, the solver saves 5% of the points in six times as long.
    if fit.size == n or fit.size > max(_POINT_TRIALS, n / 3):
        return trimmed(fit, error)
    # Before trimming: beside an untrimmed fit, a trimmed one makes every point look decisive.
    slope = _size_slope(coarse, fit)
    fit = trimmed(fit, error, least_share=4 * _CLOSE_ENOUGH)
    return trimmed(_shrunk(solver, fit, error, slope), error)


def _reaching(fit: ActiveSet, error: float, check_size: Callable[[float], None]) -> ActiveSet:
    """Double the size until `error` is met, or no row helps any more."""
    n, coarse = len(fit.problem.points), fit
    while fit.error > error:
        size = max(2 * fit.size, _SMALL)
        finer = exchange.grown(fit, size, error)
        stalled = finer.size < size and finer.error > 0.99 * fit.error
        coarse, fit = fit if fit.error > 1.2 * finer.error else coarse, finer
        if fit.error <= error or stalled:
            break
        forecast = fit.size + _size_slope(coarse, fit) * math.log(fit.error / error)
        check_size(forecast)
        if size > _SMALL and forecast > n and 8 * fit.size > n:
            candidates = fit.candidates
            while candidates.enlarge():  # Nearly every row is needed: come from above.
                pass
            empty = ActiveSet.empty(candidates, fit.rng)
            return empty.joined(np.arange(len(candidates)), candidates.masses)
    return fit


def _size_slope(coarse: ActiveSet, fine: ActiveSet) -> float:
    """How many more points divide the error by e; a guess if the two fits cannot tell."""
    if fine.size > coarse.size and coarse.error > fine.error > 0:
        return (fine.size - coarse.size) / math.log(coarse.error / fine.error)
    return fine.size / 6


def _shrunk(solver: Solver, best: ActiveSet, error: float, slope: float) -> ActiveSet:
    """Try the solver at smaller sizes, and grow or trim each result until it just meets `error`.

    The logarithm of the error is nearly linear in the size, so Newton's method picks the sizes.
    """
    trial, too_few = best, 0
    guess = best.size - slope * math.log(solver.gain)
    for _ in range(int(np.clip(_POINT_TRIALS // best.size, 1, 6))):
        size = min(max(round(guess), best.size // 2, too_few + 1), best.size - 1)
        if size <= too_few:
            break
        trial = solver.improved(trial, size)
        too_few = size if trial.error > error else too_few
        adjusted = trimmed(exchange.grown(trial, best.size, error, pace=1 / 32), error)
        if adjusted.error <= error and adjusted.size < best.size:
            best = adjusted
        guess = size + slope * math.log(max(trial.error / error, 1e-3))
        if trial.error > error:  # A slope that is too shallow must not end the search early.
            guess = min(guess, (size + best.size) / 2)
        if best.size - guess < _CLOSE_ENOUGH * best.size and _CLOSE_ENOUGH * best.size > 1:
            break
    return best


def trimmed(fit: ActiveSet, error: float, least_share: float = _CLOSE_ENOUGH / 4) -> ActiveSet:
    """Drop points for as long as `error` is still met, and `least_share` of them can go at once."""
    most = fit.size // 2
    while fit.error < error and (most := min(most, fit.size - 1)) > 0:
        slack = (error**2 - fit.error**2) * fit.candidates.squared_norm
        costs = exchange.costs(fit)
        affordable = np.searchsorted(np.cumsum(np.sort(costs)), 0.7 * slack)
        count = min(max(int(affordable), 1), most)
        if count < least_share * fit.size:
            break
        smaller = exchange.without_cheapest(fit, costs, count)
        if smaller.error <= error:
            fit = smaller
        else:
            most = count // 2
    return fit

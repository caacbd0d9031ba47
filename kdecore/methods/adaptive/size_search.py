"""The search for the fewest points that meet an error."""

import math
from collections.abc import Callable

import numpy as np

from kdecore.methods.adaptive import exchange
from kdecore.methods.adaptive.active_set import ActiveSet
from kdecore.methods.adaptive.solver import Solver

_FIRST_SIZE = 256
"""The first round of growth may reach this size."""
_TRIALS_TIMES_SIZE = 4096
"""The search makes _TRIALS_TIMES_SIZE / size trials, but at least 1 and at most `_MOST_TRIALS`."""
_MOST_TRIALS = 6
_LARGE_SIZE = 4096
_CLOSE_ENOUGH = 0.01
"""The search ends when it expects to save less than this share of the points."""
_SPENT_SLACK = 0.7
"""The share of the spare squared error that one trim spends. Removal costs only roughly add up."""
_COARSE_ERROR_RATIO = 3
"""The coarse fit may have this many times the error that is wanted."""
_STALLED_ERROR_RATIO = 0.99
"""Growth has stalled if it stops short of its size and leaves over this share of the error."""
_CLEAR_ERROR_RATIO = 1.2
"""Two fits whose errors differ by this factor are far enough apart to give a slope."""


def smallest(solver: Solver, error: float, check_size: Callable[[float], None]) -> ActiveSet:
    """Few points that meet `error`, or else the closest fit that was found.

    `check_size` is called with forecasts of the size during growth, and may refuse them.
    """
    # A coarser fit comes first, to show how the error falls with the size.
    coarse_error = _COARSE_ERROR_RATIO * error
    coarse = _grown_to_error(solver.start, coarse_error, check_size)
    if coarse.error > coarse_error:
        return coarse
    fit = _grown_to_error(coarse, error, check_size)
    if fit.error > error:
        return fit
    n = len(fit.problem.points)
    # Where kernels hardly overlap, the solver takes six times as long to save 5% of the points.
    if fit.size == n or fit.size > max(_LARGE_SIZE, n / 3):
        return trimmed(fit, error)
    # The slope is taken before trimming, since the coarse fit is not trimmed either.
    slope = _size_slope(coarse, fit)
    fit = trimmed(fit, error, least_share=4 * _CLOSE_ENOUGH)
    return trimmed(_shrunk(solver, fit, error, slope), error)


def _grown_to_error(fit: ActiveSet, error: float, check_size: Callable[[float], None]) -> ActiveSet:
    """Double the size until `error` is met, or no row helps any more."""
    n = len(fit.problem.points)
    coarse = fit  # The latest fit with a clearly larger error than the next one.
    while fit.error > error:
        size = max(2 * fit.size, _FIRST_SIZE)
        finer = exchange.grown(fit, size, error)
        stalled = finer.size < size and finer.error > _STALLED_ERROR_RATIO * fit.error
        if fit.error > _CLEAR_ERROR_RATIO * finer.error:
            coarse = fit
        fit = finer
        if fit.error <= error or stalled:
            break
        forecast = fit.size + _size_slope(coarse, fit) * math.log(fit.error / error)
        check_size(forecast)
        needs_nearly_every_row = size > _FIRST_SIZE and forecast > n and fit.size > n / 8
        if needs_nearly_every_row:  # Trimming all the rows is then quicker than growing.
            return _every_row(fit)
    return fit


def _every_row(fit: ActiveSet) -> ActiveSet:
    """The active set of all the distinct rows, with their own weights."""
    candidates = fit.candidates
    while candidates.enlarge():  # Each call adds rows, until none are left.
        pass
    empty = ActiveSet.empty(candidates, fit.rng)
    return empty.joined(np.arange(len(candidates)), candidates.masses)


def _size_slope(coarse: ActiveSet, fine: ActiveSet) -> float:
    """The number of points that must be added to divide the error by the number e."""
    if fine.size > coarse.size and coarse.error > fine.error > 0:
        return (fine.size - coarse.size) / math.log(coarse.error / fine.error)
    return fine.size / 6  # A typical value, since these two fits cannot tell.


def _shrunk(solver: Solver, best: ActiveSet, error: float, slope: float) -> ActiveSet:
    """Try the solver at smaller sizes, and grow or trim each result until it just meets `error`.

    The logarithm of the error is nearly linear in the size, so Newton's method picks the sizes.
    """
    trial = best
    failing_size = 0
    guess = best.size - slope * math.log(solver.gain)
    trial_count = int(np.clip(_TRIALS_TIMES_SIZE // best.size, 1, _MOST_TRIALS))
    for _ in range(trial_count):
        size = max(round(guess), best.size // 2, failing_size + 1)
        size = min(size, best.size - 1)
        if size <= failing_size:
            break
        trial = solver.improved(trial, size)
        failed = trial.error > error
        if failed:
            failing_size = size

        regrown = exchange.grown(trial, best.size, error, pace=1 / 32)
        adjusted = trimmed(regrown, error)
        if adjusted.error <= error and adjusted.size < best.size:
            best = adjusted

        error_ratio = max(trial.error / error, 1e-3)
        guess = size + slope * math.log(error_ratio)
        if failed:  # A slope that is too large must not end the search early.
            guess = min(guess, (size + best.size) / 2)
        negligible_saving = _CLOSE_ENOUGH * best.size
        if negligible_saving > 1 and best.size - guess < negligible_saving:
            break
    return best


def trimmed(fit: ActiveSet, error: float, least_share: float = _CLOSE_ENOUGH / 4) -> ActiveSet:
    """Drop batches of points while `error` is still met.

    It stops once a batch would be less than `least_share` of the points.
    """
    most_dropped = fit.size // 2
    while fit.error < error:
        most_dropped = min(most_dropped, fit.size - 1)
        if most_dropped <= 0:
            break
        slack = (error**2 - fit.error**2) * fit.candidates.squared_norm
        costs = exchange.costs(fit)
        cumulative_costs = np.cumsum(np.sort(costs))
        affordable = int(np.searchsorted(cumulative_costs, _SPENT_SLACK * slack))
        count = min(max(affordable, 1), most_dropped)
        if count < least_share * fit.size:
            break
        smaller = exchange.without_cheapest(fit, costs, count)
        if smaller.error <= error:
            fit = smaller
        else:
            most_dropped = count // 2
    return fit

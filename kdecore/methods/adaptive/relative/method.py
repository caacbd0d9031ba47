"""Growing and pruning a coreset by least squares, and then evening out its largest errors.

The residuals are the relative errors at fixed places, the probes. A probe's emphasis is its weight
in the sum of squares, and a candidate's gain is the fall in that sum if it is added.

A sweep refits blocks of 64 neighbouring points, with a fresh sample of the rows around them as
candidates. A candidate is added only if its gain is above a threshold, the price, which falls from
sweep to sweep. With `effort="fast"` each size gets one sweep of swaps, in place of three or more.
"""

import math

import numpy as np

from kdecore._utils.cells import totals
from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import Array
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.adaptive.relative.problem import RelativeProblem
from kdecore.methods.adaptive.relative.regression import Moves
from kdecore.methods.adaptive.relative.sweep import Fit, swept
from kdecore.methods.adaptive.spacing import spaced_best, spaced_cheapest

_USUAL_LOOSENESS = {1: 1.03, 2: 1.16, 3: 1.65}
"""By dimension, the factor by which the measured error tends to exceed the largest at a probe."""
_IMPROVEMENT = 8.0
"""About the factor by which swaps and minimax weights divide the error that growth leaves."""
_UNCOVERED_ERROR = 0.5
"""An error this large means that some place has no point, and no weights can help there."""
_FIRST_POINTS_APART = 4.0
"""The least distance between the points of the first fit, in bandwidths."""
_PATIENCE = 3
"""Growth ends after this many sweeps in a row without progress."""
_STALLED_SQUARES_RATIO = 0.97
"""A sweep makes progress if it leaves less than this share of the sum of squares."""
_NEGLIGIBLE_SQUARES = 1e-20
"""A smaller sum of squares is only rounding."""
_OVERSHOOT = 1.15
"""Growth may exceed the size by this factor, before it is pruned back."""
_TRIALS_TIMES_SIZE = 4096
"""The search makes _TRIALS_TIMES_SIZE / size trials, but at least 2 and at most 6."""
_SWEEPS_TIMES_SIZE = 10_000
"""A given size gets _SWEEPS_TIMES_SIZE / size sweeps, but at least 3 and at most 10."""
_MINIMAX_SWEEPS = 6
_CLOSE_ENOUGH = 0.93
"""The search ends at an error between this share of its target and the target."""


class RelativeLeastSquares:
    """The adaptive method for the relative norm.

    An object serves one call of `compress`: each `select_for_error` resumes the same search.
    """

    def __init__(self, floor: float, thorough: bool) -> None:
        self._floor = floor
        self._thorough = thorough
        self._search: _Search | None = None

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        problem = RelativeProblem(kde, self._floor, size, rng)
        search = _Search(problem, size, self._thorough, rng)
        sweeps = int(np.clip(_SWEEPS_TIMES_SIZE // size, 3, 10))
        return search.coreset(search.of_size(size, sweeps))

    def select_for_error(self, kde: KDE, error: float, rng: np.random.Generator) -> Coreset:
        if self._search is None:
            problem = RelativeProblem(kde, self._floor, size=1, rng=rng)
            self._search = _Search(problem, problem.largest_size, self._thorough, rng)
        error_at_probes = error / _USUAL_LOOSENESS.get(kde.dim, 1)
        return self._search.coreset(self._search.within(error_at_probes))


class _Search:
    """A least-squares fit that is resized again and again, and the minimax fit of each size."""

    def __init__(
        self, problem: RelativeProblem, largest_size: int, thorough: bool, rng: np.random.Generator
    ) -> None:
        self._problem = problem
        self._thorough = thorough
        self._rng = rng
        first_size = max(largest_size // 4, 1)
        self._fit = swept(problem, _first_fit(problem, first_size), rng)
        self._price = float(np.median(self._fit.costs)) / 4
        self._tried: list[Fit] = []

    def within(self, error: float) -> Fit:
        """The smallest fit that was found to meet this error, or else the closest."""
        largest_size = self._problem.largest_size
        if not self._tried:
            # Growth may stop at a larger error, since later steps will lower it. But it must get
            # at least halfway from 1 to `error`.
            halfway = (1 + error) / 2
            self._grow(largest_size, min(_IMPROVEMENT * error, halfway))
            self._tried.append(self.of_size(self._fit.size))
        trial_count = int(np.clip(_TRIALS_TIMES_SIZE // self._fit.size, 2, 6))
        for _ in range(trial_count):
            last_error = self._tried[-1].error
            if _CLOSE_ENOUGH * error < last_error <= error or self._is_stuck():
                break
            size = min(self._next_size(error), largest_size)
            if any(fit.size == size for fit in self._tried):
                break
            self._tried.append(self.of_size(size))
        # The fits that meet the error tie in the first key, so the smallest of them wins.
        return min(self._tried, key=lambda fit: (max(fit.error, error), fit.size))

    def of_size(self, size: int, sweeps: int = 3) -> Fit:
        """Grow or prune to this size, swap points for so many sweeps, and find minimax weights."""
        self._grow(size, error=0.0)
        self._prune(size)
        emphasis = np.ones(len(self._fit.residuals))
        for _ in range(sweeps if self._thorough else 1):
            price = min(self._price, self._fit.gain) / 2
            self._fit = swept(self._problem, self._fit, self._rng, Moves(price, size), emphasis)
            if self._fit.error < _UNCOVERED_ERROR:
                emphasis = _lawson_step(emphasis, self._fit, power=0.7, least=0.15)
            else:
                # A residual is at most 1 even where g is zero, so it understates such gaps. The
                # emphasis therefore follows f / g, within limits.
                shortfalls = self._problem.shortfalls(self._fit.residuals)
                emphasis = np.clip(shortfalls, 0.1, 30) ** 0.7
        return self._minimax(emphasis)

    def coreset(self, fit: Fit) -> Coreset:
        return Coreset(self._problem.rows[fit.chosen], fit.weights)

    def _next_size(self, error: float) -> int:
        """The size to try next: an extrapolation, or else the middle of the sizes still open."""
        last = self._tried[-1]
        # Adding 20% more points divides the error by about 2.7. Another 1% is added to be safe,
        # and one step changes the size by no more than -30% or +50%.
        log_excess = math.log(max(last.error / error, 0.1))
        growth = float(np.clip(log_excess / 5 + 0.01, -0.3, 0.5))
        size = max(math.ceil(last.size * (1 + growth)), 1)

        meeting_sizes = [fit.size for fit in self._tried if fit.error <= error]
        if not meeting_sizes:
            return size
        high = min(meeting_sizes)
        failing_sizes = [fit.size for fit in self._tried if fit.error > error and fit.size < high]
        low = max(failing_sizes, default=0)
        return size if low < size < high else math.ceil((low + high) / 2)

    def _is_stuck(self) -> bool:
        """Whether the last fit is little better than one of half its size."""
        last = self._tried[-1]
        much_smaller = [fit for fit in self._tried if 2 * fit.size <= last.size]
        return any(fit.error < 1.5 * last.error for fit in much_smaller)

    def _grow(self, size: int, error: float) -> None:
        """Lower the price of a point until the size or the error is reached, or nothing helps."""
        stalls = 0
        with progress_bar("adding points", unit="sweep") as bar:
            while self._fit.size < size and self._fit.error > error and stalls < _PATIENCE:
                before = self._fit
                is_nearly_done = 1.3 * before.size > size or before.error < 2 * error
                discount = 3 if is_nearly_done else 10
                self._price = min(self._price, before.gain) / discount
                moves = Moves(self._price, _OVERSHOOT * size)
                self._fit = swept(self._problem, before, self._rng, moves)
                needed_squares = _STALLED_SQUARES_RATIO * before.squares
                made_progress = _NEGLIGIBLE_SQUARES < self._fit.squares < needed_squares
                stalls = 0 if made_progress else stalls + 1
                bar.update()

    def _prune(self, size: int) -> None:
        """Drop the cheapest points until at most `size` are left."""
        while self._fit.size > size:
            fit = self._fit
            points = self._problem.candidates[fit.chosen]
            dropped = spaced_cheapest(points, fit.costs, fit.size - size)
            kept = np.delete(np.arange(fit.size), dropped)
            chosen = fit.chosen[kept]
            weights = fit.weights[kept]
            residuals = self._problem.residuals(chosen, weights)
            smaller = Fit(chosen, weights, residuals, fit.costs[kept], fit.gain)
            self._fit = swept(self._problem, smaller, self._rng)

    def _minimax(self, emphasis: Array) -> Fit:
        """The same points, with weights nearer to those that minimise the largest error."""
        fit = self._fit
        if fit.error >= _UNCOVERED_ERROR:
            return fit
        best = fit
        for _ in range(_MINIMAX_SWEEPS):
            fit = swept(self._problem, fit, self._rng, emphasis=emphasis)
            if fit.error < best.error:
                best = fit
            emphasis = _lawson_step(emphasis, fit, power=1.0, least=0.02)
        return best


def _first_fit(problem: RelativeProblem, size: int) -> Fit:
    """Up to `size` candidates far apart, each with the mass of the candidates nearest to it."""
    chosen = spaced_best(problem.candidates, problem.shares, size, _FIRST_POINTS_APART)
    masses = problem.shares * problem.heights
    weights = totals(problem.nearest_chosen(chosen), masses / masses.sum())
    return Fit(chosen, weights, problem.residuals(chosen, weights), costs=np.zeros(len(chosen)))


def _lawson_step(emphasis: Array, fit: Fit, power: float, least: float) -> Array:
    """Lawson's reweighting towards the minimax fit: multiply the emphasis by |residual|^power.

    The result is scaled to a mean of 1, and then raised to at least `least`.
    """
    # The residuals are padded, so that one that happens to vanish does not lose its emphasis.
    padded_residuals = np.abs(fit.residuals) + 0.02 * fit.error + 1e-300
    emphasis = emphasis * padded_residuals**power
    return np.maximum(emphasis / emphasis.mean(), least)

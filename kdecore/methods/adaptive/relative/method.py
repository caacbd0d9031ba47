"""Growing and pruning a coreset by least squares, and levelling its largest errors.

A sweep takes blocks of 64 neighbouring points, with a fresh sample of the rows around them as
candidates. A point must gain more than a price, which falls from sweep to sweep. With
`effort="fast"` each size gets one sweep of swaps, in place of three or more.
"""

import math

import numpy as np

from kdecore._utils.cells import totals
from kdecore._utils.progress import progress_bar
from kdecore._utils.validation import Array
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.adaptive.relative.problem import RelativeProblem
from kdecore.methods.adaptive.relative.sweep import Fit, Moves, swept
from kdecore.methods.adaptive.spacing import spaced_best

_USUAL_LOOSENESS = {1: 1.03, 2: 1.16, 3: 1.65}
"""How far the measured error tends to exceed the largest at a probe."""
_IMPROVEMENT = 8.0
"""About the factor by which swapping and levelling divide the error that growth leaves."""
_LEVELLED_BELOW = 0.5
"""A larger error means that some place has no point, and no weights can help there."""
_PATIENCE = 3
_POINT_TRIALS = 4096
"""The search tries this many sizes divided by the size, but from 2 to 6."""
_POINT_SWEEPS = 10_000
"""A given size gets this many sweeps divided by the size, but from 3 to 10."""


class RelativeLeastSquares:
    """The method for one call of `compress`. A second error is sought from the first one's fit."""

    def __init__(self, floor: float, thorough: bool) -> None:
        self._floor, self._thorough = floor, thorough
        self._search: _Search | None = None

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        search = _Search(RelativeProblem(kde, self._floor, size, rng), size, self._thorough, rng)
        return search.coreset(search.of_size(size, int(np.clip(_POINT_SWEEPS // size, 3, 10))))

    def select_for_error(self, kde: KDE, error: float, rng: np.random.Generator) -> Coreset:
        if self._search is None:
            problem = RelativeProblem(kde, self._floor, 1, rng)
            self._search = _Search(problem, problem.most, self._thorough, rng)
        return self._search.coreset(self._search.within(error / _USUAL_LOOSENESS.get(kde.dim, 1)))


class _Search:
    """A fit that is resized again and again, and the levelled version of each size."""

    def __init__(
        self, problem: RelativeProblem, most: int, thorough: bool, rng: np.random.Generator
    ) -> None:
        self._problem, self._thorough, self._rng = problem, thorough, rng
        points, masses = problem.candidates, problem.shares * problem.heights
        chosen = spaced_best(points, problem.shares, max(most // 4, 1), 4.0)
        weights = totals(problem.owners(chosen), masses / masses.sum())
        first = Fit(chosen, weights, problem.residuals(chosen, weights), np.zeros(len(chosen)))
        self._fit = swept(problem, first, rng)
        self._price = float(np.median(self._fit.costs)) / 4
        self._tried: list[Fit] = []

    def within(self, error: float) -> Fit:
        """The smallest fit that was found to meet this error, or else the closest."""
        most = self._problem.most
        if not self._tried:
            self._grow(most, min(_IMPROVEMENT * error, (1 + error) / 2))
            self._tried.append(self.of_size(self._fit.size))
        for _ in range(int(np.clip(_POINT_TRIALS // self._fit.size, 2, 6))):
            last = self._tried[-1]
            if 0.93 * error < last.error <= error or self._is_stuck():
                break
            size = min(self._next_size(error), most)
            if any(fit.size == size for fit in self._tried):
                break
            self._tried.append(self.of_size(size))
        return min(self._tried, key=lambda fit: (max(fit.error, error), fit.size))

    def of_size(self, size: int, sweeps: int = 3) -> Fit:
        """Grow or prune to this size, then swap points for so many sweeps."""
        self._grow(size, 0.0)
        self._prune(size)
        emphasis = np.ones(len(self._fit.residuals))
        for _ in range(sweeps if self._thorough else 1):
            moves = Moves(min(self._price, self._fit.gain) / 2, size)
            self._fit = swept(self._problem, self._fit, self._rng, moves, emphasis)
            if self._fit.error < _LEVELLED_BELOW:
                emphasis = _reweighted(emphasis, self._fit, 0.7, 0.15)
            else:
                # A relative error is at least -1, so a hole would cost too little.
                emphasis = np.clip(self._problem.shortfalls(self._fit.residuals), 0.1, 30) ** 0.7
        return self._levelled(emphasis)

    def coreset(self, fit: Fit) -> Coreset:
        return Coreset(self._problem.rows[fit.chosen], fit.weights)

    def _next_size(self, error: float) -> int:
        """The logarithm of the error falls about linearly with the size. Else, bisect."""
        last = self._tried[-1]
        change = float(np.clip(math.log(max(last.error / error, 0.1)) / 5 + 0.01, -0.3, 0.5))
        size = max(math.ceil(last.size * (1 + change)), 1)
        high = min((fit.size for fit in self._tried if fit.error <= error), default=math.inf)
        low = max((f.size for f in self._tried if f.error > error and f.size < high), default=0)
        return size if low < size < high or high == math.inf else math.ceil((low + high) / 2)

    def _is_stuck(self) -> bool:
        """Whether a fit is little better than one of half its size."""
        last = self._tried[-1]
        return any(
            2 * fit.size <= last.size and fit.error < 1.5 * last.error for fit in self._tried
        )

    def _grow(self, size: int, error: float) -> None:
        """Lower the price of a point until the size or the error is reached, or nothing helps."""
        stalls = 0
        with progress_bar("adding points", unit="sweep") as bar:
            while (fit := self._fit).size < size and fit.error > error and stalls < _PATIENCE:
                near = 1.3 * fit.size > size or fit.error < 2 * error
                self._price = min(self._price, fit.gain) / (3 if near else 10)
                moves = Moves(self._price, 1.15 * size)
                self._fit = swept(self._problem, fit, self._rng, moves)
                stalls = 0 if 1e-20 < self._fit.squares < 0.97 * fit.squares else stalls + 1
                bar.update()

    def _prune(self, size: int) -> None:
        while (excess := (fit := self._fit).size - size) > 0:
            cheap = np.argsort(fit.costs)[: excess + excess // 2]
            places = self._problem.candidates[fit.chosen[cheap]]
            dropped = cheap[spaced_best(places, -fit.costs[cheap], excess, 2.2)]
            kept = np.delete(np.arange(fit.size), dropped)
            chosen, weights = fit.chosen[kept], fit.weights[kept]
            residuals = self._problem.residuals(chosen, weights)
            smaller = Fit(chosen, weights, residuals, fit.costs[kept], fit.gain)
            self._fit = swept(self._problem, smaller, self._rng)

    def _levelled(self, emphasis: Array) -> Fit:
        """The same points, with weights nearer to those that minimise the largest error."""
        best = fit = self._fit
        for _ in range(6 if fit.error < _LEVELLED_BELOW else 0):
            fit = swept(self._problem, fit, self._rng, emphasis=emphasis)
            best = fit if fit.error < best.error else best
            emphasis = _reweighted(emphasis, fit, 1.0, 0.02)
        return best


def _reweighted(emphasis: Array, fit: Fit, power: float, least: float) -> Array:
    """A step of Lawson's algorithm, which leads from least squares to the minimax fit."""
    emphasis = emphasis * (np.abs(fit.residuals) + 0.02 * fit.error + 1e-300) ** power
    return np.maximum(emphasis / emphasis.mean(), least)

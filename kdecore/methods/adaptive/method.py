"""The adaptive method's options, and its candidates in few dimensions or in many.

Above three dimensions, a priority sample of 2¹⁷ rows stands in for the data. 2¹⁴ of those, or eight
for each point wanted if that is more, are the candidates. Their kernel means take 2³¹ pairs,
whatever n is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from kdecore._utils.cells import row_labels, totals
from kdecore._utils.validation import TooLargeError, as_count, as_positive
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.adaptive.active_set import ActiveSet
from kdecore.methods.adaptive.candidates import (
    CANDIDATES_PER_POINT,
    STAGES,
    CandidateSet,
    GridCells,
    PrioritySample,
)
from kdecore.methods.adaptive.size_search import smallest
from kdecore.methods.adaptive.solver import Solver
from kdecore.methods.adaptive.stepwise import MOST_ENTRIES
from kdecore.methods.problem import MMDProblem
from kdecore.methods.protocol import ErrorDriven, Method
from kdecore.methods.variable import problem_of

_GRID_DIMENSIONS = 3
_WIDEST_CELL = 0.5
_CELL_CANDIDATES = 2**11
_SAMPLED_CANDIDATES = 2**14
_SAMPLED_SOURCES = 2**17
_MOST_PAIRS = 2**37
"""Of candidates and rows, above three dimensions: some minutes of pair sums."""
_NOISE_SHARE = 0.2
"""A sample may stand in for the data if its own error is below this share of the coreset's."""


@dataclass(frozen=True, kw_only=True)
class Adaptive(Method, ErrorDriven):
    r"""Rows and weights chosen to minimise the L2 error itself: the default method.

    Points are added at the peaks of the witness function and exchanged, with the best weights
    solved for throughout. They then slide freely to better places and are rounded to rows of the
    data. Above three dimensions they are chosen and swapped by their exact gain instead.

    Parameters
    ----------
    effort : {"default", "fast"}
        "fast" leaves out the sliding, or above three dimensions the swapping.

    Notes
    -----
    For a coreset g with weights w and the full KDE f, it minimises

    .. math:: \|g - f\|^2 = w^T G w - 2 w^T z + \|f\|^2, \quad w \ge 0, \quad \sum_i w_i = 1,

    where G is the Gram matrix of the chosen rows' kernels, and z holds their inner products with
    f. It returns fewer rows than `size` if more would not lower the error.

    Kernels with kinks, which are all but the Gaussian and flat-top, need more points for the same
    error, and more time. A KDE's bounds play no part in the choice: reflection is linear, so a
    coreset of the unbounded estimate serves the bounded one, whose error is the one reported. Tied
    rows count once. The weights sum to 1, so a `size` far too small for the bandwidth gives an
    error above 1, which `compress` refuses.

    References
    ----------
    Growth is a batched form of the fully corrective Frank-Wolfe method, and sliding follows
    Denoyelle, Duval, Peyré and Soubies, "The sliding Frank-Wolfe algorithm and its application to
    super-resolution microscopy" (2019).

    Examples
    --------
    >>> import numpy as np
    >>> import kdecore
    >>> from kdecore.methods import Adaptive
    >>> kde = kdecore.KDE(np.random.default_rng(0).normal(size=5000))
    >>> core = kdecore.compress(kde, size=40, method=Adaptive(effort="fast"), rng=0)
    >>> core.error.l2 < 1e-3
    True
    """

    effort: Literal["default", "fast"] = "default"

    def __post_init__(self) -> None:
        if self.effort not in ("default", "fast"):
            raise ValueError(f"unknown effort {self.effort!r}; choose from 'default', 'fast'")

    def select(self, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
        return solve(problem_of(kde), as_count(size, "size"), rng, self)

    def select_for_error(self, kde: KDE, l2: float, rng: np.random.Generator) -> Coreset:
        problem, error = problem_of(kde), as_positive(l2, "l2")
        search = partial(smallest, error=error, check_size=partial(_check_size, problem))
        return _run(problem, 1, search, rng, self)


def solve(problem: MMDProblem, size: int, rng: np.random.Generator, options: Adaptive) -> Coreset:
    """At most `size` rows of any problem, with the weights that minimise the MMD."""
    _check_size(problem, size := min(size, len(problem.points)))
    return _run(problem, size, lambda solver: solver.improved(solver.start, size), rng, options)


def _run(
    problem: MMDProblem,
    size: int,
    task: Callable[[Solver], ActiveSet],
    rng: np.random.Generator,
    options: Adaptive,
) -> Coreset:
    """Do the task on a grid's candidates, or on ever larger samples until their noise is small."""
    thorough = options.effort == "default"
    if _suits_grid(problem):
        wanted = max(CANDIDATES_PER_POINT * size, _CELL_CANDIDATES)
        # In three dimensions narrow cells are many, and sliding makes up for wide ones.
        widest = _WIDEST_CELL * (2 if thorough and problem.points.shape[1] == 3 else 1)
        candidates = CandidateSet(problem, GridCells(problem, widest), wanted)
        fit = task(Solver(candidates, rng, thorough))
        return Coreset(fit.rows, fit.weights / fit.weights.sum())
    wanted = max(CANDIDATES_PER_POINT * size, _SAMPLED_CANDIDATES)
    if problem.squared_norm(STAGES[0].precision) is not None:  # Every row's mean is at hand.
        wanted = max(wanted, min(MOST_ENTRIES // size, _SAMPLED_SOURCES))
    sample, count = PrioritySample(problem.weights, rng), max(wanted, _SAMPLED_SOURCES)
    while True:
        drawn, masses = sample.take(count)
        points = problem.points[drawn]
        variance = float(masses @ ((masses - problem.weights[drawn]) * problem.diagonal(points)))
        labels, distinct = row_labels(points)
        rows = np.empty(distinct, dtype=np.intp)
        rows[labels] = drawn  # One row stands for each set of ties.
        part = problem.subset(rows, totals(labels, masses))
        candidates = CandidateSet(part, PrioritySample(part.weights, rng), wanted)
        fit = task(Solver(candidates, rng, thorough))
        allowed = _NOISE_SHARE**2 * fit.squared_distance
        if count >= len(problem.points) or variance <= allowed or not problem.empirical:
            return Coreset(rows[fit.rows], fit.weights / fit.weights.sum())
        count = math.ceil(2 * count * variance / allowed)


def _suits_grid(problem: MMDProblem) -> bool:
    return problem.profile is not None and problem.points.shape[1] <= _GRID_DIMENSIONS


def _check_size(problem: MMDProblem, size: float) -> None:
    n = len(problem.points)
    if not _suits_grid(problem) and min(CANDIDATES_PER_POINT * size, n) * n > _MOST_PAIRS:
        raise TooLargeError(
            f"this needs {size:,.0f} points or more, but above {_GRID_DIMENSIONS} dimensions the "
            f"adaptive method keeps at most {_MOST_PAIRS // (CANDIDATES_PER_POINT * n):,} of "
            f"{n:,} rows; ask for a smaller size or a larger tol, or use a wider bandwidth"
        )

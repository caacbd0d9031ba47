"""The adaptive method's options, and its choice of candidates.

The candidates are the rows that may be chosen. Up to three dimensions, each cell of a fine grid
offers one. In more dimensions, a priority sample of 2¹⁷ rows stands in for the data, and 2¹⁴ of
those are the candidates, so their kernel means take 2³¹ pairs whatever n is. A large coreset gets
more: eight candidates for each point.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from kdecore._utils.cells import row_labels, totals
from kdecore._utils.validation import Array, Indices, TooLargeError, as_count, as_positive
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.methods.adaptive.active_set import ActiveSet
from kdecore.methods.adaptive.candidates import (
    CANDIDATES_PER_POINT,
    ROUGH_STAGE,
    USUAL_STAGE,
    CandidateSet,
)
from kdecore.methods.adaptive.size_search import smallest
from kdecore.methods.adaptive.solver import Solver
from kdecore.methods.adaptive.sources import GridCells, PrioritySample
from kdecore.methods.adaptive.stepwise import MOST_ENTRIES
from kdecore.methods.problem import MMDProblem
from kdecore.methods.protocol import ErrorDriven, Method
from kdecore.methods.variable import problem_of

Task = Callable[[Solver], ActiveSet]
"""What is asked of a solver: a coreset of some size, or one that meets some error."""

_GRID_DIMENSIONS = 3
_WIDEST_CELL = 0.5
"""The largest side of a candidate's cell, in bandwidths."""
_FEWEST_CELL_CANDIDATES = 2**11
_SAMPLED_CANDIDATES = 2**14
_SAMPLED_SOURCES = 2**17
_MOST_PAIRS = 2**37
"""The most pairs of a candidate and a row, above three dimensions. They take some minutes."""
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
        problem = problem_of(kde)
        check_size = partial(_check_size, problem)
        search = partial(smallest, error=as_positive(l2, "l2"), check_size=check_size)
        return _run(problem, size=1, task=search, rng=rng, options=self)


def solve(problem: MMDProblem, size: int, rng: np.random.Generator, options: Adaptive) -> Coreset:
    """At most `size` rows of any problem, with the weights that minimise the MMD."""
    size = min(size, len(problem.points))
    _check_size(problem, size)
    return _run(problem, size, lambda solver: solver.improved(solver.start, size), rng, options)


def _run(
    problem: MMDProblem, size: int, task: Task, rng: np.random.Generator, options: Adaptive
) -> Coreset:
    """Do the task with enough candidates for `size` points. The task may ask for more."""
    thorough = options.effort == "default"
    run = _run_on_grid if _suits_grid(problem) else _run_on_samples
    return run(problem, size, task, rng, thorough)


def _run_on_grid(
    problem: MMDProblem, size: int, task: Task, rng: np.random.Generator, thorough: bool
) -> Coreset:
    count = max(CANDIDATES_PER_POINT * size, _FEWEST_CELL_CANDIDATES)
    widest = _WIDEST_CELL
    stage = USUAL_STAGE
    if problem.points.shape[1] == 3:
        # Precise means are costly here, and few coresets have an error small enough to need them.
        stage = ROUGH_STAGE
        if thorough:  # Narrow cells would be many, and sliding makes up for wide ones.
            widest = 2 * _WIDEST_CELL
    candidates = CandidateSet(problem, GridCells(problem, widest), count, stage)
    fit = task(Solver(candidates, rng, thorough))
    return Coreset(fit.rows, fit.weights / fit.weights.sum())


def _run_on_samples(
    problem: MMDProblem, size: int, task: Task, rng: np.random.Generator, thorough: bool
) -> Coreset:
    """Do the task on ever larger samples of the rows, until their noise is small."""
    n = len(problem.points)
    candidate_count = max(CANDIDATES_PER_POINT * size, _SAMPLED_CANDIDATES)
    sample_size = max(candidate_count, _SAMPLED_SOURCES)
    if problem.squared_norm(USUAL_STAGE.precision) is not None:
        # Every row's mean is at hand, so more candidates cost little.
        affordable = min(MOST_ENTRIES // size, _SAMPLED_SOURCES)
        candidate_count = max(candidate_count, affordable)
        if problem.empirical:  # A sample would only add noise.
            sample_size = n
    sample = PrioritySample(problem.weights, rng)
    while True:
        if problem.empirical and 2 * sample_size > n:
            sample_size = n  # So large a sample would save little, and might be too noisy.
        drawn, masses = sample.take(sample_size)
        rows, merged_masses = _without_ties(problem, drawn, masses)
        part = problem.subset(rows, merged_masses)
        candidates = CandidateSet(part, PrioritySample(part.weights, rng), candidate_count)
        fit = task(Solver(candidates, rng, thorough))

        variance = _sampling_variance(problem, drawn, masses)
        allowed_variance = _NOISE_SHARE**2 * fit.squared_distance
        if sample_size >= n or variance <= allowed_variance or not problem.empirical:
            return Coreset(rows[fit.rows], fit.weights / fit.weights.sum())
        # The variance falls as 1 / sample size, and the next sample aims at half of that allowed.
        sample_size = math.ceil(2 * sample_size * variance / allowed_variance)


def _without_ties(problem: MMDProblem, drawn: Indices, masses: Array) -> tuple[Indices, Array]:
    """One of the `drawn` rows for each distinct position, and the total mass at that position."""
    labels, distinct_count = row_labels(problem.points[drawn])
    rows = np.empty(distinct_count, dtype=np.intp)
    rows[labels] = drawn
    return rows, totals(labels, masses)


def _sampling_variance(problem: MMDProblem, drawn: Indices, masses: Array) -> float:
    """An estimate of the squared MMD between a priority sample and all the rows."""
    # A drawn row's mass exceeds its own weight by the weight of the undrawn rows it stands for.
    excess_masses = masses - problem.weights[drawn]
    squared_kernel_norms = problem.diagonal(problem.points[drawn])
    return float(masses @ (excess_masses * squared_kernel_norms))


def _suits_grid(problem: MMDProblem) -> bool:
    return problem.profile is not None and problem.points.shape[1] <= _GRID_DIMENSIONS


def _check_size(problem: MMDProblem, size: float) -> None:
    """Refuse a size whose candidates' kernel means would take too long."""
    n = len(problem.points)
    pairs = min(CANDIDATES_PER_POINT * size, n) * n
    if not _suits_grid(problem) and pairs > _MOST_PAIRS:
        largest_size = _MOST_PAIRS // (CANDIDATES_PER_POINT * n)
        raise TooLargeError(
            f"this needs {size:,.0f} points or more, but above {_GRID_DIMENSIONS} dimensions the "
            f"adaptive method keeps at most {largest_size:,} of {n:,} rows; ask for a smaller "
            "size or a larger tol, or use a wider bandwidth"
        )

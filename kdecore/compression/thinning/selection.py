"""The entry point: check the request, choose rows by a solver, and measure their MMD."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore import methods
from kdecore._utils import frames
from kdecore._utils.cells import row_labels, totals
from kdecore._utils.dask_partitions import computed
from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import (
    Array,
    Indices,
    Seed,
    as_count,
    as_matrix,
    as_weights,
    check_finite,
)
from kdecore.compression.selection import accept
from kdecore.compression.thinning.discrepancy import discrepancy
from kdecore.compression.thinning.equal_weights import halve_and_swap
from kdecore.compression.thinning.problems import as_kde, as_problem
from kdecore.compression.thinning.stein import stein_problems
from kdecore.coreset import Coreset
from kdecore.density.arguments import normalised
from kdecore.density.estimator import KDE
from kdecore.methods.adaptive.method import solve
from kdecore.methods.herding import herd
from kdecore.methods.protocol import Method


@dataclass(frozen=True, eq=False, repr=False)
class MMDCoreset(Coreset):
    """Rows of a sample, weighted so that their maximum mean discrepancy (MMD) is small.

    Parameters
    ----------
    indices : ndarray of int
        Sorted, distinct rows of the input.
    weights : ndarray
        Their positive weights, which sum to 1.
    mmd : float
        The MMD from the whole sample or, given a score, the kernel Stein discrepancy from the
        target. It is not squared, and rounding hides values below about 1e-7.
    estimated : bool
        Whether `mmd` is an estimate, as it is when the pairs of rows are too many to sum.

    Examples
    --------
    >>> import kdecore
    >>> kdecore.thin([0, 1, 2], size=1)
    MMDCoreset(size=1, mmd = 0.586)
    """

    mmd: float
    estimated: bool

    def __repr__(self) -> str:
        if self.estimated:
            return f"MMDCoreset(size={self.size}, mmd ≈ {self.mmd:.3g} (estimated))"
        return f"MMDCoreset(size={self.size}, mmd = {self.mmd:.3g})"


def thin(
    points: ArrayLike,
    size: int = 200,
    *,
    kernel: Any = None,
    score: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    method: str | Method = "adaptive",
    rng: Seed = None,
) -> MMDCoreset:
    r"""Choose a few weighted rows that give nearly the same averages, in any dimension.

    Parameters
    ----------
    points : array_like or data frame of shape (n,) or (n, d)
        The sample, such as the draws of a Markov chain.
    size : int, default 200
        Keep at most this many rows.
    kernel : str, kernel or callable, optional
        "gaussian", "matern" or "inverse-multiquadric", which standardise the columns and take the
        median distance as their length; one of those from `kdecore.kernels`, with its options; or
        a positive definite function ``k(A, B)`` that gives the matrix for two arrays of rows. The
        default is "gaussian" or, with `score`, "inverse-multiquadric".
    score : array_like of the shape of `points`, optional
        The gradient of the target's log-density at each point. The coreset then aims at that
        density and not at the sample, under the Stein kernel that is made from `kernel`.
        Where the sample shows that an axis is bounded, the kernel allows for it. Separate modes
        keep the shares that they have in the sample, since a score cannot weigh them.
    weights : array_like of shape (n,), optional
        Not negative, and equal by default. A row of weight zero is ignored.
    method : str or Method, default "adaptive"
        The default gives free weights, and the least MMD; "halving" and "herding" give equal
        weights. Any other method of `compress`, or your own, is given a Gaussian KDE of the
        distinct rows, as wide as the kernel. `kernel` and `score` then measure what it chooses.
    rng : int or numpy.random.Generator, optional
        The seed or the source of randomness.

    Returns
    -------
    MMDCoreset
        The rows, their weights and their MMD.

    Raises
    ------
    ValueError
        If, with `score`, the sample ends at a bound that lies across the axes, such as x < y.

    See Also
    --------
    compress : For a density estimate, whose kernel is narrow.

    Notes
    -----
    For the coreset Q and the target P, the MMD is

    .. math:: \sup_{\|\phi\| \le 1} |\mathrm{E}_Q \phi - \mathrm{E}_P \phi|,

    over the unit ball of the kernel's Hilbert space. Memory is linear in n.

    References
    ----------
    Gretton, Borgwardt, Rasch, Schölkopf and Smola (2012), A kernel two-sample test. JMLR 13.
    Riabiz and others (2022), Optimal thinning of MCMC output. JRSS B 84.

    Examples
    --------
    >>> import kdecore, numpy as np
    >>> x = np.random.default_rng(0).normal(size=(2000, 5))
    >>> core = kdecore.thin(x, size=50, rng=0)
    >>> bool(abs(core.weights @ x[core.indices] - x.mean(axis=0)).max() < 0.01)
    True
    """
    size = as_count(size, "size")
    method = methods.resolve(method)
    solver = _solver(method, has_score=score is not None)
    points, score, weights = computed((points, score, weights))
    frames.check_indexes(points=points, score=score, weights=weights)
    matrix = as_matrix(points, "points")
    shares = normalised(as_weights(weights, len(matrix)))
    check_finite(matrix, "points", shares)
    rows = np.flatnonzero(shares)
    if score is not None:
        # Two rows then count as equal only if their scores are equal too.
        matrix = np.hstack([matrix, _as_score(score, points, matrix.shape, shares)])
    elif size >= len(rows):
        as_problem(matrix[rows], shares[rows], kernel)  # This is only to refuse a bad kernel.
        return MMDCoreset(rows, shares[rows], 0.0, estimated=False)
    rows, shares = _distinct_rows(matrix, rows, shares)

    # The generator is reseeded, because the caller may have drawn the data with the same seed.
    generator = np.random.default_rng(np.random.default_rng(rng).integers(2**63))
    with serial_blas():
        if score is None:
            draws = matrix[rows]
            problem = as_problem(draws, shares, kernel)
            reported_problem = problem
        else:
            drawing_order = np.argsort(rows)
            rows = rows[drawing_order]
            shares = shares[drawing_order]
            draws, gradients = np.hsplit(matrix[rows], 2)
            problem, reported_problem = stein_problems(draws, gradients, shares, kernel)
        if solver is None:
            core = _selected_from_kde(method, as_kde(draws, shares, kernel), size, generator)
        else:
            core = solver(problem, size, generator)
        mmd, is_estimated = discrepancy(reported_problem, core)
    return MMDCoreset(rows[core.indices], core.weights, mmd, is_estimated)


def _distinct_rows(matrix: Array, rows: Indices, shares: Array) -> tuple[Indices, Array]:
    """Return the first of each set of equal `rows`, and the set's total share of the weight.

    A Markov chain repeats a row at each rejection.
    """
    labels, _ = row_labels(matrix[rows])
    _, firsts = np.unique(labels, return_index=True)
    return rows[firsts], totals(labels, shares[rows])


def _solver(method: Method, has_score: bool) -> Callable[..., Coreset] | None:
    """Return the function that runs `method` under any kernel, or None if it needs a KDE.

    The types must match exactly, since a user's subclass may select in its own way.
    """
    if type(method) is methods.Adaptive:
        return partial(solve, options=method)
    if type(method) is methods.Halving:
        if has_score:
            raise ValueError(
                "halving keeps the sample's own distribution, so it cannot use a score; for equal "
                "weights, use method='herding'"
            )
        return partial(halve_and_swap, options=method)
    if type(method) is methods.Herding and method.space == "kernel":
        return herd
    return None


def _selected_from_kde(method: Method, kde: KDE, size: int, rng: np.random.Generator) -> Coreset:
    """Let the method choose from a KDE, and check its result as `compress` does."""
    if size >= kde.n:
        return Coreset(np.arange(kde.n), kde.weights)
    core, kept, _ = accept(kde, method.select(kde, size, rng), size)
    return Coreset(core.indices, kept.weights)


def _as_score(score: Any, points: Any, shape: tuple[int, ...], shares: Array) -> Array:
    """Check the `score` argument, and return it as a matrix in the columns' order."""
    if callable(score):
        raise ValueError("score must hold the gradient at each point; pass score(points)")
    ordered = frames.in_column_order(score, frames.column_labels(points), "score")
    gradients = as_matrix(ordered, "score")
    if gradients.shape != shape:
        raise ValueError(f"score must have the points' shape {shape}, not {gradients.shape}")
    check_finite(gradients, "score", shares)
    return gradients

"""Measuring a coreset against all the rows, whatever method made it."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, Seed
from kdecore.coreset import Coreset
from kdecore.nearconvex.data import Data, as_data, as_rows, class_members
from kdecore.nearconvex.losses.base import certified_fit
from kdecore.nearconvex.matching.laplace import fitted, laplace
from kdecore.nearconvex.matching.queries import as_queries, stream_for, unused
from kdecore.nearconvex.matching.totals import check_totals, loss_totals, relative_error
from kdecore.nearconvex.matrices import Matrix
from kdecore.nearconvex.protocol import Loss
from kdecore.nearconvex.sampling import LossCoreset

FRESH_QUERIES = 500


@dataclass(frozen=True)
class Assessment:
    """How well a coreset stands in for all the rows. `assess` makes it.

    Parameters
    ----------
    relative_error : float
        The worst relative error in the loss, over k fresh queries.
    coverage : float
        The probability k/(k + 1) that one more query from the same source has no larger error.
    excess : float or None
        A proved bound on how far the full loss at the coreset's minimiser is above its least value,
        in the loss's own units. It is None unless the loss is built in and convex.
    least_loss : float or None
        A proved lower bound on that least value, so ``excess / least_loss`` bounds the relative
        excess.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> print(nc.Assessment(2e-6, 0.998, 0.01, 1250.0))
    The loss is within 2e-06, relatively, at a fresh query with probability 0.998.
    At the coreset's fit, the full loss is at most 0.01 above its least value (about 1250).
    """

    relative_error: float
    coverage: float
    excess: float | None = None
    least_loss: float | None = None

    def __str__(self) -> str:
        chance = math.floor(self.coverage * 1e4) / 1e4  # Rounded down to four decimals.
        text = (
            f"The loss is within {_rounded_up(self.relative_error)}, relatively, at a fresh query "
            f"with probability {chance:g}."
        )
        if self.excess is None:
            return text
        return (
            f"{text}\nAt the coreset's fit, the full loss is at most {_rounded_up(self.excess)} "
            f"above its least value (about {self.least_loss:.6g})."
        )


def assess(
    core: Coreset,
    X: Any,
    y: ArrayLike | None = None,
    *,
    loss: Loss,
    queries: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    rng: Seed = None,
) -> Assessment:
    """Measure a coreset's error on fresh queries, and bound the excess loss of its fit.

    Parameters
    ----------
    core : LossCoreset or Coreset
        Rows of X and their weights, from any method.
    X : (n, d) array, data frame or SciPy sparse matrix
        All the rows.
    y : (n,) array, optional
        Class labels of any type for a classifier, or numbers for a regression.
    loss : Loss
        Such as ``Logistic(C=1.0)``.
    queries : (k, p) array, optional
        Independent draws from where the loss will be asked. Any that chose the coreset are left
        out. By default, 500 are drawn from the Laplace approximation at the full data's fit.
    weights : (n,) array, optional
        The weights that the coreset was made from.
    rng : int or numpy.random.Generator, optional
        The source of the default queries. They differ from those of `coreset` at the same seed.

    Returns
    -------
    Assessment
        It has `relative_error`, `coverage`, `excess` and `least_loss`.

    Notes
    -----
    The errors at k fresh queries and at one more are exchangeable, so the last is the largest with
    probability at most 1/(k + 1). That is on average over the k queries, and says nothing of
    queries from elsewhere.

    The excess is the full loss at the coreset's minimiser, less the value of a feasible point of
    the dual problem. It is infinite if the coreset has missed a class. To make it tight, the dual
    point comes from a fit to all the rows, so `assess` takes longer than that fit.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore import nearconvex as nc
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(5000, 2))
    >>> y, loss = X[:, 0] > rng.logistic(size=5000), nc.Logistic()
    >>> core = nc.coreset(X, y, loss=loss, size=40, method="matched", rng=0)
    >>> report = nc.assess(core, X, y, loss=loss, rng=0)
    >>> report.relative_error < 1e-7, round(report.coverage, 3), report.excess < 1e-6
    (True, 0.998, True)
    """
    everything = as_data(X, y, weights, loss)
    core_rows = _rows_of(core, everything)
    data, _ = everything.weighted_part()
    tests = None if queries is None else fresh_queries(core, queries)
    excess = None
    with serial_blas():
        optimum, least_loss = certified_fit(loss, data)
        if tests is None:
            approximation = laplace(data, loss, optimum)
            tests = approximation.draw(FRESH_QUERIES, stream_for("assessing", rng))
        if least_loss is not None:
            excess = max(_full_loss_at_fit(core_rows, data, loss) - least_loss, 0.0)
    full_losses = check_totals(loss_totals(data, loss, tests))
    core_losses = loss_totals(core_rows, loss, tests)
    coverage = len(tests) / (len(tests) + 1)
    return Assessment(relative_error(core_losses, full_losses), coverage, excess, least_loss)


def fresh_queries(core: Coreset, queries: ArrayLike) -> Array:
    """Return those of the queries that had no part in choosing the coreset."""
    matched = core.queries if isinstance(core, LossCoreset) else None
    fresh = unused(as_queries(queries), matched)
    if len(fresh) == 0:
        raise ValueError(
            "the coreset was matched to every one of these queries, so they cannot test it; give "
            "fresh ones"
        )
    return fresh


def _rows_of(core: Coreset, data: Data) -> Data:
    """Return the coreset's rows of the data, after checking that it was made from these data."""
    if not isinstance(core, Coreset):
        raise ValueError(f"core must be a coreset, as from nc.coreset, not {type(core).__name__}")
    in_range = core.indices[-1] < len(data.weights)
    if in_range and data.weights[core.indices].all():
        rows = data.rows_in(core)
        stored = as_rows(core.X) if isinstance(core, LossCoreset) else rows.X
        if _are_equal(stored, rows.X):
            return rows
    raise ValueError(
        "the coreset's rows are not those of X at its indices; give the X and weights that it was "
        "made from, in the same order"
    )


def _are_equal(first: Matrix, second: Matrix) -> bool:
    """Return whether two matrices are equal, where either may be dense or sparse."""
    if first.shape != second.shape:
        return False
    differences = sparse.csr_array(first) != sparse.csr_array(second)
    return differences.nnz == 0


def _full_loss_at_fit(core_rows: Data, data: Data, loss: Loss) -> float:
    """Return the loss of all the data at the coreset's minimiser, or infinity if it has none."""
    class_is_present = class_members(core_rows, loss).any(axis=0)
    if not class_is_present.all():
        return math.inf
    try:
        query = fitted(core_rows, loss)
    except ValueError:  # The rows have no minimiser, as when all their counts are zero.
        return math.inf
    [full_loss] = loss_totals(data, loss, query[None])
    return float(np.nan_to_num(full_loss, nan=np.inf, posinf=np.inf))


def _rounded_up(bound: float) -> str:
    """Format an upper bound to two digits, rounding up so that what is printed is still a bound."""
    two_digits_up = Context(prec=2, rounding=ROUND_CEILING)
    rounded = float(two_digits_up.create_decimal(repr(bound)))
    return f"{rounded:.2g}"

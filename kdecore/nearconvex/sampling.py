"""Sensitivities, and the coresets that are sampled from them."""

import warnings
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kdecore import _migrations
from kdecore._utils.dask_partitions import computed
from kdecore._utils.validation import Array, Seed, as_count, as_positive
from kdecore.coreset import Coreset
from kdecore.nearconvex.balancing.plan import BalancedPlan
from kdecore.nearconvex.data import as_data, is_eager_frame, rows_of_frame
from kdecore.nearconvex.draws import Draw
from kdecore.nearconvex.matching.plan import MatchedPlan
from kdecore.nearconvex.matrices import Matrix, expand
from kdecore.nearconvex.plans import (
    BOUNDED_METHODS,
    SamplingPlan,
    as_method,
    checked_bounds,
    method_for,
    stratified_plan,
)
from kdecore.nearconvex.protocol import Loss

__getattr__ = _migrations.former_names(__name__)

_MATCHED_DELTA = 0.001
"""The default share of the queries at which a "matched" coreset may miss `epsilon`."""


@dataclass(frozen=True, eq=False, repr=False)
class LossCoreset(Coreset):
    """Weighted rows whose loss stands in for that of all the data.

    Parameters
    ----------
    indices : (m,) array
        Sorted, distinct row numbers.
    weights : (m,) array
        Positive weights that estimate the input's, to pass on as `sample_weight`.
    X : (m, d) array, data frame or scipy.sparse.csr_array
        The chosen rows: a data frame or sparse if the input was.
    y : (m,) array or None
        Their labels, as they were given.
    total_sensitivity : float or None
        The sum of the bounds that were sampled from, to which the size needed for a guarantee is
        proportional. It is None for the methods that have no guarantee.
    queries : (k, p) array or None
        For "matched", the queries that had a part in choosing the rows. `assess` avoids them.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore import nearconvex as nc
    >>> loss = nc.SquaredDistance()
    >>> core = nc.coreset(np.arange(1001), loss=loss, size=50, rng=0)
    >>> nc.fit(core.X, loss=loss, weights=core.weights).round(3)
    array([500.])
    """

    X: Matrix
    y: NDArray[Any] | None
    total_sensitivity: float | None
    queries: Array | None = None

    def __post_init__(self) -> None:
        given = np.asarray(self.indices)
        super().__post_init__()
        if not np.array_equal(given, self.indices) or self.X.shape[0] != self.size:
            raise ValueError(
                "a loss coreset needs sorted, distinct indices, each with a positive weight and "
                "a row of X"
            )


class Sampler:
    """The costly part of `coreset`, done once, so that many coresets can be drawn cheaply.

    The data are not copied, so leave them unchanged between draws.

    Parameters
    ----------
    X : (n, d) array, data frame or SciPy sparse matrix
        The rows.
    y : (n,) array, optional
        Class labels of any type for a classifier, or numbers for a regression.
    loss : Loss
        Such as ``Logistic(C=1.0)``.
    method : {"auto", "sensitivity", "fsvd", "calibrated", "uniform", "matched"}
        As for `coreset`.
    queries : (k, p) array, optional
        As for `coreset`.
    weights : (n,) array, optional
        The rows' weights, as for `sample_weight`.
    rng : int or numpy.random.Generator, optional
        For what all draws share, such as a pilot fit or the queries to match.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> sampler = nc.Sampler(range(1000), loss=nc.SquaredDistance(), rng=0)
    >>> [sampler.draw(size, rng=0).size for size in (10, 20)]
    [10, 20]
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        loss: Loss,
        method: str = "auto",
        queries: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        rng: Seed = None,
    ) -> None:
        rng = np.random.default_rng(rng)
        self._loss = loss
        self._method = method_for(method, loss, queries)
        X, y, weights = computed((X, y, weights))
        self._data, self._rows = as_data(X, y, weights, loss).weighted_part()
        self._frame = X if is_eager_frame(X) else None
        self._labels = None if y is None else np.asarray(y).ravel()
        self._plan: BalancedPlan | MatchedPlan | SamplingPlan
        if self._method == "auto":
            self._plan = BalancedPlan(self._data, loss, rng)
        elif self._method == "matched":
            self._plan = MatchedPlan(self._data, loss, queries, rng)
        else:
            self._plan = SamplingPlan(self._data, loss, self._method, rng)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_migrations.sampler_state(state))

    def draw(self, size: int, *, rng: Seed = None) -> LossCoreset:
        """Draw one coreset.

        Parameters
        ----------
        size : int
            The most rows to keep. A size of n or more keeps them all.
        rng : int or numpy.random.Generator, optional
            The source of randomness for this draw.

        Returns
        -------
        LossCoreset
            The chosen rows, with their numbers, labels and weights.

        Examples
        --------
        >>> from kdecore import nearconvex as nc
        >>> nc.Sampler(range(1000), loss=nc.SquaredDistance(), rng=0).draw(10, rng=0).X.shape
        (10, 1)
        """
        return self._draw(as_count(size, "size"), np.random.default_rng(rng))

    def _draw(self, size: int, rng: np.random.Generator) -> LossCoreset:
        plan = self._plan
        if size < min(plan.least_size, len(self._data.weights)):
            plan = self._plan_for_small_size(size, rng)
        draw = plan.draw(size, rng)
        if draw.lost_fit:
            draw = BalancedPlan(self._data, self._loss, rng).draw(size, rng)
        return self._result(draw)

    def _draw_for_error(
        self, epsilon: float, delta: float, constant: float, rng: np.random.Generator
    ) -> LossCoreset:
        """Draw a coreset whose size the plan chooses. `coreset` has ruled out a balanced plan."""
        plan = cast(MatchedPlan | SamplingPlan, self._plan)
        return self._result(plan.draw_for_error(epsilon, delta, constant, rng))

    def _plan_for_small_size(
        self, size: int, rng: np.random.Generator
    ) -> BalancedPlan | SamplingPlan:
        """Return a safe plan, for a size at which the method may fit worse than uniform draws."""
        if self._method != "fsvd":
            return BalancedPlan(self._data, self._loss, rng)
        warnings.warn(
            f"{size:,} rows are too few for 'fsvd' with this many columns, so they were drawn by "
            f"'sensitivity', which has the same guarantee; ask for at least "
            f"{self._plan.least_size:,}",
            stacklevel=4,  # The user's call of `coreset` or `Sampler.draw`.
        )
        return stratified_plan(self._data, self._loss, rng)

    def _result(self, draw: Draw) -> LossCoreset:
        """Express a draw in the user's own row numbers, type of table and labels."""
        core = draw.core
        # A plan sees only the rows of positive weight, which `_rows` lists if there are others.
        rows = core.indices if self._rows is None else self._rows[core.indices]
        X = self._data.X[core.indices] if self._frame is None else rows_of_frame(self._frame, rows)
        labels = None if self._labels is None else self._labels[rows]
        return LossCoreset(rows, core.weights, X, labels, draw.total_sensitivity, draw.queries)


def coreset(
    X: Any,
    y: ArrayLike | None = None,
    *,
    loss: Loss,
    size: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    constant: float = 1.0,
    method: str = "auto",
    queries: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    rng: Seed = None,
) -> LossCoreset:
    """A few weighted rows whose loss is close to that of all the rows.

    Parameters
    ----------
    X : (n, d) array, data frame or SciPy sparse matrix
        The rows.
    y : (n,) array, optional
        Class labels of any type for a classifier, or numbers for a regression.
    loss : Loss
        Such as ``Logistic(C=1.0)``. Fit the coreset with the same C.
    size : int
        The most rows to keep. A size of n or more keeps them all.
    epsilon, delta : float
        In place of `size`: the relative error to allow at any query, and the chance of failure.
        For "matched", `delta` is the share of the queries that may miss, and 0.001 by default.
    constant : float
        The constant in the size for `epsilon` and `delta`, which the theorem leaves unknown.
    method : {"auto", "sensitivity", "fsvd", "calibrated", "uniform", "matched"}
        For a `size`, "auto" keeps the full data's fit, and checks that queries far from the fit
        fare no worse than under "sensitivity". With `epsilon` and `delta`, "auto" means
        "sensitivity", and with `queries` it means "matched". "sensitivity" samples from this
        library's proved bounds, and "fsvd" from a corrected form of the paper's. Only those two
        have a guarantee, but `assess` measures the error of any method.
    queries : (k, p) array, optional
        A sample of the queries at which the loss will be evaluated. Three times `size` or more
        works best. By default "matched" draws them from the Laplace approximation at the fit,
        widened by a quarter.
    weights : (n,) array, optional
        The rows' weights, as for `sample_weight`.
    rng : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    LossCoreset
        The chosen rows, with their numbers, labels and weights.

    Notes
    -----
    "auto" chooses among the draws of an importance sample, and then adjusts their weights. It aims
    to match the data's gradient at the fit, and the data's loss at queries both near and far. It
    keeps the fit given about two rows for each coefficient. A loss with no `solve` has no fit to
    keep, and gets a "sensitivity" sample.

    "sensitivity" draws row i in proportion to a bound sᵢ on its sensitivity, and each of m draws
    gives it the weight wᵢ t/(m sᵢ), where t = Σ sᵢ is the total sensitivity.

    `epsilon` and `delta` ask for m = constant · t/ε² · (d ln t + ln(1/δ)) independent draws, where
    d is one more than the number of columns. With a large enough constant, every query's loss is
    then within a factor 1 ± ε, with probability 1 - δ.

    "matched" minimises the mean squared relative error over the queries, by greedy non-negative
    least squares. With `epsilon` it adds rows until that is met on 3/δ other queries.

    With under about four rows for each coefficient, "calibrated" and "matched" without `queries`
    may fit worse than a uniform sample, so they give way to "auto". A classifier's "fsvd" gives
    way to "sensitivity", with a warning.

    Given `queries`, "matched" holds out a tenth of them for `assess`. If there are fewer queries
    than `size`, it matches them all exactly instead. For a linear model, it warns if the fit to the
    coreset has over 1.5 times the loss of the fit to a random sample.

    With `epsilon`, "matched" sets aside up to half of the given queries to test on, and grows the
    coreset by about an eighth at a time. If no size up to 2,000 passes, it warns and keeps every
    row.

    Without `queries`, "matched" needs the loss to have `solve`. It finds the Hessian of a loss of
    your own by finite differences, for up to 100 parameters. A loss in the data's units, such as
    `Lz` or `Pinball`, is divided by twice its mean before the Laplace approximation.

    A row of weight zero is ignored, even if it holds NaN or has no label. Rows, labels and weights
    are paired by position, and pandas indexes that contradict this are refused.

    References
    ----------
    Tukan, Maalouf and Feldman (2020), "Coresets for Near-Convex Functions", NeurIPS:
    Algorithm 1 and Theorem 3.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore import nearconvex as nc
    >>> X = np.random.default_rng(0).normal(size=(10_000, 3))
    >>> core = nc.coreset(X, X[:, 0] > 1, loss=nc.Logistic(C=1.0), size=200, rng=0)
    >>> core.X.shape
    (200, 3)
    """
    rng = np.random.default_rng(rng)
    method = method_for(method, loss, queries)
    if method == "auto" and size is None:
        method = "sensitivity"
    if constant != 1 and (size is not None or method == "matched"):
        raise ValueError("constant goes with epsilon and a sensitivity bound; leave it out")

    def make_sampler() -> Sampler:
        return Sampler(X, y, loss=loss, method=method, queries=queries, weights=weights, rng=rng)

    if size is not None and epsilon is None and delta is None:
        size = as_count(size, "size")
        return make_sampler()._draw(size, rng)

    if method == "matched" and delta is None:
        delta = _MATCHED_DELTA
    if size is not None or epsilon is None or delta is None:
        raise ValueError("give either size, or both epsilon and delta ('matched' needs no delta)")
    if method not in (*BOUNDED_METHODS, "matched"):
        raise ValueError(f"{method!r} has no epsilon guarantee; give size, or use 'matched'")
    if max(as_positive(epsilon, "epsilon"), as_positive(delta, "delta")) >= 1:
        raise ValueError(f"epsilon and delta must be below 1, not {epsilon} and {delta}")
    constant = as_positive(constant, "constant")
    return make_sampler()._draw_for_error(epsilon, delta, constant, rng)


def sensitivities(
    X: Any,
    y: ArrayLike | None = None,
    *,
    loss: Loss,
    method: str = "sensitivity",
    weights: ArrayLike | None = None,
) -> Array:
    """For each row, an upper bound on its weighted share of the loss at any query.

    These are the scores that `coreset` samples from.

    Parameters
    ----------
    X : (n, d) array, data frame or SciPy sparse matrix
        The rows.
    y : (n,) array, optional
        Class labels of any type for a classifier, or numbers for a regression.
    loss : Loss
        Such as ``Logistic(C=1.0)``.
    method : {"sensitivity", "fsvd"}
        This library's bounds, or a corrected form of the paper's.
    weights : (n,) array, optional
        The rows' weights, as for `sample_weight`.

    Returns
    -------
    (n,) array
        The bounds. They are not capped at 1, which would make the largest ones all equal.

    Notes
    -----
    Row i's sensitivity is the supremum of wᵢ f(pᵢ, x) / Σ wⱼ f(pⱼ, x) over the queries x.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.sensitivities([[1, 0], [1, 0], [0, 5]], loss=nc.Lz(2)).round(6)
    array([0.5, 0.5, 1. ])
    """
    method = as_method(method, BOUNDED_METHODS)
    everything = as_data(X, y, weights, loss)
    data, _ = everything.weighted_part()
    bounds = checked_bounds(data, loss, method)
    return expand(bounds, everything.weights > 0)

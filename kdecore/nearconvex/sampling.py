"""Sensitivities, and the coresets that are sampled from them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kdecore._utils.dask_partitions import computed
from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, Mask, Seed, as_count, as_positive, look_up
from kdecore.coreset import Coreset
from kdecore.nearconvex.calibration import calibrate
from kdecore.nearconvex.data import Data, as_data
from kdecore.nearconvex.importance_sampling import ImportanceSampler
from kdecore.nearconvex.losses.base import LinearModelLoss, PenalisedLoss, as_factorisable
from kdecore.nearconvex.matrices import Matrix, expand
from kdecore.nearconvex.protocol import Loss, classifies

METHODS = ("sensitivity", "fsvd", "calibrated", "uniform")
BOUNDED_METHODS = METHODS[:2]


@dataclass(frozen=True, eq=False, repr=False)
class LossCoreset(Coreset):
    """Weighted rows whose loss stands in for that of all the data.

    Parameters
    ----------
    indices : (m,) array
        Sorted, distinct row numbers.
    weights : (m,) array
        Positive weights that estimate the input's, to pass on as `sample_weight`.
    X : (m, d) array or scipy.sparse.csr_array
        The chosen rows, sparse if the input was.
    y : (m,) array or None
        Their labels, as they were given.
    total_sensitivity : float or None
        The sum of the bounds that were sampled from, to which the size needed for a guarantee is
        proportional. It is None for "uniform" and "calibrated", which have no guarantee.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore import nearconvex as nc
    >>> loss = nc.SquaredDistance()
    >>> core = nc.coreset(np.arange(1001), loss=loss, size=50, method="calibrated", rng=0)
    >>> nc.fit(core.X, loss=loss, weights=core.weights).round(3)
    array([500.])
    """

    X: Matrix
    y: NDArray[Any] | None
    total_sensitivity: float | None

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
        Any two labels for a classifier, or numbers for a regression.
    loss : Loss
        Such as ``Logistic(C=1.0)``.
    method : {"sensitivity", "fsvd", "calibrated", "uniform"}
        As for `coreset`.
    weights : (n,) array, optional
        The rows' weights, as for `sample_weight`.
    rng : int or numpy.random.Generator, optional
        Used only for the pilot fit of "calibrated", which all draws share.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> sampler = nc.Sampler(range(1000), loss=nc.SquaredDistance())
    >>> [sampler.draw(size, rng=0).size for size in (10, 20)]
    [10, 20]
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        loss: Loss,
        method: str = "sensitivity",
        weights: ArrayLike | None = None,
        rng: Seed = None,
    ) -> None:
        method = _as_method(method, METHODS)
        X, y, weights = computed((X, y, weights))
        self._data, self._rows = as_data(X, y, weights, loss).weighted_part()
        self._labels = None if y is None else np.asarray(y).ravel()
        self._plan = _Plan(self._data, loss, method, np.random.default_rng(rng))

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
        >>> nc.Sampler(range(1000), loss=nc.SquaredDistance()).draw(10, rng=0).X.shape
        (10, 1)
        """
        return self._result(self._plan.draw(as_count(size, "size"), np.random.default_rng(rng)))

    def _result(self, core: Coreset) -> LossCoreset:
        rows = core.indices if self._rows is None else self._rows[core.indices]
        labels = None if self._labels is None else self._labels[rows]
        return LossCoreset(rows, core.weights, self._data.X[core.indices], labels, self._plan.total)


def coreset(
    X: Any,
    y: ArrayLike | None = None,
    *,
    loss: Loss,
    size: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    constant: float = 1.0,
    method: str = "sensitivity",
    weights: ArrayLike | None = None,
    rng: Seed = None,
) -> LossCoreset:
    """A few weighted rows whose loss is close to that of all the rows.

    Parameters
    ----------
    X : (n, d) array, data frame or SciPy sparse matrix
        The rows.
    y : (n,) array, optional
        Any two labels for a classifier, or numbers for a regression.
    loss : Loss
        Such as ``Logistic(C=1.0)``. Fit the coreset with the same C.
    size : int
        The most rows to keep. A size of n or more keeps them all.
    epsilon, delta : float
        In place of `size`: the relative error to allow at any query, and the chance of failure.
    constant : float
        The constant in the size for `epsilon` and `delta`, which the theorem leaves unknown.
    method : {"sensitivity", "fsvd", "calibrated", "uniform"}
        The default samples from proved bounds, and "fsvd" from the paper's, corrected.
        "calibrated" is far more accurate near the optimum, but is biased and has no guarantee.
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
    Row i is drawn in proportion to a bound sᵢ on its sensitivity, and each of m draws gives it the
    weight wᵢ t/(m sᵢ), where t = Σ sᵢ is the total sensitivity.

    `epsilon` and `delta` ask for m = constant · t/ε² · (d ln t + ln(1/δ)) independent draws, where
    d is one more than the number of columns. With a large enough constant, every query's loss is
    then within a factor 1 ± ε, with probability 1 - δ.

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
    if size is not None and epsilon is None and delta is None:
        size = as_count(size, "size")
        if constant != 1:
            raise ValueError("constant goes with epsilon and delta; with a size, leave it out")
        return Sampler(X, y, loss=loss, method=method, weights=weights, rng=rng).draw(size, rng=rng)
    if size is not None or epsilon is None or delta is None:
        raise ValueError("give either size, or both epsilon and delta")
    if _as_method(method, METHODS) not in BOUNDED_METHODS:
        raise ValueError(f"{method!r} has no epsilon guarantee; give size, or use 'sensitivity'")
    if max(as_positive(epsilon, "epsilon"), as_positive(delta, "delta")) >= 1:
        raise ValueError(f"epsilon and delta must be below 1, not {epsilon} and {delta}")
    constant = as_positive(constant, "constant")
    sampler = Sampler(X, y, loss=loss, method=method, weights=weights)
    d, t = sampler._data.X.shape[1] + 1, max(sampler._plan.total or 0, 1)
    draws = constant * t / epsilon / epsilon * (d * math.log(t) - math.log(delta))
    return sampler._result(sampler._plan.draw(draws, rng, independent=True))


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
        Any two labels for a classifier, or numbers for a regression.
    loss : Loss
        Such as ``Logistic(C=1.0)``.
    method : {"sensitivity", "fsvd"}
        This library's bounds, or the paper's, corrected.
    weights : (n,) array, optional
        The rows' weights, as for `sample_weight`.

    Returns
    -------
    (n,) array
        The bounds. They are not capped at 1, which would flatten them.

    Notes
    -----
    Row i's sensitivity is the supremum of wᵢ f(pᵢ, x) / Σ wⱼ f(pⱼ, x) over the queries x.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.sensitivities([[1, 0], [1, 0], [0, 5]], loss=nc.Lz(2)).round(6)
    array([0.5, 0.5, 1. ])
    """
    method, everything = _as_method(method, BOUNDED_METHODS), as_data(X, y, weights, loss)
    return expand(_bounds(everything.weighted_part()[0], loss, method), everything.weights > 0)


def reduce_chunk(
    data: Data, loss: Loss, size: int, method: str, rng: np.random.Generator, share: float = 1.0
) -> tuple[Coreset, float | None]:
    """A coreset of checked rows of positive weight, and its total sensitivity if it has one.

    The rows are `share` of a larger set by weight, and own that share of the loss's penalty. They
    may be of one class. The hinge loss then has no useful bound and neither classifier has a pilot
    fit, so those cases fall back on what does work.
    """
    method = _as_method(method, METHODS)
    if isinstance(loss, PenalisedLoss):
        loss = loss._for_share(share)
    if classifies(loss) and np.ptp(data.y) == 0:
        if isinstance(loss, LinearModelLoss) and loss._bounds_need_both_classes:
            return ImportanceSampler(data.weights, data.weights).stratified(size, rng), None
        method = "sensitivity" if method == "calibrated" else method
    plan = _Plan(data, loss, method, rng)
    return plan.draw(size, rng), plan.total


class _Plan:
    """How one method draws from checked rows of positive weight. Pickled samplers hold one."""

    def __init__(self, data: Data, loss: Loss, method: str, rng: np.random.Generator) -> None:
        self._data = data
        scores = data.weights if method == "uniform" else _bounds(data, loss, method)
        self.total = float(scores.sum()) if method in BOUNDED_METHODS else None
        # The paper's method and the baseline keep the paper's independent draws.
        stratified = method in ("sensitivity", "calibrated")
        strata = _strata(data, loss) if stratified else (None, None)
        self._sampler = ImportanceSampler(scores, data.weights, *strata)
        self._draw = self._sampler.stratified if stratified else self._sampler.independent
        if method == "calibrated":
            with serial_blas():
                self._draw = calibrate(data, loss, self._sampler, rng).draw

    def draw(self, size: float, rng: np.random.Generator, *, independent: bool = False) -> Coreset:
        if size >= len(weights := self._data.weights):
            return Coreset(np.arange(len(weights)), weights)
        return (self._sampler.independent if independent else self._draw)(math.ceil(size), rng)


def _strata(data: Data, loss: Loss) -> tuple[Any, Mask | None]:
    """The key along which draws are spread, and the positive class if there is one."""
    positive = data.y > 0 if classifies(loss) else None
    if isinstance(loss, LinearModelLoss) and data.y is not None:
        return loss._strata(*data), positive
    return positive, positive


def _as_method(method: str, known: tuple[str, ...]) -> str:
    return look_up(method, {name: name for name in known}, "method")


def _bounds(data: Data, loss: Loss, method: str) -> Array:
    find = loss.bounds
    if method == "fsvd":
        find = as_factorisable(loss, "use method='sensitivity', or a NearConvex loss")._fsvd_bounds
    with serial_blas():
        bounds = np.asarray(find(*data), dtype=np.float64)
    if bounds.shape != data.weights.shape or not (bounds.min() >= 0 and bounds.sum() < np.inf):
        raise ValueError(
            f"the bounds of {loss!r} must be one finite, non-negative number for each row; "
            "if they overflowed, rescale the data, the weights or the loss"
        )
    return bounds

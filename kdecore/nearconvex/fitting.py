"""What can be asked of a loss besides a sample: its value, its minimiser and its f-SVD."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, as_floats, as_points
from kdecore.nearconvex.data import Data, as_data, check_query_length
from kdecore.nearconvex.losses.base import as_factorisable, linear_model
from kdecore.nearconvex.matching.laplace import fitted
from kdecore.nearconvex.protocol import Loss, as_solvable
from kdecore.nearconvex.sensitivity.fsvd import FSVD
from kdecore.nearconvex.solvers import newton_update

_TERMS_PER_BLOCK = 2**18
"""`total_loss` evaluates about this many pairs of a row and a query at a time."""


def total_loss(
    queries: ArrayLike,
    X: Any,
    y: ArrayLike | None = None,
    *,
    loss: Loss,
    weights: ArrayLike | None = None,
) -> Array:
    """The loss of weighted data at one query or at many.

    Parameters
    ----------
    queries : (p,) or (k, p) array
        For a linear model, the coefficients and then the intercept.
    X : (n, d) array, data frame or SciPy sparse matrix
        The rows.
    y : (n,) array, optional
        Class labels of any type for a classifier, or numbers for a regression.
    loss : Loss
        Such as ``Logistic(C=1.0)``.
    weights : (n,) array, optional
        The rows' weights, as for `sample_weight`.

    Returns
    -------
    float or (k,) array
        The sum Σ wᵢ f(pᵢ, x) at each query x, with any penalty.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.total_loss([[0.0], [1.0]], [0.0, 3.0], loss=nc.SquaredDistance())
    array([9., 5.])
    """
    data = _weighted_data(X, y, weights, loss)
    given = as_floats(queries, "queries")
    batch = as_points(np.atleast_2d(given), "queries")
    queries_per_block = max(1, _TERMS_PER_BLOCK // len(data.weights))
    parts = blocks(len(batch), queries_per_block)
    values = np.concatenate([data.weights @ loss.terms(*data, batch[part]) for part in parts])
    if given.ndim <= 1:
        return values[0]
    return values


def fit(
    X: Any, y: ArrayLike | None = None, *, loss: Loss, weights: ArrayLike | None = None
) -> Array:
    """The query with the least loss.

    Each loss says how it is solved, and whether the minimum may be a local one. Of two class
    labels, the one that sorts last is the positive one.

    Parameters
    ----------
    X : (n, d) array, data frame or SciPy sparse matrix
        The rows.
    y : (n,) array, optional
        Class labels of any type for a classifier, or numbers for a regression.
    loss : Loss
        Such as ``Logistic(C=1.0)``.
    weights : (n,) array, optional
        The rows' weights, as for `sample_weight`.

    Returns
    -------
    (p,) array
        For a linear model, the coefficients and then the intercept.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.fit([0, 1, 2], [1, 3, 5], loss=nc.Lz(2)).round(6)
    array([2., 1.])
    """
    data = _weighted_data(X, y, weights, loss)
    return fitted(data, as_solvable(loss, "fit"))


def newton_step(
    query: ArrayLike,
    X: Any,
    y: ArrayLike | None = None,
    *,
    loss: Loss,
    weights: ArrayLike | None = None,
) -> Array:
    """Improve a fit, such as a coreset's, by one Newton step on all the data.

    For a single model this is usually more accurate than a larger coreset.

    Parameters
    ----------
    query : (p,) array
        The coefficients and then the intercept.
    X : (n, d) array, data frame or SciPy sparse matrix
        The rows.
    y : (n,) array
        Class labels of any type for a classifier, or numbers for a regression.
    loss : Loss
        The loss of a linear model: any built-in one but `Resistant` and `SquaredDistance`.
    weights : (n,) array, optional
        The rows' weights, as for `sample_weight`.

    Returns
    -------
    (p,) array
        The improved query.

    Notes
    -----
    The step is -H⁻¹g, for the loss's gradient g and Hessian H with any kink smoothed. It is halved
    until it lowers the loss.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.newton_step([0, 0], [0, 1, 2], [1, 3, 5], loss=nc.Lz(2)).round(6)
    array([2., 1.])
    """
    data = _weighted_data(X, y, weights, loss)
    start = as_points(query, "query").ravel()
    model = linear_model(loss, data)
    if model is None:
        raise ValueError(
            "newton_step needs labels and a linear model, such as Logistic, Hinge or Lz; try fit"
        )
    check_query_length(start[None], len(model.ridge))
    theta = newton_update(model, model.from_query(start))
    return model.to_query(theta)


def fsvd(
    X: Any, y: ArrayLike | None = None, *, loss: Loss, weights: ArrayLike | None = None
) -> FSVD:
    """The f-SVD, an ellipsoid that sandwiches the loss.

    Parameters
    ----------
    X : (n, d) array, data frame or SciPy sparse matrix
        The rows.
    y : (n,) array, optional
        Class labels of any type for a classifier, or numbers for a regression.
    loss : Loss
        Such as ``Logistic(C=1.0)``.
    weights : (n,) array, optional
        The rows' weights, as for `sample_weight`.

    Returns
    -------
    FSVD
        U, D, V and alpha, with |DVᵀx| ≤ (Σ wᵢ g(pᵢ, x)^z)^(1/z) ≤ alpha |DVᵀx| for every x.

    Notes
    -----
    Dependent columns give a shorter D, and sparse rows are never made dense.

    ====================  ====================  =================================  ==========
    Loss                  Rows p                g and z                            Found by
    ====================  ====================  =================================  ==========
    `Logistic`, `Hinge`   X                     abs(p·x), 2                        the SVD
    `Lz`                  X, or (X, 1, y)       abs(p·x), its z                    Lewis
    `Resistant`           X, or (X, 1, y)       abs(p·x)/max(1, p's dual norm), 1  Lewis
    `SquaredDistance`     (X, squared norm, 1)  abs(p·x), 1                        Lewis
    `NearConvex`          X                     its own                            Löwner
    ====================  ====================  =================================  ==========

    References
    ----------
    Tukan, Maalouf and Feldman (2020), "Coresets for Near-Convex Functions", NeurIPS:
    Definition 4.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> nc.fsvd([[3, 0], [0, 4]], loss=nc.Lz(2)).D.round(6)
    array([4., 3.])
    """
    everything = as_data(X, y, weights, loss)
    loss = as_factorisable(loss, "describe it as a NearConvex loss")
    data, _ = everything.weighted_part()
    norm = loss._factorise(*data)
    with np.errstate(over="ignore"):  # A row of weight zero may be huge.
        rows = loss._rows(everything.X, everything.y)
    return FSVD(norm.D, norm.V, norm.alpha, rows.copy(), norm.axes)


def _weighted_data(X: Any, y: ArrayLike | None, weights: ArrayLike | None, loss: Loss) -> Data:
    """Check the arguments, and return the rows of positive weight."""
    data, _ = as_data(X, y, weights, loss).weighted_part()
    return data

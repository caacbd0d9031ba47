"""The methods that every loss must have, and the optional ones."""

from typing import Any, Protocol, cast, runtime_checkable

from kdecore._utils.validation import Array
from kdecore.nearconvex.matrices import Matrix


@runtime_checkable
class Loss(Protocol):
    """A loss that is a weighted sum of one term for each row.

    Any object with the methods `terms` and `bounds` is one. A loss that also has
    ``solve(X, y, weights)``, which returns the best query, works with `fit` and with the
    "calibrated" method. Only "sensitivity" needs `bounds`, so a log-likelihood may leave it out.

    Notes
    -----
    The loss at the query x is F(x) = Σ wᵢ f(pᵢ, x).

    The library checks the data first. `X` arrives as a finite float64 array or a
    `scipy.sparse.csr_array`, `weights` as positive numbers, and `y` as numbers or None. If the loss
    has the attribute ``classifies = True``, `y` arrives as -1 and +1. If it has
    ``multiclass = True`` as well, `y` has a column of booleans for each class, in sorted order.

    Examples
    --------
    The distance to a point on the line, whose bound follows from the triangle inequality:

    >>> import numpy as np
    >>> from kdecore import nearconvex as nc
    >>> class Distance:
    ...     def terms(self, X, y, weights, queries):
    ...         return abs(X - queries.T)
    ...     def bounds(self, X, y, weights):
    ...         gaps = abs(X[:, 0] - np.average(X[:, 0], weights=weights))
    ...         return weights * (2 * gaps / (weights @ gaps) + 1 / weights.sum())
    >>> nc.coreset(np.arange(1000), loss=Distance(), size=20, rng=0).size
    20
    """

    def terms(self, X: Matrix, y: Any, weights: Array, queries: Array) -> Array:
        """Each row's unweighted loss at each query.

        Parameters
        ----------
        X : (n, d) array or scipy.sparse.csr_array
            Finite rows.
        y : (n,) array or None
            Numbers, which for a classifier are -1 and +1.
        weights : (n,) array
            Positive weights. A penalty is shared out evenly over their total.
        queries : (k, p) array
            One query in each row.

        Returns
        -------
        (n, k) array
            The terms f(pᵢ, x), so that ``weights @ terms`` is the loss.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore import nearconvex as nc
        >>> X = np.array([[0.0], [3.0]])
        >>> nc.SquaredDistance().terms(X, None, np.ones(2), np.array([[1.0]]))
        array([[1.],
               [4.]])
        """

    def bounds(self, X: Matrix, y: Any, weights: Array) -> Array:
        """For each row, an upper bound on its weighted share of the loss at any query.

        Parameters
        ----------
        X : (n, d) array or scipy.sparse.csr_array
            Finite rows.
        y : (n,) array or None
            Numbers, which for a classifier are -1 and +1.
        weights : (n,) array
            Positive weights.

        Returns
        -------
        (n,) array
            Numbers sᵢ with wᵢ f(pᵢ, x) ≤ sᵢ F(x) for every x.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore import nearconvex as nc
        >>> nc.SquaredDistance().bounds(np.array([[0.0], [3.0]]), None, np.array([2.0, 1.0]))
        array([1., 1.])
        """


@runtime_checkable
class SolvableLoss(Loss, Protocol):
    """A loss that can find its own minimiser."""

    def solve(self, X: Matrix, y: Any, weights: Array) -> Array:
        """The query with the least loss. Each class says how it is found.

        Parameters
        ----------
        X : (n, d) array or scipy.sparse.csr_array
            Finite rows.
        y : (n,) array or None
            Numbers, which for a classifier are -1 and +1.
        weights : (n,) array
            Positive weights.

        Returns
        -------
        (p,) array
            A minimiser, which may be a local one if the loss is not convex.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore import nearconvex as nc
        >>> nc.SquaredDistance().solve(np.array([[0.0], [3.0]]), None, np.array([2.0, 1.0]))
        array([1.])
        """


def classifies(loss: Loss) -> bool:
    """Whether the loss takes its labels as classes."""
    return bool(getattr(loss, "classifies", False))


def is_binary(loss: Loss) -> bool:
    """Whether the loss takes exactly two classes, as -1 and +1."""
    return classifies(loss) and not getattr(loss, "multiclass", False)


def can_solve(loss: Loss) -> bool:
    return callable(getattr(loss, "solve", None))


def as_solvable(loss: Loss, purpose: str) -> SolvableLoss:
    """Return the loss if it has `solve`. Otherwise raise an error that names the `purpose`."""
    if not can_solve(loss):
        raise ValueError(
            f"{purpose} needs a loss with a `solve` method, which {type(loss).__name__} lacks"
        )
    return cast(SolvableLoss, loss)

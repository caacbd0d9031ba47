"""What a loss must provide, and what more it may."""

from typing import Any, Protocol, runtime_checkable

from kdecore._utils.validation import Array
from kdecore.nearconvex.matrices import Matrix


@runtime_checkable
class Loss(Protocol):
    """A loss that is a weighted sum of one term for each row. Any object with these methods is one.

    The library checks the data first. `X` arrives as a finite float64 array or a
    `scipy.sparse.csr_array`, `weights` as positive numbers, and `y` as numbers or None. If the loss
    has the attribute ``classifies = True``, `y` arrives as -1 and +1.

    A loss that also has ``solve(X, y, weights)``, which returns the best query, works with `fit`
    and with the "calibrated" method.

    Examples
    --------
    The distance to a point on the line, whose bound follows from the triangle inequality:

    >>> import numpy as np
    >>> class Distance:
    ...     def terms(self, X, y, weights, queries):
    ...         return abs(X - queries.T)
    ...     def bounds(self, X, y, weights):
    ...         gaps = abs(X[:, 0] - np.average(X[:, 0], weights=weights))
    ...         return weights * (2 * gaps / (weights @ gaps) + 1 / weights.sum())
    >>> isinstance(Distance(), Loss)
    True
    """

    def terms(self, X: Matrix, y: Any, weights: Array, queries: Array) -> Array:
        """Each row's unweighted loss at each of `(k, p)` queries, with shape `(n, k)`."""

    def bounds(self, X: Matrix, y: Any, weights: Array) -> Array:
        """For each row, an upper bound on its weighted share of the loss at any query."""


def capability(loss: Loss, name: str, purpose: str) -> Any:
    """An optional method of the loss, or an error that says what needs it."""
    if not hasattr(loss, name):
        raise ValueError(
            f"{purpose} needs a loss with a `{name}` method, which {type(loss).__name__} lacks"
        )
    return getattr(loss, name)

"""Checking a user's rows, labels and weights."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from kdecore._utils.validation import Array, Indices, as_floats, as_matrix, as_weights, check_finite
from kdecore.nearconvex.matrices import Matrix
from kdecore.nearconvex.protocol import Loss, classifies

LARGEST_VALUE = 1e100
"""Larger entries are refused, since sums of their squares must not overflow."""


class Data(NamedTuple):
    """Checked rows, with labels as a loss takes them (±1, numbers or None) and their weights."""

    X: Matrix
    y: Any
    weights: Array

    def take(self, rows: NDArray[Any], weights: Array | None = None) -> "Data":
        """Some of the rows, with their own weights unless others are given."""
        y = None if self.y is None else self.y[rows]
        return Data(self.X[rows], y, self.weights[rows] if weights is None else weights)

    def weighted_part(self) -> tuple["Data", Indices | None]:
        """The rows of positive weight, and their numbers unless that is all of them."""
        if self.weights.all():
            return self, None
        rows = np.flatnonzero(self.weights)
        return self.take(rows), rows


def as_data(X: Any, y: ArrayLike | None, weights: ArrayLike | None, loss: Loss) -> Data:
    """Check everything that a public function is given."""
    if isinstance(loss, type) or not isinstance(loss, Loss):
        raise ValueError(
            "loss must be an object with `terms` and `bounds` methods, such as Logistic(C=1.0), "
            f"not {loss!r}"
        )
    rows = as_rows(X)
    masses = as_weights(weights, rows.shape[0])
    if y is None:
        if classifies(loss):
            raise ValueError(f"{type(loss).__name__} needs class labels; give them as y")
        return Data(rows, None, masses)
    labels = as_labels(y, len(masses))
    if classifies(loss):
        return Data(rows, _as_signs(labels, masses), masses)
    targets = as_floats(labels, "y")
    _check_values(targets, "y")
    return Data(rows, targets, masses)


def as_rows(X: Any, name: str = "X") -> Matrix:
    """Finite rows as a float64 array, or as a CSR array if they are sparse."""
    if not sparse.issparse(X):
        rows = as_matrix(X, name)
        _check_values(rows, name)
        return rows
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind == "c":
        raise ValueError(f"{name} must be a real matrix with at least one row and one column")
    matrix = sparse.csr_array(X, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    # A row's sum of sizes is NaN, infinite or huge just when one of its entries is.
    _check_values(abs(matrix).sum(axis=1), name)
    return matrix


def as_labels(y: ArrayLike, n: int) -> NDArray[Any]:
    """One label of any type for each of `n` rows, none of them missing."""
    labels = np.asarray(y)
    if labels.shape not in ((n,), (n, 1)):
        raise ValueError(f"y must have shape ({n},), one label for each row, not {labels.shape}")
    if np.ma.is_masked(y):
        raise ValueError("y has masked entries; remove those rows or fill them in")
    if labels.dtype.kind == "f":
        check_finite(labels, "y")
    elif labels.dtype.kind in "mM" and (missing := np.isnat(labels)).any():
        raise ValueError(f"y is missing in row {missing.argmax()}; remove that row or fill it in")
    elif labels.dtype.kind == "O" or (labels.dtype.kind == "U" and labels is not y):
        # In a list of text, NumPy would turn NaN into the class "nan".
        for row, label in enumerate(np.asarray(y, dtype=object).flat):
            # NaN differs from itself, and pandas' NA will not say.
            if label is None or not isinstance(same := label == label, bool | np.bool_) or not same:
                raise ValueError(f"y is missing (NaN) in row {row}; remove that row or fill it in")
    return labels.reshape(n)


def refuse_labels(y: Any, loss: Loss) -> None:
    """For a loss of the rows alone, which must not ignore labels in silence."""
    if y is not None:
        raise ValueError(
            f"{type(loss).__name__} takes no labels; leave out y, or make it a column of X"
        )


def check_query_length(queries: Array, length: int) -> None:
    if queries.shape[1] != length:
        raise ValueError(f"a query for these data has {length} entries, not {queries.shape[1]}")


def _check_values(values: Array, name: str) -> None:
    flat = values.ravel()
    # One fast pass settles the usual case: the sum of squares shows any NaN or huge entry.
    with np.errstate(all="ignore"):
        if flat @ flat <= LARGEST_VALUE**2:
            return
    check_finite(values, name)
    if abs(flat).max() > LARGEST_VALUE:
        raise ValueError(f"{name} has entries above {LARGEST_VALUE:g}; change its units")


def _as_signs(labels: NDArray[Any], weights: Array) -> Array:
    """+1 for the label that sorts last, as in scikit-learn, and -1 for the other."""
    differs = labels != labels[0]
    first, second = labels[0], labels[np.argmax(differs)]
    if not differs.any():
        raise ValueError(f"y has only one class ({first}); this loss needs rows of two classes")
    if (others := differs & (labels != second)).any():
        raise ValueError(
            f"y has more than two classes ({first}, {second}, {labels[np.argmax(others)]}, ...); "
            "compare one class with the rest, or use a regression loss"
        )
    if weights.min() == 0 and not (weights[differs].any() and weights[~differs].any()):
        raise ValueError("only one class has any weight; this loss needs rows of two classes")
    try:
        ascending = first < second
    except TypeError:
        ascending = str(first) < str(second)
    return (2 * (differs == ascending).view(np.int8) - 1).astype(np.float64)

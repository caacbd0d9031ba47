"""Checking a user's rows, labels and weights."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from kdecore._utils.dask_partitions import computed
from kdecore._utils.frames import check_indexes
from kdecore._utils.validation import (
    Array,
    Indices,
    Mask,
    TooLargeError,
    as_floats,
    as_matrix,
    as_weights,
    check_finite,
)
from kdecore.nearconvex.matrices import Matrix, largest_entries
from kdecore.nearconvex.protocol import Loss, classifies, is_binary

LARGEST_VALUE = 1e100
"""Larger entries are refused, since sums of their squares must not overflow."""

MAX_CLASSES = 256
TOO_MANY_CLASSES = f"y has more than {MAX_CLASSES} classes; merge some, or use a regression loss"


class Data(NamedTuple):
    """Checked rows, with labels as a loss takes them (see `Loss`) and their weights."""

    X: Matrix
    y: Any
    weights: Array

    def take(self, rows: NDArray[Any] | slice, weights: Array | None = None) -> "Data":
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
    """Check everything that a public function is given. A row of weight zero may hold anything."""
    check_loss(loss)
    X, y, weights = computed((X, y, weights))
    check_indexes(X=X, y=y, weights=weights)
    rows = _as_float_matrix(X, "X")
    masses = as_weights(weights, rows.shape[0])
    used = masses > 0
    _check_values(rows, "X", used)
    if y is None:
        if classifies(loss):
            raise ValueError(f"{type(loss).__name__} needs class labels; give them as y")
        return Data(rows, None, masses)
    labels = as_labels(y, len(masses), used)
    if classifies(loss):
        return Data(rows, (_as_signs if is_binary(loss) else _as_members)(labels, used), masses)
    targets = as_floats(y, "y").ravel()
    _check_values(targets, "y", used)
    return Data(rows, targets, masses)


def with_classes(X: Matrix, y: Any, weights: Array, loss: Loss, classes: Collection[Any]) -> Data:
    """Checked rows that are part of a larger set, and so may lack some of its classes."""
    if not classifies(loss):
        return Data(X, None if y is None else as_floats(y, "y"), weights)
    members = _members_of(y, classes)
    if not (known := members.any(axis=1)).all():
        raise ValueError(
            f"y has the class {y[known.argmin()]}, which the coreset lacks; ask for a larger size"
        )
    return Data(X, 2.0 * members[:, -1] - 1 if is_binary(loss) else members, weights)


def is_eager_frame(X: Any) -> bool:
    if not hasattr(X, "columns"):
        return False
    import narwhals

    return hasattr(X, "iloc") or narwhals.from_native(X, pass_through=True) is not X


def rows_of_frame(frame: Any, rows: Indices) -> Any:
    """A data frame of the same library, with the same labels and types."""
    if hasattr(frame, "iloc"):  # pandas may use a label twice, which Narwhals refuses.
        return frame.iloc[rows]
    import narwhals

    return narwhals.from_native(frame, eager_only=True)[rows.tolist(), :].to_native()


def check_loss(loss: Loss) -> None:
    if isinstance(loss, type) or not callable(getattr(loss, "terms", None)):
        raise ValueError(
            f"loss must be an object with a `terms` method, such as Logistic(C=1.0), not {loss!r}"
        )


def class_members(data: Data, loss: Loss) -> Mask:
    """A column for each class, which marks its rows. There are none unless the loss classifies."""
    if is_binary(loss):
        return np.column_stack([data.y < 0, data.y > 0])
    return data.y if classifies(loss) else np.zeros((len(data.weights), 0), dtype=bool)


def class_codes(data: Data, loss: Loss) -> Indices:
    """The number of each row's class. Unless the loss classifies, all rows are of one."""
    members = class_members(data, loss)
    return members.argmax(axis=1) if members.size else np.zeros(len(members), np.intp)


def class_totals(codes: Indices, weights: Array, classes: int = 0) -> Array:
    return np.bincount(codes, weights, classes).astype(np.float64)


def has_classes(data: Data, loss: Loss) -> bool:
    """Whether a classifier's rows are of two classes or more, and of every one that y lists."""
    members = class_members(data, loss)
    return members.shape[1] != 1 and bool(members.any(axis=0).all())


def check_room_for_classes(data: Data, loss: Loss, size: int) -> None:
    if size < (classes := class_members(data, loss).shape[1]):
        raise ValueError(
            f"a coreset needs a row of each of the {classes} classes, and size is {size}; ask for "
            "more rows, or merge some classes"
        )


def with_class_totals(weights: Array, codes: Indices, totals: Array) -> Array:
    """The weights, scaled within each class to add up to its total."""
    return weights * totals[codes] / class_totals(codes, weights)[codes]


def classes_of(labels: NDArray[Any]) -> set[Any]:
    return set(labels if labels.dtype.kind == "O" else np.unique(labels))


def sorted_classes(classes: Collection[Any]) -> list[Any]:
    """In scikit-learn's order, or by their text if they are of mixed types."""
    try:
        return sorted(classes)
    except TypeError:
        return sorted(classes, key=str)


def as_rows(X: Any, name: str = "X", used: Mask | bool = True) -> Matrix:
    """Rows as a float64 array, or as a CSR array if they are sparse. The `used` ones are finite."""
    rows = _as_float_matrix(X, name)
    _check_values(rows, name, used)
    return rows


def as_labels(y: ArrayLike, n: int, used: Mask | bool = True) -> NDArray[Any]:
    """One label of any type for each of `n` rows. None of the `used` rows' labels is missing."""
    given = np.asarray(y)
    if given.shape not in ((n,), (n, 1)):
        raise ValueError(f"y must have shape ({n},), one label for each row, not {given.shape}")
    if np.ma.is_masked(y):
        raise ValueError("y has masked entries; remove those rows or fill them in")
    labels, kind = given.reshape(n), given.dtype.kind
    if kind == "f":
        check_finite(np.where(used, labels, 0), "y")
    elif kind in "mM" and (missing := np.isnat(labels) & used).any():
        raise ValueError(f"y is missing in row {missing.argmax()}; remove that row or fill it in")
    # In a list of text, NumPy would turn NaN into the class "nan".
    elif kind == "O" or (kind == "U" and given is not y):
        for row, label in enumerate(np.where(used, np.asarray(y, dtype=object).ravel(), 0)):
            # NaN differs from itself, and pandas' NA will not say.
            if label is None or not isinstance(same := label == label, bool | np.bool_) or not same:
                raise ValueError(f"y is missing (NaN) in row {row}; remove that row or fill it in")
    return labels


def refuse_labels(y: Any, loss: Loss) -> None:
    """For a loss of the rows alone, which must not ignore labels in silence."""
    if y is not None:
        raise ValueError(
            f"{type(loss).__name__} takes no labels; leave out y, or make it a column of X"
        )


def check_query_length(queries: Array, length: int) -> None:
    if queries.shape[1] != length:
        raise ValueError(f"a query for these data has {length} entries, not {queries.shape[1]}")


def _as_float_matrix(X: Any, name: str) -> Matrix:
    if not sparse.issparse(X):
        return as_matrix(X, name)
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind == "c":
        raise ValueError(f"{name} must be a real matrix with at least one row and one column")
    matrix = sparse.csr_array(X, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    return matrix


def _check_values(values: Matrix, name: str, used: Mask | bool) -> None:
    if sparse.issparse(values):
        # A row's sum of sizes is NaN, infinite or huge just when one of its entries is.
        values = abs(values).sum(axis=1)
    flat = values.ravel()
    # One fast pass settles the usual case: the sum of squares shows any NaN or huge entry.
    with np.errstate(all="ignore"):
        if flat @ flat <= LARGEST_VALUE**2:
            return
    sizes = np.where(used, largest_entries(values.reshape(len(values), -1)), 0)
    check_finite(sizes, name)
    if sizes.max() > LARGEST_VALUE:
        raise ValueError(f"{name} has entries above {LARGEST_VALUE:g}; change its units")


def _as_members(labels: NDArray[Any], used: Mask) -> Mask:
    # Whatever the unused rows hold, they join the class of the first used one.
    labels = labels[np.where(used, np.arange(len(used)), used.argmax())]
    if len(classes := classes_of(labels)) == 1:
        raise _one_class(labels[0], used)
    return _members_of(labels, classes)


def _members_of(labels: NDArray[Any], classes: Collection[Any]) -> Mask:
    if len(classes) > MAX_CLASSES:
        raise TooLargeError(TOO_MANY_CLASSES)
    return np.column_stack([labels == label for label in sorted_classes(classes)])


def _one_class(label: Any, used: Mask) -> ValueError:
    fault = "y has only one class" if used.all() else "only one class has any weight"
    return ValueError(f"{fault} ({label}); this loss needs rows of two classes")


def _as_signs(labels: NDArray[Any], used: Mask) -> Array:
    """+1 for the label that sorts last, as in scikit-learn, and -1 for the other."""
    if not used.all():
        # Whatever the unused rows hold, they join the class of the first used one.
        labels = labels[np.where(used, np.arange(len(used)), used.argmax())]
    differs = labels != labels[0]
    first, second = labels[0], labels[np.argmax(differs)]
    if not differs.any():
        raise _one_class(first, used)
    if (others := differs & (labels != second)).any():
        raise ValueError(
            f"y has more than two classes ({first}, {second}, {labels[np.argmax(others)]}, ...); "
            "use Softmax or a regression loss, or compare one class with the rest"
        )
    ascending = sorted_classes([first, second])[0] == first
    return (2 * (differs == ascending).view(np.int8) - 1).astype(np.float64)

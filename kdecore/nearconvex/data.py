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
from kdecore.coreset import Coreset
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
        """Return some of the rows, with their own weights unless others are given."""
        y = None if self.y is None else self.y[rows]
        if weights is None:
            weights = self.weights[rows]
        return Data(self.X[rows], y, weights)

    def rows_in(self, core: Coreset) -> "Data":
        """Return the rows that a coreset chose, with a writable copy of the coreset's weights."""
        return self.take(core.indices, np.array(core.weights))

    def weighted_part(self) -> tuple["Data", Indices | None]:
        """Return the rows of positive weight and their indices (None if all rows are)."""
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
    row_weights = as_weights(weights, rows.shape[0])
    used = row_weights > 0
    _check_values(rows, "X", used)
    if y is None:
        if classifies(loss):
            raise ValueError(f"{type(loss).__name__} needs class labels; give them as y")
        return Data(rows, None, row_weights)
    labels = as_labels(y, len(row_weights), used)
    if is_binary(loss):
        return Data(rows, _as_signs(labels, used), row_weights)
    if classifies(loss):
        return Data(rows, _as_members(labels, used), row_weights)
    targets = as_floats(y, "y").ravel()
    _check_values(targets, "y", used)
    return Data(rows, targets, row_weights)


def with_classes(X: Matrix, y: Any, weights: Array, loss: Loss, classes: Collection[Any]) -> Data:
    """Return some rows as `Data`, with labels encoded by the `classes` of the whole data set."""
    if not classifies(loss):
        targets = None if y is None else as_floats(y, "y")
        return Data(X, targets, weights)
    members = _members_of(y, classes)
    known = members.any(axis=1)
    if not known.all():
        raise ValueError(
            f"y has the class {y[known.argmin()]}, which the coreset lacks; ask for a larger size"
        )
    if is_binary(loss):
        signs = np.where(members[:, -1], 1.0, -1.0)
        return Data(X, signs, weights)
    return Data(X, members, weights)


def is_eager_frame(X: Any) -> bool:
    """Return whether X is a data frame in memory, from pandas or a library that Narwhals knows."""
    if not hasattr(X, "columns"):
        return False
    import narwhals

    is_pandas = hasattr(X, "iloc")
    # Narwhals passes through, unchanged, any object that it does not recognise.
    return is_pandas or narwhals.from_native(X, pass_through=True) is not X


def rows_of_frame(frame: Any, rows: Indices) -> Any:
    """Return some rows of a data frame, as a frame of the same library, labels and types."""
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
    """Return an `(n, classes)` mask of each row's class. A regression loss has no columns."""
    if is_binary(loss):
        return np.column_stack([data.y < 0, data.y > 0])
    if classifies(loss):
        return data.y
    return np.zeros((len(data.weights), 0), dtype=bool)


def class_codes(data: Data, loss: Loss) -> Indices:
    """Return the index of each row's class. For a regression loss every row has the index 0."""
    return codes_of(class_members(data, loss))


def codes_of(members: Mask) -> Indices:
    """Convert a mask from `class_members` to the index of each row's class."""
    if members.size == 0:
        return np.zeros(len(members), np.intp)
    return members.argmax(axis=1)


def class_totals(codes: Indices, weights: Array, classes: int = 0) -> Array:
    """Return the total weight of each class, padded with zeros to the length `classes`."""
    return np.bincount(codes, weights, minlength=classes).astype(np.float64)


def has_classes(data: Data, loss: Loss) -> bool:
    """Return False if a classifier's rows have only one class, or lack a class that y encodes."""
    members = class_members(data, loss)
    class_is_present = members.any(axis=0)
    return members.shape[1] != 1 and bool(class_is_present.all())


def check_room_for_classes(data: Data, loss: Loss, size: int) -> None:
    classes = class_members(data, loss).shape[1]
    if size < classes:
        raise ValueError(
            f"a coreset needs a row of each of the {classes} classes, and size is {size}; ask for "
            "more rows, or merge some classes"
        )


def with_class_totals(weights: Array, codes: Indices, totals: Array) -> Array:
    """Return the weights, scaled within each class to add up to that class's entry in `totals`."""
    return weights * totals[codes] / class_totals(codes, weights)[codes]


def classes_of(labels: NDArray[Any]) -> set[Any]:
    """Return the distinct labels."""
    if labels.dtype.kind == "O":  # np.unique sorts, and objects of mixed types cannot be sorted.
        return set(labels)
    return set(np.unique(labels))


def sorted_classes(classes: Collection[Any]) -> list[Any]:
    """Sort classes as scikit-learn does, or by their text if they are of mixed types."""
    try:
        return sorted(classes)
    except TypeError:
        return sorted(classes, key=str)


def as_rows(X: Any, name: str = "X", used: Mask | bool = True) -> Matrix:
    """Convert rows to a float64 array, or a CSR one if sparse, and check the `used` ones."""
    rows = _as_float_matrix(X, name)
    _check_values(rows, name, used)
    return rows


def as_labels(y: ArrayLike, n: int, used: Mask | bool = True) -> NDArray[Any]:
    """Return one label of any type for each of `n` rows, and check that `used` rows have one."""
    given = np.asarray(y)
    if given.shape not in ((n,), (n, 1)):
        raise ValueError(f"y must have shape ({n},), one label for each row, not {given.shape}")
    if np.ma.is_masked(y):
        raise ValueError("y has masked entries; remove those rows or fill them in")
    labels = given.reshape(n)
    kind = given.dtype.kind
    # In converting a list of text, NumPy turns NaN into the class "nan".
    is_converted_text = kind == "U" and given is not y
    if kind == "f":
        check_finite(np.where(used, labels, 0), "y")
    elif kind in "mM":  # Durations and dates.
        missing = np.isnat(labels) & used
        if missing.any():
            raise ValueError(
                f"y is missing in row {missing.argmax()}; remove that row or fill it in"
            )
    elif kind == "O" or is_converted_text:
        originals = np.asarray(y, dtype=object).ravel()
        for row, label in enumerate(np.where(used, originals, 0)):
            if _is_missing(label):
                raise ValueError(f"y is missing (NaN) in row {row}; remove that row or fill it in")
    return labels


def _is_missing(label: Any) -> bool:
    """Return whether a label is None, NaN or pandas' NA."""
    if label is None:
        return True
    equals_itself = label == label
    if not isinstance(equals_itself, bool | np.bool_):  # Comparing pandas' NA gives NA.
        return True
    return not equals_itself


def refuse_labels(y: Any, loss: Loss) -> None:
    """Raise if labels were given to a loss that takes none, which would otherwise ignore them."""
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
    """Raise if one of the `used` rows holds NaN, infinity or an entry above `LARGEST_VALUE`."""
    if sparse.issparse(values):
        # A row's absolute sum is NaN, infinite or huge just when one of its entries is.
        values = abs(values).sum(axis=1)
    flat = values.ravel()
    # One fast pass settles the usual case: the sum of squares shows any NaN or huge entry.
    with np.errstate(all="ignore"):
        if flat @ flat <= LARGEST_VALUE**2:
            return
    rows = values.reshape(len(values), -1)
    sizes = np.where(used, largest_entries(rows), 0)
    check_finite(sizes, name)
    if sizes.max() > LARGEST_VALUE:
        raise ValueError(f"{name} has entries above {LARGEST_VALUE:g}; change its units")


def _fill_unused(labels: NDArray[Any], used: Mask) -> NDArray[Any]:
    """Replace the labels of unused rows, which may be anything, by that of the first used row."""
    if used.all():
        return labels
    first_used = used.argmax()
    sources = np.where(used, np.arange(len(used)), first_used)
    return labels[sources]


def _as_members(labels: NDArray[Any], used: Mask) -> Mask:
    """Encode labels as an `(n, classes)` mask."""
    labels = _fill_unused(labels, used)
    classes = classes_of(labels)
    if len(classes) == 1:
        raise _one_class_error(labels[0], used)
    return _members_of(labels, classes)


def _members_of(labels: NDArray[Any], classes: Collection[Any]) -> Mask:
    if len(classes) > MAX_CLASSES:
        raise TooLargeError(TOO_MANY_CLASSES)
    return np.column_stack([labels == label for label in sorted_classes(classes)])


def _one_class_error(label: Any, used: Mask) -> ValueError:
    fault = "y has only one class" if used.all() else "only one class has any weight"
    return ValueError(f"{fault} ({label}); this loss needs rows of two classes")


def _as_signs(labels: NDArray[Any], used: Mask) -> Array:
    """Encode two classes as -1 and +1. As in scikit-learn, the label that sorts last is +1."""
    labels = _fill_unused(labels, used)
    first = labels[0]
    not_first = labels != first
    if not not_first.any():
        raise _one_class_error(first, used)
    second = labels[np.argmax(not_first)]
    neither = not_first & (labels != second)
    if neither.any():
        third = labels[np.argmax(neither)]
        raise ValueError(
            f"y has more than two classes ({first}, {second}, {third}, ...); "
            "use Softmax or a regression loss, or compare one class with the rest"
        )
    negative_label, _ = sorted_classes([first, second])
    is_positive = not_first if negative_label == first else ~not_first
    # Arithmetic on bytes is faster than np.where.
    signs = 2 * is_positive.view(np.int8) - 1
    return signs.astype(np.float64)

"""The chunks of a stream: their checks, their running totals, and what consumes them."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kdecore._utils.frames import column_labels, in_column_order
from kdecore._utils.validation import Array, Mask, as_floats, as_matrix, as_weights, check_finite
from kdecore.nearconvex.data import MAX_CLASSES, TOO_MANY_CLASSES, as_labels, as_rows
from kdecore.nearconvex.protocol import classifies, is_binary
from kdecore.streaming.merge_reduce import Rows


def part_names(labelled: bool) -> tuple[str, ...]:
    """What the user calls the parts of a chunk, in a stream for a loss or for a KDE."""
    return ("X", "y", "weights") if labelled else ("points", "weights")


@dataclass(frozen=True)
class Origin:
    """Where a chunk was cut from a file or an array, so that rows keep their numbers there.

    The chunk was cut from the rows `span`. It holds only `rows`, since a reader may drop some.
    """

    name: str
    span: range
    rows: NDArray[np.int64]


@dataclass(frozen=True)
class Chunk:
    """The next rows of a stream, unchecked."""

    X: Any
    y: Any = None
    weights: Any = None
    origin: Origin | None = None


@dataclass(frozen=True)
class Tally:
    """The counts and the form of the chunks so far. `dim` is None until there is a row."""

    chunks: int = 0
    n: int = 0
    weight: float = 0.0
    dim: int | None = None
    columns: tuple[str, ...] | None = None
    labelled: bool = False
    classes: tuple[Any, ...] = ()
    dropped: int = 0
    """Rows that count in `n` but that the reader of a file left out."""
    sum_of_squares: float = 0.0
    """The sum of the rows' squared shares of the weight, which is 1 over the effective size."""

    @property
    def column_order(self) -> tuple[str, ...]:
        """The columns' labels, or else their numbers, as in pandas."""
        if self.columns:
            return self.columns
        return tuple(map(str, range(self.dim or 0)))

    def followed_by(self, other: "Tally") -> "Tally":
        """The tally of both parts of a stream. Rows that cannot belong to one are refused."""
        if self.dim is not None and other.dim is not None:
            self._check_same_form(other)
        weight = self.weight + other.weight
        if not math.isfinite(weight):
            raise ValueError("the total weight overflows; divide all the weights by one number")
        sum_of_squares = 0.0
        for part in self, other:
            if part.weight > 0:
                sum_of_squares += part.sum_of_squares * (part.weight / weight) ** 2
        new_classes = tuple(label for label in other.classes if label not in self.classes)
        return Tally(
            chunks=self.chunks + other.chunks,
            n=self.n + other.n,
            weight=weight,
            dim=other.dim if self.dim is None else self.dim,
            columns=other.columns if self.columns is None else self.columns,
            labelled=self.labelled or other.labelled,
            classes=self.classes + new_classes,
            dropped=self.dropped + other.dropped,
            sum_of_squares=sum_of_squares,
        )

    def _check_same_form(self, other: "Tally") -> None:
        if other.dim != self.dim:
            raise ValueError(
                f"row 0 has {other.dim} columns, but the rows before it have {self.dim}; "
                "give every chunk the same columns"
            )
        ours = list(self.column_order)
        theirs = list(other.column_order)
        both_are_named = bool(self.columns and other.columns)
        is_permuted = set(ours) == set(theirs)
        if ours != theirs and (both_are_named or is_permuted):
            raise ValueError(f"its columns are {theirs}, not {ours}; rename or reorder them")
        if other.labelled != self.labelled:
            raise ValueError("only some of the rows have labels; give y with every chunk")

    def sample_size(self, counts: bool) -> float:
        """The number of observations, or Kish's effective number under importance weights."""
        return self.weight if counts else 1 / self.sum_of_squares


def renumbered(message: str, rows: NDArray[np.int64]) -> str:
    """An error's message, with its first "row k" changed to the table's own number, `rows[k]`."""

    def number(found: re.Match[str]) -> str:
        row = int(found[1])
        return f"row {rows[row]}" if row < len(rows) else found[0]

    return re.sub(r"\brow (\d+)", number, message, count=1)


class Sink(ABC):
    """What a pass over a stream feeds: an accumulator, or the summary of a first pass."""

    _tally = Tally()
    _first_chunk = 0

    @property
    def n(self) -> int:
        """The number of rows so far, those of weight zero included."""
        return self._tally.n

    @property
    def weight(self) -> float:
        """The total weight so far."""
        return self._tally.weight

    @abstractmethod
    def merge(self, other: Self) -> Self:
        """Append another's stream. The state is replaced, never edited, so copies can share it."""

    @abstractmethod
    def _update(self, chunk: Chunk) -> Self:
        """Take the next chunk."""

    @abstractmethod
    def _for_partition(self, number: int) -> Self:
        """An empty sink like this one, with its own seed, whose first chunk is `number`."""

    def _end_partition(self) -> None:  # noqa: B027
        """Shrink this sink, if that is cheap, before Dask sends it to another worker."""

    @contextmanager
    def _naming_chunk(self, origin: Origin | None = None) -> Iterator[None]:
        """Say in which chunk an error lies. Chunks, and the rows within one, count from 0."""
        try:
            yield
        except ValueError as error:
            if origin is None:
                error.args = (f"chunk {self._first_chunk + self._tally.chunks}: {error}",)
            else:
                error.args = (f"{origin.name}: {renumbered(str(error), origin.rows)}",)
            raise


def kept_row_count(sink: Sink) -> int:
    """The number of rows that reached the sink, which is its `n` less those a reader dropped."""
    return sink.n - sink._tally.dropped


def checked(tally: Tally, chunk: Chunk, loss: Any = None) -> tuple[Rows | None, Tally]:
    """A chunk's rows, or None if it has none, and the tally after it.

    A row of weight zero may hold NaN, or no label.
    """
    name = part_names(labelled=loss is not None)[0]
    origin = chunk.origin
    dropped = 0 if origin is None else len(origin.span) - len(origin.rows)
    X, columns = _in_stream_order(chunk.X, tally, name)
    if sparse.issparse(X) and loss is None:
        raise ValueError("a KDE needs dense points; convert each chunk with .toarray()")
    values = X if sparse.issparse(X) else as_floats(X, name)
    n = values.shape[0] if values.ndim else 1  # A lone number counts as one row.
    if n == 0:
        if any(part is not None and len(part) for part in (chunk.y, chunk.weights)):
            raise ValueError(f"{name} has no rows, but the labels or the weights have some")
        return None, tally.followed_by(Tally(chunks=1, n=dropped, dropped=dropped))

    weights, weight, sum_of_squares = _weights(chunk.weights, n)
    used = weights > 0
    values = _points(values, used) if loss is None else as_rows(values, name, used)
    labels, classes = _labels(chunk.y, used, loss, tally.classes)
    own = Tally(
        chunks=1,
        n=n + dropped,
        weight=weight,
        dim=values.shape[1],
        columns=columns,
        labelled=labels is not None,
        classes=classes,
        dropped=dropped,
        sum_of_squares=sum_of_squares,
    )
    if origin is None:
        index = np.arange(tally.n, tally.n + n)
    else:
        index = origin.rows + (tally.n - origin.span.start)
    return Rows(index, values, labels, weights), tally.followed_by(own)


def _in_stream_order(X: Any, tally: Tally, name: str) -> tuple[Any, tuple[str, ...] | None]:
    """X, with a data frame's columns put in the stream's order, and the columns' labels."""
    if len(getattr(X, "columns", ())) == len(tally.column_order):
        ordered = in_column_order(X, tally.column_order, name)
        if ordered is not X:
            return ordered, tally.columns
    return X, column_labels(X)


def _weights(given: Any, n: int) -> tuple[Array, float, float]:
    """A chunk's checked weights, their total, and the sum of their squared shares of it."""
    if given is None:
        return np.ones(n), float(n), 1 / n
    weights = as_floats(given, "weights")
    if weights.shape == (n,) and not weights.any():  # One chunk may have no weight at all.
        return weights, 0.0, 0.0
    weights = as_weights(weights, n)
    with np.errstate(over="ignore"):
        total = float(weights.sum())
    return weights, total, float(np.square(weights / total).sum())


def _points(values: Any, used: Mask) -> Any:
    points = as_matrix(values, "points")
    used_points = points if used.all() else np.where(used[:, None], points, 0)
    check_finite(used_points, "points")
    return points


def _labels(
    y: Any, used: Mask, loss: Any, classes: tuple[Any, ...]
) -> tuple[NDArray[Any] | None, tuple[Any, ...]]:
    """The checked labels, and `classes` extended by the new ones in rows that have weight."""
    if y is None:
        if classifies(loss):
            raise ValueError(f"{type(loss).__name__} needs class labels; give each chunk as (X, y)")
        return None, classes
    labels = as_labels(y, len(used), used)
    if not classifies(loss):
        as_rows(y, "y", used)  # This refuses responses that are not finite numbers.
        return labels, classes
    unknown = np.flatnonzero(used)  # This shrinks to the rows whose class is not in `classes`.
    for known in classes:
        unknown = unknown[labels[unknown] != known]
    while len(unknown):
        classes += (labels.item(unknown[0]),)
        if fault := too_many_classes(classes, loss):
            raise ValueError(f"in row {unknown[0]}, {fault}")
        unknown = unknown[labels[unknown] != classes[-1]]
    return labels, classes


def too_many_classes(classes: tuple[Any, ...], loss: Any) -> str | None:
    """An error message if the loss cannot take so many classes, or else None."""
    if len(classes) > 2 and is_binary(loss):
        return (
            f"y has more than two classes ({', '.join(map(repr, classes))}); use Softmax or a "
            "regression loss, or compare one class with the rest"
        )
    return TOO_MANY_CLASSES if len(classes) > MAX_CLASSES else None

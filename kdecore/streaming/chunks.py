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
from kdecore._utils.validation import Mask, as_floats, as_matrix, as_weights, check_finite
from kdecore.nearconvex.data import MAX_CLASSES, TOO_MANY_CLASSES, as_labels, as_rows
from kdecore.nearconvex.protocol import classifies, is_binary
from kdecore.streaming.merge_reduce import Rows

PARTS = {False: ("points", "weights"), True: ("X", "y", "weights")}


@dataclass(frozen=True)
class Origin:
    """Where a chunk was cut from a file or an array, so that rows keep their numbers there.

    The chunk stands for the rows `span`, of which it holds `rows`. The others were dropped.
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
    """Of the rows' shares of the weight. Its reciprocal is the effective size of the sample."""

    @property
    def column_order(self) -> tuple[str, ...]:
        """The columns' labels. Those that have none are known by their numbers, as in pandas."""
        return self.columns or tuple(map(str, range(self.dim or 0)))

    def followed_by(self, other: "Tally") -> "Tally":
        """The tally of both. Refuses rows that cannot belong to one stream."""
        if self.dim is not None and other.dim is not None:
            if other.dim != self.dim:
                raise ValueError(
                    f"row 0 has {other.dim} columns, but the rows before it have {self.dim}; "
                    "give every chunk the same columns"
                )
            ours, theirs = list(self.column_order), list(other.column_order)
            if ours != theirs and (set(ours) == set(theirs) or (self.columns and other.columns)):
                raise ValueError(f"its columns are {theirs}, not {ours}; rename or reorder them")
            if other.labelled != self.labelled:
                raise ValueError("only some of the rows have labels; give y with every chunk")
        classes = self.classes + tuple(new for new in other.classes if new not in self.classes)
        if not math.isfinite(weight := self.weight + other.weight):
            raise ValueError("the total weight overflows; divide all the weights by one number")
        squares = (p.sum_of_squares * (p.weight / weight) ** 2 for p in (self, other) if p.weight)
        return Tally(
            self.chunks + other.chunks,
            self.n + other.n,
            weight,
            self.dim or other.dim,
            self.columns or other.columns,
            self.labelled or other.labelled,
            classes,
            self.dropped + other.dropped,
            sum(squares, 0.0),
        )

    def sample_size(self, counts: bool) -> float:
        """The number of observations, or Kish's effective number under importance weights."""
        return self.weight if counts else 1 / self.sum_of_squares


def renumbered(message: str, rows: NDArray[np.int64]) -> str:
    """An error about some rows of a table, with the table's own number for the row it names."""

    def number(found: re.Match[str]) -> str:
        return f"row {rows[int(found[1])]}" if int(found[1]) < len(rows) else found[0]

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
        """Become smaller, if that is cheap, before being sent to another worker."""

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


def checked(tally: Tally, chunk: Chunk, loss: Any = None) -> tuple[Rows | None, Tally]:
    """A chunk's rows and the tally after it. A row of weight zero may hold NaN, or no label."""
    X, y, weights, origin = chunk.X, chunk.y, chunk.weights, chunk.origin
    name = PARTS[loss is not None][0]
    dropped = 0 if origin is None else len(origin.span) - len(origin.rows)
    columns = column_labels(X)
    if len(getattr(X, "columns", ())) == len(tally.column_order):
        ordered = in_column_order(X, tally.column_order, name)
        if ordered is not X:
            X, columns = ordered, tally.columns
    if sparse.issparse(X) and loss is None:
        raise ValueError("a KDE needs dense points; convert each chunk with .toarray()")
    values = X if sparse.issparse(X) else as_floats(X, name)
    if values.shape[:1] == (0,):
        if any(part is not None and len(part) for part in (y, weights)):
            raise ValueError(f"{name} has no rows, but the labels or the weights have some")
        return None, tally.followed_by(Tally(chunks=1, n=dropped, dropped=dropped))
    n = values.shape[0] if values.ndim else 1
    masses = np.ones(n) if weights is None else as_floats(weights, "weights")
    if weights is not None and (masses.shape != (n,) or masses.any()):
        masses = as_weights(masses, n)
    used = masses > 0
    values = _points(values, used) if loss is None else as_rows(values, name, used)
    labels, classes = _labels(y, used, loss, tally.classes)
    with np.errstate(over="ignore"):
        weight = float(masses.sum())
    form = values.shape[1], columns, labels is not None, classes
    squares = 1 / n
    if weights is not None:
        squares = float(np.square(masses / weight).sum()) if weight else 0.0
    own = Tally(1, n + dropped, weight, *form, dropped, squares)
    if origin is None:
        index = np.arange(tally.n, tally.n + n)
    else:
        index = origin.rows + (tally.n - origin.span.start)
    return Rows(index, values, labels, masses), tally.followed_by(own)


def _points(values: Any, used: Mask) -> Any:
    points = as_matrix(values, "points")
    check_finite(points if used.all() else np.where(used[:, None], points, 0), "points")
    return points


def _labels(
    y: Any, used: Mask, loss: Any, classes: tuple[Any, ...]
) -> tuple[NDArray[Any] | None, tuple[Any, ...]]:
    """The labels as given, and the classes that have been met in used rows, these included."""
    if y is None:
        if classifies(loss):
            raise ValueError(f"{type(loss).__name__} needs class labels; give each chunk as (X, y)")
        return None, classes
    labels = as_labels(y, len(used), used)
    if not classifies(loss):
        as_rows(y, "y", used)
        return labels, classes
    unknown = np.flatnonzero(used)
    for known in classes:
        unknown = unknown[labels[unknown] != known]
    while len(unknown):
        classes += (labels.item(unknown[0]),)
        if fault := too_many_classes(classes, loss):
            raise ValueError(f"in row {unknown[0]}, {fault}")
        unknown = unknown[labels[unknown] != classes[-1]]
    return labels, classes


def too_many_classes(classes: tuple[Any, ...], loss: Any) -> str | None:
    """The error's text, if the loss cannot take them all."""
    if len(classes) > 2 and is_binary(loss):
        return (
            f"y has more than two classes ({', '.join(map(repr, classes))}); use Softmax or a "
            "regression loss, or compare one class with the rest"
        )
    return TOO_MANY_CLASSES if len(classes) > MAX_CLASSES else None

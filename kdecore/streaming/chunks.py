"""The chunks of a stream: their checks, their running totals, and what consumes them."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kdecore._utils.validation import as_floats, as_points, as_weights
from kdecore.density.arguments import column_names
from kdecore.nearconvex.data import as_labels, as_rows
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

    def followed_by(self, other: "Tally") -> "Tally":
        """The tally of both. Refuses rows that cannot belong to one stream."""
        if self.dim is not None and other.dim is not None:
            if other.dim != self.dim:
                raise ValueError(
                    f"row 0 has {other.dim} columns, but the rows before it have {self.dim}; "
                    "give every chunk the same columns"
                )
            if self.columns and other.columns and self.columns != other.columns:
                raise ValueError(
                    f"its columns are {list(other.columns)}, not {list(self.columns)}; rename them"
                )
            if other.labelled != self.labelled:
                raise ValueError("only some of the rows have labels; give y with every chunk")
        classes = self.classes + tuple(new for new in other.classes if new not in self.classes)
        if len(classes) > 2:
            raise ValueError(_too_many(classes))
        if not math.isfinite(self.weight + other.weight):
            raise ValueError("the total weight overflows; divide all the weights by one number")
        return Tally(
            self.chunks + other.chunks,
            self.n + other.n,
            self.weight + other.weight,
            self.dim or other.dim,
            self.columns or other.columns,
            self.labelled or other.labelled,
            classes,
            self.dropped + other.dropped,
        )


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
    def _of_partition(self, number: int, chunks: Iterable[Chunk]) -> Self:
        """A new sink like this one that has taken these chunks, the first of which is `number`."""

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
    """A chunk's rows, some of which may have weight zero, and the tally after it."""
    X, y, weights, origin = chunk.X, chunk.y, chunk.weights, chunk.origin
    name = PARTS[loss is not None][0]
    dropped = 0 if origin is None else len(origin.span) - len(origin.rows)
    if tally.columns and set(getattr(X, "columns", [])) == set(tally.columns):
        X = X[list(tally.columns)] if tuple(X.columns) != tally.columns else X
    if sparse.issparse(X) and loss is None:
        raise ValueError("a KDE needs dense points; convert each chunk with .toarray()")
    values = X if sparse.issparse(X) else as_floats(X, name)
    if values.shape[:1] == (0,):
        if any(part is not None and len(part) for part in (y, weights)):
            raise ValueError(f"{name} has no rows, but the labels or the weights have some")
        return None, tally.followed_by(Tally(chunks=1, n=dropped, dropped=dropped))
    values = as_points(values, name) if loss is None else as_rows(values, name)
    n, dim = values.shape
    masses = np.ones(n) if weights is None else as_floats(weights, "weights")
    if weights is not None and (masses.shape != (n,) or masses.any()):
        masses = as_weights(masses, n)
    labels, classes = _labels(y, n, loss, tally.classes)
    with np.errstate(over="ignore"):
        weight = float(masses.sum())
    columns = column_names(X, None, dim)
    own = Tally(1, n + dropped, weight, dim, columns, labels is not None, classes, dropped)
    index = np.arange(n) if origin is None else origin.rows - origin.span.start
    return Rows(tally.n + index, values, labels, masses), tally.followed_by(own)


def _labels(
    y: Any, n: int, loss: Any, classes: tuple[Any, ...]
) -> tuple[NDArray[Any] | None, tuple[Any, ...]]:
    """The labels as given, and the classes that have been met, these included."""
    classifies = getattr(loss, "classifies", False)
    if y is None:
        if classifies:
            raise ValueError(f"{type(loss).__name__} needs class labels; give each chunk as (X, y)")
        return None, classes
    labels = as_labels(y, n)
    if not classifies:
        as_rows(labels, "y")
        return labels, classes
    unknown = np.ones(n, dtype=bool)
    for known in classes:
        unknown &= labels != known
    while unknown.any():
        row = int(np.argmax(unknown))
        classes += (labels.item(row),)
        if len(classes) > 2:
            raise ValueError(f"in row {row}, {_too_many(classes)}")
        unknown &= labels != classes[-1]
    return labels, classes


def _too_many(classes: tuple[Any, ...]) -> str:
    return (
        f"y has more than two classes ({', '.join(map(repr, classes))}); compare one class with "
        "the rest, or use a regression loss"
    )

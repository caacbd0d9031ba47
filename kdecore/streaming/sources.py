"""Where chunks come from: an iterable, one large array, or the partitions of a Dask collection."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from kdecore._utils.dask_partitions import (
    computed,
    is_frame,
    is_lazy,
    partitions,
    refuse_if_shuffled_apart,
    slice_of,
)
from kdecore._utils.frames import IndexBalance, check_indexes, column_labels
from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks
from kdecore.streaming.chunks import PARTS, Chunk, Origin, Sink

_CELLS_PER_CHUNK = 2**21
_FAN_IN = 4

S = TypeVar("S", bound=Sink)


class Feeder(ABC):
    """Makes passes over a stream."""

    @property
    def repeatable(self) -> bool:
        """Whether the stream can be read twice."""
        return True

    @abstractmethod
    def feed(self, sink: S, description: str = "streaming") -> S:
        """The sink, or a copy of it, after it has taken every chunk."""


@dataclass(frozen=True)
class Sequential(Feeder):
    """Chunks that this process reads in turn."""

    chunks: Iterable[Any]
    labelled: bool = False

    @property
    def repeatable(self) -> bool:
        return not isinstance(self.chunks, Iterator)

    def feed(self, sink: S, description: str = "streaming") -> S:
        balance = IndexBalance()
        with progress_bar(description, unit="row") as bar:
            for item in self.chunks:
                before = sink.n
                _take(item, self.labelled, sink, balance)
                bar.update(sink.n - before)
        balance.check()
        return sink


@dataclass(frozen=True)
class Partitioned(Feeder):
    """Iterables of chunks, which may hold `dask.delayed` values. Each is one task for Dask.

    Tasks leave their inputs unchanged and are seeded, so Dask can repeat those of a lost worker.
    """

    partitions: Sequence[Iterable[Any]]
    labelled: bool = False
    columns: Any = None
    """The labels of the columns, which may be delayed, in the order that every partition takes."""

    def feed(self, sink: S, description: str = "") -> S:
        from dask import delayed

        start, merge = delayed(_accumulate_partition), delayed(_merge_partitions)
        shared = delayed(sink, traverse=False), self.labelled, self.columns
        tasks = [start(number, chunks, *shared) for number, chunks in enumerate(self.partitions)]
        while len(tasks) > 1:
            tasks = [merge(*tasks[group]) for group in blocks(len(tasks), _FAN_IN)]
        if tasks:
            sink, balance = tasks[0].compute()
            balance.check()
        return sink


def _take(item: Any, labelled: bool, sink: Sink, balance: IndexBalance) -> None:
    chunk = _as_chunk(item, labelled)
    if chunk.origin is None:  # A slice of a table was checked with the whole.
        with sink._naming_chunk():
            balance.add(**{PARTS[labelled][0]: chunk.X}, y=chunk.y, weights=chunk.weights)
    sink._update(chunk)


def _accumulate_partition(
    number: int, items: Iterable[Any], empty: S, labelled: bool, columns: tuple[str, ...] | None
) -> tuple[S, IndexBalance]:
    sink, balance = empty._for_partition(number), IndexBalance()
    sink._tally = replace(sink._tally, columns=columns)
    for item in items:
        _take(item, labelled, sink, balance)
    sink._end_partition()
    return sink, balance


def _merge_partitions(*parts: tuple[S, IndexBalance]) -> tuple[S, IndexBalance]:
    (first, *others), balances = zip(*parts, strict=True)
    merged, total = copy.copy(first), IndexBalance()
    for other in others:
        merged.merge(other)
    for balance in balances:
        total.merge(balance)
    return merged, total


def as_source(chunks: Any, *beside: Any) -> Feeder:
    """`beside` holds the labels, if this is for a loss, and the weights; each may be None."""
    labelled, columns = len(beside) == 2, (chunks, *beside)
    if isinstance(chunks, Feeder):
        return chunks
    if _is_table(chunks):
        if is_lazy(chunks):
            return Partitioned([[parts] for parts in partitions(columns)], labelled)
        # A Dask frame has no slices by position.
        columns = computed(columns) if any(map(is_frame, beside)) else columns
        check_indexes(**dict(zip(PARTS[labelled], columns, strict=False)))
        return Sequential(_Slices(columns), labelled)
    if isinstance(chunks, str | bytes) or not isinstance(chunks, Iterable) or is_lazy(chunks):
        raise ValueError(
            "chunks must be an iterable of arrays, one array or data frame, or a Dask array or "
            f"data frame, not {type(chunks).__name__}; the command line streams files"
        )
    if any(part is not None for part in beside):
        raise ValueError(
            f"{' and '.join(PARTS[labelled][1:])} can go beside one array or data frame only; in "
            f"an iterable, give each chunk as a tuple ({', '.join(PARTS[labelled])})"
        )
    if not isinstance(chunks, list | tuple):
        return Sequential(chunks, labelled)
    if lazy := [part for chunk in chunks for part in _parts(chunk) if is_lazy(part)]:
        if any(map(_is_table, lazy)):
            raise ValueError(
                "give one Dask array or data frame, with its labels or weights as further "
                "arguments; concatenate several first"
            )
        from dask import delayed

        refuse_if_shuffled_apart(first := _parts(chunks[0]))
        labels = delayed(_column_labels)(first[0])
        return Partitioned([[chunk] for chunk in chunks], labelled, labels)
    if len(chunks) > 1:
        _refuse_ambiguous(chunks, labelled)
    return Sequential(chunks, labelled)


def _refuse_ambiguous(chunks: Sequence[Any], labelled: bool) -> None:
    """Some sequences could as well be one table, or the parts of one chunk."""
    if all(isinstance(row, list | tuple) and len(row) == len(chunks[0]) > 1 for row in chunks) and (
        all(isinstance(cell, Real) for cell in chunks[0])
    ):
        raise ValueError(
            "equal lists of numbers may be the rows of one table or chunks of points on a line; "
            "give the table as one array, or each chunk as an array"
        )
    names, shapes = PARTS[labelled], [getattr(part, "shape", ()) for part in chunks]
    columns_follow = all(len(shape) == 1 and shape == shapes[0][:1] for shape in shapes[1:])
    if isinstance(chunks, tuple) and len(chunks) <= len(names) and columns_follow:
        raise ValueError(
            f"this tuple may be one chunk's ({', '.join(names)}) or {len(chunks)} chunks; write "
            "[(a, b)] for one chunk, or [a, b] for two"
        )


def _as_chunk(item: Any, labelled: bool) -> Chunk:
    if isinstance(item, Chunk):
        return item
    names, parts = PARTS[labelled], computed(_parts(item))
    if not 0 < len(parts) <= len(names):
        raise ValueError(f"a tuple is read as ({', '.join(names)}), but one has {len(parts)} parts")
    given = dict(zip(names, parts, strict=False))
    return Chunk(parts[0], given.get("y"), given.get("weights"))


def _parts(item: Any) -> tuple[Any, ...]:
    return item if isinstance(item, tuple) else (item,)


def _column_labels(item: Any) -> tuple[str, ...] | None:
    return column_labels(_parts(item)[0])


def _is_table(value: Any) -> bool:
    """Whether iterating over it would give rows or column names, and not chunks."""
    if is_lazy(value):
        return hasattr(type(value), "to_delayed") and getattr(value, "ndim", 0) in (1, 2)
    return len(getattr(value, "shape", ())) in (1, 2)


@dataclass(frozen=True)
class _Slices:
    """Arrays of one length, cut up so that one on disk is never all in memory."""

    columns: tuple[Any, ...]

    def __iter__(self) -> Iterator[Chunk]:
        n, *width = self.columns[0].shape
        if any(part is not None and len(part) != n for part in self.columns[1:]):
            raise ValueError(f"labels and weights must have one entry for each of {n} rows")
        X, *beside = self.columns
        if sparse.issparse(X):
            X, width = X.tocsr(), [X.nnz // max(n, 1)]
        for rows in blocks(n, max(1, _CELLS_PER_CHUNK // max([*width, 1]))):
            parts = tuple(part if part is None else slice_of(part, rows) for part in (X, *beside))
            origin = Origin("the data", range(n)[rows], np.arange(rows.start, rows.stop))
            yield replace(_as_chunk(parts, labelled=len(beside) == 2), origin=origin)

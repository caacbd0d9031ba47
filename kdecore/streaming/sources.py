"""Where chunks come from: an iterable, one large array, or the partitions of a Dask collection."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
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
from kdecore.streaming.chunks import Chunk, Origin, Sink, part_names

_CELLS_PER_CHUNK = 2**21
_FAN_IN = 4
"""The number of partitions' results that one task merges."""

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

        accumulate = delayed(_accumulate_partition)
        merge = delayed(_merge_partitions)
        empty = delayed(sink, traverse=False)  # The partitions make their own sinks from this one.
        tasks = [
            accumulate(number, chunks, empty, self.labelled, self.columns)
            for number, chunks in enumerate(self.partitions)
        ]
        while len(tasks) > 1:
            tasks = [merge(*tasks[group]) for group in blocks(len(tasks), _FAN_IN)]
        if tasks:
            sink, balance = tasks[0].compute()
            balance.check()
        return sink


def _take(item: Any, labelled: bool, sink: Sink, balance: IndexBalance) -> None:
    """Give one item of a stream to the sink, and record its pandas indexes in `balance`."""
    chunk = _as_chunk(item, labelled)
    if chunk.origin is None:  # A slice of a table was checked with the whole.
        with sink._naming_chunk():
            name_of_X = part_names(labelled)[0]
            balance.add(**{name_of_X: chunk.X}, y=chunk.y, weights=chunk.weights)
    sink._update(chunk)


def _accumulate_partition(
    number: int, items: Iterable[Any], empty: S, labelled: bool, columns: tuple[str, ...] | None
) -> tuple[S, IndexBalance]:
    sink = empty._for_partition(number)
    balance = IndexBalance()
    sink._tally = replace(sink._tally, columns=columns)
    for item in items:
        _take(item, labelled, sink, balance)
    sink._end_partition()
    return sink, balance


def _merge_partitions(*parts: tuple[S, IndexBalance]) -> tuple[S, IndexBalance]:
    sinks, balances = zip(*parts, strict=True)
    merged = copy.copy(sinks[0])
    for sink in sinks[1:]:
        merged.merge(sink)
    total = IndexBalance()
    for balance in balances:
        total.merge(balance)
    return merged, total


def as_source(chunks: Any, *beside: Any) -> Feeder:
    """The feeder for what a user gave as a stream.

    `beside` is the weights for a KDE, or the labels and the weights for a loss. Each may be None.
    """
    labelled = len(beside) == 2
    if isinstance(chunks, Feeder):
        return chunks
    if _is_table(chunks):
        return _table_source((chunks, *beside), labelled)
    if isinstance(chunks, str | bytes) or not isinstance(chunks, Iterable) or is_lazy(chunks):
        raise ValueError(
            "chunks must be an iterable of arrays, one array or data frame, or a Dask array or "
            f"data frame, not {type(chunks).__name__}; the command line streams files"
        )
    if any(part is not None for part in beside):
        names = part_names(labelled)
        raise ValueError(
            f"{' and '.join(names[1:])} can go beside one array or data frame only; in "
            f"an iterable, give each chunk as a tuple ({', '.join(names)})"
        )
    if isinstance(chunks, list | tuple):
        return _list_source(chunks, labelled)
    return Sequential(chunks, labelled)


def _table_source(parts: tuple[Any, ...], labelled: bool) -> Feeder:
    """The feeder for one table, with the columns of its labels and weights."""
    table, *beside = parts
    if is_lazy(table):
        return Partitioned([[chunk] for chunk in partitions(parts)], labelled)
    if any(map(is_frame, beside)):  # A Dask frame has no slices by position.
        parts = computed(parts)
    check_indexes(**dict(zip(part_names(labelled), parts, strict=True)))
    return Sequential(_Slices(parts), labelled)


def _list_source(chunks: Sequence[Any], labelled: bool) -> Feeder:
    """The feeder for a list of chunks, which may hold `dask.delayed` values."""
    lazy_parts = [*filter(is_lazy, chain.from_iterable(map(_parts, chunks)))]
    if not lazy_parts:
        if len(chunks) > 1:
            _refuse_lists_of_numbers(chunks)
            _refuse_parts_of_one_chunk(chunks, labelled)
        return Sequential(chunks, labelled)
    if any(map(_is_table, lazy_parts)):
        raise ValueError(
            "give one Dask array or data frame, with its labels or weights as further "
            "arguments; concatenate several first"
        )
    from dask import delayed

    first = _parts(chunks[0])
    refuse_if_shuffled_apart(first)
    columns = delayed(_column_labels)(first[0])
    return Partitioned([[chunk] for chunk in chunks], labelled, columns)


def _refuse_lists_of_numbers(chunks: Sequence[Any]) -> None:
    if not all(isinstance(chunk, list | tuple) for chunk in chunks):
        return
    length = len(chunks[0])
    are_equally_long = all(len(chunk) == length for chunk in chunks)
    if are_equally_long and length > 1 and all(isinstance(cell, Real) for cell in chunks[0]):
        raise ValueError(
            "equal lists of numbers may be the rows of one table or chunks of points on a line; "
            "give the table as one array, or each chunk as an array"
        )


def _refuse_parts_of_one_chunk(chunks: Sequence[Any], labelled: bool) -> None:
    names = part_names(labelled)
    if not isinstance(chunks, tuple) or len(chunks) > len(names):
        return
    first_shape, *other_shapes = [getattr(part, "shape", ()) for part in chunks]
    if all(len(shape) == 1 and shape == first_shape[:1] for shape in other_shapes):
        raise ValueError(
            f"this tuple may be one chunk's ({', '.join(names)}) or {len(chunks)} chunks; write "
            "[(a, b)] for one chunk, or [a, b] for two"
        )


def _as_chunk(item: Any, labelled: bool) -> Chunk:
    if isinstance(item, Chunk):
        return item
    names = part_names(labelled)
    parts = computed(_parts(item))
    if not 0 < len(parts) <= len(names):
        raise ValueError(f"a tuple is read as ({', '.join(names)}), but one has {len(parts)} parts")
    given = dict(zip(names, parts, strict=False))
    return Chunk(parts[0], given.get("y"), given.get("weights"))


def _parts(item: Any) -> tuple[Any, ...]:
    return item if isinstance(item, tuple) else (item,)


def _column_labels(item: Any) -> tuple[str, ...] | None:
    return column_labels(_parts(item)[0])


def _is_table(value: Any) -> bool:
    """Whether iterating over the value would give rows or column names, and not chunks."""
    if is_lazy(value):
        return hasattr(type(value), "to_delayed") and getattr(value, "ndim", 0) in (1, 2)
    return len(getattr(value, "shape", ())) in (1, 2)


@dataclass(frozen=True)
class _Slices:
    """A table with its labels and weights, cut up so that one on disk is never all in memory."""

    parts: tuple[Any, ...]

    def __iter__(self) -> Iterator[Chunk]:
        X, *beside = self.parts
        n = X.shape[0]
        if any(part is not None and len(part) != n for part in beside):
            raise ValueError(f"labels and weights must have one entry for each of {n} rows")
        cells_per_row = math.prod(X.shape[1:])
        if sparse.issparse(X):
            X = X.tocsr()
            cells_per_row = X.nnz // max(n, 1)
        rows_per_chunk = max(1, _CELLS_PER_CHUNK // max(cells_per_row, 1))
        for rows in blocks(n, rows_per_chunk):
            parts = tuple(None if part is None else slice_of(part, rows) for part in (X, *beside))
            chunk = _as_chunk(parts, labelled=len(beside) == 2)
            span = range(rows.start, rows.stop)
            yield replace(chunk, origin=Origin("the data", span, np.arange(span.start, span.stop)))

"""A first pass over a stream, which measures it."""

from typing import Any, Self

from kdecore.streaming.chunks import Chunk, Sink, checked
from kdecore.streaming.merge_reduce import Rows
from kdecore.streaming.sources import Feeder, S


def repeat(source: Feeder, first: Sink, sink: S) -> S:
    """Feed the stream to `sink`, and check that it has as many rows as when `first` read it."""
    sink = source.feed(sink)
    if sink.n != first.n:
        raise ValueError(
            f"the stream had {first.n:,} rows when first read and {sink.n:,} the second time; give "
            "the bandwidth or total_weight as a number, or use an accumulator, which reads it once"
        )
    return sink


class FirstPass(Sink):
    """Checks chunks as an accumulator would, and keeps their tally."""

    def __init__(self, loss: Any = None, first_chunk: int = 0) -> None:
        self._loss = loss
        self._first_chunk = first_chunk

    @classmethod
    def over(cls, source: Feeder, loss: Any = None) -> Self:
        return cls(loss).after(source)

    def after(self, source: Feeder) -> Self:
        """This pass, or a copy of it, after it has read the whole stream."""
        first = source.feed(self, "measuring")
        if first.weight == 0:
            raise ValueError("the stream is empty; give at least one row with weight")
        return first

    def merge(self, other: Self) -> Self:
        with self._naming_chunk():
            self._tally = self._tally.followed_by(other._tally)
        return self

    def _update(self, chunk: Chunk) -> Self:
        with self._naming_chunk(chunk.origin):
            rows, self._tally = checked(self._tally, chunk, self._loss)
        if self._loss is None and rows is not None and rows.weights.any():
            self._take(rows.of_positive_weight())
        return self

    def _take(self, rows: Rows) -> None:
        """Record a chunk of a KDE's points. A subclass may want more than the tally."""

    def _for_partition(self, number: int) -> Self:
        return type(self)(self._loss, number)

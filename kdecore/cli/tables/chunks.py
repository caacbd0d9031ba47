"""A table as a stream of chunks: read here file by file, or on a cluster with one task a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pandas as pd

from kdecore.cli.tables.selection import Selection
from kdecore.cli.tables.source import Source
from kdecore.streaming.chunks import Chunk, Origin, kept_row_count
from kdecore.streaming.sources import Feeder, Partitioned, S, Sequential


@dataclass(frozen=True)
class _FileChunks:
    """The chunks of one file."""

    selection: Selection
    names: Sequence[str] | None

    def __iter__(self) -> Iterator[Chunk]:
        start = 0
        for table, end in self.selection.tables():
            X: Any = table.points
            if self.names:
                X = pd.DataFrame(X, columns=list(self.names), copy=False)
            origin = Origin(str(self.selection.file.path), range(start, end), table.rows)
            yield Chunk(X, table.labels, table.weights, origin)
            start = end


@dataclass(frozen=True)
class TableStream(Feeder):
    """A table as the input of `compress_stream` or `coreset_stream`. It counts the rows."""

    source: Source
    on_cluster: bool

    def feed(self, sink: S, description: str = "streaming") -> S:
        names = self.source.names if self.source.named else None
        files = [_FileChunks(selection, names) for selection in self.source.selections]
        if self.on_cluster:
            for file in self.source.files:
                file.path = file.path.absolute()  # A worker has another working folder.
            sink = Partitioned(files).feed(sink)
        else:
            sink = Sequential(chain.from_iterable(files)).feed(sink, description)
        self.source.count(sink.n, kept_row_count(sink))
        return sink

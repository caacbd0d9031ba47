"""A table as a stream of chunks: read here file by file, or on a cluster with one task a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kdecore.cli.tables.source import Selection, Source
from kdecore.streaming.chunks import Chunk, Origin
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
    """What `compress_stream` and `coreset_stream` take. Each pass tells the source its rows."""

    source: Source
    on_cluster: bool

    def feed(self, sink: S, description: str = "streaming") -> S:
        names = self.source.names if self.source.named else None
        if self.on_cluster:
            for file in self.source.files:
                file.path = file.path.absolute()  # a worker has another working folder
            files = [_FileChunks(own, names) for own in self.source.selections]
            sink = Partitioned(files).feed(sink)
        else:
            chunks = (chunk for own in self.source.selections for chunk in _FileChunks(own, names))
            sink = Sequential(chunks).feed(sink, description)
        self.source.count(sink._tally.n, sink._tally.n - sink._tally.dropped)
        return sink

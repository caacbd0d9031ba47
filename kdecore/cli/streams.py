"""A table as a stream of chunks: read here file by file, or on a cluster with one task a file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from kdecore.cli.cluster import connected
from kdecore.cli.formats import TableFile
from kdecore.cli.output import note
from kdecore.cli.tables import Selection, Source
from kdecore.streaming.chunks import Chunk, Origin
from kdecore.streaming.sources import Feeder, Partitioned, S, Sequential


@contextmanager
def chunks_of(source: Source, scheduler: str | None) -> Iterator[Any]:
    """What `compress_stream` or `coreset_stream` takes, for use within the block."""
    names = source.names if source.named else None
    if scheduler is not None and len(source.paths) == 1:
        note("One file is one task; split it into several files to use several workers.")
    with connected(scheduler):
        files = [_FileChunks(selection, names) for selection in source.selections]
        yield _Passes(source, files, on_cluster=scheduler is not None)


class _FileChunks:
    """The chunks of one file. Iterating over this opens the file anew, as a worker must."""

    def __init__(self, selection: Selection, names: Sequence[str] | None) -> None:
        self._name, self._names = str(selection.path), names
        self._selection = replace(selection, path=selection.path.absolute())

    def __iter__(self) -> Iterator[Chunk]:
        import distributed

        return self.read(warn=distributed.warn)

    def read(
        self, file: TableFile | None = None, warn: Callable[[str], Any] | None = None
    ) -> Iterator[Chunk]:
        start = 0
        for table, end in self._selection.tables(file, warn):
            X: Any = table.points
            if self._names:
                X = pd.DataFrame(X, columns=list(self._names), copy=False)
            origin = Origin(self._name, range(start, end), table.rows)
            yield Chunk(X, table.labels, table.weights, origin)
            start = end


@dataclass(frozen=True)
class _Passes(Feeder):
    """Tells the source, after each pass, how many rows it had."""

    source: Source
    files: Sequence[_FileChunks]
    on_cluster: bool

    def feed(self, sink: S, description: str = "streaming") -> S:
        if self.on_cluster:
            sink = Partitioned(self.files).feed(sink)
        else:
            pairs = zip(self.files, self.source.files, strict=True)
            chunks = (chunk for own, file in pairs for chunk in own.read(file))
            sink = Sequential(chunks).feed(sink, description)
        self.source.count(sink._tally.n, sink._tally.n - sink._tally.dropped)
        return sink

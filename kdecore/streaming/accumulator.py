"""What the accumulators of KDEs and of losses share: a tree, and merging and saving it."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from kdecore._utils.archives import blaming
from kdecore._utils.files import PathLike
from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Seed, as_count, check_memory
from kdecore.streaming import archive
from kdecore.streaming.chunks import Chunk, Tally, checked, naming_chunk, with_weight
from kdecore.streaming.merge_reduce import Node, Rows, Tree, joined

_BUFFER_ROWS, _BUFFER_CELLS, _SPARSE_ROWS = 2**18, 2**22, 2**16
_AMPLE_PER_POINT, _LEAST_PER_POINT = 256, 32
_SHRINKAGE = 4
"""An inner node holds this many times fewer rows than a leaf."""


class Accumulator(ABC):
    """A merge-and-reduce tree. A subclass says how to reduce rows, and what that costs."""

    _kind: ClassVar[str]

    def __init__(self, options: dict[str, Any], buffer: int | None, rng: Seed) -> None:
        if buffer is not None:
            least = max(1024, _SHRINKAGE * (options["size"] or 0))
            buffer = as_count(buffer, "buffer", minimum=least)
        self._options: dict[str, Any] = options | {"buffer": buffer}
        self._seed = int(np.random.default_rng(rng).integers(2**63))
        self._tally, self._tree = Tally(), Tree()
        self._first_chunk = 0

    @property
    def n(self) -> int:
        """The number of rows so far, those of weight zero included."""
        return self._tally.n

    @property
    def weight(self) -> float:
        """The total weight so far."""
        return self._tally.weight

    @property
    def held(self) -> int:
        """The number of rows in memory."""
        return self._tree.pending_count + sum(len(n.rows) for n in self._tree.buckets.values())

    def merge(self, other: Self) -> Self:
        """Append another accumulator's stream to this one's, and return this one.

        The other's rows are numbered from this one's `n`. It must have the same options, apart from
        `rng`, and is left as it was.
        """
        if type(other) is not type(self):
            raise ValueError(f"cannot merge {type(other).__name__} into {type(self).__name__}")
        ours, theirs = archive.described(self._options), archive.described(other._options)
        for name in ours:
            if ours[name] != theirs[name]:
                raise ValueError(
                    f"cannot merge accumulators whose {name} differs ({ours[name]} and "
                    f"{theirs[name]}); make both with the same options"
                )
        with naming_chunk(self._first_chunk + self._tally.chunks):
            tally = self._tally.followed_by(other._tally)
            self._check_tally(tally)
        tree = self._tree.copy()
        for level, (rows, cost) in sorted(other._tree.buckets.items()):
            tree.add(Node(rows.shifted(self.n), cost), level, self._reduced)
        for rows in other._tree.pending:
            tree = tree.with_rows(rows.shifted(self.n), self._leaf_size(rows), self._reduced)
        self._tally, self._tree = tally, tree
        return self

    def save(self, path: PathLike) -> None:
        """Write a .npz file from which `load` goes on as if there had been no pause."""
        archive.write(path, self._kind, self._options, self._seed, self._tally, self._tree)

    @classmethod
    def load(cls, path: PathLike, **own: Any) -> Self:
        """Restore an accumulator that `save` wrote.

        A file holds no code, so pass a `kernel`, `method` or `loss` of your own again, by name.
        """
        options, seed, tally, tree = archive.read(path, cls._kind, own)
        with blaming(path, cls._kind):
            accumulator = cls(**options)
            for level, (rows, cost) in tree.buckets.items():
                tree.buckets[level] = Node(rows, accumulator._as_cost(cost))
        accumulator._seed, accumulator._tally, accumulator._tree = seed, tally, tree
        return accumulator

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n={self.n:,}, held={self.held:,})"

    def _update(self, chunk: Chunk) -> Self:
        with naming_chunk(self._first_chunk + self._tally.chunks, chunk.origin):
            rows, tally = checked(self._tally, chunk, self._options.get("loss"))
            self._check_tally(tally)
            if rows is not None:
                self._check_rows(rows, tally)
        if rows is not None:
            rows = with_weight(rows)
            self._tree = self._tree.with_rows(rows, self._leaf_size(rows), self._reduced)
        self._tally = tally
        return self

    def _for_partition(self, number: int) -> Self:
        """An empty accumulator like this one, with its own seed, whose first chunk is `number`."""
        twin = type(self)(**self._options, rng=np.random.SeedSequence([self._seed, number]))
        twin._first_chunk = number
        return twin

    def _close_partition(self) -> None:
        """Reduce what is pending, if that makes it much smaller, so that less has to travel."""
        pending = self._tree.pending
        if pending and self._tree.pending_count > self._leaf_size(pending[0]) // 2:
            self._tree.close_leaf(self._reduced)

    def _root(self) -> Node:
        """All the buckets and the partial leaf. The more rows, the better the final choice."""
        nodes = self._tree.nodes()
        if not nodes:
            cause = "all its weights are zero" if self.n else "it has no rows"
            raise ValueError(f"the stream is empty: {cause}; give at least one row with weight")
        return self._pooled(nodes)

    def _pooled(self, nodes: Sequence[Node]) -> Node:
        costs = [node.cost for node in nodes if node.cost is not None]
        return Node(joined([node.rows for node in nodes]), self._sum_costs(costs))

    def _reduced(self, nodes: Sequence[Node]) -> Node:
        X, count = nodes[0].rows.X, sum(len(node.rows) for node in nodes)
        check_memory(
            count * (160 + 40 * X.size / X.shape[0]),
            f"reducing {count:,} rows at once",
            "allow a larger tol, or ask for a size, or use a smaller buffer",
        )
        node = nodes[0] if len(nodes) == 1 else self._pooled(nodes)
        node = Node(node.rows, self._sum_costs([])) if node.cost is None else node
        target = self._leaf_size(node.rows) // _SHRINKAGE
        if len(node.rows) <= target:
            return node
        with serial_blas():
            return self._reduce(node, target, self._rng_for(node.rows))

    def _rng_for(self, rows: Rows, *purpose: int) -> np.random.Generator:
        """Randomness that depends on the rows alone, so that there is no state to save or undo."""
        return np.random.default_rng([self._seed, zlib.crc32(rows.index.tobytes()), *purpose])

    def _leaf_size(self, rows: Rows) -> int:
        """So many more rows than `size` that the inner error is small beside the root's."""
        size = self._options["size"] or 128
        fitting = _SPARSE_ROWS if sparse.issparse(rows.X) else _BUFFER_CELLS // rows.X.shape[1]
        ample = max(_BUFFER_ROWS, _AMPLE_PER_POINT * size)
        return self._options["buffer"] or max(min(ample, fitting), _LEAST_PER_POINT * size)

    def _check_tally(self, tally: Tally) -> None:  # noqa: B027
        """Refuse a stream with these totals."""

    @abstractmethod
    def _check_rows(self, rows: Rows, tally: Tally) -> None:
        """Refuse a chunk that could not be reduced later."""

    @abstractmethod
    def _reduce(self, node: Node, target: int, rng: np.random.Generator) -> Node:
        """About `target` of the rows, with the cost of choosing them added."""

    @abstractmethod
    def _sum_costs(self, costs: Sequence[Any]) -> Any:
        """The cost of the union of nodes, of which there may be none."""

    @abstractmethod
    def _as_cost(self, numbers: Sequence[float]) -> Any:
        """A cost from its saved form."""

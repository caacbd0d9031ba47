"""What the accumulators of KDEs and of losses share: a tree, and merging and saving it.

A node's cost records the accuracy that its reductions have lost: error bounds for a KDE, and
sensitivities for a loss. In the names here, a cell is one number of a row.
"""

import functools
import textwrap
import zlib
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from kdecore._utils.archives import blaming
from kdecore._utils.files import PathLike
from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Seed, as_count, check_memory
from kdecore.streaming.accumulators import archive
from kdecore.streaming.chunks import Chunk, Sink, Tally, checked
from kdecore.streaming.merge_reduce import Node, Rows, Tree, concatenate

_BUFFER_ROWS = 2**18
_ROWS_PER_POINT = 256
"""A default leaf has `_BUFFER_ROWS` rows, or this many for each point of the coreset if more."""
_BUFFER_CELLS = 2**22
_SPARSE_ROWS = 2**16
"""To save memory, a default leaf has at most `_BUFFER_CELLS` numbers, or this many sparse rows."""
_LEAST_ROWS_PER_POINT = 32
"""However wide the rows, a default leaf has this many for each point of the coreset."""
_NOMINAL_SIZE = 128
"""What stands for the size of the coreset when a tolerance will decide it."""
_LEAST_BUFFER = 1024
_WORKING_BYTES_PER_ROW = 160
_WORKING_BYTES_PER_CELL = 40
"""The memory that a reduction needs, in two parts."""
_REDUCTION_FACTOR = 4
"""An inner node holds this many times fewer rows than a leaf."""
FOR_THE_ROOT = 1
"""An extra seed for the final choice, so that its draws differ from those of a reduction."""


class Accumulator(Sink):
    """A merge-and-reduce tree. A subclass says how to reduce rows, and what that costs."""

    _kind: ClassVar[str]
    _cost: ClassVar[Any]
    """The type of a node's cost: a named tuple that is zero by default, with a method `plus`."""

    def __init__(self, options: dict[str, Any], buffer: int | None, rng: Seed) -> None:
        self._options: dict[str, Any] = dict(options)
        if buffer is not None:
            least = max(_LEAST_BUFFER, _REDUCTION_FACTOR * self._size)
            buffer = as_count(buffer, "buffer", minimum=least)
        self._options["buffer"] = buffer
        self._seed = int(np.random.default_rng(rng).integers(2**63))
        self._tree = Tree()

    @property
    def held(self) -> int:
        """The number of rows in memory."""
        return self._tree.held

    def merge(self, other: Self) -> Self:
        """Append another accumulator's stream to this one's.

        Parameters
        ----------
        other : KDEAccumulator or LossAccumulator
            It must have the same class and options, apart from `rng`, and is left as it was. Its
            rows are numbered on from this one's `n`.

        Returns
        -------
        KDEAccumulator or LossAccumulator
            This accumulator.

        Examples
        --------
        >>> from kdecore.streaming import KDEAccumulator
        >>> left, right = (KDEAccumulator(bandwidth=0.3, size=20) for _ in range(2))
        >>> left.update([0.0, 1.0]).merge(right.update([2.0]))
        KDEAccumulator(n=3, held=3)
        """
        self._check_mergeable(other)
        with self._naming_chunk():
            tally = self._tally.followed_by(other._tally)
            self._check(tally)
        tree = self._settled(self._tree)
        their_tree = other._settled(other._tree)
        for level, (rows, cost) in sorted(their_tree.buckets.items()):
            tree.add(Node(rows.shifted(self.n), cost), level, self._reduced)
        for rows in their_tree.unreduced():
            tree = tree.with_rows(rows.shifted(self.n), self._leaf_size(rows), self._make_room)
        self._tally = tally
        self._tree = tree
        return self

    def save(self, path: PathLike) -> None:
        """Write a file from which `load` goes on as if there had been no pause.

        Parameters
        ----------
        path : str or Path
            The .npz file, which is replaced atomically.

        Examples
        --------
        >>> from kdecore.streaming import KDEAccumulator
        >>> KDEAccumulator(bandwidth=0.3, size=20).update([0.0, 1.0]).save("monday.npz")
        """
        state = archive.State(self._options, self._seed, self._tally, self._tree)
        archive.write(path, self._kind, self._format_version, state)

    @classmethod
    def load(cls, path: PathLike, **own: Any) -> Self:
        """Restore an accumulator that `save` wrote.

        Parameters
        ----------
        path : str or Path
            The .npz file.
        **own
            A `kernel`, `method` or `loss` of your own. A file holds no code, so pass it again.

        Returns
        -------
        KDEAccumulator or LossAccumulator
            The accumulator as it was when saved.

        Examples
        --------
        >>> from kdecore.streaming import KDEAccumulator
        >>> KDEAccumulator(bandwidth=0.3, size=20).update([0.0, 1.0]).save("monday.npz")
        >>> KDEAccumulator.load("monday.npz").update([2.0])
        KDEAccumulator(n=3, held=3)
        """
        state = archive.read(path, cls._kind, cls._cost, own)
        with blaming(path, cls._kind):
            accumulator = cls(**state.options)
        accumulator._seed = state.seed
        accumulator._tally = state.tally
        accumulator._tree = state.tree
        return accumulator

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n={self.n:,}, held={self.held:,})"

    @property
    def _format_version(self) -> int:
        """The oldest version of the file format that can hold this accumulator."""
        return 1

    @property
    def _size(self) -> int:
        """The size of the coreset, or 0 if a tolerance will decide it."""
        size = self._options["size"]
        return 0 if size is None else size

    def _check_mergeable(self, other: Self) -> None:
        if type(other) is not type(self):
            raise ValueError(f"cannot merge {type(other).__name__} into {type(self).__name__}")
        ours = archive.described(self._options)
        theirs = archive.described(other._options)
        for name in ours | theirs:
            if ours.get(name) != theirs.get(name):
                values = (textwrap.shorten(str(own.get(name)), 100) for own in (ours, theirs))
                raise ValueError(
                    f"cannot merge accumulators whose {name} differs ({' and '.join(values)}); "
                    "make both with the same options"
                )

    def _update(self, chunk: Chunk) -> Self:
        with self._naming_chunk(chunk.origin):
            rows, tally = checked(self._tally, chunk, self._options.get("loss"))
            self._check(tally, rows)
        if rows is not None:
            rows = rows.of_positive_weight()
            self._tree = self._tree.with_rows(rows, self._leaf_size(rows), self._make_room)
        self._tally = tally
        return self

    def _for_partition(self, number: int) -> Self:
        part = type(self)(**self._options, rng=np.random.SeedSequence([self._seed, number]))
        part._first_chunk = number
        return part

    def _end_partition(self) -> None:
        tree = self._settled(self._tree)
        # A leaf that is over half full is worth reducing before it is sent.
        if tree.pending and tree.pending_count > self._leaf_size(tree.pending[0]) // 2:
            tree.close_leaf(self._reduced)
        self._tree = tree

    def _make_room(self, tree: Tree) -> None:
        """Shorten the tree's full leaf, in place."""
        tree.close_leaf(self._reduced)

    def _settled(self, tree: Tree) -> Tree:
        """A copy of the tree in which the nodes and the leaf stand for every row."""
        return tree.copy()

    def _root(self) -> Node:
        """Every row that is held, as one node, from which the coreset is chosen."""
        nodes = self._settled(self._tree).nodes()
        if not nodes:
            cause = "all its weights are zero" if self.n else "it has no rows"
            raise ValueError(f"the stream is empty: {cause}; give at least one row with weight")
        return self._union(nodes)

    def _union(self, nodes: Sequence[Node]) -> Node:
        rows = nodes[0].rows if len(nodes) == 1 else concatenate([node.rows for node in nodes])
        costs = (node.cost for node in nodes if node.cost is not None)
        return Node(rows, functools.reduce(self._cost.plus, costs, self._cost()))

    def _reduced(self, nodes: Sequence[Node]) -> Node:
        """One smaller node that stands for these."""
        count = sum(len(node.rows) for node in nodes)
        X = nodes[0].rows.X
        cells_per_row = X.size / X.shape[0]
        check_memory(
            count * (_WORKING_BYTES_PER_ROW + _WORKING_BYTES_PER_CELL * cells_per_row),
            f"reducing {count:,} rows at once",
            "allow a larger tol, or ask for a size, or use a smaller buffer",
        )
        node = self._union(nodes)
        target = self._node_size(node.rows)
        if len(node.rows) <= target:
            return node
        with serial_blas():
            return self._reduce(node, target, self._rng_for(node.rows))

    def _rng_for(self, rows: Rows, *purpose: int) -> np.random.Generator:
        """A generator seeded by the rows' numbers, so that there is no state to save or undo."""
        return np.random.default_rng([self._seed, zlib.crc32(rows.index.tobytes()), *purpose])

    def _node_size(self, rows: Rows) -> int:
        return self._leaf_size(rows) // _REDUCTION_FACTOR

    def _leaf_size(self, rows: Rows) -> int:
        """The number of rows like these that fill a leaf."""
        if self._options["buffer"] is not None:
            return self._options["buffer"]
        size = _NOMINAL_SIZE if self._size == 0 else self._size
        wanted = max(_BUFFER_ROWS, _ROWS_PER_POINT * size)
        affordable = _SPARSE_ROWS if sparse.issparse(rows.X) else _BUFFER_CELLS // rows.X.shape[1]
        return max(min(wanted, affordable), _LEAST_ROWS_PER_POINT * size)

    @abstractmethod
    def _check(self, tally: Tally, rows: Rows | None = None) -> None:
        """Refuse a stream with these totals, or new rows that could not be reduced later."""

    @abstractmethod
    def _reduce(self, node: Node, target: int, rng: np.random.Generator) -> Node:
        """About `target` of the rows, with the cost of choosing them added."""

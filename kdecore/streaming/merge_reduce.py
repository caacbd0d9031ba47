"""The merge-and-reduce tree (Tukan, Maalouf and Feldman 2020, Algorithm 2).

New rows are pending until they fill a leaf, which is then reduced to a node. A bucket holds the one
node of its level. The root is the set of rows from which the coreset is finally chosen.

The paper returns only its top bucket. Here the root is made of every bucket and the partial leaf.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kdecore._utils.validation import Array


@dataclass(frozen=True)
class Rows:
    """Rows of a stream in its order, with their numbers, labels (or None) and weights."""

    index: NDArray[np.int64]
    X: Any
    y: NDArray[Any] | None
    weights: Array

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: Any, weights: Array | None = None) -> "Rows":
        """Some of the rows, with their own weights unless others are given."""
        y = None if self.y is None else self.y[rows]
        kept = self.weights[rows] if weights is None else weights
        return Rows(self.index[rows], self.X[rows], y, kept)

    def shifted(self, offset: int) -> "Rows":
        return replace(self, index=self.index + offset)

    def of_positive_weight(self) -> "Rows":
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))


def concatenate(parts: Sequence[Rows]) -> Rows:
    """A copy of all the rows, in the order of their numbers."""
    index = np.concatenate([part.index for part in parts])
    is_sorted = (index[1:] > index[:-1]).all()
    order = None if is_sorted else np.argsort(index, kind="stable")

    def in_order(values: Any) -> Any:
        return values if order is None else values[order]

    # Each array is ordered as soon as it is joined, so that only one is held twice.
    blocks = [part.X for part in parts]
    if any(map(sparse.issparse, blocks)):
        X = in_order(sparse.vstack([sparse.csr_array(block) for block in blocks]))
    else:
        X = in_order(np.concatenate(blocks))
    index = in_order(index)
    labels = [part.y for part in parts if part.y is not None]
    y = in_order(np.concatenate(labels)) if labels else None
    weights = in_order(np.concatenate([part.weights for part in parts]))
    return Rows(index, X, y, weights)


class Node(NamedTuple):
    """Rows that stand for a part of the stream, and a record of what reducing them has cost."""

    rows: Rows
    cost: Any


Reduce = Callable[[Sequence[Node]], Node]
"""Makes one smaller node from a leaf, or from two nodes."""


@dataclass
class Tree:
    """At most one node for each level, in `buckets`, and the `pending` rows of the next leaf."""

    buckets: dict[int, Node] = field(default_factory=dict)
    pending: list[Rows] = field(default_factory=list)
    pending_count: int = 0
    absorbed: Any = None
    """None, or a `lattice.absorption.Absorbed` of rows that the nodes' weights do not include."""
    spared: Rows | None = None
    """Early rows that are never reduced, so that the final choice has more candidates."""

    @property
    def held(self) -> int:
        return sum(len(node.rows) for node in self.nodes())

    def copy(self) -> "Tree":
        return replace(self, buckets=dict(self.buckets), pending=list(self.pending))

    def with_rows(self, rows: Rows, leaf_size: int, make_room: Callable[["Tree"], None]) -> "Tree":
        """The tree with a copy of these rows too. If `make_room` fails, this tree is unchanged.

        Leaves are cut at exactly `leaf_size`, so it does not matter how a stream is chunked.
        """
        needs_room = self.pending_count + len(rows) > leaf_size
        tree = self.copy() if needs_room else self
        start = 0
        while start < len(rows):
            if tree.pending_count >= leaf_size:
                make_room(tree)
            room = leaf_size - tree.pending_count
            part = concatenate([rows.take(slice(start, start + room))])  # This makes the copy.
            tree.pending.append(part)
            tree.pending_count += len(part)
            start += len(part)
        return tree

    def set_pending(self, parts: Sequence[Rows]) -> None:
        self.pending = [part for part in parts if len(part)]
        self.pending_count = sum(map(len, parts))

    def close_leaf(self, reduce: Reduce) -> None:
        """Reduce the pending rows, however few they are."""
        leaf = Node(concatenate(self.pending), None)
        self.set_pending([])
        self.add(reduce([leaf]), 0, reduce)

    def spare_leaf(self) -> None:
        """Move the pending rows to `spared`, where they are never reduced."""
        self.spared = concatenate(self.unreduced())
        self.set_pending([])

    def unreduced(self) -> list[Rows]:
        """The spared and the pending rows."""
        return self.pending if self.spared is None else [self.spared, *self.pending]

    def add(self, node: Node, level: int, reduce: Reduce) -> None:
        """Put in a node. Two of one level are reduced to one of the next, as in binary addition."""
        while level in self.buckets:
            node = reduce([self.buckets.pop(level), node])
            level += 1
        self.buckets[level] = node

    def reduced_rows(self) -> Rows:
        """The rows of all the buckets."""
        return concatenate([node.rows for node in self.nodes() if node.cost is not None])

    def nodes(self) -> list[Node]:
        """Everything that is held. Rows that were never reduced have no cost."""
        reduced = [self.buckets[level] for level in sorted(self.buckets, reverse=True)]
        return reduced + [Node(rows, None) for rows in self.unreduced()]

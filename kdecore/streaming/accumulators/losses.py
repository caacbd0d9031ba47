"""The accumulator of a near-convex loss."""

import math
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.dask_partitions import computed
from kdecore._utils.frames import warn_if_indexes_differ
from kdecore._utils.validation import Seed, as_count, as_positive, look_up
from kdecore.coreset import Coreset
from kdecore.nearconvex.data import Data, as_data
from kdecore.nearconvex.losses.base import PenalisedLoss
from kdecore.nearconvex.protocol import Loss, classifies
from kdecore.nearconvex.sampling import METHODS, LossCoreset, coreset, reduce_chunk
from kdecore.streaming.accumulators.base import Accumulator
from kdecore.streaming.chunks import Chunk, Tally
from kdecore.streaming.merge_reduce import Node, Rows


class NodeSensitivity(NamedTuple):
    """The largest total sensitivity for each draw, over a node and its descendants."""

    per_draw: float = 0.0

    def plus(self, other: "NodeSensitivity") -> "NodeSensitivity":
        return NodeSensitivity(max(*self, *other))


class LossAccumulator(Accumulator):
    """Take labelled rows chunk by chunk, in little memory, and give a coreset for a loss.

    Parameters
    ----------
    loss : Loss
        The loss whose total the coreset should preserve.
    size : int
        The number of rows to draw.
    method : str
        How rows are drawn, as for `kdecore.nearconvex.coreset`.
    total_weight : float, optional
        The weight of the whole stream, with any accumulators that will be merged in, or an upper
        bound on it. `Logistic` and `Hinge` need it.
    buffer : int, optional
        The number of rows to gather before reducing them to a quarter as many. The default is
        2**18 or 256 times `size`, whichever is more, and less for wide rows.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of randomness.

    See Also
    --------
    coreset_stream : The same in one call, with the method's description.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore import nearconvex as nc
    >>> from kdecore.streaming import LossAccumulator
    >>> rows = LossAccumulator(loss=nc.Logistic(), size=50, total_weight=2000, rng=0)
    >>> for label, X in enumerate(np.random.default_rng(0).normal(size=(2, 1000, 3))):
    ...     _ = rows.update(X + label, np.full(1000, label))
    >>> rows.result().X.shape
    (50, 3)
    """

    _kind = "kdecore loss accumulator"
    _cost = NodeSensitivity

    def __init__(
        self,
        *,
        loss: Loss,
        size: int,
        method: str = "sensitivity",
        total_weight: float | None = None,
        buffer: int | None = None,
        rng: Seed = None,
    ) -> None:
        as_data([[0.0], [1.0]], [0, 1], None, loss)  # Refuses what is not a loss.
        if total_weight is not None:
            total_weight = as_positive(total_weight, "total_weight")
        elif isinstance(loss, PenalisedLoss):
            raise ValueError(
                f"{type(loss).__name__} shares its penalty among all the rows, so a stream needs "
                "total_weight (the number of rows, if they are unweighted) or an upper bound on "
                "it; coreset_stream counts it if the chunks can be read twice"
            )
        method = look_up(method, {name: name for name in METHODS}, "method")
        goal = {"size": as_count(size, "size"), "method": method}
        super().__init__({"loss": loss, **goal, "total_weight": total_weight}, buffer, rng)

    def update(self, X: Any, y: ArrayLike | None = None, weights: ArrayLike | None = None) -> Self:
        """Take a copy of the next chunk. A bad chunk leaves the accumulator as it was.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n, d)
            The chunk's rows. Data frames are matched by column name.
        y : array_like of shape (n,), optional
            The labels or responses. A chunk may hold one class only.
        weights : array_like of shape (n,), optional
            A weight for each row, on one scale for the whole stream. The default is 1.

        Returns
        -------
        LossAccumulator
            This accumulator.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore import nearconvex as nc
        >>> from kdecore.streaming import LossAccumulator
        >>> LossAccumulator(loss=nc.Lz(1), size=50).update(np.eye(3), [1.0, 2.0, 3.0])
        LossAccumulator(n=3, held=3)
        """
        X, y, weights = computed((X, y, weights))
        warn_if_indexes_differ(X=X, y=y, weights=weights)
        return self._update(Chunk(X, y, weights))

    def result(self) -> LossCoreset:
        """Make the coreset of all the rows so far. More chunks may follow.

        Returns
        -------
        LossCoreset
            It holds the chosen rows as `X` and `y`, and their numbers in the whole stream.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore import nearconvex as nc
        >>> from kdecore.streaming import LossAccumulator
        >>> X = np.random.default_rng(0).normal(size=(1000, 2))
        >>> core = LossAccumulator(loss=nc.SquaredDistance(), size=50, rng=0).update(X).result()
        >>> np.array_equal(core.X, X[core.indices])
        True
        """
        rows, (per_draw,) = self._root()
        goal = {name: self._options[name] for name in ("loss", "size", "method")}
        rng = self._rng_for(rows, 1)
        if len(self._tally.classes) == 2 and self._is_one_class(rows):
            # Independent draws have missed a rare class, as they may in memory.
            core, total = self._sample(rows, goal["size"], rng, share=1.0)
        else:
            core = coreset(rows.X, rows.y, weights=rows.weights, rng=rng, **goal)
            total = core.total_sensitivity
        if total is not None:
            total = max(total, per_draw * goal["size"])
        if total == math.inf:
            total = None
            warnings.warn(
                "some long runs of rows had one class only, where the hinge loss has no useful "
                "bound; they were sampled by weight, so this coreset has no epsilon guarantee",
                stacklevel=2,
            )
        kept = rows.take(core.indices)
        return LossCoreset(kept.index, core.weights, kept.X, kept.y, total)

    def _check(self, tally: Tally, rows: Rows | None = None) -> None:
        loss, promised = self._options["loss"], self._options["total_weight"]
        if promised is not None and tally.weight > promised * (1 + 1e-9):
            raise ValueError(
                f"the weight so far, {tally.weight:.12g}, exceeds total_weight={promised:.12g}; "
                "give the weight of the whole stream, or more"
            )
        if rows is not None and self.weight == 0 < tally.weight and not classifies(loss):
            # A loss that cannot take such rows should say so now, and not a million rows later.
            first = rows.take(np.flatnonzero(rows.weights)[:64])
            coreset(first.X, first.y, loss=loss, size=1, method="sensitivity", rng=0)

    def _reduce(self, node: Node, target: int, rng: np.random.Generator) -> Node:
        rows, total_weight = node.rows, self._options["total_weight"] or math.inf
        share = min(1.0, rows.weights.sum() / total_weight) or 1.0
        core, total = self._sample(rows, target, rng, share)
        cost = NodeSensitivity(math.inf if total is None else total / target)
        return Node(rows.take(core.indices, np.array(core.weights)), cost.plus(node.cost))

    def _sample(
        self, rows: Rows, size: int, rng: np.random.Generator, share: float
    ) -> tuple[Coreset, float | None]:
        """A sample of rows that may be of one class, and its total sensitivity."""
        loss, method = self._options["loss"], self._options["method"]
        if self._is_one_class(rows):
            data = Data(rows.X, np.ones(len(rows)), rows.weights)
        else:
            data = as_data(rows.X, rows.y, rows.weights, loss)
        # A part of the stream has its own optimum, so calibrating to that would gain nothing.
        method = "sensitivity" if method == "calibrated" else method
        return reduce_chunk(data, loss, size, method, rng, share)

    def _is_one_class(self, rows: Rows) -> bool:
        y = rows.y
        return classifies(self._options["loss"]) and y is not None and bool((y == y[0]).all())

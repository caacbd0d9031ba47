"""The accumulator of a near-convex loss."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import Seed, as_count, as_positive, look_up
from kdecore.nearconvex.data import Data, as_data
from kdecore.nearconvex.protocol import Loss
from kdecore.nearconvex.sampling import METHODS, LossCoreset, coreset, reduce_chunk
from kdecore.streaming.accumulator import Accumulator
from kdecore.streaming.chunks import Chunk, Tally
from kdecore.streaming.merge_reduce import Node, Rows


def needs_total_weight(loss: Loss) -> bool:
    """Whether the loss has a penalty, of which each part of the stream owns a share."""
    return hasattr(loss, "_for_share")


class LossAccumulator(Accumulator):
    """Takes labelled rows chunk by chunk, in little memory, and gives a coreset for a loss.

    The parameters are those of `coreset_stream`. `Logistic` and `Hinge` need `total_weight`: that
    of the whole stream, with any accumulators that will be merged in, or an upper bound on it.

    Examples
    --------
    >>> from kdecore import nearconvex as nc
    >>> rows = LossAccumulator(loss=nc.Logistic(), size=50, total_weight=2000, rng=0)
    >>> for label, X in enumerate(np.random.default_rng(0).normal(size=(2, 1000, 3))):
    ...     _ = rows.update(X + label, np.full(1000, label))
    >>> rows.result().X.shape
    (50, 3)
    """

    _kind = "kdecore loss accumulator"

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
        elif needs_total_weight(loss):
            raise ValueError(
                f"{type(loss).__name__} shares its penalty among all the rows, so a stream needs "
                "total_weight (the number of rows, if they are unweighted) or an upper bound on "
                "it; coreset_stream counts it if the chunks can be read twice"
            )
        method = look_up(method, {name: name for name in METHODS}, "method")
        goal = {"size": as_count(size, "size"), "method": method}
        super().__init__({"loss": loss, **goal, "total_weight": total_weight}, buffer, rng)

    def update(self, X: Any, y: ArrayLike | None = None, weights: ArrayLike | None = None) -> Self:
        """Take the next chunk, and return this accumulator. A bad chunk leaves it as it was."""
        return self._update(Chunk(X, y, weights))

    def result(self) -> LossCoreset:
        """The coreset of all the rows so far. More may follow."""
        rows, (strain,) = self._root()
        goal = {name: self._options[name] for name in ("loss", "size", "method")}
        core = coreset(rows.X, rows.y, weights=rows.weights, rng=self._rng_for(rows, 1), **goal)
        total = core.total_sensitivity
        if total is not None:
            total = max(total, strain * goal["size"])
        if total == math.inf:
            total = None
            warnings.warn(
                "some long runs of rows had one class only, where the hinge loss has no useful "
                "bound; they were sampled by weight, so this coreset has no epsilon guarantee",
                stacklevel=2,
            )
        return LossCoreset(rows.index[core.indices], core.weights, core.X, core.y, total)

    def _check_tally(self, tally: Tally) -> None:
        promised = self._options["total_weight"]
        if promised is not None and tally.weight > promised * (1 + 1e-9):
            raise ValueError(
                f"the weight so far, {tally.weight:.12g}, exceeds total_weight={promised:.12g}; "
                "give the weight of the whole stream, or more"
            )

    def _check_rows(self, rows: Rows, tally: Tally) -> None:
        loss = self._options["loss"]
        if self._tally.dim is None and not getattr(loss, "classifies", False):
            # A loss that cannot take such rows should say so now, and not a million rows later.
            first = rows.take(slice(64))
            coreset(first.X, first.y, loss=loss, size=1, method="sensitivity", rng=0)

    def _reduce(self, node: Node, target: int, rng: np.random.Generator) -> Node:
        """The cost is the largest total sensitivity for each draw, of any node on the way."""
        rows, (loss, method) = node.rows, (self._options[name] for name in ("loss", "method"))
        if getattr(loss, "classifies", False) and rows.y is not None and _alike(rows.y):
            data = Data(rows.X, np.ones(len(rows)), rows.weights)
        else:
            data = as_data(rows.X, rows.y, rows.weights, loss)
        share = min(1.0, data.weights.sum() / (self._options["total_weight"] or math.inf)) or 1.0
        # A part of the stream has its own optimum, so calibrating to that would gain nothing.
        method = "sensitivity" if method == "calibrated" else method
        core, total = reduce_chunk(data, loss, target, method, rng, share)
        strain = math.inf if total is None else total / target
        return Node(rows.take(core.indices, np.array(core.weights)), max(node.cost, (strain,)))

    def _sum_costs(self, costs: Sequence[tuple[float]]) -> tuple[float]:
        return max(costs, default=(0.0,))

    def _as_cost(self, numbers: Sequence[float]) -> tuple[float]:
        (strain,) = numbers
        return (strain,)


def _alike(labels: Any) -> bool:
    return bool((labels == labels[0]).all())

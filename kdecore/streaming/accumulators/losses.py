"""The accumulator of a near-convex loss."""

import math
import warnings
from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from kdecore._utils.dask_partitions import computed
from kdecore._utils.frames import check_indexes
from kdecore._utils.validation import Array, Seed, as_count, as_positive
from kdecore.coreset import Coreset
from kdecore.nearconvex.balancing.reference import anchored_sample, base_sampler, can_keep_fit
from kdecore.nearconvex.data import Data, check_loss, classes_of, sorted_classes, with_classes
from kdecore.nearconvex.losses import LOSSES
from kdecore.nearconvex.losses.base import has_bounds, has_penalty, no_bounds
from kdecore.nearconvex.matching import method as matching
from kdecore.nearconvex.matching.laplace import check_fittable
from kdecore.nearconvex.matching.queries import Training, as_queries, shuffled, without_holdout
from kdecore.nearconvex.matching.totals import NO_PENALTY
from kdecore.nearconvex.plans import BOUNDED_METHODS, method_for, reduce_chunk
from kdecore.nearconvex.protocol import Loss, classifies, is_binary
from kdecore.nearconvex.sampling import LossCoreset, coreset
from kdecore.streaming.accumulators.base import FOR_THE_ROOT, Accumulator
from kdecore.streaming.chunks import Chunk, Tally, too_many_classes
from kdecore.streaming.merge_reduce import Node, Rows

_VERSION_1_LOSSES = ("Logistic", "Hinge", "Lz", "Resistant", "SquaredDistance")
FITTING_METHODS = ("auto", "matched")
"""The methods that claim no bound, and choose the final rows around the fit."""
_WEIGHT_TOLERANCE = 1e-9
"""The share by which rounding may take the weight past `total_weight`."""
_TRIAL_ROWS = 64
"""The loss is tried on this many of the first rows, so that a misfit is refused early."""


class NodeSensitivity(NamedTuple):
    """What sampling has cost a node and its descendants."""

    per_draw: float = 0.0
    """The largest total sensitivity for each draw. It is infinite if some had no bound."""
    missing: Array | None = None
    """With queries: the sums to match over the node's part of the stream, less its own rows'."""

    def plus(self, other: "NodeSensitivity") -> "NodeSensitivity":
        other = NodeSensitivity(*other)  # Older pickles hold plain tuples.
        parts = [cost.missing for cost in (self, other) if cost.missing is not None]
        missing = np.sum(parts, axis=0) if parts else None
        return NodeSensitivity(max(self.per_draw, other.per_draw), missing)


def stream_query_count(size: int) -> int:
    """The number of queries to match. A saved file's sums depend on it."""
    return 128 + 3 * size


def classes_among(y: Any, loss: Loss) -> Collection[Any]:
    """The distinct labels, if the loss is a classifier's."""
    if y is None or not classifies(loss):
        return ()
    return classes_of(y)


def needs_total_weight(loss: Loss, method: str) -> bool:
    """Whether a node's bounds depend on its share of the penalty."""
    return has_penalty(loss) and has_bounds(loss) and method not in FITTING_METHODS


class LossAccumulator(Accumulator):
    """Take labelled rows chunk by chunk, in little memory, and give a coreset for a loss.

    Parameters
    ----------
    loss : Loss
        The loss whose total the coreset should preserve.
    size : int
        The number of rows to draw.
    method : str
        How rows are chosen, as for `kdecore.nearconvex.coreset`. Under "auto" each part of the
        stream keeps its own fit, so the coreset's is nearest the stream's if the parts are alike.
    queries : (k, p) array, optional
        Where the loss will be asked. The coreset is "matched" to the stream's exact loss there.
    classes : sequence, optional
        Every label that will occur. A classifier with `queries` needs them, unless all appear
        within the first `buffer` rows.
    total_weight : float, optional
        The weight of the whole stream, with any accumulators that will be merged in, or an upper
        bound on it. `Logistic` and `Hinge` need it, except with "auto" and "matched".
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
    >>> rows = LossAccumulator(loss=nc.Logistic(), size=50, rng=0)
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
        method: str = "auto",
        queries: ArrayLike | None = None,
        classes: Collection[Any] | None = None,
        total_weight: float | None = None,
        buffer: int | None = None,
        rng: Seed = None,
    ) -> None:
        check_loss(loss)
        method = method_for(method, loss, queries)
        size = as_count(size, "size")
        if method in BOUNDED_METHODS and not has_bounds(loss):
            raise no_bounds(loss)
        if total_weight is not None:
            total_weight = as_positive(total_weight, "total_weight")
        elif needs_total_weight(loss, method):
            raise ValueError(
                f"{type(loss).__name__} shares its penalty among all the rows, so a stream needs "
                "total_weight (the number of rows, if they are unweighted) or an upper bound on "
                "it; coreset_stream counts it if the chunks can be read twice"
            )
        options = {"loss": loss, "size": size, "method": method, "total_weight": total_weight}
        if method == "matched":
            matching.check_size(size)
            if queries is None:
                check_fittable(loss)
            else:
                options["queries"] = as_queries(queries).copy()
        if classes is not None:
            if not classifies(loss) or len(set(classes)) < 2:
                raise ValueError("classes goes with a classifier, and lists two labels or more")
            options["classes"] = sorted_classes(set(classes))
        super().__init__(options, buffer, rng)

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
        check_indexes(X=X, y=y, weights=weights)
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
        rows, (per_draw, missing) = self._root()
        rng = self._rng_for(rows, FOR_THE_ROOT)
        if missing is not None:
            return self._matched(rows, missing, rng)
        if len(self._tally.classes) > 1 and self._is_one_class(rows):
            # Independent draws have missed a rare class, as they may in memory.
            core, total = self._sample(rows, self._size, rng, share=1.0)
            queries = None
        else:
            names = "loss", "size", "method", "queries"
            goal: dict[str, Any] = {name: self._options.get(name) for name in names}
            core = coreset(rows.X, rows.y, weights=rows.weights, rng=rng, **goal)
            total = core.total_sensitivity
            queries = core.queries
        if total is not None:
            total = max(total, per_draw * self._size)
        if total == math.inf:
            total = None
            warnings.warn(
                "some long runs of rows had one class only, where the hinge loss has no useful "
                "bound; they were sampled by weight, so this coreset has no epsilon guarantee",
                stacklevel=2,
            )
        return self._coreset(rows.take(core.indices, core.weights), total, queries)

    @property
    def _format_version(self) -> int:
        loss = self._loss
        is_built_in = type(loss) in LOSSES.values()
        is_multiclass = classifies(loss) and not is_binary(loss)
        needs_version_2 = (
            (is_built_in and type(loss).__name__ not in _VERSION_1_LOSSES)
            or not has_bounds(loss)
            or is_multiclass
            or self._options["method"] in FITTING_METHODS
            or "classes" in self._options
        )
        return 2 if needs_version_2 else 1

    @property
    def _loss(self) -> Loss:
        return self._options["loss"]

    def _coreset(self, rows: Rows, total: float | None, queries: Array | None) -> LossCoreset:
        """The result. If the chunks were data frames, its X is one, indexed by row number."""
        X = rows.X
        if self._tally.columns and not sparse.issparse(X):
            import pandas as pd

            X = pd.DataFrame(X, index=rows.index, columns=list(self._tally.columns))
        return LossCoreset(rows.index, rows.weights, X, rows.y, total, queries)

    def _check(self, tally: Tally, rows: Rows | None = None) -> None:
        loss = self._loss
        promised = self._options["total_weight"]
        if promised is not None and tally.weight > promised * (1 + _WEIGHT_TOLERANCE):
            raise ValueError(
                f"the weight so far, {tally.weight:.12g}, exceeds total_weight={promised:.12g}; "
                "give the weight of the whole stream, or more"
            )
        listed = tuple(self._options.get("classes", tally.classes))
        if fault := too_many_classes(listed, loss):
            raise ValueError(fault)
        if unlisted := [label for label in tally.classes if label not in listed]:
            raise ValueError(f"y has the class {unlisted[0]!r}; add it to classes={list(listed)}")
        is_first_with_weight = self.weight == 0 and tally.weight > 0
        if rows is not None and is_first_with_weight and not classifies(loss):
            # A loss that cannot take such rows should say so now, and not a million rows later.
            first = rows.take(np.flatnonzero(rows.weights)[:_TRIAL_ROWS])
            if "queries" in self._options:
                matching.matched_sums(self._data(first), loss, self._training.queries, NO_PENALTY)
            elif has_bounds(loss):
                coreset(first.X, first.y, loss=loss, size=1, method="sensitivity", rng=0)

    def _reduce(self, node: Node, target: int, rng: np.random.Generator) -> Node:
        rows = node.rows
        if "queries" in self._options:
            core, cost = self._candidates(rows, target, rng)
        elif self._options["method"] in FITTING_METHODS:
            data = self._own_data(rows)
            if self._keeps_own_fit(data):
                core = anchored_sample(data, self._loss, target, rng)
            else:
                core = base_sampler(data, self._loss).stratified(target, rng)
            cost = NodeSensitivity(math.inf)
        else:
            core, total = self._sample(rows, target, rng, self._share_of_penalty(rows))
            cost = NodeSensitivity(math.inf if total is None else total / target)
        return Node(rows.take(core.indices, np.array(core.weights)), cost.plus(node.cost))

    def _share_of_penalty(self, rows: Rows) -> float:
        """These rows' share of `total_weight`, or 1, which is always safe, if that is unknown."""
        total_weight = self._options["total_weight"]
        share = 0.0 if total_weight is None else rows.weights.sum() / total_weight
        return share if 0 < share < 1 else 1.0

    def _keeps_own_fit(self, data: Data) -> bool:
        """Whether a node should keep its own fit, which is the best that one pass can do."""
        return can_keep_fit(data, self._loss, self._size)

    def _own_data(self, rows: Rows) -> Data:
        """The rows as a problem of their own, with only the classes that they have."""
        classes = classes_among(rows.y, self._loss)
        return with_classes(rows.X, rows.y, rows.weights, self._loss, classes)

    def _sample(
        self, rows: Rows, size: int, rng: np.random.Generator, share: float
    ) -> tuple[Coreset, float | None]:
        """A sample of rows that may be of one class, and its total sensitivity."""
        return reduce_chunk(self._data(rows), self._loss, size, self._options["method"], rng, share)

    def _candidates(
        self, rows: Rows, size: int, rng: np.random.Generator
    ) -> tuple[Coreset, NodeSensitivity]:
        """A sample for the root to choose from, and its shortfall in each sum to be matched."""
        data = self._data(rows)
        queries = self._training.queries
        core = matching.leverage_sampler(data, self._loss, queries, rng).stratified(size, rng)
        lost_weights = data.weights - np.bincount(core.indices, core.weights, len(rows))
        missing = matching.matched_sums(data, self._loss, queries, NO_PENALTY, lost_weights)
        return core, NodeSensitivity(math.inf, missing)

    def _matched(self, rows: Rows, missing: Array, rng: np.random.Generator) -> LossCoreset:
        """The coreset of the root's rows that matches the whole stream's sums."""
        data = self._data(rows)
        training = self._training
        sums = matching.matched_sums(data, self._loss, training.queries, NO_PENALTY) + missing
        means = sums / self.weight
        *_, core = matching.match(data, self._loss, training, means, NO_PENALTY, self._size, rng)
        kept = rows.take(core.indices, self.weight * core.weights)
        return self._coreset(kept, None, training.queries)

    @cached_property
    def _training(self) -> Training:
        """The queries to match. They follow from the options, so merged accumulators agree."""
        queries = without_holdout(shuffled(self._options["queries"]), self._size)
        return Training.of(queries, self._loss, self._size, stream_query_count(self._size))

    def _data(self, rows: Rows) -> Data:
        """The rows with their classes numbered as in the whole stream, as far as that is known."""
        loss = self._loss
        classes = self._options.get("classes", ())
        if classifies(loss) and rows.y is not None and not classes:
            classes = classes_of(rows.y)
            if "queries" in self._options:
                classes |= set(self._tally.classes)
                self._check_all_classes_met(len(classes), rows.X.shape[1])
        return with_classes(rows.X, rows.y, rows.weights, loss, classes)

    def _check_all_classes_met(self, count: int, dim: int) -> None:
        """Refuse rows that lack a class, since a query's meaning depends on all the classes."""
        # A multiclass query has `dim` coefficients and an intercept for each class.
        query_length = self._options["queries"].shape[1]
        expected = 2 if is_binary(self._loss) else query_length // (dim + 1)
        if count < expected:
            raise ValueError(
                f"the rows so far have only {count} of the classes; give "
                "LossAccumulator all of them as classes=, or shuffle the rows"
            )

    def _is_one_class(self, rows: Rows) -> bool:
        if not classifies(self._loss) or rows.y is None:
            return False
        return bool((rows.y == rows.y[0]).all())

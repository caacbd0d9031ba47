"""Further passes over a stream, for its exact loss: to find its fit, or to test a coreset."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, Seed
from kdecore.nearconvex.assessment import FRESH_QUERIES, Assessment, fresh_queries
from kdecore.nearconvex.balancing.reference import base_sampler, can_keep_fit
from kdecore.nearconvex.balancing.stencil import Sums, corrected
from kdecore.nearconvex.data import (
    Data,
    as_data,
    class_codes,
    class_totals,
    with_classes,
)
from kdecore.nearconvex.matching.laplace import laplace
from kdecore.nearconvex.matching.queries import stream_for
from kdecore.nearconvex.matching.totals import NO_PENALTY, check_totals, loss_totals, relative_error
from kdecore.nearconvex.protocol import Loss
from kdecore.nearconvex.sampling import LossCoreset
from kdecore.streaming.accumulators.losses import LossAccumulator, classes_among
from kdecore.streaming.chunks import Chunk, Sink, checked
from kdecore.streaming.first_pass import repeat
from kdecore.streaming.merge_reduce import Node, Tree
from kdecore.streaming.sources import Feeder, as_source


class LossSample(LossAccumulator):
    """A first pass over a stream that can be read again. Its nodes are plain, cheap samples."""

    def correct(self, source: Feeder) -> tuple[Data, Array] | None:
        """Reweight the rows that are held to have the stream's fit, and return them and that fit.

        This returns None if the rows are the whole stream, or if there is no fit to keep.
        """
        loss = self._options["loss"]
        rows, cost = self._root()
        sample = as_data(rows.X, rows.y, rows.weights, loss)
        is_whole_stream = cost.per_draw == 0  # Any sampling would have had a cost.
        if is_whole_stream or not can_keep_fit(sample, loss, self._options["size"]):
            return None

        def sums_at(queries: Array) -> Sums:
            sink = _Totals(loss, queries, self._tally.classes, self.weight)
            return repeat(source, self, sink).sums

        with serial_blas():
            everything = np.arange(len(rows))
            flexibility = base_sampler(sample, loss).flexibility(everything, len(rows))
            sample, fit = corrected(sample, loss, self.n, flexibility, sums_at)
        reweighted = replace(rows, weights=sample.weights)
        self._tree = Tree(buckets={0: Node(reweighted, cost)})
        return sample, fit

    def _keeps_own_fit(self, data: Data) -> bool:
        return False


def assess_stream(
    core: LossCoreset, chunks: Any, *, loss: Loss, queries: ArrayLike | None, rng: Seed
) -> Assessment:
    """`assess` in one pass, but with no excess loss. Default queries surround the coreset's fit."""
    small = as_data(core.X, core.y, core.weights, loss)
    if queries is None:
        with serial_blas():
            tests = laplace(small, loss).draw(FRESH_QUERIES, stream_for("assessing", rng))
    else:
        tests = fresh_queries(core, queries)
    classes = classes_among(core.y, loss)
    source = as_source(chunks, None, None)  # The labels and the weights are in the chunks.
    sink = source.feed(_Totals(loss, tests, classes, NO_PENALTY), "measuring")
    found = loss_totals(small, loss, tests)
    # A penalty is the same for every set of rows.
    penalties = found - loss_totals(small, loss, tests, NO_PENALTY)
    error = relative_error(found, sink.sums.losses + penalties)
    # A further query is as likely as any of these to have the largest error.
    coverage = len(tests) / (len(tests) + 1)
    return Assessment(error, coverage)


class _Totals(Sink):
    """Sums each class's weight, and the loss at each query.

    Rows pay the loss's penalty in proportion to their share of `total_weight`.
    """

    def __init__(
        self, loss: Loss, queries: Array, classes: Collection[Any], total_weight: float
    ) -> None:
        self._loss = loss
        self._queries = queries
        self._classes = classes
        self._total_weight = total_weight
        self._losses = np.zeros(len(queries))
        self._masses = np.zeros(max(len(classes), 1))

    @property
    def sums(self) -> Sums:
        return Sums(check_totals(self._losses), self._masses)

    def merge(self, other: Self) -> Self:
        self._tally = self._tally.followed_by(other._tally)
        self._add(other._losses, other._masses)
        return self

    def _update(self, chunk: Chunk) -> Self:
        loss = self._loss
        with self._naming_chunk(chunk.origin):
            rows, self._tally = checked(self._tally, chunk, loss)
            if rows is not None and rows.weights.any():
                rows = rows.of_positive_weight()
                data = with_classes(rows.X, rows.y, rows.weights, loss, self._classes)
                masses = class_totals(class_codes(data, loss), data.weights, len(self._masses))
                self._add(loss_totals(data, loss, self._queries, self._total_weight), masses)
        return self

    def _add(self, losses: Array, masses: Array) -> None:
        self._losses = self._losses + losses
        self._masses = self._masses + masses

    def _for_partition(self, number: int) -> Self:
        part = type(self)(self._loss, self._queries, self._classes, self._total_weight)
        part._first_chunk = number
        return part

"""Further passes over a stream, for its exact loss: to centre queries, or to test a coreset."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, Seed
from kdecore.nearconvex.assessment import FRESH_QUERIES, Assessment, fresh_queries
from kdecore.nearconvex.data import as_data, classes_of, with_classes
from kdecore.nearconvex.matching.laplace import Laplace, laplace
from kdecore.nearconvex.matching.queries import stream_for
from kdecore.nearconvex.matching.totals import NO_PENALTY, check_totals, loss_totals, relative_error
from kdecore.nearconvex.protocol import Loss, classifies
from kdecore.nearconvex.sampling import LossCoreset
from kdecore.streaming.chunks import Chunk, Sink, checked
from kdecore.streaming.sources import Feeder, as_source

_MOST_STEPS = 4


def recentred(approximation: Laplace, source: Feeder, sample: LossCoreset, loss: Loss) -> Laplace:
    """A sample's Laplace approximation, moved by Newton steps to the stream's minimiser.

    A step errs as the sample's Hessian does, so for a large sample one is enough.
    """
    centre, axes, dispersion = approximation
    for _ in range(_MOST_STEPS if axes.size else 0):
        queries = centre + np.vstack([axes.T, -axes.T])
        above, below = np.split(_stream_losses(source, sample, loss, queries), 2)
        step = (above - below) / (2 * dispersion)
        centre = centre - axes @ step
        if step @ step < sample.size / 200:
            break
    return approximation._replace(centre=centre)


def assess_stream(
    core: LossCoreset, chunks: Any, *, loss: Loss, queries: ArrayLike | None, rng: Seed
) -> Assessment:
    """`assess` in one pass, without the excess. Default queries lie around the coreset's fit."""
    small = as_data(core.X, core.y, core.weights, loss)
    if queries is None:
        with serial_blas():
            tests = laplace(small, loss).draw(FRESH_QUERIES, stream_for("assessing", rng))
    else:
        tests = fresh_queries(core, queries)
    totals = _stream_losses(as_source(chunks, None, None), core, loss, tests)
    error = relative_error(loss_totals(small, loss, tests), totals)
    return Assessment(error, len(tests) / (len(tests) + 1))


def _stream_losses(source: Feeder, sample: LossCoreset, loss: Loss, queries: Array) -> Array:
    """The sample supplies the classes and any penalty, which is the same for every set of rows."""
    small = as_data(sample.X, sample.y, sample.weights, loss)
    penalties = loss_totals(small, loss, queries) - loss_totals(small, loss, queries, NO_PENALTY)
    classes = classes_of(sample.y) if classifies(loss) and sample.y is not None else ()
    return check_totals(
        source.feed(_Totals(loss, queries, classes), "measuring").totals + penalties
    )


class _Totals(Sink):
    """The loss so far at each query, without its penalty."""

    def __init__(self, loss: Loss, queries: Array, classes: Collection[Any]) -> None:
        self._loss, self._queries, self._classes = loss, queries, classes
        self.totals = np.zeros(len(queries))

    def merge(self, other: Self) -> Self:
        self._tally, self.totals = self._tally.followed_by(other._tally), self.totals + other.totals
        return self

    def _update(self, chunk: Chunk) -> Self:
        with self._naming_chunk(chunk.origin):
            rows, self._tally = checked(self._tally, chunk, self._loss)
            if rows is not None and len(rows := rows.of_positive_weight()):
                data = with_classes(rows.X, rows.y, rows.weights, self._loss, self._classes)
                self.totals = self.totals + loss_totals(data, self._loss, self._queries, NO_PENALTY)
        return self

    def _for_partition(self, number: int) -> Self:
        part = type(self)(self._loss, self._queries, self._classes)
        part._first_chunk = number
        return part

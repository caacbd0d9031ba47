"""Matched coresets of rows in memory: of a given size, or as small as meets a given error."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, TooLargeError
from kdecore.coreset import Coreset
from kdecore.nearconvex.calibration import ROWS_PER_MOMENT
from kdecore.nearconvex.data import Data, class_members
from kdecore.nearconvex.importance_sampling import by_weight
from kdecore.nearconvex.losses.base import LinearModelLoss
from kdecore.nearconvex.matching import method
from kdecore.nearconvex.matching.laplace import laplace
from kdecore.nearconvex.matching.queries import (
    WIDENING,
    Training,
    as_queries,
    shuffled,
    stream_for,
    without_holdout,
)
from kdecore.nearconvex.matching.totals import check_totals, loss_totals, relative_error
from kdecore.nearconvex.protocol import Loss

_FIRST_SIZE = 125
_LEAST_DELTA = 1e-5
_WORST_FIT = 1.5


def least_size_for(length: int, loss: Loss) -> int:
    """Fewer rows cannot hold down every coefficient of a linear model, and fit it badly."""
    return ROWS_PER_MOMENT * (length + 1) if isinstance(loss, LinearModelLoss) else 1


class MatchedPlan:
    """Checked rows of positive weight, and where their loss will be asked."""

    def __init__(
        self, data: Data, loss: Loss, queries: ArrayLike | None, rng: np.random.Generator
    ) -> None:
        self._data, self._loss, self._rng = data, loss, stream_for("matching", rng)
        self._known: tuple[Training, Array] | None = None
        if queries is None:
            with serial_blas():
                self._laplace = laplace(data, loss)
            self._queries = self._laplace.draw(
                method.query_count(method.MAX_SIZE, 1), self._rng, WIDENING
            )
            self.least_size = least_size_for(len(self._laplace.centre), loss)
        else:
            self._queries, self.least_size = shuffled(as_queries(queries)), 1
        self._given = queries is not None

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Coreset, Array | None]:
        """The coreset, and the queries that chose it."""
        if size >= len(weights := self._data.weights):
            return Coreset(np.arange(len(weights)), weights), None
        method.check_size(size)
        training = self._training(without_holdout(self._queries, size), size)
        core = self._path(training, size, rng)[-1]
        if self._given:
            self._warn_if_unfit(core, rng, stacklevel=5)
        return core, training.queries

    def loses_fit(self, core: Coreset, rng: np.random.Generator) -> bool:
        """Whether the default queries, which are meant to keep the fit, have failed to."""
        is_all = core.size == len(self._data.weights)
        return not (self._given or is_all) and self._misfit(core, rng) > _WORST_FIT

    def smallest(self, epsilon: float, delta: float) -> tuple[Coreset, Array]:
        """The first coreset, as rows are added, that is within `epsilon` on every test query.

        One that misses on a share `delta` of the queries would pass 3/delta of them with a
        probability below 5%.
        """
        data, count = self._data, math.ceil(3 / delta)
        if delta < _LEAST_DELTA:
            raise TooLargeError(
                f"delta={delta:g} needs {count:,} test queries; give {_LEAST_DELTA:g} or more"
            )
        if self._given:
            queries = without_holdout(self._queries, 1)
            if len(queries) < 4:
                raise ValueError("epsilon needs some queries to test on; give hundreds, or a size")
            tests, queries = np.split(queries, [min(count, len(queries) // 2)])
        else:
            tests, queries = self._laplace.draw(count, self._rng), self._queries
        totals = check_totals(loss_totals(data, self._loss, tests))
        size, least, previous = max(_FIRST_SIZE, self.least_size), math.inf, math.inf
        # Doubling the size stops once it has failed to take a third off the error.
        while size <= method.MAX_SIZE and least <= previous * 2 / 3:
            previous, training = least, self._training(queries, size)
            path = self._path(training, size, self._rng)
            for core in [core for core in path if core.size >= self.least_size] or path[-1:]:
                found = loss_totals(data.take(core.indices, core.weights), self._loss, tests)
                error = relative_error(found, totals)
                least = min(least, error)
                if error > epsilon or self.loses_fit(core, self._rng):
                    continue
                if self._given:
                    self._warn_if_unfit(core, self._rng, stacklevel=4)
                return core, np.vstack([training.queries, tests])
            size *= 2
        reached = f" (the least error was {least:.2g})" if least < math.inf else ""
        warnings.warn(
            f"no matched coreset met epsilon={epsilon:g}{reached}, so every row is kept; allow a "
            "larger epsilon" + (", or give more queries" if self._given else ""),
            stacklevel=3,
        )
        return Coreset(np.arange(len(data.weights)), data.weights), tests

    def _warn_if_unfit(self, core: Coreset, rng: np.random.Generator, stacklevel: int) -> None:
        if (ratio := self._misfit(core, rng)) > _WORST_FIT:
            warnings.warn(
                f"this coreset serves its queries, but its fit has {ratio:.2g} times the loss of "
                "one fitted to a random sample; to fit it, leave out the queries",
                stacklevel=stacklevel,
            )

    def _misfit(self, core: Coreset, rng: np.random.Generator) -> float:
        """The loss at the coreset's fit over that at a random sample's, or 1 if it cannot be told.

        Queries that do not surround the minimiser leave the coreset's own minimiser free.
        """
        data, loss = self._data, self._loss
        if not isinstance(loss, LinearModelLoss) or data.y is None:
            return 1.0
        sample = by_weight(data.weights, class_members(data, loss)).stratified(core.size, rng)
        try:
            with serial_blas(), np.errstate(all="ignore"):
                fits = [
                    loss.solve(*data.take(c.indices, np.array(c.weights))) for c in (core, sample)
                ]
        except ValueError:  # Such rows cannot be fitted, and `fit` says why.
            return 1.0
        ours, sampled, at_origin = loss_totals(data, loss, np.array([*fits, 0 * fits[0]]))
        # Where the rows lie on a plane, both losses are rounding error.
        return float(ours / max(sampled, 1e-9 * at_origin, 1e-300))

    def _training(self, queries: Array, size: int) -> Training:
        count = method.query_count(size, len(self._data.weights))
        return Training.of(queries, self._loss, size, count)

    def _path(self, training: Training, size: int, rng: np.random.Generator) -> list[Coreset]:
        """The sums over all the rows are kept for the next draw with the same queries."""
        total = float(self._data.weights.sum())
        known = self._known
        if known is None or not np.array_equal(known[0].queries, training.queries):
            sums = method.matched_sums(self._data, self._loss, training.queries, total)
            known = self._known = training, sums / total
        path = method.match(self._data, self._loss, *known, total, size, rng)
        return [Coreset(core.indices, total * core.weights) for core in path]

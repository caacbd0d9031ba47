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
from kdecore.nearconvex.draws import Draw, all_rows
from kdecore.nearconvex.importance_sampling import by_weight
from kdecore.nearconvex.losses.base import is_linear_model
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
from kdecore.nearconvex.protocol import Loss, as_solvable

_FIRST_SIZE = 125
"""The search for a given error starts here, so that four doublings reach `MAX_SIZE`."""

_LEAST_DELTA = 1e-5
_LEAST_QUERIES_FOR_EPSILON = 4

_WORST_FIT_RATIO = 1.5
"""A coreset has lost the fit if its fit has this many times the loss of a random sample's fit."""

_USER_STACKLEVEL = 5
"""Points a warning at the user's line: past its helper, this plan, `Sampler` and `coreset`."""


def least_size_for(length: int, loss: Loss) -> int:
    """Return the fewest rows for a good fit of a linear model with `length` coefficients, or 1."""
    return ROWS_PER_MOMENT * (length + 1) if is_linear_model(loss) else 1


class MatchedPlan:
    """Checked rows of positive weight, and the queries at which to match their loss."""

    _given: bool
    """Whether the queries are the user's, and not drawn from the Laplace approximation."""
    _known: tuple[Training, Array] | None
    """The last draw's queries and the data's means there, which cost a pass over all the rows."""

    def __init__(
        self, data: Data, loss: Loss, queries: ArrayLike | None, rng: np.random.Generator
    ) -> None:
        self._data = data
        self._loss = loss
        self._rng = stream_for("matching", rng)
        self._known = None
        self._given = queries is not None
        if queries is None:
            with serial_blas():
                self._laplace = laplace(data, loss)
            # The count is largest for the largest coreset of the fewest rows.
            most_ever_needed = method.query_count(method.MAX_SIZE, n=1)
            self._queries = self._laplace.draw(most_ever_needed, self._rng, WIDENING)
            self.least_size = least_size_for(len(self._laplace.centre), loss)
        else:
            self._queries = shuffled(as_queries(queries))
            self.least_size = 1

    def draw(self, size: int, rng: np.random.Generator) -> Draw:
        """Draw a coreset of at most `size` rows."""
        if size >= len(self._data.weights):
            return Draw(all_rows(self._data))
        method.check_size(size)
        training = self._training(without_holdout(self._queries, size), size)
        core = self._path(training, size, rng)[-1]
        if self._given:
            self._warn_if_fit_is_poor(core, rng)
        return Draw(core, queries=training.queries, lost_fit=self._loses_fit(core, rng))

    def draw_for_error(
        self, epsilon: float, delta: float, constant: float, rng: np.random.Generator
    ) -> Draw:
        """Add rows until the relative error is within `epsilon` at every test query.

        `constant` and `rng` are ignored, and are here to match `SamplingPlan.draw_for_error`.
        """
        tests, queries = self._split_off_tests(delta)
        full_losses = check_totals(loss_totals(self._data, self._loss, tests))
        size = max(_FIRST_SIZE, self.least_size)
        least_error = math.inf
        while size <= method.MAX_SIZE:
            previous_least_error = least_error
            training = self._training(queries, size)
            for core in self._large_enough(self._path(training, size, self._rng)):
                rows = self._data.take(core.indices, core.weights)
                error = relative_error(loss_totals(rows, self._loss, tests), full_losses)
                least_error = min(least_error, error)
                if error > epsilon or self._loses_fit(core, self._rng):
                    continue
                if self._given:
                    self._warn_if_fit_is_poor(core, self._rng)
                return Draw(core, queries=np.vstack([training.queries, tests]))
            if least_error > previous_least_error * 2 / 3:  # Doubling no longer helps enough.
                break
            size *= 2
        self._warn_that_epsilon_is_missed(epsilon, least_error)
        return Draw(all_rows(self._data), queries=tests)

    def _split_off_tests(self, delta: float) -> tuple[Array, Array]:
        """Return the queries to test on, and the queries to match."""
        # The rule of three: a coreset that misses a share delta of all queries passes 3/delta
        # tests with a probability below 5%.
        count = math.ceil(3 / delta)
        if delta < _LEAST_DELTA:
            raise TooLargeError(
                f"delta={delta:g} needs {count:,} test queries; give {_LEAST_DELTA:g} or more"
            )
        if not self._given:
            return self._laplace.draw(count, self._rng), self._queries
        queries = without_holdout(self._queries, size=1)  # At this size a tenth is always held out.
        if len(queries) < _LEAST_QUERIES_FOR_EPSILON:
            raise ValueError("epsilon needs some queries to test on; give hundreds, or a size")
        count = min(count, len(queries) // 2)
        return queries[:count], queries[count:]

    def _large_enough(self, path: list[Coreset]) -> list[Coreset]:
        """Return the coresets of at least `least_size` rows, or the last one if there are none."""
        large = [core for core in path if core.size >= self.least_size]
        return large if large else path[-1:]

    def _warn_that_epsilon_is_missed(self, epsilon: float, least_error: float) -> None:
        message = f"no matched coreset met epsilon={epsilon:g}"
        if least_error < math.inf:
            message += f" (the least error was {least_error:.2g})"
        message += ", so every row is kept; allow a larger epsilon"
        if self._given:
            message += ", or give more queries"
        warnings.warn(message, stacklevel=_USER_STACKLEVEL)

    def _warn_if_fit_is_poor(self, core: Coreset, rng: np.random.Generator) -> None:
        ratio = self._fit_ratio(core, rng)
        if ratio > _WORST_FIT_RATIO:
            warnings.warn(
                f"this coreset serves its queries, but its fit has {ratio:.2g} times the loss of "
                "one fitted to a random sample; to fit it, leave out the queries",
                stacklevel=_USER_STACKLEVEL,
            )

    def _loses_fit(self, core: Coreset, rng: np.random.Generator) -> bool:
        """Return whether the coreset fits poorly, though its queries surround the fit."""
        if self._given or core.size == len(self._data.weights):
            return False
        return self._fit_ratio(core, rng) > _WORST_FIT_RATIO

    def _fit_ratio(self, core: Coreset, rng: np.random.Generator) -> float:
        """Return the full loss at the coreset's fit, divided by that at a random sample's fit.

        It can be large if the queries do not surround the minimiser. It is 1 if it is unknown.
        """
        data = self._data
        loss = self._loss
        if not is_linear_model(loss) or data.y is None:
            return 1.0
        solve = as_solvable(loss, "comparing fits").solve
        sampler = by_weight(data.weights, class_members(data, loss))
        sample = sampler.stratified(core.size, rng)
        try:
            with serial_blas(), np.errstate(all="ignore"):
                core_fit = solve(*data.rows_in(core))
                sample_fit = solve(*data.rows_in(sample))
        except ValueError:  # Such rows cannot be fitted, and `fit` says why.
            return 1.0
        queries = np.array([core_fit, sample_fit, np.zeros_like(core_fit)])
        at_core_fit, at_sample_fit, at_origin = loss_totals(data, loss, queries)
        # If the model fits the rows exactly, both losses are rounding error and must not count.
        rounding = max(1e-9 * at_origin, 1e-300)
        return float(at_core_fit / max(at_sample_fit, rounding))

    def _training(self, queries: Array, size: int) -> Training:
        """Return the queries that a coreset of this size will be matched to."""
        count = method.query_count(size, len(self._data.weights))
        return Training.of(queries, self._loss, size, count)

    def _path(self, training: Training, size: int, rng: np.random.Generator) -> list[Coreset]:
        """Return ever better coresets of at most `size` rows, with the data's total weight."""
        total_weight = float(self._data.weights.sum())
        training, means = self._with_means(training, total_weight)
        path = method.match(self._data, self._loss, training, means, total_weight, size, rng)
        return [Coreset(core.indices, total_weight * core.weights) for core in path]

    def _with_means(self, training: Training, total_weight: float) -> tuple[Training, Array]:
        """Pair the queries with the data's means there, reusing the last draw's if possible."""
        if self._known is not None:
            last_training, last_means = self._known
            if np.array_equal(last_training.queries, training.queries):
                return last_training, last_means
        sums = method.matched_sums(self._data, self._loss, training.queries, total_weight)
        means = sums / total_weight
        self._known = (training, means)
        return training, means

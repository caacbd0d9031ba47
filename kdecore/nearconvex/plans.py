"""How each of the sampling methods draws from checked rows of positive weight."""

import math
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, look_up
from kdecore.coreset import Coreset
from kdecore.nearconvex.calibration import ROWS_PER_MOMENT, calibrate
from kdecore.nearconvex.data import Data, check_loss, class_members
from kdecore.nearconvex.draws import Draw, all_rows
from kdecore.nearconvex.importance_sampling import ImportanceSampler, by_weight
from kdecore.nearconvex.losses.base import (
    as_factorisable,
    bounds_need_both_classes,
    has_bounds,
    no_bounds,
    stratum_keys,
    with_penalty_share,
)
from kdecore.nearconvex.matching.laplace import check_fittable
from kdecore.nearconvex.protocol import Loss, can_solve, classifies, is_binary

BOUNDED_METHODS = ("sensitivity", "fsvd")
METHODS = ("auto", *BOUNDED_METHODS, "calibrated", "uniform", "matched")


class SamplingPlan:
    """The importance sampler of one method, ready to draw coresets of any size."""

    least_size = 1
    """With fewer rows the method may fit far worse than uniform sampling."""

    total: float | None
    """The total sensitivity, if the method has a guarantee."""

    def __init__(self, data: Data, loss: Loss, method: str, rng: np.random.Generator) -> None:
        self._data = data
        self.total = None
        if method == "uniform":
            self._sampler = ImportanceSampler(data.weights, data.weights)
        elif method in BOUNDED_METHODS or has_bounds(loss):
            scores = checked_bounds(data, loss, method)
            strata = _Strata() if method == "fsvd" else _strata(data, loss)
            self._sampler = ImportanceSampler(scores, data.weights, strata.keys, strata.classes)
            if method != "calibrated":
                self.total = float(scores.sum())
        else:
            self._sampler = by_weight(data.weights, class_members(data, loss))

        if method in ("fsvd", "uniform"):
            # The paper's method and its baseline keep the paper's independent draws.
            self._draw = self._sampler.independent
        elif method == "calibrated":
            with serial_blas():
                calibration = calibrate(data, loss, self._sampler, rng)
            self._draw = calibration.draw
            self.least_size = calibration.least_size
        else:
            self._draw = self._sampler.stratified
        if method == "fsvd" and classifies(loss):
            self.least_size = ROWS_PER_MOMENT * data.X.shape[1]

    def draw(self, size: int, rng: np.random.Generator) -> Draw:
        """Draw a coreset of at most `size` rows."""
        if size >= len(self._data.weights):
            return Draw(all_rows(self._data), self.total)
        return Draw(self._draw(size, rng), self.total)

    def draw_for_error(
        self, epsilon: float, delta: float, constant: float, rng: np.random.Generator
    ) -> Draw:
        """Make as many independent draws as the paper's Theorem 3 asks for this error."""
        assert self.total is not None
        total = max(self.total, 1)
        dimension = self._data.X.shape[1] + 1
        log_terms = dimension * math.log(total) - math.log(delta)
        size = constant * total / epsilon / epsilon * log_terms
        if size >= len(self._data.weights):
            return Draw(all_rows(self._data), self.total)
        return Draw(self._sampler.independent(math.ceil(size), rng), self.total)


def stratified_plan(data: Data, loss: Loss, rng: np.random.Generator) -> SamplingPlan:
    """Return a plan for any size. It draws by sensitivity, or by weight if there are no bounds."""
    # "stratified" is not in `METHODS`. It takes the default of each choice in `SamplingPlan`.
    return SamplingPlan(data, loss, "stratified", rng)


def sensitivity_sampler(data: Data, loss: Loss) -> ImportanceSampler:
    scores = checked_bounds(data, loss, "sensitivity")
    strata = _strata(data, loss)
    return ImportanceSampler(scores, data.weights, strata.keys, strata.classes)


def reduce_chunk(
    data: Data, loss: Loss, size: int, method: str, rng: np.random.Generator, share: float = 1.0
) -> tuple[Coreset, float | None]:
    """Sample one chunk of a stream, and return the sample and its total sensitivity, if it has one.

    The chunk is `share` of the stream by weight, and bears that share of the loss's penalty.
    """
    loss = with_penalty_share(loss, share)
    if bounds_need_both_classes(loss) and np.ptp(data.y) == 0:  # The chunk has only one class.
        uniform = ImportanceSampler(data.weights, data.weights)
        return uniform.stratified(size, rng), None
    if method == "calibrated":
        # A chunk's optimum is not the stream's, so calibrating to it would gain nothing.
        plan = stratified_plan(data, loss, rng)
    else:
        plan = SamplingPlan(data, loss, method, rng)
    draw = plan.draw(size, rng)
    return draw.core, draw.total_sensitivity


def as_method(method: str, known: tuple[str, ...] = METHODS) -> str:
    """Check a method's name against the known ones, and return it."""
    return look_up(method, {name: name for name in known}, "method")


def method_for(method: str, loss: Loss, queries: object) -> str:
    """Return the name of the method that will run.

    "auto" becomes "matched" if there are queries, and "sensitivity" if the loss has no `solve`.
    """
    method = as_method(method)
    if queries is not None:
        if method not in ("auto", "matched"):
            raise ValueError(
                f"{method!r} takes no queries; use method='matched', or leave them out"
            )
        return "matched"
    if method == "auto" and not can_solve(loss):
        check_loss(loss)
        if not has_bounds(loss):
            check_fittable(loss)  # This raises, and tells the user to give queries.
        return "sensitivity"
    return method


def checked_bounds(data: Data, loss: Loss, method: str) -> Array:
    """Return the method's bound on each row's sensitivity, after checking that all are valid."""
    if not has_bounds(loss):
        raise no_bounds(loss)
    find_bounds = loss.bounds
    if method == "fsvd":
        factorisable = as_factorisable(loss, "use method='sensitivity', or a NearConvex loss")
        find_bounds = factorisable._fsvd_bounds
    with serial_blas():
        bounds = np.asarray(find_bounds(*data), dtype=np.float64)
    one_for_each_row = bounds.shape == data.weights.shape
    if one_for_each_row and bounds.min() >= 0 and bounds.sum() < np.inf:
        return bounds
    raise ValueError(
        f"the bounds of {loss!r} must be one finite, non-negative number for each row; "
        "if they overflowed, rescale the data, the weights or the loss"
    )


class _Strata(NamedTuple):
    """Each row's sort key, along which draws are spread, and its class. Either may be None."""

    keys: Any = None
    classes: Any = None


def _strata(data: Data, loss: Loss) -> _Strata:
    """Stratify by the loss's own key if it has one, and otherwise by class."""
    if classifies(loss) and not is_binary(loss):
        classes = data.y.argmax(axis=1)
        return _Strata(keys=classes, classes=classes)
    is_positive = data.y > 0 if classifies(loss) else None
    keys = stratum_keys(loss, data)
    if keys is None:
        keys = is_positive
    return _Strata(keys=keys, classes=is_positive)

"""How each of the sampling methods draws from checked rows of positive weight."""

import math
from typing import Any

import numpy as np

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, look_up
from kdecore.coreset import Coreset
from kdecore.nearconvex.calibration import ROWS_PER_MOMENT, calibrate
from kdecore.nearconvex.data import Data, check_loss, class_members
from kdecore.nearconvex.importance_sampling import ImportanceSampler, by_weight
from kdecore.nearconvex.losses.base import (
    LinearModelLoss,
    PenalisedLoss,
    as_factorisable,
    has_bounds,
    no_bounds,
)
from kdecore.nearconvex.matching.laplace import check_fittable
from kdecore.nearconvex.protocol import Loss, can_solve, classifies, is_binary

BOUNDED_METHODS = ("sensitivity", "fsvd")
METHODS = ("auto", *BOUNDED_METHODS, "calibrated", "uniform", "matched")


class SamplingPlan:
    """The scores and strata of one method. Pickled samplers hold one."""

    least_size = 1
    """With fewer rows the method may fit far worse than uniform sampling."""

    def __init__(self, data: Data, loss: Loss, method: str, rng: np.random.Generator) -> None:
        self._data, self.total = data, None
        if method == "uniform":
            self._sampler = ImportanceSampler(data.weights, data.weights)
        elif method in BOUNDED_METHODS or has_bounds(loss):
            scores = checked_bounds(data, loss, method)
            strata = (None, None) if method == "fsvd" else _strata(data, loss)
            self._sampler = ImportanceSampler(scores, data.weights, *strata)
            self.total = None if method == "calibrated" else float(scores.sum())
        else:
            self._sampler = by_weight(data.weights, class_members(data, loss))
        # The paper's method and the baseline keep the paper's independent draws.
        independent = method in ("fsvd", "uniform")
        self._draw = self._sampler.independent if independent else self._sampler.stratified
        if method == "fsvd" and classifies(loss):
            self.least_size = ROWS_PER_MOMENT * data.X.shape[1]
        if method == "calibrated":
            with serial_blas():
                calibration = calibrate(data, loss, self._sampler, rng)
            self._draw, self.least_size = calibration.draw, calibration.least_size

    def draw(self, size: float, rng: np.random.Generator, *, independent: bool = False) -> Coreset:
        if size >= len(weights := self._data.weights):
            return Coreset(np.arange(len(weights)), weights)
        return (self._sampler.independent if independent else self._draw)(math.ceil(size), rng)


def stratified_plan(data: Data, loss: Loss, rng: np.random.Generator) -> SamplingPlan:
    """What is safe at any size: "sensitivity", or without bounds a stratified sample by weight."""
    return SamplingPlan(data, loss, "stratified", rng)


def sensitivity_sampler(data: Data, loss: Loss) -> ImportanceSampler:
    scores = checked_bounds(data, loss, "sensitivity")
    return ImportanceSampler(scores, data.weights, *_strata(data, loss))


def reduce_chunk(
    data: Data, loss: Loss, size: int, method: str, rng: np.random.Generator, share: float = 1.0
) -> tuple[Coreset, float | None]:
    """A sample of part of a stream, and its total sensitivity if it has one.

    The rows are `share` of the stream by weight, and own that share of the loss's penalty. They
    have their own optimum, so calibrating to that would gain nothing. They may be of one class,
    where the hinge loss has no useful bound.
    """
    if isinstance(loss, PenalisedLoss):
        loss = loss._for_share(share)
    needs_both = isinstance(loss, LinearModelLoss) and loss._bounds_need_both_classes
    if needs_both and np.ptp(data.y) == 0:
        return ImportanceSampler(data.weights, data.weights).stratified(size, rng), None
    if method == "calibrated":
        plan = stratified_plan(data, loss, rng)
    else:
        plan = SamplingPlan(data, loss, method, rng)
    return plan.draw(size, rng), plan.total


def as_method(method: str, known: tuple[str, ...] = METHODS) -> str:
    return look_up(method, {name: name for name in known}, "method")


def method_for(method: str, loss: Loss, queries: object) -> str:
    """The method's name. "auto" matches any queries, and with no fit to keep it only samples."""
    method = as_method(method)
    if queries is None and method == "auto" and not can_solve(loss):
        check_loss(loss)
        if not has_bounds(loss):
            check_fittable(loss)
        return "sensitivity"
    if queries is None:
        return method
    if method not in ("auto", "matched"):
        raise ValueError(f"{method!r} takes no queries; use method='matched', or leave them out")
    return "matched"


def checked_bounds(data: Data, loss: Loss, method: str) -> Array:
    if not has_bounds(loss):
        raise no_bounds(loss)
    find = loss.bounds
    if method == "fsvd":
        find = as_factorisable(loss, "use method='sensitivity', or a NearConvex loss")._fsvd_bounds
    with serial_blas():
        bounds = np.asarray(find(*data), dtype=np.float64)
    if bounds.shape != data.weights.shape or not (bounds.min() >= 0 and bounds.sum() < np.inf):
        raise ValueError(
            f"the bounds of {loss!r} must be one finite, non-negative number for each row; "
            "if they overflowed, rescale the data, the weights or the loss"
        )
    return bounds


def _strata(data: Data, loss: Loss) -> tuple[Any, Any]:
    """The key along which draws are spread, and each row's class if there are classes."""
    if classifies(loss) and not is_binary(loss):
        classes = data.y.argmax(axis=1)
        return classes, classes
    positive = data.y > 0 if classifies(loss) else None
    if isinstance(loss, LinearModelLoss) and data.y is not None:
        return loss._strata(*data), positive
    return positive, positive

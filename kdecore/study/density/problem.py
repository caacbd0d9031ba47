"""Problems whose target is a density, drawn as points or as counts."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, as_points
from kdecore.density.estimator import KDE
from kdecore.study.core.calls import call
from kdecore.study.core.problem import Problem, Sample
from kdecore.study.density.estimators.sample import OnBox
from kdecore.study.density.losses import as_estimate
from kdecore.study.density.models.base import CellChances, known_chances
from kdecore.study.density.theory import smoothness_of
from kdecore.targets import Bumps
from kdecore.targets.counts import Counts, box_for
from kdecore.targets.protocol import support_of

_NEVER_REFITTED = (KDE, OnBox)
"""Estimates that cannot be changed in place, and so need no snapshot."""
_SNAPSHOT_POINTS = 8


@dataclass(frozen=True, eq=False)
class DensityProblem(Problem):
    """A problem whose data are drawn as points from a density."""

    plain: bool = False
    """Whether the estimand is a Hölder density itself, and the data are independent draws of it."""
    scope = "this density"

    @cached_property
    def _dim(self) -> int:
        return len(support_of(self.target, bounded=False))

    def draw(self, n: int, rng: np.random.Generator) -> Sample:
        draws = as_points(self.target.sample(n, rng=rng), "the sample")
        dim = self._dim
        if draws.shape != (n, dim):
            raise ValueError(
                f"the target's sample({n}) returned {len(draws)} rows of {draws.shape[1]} "
                f"columns, and its support has {dim}"
            )
        data = self.observed(draws, n, rng)
        return Sample(data, n, self.parameters, _points_of(data, draws))

    def read(self, estimate: Any) -> Any:
        if hasattr(self.truth, "read"):  # An estimand may say how to read its own estimates.
            return self.truth.read(estimate)
        if hasattr(self.truth, "pdf"):
            is_function = callable(estimate) or hasattr(estimate, "pdf")
            return as_estimate(estimate) if is_function else estimate
        if callable(self.truth) and hasattr(estimate, "pdf"):
            raise ValueError(
                "the estimator returned a density, but the estimand is another function; return "
                "that, as a function of x"
            )
        return estimate

    def snapshot(self, estimate: Any, points: Array | None) -> Array | None:
        function = getattr(estimate, "pdf", estimate)
        if not callable(function) or points is None or isinstance(estimate, _NEVER_REFITTED):
            return None
        # If the estimate cannot be evaluated, the loss will give the better message.
        with suppress(Exception), np.errstate(all="ignore"):
            x = boxes.spaced_rows(points, _SNAPSHOT_POINTS).copy()
            return np.array(function(x), dtype=float)
        return None

    def summary(self) -> dict[str, Any]:
        box = support_of(self.target, bounded=False).tolist()
        ends = [[_finite_or_none(low), _finite_or_none(high)] for low, high in box]
        return super().summary() | {
            "cells": None,
            "beta": smoothness_of(self.target),
            "plain": self.plain,
            "is_bumps": isinstance(self.target, Bumps),
            "support": ends,
        }


@dataclass(frozen=True, eq=False)
class CountsProblem(DensityProblem):
    """A problem whose data are drawn at once, as counts in `cells` cells along each axis."""

    cells: int = 0

    def box(self, n: int) -> Array:
        return box_for(self.target, n)

    def draw(self, n: int, rng: np.random.Generator) -> Sample:
        chances = _shared_chances(self, n)
        if chances is not None:
            data = chances.draw(n, rng)
        else:
            model: Any = self.observe
            data = call(model.draw_counts, (self.target, n, self.cells, rng), self.parameters)
        points = None
        if isinstance(data, Counts):  # A user's model may return its counts in another form.
            points, _ = data.rows()
        return Sample(data, n, self.parameters, points)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"cells": self.cells}


@lru_cache(maxsize=2)
def _shared_chances(problem: CountsProblem, n: int) -> CellChances | None:
    return known_chances(problem.observe, problem.target, n, problem.cells)


def _finite_or_none(end: float) -> float | None:
    """The number in a form that JSON, which has no infinity, can hold."""
    return end if math.isfinite(end) else None


def _points_of(data: Any, draws: Array) -> Array:
    """The data if they are points in the target's space, and else the draws behind them."""
    if data is draws:
        return draws
    are_floats = isinstance(data, np.ndarray) and data.dtype.kind == "f"
    if are_floats and data.shape[1:] == draws.shape[1:] and np.isfinite(data).all():
        return data
    return draws

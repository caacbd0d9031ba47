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
from kdecore.study.density.models.contamination import Contamination
from kdecore.study.density.models.noise import Noise
from kdecore.study.density.theory import smoothness_of
from kdecore.targets import Bumps
from kdecore.targets.counts import Counts, box_for, cell_chances, multinomial
from kdecore.targets.protocol import support_of

_NEVER_REFITTED = (KDE, OnBox)
_SNAPSHOT_POINTS = 8


@dataclass(frozen=True, eq=False)
class DensityProblem(Problem):
    """It is `plain` if it is to estimate a Hölder density from independent draws of it."""

    plain: bool = False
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
        if hasattr(self.truth, "read"):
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
        # JSON has no infinity.
        ends = [[end if math.isfinite(end) else None for end in pair] for pair in box]
        return super().summary() | {
            "cells": None,
            "beta": smoothness_of(self.target),
            "plain": self.plain,
            "is_bumps": isinstance(self.target, Bumps),
            "support": ends,
        }


@dataclass(frozen=True, eq=False)
class CountsProblem(DensityProblem):
    """The same, drawn at once in `cells` cells along each axis, by the model if there is one."""

    cells: int = 0

    def box(self, n: int) -> Array:
        return box_for(self.target, n)

    def draw(self, n: int, rng: np.random.Generator) -> Sample:
        # A subclass of a model may draw in its own way.
        if self.observe is None or type(self.observe) in (Noise, Contamination):
            box, chances = _chances(self, n)
            data = Counts(box.copy(), multinomial(n, chances, rng))
        else:
            model: Any = self.observe
            data = call(model.draw_counts, (self.target, n, self.cells, rng), self.parameters)
        points = data.rows()[0] if isinstance(data, Counts) else None
        return Sample(data, n, self.parameters, points)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"cells": self.cells}


@lru_cache(maxsize=2)
def _chances(problem: CountsProblem, n: int) -> tuple[Array, Array]:
    """The box and its cells' chances, which every replicate shares."""
    model: Any = problem.observe
    if model is not None:
        return model._chances(problem.target, n, problem.cells)
    box = problem.box(n)
    return box, cell_chances(problem.target, box, problem.cells)


def _points_of(data: Any, draws: Array) -> Array:
    """The data if they are points in the target's space, and else the draws behind them."""
    if data is draws:
        return draws
    is_alike = isinstance(data, np.ndarray) and data.dtype.kind == "f"
    if is_alike and data.shape[1:] == draws.shape[1:] and np.isfinite(data).all():
        return data
    return draws

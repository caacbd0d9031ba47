"""The rates that are known for the plain problem: a Hölder density, from independent points."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from kdecore.study.core.loss import Loss
from kdecore.study.core.problem import Problem
from kdecore.study.core.procedure import FunctionProcedure
from kdecore.study.core.rate import PowerRate, Rate
from kdecore.targets.protocol import support_of


def smoothness_of(target: Any) -> float | None:
    """The Hölder smoothness that a target states, as its `beta`."""
    beta = getattr(target, "beta", None)
    if isinstance(beta, Real) and float(beta) > 0:
        return float(beta)
    return None


class Smoothness(NamedTuple):
    """The smoothness that an estimator can use on a density, and the one that it is tuned for."""

    used: float
    tuned_for: float
    dim: int


class Smoothing(NamedTuple):
    """What the theory needs to know of an estimator."""

    order: float = math.inf
    """The highest smoothness that the estimator can use."""
    tuned_for: float | None = None
    """The smoothness that its bandwidth rule assumes, or None if it is taken to adapt."""

    def of(self, problem: Problem) -> Smoothness | None:
        """The smoothness that counts on this problem, or None if it is not the plain problem."""
        beta = smoothness_of(problem.target)
        if beta is None or not getattr(problem, "plain", False):
            return None
        used = min(beta, self.order)
        tuned_for = self.tuned_for if self.tuned_for else used
        dim = len(support_of(problem.example.target, bounded=False))
        return Smoothness(used, tuned_for, dim)

    def risk_rate(self, problem: Problem, loss: Loss) -> Rate | None:
        """The rate of the estimator's risk, or None if the theory gives none."""
        smoothness = self.of(problem)
        if smoothness is None or loss.against is None:
            return None
        if not problem.has_usual_rate(loss):
            return None
        # The bandwidth h is n^(-1/(2 tuned_for + dim)). The bias is then h^used, the standard
        # deviation is h^tuned_for, and the larger of the two sets the rate.
        used, tuned_for, dim = smoothness
        exponent = -loss.power * min(used, tuned_for) / (2 * tuned_for + dim)
        return PowerRate(exponent, loss.against)


@dataclass(frozen=True)
class DensityEstimator(FunctionProcedure):
    """An estimator of a density. With the default `smoothing`, its theory is the minimax rate."""

    smoothing: Smoothing = Smoothing()  # noqa: RUF009

    def rate(self, quantity: str, problem: Problem, loss: Loss) -> Rate | None:
        return self.smoothing.risk_rate(problem, loss)

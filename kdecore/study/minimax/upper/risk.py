"""An upper bound on the worst risk: the worst squared bias plus the worst variance."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kdecore.study.core.loss import Loss
from kdecore.study.density.estimators.linear import Factor
from kdecore.study.density.losses.lp import ISE, Lp
from kdecore.study.density.losses.pointwise import Pointwise
from kdecore.study.minimax.upper.ball import Ball
from kdecore.study.minimax.upper.holder import HolderBall
from kdecore.study.minimax.upper.sobolev import SobolevBall
from kdecore.study.minimax.upper.variance import variance_at
from kdecore.targets.classes import Holder, Sobolev


def upper_bound(fit: Any, over: Any, n: int, loss: Loss) -> float | None:
    """Bound the risk at every density of the class, or return None if no bound is proved.

    The bound is for estimating the density itself, from n independent draws.
    """
    # A user's subclass may fit or measure in another way, so only the library's own types count.
    defines_own_factors = "_factors" in vars(type(fit))
    if type(over) not in _BALLS or type(loss) not in _LOSSES or not defines_own_factors:
        return None
    factors = fit._factors(n, over.dim, over.periodic)
    if factors is None:
        return None
    ball = _BALLS[type(over)](over)
    bound_for_loss = _LOSSES[type(loss)]
    return bound_for_loss(loss, ball, factors, n)


def _integrated(loss: Any, ball: Ball, factors: Sequence[Factor], n: int) -> float | None:
    volume = math.prod(factor.period for factor in factors)
    # The L2 norm bounds a lower Lp norm only if the estimate lives on a volume of at most 1.
    if loss.p > 2 or (loss.p < 2 and volume > 1):
        return None
    squared_bias = ball.squared_bias(factors)
    # The integrated variance is (∫ W² - ∫ (mean estimate)²) / n. The mean estimate has mass 1. It
    # is also within the bias of a density on the unit cube, whose L2 norm is at least 1.
    least_norm = max(1 - math.sqrt(squared_bias), 0)
    least_energy_of_mean = max(1 / volume, least_norm**2)
    energy_of_weights = math.prod(factor.energy for factor in factors)
    variance = (energy_of_weights - least_energy_of_mean) / n
    return _by_jensen(squared_bias + max(variance, 0), loss.power)


def _pointwise(loss: Any, ball: Ball, factors: Sequence[Factor], n: int) -> float | None:
    if loss.power > 2:
        return None
    x = np.full(len(factors), np.ravel(loss.x), dtype=float)
    bias = ball.bias_at(factors, x)
    if bias == math.inf:
        return bias
    variance = variance_at(factors, x, ball.height()) / n
    return _by_jensen(bias**2 + variance, loss.power)


def _by_jensen(squared_risk: float, power: float) -> float:
    """Bound the mean of error^power by the mean squared error, for a power of at most 2."""
    return float(squared_risk ** (power / 2))


_BALLS: dict[type, Callable[[Any], Ball]] = {Holder: HolderBall, Sobolev: SobolevBall}
_LOSSES = {ISE: _integrated, Lp: _integrated, Pointwise: _pointwise}

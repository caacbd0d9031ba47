"""The bounds that each kind of class provides: on a linear estimator's bias, and on a density."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.estimators.histogram import Binning
from kdecore.study.density.estimators.linear import Factor
from kdecore.targets.classes import facts


class Ball(ABC):
    """Upper bounds that hold for every member of the class `over`."""

    def __init__(self, over: Any) -> None:
        self.over = over

    @abstractmethod
    def squared_bias(self, factors: Sequence[Factor]) -> float:
        """Bound the integrated squared bias of the estimator that has these factors."""

    @abstractmethod
    def bias_at(self, factors: Sequence[Factor], x: Array) -> float:
        """Bound the absolute bias at x of the estimator that has these factors."""

    def height(self) -> float:
        """Bound the values of every density in the class.

        A density's mean over a box is at most 1 / volume. Its value at the box's centre differs
        from that mean by at most the bias of averaging over the box.
        """
        from scipy.optimize import minimize_scalar

        smoothness = np.array(facts.smoothness_by_axis(self.over))
        centre = np.zeros(len(smoothness))
        # Without periodicity, a period of 2 is long enough to hold the cube from any point in it.
        period = 1.0 if self.over.periodic else 2.0

        def bound(log_side: float) -> float:
            # These sides give every axis a bias of the same order.
            sides = np.exp(log_side * smoothness.min() / smoothness)
            factors = [_CentredBin(side, period) for side in sides]
            return 1 / sides.prod() + self.bias_at(factors, centre)

        # Every side gives a bound, so a poor search only loosens it.
        bound_at_side_one = bound(0.0)
        # Below the least side, the term 1 / volume alone exceeds the bound at side one.
        least_log_side = -math.log(bound_at_side_one)
        found = minimize_scalar(bound, bounds=(least_log_side, 0), options={"xatol": 0.02})
        return min(bound_at_side_one, float(found.fun))


class _CentredBin(Binning):
    """The factor that averages a function over an interval of any width around the point."""

    def __init__(self, width: float, period: float) -> None:
        super().__init__(-period / 2, period / 2, bins=1, periodic=False)
        self.width = width

    def _start(self, x: float) -> float:
        return -self.width / 2

"""Hellinger's distance."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.loss import LossValue
from kdecore.study.density.integration.adaptive_mesh import Nodes
from kdecore.study.density.integration.cubature import Goal
from kdecore.study.density.integration.residual import Residual
from kdecore.study.density.losses.base import FunctionDistance, converged, root


@dataclass(frozen=True)
class Hellinger(FunctionDistance):
    """The root of ½ ∫ (√estimate - √target)². Where the estimate is negative, it counts as zero."""

    _name: ClassVar[str] = "hellinger"
    _densities_only: ClassVar[bool] = True

    def _measure(self, residual: Residual, rtol: float) -> LossValue:
        integral = residual.integral(_half_squares, Goal.for_root(rtol, power=2))
        return root(converged(integral), power=2)


def _half_squares(nodes: Nodes) -> Array:
    estimate = np.maximum(nodes.estimate, 0)
    estimate = np.where(nodes.gap == 0, nodes.truth, estimate)  # This drops mere rounding.
    return (np.sqrt(estimate) - np.sqrt(nodes.truth)) ** 2 / 2

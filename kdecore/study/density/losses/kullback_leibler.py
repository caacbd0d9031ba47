"""The Kullback–Leibler divergence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.loss import LossValue
from kdecore.study.density.integration.cubature import Goal
from kdecore.study.density.integration.estimate import Estimate
from kdecore.study.density.integration.explorer import Nodes
from kdecore.study.density.integration.residual import Residual
from kdecore.study.density.losses.base import FunctionDistance

_FAINT = 1e-3
"""Where an estimate is less than this share of the target, its logarithm is asked for."""
_UNDERFLOW = math.log(math.ulp(0))
_CUT = 1e-11
"""A tail that fades below this share of the peak, and then is zero, was cut there."""


@dataclass(frozen=True)
class KullbackLeibler(FunctionDistance):
    """∫ f log(f/g) - f + g, for the target f and the estimate g, with negative g counted as zero.

    The last two terms cancel if g is a density. They keep any other g from gaining by its mass.
    """

    _name: ClassVar[str] = "kl"
    _densities_only: ClassVar[bool] = True

    def _measure(self, residual: Residual, rtol: float) -> LossValue:
        goal = Goal.for_root(rtol)
        value, error, diverges = residual.integral(_Divergence(residual, -math.inf), goal)
        if value < math.inf or (floor := _floor_of_tail(residual)) is None:
            return LossValue(math.inf) if diverges else LossValue(value, error)
        # Past the end of its tail, its logarithm is below the floor by who knows what.
        least = residual.integral(_Divergence(residual, floor), goal)
        more = residual.integral(_Divergence(residual, 4 * _UNDERFLOW), goal)
        if more.value > 1.005 * least.value:
            raise ValueError(
                "the estimate's tail underflows or is cut to 0 where the target has mass, so its "
                "KL loss is unknown; return a KDE itself, or an object that also has logpdf(x)"
            )
        return LossValue(least.value, least.error + abs(more.value - least.value))


@dataclass(frozen=True)
class _Divergence:
    """The integrand, with `floor` for the logarithm of zero."""

    residual: Residual
    floor: float

    def __call__(self, nodes: Nodes) -> Array:
        truth = nodes.truth
        estimate = np.maximum(nodes.estimate, 0)
        faint = (truth > 0) & (estimate <= _FAINT * truth)
        usual = (truth > 0) & ~faint
        ratios = np.zeros(truth.shape)
        ratios[usual] = np.log(truth[usual]) - np.log(estimate[usual])
        if faint.any():
            logs = self.residual.estimate.logs(nodes.x[faint])
            ratios[faint] = np.log(truth[faint]) - np.fmax(logs, self.floor)
        terms = truth * (ratios - 1) + estimate
        # Near agreement those terms cancel, and the series keeps the digits.
        close = usual & (np.abs(ratios) < 1e-4)
        terms[close] = nodes.gap[close] * -ratios[close] / 2
        return terms


def _floor_of_tail(residual: Residual) -> float | None:
    """The logarithm at which the estimate's tail underflows or is cut. None if it truly ends."""
    if residual.estimate.knows_logs:
        return None
    nodes = residual.first
    x = nodes.x.reshape(-1, residual.truth.dim)
    zero = (nodes.estimate <= 0) & (nodes.truth > 0)
    if not zero.any() or nodes.estimate.max() <= 0:
        return None
    masses = (nodes.truth * nodes.volume)[zero]
    outside = x[zero.ravel()][np.argsort(-masses)[:16]]
    inside = np.tile(x[nodes.estimate.argmax()], (len(outside), 1))
    _, near, _, nearest = _last_logs(residual.estimate, inside, outside)
    if (nearest < 0.9 * _UNDERFLOW).all():
        return _UNDERFLOW
    # A kernel that truly ends is still well above this, a thousandth of the way before its end.
    floor = math.log(_CUT * nodes.estimate.max())
    return floor if (near < floor).all() else None


def _last_logs(estimate: Estimate, inside: Array, outside: Array) -> Iterator[Array]:
    """On each segment, the estimate's logarithm ever nearer to where it falls to zero."""
    shares = np.linspace(0, 1, 33)[:, None]
    each = np.arange(len(inside))
    for _ in range(4):
        steps = inside[:, None] + shares * (outside - inside)[:, None]
        logs = estimate.logs(steps.reshape(-1, inside.shape[1])).reshape(len(inside), -1)
        positive = logs[:, -2::-1] > -math.inf
        last = len(shares) - 2 - positive.argmax(axis=1)
        inside = steps[each, last]
        outside = steps[each, last + 1]
        yield logs[each, np.maximum(last - 1, 0)]

"""The Kullback–Leibler divergence."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.loss import LossValue
from kdecore.study.density.integration.adaptive_mesh import Nodes
from kdecore.study.density.integration.cubature import Goal
from kdecore.study.density.integration.estimate import Estimate
from kdecore.study.density.integration.residual import Residual
from kdecore.study.density.losses.base import FunctionDistance

_FAINT = 1e-3
"""Where the estimate is below this share of the target, its `logs` are used, to avoid underflow."""
_LOG_OF_LEAST_FLOAT = math.log(math.ulp(0))
_CUT_SHARE = 1e-11
"""A tail that fades below this share of the peak, and then is zero, was cut off there."""
_CUT_RTOL = 5e-3
"""The loss is refused if a cut-off tail could change it by more than this share."""
_SERIES_RADIUS = 1e-4
"""Where |log(f/g)| is below this, the integrand is computed from its series."""
_FAR_BELOW_FLOATS = 4 * _LOG_OF_LEAST_FLOAT
"""A logarithm that is put in for a cut-off tail, to see whether that tail matters."""
_NEAR_UNDERFLOW = 0.9 * _LOG_OF_LEAST_FLOAT
"""A tail whose logarithm falls below this, just before it is zero, has underflowed."""
_TAILS_TO_FOLLOW = 16
_STEPS_PER_ZOOM = 32


@dataclass(frozen=True)
class KullbackLeibler(FunctionDistance):
    """∫ f log(f/g) - f + g, for the target f and the estimate g, with negative g counted as zero.

    The last two terms cancel if g is a density. They keep any other g from gaining by its mass.
    """

    _name: ClassVar[str] = "kl"
    _densities_only: ClassVar[bool] = True

    def _measure(self, residual: Residual, rtol: float) -> LossValue:
        goal = Goal.for_root(rtol)
        integral = residual.integral(_Divergence(residual, log_of_zero=-math.inf), goal)
        floor = None if integral.value < math.inf else _log_where_tail_is_cut(residual)
        if floor is None and integral.diverges:
            return LossValue(math.inf)
        if floor is None:
            return LossValue(integral.value, integral.error)
        # Past the cut, the estimate's logarithm is below the floor by an unknown amount. So see
        # whether a far lower one would matter.
        at_floor = residual.integral(_Divergence(residual, log_of_zero=floor), goal)
        far_below = residual.integral(_Divergence(residual, log_of_zero=_FAR_BELOW_FLOATS), goal)
        if far_below.value > (1 + _CUT_RTOL) * at_floor.value:
            raise ValueError(
                "the estimate's tail underflows or is cut to 0 where the target has mass, so its "
                "KL loss is unknown; return a KDE itself, or an object that also has logpdf(x)"
            )
        return LossValue(at_floor.value, at_floor.error + abs(far_below.value - at_floor.value))


@dataclass(frozen=True)
class _Divergence:
    """The integrand f log(f/g) - f + g, in which log g is never below `log_of_zero`."""

    residual: Residual
    log_of_zero: float

    def __call__(self, nodes: Nodes) -> Array:
        truth = nodes.truth
        estimate = np.maximum(nodes.estimate, 0)
        faint = (truth > 0) & (estimate <= _FAINT * truth)
        usual = (truth > 0) & ~faint
        log_ratios = np.zeros(truth.shape)
        log_ratios[usual] = np.log(truth[usual]) - np.log(estimate[usual])
        if faint.any():
            logs = self.residual.estimate.logs(nodes.x[faint])
            log_ratios[faint] = np.log(truth[faint]) - np.fmax(logs, self.log_of_zero)
        terms = truth * (log_ratios - 1) + estimate
        # Where g is close to f those terms cancel, so their series (g - f) log(g/f) / 2 is used.
        close = usual & (np.abs(log_ratios) < _SERIES_RADIUS)
        terms[close] = nodes.gap[close] * -log_ratios[close] / 2
        return terms


def _log_where_tail_is_cut(residual: Residual) -> float | None:
    """The logarithm at which the estimate's tail underflows or is cut. None if it truly ends."""
    estimate = residual.estimate
    if estimate.knows_logs:
        return None
    nodes = residual.first_nodes
    is_uncovered = (nodes.estimate <= 0) & (nodes.truth > 0)
    peak = nodes.estimate.max()
    if not is_uncovered.any() or peak <= 0:
        return None

    # Follow segments from the estimate's peak to the uncovered nodes that have the most mass.
    masses = (nodes.truth * nodes.volume)[is_uncovered]
    heaviest = np.argsort(-masses)[:_TAILS_TO_FOLLOW]
    outside = nodes.x[is_uncovered][heaviest]
    at_peak = nodes.x.reshape(-1, residual.truth.dim)[nodes.estimate.argmax()]
    inside = np.tile(at_peak, (len(outside), 1))
    # The second zoom ends about a thousandth of a segment before the zero, and the fourth nearer.
    _, logs_near_end, _, logs_at_end = _logs_before_zero(estimate, inside, outside, zooms=4)

    underflows = (logs_at_end < _NEAR_UNDERFLOW).all()
    if underflows:
        return _LOG_OF_LEAST_FLOAT
    # A kernel of bounded support is still well above this floor at the second zoom.
    floor = math.log(_CUT_SHARE * peak)
    return floor if (logs_near_end < floor).all() else None


def _logs_before_zero(estimate: Estimate, inside: Array, outside: Array, zooms: int) -> list[Array]:
    """Zoom in on where the estimate falls to zero, on each segment from `inside` to `outside`.

    For each zoom, return the estimate's logarithm on each segment, one step before the last
    positive value.
    """
    count, dim = inside.shape
    segments = np.arange(count)
    shares = np.linspace(0, 1, _STEPS_PER_ZOOM + 1)[:, None]
    by_zoom = []
    for _ in range(zooms):
        steps = inside[:, None] + shares * (outside - inside)[:, None]
        logs = estimate.logs(steps.reshape(-1, dim)).reshape(count, -1)
        is_positive = logs[:, :-1] > -math.inf
        from_the_end = is_positive[:, ::-1].argmax(axis=1)
        last_positive = _STEPS_PER_ZOOM - 1 - from_the_end
        inside = steps[segments, last_positive]
        outside = steps[segments, last_positive + 1]
        by_zoom.append(logs[segments, np.maximum(last_positive - 1, 0)])
    return by_zoom

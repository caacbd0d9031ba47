"""Sliding points through space, off the data, by Levenberg-Marquardt steps."""

from dataclasses import replace
from functools import partial

import numpy as np

from kdecore._utils.progress import progress_bar
from kdecore.methods.adaptive import exchange
from kdecore.methods.adaptive.active_set import OFF_DATA, ActiveSet, better
from kdecore.methods.adaptive.candidates import FLOOR
from kdecore.methods.adaptive.gauss_newton import BlockSubproblem, swept
from kdecore.methods.adaptive.simplex_qp import QuadraticProgram

_SWEEPS_TIMES_SIZE = 5500
"""There are _SWEEPS_TIMES_SIZE / size sweeps, within the limits below."""
_FEWEST_SWEEPS = {1: 8, 2: 5, 3: 7}
"""The lower limit, by dimension."""
_MOST_SWEEPS = 60
_PATIENCE = 6
"""Sliding stops early if this many sweeps together gain less than 1%."""
_STALLED_ERROR_RATIO = 0.99
_SWEEPS_PER_EXCHANGE = 3
"""Sliding cannot carry a point to a far region, so an exchange may come this often."""
_SLOW_PROGRESS = 0.8
"""An exchange waits until a sweep leaves more than this share of the error."""
_EXCHANGED_SHARE = 1 / 16
_TOLERATED_SHORTFALL = 1 / 128
"""If more than this share of the points has been lost to zero weights, they are replaced."""

_FIRST_DAMPING = {1: 2.0, 2: 10.0, 3: 1.0}
"""The first damping in each dimension, in units of the squared error."""
_LEAST_DAMPING = 0.2
_MOST_DAMPING = 1e4
_STEP_LENGTHS = (1.0, 0.4, 0.1)
"""The fractions of a step that are tried, until one of them lowers the error."""
_GOOD_GAIN_RATIO = 0.6
"""A gain ratio is a step's actual gain divided by its predicted gain."""
_POOR_GAIN_RATIO = 0.25


def slid(fit: ActiveSet, size: int) -> ActiveSet:
    """At most `size` points off the data, with a lower error than `fit` if sliding finds one."""
    sweeps = int(np.clip(_SWEEPS_TIMES_SIZE // size, _FEWEST_SWEEPS[fit.dim], _MOST_SWEEPS))
    stepper = _LevenbergMarquardt(_FIRST_DAMPING[fit.dim])
    best = fit
    best_errors = [fit.error]
    next_exchange = _SWEEPS_PER_EXCHANGE
    with progress_bar("sliding points", sweeps, "sweep") as bar:
        for sweep in range(1, sweeps + 1):
            may_exchange = sweep >= next_exchange
            if may_exchange and best_errors[-1] > _SLOW_PROGRESS * best_errors[-2]:
                fit = exchange.exchanged(fit, size, _EXCHANGED_SHARE)
                next_exchange = sweep + _SWEEPS_PER_EXCHANGE
            elif size - fit.size > _TOLERATED_SHORTFALL * size:
                fit = exchange.with_peaks(fit, size - fit.size)
            step = partial(stepper.step, squared_distance=fit.squared_distance)
            fit = swept(_off_data(fit), step, ranks=np.zeros(fit.size))
            best = better(best, fit)
            best_errors.append(best.error)
            bar.update()
            if best.error <= FLOOR:
                break
            if sweep >= _PATIENCE:
                earlier_error = best_errors[sweep - _PATIENCE]
                if best.error > _STALLED_ERROR_RATIO * earlier_error:
                    break
    return _off_data(best)


def _off_data(fit: ActiveSet) -> ActiveSet:
    """A copy in which every point is free to move."""
    return replace(fit, rows=np.full(fit.size, OFF_DATA))


class _LevenbergMarquardt:
    """Damped steps on one block after another. The damping is in units of the squared error."""

    def __init__(self, damping: float) -> None:
        self._damping = damping

    def step(self, block: BlockSubproblem, squared_distance: float) -> None:
        """Move the block's points if that lowers the error, and adapt the damping."""
        hessian = block.hessian(self._damping * squared_distance)
        step = QuadraticProgram(hessian, block.descent).step()
        predicted_gain = float(step @ block.descent)
        for length in _STEP_LENGTHS:
            trial = block.trial(block.moved(length * step))
            gain = -trial.change
            if length == 1:
                self._adapt(gain, predicted_gain)
            if gain > 0:
                block.accept(trial)
                return

    def _adapt(self, gain: float, predicted_gain: float) -> None:
        """Trust the model more if a full step gained about what it predicted, and less if not."""
        if gain <= 0:
            self._damping *= 4
        elif gain < _POOR_GAIN_RATIO * predicted_gain:
            self._damping *= 2
        elif gain > _GOOD_GAIN_RATIO * predicted_gain:
            self._damping /= 2
        self._damping = min(max(self._damping, _LEAST_DAMPING), _MOST_DAMPING)

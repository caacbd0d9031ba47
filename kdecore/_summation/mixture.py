"""A sum of kernels of several widths, as one ordinary sum for each width."""

import math
from collections.abc import Callable

import numpy as np

from kdecore._summation.summation import LOG_TOL, TRUSTED_SHARE, Summation
from kdecore._utils.boxes import bounding_box
from kdecore._utils.validation import Array

MakeSummation = Callable[..., Summation]


class MixtureSummation(Summation):
    """The sum `fixed`, with point j's kernel `factors[j]` times as wide.

    That kernel has the log height `log_height(factors[j])`. `make` builds the sum for each distinct
    factor, so the cost grows with their number, which should be at most a few hundred.
    """

    def __init__(
        self,
        fixed: Summation,
        factors: Array,
        make: MakeSummation,
        log_height: Callable[[float], float],
    ) -> None:
        super().__init__(
            kernel=fixed.kernel,
            points=fixed.points,
            weights=fixed.weights,
            scale=fixed.scale,
            extent=fixed.extent,
            box=fixed.box,
            wrapped=fixed.wrapped,
        )
        self.factors = factors
        self._parts = []
        self._log_gains = []
        order = np.argsort(factors, kind="stable")
        changes = np.flatnonzero(np.diff(factors[order])) + 1
        for rows in np.split(order, changes):
            factor = factors[rows[0]]
            points = fixed.points[rows]
            weights = fixed.weights[rows]
            mass = weights.sum()
            scale = factor * fixed.scale
            part = make(fixed.kernel, points, weights / mass, scale, bounding_box(points))
            self._parts.append((float(mass * math.exp(log_height(factor))), part))
            # The gain of a light and wide kernel can underflow, yet it may dominate a far tail.
            self._log_gains.append(math.log(mass) + log_height(factor))

    @property
    def parts(self) -> list[tuple[float, Summation]]:
        return self._parts

    def at(self, targets: Array, tol: float) -> Array:
        return self._total_at(targets, tol / len(self.parts))

    def log_at(self, targets: Array) -> Array:
        if not self.suits_lattice:
            return self._log_by_parts(targets)
        # Most targets are in the tails of most parts, where logarithms are slow. Those are needed
        # only where the whole sum is faint: too small to have kept enough digits.
        sums = self._total_at(targets, LOG_TOL)
        total_gain = sum(gain for gain, _ in self.parts)
        faint = sums <= TRUSTED_SHARE * total_gain
        logs = np.empty(len(targets))
        logs[~faint] = np.log(sums[~faint])
        if faint.any():
            logs[faint] = self._log_by_parts(targets[faint])
        return logs

    def on_grid(self, axes: list[Array], tol: float) -> Array | None:
        total = np.zeros([len(nodes) for nodes in axes])
        for gain, part in self.parts:
            values = part.on_grid(axes, tol / len(self.parts))
            if values is None:
                return None
            total += gain * values
        return total

    def _total_at(self, targets: Array, part_tol: float) -> Array:
        total = np.zeros(len(targets))
        for gain, part in self.parts:
            total += gain * part.at(targets, part_tol)
        return total

    def _log_by_parts(self, targets: Array) -> Array:
        logs = np.full(len(targets), -np.inf)
        for log_gain, (_, part) in zip(self._log_gains, self.parts, strict=True):
            np.logaddexp(logs, log_gain + part.log_at(targets), out=logs)
        return logs

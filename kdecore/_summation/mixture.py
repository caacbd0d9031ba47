"""A sum of kernels of several widths, as one ordinary sum for each width."""

from collections.abc import Callable

import numpy as np

from kdecore._summation.summation import Summation
from kdecore._utils.boxes import bounding_box
from kdecore._utils.validation import Array

MakeSummation = Callable[..., Summation]


class MixtureSummation(Summation):
    """Point j's kernel is `factors[j]` times as wide as in `fixed`, and `height(factors[j])` high.

    The cost grows with the number of distinct factors, which should be at most a few hundred.
    """

    def __init__(
        self,
        fixed: Summation,
        factors: Array,
        make: MakeSummation,
        height: Callable[[float], float],
    ) -> None:
        same = fixed.kernel, fixed.points, fixed.weights, fixed.scale, fixed.extent, fixed.box
        super().__init__(*same, fixed.wrapped)
        self.factors, self._parts = factors, []
        order = np.argsort(factors, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(factors[order])) + 1):
            factor, points, weights = factors[rows[0]], fixed.points[rows], fixed.weights[rows]
            mass, scale = weights.sum(), factor * fixed.scale
            part = make(fixed.kernel, points, weights / mass, scale, bounding_box(points))
            self._parts.append((float(mass * height(factor)), part))

    @property
    def parts(self) -> list[tuple[float, Summation]]:
        return self._parts

    def at(self, targets: Array, tol: float) -> Array:
        total = np.zeros(len(targets))
        for gain, part in self.parts:
            total += gain * part.at(targets, tol / len(self.parts))
        return total

    def log_at(self, targets: Array) -> Array:
        total = np.full(len(targets), -np.inf)
        for gain, part in self.parts:
            np.logaddexp(total, np.log(gain) + part.log_at(targets), out=total)
        return total

    def on_grid(self, axes: list[Array], tol: float) -> Array | None:
        total = np.zeros([len(nodes) for nodes in axes])
        for gain, part in self.parts:
            if (values := part.on_grid(axes, tol / len(self.parts))) is None:
                return None
            total += gain * values
        return total

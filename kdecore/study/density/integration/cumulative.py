"""A density's distribution function and energy, tabulated once for all the losses that use them."""

from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.integration.adaptive_mesh import AdaptiveMesh
from kdecore.study.density.integration.chart import Chart
from kdecore.study.density.integration.cubature import Goal, Integral, integrate

_GOAL = Goal(rtol=1e-8, enough=1e-2)


class Cumulative(NamedTuple):
    """The distribution function of a density f on the line, and its energy ∫ f²."""

    chart: Chart
    polynomials: Any
    """The distribution function in the chart's coordinates, as a `scipy.interpolate.PPoly`."""
    error: float
    """An estimate of the largest error in the distribution function."""
    energy: Integral

    @classmethod
    def of(cls, adaptive: AdaptiveMesh) -> "Cumulative | None":
        """Tabulate the truth on this mesh. None if ∫ f² is infinite or cannot be resolved."""
        from scipy.interpolate import PPoly

        try:
            energy = integrate(adaptive, lambda nodes: np.square(nodes.truth), _GOAL)
            mass = integrate(adaptive, lambda nodes: nodes.truth, _GOAL)
        except ValueError:  # A pole, which the general cubature will report.
            return None
        if energy.diverges or not np.isfinite([energy.value, mass.value]).all():
            return None
        leaves = adaptive.leaves()
        leaves = leaves.take(np.argsort(adaptive.mesh.low[leaves.cells, 0]))
        starts = adaptive.mesh.low[leaves.cells, 0]
        ends = adaptive.mesh.high[leaves.cells, 0]

        # Interpolate each cell's nodes on (0, 1), and then rescale to the cell's own length.
        to_coefficients = np.linalg.inv(np.vander(adaptive.rule.nodes[:, 0]))
        on_unit_cell = to_coefficients @ (leaves.truth * leaves.volume).T
        highest_degree = adaptive.rule.size - 1
        degrees = np.arange(highest_degree, -1, -1)[:, None]
        with np.errstate(all="ignore"):
            coefficients = on_unit_cell / (ends - starts) ** (degrees + 1)
        if not np.isfinite(coefficients).all():
            return None
        density = PPoly(coefficients, np.append(starts, ends[-1]))
        return cls(adaptive.chart, density.antiderivative(), mass.error, energy)

    def __call__(self, x: Array) -> Array:
        """The mass below each of these points."""
        coordinates = self.chart.coordinates(x[:, None])[:, 0]
        breaks = self.polynomials.x
        return self.polynomials(coordinates.clip(breaks[0], breaks[-1]))

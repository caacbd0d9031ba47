"""An estimator's weights as a piecewise polynomial, which can be integrated and bounded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.estimators.linear import Factor, Weights

_DEGREE = 7
"""Every built-in polynomial kernel has a lower degree. Other kernels are matched to rounding."""


@dataclass(frozen=True, eq=False)
class Pieces:
    """A polynomial on each cell between neighbouring breaks.

    Column j of `coefficients` holds those of 1, t, t², ..., where t runs from 0 to 1 over cell j.
    """

    breaks: Array
    coefficients: Array

    @classmethod
    def of(cls, weights: Weights) -> Self:
        """Interpolate the weights at the Chebyshev points of each cell."""
        t = (np.polynomial.chebyshev.chebpts1(_DEGREE + 1) + 1) / 2
        nodes = weights.breaks[:-1] + np.outer(t, np.diff(weights.breaks))
        vandermonde = np.vander(t, increasing=True)
        coefficients: Any = np.linalg.solve(vandermonde, weights.function(nodes))
        return cls(weights.breaks, coefficients)

    @classmethod
    def on_each_axis(cls, factors: Sequence[Factor], x: Array) -> list[Self]:
        """Return each factor's weights for the estimate at the point x."""
        axes = zip(factors, x, strict=True)
        return [cls.of(factor.weights(coordinate)) for factor, coordinate in axes]

    @property
    def lengths(self) -> Array:
        return np.diff(self.breaks)

    @property
    def means(self) -> Any:
        """The function's mean on each cell."""
        powers = np.arange(len(self.coefficients))
        return (1 / (powers + 1)) @ self.coefficients

    @property
    def ranges(self) -> tuple[Any, Any]:
        """A lower and an upper bound on the function, on each cell."""
        constants = self.coefficients[0]
        others = self.coefficients[1:]
        low = constants + np.minimum(others, 0).sum(axis=0)
        high = constants + np.maximum(others, 0).sum(axis=0)
        return low, high

    def absolute_moment(self, power: int) -> float:
        """Return an upper bound on ∫ |u|^power |f(u)| du."""
        low, _ = self.ranges
        mean_absolute_values = self.means - 2 * np.minimum(low, 0)  # As |f| = f - 2 min(f, 0).
        farthest = np.maximum(-self.breaks[:-1], self.breaks[1:])
        return float((self.lengths * mean_absolute_values) @ farthest**power)

    def integral(self) -> "Pieces":
        """Return the antiderivative that is zero at the first break."""
        at_cell_ends = np.cumsum(self.means * self.lengths)
        constants = np.append(0, at_cell_ends[:-1])
        new_powers = np.arange(len(self.coefficients)) + 1
        others = self.coefficients * self.lengths / new_powers[:, None]
        return Pieces(self.breaks, np.vstack([constants, others]))

    def minus(self, constants: Any) -> "Pieces":
        """Subtract one constant, or a constant for each cell."""
        coefficients = self.coefficients.copy()
        coefficients[0] -= constants
        return Pieces(self.breaks, coefficients)

    def centred(self) -> "Pieces":
        """Subtract the function's overall mean."""
        return self.minus(np.average(self.means, weights=self.lengths))

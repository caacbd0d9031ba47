"""A lower bound on the least value of a convex loss, ridge·θ²/2 + Σ wᵢ φᵢ(aᵢ·θ), by weak duality.

For any slopes αᵢ, φᵢ(η) ≥ αᵢη - φᵢ*(αᵢ). With g = Σ wᵢαᵢaᵢ, the loss is therefore at least
-Σ wᵢ φᵢ*(αᵢ) - Σ gⱼ²/(2 ridgeⱼ), provided that gⱼ = 0 wherever θⱼ has no penalty.

The slopes are those at a fit to all the rows, or for a loss with a kink the interior-point method's
multipliers. Two Newton corrections make g zero where it must be. They fail if a slope leaves its
range, or if such an entry of g stays above 1e-12 of its terms' absolute sum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.nearconvex.solvers import LinearModel, solve_normal

ROUNDING = 1e-12
"""The relative allowance for floating-point error in a sum over the rows."""


class PrimalDual(NamedTuple):
    """A near minimiser, each row's slope there, and how freely that slope can be changed."""

    theta: Array
    slopes: Array
    curvatures: Array


def dual_bound(
    model: LinearModel, solution: PrimalDual, conjugate: Callable[[Array], Array]
) -> float:
    """The bound at these slopes, once corrected so that g is zero where it must be.

    A poor solution only loosens it. If the correction fails it is 0, since no loss is negative.
    """
    theta, slopes, curvatures = solution
    free, step = model.ridge == 0, np.zeros(len(theta))
    hessian = model.hessian(curvatures)[np.ix_(free, free)]
    for _ in range(2):  # The second step removes the first one's rounding error.
        step[free] = solve_normal(hessian, model.gradient(slopes)[free])
        slopes = slopes - model.slope_changes(curvatures, step)
    gradient, conjugates = model.gradient(slopes), conjugate(slopes)
    sizes = np.ravel((model.weights * abs(slopes)) @ abs(model.design))
    if (abs(gradient) > ROUNDING * sizes)[free].any():
        return 0.0
    bound = -model.weights @ conjugates - (gradient[~free] ** 2 / model.ridge[~free]).sum() / 2
    bound -= ROUNDING * (model.weights @ abs(conjugates) + sizes @ abs(theta))
    return float(bound) if bound > 0 else 0.0


def within(slopes: Array, low: float, high: float) -> Mask:
    """Which slopes are in the range of a piecewise linear loss, to their last bits."""
    slack = 1e-15 * (high - low)
    return (low - slack <= slopes) & (slopes <= high + slack)

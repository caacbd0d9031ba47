"""A lower bound on the least value of a convex loss, ridge·θ²/2 + Σ wᵢ φᵢ(aᵢ·θ), by weak duality.

For any slopes αᵢ, φᵢ(η) ≥ αᵢη - φᵢ*(αᵢ). With g = Σ wᵢαᵢaᵢ, the loss is therefore at least
-Σ wᵢ φᵢ*(αᵢ) - Σ gⱼ²/(2 ridgeⱼ), provided that gⱼ = 0 wherever θⱼ has no penalty.

The slopes are the derivatives at a fit to all the rows. For a loss with a kink, they are the
multipliers of the interior-point method. Two Newton corrections then make the unpenalised entries
of g zero. The corrections fail if they move a slope out of the range of φ', or if one of those
entries stays above rounding error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.nearconvex.solvers import LinearModel, solve_normal

ROUNDING = 1e-12
"""The relative allowance for floating-point error in a sum over the rows."""


class PrimalDual(NamedTuple):
    """An approximate minimiser, with each row's slope and curvature there.

    A row of larger curvature takes more of any correction to the slopes.
    """

    theta: Array
    slopes: Array
    curvatures: Array


def dual_bound(
    model: LinearModel, solution: PrimalDual, conjugate: Callable[[Array], Array]
) -> float:
    """Return the lower bound at the solution's slopes, after correcting them.

    A poor solution only loosens it. If the correction fails it is 0, since no loss is negative.
    """
    theta, slopes, curvatures = solution
    unpenalised = model.ridge == 0
    penalised = ~unpenalised
    hessian = model.hessian(curvatures)[np.ix_(unpenalised, unpenalised)]
    step = np.zeros(len(theta))
    for _ in range(2):  # The second step removes the first one's rounding error.
        step[unpenalised] = solve_normal(hessian, model.gradient(slopes)[unpenalised])
        slopes = slopes - model.slope_changes(curvatures, step)

    gradient = model.gradient(slopes)
    conjugates = conjugate(slopes)
    # The gradient with its terms taken in absolute value sets the scale of its rounding error.
    gradient_scale = np.ravel((model.weights * abs(slopes)) @ abs(model.design))
    is_nonzero = abs(gradient) > ROUNDING * gradient_scale
    if is_nonzero[unpenalised].any():
        return 0.0
    penalty_part = np.sum(gradient[penalised] ** 2 / model.ridge[penalised]) / 2
    bound = -model.weights @ conjugates - penalty_part
    bound_scale = model.weights @ abs(conjugates) + gradient_scale @ abs(theta)
    bound -= ROUNDING * bound_scale
    return float(bound) if bound > 0 else 0.0


def within(slopes: Array, low: float, high: float) -> Mask:
    """Return which slopes lie between `low` and `high`, allowing for rounding."""
    slack = 1e-15 * (high - low)  # A few units in the last place.
    return (low - slack <= slopes) & (slopes <= high + slack)

"""A derivative of the density."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from kdecore._utils.validation import Array, as_count
from kdecore.study.density.estimands.functions import TrueFunction, check_on_line, ends_of
from kdecore.study.density.estimands.nodes import Axes, pdf_at
from kdecore.targets.classes import facts
from kdecore.targets.distributions import as_target

_HALF_STENCIL = 4
_STENCIL = np.arange(-_HALF_STENCIL, _HALF_STENCIL + 1.0)
_TO_POLYNOMIAL = np.linalg.inv(polynomial.polyvander(_STENCIL, len(_STENCIL) - 1))
"""The matrix that takes values on the stencil to the coefficients of their polynomial."""
_STEP_SHARES = 2.0 ** -np.arange(4, 30)
"""The spacings to try, as shares of the target's interquartile range."""
_HIGHEST_ORDER = 4
_ACCEPTABLE_CHANGE = 1e-4


@dataclass(frozen=True)
class Derivative:
    """A derivative of a density on the line, which is zero outside its support.

    An estimator returns a function of x. For the first derivative it may return a `KDE`.

    Parameters
    ----------
    order : int
        From 1 to 4, and at most the target's smoothness `beta`.

    Notes
    -----
    The derivative is that of the polynomial through nine nearby values of the pdf. Their spacing is
    chosen so that halving it changes the result least. A target is refused if the relative change
    is still over 1e-4.

    Examples
    --------
    >>> from kdecore.study import estimands
    >>> from kdecore.targets import Cusp
    >>> estimands.Derivative(1)(Cusp(beta=1.0))([0.25, 0.75]).round(6)
    array([-3.,  0.])
    """

    order: int = 1

    def __post_init__(self) -> None:
        if as_count(self.order, "order") > _HIGHEST_ORDER:
            raise ValueError(f"order must be at most {_HIGHEST_ORDER}, not {self.order}")

    def __call__(self, target: Any) -> TrueFunction:
        target = as_target(target)
        name = f"the derivative of order {self.order}"
        check_on_line(target, name)
        beta = getattr(target, "beta", None)
        if beta and self.order > beta:
            raise ValueError(f"a smoothness of {beta} does not give {name}; raise beta")
        is_spline = hasattr(target, "cardinal")
        if is_spline and getattr(target, "degree", 0) >= self.order:
            function = partial(_of_spline, target.cardinal, self.order)
        else:
            function = partial(_by_stencil, target, self.order, self._best_step(target, name))
        plug_in = "gradient" if self.order == 1 else None
        return TrueFunction.of(target, function, name, plug_in)

    def _check_class(self, over: Any) -> None:
        if self.order > min(facts.smoothness_by_axis(over)):
            raise ValueError(f"{over} is too rough for a derivative of order {self.order}")

    def _best_step(self, target: Any, name: str) -> float:
        """The stencil's spacing at which halving changes the derivative least, at some draws."""
        axes = Axes(target, name)
        x = axes.draws[:, 0]
        (spread,) = axes.spread
        steps = spread * _STEP_SHARES
        values = np.array([_by_stencil(target, self.order, step, x) for step in steps])
        # A flat density has no derivative to be relative to, so its height sets the scale.
        least_scale = pdf_at(target, axes.draws).mean() / spread**self.order
        scales = np.maximum(np.linalg.norm(values[1:], axis=1), least_scale)
        changes = np.linalg.norm(np.diff(values, axis=0), axis=1) / scales
        best = int(np.argmin(changes))
        if not changes[best] < _ACCEPTABLE_CHANGE:
            raise ValueError(
                f"{name} of this target does not exist, or cannot be computed to four digits; "
                "give a function of the target as the estimand"
            )
        return float(steps[best + 1])


def _of_spline(spline: Any, order: int, x: Array) -> Array:
    """The exact derivative of a spline on [-1/2, 1/2], and zero outside."""
    values = spline.derivative(order, np.clip(x, -0.5, 0.5)[:, None])
    return np.where(np.abs(x) <= 0.5, values, 0.0)


def _by_stencil(target: Any, order: int, step: float, x: Array) -> Array:
    """The derivative of the polynomial through the pdf's values on a stencil around each x."""
    low, high = ends_of(target, "a derivative")
    inside = (low <= x) & (x <= high)
    values = np.zeros(len(x))
    if not inside.any():
        return values
    # Near an end of the support, the stencil is moved to lie wholly inside.
    margin = (_HALF_STENCIL + 0.5) * step
    centres = np.clip(x[inside], low + margin, high - margin)
    nodes = centres + step * _STENCIL[:, None]
    heights = pdf_at(target, nodes.reshape(-1, 1)).reshape(nodes.shape)
    at_centres = heights[_HALF_STENCIL]
    # Subtracting the central value changes no derivative, and reduces rounding.
    coefficients = _TO_POLYNOMIAL @ (heights - at_centres)
    derivatives = polynomial.polyder(coefficients, order, scl=1 / step)
    offsets = (x[inside] - centres) / step
    values[inside] = polynomial.polyval(offsets, derivatives, tensor=False)
    return values

"""The point where the density is highest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.problem import UndefinedError
from kdecore.study.density.estimands.nodes import Axes, pdf_at
from kdecore.targets.base import factors_of
from kdecore.targets.distributions import as_target
from kdecore.targets.quadrature import mesh, midpoints

_MOST_PEAKS = 8
_LEAST_SEPARATION = 0.02
"""Two points that are closer than this, in interquartile ranges, belong to the same peak."""
_TIE_RTOL = 1e-9
_POLE = 1e300
"""The height that stands in for an infinite density."""
_FIRST_STEP = 1e-6
"""The size of a climb's first simplex, in interquartile ranges."""


@dataclass(frozen=True)
class Mode:
    """The density's highest point: a number on the line, and otherwise an array.

    It is found from a fine grid. A target with two equally high peaks is refused.

    Examples
    --------
    >>> from scipy import stats
    >>> from kdecore.study import estimands
    >>> round(estimands.Mode()(stats.gamma(3)), 6)
    2.0
    """

    def __call__(self, target: Any) -> float | Array:
        # For a product of equal factors, the mode repeats that of one factor.
        factor, copies = factors_of(as_target(target))
        axes = Axes(factor, "the mode")
        starts = _starts(factor, axes)
        peaks = np.array([_climb(factor, axes, start) for start in starts])
        heights = pdf_at(factor, peaks, _POLE)
        best = peaks[np.argmax(heights)]
        is_as_high = heights >= (1 - _TIE_RTOL) * heights.max()
        tied = is_as_high & _are_apart(peaks, best, axes)
        if tied.any():
            raise UndefinedError(
                f"the target has no one mode: it is as high at {peaks[tied][0].round(4)} as at "
                f"{best.round(4)}; give a loss that takes the nearest, as a function of the target"
            )
        mode = np.tile(best, copies)
        return float(mode[0]) if len(mode) == 1 else mode


def _are_apart(points: Array, other: Array, axes: Axes) -> Any:
    """For each of the points, whether it is too far from `other` to be on the same peak."""
    return (np.abs(points - other) > _LEAST_SEPARATION * axes.spread).any(axis=1)


def _starts(target: Any, axes: Axes) -> list[Array]:
    """Points to climb from: the highest draw, and a grid's highest separate local maxima."""
    from scipy.ndimage import maximum_filter

    u = midpoints(0, 1, axes.most_nodes // 2 + 1)
    nodes = mesh([axes.map(axis, u).x for axis in range(axes.dim)])
    heights = pdf_at(target, nodes, _POLE)
    on_grid = heights.reshape((len(u),) * axes.dim)
    highest_nearby = maximum_filter(on_grid, size=3).ravel()
    is_peak = (heights == highest_nearby) & (heights > 0)
    highest_first = np.argsort(-heights[is_peak], kind="stable")
    peaks = nodes[is_peak][highest_first]

    highest_draw = axes.draws[np.argmax(pdf_at(target, axes.draws))]
    starts = [highest_draw]
    while len(peaks) and len(starts) <= _MOST_PEAKS:
        starts.append(peaks[0])
        peaks = peaks[_are_apart(peaks, peaks[0], axes)]
    return starts


def _climb(target: Any, axes: Axes, start: Array) -> Array:
    """The local maximum that Nelder and Mead's method reaches from the start."""
    from scipy.optimize import minimize

    low, high = axes.box.T

    def point(offset: Array) -> Array:
        return np.clip(start + axes.spread * offset, low, high)

    def negative_pdf(offset: Array) -> float:
        (height,) = pdf_at(target, point(offset)[None], _POLE)
        return -height

    origin = np.zeros(axes.dim)
    simplex = np.vstack([origin, _FIRST_STEP * np.eye(axes.dim)])
    # An infinite `fatol` leaves the decision to stop to `xatol` alone.
    options = {"initial_simplex": simplex, "xatol": 1e-10, "fatol": np.inf, "maxfev": 2000}
    result = minimize(negative_pdf, origin, method="Nelder-Mead", options=options)
    return point(result.x)

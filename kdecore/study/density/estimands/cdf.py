"""The distribution function."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.estimands.functions import TrueFunction, check_on_line, ends_of
from kdecore.study.density.estimands.nodes import Axes, pdf_at
from kdecore.targets.distributions import as_target

_NAME = "the distribution function"
_INTERVALS = 2**18 + 1
_GAUSS_NODES = (0.5 - 12**-0.5, 0.5 + 12**-0.5)
"""Gauss's rule of two points on (0, 1), each of weight 1/2."""
_MASS_TOLERANCE = 1e-4


@dataclass(frozen=True)
class CDF:
    """The distribution function of a target on the line. It is the target's own `cdf`, if any.

    An estimator returns a function of x, or anything with `cdf(x)`, such as a `KDE` or the result
    of `scipy.stats.ecdf`.

    Examples
    --------
    >>> from kdecore.study import estimands
    >>> from kdecore.targets import MarronWand
    >>> estimands.CDF()(MarronWand(1))([0.0, 1.0]).round(6)
    array([0.5     , 0.841345])
    """

    def __call__(self, target: Any) -> TrueFunction:
        target = as_target(target)
        check_on_line(target, _NAME)
        if hasattr(target, "cdf"):
            function = partial(_own_cdf, target)
        else:
            edges, totals = _table(target)
            function = partial(_interpolated, edges, totals)
        return TrueFunction.of(target, function, _NAME, plug_in="cdf")


def _interpolated(edges: Array, totals: Array, x: Array) -> Array:
    return np.interp(x, edges, totals)


def _own_cdf(target: Any, x: Array) -> Array:
    """The target's `cdf`, which is called only within its support."""
    low, high = ends_of(target, _NAME)
    rows = np.clip(x, low, high)[:, None]
    return np.ravel(target.cdf(rows))


def _table(target: Any) -> tuple[Array, Array]:
    """Points along the line, and the target's mass below each."""
    axes = Axes(target, _NAME)
    u = np.linspace(0, 1, _INTERVALS + 1)
    masses = np.zeros(_INTERVALS)
    for node in _GAUSS_NODES:
        x, slope = axes.map(0, u[:-1] + node / _INTERVALS)
        masses += pdf_at(target, x[:, None]) * slope / (2 * _INTERVALS)
    totals = np.r_[0, np.cumsum(masses)]
    has_unit_mass = abs(totals[-1] - 1) < _MASS_TOLERANCE
    if not has_unit_mass:
        raise ValueError(
            f"the target's pdf integrates to {totals[-1]:.6g}, not to 1; rescale it, or give the "
            "target its own cdf(x)"
        )
    return axes.map(0, u).x, totals / totals[-1]

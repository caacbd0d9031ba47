"""The distribution function."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.estimands.functions import TrueFunction, ends_of
from kdecore.study.density.estimands.nodes import Axes, pdf_at
from kdecore.targets.distributions import as_target

_NAME = "the distribution function"
_INTERVALS = 2**18 + 1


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
        ends_of(target, _NAME)
        if hasattr(target, "cdf"):
            return TrueFunction.of(target, partial(_own, target), _NAME, "cdf")
        return TrueFunction.of(target, partial(_interpolated, *_table(target)), _NAME, "cdf")


def _interpolated(edges: Array, totals: Array, x: Array) -> Array:
    return np.interp(x, edges, totals)


def _own(target: Any, x: Array) -> Array:
    low, high = ends_of(target, _NAME)
    return np.ravel(target.cdf(np.clip(x, low, high)[:, None]))


def _table(target: Any) -> tuple[Array, Array]:
    """Edges on the line, and the mass below each, by Gauss's rule of two points."""
    axes = Axes(target, _NAME)
    u = np.linspace(0, 1, _INTERVALS + 1)
    masses = np.zeros(_INTERVALS)
    for offset in 0.5 - 12**-0.5, 0.5 + 12**-0.5:
        x, slope = axes.map(0, u[:-1] + offset / _INTERVALS)
        masses += pdf_at(target, x[:, None]) * slope / (2 * _INTERVALS)
    totals = np.r_[0, np.cumsum(masses)]
    if not abs(totals[-1] - 1) < 1e-4:
        raise ValueError(
            f"the target's pdf integrates to {totals[-1]:.6g}, not to 1; rescale it, or give the "
            "target its own cdf(x)"
        )
    return axes.map(0, u)[0], totals / totals[-1]

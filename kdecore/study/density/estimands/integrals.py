"""Integrals of a function of the density."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.density.estimands.nodes import Axes, pdf_at
from kdecore.targets.base import factors_of
from kdecore.targets.distributions import as_target
from kdecore.targets.quadrature import mesh, midpoints

_SETTLED_ERROR = 1e-11
"""The nodes stop doubling at this relative error."""
_ACCEPTABLE_ERROR = 1e-5
"""An integral whose relative error is still larger, after all the doublings, is refused."""
_DOUBLINGS = 4
_LEAST_SCALE = 1e-3
"""An error is taken relative to the integral of the absolute integrand, or to this if larger."""


@dataclass(frozen=True)
class Energy:
    """The integral of the squared density, ∫ f². It is the target's own `energy`, if it has one.

    Examples
    --------
    >>> from scipy import stats
    >>> from kdecore.study import estimands
    >>> round(estimands.Energy()(stats.expon()), 9)
    0.5
    """

    def __call__(self, target: Any) -> float:
        target = as_target(target)
        if hasattr(target, "energy"):
            return float(target.energy)
        return _integral(target, np.square, "the energy")


@dataclass(frozen=True)
class Entropy:
    """The differential entropy, -∫ f log f. It is the target's own `entropy()`, if it has one.

    Examples
    --------
    >>> from kdecore.study import estimands
    >>> from kdecore.targets import MarronWand
    >>> round(estimands.Entropy()(MarronWand(1)), 6)
    1.418939
    """

    def __call__(self, target: Any) -> float:
        from scipy.special import entr

        target = as_target(target)
        if callable(getattr(target, "entropy", None)):
            return float(target.entropy())
        # The entropy of a product is the sum of its factors' entropies.
        factor, copies = factors_of(target)
        return copies * _integral(factor, entr, "the entropy")


def _integral(target: Any, integrand: Callable[[Array], Array], what: str) -> float:
    """∫ integrand(pdf), by the midpoint rule, with the nodes doubled until the value settles."""
    axes = Axes(target, what)
    previous = np.nan
    for halvings in range(_DOUBLINGS, -1, -1):
        count = axes.most_nodes // 2**halvings + 1
        mapped = [axes.map(axis, midpoints(0, 1, count)) for axis in range(axes.dim)]
        weights = reduce(np.multiply.outer, [line.slope / count for line in mapped]).ravel()
        density = pdf_at(target, mesh([line.x for line in mapped]))
        with np.errstate(all="ignore"):
            terms = weights * integrand(density)
            value = float(terms.sum())
            scale = max(float(np.abs(terms).sum()), _LEAST_SCALE)
            change = abs(value - previous)
            # If the outermost nodes still contribute, the integral may not exist.
            at_ends = count * (abs(terms[0]) + abs(terms[-1]))
            missing_mass = abs(weights @ density - 1)
            error = np.max([change / scale, at_ends / scale, missing_mass])
        if error < _SETTLED_ERROR:
            break
        previous = value
    if not error < _ACCEPTABLE_ERROR:
        raise ValueError(
            f"{what} of this target is infinite, or cannot be computed to five digits; give a "
            "function of the target as the estimand"
        )
    return value

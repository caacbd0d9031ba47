"""The Lp distances, and the integrated squared error."""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from kdecore._utils.validation import Array, as_positive
from kdecore.study.core.loss import Comparison, LossValue
from kdecore.study.density.integration.adaptive_mesh import AdaptiveMesh, Nodes
from kdecore.study.density.integration.cubature import Goal, Integral, integrate
from kdecore.study.density.integration.residual import InfiniteEstimateError, Residual
from kdecore.study.density.integration.supremum import supremum
from kdecore.study.density.losses import bins, parseval
from kdecore.study.density.losses.base import FunctionDistance, converged, root

_HIGH_POWER = 8
"""Above this power the integral is decided near the largest gap, so that gap is found first."""
_LARGEST_EXPONENT = 100
"""The integrand is capped at 10 to this power, so that it cannot overflow."""


@dataclass(frozen=True)
class Lp(FunctionDistance):
    """The Lp distance (∫ |estimate - truth|^p)^(1/p). A study also takes "l1", "l2", "l3.5", ...

    Parameters
    ----------
    p : float
        At least 1.

    Examples
    --------
    >>> from kdecore.study import Lp
    >>> from kdecore.targets import Cusp
    >>> round(Lp(1)(Cusp(beta=1.0), lambda x: 1.0 * (abs(x) < 0.5)), 3)
    0.385
    """

    p: float
    against: ClassVar[str | None] = "n"
    _name: ClassVar[str] = "lP"

    def __post_init__(self) -> None:
        if as_positive(self.p, "p") < 1:
            raise ValueError(f"p must be at least 1, not {self.p!r}")

    def __str__(self) -> str:
        return f"l{self.p:g}"

    @classmethod
    def _named(cls, name: str) -> Self | None:
        match = re.fullmatch(r"l(\d+(?:\.\d+)?)", name)
        return cls(float(match[1])) if match else None

    def _measure(self, residual: Residual, rtol: float) -> LossValue:
        return _distance(residual, self.p, Goal.for_root(rtol, self.p))

    def inner(self, first: Comparison, second: Comparison, rtol: float) -> float | None:
        return _inner(first, second, Goal.for_root(rtol, 2)) if self.p == 2 else None


@dataclass(frozen=True)
class ISE(FunctionDistance):
    """The integrated squared error, whose mean is the MISE."""

    p: ClassVar[float] = 2
    power = 2
    against: ClassVar[str | None] = "n"
    _name: ClassVar[str] = "ise"

    def _measure(self, residual: Residual, rtol: float) -> LossValue:
        value, error = _distance(residual, 2, Goal.for_root(rtol))
        error_of_square = error * (2 * value + error)  # This is (value + error)² - value².
        return LossValue(value**2, error_of_square)

    def inner(self, first: Comparison, second: Comparison, rtol: float) -> float | None:
        return _inner(first, second, Goal.for_root(rtol))


def _distance(residual: Residual, p: float, goal: Goal) -> LossValue:
    """The Lp distance, whose p-th power meets the goal. It is cached, since `_inner` reuses it."""
    key = "lp", p, goal
    if key not in residual.cache:
        value = _l2_by_formula(residual, goal.rtol / 2) if p == 2 else None
        if value is None:
            value = _by_cubature(residual, p, goal)
        residual.cache[key] = value
    return residual.cache[key]


def _l2_by_formula(residual: Residual, rtol: float) -> LossValue | None:
    """The L2 distance by the first formula that applies, or None if none does."""
    for module in parseval, bins:
        if (value := module.distance(residual, rtol)) is not None:
            return value
    return None


def _by_cubature(residual: Residual, p: float, goal: Goal) -> LossValue:
    # Gaps are measured in units of a large one, so that a high power of them does not underflow.
    scale = _as_scale(float(np.abs(residual.first_nodes.gap).max()))
    cap = 10 ** (_LARGEST_EXPONENT / p)

    def scaled_powers(nodes: Nodes) -> Array:
        return np.minimum(np.abs(nodes.gap) / scale, cap) ** p

    def integrate_around_peak(adaptive: AdaptiveMesh) -> Integral:
        nonlocal scale
        adaptive.slack = 1 / p  # A gap that is higher by 1/p has about e times the p-th power.
        # Squares come first, since a high power would hide a peak that is not yet resolved.
        integrate(adaptive, lambda nodes: np.square(nodes.gap / scale), goal)
        scale = _as_scale(supremum(adaptive, goal.rtol / p).value)
        return integrate(adaptive, scaled_powers, goal)

    if p > _HIGH_POWER and residual.on_mesh:
        integral = residual.on_fresh_mesh(integrate_around_peak)
    else:
        integral = residual.integral(scaled_powers, goal)
    return root(converged(integral), p, scale)


def _as_scale(gap: float) -> float:
    return 1.0 if gap == 0 else gap


def _inner(first: Comparison, second: Comparison, goal: Goal) -> float:
    """The L2 inner product of two estimates' errors."""
    one = Residual.of(first)
    other = Residual.of(second)
    for module in parseval, bins:
        if (product := module.inner(one, other, goal.rtol / 2)) is not None:
            return product

    def squared_norm(residual: Residual) -> float:
        return _distance(residual, 2, goal).value ** 2

    try:  # The parallelogram law, with the mean of the two estimates.
        squared_norm_of_mean = squared_norm(one.mean_with(other))
        return 2 * squared_norm_of_mean - (squared_norm(one) + squared_norm(other)) / 2
    except InfiniteEstimateError:
        return np.inf

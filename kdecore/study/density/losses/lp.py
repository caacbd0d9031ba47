"""The Lp distances, and the integrated squared error."""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from kdecore._utils.validation import Array, as_positive
from kdecore.study.core.loss import Comparison, LossValue
from kdecore.study.density.integration.cubature import Goal, Integral, integrate
from kdecore.study.density.integration.explorer import Explorer, Nodes
from kdecore.study.density.integration.residual import InfiniteEstimateError, Residual
from kdecore.study.density.integration.supremum import supremum
from kdecore.study.density.losses import bins, parseval
from kdecore.study.density.losses.base import FunctionDistance, converged, root

_PEAKED = 8
"""Above this power the integral is decided near the largest gap, so that is found first."""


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
        found = re.fullmatch(r"l(\d+(?:\.\d+)?)", name)
        return cls(float(found[1])) if found else None

    def _measure(self, residual: Residual, rtol: float) -> LossValue:
        return self._distance(residual, Goal.for_root(rtol, self.p))

    def _distance(self, residual: Residual, goal: Goal) -> LossValue:
        """The distance, with a goal for its power. It is kept, as `inner` asks for it again."""
        if (self, goal) not in residual.cache:
            residual.cache[self, goal] = self._compute(residual, goal)
        return residual.cache[self, goal]

    def _compute(self, residual: Residual, goal: Goal) -> LossValue:
        if self.p == 2:
            exact = parseval.distance(residual, goal.rtol / 2) or bins.distance(residual)
            if exact:
                return exact
        # Dividing by a large gap keeps a high power from underflow.
        scale = float(np.abs(residual.first.gap).max()) or 1.0

        def powers(nodes: Nodes) -> Array:
            return np.minimum(np.abs(nodes.gap) / scale, 10 ** (100 / self.p)) ** self.p

        def from_the_peak(explorer: Explorer) -> Integral:
            nonlocal scale
            explorer.slack = 1 / self.p
            # A high power hides a lesser peak that the nodes have not yet resolved.
            integrate(explorer, lambda nodes: np.square(nodes.gap / scale), goal)
            scale = supremum(explorer, goal.rtol / self.p).value or 1.0
            return integrate(explorer, powers, goal)

        if self.p > _PEAKED and residual.on_mesh:
            integral = residual.explore(from_the_peak)
        else:
            integral = residual.integral(powers, goal)
        return root(converged(integral), self.p, scale)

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
        value, error = Lp(2)._distance(residual, Goal.for_root(rtol))
        return LossValue(value**2, error * (2 * value + error))

    def inner(self, first: Comparison, second: Comparison, rtol: float) -> float | None:
        return _inner(first, second, Goal.for_root(rtol))


def _inner(first: Comparison, second: Comparison, goal: Goal) -> float:
    one = Residual.of(first)
    other = Residual.of(second)
    if (exact := parseval.inner(one, other, goal.rtol / 2)) is not None:
        return exact

    def square(residual: Residual) -> float:
        return Lp(2)._distance(residual, goal).value ** 2

    try:  # The parallelogram law, with the mean of the two estimates.
        return 2 * square(one.mean_with(other)) - (square(one) + square(other)) / 2
    except InfiniteEstimateError:
        return np.inf

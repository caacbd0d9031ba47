"""The base classes of the reference estimators, which know their rates and choose their widths."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from kdecore._utils.validation import Array, as_positive
from kdecore.density.bandwidth.rules import Minimax
from kdecore.study.density.estimators.linear import Factor
from kdecore.study.density.estimators.sample import WeightedSample
from kdecore.study.density.theory import Smoothing
from kdecore.targets.counts import check_resolved

_RULES_OF_THUMB = ("scott", "silverman", "normal_reference")
_SMOOTHNESS_OF_RULES_OF_THUMB = 2


def smoothness_assumed(rule: Any) -> float | None:
    """The smoothness that a bandwidth rule is tuned for, whatever the density, if there is one."""
    if isinstance(rule, Minimax):
        return rule.beta
    if not isinstance(rule, str):
        return None
    name, *arguments = rule.strip().lower().split(":")
    if name == "minimax" and arguments:  # As in "minimax:2".
        return float(arguments[0])
    return _SMOOTHNESS_OF_RULES_OF_THUMB if name in _RULES_OF_THUMB else None


def smoothing_of(estimator: Any) -> Smoothing:
    """What the theory knows of an estimator. A user's own is assumed to adapt to any smoothness."""
    return getattr(estimator, "_smoothing", Smoothing())


class Reference(ABC):
    """An estimator whose theoretical rate is known."""

    @abstractmethod
    def __call__(self, sample: Any) -> Any: ...

    @property
    def takes_counts(self) -> bool:
        """Whether it can run on `kdecore.targets.Counts`, as well as on points."""
        return True

    @property
    @abstractmethod
    def _order(self) -> float:
        """The highest smoothness that it can use."""

    @property
    def _tuned_for(self) -> float | None:
        """The smoothness that its rule assumes, if it assumes one."""
        return None

    @property
    def _smoothing(self) -> Smoothing:
        return Smoothing(self._order, self._tuned_for)

    def _factors(self, n: int, dim: int, periodic: bool) -> list[Factor] | None:
        """The estimator's `Factor` on each axis, for a density on [-1/2, 1/2]^dim.

        It is None unless the estimate is linear in the draws.
        """
        return None


@dataclass(frozen=True)
class Smoother(Reference):
    """An estimator with a width: `bandwidth`, or else the minimax one for the smoothness `beta`."""

    beta: float | None = None
    _: KW_ONLY
    bandwidth: Any = None
    _rule_constant: ClassVar[float] = 1.0
    """The minimax width is this times σ n^(-1/(2β + d))."""

    def __post_init__(self) -> None:
        if (self.beta is None) == (self.bandwidth is None):
            raise ValueError(f"give {type(self).__name__} either beta or a bandwidth")
        if self.beta is not None:
            as_positive(self.beta, "beta")
        elif not callable(self.bandwidth) and not self._has_rule:
            as_positive(self.bandwidth, "bandwidth")

    @property
    def _has_rule(self) -> bool:
        """Whether `bandwidth` names a rule that this estimator knows."""
        return False

    @property
    def _tuned_for(self) -> float | None:
        if self.beta is None:
            return smoothness_assumed(self.bandwidth)
        return min(self.beta, self._order)

    @property
    def _has_given_width(self) -> bool:
        """Whether the width is set before the sample is seen."""
        return self.beta is None and not self._has_rule

    def _given_width(self, n: int) -> float:
        width = self.bandwidth(n) if callable(self.bandwidth) else self.bandwidth
        return as_positive(width, "bandwidth")

    def _widths(self, sample: WeightedSample) -> Array:
        """The width along each axis."""
        if beta := self._tuned_for:
            exponent = -1 / (2 * beta + sample.dim)
            widths = self._rule_constant * sample.spread * sample.n**exponent
        else:
            widths = np.full(sample.dim, self._given_width(sample.n))
        if sample.counts:
            check_resolved(widths, sample.resolution)
        return widths

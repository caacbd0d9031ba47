"""The full KDE, and each kind of competitor that starts from it, as procedures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kdecore import methods
from kdecore.compression.selection import accept
from kdecore.coreset import Coreset
from kdecore.density.estimator import KDE
from kdecore.kernels import Kernel, order_of
from kdecore.study.core.loss import Loss
from kdecore.study.core.problem import Problem, Sample
from kdecore.study.core.procedure import Fit, Procedure
from kdecore.study.core.rate import Rate
from kdecore.study.coresets.counts import select_on_counts
from kdecore.study.coresets.theory import FULL, size_rate
from kdecore.study.density.estimators.base import smoothness_assumed
from kdecore.study.density.theory import Smoothing

_BANDWIDTHS_PER_POINT = 1.5
"""A KDE needs about one point in this many bandwidths along each axis: its Nyquist rate."""


@dataclass(frozen=True)
class FullKDE(Procedure):
    """The KDE on the whole sample."""

    bandwidth: Any
    kernel: Kernel
    on_counts: bool = False

    @property
    def smoothing(self) -> Smoothing:
        return Smoothing(order_of(self.kernel), smoothness_assumed(self.bandwidth))

    @property
    def is_random(self) -> bool:
        return False

    def kde(self, sample: Sample) -> KDE:
        """The KDE of the sample, which is made once and shared by all the methods."""
        if FULL not in sample.cache:
            if self.on_counts:
                points, weights = sample.data.rows()
            else:
                points = sample.data
                weights = None
            sample.cache[FULL] = KDE(
                points, weights=weights, bandwidth=self.bandwidth, kernel=self.kernel
            )
        return sample.cache[FULL]

    def fit(self, sample: Sample, size: int | None, rng: np.random.Generator) -> Fit:
        return Fit(self.kde(sample), sample.n)

    def sizes(self, n: int, asked: Sequence[int]) -> list[int | None]:
        return [n]

    def rate(self, quantity: str, problem: Problem, loss: Loss) -> Rate | None:
        return self.smoothing.risk_rate(problem, loss)


@dataclass(frozen=True)
class Reduction(Procedure):
    """A competitor that is given the full KDE and a size."""

    full: FullKDE
    method: Any
    quantities: ClassVar[tuple[str, ...]] = ("least_size",)
    splits_error = False

    def sizes(self, n: int, asked: Sequence[int]) -> list[int | None]:
        return [size for size in asked if size <= n]

    def rate(self, quantity: str, problem: Problem, loss: Loss) -> Rate | None:
        if quantity == "risk":
            return self.full.rate(quantity, problem, loss)
        return size_rate(self.method, self.full.smoothing, problem, loss)

    def first_guess(self, problem: Any, n: int) -> float:
        """The size at which the search for m* starts. On counts, √n may be far too large."""
        if not self.full.on_counts:
            return math.sqrt(n)
        lengths = np.ptp(problem.box(n), axis=1)
        points_by_axis = lengths / (_BANDWIDTHS_PER_POINT * self.full.bandwidth)
        return min(float(np.prod(points_by_axis)), n)

    def check_search(self, name: str, losses: list[float]) -> None:
        """Raise a ValueError if the losses, one for each size tried, show that m* is undefined."""

    @staticmethod
    def _fit_of(kde: KDE, core: Coreset, size: int) -> Fit:
        return Fit(accept(kde, core, size).kde, core.size)


class Selection(Reduction):
    """A method of `compress`."""

    def fit(self, sample: Sample, size: Any, rng: np.random.Generator) -> Fit:
        kde = self.full.kde(sample)
        if size == sample.n:
            return Fit(kde, size)
        if self.full.on_counts:
            _, counts = sample.data.rows()
            core = select_on_counts(self.method, kde, counts, size, rng)
        else:
            core = self.method.select(kde, size, rng)
        return self._fit_of(kde, core, size)


class FixedSelection(Reduction):
    """A method whose own options fix its size."""

    quantities = ("risk", "kept")

    def fit(self, sample: Sample, size: int | None, rng: np.random.Generator) -> Fit:
        kde = self.full.kde(sample)
        return self._fit_of(kde, self.method.select_fixed(kde, rng), sample.n)

    def sizes(self, n: int, asked: Sequence[int]) -> list[int | None]:
        return [None]


class Rival(Reduction):
    """A user's `Estimator`, which is given a size but need not return a coreset."""

    def fit(self, sample: Sample, size: Any, rng: np.random.Generator) -> Fit:
        estimate = self.method.estimate(self.full.kde(sample), size, rng)
        kept = estimate.n if isinstance(estimate, KDE) else size
        if kept > size:
            raise ValueError(
                f"the method ignores its size, and keeps {kept} points of the {size} allowed; "
                "what uses the whole sample goes in estimators="
            )
        return Fit(estimate, kept)

    def check_search(self, name: str, losses: list[float]) -> None:
        are_all_equal = len(losses) > 1 and len(set(losses)) == 1
        if are_all_equal and math.isfinite(losses[0]):
            raise ValueError(
                f"{name!r} gives the same estimate at every size, so it has no least size; "
                "what uses the whole sample goes in estimators=, as a function of the sample"
            )


def as_procedure(method: Any, full: FullKDE) -> Reduction:
    """The procedure for one of a study's `methods`."""
    if hasattr(method, "estimate"):
        return Rival(full, method)
    method = methods.resolve(method)
    if getattr(method, "fixes_size", False):
        return FixedSelection(full, method)
    return Selection(full, method)

"""Procedures, which make an estimate from a sample, and are what a study compares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kdecore.study.core.loss import Loss
from kdecore.study.core.problem import Problem, Sample
from kdecore.study.core.rate import Rate


class Fit(NamedTuple):
    """An estimate, and the number of observations that the estimate uses."""

    estimate: Any
    kept: float


class Procedure(ABC):
    """The one interface through which a study runs estimators, the full KDE and methods."""

    quantities: ClassVar[tuple[str, ...]] = ("risk",)
    """The quantities whose slopes are fitted."""

    splits_error: ClassVar[bool] = True
    """Whether its mean squared error is split into bias and variance."""

    @property
    def is_random(self) -> bool:
        """Whether `fit` uses its `rng`. If not, it may be given None, since seeding takes time."""
        return True

    @abstractmethod
    def fit(self, sample: Sample, size: int | None, rng: np.random.Generator) -> Fit:
        """Estimate from the sample, at one of the `sizes`, without changing the sample."""

    def sizes(self, n: int, asked: Sequence[int]) -> list[int | None]:
        """The coreset sizes to fit at, given those that the study asks for.

        A procedure that takes no size is fitted once, with the size None.
        """
        return [None]

    def rate(self, quantity: str, problem: Problem, loss: Loss) -> Rate | None:
        """The theoretical rate of one of the `quantities`, or None if none is known."""
        return None


@dataclass(frozen=True)
class FunctionProcedure(Procedure):
    """A function of the data, which may ask for `n`, `rng` and the grid's parameters."""

    function: Callable[..., Any]
    takes: tuple[str, ...] = ()
    """The names of the keyword arguments that the function asks for."""

    @property
    def is_random(self) -> bool:
        return "rng" in self.takes

    def fit(self, sample: Sample, size: int | None, rng: np.random.Generator) -> Fit:
        offered = {"n": sample.n, "rng": rng, **sample.parameters}
        arguments = {name: offered[name] for name in self.takes}
        return Fit(self.function(_private_copy(sample.data), **arguments), sample.n)


def _private_copy(data: Any) -> Any:
    """A deep copy, which the function may change in place."""
    if type(data) is np.ndarray and not data.dtype.hasobject:
        return data.copy(order="K")  # The same as `deepcopy` gives, only sooner.
    return deepcopy(data)

"""What is estimated, and how its data are drawn."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.core.calls import call
from kdecore.study.core.loss import Loss


class UndefinedError(ValueError):
    """The estimand has no value at this target, so a search for the worst case skips the target."""


class Choice(NamedTuple):
    """The target chosen from a family, which is rebuilt from `name`, or the search's `error`."""

    name: str
    description: str = ""
    error: str = ""


@dataclass(frozen=True, eq=False)
class Sample:
    """One draw of a problem: the `data` that procedures see, from `n` observations.

    `points` are where the observations lie. In `cache`, procedures keep the work that they share.
    """

    data: Any
    n: int
    parameters: Mapping[str, Any]
    points: Array | None = None
    cache: dict[Any, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Problem:
    """A target to draw from, the truth about it, and what is observed of its draws.

    `parameters` are the values at one point of a study's grid. A subclass may draw in another way.
    """

    target: Any
    truth: Any
    observe: Callable[..., Any] | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    scope: ClassVar[str] = "this target"
    """The words in the table of slopes that say what a verdict covers."""
    is_family: ClassVar[bool] = False
    """Whether the problem has many targets. If so, it has the methods `hardest` and `member`."""

    @property
    def example(self) -> "Problem":
        """A problem with one target, on which to check a loss or a procedure."""
        return self

    def check(self, loss: Loss) -> None:
        """Raise a ValueError if the loss does not apply."""
        loss.check(self.example.truth, self.example.target)

    def has_usual_rate(self, loss: Loss) -> bool:
        """Whether the risk follows the usual rate for a density of the target's smoothness."""
        return True

    def draw(self, n: int, rng: np.random.Generator) -> Sample:
        draws = self.target.sample(n, rng=rng)
        return Sample(self.observed(draws, n, rng), n, self.parameters)

    def observed(self, draws: Any, n: int, rng: np.random.Generator) -> Any:
        """The data that the estimators see: the draws, after the observation model if any."""
        if self.observe is None:
            return draws
        offered = {"n": n, "rng": rng, "target": self.target, **self.parameters}
        data = call(self.observe, (draws,), offered)
        if data is None:
            raise ValueError("observe returned None; return the data that the estimators see")
        return data

    def read(self, estimate: Any) -> Any:
        """What a procedure returned, in the form that a loss compares with the truth."""
        return estimate

    def snapshot(self, estimate: Any, points: Array | None) -> Array | None:
        """A few of an estimate's values, to detect a later change in place. None skips that."""
        return None

    def summary(self) -> dict[str, Any]:
        """What a manifest records of the problem."""
        return {"scope": self.scope}

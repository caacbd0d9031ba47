"""A problem whose target is the worst of many, for each procedure and loss."""

import json
import math
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kdecore.study.core.loss import Loss, checked
from kdecore.study.core.problem import Choice, Problem, UndefinedError
from kdecore.study.core.procedure import Procedure
from kdecore.study.core.trials import compare
from kdecore.study.density.theory import smoothness_of
from kdecore.study.minimax.families import Family, Listed, Shapes
from kdecore.study.minimax.search import Search
from kdecore.targets.classes import facts, to_record

_LOSS_RTOL = 0.04
"""A loss is computed to this tolerance, which is enough to compare candidates.

Its stated error is cautious, and is about three times its usual one.
"""
_STUDY_RTOL = 0.02
"""In a study, the search ignores gains below this fraction of the risk."""
_MEMBERS_CACHED = 24
_CELLS_PER_BUMP = 4
"""If the data are counts in cells, a bump is at least this many cells wide."""

# These limit how narrow the bumps get. The first three apply when the density is estimated.
_MOST_BUMPS_PER_SPACING = 4
"""A density estimate cannot resolve bumps that are much narrower than the spacing of the draws."""
_DRAWS_PER_SEEDED_BUMP = 4
_FEWEST_SEEDED_BUMPS = 8
_SEEDED_BUMPS_PER_DRAW = 16
"""An estimate of a functional, such as ∫ f², is affected even by bumps that have no draws."""


@dataclass(frozen=True, eq=False, kw_only=True)
class WorstProblem(Problem, ABC):
    """The problem of the worst risk over many targets."""

    one: Problem
    """The problem for one of the targets. The others differ only in their target and truth."""
    estimand: Callable[[Any], Any] | None = None
    is_family: ClassVar[bool] = True

    @property
    def example(self) -> Problem:
        return self.one

    @abstractmethod
    def family(self, n: int, loss: Loss) -> Family:
        """Return the candidates among which the worst target is sought."""

    def of(self, target: Any) -> Problem:
        """Return the problem for one target."""
        truth = target if self.estimand is None else self.estimand(target)
        return replace(self.one, target=target, truth=truth)

    def hardest(
        self, procedure: Procedure, size: int | None, loss: Loss, n: int, effort: int, seed: int
    ) -> Choice:
        """Search for the target on which the procedure has the greatest risk."""
        family = self.family(n, loss)
        trials = Trials(self, family, procedure, size, loss, n)
        search = Search(family, trials.on_stream(seed), rtol=_STUDY_RTOL, most=effort)
        worst = search.best()
        trials.check(worst)
        return Choice(json.dumps(worst), family.describe(worst))

    def member(self, choice: Choice, n: int, loss: Loss) -> Problem:
        family = self.family(n, loss)
        candidate = family.read(json.loads(choice.name))
        return self.of(family.member(candidate))


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassProblem(WorstProblem):
    """A problem whose `target` is a class of densities."""

    is_fixed: bool
    """Whether the class is the same at every n, as the known rates assume."""
    scope = "the whole class"

    @property
    def plain(self) -> bool:
        """Whether the density itself is to be estimated, from independent draws."""
        return self.one.observe is None and self.estimand is None

    def has_usual_rate(self, loss: Loss) -> bool:
        p = getattr(loss, "p", math.inf)  # The sup loss and a pointwise loss have no p.
        return self.is_fixed and facts.has_usual_rate(self.target, p)

    def check(self, loss: Loss) -> None:
        super().check(loss)
        is_sup_or_pointwise = loss.kind == "sup" or loss.focus is not None
        is_bounded = facts.is_bounded_in(self.target, math.inf)
        if self.estimand is None and is_sup_or_pointwise and not is_bounded:
            raise ValueError(
                f"{self.target} holds densities of any height, so every estimator's worst risk "
                f"under the loss {loss} is infinite; raise the smoothness, or use the loss 'l2'"
            )

    def family(self, n: int, loss: Loss) -> Family:
        dim = self.target.dim
        if self.estimand is None:
            finest = _MOST_BUMPS_PER_SPACING * n ** (1 / dim)  # The highest frequency.
            seeded_bumps = max(n / _DRAWS_PER_SEEDED_BUMP, _FEWEST_SEEDED_BUMPS)
        else:
            finest = math.inf
            seeded_bumps = _SEEDED_BUMPS_PER_DRAW * n
        if cells := getattr(self.one, "cells", None):
            finest = min(finest, cells / _CELLS_PER_BUMP)
        focus = None
        if loss.focus is not None:
            focus = tuple(np.full(dim, loss.focus, dtype=float).tolist())
        return Shapes(self.target, finest, focus, seeded=seeded_bumps ** (1 / dim))

    def summary(self) -> dict[str, Any]:
        return self.one.summary() | {
            "scope": self.scope,
            "plain": self.plain,
            "beta": smoothness_of(self.target),
            "class": to_record(self.target),
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class ListProblem(WorstProblem):
    """A problem whose `target` is a tuple of targets."""

    scope = "these targets"

    def family(self, n: int, loss: Loss) -> Family:
        return Listed(self.target)

    def summary(self) -> dict[str, Any]:
        own = {"scope": self.scope, "plain": False, "beta": None, "is_bumps": False}
        return self.one.summary() | own


class _Member(NamedTuple):
    problem: Problem
    shared: dict[Any, Any]
    """What the losses have computed about the target, and reuse in every replicate."""


@dataclass
class Trials:
    """Runs one procedure on members of a family, and caches the most recently used members."""

    problem: WorstProblem
    family: Family
    procedure: Procedure
    size: int | None
    loss: Loss
    n: int
    _cache: OrderedDict[Any, _Member] = field(default_factory=OrderedDict)

    def on_stream(self, seed: int, rtol: float = _LOSS_RTOL) -> Callable[[Any, int], float]:
        """Return a function from a candidate and a replicate's number to the loss.

        The random numbers depend only on the seed and that number, so all candidates share them.
        """

        def trial(candidate: Any, replicate: int) -> float:
            try:
                problem, shared = self._member(candidate)
            except UndefinedError:
                return -math.inf
            rng = np.random.default_rng([seed, replicate])
            try:
                sample = problem.draw(self.n, rng)
                comparison, _ = compare(problem, self.procedure, sample, self.size, rng, shared)
                return checked(self.loss, comparison, rtol).value
            except Exception as error:
                error.add_note(f"The density was: {self.family.describe(candidate)}.")
                raise

        return trial

    def check(self, candidate: Any) -> None:
        """Raise `UndefinedError` if the estimand is undefined for this candidate."""
        self._member(candidate)

    def _member(self, candidate: Any) -> _Member:
        if candidate not in self._cache:
            problem = self.problem.of(self.family.member(candidate))
            self._cache[candidate] = _Member(problem, shared={})
            if len(self._cache) > _MEMBERS_CACHED:
                self._cache.popitem(last=False)
        self._cache.move_to_end(candidate)
        return self._cache[candidate]

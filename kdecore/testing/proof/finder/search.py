"""Depth-first search over plans, with a budget that grows from round to round."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, zip_longest

from kdecore.testing.proof.checker.identities import holds, is_defined
from kdecore.testing.proof.checker.rules import RULES, covers
from kdecore.testing.proof.clock import Clock
from kdecore.testing.proof.finder.agenda import Agenda
from kdecore.testing.proof.finder.forms import as_product, tidy
from kdecore.testing.proof.finder.plans import Plan
from kdecore.testing.proof.finder.regions import is_empty, plain, projected, range_of, variables_in
from kdecore.testing.proof.finder.sampling import seems_true
from kdecore.testing.proof.finder.variables import mirrors
from kdecore.testing.proof.goals import Condition, Goal, Invalid, Region, Step

ROUNDS = 24
_ROUNDS_OF_EQUAL_PATIENCE = 4
_DEEPEST = 60
_SPLITS = "cases", "whole", "interior"
_SHALLOW = 3
"""Down to this depth every case is tried, so that a failure can say which are left."""
_LOG = logging.getLogger(__name__)


class Stuck(Exception):
    """No plan within the budget proves the goal."""


class Search:
    """It remembers its work, so a later round repeats little of an earlier one."""

    def __init__(self) -> None:
        self._tidied: dict[Goal, Goal | None] = {}
        self._proved: dict[Goal, Step] = {}
        self._failed: dict[Goal, float] = {}
        self._agendas: dict[Goal, Agenda] = {}
        self._left: dict[Goal, dict[Plan, list[Goal] | None]] = {}
        self._open: set[Goal] = set()
        self._patience = 0.0
        self._clock = Clock(0)

    @property
    def regions(self) -> list[Region]:
        """Those in which it has looked."""
        return list(dict.fromkeys(goal.region for goal in self._agendas))

    def attempt(self, goal: Goal, effort: int, clock: Clock) -> Step | None:
        """Raise `Stuck` if this round, which counts from 0, is not enough."""
        patience = 0.3 * 2 ** (effort // _ROUNDS_OF_EQUAL_PATIENCE)
        if patience > self._patience:
            # With more time, Z3 may succeed where it failed.
            self._failed.clear()
            for outcomes in self._left.values():
                for plan in [
                    p for p, left in outcomes.items() if left is None and p.rule != "balls"
                ]:
                    del outcomes[plan]
        self._patience = patience
        self._clock = clock
        with clock.allowing(patience):
            return self._prove(goal, 3 + 1.5 * effort)

    def unproved(self, goal: Goal, depth: int = 2 * _SHALLOW) -> list[Region]:
        """The parts of the region that are left, by the first split that made any progress."""
        tidied = self._tidied.get(goal, goal)
        if tidied is None or tidied in self._proved:
            return []
        for plan, left in self._left.get(tidied, {}).items() if depth else ():
            if left and plan.rule in _SPLITS:
                parts = [self.unproved(subgoal, depth - 1) for subgoal in left]
                wholes = [[getattr(self._tidied.get(g, g), "region", ())] for g in left]
                if parts != wholes:
                    return list(chain(*parts))
        return [tidied.region]

    def _prove(self, goal: Goal, budget: float) -> Step | None:
        self._clock.tick()
        if goal not in self._tidied:
            try:
                self._tidied[goal] = None if is_empty(goal.region) else _tidied(goal)
            except Invalid:
                raise Stuck from None
        if (tidied := self._tidied[goal]) is None:
            return None
        if tidied in self._proved:
            return self._proved[tidied]
        is_hopeless = self._failed.get(tidied, -1) >= budget or len(self._open) > _DEEPEST
        if is_hopeless or tidied in self._open:
            raise Stuck
        _LOG.debug("%s%.1f %s", "  " * len(self._open), budget, tidied)
        self._open.add(tidied)
        try:
            self._proved[tidied] = self._first_that_works(tidied, budget)
        except (Stuck, Invalid):
            self._failed[tidied] = budget
            raise Stuck from None
        finally:
            self._open.remove(tidied)
        return self._proved[tidied]

    def _first_that_works(self, goal: Goal, budget: float) -> Step:
        is_new = goal not in self._failed
        if is_new and seems_true(goal) and self._follows_by_algebra(goal):
            return Step(Goal(as_product(*goal), goal.region), "algebra")
        if goal not in self._agendas:
            self._agendas[goal] = Agenda(goal)
        for plan in chain(self._mirrors(goal), self._agendas[goal].within(budget)):
            with suppress(Stuck):
                return self._follow(goal, plan, budget - plan.cost)
        raise Stuck

    def _follows_by_algebra(self, goal: Goal) -> bool:
        """Z3 always decides a polynomial in the end, and a small one is worth waiting for."""
        is_small = goal.expr.is_polynomial() and len(variables_in(goal.region)) <= 3
        with self._clock.allowing(self._patience * (5 if is_small else 1)):
            return holds(Condition(goal.expr, ">="), goal.region)

    def _mirrors(self, goal: Goal) -> Iterator[Plan]:
        """A symmetry keeps the number of conditions, so only such goals are compared."""
        if seems_true(goal):
            kin = [other for other, step in self._proved.items() if step.premises]
            for other in [other for other in kin if len(other.region) == len(goal.region)][-4:]:
                yield from mirrors(goal, other)

    def _follow(self, goal: Goal, plan: Plan, budget: float) -> Step:
        _LOG.debug("%s%s", "  " * len(self._open), plan)
        outcomes = self._left.setdefault(goal, {})
        if plan not in outcomes:
            try:
                outcomes[plan] = RULES[plan.rule](goal, *plan.arguments)
            except Invalid as error:
                _LOG.debug("%s%s", "  " * len(self._open), error)
                outcomes[plan] = None
        if (left := outcomes[plan]) is None:
            raise Stuck
        if plan.rule in _SPLITS and len(self._open) <= _SHALLOW:
            for subgoal in left:
                with suppress(Stuck):
                    self._prove(subgoal, budget)
        premises = [
            self._follow(then[0], then[1], budget) if then else self._prove(subgoal, budget)
            for subgoal, then in zip_longest(left, plan.then)
        ]
        return Step(goal, plan.rule, plan.arguments, tuple(premises))


def _tidied(goal: Goal) -> Goal:
    """In plain form, and without the variables that the expression lacks."""
    region = plain(goal.region)
    if not is_defined(goal.expr, region):
        region = goal.region
    expr = tidy(goal.expr, region)
    if not is_defined(expr, region):
        expr = goal.expr
    for x in variables_in(region):
        if not expr.has(x) and range_of(x, region).is_exact:
            narrower = plain(projected(region, x))
            region = narrower if is_defined(expr, narrower) else region
    for option in (Goal(expr, region), Goal(expr, goal.region)):
        with suppress(Invalid):
            covers(option, goal)
            return option
    return goal

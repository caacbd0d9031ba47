"""Depth-first search over plans, with a budget that grows from round to round."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, zip_longest

from kdecore.testing.proof.checker.identities import holds, is_defined
from kdecore.testing.proof.checker.rules import RULES, covers
from kdecore.testing.proof.clock import FIRST_PATIENCE, Clock
from kdecore.testing.proof.finder.agenda import Agenda
from kdecore.testing.proof.finder.forms import as_product, tidy
from kdecore.testing.proof.finder.plans import Plan
from kdecore.testing.proof.finder.regions import is_empty, plain, projected, range_of, variables_in
from kdecore.testing.proof.finder.sampling import seems_true
from kdecore.testing.proof.finder.variables import mirrors
from kdecore.testing.proof.goals import Condition, Goal, Invalid, Region, Step

ROUNDS = 24
_FIRST_BUDGET = 3
_BUDGET_PER_ROUND = 1.5
_BELOW_ANY_BUDGET = -1
_ROUNDS_TO_DOUBLE_PATIENCE = 4
_DEEPEST = 60
_SPLITTING_RULES = "cases", "whole", "interior"
_DEPTH_OF_TRYING_ALL_CASES = 3
"""Down to this depth every case of a split is tried, so that a failure can say which remain."""
_DEEPEST_REPORTED = 2 * _DEPTH_OF_TRYING_ALL_CASES
_FEW_VARIABLES = 3
_EXTRA_PATIENCE = 5
"""Given time, Z3 decides any polynomial, so it gets this many times longer in few variables."""
_MOST_GOALS_TO_MIRROR = 4
"""A goal is compared with this many of the latest proved goals, for a symmetry."""
_LOG = logging.getLogger(__name__)


class Stuck(Exception):
    """No plan within the budget proves the goal."""


class Search:
    """A search for proofs. It remembers its work, so that a later round repeats little."""

    def __init__(self) -> None:
        self._simplified: dict[Goal, Goal | None] = {}
        """The simplest form of each goal, or None if its region is empty."""
        self._proved: dict[Goal, Step] = {}
        self._failed_budget: dict[Goal, float] = {}
        """The largest budget with which each goal has failed."""
        self._agendas: dict[Goal, Agenda] = {}
        self._subgoals: dict[Goal, dict[Plan, list[Goal] | None]] = {}
        """The subgoals that each plan leaves, or None if its rule rejected the plan."""
        self._in_progress: set[Goal] = set()
        self._patience = 0.0
        self._clock = Clock(0)

    @property
    def regions(self) -> list[Region]:
        """The regions of all the goals that the search has made plans for."""
        return list(dict.fromkeys(goal.region for goal in self._agendas))

    def attempt(self, goal: Goal, round_number: int, clock: Clock) -> Step | None:
        """Return a proof, or None if the region is empty. Raise `Stuck` if this round fails.

        Rounds count from 0.
        """
        doublings = round_number // _ROUNDS_TO_DOUBLE_PATIENCE
        patience = FIRST_PATIENCE * 2**doublings
        if patience > self._patience:
            self._forget_failures()
        self._patience = patience
        self._clock = clock
        with clock.allowing(patience):
            return self._prove(goal, _FIRST_BUDGET + _BUDGET_PER_ROUND * round_number)

    def _forget_failures(self) -> None:
        """With more time, Z3 may succeed where it failed. Bisection on balls would fail again."""
        self._failed_budget.clear()
        for outcomes in self._subgoals.values():
            for plan, subgoals in list(outcomes.items()):
                if subgoals is None and plan.rule != "balls":
                    del outcomes[plan]

    def unproved_regions(self, goal: Goal, depth: int = _DEEPEST_REPORTED) -> list[Region]:
        """Return the parts of the region that remain, after the first split that made progress."""
        simple = self._simplified.get(goal, goal)
        if simple is None or simple in self._proved:
            return []
        if depth == 0:
            return [simple.region]
        for plan, subgoals in self._subgoals.get(simple, {}).items():
            if not subgoals or plan.rule not in _SPLITTING_RULES:
                continue
            remaining = [self.unproved_regions(subgoal, depth - 1) for subgoal in subgoals]
            if not all(map(self._is_wholly_unproved, subgoals, remaining)):
                return list(chain.from_iterable(remaining))
        return [simple.region]

    def _is_wholly_unproved(self, goal: Goal, regions: list[Region]) -> bool:
        simple = self._simplified.get(goal, goal)
        return simple is not None and regions == [simple.region]

    def _prove(self, goal: Goal, budget: float) -> Step | None:
        self._clock.tick()
        simple = self._simplify(goal)
        if simple is None:
            return None
        if simple in self._proved:
            return self._proved[simple]
        has_failed = self._failed_budget.get(simple, _BELOW_ANY_BUDGET) >= budget
        is_circular = simple in self._in_progress
        if has_failed or is_circular or self._depth > _DEEPEST:
            raise Stuck
        self._log("%.1f %s", budget, simple)
        self._in_progress.add(simple)
        try:
            self._proved[simple] = self._first_that_works(simple, budget)
        except (Stuck, Invalid):
            self._failed_budget[simple] = budget
            raise Stuck from None
        finally:
            self._in_progress.remove(simple)
        return self._proved[simple]

    def _simplify(self, goal: Goal) -> Goal | None:
        if goal not in self._simplified:
            try:
                self._simplified[goal] = None if is_empty(goal.region) else _simplest_form(goal)
            except Invalid:
                raise Stuck from None
        return self._simplified[goal]

    def _first_that_works(self, goal: Goal, budget: float) -> Step:
        is_new = goal not in self._failed_budget
        if is_new and seems_true(goal) and self._follows_by_algebra(goal):
            product = as_product(goal.expr, goal.region)
            return Step(Goal(product, goal.region), "algebra")
        if goal not in self._agendas:
            self._agendas[goal] = Agenda(goal)
        for plan in chain(self._mirrors(goal), self._agendas[goal].within(budget)):
            with suppress(Stuck):
                return self._follow(goal, plan, budget - plan.cost)
        raise Stuck

    def _follows_by_algebra(self, goal: Goal) -> bool:
        patience = self._patience
        if goal.expr.is_polynomial() and len(variables_in(goal.region)) <= _FEW_VARIABLES:
            patience *= _EXTRA_PATIENCE
        with self._clock.allowing(patience):
            return holds(Condition(goal.expr, ">="), goal.region)

    def _mirrors(self, goal: Goal) -> Iterator[Plan]:
        """Yield plans that derive the goal from a proved one, by a symmetry."""
        if not seems_true(goal):
            return
        # Only goals whose proofs took more than one step are considered.
        hard_goals = [other for other, step in self._proved.items() if step.premises]
        # A symmetry keeps the number of conditions.
        similar = [other for other in hard_goals if len(other.region) == len(goal.region)]
        for other in similar[-_MOST_GOALS_TO_MIRROR:]:
            yield from mirrors(goal, other)

    def _follow(self, goal: Goal, plan: Plan, budget: float) -> Step:
        """Apply the plan, and prove each subgoal that it leaves."""
        self._log("%s", plan)
        subgoals = self._apply(goal, plan)
        if plan.rule in _SPLITTING_RULES and self._depth <= _DEPTH_OF_TRYING_ALL_CASES:
            # Try every case, even after one fails. The loop below reuses the outcomes.
            for subgoal in subgoals:
                with suppress(Stuck):
                    self._prove(subgoal, budget)
        premises: list[Step | None] = []
        for subgoal, subplan in zip_longest(subgoals, plan.subplans):
            if subplan is None:
                premises.append(self._prove(subgoal, budget))
            else:
                premises.append(self._follow(subplan.goal, subplan.plan, budget))
        return Step(goal, plan.rule, plan.arguments, tuple(premises))

    def _apply(self, goal: Goal, plan: Plan) -> list[Goal]:
        """Return the subgoals that the plan's rule leaves, or raise `Stuck` if the rule fails."""
        outcomes = self._subgoals.setdefault(goal, {})
        if plan not in outcomes:
            try:
                outcomes[plan] = RULES[plan.rule](goal, *plan.arguments)
            except Invalid as error:
                self._log("%s", error)
                outcomes[plan] = None
        subgoals = outcomes[plan]
        if subgoals is None:
            raise Stuck
        return subgoals

    @property
    def _depth(self) -> int:
        return len(self._in_progress)

    def _log(self, message: str, *values: object) -> None:
        _LOG.debug("  " * self._depth + message, *values)


def _simplest_form(goal: Goal) -> Goal:
    """Return a simpler goal that implies this one, with unused variables projected out."""
    region = plain(goal.region)
    if not is_defined(goal.expr, region):
        region = goal.region
    expr = tidy(goal.expr, region)
    if not is_defined(expr, region):
        expr = goal.expr
    for x in variables_in(region):
        if not expr.has(x) and range_of(x, region).is_exact:
            without_x = plain(projected(region, x))
            if is_defined(expr, without_x):
                region = without_x
    for option in (Goal(expr, region), Goal(expr, goal.region)):
        with suppress(Invalid):
            covers(option, goal)
            return option
    return goal

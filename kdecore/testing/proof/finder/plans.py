"""A step that the search may try."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sympy import Expr

from kdecore.testing.proof.finder.forms import tidy
from kdecore.testing.proof.goals import Goal


class Plan(NamedTuple):
    """A rule with its arguments. Cheap plans are tried first."""

    cost: float
    rule: str
    arguments: tuple[Any, ...]
    subplans: "tuple[Subplan | None, ...]" = ()
    """For each subgoal that the rule leaves, how to prove it, or None to search for a proof."""

    def is_same_step(self, other: "Plan") -> bool:
        """Whether the plans differ at most in their cost."""
        return self._replace(cost=other.cost) == other


class Subplan(NamedTuple):
    """A subgoal, and the plan that proves it."""

    goal: Goal
    plan: Plan


class Later(NamedTuple):
    """Plans that are slow to make, and so are made only once the search can afford `cost`."""

    cost: float
    make: Callable[[], Iterator["Plan | Later"]]


def split(expr: Expr, cost: float) -> Plan:
    """Return the plan that treats expr ≤ 0 and expr > 0 separately."""
    return Plan(cost, "cases", (expr,))


def after_dividing(goal: Goal, factor: Expr, quotient: Expr, plan: Plan) -> Plan:
    """Extend a plan for `quotient` to one for the goal, whose expression is factor × quotient."""
    if factor == 1:
        return plan
    arguments = "product", tidy(factor, goal.region), quotient
    for_quotient = Subplan(Goal(quotient, goal.region), plan)
    return Plan(plan.cost, "parts", arguments, subplans=(None, for_quotient))

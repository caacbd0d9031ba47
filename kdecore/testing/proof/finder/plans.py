"""A step that the search may try."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sympy import Expr

from kdecore.testing.proof.finder.forms import tidy
from kdecore.testing.proof.goals import Goal


class Plan(NamedTuple):
    """A rule with its arguments. Cheap plans are tried first.

    `then` may give a plan, and the goal that it is for, to each of the goals that the rule leaves.
    """

    cost: float
    rule: str
    arguments: tuple[Any, ...]
    then: "tuple[tuple[Goal, Plan] | None, ...]" = ()


class Later(NamedTuple):
    """Plans that are slow to make, and cost at least this."""

    cost: float
    make: Callable[[], Iterator["Plan | Later"]]


def after_dividing(goal: Goal, factor: Expr, rest: Expr, plan: Plan) -> Plan:
    """The plan for `rest`, as one for the goal, whose expression is `factor` times that."""
    if factor == 1:
        return plan
    arguments = "product", tidy(factor, goal.region), rest
    return Plan(plan.cost, "parts", arguments, (None, (Goal(rest, goal.region), plan)))

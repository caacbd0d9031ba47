"""The plans for one goal, from the cheapest up."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count, islice
from typing import NamedTuple

from kdecore.testing.proof.finder import calculus, costs, lines, rewriting, splitting, variables
from kdecore.testing.proof.finder.plans import Later, Plan
from kdecore.testing.proof.finder.sampling import seems_true
from kdecore.testing.proof.functions import magnitude
from kdecore.testing.proof.goals import Goal, Invalid

Tactic = Callable[[Goal], Iterator[Plan | Later]]

_FORCED: list[Tactic] = [
    splitting.absolute_values,
    splitting.excluded_points,
    splitting.interiors,
]
"""The first of these tactics that applies is used, and then those in `_OPTIONAL` are skipped."""
_OPTIONAL: dict[Tactic, float] = {
    lines.interval: costs.FREE,
    rewriting.products: costs.PRODUCT,
    variables.scalings: costs.SCALING,
    rewriting.tangents: costs.MANY_TANGENTS,
    calculus.algebraic_curvatures: costs.ALGEBRAIC_CURVATURE,
    calculus.derivatives: calculus.LEAST_COST,
    rewriting.exponentials: costs.EXPONENTIAL_OF_LOGARITHMS,
    rewriting.comparisons: costs.COMPARISON_OF_TWO_TERMS,
    rewriting.dropped_terms: costs.DROPPED_TERM,
    splitting.boundaries: costs.BOUNDARY,
    splitting.orderings: costs.ORDER_OF_BOUNDS,
    variables.namings: costs.NAMING,
    lines.boxes: costs.BOX,
}
"""The other tactics, each with the cost of its cheapest plan."""
_MOST_SUBSTITUTIONS = 2


class _Queued(NamedTuple):
    cost: float
    arrival: int
    """It breaks ties in cost."""
    entry: Plan | Later


class Agenda:
    """A queue of plans. A tactic runs only after every cheaper plan has been tried."""

    def __init__(self, goal: Goal) -> None:
        self._made: list[Plan] = []
        """The plans that have left the queue, which a later round will try again."""
        self._queue: list[_Queued] = []
        self._arrivals = count()
        self._add(_first_plans(goal))

    def _add(self, entries: Iterable[Plan | Later]) -> None:
        with suppress(Invalid):  # A tactic that fails midway keeps the plans that it has given.
            for entry in entries:
                heapq.heappush(self._queue, _Queued(entry.cost, next(self._arrivals), entry))

    def within(self, budget: float) -> Iterator[Plan]:
        """Yield the plans that cost at most `budget`: those made before, and then new ones."""
        yield from [plan for plan in self._made if plan.cost <= budget]
        while self._queue and self._queue[0].cost <= budget:
            entry = heapq.heappop(self._queue).entry
            if isinstance(entry, Later):
                self._add(entry.make())
            elif not any(map(entry.is_same_step, self._made)):
                self._made.append(entry)
                yield entry


def _first_plans(goal: Goal) -> Iterator[Plan | Later]:
    substitutions = list(islice(splitting.substitutions(goal), _MOST_SUBSTITUTIONS))
    if substitutions:
        yield from substitutions
        return
    yield from splitting.whole_numbers(goal)
    if not seems_true(goal):
        return
    if goal.expr.has(magnitude):
        yield from rewriting.bounded_absolute_values(goal)
    else:
        yield from islice(splitting.widenings(goal), 1)
    for tactic in _FORCED:
        plan = next(tactic(goal), None)
        if plan is not None:
            yield plan
            return
    for tactic, cost in _OPTIONAL.items():
        yield Later(cost, partial(tactic, goal))

"""The plans for one goal, from the cheapest up."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count, islice

from kdecore.testing.proof.finder import calculus, lines, rewriting, splitting, variables
from kdecore.testing.proof.finder.plans import Later, Plan
from kdecore.testing.proof.finder.sampling import seems_true
from kdecore.testing.proof.functions import magnitude
from kdecore.testing.proof.goals import Goal, Invalid

Tactic = Callable[[Goal], Iterator[Plan | Later]]

_FORCED: list[Tactic] = [
    splitting.absolute_values,
    splitting.holes,
    splitting.openings,
]
"""The first of these that applies is the only one tried."""
_CHOSEN: dict[Tactic, float] = {
    lines.interval: 0,
    rewriting.products: 0.2,
    variables.scalings: 0.5,
    rewriting.tangents: 0.6,
    calculus.plain_bends: 0.7,
    calculus.derivatives: 0.8,
    rewriting.exponentials: 1,
    rewriting.comparisons: 1.2,
    rewriting.spare_terms: 2,
    splitting.boundaries: 2,
    splitting.orderings: 3,
    variables.namings: 3,
    lines.boxes: 5,
}
"""Each with the least cost of its plans."""


class Agenda:
    """A tactic runs only when the search has tried all that is cheaper, and can afford it."""

    def __init__(self, goal: Goal) -> None:
        self._made: list[Plan] = []
        self._waiting: list[tuple[float, int, Plan | Later]] = []
        self._order = count()
        self._add(_first_plans(goal))

    def _add(self, entries: Iterable[Plan | Later]) -> None:
        with suppress(Invalid):
            for entry in entries:
                heapq.heappush(self._waiting, (entry.cost, next(self._order), entry))

    def within(self, budget: float) -> Iterator[Plan]:
        yield from [plan for plan in self._made if plan.cost <= budget]
        while self._waiting and self._waiting[0][0] <= budget:
            entry = heapq.heappop(self._waiting)[-1]
            if isinstance(entry, Later):
                self._add(entry.make())
            elif all(entry[1:] != plan[1:] for plan in self._made):
                self._made.append(entry)
                yield entry


def _first_plans(goal: Goal) -> Iterator[Plan | Later]:
    if on_a_surface := list(islice(splitting.substitutions(goal), 2)):
        yield from on_a_surface
        return
    yield from splitting.whole_numbers(goal)
    if not seems_true(goal):
        return
    if goal.expr.has(magnitude):
        yield from rewriting.spare_absolute_values(goal)
    else:
        yield from islice(splitting.widenings(goal), 1)
    for tactic in _FORCED:
        if plans := list(islice(tactic(goal), 1)):
            yield from plans
            return
    yield from (Later(cost, partial(tactic, goal)) for tactic, cost in _CHOSEN.items())

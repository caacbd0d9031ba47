"""Evidence against a claim: a confirmed counterexample, or floats that belie its formulas."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import sympy

from kdecore.testing.proof.cases import Case, Traced
from kdecore.testing.proof.engines.enclosures import on_balls
from kdecore.testing.proof.finder.forms import derivative
from kdecore.testing.proof.finder.lines import sign_changes
from kdecore.testing.proof.finder.regions import variables_in, variables_of
from kdecore.testing.proof.finder.sampling import Point, is_inside, points_of
from kdecore.testing.proof.goals import Region
from kdecore.testing.ratios import Sides
from kdecore.testing.search.objective import Candidate, Objective
from kdecore.testing.search.quiet import quietly
from kdecore.testing.search.worst import NowhereDefined, worst_case
from kdecore.testing.spaces import Integers

_EVALUATIONS_A_SECOND = 200
_MOST_CHECKED = 20
_LARGEST_EXPONENT = 2000
_ORDINARY_POINTS = 40
_GROSS = 1e-3


class Refuter:
    def __init__(
        self,
        claim: Callable[..., Any],
        arguments: Mapping[str, Any],
        where: Callable[..., Any] | None,
        traced: Traced,
    ) -> None:
        self._arguments = {name: _within_reach(name, it, traced) for name, it in arguments.items()}
        self._objective = Objective(claim, self._arguments, where)
        self._traced = traced
        self.has_a_doubt = False
        """Whether floating point showed a violation that balls did not confirm."""

    def by_search(self, seconds: float) -> Candidate | None:
        """With its usual effort if the claim is small and there is time, and otherwise less."""
        is_quick = self._objective.size <= 4 and seconds >= 10
        evaluations = None if is_quick else 300 + round(_EVALUATIONS_A_SECOND * min(seconds, 100))
        claim, where = self._objective.claim, self._objective.where
        with suppress(NowhereDefined):  # No search lands on an equation.
            worst = worst_case(
                claim, where=where, evaluations=evaluations, rng=0, **self._arguments
            )
            self.has_a_doubt = worst.status == "unconfirmed"
            if worst.refuted:
                return Candidate(worst.witness, Sides(worst.lhs, worst.rhs, worst.ratio))
        return None

    def by_samples(self, case: Case, regions: list[Region]) -> Candidate | None:
        """Among the points of these regions, which the search for a proof has come upon."""
        for point in islice(self._suspects(case, regions), _MOST_CHECKED):
            entry = np.frompyfunc(lambda expr, at=point: float(on_balls(expr)(at)), 1, 1)
            entries = self._traced.points.items()
            values = {name: np.asarray(entry(exprs), dtype=float) for name, exprs in entries}
            with quietly():
                candidate = self._objective.checked(values | dict(case.fixed))
            if candidate and candidate.sides.refuted:
                return candidate
        return None

    def _suspects(self, case: Case, regions: list[Region]) -> Iterator[Point]:
        expr = case.goal.expr
        variables = variables_of(*(e for exprs in self._traced.points.values() for e in exprs.flat))
        for region in (it for it in regions if set(variables_in(it)) <= set(variables)):
            points = points_of(region, frozenset(variables))
            for x in variables if len(variables) == 1 else ():
                points = [
                    {x: turn} for turn in sign_changes(derivative(expr, x), x, region)
                ] + points
            violations = [p for p in points if on_balls(expr)(p) < 0 and is_inside(p, case.region)]
            yield from sorted(violations, key=_wildness)[:5]

    def on_floats(self) -> dict[str, Any] | None:
        """An ordinary point at which the function itself fails by far more than rounding."""
        coordinates = np.random.default_rng(0).normal(size=(_ORDINARY_POINTS, self._objective.size))
        with quietly():
            for point in self._objective.points(coordinates):
                sides = self._objective.sides(point)
                if sides and sides.lhs - sides.rhs > _GROSS * (1 + abs(sides.lhs) + abs(sides.rhs)):
                    return point
        return None


def _wildness(point: Point) -> float:
    return sum(abs(float(abs(value).log())) for value in point.values())


def _within_reach(name: str, space: Any, traced: Traced) -> Any:
    """Python would work out 2**n in full, so an integer that is an exponent is kept small."""
    powers = (power for case in traced.cases for power in case.goal.expr.atoms(sympy.Pow))
    if not isinstance(space, Integers) or not any(p.exp.has(sympy.Symbol(name)) for p in powers):
        return space
    nearest = min(max(0, space.low), space.high)
    low, high = nearest - _LARGEST_EXPONENT, nearest + _LARGEST_EXPONENT
    return Integers(max(space.low, low), min(space.high, high))

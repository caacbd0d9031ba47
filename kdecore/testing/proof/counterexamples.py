"""Evidence against a claim: a confirmed counterexample, or a point where it fails on floats."""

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

_SMALL_CLAIM_SIZE = 4
"""A claim with at most this many scalar variables gets `worst_case`'s full search, given time."""
_SECONDS_FOR_FULL_SEARCH = 10
_LEAST_EVALUATIONS = 300
_EVALUATIONS_PER_SECOND = 200
_MOST_SECONDS_OF_SEARCH = 100
_MOST_SUSPECTS = 20
"""A suspect is a sample point at which the traced formula fails. The claim is then run there."""
_MOST_SUSPECTS_PER_REGION = 5
_LARGEST_EXPONENT = 2000
_POINTS_ON_FLOATS = 40
_GROSS_ERROR = 1e-3
"""A relative error that is too large to come from rounding at an ordinary point."""


class Refuter:
    """Looks for a point at which a traced claim fails."""

    def __init__(
        self,
        claim: Callable[..., Any],
        arguments: Mapping[str, Any],
        where: Callable[..., Any] | None,
        traced: Traced,
    ) -> None:
        self._arguments = {
            name: _with_small_exponents(name, value, traced) for name, value in arguments.items()
        }
        self._objective = Objective(claim, self._arguments, where)
        self._traced = traced
        self.saw_unconfirmed_violation = False
        """Whether floating point showed a violation that balls did not confirm."""

    def by_search(self, seconds: float) -> Candidate | None:
        """Return a confirmed counterexample from `worst_case`, or None."""
        # If the side condition is an equation, the search finds no point that meets it.
        with suppress(NowhereDefined):
            worst = worst_case(
                self._objective.claim,
                where=self._objective.where,
                evaluations=self._evaluations(seconds),
                rng=0,
                **self._arguments,
            )
            self.saw_unconfirmed_violation = worst.status == "unconfirmed"
            if worst.refuted:
                return Candidate(worst.witness, Sides(worst.lhs, worst.rhs, worst.ratio))
        return None

    def _evaluations(self, seconds: float) -> int | None:
        """The number of evaluations that fit in the time, or None for the search's default."""
        if self._objective.size <= _SMALL_CLAIM_SIZE and seconds >= _SECONDS_FOR_FULL_SEARCH:
            return None
        seconds = min(seconds, _MOST_SECONDS_OF_SEARCH)
        return _LEAST_EVALUATIONS + round(_EVALUATIONS_PER_SECOND * seconds)

    def by_samples(self, case: Case, regions: list[Region]) -> Candidate | None:
        """Return a confirmed counterexample among the sample points of the regions, or None."""
        for point in islice(self._suspects(case, regions), _MOST_SUSPECTS):
            arguments = self._arguments_at(point) | dict(case.fixed)
            with quietly():
                candidate = self._objective.checked(arguments)
            if candidate and candidate.sides.refuted:
                return candidate
        return None

    def _arguments_at(self, point: Point) -> dict[str, Any]:
        """The value of each of the claim's variables at a point, as an array of floats."""
        evaluate = np.frompyfunc(lambda expr: float(on_balls(expr)(point)), 1, 1)
        return {
            name: np.asarray(evaluate(exprs), dtype=float)
            for name, exprs in self._traced.points.items()
        }

    def _suspects(self, case: Case, regions: list[Region]) -> Iterator[Point]:
        """Yield points at which the case's formula is negative, a few from each region."""
        expr = case.goal.expr
        value = on_balls(expr)
        variables = variables_of(*self._traced.entries)
        for region in regions:
            if not set(variables_in(region)) <= set(variables):
                continue  # The search for a proof made this region, in new variables.
            points = points_of(region, frozenset(variables))
            if len(variables) == 1:
                x = variables[0]
                turning_points = sign_changes(derivative(expr, x), x, region)
                points = [{x: turn} for turn in turning_points] + points
            violations = [p for p in points if value(p) < 0 and is_inside(p, case.region)]
            violations.sort(key=_log_distance_from_one)
            yield from violations[:_MOST_SUSPECTS_PER_REGION]

    def on_floats(self) -> dict[str, Any] | None:
        """Return a random point at which the function fails by far more than rounding, or None."""
        shape = (_POINTS_ON_FLOATS, self._objective.size)
        coordinates = np.random.default_rng(0).normal(size=shape)
        with quietly():
            for point in self._objective.points(coordinates):
                sides = self._objective.sides(point)
                if not sides:
                    continue
                scale = 1 + abs(sides.lhs) + abs(sides.rhs)
                if sides.lhs - sides.rhs > _GROSS_ERROR * scale:
                    return point
        return None


def _log_distance_from_one(point: Point) -> float:
    """Σ |log |x||, which is small if no coordinate is huge or tiny."""
    logarithms = [float(abs(value).log()) for value in point.values()]
    return sum(map(abs, logarithms))


def _with_small_exponents(name: str, space: Any, traced: Traced) -> Any:
    """Narrow the range of an integer that is an exponent, since Python works out 2**n in full."""
    if not isinstance(space, Integers) or not _is_an_exponent(sympy.Symbol(name), traced):
        return space
    nearest_to_zero = min(max(0, space.low), space.high)
    low = max(space.low, nearest_to_zero - _LARGEST_EXPONENT)
    high = min(space.high, nearest_to_zero + _LARGEST_EXPONENT)
    return Integers(low, high)


def _is_an_exponent(n: sympy.Symbol, traced: Traced) -> bool:
    for case in traced.cases:
        if any(power.exp.has(n) for power in case.goal.expr.atoms(sympy.Pow)):
            return True
    return False

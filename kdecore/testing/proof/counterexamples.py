"""Refuting a claim: by the search for its worst case, or at a point that the prover came upon."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from kdecore.testing.proof.engines.enclosures import on_balls
from kdecore.testing.proof.finder.forms import derivative
from kdecore.testing.proof.finder.lines import sign_changes
from kdecore.testing.proof.finder.regions import variables_in, variables_of
from kdecore.testing.proof.finder.sampling import Point, is_inside, points_of
from kdecore.testing.proof.goals import Region
from kdecore.testing.proof.tracing import Case, Traced
from kdecore.testing.search.objective import Objective
from kdecore.testing.search.quiet import quietly

_MOST_CHECKED = 20


def among_samples(objective: Objective, traced: Traced, case: Case, regions: list[Region]) -> Any:
    """A confirmed counterexample in one of these regions, or None."""
    for point in islice(_suspects(traced, case, regions), _MOST_CHECKED):
        entry = np.frompyfunc(lambda expr, at=point: float(on_balls(expr)(at)), 1, 1)
        values = {
            name: np.asarray(entry(exprs), dtype=float) for name, exprs in traced.points.items()
        }
        with quietly():
            candidate = objective.checked(values | dict(case.fixed))
        if candidate and candidate.sides.refuted:
            return candidate
    return None


def _suspects(traced: Traced, case: Case, regions: list[Region]) -> Iterator[Point]:
    expr = case.goal.expr
    entries = [entry for exprs in traced.points.values() for entry in np.ravel(exprs)]
    variables = variables_of(*entries)
    for region in regions:
        if not set(variables_in(region)) <= set(variables):
            continue
        points = points_of(region, frozenset(variables))
        if len(variables) == 1:
            (x,) = variables
            points = [
                *({x: turn} for turn in sign_changes(derivative(expr, x), x, region)),
                *points,
            ]
        violations = [p for p in points if on_balls(expr)(p) < 0 and is_inside(p, case.region)]
        yield from sorted(
            violations, key=lambda p: sum(abs(float(abs(v).log())) for v in p.values())
        )[:5]

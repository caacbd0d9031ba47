"""Exactly what was traced: the variables, the inequality, its constants and what is left out."""

from contextlib import suppress
from typing import Any

import sympy

from kdecore.testing.proof.cases import Case, Traced
from kdecore.testing.proof.checker.identities import holds
from kdecore.testing.proof.finder.regions import plain_condition, variables_of
from kdecore.testing.proof.functions import xlogy
from kdecore.testing.proof.goals import Condition, Invalid, Region
from kdecore.testing.proof.writing.notation import Notation
from kdecore.testing.proof.writing.regions import listed, sides_of, written

_MOST_CASES_SHOWN = 12
_FAILS = {">": "<=", ">=": "<", "!=": "=="}


def statement(traced: Traced, notation: Notation) -> str:
    shared = [c for c in traced.cases[0].branches if all(c in it.branches for it in traced.cases)]
    cases = [
        case._replace(branches=tuple(c for c in case.branches if c not in shared))
        for case in traced.cases
    ]
    opening = _quantifier(traced, tuple(shared), notation)
    shown = cases
    if len(cases) > _MOST_CASES_SHOWN:
        opening += f", {len(cases):,} inequalities hold. The first three and the last are"
        shown = [*cases[:3], cases[-1]]
    lines = "".join(_heading(case, notation) + _sides(case, notation) for case in shown)
    lines = lines.replace("\n\n", "\n")
    gap = "\n" if _heading(shown[0], notation) else ""
    return f"{opening}:{gap}{lines}{' '.join(_remarks(traced, cases, notation))}".strip()


def _sides(case: Case, notation: Notation) -> str:
    if _is_void(case):
        return " a side is undefined.\n"
    return notation.display(case.lhs.shown, "<=", case.rhs.shown)


def _is_void(case: Case) -> bool:
    return bool(case.needs and _holds(Condition(sympy.S.Zero, ">"), case.region))


def description(case: Case, notation: Notation) -> str:
    """What sets a case apart from the others, if anything."""
    parts = [notation.inline(sympy.Symbol(name), "==", str(n)) for name, n in case.fixed]
    parts += [written(case.branches, notation)] if case.branches else []
    return " and ".join(parts)


def _heading(case: Case, notation: Notation) -> str:
    label = description(case, notation)
    return f"If {label}:" if label else "In one entry," if _is_void(case) else ""


def _quantifier(traced: Traced, branches: Region, notation: Notation) -> str:
    entries = [entry for exprs in traced.points.values() for entry in exprs.flat]
    whole = [c.expr for c in traced.spaces if c.relation == "whole"]
    real = [x for x in variables_of(*entries, *traced.definitions) if x not in whole]
    kinds = [("real", real), ("whole", whole)]
    names = [f"{kind} {', '.join(map(notation.inline, xs))}" for kind, xs in kinds if xs]
    region = tuple(c for c in (*traced.spaces, *branches) if c.relation != "whole")
    known = [written(region, notation)] if region else []
    known += [notation.inline(x, "==", value) for x, value in traced.definitions.items()]
    return f"For all {listed(names)}" + (f" with {', and '.join(known)}" if known else "")


def _remarks(traced: Traced, cases: list[Case], notation: Notation) -> list[str]:
    remarks = []
    if any(case.goal.expr.has(xlogy) for case in traced.cases):
        remarks.append("Zero times a logarithm is taken to be zero.")
    for rounded, exact in traced.readings.items():
        if exact in (sympy.pi, sympy.E):
            continue
        reading = "that decimal, exactly" if exact.is_Rational else notation.inline(exact)
        remarks.append(f"The float {rounded!r} is read as {reading}.")
    gaps = [gap for case in cases for gap in _left_out(traced, case, notation)]
    if gaps := list(dict.fromkeys(gaps)):
        more = " or the like" if len(gaps) > _MOST_CASES_SHOWN else ""
        places = " or ".join(gaps[:_MOST_CASES_SHOWN]) + more
        remarks.append(
            f"Any points where {places} are left out, as a value is undefined or infinite there."
        )
    return remarks


def _left_out(traced: Traced, case: Case, notation: Notation) -> list[str]:
    label = description(case, notation)
    if _is_void(case):
        return []
    gaps = []
    known = traced.spaces
    for need in case.needs:
        gap = _failing(_equivalent(need, known), known, notation)
        gaps.append(f"({label} and {gap})" if label else gap)
        known += (need,)
    return gaps


def _failing(need: Condition, known: Region, notation: Notation) -> str:
    relation = _FAILS[need.relation]
    if relation == "<=" and _holds(need._replace(relation=">="), known):
        relation = "=="
    gap = notation.inline(*sides_of(need.expr, relation))
    if need.unless == 1:
        return gap
    return f"({gap} and {notation.inline(*sides_of(need.unless, '!='))})"


def _holds(condition: Condition, region: Region) -> Any:
    with suppress(Invalid):
        return holds(condition, region)


def _equivalent(condition: Condition, known: Region) -> Condition:
    """A plainer form, if the checker agrees that it says the same."""
    with suppress(Invalid):
        simple = plain_condition(condition, known)
        if holds(simple, (*known, condition)) and holds(condition, (*known, simple)):
            return simple
    return condition

"""Exactly what was traced: the variables, the inequality, its constants and what is left out."""

from contextlib import suppress

import sympy

from kdecore.testing.proof.cases import Case, Traced
from kdecore.testing.proof.checker.identities import holds
from kdecore.testing.proof.finder.regions import plain_condition, variables_of
from kdecore.testing.proof.functions import xlogy
from kdecore.testing.proof.goals import FALSE, Condition, Invalid, Region
from kdecore.testing.proof.writing.notation import Notation
from kdecore.testing.proof.writing.regions import listed, sides_of, written

_MOST_CASES_SHOWN = 12
_NEGATED = {">": "<=", ">=": "<", "!=": "=="}


def statement(traced: Traced, notation: Notation) -> str:
    """Write the claim as it was traced."""
    common = _common_branches(traced.cases)
    cases = [_without_branches(case, common) for case in traced.cases]
    opening = _quantifier(traced, common, notation)
    shown = cases
    if len(cases) > _MOST_CASES_SHOWN:
        opening += f", {len(cases):,} inequalities hold. The first three and the last are"
        shown = [*cases[:3], cases[-1]]
    lines = "".join(_heading(case, notation) + _sides(case, notation) for case in shown)
    lines = lines.replace("\n\n", "\n")
    if _heading(shown[0], notation):  # A heading, unlike a formula, does not start its own line.
        lines = "\n" + lines
    remarks = " ".join(_remarks(traced, cases, notation))
    return f"{opening}:{lines}{remarks}".strip()


def _common_branches(cases: list[Case]) -> Region:
    """The outcomes of comparisons that all the cases share, such as a side condition."""
    common = cases[0].branches
    for case in cases:
        common = tuple(condition for condition in common if condition in case.branches)
    return common


def _without_branches(case: Case, removed: Region) -> Case:
    kept = tuple(condition for condition in case.branches if condition not in removed)
    return case._replace(branches=kept)


def _sides(case: Case, notation: Notation) -> str:
    if _is_nowhere_defined(case):
        return " a side is undefined.\n"
    return notation.display(case.lhs.shown, "<=", case.rhs.shown)


def _is_nowhere_defined(case: Case) -> bool:
    return bool(case.needs) and _holds(FALSE, case.region)


def fixed_integers(case: Case, notation: Notation) -> list[str]:
    """Write an equation, such as n = 3, for each integer that was enumerated."""
    return [notation.inline(sympy.Symbol(name), "==", str(value)) for name, value in case.fixed]


def _label(case: Case, notation: Notation) -> str:
    """The conditions that set a case apart from the others. The text is empty if there are none."""
    parts = fixed_integers(case, notation)
    if case.branches:
        parts.append(written(case.branches, notation))
    return " and ".join(parts)


def _heading(case: Case, notation: Notation) -> str:
    if label := _label(case, notation):
        return f"If {label}:"
    return "In one entry," if _is_nowhere_defined(case) else ""


def _quantifier(traced: Traced, branches: Region, notation: Notation) -> str:
    """The opening words, such as "For all real x and whole n with x > 0"."""
    whole = [condition.expr for condition in traced.spaces if condition.relation == "whole"]
    real = [x for x in variables_of(*traced.entries, *traced.definitions) if x not in whole]
    groups = []
    for kind, variables in (("real", real), ("whole", whole)):
        if variables:
            names = ", ".join(map(notation.inline, variables))
            groups.append(f"{kind} {names}")
    region = tuple(c for c in (*traced.spaces, *branches) if c.relation != "whole")
    assumptions = [written(region, notation)] if region else []
    assumptions += [notation.inline(x, "==", value) for x, value in traced.definitions.items()]
    text = f"For all {listed(groups)}"
    if assumptions:
        text += " with " + ", and ".join(assumptions)
    return text


def _remarks(traced: Traced, cases: list[Case], notation: Notation) -> list[str]:
    remarks = []
    if any(case.goal.expr.has(xlogy) for case in traced.cases):
        remarks.append("Zero times a logarithm is taken to be zero.")
    for rounded, exact in traced.readings.items():
        if exact in (sympy.pi, sympy.E):
            continue
        reading = "that decimal, exactly" if exact.is_Rational else notation.inline(exact)
        remarks.append(f"The float {rounded!r} is read as {reading}.")
    exclusions = [text for case in cases for text in _exclusions(traced, case, notation)]
    exclusions = list(dict.fromkeys(exclusions))
    if exclusions:
        places = " or ".join(exclusions[:_MOST_CASES_SHOWN])
        if len(exclusions) > _MOST_CASES_SHOWN:
            places += " or the like"
        remarks.append(
            f"Any points where {places} are left out, as a value is undefined or infinite there."
        )
    return remarks


def _exclusions(traced: Traced, case: Case, notation: Notation) -> list[str]:
    """Describe each set of points that the case leaves out, because a side is undefined there."""
    if _is_nowhere_defined(case):
        return []
    label = _label(case, notation)
    texts = []
    known = traced.spaces
    for need in case.needs:
        text = _negation(_simplified(need, known), known, notation)
        texts.append(f"({label} and {text})" if label else text)
        known += (need,)
    return texts


def _negation(need: Condition, known: Region, notation: Notation) -> str:
    """Write the condition for `need` to fail, given what is known."""
    relation = _NEGATED[need.relation]
    if relation == "<=" and _holds(need._replace(relation=">="), known):
        relation = "=="  # It cannot be negative, so it fails only at 0.
    text = notation.inline(*sides_of(need.expr, relation))
    if not need.has_waiver:
        return text
    not_waived = notation.inline(*sides_of(need.unless, "!="))
    return f"({text} and {not_waived})"


def _holds(condition: Condition, region: Region) -> bool:
    with suppress(Invalid):
        return holds(condition, region)
    return False


def _simplified(condition: Condition, known: Region) -> Condition:
    """A simpler form of the condition, if the checker agrees that the two are equivalent."""
    with suppress(Invalid):
        simple = plain_condition(condition, known)
        if holds(simple, (*known, condition)) and holds(condition, (*known, simple)):
            return simple
    return condition

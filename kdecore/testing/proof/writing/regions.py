"""A region as a reader would write it: 0 < p < 1, not p > 0 and 1 − p > 0."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy
from sympy import Expr

from kdecore.testing.proof.finder.regions import as_line, variables_of
from kdecore.testing.proof.goals import Condition, Region
from kdecore.testing.proof.writing.notation import Notation

_REVERSED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "==": "==", "!=": "!="}


class Comparison(NamedTuple):
    """A condition with two sides, such as p < 1."""

    left: Expr
    relation: str
    right: Expr

    @property
    def is_lower_bound(self) -> bool:
        """Whether the right side is a lower bound on the left."""
        return self.relation in (">", ">=")


def listed(items: Sequence[str]) -> str:
    """Join the items as "a, b and c"."""
    if len(items) < 2:
        return "".join(items)
    return ", ".join(items[:-1]) + " and " + items[-1]


def sides_of(expr: Expr, relation: str) -> Comparison:
    """Rearrange a comparison of `expr` with 0, to isolate a variable or avoid minus signs."""
    variables = variables_of(expr)
    solvable = []
    for x in variables:
        line = as_line(expr, x)
        if line and line.slope.is_Rational:
            solvable.append((x, line))
    if len(solvable) == 1:
        x, line = solvable[0]
        relation_for_x = relation if line.slope > 0 else _REVERSED[relation]
        return Comparison(x, relation_for_x, line.zero)
    terms = sympy.Add.make_args(expr)
    subtracted = -sympy.Add(*(term for term in terms if term.could_extract_minus_sign()))
    added = expr + subtracted
    if not added.free_symbols:
        return Comparison(subtracted, _REVERSED[relation], added)
    return Comparison(added, relation, subtracted)


def _condition(condition: Condition, notation: Notation) -> str:
    if condition.relation == "whole":
        return f"{notation.inline(condition.expr)} whole"
    text = notation.inline(*sides_of(condition.expr, condition.relation))
    if not condition.has_waiver:
        return text
    waiver = notation.inline(*sides_of(condition.unless, "=="))
    return f"({text} or {waiver})"


def written(region: Region, notation: Notation) -> str:
    """Write the region's conditions, and join a lower and an upper bound as in 0 < p < 1."""
    inequalities = [sides_of(c.expr, c.relation) for c in region if c.is_inequality]
    texts = [_bounds(group, notation) for group in _paired_bounds(inequalities)]
    texts += [_condition(c, notation) for c in region if not c.is_inequality]
    return listed(texts)


def _paired_bounds(inequalities: list[Comparison]) -> list[list[Comparison]]:
    """Group the inequalities: each is alone, or with an opposite bound on the same left side."""
    groups: list[list[Comparison]] = []
    for inequality in inequalities:
        partners = [group for group in groups if _completes(inequality, group)]
        if partners:
            partners[0].append(inequality)
        else:
            groups.append([inequality])
    return groups


def _completes(inequality: Comparison, group: list[Comparison]) -> bool:
    """Whether the group is a single bound, opposite to this one and on the same left side."""
    if len(group) > 1:
        return False
    other = group[0]
    return other.left == inequality.left and other.is_lower_bound != inequality.is_lower_bound


def _bounds(group: list[Comparison], notation: Notation) -> str:
    if len(group) == 1:
        return notation.inline(*group[0])
    lower, upper = group if group[0].is_lower_bound else reversed(group)
    low_end = lower.right
    return notation.inline(low_end, _REVERSED[lower.relation], *upper)

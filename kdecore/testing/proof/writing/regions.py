"""A region as a reader would write it: 0 < p < 1, not p > 0 and 1 − p > 0."""

from collections.abc import Sequence
from typing import Any

import sympy
from sympy import Expr

from kdecore.testing.proof.finder.regions import as_line, variables_of
from kdecore.testing.proof.goals import Condition, Region
from kdecore.testing.proof.writing.notation import Notation

_REVERSED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "==": "==", "!=": "!="}


def listed(items: Sequence[str]) -> str:
    """As "a, b and c"."""
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def sides_of(expr: Expr, relation: str) -> tuple[Expr, str, Expr]:
    """A variable alone on the left if it can be, and otherwise each term where it is positive."""
    variables = variables_of(expr)
    lines = [(x, line) for x in variables if (line := as_line(expr, x)) and line[0].is_Rational]
    if lines and (len(variables) == 1 or len(lines) == 1):
        x, (slope, zero) = lines[0]
        return x, relation if slope > 0 else _REVERSED[relation], zero
    terms = sympy.Add.make_args(expr)
    negative = -sympy.Add(*(term for term in terms if term.could_extract_minus_sign()))
    if not (expr + negative).free_symbols:
        return negative, _REVERSED[relation], expr + negative
    return expr + negative, relation, negative


def _condition(condition: Condition, notation: Notation) -> str:
    if condition.relation == "whole":
        return f"{notation.inline(condition.expr)} whole"
    text = notation.inline(*sides_of(condition.expr, condition.relation))
    if condition.unless == 1:
        return text
    return f"({text} or {notation.inline(*sides_of(condition.unless, '=='))})"


def written(region: Region, notation: Notation) -> str:
    """A lower and an upper bound on one thing are joined."""
    plain = [c for c in region if c.relation in (">", ">=") and c.unless == 1]
    chains: list[list[Any]] = []
    for left, relation, right in (sides_of(c.expr, c.relation) for c in plain):
        is_lower = relation in (">", ">=")
        partners = (c for c in chains if len(c) == 3 and c[0] == left and (">" in c[1]) != is_lower)
        if (chain := next(partners, None)) is None:
            chains.append([left, relation, right])
        elif is_lower:
            chain[:0] = right, _REVERSED[relation]
        else:
            chain[:] = chain[2], _REVERSED[chain[1]], left, relation, right
    others = [_condition(c, notation) for c in region if c not in plain]
    return listed([notation.inline(*chain) for chain in chains] + others)

"""What a proof is made of. Variables are plain symbols, about which SymPy assumes nothing."""

from contextvars import ContextVar
from typing import Any, NamedTuple

import sympy
from sympy import Expr, S, Symbol

HIGHEST_POWER = 200
HUGE = 1000
"""SymPy would work out 2^n in full, so no larger n is put there."""
MOST_BITS = 12_000
MOST_TERMS = 3000
MOST_PIECES = 20_000
PATIENCE = ContextVar("patience", default=lambda: 20.0)
"""It gives the seconds that Z3 may take over a question, or raises an error if time is up."""


class Invalid(Exception):
    """A step does not follow, or could not be seen to."""


class Condition(NamedTuple):
    """Both expressions are defined. `expr` is >, >=, == or != 0, or "whole", or `unless` is 0."""

    expr: Expr
    relation: str
    unless: Expr = S.One

    @property
    def is_polynomial(self) -> bool:
        return bool(self.unless == 1 and self.expr.is_polynomial())

    @property
    def is_linear(self) -> bool:
        slopes = (self.expr.diff(x) for x in self.expr.free_symbols)
        return self.is_polynomial and all(not slope.free_symbols for slope in slopes)

    def at(self, values: dict[Any, Any]) -> "Condition":
        return Condition(self.expr.xreplace(values), self.relation, self.unless.xreplace(values))


Region = tuple[Condition, ...]


class Goal(NamedTuple):
    """The statement that `expr` is defined and not negative, at every point of `region`."""

    expr: Expr
    region: Region


class Span(NamedTuple):
    """The points where low < x < high, and the other variables lie in `rest`."""

    x: Symbol
    low: Expr
    high: Expr
    rest: Region

    @property
    def region(self) -> Region:
        gaps = [self.x - self.low] if self.low != -sympy.oo else []
        gaps += [self.high - self.x] if self.high != sympy.oo else []
        return (*self.rest, *(Condition(gap, ">") for gap in gaps))


class Step(NamedTuple):
    """A rule leaves some goals. Each has a premise that proves it, or None if it is vacuous."""

    goal: Goal
    rule: str
    arguments: tuple[Any, ...] = ()
    premises: tuple["Step | None", ...] = ()


def require(fact: Any, complaint: str) -> None:
    """Every long computation passes here, so this is also where it learns that time is up."""
    PATIENCE.get()()
    if not fact:
        raise Invalid(complaint)

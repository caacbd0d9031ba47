"""Conditions, goals and steps. Variables are plain symbols, about which SymPy assumes nothing."""

from contextvars import ContextVar
from typing import Any, NamedTuple

from sympy import Expr, S, Symbol, oo

HIGHEST_POWER = 200
"""The highest power to which a polynomial is raised."""
HUGE = 1000
"""The largest number that is substituted into an exponent, since SymPy works out 2^n in full."""
MOST_BITS = 12_000
"""The longest numerator or denominator of a fraction."""
MOST_TERMS = 3000
"""The most terms in a ratio of polynomials."""
MOST_PIECES = 20_000
"""The most pieces of a box that a bisection examines."""
PATIENCE = ContextVar("patience", default=lambda: 20.0)
"""A function that returns Z3's seconds for one question, or raises an error if time is up."""

BY_LOGARITHMS = S.Zero
BY_EXPONENTIALS = S.NegativeOne
"""In the rule "compare", these two stand in place of a power to which both sides are raised."""


class Invalid(Exception):
    """A step is wrong, or could not be verified."""


class Condition(NamedTuple):
    """A statement such as expr > 0. It also says that `expr` and `unless` are defined."""

    expr: Expr
    relation: str
    """One of ">", ">=", "==" and "!=", which compare `expr` with 0, or "whole" for an integer."""
    unless: Expr = S.One
    """The relation is waived where this is 0. For example, x log y needs y > 0 unless x is 0."""

    @property
    def has_waiver(self) -> bool:
        return bool(self.unless != 1)

    @property
    def is_inequality(self) -> bool:
        """Whether the condition is expr > 0 or expr ≥ 0, with no waiver."""
        return self.relation in (">", ">=") and not self.has_waiver

    @property
    def is_polynomial(self) -> bool:
        return not self.has_waiver and bool(self.expr.is_polynomial())

    @property
    def is_linear(self) -> bool:
        slopes = (self.expr.diff(x) for x in self.expr.free_symbols)
        return self.is_polynomial and all(not slope.free_symbols for slope in slopes)

    def has(self, x: Symbol) -> bool:
        """Whether the variable occurs in the condition."""
        return bool(self.expr.has(x) or self.unless.has(x))

    def at(self, values: dict[Any, Any]) -> "Condition":
        """The condition with these values substituted for its variables."""
        return Condition(self.expr.xreplace(values), self.relation, self.unless.xreplace(values))


Region = tuple[Condition, ...]
"""The set of points that meet all the conditions."""

FALSE = Condition(S.Zero, ">")
"""The condition 0 > 0, which holds only on an empty region."""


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
    def bounds(self) -> Region:
        """The conditions low < x and x < high, for the ends that are finite."""
        gaps = []
        if self.low != -oo:
            gaps.append(self.x - self.low)
        if self.high != oo:
            gaps.append(self.high - self.x)
        return tuple(Condition(gap, ">") for gap in gaps)

    @property
    def region(self) -> Region:
        return (*self.rest, *self.bounds)


class Step(NamedTuple):
    """One use of a rule, which reduces the goal to subgoals."""

    goal: Goal
    rule: str
    arguments: tuple[Any, ...] = ()
    premises: tuple["Step | None", ...] = ()
    """The proof of each subgoal, or None where its region is empty."""


def seconds_for_z3() -> float:
    """Return Z3's time limit for one question, or raise an error if the proof's time is up."""
    return PATIENCE.get()()


def check_time() -> None:
    """Raise an error if the proof's time is up."""
    seconds_for_z3()


def require(fact: Any, complaint: str) -> None:
    """Raise `Invalid` unless the fact is true."""
    check_time()  # Every long computation calls this function often.
    if not fact:
        raise Invalid(complaint)

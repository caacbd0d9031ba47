"""The result of tracing: a claim as formulas."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sympy import Expr, Symbol

from kdecore.testing.proof.formulas import Formula
from kdecore.testing.proof.goals import Goal, Region


class Case(NamedTuple):
    """One inequality, on the points that take one path through the claim's branches."""

    lhs: Formula
    rhs: Formula
    fixed: tuple[tuple[str, int], ...]
    """The name and value of each integer variable, if the integers were enumerated."""
    branches: Region
    """The outcomes of the comparisons on this path."""
    needs: Region
    """The further conditions under which both sides are defined."""
    region: Region
    """All the conditions: those of the spaces, the needs and the branches."""

    @property
    def goal(self) -> Goal:
        return Goal(self.rhs.expr - self.lhs.expr, self.region)


@dataclass
class Traced:
    """A claim as formulas."""

    cases: list[Case] = field(default_factory=list)
    points: dict[str, Any] = field(default_factory=dict)
    """For each of the claim's variables, by name, an array with an expression for each entry."""
    spaces: Region = ()
    """The conditions that the variables' spaces impose."""
    definitions: dict[Symbol, Expr] = field(default_factory=dict)
    """The value of each variable that the others determine, such as the last of a simplex."""
    readings: dict[float, Expr] = field(default_factory=dict)
    """The exact number that each rounded float was taken to mean."""

    @property
    def entries(self) -> list[Expr]:
        """The expression for every entry of every variable."""
        return [entry for exprs in self.points.values() for entry in exprs.flat]

"""A claim as formulas: what tracing gives."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sympy import Expr, Symbol

from kdecore.testing.proof.formulas import (
    Formula,
)
from kdecore.testing.proof.goals import Goal, Region


class Case(NamedTuple):
    """One inequality, on the points that take one way through the function."""

    lhs: Formula
    rhs: Formula
    fixed: tuple[tuple[str, int], ...]
    """The value of each integer, if they had to be tried one at a time."""
    branches: Region
    """The results of its comparisons."""
    needs: Region
    """What its sides need, beyond that, to be defined."""
    region: Region

    @property
    def goal(self) -> Goal:
        return Goal(self.rhs.expr - self.lhs.expr, self.region)


@dataclass
class Traced:
    """A claim as formulas."""

    cases: list[Case] = field(default_factory=list)
    points: dict[str, Any] = field(default_factory=dict)
    """For each variable, an array of its entries' expressions."""
    spaces: Region = ()
    definitions: dict[Symbol, Expr] = field(default_factory=dict)
    readings: dict[float, Expr] = field(default_factory=dict)

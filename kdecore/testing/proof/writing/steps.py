"""A tree of steps as a numbered list. A step rests only on steps that it names."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import sympy
from sympy import Expr, Rational, Symbol, oo

from kdecore.testing.proof.functions import loggamma, magnitude, polygamma
from kdecore.testing.proof.goals import BY_EXPONENTIALS, BY_LOGARITHMS, Goal, Span, Step
from kdecore.testing.proof.writing.notation import Notation
from kdecore.testing.proof.writing.regions import listed, sides_of, written

_LONGEST_INLINE = 3
"""A premise of at most this many operations gets no step of its own, if algebra settles it."""
_MOST_STEPS_LISTED = 12


class Writer:
    """Writes steps as sentences.

    For each rule there is a method of the same name, such as `_monotone`, which explains the step.
    It takes the step, the name `g` of the step's expression in the text, and the rule's arguments.
    """

    def __init__(self, notation: Notation, letter: str) -> None:
        self.name = partial(notation.name, letter)
        """Gives the name of a step's expression, such as g3, from the step's number."""
        self.steps: list[str] = []
        self._notation = notation
        self._math = notation.inline
        self._numbers: dict[Goal, int] = {}

    def number(self, step: Step) -> int:
        """Return the step's number. If it is new, write it and the steps that it rests on."""
        if step.goal not in self._numbers:
            self.steps.append("")  # Its place is reserved, since its premises come after it.
            number = len(self.steps)
            self._numbers[step.goal] = number
            region = written(step.goal.region, self._notation)
            name = self.name(number)
            claim = self._notation.display(name, "==", step.goal.expr, ">=", "0")
            opening = f"For {region}:" if region else "We have"
            self.steps[number - 1] = opening + claim + self._reason(step, self._math(name))
        return self._numbers[step.goal]

    def _reason(self, step: Step, g: str) -> str:
        explain = getattr(self, f"_{step.rule}")
        return str(explain(step, g, *step.arguments))

    def _value(self, premise: Step | None) -> str:
        """Write a premise's expression as a noun, such as "0", "x**2 ≥ 0" or "g3 ≥ 0"."""
        if premise is None:
            return "never needed, as there is no such point"
        expr = premise.goal.expr
        if expr.is_Rational:
            return self._math(expr)
        if premise.rule == "algebra" and sympy.count_ops(expr) <= _LONGEST_INLINE:
            return self._math(expr, ">=", "0")
        return self._math(self.name(self.number(premise)), ">=", "0")

    def _cite(self, premise: Step | None) -> str:
        """Write a premise as a predicate, such as "is step 3"."""
        if premise is None:
            return "cannot occur"
        if premise.goal.expr.is_Rational:
            return f"gives {self._math(premise.goal.expr)}"
        return f"is step {self.number(premise)}"

    def _continued(self, step: Step, g: str, opening: str) -> str:
        """Return `opening`, and then explain the step's one premise.

        A new premise that differs only in its region is explained in place. Any other is cited.
        """
        (premise,) = step.premises
        if premise is None or premise.goal.expr != step.goal.expr or premise.goal in self._numbers:
            return f"{opening} That {self._cite(premise)}."
        return f"{opening} {self._reason(premise, g)}"

    def _algebra(self, step: Step, g: str) -> str:
        functions = {type(f) for f in step.goal.expr.atoms(sympy.Function)} - {magnitude}
        has_powers = any(not power.exp.is_Rational for power in step.goal.expr.atoms(sympy.Pow))
        if not step.goal.expr.free_symbols:
            return "This is a computation."
        if functions or has_powers:
            return "This is real algebra, given the signs and the order of the functions' values."
        return "This is real algebra."

    def _balls(self, step: Step, g: str, *sides: tuple[Symbol, Rational, Rational]) -> str:
        box = listed([self._math(low, "<=", x, "<=", high) for x, low, high in sides])
        where = f", on small pieces that cover {box}," if sides else ""
        return f"Interval arithmetic{where} shows that {g} is positive."

    def _cases(self, step: Step, g: str, expr: Expr) -> str:
        cases = (self._math(*sides_of(expr, relation)) for relation in ("<=", ">"))
        return self._two_cases(step, *cases)

    def _whole(self, step: Step, g: str, n: Symbol, k: Expr) -> str:
        return self._two_cases(step, self._math(n, "<=", k), self._math(n, ">=", k + 1))

    def _two_cases(self, step: Step, first: str, second: str) -> str:
        one, other = map(self._cite, step.premises)
        return f"The case {first} {one}, and the case {second} {other}."

    def _substitute(self, step: Step, g: str, x: Symbol, value: Expr) -> str:
        return f"Here {self._math(x, '==', value)}, so {g} is {self._value(step.premises[0])}."

    def _instance(self, step: Step, g: str, general: Goal, *values: tuple[Symbol, Expr]) -> str:
        if not values:
            region = written(general.region, self._notation)
            scope = region if region else "all real values"
            return self._continued(step, g, f"This holds even for {scope}.")
        substitutions = listed([f"{self._math(value)} for {self._math(x)}" for x, value in values])
        return f"This {self._cite(step.premises[0])}, with {substitutions}."

    def _parts(self, step: Step, g: str, operation: str, *_: Expr) -> str:
        first, second = map(self._value, step.premises)
        return f"It is the {operation} of {first} and {second}."

    def _compare(self, step: Step, g: str, small: Expr, large: Expr, power: Rational) -> str:
        sides = f"This says that {self._math(small, '<=', large)}."
        if power == BY_EXPONENTIALS:
            difference = self._value(step.premises[0])
            return f"{sides} The exponentials of the sides differ by {difference}."
        if power == BY_LOGARITHMS:
            difference = self._value(step.premises[0])
            return f"{sides} Both sides are positive, and their logarithms differ by {difference}."
        right, difference = map(self._value, step.premises)
        powers = "squares" if power == 2 else f"powers of order {power}"
        return f"{sides} The right side is {right}, and the sides' {powers} differ by {difference}."

    def _interior(self, step: Step, g: str, *_: Any) -> str:
        opening = "By continuity along segments, the inside of this region is enough."
        return self._continued(step, g, opening)

    def _as_a_function(self, span: Span) -> str:
        text = f"As a function of {self._math(span.x)}"
        if span.bounds:
            text += f" on {written(span.bounds, self._notation)}"
        return text + ","

    def _limit(self, step: Step, span: Span, end: Expr, premise: Step | None) -> str:
        text = f"As {self._math(span.x, '->', end)} it tends to {self._value(premise)}"
        if end == oo and step.goal.expr.has(loggamma, polygamma):
            text += ", by Stirling's formula"
        return text + "."

    def _monotone(self, step: Step, g: str, span: Span, direction: int) -> str:
        slope, least = step.premises
        if direction > 0:
            trend = f"increases, since its derivative is {self._value(slope)}."
            limit = self._limit(step, span, span.low, least)
        else:
            trend = f"decreases, since minus its derivative is {self._value(slope)}."
            limit = self._limit(step, span, span.high, least)
        return f"{self._as_a_function(span)} {g} {trend} {limit}"

    def _concave(self, step: Step, g: str, span: Span) -> str:
        curvature, at_low, at_high = step.premises
        reason = f"is concave, since minus its second derivative is {self._value(curvature)}."
        low_limit = self._limit(step, span, span.low, at_low)
        high_limit = self._limit(step, span, span.high, at_high)
        return f"{self._as_a_function(span)} {g} {reason} {low_limit} {high_limit}"

    def _convex(self, step: Step, g: str, span: Span, least: Expr) -> str:
        curvature, value = map(self._value, step.premises)
        minimiser = self._math(span.x, "==", least)
        return (
            f"{self._as_a_function(span)} {g} is convex, "
            f"since its second derivative is {curvature}. "
            f"Its derivative vanishes at {minimiser}, where it takes its least value, {value}."
        )

    def _recurrence(self, step: Step, g: str, span: Span) -> str:
        decrease, limit = step.premises
        reason = f"When {self._math(span.x)} rises by 1, {g} falls by {self._value(decrease)}."
        return f"{reason} {self._limit(step, span, oo, limit)}"


def written_steps(proofs: Sequence[Step | None], notation: Notation) -> tuple[str, list[str]]:
    """Return a sentence that leads from the statement to the steps, and the text of each step."""
    steps = [step for step in proofs if step]
    writer = Writer(notation, _unused_letter(steps))
    numbers = [str(writer.number(step)) for step in steps]
    if len(numbers) <= _MOST_STEPS_LISTED:
        shown = listed(numbers)
    else:
        shown = ", ".join(numbers[:3]) + " and so on"
    where = f"in step {shown}" if len(proofs) == 1 else f"case by case, in steps {shown}"
    opening = f"The right side minus the left is shown not to be negative {where}."
    if len(writer.steps) > len(numbers):
        second = notation.inline(writer.name(2))
        opening += f" A name such as {second} refers to the step of that number."
    return opening, writer.steps


def _unused_letter(steps: list[Step]) -> str:
    """A letter for the names of the steps' expressions, which no variable uses."""
    variables = [x for step in steps for x in step.goal.expr.free_symbols]
    stems = {x.name.rstrip("_,0123456789") for x in variables}
    for letter in "gfhGFH":
        if letter not in stems:
            return letter
    return "gg"

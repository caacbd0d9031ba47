"""The arithmetic for one run of a claim on symbols. It builds formulas and records branches."""

import math
import operator
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flint import arb, fmpq
from sympy import Expr, Rational, S, Symbol

from kdecore.testing.balls.numbers import OPPOSITES, Arithmetic, Ball, Inexact, as_balls, ball
from kdecore.testing.proof.cases import Traced
from kdecore.testing.proof.checker.identities import holds
from kdecore.testing.proof.closed_forms import reading
from kdecore.testing.proof.formulas import DEFINITIONS, NEED_POSITIVE_ARGUMENTS, Formula, applied
from kdecore.testing.proof.goals import HUGE, MOST_BITS, Condition, Invalid, Region
from kdecore.testing.proof.matrices import ON_FORMULAS
from kdecore.testing.proof.result import Untraceable

_MOST_OPERATIONS = 20_000
_MOST_COMPARISONS = 64
_LARGEST_EXPONENT = 10_000
_LEAST_RADIUS_OF_A_FLOAT = 2.0**-48
"""A ball that was made from one of the user's floats has at least this relative radius."""
_RANDOM_GENERATORS = np.random.Generator, np.random.RandomState, random.Random
_UNDEFINED = Formula(S.Zero, S.Zero, needs=(Condition(S.Zero, "!="),))
"""The formula for NaN, which is defined nowhere."""


class Tracer(Arithmetic):
    """One run of the claim, along one path through its branches.

    The first comparisons take their outcomes from `answers`. Each later one that could go either
    way is answered True, and the other path is added to `forks`.

    Three sets of conditions describe the points on this path. `spaces` come from the variables'
    spaces, `branches` from the comparisons, and `needs` say where the formulas are defined.
    """

    def __init__(self, traced: Traced, answers: Sequence[bool], tick: Callable[[], Any]) -> None:
        self.spaces: Region = ()
        self.branches: Region = ()
        self.needs: Region = ()
        self.forks: list[list[bool]] = []
        """For each path that this run did not take, the answers that lead to it."""
        self._answers = list(answers)
        self._comparisons_made = 0
        self._printed_names: set[str] = set()
        self._traced = traced
        self._tick = tick

    @property
    def region(self) -> Region:
        return (*self.spaces, *self.needs, *self.branches)

    def unknown(self, name: str, shape: tuple[int, ...]) -> Any:
        """Return a new variable, or an array of variables whose indices count from 1."""
        names = [_name_of_entry(name, index) for index in np.ndindex(shape)]
        printed = {each.replace("_", "") for each in names}  # LaTeX shows x_1 and x1 alike.
        if clash := self._printed_names & printed:
            raise Untraceable(f"two variables would both read as {clash.pop()}; rename one")
        self._printed_names |= printed
        entries = [Ball(Formula.of(Symbol(each))) for each in names]
        return as_balls(entries).reshape(shape) if shape else entries[0]

    def assume(self, values: Any, relation: str) -> None:
        """Record a condition of a space, such as that every one of the values is positive."""
        entries = np.ravel(np.asarray(values, dtype=object))
        self.spaces += tuple(Condition(self.formula(entry).expr, relation) for entry in entries)

    def define(self, variable: Ball, value: Any) -> Ball:
        """Return a number that the statement shows as `variable`, and that equals `value`."""
        symbol = variable.value.expr
        expr = self.formula(value).expr
        self._traced.definitions[symbol] = expr
        return Ball(Formula(shown=symbol, expr=expr))

    def formula(self, number: Any) -> Formula:
        """Return the formula for a traced number or a constant."""
        value = ball(number).value
        if isinstance(value, Formula):
            return value
        if isinstance(value, fmpq):
            if value.height_bits() > MOST_BITS:
                raise Inexact("it has a number of over 3,600 digits")
            return Formula.of(Rational(int(value.p), int(value.q)))
        if value.is_nan():
            return _UNDEFINED
        if not value.is_finite():
            raise Inexact("it uses an infinite constant")
        if not _comes_from_a_float(value):
            raise Inexact(f"it has no exact form for a constant near {value.str(6, radius=False)}")
        rounded = float(value.mid())
        exact = self._traced.readings.setdefault(rounded, reading(rounded))
        return Formula.of(exact)

    def need(self, *formulas: Formula) -> None:
        """Add to `needs`, so that the region excludes points where these formulas are undefined."""
        for formula in formulas:
            for condition in formula.needs:
                if not _is_implied(condition, self.region):
                    self.needs += (condition,)

    def apply(self, name: str, balls: Sequence[Ball]) -> Formula:
        self._tick()
        if name == "float_power":
            name = "power"
        if name in ("maximum", "minimum") and any(map(_is_infinite, balls)):
            extreme = max(balls) if name == "maximum" else min(balls)
            return self.formula(extreme)
        arguments = [self.formula(each) for each in balls]
        if sum(argument.size for argument in arguments) > _MOST_OPERATIONS:
            raise Inexact(f"written out, a formula has over {_MOST_OPERATIONS:,} operations")
        if name == "sign":
            is_positive = bool(balls[0] > 0)
            is_negative = bool(balls[0] < 0)
            sign = S(is_positive - is_negative)
            return Formula(sign, sign, arguments[0].needs)
        if name not in DEFINITIONS:
            raise Inexact(f"the prover has no rules for {name}")
        if name in NEED_POSITIVE_ARGUMENTS and any(each < 0 for each in balls):
            raise Inexact(f"the prover has no rules for {name} of a negative number")
        if name == "power":
            return self._power(*balls)
        return applied(name, *arguments)

    def _power(self, base: Ball, exponent: Ball) -> Formula:
        """The formula for a power. Unless the exponent is rational, it branches on the base."""
        power = self.formula(exponent).expr
        if power.is_Rational and abs(power) > _LARGEST_EXPONENT:
            raise Inexact(f"it has an exponent over {_LARGEST_EXPONENT:,}")
        if power.is_Rational and power.q > HUGE:
            raise Inexact(
                f"the exponent {float(power)} is no fraction with a denominator up to {HUGE:,}"
            )
        if power.is_Rational or base > 0:
            return applied("power", self.formula(base), self.formula(exponent))
        if base < 0 and power.free_symbols:
            # Such a power is real where the exponent is whole, so the branch cannot be dropped.
            raise Inexact("it raises a number that may be negative to a variable power")
        if base < 0 or exponent < 0:
            return applied("power", self.formula(base), self.formula(exponent))
        # The base is 0, and the exponent is not negative.
        value = S.Zero if exponent > 0 else S.One
        return Formula(value, value, self.formula(base).needs + self.formula(exponent).needs)

    def compare(self, relation: Callable[[Any, Any], bool], x: Ball, y: Ball) -> bool:
        self._tick()
        if _is_infinite(x) or _is_infinite(y):
            return self._compare_with_infinity(relation, x, y)
        difference = self.formula(x - y)
        if not self._branch_on_defined(difference):
            return self._branch_either_way()
        if_true = _comparison_with_zero(relation, difference.expr)
        if_false = _comparison_with_zero(OPPOSITES[relation], difference.expr)
        return self._branch({True: if_true, False: if_false})

    def _compare_with_infinity(
        self, relation: Callable[[Any, Any], bool], x: Ball, y: Ball
    ) -> bool:
        for side in (x, y):
            if not _is_infinite(side) and not self._branch_on_defined(self.formula(side)):
                return self._branch_either_way()
        # Every finite number compares with an infinity as 0 does.
        left = float(x.arb) if _is_infinite(x) else 0
        right = float(y.arb) if _is_infinite(y) else 0
        return relation(left, right)

    def _branch_either_way(self) -> bool:
        """Branch on an undefined side. As a float it is NaN or infinite, so either may result."""
        return self._branch(conditions={})

    def _branch_on_defined(self, formula: Formula) -> bool:
        """Branch on whether the formula is defined, and return the outcome on this path."""
        return all(self._branch_on(need) for need in formula.needs)

    def _branch_on(self, need: Condition) -> bool:
        """Branch on whether the condition is met, and return the outcome on this path."""
        if need.has_waiver:
            is_waived = not self._branch_on(Condition(need.unless, "!="))
            if is_waived:
                return True
        met = Condition(need.expr, need.relation)
        return self._branch({True: met, False: _negation(met)})

    def _branch(self, conditions: dict[bool, Condition]) -> bool:
        """Return the outcome of the next comparison on this path, and record what it implies.

        `conditions` has the condition that each outcome implies. It is empty if they imply nothing.
        """
        if self._comparisons_made == len(self._answers):
            self._answers.append(self._new_answer(conditions))
        answer = self._answers[self._comparisons_made]
        self._comparisons_made += 1
        if conditions and not _is_implied(conditions[answer], self.region):
            self.branches += (conditions[answer],)
        return answer

    def _new_answer(self, conditions: dict[bool, Condition]) -> bool:
        """The outcome that the region forces, if there is one. Otherwise fork, and take True."""
        for answer, condition in conditions.items():
            if _is_implied(condition, self.region):
                return answer
        if len(self.branches) == _MOST_COMPARISONS:
            raise Inexact(f"it branches over {_MOST_COMPARISONS} times on its variables")
        self.forks.append([*self._answers, False])
        return True

    def before_calling(self, function: Any) -> None:
        owner = getattr(function, "__self__", None)
        name = getattr(function, "__name__", "")
        if isinstance(owner, _RANDOM_GENERATORS) or name == "rvs":
            raise Inexact("a proof cannot rest on one random draw")

    def matrix_formula(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if function not in ON_FORMULAS:
            raise Inexact("it has no formula")
        return ON_FORMULAS[function]


def _name_of_entry(name: str, index: tuple[int, ...]) -> str:
    """A name such as x_1,2 for the entry x[0, 1]."""
    subscript = ",".join(str(i + 1) for i in index)
    return f"{name}_{subscript}" if index else name


def _comes_from_a_float(value: arb) -> bool:
    """Whether the ball is as wide as a given float's, or is π, e or Euler's constant.

    Any other ball was computed from constants, and its formula is lost.
    """
    if value.rad() > _LEAST_RADIUS_OF_A_FLOAT * abs(value.mid()):
        return True
    named_constants = arb.pi(), arb.const_e(), arb.const_euler()
    return any(value.overlaps(constant) for constant in named_constants)


def _comparison_with_zero(relation: Callable[[Any, Any], bool], expr: Expr) -> Condition:
    if relation is operator.lt:
        return Condition(-1 * expr, ">")
    if relation is operator.le:
        return Condition(-1 * expr, ">=")
    symbols = {operator.gt: ">", operator.ge: ">=", operator.eq: "==", operator.ne: "!="}
    return Condition(expr, symbols[relation])


def _negation(condition: Condition) -> Condition:
    if condition.relation == "!=":
        return Condition(condition.expr, "==")
    opposite = {">": ">=", ">=": ">"}[condition.relation]
    return Condition(-1 * condition.expr, opposite)


def _is_infinite(number: Ball) -> bool:
    return isinstance(number.value, arb) and math.isinf(number.value.mid())


def _is_implied(condition: Condition, region: Region) -> bool:
    try:
        return holds(condition, region)
    except Invalid:
        return False

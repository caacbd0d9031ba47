"""The arithmetic of one run of a claim on variables, which records what its comparisons ask."""

import math
import operator
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flint import arb, fmpq
from sympy import Rational, S, Symbol

from kdecore.testing.balls.numbers import (
    OPPOSITES,
    Arithmetic,
    Ball,
    Inexact,
    as_balls,
    ball,
)
from kdecore.testing.proof.cases import Traced
from kdecore.testing.proof.checker.identities import holds
from kdecore.testing.proof.formulas import (
    DEFINITIONS,
    OF_POSITIVE_NUMBERS,
    Formula,
    applied,
    reading,
)
from kdecore.testing.proof.goals import HUGE, MOST_BITS, Condition, Invalid, Region
from kdecore.testing.proof.matrices import ON_FORMULAS
from kdecore.testing.proof.result import Untraceable

_MOST_OPERATIONS = 20_000
_MOST_COMPARISONS = 64
_LARGEST_EXPONENT = 10_000
_FINEST_FLOAT = 2.0**-48
_RANDOM = np.random.Generator, np.random.RandomState, random.Random
_NEGATIONS = {">": (-1, ">="), ">=": (-1, ">"), "!=": (1, "==")}
_AS_CONDITION = {
    operator.gt: (1, ">"),
    operator.ge: (1, ">="),
    operator.lt: (-1, ">"),
    operator.le: (-1, ">="),
    operator.eq: (1, "=="),
    operator.ne: (1, "!="),
}


class Tracer(Arithmetic):
    """One run of the function. It answers the first comparisons as `answers` says."""

    def __init__(self, traced: Traced, answers: Sequence[bool], tick: Callable[[], Any]) -> None:
        self.spaces: Region = ()
        self.branches: Region = ()
        self.needs: Region = ()
        self.forks: list[list[bool]] = []
        """The answers that lead to each way that this run did not take."""
        self._answers = list(answers)
        self._asked = 0
        self._names: set[str] = set()
        self._traced = traced
        self._tick = tick

    @property
    def region(self) -> Region:
        return (*self.spaces, *self.needs, *self.branches)

    def unknown(self, name: str, shape: tuple[int, ...]) -> Any:
        """A variable, or an array of them with indices from 1."""
        indices = [",".join(str(i + 1) for i in index) for index in np.ndindex(shape)]
        names = [f"{name}_{index}" if shape else name for index in indices]
        printed = {each.replace("_", "") for each in names}
        if clash := self._names & printed:
            raise Untraceable(f"two variables would both read as {clash.pop()}; rename one")
        self._names |= printed
        entries = [Ball(Formula.of(Symbol(each))) for each in names]
        return as_balls(entries).reshape(shape) if shape else entries[0]

    def assume(self, values: Any, relation: str) -> None:
        entries = np.ravel(np.asarray(values, dtype=object))
        self.spaces += tuple(Condition(self.formula(entry).expr, relation) for entry in entries)

    def define(self, variable: Ball, value: Any) -> Ball:
        """The statement shows the variable, and the proof uses its value."""
        symbol, expr = variable.value.expr, self.formula(value).expr
        self._traced.definitions[symbol] = expr
        return Ball(Formula(symbol, expr))

    def formula(self, number: Any) -> Formula:
        value = ball(number).value
        if isinstance(value, Formula):
            return value
        if isinstance(value, fmpq):
            if value.height_bits() > MOST_BITS:
                raise Inexact("it has a number of over 3,600 digits")
            return Formula.of(Rational(int(value.p), int(value.q)))
        if value.is_nan():
            return Formula(S.Zero, S.Zero, (Condition(S.Zero, "!="),))
        if not value.is_finite():
            raise Inexact("it uses an infinite constant")
        # A float arrives with a wide radius. Anything narrower was computed, and has no formula.
        is_named = any(value.overlaps(c) for c in (arb.pi(), arb.const_e(), arb.const_euler()))
        if not (value.rad() > _FINEST_FLOAT * abs(value.mid()) or is_named):
            raise Inexact(f"it has no exact form for a constant near {value.str(6, radius=False)}")
        rounded = float(value.mid())
        return Formula.of(self._traced.readings.setdefault(rounded, reading(rounded)))

    def need(self, *formulas: Formula) -> None:
        """Leave out the points where these are undefined."""
        for condition in (need for formula in formulas for need in formula.needs):
            if not _is_implied(condition, self.region):
                self.needs += (condition,)

    def apply(self, name: str, balls: Sequence[Ball]) -> Formula:
        self._tick()
        name = "power" if name == "float_power" else name
        if name in ("maximum", "minimum") and any(map(_is_infinite, balls)):
            return self.formula((max if name == "maximum" else min)(balls))
        arguments = [self.formula(each) for each in balls]
        if sum(argument.size for argument in arguments) > _MOST_OPERATIONS:
            raise Inexact(f"written out, a formula has over {_MOST_OPERATIONS:,} operations")
        if name == "sign":
            sign = S(int(balls[0] > 0) - int(balls[0] < 0))
            return Formula(sign, sign, arguments[0].needs)
        if name not in DEFINITIONS:
            raise Inexact(f"the prover has no rules for {name}")
        if name in OF_POSITIVE_NUMBERS and any(each < 0 for each in balls):
            raise Inexact(f"the prover has no rules for {name} of a negative number")
        if name == "power":
            return self._power(*balls)
        return applied(name, *arguments)

    def _power(self, base: Ball, exponent: Ball) -> Formula:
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
            # That is a real number where the exponent is whole, and so cannot be left out.
            raise Inexact("it raises a number that may be negative to a variable power")
        if base < 0 or exponent < 0:
            return applied("power", self.formula(base), self.formula(exponent))
        value = S.Zero if exponent > 0 else S.One
        return Formula(value, value, self.formula(base).needs + self.formula(exponent).needs)

    def compare(self, holds: Callable[[Any, Any], bool], x: Ball, y: Ball) -> bool:
        self._tick()
        if _is_infinite(x) or _is_infinite(y):
            needs = (
                need for it in (x, y) if not _is_infinite(it) for need in self.formula(it).needs
            )
            if not all(map(self._is_met, needs)):
                return self._answer(None)
            return holds(*(float(side.arb) if _is_infinite(side) else 0 for side in (x, y)))
        difference = self.formula(x - y)
        if not all(map(self._is_met, difference.needs)):
            # Floats compare a NaN or an infinity here, with either result, so both are tried.
            return self._answer(None)
        conditions = {}
        for answer, relation in ((True, holds), (False, OPPOSITES[holds])):
            sign, symbol = _AS_CONDITION[relation]
            conditions[answer] = Condition(sign * difference.expr, symbol)
        return self._answer(conditions)

    def _is_met(self, need: Condition) -> bool:
        if need.unless != 1 and not self._is_met(Condition(need.unless, "!=")):
            return True
        sign, relation = _NEGATIONS[need.relation]
        met = Condition(need.expr, need.relation)
        return self._answer({True: met, False: Condition(sign * need.expr, relation)})

    def _answer(self, conditions: dict[bool, Condition] | None) -> bool:
        """`conditions` says what each answer would mean, if anything."""
        if self._asked == len(self._answers):
            self._answers.append(self._new_answer(conditions or {}))
        answer = self._answers[self._asked]
        self._asked += 1
        if conditions and not _is_implied(conditions[answer], self.region):
            self.branches += (conditions[answer],)
        return answer

    def _new_answer(self, conditions: dict[bool, Condition]) -> bool:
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
        if isinstance(owner, _RANDOM) or name == "rvs":
            raise Inexact("a proof cannot rest on one random draw")

    def on_matrices(self, function: Callable[..., Any], args: Any, options: Any) -> Any:
        if function not in ON_FORMULAS:
            raise Inexact("it has no formula")
        return ON_FORMULAS[function](as_balls(args[0]), *args[1:], **options)


def _is_infinite(number: Ball) -> bool:
    return isinstance(number.value, arb) and math.isinf(number.value.mid())


def _is_implied(condition: Condition, region: Region) -> bool:
    try:
        return holds(condition, region)
    except Invalid:
        return False

"""The functions that can be traced, by the names of their ufuncs, and the reading of a float."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import sympy
from sympy import Expr, Rational, S, exp, pi, sqrt

from kdecore.testing.proof.checker.identities import domain
from kdecore.testing.proof.engines.enclosures import on_balls
from kdecore.testing.proof.functions import (
    atan,
    cos,
    erfc,
    log,
    loggamma,
    magnitude,
    polygamma,
    sin,
    xlogy,
)
from kdecore.testing.proof.goals import Condition, Region


@dataclass(frozen=True)
class Formula:
    """A traced number.

    `shown` is as the user wrote it, and `expr` is in the checker's few functions. `needs` holds
    what makes each operation defined, since SymPy forgets that x/x needed x ≠ 0.
    """

    shown: Expr
    expr: Expr
    needs: Region = ()
    size: int = 1
    """How many operations it takes, written out in full."""

    @classmethod
    def of(cls, expr: Expr) -> "Formula":
        return cls(expr, expr)

    def __neg__(self) -> "Formula":
        return Formula(-self.shown, -self.expr, self.needs, self.size)


def _arcsin(x: Expr) -> Expr:
    return 2 * atan(x / (1 + sqrt(1 - x**2)))


def _ndtr(x: Expr) -> Expr:
    return erfc(-x / sqrt(2)) / 2


def _betaln(a: Expr, b: Expr) -> Expr:
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def _relative_entropy(x: Expr, y: Expr) -> Expr:
    return xlogy(x, x) - xlogy(x, y)


_WRITTEN_OUT: dict[str, Callable[..., Expr]] = {
    "absolute": magnitude,
    "add": lambda x, y: x + y,
    "arctan": atan,
    "conjugate": lambda x: x,
    "cos": cos,
    "divide": lambda x, y: x / y,
    "entr": lambda x: -xlogy(x, x),
    "erfc": erfc,
    "exp": exp,
    "expit": lambda x: 1 / (1 + exp(-x)),
    "expm1": lambda x: exp(x) - 1,
    "exp2": lambda x: 2**x,
    "fabs": magnitude,
    "gammaln": loggamma,
    "hypot": lambda x, y: sqrt(x**2 + y**2),
    "log": log,
    "log10": lambda x: log(x) / log(10),
    "log1p": lambda x: log(1 + x),
    "log2": lambda x: log(x) / log(2),
    "logaddexp": lambda x, y: log(exp(x) + exp(y)),
    "logit": lambda x: log(x / (1 - x)),
    "multiply": lambda x, y: x * y,
    "polygamma": polygamma,
    "power": lambda x, y: x**y,
    "psi": lambda x: polygamma(0, x),
    "real": lambda x: x,
    "sin": sin,
    "sqrt": sqrt,
    "square": lambda x: x**2,
    "subtract": lambda x, y: x - y,
    "xlog1py": lambda x, y: xlogy(x, 1 + y),
    "xlogy": xlogy,
}
_BY_NAME: dict[str, Callable[..., Expr]] = {
    "arccos": lambda x: pi / 2 - _arcsin(x),
    "arccosh": lambda x: log(x + sqrt(x**2 - 1)),
    "arcsin": _arcsin,
    "arcsinh": lambda x: log(x + sqrt(x**2 + 1)),
    "arctanh": lambda x: (log(1 + x) - log(1 - x)) / 2,
    "beta": lambda a, b: exp(_betaln(a, b)),
    "betaln": _betaln,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "erf": lambda x: 1 - erfc(x),
    "gamma": lambda x: exp(loggamma(x)),
    "kl_div": lambda x, y: _relative_entropy(x, y) - x + y,
    "log_ndtr": lambda x: log(_ndtr(x)),
    "maximum": lambda x, y: (x + y + magnitude(x - y)) / 2,
    "minimum": lambda x, y: (x + y - magnitude(x - y)) / 2,
    "ndtr": _ndtr,
    "rel_entr": _relative_entropy,
    "sinh": lambda x: (exp(x) - exp(-x)) / 2,
    "tan": lambda x: sin(x) / cos(x),
    "tanh": lambda x: (exp(2 * x) - 1) / (exp(2 * x) + 1),
}
"""A statement shows these by name, and its proof uses their definitions."""
DEFINITIONS = _WRITTEN_OUT | _BY_NAME
OF_POSITIVE_NUMBERS = {"beta", "betaln", "gamma", "gammaln", "polygamma", "psi"}
"""SciPy defines these below 0 too, where the definitions above do not hold."""
_OF_DIVERGENCES = {"kl_div", "rel_entr"}


def applied(name: str, *arguments: Formula) -> Formula:
    definition = DEFINITIONS[name]
    slots = [sympy.Dummy() for _ in arguments]
    values = {slot: argument.expr for slot, argument in zip(slots, arguments, strict=True)}
    if name == "power" and arguments[1].expr.is_Rational:
        slots[1] = arguments[1].expr
    if name == "polygamma":
        slots[0] = arguments[0].expr
    own = domain(definition(*slots))
    if name in _OF_DIVERGENCES:
        own = (*own, Condition(slots[1], ">="))
    needs = [need for argument in arguments for need in argument.needs]
    needs += [condition.at(values) for condition in own]
    show = sympy.Function(name) if name in _BY_NAME else definition
    if name == "power" and not arguments[1].expr.is_Integer:
        show = partial(sympy.Pow, evaluate=False)  # SymPy would take (6x)^(1/3) apart.
    return Formula(
        show(*(argument.shown for argument in arguments)),
        definition(*(argument.expr for argument in arguments)),
        tuple(dict.fromkeys(needs)),
        1 + sum(argument.size for argument in arguments),
    )


_CLOSED_FORMS: list[tuple[Callable[[float], float], Callable[[Expr], Expr]]] = [
    (lambda c: c / math.pi, lambda r: r * pi),
    (lambda c: c * math.pi, lambda r: r / pi),
    (lambda c: c / math.e, lambda r: r * S.Exp1),
    (lambda c: c / float(S.EulerGamma), lambda r: r * S.EulerGamma),
    (lambda c: c / math.log(2), lambda r: r * log(2)),
    (lambda c: c * math.log(2), lambda r: r / log(2)),
    (lambda c: c**2, sqrt),
    (lambda c: c**2 / math.pi, lambda r: sqrt(r * pi)),
    (lambda c: c**2 * math.pi, lambda r: sqrt(r / pi)),
    (lambda c: c / math.pi**2, lambda r: r * pi**2),
    (lambda c: c * math.pi**2, lambda r: r / pi**2),
    (math.exp, log),
    (math.log, exp),
]
"""Each takes a constant c to a fraction r, and back."""
_SIMPLEST = 1000
"""The largest product of the numerator and the denominator of r."""


def reading(value: float) -> Expr:
    """A simple closed form that rounds to within 2 units in its last place, or else its decimal."""
    size = abs(value)
    for to_fraction, from_fraction in _CLOSED_FORMS if 1e-4 < size < 500 else ():
        r = Fraction(to_fraction(size)).limit_denominator(_SIMPLEST)
        if 0 < abs(r.numerator) * r.denominator <= _SIMPLEST:
            form = from_fraction(Rational(r.numerator, r.denominator))
            if not form.is_Rational and abs(float(on_balls(form)({})) - size) <= 2 * math.ulp(size):
                return form if value > 0 else -form
    return Rational(repr(value))

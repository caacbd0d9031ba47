"""Traced numbers, and the formula for each ufunc that can be traced."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import sympy
from sympy import Expr, exp, pi, sqrt

from kdecore.testing.proof.checker.identities import domain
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
    """A traced number."""

    shown: Expr
    """The formula as the user wrote it, for the statement."""
    expr: Expr
    """The same formula in the few functions that the checker knows."""
    needs: Region = ()
    """The conditions for each operation to be defined. SymPy forgets that x/x needed x ≠ 0."""
    size: int = 1
    """The number of operations in the formula, written out in full."""

    @classmethod
    def of(cls, expr: Expr) -> "Formula":
        return cls(expr, expr)

    def __neg__(self) -> "Formula":
        return Formula(-self.shown, -self.expr, self.needs, self.size)


def _arcsin(x: Expr) -> Expr:
    """The half-angle formula, which is defined at ±1 too."""
    return 2 * atan(x / (1 + sqrt(1 - x**2)))


def _ndtr(x: Expr) -> Expr:
    return erfc(-x / sqrt(2)) / 2


def _betaln(a: Expr, b: Expr) -> Expr:
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def _relative_entropy(x: Expr, y: Expr) -> Expr:
    return xlogy(x, x) - xlogy(x, y)


_SHOWN_AS_DEFINED: dict[str, Callable[..., Expr]] = {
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
"""A statement shows these ufuncs by their definitions."""
_SHOWN_BY_NAME: dict[str, Callable[..., Expr]] = {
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
DEFINITIONS = _SHOWN_AS_DEFINED | _SHOWN_BY_NAME
NEED_POSITIVE_ARGUMENTS = {"beta", "betaln", "gamma", "gammaln", "polygamma", "psi"}
"""SciPy defines these below 0 too, where the definitions above do not hold."""
_DIVERGENCES = {"kl_div", "rel_entr"}


def applied(name: str, *arguments: Formula) -> Formula:
    """Return the formula for the ufunc of this name, applied to the arguments."""
    needs = [need for argument in arguments for need in argument.needs]
    needs += _own_needs(name, arguments)
    show = _how_to_show(name, arguments)
    return Formula(
        shown=show(*(argument.shown for argument in arguments)),
        expr=DEFINITIONS[name](*(argument.expr for argument in arguments)),
        needs=tuple(dict.fromkeys(needs)),
        size=1 + sum(argument.size for argument in arguments),
    )


def _own_needs(name: str, arguments: tuple[Formula, ...]) -> list[Condition]:
    """The conditions for the ufunc to be defined, given that its arguments are."""
    # The domain is found on placeholders, so that SymPy cannot cancel anything first.
    placeholders = [sympy.Dummy() for _ in arguments]
    exprs = [argument.expr for argument in arguments]
    values = dict(zip(placeholders, exprs, strict=True))
    # The domain depends on the value of a rational exponent, and of the order of polygamma.
    if name == "power" and exprs[1].is_Rational:
        placeholders[1] = exprs[1]
    if name == "polygamma":
        placeholders[0] = exprs[0]
    conditions = list(domain(DEFINITIONS[name](*placeholders)))
    if name in _DIVERGENCES:  # They need y ≥ 0 even where x = 0, which xlogy does not.
        conditions.append(Condition(placeholders[1], ">="))
    return [condition.at(values) for condition in conditions]


def _how_to_show(name: str, arguments: tuple[Formula, ...]) -> Callable[..., Expr]:
    if name == "power" and not arguments[1].expr.is_Integer:
        return partial(sympy.Pow, evaluate=False)  # SymPy would take (6x)^(1/3) apart.
    return sympy.Function(name) if name in _SHOWN_BY_NAME else DEFINITIONS[name]

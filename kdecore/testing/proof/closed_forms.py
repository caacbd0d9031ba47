"""The exact number that a float most likely stands for, such as π/2 or log 3."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

from sympy import Expr, Rational, S, exp, pi, sqrt

from kdecore.testing.proof.engines.enclosures import value_of_constant
from kdecore.testing.proof.functions import log


class _Family(NamedTuple):
    """The constants c of one form, such as c = rπ, with the maps between c and its fraction r."""

    to_fraction: Callable[[float], float]
    from_fraction: Callable[[Expr], Expr]


_FAMILIES = [
    _Family(lambda c: c / math.pi, lambda r: r * pi),
    _Family(lambda c: c * math.pi, lambda r: r / pi),
    _Family(lambda c: c / math.e, lambda r: r * S.Exp1),
    _Family(lambda c: c / float(S.EulerGamma), lambda r: r * S.EulerGamma),
    _Family(lambda c: c / math.log(2), lambda r: r * log(2)),
    _Family(lambda c: c * math.log(2), lambda r: r / log(2)),
    _Family(lambda c: c**2, sqrt),
    _Family(lambda c: c**2 / math.pi, lambda r: sqrt(r * pi)),
    _Family(lambda c: c**2 * math.pi, lambda r: sqrt(r / pi)),
    _Family(lambda c: c / math.pi**2, lambda r: r * pi**2),
    _Family(lambda c: c * math.pi**2, lambda r: r / pi**2),
    _Family(math.exp, log),
    _Family(math.log, exp),
]
_LARGEST_SIMPLE_PRODUCT = 1000
"""The largest product of the numerator and the denominator of r."""
_SMALLEST_CONSTANT = 1e-4
_LARGEST_CONSTANT = 500
_TOLERANCE_IN_ULPS = 2


def reading(value: float) -> Expr:
    """Return a simple closed form that matches the float, or else its decimal as a fraction."""
    size = abs(value)
    if _SMALLEST_CONSTANT < size < _LARGEST_CONSTANT:
        for form in _irrational_forms_near(size):
            error = abs(float(value_of_constant(form)) - size)
            if error <= _TOLERANCE_IN_ULPS * math.ulp(size):
                return form if value > 0 else -form
    return Rational(repr(value))


def _irrational_forms_near(size: float) -> Iterator[Expr]:
    """Yield the nearest constant of each family, if its fraction is simple."""
    for family in _FAMILIES:
        r = Fraction(family.to_fraction(size)).limit_denominator(_LARGEST_SIMPLE_PRODUCT)
        if 0 < abs(r.numerator) * r.denominator <= _LARGEST_SIMPLE_PRODUCT:
            form = family.from_fraction(Rational(r.numerator, r.denominator))
            if not form.is_Rational:
                yield form

"""Triples, the prover's peer on algebraic lemmas, and a check of the solutions that it returns."""

import itertools
from typing import Any, NamedTuple

import sympy
from sympy import Abs, Max, Min, sqrt

from benchmarks.measure import Timing, once

# Triples writes a constraint under the name that it is given, which shows where it was used.
Given = sympy.Function("Given")


class Problem(NamedTuple):
    """The claim that gap ≥ 0 wherever every constraint is ≥ 0."""

    gap: Any
    constraints: list[Any]


def _cyclic_sum(*x: Any) -> Any:
    return sum(x[i - 2] / (x[i - 1] + x[i]) for i in range(len(x)))


def algebraic() -> dict[str, Problem]:
    """The algebraic ones of the forty lemmas."""
    a, b, c, d, p, q, x, y, z = sympy.symbols("a b c d p q x y z")
    affinity = sqrt(p * q) + sqrt((1 - p) * (1 - q))
    fourth_moment = sympy.expand(((a + b / sqrt(3)) ** 4 + (a - b / sqrt(3)) ** 4) / 2)
    mixed = x * y * (x + y) + y * z * (y + z) + z * x * (z + x)
    squared_norms = (a**2 + b**2 + c**2) * (x**2 + y**2 + z**2)
    return {
        "The sub-gamma rate": Problem(1 + x - sqrt(1 + 2 * x) - x**2 / (2 * (1 + x)), [x]),
        "Nesbitt": Problem(_cyclic_sum(x, y, z) - sympy.Rational(3, 2), [x, y, z]),
        "Schur": Problem(x**3 + y**3 + z**3 + 3 * x * y * z - mixed, [x, y, z]),
        "Motzkin": Problem(x**4 * y**2 + x**2 * y**4 + 1 - 3 * x**2 * y**2, []),
        "Le Cam, binary": Problem(1 - affinity**2 - (p - q) ** 2, [p, q, 1 - p, 1 - q]),
        "Bonami, two points": Problem(sqrt(a**2 + b**2) - sympy.root(fourth_moment, 4), []),
        "Cauchy–Schwarz": Problem(squared_norms - (a * x + b * y + c * z) ** 2, []),
        "Shapiro, four terms": Problem(_cyclic_sum(a, b, c, d) - 2, [a, b, c, d]),
    }


def solve(problem: Problem, seconds: float) -> Timing:
    """The gap as Triples rewrites it, or None. Importing Triples patches SymPy."""
    from triples import sum_of_squares

    named = {constraint: Given(constraint) for constraint in problem.constraints}
    timing = once(lambda: sum_of_squares(problem.gap, named, time_limit=seconds))
    if timing.result is None:
        return timing
    return timing._replace(result=timing.result.solution.doit())


def is_valid(problem: Problem, solution: Any) -> bool:
    """Whether the solution equals the gap exactly, and is nonnegative by its form."""
    used = {given.args[0] for given in solution.atoms(Given)}
    if not used <= set(problem.constraints):
        return False
    positive = {x: sympy.Dummy(positive=True) for x in problem.constraints if x.is_Symbol}
    signs = {given: sympy.Dummy(positive=True) for given in solution.atoms(Given)}
    if not _is_plainly_nonnegative(solution.xreplace(signs | positive)):
        return False
    difference = solution.replace(Given, lambda constraint: constraint) - problem.gap
    return all(_is_zero(branch.xreplace(positive)) for branch in _branches(difference))


def _is_plainly_nonnegative(term: Any) -> bool:
    if term.is_Atom:
        return bool(term.is_nonnegative)
    if isinstance(term, Abs):
        return True
    if term.is_Pow:
        is_even_root = term.exp.is_Rational and term.exp.q % 2 == 0
        return bool(term.exp.is_even or is_even_root) or _is_plainly_nonnegative(term.base)
    if (term.is_Add or term.is_Mul) and all(map(_is_plainly_nonnegative, term.args)):
        return True
    slack = sympy.Dummy(positive=True)
    return any(
        _is_plainly_nonnegative(term.xreplace({extreme: argument + sign * slack}))
        for kind, sign in [(Max, 1), (Min, -1)]
        for extreme in term.atoms(kind)
        for argument in extreme.args
    )


def _branches(term: Any) -> list[Any]:
    """The term with each choice of a value for its absolute values, maxima and minima."""
    values = {kink: kink.args for kink in term.atoms(Max, Min)}
    values |= {kink: (kink.args[0], -kink.args[0]) for kink in term.atoms(Abs)}
    choices = itertools.product(*values.values())
    return [term.xreplace(dict(zip(values, choice, strict=True))) for choice in choices]


def _is_zero(term: Any) -> bool:
    numerator, _ = term.as_numer_denom()
    return bool(sympy.expand(numerator) == 0)

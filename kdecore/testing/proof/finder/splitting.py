"""Plans that need no calculus: splitting a region or a product, and simplifying either."""

from collections.abc import Iterator
from itertools import combinations

import sympy
from sympy import Rational, S

from kdecore.testing.proof.checker.identities import is_defined
from kdecore.testing.proof.checker.polynomials import factors
from kdecore.testing.proof.checker.solver import follows
from kdecore.testing.proof.finder.forms import (
    INTEGRALS,
    canonical,
    is_algebraic,
    is_root,
    terms_of,
    tidy,
    zeros_of,
)
from kdecore.testing.proof.finder.plans import Plan
from kdecore.testing.proof.finder.regions import (
    is_linear,
    range_of,
    sign_of,
    variables_in,
    variables_of,
)
from kdecore.testing.proof.finder.sampling import (
    as_fraction,
    points_for,
    seeming_sign,
    seems_true,
)
from kdecore.testing.proof.goals import Condition, Goal, magnitude, xlogy

HUGE = 10**4
"""SymPy would work out 2^n or n! at an end, so none larger than this is used."""
_MOST_ENUMERATED = 4000


def substitutions(goal: Goal) -> Iterator[Plan]:
    """For a region that lies on a surface."""
    for c in goal.region:
        if c.relation == "==" or (
            c.relation == ">=" and follows(Condition(-c.expr, ">="), goal.region)
        ):
            for x in variables_of(c.expr)[::-1]:
                for value in zeros_of(c.expr, x):
                    if is_defined(value, goal.region) and not sign_of(x - value, goal.region):
                        yield Plan(0, "substitute", (x, value))


def openings(goal: Goal) -> Iterator[Plan]:
    """Pass to the inside of a polyhedron, where x log y and roots are smooth."""
    closed = [c for c in goal.region if c.relation == ">=" and c.unless == 1]
    kept = (c.is_polynomial or c.unless != 1 for c in goal.region)
    is_needed = len(variables_in(goal.region)) > 1 or goal.expr.has(xlogy)
    if closed and is_needed and all(map(is_linear, closed)) and all(kept):
        if points := points_for(S.Zero, goal.region):
            inside = points[len(points) // 2].items()
            yield Plan(0, "interior", tuple((x, as_fraction(value)) for x, value in inside))


def boundaries(goal: Goal) -> Iterator[Plan]:
    """Split off a part of the boundary, to be shown by itself."""
    if len(variables_in(goal.region)) > 1:
        closed = [c for c in goal.region if c.relation == ">=" and c.unless == 1]
        yield from (Plan(2, "cases", (c.expr,)) for c in closed[:1])


def absolute_values(goal: Goal) -> Iterator[Plan]:
    inner = [m.args[0] for m in goal.expr.atoms(magnitude) if not m.args[0].has(magnitude)]
    for expr in sorted(inner, key=lambda e: (sympy.count_ops(e), sympy.default_sort_key(e)))[:1]:
        yield Plan(0, "cases", (expr,))


def holes(goal: Goal) -> Iterator[Plan]:
    """Split at a pole, or wherever else points are left out."""
    for c in goal.region:
        if c.relation == "!=":
            parts = [f for f, _ in factors(c.expr)[1] if not seeming_sign(f, goal.region)]
            yield Plan(0, "cases", (parts[0] if parts else c.expr,))


def whole_numbers(goal: Goal) -> Iterator[Plan]:
    """Split the range of an integer, which helps where the claim is false between integers."""
    for c in goal.region:
        if c.relation != "whole" or not c.expr.is_Symbol:
            continue
        lows, highs, _ = range_of(c.expr, goal.region)
        if len(lows) == len(highs) == 1 and lows[0].is_Rational and highs[0].is_Rational:
            low, high = sympy.ceiling(lows[0]), sympy.floor(highs[0])
            # Claims tend to be false between the first few integers, and true beyond.
            middle = low + min((high - low) // 2, max(3, abs(low)))
            if middle - low < _MOST_ENUMERATED and abs(middle) < HUGE:
                yield Plan(6 * seems_true(goal), "whole", (c.expr, middle))


def widenings(goal: Goal) -> Iterator[Plan]:
    """Drop a condition that seems not to matter."""
    for condition in goal.region:
        wider = Goal(goal.expr, tuple(c for c in goal.region if c != condition))
        is_huge = any(abs(number) > HUGE for number in condition.expr.atoms(Rational))
        is_awkward = not condition.is_polynomial or condition.relation == "!="
        if condition.relation == "whole" or not (is_huge or is_awkward):
            continue
        if points_for(*wider) and seems_true(wider) and is_defined(*wider):
            yield Plan(0, "instance", (wider,))


def products(goal: Goal) -> Iterator[Plan]:
    """A factor that changes sign splits the region. The others are shown one at a time."""
    number, parts = factors(canonical(*goal))
    odd = [f for f, k in parts if k % 2 and not sign_of(f, goal.region, ">=")]
    if changing := [f for f in odd if not seeming_sign(f, goal.region)]:
        yield Plan(0.5, "cases", (min(changing, key=sympy.count_ops),))
    elif odd and len(parts) > 1 and (len(odd) > 1 or is_algebraic(goal.expr)):
        hardest = max(odd, key=sympy.count_ops)
        sign = seeming_sign(hardest, goal.region)
        rest = sympy.Mul(sign * number, *(f ** (k - (f == hardest)) for f, k in parts))
        yield Plan(0.5, "parts", ("product", tidy(rest, goal.region), sign * hardest))


def orderings(goal: Goal) -> Iterator[Plan]:
    """Where a variable has two bounds on one side, split by which of them binds."""
    for x in variables_in(goal.region):
        for ends in range_of(x, goal.region)[:2]:
            for first, second in combinations(ends, 2):
                if not seeming_sign(first - second, goal.region):
                    yield Plan(3, "cases", (first - second,))


def comparisons(goal: Goal) -> Iterator[Plan]:
    """Leave a root or an exponential alone on one side, and take powers or logarithms."""
    terms = terms_of(canonical(*goal))
    for key, coefficient in terms.items():
        if key == 1 or (key.has(*INTEGRALS) and not is_root(key)):
            continue
        alone = key * coefficient
        rest = tidy(goal.expr - alone, goal.region)
        sign = seeming_sign(coefficient, goal.region)
        if rest == 0 or not sign:
            continue
        if not seeming_sign(rest, goal.region):
            if is_algebraic(rest):
                yield Plan(2, "cases", (rest,))
            continue
        small, large = (-rest, alone) if sign > 0 else (-alone, rest)
        parts = sympy.Mul.make_args(key)
        if all(map(is_root, parts)):
            power = sympy.lcm_list([S(part.exp.q) for part in parts])
            yield Plan(1.2 if len(terms) == 2 else 2.5, "compare", (small, large, power))
        elif any(
            part.func is sympy.exp or (part.is_Pow and not part.exp.is_Rational) for part in parts
        ):
            yield Plan(1.2 if len(terms) == 2 else 2.5, "compare", (small, large, S.Zero))

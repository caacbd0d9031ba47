"""Z3's real arithmetic. Each atom, such as x or log x, becomes a variable with a few facts."""

import itertools
from collections.abc import Iterator
from functools import lru_cache, partial

from sympy import Expr, Pow, S, exp, pi

from kdecore.testing.proof.engines.enclosures import fractions_around, value_of_constant
from kdecore.testing.proof.engines.polynomials import Ring
from kdecore.testing.proof.engines.z3_process import is_unsatisfiable
from kdecore.testing.proof.functions import atan, cos, erfc, log, magnitude, sin
from kdecore.testing.proof.goals import HIGHEST_POWER, Condition, Region, seconds_for_z3

_SLOPE_SIGNS = {exp: 1, log: 1, atan: 1, erfc: -1}
_RELATIONS = {">": ">", ">=": ">=", "==": "=", "!=": "distinct"}
_MOST_UNRELATED = 3  # A condition slows Z3 if it has more functions than this that the claim lacks.
_SAME_SIGN = "(and (= (> {0} 0) (> {1} 0)) (= (< {0} 0) (< {1} 0)))"
_SAME_SIGN_AND_THIRD_POSITIVE = "(and (> {2} 0) " + _SAME_SIGN + ")"
_SAME_SIGN_IF_THIRD_NEGATIVE = "(=> (< {2} 0) " + _SAME_SIGN + ")"


def _facts(atoms: list[Expr]) -> Iterator[tuple]:
    """Yield facts on the atoms: an SMT-LIB template, then the expressions that fill it."""
    for atom in atoms:
        kind = atom.func
        u = atom.args[0] if atom.args else S.Zero
        if not atom.free_symbols and value_of_constant(atom).is_finite():
            low, high = fractions_around(value_of_constant(atom))
            yield "(and (>= {} 0) (<= {} 0))", atom - low, atom - high
        if atom.is_Pow and atom.exp.is_Rational:  # u^(p/q) is at least 0, and its qth power is u^p.
            yield "(>= {} 0)", atom
            if atom.exp.q <= HIGHEST_POWER:
                yield "(= {} 0)", Pow(atom, atom.exp.q, evaluate=False) - u**atom.exp.p
        elif atom.is_Pow:  # u^v − 1 has the sign of (u − 1)v, and u^v is positive.
            yield _SAME_SIGN_AND_THIRD_POSITIVE, atom - 1, (u - 1) * atom.exp, atom
        elif kind is magnitude:
            yield "(ite (>= {} 0) (= {} 0) (= {} 0))", u, atom - u, atom + u
        elif kind in (exp, erfc):  # 0 < erfc < 2. As exp has no upper bound, 1 fills that slot.
            yield "(and (> {} 0) (> {} 0))", atom, 2 - atom if kind is erfc else S.One
        elif kind in (sin, cos):  # A sine is in [-1, 1], and has its angle's sign if angle² < π².
            angle = u if kind is sin else u + pi / 2
            yield "(<= {} 0)", atom**2 - 1
            yield _SAME_SIGN_IF_THIRD_NEGATIVE, atom, angle, angle**2 - pi**2
            if sin(u) in atoms and cos(u) in atoms:
                yield "(= {} 0)", sin(u) ** 2 + cos(u) ** 2 - 1
    for f, slope_sign in _SLOPE_SIGNS.items():  # Each f is monotone, which orders its values.
        anchor = S.One if f is log else S.Zero  # The value of f there is known exactly.
        values = {atom.args[0]: atom for atom in atoms if atom.func is f} | {anchor: f(anchor)}
        for u, v in itertools.combinations(values, 2):
            yield _SAME_SIGN, values[u] - values[v], slope_sign * (u - v)


def _with_sign_of(ring: Ring, expr: Expr) -> str:
    """Write numerator × denominator, which has the expression's sign, in SMT-LIB."""
    parts = []
    for polynomial in ring.fraction(expr):
        terms = []
        for powers, c in polynomial.terms():  # SMT-LIB has no powers, so v0² is written v0 v0.
            variables = "".join(f" v{index}" * int(power) for index, power in enumerate(powers))
            terms.append(f"(* (/ {c.p} {c.q}) 1{variables})")  # The 1 gives * a second operand.
        parts.append(f"(+ 0 0 {' '.join(terms)})")  # The zeros give + two operands.
    return f"(* {' '.join(parts)})"


@lru_cache(maxsize=50_000)
def _functions(condition: Condition) -> set[Expr]:  # Atoms like log x, but not x or log 2.
    return {atom for atom in Ring(condition.expr).atoms if atom.free_symbols and atom.args}


@lru_cache(maxsize=50_000)
def _question(claim: Condition, region: Region) -> str:
    """SMT-LIB text that is unsatisfiable only if the claim follows from the region."""
    region = tuple(c for c in region if c.relation != "whole")  # Z3 is not told of integers.
    region = tuple(c for c in region if len(_functions(c) - _functions(claim)) <= _MOST_UNRELATED)
    exprs = [expr for each in (claim, *region) for expr in (each.expr, each.unless)]
    facts_use_pi = any(expr.has(sin, cos) for expr in exprs)
    ring = Ring(*exprs, pi) if facts_use_pi else Ring(*exprs)
    sign_of = partial(_with_sign_of, ring)

    def formula(condition: Condition) -> str:
        test = f"({_RELATIONS[condition.relation]} {sign_of(condition.expr)} 0)"
        return f"(or {test} (= {sign_of(condition.unless)} 0))"  # Waived where `unless` is 0.

    known = [template.format(*map(sign_of, slots)) for template, *slots in _facts(ring.atoms)]
    known += [*map(formula, region), f"(not {formula(claim)})"]
    names = "".join(f"(declare-const v{i} Real)" for i in range(len(ring.atoms)))
    return f"{names} (assert (and true {' '.join(known)}))"


def follows(claim: Condition, region: Region) -> bool:
    """Whether Z3 shows the claim, at the points of the region where it is defined."""
    if claim.relation == "whole":  # The claim is that its expression is an integer.
        return claim in region or claim.expr.is_Integer
    return claim in region or is_unsatisfiable(_question(claim, region), seconds_for_z3())

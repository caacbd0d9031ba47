"""Z3's real arithmetic. Each value of a function is a new variable, which obeys a few facts."""

import itertools
from collections.abc import Iterator
from functools import lru_cache

import sympy
from sympy import Expr, S, exp, pi

from kdecore.testing.proof.engines.enclosures import fractions_around, value_of_constant
from kdecore.testing.proof.engines.polynomials import Ring
from kdecore.testing.proof.engines.z3_process import is_unsatisfiable
from kdecore.testing.proof.functions import atan, cos, erfc, log, magnitude, sin
from kdecore.testing.proof.goals import HIGHEST_POWER, Condition, Region, seconds_for_z3

_MONOTONE = {exp: (1, S.Zero), log: (1, S.One), atan: (1, S.Zero), erfc: (-1, S.Zero)}
"""Each function's direction, and an argument where its value is rational."""
_RELATIONS = {">": ">", ">=": ">=", "==": "=", "!=": "distinct"}
_TOO_MANY = 4  # Of functions that a condition has and the claim lacks.
_SAME_SIGN = "(and (= (> {0} 0) (> {1} 0)) (= (< {0} 0) (< {1} 0)))"


def _facts(atoms: list[Expr]) -> Iterator[tuple]:
    """Yield facts on the atoms: an SMT-LIB template, then the expressions that fill it."""
    for atom in atoms:
        kind = atom.func
        u = atom.args[0] if atom.args else S.Zero
        if not atom.free_symbols and (value := value_of_constant(atom)).is_finite():
            low, high = fractions_around(value)
            yield "(and (>= {} 0) (<= {} 0))", atom - low, atom - high
        if atom.is_Pow and atom.exp.is_Rational:
            yield "(>= {} 0)", atom
            if atom.exp.q <= HIGHEST_POWER:
                yield "(= {} 0)", sympy.Pow(atom, atom.exp.q, evaluate=False) - u**atom.exp.p
        elif atom.is_Pow:  # u^v is positive, and u^v − 1 has the sign of (u − 1)v.
            yield "(and (> {2} 0) " + _SAME_SIGN + ")", atom - 1, (u - 1) * atom.exp, atom
        elif kind is magnitude:
            yield "(ite (>= {} 0) (= {} 0) (= {} 0))", u, atom - u, atom + u
        elif kind in (exp, erfc):
            yield "(and (> {} 0) (> {} 0))", atom, 2 - atom if kind is erfc else S.One  # erfc < 2
        elif kind in (sin, cos):
            angle = u if kind is sin else u + pi / 2
            yield "(<= {} 0)", atom**2 - 1
            # Between −π and π, a sine has the sign of its angle.
            yield "(=> (< {2} 0) " + _SAME_SIGN + ")", atom, angle, angle**2 - pi**2
            if sin(u) in atoms and cos(u) in atoms:
                yield "(= {} 0)", sin(u) ** 2 + cos(u) ** 2 - 1
    for function, (direction, known) in _MONOTONE.items():
        pairs = [(atom.args[0], atom) for atom in atoms if atom.func is function]
        for (u, fu), (v, fv) in itertools.combinations([*pairs, (known, function(known))], 2):
            yield _SAME_SIGN, fu - fv, direction * (u - v)


def _sign(ring: Ring, expr: Expr) -> str:
    """Write numerator × denominator, which has the expression's sign, in SMT-LIB."""
    parts = []
    for polynomial in ring.fraction(expr):
        terms = []
        for powers, c in polynomial.terms():
            variables = "".join(f" v{i}" * int(k) for i, k in enumerate(powers))
            terms.append(f"(* (/ {c.p} {c.q}) 1{variables})")
        parts.append(f"(+ 0 0 {' '.join(terms)})")  # SMT-LIB's + needs two operands.
    return f"(* {' '.join(parts)})"


@lru_cache(maxsize=50_000)
def _functions(condition: Condition) -> set[Expr]:
    return {atom for atom in Ring(condition.expr).atoms if atom.free_symbols and atom.args}


@lru_cache(maxsize=50_000)
def _question(claim: Condition, region: Region) -> str:
    """SMT-LIB text that is unsatisfiable only if the claim follows from the region."""
    region = tuple(c for c in region if c.relation != "whole")
    # A condition with many other functions in it would slow Z3, and seldom helps.
    region = tuple(c for c in region if len(_functions(c) - _functions(claim)) < _TOO_MANY)
    exprs = [expr for each in (claim, *region) for expr in (each.expr, each.unless)]
    constants = [pi for expr in exprs if expr.has(sin, cos)]  # The facts on sines use π.
    ring = Ring(*exprs, *constants)

    def formula(condition: Condition) -> str:
        test = f"({_RELATIONS[condition.relation]} {_sign(ring, condition.expr)} 0)"
        return f"(or {test} (= {_sign(ring, condition.unless)} 0))"

    known = [text.format(*(_sign(ring, e) for e in parts)) for text, *parts in _facts(ring.atoms)]
    known += [*map(formula, region), f"(not {formula(claim)})"]
    names = "".join(f"(declare-const v{i} Real)" for i in range(len(ring.atoms)))
    return f"{names} (assert (and true {' '.join(known)}))"


def follows(claim: Condition, region: Region) -> bool:
    """Whether Z3 shows the claim, at the points of the region where it is defined."""
    if claim in region or claim.relation == "whole":
        return claim in region or claim.expr.is_Integer
    return is_unsatisfiable(_question(claim, region), seconds_for_z3())

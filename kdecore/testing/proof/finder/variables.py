"""Plans that change the variables."""

from collections.abc import Iterator
from itertools import combinations, count

import sympy
from sympy import Expr, S, Symbol

from kdecore.testing.proof.engines.polynomials import expanded
from kdecore.testing.proof.finder.forms import canonical, is_transcendental
from kdecore.testing.proof.finder.plans import Plan, after_dividing
from kdecore.testing.proof.finder.regions import as_line, sign_of, variables_in, variables_of
from kdecore.testing.proof.finder.sampling import seems_true, seems_zero
from kdecore.testing.proof.goals import Goal

_DEGREES = 0, 1, 2, 3, 4, S.Half, -1, -2, 5, 6


def fresh_names(goal: Goal) -> Iterator[Symbol]:
    taken = {*goal.expr.free_symbols, *variables_in(goal.region)}
    names = (letter + (f"_{i}" if i else "") for i in count() for letter in "uvwsr")
    return (symbol for symbol in map(Symbol, names) if symbol not in taken)


def _moved(goal: Goal, move: dict[Symbol, Expr]) -> Goal:
    """That a variable is whole is forgotten, if it moves."""
    kept = [c for c in goal.region if c.relation != "whole" or c.expr not in move]
    return Goal(goal.expr.xreplace(move), tuple(c.at(move) for c in kept))


def scalings(goal: Goal) -> Iterator[Plan]:
    """A claim that is homogeneous in some variables may be divided through by one of them."""
    variables = variables_of(goal.expr)
    groups = [
        variables,
        *(g for k in (2, 3) if k < len(variables) for g in combinations(variables, k)),
    ]
    powers = sorted(goal.expr.atoms(sympy.Pow), key=sympy.default_sort_key)
    exponents = dict.fromkeys(power.exp for power in powers if not power.exp.is_Rational)
    for group in groups if 1 < len(variables) < 7 else ():
        doubled = _moved(goal, {x: 2 * x for x in group})
        gaps = ((d, doubled.expr - S(2) ** d * goal.expr) for d in (*_DEGREES, *exponents))
        degree = next((d for d, gap in gaps if seems_zero(gap, goal.region)), None)
        units = [x for x in group if sign_of(x, goal.region) == 1]
        if degree is None or not units:
            continue
        unit = units[-1]
        fresh = dict(zip((x for x in group if x != unit), fresh_names(goal), strict=False))
        back = {new: x / unit for x, new in fresh.items()}
        expr, region = _moved(goal, fresh | {unit: S.One})
        kept = [c for c in region if seems_true(Goal(c.expr.xreplace(back), goal.region))]
        plan = Plan(
            0.5,
            "instance",
            (Goal(expr, tuple(c for c in kept if c.expr.free_symbols)), *back.items()),
        )
        yield after_dividing(goal, unit**degree, expr.xreplace(back), plan)
        return


def namings(goal: Goal) -> Iterator[Plan]:
    """Make a variable of what a function is applied to, so that others can move while it stays."""
    parts = filter(is_transcendental, sympy.preorder_traversal(canonical(*goal)))
    inner = {argument for part in parts for argument in part.args if len(argument.free_symbols) > 1}
    inner |= {c.expr for c in goal.region if c.is_polynomial and len(c.expr.free_symbols) > 2}
    new = next(fresh_names(goal))
    usable = [expr for expr in inner if expr.is_rational_function()]
    for rank, expr in enumerate(sorted(usable, key=sympy.default_sort_key)[:4]):
        for x in variables_of(expr)[::-1]:
            line = as_line(expanded(expr - new), x)
            if line and sign_of(line[0], goal.region):
                yield Plan(3 + rank / 4, "instance", (_moved(goal, {x: line[1]}), (new, expr)))
                break


def mirrors(goal: Goal, proved: Goal) -> Iterator[Plan]:
    """The goal as an image of one that is proved, by exchanging or reflecting variables."""
    variables = variables_of(goal.expr)
    if variables != variables_of(proved.expr):
        return
    pairs = list(combinations(variables, 2))
    moves = [{x: y, y: x} for x, y in pairs]
    moves += [
        first | second for first, second in combinations(moves, 2) if not first.keys() & second
    ]
    for group in [variables, *([x] for x in variables)]:
        moves += [{x: centre - x for x in group} for centre in (0, 1)]
    moves += [{x: 1 - x, y: -y} for pair in pairs for x, y in (pair, pair[::-1])]
    for move in moves[:60]:
        image = _moved(proved, move)
        inequalities = (c for c in image.region if c.relation in (">", ">="))
        fits = all(seems_true(Goal(c.expr, goal.region)) for c in inequalities)
        if fits and seems_zero(image.expr - goal.expr, goal.region):
            yield Plan(0, "instance", (proved, *move.items()))

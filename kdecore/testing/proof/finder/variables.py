"""Plans that change the variables."""

from collections.abc import Iterator, Sequence
from itertools import combinations, count

import sympy
from sympy import Expr, S, Symbol

from kdecore.testing.proof.engines.polynomials import expanded
from kdecore.testing.proof.finder import costs
from kdecore.testing.proof.finder.forms import canonical, is_function_value
from kdecore.testing.proof.finder.plans import Plan, after_dividing
from kdecore.testing.proof.finder.regions import as_line, sign_of, variables_in, variables_of
from kdecore.testing.proof.finder.sampling import seems_nonnegative, seems_zero
from kdecore.testing.proof.goals import Goal

Substitution = dict[Symbol, Expr]

_LIKELY_DEGREES = 0, 1, 2, 3, 4, S.Half, -1, -2, 5, 6
_MOST_VARIABLES_SCALED = 6
_MOST_NAMINGS = 4
_MOST_SYMMETRIES = 60


def fresh_names(goal: Goal) -> Iterator[Symbol]:
    """Yield variables that the goal does not use: u, v, w, s, r, u_1, v_1, and so on."""
    taken = {*goal.expr.free_symbols, *variables_in(goal.region)}
    for index in count():
        for letter in "uvwsr":
            symbol = Symbol(f"{letter}_{index}" if index else letter)
            if symbol not in taken:
                yield symbol


def _substituted(goal: Goal, substitution: Substitution) -> Goal:
    """The goal after a change of variables. A variable that is replaced need no longer be whole."""
    region = []
    for condition in goal.region:
        if not (condition.relation == "whole" and condition.expr in substitution):
            region.append(condition.at(substitution))
    return Goal(goal.expr.xreplace(substitution), tuple(region))


def scalings(goal: Goal) -> Iterator[Plan]:
    """If the expression is homogeneous in some variables, scale one of them to 1."""
    variables = variables_of(goal.expr)
    if not 1 < len(variables) <= _MOST_VARIABLES_SCALED:
        return
    groups: list[Sequence[Symbol]] = [variables]
    for size in (2, 3):  # After all the variables together, try pairs and triples.
        if size < len(variables):
            groups += combinations(variables, size)
    for group in groups:
        degree = _degree_of_homogeneity(goal, group)
        if degree is None:
            continue
        positive = [x for x in group if sign_of(x, goal.region) == 1]
        if positive:
            yield _scaling(goal, group, degree, scale=positive[-1])
            return


def _degree_of_homogeneity(goal: Goal, group: Sequence[Symbol]) -> Expr | int | None:
    """The d for which doubling these variables seems to multiply the expression by 2^d, if any."""
    powers = sorted(goal.expr.atoms(sympy.Pow), key=sympy.default_sort_key)
    symbolic_degrees = dict.fromkeys(power.exp for power in powers if not power.exp.is_Rational)
    doubled = goal.expr.xreplace({x: 2 * x for x in group})
    for degree in (*_LIKELY_DEGREES, *symbolic_degrees):
        if seems_zero(doubled - S(2) ** degree * goal.expr, goal.region):
            return degree
    return None


def _scaling(goal: Goal, group: Sequence[Symbol], degree: Expr | int, scale: Symbol) -> Plan:
    """The plan that divides by scale^degree, and makes a new variable of each ratio x / scale."""
    others = [x for x in group if x != scale]
    new_names = dict(zip(others, fresh_names(goal), strict=False))
    ratios = {name: x / scale for x, name in new_names.items()}
    scaled = _substituted(goal, new_names | {scale: S.One})
    # A condition that is not homogeneous may fail for the ratios, and is then dropped.
    kept = [c for c in scaled.region if seems_nonnegative(c.expr.xreplace(ratios), goal.region)]
    region = tuple(c for c in kept if c.expr.free_symbols)
    general = Goal(scaled.expr, region)
    plan = Plan(costs.SCALING, "instance", (general, *ratios.items()))
    return after_dividing(goal, scale**degree, scaled.expr.xreplace(ratios), plan)


def namings(goal: Goal) -> Iterator[Plan]:
    """Make a variable of a function's argument, so that it stays fixed while the others vary."""
    name = next(fresh_names(goal))
    for rank, expr in enumerate(_worth_naming(goal)[:_MOST_NAMINGS]):
        # Solve name = expr for one of the old variables.
        for x in reversed(variables_of(expr)):
            line = as_line(expanded(expr - name), x)
            if line and sign_of(line.slope, goal.region):
                general = _substituted(goal, {x: line.zero})
                cost = costs.NAMING + costs.NAMING_PER_RANK * rank
                yield Plan(cost, "instance", (general, (name, expr)))
                break


def _worth_naming(goal: Goal) -> list[Expr]:
    """The rational expressions that could become a new variable.

    They are functions' arguments with two or more variables, and conditions with three or more.
    """
    found = set()
    for part in sympy.preorder_traversal(canonical(goal.expr, goal.region)):
        if is_function_value(part):
            found |= {argument for argument in part.args if len(argument.free_symbols) > 1}
    found |= {c.expr for c in goal.region if c.is_polynomial and len(c.expr.free_symbols) > 2}
    rational = [expr for expr in found if expr.is_rational_function()]
    return sorted(rational, key=sympy.default_sort_key)


def mirrors(goal: Goal, proved: Goal) -> Iterator[Plan]:
    """Derive the goal from one that is proved, by exchanging or reflecting variables."""
    variables = variables_of(goal.expr)
    if variables != variables_of(proved.expr):
        return
    for symmetry in _symmetries(variables)[:_MOST_SYMMETRIES]:
        image = _substituted(proved, symmetry)
        inequalities = [c.expr for c in image.region if c.relation in (">", ">=")]
        covers_region = all(seems_nonnegative(expr, goal.region) for expr in inequalities)
        if covers_region and seems_zero(image.expr - goal.expr, goal.region):
            yield Plan(costs.FREE, "instance", (proved, *symmetry.items()))


def _symmetries(variables: list[Symbol]) -> list[Substitution]:
    """The changes of variables that commonly leave a claim as it is, the likeliest first."""
    pairs = list(combinations(variables, 2))
    swaps = [{x: y, y: x} for x, y in pairs]
    double_swaps = [a | b for a, b in combinations(swaps, 2) if a.keys().isdisjoint(b)]
    reflections = []
    for group in [variables, *([x] for x in variables)]:
        reflections.append({x: -x for x in group})
        reflections.append({x: 1 - x for x in group})
    for x, y in pairs:
        reflections.append({x: 1 - x, y: -y})
        reflections.append({y: 1 - y, x: -x})
    return swaps + double_swaps + reflections

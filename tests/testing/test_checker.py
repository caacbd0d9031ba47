"""The checker accepts no step that does not follow."""

import random
from pathlib import Path
from unittest import mock

import mpmath
import pytest
import sympy
from sympy import Rational, S, exp, oo, pi, sqrt

from benchmarks.lemmas import LEMMAS
from kdecore.testing.confirmation import at_precision
from kdecore.testing.proof import checker
from kdecore.testing.proof.attempt import Attempt
from kdecore.testing.proof.checker.identities import standard
from kdecore.testing.proof.checker.limits import Limit
from kdecore.testing.proof.checker.rules import check
from kdecore.testing.proof.engines.enclosures import on_balls
from kdecore.testing.proof.engines.polynomials import expanded, factored
from kdecore.testing.proof.functions import (
    atan,
    erfc,
    log,
    loggamma,
    magnitude,
    polygamma,
    sin,
    xlogy,
)
from kdecore.testing.proof.goals import Condition, Goal, Invalid, Span, Step
from tests.testing import false_lemmas, more_lemmas

x, y, n = sympy.symbols("x y n")
POSITIVE = (Condition(x, ">"), Condition(y, ">"))


@pytest.fixture(autouse=True)
def precision():
    with at_precision(256):
        yield


def test_the_checker_is_short():
    files = Path(checker.__file__).parent.glob("*.py")
    assert sum(len(path.read_text(encoding="utf-8").splitlines()) for path in files) < 500


def proofs_of(lemma):
    arguments = dict(lemma.arguments)
    attempt = Attempt(lemma.claim, arguments, arguments.pop("where", None), seconds=120)
    assert attempt.run().status == "proved"
    return [(step, case.goal) for case, step in attempt.steps.items() if step]


def _changed(argument):
    """Each is an error that no proof of a claim with ties could survive by luck."""
    if isinstance(argument, Span):
        width = 1 if argument.high == oo or argument.low == -oo else argument.high - argument.low
        low = argument.low + width / S(3) if argument.low != -oo else -S(10)
        high = argument.high - width / S(3) if argument.high != oo else S(10)
        return [argument._replace(low=low), argument._replace(high=high)]
    if isinstance(argument, Goal):
        return [argument._replace(expr=argument.expr + 1)]
    if isinstance(argument, str):
        return ["sum" if argument == "product" else "product"]
    if isinstance(argument, int):
        return [-argument]
    if isinstance(argument, tuple):  # A side of a box loses its upper half, or a value moves.
        symbol, *values = argument
        return [
            (symbol, values[0], sum(values) / 2) if len(values) == 2 else (symbol, -99 - values[0])
        ]
    return [argument + 1]


def corruptions(step):
    """Copies of a step in which one thing is wrong."""
    expr, region = step.goal
    yield step._replace(goal=Goal(expr + Rational(1, 10**30), region))
    yield step._replace(goal=Goal(expr - Rational(1, 10**30), region))
    for symbol in sorted(expr.free_symbols, key=str)[:1]:
        hole = Condition(sin(10**6 * symbol), "!=")
        yield step._replace(goal=Goal(expr, (*region, hole)))
    yield step._replace(rule="by inspection")
    yield step._replace(premises=(*step.premises, None))
    if step.premises:
        yield step._replace(premises=step.premises[:-1])
    for i, premise in enumerate(step.premises):
        if premise is not None:
            yield step._replace(premises=(*step.premises[:i], None, *step.premises[i + 1 :]))
    # A cut may move within a case that was proved with room, or that is empty.
    for i, argument in enumerate(step.arguments if step.rule not in ("cases", "whole") else ()):
        for other in _changed(argument):
            yield step._replace(arguments=(*step.arguments[:i], other, *step.arguments[i + 1 :]))
    if step.rule in ("cases", "whole") and all(step.premises):
        yield step._replace(premises=(step.premises[0],) * 2)
        yield step._replace(premises=(step.premises[1],) * 2)


def with_one_corrupted(step):
    yield from corruptions(step)
    for i, premise in enumerate(step.premises):
        for other in with_one_corrupted(premise) if premise else ():
            yield step._replace(premises=(*step.premises[:i], other, *step.premises[i + 1 :]))


def survivors(lemma):
    """How many corrupted proofs were tried, and those that the checker accepted."""
    count, accepted = 0, []
    for step, goal in proofs_of(lemma):
        for corrupted in with_one_corrupted(step):
            count += 1
            try:
                check(corrupted, goal)
                accepted.append(corrupted)
            except Invalid:
                pass
    return count, accepted


EVERY_RULE = [
    LEMMAS["exp x ≤ 1 + x + x²"],
    LEMMAS["Jordan"],
    LEMMAS["KL below χ²"],
    LEMMAS["Young–Fenchel"],
    more_lemmas.LEMMAS["Wendel"],
    more_lemmas.LEMMAS["true only at whole numbers"],
    more_lemmas.LEMMAS["cube and power"],
]


@pytest.mark.slow
@pytest.mark.parametrize("lemma", EVERY_RULE)
def test_a_proof_with_one_corrupted_step_is_rejected(lemma):
    count, accepted = survivors(lemma)
    assert count > 10
    assert accepted == []


def plainly(expr, region=()):
    return Step(Goal(S(expr), region), "algebra")


def rising(expr, low, high, slope, least, closed=False):
    relation = ">=" if closed else ">"
    region = tuple(Condition(gap, relation) for gap in (x - low, high - x) if not gap.has(oo))
    span = Span(x, S(low), S(high), ())
    return Step(
        Goal(expr, region), "monotone", (span, 1), (plainly(slope, span.region), plainly(least))
    )


CLOSED = (Condition(x, ">="),)
FALLACIES = {
    "rising across a pole": rising(-1 / x, -1, 1, 1 / x**2, 1),
    "rising across a jump": rising(-atan(1 / x), -1, 1, 1 / (1 + x**2), pi / 4),
    "a limit that does not exist": rising(x + sin(1 / x), 0, 1, 1, 0),
    "an infinite limit": rising(log(x), 0, 1, 1 / x, 0),
    "x log y jumps at the end": rising(xlogy(x, exp(-1 / x)) + 1, 0, 1, 0, 0, closed=True),
    "undefined at a point": plainly(1 / x**2),
    "the root of a square": plainly(x - sqrt(x**2)),
    "the logarithm of a product": plainly(log(x * y) - log(x) - log(y), (Condition(x * y, ">"),)),
    "the root of a square, in disguise": plainly(
        x - sqrt((sqrt(x**2 + 2) - 1) * (sqrt(x**2 + 2) + 1) - 1), (Condition(-x, ">"),)
    ),
    "a symbol with assumptions": plainly(sympy.Symbol("k", integer=True) ** 2),
    "an antiderivative of log Γ": plainly(polygamma(-2, x) ** 2, POSITIVE),
    "a complex value": plainly(sympy.I**2 * sympy.I),
    "a float": plainly(sympy.Float(1.5)),
    "a factor that is not positive": Step(
        Goal(x, ()), "parts", ("product", 1 / x, x**2), (plainly(1 / x), plainly(x**2))
    ),
    "squaring a negative side": Step(
        Goal(S(-1), ()), "compare", (S(-1), S(-2), S(2)), (plainly(-2), plainly(3))
    ),
    "a real variable as whole": Step(
        Goal(n**2 - n, ()),
        "whole",
        (n, S(0)),
        tuple(plainly(n**2 - n, (Condition(e, ">="),)) for e in (-n, n - 1)),
    ),
    "an empty interior": Step(
        Goal(S(-1), (*CLOSED, Condition(-x, ">="))), "interior", ((x, S(0)),), (None,)
    ),
    "an instance that is no substitution": Step(
        Goal(y, ()), "instance", (Goal(exp(x), ()), (exp(x), y)), (plainly(exp(x)),)
    ),
    "a box that is too small": Step(Goal(1 - x, CLOSED), "balls", ((x, S(0), S.Half),)),
    "balls on a tie": Step(
        Goal((x - 1) ** 2 - Rational(1, 10**200), (*CLOSED, Condition(2 - x, ">="))),
        "balls",
        ((x, S(0), S(2)),),
    ),
}


@pytest.mark.parametrize("name", FALLACIES)
def test_a_fallacy_is_rejected(name):
    with pytest.raises(Invalid):
        check(FALLACIES[name], FALLACIES[name].goal)


def test_the_same_shape_of_step_is_accepted_where_it_is_sound():
    step = rising(1 - 1 / x, 1, oo, 1 / x**2, 0)
    check(step, step.goal)


AT_ZERO = [
    x * log(x),
    sin(x) / x,
    x**x,
    (exp(x) - 1 - x) / x**2,
    1 / x - 1 / (exp(x) - 1),
    (1 + y * x) ** (1 / x),
    sqrt(x) * log(x) ** 2,
    loggamma(x) + log(x),
    x * exp(-1 / x) + atan(1 / x),
]
AT_INFINITY = [
    sqrt(x**2 + x) - x,
    log(1 + exp(x)) - x,
    x * erfc(x) * exp(x**2),
    x * (log(x + y) - log(x)),
    loggamma(x + S.Half) - loggamma(x) - log(x) / 2,
    polygamma(0, x) - log(x + 1),
    x**3 * exp(-x),
]


@pytest.mark.parametrize(
    ("expr", "side"), [(e, 1) for e in AT_ZERO] + [(e, -1) for e in AT_INFINITY], ids=str
)
def test_a_limit_agrees_with_a_value_near_the_end(expr, side):
    found = Limit(Span(x, S.Zero, oo, POSITIVE[1:]), side).of(expr)
    with mpmath.workdps(200):
        near = sympy.lambdify((x, y), sympy.sympify(str(expr)), "mpmath")(
            mpmath.mpf(10) ** (-30 * side), 2
        )
        assert abs(near - sympy.sympify(str(found)).subs(y, 2).evalf(50)) < 1e-10


def random_expression(rng, depth):
    if not depth:
        return rng.choice([x, y, x + 1, x - y, Rational(rng.randint(1, 6), rng.randint(1, 6))])
    a, b = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    u = a**2 + y
    options = [a + b, a * b, a / u, exp(a / 3), log(u * x), sqrt(u * x**2), u**b, magnitude(a)]
    return rng.choice([*options, loggamma(u + 2), polygamma(1, x / 2 + y), xlogy(a, u), erfc(a)])


def test_rewriting_keeps_the_value():
    rng = random.Random(0)
    for _ in range(60):
        expr = random_expression(rng, 2)
        point = {v: on_balls(Rational(rng.randint(1, 40), 13))({}) for v in (x, y)}
        value = on_balls(expr)(point)
        for other in (
            standard(expr, POSITIVE),
            expanded(expr),
            expanded(expr, True),
            factored(expr),
        ):
            assert abs(on_balls(other)(point) - value) < 1e-40 * (1 + abs(value)), expr


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_false_claim_is_proved(seed):
    for claim in false_lemmas.false_claims(12, seed):
        outcome = false_lemmas.outcome(claim.function(), claim.spaces, seconds=0.7)
        assert outcome in ("unknown", "refused"), claim


@pytest.mark.slow
def test_such_claims_would_expose_a_checker_that_rounds_a_limit():
    exact = Limit.of

    def rounded(self, expr):
        value = exact(self, expr)
        return S.Zero if not value.free_symbols and abs(on_balls(value)({})) < 0.01 else value

    rng = random.Random(0)
    claims = filter(
        false_lemmas.FalseClaim.is_false, (false_lemmas.far_out(rng) for _ in range(30))
    )
    with mock.patch.object(Limit, "of", rounded):
        assert any(false_lemmas.outcome(c.function(), c.spaces, 2) == "proved" for c in claims)

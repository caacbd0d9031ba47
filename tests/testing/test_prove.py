"""`prove` proves what is true, says what it proved, and refuses what it cannot read."""

import itertools
import math
import pickle
import random
import time
from fractions import Fraction

import numpy as np
import pytest
import sympy
from scipy import special, stats

from benchmarks.lemmas import LEMMAS, kl
from kdecore.testing import Integers, Interval, Positive, PositiveDefinite, Reals, Simplex, prove
from kdecore.testing.confirmation import at_precision
from kdecore.testing.proof.closed_forms import reading
from kdecore.testing.proof.engines import z3_process
from kdecore.testing.proof.engines.enclosures import on_balls
from kdecore.testing.proof.formulas import DEFINITIONS, Formula, applied
from tests.testing import false_lemmas, more_lemmas

SLOW = {"Kearns–Saul", "Pinsker, three points", "Shapiro, four terms"}
"""These are left to the benchmark."""
ALL = {name: it for name, it in (LEMMAS | more_lemmas.LEMMAS).items() if name not in SLOW}


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL)
def test_a_lemma_is_proved(name):
    proof = prove(ALL[name].claim, seconds=120, **ALL[name].arguments)
    assert proof.status == "proved", proof


def cut(claim):
    """With the right side lowered by a millionth of itself."""

    def tighter(**arguments):
        lhs, rhs = claim(**arguments)
        return lhs, np.array(rhs) - Fraction(1, 10**6) * abs(np.array(rhs))

    return tighter


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Jordan", "Mills, upper", "Young–Fenchel"])
def test_a_cut_lemma_is_refuted_and_never_proved(name):
    arguments = dict(LEMMAS[name].arguments)
    assert prove(cut(LEMMAS[name].claim), **arguments).status == "refuted"
    assert false_lemmas.outcome(cut(LEMMAS[name].claim), arguments, seconds=1) == "unknown"


def test_binary_pinsker_reads_as_a_proof():
    proof = prove(lambda p, q: (2 * (p - q) ** 2, kl(p, q)), p=Interval(0, 1), q=Interval(0, 1))
    assert proof
    assert "q = 0 or p = 0 or q = 1 or p = 1 are left out" in proof.statement
    assert "is convex" in proof.steps[0]
    assert "(2*p - 1)**2/(p*(1 - p))" in proof.steps[1]
    latex = proof.to_latex(standalone=True)
    assert latex.isascii()
    assert latex.count("{") == latex.count("}")
    assert latex.count("$") % 2 == 0
    assert pickle.loads(pickle.dumps(proof)) == proof


def test_a_refutation_has_a_witness_and_is_false():
    proof = prove(lambda n: (n**2, 2**n), n=Integers(1, 50))
    assert (proof.status, proof.witness, proof.steps) == ("refuted", {"n": 3}, ())
    assert not proof
    assert "the left side is 9 and the right is 8" in str(proof)


def test_a_violation_too_narrow_for_the_search_is_found():
    proof = prove(lambda x: (1e-18, np.exp(x - 7 / 13) - x - 6 / 13), x=Reals())
    assert proof.status == "refuted"
    assert proof.witness["x"] == pytest.approx(7 / 13)


def test_a_failure_says_which_region_is_left():
    def claim(x):  # It is true, and needs an identity that the prover lacks.
        t = max(x, 0)
        return special.gammaln(2 * t + 2) - special.gammaln(t + 1) - special.gammaln(t + 3 / 2), (
            (2 * t + 1) * np.log(2) - np.log(np.pi) / 2
        )

    proof = prove(claim, x=Interval(-1, 1), seconds=2)
    assert proof.status == "unknown"
    assert proof.remaining == ("0 < x ≤ 1",)
    assert "Still unproved for 0 < x ≤ 1" in str(proof)


def test_a_cancelled_division_still_leaves_its_pole_out():
    proof = prove(lambda x: (x / x, 1), x=Reals())
    assert proof.leaves_points_out
    assert "x = 0 are left out" in proof.statement


def test_a_branch_that_is_not_taken_leaves_nothing_out():
    proof = prove(lambda p: (np.where(p > 0, p * np.log(p), 0), 0), p=Interval(0, 1))
    assert proof
    assert not proof.leaves_points_out


def test_the_ends_of_x_log_x_are_kept():
    assert prove(lambda p: (special.xlogy(p, p), 0), p=Interval(0, 1)).leaves_points_out is False
    assert not prove(lambda p: (special.xlogy(p, p) * np.sign(p) + (p == 0), 0), p=Interval(0, 1))


ROOT_OF_TWO, ODD = np.sqrt(2), np.exp(0.3) + 1


def test_the_statement_gives_the_constants_as_they_were_read():
    proof = prove(lambda x: (ROOT_OF_TWO * x + 2**0.5 * 0.1, x**2 + ODD), x=Interval(0, np.pi / 2))
    assert "sqrt(2)*x + sqrt(2)/10" in proof.statement
    assert "1.4142135623730951 is read as sqrt(2)" in proof.statement
    assert "1.5707963267948966 is read as π/2" in proof.statement
    assert f"{float(ODD)!r} is read as that decimal" in proof.statement


def test_a_random_float_is_read_as_its_decimal():
    assert all(reading(float(x)).is_Rational for x in np.random.default_rng(0).lognormal(size=300))


@pytest.mark.parametrize("name", sorted(DEFINITIONS.keys() - {"polygamma"}))
def test_a_definition_agrees_with_its_ufunc_and_is_defined_where_that_is(name):
    ufunc = getattr(np, name, None) or getattr(special, name)
    symbols = sympy.symbols("a b")[: getattr(ufunc, "nin", 1)]
    formula = applied(name, *map(Formula.of, symbols))
    negative = [] if name in ("beta", "betaln", "gamma", "gammaln", "psi", "power") else [-2, -1, 0]
    for values in np.random.default_rng(0).choice([*negative, 0.25, 1, 3], (40, len(symbols))):
        point = {x: sympy.Rational(value) for x, value in zip(symbols, values, strict=True)}
        with np.errstate(all="ignore"), at_precision(100):
            expected = ufunc(*values)
            is_defined = all(_holds(need.at(point)) for need in formula.needs)
            assert is_defined == np.isfinite(expected), values
            if is_defined:
                found = on_balls(formula.expr.xreplace(point))({})
                assert float(found) == pytest.approx(expected, abs=1e-14), values


def _holds(condition):
    value = on_balls(condition.expr)({})
    tests = {">": value > 0, ">=": value >= 0, "!=": value != 0}
    return condition.unless == 0 or tests[condition.relation]


@pytest.mark.parametrize(
    ("claim", "name"),
    [
        (lambda x: (special.j0(x), 1), "j0"),
        (lambda x: (np.floor(x), x), "floor"),
        (lambda x: (0, special.gammaln(x) + 9), "gammaln of a negative number"),
        (lambda x: (0, x**x), "may be negative"),
        (lambda x: (special.ndtri(special.ndtr(x)), x), "ndtri"),
        (lambda x: (stats.entropy([x, 1]), 1), "entropy"),
        (lambda x: (abs(x) ** 0.333333, 1 + abs(x)), "exponent 0.333333"),
        (lambda x: (stats.t.cdf(x, 3), 1), "cdf"),
        (lambda x: (np.linalg.eigvalsh(np.array([[x, 1], [1, x]]))[0], x), "eigvalsh"),
    ],
)
def test_what_cannot_be_traced_is_refused_by_name(claim, name):
    with pytest.raises(ValueError, match=f"cannot trace.*{name}"):
        prove(claim, x=Reals())


RNG = np.random.default_rng(1)
COUNTER = itertools.count()
FEW = iter([1, 2, 3])


def caught(x):
    try:
        return 0, math.sqrt(x)
    except ValueError:
        return 1, 0


@pytest.mark.parametrize(
    ("claim", "arguments"),
    [
        (lambda x: (x[RNG.integers(2)], x[0]), {"x": Reals(2)}),
        (lambda x: (random.choice([1, -1]) * x, x), {"x": Reals()}),
        (lambda x: (next(COUNTER) * x, x), {"x": Positive()}),
        (lambda x: (sum(FEW) * x, 9 * x), {"x": Positive()}),
        (lambda A: (np.linalg.norm(A), np.linalg.norm(A, 2, axis=(0, 1))), {"A": Reals((2, 2))}),
        (lambda x: (special.zeta(60) * x, x), {"x": Positive()}),
        (lambda x: (x * (1 + 1e-20), 1.0 * x), {"x": Positive()}),
    ],
)
def test_what_one_trace_would_misread_is_refused(claim, arguments):
    with pytest.raises(ValueError, match="cannot trace"):
        prove(claim, **arguments)


@pytest.mark.parametrize(
    ("claim", "arguments"),
    [
        (lambda x: (1, x), {"x": Reals(), "where": lambda x: (x <= 0) | (np.log(x) > 0)}),
        (lambda n: (1, stats.binom.cdf(n - 1, n, 0.5)), {"n": Integers(60, 62)}),
        (lambda x: (x, special.gamma(1.000001) * x), {"x": Positive()}),
        (lambda x: (-100, x if max(0, np.log(x)) < 1 else 0), {"x": Reals()}),
        (
            lambda x, y: (abs(x), abs(y)),
            {"x": Reals(), "y": Reals(), "where": lambda x, y: (y == 0) | (abs(x / y) < 1)},
        ),
        (
            lambda x: (np.sqrt(np.log(special.expit(400)) ** 2), np.log(special.expit(400))),
            {"x": Reals()},
        ),
        (caught, {"x": Reals()}),
        (lambda n: (n**2, 2**n), {"n": Integers(1, 10**12)}),
    ],
)
def test_a_false_claim_in_an_awkward_form_is_not_proved(claim, arguments):
    assert not prove(claim, seconds=1, **arguments)


def test_a_bug_in_the_claim_is_raised_as_it_is():
    with pytest.raises(IndexError):
        prove(lambda x: (x[5], 1), x=Reals(2))


@pytest.mark.parametrize(
    ("claim", "arguments", "message"),
    [
        (lambda x: (x, 0), {"x": Reals(), "where": lambda x: x**2 < 0}, "applies at no point"),
        (lambda x: (np.log(-x), 0), {"x": Positive()}, "at no point|undefined at all"),
        (lambda x: (0, x @ x), {"x": Reals(31)}, "limit of 30"),
        (lambda x: (0, x), {"x": Reals(), "seconds": 0}, "seconds must be"),
        (lambda x, x_1: (x[0], x_1), {"x": Reals(2), "x_1": Reals()}, "both read as x1"),
    ],
)
def test_bad_input_is_refused(claim, arguments, message):
    with pytest.raises(ValueError, match=message):
        prove(claim, **arguments)


def test_each_space_is_stated_and_used():
    assert "p_3 = 1 - p_1 - p_2" in prove(lambda p: (1 / 3, p @ p), p=Simplex(3)).statement
    assert prove(lambda A: (4, A.trace() * np.linalg.inv(A).trace()), A=PositiveDefinite(2))
    assert prove(lambda n: (n, n**2), n=Integers(-9, 9))
    assert prove(lambda n: (n, n**2), n=Interval(-9, 9)).status == "refuted"


def test_a_name_stays_text_in_latex():
    proof = prove(
        lambda **v: (0, sum(x**2 for x in v.values())), **{"a%b_c": Reals(), "ε": Reals()}
    )
    assert r"a\%b\_c" in proof.to_latex()
    assert proof.to_latex().isascii()


def test_z3_starts_afresh_after_its_process_ends():
    """A question that the process never answers is "unknown", and the next gets its own answer."""
    assert not z3_process.is_unsatisfiable("(this is no formula", seconds=1)
    assert z3_process.is_unsatisfiable(f"(assert (< {time.time_ns()} 0))", seconds=30)
    assert not z3_process.is_unsatisfiable(f"(assert (> {time.time_ns()} 0))", seconds=30)

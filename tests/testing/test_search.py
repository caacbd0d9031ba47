import math
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import j0
from scipy.stats import entropy

from benchmarks.unseen_claims import unseen_claims
from kdecore import testing
from kdecore.testing import Integers, Interval, Positive, PositiveDefinite, Reals, Simplex, growth
from kdecore.testing.search.objective import Objective


def search(claim, **arguments):
    return testing.worst_case(claim, **{"rng": 0, "evaluations": 600} | arguments)


def pinsker(p, q, constant=0.5):
    return (abs(p - q).sum() / 2) ** 2, constant * (p * np.log(p / q)).sum()


def test_a_limit_of_the_form_zero_over_zero_is_reached_and_not_refuted():
    worst = search(pinsker, p=Simplex(2), q=Simplex(2))
    assert 1 - 1e-5 < worst.ratio < 1
    assert (worst.status, worst.supremum, worst.reason) == ("not refuted", "limit", "")


def test_a_witness_refutes_the_claim_in_fractions_too():
    def cubic(x, y):
        return 27 * x**2 * y, Fraction(3999, 1000) * (x + y) ** 3

    worst = search(cubic, x=Positive(), y=Positive())
    lhs, rhs = cubic(**{name: Fraction(value) for name, value in worst.witness.items()})
    assert worst.refuted
    assert worst.witness == {"x": 1, "y": 0.5}
    assert lhs / rhs == Fraction(4000, 3999) == pytest.approx(worst.ratio, rel=1e-14)


@pytest.mark.parametrize(("excess", "refuted"), [(1e-11, True), (1e-13, False)])
def test_the_margin(excess, refuted):
    assert search(lambda x: (2 * x * (1 + excess), 1 + x**2), x=Reals()).refuted == refuted


@pytest.mark.parametrize("k", [2, 3, 5])
def test_a_rounded_constant_refutes_nothing_where_the_sides_cancel(k):
    """One of log k and 1/k is rounded the wrong way, and both sides vanish at the uniform law."""
    worst = search(
        lambda p: (abs(p - 1 / k).sum() ** 2 / 2, np.log(k) + p @ np.log(p)), p=Simplex(k)
    )
    assert worst.status == "not refuted"
    assert 0.85 < worst.ratio <= 1


def test_a_large_integer_is_not_rounded():
    worst = search(lambda n: ((1 + 1 / n) ** n, np.e), n=Integers(1, 10**12))
    assert worst.status == "not refuted"


def test_an_integer_made_a_float_is_not_rounded():
    """Rounding takes (1 + 1/n)^n past e, and the product with x would hide that it is a float."""

    def claim(n, x):
        return x * (1 + 1 / float(n)) ** int(n), np.e

    assert search(claim, n=Integers(1, 10**12), x=Interval(0, 1)).status == "not refuted"


def test_a_fixed_integer_may_be_a_length():
    assert search(lambda x, d: (x @ np.arange(d), 2.9), x=Interval(0, 1, 3), d=3).refuted


def test_an_integer_may_be_a_size():
    worst = search(
        lambda n, x: (sum(x**i for i in range(n)), 4), n=Integers(1, 5), x=Interval(0, 1)
    )
    assert (worst.refuted, worst.witness) == (True, {"n": 5, "x": 1})


def test_an_integer_may_be_a_size_and_part_of_a_formula():
    def central_binomial(n):
        return math.comb(2 * n, n), 0.999 * 4**n / np.sqrt(np.pi * n)

    worst = search(central_binomial, n=Integers(1, 200))
    assert (worst.refuted, worst.witness) == (True, {"n": 200})


@pytest.mark.parametrize(("lone", "high"), [(7321, 10**5), (73_214_567, 10**9)])
def test_a_lone_integer_counterexample_is_found(lone, high):
    worst = search(lambda n: (2, 1 + (n - lone) ** 2), n=Integers(0, high))
    assert (worst.refuted, worst.witness) == (True, {"n": lone})


@pytest.mark.parametrize("seed", range(3))
def test_a_real_variable_follows_an_integer_along_a_ridge(seed):
    def claim(k, x):
        return 1.001, 1 + abs(k - 321) / 100 + (x - k) ** 2

    worst = search(claim, k=Integers(0, 10**4), x=Reals(), rng=seed, evaluations=3000)
    assert (worst.refuted, worst.witness) == (True, {"k": 321, "x": 321})


@pytest.mark.parametrize("seed", range(3))
def test_one_integer_follows_another_along_a_ridge(seed):
    def claim(a, b):
        return 1.0001, 1 + (a - 3 * b) ** 2 + abs(b - 259) / 100

    worst = search(claim, a=Integers(1, 10**4), b=Integers(1, 10**4), rng=seed, evaluations=3000)
    assert (worst.refuted, worst.witness) == (True, {"a": 777, "b": 259})


def test_a_claim_is_never_given_an_integer_beyond_its_ends():
    seen = set()

    def claim(m, n):
        seen.update([int(m), int(n)])
        return 1000 + m, 1000 + n

    search(claim, m=Integers(-500, 500), n=Integers(-500, 500))
    assert (min(seen), max(seen)) == (-500, 500)


@pytest.mark.parametrize(
    ("claim", "ratio", "refuted"),
    [
        (lambda x: (-2 - (x - 3) ** 2, -1), 0.5, False),
        (lambda x: (-2 - (x - 3) ** 2, -2.002), 1.001, True),
        (lambda x: (1e-3 - (x - 3) ** 2, 0), np.inf, True),
        (lambda x: (-1e-3 - (x - 3) ** 2, 0), 0, False),
        (lambda x: (1, np.inf if x < 2 else 2 + (x - 3) ** 2), 0.5, False),
        (lambda x: ([x / 100, 1], [1 + abs(x), 2 + (x - 3) ** 2]), 0.5, False),
    ],
)
def test_signs_infinities_and_arrays(claim, ratio, refuted):
    worst = search(claim, x=Reals())
    assert (worst.ratio, worst.refuted) == (pytest.approx(ratio), refuted)
    assert worst.witness == {"x": 3}


def test_a_bound_that_is_always_infinite_holds():
    assert search(lambda x: (x, np.inf), x=Reals()).ratio == 0


def test_a_side_condition():
    worst = search(lambda x: (x.prod(), 0.25), x=Positive(2), where=lambda x: x.sum() <= 1)
    assert worst.ratio == pytest.approx(1, abs=1e-5)
    assert not worst.refuted


@pytest.mark.parametrize(
    ("claim", "space", "supremum"),
    [
        (lambda x: (x, 1 + x), Positive(), "limit"),
        (lambda x: (np.sin(x), x), Interval(0, 1), "limit"),
        (lambda x: (np.log1p(x), 1 + np.log1p(x)), Positive(), "limit"),
        (lambda x: (x, 1), Interval(0, 1), "attained"),
        (lambda x: (2e6 * x, 1e12 + x**2), Positive(), "attained"),
        (lambda x: (x**2, x), Positive(), "unbounded"),
        (lambda x: (np.log1p(x), 1), Positive(), "unbounded"),
        (lambda x: (1, np.sqrt(abs(x - 0.3))), Interval(0, 1), "unbounded"),
    ],
)
def test_the_kind_of_supremum(claim, space, supremum):
    assert search(claim, x=space).supremum == supremum


def test_a_function_that_cannot_run_on_balls_is_unconfirmed():
    worst = search(lambda x: (j0(x), 0.9), x=Interval(0, 3))
    assert (worst.status, worst.refuted) == ("unconfirmed", False)
    assert worst.ratio == pytest.approx(1 / 0.9)
    assert "test_search.py, line" in worst.reason
    assert "no j0" in str(worst)


@pytest.mark.slow
def test_without_balls_rounding_is_still_not_a_violation():
    worst = search(
        lambda p, q: (abs(p - q).sum() ** 2 / 2, entropy(p, q)), p=Simplex(2), q=Simplex(2)
    )
    assert (worst.status, worst.ratio) == ("not refuted", pytest.approx(1, abs=1e-3))


def test_python_flint_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "flint", None)
    worst = search(lambda x: (3 * x, 1 + x**2), x=Reals())
    assert (worst.status, worst.witness) == ("unconfirmed", {"x": 1})
    assert "python-flint is missing" in worst.reason


def test_matrices():
    def claim(A):
        return np.linalg.eigvalsh(A)[-1], 1.99 * A.diagonal().max()

    worst = search(claim, A=PositiveDefinite(2))
    assert (worst.refuted, worst.ratio) == (True, pytest.approx(2 / 1.99, rel=1e-4))
    assert np.linalg.eigvalsh(worst.witness["A"]).min() > 0


def test_a_claim_may_change_its_argument():
    def claim(x):
        x -= 1
        return 1, 1 + x @ x

    assert search(claim, x=Reals(2)).witness["x"].tolist() == [1, 1]


def test_the_same_seed_gives_the_same_result():
    first, second = (search(pinsker, p=Simplex(2), q=Simplex(2), constant=0.4) for _ in range(2))
    assert str(first) == str(second)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: search(lambda x: x < 1, x=Reals()), "return its two sides"),
        (lambda: search(lambda x: (x, 1), y=Reals()), "argument"),
        (lambda: search(lambda x: (x, 1), x=Reals), "is a class"),
        (lambda: search(lambda x: (x, 1), x=st.floats()), "Hypothesis strategy"),
        (lambda: search(lambda x: (x, 1), x=1.0), "give a space"),
        (lambda: search(lambda x: (x, 1), x=Reals(10**9)), "over the limit"),
        (lambda: search(lambda x: (x, 1), x=Reals(), where=lambda x: False), "side condition"),
        (lambda: search(lambda x: (x @ x[1:], 1), x=Reals(3)), "raised this at"),
        (lambda: search(lambda x: (math.log(-x), 1), x=Positive()), "it raised ValueError"),
        (lambda: search(lambda x: (x, x[1:]), x=Reals(3)), "same shape"),
        (lambda: search(lambda x: (1j * x, 1), x=Reals()), "complex"),
        (lambda: Interval(0, np.inf), "finite ends"),
        (lambda: Integers(0.5, 3), "whole ends"),
        (lambda: Simplex(0), "k must"),
        (lambda: Reals((2, -1)), "shape"),
        (lambda: growth(lambda x: (x, 1), [2, 4], x=Reals), "at least three"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@given(
    Reals((2, 3)).strategy(),
    Positive().strategy(),
    Interval(-1, 2, 4).strategy(),
    Integers(-500, 500).strategy(),
    Simplex(3).strategy(),
    PositiveDefinite(3).strategy(),
)
def test_strategies_keep_to_their_spaces(real, positive, bounded, whole, law, matrix):
    assert real.shape == (2, 3)
    assert positive > 0
    assert -1 <= bounded.min() <= bounded.max() <= 2
    assert whole in range(-500, 501)
    assert isinstance(whole, int)
    assert law.min() > 0
    assert law.sum() == pytest.approx(1)
    assert np.array_equal(matrix, matrix.T)
    assert np.linalg.eigvalsh(matrix).min() > 0


@pytest.mark.parametrize(("power", "exponent"), [(0, 0.5), (0.5, 0)])
def test_growth_finds_the_hidden_power(power, exponent):
    def norms(x, d):
        return abs(x).sum(), d**power * np.linalg.norm(x)

    found = growth(norms, [1, 2, 4], x=Reals, d=int, evaluations=300, rng=0)
    assert found.exponent == pytest.approx(exponent, abs=1e-5)
    assert found.standard_error < 1e-5


def test_growth_of_an_unbounded_ratio():
    found = growth(lambda x: (x.sum(), 1), [1, 2, 3], x=Positive, evaluations=200, rng=0)
    assert found.exponent == np.inf
    assert "unbounded" in str(found)


@pytest.mark.parametrize("name", unseen_claims())
def test_the_benchmarks_unseen_claims_are_false(name):
    case, witness = unseen_claims()[name]
    found = Objective(case.function, case.spaces, case.where).checked(witness)
    assert found.sides.refuted

from functools import partial

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import special

from kdecore.testing import Simplex, assert_at_most, assert_usually_at_most, record
from kdecore.testing.ratios import Sides, ratios, worst_entry


@pytest.mark.parametrize(
    ("lhs", "rhs", "slack"),
    [(1 + 1e-10, 1, {}), (-1 + 1e-10, -1, {}), (1e-13, 0, {"atol": 1e-12}), (0, 0, {"rtol": 0})],
)
def test_passes_within_the_slack(lhs, rhs, slack):
    assert_at_most(lhs, rhs, **slack)


@pytest.mark.parametrize(
    ("lhs", "rhs", "slack"),
    [(1 + 1e-8, 1, {}), (-1, -2, {}), (1e-300, 0, {}), (1 + 1e-12, 1, {"rtol": 0})],
)
def test_fails_beyond_the_slack(lhs, rhs, slack):
    with pytest.raises(AssertionError, match="exceeds its bound"):
        assert_at_most(lhs, rhs, **slack)


@pytest.mark.parametrize(("lhs", "rhs"), [(np.nan, 1), (1, np.nan), (np.inf, np.inf), (1, np.inf)])
def test_nan_and_overflow_fail(lhs, rhs):
    with pytest.raises(AssertionError, match="finite"):
        assert_at_most(lhs, rhs)


@pytest.mark.parametrize("slack", [{"rtol": np.nan}, {"atol": np.inf}, {"atol": -1}])
def test_a_slack_that_would_pass_anything_is_refused(slack):
    with pytest.raises(ValueError, match="rtol and atol"):
        assert_at_most(2, 1, **slack)


def test_empty_sides_are_refused():
    with pytest.raises(ValueError, match="could not fail"):
        assert_at_most([], 1)


def test_records_the_largest_ratio_with_a_positive_bound():
    with record() as seen:
        assert_at_most(-2, -1)
        assert seen.ratio is None
        assert_at_most([1, 3, 0], [2, 4, 0])
        assert_at_most(1, 10)
    assert_at_most(1, 1)
    assert (seen.assertions, seen.ratio) == (3, 0.75)


def test_bound_factor_applies_inside_its_block_only():
    with record(bound_factor=0.9), pytest.raises(AssertionError):
        assert_at_most(0.95, 1)
    assert_at_most(0.95, 1)


@pytest.mark.slow
def test_steering_finds_what_blind_search_does_not():
    """All eight digits must be near a hidden point, which under one blind draw in 10^8 is."""

    @settings(max_examples=2000)
    @given(st.tuples(*[st.integers(0, 63)] * 8))
    def nearness(digits):
        assert_at_most(sum(63 - abs(digit - 7 * i - 10) for i, digit in enumerate(digits)), 495)

    with pytest.raises(AssertionError, match="exceeds its bound"):
        nearness()


@given(st.integers(1, 5))
def test_may_be_called_in_a_loop(top):
    with record() as seen:
        for value in range(top + 1):
            assert_at_most(value, top)
    assert seen.ratio == 1


def test_binomial_test_rejects_at_its_stated_level():
    """Of 20 fair tosses, P(18 or more) = 211/2^20 = 2.0e-4 and P(19 or more) = 2.0e-5."""
    options = {"failure_rate": 0.5, "false_alarm": 1e-4}
    assert_usually_at_most([2] * 18 + [0] * 2, 1, **options)
    with pytest.raises(AssertionError, match="19 of 20"):
        assert_usually_at_most([2] * 19 + [0], 1, **options)


def test_binomial_test_records_the_quantile():
    with record() as seen:
        assert_usually_at_most(np.arange(101), 100, failure_rate=0.25)
    assert seen.ratio == 0.75


def test_binomial_test_refuses_what_could_not_fail():
    with pytest.raises(ValueError, match="run at least 30"):
        assert_usually_at_most(np.full(29, 2), 1, failure_rate=0.5)
    with pytest.raises(ValueError, match="failure_rate"):
        assert_usually_at_most(np.full(99, 2), 1, failure_rate=1)


def test_bound_factor_tightens_a_negative_bound():
    with record(bound_factor=0.9):
        assert_at_most(-1.2, -1.0)
        for lhs in -0.95, -1.05:
            with pytest.raises(AssertionError, match="exceeds its bound"):
                assert_at_most(lhs, -1.0)


@pytest.mark.slow
@pytest.mark.parametrize("bound", [-10, 0], ids=["negative", "zero"])
def test_steering_needs_no_positive_bound(bound):
    @settings(max_examples=2000, phases=[Phase.generate, Phase.target])
    @given(st.tuples(*[st.integers(0, 63)] * 8))
    def nearness(digits):
        distance = sum(abs(digit - 7 * i - 10) for i, digit in enumerate(digits))
        assert_at_most(bound + 9 - distance, bound)

    with pytest.raises(AssertionError, match="exceeds its bound"):
        nearness()


def test_the_witness_is_the_example_of_the_hypothesis_test():
    def helper(value):
        assert_at_most(-1 - abs(value), -1)

    @given(n=st.integers(0, 9))
    def check(n):
        helper(n - 7)

    with record() as seen:
        check()
    assert (seen.witness, seen.sides.ratio) == ({"n": 7}, 1)


def pinsker(p, q, constant=0.5):
    return (abs(p - q).sum() / 2) ** 2, constant * (p * np.log(p / q)).sum()


def test_confirmation_sees_through_rounding():
    p, q = np.array([0.3, 0.7]), np.array([0.1 + 0.2, 0.7])
    with pytest.raises(AssertionError):
        assert_at_most(*pinsker(p, q))
    with record() as seen:
        assert_at_most(*pinsker(p, q), confirm=partial(pinsker, p, q))
    assert seen.ratio < 1


@given(Simplex(3).strategy(), Simplex(3).strategy())
def test_pinsker_never_fails_when_confirmed(p, q):
    assert_at_most(*pinsker(p, q), confirm=partial(pinsker, p, q))


def test_confirmation_keeps_a_true_violation():
    call = partial(pinsker, np.array([0.51, 0.49]), np.array([0.5, 0.5]), constant=0.495)
    with pytest.raises(AssertionError, match="exceeds its bound") as failure:
        assert_at_most(*call(), confirm=call)
    assert "unconfirmed" not in str(failure.value)


@pytest.mark.filterwarnings("ignore:overflow")
def test_confirmation_decides_an_overflow():
    def sides(a, b):
        return np.exp(a), np.exp(b)

    assert_at_most(*sides(900.0, 901.0), confirm=partial(sides, 900.0, 901.0))
    with pytest.raises(AssertionError, match="exceeds its bound"):
        assert_at_most(*sides(901.0, 900.0), confirm=partial(sides, 901.0, 900.0))


def test_a_violation_that_balls_cannot_check_fails_and_says_so():
    with pytest.raises(AssertionError, match=r"unconfirmed, because .* no j0"):
        assert_at_most(2, 1, confirm=partial(lambda x: (2 * special.j0(x), 1), 0.0))


def test_a_column_and_a_row_are_one_set_of_trials():
    """Broadcast, 23 failures in 200 would be 4,600 in 40,000, which a rate of 0.1 rules out."""
    lhs = (np.arange(200) < 23) * 2.0
    assert_usually_at_most(lhs[:, None], np.ones(200), failure_rate=0.1)
    with pytest.raises(AssertionError, match="177 of 200"):
        assert_usually_at_most(2 - lhs, np.ones((200, 1)), failure_rate=0.1)
    with pytest.raises(ValueError, match="one entry for each trial"):
        assert_usually_at_most(lhs[:, None], np.ones(100), failure_rate=0.1)


@pytest.mark.parametrize("shift", [-1.0, 5.0])
def test_the_ratios_of_arrays_are_those_of_their_entries(shift):
    """With the larger shift every bound is positive, which takes a shorter path."""
    rng = np.random.default_rng(0)
    left = rng.integers(-3, 4, 200).astype(float)
    right = rng.integers(-3, 4, 200) + shift
    one_by_one = [Sides.of(*pair) for pair in zip(left, right, strict=True)]
    assert ratios(left, right).tolist() == [sides.ratio for sides in one_by_one]
    assert worst_entry(left, right).score == max(sides.score for sides in one_by_one)

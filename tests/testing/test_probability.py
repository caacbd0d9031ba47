from contextlib import suppress

import numpy as np
import pytest
from scipy.special import j0
from scipy.stats import binom

from kdecore.testing import Discrete, assert_probability_at_most, record
from kdecore.testing.assertions import Refuted, Rejected, Undecided


def uniform(rng):
    return rng.random()


def test_enumeration_agrees_with_the_binomial_law():
    variables = {"x": Discrete([0, 1], [0.7, 0.3], shape=(2, 3)), "y": Discrete([0, 1], [7, 3])}
    tail = binom.sf(3, 7, 0.3)
    result = assert_probability_at_most(lambda x, y: x.sum() + y > 3, tail, **variables)
    assert (result.probability, result.exact, result.trials) == (pytest.approx(tail), True, 128)
    with pytest.raises(AssertionError, match="exactly"):
        assert_probability_at_most(lambda x, y: x.sum() + y > 3, tail * (1 - 1e-9), **variables)


def test_too_many_outcomes_are_sampled():
    coins = Discrete([0, 1], [1, 3], shape=1000)
    result = assert_probability_at_most(lambda x: x.mean() < 0.7, 0.2, x=coins, rng=0)
    assert (result.exact, result.decided) == (False, True)
    assert result.trials < 200


def test_the_sequential_test_rejects_a_bound_that_is_a_fifth_too_low():
    with pytest.raises(AssertionError, match="frequency in"):
        assert_probability_at_most(lambda u: u < 0.25, 0.2, u=uniform, rng=0)


@pytest.mark.parametrize(("chance", "bound"), [(0.2, 0.2), (3e-4, 1e-4), (0.104, 0.1)])
def test_undecided_is_not_a_pass(chance, bound):
    with pytest.raises(Undecided, match="raise trials"):
        assert_probability_at_most(lambda u: u < chance, bound, u=uniform, trials=2000, rng=0)


@pytest.mark.parametrize(
    ("event", "count"),
    [
        (lambda x: x.mean() - 0.5 >= 0.2, 176),
        (lambda x: x.mean() - 0.5 > 0.3, 11),
        (lambda x: abs(np.mean(x) - 1 / 2) >= 1 / 5, 352),
        (lambda x: sum(0.1 * coin for coin in x) <= 0.3, 176),
        (lambda x: (2 * x[:9] - 1).sum() / np.sqrt(9) >= 1, 260),
        (lambda x: (10 * x.sum()) ** 10 >= 10**20, 1),
    ],
)
def test_rounding_moves_no_outcome_across_a_threshold(event, count):
    result = assert_probability_at_most(event, count / 1024, x=Discrete([0, 1], shape=10))
    assert (result.probability, result.exact) == (count / 1024, True)


def test_sampled_outcomes_are_judged_exactly_too():
    """In floats 0.8 - 0.5 > 0.3, which would make the chance five times this."""
    options = {"x": Discrete([0, 1], shape=10), "trials": 1000, "false_alarm": 0.01, "rng": 0}
    assert_probability_at_most(lambda x: x.mean() - 0.5 > 0.3, 0.04, **options)


def test_a_near_tie_is_refused():
    coins = Discrete([0, 1], shape=3)
    with pytest.raises(ValueError, match="near tie"):
        assert_probability_at_most(lambda x: np.log(3) * x.sum() >= np.log(9), 0.5, x=coins)


def test_a_bound_that_cancelled_is_not_refuted():
    failures = []
    for p in 1e-9, 1e-10, 3e-11, 1e-12:
        rare = Discrete([0, 1], [1 - p, p], shape=4)
        try:
            assert_probability_at_most(lambda x: x.any(), 1 - (1 - p) ** 4, x=rare)
        except AssertionError as failure:
            failures.append(type(failure))
    assert set(failures) == {AssertionError}


def test_an_event_that_needs_floats_is_not_called_exact():
    coin = Discrete([0, 1])
    assert not assert_probability_at_most(lambda x: j0(x) < 0.9, 0.5, x=coin).exact
    with pytest.raises(AssertionError, match="unconfirmed") as failure:
        assert_probability_at_most(lambda x: j0(x) < 0.9, 0.4, x=coin)
    assert failure.type is not Refuted


@pytest.mark.slow
def test_false_alarms_keep_to_their_rate():
    """The bound is met exactly, which is the worst case. A test that peeked would raise more."""
    alarms, options = 0, {"u": uniform, "false_alarm": 0.1, "trials": 300}
    for seed in range(300):
        try:
            with suppress(Undecided):
                assert_probability_at_most(lambda u: u < 0.3, 0.3, rng=seed, **options)
        except Rejected:
            alarms += 1
    assert 0 < alarms <= 30


def test_record_sees_and_cuts_the_bound():
    coin = Discrete([False, True])
    with record() as seen:
        assert_probability_at_most(lambda heads: heads, 0.625, heads=coin)
    assert seen.ratio == 0.8
    with record(bound_factor=0.75), pytest.raises(AssertionError):
        assert_probability_at_most(lambda heads: heads, 0.625, heads=coin)


@pytest.mark.parametrize(
    ("event", "bound", "options", "message"),
    [
        (lambda u: u, 0.5, {"u": uniform}, "True or False"),
        (lambda u: True, 0.5, {"u": [0, 1]}, "Discrete"),
        (lambda u: True, 0.5, {"u": uniform, "trials": 20}, "run at least 34"),
        (lambda u: True, 1.5, {"u": uniform}, "no trials could reject"),
        (lambda u: True, -1, {"u": uniform}, "bound"),
    ],
)
def test_mistakes_are_named(event, bound, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        assert_probability_at_most(event, bound, **options)

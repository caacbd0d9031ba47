import pytest
from scipy.stats import binom

from kdecore.testing import Discrete, assert_probability_at_most, record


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


def test_a_tight_bound_is_left_undecided():
    result = assert_probability_at_most(lambda u: u < 0.2, 0.2, u=uniform, trials=2000, rng=0)
    assert (result.decided, result.trials) == (False, 2000)


@pytest.mark.slow
def test_false_alarms_keep_to_their_rate():
    """The bound is met exactly, which is the worst case. A test that peeked would raise more."""
    alarms, options = 0, {"u": uniform, "false_alarm": 0.1, "trials": 300}
    for seed in range(300):
        try:
            assert_probability_at_most(lambda u: u < 0.3, 0.3, rng=seed, **options)
        except AssertionError:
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

import math

import numpy as np
import pytest
from scipy import stats

from kdecore.study import fit_slope
from kdecore.study.core.slopes import bootstrap_means, interval, positive_mean
from kdecore.study.coresets.least_size import Ladder, crossing, search

X = 4.0 ** np.arange(5)


def test_the_slope_is_the_fit_to_the_means_and_its_error_that_of_leaving_one_out():
    y = np.random.default_rng(0).gamma(400, size=(5, 6)) / X[:, None]

    def slope(columns):
        return np.polyfit(np.log(X), np.log(columns.mean(axis=1)), 1)[0]

    value, low, high = fit_slope(X, y)
    se = math.sqrt(5) * np.std([slope(np.delete(y, k, axis=1)) for k in range(6)])
    assert value == pytest.approx(slope(y))
    assert (high - low) / 2 == pytest.approx(stats.t.ppf(0.975, 5) * se, rel=1e-3)
    assert math.isnan(fit_slope(X, y[:, 0]).low)


@pytest.mark.slow
@pytest.mark.parametrize(("replicates", "shape"), [(4, 0.5), (4, 25), (8, 2), (32, 25)])
def test_intervals_cover_the_true_slope_as_often_as_they_claim(replicates, shape):
    samples = np.random.default_rng(1).gamma(shape, size=(6000, 5, replicates)) / X[:, None]
    covered = [low < -1 < high for _, low, high in (fit_slope(X, y) for y in samples)]
    assert 0.94 <= np.mean(covered) <= 0.96


@pytest.mark.parametrize(("replicates", "shape"), [(8, 0.5), (8, 25)])
def test_a_risks_interval_covers_it_as_often_as_it_claims(replicates, shape):
    samples = np.random.default_rng(2).gamma(shape, size=(4000, replicates))
    assert (
        0.94
        <= np.mean([low < shape < high for _, low, high in map(positive_mean, samples)])
        <= 0.96
    )


def test_a_constant_loss_is_its_own_risk():
    assert positive_mean(np.full(4, 3.0)) == (3, 3, 3)


def test_many_replicates_are_resampled_as_few_are_in_less_memory():
    values = np.random.default_rng(0).random(1501)
    picks = np.random.default_rng(0).integers(1501, size=(2000, 1501))
    np.testing.assert_allclose(bootstrap_means(values)[1:], values[picks].mean(axis=1))


@pytest.mark.parametrize(
    ("x", "y"), [([1, 1], [1, 2]), ([1, 2], [1, 0]), ([1, 2], [1, 2, 3]), ([1, 2], [1, np.nan])]
)
def test_what_has_no_slope_is_refused(x, y):
    with pytest.raises(ValueError, match="x"):
        fit_slope(x, y)


@pytest.mark.parametrize("power", [1, 3, 30])
@pytest.mark.parametrize("least", [9, 300, 40_000])
def test_the_search_finds_a_known_size_in_few_steps(least, power):
    n = 2**16

    def ratio(size):
        return math.sqrt(1 + 0.21 * (least / size * (n - size) / (n - least)) ** power)

    steps, asked = search(Ladder(n), math.sqrt(n), 1.1, 4), 0
    try:
        size, count = next(steps)
        while True:
            size, count = steps.send(np.full(count, ratio(size)))
            asked += 1
    except StopIteration as end:
        sizes = end.value
    found = crossing({size: np.array([ratio(size)]) for size in sizes}, n, 1.1)
    assert found[0] == pytest.approx(least, rel=0.06 if power == 30 else 0.002)
    assert asked <= 16


def test_the_least_size_is_the_last_crossing():
    ratios = {10: 2.0, 20: 1.05, 40: 1.2, 80: 1.01}
    assert 40 < crossing({size: np.array([r]) for size, r in ratios.items()}, 10**6, 1.1)[0] < 80


@pytest.mark.slow
def test_the_least_sizes_interval_covers_the_truth_when_each_size_has_its_own_noise():
    rng, n, count = np.random.default_rng(0), 10**9, 16

    def covers(least):
        steps, seen = search(Ladder(n), 700, 1.1, count), {}
        try:
            size, asked = next(steps)
            while True:
                ratios = math.sqrt(1 + 0.21 * least / size) + rng.normal(0, 0.06, count)
                size, asked = steps.send(seen.setdefault(size, ratios)[:asked])
        except StopIteration as end:
            found = crossing({size: bootstrap_means(seen[size]) for size in end.value}, n, 1.1)
        _, low, high = interval(np.log(found / least), count)
        return low < 0 < high

    assert 0.9 <= np.mean([covers(least) for least in rng.uniform(1000, 2000, 200)]) <= 0.99

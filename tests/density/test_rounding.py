"""The default bandwidth on ties as they come: from codes, chains and uneven rounding."""

import numpy as np
import pytest
from scipy import stats

from kdecore import KDE
from kdecore.domains import Positive

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def significant(x, digits):
    unit = 10.0 ** (np.floor(np.log10(np.abs(x))) - digits + 1)
    return np.round(x / unit) * unit


def repeated(rng, x):
    """As a Metropolis chain repeats its rows, but in no order."""
    return rng.permutation(np.repeat(x, rng.geometric(0.3, len(x)), axis=0))


def assert_as_if(recorded, exact, within, **options):
    ratios = KDE(recorded, **options).bandwidth / KDE(exact, **options).bandwidth
    assert np.abs(np.log(ratios)).max() < np.log(within)


@pytest.mark.parametrize(
    "codes", [[7777, 7777, 9999, 9999], [-50, -50, 50, 50], [-7, -8, -9] * 20, [77, 88, 99] * 60]
)
def test_tied_outliers_do_not_set_the_bandwidth(rng, codes):
    x = rng.normal(size=(3000, 2))
    assert_as_if(np.append(x[:, 0], codes), x[:, 0], 1.1)
    assert_as_if(np.vstack([x, np.column_stack([codes, x[: len(codes), 1]])]), x, 1.1)
    counts = rng.poisson(5, 3000)
    assert KDE(np.append(counts, codes)).bandwidth == pytest.approx(0.5, abs=0.05)


def test_a_coarsely_rounded_tail_does_not_set_the_bandwidth(rng):
    x = 10 * rng.lognormal(size=10_000)
    assert_as_if(np.where(x > 100, 50 * np.round(x / 50), x), x, 1.1)


@pytest.mark.parametrize(("n", "digits"), [(200, 2), (800, 3), (6000, 4), (6000, 2), (30_000, 3)])
@pytest.mark.parametrize("dim", [1, 2])
def test_a_chain_that_was_saved_to_a_few_decimals(rng, n, digits, dim):
    chain = repeated(rng, rng.normal(size=(n, dim)))
    assert_as_if(chain.round(digits), chain, 1.3)


@pytest.mark.parametrize("n", [1000, 30_000])
def test_significant_digits(rng, n):
    for x in rng.normal(100, 15, n), rng.normal(size=n):
        assert_as_if(significant(x, 3), x, 1.3)
    assert_as_if(significant(x := rng.lognormal(size=n), 2), x, 1.6)


@pytest.mark.parametrize("n", [3000, 30_000])
def test_rounding_under_a_logarithm(rng, n):
    x = rng.lognormal(size=n)
    assert_as_if(x.round(2).clip(0.01), x, 1.4, domain=Positive())


@pytest.mark.parametrize("n", [5000, 100_000])
def test_values_that_were_rounded_twice(rng, n):
    hours = rng.normal(8, 1, n)
    assert_as_if((np.round(60 * hours) / 60).round(2), hours, 1.6)
    celsius = np.round((rng.normal(59, 12, n).round() - 32) / 1.8)
    heights = KDE(celsius).pdf(np.arange(13, 18))
    assert heights.min() > 0.9 * heights.max()


def test_a_histogram_with_bins_that_grow(rng):
    counts, edges = np.histogram(rng.lognormal(size=200_000), np.geomspace(0.02, 50, 40))
    kde = KDE(np.sqrt(edges[1:] * edges[:-1]), weights=counts, counts=True)
    # One width must blur the widest busy bins, and so it blurs the peak too.
    assert kde.pdf([0.37, 1]) == pytest.approx(stats.lognorm(1).pdf([0.37, 1]), rel=0.25)


@pytest.mark.parametrize("dim", [4, 20])
@pytest.mark.parametrize("copy", [np.float32, lambda x: x.round(4)])
def test_near_twins_do_not_collapse_the_kernel(rng, dim, copy):
    x = rng.normal(size=(500, dim))
    assert_as_if(np.vstack([x, copy(x)]), x, 1.2)


def test_a_column_that_repeats_within_groups_draws_no_lines(rng):
    groups = rng.normal(size=1000)
    found = KDE(np.column_stack([np.repeat(groups, 20), rng.normal(size=20_000)])).bandwidth
    assert 0.6 < found[0] / KDE(groups).bandwidth[0] < 1.2


@pytest.mark.parametrize("kernel", ["box", "exponential", "epanechnikov", "triangular"])
def test_a_rough_kernel_draws_no_comb_either(kernel):
    x = np.random.default_rng(0).normal(30, 4, 200_000).round()
    heights = KDE(x, kernel=kernel).pdf(np.linspace(29.5, 30.5, 21))
    assert heights.std() < 0.12 * heights.mean()


def test_four_points_get_no_spike_each():
    assert KDE([1.2, 3.4, 3.5, 6.0]).bandwidth > 1

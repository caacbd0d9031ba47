import numpy as np
import pytest

from benchmarks.workloads import mix
from kdecore import KDE, compress
from kdecore._utils.validation import TooLargeError
from kdecore.methods import Caratheodory
from kdecore.methods.moments import FrequencyBox
from tests.methods import naive


@pytest.mark.parametrize("orders", [(0,), (9,), (3, 0, 2), (1, 2, 3), (1, 2, 1, 1), (1,) * 5])
def test_moments_match_the_matrix_of_waves(orders):
    rng = np.random.default_rng(0)
    points, weights = 9 * rng.normal(size=(2100, len(orders))), rng.random(2100)
    box = FrequencyBox(tuple(rng.uniform(2, 5, len(orders))), orders)
    moments = box.transformer()(box.angles(points), weights)
    expected = weights @ naive.waves(points, box.periods, orders)
    assert np.allclose(moments.ravel(), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("dim", "cutoff", "most"),
    [
        (1, 400, 170),
        pytest.param(2, 25, 460, marks=pytest.mark.slow),
        pytest.param(3, 4, 125, marks=pytest.mark.slow),
        (4, 2, 81),
        (2, 1, 1),
    ],
)
def test_the_papers_moments_are_matched(dim, cutoff, most, weighted):
    rng = np.random.default_rng(0)
    points = rng.uniform(-0.5, 0.5, (3000, dim))
    kde = KDE(points, bandwidth=0.1, weights=rng.lognormal(0, 3, 3000) if weighted else None)
    core = Caratheodory(cutoff=cutoff, period=4.0).select_fixed(kde, rng)
    waves = naive.waves(points, 4.0, [int(2 * cutoff / np.pi)] * dim)
    assert np.abs(core.weights @ waves[core.indices] - kde.weights @ waves).max() < 1e-9
    assert core.size <= most < 2 * (1 + 4 * cutoff / np.pi) ** dim + 1


def test_thousands_of_frequencies_on_one_axis():
    rng = np.random.default_rng(0)
    kde = KDE(rng.uniform(-0.02, 0.02, (300, 1)), bandwidth=1e-3)
    core = Caratheodory(cutoff=2000, period=4.0).select_fixed(kde, rng)
    waves = naive.waves(kde.points, 4.0, [int(4000 / np.pi)])
    assert np.abs(core.weights @ waves[core.indices] - kde.weights @ waves).max() < 1e-9
    assert core.size < 60


def test_a_frequency_on_the_cutoff_counts():
    for k in range(1, 200):
        assert FrequencyBox.up_to(np.array([k * np.pi / 2]), np.array([4.0])).orders == (k,)


def test_the_flat_top_kernel_loses_nothing_beyond_its_band():
    kde = KDE(np.random.default_rng(0).uniform(-0.5, 0.5, 5000), bandwidth=0.02, kernel="flat-top")
    assert compress(kde, method=Caratheodory(cutoff=2 / 0.02)).error.l2 < 1e-6
    assert compress(kde, method=Caratheodory(cutoff=1.5 / 0.02)).error.l2 > 1e-3


@pytest.mark.parametrize("period", [None, 40.0])
@pytest.mark.parametrize("dim", [1, 2, 3, 6])
@pytest.mark.parametrize("size", [1, 2, 5, 30, 100])
def test_size_is_never_exceeded(period, dim, size):
    kde = KDE(np.random.default_rng(0).normal(size=(400, dim)), bandwidth=0.3)
    assert Caratheodory(period=period).select(kde, size, np.random.default_rng(0)).size <= size


@pytest.mark.parametrize("kernel", ["gaussian", pytest.param("flat-top", marks=pytest.mark.slow)])
@pytest.mark.parametrize("norm", ["l2", "sup"])
def test_tol_is_met_with_few_points_despite_a_far_outlier(kernel, norm):
    points = np.append(np.random.default_rng(0).normal(size=3000), 1e5)
    kde = KDE(points, bandwidth=0.3, kernel=kernel)
    core = compress(kde, tol=1e-4, norm=norm, method="caratheodory")
    assert getattr(core.error, norm) <= 1e-4
    assert core.size < 100


@pytest.mark.slow
def test_units_and_shear_do_not_matter():
    points = mix(2, 3000)[0]
    shear = np.array([[1e3, 0], [5e-3, 1e-3]])
    kdes = [
        KDE(points, bandwidth=0.6),
        KDE(points * [1e3, 1e-3] + 1e4, bandwidth=[600, 6e-4]),
        KDE(points @ shear.T, covariance=0.36 * shear @ shear.T),
    ]
    for kde in kdes:
        assert compress(kde, size=300, method="caratheodory").error.l2 < 5e-3


def test_a_constant_column_costs_nothing():
    x = np.random.default_rng(0).normal(size=2000)
    kde = KDE(np.column_stack([x, np.ones(2000)]), bandwidth=0.3)
    assert compress(kde, size=50, method="caratheodory").error.l2 < 1e-4


@pytest.mark.parametrize(
    ("n", "dim", "cutoff", "message"),
    [(9000, 2, 1e3, "limit of 4,096.*adaptive"), (100, 9, 30, "GiB.*adaptive")],
)
def test_too_much_work_is_refused(n, dim, cutoff, message):
    kde = KDE(np.random.default_rng(0).random((n, dim)), bandwidth=0.1)
    with pytest.raises(TooLargeError, match=message):
        compress(kde, method=Caratheodory(cutoff=cutoff, period=4.0))


def test_bad_options():
    kde = KDE(np.arange(20.0))
    for options in {"cutoff": 0}, {"period": -1.0}, {"cutoff": np.inf}:
        with pytest.raises(ValueError, match="above zero"):
            Caratheodory(**options)
    for request in {"size": 5}, {"tol": 0.1}:
        with pytest.raises(ValueError, match="size"):
            compress(kde, method=Caratheodory(cutoff=1.0), **request)


@pytest.mark.parametrize(
    ("dim", "cutoff", "period", "most"),
    [(1, 400, 1e4, 170), (1, 50, 40.0, 45), (1, 1, 1e4, 12), (1, 50, 1e12, 45), (2, 0.1, 1e5, 45)],
)
def test_a_very_long_period_keeps_its_moments(dim, cutoff, period, most):
    rng = np.random.default_rng(0)
    kde = KDE(rng.uniform(-0.5, 0.5, (400, dim)) + 3)
    core = Caratheodory(cutoff=cutoff, period=period).select_fixed(kde, rng)
    order = int(cutoff * period / (2 * np.pi))
    orders = np.vstack([rng.integers(-order, order + 1, (300, dim)), np.full(dim, order)])
    waves = np.exp(2j * np.pi / period * kde.points @ orders.T)
    assert np.abs(core.weights @ waves[core.indices] - kde.weights @ waves).max() < 1e-9
    assert core.size <= most


def test_only_a_very_long_period_is_shortened():
    box = FrequencyBox.up_to(np.array([400.0, 400.0]), np.array([4.0, 1e4]))
    short = box.with_short_periods(np.ones(2))
    assert (short.periods[0], short.orders[0]) == (4.0, box.orders[0])
    assert short.orders[1] < box.orders[1] / 1000


@pytest.mark.parametrize("kernel", ["box", "exponential"])
def test_a_tol_that_needs_every_point_gives_the_distinct_ones(kernel):
    points = np.random.default_rng(0).normal(size=(30, 2))
    kde = KDE(np.vstack([points, points[:10]]), kernel=kernel)
    core = compress(kde, tol=1e-3, method="caratheodory")
    assert core.size == 30
    assert core.kde.pdf(points) == pytest.approx(kde.pdf(points))


def test_a_cutoff_across_a_far_outlier_is_refused():
    kde = KDE(np.append(np.linspace(0, 1, 300), 1e5), bandwidth=0.3)
    with pytest.raises(TooLargeError, match="outliers"):
        compress(kde, method=Caratheodory(cutoff=10))

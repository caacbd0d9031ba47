import numpy as np
import pytest

from kdecore import KDE
from kdecore.domains import HeavyTailed, Periodic, Positive, Sphere
from tests.density.functionals import naive

slow = pytest.mark.slow


@pytest.mark.parametrize("name", naive.CASES)
def test_the_gradient_is_the_slope_of_the_density(name):
    kde, _ = naive.case(name)
    queries = kde.sample(30, rng=0)
    expected = naive.gradient(kde, queries)
    assert kde.gradient(queries) == pytest.approx(expected, abs=1e-6 * np.abs(expected).max())


@slow
@pytest.mark.parametrize(
    ("d", "options"),
    [
        (1, {}),
        (1, {"kernel": "flat-top"}),
        (2, {"bounds": [(0, 1), None], "domain": [None, Periodic(0, 1)]}),
        (2, {"kernel": "biweight"}),
        (9, {"bounds": [(0, 1)] * 9}),
        (5, {}),
    ],
)
def test_the_gradient_at_many_queries(d, options):
    rng = np.random.default_rng(d)
    n = 20_000 if d < 3 else 500
    kde = KDE(rng.random((n, d)) ** 2, bandwidth=0.05 if d < 3 else 0.1, **options)
    queries = kde.points[: n // 4] * 0.99 + 1e-4
    expected, found = naive.gradient(kde, queries[:8]), kde.gradient(queries)[:8]
    assert found == pytest.approx(expected, abs=1e-7 * np.abs(expected).max())


def test_the_gradient_is_zero_outside_the_domain():
    assert KDE([1, 2], domain=Positive()).gradient([-1, 0, 1e-320]).tolist() == [[0]] * 3
    assert KDE([1, 2], bounds=(0, 3)).gradient([-1, 0]) == pytest.approx(0, abs=1e-15)
    assert KDE([1, 2]).gradient([]).shape == (0, 1)


@slow
@pytest.mark.parametrize("name", [name for name in naive.CASES if "kinked" not in name])
def test_the_modes_are_the_peaks_of_a_fine_grid(name):
    kde, box = naive.case(name)
    assert kde.pdf(kde.modes(), tol=0) == pytest.approx(naive.mode_heights(kde, box), rel=1e-7)


@pytest.mark.parametrize(
    ("points", "options", "expected"),
    [
        ([350, 10], {"bandwidth": 20, "domain": Periodic(0, 360)}, [[0]]),
        ([0.5, 9], {"bandwidth": 1, "bounds": (0, None)}, [[0], [9]]),
        ([1.0], {"bandwidth": 2, "domain": Positive()}, [[np.exp(-4)]]),
        ([5.0], {"bandwidth": 3, "domain": HeavyTailed(centre=5, scale=1)}, [[5]]),
        ([[178, 0], [-174, 0]], {"bandwidth": 9, "domain": Sphere()}, [[-178, 0]]),
        ([0, 0, 1e9], {"bandwidth": 1}, [[0], [1e9]]),
        ([0, 0.5], {"bandwidth": 1, "kernel": "exponential", "weights": [1, 1.1]}, [[0.5], [0]]),
        ([[0] * 5, [1] + [0] * 4, [9] * 5], {"bandwidth": 1}, [[0.5] + [0] * 4, [9] * 5]),
    ],
)
def test_known_modes(points, options, expected):
    assert KDE(points, **options).modes() == pytest.approx(np.array(expected), abs=1e-6)


def test_a_mode_at_the_pole():
    ring = [[longitude, 85] for longitude in range(0, 360, 60)]
    assert KDE(ring, bandwidth=8, domain=Sphere()).modes()[:, 1] == pytest.approx([90])


def test_a_triangle_has_more_modes_than_points():
    angles = 2 * np.pi * np.arange(3) / 3
    modes = KDE(np.column_stack([np.cos(angles), np.sin(angles)]), bandwidth=0.72).modes()
    assert len(modes) == 4
    assert np.abs(modes).sum(axis=1).min() < 1e-6


@slow
def test_a_saddle_is_no_mode_and_a_plateau_is_one():
    saddle = KDE([[-1.5] * 4, [0] * 4, [1.5] * 4], weights=[1, 1e-3, 1], bandwidth=1)
    assert len(saddle.modes()) == 2
    angles = np.arange(200) * np.pi / 100
    assert len(KDE(np.column_stack([np.cos(angles), np.sin(angles)]), bandwidth=0.2).modes()) == 1
    assert len(KDE(np.arange(40), bandwidth=0.6, domain=Periodic(0, 40)).modes()) == 40
    assert len(KDE([-1, 1], bandwidth=1).modes()) == 1
    assert len(KDE(np.arange(200), bandwidth=3).modes()) == 1
    assert len(KDE(np.arange(360), bandwidth=9, domain=Periodic(0, 360)).modes()) == 1


@slow
def test_an_outlier_changes_the_search_but_not_the_modes():
    points = np.random.default_rng(0).normal(size=(3000, 2))
    by_grid = KDE(points, bandwidth=0.25).modes()
    by_points = KDE(np.vstack([points, [1e5, 1e5]]), bandwidth=0.25).modes()
    assert len(by_grid) > 5
    assert np.sort(by_points[:, 0]) == pytest.approx(np.sort([*by_grid[:, 0], 1e5]), abs=1e-5)


def test_refusals():
    with pytest.raises(ValueError, match="step function"):
        KDE([0, 1], kernel="box").gradient(0)
    with pytest.raises(ValueError, match="step function"):
        KDE([0, 1], kernel="box").modes()
    with pytest.raises(ValueError, match="negative values"):
        KDE([0, 1], kernel="flat-top").modes()
    with pytest.raises(ValueError, match="compress the estimate"):
        KDE(np.random.default_rng(0).random((50_000, 4)), bandwidth=1e-3).modes()

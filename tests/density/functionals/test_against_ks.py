"""The plug-in matrix, and values that R's ks 1.15.1 gives for the Old Faithful data."""

from pathlib import Path

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermeval
from scipy.linalg import eigvalsh

from kdecore import KDE
from kdecore.density.bandwidth.derivative_functionals import functionals

GEYSER = np.loadtxt(
    Path(__file__).with_name("faithful.csv"), delimiter=",", skiprows=3, encoding="utf-8"
)
WITH_THE_ONE_BEFORE = np.hstack([GEYSER[1:], GEYSER[:-1]])
HPI = {
    2: [[0.0632680246, 0.604186243], [0.604186243, 11.191777455]],
    3: [
        [0.0542385072, 0.557430924, -0.0227082596],
        [0.557430924, 8.534541868, -0.225723201],
        [-0.0227082596, -0.225723201, 0.0577712449],
    ],
    4: [
        [0.0840695867, 0.876928334, -0.0407939473, -0.491009754],
        [0.876928334, 12.245113213, -0.4207284753, -5.853950899],
        [-0.0407939473, -0.4207284753, 0.0848089271, 0.893287486],
        [-0.491009754, -5.853950899, 0.893287486, 12.624560753],
    ],
}


def plug_in(points, **options):
    return KDE(points, covariance="plug-in", **options).covariance


@pytest.mark.parametrize("d", HPI)
def test_the_matrix_is_that_of_hpi(d):
    found = plug_in(GEYSER if d == 2 else WITH_THE_ONE_BEFORE[:, :d])
    assert eigvalsh(found, HPI[d]) == pytest.approx(1, abs=1e-3)


def test_on_a_line_it_is_near_the_binned_rule_of_ks():
    assert plug_in(GEYSER[:, 1]) ** 0.5 == pytest.approx(2.63572451, rel=0.01)


def test_levels_and_modes():
    """By contourLevels(approx = 2) on 601 × 601 nodes, and by kms."""
    kde = KDE(GEYSER, covariance=HPI[2])
    levels = [0.0232631724, 0.0154689198, 0.0079296107, 0.0034465365]
    assert kde.level([0.25, 0.5, 0.75, 0.9]) == pytest.approx(levels, rel=0.01)
    modes = np.array([[4.37652247, 80.7891291], [1.93536268, 54.7989161]])
    assert kde.modes() == pytest.approx(modes, abs=1e-4)


@pytest.mark.parametrize("d", [1, 2, 4])
def test_counts_are_repeated_rows(d):
    points, counts = WITH_THE_ONE_BEFORE[:, :d], np.arange(271) % 3
    counted = plug_in(points, weights=counts, counts=True)
    assert counted == pytest.approx(plug_in(points.repeat(counts, axis=0)), rel=1e-4)


def test_it_follows_the_units():
    points, units = WITH_THE_ONE_BEFORE[:, :3], np.array([1e-30, 1, 1e40])
    found = plug_in((points + 1e6) * units) / np.outer(units, units)
    assert found == pytest.approx(plug_in(points), rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("tails", [np.inf, 1])
@pytest.mark.parametrize(
    "orders",
    [[[6]], [[6, 0], [5, 1], [4, 2]], [[4, 0, 0], [2, 1, 1]], [[1, 1, 1, 1], [0, 2, 0, 2]]],
)
def test_the_functionals_are_sums_over_pairs(orders, tails):
    """Heavy tails make it cut space, and leave the dense parts to the transform."""
    rng, d, n = np.random.default_rng(0), len(orders[0]), 1200
    points = rng.normal(size=(n, d)) if tails == np.inf else rng.standard_t(tails, (n, d))
    weights, pilot = rng.dirichlet(np.ones(n)), 1.5
    gaps = (points.T[:, :, None] - points.T[:, None]) / pilot
    pairs = np.outer(weights, weights) * np.exp(-np.square(gaps).sum(axis=0) / 2)
    expected = [
        np.sum(
            pairs * np.prod([hermeval(u, [0] * k + [1]) for u, k in zip(gaps, r, strict=True)], 0)
        )
        for r in orders
    ] / ((2 * np.pi) ** (d / 2) * np.float64(pilot) ** (d + sum(orders[0])))
    found = functionals(points, weights, pilot, np.array(orders))
    assert found == pytest.approx(expected, abs=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("shape", "message"), [((50, 11), "at most 10 columns"), ((43_000, 4), "at most 42,000 rows")]
)
def test_what_would_take_too_long_is_refused(shape, message):
    with pytest.raises(ValueError, match=message):
        plug_in(np.random.default_rng(0).random(shape))

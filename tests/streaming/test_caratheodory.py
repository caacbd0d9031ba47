import numpy as np
import pytest

from kdecore.streaming.caratheodory import reduce_locally


@pytest.mark.parametrize(("d", "degree"), [(1, 5), (2, 4), (3, 3), (4, 2), (8, 1)])
def test_each_group_keeps_its_low_moments(d, degree):
    rng = np.random.default_rng(d)
    points, weights = rng.normal(size=(4000, d)), rng.random(4000)
    new, order, starts = reduce_locally(points, weights, 1000, rng)
    assert new.min() == 0
    assert np.count_nonzero(new) <= 1000
    powers = (points @ rng.normal(size=d)) ** np.arange(degree + 1)[:, None]
    before, after = (
        np.add.reduceat((powers * w)[:, order], starts[:-1], 1) for w in (weights, new)
    )
    np.testing.assert_allclose(after, before, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("shape", ["identical", "collinear", "lattice"])
def test_degenerate_rows_are_reduced_too(shape):
    rng = np.random.default_rng(0)
    points = {
        "identical": np.ones((4000, 2)),
        "collinear": rng.normal(size=(4000, 1)) * [1, 2],
        "lattice": rng.integers(4, size=(4000, 2)) / 50,
    }[shape]
    new = reduce_locally(points, np.ones(4000), 1000, rng).weights
    assert np.count_nonzero(new) <= 1000
    np.testing.assert_allclose(new @ np.c_[points**0, points], [4000, 4000, *points.sum(0)], 1e-6)


@pytest.mark.slow
def test_the_new_weights_are_unbiased():
    rng = np.random.default_rng(0)
    points, weights = rng.random((24, 1)), 1 + rng.random(24)
    draws = np.array([reduce_locally(points, weights, 6, rng).weights for _ in range(1500)])
    assert (abs(draws.mean(axis=0) - weights) < 4 * draws.std(axis=0) / np.sqrt(1500)).all()

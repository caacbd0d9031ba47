import numpy as np
import pytest
from scipy import stats

from kdecore import KDE
from kdecore import targets as t


class Shifted:
    """A user's target, with no transform."""

    support = (3.0, 5.0)
    law = stats.beta(3, 4, loc=3, scale=2)

    def pdf(self, x):
        return self.law.pdf(x)

    def sample(self, n, *, rng):
        return self.law.rvs(n, random_state=rng)


@pytest.mark.parametrize("kernel", ["gaussian", "flat-top", "epanechnikov"])
@pytest.mark.parametrize("target", [t.Plateau(2.0), t.MarronWand(12), t.Bumps(), Shifted()])
def test_loss_is_the_integral_of_the_squared_gap(target, kernel):
    rng = np.random.default_rng(0)
    kde = KDE(target.sample(9, rng=rng), bandwidth=0.05, kernel=kernel, weights=rng.random(9))
    x, step = np.linspace(-9, 9, 40_001, retstep=True)
    expected = np.sqrt(step * np.sum((kde.pdf(x) - target.pdf(x)) ** 2))
    assert t.l2_loss(target, kde) == pytest.approx(expected, rel=2e-5)


def test_loss_in_the_plane_with_a_bandwidth_for_each_axis():
    target = t.Bumps(1.0, 2, cells=4)
    kde = KDE(target.sample(20, rng=0), bandwidth=[0.04, 0.09])
    axis, step = np.linspace(-1, 1, 301, retstep=True)
    x = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    expected = step * np.linalg.norm(kde.pdf(x) - target.pdf(x))
    assert t.l2_loss(target, kde) == pytest.approx(expected, rel=1e-5)


def test_loss_on_the_torus_wraps_the_estimate():
    target, x = t.Torus(2.0), np.arange(2**15) / 2**15 - 0.5
    kde = KDE([-0.49, 0.3], bandwidth=0.05)
    wrapped = kde.pdf(x - 1) + kde.pdf(x) + kde.pdf(x + 1)
    assert t.l2_loss(target, kde) ** 2 == pytest.approx(np.mean((wrapped - target.pdf(x)) ** 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "kernel"),
    [
        (t.Lacunary(1.0), "flat-top"),
        (t.Lacunary(2.0, 2), "gaussian"),
        (t.Torus(1.0), "gaussian"),
        (t.Plateau(1.0), "gaussian"),
        (t.Bumps(1.0, cells=6), "gaussian"),
        (t.Oscillating(1.0), "gaussian"),
        (t.Cusp(1.0), "gaussian"),
        (t.MarronWand(10), "gaussian"),
    ],
    ids=repr,
)
def test_mean_squared_loss_is_the_exact_mise(target, kernel):
    options = {"bandwidth": 0.02, "kernel": kernel}
    estimates = (KDE(target.sample(300, rng=seed), **options) for seed in range(60))
    squares = [t.l2_loss(target, kde) ** 2 for kde in estimates]
    exact = t.exact_mise(target, 300, **options)
    assert abs(np.mean(squares) - exact) < 3.5 * stats.sem(squares) < 0.25 * exact


@pytest.mark.parametrize("number", [1, 3, 11, 14])
def test_mise_matches_the_closed_form_for_mixtures(number):
    target, n, h = t.MarronWand(number), 500, 0.1
    w, means, sds = target.components.T

    def overlap(k):
        scale = np.sqrt(k * h**2 + np.add.outer(sds**2, sds**2))
        return w @ stats.norm.pdf(np.subtract.outer(means, means), scale=scale) @ w

    squared_bias = overlap(2) - 2 * overlap(1) + overlap(0)
    variance = (1 / (2 * np.sqrt(np.pi) * h) - overlap(2)) / n
    assert t.exact_mise(target, n, bandwidth=h) == pytest.approx(squared_bias + variance, rel=1e-6)
    assert t.exact_bias(target, bandwidth=h) ** 2 == pytest.approx(squared_bias, rel=1e-5)


def test_a_wrong_support_is_refused():
    narrow = Shifted()
    narrow.support = (3.0, 4.0)
    with pytest.raises(ValueError, match="integrate to 1"):
        t.exact_bias(narrow, bandwidth=0.1)
    with pytest.raises(ValueError, match="outside the target's support"):
        t.l2_loss(t.Lacunary(), KDE([0.7], bandwidth=0.1))

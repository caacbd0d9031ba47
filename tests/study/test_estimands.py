"""Each truth against a closed form."""

import math

import numpy as np
import pytest
from scipy import special, stats

from kdecore.study import estimands
from kdecore.targets import Cusp, Lacunary, MarronWand, Plateau, Torus
from kdecore.targets.quadrature import mesh, midpoints


class Bare:
    """A law with nothing but what a target must have."""

    def __init__(self, law):
        self.law = law
        self.support = [law.support()]

    def pdf(self, x):
        return self.law.pdf(x[:, 0])

    def sample(self, n, *, rng):
        return self.law.rvs(n, random_state=rng)


@pytest.mark.parametrize(
    ("law", "energy", "mode"),
    [
        (stats.norm(1000, 0.01), 50 / math.sqrt(math.pi), 1000),
        (stats.cauchy(), 1 / (2 * math.pi), 0),
        (stats.lognorm(1), math.exp(0.25) / (2 * math.sqrt(math.pi)), 1 / math.e),
        (stats.weibull_max(1), 0.5, 0),
        (stats.beta(2, 3), 48 / 35, 1 / 3),
    ],
)
def test_a_bare_target_gives_the_closed_forms(law, energy, mode):
    target, levels = Bare(law), np.linspace(0.001, 0.999, 20)
    assert estimands.Energy()(target) == pytest.approx(energy, rel=1e-8)
    assert estimands.Entropy()(target) == pytest.approx(law.entropy(), abs=1e-8)
    assert estimands.Mode()(target) == pytest.approx(mode, abs=1e-6)
    np.testing.assert_allclose(estimands.CDF()(target)(law.ppf(levels)), levels, atol=1e-7)


def test_several_dimensions():
    covariance = np.array([[1, 0.9], [0.9, 1]])
    law = stats.multivariate_normal([1, 2], covariance)
    assert estimands.Energy()(law) == pytest.approx(1 / (4 * math.pi * math.sqrt(0.19)))
    assert estimands.Mode()(law) == pytest.approx([1, 2])
    assert estimands.Entropy()(Cusp(1.0, 5)) == pytest.approx(5 * stats.beta(2, 2).entropy())


@pytest.mark.parametrize("dim", [1, 2])
def test_a_plateaus_entropy_is_that_on_a_grid(dim):
    target = Plateau(1.0, dim, octaves=2)
    on_grid = special.entr(target.pdf(mesh([midpoints(-0.5, 0.5, 601)] * dim))).mean()
    assert estimands.Entropy()(target) == pytest.approx(on_grid, abs=1e-5)


@pytest.mark.parametrize("order", [1, 2])
def test_the_derivative_of_a_rough_series_is_that_of_its_terms(order):
    target, x = Torus(2.0), np.linspace(-0.5, 0.5, 101)
    omega = 2 * np.pi * target.frequencies
    exact = np.cos(np.outer(x, omega) + order * np.pi / 2) @ (target.amplitudes * omega**order)
    found = estimands.Derivative(order)(target)(x)
    np.testing.assert_allclose(found, exact, atol=1e-4 * np.abs(exact).max())


def test_a_derivative_is_one_sided_at_an_end_and_zero_beyond():
    found = estimands.Derivative(1)(stats.expon())([-1, 0, 1])
    np.testing.assert_allclose(found, [0, -1, -1 / math.e], atol=1e-8)


@pytest.mark.parametrize(
    ("estimand", "target", "message"),
    [
        (estimands.Energy(), stats.gamma(0.4), "infinite"),
        (estimands.Mode(), MarronWand(6), "no one mode"),
        (estimands.Mode(), stats.uniform(), "no one mode"),
        (estimands.Derivative(2), Lacunary(1.0), "raise beta"),
        (estimands.CDF(), Cusp(1.0, 2), "on the line"),
    ],
)
def test_a_truth_that_does_not_exist_is_refused(estimand, target, message):
    with pytest.raises(ValueError, match=message):
        estimand(target)

import math

import numpy as np
import pytest
from scipy import integrate, stats

import kdecore
from kdecore.study import Lp, Pointwise, Study
from kdecore.study.losses import resolve
from kdecore.targets import Cusp, Lacunary, Torus, exact_bias, exact_mise, l2_loss

TARGET = Cusp(2.0)


def guess(x):
    """A density with mass outside the target's support."""
    return stats.norm.pdf(x, 0.05, 0.2).prod(axis=1)


def integral(integrand):
    def at(x):
        return integrand(guess(np.array([[x]]))[0], TARGET.pdf(x))

    return integrate.quad(at, -2, 2, points=[-0.5, 0.5], epsabs=1e-7)[0]


@pytest.mark.parametrize("p", [1, 2, 3.5])
def test_an_lp_loss_is_its_integral(p):
    expected = integral(lambda g, f: abs(g - f) ** p) ** (1 / p)
    assert resolve(f"L{p}")(TARGET, guess) == pytest.approx(expected, rel=1e-4)


def test_the_other_losses_are_their_definitions():
    hellinger = math.sqrt(integral(lambda g, f: (g**0.5 - f**0.5) ** 2) / 2)
    assert resolve("hellinger")(TARGET, guess) == pytest.approx(hellinger, rel=1e-4)
    x = np.linspace(-1, 1, 20_001)[:, None]
    gaps = abs(guess(x) - TARGET.pdf(x))
    assert resolve("sup")(TARGET, guess) == pytest.approx(gaps.max(), rel=1e-5)
    assert resolve("pointwise(-0.25)")(TARGET, guess) == pytest.approx(gaps[7500])
    assert Lp(2000)(TARGET, guess) == pytest.approx(gaps.max(), rel=0.01)


@pytest.mark.parametrize(
    "target", [Lacunary(), Torus(), pytest.param(Cusp(2.0, 2), marks=pytest.mark.slow)], ids=repr
)
def test_quadrature_gives_parsevals_loss(target):
    kde = kdecore.KDE(target.sample(200, rng=0), bandwidth=0.05)
    assert Lp(2)(target, kde) == pytest.approx(l2_loss(target, kde), rel=2e-3)


def test_five_dimensions_are_measured_by_importance_sampling():
    target = Cusp(2.0, 5)
    overlap = integral(lambda g, f: g * f) ** 5
    expected = math.sqrt(integral(lambda g, _: g * g) ** 5 - 2 * overlap + target.energy)
    assert Lp(2)(target, guess) == pytest.approx(expected, rel=0.03)


def test_scipys_estimate_is_asked_in_its_own_shape():
    x = TARGET.sample(50, rng=0)
    estimate = stats.gaussian_kde(x.T)
    assert Lp(1)(TARGET, estimate) == pytest.approx(Lp(1)(TARGET, lambda x: estimate(x.T)))


def test_rows_of_weight_zero_play_no_part_in_the_exact_loss():
    padded = kdecore.KDE([0.1, 0.2, 7.0], bandwidth=0.1, weights=[1, 1, 0])
    assert l2_loss(TARGET, padded) == l2_loss(TARGET, kdecore.KDE([0.1, 0.2], bandwidth=0.1))


def test_the_risk_splits_into_the_exact_bias_and_variance():
    n, h = 300, 0.02
    study = Study(targets=[Lacunary()], n=[n], bandwidth=h, losses=["l2", "l1"], replicates=60)
    (row,) = study.run().bias_variance
    bias = exact_bias(Lacunary(), bandwidth=h) ** 2
    variance = exact_mise(Lacunary(), n, bandwidth=h) - bias
    assert abs(row["squared_bias"] - bias) < 3 * row["squared_bias_se"] < 0.2 * bias
    assert abs(row["variance"] - variance) < 3 * row["variance_se"] < 0.3 * variance


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Lp(0.5), "at least 1"),
        (lambda: Pointwise(math.nan), "x"),
        (lambda: resolve("kl"), "unknown loss 'kl'"),
        (lambda: Lp(1)(TARGET, 3.0), "function of x"),
        (lambda: Lp(1)(TARGET, lambda x: 1.0), "one finite value for each row"),
        (lambda: Lp(1)(TARGET, lambda x: x * math.nan), "one finite value for each row"),
        (lambda: resolve(lambda f, g: [1, 2])(TARGET, guess), "one finite number"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

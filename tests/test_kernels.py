import numpy as np
import pytest
from scipy import integrate, stats

from kdecore import KDE, kernels
from kdecore._summation.profiles import ENVELOPE_STEP, autocorrelation_of, exp_negative, profile_of
from tests import naive

OWN = {"cosine": naive.Cosine(), "trapezium": naive.Trapezium()}
ALL = kernels.KERNELS | OWN
DENSITIES = [name for name in ALL if name != "flat-top"]


def moment(kernel, weight):
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half = kernel.radius / 4000
    u = half * (np.arange(1, 4000, 2)[:, None] + nodes)
    return 2 * half * (weight(u) * kernel.pdf(u)).sum(axis=0) @ weights


@pytest.mark.parametrize("name", kernels.KERNELS)
def test_mass_variance_and_transform(name):
    kernel = ALL[name]
    assert moment(kernel, np.ones_like) == pytest.approx(1, abs=1e-11)
    assert moment(kernel, np.square) == pytest.approx(float(name != "flat-top"), abs=1e-6)
    for omega in 0.0, 0.7, 1.4, 3.0:
        expected = moment(kernel, lambda u, omega=omega: np.cos(omega * u))
        assert kernels.transform(name, omega) == pytest.approx(expected, abs=1e-11)


def test_own_kernel_gets_a_transform():
    kernel = naive.Cosine()
    expected = np.cos(0.9 * kernel.radius) / (1 - (1.8 * kernel.radius / np.pi) ** 2)
    assert kernels.transform(kernel, 0.9) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("u", [0.0, 1.3, 17.0, 90.0])
def test_flat_top_inverts_its_transform(u):
    kernel = kernels.FlatTop()
    expected = integrate.quad(kernel.transform, 0, 2, weight="cos", wvar=u, epsabs=1e-13)[0] / np.pi
    assert kernel.pdf(u) == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize("name", DENSITIES)
def test_cdf_and_draws_follow_the_density(name):
    kde = KDE([0.0], bandwidth=1, kernel=ALL[name])
    expected = 0.5 + integrate.quad(lambda u: kde.pdf(u)[0], 0, 1.1, points=[0.7])[0]
    assert kde.cdf([-1.1, 1.1]) == pytest.approx([1 - expected, expected], abs=1e-8)
    assert stats.kstest(kde.sample(20_000, rng=1)[:, 0], kde.cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", [*kernels.KERNELS, "cosine"])
def test_profiles_match_the_kernel_and_stay_under_their_envelopes(name):
    kernel, u = ALL[name], np.random.default_rng(0).normal(0, 10, 3000) ** 3 / 300
    profile, convolved = profile_of(kernel), autocorrelation_of(kernel)
    assert profile.accurate
    assert profile.height * profile(u) == pytest.approx(kernel.pdf(u), abs=1e-13)
    expected = naive.autocorrelation(kernel, np.append(u, 0)).astype(float)
    assert convolved(u) == pytest.approx(expected[:-1] / expected[-1], abs=2e-3)
    assert convolved.height == pytest.approx(moment(kernel, kernel.pdf), rel=1e-10)
    for each in profile, convolved:
        steps = np.minimum(np.abs(u) / ENVELOPE_STEP, len(each.envelope) - 1).astype(int)
        assert (np.abs(each(u)) <= each.envelope[steps] + 1e-15).all()


def test_vectorised_exponential():
    x = np.concatenate([np.linspace(0, 40, 2001), [300, 700]])
    assert [exp_negative(value) for value in x] == pytest.approx(np.exp(-x), rel=1e-13, abs=0)
    assert exp_negative(1e300) == exp_negative(np.inf) == 0


@pytest.mark.parametrize(
    ("radius", "pdf", "message"),
    [
        (np.inf, stats.cauchy.pdf, "radius must be"),
        (1.0, np.ones_like, "integrate to 1"),
        (30.0, stats.expon.pdf, "be even"),
    ],
)
def test_a_faulty_kernel_is_refused(radius, pdf, message):
    kernel = type("Faulty", (), {"radius": radius, "pdf": staticmethod(pdf)})()
    with pytest.raises(ValueError, match=message):
        KDE([0, 1], kernel=kernel)

"""Coresets on each domain, and their errors."""

import numpy as np
import pytest

from kdecore import KDE, compress, methods
from kdecore.density.certificate.sphere import least_degree
from kdecore.domains import Sphere
from kdecore.methods.variable import problem_of
from kdecore.sklearn import CoresetKernelDensity
from tests.density.domains import naive
from tests.density.domains.cases import LARGE, large, small


@pytest.mark.parametrize("method", ["adaptive", "random"])
@pytest.mark.parametrize("name", [name for name in LARGE if name != "widest circle"])
@pytest.mark.slow
def test_the_error_is_the_domains_own(name, method):
    kde = KDE(LARGE[name][0][:400], **LARGE[name][1])
    core = compress(kde, size=3 if "wide" in name else 12 * kde.dim, method=method, rng=0)
    np.testing.assert_array_equal(core.kde.points, kde.points[core.indices])
    l2, sup = naive.errors(kde, core.kde, 110 if kde.dim == 2 else 600)
    assert core.error.certified == core.error.l2_certified == (kde.factors is None)
    if core.error.certified:
        assert l2 <= core.error.l2 <= 1.02 * l2
        assert sup <= core.error.sup <= 4 * sup
    else:
        assert core.error.l2 == pytest.approx(l2, rel=0.15)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        (name, method)
        for name in ["circle", "heavy", "sphere", "variable"]
        for method in sorted(methods.METHODS)
        if (name, method) != ("variable", "caratheodory")  # That pair is refused.
    ],
)
@pytest.mark.slow
def test_every_method_meets_a_tolerance(name, method):
    core = compress(kde := large(name), tol=0.15, method=method, rng=0)
    assert core.size < kde.n
    assert naive.errors(kde, core.kde, 80 if kde.dim == 2 else 400)[0] <= 0.16


@pytest.mark.parametrize("name", ["circle", "wide circle", "positive", "wide sphere"])
@pytest.mark.slow
def test_the_relative_error_is_a_bound(name):
    core = compress(kde := small(name), tol=0.05, norm="relative", floor=0.01, rng=0)
    nodes, smooth, own = naive.quadrature(kde, 100)
    f, g = (naive.pdf(each, nodes) * own / smooth for each in (kde, core.kde))
    assert (abs(g - f) / np.maximum(f, 0.01 * f.max())).max() <= core.error.relative <= 0.05


@pytest.mark.slow
def test_a_flat_top_kernel_is_certified_on_a_circle():
    core = compress(kde := small("circle", kernel="flat-top"), size=20, rng=0)
    l2, sup = naive.errors(kde, core.kde)
    assert l2 <= core.error.l2 <= 1.02 * l2
    assert sup <= core.error.sup


@pytest.mark.slow
def test_a_very_narrow_kernel_on_the_sphere_is_only_estimated():
    kde = KDE(LARGE["sphere"][0] / 100, bandwidth=0.1, domain=Sphere())
    assert not compress(kde, size=200, method="random", rng=0).error.l2_certified


@pytest.mark.parametrize("name", ["circle", "positive", "sphere", "variable"])
@pytest.mark.slow
def test_noise_is_a_tenth_of_the_sampling_error(name):
    core = compress(kde := large(name), tol="noise", rng=0)
    halves = [kde._take(rows, np.ones(1500)) for rows in np.arange(3000).reshape(2, -1)]
    sampling_error = naive.errors(*halves, 80 if kde.dim == 2 else 400)[0] / 2
    assert 0.04 < core.error.l2 / sampling_error < 0.2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["variable plane", "variable sphere"])
def test_variable_kernel_means_agree_with_all_pairs(name):
    problem = problem_of(large(name)._flat)
    exact = problem.kernel(problem.points, problem.points) @ problem.weights
    np.testing.assert_allclose(problem.means(problem.points), exact, atol=1e-9 * exact.max())


@pytest.mark.parametrize("concentration", [0.1, 30, 1e4])
def test_the_legendre_series_is_cut_where_it_may_be(concentration):
    angles = np.linspace(0, min(np.pi, 12 / np.sqrt(concentration)), 200)
    exact, degree = np.exp(concentration * (np.cos(angles) - 1)), least_degree(concentration, 1e-6)

    # The Chebyshev interpolant is nearly the best polynomial of its degree.
    def gap(degree):
        fit = np.polynomial.Chebyshev.interpolate(lambda z: np.exp(concentration * (z - 1)), degree)
        return abs(fit(np.cos(angles)) - exact).max()

    assert gap(degree) < 1e-6 < gap(degree // 2)


@pytest.mark.slow
def test_haversine_agrees_with_scikit_learn():
    from sklearn.neighbors import KernelDensity

    X, options = np.radians(LARGE["sphere"][0][:, ::-1]), {"bandwidth": 0.1, "metric": "haversine"}
    ours = CoresetKernelDensity(tol=1e-3, **options).fit(X)
    inner = X[np.argsort(theirs := KernelDensity(**options).fit(X).score_samples(X))[-2000:]]
    np.testing.assert_allclose(ours.score_samples(inner), np.sort(theirs)[-2000:], atol=0.02)
    assert np.median(ours.coreset_.kde.pdf(np.degrees(ours.sample(500, 0)[:, ::-1]))) > 0.1

"""What `KDE(x)` gives with no options, and the rule's parts against their slow twins."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist

from benchmarks import default_matrix, default_risk
from kdecore import KDE, Variable
from kdecore.density.bandwidth.auto import Cloud, Shape
from kdecore.density.bandwidth.auto.mixture import Mixture, fit_mixture, normal_factor
from kdecore.density.bandwidth.auto.neighbours import by_likelihood
from kdecore.density.bandwidth.auto.shapes import at_least, minimise_mise
from kdecore.density.bandwidth.auto.spectrum import Spectrum
from kdecore.density.bandwidth.sample import Sample

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def correlated(rng, n, rho, dim=2):
    lags = np.abs(np.subtract.outer(range(dim), range(dim)))
    return rng.multivariate_normal(np.zeros(dim), rho**lags, n)


def cloud_of(points, weights=None):
    return Cloud.of(Sample.of(points, weights, counts=False, names=None))


@pytest.mark.parametrize("dim", [1, 2, 3, 5])
@pytest.mark.parametrize("outlier", [9999, 1e300])
def test_an_outlier_changes_nothing(rng, dim, outlier):
    x = rng.normal(size=(1500, dim))
    found = KDE(np.vstack([x, np.full(dim, outlier)])).bandwidth
    assert found == pytest.approx(KDE(x).bandwidth, rel=0.03)


def test_the_heights_of_a_wide_peak_and_a_narrow_one(rng):
    assert KDE(np.append(rng.normal(size=10**4), 9999)).pdf(0) == pytest.approx(0.39, abs=0.02)
    x = np.append(rng.normal(size=5000), rng.normal(4, 0.1, 5000))
    assert KDE(x).pdf(4) == pytest.approx(1.95, abs=0.08)


def test_a_lognormal_keeps_its_mass_above_zero(rng):
    kde = KDE(rng.lognormal(0, 2, 10**5))
    assert kde.cdf(0) < 0.01
    assert kde.ppf(0.5) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("options", [{}, {"bounds": [(-6, 6)] * 2}, {"kernel": "biweight"}])
def test_a_contour_holds_its_share_of_a_correlated_sample(rng, options):
    kde = KDE(correlated(rng, 10**4, 0.99), **options)
    inside = kde.pdf(correlated(rng, 10**4, 0.99)) > kde.level(0.68)
    assert inside.mean() == pytest.approx(0.70, abs=0.025)
    assert (kde.covariance is None) == bool(options)


@pytest.mark.parametrize("dim", [2, 3, 6])
def test_the_kernel_tilts_only_where_the_data_do(rng, dim):
    x = correlated(rng, 2000, 0.9, dim)
    best = np.cov(x.T) * normal_factor(2000, dim) ** 2
    assert np.linalg.eigvals(np.linalg.solve(best, KDE(x).covariance)) == pytest.approx(1, abs=0.2)
    assert KDE(x, bandwidth="auto:diagonal").covariance is None
    assert KDE(x, bandwidth=Variable("auto")).covariance is None
    assert KDE(rng.normal(size=(2000, dim))).covariance is None


@pytest.mark.parametrize("dim", [1, 2, 3, 5])
@pytest.mark.parametrize("gap", [30, 1e9])
def test_many_far_clusters_get_the_bandwidth_of_one(rng, dim, gap):
    x = rng.normal(size=(7, 400, dim)) + gap * rng.permutation(7 * dim).reshape(7, 1, dim)
    found = KDE(x.reshape(-1, dim)).bandwidth
    assert stats.gmean(found) == pytest.approx(normal_factor(400, dim), rel=0.2)


@pytest.mark.parametrize("dim", [1, 2, 5])
@pytest.mark.parametrize("digits", [2, 15])
def test_a_chains_repeated_rows_are_no_evidence(rng, dim, digits):
    x = rng.normal(size=(3000, dim))
    chain = np.repeat(x, rng.geometric(0.25, len(x)), axis=0).round(digits)
    assert KDE(chain).bandwidth == pytest.approx(normal_factor(3000 / 1.75, dim), rel=0.2)


@pytest.mark.parametrize("dim", [1, 2])
def test_weights_describe_the_density(rng, dim):
    x = rng.uniform(-10, 10, (100_000, dim))
    weights = stats.norm.pdf(x).prod(axis=1)
    size = weights.sum() ** 2 / (weights @ weights)
    assert KDE(x, weights=weights).bandwidth == pytest.approx(normal_factor(size, dim), rel=0.1)


def test_a_wall_is_no_feature(rng):
    x = np.abs(rng.normal(size=20_000))
    assert KDE(x, bounds=(0, None)).bandwidth == pytest.approx(normal_factor(40_000, 1), rel=0.2)
    assert KDE(x).bandwidth < normal_factor(40_000, 1) / 5
    assert KDE(rng.random(5000), bounds=(0, 1)).pdf([0, 0.4, 1]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("dim", [2, 5])
def test_a_point_mass_in_one_column_leaves_the_other_rows_bandwidth(rng, dim):
    x = rng.normal(5, 1, (3000, dim))
    x[:1000, 0] = 0
    assert KDE(x).bandwidth == pytest.approx(KDE(x[1000:]).bandwidth, rel=0.05)


def test_columns_that_are_nearly_all_zero_keep_a_usable_width(rng):
    x = rng.normal(5, 1, (3000, 3)) * (rng.random((3000, 3)) < 0.1)
    found = KDE(x).bandwidth
    assert ((found > 0.2) & (found < 1)).all()


@pytest.mark.parametrize("share", [0.5, 1])
def test_rows_on_a_line_get_the_bandwidths_of_their_marginals(rng, share):
    x = rng.normal(size=(2000, 2))
    on_it = rng.random(2000) < share
    x[on_it, 1] = x[on_it, 0]
    kde = KDE(x * [1, 3])
    assert kde.covariance is None
    assert kde.bandwidth / [1, 3] == pytest.approx(normal_factor(2000, 2), rel=0.2)


def test_a_needle_does_not_leave_the_other_rows_a_spike_each(rng):
    kde = KDE(np.append(rng.normal(5, 1, 14_000), rng.normal(0, 1e-7, 6000)))
    heights = kde.pdf(np.linspace(4.5, 5.5, 200))
    assert heights.std() < 0.35 * heights.mean()


@pytest.mark.parametrize("dim", [2, 3, 4, 20])
def test_any_small_awkward_table_gets_a_usable_bandwidth(rng, dim):
    for _ in range(15):
        x = rng.choice([0, 1, 1 + 1e-12, 2, 1e9], (rng.integers(dim // 2, 30), dim))
        x = np.vstack([x, np.zeros(dim), np.ones(dim)]) * 10.0 ** rng.choice([-200, 0, 200], dim)
        found = KDE(x, weights=rng.lognormal(0, 2, len(x))).bandwidth
        assert ((found > 0) & (found < 10 * np.ptp(x, axis=0))).all()


@pytest.mark.slow
def test_the_risk_is_near_the_oracles_where_scotts_is_not():
    methods = {
        "default": default_risk.kdecore_values,
        "scott": lambda x: default_risk.kdecore_values(x, "scott"),
    }
    for number in 3, 10, 15:
        found = default_risk.ratios(number, 2000, methods, replicates=8, seed=0)
        assert found["default"] < 1.2 < 3 < found["scott"]
    rules = {"default": {}, "scott": {"covariance": "scott"}}
    for name in "across the trend", "stripes", "lattice":
        found = default_matrix.ratios(name, 1000, rules, replicates=3, seed=0)
        assert found["default"] < 1.2 < 2 < found["scott"]


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_the_spectrum_agrees_with_sums_over_all_pairs(rng, dim):
    points = rng.uniform(-3, 3, (60, dim))
    weights = rng.uniform(0.5, 2, 60)
    cloud, steps = cloud_of(points, weights), points[:, None] - points
    pairs, own = np.outer(cloud.shares, cloud.shares), cloud.noise
    np.fill_diagonal(pairs, 0)

    def overlap(covariance):
        heights = stats.multivariate_normal(np.zeros(dim), covariance).pdf(steps)
        return (pairs * heights).sum() / (1 - own)

    def risk(covariance):
        variance = own * (4 * np.pi) ** (-dim / 2) / np.sqrt(np.linalg.det(covariance))
        return variance + overlap(2 * covariance) - 2 * overlap(covariance)

    kernels = np.array([0.6 * np.eye(dim) + 0.1, 0.8 * np.eye(dim) - 0.1])
    gain, _ = Spectrum(cloud, np.eye(dim)).cross_validation(*kernels)
    assert gain == pytest.approx(risk(kernels[1]) - risk(kernels[0]), rel=0.01)


@pytest.mark.parametrize("name", ["correlated", "unequal", "banana"])
def test_the_descent_finds_a_mixtures_best_matrix(name):
    exact = default_matrix.Mixture(name)
    mixture = Mixture(exact.weights, exact.means, exact.covariances)
    found = minimise_mise(
        lambda root: mixture.bias_to_variance(root, 500),
        np.eye(2) / 10,
        Shape.FULL,
        lambda found: found,
    )
    assert exact.mise(found, 500) == pytest.approx(exact.mise(exact.best_matrix(500), 500), 1e-3)


def test_em_recovers_a_mixture_and_adds_no_normal_to_one(rng):
    exact, shares = default_matrix.Mixture("peaked"), np.full(2000, 1 / 2000)
    found = fit_mixture(exact.sample(2000, rng), shares, 2000, np.zeros(2))
    order = np.argsort(-found.shares)
    assert found.shares[order] == pytest.approx(exact.weights, abs=0.04)
    assert found.covariances[order] == pytest.approx(exact.covariances, rel=0.2)
    assert len(fit_mixture(rng.normal(size=(2000, 2)), shares, 2000, np.zeros(2)).shares) == 1


def test_the_neighbours_width_maximises_the_trimmed_likelihood(rng):
    points = rng.normal(size=(30, 6))
    squares = cdist(points, points, "sqeuclidean") + np.diag(np.full(30, np.inf))
    squares = squares[np.argsort(squares.min(axis=1))[:29]]

    def loss(variance):
        return 3 * np.log(variance) - np.log(np.exp(-squares / 2 / variance).sum(axis=1)).mean()

    found = by_likelihood(cloud_of(points), Shape.DIAGONAL, np.eye(6))
    assert found.diagonal() == pytest.approx(minimize_scalar(loss, bounds=(0.1, 5)).x, rel=0.01)


def test_a_floor_widens_a_kernel_only_where_it_must(rng):
    kernel, least = np.cov(correlated(rng, 50, 0.95, 3).T), np.diag([0.5, 0, 0.1])
    found = at_least(kernel, least)
    assert np.linalg.eigvalsh(found - least**2)[0] == pytest.approx(0, abs=1e-12)
    assert np.linalg.eigvalsh(found - kernel)[:2] == pytest.approx(0, abs=1e-12)

import numpy as np
import pytest
from scipy import stats

from kdecore import KDE, Variable, kernels
from kdecore.domains import Periodic, Positive, Sphere
from tests.density.functionals import naive

LINES = [name for name, (points, *_) in naive.CASES.items() if points.ndim == 1]
PLANES = [name for name in naive.CASES if name not in LINES]
slow = pytest.mark.slow


@slow
@pytest.mark.parametrize("name", naive.CASES)
def test_a_probability_is_the_integral_of_the_density(name):
    kde, whole = naive.case(name)
    box = np.quantile(kde.sample(200, rng=0), [0.2, 0.7], axis=0).T
    tolerance = {"tilted triweight": 1e-4}.get(name, 1e-9 if kde.kernel.radius == 39 else 1e-7)
    assert kde.probability(box) == pytest.approx(naive.mass(kde, box)[0], abs=tolerance)
    assert kde.probability([None] * kde.dim) == pytest.approx(1, abs=1e-9)
    halves = [kde.probability({0: ends}) for ends in [(None, box[0, 1]), (box[0, 1], np.inf)]]
    assert sum(halves) == pytest.approx(1, abs=2 * tolerance)
    whole = np.vstack([[whole[0, 0], box[0, 1]], whole[1:]])
    assert halves[0] == pytest.approx(naive.mass(kde, whole)[0], abs=max(tolerance, 1e-6))


@pytest.mark.parametrize(
    ("name", "period"), [("circle", 100), ("variable circle", 5), ("date line", 360)]
)
def test_a_box_may_cross_the_seam(name, period):
    kde, box = naive.case(name)
    low, high = box[0, 1] - period / 9, box[0, 0] + period / 7
    rest = 1 - kde.probability({0: (high, low)})
    for ends in (low, high), (low - period, high), (low + period, high + 2 * period):
        assert kde.probability({0: ends}) == pytest.approx(rest, abs=1e-9)
    assert 0.1 < rest < 0.99
    assert kde.probability({0: (1, 1 + period)}) == pytest.approx(1, abs=1e-9)
    assert kde.probability({0: (1, 1)}) == pytest.approx(0, abs=1e-15)


@pytest.mark.parametrize("h", [0.01, 5, 300])
def test_a_cap_around_the_pole(h):
    kde, kappa, edge = (
        KDE([[10, 90]], bandwidth=h, domain=Sphere()),
        np.radians(h) ** -2,
        min(h, 99),
    )
    inside = np.expm1(kappa * (np.cos(np.radians(edge)) - 1)) / np.expm1(-2 * kappa)
    assert kde.probability([(170, -100), (90 - edge, 90)]) == pytest.approx(inside / 4, abs=1e-8)


@slow
@pytest.mark.parametrize("d", [2, 3, 4])
def test_a_probability_agrees_with_scipy(d):
    rng = np.random.default_rng(d)
    theirs = stats.gaussian_kde((rng.normal(size=(8, d)) @ rng.random((d, d))).T)
    low, high = np.r_[-np.inf, [-1.0] * (d - 1)], np.full(d, 1.5)
    found = KDE.from_scipy(theirs).probability(np.column_stack([low, high]))
    assert found == pytest.approx(theirs.integrate_box(low, high, maxpts=10**5), abs=1e-4)


def test_a_corner_on_a_point_and_a_box_far_away():
    tilted = KDE([[0, 0]], covariance=[[1, 0.5], [0.5, 1]])
    assert tilted.probability([(0, None), (0, None)]) == pytest.approx(1 / 3, abs=1e-15)
    assert tilted.probability([(0, None), (None, 0)]) == pytest.approx(1 / 6, abs=1e-15)
    assert KDE([0], bandwidth=1).probability((20, 30)) == pytest.approx(
        stats.norm.sf(20), abs=0, rel=1e-9
    )
    assert KDE([1, 2], domain=Positive()).probability((-5, 0)) == 0
    assert KDE([1, 2], bounds=(0, 3)).probability((4, 5)) == 0


@pytest.mark.parametrize("name", LINES)
def test_the_distribution_function_and_its_inverse(name):
    kde, ((low, high),) = naive.case(name)
    p = np.array([0, 1e-6, 0.2, 0.5, 0.9, 1 - 1e-9, 1])
    x = kde.ppf(p)
    assert kde.cdf(x) == pytest.approx(p, rel=1e-7, abs=1e-14)
    assert [kde.probability((None, end)) for end in x[1:-1]] == pytest.approx(p[1:-1], abs=1e-12)
    assert kde.cdf([-np.inf, low - 1e4, high + 1e9, np.inf]) == pytest.approx([0, 0, 1, 1])


def test_the_ends_of_the_support():
    assert KDE([1, 2], domain=Positive()).ppf([0, 1]).tolist() == [0, np.inf]
    assert KDE([1, 2], domain=Periodic(0, 9)).ppf([0, 1]).tolist() == [0, 9]
    assert KDE([0], bandwidth=1, kernel="box").ppf([0, 1]) == pytest.approx([-(3**0.5), 3**0.5])


@slow
@pytest.mark.parametrize("tails", [stats.norm, stats.cauchy])
@pytest.mark.parametrize("name", [name for name in kernels.KERNELS if name != "flat-top"])
def test_quantiles_of_many_points(name, tails):
    rng = np.random.default_rng(0)
    points, p = tails.rvs(size=30_000, random_state=rng), [1e-40, 1e-9, 0.01, 0.4, 0.999]
    kde = KDE(points + 100, bandwidth=0.1, kernel=name, weights=rng.random(30_000))
    p = p[kde.kernel.radius < 39 or name == "exponential" :]
    found = kde.kernel.cdf((kde.ppf(p)[:, None] - kde.points.T) / 0.1) @ kde.weights
    assert found == pytest.approx(p, rel=1e-6, abs=0)
    assert found == pytest.approx(p, abs=1e-11)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", sorted({*PLANES} - {"tilted triweight", "date line", "pole"}))
def test_a_conditional_is_a_ratio_of_densities(name, axis):
    kde, _ = naive.case(name)
    queries = kde.sample(20, rng=0)
    queries[:, axis] = value = queries[0, axis]
    expected = kde.pdf(queries, tol=0) / kde.marginal(axis).pdf(value, tol=0)
    assert kde.conditional({axis: value}).pdf(queries[:, 1 - axis]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"covariance": "scott"},
        {"kernel": "biweight", "bandwidth": Variable(1.5)},
        {"kernel": "exponential", "bounds": [(-9, 9)] * 4},
    ],
)
def test_a_conditional_on_two_named_axes(options):
    points = np.random.default_rng(0).normal(size=(50, 4)) @ np.tri(4)
    kde, queries = KDE(points, columns=list("abcd"), **options), points[:9].copy()
    queries[:, [3, 1]] = 0.2, -0.4
    found = kde.conditional({"d": 0.2, 1: -0.4})
    expected = kde.pdf(queries, tol=0) / kde.marginal([3, 1]).pdf([0.2, -0.4], tol=0)
    assert found.pdf(queries[:, [0, 2]]) == pytest.approx(expected)
    assert found.columns == ("a", "c")


def test_a_conditional_far_from_the_data():
    assert KDE([[0, 0], [1, 1]], bandwidth=1).conditional({0: 1e3}).weights.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        ("plane", lambda kde: kde.probability([(0, 1)]), "each of the 2 axes"),
        ("plane", lambda kde: kde.probability([(0, 1), (0, np.nan)]), "each of the 2 axes"),
        ("plane", lambda kde: kde.probability([(0, 1), (1, 0)]), "low > high on axis 1"),
        ("plane", lambda kde: kde.probability({"z": (0, 1)}), "no axis 'z'"),
        ("pole", lambda kde: kde.probability([(0, 9), (0, 120)]), "longitude first"),
        ("plane", lambda kde: kde.conditional({0: 1, 1: 1}), "but not all"),
        ("plane", lambda kde: kde.conditional([0]), "must be a dict"),
        ("plane", lambda kde: kde.conditional({0: np.nan}), "finite number"),
        ("cylinder", lambda kde: kde.conditional({1: -1}), "density is zero"),
        ("tilted positive", lambda kde: kde.conditional({1: 0}), "density is zero"),
        ("tilted triweight", lambda kde: kde.conditional({0: 0}), "only the Gaussian"),
        ("pole", lambda kde: kde.conditional({0: 0}), "on the sphere"),
    ],
)
def test_bad_requests(name, call, message):
    with pytest.raises(ValueError, match=message):
        call(naive.case(name)[0])

import math

import numpy as np
import pytest
from scipy import integrate, stats

from kdecore import KDE
from kdecore.domains import Periodic
from kdecore.encoding import FourierSeries
from kdecore.study import Lp, Pointwise, Study
from kdecore.study.core.loss import Comparison
from kdecore.study.density.losses import resolve
from kdecore.study.estimands import Energy
from kdecore.study.estimators import Histogram
from kdecore.targets import Cusp, Lacunary, MarronWand, Torus, exact_bias, exact_mise, l2_loss
from kdecore.targets.distributions import as_target
from tests.study import awkward

TARGET = Cusp(2.0)
NORMAL = stats.norm()
SAMPLE = np.random.default_rng(0).normal(size=100)
QUICK = [kind for kind in awkward.KINDS if not kind.endswith("-d")]
QUICK += ["smooth 2-d", "displaced 2-d", "periodic 2-d", "steps 2-d", "displaced 3-d"]


def guess(x):
    """A density with mass outside the target's support."""
    return stats.norm.pdf(x, 0.05, 0.2).prod(axis=1)


def integral(integrand):
    def at(x):
        return integrand(guess(np.array([[x]]))[0], TARGET.pdf(x))

    return integrate.quad(at, -2, 2, points=[-0.5, 0.5], epsabs=1e-7)[0]


def bare(estimate):
    """The same values, with no hint of what gives them."""
    return lambda x: estimate.pdf(x)


def beside(target, estimate, **more):
    return Comparison(truth=target, estimate=estimate, target=target, **more)


@pytest.mark.parametrize("kind", QUICK)
def test_each_loss_is_within_its_stated_error_of_an_independent_integral(kind):
    for found in awkward.findings(kind, seed=0):
        assert found.honest, found
        assert found.stated < 0.01, found


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("l1", 2 * math.erf(1 / 8**0.5)),
        ("ise", (1 - math.exp(-1 / 4)) / math.pi**0.5),
        ("hellinger", (1 - math.exp(-1 / 8)) ** 0.5),
        ("kl", 0.5),
        ("w1", 1.0),
    ],
)
def test_two_normals_are_as_far_apart_as_their_formulas_say(name, expected):
    assert resolve(name)(NORMAL, stats.norm(1)) == pytest.approx(expected, rel=1e-5)
    assert resolve(name)(NORMAL, NORMAL) == 0
    assert str(resolve(name)) == name


def test_the_losses_at_points_are_their_definitions():
    x = np.linspace(-1, 1, 20_001)[:, None]
    gaps = abs(guess(x) - TARGET.pdf(x))
    assert resolve("sup")(TARGET, guess) == pytest.approx(gaps.max(), rel=1e-4)
    assert resolve("pointwise(-0.25)")(TARGET, guess) == pytest.approx(gaps[7500])
    assert Pointwise(-0.25, power=2)(TARGET, guess) == pytest.approx(gaps[7500] ** 2)
    assert resolve(str(Pointwise(-0.25, power=2))) == Pointwise(-0.25, power=2)
    high = gaps.max() * (1e-4 * np.sum((gaps / gaps.max()) ** 2000)) ** (1 / 2000)
    assert Lp(2000)(TARGET, guess) == pytest.approx(high, rel=1e-4)


def test_a_supremum_that_no_float_comes_near_is_the_limit():
    assert resolve("sup")(stats.beta(1, 1.02), stats.uniform()) == pytest.approx(1)


def test_a_kernel_far_along_one_axis_is_found_at_a_rough_tolerance():
    for found in awkward.findings("heavy_tailed 2-d", seed=300, rtol=5e-3):
        assert found.honest, found


def test_a_smaller_tolerance_gives_a_smaller_error():
    for found in awkward.findings("steps", seed=1, rtol=1e-5):
        assert found.miss < 3e-5, found
        assert found.stated < 3e-5, found


def test_a_periodic_estimate_is_wrapped_once():
    x = Torus(1).sample(1000, rng=0)
    kde = KDE(x, bandwidth=0.02, domain=Periodic(-0.5, 0.5))
    nodes = (np.arange(2**16) + 0.5) / 2**16 - 0.5
    expected = np.abs(kde.pdf(nodes) - Torus(1).pdf(nodes)).mean()
    line = KDE(x, bandwidth=0.02)

    def by_images(z):
        return sum(line.pdf(z + turn) for turn in (-1, 0, 1))

    def on_one_period(z):
        return np.interp(z[:, 0], nodes, kde.pdf(nodes))

    shifted = KDE(x % 1, bandwidth=0.02, domain=Periodic(0, 1))
    for estimate in kde, bare(kde), line, bare(line), shifted, by_images, on_one_period:
        assert Lp(1)(Torus(1), estimate) == pytest.approx(expected, rel=1e-3)
        for seam in 0.0, 0.5:
            gap = abs(kde.pdf([seam]).item() - Torus(1).pdf(seam))
            assert Pointwise(seam)(Torus(1), estimate) == pytest.approx(gap, abs=1e-3)


def test_a_study_finds_a_spike_that_no_grid_would():
    def spiked(sample):
        centre = sample[7, 0]
        return lambda x: (
            TARGET.pdf(x) + 5.93 * np.maximum(1 - abs(x[:, 0] - centre - 5e-10) / 1e-9, 0)
        )

    results = Study(targets=[TARGET], n=[5000], estimators=[spiked], losses=["sup"]).run()
    assert [row["loss"] for row in results.losses] == pytest.approx([5.93] * 8, rel=2e-3)


def test_a_support_far_wider_than_the_mass_does_not_blur_the_loss():
    law = stats.lognorm(1)

    class Wide:
        support = ((0, 1000),)
        pdf = staticmethod(law.pdf)

        def sample(self, n, *, rng):
            return law.rvs(n, rng)

    kde = KDE(Wide().sample(1000, rng=np.random.default_rng(0)), bandwidth=0.1)
    x = np.arange(-1, 60, 1e-3)
    expected = math.sqrt(1e-3 * np.sum((kde.pdf(x) - law.pdf(x)) ** 2))
    assert Lp(2)(Wide(), kde) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("place", [3.0, -300.0])
def test_an_estimate_wholly_beside_the_density_is_at_distance_two(place):
    kde = KDE(place + TARGET.sample(20, rng=0), bandwidth=0.1)
    for estimate in kde, bare(kde):
        assert Lp(1)(TARGET, estimate) == pytest.approx(2, rel=1e-3)
    remote = kde.with_points(kde.points + 1e7 * place)
    assert Lp(1)(TARGET, remote) == pytest.approx(2, rel=1e-3)


def test_a_loss_that_is_infinite_says_so():
    x = TARGET.sample(10_000, rng=0)
    kl, w1 = resolve("kl"), resolve("w1")
    assert kl(TARGET, Histogram(1)(x)) == math.inf  # It ends where the sample does.
    assert kl(TARGET, Histogram(bandwidth=0.2, support=(-0.5, 0.5))(x)) < 0.2
    flat = np.random.default_rng(0).random(10**5)
    assert kl(stats.uniform(), Histogram(1)(flat)) == math.inf
    kde = KDE(SAMPLE, bandwidth=0.3)
    assert kl(stats.cauchy(), kde) == w1(stats.cauchy(), kde) == math.inf
    assert w1(stats.cauchy(), SAMPLE) == math.inf
    assert w1(stats.cauchy(), stats.cauchy(2)) == pytest.approx(2, rel=1e-3)
    assert Lp(1)(TARGET, lambda x: np.where(abs(x) < 0.1, math.inf, 0)) == math.inf


def test_a_tail_that_underflows_is_not_taken_for_zero():
    expected = math.log(0.5) + 1.5
    assert resolve("kl")(NORMAL, bare(stats.norm(0, 0.5))) == pytest.approx(expected, rel=1e-5)
    with pytest.raises(ValueError, match="underflows"):
        resolve("kl")(NORMAL, bare(stats.norm(0, 0.05)))


@pytest.mark.parametrize("n", [100, 100_000])
def test_a_tail_that_was_cut_is_not_taken_for_one_that_ends(n):
    x = np.random.default_rng(0).normal(size=n)
    with pytest.raises(ValueError, match="a KDE itself"):
        resolve("kl")(stats.t(9), bare(KDE(x, bandwidth=0.3)))
    assert resolve("kl")(NORMAL, bare(KDE(x, bandwidth=0.3, kernel="triweight"))) == math.inf


def test_the_thin_ridges_of_a_heavy_tailed_product_are_found():
    assert all(found.honest for found in awkward.findings("heavy_tailed 2-d", 3, rtol=5e-3))


def test_a_faint_constant_far_out_stands_for_zero():
    kde = KDE(SAMPLE, bandwidth=0.3)
    grid = np.linspace(-3.7, 3.3, 2000)
    values = kde.pdf(grid)
    assert values[[0, -1]].min() > 0
    for estimate in lambda x: np.interp(x, grid, values), lambda x: kde.pdf(x).clip(1e-12):
        assert Lp(1)(NORMAL, estimate) == pytest.approx(Lp(1)(NORMAL, kde), rel=1e-3)


def test_w1_takes_the_empirical_law():
    x = np.linspace(-9, 9, 2**18)
    gaps = np.searchsorted(np.sort(SAMPLE), x) / len(SAMPLE) - NORMAL.cdf(x)
    for estimate in SAMPLE, stats.ecdf(SAMPLE):
        assert resolve("w1")(NORMAL, estimate) == pytest.approx(18 * abs(gaps).mean(), rel=1e-3)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "box"])
@pytest.mark.parametrize("target", [Lacunary(), Torus(), MarronWand(10)], ids=repr)
def test_parsevals_identity_agrees_with_the_mesh(target, kernel):
    pair = [
        KDE(target.sample(200, rng=seed), bandwidth=h, kernel=kernel)
        for seed, h in enumerate([0.05, 0.11])
    ]
    value, error = Lp(2).measure(beside(target, pair[0]), 1e-3)
    slow, slow_error = Lp(2).measure(beside(target, bare(pair[0])), 1e-4)
    assert abs(value - slow) <= error + slow_error
    if kernel == "gaussian":
        assert value == pytest.approx(l2_loss(target, pair[0]), rel=1e-6)
    fast = Lp(2).inner(*(beside(target, kde) for kde in pair), 1e-3)
    meshed = Lp(2).inner(*(beside(target, bare(kde)) for kde in pair), 1e-3)
    assert fast == pytest.approx(meshed, abs=3e-3 * value**2)


@pytest.mark.parametrize("target", [Lacunary(), Torus(), Lacunary(2, 2, octaves=2)], ids=repr)
def test_a_histogram_has_its_own_formula(target):
    histogram = Histogram(1)(target.sample(500, rng=0))
    value, error = Lp(2).measure(beside(target, histogram), 1e-3)
    slow, slow_error = Lp(2).measure(beside(target, bare(histogram)), 1e-3)
    assert error < 1e-5 * value
    assert abs(value - slow) <= slow_error


@pytest.mark.parametrize(
    "target", [Cusp(0.5), MarronWand(10), Torus(octaves=3), stats.t(2), stats.expon()]
)
def test_two_histograms_on_any_line_agree_with_quadrature_between_their_edges(target):
    target = as_target(target)
    pair = [Histogram(1)(target.sample(n, rng=np.random.default_rng(n))) for n in (100, 3000)]
    edges = [np.linspace(*one.box[0], len(one.inside.heights) + 1) for one in pair]
    breaks = np.unique(np.concatenate([*edges, [0.0]]))  # The cusp is at 0.
    widths = np.diff(breaks)
    nodes, weights = np.polynomial.legendre.leggauss(400)
    x = breaks[:-1, None] + widths[:, None] * (nodes + 1) / 2
    masses = target.pdf(x.reshape(-1, 1)).reshape(x.shape) @ weights * widths / 2
    energy = Energy()(target)

    def inner(one, other):
        g, h = (histogram.pdf(breaks[:-1] + widths / 2) for histogram in (one, other))
        return (g * h) @ widths - (g + h) @ masses + energy

    for histogram in pair:
        value, error = Lp(2).measure(beside(target, histogram), 1e-3)
        assert error < 1e-5 * value
        assert abs(value - math.sqrt(inner(histogram, histogram))) <= error
    found = Lp(2).inner(*(beside(target, histogram) for histogram in pair), 1e-3)
    assert found == pytest.approx(inner(*pair), abs=1e-5 * value**2)


def test_a_histogram_does_not_hide_a_pole():
    with pytest.raises(ValueError, match="a pole near"):
        Lp(2)(stats.gamma(0.5), Histogram(1)(abs(SAMPLE)))


class FlatCircle:
    support = ((-0.5, 0.5),)
    periodic = True
    energy = 1.0

    def pdf(self, x):
        return np.ones(len(x))

    def sample(self, n, *, rng):
        return rng.uniform(-0.5, 0.5, (n, 1))

    def characteristic(self, omega):
        return np.sinc(np.ravel(omega) / (2 * np.pi))


@pytest.mark.parametrize("bandwidth", [0.3, 0.7, 1.3, 3.0])
@pytest.mark.parametrize("target", [FlatCircle(), Torus(1)], ids=["flat", "torus"])
def test_a_kernel_that_is_wider_than_the_torus_is_wrapped_in_full(target, bandwidth):
    sample = target.sample(50, rng=np.random.default_rng(0))
    kde = KDE(sample, bandwidth=bandwidth, kernel="epanechnikov")
    x = (np.arange(2**13) + 0.5) / 2**13 - 0.5
    wrapped = sum(kde.pdf(x + turn) for turn in range(-8, 9))
    expected = np.mean((wrapped - target.pdf(x[:, None])) ** 2)
    for estimate in kde, bare(kde):
        value, error = resolve("ise").measure(beside(target, estimate), 1e-3)
        assert abs(value - expected) <= error + 1e-5 * expected
        assert error < 0.01 * expected


def test_a_fourier_series_has_its_own_formula():
    series = FourierSeries(np.array([0.3, 0.1, -0.2]), dim=1)
    assert Lp(2)(TARGET, series) == series.distance(TARGET)
    assert Lp(2)(TARGET, bare(series)) == pytest.approx(series.distance(TARGET), rel=1e-4)


def test_five_dimensions_are_measured_by_importance_sampling():
    target = Cusp(2.0, 5)
    overlap = integral(lambda g, f: g * f) ** 5
    expected = math.sqrt(integral(lambda g, _: g * g) ** 5 - 2 * overlap + target.energy)
    assert Lp(2)(target, guess) == pytest.approx(expected, rel=0.01)
    assert Lp(1)(target, KDE(np.full((1, 5), 9.0), bandwidth=0.01)) == pytest.approx(2, rel=0.01)
    with pytest.raises(ValueError, match="of the estimate's mass was found"):
        Lp(1)(target, lambda x: guess(x - 2))


def test_a_loss_does_not_depend_on_what_was_computed_before():
    estimate = Histogram(1)(TARGET.sample(500, rng=0))
    used = beside(TARGET, estimate)
    for name in "l1", "sup", "w1", "l2", "hellinger":
        loss = resolve(name)
        assert loss.measure(used, 1e-3) == loss.measure(beside(Cusp(2.0), estimate), 1e-3)


def test_a_target_that_is_changed_in_place_is_surveyed_again():
    target = awkward.Mixture(awkward.Terms(awkward.NORMAL, 0, 1))
    assert resolve("w1")(target, NORMAL) < 1e-9
    target.terms[0].loc += 1
    assert resolve("w1")(target, NORMAL) == pytest.approx(1, rel=1e-4)


def test_scipys_estimate_is_asked_in_its_own_shape():
    x = TARGET.sample(50, rng=0)
    estimate = stats.gaussian_kde(x.T)
    expected = Lp(1)(TARGET, lambda x: estimate(x.T))
    assert Lp(1)(TARGET, estimate) == pytest.approx(expected, rel=1e-4)


def test_rows_of_weight_zero_play_no_part_in_the_exact_loss():
    padded = KDE([0.1, 0.2, 7.0], bandwidth=0.1, weights=[1, 1, 0])
    assert l2_loss(TARGET, padded) == l2_loss(TARGET, KDE([0.1, 0.2], bandwidth=0.1))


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
        (lambda: Pointwise(0, power=0), "power"),
        (lambda: Pointwise(2)(TARGET, guess), "a point in the support"),
        (lambda: resolve("w2"), "unknown loss 'w2'"),
        (lambda: Lp(1)(TARGET, 3.0), "function of x"),
        (lambda: Lp(1)(NORMAL, SAMPLE), "use the loss 'w1'"),
        (lambda: Lp(1)(TARGET, lambda x: 1.0), "one finite value for each row"),
        (lambda: Lp(1)(TARGET, lambda x: x * math.nan), "one finite value for each row"),
        (lambda: Lp(1)(TARGET, KDE([[0, 0]], bandwidth=1)), "the estimate has 2"),
        (lambda: Lp(1)(TARGET, lambda x: 1 + np.cos(x)), "does not die away"),
        (lambda: Lp(2)(stats.gamma(0.5), NORMAL), r"a pole near \[0.0\]"),
        (lambda: resolve("sup")(stats.beta(2, 0.5), NORMAL), r"a pole near \[1.0\]"),
        (lambda: resolve("w1")(TARGET, lambda x: 3 * guess(x)), "its integral is 3"),
        (lambda: resolve("w1")(Cusp(2.0, 2), guess), "at most 1"),
        (lambda: resolve("sup")(Cusp(2.0, 4), guess), "at most 3"),
        (lambda: resolve("kl").check(np.sin, TARGET), "compares densities"),
        (lambda: Lp(1).check(0.5, TARGET), "'absolute' or 'squared'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

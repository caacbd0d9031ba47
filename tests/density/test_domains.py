"""The estimate on each domain, and with a bandwidth for each point."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.spatial.transform import Rotation

import kdecore
from kdecore import KDE, Variable, compress, methods
from kdecore.density.bandwidth.binned_functionals import DerivativeSums
from kdecore.density.bandwidth.sample import Sample
from kdecore.density.certificate.sphere import least_degree
from kdecore.domains import HeavyTailed, Periodic, Positive, Sphere
from kdecore.methods.variable import problem_of
from kdecore.sklearn import CoresetKernelDensity
from kdecore.streaming import KDEAccumulator, compress_stream, sample_pass
from tests.density import naive_domains as naive

slow = pytest.mark.slow
CIRCLE = Periodic(0, 360)


def lon_lat(vectors):
    x, y, z = vectors.T
    return np.degrees(np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))


def cases(n):
    rng = np.random.default_rng(19)
    angle, hour = np.degrees(rng.vonmises(0, 2, n)), rng.normal(23, 3, n)
    size, delay = rng.lognormal(size=n), 5 * rng.standard_t(2, n)
    # Clusters on the date line and on a pole.
    globe = lon_lat(rng.normal(size=(n, 3)) / 3 + rng.choice([[-1, 0, 0], [0, 0, 1]], n))
    two = np.column_stack
    return {
        "circle": (angle, {"domain": CIRCLE, "bandwidth": 9}),
        "wide circle": (angle, {"domain": CIRCLE, "bandwidth": 110}),
        "widest circle": (angle, {"domain": CIRCLE, "bandwidth": 800}),
        "cylinder": (two([hour, angle]), {"domain": [Periodic(0, 24), None], "bandwidth": [1, 25]}),
        "torus": (two([hour, angle]), {"domain": [Periodic(0, 24), CIRCLE], "bandwidth": [1, 25]}),
        "wide torus": (two([angle, 15 * hour]), {"domain": CIRCLE, "bandwidth": [150, 120]}),
        "walled cylinder": (
            two([hour, rng.random(n)]),
            {"domain": {0: Periodic(0, 24)}, "bounds": [None, (0, 1)], "bandwidth": [1, 0.1]},
        ),
        "positive": (size, {"domain": Positive(), "bandwidth": 0.25}),
        "at least one": (1 + size, {"domain": Positive(), "bounds": (1, None), "bandwidth": 0.2}),
        "heavy": (delay, {"domain": HeavyTailed(centre=1, scale=4), "bandwidth": 0.3}),
        "mixed": (
            two([size, hour]),
            {"domain": [Positive(), Periodic(0, 24)], "bandwidth": [0.4, 2]},
        ),
        "sphere": (globe, {"domain": Sphere(), "bandwidth": 8}),
        "wide sphere": (globe, {"domain": Sphere(), "bandwidth": 60}),
        "variable": (angle, {"bandwidth": Variable(20)}),
        "variable plane": (two([hour, angle]), {"bandwidth": Variable([1.5, 25])}),
        "variable circle": (angle, {"domain": CIRCLE, "bandwidth": Variable(9)}),
        "variable positive": (size, {"domain": Positive(), "bandwidth": Variable(0.4)}),
        "variable sphere": (globe, {"domain": Sphere(), "bandwidth": Variable(12)}),
    }


SMALL, LARGE = cases(60), cases(3000)
every = pytest.mark.parametrize("name", SMALL)


def small(name, **changes):
    points, options = SMALL[name]
    return KDE(points, weights=np.arange(60) % 5, **options | changes)


def large(name, **changes):
    return KDE(LARGE[name][0], **LARGE[name][1] | changes)


@every
def test_the_density_integrates_to_one(name):
    nodes, _, weights = naive.quadrature(kde := small(name), 240)
    assert weights @ kde.pdf(nodes) == pytest.approx(1, abs=1e-8)


@every
def test_values_agree_with_the_formula(name):
    kde = small(name)
    queries = np.vstack([kde.points, naive.quadrature(kde, 9)[0]])
    exact = naive.pdf(kde, queries)
    np.testing.assert_allclose(kde.pdf(queries, tol=0), exact, rtol=1e-9, atol=1e-14)
    seen = exact > 1e-14  # The twin leaves out images beyond the kernel's radius.
    np.testing.assert_allclose(kde.logpdf(queries)[seen], np.log(exact[seen]), atol=1e-8)


@slow
@every
def test_the_fast_sums_and_grids_agree_with_the_formula(name):
    kde = large(name)
    axes, values = kde.grid(3000 if kde.dim == 1 else 70)
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, kde.dim)
    some = np.linspace(0, len(nodes) - 1, 60).astype(int)
    exact = naive.pdf(kde, nodes[some])
    # The tolerance is a share of the peak on the smoothing scale.
    slopes = np.prod(
        [naive.scale_of(*pair)[1] for pair in zip(naive.kinds(kde), nodes.T, strict=True)], axis=0
    )
    for found in values.ravel(), kde.pdf(nodes):
        assert (abs(found[some] - exact) / slopes[some]).max() <= 1e-10 * (found / slopes).max()


@pytest.mark.parametrize("kernel", ["flat-top", "epanechnikov", "exponential"])
@pytest.mark.parametrize("name", ["circle", "wide torus", "walled cylinder", "mixed"])
def test_other_kernels_wrap_too(name, kernel):
    kde = small(name, kernel=kernel)
    exact = naive.pdf(kde, kde.points[:5])
    np.testing.assert_allclose(kde.pdf(kde.points[:5]), exact, atol=1e-8 * exact.max())


@pytest.mark.parametrize(("name", "extent"), [("circle", (-400, 500)), ("positive", (-1, 4))])
def test_a_grid_may_reach_beyond_the_domain(name, extent):
    [nodes], values = (kde := small(name)).grid(91, extent=extent)
    np.testing.assert_array_equal(nodes, np.linspace(*extent, 91))
    np.testing.assert_allclose(values, naive.pdf(kde, nodes), atol=1e-10)


def test_a_positive_axis_has_no_mass_at_or_below_zero():
    kde = small("positive")
    assert kde.pdf([-1, 0, 5e-324]).tolist() == [0, 0, 0]
    assert kde.logpdf([-1, 0]).tolist() == [-np.inf, -np.inf]


def test_a_local_grid_on_the_sphere_holds_the_mass():
    kde = KDE([[179, 60], [-178, 62]], bandwidth=1, domain=Sphere())
    (lon, lat), values = kde.grid(100)
    inner = np.trapezoid(values * np.cos(np.radians(lat)), np.radians(lat))
    assert np.ptp(lon) < 40
    assert np.trapezoid(inner, np.radians(lon)) == pytest.approx(1, abs=1e-4)


@every
def test_draws_follow_the_density(name):
    nodes, _, weights = naive.quadrature(kde := small(name), 120)
    draws, masses = kde.sample(20_000, rng=0), weights * kde.pdf(nodes)
    # The kernel at a few points is a smooth test function that suits every domain.
    fixed = kde._like(kde.points, None, bandwidth=kde.bandwidth)
    for row in 1, 2, 3:
        probe = fixed.with_points(kde.points[[row]])
        seen = probe.pdf(draws)
        margin = 4.5 * seen.std() / np.sqrt(len(seen)) + 1e-9
        assert seen.mean() == pytest.approx(masses @ probe.pdf(nodes), abs=margin)


@pytest.mark.parametrize("rule", [9, "scott", "silverman", "sj", "isj", "cv", "lepski", Variable()])
def test_turning_the_circle_turns_the_estimate(rule):
    angles, queries = LARGE["circle"][0][:500], np.arange(0, 360, 7.0)
    kde = KDE(angles, bandwidth=rule, domain=CIRCLE)
    for turn in 100.3, 181, -1000:
        turned = KDE((angles + turn) % 360, bandwidth=rule, domain=CIRCLE)
        np.testing.assert_allclose(turned.pdf(queries + turn), kde.pdf(queries), rtol=1e-6)


@pytest.mark.parametrize("rule", [8, "scott", "cv", Variable(8)])
def test_turning_the_sphere_turns_the_estimate(rule):
    points = LARGE["sphere"][0][:300]
    turned = lon_lat(Rotation.from_rotvec([1, 2, 0.5]).apply(naive.unit_vectors(points)))
    before, after = (KDE(x, bandwidth=rule, domain=Sphere()).pdf(x) for x in (points, turned))
    np.testing.assert_allclose(after, before, rtol=1e-6)


class TestRules:
    @pytest.mark.parametrize("order", [0, 2, 3])
    @pytest.mark.parametrize("scale", [0.05, 0.4, 2.0])
    def test_pairs_meet_around_the_circle(self, order, scale):
        x = np.random.default_rng(0).uniform(0, 360, (80, 1))
        axis = Sample.of(x, None, counts=False, names=None).unrolled(np.array([360.0])).axis(0)
        gaps = axis.values[:, None] - axis.values + axis.period * np.arange(-9, 10)[:, None, None]
        hermite = np.polynomial.hermite_e.hermeval(gaps / scale, [0] * 2 * order + [(-1) ** order])
        exact = (hermite * stats.norm.pdf(gaps / scale)).sum() / 80**2
        assert DerivativeSums(axis)(order, scale) == pytest.approx(exact, rel=1e-6)

    @pytest.mark.parametrize("rule", ["scott", "silverman", "sj", "cv"])
    def test_a_tight_cluster_on_the_seam_gets_the_bandwidth_of_a_line(self, rule):
        x = np.random.default_rng(0).normal(size=300)
        wrapped = KDE(x % 360, bandwidth=rule, domain=CIRCLE)
        np.testing.assert_allclose(wrapped.bandwidth, KDE(x, bandwidth=rule).bandwidth, rtol=1e-6)

    @slow
    @pytest.mark.filterwarnings("ignore:the rule")
    @pytest.mark.parametrize("rule", ["scott", "sj", "isj", "cv", "lepski"])
    def test_a_uniform_circle_gives_a_flat_estimate(self, rule):
        for x in np.random.default_rng(0).uniform(0, 360, 3000), np.arange(360):
            values = KDE(x, bandwidth=rule, domain=CIRCLE).grid()[1]
            np.testing.assert_allclose(360 * values, 1, atol=0.15)

    def test_a_tight_cluster_on_the_sphere_gets_the_bandwidth_of_a_plane(self):
        x = np.random.default_rng(0).normal(size=(500, 2))
        x /= x.std(axis=0)
        found = KDE(x + np.array([180, 0]), domain=Sphere()).bandwidth
        np.testing.assert_allclose(found, KDE(x).bandwidth, rtol=1e-3)

    @slow
    def test_cross_validation_on_the_sphere_minimises_its_criterion(self):
        points = SMALL["sphere"][0]

        def criterion(h):
            kde = KDE(points, bandwidth=h, domain=Sphere())
            nodes, _, weights = naive.quadrature(kde, 60)
            own = kde.with_points(points[:1]).pdf(points[:1])
            left_out = (60 * naive.pdf(kde, points) - own) / 59
            return weights @ naive.pdf(kde, nodes) ** 2 - 2 * left_out.mean()

        best = minimize_scalar(criterion, bounds=(5, 40)).x
        assert KDE(points, bandwidth="cv", domain=Sphere()).bandwidth[0] == pytest.approx(
            best, 1e-3
        )

    def test_heavy_tails_follow_the_units_and_read_counts_as_rows(self):
        x, counts = SMALL["heavy"][0], 1 + np.arange(60) % 3
        kde = KDE(x, weights=counts, counts=True, domain=HeavyTailed())
        moved = KDE(60 * np.repeat(x, counts) + 7, domain=HeavyTailed())
        np.testing.assert_allclose(60 * moved.pdf(60 * x + 7), kde.pdf(x), rtol=1e-9)

    @pytest.mark.parametrize("domain", [None, HeavyTailed()])
    def test_a_point_mass_that_misleads_a_rule_is_named(self, domain):
        delays = np.append(np.zeros(3000), 10 * LARGE["positive"][0][:2000])
        with pytest.warns(UserWarning, match="holds 60% of the weight") as seen:
            KDE(delays, bandwidth="sj", domain=domain)
        assert domain or seen[0].filename == __file__

    def test_a_covariance_is_on_the_log_scale(self):
        logs = np.random.default_rng(0).normal(size=(50, 2)) @ [[1, 1], [0, 1]]
        found = KDE(np.exp(logs), covariance="scott", domain=Positive()).pdf(np.exp(logs))
        expected = stats.gaussian_kde(logs.T)(logs.T) / np.exp(logs.sum(axis=1))
        np.testing.assert_allclose(found, expected, rtol=1e-9)

    def test_the_factors_are_abramsons_to_within_their_rounding(self):
        kde = small("variable")
        pilot, kept = naive.pdf(small("variable", bandwidth=30), kde.points), kde.weights > 0
        exact = (pilot / np.exp(kde.weights @ np.log(pilot))) ** -0.5
        assert 0.01 < np.abs(np.log(kde.factors / exact))[kept].max() <= np.log(2) / 32


@pytest.mark.parametrize("name", ["cylinder", "mixed", "variable plane"])
def test_a_marginal_keeps_its_axis(name):
    kde = small(name)
    nodes, _, weights = naive.quadrature(kde.marginal(1))
    x = kde.points[1, 0]
    integral = weights @ kde.pdf(np.column_stack([np.full(len(nodes), x), nodes]))
    assert kde.marginal(0).pdf(x) == pytest.approx(integral, rel=1e-8)


@every
def test_pickling_and_saving_change_nothing(name, tmp_path):
    kde = small(name)
    core = compress(kde, size=40, method="random", rng=0)
    core.save(tmp_path / "core.npz")
    assert np.load(tmp_path / "core.npz")["format_version"] == 2
    copies = (
        (kde, pickle.loads(pickle.dumps(kde))),
        (core.kde, kdecore.load(tmp_path / "core.npz").kde),
    )
    for original, copy in copies:
        assert copy.domain == original.domain
        np.testing.assert_array_equal(copy.pdf(kde.points), original.pdf(kde.points))


@slow
class TestCoresets:
    @pytest.mark.parametrize("method", ["adaptive", "random"])
    @pytest.mark.parametrize("name", [name for name in LARGE if name != "widest circle"])
    def test_the_error_is_the_domains_own(self, name, method):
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

    @pytest.mark.parametrize("method", sorted(methods.METHODS))
    @pytest.mark.parametrize("name", ["circle", "heavy", "sphere", "variable"])
    def test_every_method_meets_a_tolerance(self, name, method):
        if (name, method) != ("variable", "caratheodory"):
            core = compress(kde := large(name), tol=0.15, method=method, rng=0)
            assert core.size < kde.n
            assert naive.errors(kde, core.kde, 80 if kde.dim == 2 else 400)[0] <= 0.16

    @pytest.mark.parametrize("name", ["circle", "wide circle", "positive", "wide sphere"])
    def test_the_relative_error_is_a_bound(self, name):
        core = compress(kde := small(name), tol=0.05, norm="relative", floor=0.01, rng=0)
        nodes, smooth, own = naive.quadrature(kde, 100)
        f, g = (naive.pdf(each, nodes) * own / smooth for each in (kde, core.kde))
        assert (abs(g - f) / np.maximum(f, 0.01 * f.max())).max() <= core.error.relative <= 0.05

    def test_a_flat_top_kernel_is_certified_on_a_circle(self):
        core = compress(kde := small("circle", kernel="flat-top"), size=20, rng=0)
        l2, sup = naive.errors(kde, core.kde)
        assert l2 <= core.error.l2 <= 1.02 * l2
        assert sup <= core.error.sup

    def test_a_very_narrow_kernel_on_the_sphere_is_only_estimated(self):
        kde = KDE(LARGE["sphere"][0] / 100, bandwidth=0.1, domain=Sphere())
        assert not compress(kde, size=200, method="random", rng=0).error.l2_certified

    @pytest.mark.parametrize("name", ["circle", "positive", "sphere", "variable"])
    def test_noise_is_a_tenth_of_the_sampling_error(self, name):
        core = compress(kde := large(name), tol="noise", rng=0)
        halves = [kde._take(rows, np.ones(1500)) for rows in np.arange(3000).reshape(2, -1)]
        sampling_error = naive.errors(*halves, 80 if kde.dim == 2 else 400)[0] / 2
        assert 0.04 < core.error.l2 / sampling_error < 0.2


@slow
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


@slow
class TestStreams:
    @pytest.mark.parametrize(
        "name", ["circle", "mixed", "heavy", "sphere", "variable", "variable circle"]
    )
    def test_a_stream_survives_a_pause_and_reports_its_error(self, name, tmp_path):
        (points, options), path = LARGE[name], tmp_path / "state.npz"
        first = KDEAccumulator(tol=0.03, buffer=1024, rng=0, **options).update(points[:2500])
        first.save(path)
        assert np.load(path)["format_version"] == 2
        second = pickle.loads(pickle.dumps(KDEAccumulator(tol=0.03, buffer=1024, **options)))
        core = KDEAccumulator.load(path).merge(second.update(points[2500:])).result()
        l2, _ = naive.errors(kde := large(name), core.kde, 80 if kde.dim == 2 else 400)
        assert core.error.certified == (kde.factors is None)
        assert l2 <= core.error.l2 * (1 if core.error.certified else 1.15) <= 0.03 * 1.15

    def test_the_rounding_of_the_factors_counts_in_the_error(self):
        x = np.random.default_rng(0).standard_t(5, 20_000)
        core = compress_stream([x], bandwidth=Variable(0.15), size=100, buffer=2048, rng=0)
        l2, _ = naive.errors(KDE(x, bandwidth=Variable(0.15)), core.kde, 1000)
        assert l2 / 1.5 < core.error.l2 < 4 * l2

    @pytest.mark.parametrize(
        ("name", "options"),
        [
            ("circle", {"domain": CIRCLE, "bandwidth": "scott"}),
            ("heavy", {"domain": HeavyTailed(), "bandwidth": kdecore.Minimax(1)}),
            ("heavy", {"domain": HeavyTailed(), "bandwidth": 0.3}),
            ("sphere", {"domain": Sphere(), "bandwidth": "scott"}),
            ("variable", {"bandwidth": Variable()}),
            ("variable", {"bandwidth": Variable("scott")}),
            ("cylinder", {"covariance": "plug-in"}),
        ],
    )
    @pytest.mark.parametrize(("kept", "rtol"), [(2**17, 1e-6), (1000, 0.15)])
    def test_a_first_pass_finds_what_the_whole_sample_gives(
        self, name, options, kept, rtol, monkeypatch
    ):
        monkeypatch.setattr(sample_pass, "SAMPLE_ROWS", kept)
        kde = KDE(points := LARGE[name][0], **options)
        found = compress_stream(np.array_split(points, 4), size=200, method="random", **options).kde
        np.testing.assert_allclose(found.bandwidth, kde.bandwidth, rtol=rtol)
        assert (found.factors is None) == (kde.factors is None)
        assert found.domain == kde.domain or kept < kde.n

    def test_axes_may_be_named(self):
        frame = pd.DataFrame(LARGE["mixed"][0], columns=["size", "hour"])
        options = {"bandwidth": 1, "domain": {"hour": Periodic(0, 24)}, "buffer": 1024}
        assert compress_stream([frame], size=50, **options).kde.domain == (None, Periodic(0, 24))


@slow
def test_haversine_agrees_with_scikit_learn():
    from sklearn.neighbors import KernelDensity

    X, options = np.radians(LARGE["sphere"][0][:, ::-1]), {"bandwidth": 0.1, "metric": "haversine"}
    ours = CoresetKernelDensity(tol=1e-3, **options).fit(X)
    inner = X[np.argsort(theirs := KernelDensity(**options).fit(X).score_samples(X))[-2000:]]
    np.testing.assert_allclose(ours.score_samples(inner), np.sort(theirs)[-2000:], atol=0.02)
    assert np.median(ours.coreset_.kde.pdf(np.degrees(ours.sample(500, 0)[:, ::-1]))) > 0.1


def test_a_loaded_coreset_of_counts_gives_no_band(tmp_path):
    compress(KDE([0, 1, 2], weights=[50, 80, 20], counts=True, bandwidth=1), size=3).save(
        tmp_path / "all.npz"
    )
    with pytest.raises(ValueError, match="observations"):
        kdecore.load(tmp_path / "all.npz").kde.band([1])


XY = np.array([[1.0, 2], [3, 5], [4, 1]])
LAT_LON = pd.DataFrame(XY, columns=["Lat", "Lon"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Periodic(1, 1), "low < high"),
        (lambda: Periodic(0, np.inf), "finite"),
        (lambda: KDE([0, 1], domain=Positive()), "row 0 has 0 .* HeavyTailed"),
        (lambda: KDE([2, 2], bandwidth=1, domain=HeavyTailed()), "give scale="),
        (lambda: KDE(XY, domain=[CIRCLE]), "each of the 2 axes"),
        (lambda: KDE([1, 2], domain=(0, 360)), "give bounds="),
        (lambda: KDE(XY, domain=Positive), "a domain is"),
        (lambda: KDE(XY, domain="periodic:3"), "periodic:LOW:HIGH"),
        (lambda: KDE(XY, domain={"hour": CIRCLE}), "no axis 'hour'"),
        (lambda: KDE([1, 2], domain=CIRCLE, bounds=(0, 9)), "takes no bounds"),
        (lambda: KDE(XY, domain=CIRCLE, covariance="scott"), "periodic axis .* covariance"),
        (lambda: KDE(XY, domain=CIRCLE, bandwidth="cv"), "'cv' is not offered with a periodic"),
        (lambda: KDE(XY * 30, domain=Sphere()), "row 1 has the latitude 150"),
        (lambda: KDE(XY, domain=Sphere()).pdf([0, 91]), "latitude 91"),
        (lambda: KDE(LAT_LON, domain=Sphere()), "exchange them"),
        (lambda: KDE(np.eye(3), domain=Sphere()), "two columns"),
        (lambda: KDE(XY, domain=Sphere(), bandwidth=[1, 2]), "one bandwidth"),
        (lambda: KDE(XY, domain=Sphere(), bandwidth="sj"), "not offered on the sphere"),
        (lambda: KDE(XY, domain=Sphere(), kernel="box"), "von Mises-Fisher"),
        (lambda: KDE([[0, 90], [50, 90]], domain=Sphere()), "one place"),
        (lambda: KDE(XY, domain=Sphere()).marginal(0), "Periodic"),
        (lambda: KDE(XY, bandwidth=Variable(1), kernel="flat-top"), "negative values"),
        (lambda: KDE(XY, bandwidth=Variable(), covariance="scott"), "not both"),
        (lambda: KDE(XY, bandwidth=Variable(1, factors=[1, 2])), "one for each point"),
        (lambda: compress(small("variable"), norm="relative"), "not Variable"),
        (lambda: compress(small("variable"), size=9, method="caratheodory"), "not Variable"),
        (lambda: compress(small("variable", kernel="box"), size=9), "Gaussian kernel"),
        (lambda: KDEAccumulator(bandwidth=1, domain=HeavyTailed()), "centre and scale"),
        (lambda: KDEAccumulator(bandwidth=Variable()), "as numbers"),
        (lambda: KDEAccumulator(bandwidth=1, domain=Positive()).update([1, -1]), "row 1 has -1"),
        (lambda: CoresetKernelDensity(metric="haversine").fit(XY), "radians"),
    ],
)
def test_a_refusal_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()

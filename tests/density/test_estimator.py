import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kdecore import KDE, compress, kernels
from tests import naive


def quantiles(n):
    return stats.norm.ppf((np.arange(n) + 0.5) / n)


def tilted(n=400):
    return np.random.default_rng(0).normal(size=(n, 3)) @ [[2, 1, 0], [0, 0.3, 1], [0, 0, 0.5]]


class TestInputsThatBreakOtherLibraries:
    def test_fewer_points_than_dimensions(self):
        expected = (1 + np.exp(-7)) / (2 * (2 * np.pi) ** 1.5)
        assert KDE([[0, 0, 0], [1, 2, 3]], bandwidth=1).pdf([0, 0, 0]) == pytest.approx([expected])

    def test_a_number_is_the_bandwidth_itself(self):
        assert KDE([0, 10, 20], bandwidth=0.5).bandwidth.tolist() == [0.5]

    def test_zero_weights_change_nothing(self):
        padded, plain = KDE([0, 1, 2, 3, 100, 200, 300], weights=[1] * 4 + [0] * 3), KDE(range(4))
        assert padded.bandwidth == pytest.approx(plain.bandwidth, rel=1e-14)
        for ours, theirs in zip(padded.grid(9), plain.grid(9), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-12)
        assert padded.logpdf(200) == pytest.approx(plain.logpdf(200))
        assert padded.ppf(0.999) == pytest.approx(plain.ppf(0.999))
        assert padded.sample(1000, rng=0).max() < 20
        for size in 2, 5:
            ours, theirs = (compress(kde, size=size, rng=0) for kde in (padded, plain))
            assert np.array_equal(ours.indices, theirs.indices)

    def test_one_point_has_all_the_weight(self):
        kde = KDE([0, 1, 2], weights=[0, 4, 0], bandwidth=1)
        assert kde.pdf(1) == pytest.approx([0.39894228])
        assert compress(kde).indices.tolist() == [1]

    def test_the_callers_arrays(self):
        arrays = [np.array(values) for values in ([0.0, 1, 3], [0.25, 0.25, 0.5], [0.5], [-1.0, 4])]
        copies = [array.copy() for array in arrays]
        kde = KDE(arrays[0], weights=arrays[1], bandwidth=arrays[2], bounds=arrays[3])
        before = kde.pdf(arrays[0])
        compress(kde, size=2)
        assert all(map(np.array_equal, arrays, copies))
        for array in arrays:
            array += 1
        assert np.array_equal(kde.pdf(copies[0], tol=1e-11), before)

    def test_small_integers(self):
        kde = KDE(np.array([10, 20, 100, 120], np.uint8), bandwidth=10)
        assert kde.pdf(np.uint8(15)) == pytest.approx([0.01760327], abs=5e-9)

    def test_large_offset(self):
        kde = KDE(np.array([0, 1, 2, 4, 8]) + 1.7e15, bandwidth="scott")
        assert kde.pdf(1.7e15 + 2) == pytest.approx([0.11517436], abs=5e-9)

    def test_far_outlier(self):
        kde = KDE(np.append(quantiles(200), 1e5), bandwidth=0.3)
        assert kde.pdf(0) == pytest.approx([0.38021632], abs=5e-9)
        core = compress(kde, tol=1e-3, rng=0)
        assert core.size < 40
        assert core.indices[-1] == 200
        assert naive.l2_error(kde, core) <= core.error.l2 <= 1e-3

    def test_grid_coarser_than_the_kernel(self):
        kde = KDE(quantiles(200) * 0.05, bandwidth=0.01)
        (nodes,), values = kde.grid(41, extent=[(-2, 2)])
        assert values == pytest.approx(naive.pdf(kde, nodes), abs=1e-10 * values.max())

    def test_a_window_on_the_data(self):
        _, values = KDE([0, 1, 10], bandwidth=1).grid(4, extent=[(-1, 2)])
        assert values == pytest.approx([0.0986539, 0.21363767, 0.21363767, 0.0986539], abs=5e-9)

    def test_far_tail(self):
        assert KDE([0, 1], bandwidth=1).logpdf(100) == pytest.approx([-4902.11208571], abs=5e-9)
        far = KDE([0], bandwidth=1, kernel="exponential").logpdf(1e4)
        assert far == pytest.approx([-np.sqrt(2) * 1e4 - np.log(2) / 2])

    def test_compact_kernel(self):
        kde = KDE([0, 1, 2], bandwidth=5**-0.5, kernel="epanechnikov")
        assert kde.pdf([0.5, 9]) == pytest.approx([0.375, 0], abs=1e-15)
        assert kde.logpdf([0.5, 9]) == pytest.approx([np.log(0.375), -np.inf])

    @pytest.mark.parametrize("bounds", [None, (0, None), (-0.5, 2)])
    @pytest.mark.parametrize("kernel", ["gaussian", "exponential", "box"])
    def test_quantiles(self, kernel, bounds):
        kde = KDE([0, 1, 2], bandwidth=1, kernel=kernel, bounds=bounds)
        p = np.array([0, 1e-6, 0.01, 0.5, 0.9, 1 - 1e-9, 1])
        assert kde.cdf(kde.ppf(p)) == pytest.approx(p, rel=1e-7, abs=1e-15)

    def test_boundary(self):
        kde = KDE((np.arange(200) + 0.5) / 200, bandwidth=0.05, bounds=[(0, 1)])
        assert kde.pdf([-1e-9, 0, 0.01, 0.5, 1, 1.1]) == pytest.approx([0, 1, 1, 1, 1, 0])
        assert kde.logpdf([0, 1.1]) == pytest.approx([0, -np.inf], abs=1e-9)
        assert kde.grid(11)[1] == pytest.approx(np.ones(11))
        assert kde.cdf([-1, 0.3, 2]) == pytest.approx([0, 0.3, 1])

    @pytest.mark.parametrize(
        "options", [{}, {"covariance": "scott"}, {"bounds": [(-20, None)] * 3, "kernel": "box"}]
    )
    @pytest.mark.parametrize("weighted", [False, True])
    def test_pickling(self, options, weighted):
        points = tilted()
        kde = KDE(points, weights=points[:, 0] ** 2 if weighted else None, **options)
        core = compress(kde, size=200, method="random", rng=0)
        kde_copy, core_copy = pickle.loads(pickle.dumps((kde, core)))
        assert np.array_equal(kde_copy.pdf(points), kde.pdf(points))
        assert np.array_equal(core_copy.kde.pdf(points), core.kde.pdf(points))
        assert np.array_equal(core_copy.indices, core.indices)
        assert np.array_equal(core_copy.weights, core.weights)
        assert (core_copy.error, core_copy.n, kde_copy.kernel) == (core.error, 400, kde.kernel)
        assert not kde_copy.points.flags.writeable


def test_agrees_with_scipy_on_weighted_data():
    points = tilted()
    theirs = stats.gaussian_kde(points.T, weights=np.abs(points[:, 1]))
    expected = theirs(points.T + 0.1)
    for ours in KDE.from_scipy(theirs), KDE(points, covariance="scott", weights=theirs.weights):
        assert ours.pdf(points + 0.1) == pytest.approx(expected, abs=1e-12 * expected.max())
        assert ours.logpdf(points * 9) == pytest.approx(theirs.logpdf(points.T * 9))
        assert ours.bandwidth == pytest.approx(np.sqrt(np.diag(theirs.covariance)))
        assert ours.marginal([2, 0]).pdf(points[:, :2]) == pytest.approx(
            theirs.marginal([2, 0])(points[:, :2].T)
        )
        assert ours.marginal(1).cdf(0.3) == pytest.approx(
            theirs.marginal(1).integrate_box_1d(-np.inf, 0.3)
        )
        spread = np.cov(points.T, aweights=theirs.weights, bias=True) + theirs.covariance
        assert np.cov(ours.sample(200_000, rng=0).T) == pytest.approx(spread, abs=0.04)


def test_agrees_with_statsmodels():
    from statsmodels.nonparametric.kernel_density import KDEMultivariate

    points, widths = tilted(), [0.5, 0.2, 0.3]
    expected = KDEMultivariate(points, "ccc", bw=widths).pdf(points + 0.1)
    ours = KDE(points, bandwidth=widths).pdf(points + 0.1)
    assert ours == pytest.approx(expected, abs=1e-10 * expected.max())


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("d", [1, 2, 3, 4])
@pytest.mark.parametrize("name", kernels.KERNELS)
def test_every_kernel_integrates_to_one(name, d, bounded):
    """By a product Gauss rule whose panels end at the kernel's kinks."""
    kernel, h, centre = kernels.KERNELS[name], 0.4, 0.3
    kde = KDE([[centre] * d], bandwidth=h, kernel=name, bounds=[(0, 1)] * d if bounded else None)
    kinks = h * np.array([-kernel.radius, 0, kernel.radius])
    if bounded:
        edges = np.unique(np.clip(np.add.outer([-centre, centre, 2 - centre], kinks), 0, 1))
        edges = np.union1d(edges, [0, 1])
    else:
        outer = {"gaussian": [3, 6], "exponential": [3, 9]}.get(name, [kernel.radius])
        edges = centre + h * np.union1d([0, *outer], np.negative(outer))
    nodes, weights = np.polynomial.legendre.leggauss(5)
    nodes, weights = (nodes + 1) / 2, weights / 2
    x = (edges[:-1, None] + np.diff(edges)[:, None] * nodes).ravel()
    w = np.outer(np.diff(edges), weights).ravel()
    if name == "flat-top" and not bounded:
        # Below 2 pi / 2 the trapezoid rule is exact, but for the tails that it leaves out.
        x, w = centre + h * 3 * np.arange(-14, 15), np.full(29, 3 * h)
    mass = kde.pdf(np.stack(np.meshgrid(*[x] * d), axis=-1).reshape(-1, d)).reshape([len(x)] * d)
    for _ in range(d):
        mass = mass @ w
    assert mass == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("kernel", ["gaussian", "flat-top", "triangular", naive.Trapezium()])
@pytest.mark.parametrize("h", [0.1, 3.0])
def test_reflection(kernel, h):
    points = np.random.default_rng(0).random((6, 3))
    kde = KDE(points, bandwidth=h, kernel=kernel, bounds=[(0, 1), (None, 1), None])
    axes, values = kde.grid([5, 3, 2], extent=[(-0.25, 0.75), (0, 1), (0.4, 0.6)])
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    expected = naive.pdf(kde, nodes)
    for ours in values.ravel(), kde.pdf(nodes):
        assert ours == pytest.approx(expected, abs=1e-10 * kde.pdf(points).max())


def test_the_far_tail_at_a_wall_counts_the_image():
    plain, bounded = (KDE([5, 6], bandwidth=0.05, bounds=ends) for ends in (None, (0, 7)))
    assert bounded.logpdf([0, 7]) == pytest.approx(plain.logpdf([0, 7]) + np.log(2), abs=1e-9)


def test_bounded_draws_follow_the_cdf():
    kde = KDE([0.1, 0.2, 0.9], bandwidth=0.6, weights=[3, 1, 1], bounds=(0, 1))
    assert stats.kstest(kde.sample(20_000, rng=0)[:, 0], kde.cdf).pvalue > 1e-3


def test_cdf_of_many_queries():
    points, x = quantiles(20_000) ** 3, np.append(quantiles(5000) * 9, [-np.inf, np.inf, 1e300])
    expected = stats.norm.cdf(x[::50, None], points, 0.2).mean(axis=1)
    values = KDE(points, bandwidth=0.2).cdf(x)
    assert values[::50] == pytest.approx(expected, abs=1e-11)
    assert values[-3:] == pytest.approx([0, 1, 1], abs=1e-11)


def test_data_frames_are_matched_by_name():
    frame = pd.DataFrame(tilted(), columns=["a", "b", "c"])
    kde = KDE(frame)
    assert np.array_equal(kde.pdf(frame[["c", "a", "b"]]), kde.pdf(frame.to_numpy()))
    assert kde.marginal(["c", "a"]).columns == ("c", "a")
    with pytest.raises(ValueError, match="rename"):
        kde.pdf(frame.set_axis(["b", "a", "x"], axis=1))


def test_it_is_immutable():
    kde = KDE([0, 1])
    with pytest.raises(AttributeError, match="immutable"):
        kde.bandwidth = 2
    with pytest.raises(ValueError, match="read-only"):
        kde.points[0] = 2


def test_repr():
    assert repr(KDE([0, 1], bandwidth=0.5)) == "KDE(n=2, dim=1, kernel='gaussian', bandwidth=[0.5])"


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([0, 1, np.nan, np.nan], {}, "NaN in row 2"),
        ([[0, 1], [2, np.inf]], {}, "infinity in row 1"),
        ([], {}, "no rows"),
        (np.zeros((2, 2, 2)), {}, r"shape \(n,\) or \(n, d\)"),
        ([[0, 1], [2]], {}, "equal length"),
        (["a", "b"], {}, "real numbers"),
        ([1j, 2], {}, "real numbers"),
        (np.ma.array([0, 1, 2], mask=[0, 1, 0]), {}, "masked"),
        ([0, 1], {"weights": [1, -1]}, "negative, but row 1"),
        ([0, 1], {"weights": [0, 0]}, "all zero"),
        ([0, 1], {"weights": [1]}, "one for each row"),
        ([0, 1], {"bandwidth": 0}, "above zero"),
        ([0, 1], {"bandwidth": [1, 2]}, "one for each axis"),
        ([0, 1], {"bandwidth": "best"}, "scott"),
        ([0, 1], {"kernel": "normal"}, "'gaussian', 'flat-top'"),
        ([0, 1], {"bandwidth": 1, "covariance": 1}, "not both"),
        ([[0, 1]], {"covariance": [[1, 2], [2, 1]]}, "positive definite"),
        ([0, 1], {"covariance": 1, "bounds": (0, 1)}, "cannot be combined"),
        ([0, 2], {"bounds": (0, 1)}, "row 1 has 2 on axis 0"),
        ([0, 1], {"bounds": (1, 0)}, "low < high"),
    ],
)
def test_bad_input(points, options, message):
    with pytest.raises(ValueError, match=message):
        KDE(points, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda kde: kde.pdf(np.zeros((3, 5))), "transpose"),
        (lambda kde: kde.pdf([[0, 0, np.nan]]), "NaN in row 0"),
        (lambda kde: kde.pdf([0, 0, 0], tol=-1), "tol must be"),
        (lambda kde: kde.grid(5000), r"5000 × 5000 × 5000 nodes would need [\d,.]+ GiB.*fewer"),
        (lambda kde: kde.grid(5, extent=[(0, 1)]), "each of the 3 axes"),
        (lambda kde: kde.sample(10**12), "batches"),
        (lambda kde: kde.cdf(0), "marginal"),
        (lambda kde: kde.marginal(3), "no axis 3"),
        (lambda kde: kde.marginal(0).ppf(50), "probabilities"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(ValueError, match=message):
        call(KDE(tilted()))


@pytest.mark.parametrize("name", ["logpdf", "sample", "cdf", "ppf"])
def test_a_signed_kernel_is_neither_clipped_nor_taken_for_a_density(name):
    kde = KDE([0.0], bandwidth=1, kernel="flat-top")
    assert kde.pdf(3)[0] < 0
    with pytest.raises(ValueError, match="negative values"):
        getattr(kde, name)(1)


@pytest.mark.slow
@pytest.mark.parametrize(("kernel", "h"), [("flat-top", 0.15), ("gaussian", 1.5)])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_narrow_box_by_its_cosine_series(d, kernel, h):
    rng = np.random.default_rng(d)
    points, queries = 5 + rng.random((40, d)) ** 2, rng.uniform(4.9, 6.1, (30, d))
    kde = KDE(points, bandwidth=h, kernel=kernel, weights=rng.random(40), bounds=[(5, 6)] * d)
    expected = naive.pdf(kde, queries)
    assert kde.pdf(queries) == pytest.approx(expected, rel=0, abs=1e-10 * expected.max())


def test_names_may_not_put_a_frames_own_in_another_order():
    frame = pd.DataFrame(tilted()[:, :2], columns=["a", "b"])
    assert KDE(frame, bandwidth=1, columns=["u", "v"]).columns == ("u", "v")
    with pytest.raises(ValueError, match="another order"):
        KDE(frame, bandwidth=1, columns=["b", "a"])


def test_a_compressed_estimate_is_freed_without_the_garbage_collector():
    kde = KDE(quantiles(200))
    compress(kde, size=20, rng=0)
    reference = weakref.ref(kde)
    del kde
    assert reference() is None

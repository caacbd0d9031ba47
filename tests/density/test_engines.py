"""Each fast sum against the obvious one."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kdecore import KDE, Coreset, kernels
from kdecore._summation import fft
from kdecore._summation.dispatch import KernelSum
from kdecore._summation.grid import GridSum
from kdecore._summation.profiles import autocorrelation_of, profile_of
from kdecore._utils import boxes
from kdecore._utils.cells import cell_labels
from kdecore._utils.kdtree import kd_order
from kdecore.methods.problem import KDEProblem
from tests import naive


def sample(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


@pytest.fixture
def lattices(monkeypatch):
    """The node counts of the lattices that get built."""
    sizes, build = [], fft.Lattice.__init__

    def recording(self, *arguments):
        build(self, *arguments)
        sizes.append(self.values.size)

    monkeypatch.setattr(fft.Lattice, "__init__", recording)
    return sizes


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("kernel", [*kernels.KERNELS, naive.Cosine(), naive.Trapezium()])
def test_pair_sums(kernel, d):
    points, queries = sample(1100, d), sample(300, d, 1) * 1.5
    kde = KDE(points, bandwidth=0.1 * d, kernel=kernel, weights=points[:, 0] ** 2)
    expected = naive.pdf(kde, queries[:8])
    peak = kde.pdf(points, tol=0).max()
    assert kde.pdf(queries, tol=0)[:8] == pytest.approx(expected, abs=1e-13 * peak)
    assert kde.pdf(queries[:8]) == pytest.approx(expected, abs=1e-10 * peak)


@pytest.mark.slow
@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("make", [profile_of, autocorrelation_of], ids=["kernel", "convolved"])
@pytest.mark.parametrize("kernel", [kernels.Gaussian(), kernels.FlatTop()])
@pytest.mark.parametrize(("accuracy", "load"), [(1e-2, 1), (1e-5, 1e9), (1e-12, 1)])
def test_a_lattice_meets_its_accuracy_for_one_source(kernel, make, d, accuracy, load):
    """One source is the worst case, since nothing averages out."""
    profile, box = make(kernel), np.array([[-2.0] * d, [2.0] * d])
    plan = fft.cheapest_plan(profile, box[1] - box[0], load, accuracy)
    source, targets = sample(1, d) / 4, np.clip(sample(300, d, 1), -2, 2)
    lattice = fft.Lattice(plan, source, np.ones(1), box, np.ones(d))
    axes = [np.linspace(-9, 9, 23)] * d
    expected = np.prod(np.meshgrid(*map(profile, np.subtract(axes, source.T)), indexing="ij"), 0)
    assert np.abs(lattice.on_grid(axes) - expected).max() <= accuracy
    values = lattice.smoothed().at(targets)
    assert np.abs(values - profile(targets - source).prod(axis=1)).max() <= accuracy


@pytest.mark.slow
@pytest.mark.parametrize("tol", [1e-4, 1e-10])
@pytest.mark.parametrize("kernel", ["gaussian", "flat-top"])
@pytest.mark.parametrize("shape", ["plain", "rounded", "outliers", "far apart", "heavy tails"])
@pytest.mark.parametrize("d", [1, 2])
def test_pdf_splits_the_domain_and_keeps_its_tolerance(d, shape, kernel, tol, lattices):
    points = sample(30_000, d)
    if shape == "rounded":
        points = points.round()
    if shape == "outliers":
        points[:3] = np.array([1e5, -1e12, 1e150])[:, None]
    if shape == "far apart":
        points[::2] += 1e9
    if shape == "heavy tails":
        points /= sample(30_000, 1, 2)
    kde, queries = KDE(points, bandwidth=0.3, kernel=kernel), points + sample(30_000, d, 1) / 2
    expected = kde.pdf(queries[:100], tol=0)
    assert np.abs(kde.pdf(queries, tol=tol)[:100] - expected).max() <= tol * expected.max()
    assert 0 < max(lattices) <= fft.MAX_NODES


def test_pdf_by_a_lattice_in_three_dimensions(lattices):
    kde, queries = KDE(sample(40_000, 3), bandwidth=0.6), sample(40_000, 3, 1) * 1.5
    expected = kde.pdf(queries[:200], tol=0)
    assert np.abs(kde.pdf(queries)[:200] - expected).max() <= 1e-10 * expected.max()
    assert lattices


@pytest.mark.parametrize("d", [1, 2, 3])
def test_an_absent_axis_adds_nothing_however_far_a_source_lies(d):
    kde = KDE(np.outer([0, 1e200, -1e308, 1e308], np.ones(d)), bandwidth=1)
    assert kde.pdf(kde.points) == pytest.approx((2 * np.pi) ** (-d / 2) / 4)


def test_a_coreset_builds_a_lattice_that_only_later_calls_repay(lattices):
    points, queries = sample(256, 2), sample(1000, 2, 1)
    core = KDE(points, bandwidth=0.1, weights=np.arange(1, 257))
    few = core.pdf(queries[:10])
    KDE(points, bandwidth=0.1).pdf(queries)
    assert not lattices
    for _ in range(2):
        assert core.pdf(queries)[:10] == pytest.approx(few, abs=1e-10)
    assert len(lattices) == 1


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_spline_is_zero_off_its_lattice(d):
    profile, box = profile_of(kernels.Gaussian()), np.array([[-7.0] * d, [7.0] * d])
    plan = fft.cheapest_plan(profile, box[1] - box[0], 1, 1e-7)
    spline = fft.Lattice(plan, np.zeros((1, d)), np.ones(1), box, np.ones(d)).smoothed()
    targets = sample(20_000, d) * np.geomspace(1, 30, 20_000)[:, None]
    targets[:2, -1] = -1e308, 1e308
    values = spline.at(targets)
    assert values == pytest.approx(profile(targets).prod(axis=1), abs=1e-7)
    assert not values[np.abs(targets).max(axis=1) > 8].any()


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_energy_is_the_sum_over_all_pairs(d):
    points, weights = sample(1200 * d, d), sample(1200 * d, 1, 1)[:, 0] + 1
    sums = KernelSum(profile_of(kernels.Gaussian()), points, weights, 1e-7, reused=True)
    terms = np.exp(-0.5 * cdist(points, points, "sqeuclidean"))
    assert sums.energy() == pytest.approx(weights @ terms @ weights, rel=1e-7)


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("sign", [1, -1])
def test_tiles_share_a_lattice_and_its_largest_value_skips_none_that_counts(d, sign, lattices):
    points, weights = 2 * sample(20_000, d), sign * sample(20_000, 1, 1)[:, 0]
    shared, apart = (
        GridSum(profile_of(kernels.Gaussian()), points, weights, np.ones(d)) for _ in range(2)
    )
    shared.prepare(np.full(d, 0.1), 6.0, 1e-7)
    for start in -30, -17, -5, 2:
        axes = [start + np.arange(30) / 3] * d
        values = shared.on(axes, 6.0, 1e-7)
        largest = np.abs(values).max()
        assert shared.largest(axes, 6.0, 1e-7, 0.0) == pytest.approx(largest, rel=1e-12)
        assert shared.largest(axes, 6.0, 1e-7, 2 * largest) == 2 * largest
    assert len(lattices) == 1
    assert np.abs(values - apart.on(axes, 9.0, 0.0)).max() <= 1e-7 * shared.mass
    shared.on(axes, 6.0, 1e-9)
    assert len(lattices) == 2, "a rough lattice must not serve a finer request"


@pytest.mark.parametrize("kernel", ["gaussian", "flat-top", "biweight", "exponential"])
@pytest.mark.parametrize(
    ("n", "d", "h"),
    [(50_000, 1, 0.1), (20_000, 2, 0.2), (900, 3, 0.4), (40, 4, 1), (3000, 2, 1e-3)],
)
@pytest.mark.parametrize("tol", [1e-6, 1e-10])
def test_grids(n, d, h, kernel, tol):
    points = sample(n, d).round(1)
    points[0] = 1e9
    kde = KDE(points, bandwidth=h, kernel=kernel)
    axes, values = kde.grid([41, 21, 9, 5][:d], tol=tol, extent=[(-2, 6)] * d)
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, d)[::3]
    expected = kde.pdf(nodes, tol=0)
    assert np.abs(values.ravel()[::3] - expected).max() <= tol * expected.max()


@pytest.mark.parametrize("d", [1, 2, 6])
def test_logpdf_is_relatively_accurate_everywhere(d):
    points = sample(5000, d)
    kde = KDE(points, bandwidth=0.2, weights=np.exp(30 * points[:, 0]))
    queries = sample(3000, d, 1) * np.geomspace(0.1, 1e4, 3000)[:, None]
    expected = naive.gaussian_logpdf(kde, queries[::20])
    assert kde.logpdf(queries)[::20] == pytest.approx(expected, rel=1e-12, abs=1e-9)


@pytest.mark.slow
def test_results_depend_on_neither_threads_nor_earlier_calls(monkeypatch):
    points, results = sample(300_000, 2), []
    for threads in 1, 3:
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        kde = KDE(points)
        few = kde.pdf(points[:5])
        results.append([kde.pdf(points), kde.grid(64)[1], kde.pdf(points[:300], tol=0)])
        assert np.array_equal(kde.pdf(points[:5]), few)
    assert all(map(np.array_equal, *results))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_concurrent_callers_and_forked_children():
    points = sample(20_000, 2)
    kde, expected = KDE(points), KDE(points).pdf(points)
    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(values, expected) for values in pool.map(kde.pdf, [points] * 3))
    with multiprocessing.Pool(1) as pool:
        assert np.array_equal(pool.apply_async(kde.pdf, [points]).get(120), expected)


@pytest.mark.parametrize("kernel", ["gaussian", "flat-top", "triweight"])
def test_the_objective_is_the_squared_error(kernel):
    points = sample(200, 2)
    points[:2] = [[1e8, 3], [1e8 + 0.25, 3]]
    kde = KDE(points, bandwidth=[0.3, 0.5], kernel=kernel)
    objective, core = KDEProblem(kde), Coreset(np.arange(1, 41), np.full(40, 1 / 40))
    chosen, w = objective.points[core.indices], core.weights
    energy = objective.weights @ objective.means(objective.points)
    square = w @ objective.gram(chosen) @ w - 2 * w @ objective.means(chosen) + energy
    assert np.sqrt(square / energy) == pytest.approx(naive.l2_error(kde, core), rel=1e-6)


@pytest.mark.parametrize("d", [3, 20])
def test_a_cut_halves_the_widest_axis_and_leaves_the_points_alone(d):
    points = sample(1000, d) * np.geomspace(1, 3.0**d, d)
    before = points.copy()
    order, starts = kd_order(points, 250)
    assert np.array_equal(points, before)
    assert np.array_equal(np.sort(order), np.arange(1000))
    assert points[order[:500], -1].max() <= points[order[500:], -1].min()
    assert starts.tolist() == [0, 250, 500, 750, 1000]


@pytest.mark.parametrize("n", [1, 7, 1000, 5001])
def test_boxes_leaves_and_cells(n):
    points = sample(n, 2).round(1) * [1, 100]
    assert np.array_equal(boxes.bounding_box(points), [points.min(axis=0), points.max(axis=0)])
    order, starts = kd_order(points, 6)
    assert np.array_equal(np.sort(order), np.arange(n))
    assert np.diff(starts).max() <= 6
    if n > 6:
        assert points[order[: n // 2], 1].max() <= points[order[n // 2 :], 1].min()
    for side in 30, 0.3, 1e-12:
        cells = np.floor((points - points.min(axis=0)) / side)
        distinct, expected = np.unique(cells, axis=0, return_inverse=True)
        labels, count = cell_labels(points, side)
        assert count == len(distinct)
        assert np.array_equal(labels, expected.ravel())

"""`thin` against the definitions of its kernels and of the MMD."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import gamma, kv

from benchmarks.workloads import metropolis_chain
from kdecore import Coreset, kernels, thin
from kdecore.compression.thinning import problems, scales
from kdecore.compression.thinning.distances import Sources
from kdecore.compression.thinning.equal_weights import swap_among_all
from kdecore.methods import Adaptive, Halving
from tests.methods import naive

X = np.random.default_rng(0).normal(size=(400, 5)) * [1, 10, 1, 0.1, 1] + 1e3


class Largest:
    def __init__(self, extra=0):
        self.extra = extra

    def select(self, kde, size, rng):
        rows = np.argsort(kde.points[:, 1])[-size - self.extra :]
        return Coreset(rows, 7 * kde.weights[rows])


def matern(nu):
    def of(r):
        t = np.maximum(np.sqrt(2 * nu) * r, 1e-30)
        return 2 ** (1 - nu) / gamma(nu) * t**nu * kv(nu, t)

    return of


RADIAL = {
    "gaussian": (kernels.SquaredExponential, lambda r: np.exp(-(r**2))),
    "imq": (kernels.InverseMultiquadric, lambda r: (1 + r**2) ** -0.5),
    **{nu: (lambda at, nu=nu: kernels.Matern(at, nu), matern(nu)) for nu in (0.5, 1.5, 2.5)},
}


def mmd(gram, core, weights=None):
    weights = np.ones(len(gram)) if weights is None else weights
    gap = np.bincount(core.indices, core.weights, len(gram)) - weights / weights.sum()
    return np.sqrt(gap @ gram @ gap)


def random_mmd(gram, size):
    """The root mean square, for independent draws."""
    return np.sqrt((np.diag(gram).mean() - gram.mean()) / size)


def stein_gram(radial, x, score, step=1e-3):
    """Σ_a (∂/∂x_a + s_a(x)) (∂/∂y_a + s_a(y)) k(x, y), by central differences."""
    gram = 0
    for shift, s in zip(step * np.eye(x.shape[1]), score.T, strict=True):
        terms = [(x + shift, 0.5 / step + 0 * s), (x - shift, -0.5 / step + 0 * s), (x, s)]
        gram += sum(np.outer(u, v) * radial(cdist(a, b)) for a, u in terms for b, v in terms)
    return gram


@pytest.mark.parametrize("d", [2, 5])
@pytest.mark.parametrize("name", RADIAL)
def test_the_mmd_is_that_of_the_kernels_definition(name, d):
    (make, radial), x = RADIAL[name], X[:, :d]
    z = x / x.std(axis=0)
    gram = radial(cdist(z, z) / np.median(pdist(z)))
    core = thin(x, size=30, kernel=make(None), rng=0)
    assert not core.estimated
    assert core.mmd == pytest.approx(mmd(gram, core), rel=1e-4)
    assert core.mmd < random_mmd(gram, 30) / 1.5
    assert core.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("length", [1e-6, 7.0])
def test_a_length_is_in_the_datas_units_and_weights_count(length):
    weights = np.arange(400.0) % 3
    points = np.where(weights[:, None] > 0, X, np.nan)
    core = thin(points, size=20, kernel=kernels.Matern(length), weights=weights, rng=0)
    assert weights[core.indices].all()
    assert core.mmd == pytest.approx(mmd(matern(1.5)(cdist(X, X) / length), core, weights))


@pytest.mark.parametrize("kernel", [None, "matern", lambda a, b: np.exp(-cdist(a, b) / 20)])
@pytest.mark.parametrize("method", ["halving", "herding"])
def test_equal_weights(method, kernel):
    core = thin(X, size=25, kernel=kernel, method=method, rng=0)
    np.testing.assert_allclose(core.weights, np.full(25, 1 / 25))
    errors = (core.weights @ X[core.indices] - X.mean(axis=0)) / X.std(axis=0)
    assert np.linalg.norm(errors) < np.sqrt(5 / 25)


@pytest.mark.parametrize("d", [1, 5, 20])
@pytest.mark.parametrize(("offset", "outliers"), [(0, 0), (1e8, 0), (0, 1e6)])
def test_distances_and_sums_match_differences_wherever_the_rows_lie(d, offset, outliers):
    rng = np.random.default_rng(d)
    x = rng.normal(size=(1100, d)) + offset
    x[600:620] += outliers
    weights = rng.random(1100)
    squares = cdist(x, x, "sqeuclidean") / 9
    sums = np.exp(-squares) @ weights
    sources = Sources(x, 3.0)
    some = slice(590, 645)
    np.testing.assert_allclose(sources.squared_distances(x[some]), squares[some], 1e-12, 1e-12)
    np.testing.assert_allclose(sources.gaussian(x[:1]), np.exp(-squares[:1]), 1e-12, 1e-300)
    np.testing.assert_allclose(sources.gaussian_sums(weights), sums, 1e-12)


@pytest.mark.parametrize("kernel", ["gaussian", "matern", lambda a, b: (1 + a @ b.T / 9) ** 3])
def test_swaps_among_all_rows_match_trying_every_replacement(kernel):
    x = np.random.default_rng(0).normal(size=(80, 5))
    problem = problems.as_problem(x, np.full(80, 1 / 80), kernel)
    swapped = swap_among_all(problem, np.arange(8))
    assert sorted(swapped) == naive.swap(problem.gram(problem.points), np.arange(8), 10)


def test_a_heavy_row_may_count_several_times_in_halving():
    weights = np.append(399.0, np.ones(399))
    core = thin(X, size=20, weights=weights, method="halving", rng=0)
    assert 1 / 20 < core.weights[0] <= 0.5
    assert core.mmd < thin(X, size=20, weights=weights, method=Halving(swaps=False), rng=0).mmd
    assert core.weights[1:] == pytest.approx(1 / 20)


def test_the_median_of_many_rows_is_close():
    x = np.random.default_rng(0).standard_t(3, size=(2500, 4))
    found = scales.median_distance(x, np.full(2500, 1 / 2500))
    assert found == pytest.approx(np.median(pdist(x)), rel=0.004)


def test_a_users_kernel_sees_the_data_as_they_are():
    rows = np.column_stack([X[:, 1], np.arange(400) % 3])

    def kernel(a, b):
        assert np.isin(a, rows).all()
        return 1e6 * np.exp(-cdist(a[:, :1], b[:, :1]) / 30) * (a[:, 1:] == b[:, 1])

    core = thin(rows, size=30, kernel=kernel, rng=0)
    assert core.mmd == pytest.approx(mmd(gram := kernel(rows, rows), core))
    assert core.mmd < random_mmd(gram, 30) / 4


def test_a_kernel_of_low_rank_is_matched_exactly():
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    core = thin(z, size=40, kernel=lambda a, b: (1 + a @ b.T) ** 2, rng=0)
    chosen = z[core.indices]
    np.testing.assert_allclose(chosen.T * core.weights @ chosen, z.T @ z / 400, atol=1e-5)


@pytest.mark.parametrize("name", ["gaussian", "imq", 1.5, 2.5])
def test_the_stein_discrepancy_is_that_of_the_definition(name):
    (make, radial), (x, score) = RADIAL[name], metropolis_chain(300, 3)
    core = thin(x, size=12, kernel=make(3.0), score=score, rng=0)
    gram = stein_gram(lambda r: radial(r / 3), x[core.indices], score[core.indices], 1e-4)
    assert core.mmd**2 == pytest.approx(core.weights @ gram @ core.weights, rel=2e-3)


@pytest.mark.parametrize("method", ["adaptive", "herding"])
def test_a_score_removes_a_burn_in(method):
    x, score = metropolis_chain(2000, 4, start=60)
    core = thin(x, size=60, score=score, method=method, rng=0)
    assert x.mean(axis=0).min() > 1
    assert np.abs(core.weights @ x[core.indices]).max() < 0.1


def test_units_and_repeated_rows_change_nothing():
    x, score = metropolis_chain(500, 4)
    units = 2.0 ** np.array([-30, 0, 5, 30])
    for options, scaled in ({}, {}), ({"score": score}, {"score": score / units}):
        plain, other = thin(x, 20, rng=0, **options), thin(x * units, 20, rng=0, **scaled)
        assert plain.mmd == pytest.approx(other.mmd)
    assert thin(np.ones((50, 4)), size=3).indices.tolist() == [0]
    assert thin(x[:9], size=9).mmd == 0


def test_a_score_in_a_frame_is_matched_by_name():
    x, score = (pd.DataFrame(part, columns=list("abc")) for part in metropolis_chain(300, 3))
    ordered, swapped = (thin(x, 10, score=s, rng=0) for s in (score, score[["c", "a", "b"]]))
    assert ordered.mmd == swapped.mmd


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["gaussian", 1.5])
def test_an_estimate_is_close_and_says_so(kernel, monkeypatch):
    x = np.random.default_rng(1).normal(size=(4000, 8))
    monkeypatch.setattr(problems, "_MOST_SUMMED_ROWS", 100)
    make, radial = RADIAL[kernel]
    core, distances = thin(x, size=100, kernel=make(4.0), rng=0), cdist(x, x) / 4
    assert "estimated" in repr(core)
    knots = np.linspace(0, 4, 10**5)
    gram = np.interp(distances, knots, radial(knots))
    assert core.mmd == pytest.approx(mmd(gram, core), rel=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "size must be a whole number"),
        ({"kernel": "box"}, "choose from 'gaussian', 'matern'"),
        ({"kernel": kernels.Epanechnikov(), "size": 999}, "needs a positive definite kernel"),
        ({"kernel": lambda a, b: cdist(a, b)}, "symmetric and positive definite"),
        ({"kernel": lambda a, b: 1.0 * (cdist(a, b) < 9)}, "symmetric and positive definite"),
        ({"kernel": lambda a, b: (a * b).sum(axis=1)}, "a value for each pair"),
        ({"kernel": lambda a, b: np.nan * cdist(a, b)}, "gave NaN"),
        ({"kernel": np.inner, "score": X}, "use a kernel from kdecore.kernels"),
        ({"kernel": kernels.Matern(nu=0.5), "score": X}, "needs derivatives"),
        ({"score": X[:, :2]}, r"the points' shape \(400, 5\)"),
        ({"score": X * np.nan}, "score has NaN in row 0"),
        ({"score": np.negative}, r"pass score\(points\)"),
        ({"score": X, "method": Halving()}, "use method='herding'"),
        ({"method": object()}, "an object with `select"),
        ({"method": Largest(extra=1)}, "at most 200 rows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        thin(X, **options)


@pytest.mark.parametrize("options", [{}, {"kernel": np.inner}, {"score": 1e3 - X}])
def test_a_users_method_chooses_the_rows(options):
    weights = np.arange(400) % 3
    core = thin(X, size=10, weights=weights, method=Largest(), **options)
    expected = np.sort(np.argsort(np.where(weights > 0, X[:, 1], 0))[-10:])
    assert list(core.indices) == list(expected)
    assert core.weights == pytest.approx(weights[expected] / weights[expected].sum())


def test_a_users_method_is_measured_and_may_pass_its_kde_to_ours():
    class Overriding(Adaptive):
        select = Largest().select

    class Passing:
        def select(self, kde, size, rng):
            return Adaptive().select(kde, size, rng)

    kernel = kernels.SquaredExponential(3.0)
    core = thin(X, size=10, kernel=kernel, method=Overriding())
    gaps = np.full(400, -1 / 400)
    gaps[np.argsort(X[:, 1])[-10:]] += 0.1
    assert core.mmd**2 == pytest.approx(gaps @ np.exp(-cdist(X, X, "sqeuclidean") / 9) @ gaps)
    ours = thin(X[:, :2], size=10, kernel=kernel, rng=0)
    passed = thin(X[:, :2], size=10, kernel=kernel, method=Passing(), rng=0)
    assert passed.mmd == pytest.approx(ours.mmd, rel=0.1)


def test_exact_kernel_means_are_summed_once_however_small_the_error(monkeypatch):
    monkeypatch.setattr(problems, "_MOST_SUMMED_ROWS", 100)
    points = np.random.default_rng(0).normal(size=(1500, 4))
    counts = []
    row_means = problems.SampleProblem.row_means

    def counting(problem, rows, tol):
        counts.append(len(rows))
        return row_means(problem, rows, tol)

    monkeypatch.setattr(problems.SampleProblem, "row_means", counting)
    once = thin(points, 300, rng=0)
    assert sum(counts) == len(points) + once.size

    monkeypatch.setattr(problems.SampleProblem, "has_exact_means", False)
    repeatedly = thin(points, 300, rng=0)
    assert sum(counts) > 3 * len(points)
    np.testing.assert_array_equal(once.indices, repeatedly.indices)

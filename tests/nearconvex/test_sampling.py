import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from kdecore import nearconvex as nc
from kdecore.nearconvex.calibration import rake
from kdecore.nearconvex.data import Data
from kdecore.nearconvex.plans import reduce_chunk
from tests.nearconvex import naive

METHODS = ("sensitivity", "fsvd", "calibrated", "uniform")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["sensitivity", "fsvd", "uniform"])
@pytest.mark.parametrize("loss", naive.LOSSES, ids=naive.name)
def test_the_sampled_loss_is_unbiased(loss, method):
    X, y, w = naive.example(loss, 60)
    w[:3] = 0, 40, 0.01
    rng, draws = np.random.default_rng(0), 2000
    terms = naive.terms(loss, X, y, w, rng.normal(size=(4, naive.query_length(loss, X, y))))
    sampler = nc.Sampler(X, y, loss=loss, method=method, weights=w)
    cores = (sampler.draw(12, rng=rng) for _ in range(draws))
    ratios = np.array([core.weights @ terms[core.indices] for core in cores]) / (w @ terms)
    standard_errors = ratios.std(axis=0) / math.sqrt(draws)
    assert (abs(ratios.mean(axis=0) - 1) < 4 * standard_errors + 1e-12).all()
    assert standard_errors.max() < 0.03


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("loss", naive.LOSSES, ids=naive.name)
def test_the_result(loss, method):
    X, y, w = naive.example(loss, 1500)
    w[::7] = 0
    before = X.copy()
    core, again = (
        nc.coreset(X, y, loss=loss, size=200, method=method, weights=w, rng=1) for _ in "12"
    )
    assert 150 < core.size <= 200
    assert w[core.indices].all()
    assert core.weights.sum() == pytest.approx(w.sum(), rel=0.25)
    np.testing.assert_array_equal(X, before)
    np.testing.assert_array_equal(core.X, X[core.indices])
    np.testing.assert_array_equal(core.y, None if y is None else y[core.indices])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(core)).weights, again.weights)
    if method in ("sensitivity", "fsvd"):
        bounds = nc.sensitivities(X, y, loss=loss, method=method, weights=w)
        assert core.total_sensitivity == pytest.approx(bounds.sum())
        assert not bounds[::7].any()
    else:
        assert core.total_sensitivity is None


@pytest.mark.filterwarnings("ignore:.* too few for")
@pytest.mark.parametrize("method", [*METHODS, "matched", "auto"])
def test_the_smallest_and_largest_sizes(method):
    X, y, w = naive.two_classes(30)
    options = {"loss": nc.Logistic(), "method": method, "weights": w, "rng": 0}
    least = 2 if method in ("auto", "calibrated", "matched") else 1
    assert nc.coreset(X, y, size=least, **options).size == least
    np.testing.assert_array_equal(nc.coreset(X, y, size=10**12, **options).weights, w)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("loss", naive.BUILT_IN, ids=str)
def test_sparse_rows_stay_sparse(loss, method):
    X, y, _ = naive.example(loss, 300)
    core = nc.coreset(sparse.csc_matrix(X), y, loss=loss, size=80, method=method, rng=0)
    np.testing.assert_array_equal(core.X.toarray(), X[core.indices])


def test_very_wide_sparse_rows():
    X = sparse.random_array((2000, 10**6), density=1e-5, rng=np.random.default_rng(0))
    assert nc.coreset(X, np.arange(2000) % 2, loss=nc.Hinge(), size=50, rng=0).X.shape[1] == 10**6


@pytest.mark.parametrize("labels", [(0, 1), (2, 1), ("no", "yes"), (False, True), (0.5, "a")])
def test_frames_with_any_two_labels(labels):
    X, y, _ = naive.two_classes(500)
    series = pd.Series([labels[int(sign > 0)] for sign in y], index=np.arange(500)[::-1])
    core = nc.coreset(pd.DataFrame(X, series.index), series, loss=nc.Logistic(), size=50, rng=0)
    assert list(core.y) == list(series.iloc[core.indices])
    expected = nc.sensitivities(X, y, loss=nc.Logistic())
    np.testing.assert_allclose(nc.sensitivities(X, series, loss=nc.Logistic()), expected)


@pytest.mark.parametrize("method", ["sensitivity", "calibrated"])
def test_a_class_of_one_row_is_kept(method):
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    sampler = nc.Sampler(X, np.arange(20_000) == 77, loss=nc.Logistic(), method=method, rng=0)
    assert all(77 in sampler.draw(100, rng=seed).indices for seed in range(10))


class OwnClassifier:
    """Its bounds take no notice of the classes."""

    classifies = True
    terms, solve = nc.Logistic().terms, nc.Logistic().solve

    def bounds(self, X, y, weights):
        return np.ones(len(y))


@pytest.mark.parametrize("rare", [True, False])
@pytest.mark.parametrize(
    ("method", "sizes"), [("sensitivity", [2, 3, 10, 20, 45]), ("calibrated", [45])]
)
@pytest.mark.parametrize(
    "loss", [nc.Logistic(), nc.Hinge(), OwnClassifier()], ids=["logistic", "hinge", "own"]
)
def test_a_small_sample_has_both_classes_however_rare_one_is(loss, method, sizes, rare):
    X = np.random.default_rng(0).normal(size=(4000, 3))
    y = (np.arange(4000) % 800 == 7) == rare
    sampler = nc.Sampler(X, y, loss=loss, method=method, rng=0)
    for size, seed in itertools.product(sizes, range(20)):
        core = sampler.draw(size, rng=seed)
        assert set(core.y) == {True, False}
        assert core.size <= size


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 12])
def test_draws_for_a_rare_class_leave_each_rows_weight_unbiased(size):
    X, _, w = naive.two_classes(40)
    y = np.arange(40) % 14 == 3
    sampler = nc.Sampler(X, y, loss=OwnClassifier(), method="sensitivity", weights=w)
    rng, ratios = np.random.default_rng(0), np.zeros((1500, 40))
    for row in ratios:
        core = sampler.draw(size, rng=rng)
        row[core.indices] = core.weights / w[core.indices]
    standard_errors = ratios.std(axis=0) / math.sqrt(len(ratios))
    assert (abs(ratios.mean(axis=0) - 1) < 4 * standard_errors).all()
    np.testing.assert_allclose(ratios[:, 3::14].sum(axis=1), 3)


def test_a_dominant_row_takes_one_draw_and_keeps_its_weight():
    X = np.append(1e6, np.random.default_rng(0).normal(size=999))
    core = nc.coreset(X, loss=nc.Lz(2), size=20, method="sensitivity", rng=0)
    assert (core.size, core.indices[0], core.weights[0]) == (20, 0, 1)


@pytest.mark.parametrize("method", ["sensitivity", "auto"])
def test_rows_that_have_no_loss(method):
    options = {"loss": nc.Lz(1), "size": 5, "method": method, "rng": 0}
    assert nc.coreset(np.zeros(50), **options).weights.sum() == pytest.approx(50)
    core = nc.coreset(np.eye(50)[3], **options)
    assert core.weights @ core.X == pytest.approx([1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "gains"),
    [(nc.Logistic(), (1.5, 1000)), (nc.Hinge(), (1.5, 10)), (nc.Lz(1), (1, 3))],
    ids=str,
)
def test_the_methods_beat_uniform_sampling(loss, gains):
    X, y, _ = naive.example(loss, 10_000)
    if not isinstance(loss, nc.Lz):  # sensitivities gain most where a class is rare
        y = X.sum(axis=1) + np.random.default_rng(1).logistic(size=10_000) > 4.5
    least, errors = nc.total_loss(nc.fit(X, y, loss=loss), X, y, loss=loss), []
    for method in ("uniform", "sensitivity", "calibrated"):
        sampler = nc.Sampler(X, y, loss=loss, method=method, rng=0)
        cores = [sampler.draw(300, rng=seed) for seed in range(40)]
        fits = [nc.fit(core.X, core.y, loss=loss, weights=core.weights) for core in cores]
        errors.append(np.median(nc.total_loss(fits, X, y, loss=loss) / least - 1))
    assert (errors[0] / np.array(errors[1:]) > gains).all()


def sparse_and_wide(n, columns):
    """Binary features, most of them rare, and 3% of the rows positive."""
    rng = np.random.default_rng(0)
    X = rng.random((n, columns)) < 0.6 * np.arange(1, columns + 1) ** -0.6
    scores = X @ rng.normal(size=columns) + rng.logistic(size=n) / 2
    return sparse.csr_array(X, dtype=float), scores > np.quantile(scores, 0.97)


@pytest.mark.slow
def test_no_method_is_silently_much_worse_than_uniform_on_wide_sparse_rows():
    (X, y), loss = sparse_and_wide(12_000, 100), nc.Hinge()

    def full_loss(sampler, size):
        cores = [sampler.draw(size, rng=seed) for seed in range(7)]
        fits = [nc.fit(core.X, core.y, loss=loss, weights=core.weights) for core in cores]
        return np.median(nc.total_loss(fits, X, y, loss=loss))

    uniform = full_loss(nc.Sampler(X, y, loss=loss, method="uniform"), 170)
    with pytest.warns(UserWarning, match=r"170 rows are too few for 'fsvd'.* at least 4"):
        assert full_loss(nc.Sampler(X, y, loss=loss, method="fsvd"), 170) < 1.5 * uniform
    assert full_loss(nc.Sampler(X, y, loss=loss, rng=0), 170) < 1.5 * uniform
    # This is why "calibrated" gives way to "auto" at such a size.
    calibrated = nc.Sampler(X, y, loss=loss, method="calibrated", rng=0)
    calibrated._plan.least_size = 1
    assert full_loss(calibrated, 170) > 1.5 * uniform


@pytest.mark.parametrize("method", ["calibrated", "matched"])
def test_a_size_too_small_for_the_method_still_keeps_the_fit(method):
    X, y, _ = naive.two_classes(300, d=6)
    core = nc.coreset(X, y, loss=nc.Logistic(), size=24, method=method, rng=0)
    fit = nc.fit(core.X, core.y, loss=nc.Logistic(), weights=core.weights)
    np.testing.assert_allclose(fit, nc.fit(X, y, loss=nc.Logistic()), atol=1e-2)


def test_a_size_too_small_for_fsvd_falls_back_on_sensitivities():
    X, y, _ = naive.two_classes(300, d=6)
    with pytest.warns(UserWarning, match="drawn by 'sensitivity'"):
        core = nc.Sampler(X, y, loss=nc.Logistic(), method="fsvd").draw(20, rng=1)
    expected = nc.Sampler(X, y, loss=nc.Logistic(), method="sensitivity").draw(20, rng=1)
    np.testing.assert_array_equal(core.weights, expected.weights)
    assert core.total_sensitivity == expected.total_sensitivity


def test_a_calibrated_coreset_gives_scikit_learn_the_full_fit():
    X, y, _ = naive.two_classes(20_000)
    core = nc.coreset(X, y, loss=nc.Logistic(), size=300, method="calibrated", rng=0)
    small = LogisticRegression(tol=1e-8).fit(core.X, core.y, sample_weight=core.weights)
    np.testing.assert_allclose(small.coef_, LogisticRegression(tol=1e-8).fit(X, y).coef_, atol=5e-3)
    assert core.weights[core.y > 0].sum() == pytest.approx((y > 0).sum())


def test_calibrated_squared_distances_are_exact():
    X, _, w = naive.two_classes(2000)
    loss, queries = nc.SquaredDistance(), 5 * X[:9]
    core = nc.coreset(X, loss=loss, size=60, method="calibrated", weights=w, rng=0)
    np.testing.assert_allclose(
        nc.total_loss(queries, core.X, loss=loss, weights=core.weights),
        nc.total_loss(queries, X, loss=loss, weights=w),
    )


def test_raking_reaches_only_totals_inside_the_hull():
    terms = np.column_stack([np.ones(3), [0, 1, 2], [0, 2, 4]])
    np.testing.assert_allclose(rake(terms, np.ones(3), np.array([7, 10, 20])), [1, 2, 4])
    assert rake(terms, np.ones(3), np.array([7, 15, 30])) is None


def test_epsilon_and_delta_give_theorem_3s_size():
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    options = {"loss": nc.SquaredDistance(), "epsilon": 0.1, "delta": 0.05, "rng": 0}
    bounds = nc.sensitivities(X, loss=nc.SquaredDistance())
    for constant in (1, 3):
        core = nc.coreset(X, constant=constant, **options)
        draws = math.ceil(constant * 2 / 0.01 * (3 * math.log(2) + math.log(20)))
        counts = core.weights * bounds[core.indices] * draws / 2
        np.testing.assert_allclose(counts, counts.round())
        assert counts.min() == pytest.approx(1)
    assert nc.coreset(X[:500], **options).size == 500


class Distance:
    """A loss from outside the package: the distance to a point on the line."""

    def terms(self, X, y, weights, queries):
        return abs(X - queries.T)

    def bounds(self, X, y, weights):
        gaps = abs(X[:, 0] - np.average(X[:, 0], weights=weights))
        return weights * (2 * gaps / (weights @ gaps) + 1 / weights.sum())


class SolvedDistance(Distance):
    def solve(self, X, y, weights):
        return np.quantile(X, 0.5, axis=0, weights=weights, method="inverted_cdf")


def test_a_loss_written_outside_the_package():
    X, queries = np.random.default_rng(0).standard_cauchy(5000), np.linspace(-9, 9, 7)[:, None]
    for loss, method in [(Distance(), "sensitivity"), (SolvedDistance(), "calibrated")]:
        core = nc.coreset(X, loss=loss, size=400, method=method, rng=0)
        small = nc.total_loss(queries, core.X, loss=loss, weights=core.weights)
        np.testing.assert_allclose(small, abs(X - queries).sum(axis=1), rtol=0.1)
    assert nc.fit(X, loss=SolvedDistance()) == pytest.approx(np.median(X), abs=0.01)
    for method, message in [("calibrated", "`solve` method"), ("fsvd", "no f-SVD")]:
        with pytest.raises(ValueError, match=message):
            nc.coreset(X, loss=Distance(), size=9, method=method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("loss", [nc.Logistic(), nc.Hinge()], ids=str)
def test_a_chunk_may_hold_one_class(loss, method):
    X, _, w = naive.two_classes(500)
    rng = np.random.default_rng(0)
    core, total = reduce_chunk(Data(X, -np.ones(500), w), loss, 100, method, rng, share=0.1)
    assert core.weights.sum() == pytest.approx(w.sum(), rel=0.25)
    assert (total is None) == (isinstance(loss, nc.Hinge) or method == "uniform")


def test_a_chunk_owns_only_its_share_of_the_penalty():
    X, y, w = naive.two_classes(100)
    rng = np.random.default_rng(0)
    _, total = reduce_chunk(Data(X, y, w), nc.Logistic(2), 10, "sensitivity", rng, share=0.25)
    assert total == pytest.approx(nc.sensitivities(X, y, loss=nc.Logistic(8), weights=w).sum())

"""`core.error` against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kdecore
from benchmarks.workloads import mix
from kdecore import KDE, ErrorReport, compress
from kdecore.compression.selection import compress_unchecked
from kdecore.density.certificate import Comparison, measure_error, monte_carlo
from kdecore.density.certificate import sup as sup_module
from tests import naive

# The brute-force L2 error is itself good to about this much.
NAIVE_NOISE = 1e-9


@st.composite
def awkward_kdes(draw):
    """Small samples with weights, ties, outliers, wild scales, covariances and bounds."""
    d, n = draw(st.integers(1, 3)), draw(st.integers(2, 30))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    points = rng.normal(size=(n, d)) * draw(st.sampled_from([1, 1, 3, 0.05, 30, 1e4]))
    if draw(st.booleans()):
        points = points[rng.integers(max(2, n // 2), size=n)]
    points[0, 0] += draw(st.sampled_from([0, 0, 9, 1e3, 1e11]))
    weights = draw(st.sampled_from([None, rng.random(n), np.exp(8 * rng.normal(size=n))]))
    scale = 10.0 ** draw(st.sampled_from([0, 0, -9, 9])) * rng.uniform(0.5, 2, d)
    points = (points + draw(st.sampled_from([0, 1e4]))) * scale
    kernel = draw(st.sampled_from(["gaussian", "flat-top"]))
    options = {"bandwidth": scale}
    form = draw(st.sampled_from(["plain", "plain", "tilted", "bounded"]))
    if form == "tilted" and np.ptp(points / scale, axis=0).max() < 1e6:
        options = {"covariance": (np.eye(d) + 1) * np.outer(scale, scale)}
    if form == "bounded" and np.abs(points / scale).max() < 1e6:
        low, high = points[:, 0].min(), points[:, 0].max() + 2 * scale[0]
        options["bounds"] = [(low, high if kernel == "gaussian" else None), *[None] * (d - 1)]
    return KDE(points, weights=weights, kernel=kernel, **options)


def assert_true_and_tight(kde, core):
    l2, sup = naive.l2_error(kde, core), naive.sup_error(kde, core)
    assert core.error.certified
    assert l2 - NAIVE_NOISE <= core.error.l2 <= 1.02 * l2 + 1e-8
    assert sup - 1e-14 <= core.error.sup <= 2 * sup + 1e-8


@settings(max_examples=80)
@given(awkward_kdes(), st.integers(1, 29), st.sampled_from(["adaptive", "random"]))
def test_bounds_are_true_and_tight(kde, size, method):
    assert_true_and_tight(kde, compress_unchecked(kde, size=size, method=method, rng=0))


@pytest.mark.slow
@given(
    awkward_kdes(),
    st.sampled_from([0.5, 1e-1, 1e-3, 1e-6, 1e-12]),
    st.sampled_from(["l2", "sup"]),
    st.sampled_from(["adaptive", "random", "halving"]),
)
def test_tol_is_always_met(kde, tol, norm, method):
    core = compress(kde, tol=tol, norm=norm, method=method, rng=0)
    assert getattr(core.error, norm) <= tol
    assert_true_and_tight(kde, core)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["gaussian", "flat-top"])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_cluster_among_scattered_points(d, kernel):
    """The search must hand the cluster, where nearly everything cancels, to a tile."""
    rng = np.random.default_rng(d)
    points = np.vstack([rng.normal(0, 0.3, (60, d)), rng.normal(0, 1e6, (40, d))])
    kde = KDE(points, bandwidth=1, kernel=kernel)
    core = compress(kde, size=43 + 5 * d, rng=0)
    assert core.error.l2 < 0.01
    assert_true_and_tight(kde, core)


@pytest.mark.slow
@pytest.mark.parametrize("h", [0.1, 0.01])
def test_a_large_sample_against_a_fine_grid(h):
    kde = KDE(mix(2, 20_000)[0], bandwidth=h)
    core = compress_unchecked(kde, size=500, method="quantile")
    full, small = (each.grid(int(25 / h), extent=[(-5, 5)] * 2)[1] for each in (kde, core.kde))
    l2 = np.linalg.norm(small - full) / np.linalg.norm(full)
    sup = np.abs(small - full).max() / full.max()
    assert l2 <= core.error.l2 <= 1.02 * l2
    assert 0.95 * sup <= core.error.sup <= 2 * sup


def test_other_points_than_the_datas_own():
    error = measure_error(KDE([0, 1e9], bandwidth=1), KDE([1, 5e8], bandwidth=1))
    assert np.sqrt(2 - np.exp(-1 / 4)) <= error.l2 <= 1.02 * np.sqrt(2 - np.exp(-1 / 4))


@pytest.mark.slow
@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize(
    ("d", "kernel", "bounds"),
    [
        (1, "epanechnikov", None),
        (2, "box", None),
        (2, "triweight", [(-4, 4), (-3, None)]),
        (2, naive.Cosine(), None),
        (5, "gaussian", None),
        (4, "flat-top", None),
    ],
)
def test_estimates_are_close_and_called_estimates(d, kernel, bounds, sampled, monkeypatch):
    monkeypatch.setattr(monte_carlo, "_EXACT_COST", 0 if sampled else np.inf)
    kde = KDE(np.clip(mix(d, 150)[0], -3, 3), bandwidth=0.5, kernel=kernel, bounds=bounds)
    core = compress_unchecked(kde, size=30, method="random", rng=0)
    assert not core.error.certified
    assert core.error.l2_certified == (d > 3 and not sampled)
    assert (core.error.l2_interval is None) == (not sampled and not bounds)
    slack = 0.06 if sampled or bounds else 1e-3
    assert core.error.l2 == pytest.approx(naive.l2_error(kde, core), rel=slack)
    assert core.error.sup == pytest.approx(naive.sup_error(kde, core), rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "h", "bounds"),
    [
        ("flat-top", 0.4, [(0, 1)] * 3),
        ("flat-top", 0.1, [(0, 1)] * 2),
        ("flat-top", 0.3, [(0, 1)]),
        ("flat-top", 0.3, [(0, 1), (0, None)]),
        ("gaussian", 0.6, [(0, 1)] * 3),
        ("gaussian", 0.6, [(0, 1), None, (0, 1)]),
    ],
)
def test_a_narrow_box_is_certified(kernel, h, bounds):
    points = np.random.default_rng(0).random((20, len(bounds)))
    kde = KDE(points, bandwidth=h, kernel=kernel, bounds=bounds)
    core = compress_unchecked(kde, size=5, method="random", rng=0)
    # The midpoint rule is exact to rounding for these smooth, reflected sums.
    ends = np.clip(kde.bounds, -60 * h, 60 * h)
    counts = np.ceil(np.diff(ends)[:, 0] / (0.5 * h))
    axes = [a + (b - a) * (np.arange(k) + 0.5) / k for (a, b), k in zip(ends, counts, strict=True)]
    midpoints = np.stack(np.meshgrid(*axes), axis=-1)
    full, small = (naive.pdf(each, midpoints) for each in (kde, core.kde))
    l2 = np.linalg.norm(small - full) / np.linalg.norm(full)
    assert core.error.certified
    assert l2 <= core.error.l2 <= 1.02 * l2
    sup = naive.sup_error(kde, core)
    assert sup <= core.error.sup <= 2 * sup


@given(st.integers(4, 40), st.integers(1, 39), st.sampled_from([0.05, 1, 30]), st.integers(0, 99))
def test_the_l2_error_is_proved_in_many_dimensions(d, size, spread, seed):
    rng = np.random.default_rng(seed)
    points = 1e4 + spread * rng.normal(size=(40, d)) / np.sqrt(d)
    kde = KDE(points, bandwidth=1, weights=np.exp(3 * rng.normal(size=40)))
    core = compress_unchecked(kde, size=size, method="random", rng=0)
    l2 = naive.l2_error(kde, core)
    assert core.error.l2_certified or l2 < 1e-3
    assert not core.error.l2_certified or l2 <= core.error.l2 <= 1.025 * l2


@pytest.mark.slow
@pytest.mark.parametrize(("d", "kernel"), [(2, "epanechnikov"), (5, "gaussian")])
def test_an_estimates_interval_covers_the_error(d, kernel, monkeypatch, tmp_path):
    monkeypatch.setattr(monte_carlo, "_EXACT_COST", 0)
    monkeypatch.setattr(monte_carlo, "_PROBES", 512)
    covered = []
    for n in range(60, 120):
        kde = KDE(np.random.default_rng(n).normal(size=(n, d)), bandwidth=0.6, kernel=kernel)
        core = compress_unchecked(kde, size=10, method="random", rng=0)
        (low, high), l2 = core.error.l2_interval, naive.l2_error(kde, core)
        assert high - low < 0.6 * l2
        covered.append(low <= l2 <= high)
    # At a true 95%, fewer than 52 of 60 has a chance of 0.3%.
    assert sum(covered) >= 52
    core.save(tmp_path / "core.npz")
    assert kdecore.load(tmp_path / "core.npz").error == core.error


def test_printing_says_what_is_proved():
    proved = ErrorReport(0.25, 0.5, False, l2_certified=True, relative=2, floor=1e-4)
    assert (
        str(proved) == "l2 ≤ 0.25 (certified), sup ≈ 0.5, relative ≈ 2 at floor 0.0001 (estimated)"
    )
    sampled = ErrorReport(0.25, 0.5, False, l2_interval=(0.2, 0.3))
    assert str(sampled) == "l2 ≈ 0.25 [95%: 0.2 to 0.3], sup ≈ 0.5 (estimated)"


def test_printing_never_rounds_a_bound_down():
    assert str(ErrorReport(0.0012301, 0.5, True)) == "l2 ≤ 0.00124, sup ≤ 0.5 (certified)"


def test_a_search_brackets_the_peak_as_the_whole_grid_does(monkeypatch):
    """A dense bulk and one far point leave spans that share a lattice."""
    rng = np.random.default_rng(0)
    points = np.vstack([rng.gamma(3, 2, (6000, 2)), [[2000, 100]]])
    full = Comparison(KDE(points, bandwidth=1)).measure
    measure = replace(full, weights=full.weights * rng.choice([-1, 1], len(points)))
    shared_sums = []
    shared_sum = sup_module._shared_sum

    def recorded(*arguments):
        shared_sums.append(shared_sum(*arguments))
        return shared_sums[-1]

    monkeypatch.setattr(sup_module, "_shared_sum", recorded)
    monkeypatch.setattr(sup_module, "TILE_NODES", -np.inf)  # No grid is affordable.
    low, high = sup_module.sup_norm(measure, 1e-3, 0.0)
    probes = np.stack(np.meshgrid(*[np.arange(-8, 16, 0.05)] * 2), axis=-1).reshape(-1, 2)
    peak = np.abs(measure.pairs.at(probes, 8.0)).max()
    assert shared_sums[-1] is not None
    assert low <= 1.002 * peak
    assert peak <= high <= 1.17 * low

"""Sums and certificates on Cauchy rows, whose dense core and sparse tails take different paths."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kdecore import KDE, kernels
from kdecore._summation import dispatch, fft
from kdecore._summation.profiles import profile_of
from kdecore.compression.selection import compress_unchecked


def cauchy(n, d, seed=0):
    return np.random.default_rng(seed).standard_cauchy((n, d))


def naive_sums(targets, sources, weights, rate=0.5):
    parts = np.array_split(targets, len(targets) // 100 + 1)
    return np.hstack([np.exp(-rate * cdist(t, sources, "sqeuclidean")) @ weights for t in parts])


@pytest.fixture
def lattices(monkeypatch):
    """The number of sources of each lattice that gets built."""
    counts, build = [], fft.Lattice.__init__

    def recording(self, plan, sources, *rest):
        build(self, plan, sources, *rest)
        counts.append(len(sources))

    monkeypatch.setattr(fft.Lattice, "__init__", recording)
    return counts


@pytest.mark.parametrize(("d", "tol"), [(2, 1e-10), pytest.param(3, 1e-6, marks=pytest.mark.slow)])
def test_a_core_is_spread_once_and_the_sum_keeps_its_tolerance(d, tol, lattices):
    points = 3 * cauchy(40_000, d)
    weights = np.random.default_rng(1).normal(size=40_000)
    sums = dispatch.KernelSum(profile_of(kernels.Gaussian()), points, weights, tol).at(points)
    peak = naive_sums(np.zeros((1, d)), points, np.abs(weights))
    assert np.abs(sums[:300] - naive_sums(points[:300], points, weights)).max() <= tol * peak
    assert 10_000 < sum(lattices) <= 40_000


@pytest.mark.parametrize("tol", [1e-4, 1e-12])
def test_a_tolerance_may_be_a_share_of_the_mass(tol):
    points, weights = 3 * cauchy(20_000, 2), np.random.default_rng(1).normal(size=20_000)
    engine = dispatch.KernelSum(profile_of(kernels.Gaussian()), points, weights, tol, of_mass=True)
    gaps = engine.at(points)[:300] - naive_sums(points[:300], points, weights)
    assert np.abs(gaps).max() <= tol * np.abs(weights).sum()


@pytest.mark.parametrize(("room", "builds"), [(2**25, 1), (0, 0)])
def test_small_calls_earn_a_lattice_only_if_it_can_be_kept(room, builds, lattices, monkeypatch):
    monkeypatch.setattr(dispatch, "_KEPT_NODES", room)
    points, weights = np.clip(cauchy(20_000, 2), -60, 60), np.full(20_000, 1 / 20_000)
    sums = dispatch.KernelSum(profile_of(kernels.Gaussian()), points, weights, 1e-10, reused=True)
    for targets in np.split(points[:2400], 60):
        assert sums.at(targets) == pytest.approx(naive_sums(targets, points, weights), abs=1e-10)
    assert len(lattices) == builds


@pytest.mark.parametrize(("d", "size"), [(1, 30), (1, 1200), (2, 30), (3, 30), (3, 1200)])
def test_the_bounds_are_true_and_tight(d, size):
    points = cauchy(1500, d) / 0.1
    core = compress_unchecked(KDE(points, bandwidth=1.0), size=size, method="quantile")
    full = np.full(1500, 1 / 1500)
    gap = np.bincount(core.indices, core.weights, 1500) - full
    l2 = np.sqrt(np.divide(*(w @ naive_sums(points, points, w, 0.25) for w in (gap, full))))
    assert l2 <= core.error.l2 <= 1.02 * l2
    # The largest values at the data are only near the true ones.
    sup = np.divide(*(np.abs(naive_sums(points, points, w)).max() for w in (gap, full)))
    assert 0.9 * sup <= core.error.sup <= 2.2 * sup

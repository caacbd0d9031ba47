"""`tol="noise"` leaves a tenth of the estimate's own sampling error."""

import pickle

import numpy as np
import pytest

from kdecore import KDE, compress
from kdecore.density.certificate import Comparison, measure_error
from kdecore.streaming import KDEAccumulator, compress_stream

X = np.random.default_rng(0).normal(size=5000)
H = 0.2


def true_noise(n, h=H, d=1):
    """The sampling error for standard normal data, as a share of the norm of the estimate."""
    kernel, mean = ((4 * np.pi * variance) ** (-d / 2) for variance in (h**2, 1 + h**2))
    variance = (kernel - mean) / n
    return np.sqrt(variance / (mean + variance))


@pytest.mark.parametrize(("d", "h"), [(1, 0.05), (1, 3.0), (2, 0.3), (5, 0.7)])
def test_the_sampling_error_agrees_with_the_formula(d, h):
    kde = KDE(np.random.default_rng(1).normal(size=(4000, d)), bandwidth=h)
    assert Comparison(kde).sampling_error(4000) == pytest.approx(true_noise(4000, h, d), rel=0.04)


def test_the_error_is_just_within_a_tenth_of_it():
    core = compress(KDE(X, bandwidth=H), tol="noise", rng=0)
    assert 0.05 < core.error.l2 / true_noise(5000) < 0.102
    assert core.size < 30


def test_counts_are_observations_and_other_weights_are_not():
    weights = np.full(5000, 10_000)
    counted = pickle.loads(pickle.dumps(KDE(X, bandwidth=H, weights=weights, counts=True)))
    weighted = KDE(X, bandwidth=H, weights=weights)
    assert compress(counted, tol="noise", rng=0).error.l2 < 0.102 * true_noise(5e7)
    assert compress(weighted, tol="noise", rng=0).error.l2 > 0.05 * true_noise(5000)


def test_rows_of_little_weight_are_not_observations():
    weights = np.where(np.arange(5000) < 200, 1, 1e-9)
    core = compress(KDE(X, bandwidth=H, weights=weights), tol="noise", rng=0)
    assert 0.04 < core.error.l2 / true_noise(200) < 0.11


@pytest.mark.parametrize("points", [[3.0], [3.0] * 9])
def test_a_sample_without_spread_has_no_noise(points):
    assert compress(KDE(points, bandwidth=1), tol="noise").error.l2 == 0


@pytest.mark.parametrize(("counts", "n"), [(False, 5000), (True, 500_000)])
def test_a_stream_knows_its_whole_size(counts, n):
    chunks = [(part, np.full(len(part), 100)) for part in np.split(X, [10, 3000])]
    core = compress_stream(chunks, bandwidth=H, tol="noise", counts=counts, buffer=2048, rng=0)
    assert measure_error(KDE(X, bandwidth=H), core.kde).l2 <= core.error.l2
    assert 0.04 < core.error.l2 / true_noise(n) < 0.102


def test_a_saved_stream_remembers_it(tmp_path):
    first = KDEAccumulator(bandwidth=H, tol="noise", rng=0).update(X[:4900], 1 + X[:4900] ** 2)
    first.save(path := tmp_path / "stream.npz")
    assert np.load(path)["format_version"] == 2
    ours, theirs = (each.update(X[4900:]).result() for each in (first, KDEAccumulator.load(path)))
    assert ours.error == theirs.error
    with pytest.raises(ValueError, match="tol differs"):
        KDEAccumulator(bandwidth=H).merge(first)


def test_another_word_is_refused():
    with pytest.raises(ValueError, match="or 'noise', not 'auto'"):
        compress(KDE(X), tol="auto")

from pathlib import Path

import dask.array as da
import numpy as np
import pytest

from kdecore import nearconvex as nc
from kdecore.streaming import LossAccumulator, coreset_stream
from tests.nearconvex import naive
from tests.nearconvex.test_matching import Normal, SolvedNormal, worst_error

FIXTURE = Path(__file__).parents[1] / "fixtures" / "version-2" / "loss-accumulator-matched.npz"
MATCHED = {"size": 50, "method": "matched", "buffer": 2048, "rng": 0}
QUERIES, FRESH = 0.8 + np.random.default_rng(0).normal(size=(2, 300, 3)) / 10


def sorted_chunks(loss, n=9000):
    """No chunk is like the whole."""
    X, y, w = naive.example(loss, n, d=2)
    X, y, w = (part[np.argsort(y, kind="stable")] for part in (X, y, w))
    return X, y, w, list(zip(*(np.array_split(part, 5) for part in (X, y, w)), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "error"),
    [(nc.Logistic(0.5), 1e-9), (nc.Hinge(), 1e-3), (nc.Poisson(), 1e-9), (nc.Softmax(), 1e-5)],
    ids=str,
)
def test_a_stream_that_can_be_read_again_is_matched_around_its_own_fit(loss, error):
    X, y, w, chunks = sorted_chunks(loss)
    core = coreset_stream(chunks, loss=loss, **MATCHED)
    assert core.weights.sum() == pytest.approx(w.sum())
    assert nc.assess(core, X, y, loss=loss, weights=w, rng=0).relative_error < error
    offsets = core.queries - nc.fit(X, y, loss=loss, weights=w)
    assert (abs(offsets.mean(axis=0)) < 0.5 * offsets.std(axis=0)).all()


def test_one_pass_is_enough_given_the_queries_and_the_classes():
    X, y, w, chunks = sorted_chunks(nc.Logistic())
    options = {"loss": nc.Logistic(), "queries": QUERIES, **MATCHED}
    with pytest.raises(ValueError, match="all of them as classes="):
        coreset_stream(iter(chunks), **options)
    left, right = (LossAccumulator(classes=[1, -1], **options) for _ in "lr")
    left.update(X[:5000], y[:5000], w[:5000]).merge(right.update(X[5000:], y[5000:], w[5000:]))
    for core in (left.result(), coreset_stream(chunks, **options)):
        assert worst_error(core, X, y, nc.Logistic(), FRESH, w) < 1e-6
    with pytest.raises(ValueError, match="add it to classes"):
        LossAccumulator(classes=[1, 0], **options).update(X[:9], y[:9])
    with pytest.raises(ValueError, match="queries differs") as refusal:
        left.merge(LossAccumulator(classes=[1, -1], **options | {"queries": FRESH}))
    assert len(str(refusal.value)) < 300


def test_one_pass_without_queries_matches_parts_that_keep_their_own_fits():
    X, y, w = naive.example(nc.Logistic(), 9000, d=2)
    core = coreset_stream(iter([(X, y, w)]), loss=nc.Logistic(), **MATCHED)
    assert nc.assess(core, X, y, loss=nc.Logistic(), weights=w, rng=0).relative_error < 1e-3


def test_a_short_stream_is_matched_in_memory_and_a_small_size_falls_back():
    X, y, w, chunks = sorted_chunks(nc.Logistic(), 1500)
    core = coreset_stream(iter(chunks), loss=nc.Logistic(), **MATCHED)
    assert nc.assess(core, X, y, loss=nc.Logistic(), weights=w, rng=0).relative_error < 1e-7
    X, y, w, chunks = sorted_chunks(nc.Logistic())
    core = coreset_stream(chunks, loss=nc.Logistic(), **MATCHED | {"size": 12})
    assert nc.assess(core, X, y, loss=nc.Logistic(), weights=w, rng=0).excess < 0.1


def test_a_log_likelihood_of_ones_own_on_dask():
    X = np.random.default_rng(0).normal(size=(9000, 1))
    core = coreset_stream(da.from_array(X, chunks=3000), loss=SolvedNormal(), **MATCHED)
    assert worst_error(core, X, None, Normal(), FRESH[:, :2]) < 1e-9
    with pytest.raises(ValueError, match="give queries"):
        LossAccumulator(loss=Normal(), **MATCHED)


@pytest.mark.parametrize("loss", naive.FURTHER, ids=str)
def test_the_further_losses_stream_by_sampling(loss):
    X, y, w, chunks = sorted_chunks(loss)
    core = coreset_stream(chunks, loss=loss, **MATCHED | {"method": "calibrated", "size": 200})
    assert nc.assess(core, X, y, loss=loss, weights=w, rng=0).relative_error < 0.15


def test_a_loss_without_bounds_is_refused_before_any_rows():
    with pytest.raises(ValueError, match="no proved bound"):
        LossAccumulator(loss=nc.Poisson(), size=50, method="sensitivity")


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ({"loss": nc.Lz(1), "method": "calibrated"}, 1),
        ({"loss": nc.Logistic(), "total_weight": 9, "method": "sensitivity"}, 1),
        ({"loss": nc.Logistic()}, 2),
        ({"loss": nc.Logistic(), "total_weight": 9, "method": "fsvd", "classes": [0, 1]}, 2),
        ({"loss": nc.Lz(1), "method": "matched"}, 2),
        ({"loss": nc.Pinball(), "method": "sensitivity"}, 2),
        ({"loss": nc.Softmax(), "method": "uniform"}, 2),
        ({"loss": Normal(), "method": "uniform"}, 2),
    ],
)
def test_only_a_file_with_something_new_is_of_version_2(options, version, tmp_path):
    LossAccumulator(size=5, **options).save(tmp_path / "state.npz")
    assert np.load(tmp_path / "state.npz")["format_version"] == version


def test_a_file_with_a_damaged_sum_is_refused(tmp_path):
    damaged = dict(np.load(FIXTURE))
    damaged["level0_missing"][0] = np.nan
    np.savez(tmp_path / "state.npz", **damaged)
    with pytest.raises(ValueError, match="damaged"):
        LossAccumulator.load(tmp_path / "state.npz")

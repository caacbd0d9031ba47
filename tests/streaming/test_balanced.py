"""The default loss coreset of a stream."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

from kdecore import nearconvex as nc
from kdecore.streaming import LossAccumulator, coreset_stream
from tests.nearconvex import naive
from tests.nearconvex.test_balancing import shift
from tests.streaming.test_matched import sorted_chunks

SMALL = {"size": 60, "buffer": 2048, "rng": 0}


@pytest.mark.parametrize(
    ("loss", "most"),
    [(nc.Logistic(), 0.3), (nc.Poisson(), 0.3), (nc.Softmax(), 0.3), (nc.Hinge(), 1.5)],
    ids=str,
)
def test_sorted_chunks_that_can_be_read_again_keep_their_fit(loss, most):
    X, y, w, chunks = sorted_chunks(loss)
    core = coreset_stream(chunks, loss=loss, **SMALL)
    assert shift(core, X, y, loss, w) < most
    assert core.weights.sum() == pytest.approx(w.sum())
    np.testing.assert_array_equal(core.X, X[core.indices])


def test_dask_keeps_the_fit():
    X, y, _ = naive.two_classes(9000, d=2)
    parts = (da.from_array(part, chunks=3000) for part in (X, y))
    assert shift(coreset_stream(*parts, loss=nc.Logistic(), **SMALL), X, y, nc.Logistic()) < 0.3


def test_one_pass_keeps_the_fit_of_parts_that_are_alike(tmp_path):
    X, y, _ = naive.two_classes(9000, d=2)
    first, second = (LossAccumulator(loss=nc.Logistic(), **SMALL) for _ in "12")
    first.update(X[:5000], y[:5000]).save(tmp_path / "state.npz")
    both = LossAccumulator.load(tmp_path / "state.npz").merge(second.update(X[5000:], y[5000:]))
    assert shift(both.result(), X, y, nc.Logistic()) < 0.5


@pytest.mark.parametrize("form", [list, iter])
def test_a_part_with_no_fit_of_its_own_does_no_harm(form):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=9000), np.arange(9000) % 500 == 0])
    y = rng.poisson(np.exp(X[:, 0]))
    y[::500] = 0
    y[4500] = 1
    core = coreset_stream(form([(X, y)]), loss=nc.Poisson(), **SMALL)
    assert 4500 in core.indices
    assert shift(core, X, y, nc.Poisson()) < 0.5


@pytest.mark.parametrize("form", [list, iter])
def test_a_class_of_one_row_comes_through(form):
    X = np.random.default_rng(0).normal(size=9000)
    y = np.append([2, 3, 4], X[3:] > 0)
    assert set(coreset_stream(form([(X, y)]), loss=nc.Softmax(), **SMALL).y) == set(range(5))


def test_rows_of_frames_are_a_frame():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    core = coreset_stream([frame[:50], frame[50:]], loss=nc.SquaredDistance(), size=9, rng=0)
    pd.testing.assert_frame_equal(core.X, frame.iloc[core.indices])

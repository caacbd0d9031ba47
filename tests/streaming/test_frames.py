"""The columns of data frames are matched by label, and their rows by position."""

import numpy as np
import pandas as pd
import pytest

from kdecore import nearconvex as nc
from kdecore.streaming import KDEAccumulator, LossAccumulator, compress_stream, coreset_stream

pa, dask = pytest.importorskip("pyarrow"), pytest.importorskip("dask")

X = np.random.default_rng(0).normal(size=(600, 2)) + np.array([0, 10])
GOAL = {"size": 10, "method": "random", "rng": 0}
KINDS = {
    "text": lambda frame: frame.rename(columns={0: "a", 1: "b"}),
    "years": lambda frame: frame.rename(columns={0: 2020, 1: 2021}),
    "numbers": lambda frame: frame,
    "arrow": lambda frame: pa.table({"ab"[label]: column for label, column in frame.items()}),
}


def halves(kind):
    """Two chunks, the second with its columns swapped."""
    frame = pd.DataFrame(X)
    return [KINDS[kind](frame[:300]), KINDS[kind](frame[300:][[1, 0]])]


@pytest.mark.parametrize("kind", KINDS)
def test_swapped_columns_are_matched_by_label(kind):
    core = compress_stream(halves(kind), bandwidth="scott", **GOAL)
    assert core.indices.max() >= 300
    np.testing.assert_array_equal(core.kde.points, X[core.indices])
    expected = compress_stream(X, bandwidth="scott", **GOAL).kde.bandwidth
    np.testing.assert_allclose(core.kde.bandwidth, expected)
    rows = coreset_stream(halves(kind), loss=nc.SquaredDistance(), size=600)
    np.testing.assert_array_equal(rows.X, X)


@pytest.mark.parametrize("kind", ["text", "years", "arrow"])
def test_the_labels_serve_delayed_chunks_queries_and_files(kind, tmp_path):
    first, second = halves(kind)
    core = compress_stream([dask.delayed(first), dask.delayed(second)], bandwidth=[1, 2], **GOAL)
    np.testing.assert_array_equal(core.kde.points, X[core.indices])
    np.testing.assert_array_equal(core.kde.pdf(second), core.kde.pdf(X[300:]))
    KDEAccumulator(bandwidth=1, **GOAL).update(first).save(tmp_path / "state.npz")
    core = KDEAccumulator.load(tmp_path / "state.npz").update(second).result()
    np.testing.assert_array_equal(core.kde.points, X[core.indices])


@pytest.mark.parametrize("kind", KINDS)
def test_accumulators_with_swapped_columns_are_not_merged(kind):
    left, right = (KDEAccumulator(bandwidth=[1, 2]).update(half) for half in halves(kind))
    with pytest.raises(ValueError, match="reorder them"):
        left.merge(right)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([2021, 2022], "rename"), ([1998, 1999], "rename"), ([2020, 2021, 2022], "3 columns")],
)
def test_other_columns_are_refused(labels, message):
    chunks = [halves("years")[0], pd.DataFrame(np.ones((5, len(labels))), columns=labels)]
    with pytest.raises(ValueError, match=f"chunk 1: .*{message}"):
        compress_stream(chunks, bandwidth=1)


@pytest.mark.parametrize(
    "stream",
    [
        lambda x, w: compress_stream(x, weights=w, bandwidth=1),
        lambda x, w: compress_stream([(x, w)], bandwidth=1),
        lambda x, w: KDEAccumulator(bandwidth=1).update(x, w).result(),
        lambda x, w: LossAccumulator(loss=nc.Lz(2), size=3).update(x, None, w).result(),
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_same_labels_in_another_order_are_refused(stream):
    frame = pd.DataFrame({"x": [10.0, 0, 5], "w": [8, 1, 1]})
    stream(frame.x.set_axis([2, 4, 9]), frame.w)
    with pytest.raises(ValueError, match=r"indexes of \w+ and weights .* another order"):
        stream(frame.x.sort_values(), frame.w)


@pytest.mark.parametrize("wrap", [lambda chunk: chunk, dask.delayed])
def test_an_order_that_differs_only_between_chunks_is_refused(wrap):
    x, w = pd.Series(X[:, 0]), pd.Series(X[:, 1])
    chunks = [(x[:300], w[300:]), (x[300:], w[:300])]
    with pytest.raises(ValueError, match="another order"):
        compress_stream([*map(wrap, chunks)], bandwidth=1, **GOAL)
    fresh = [(points, weights.reset_index(drop=True)) for points, weights in chunks]
    assert compress_stream([*map(wrap, fresh)], bandwidth=1, **GOAL).n == 600


def test_a_large_frame_is_judged_whole(monkeypatch):
    monkeypatch.setattr("kdecore.streaming.sources._CELLS_PER_CHUNK", 100)
    x, w = pd.Series(X[:, 0]), pd.Series(X[:, 1])
    assert compress_stream(x.set_axis(x.index + 7), weights=w, bandwidth=1, **GOAL).n == 600
    with pytest.raises(ValueError, match="another order"):
        compress_stream(x[::-1], weights=w, bandwidth=1, **GOAL)


def test_chunks_are_matched_in_any_case():
    first, second = halves("text")
    core = compress_stream([first, second.rename(columns=str.upper)], bandwidth=1, **GOAL)
    np.testing.assert_array_equal(core.kde.points, X[core.indices])
    assert core.kde.columns == ("a", "b")


@pytest.mark.parametrize("key", ["b", 1])
def test_bounds_by_column(key, tmp_path):
    first, second = halves("text")
    bounds, expected = {key: (0, None)}, [[-np.inf, np.inf], [0, np.inf]]
    core = compress_stream([first, second], bandwidth="scott", bounds=bounds, **GOAL)
    assert core.kde.bounds.tolist() == expected
    KDEAccumulator(bandwidth=1, bounds=bounds, **GOAL).update(first).save(tmp_path / "state.npz")
    core = KDEAccumulator.load(tmp_path / "state.npz").update(second).result()
    assert core.kde.bounds.tolist() == expected

"""Dask collections keep each row with its label and weight."""

import numpy as np
import pandas as pd
import pytest

from kdecore import KDE, recombine
from kdecore import nearconvex as nc
from kdecore.density.certificate import measure_error
from kdecore.streaming import KDEAccumulator, LossAccumulator, compress_stream, coreset_stream

dask = pytest.importorskip("dask")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(8000, 2))
FRAME = pd.DataFrame(X, columns=["x", "y"]).assign(
    w=(X[:, 0] > 0) + 1e-9,
    side=np.where(X[:, 0] > 0, "right", "left"),
    key=RNG.integers(40, size=8000),
    **{f"unused{at}": RNG.normal(size=8000) for at in range(8)},
)
KEYS = pd.DataFrame({"key": range(40), "other": 1.0})
SMALL = {"buffer": 1024, "rng": 0}
SHUFFLES = {
    "sort_values": lambda frame: frame.sort_values("key"),
    "set_index": lambda frame: frame.set_index("key"),
    "shuffle": lambda frame: frame.shuffle("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(KEYS, npartitions=8), on="key"),
}


@pytest.fixture(params=["threads", pytest.param("cluster", marks=pytest.mark.slow)])
def scheduler(request):
    if request.param == "cluster":
        request.getfixturevalue("client")


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    in_dask(FRAME).to_parquet(folder)
    return folder


def in_dask(frame):
    return dd.from_pandas(frame, npartitions=8)


def every_row(chunks, *y, **options):
    """A coreset with room for all the rows, which shows how each of them was paired."""
    return coreset_stream(chunks, *y, loss=nc.Logistic(), size=8000, total_weight=8000, **options)


def assert_paired(core):
    x = np.asarray(core.X)[:, 0]
    np.testing.assert_array_equal(np.sort(x), np.sort(X[:, 0]))
    np.testing.assert_array_equal(core.y == "right", x > 0)
    np.testing.assert_array_equal(core.weights > 0.5, x > 0)


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_rows_keep_their_labels_and_weights_through_a_shuffle(shuffle):
    frame = SHUFFLES[shuffle](in_dask(FRAME))
    assert_paired(every_row(frame[["x", "y"]], frame.side, weights=frame.w))


@pytest.mark.slow
@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_a_shuffled_parquet_frame_gives_the_kde_of_its_weighted_rows(shuffle, parquet):
    frame = SHUFFLES[shuffle](dd.read_parquet(parquet))
    core = compress_stream(frame.x / 2, weights=3 * frame.w, bandwidth="scott", tol=0.01, rng=0)
    full = KDE(FRAME.x / 2, weights=FRAME.w, bandwidth="scott")
    np.testing.assert_allclose(core.kde.bandwidth, full.bandwidth)
    assert measure_error(full, core.kde).l2 <= 0.01


@pytest.mark.usefixtures("scheduler")
def test_columns_of_parquet_files_with_unused_ones(parquet):
    frame = dd.read_parquet(parquet)
    core = every_row(frame[["x", "y"]], frame.side, weights=frame.w)
    assert_paired(core)
    np.testing.assert_array_equal(core.X, X[core.indices])


@pytest.mark.skipif(
    dask.config.get("optimization.tune.active", None) is None,
    reason="this Dask always merges small files, so such frames are refused",
)
def test_labels_from_other_parquet_files(parquet, tmp_path):
    in_dask(FRAME[["side", "w"]]).to_parquet(tmp_path)
    frame, other = dd.read_parquet(parquet), dd.read_parquet(tmp_path)
    assert_paired(every_row(frame[["x", "y"]], other.side, weights=other.w))


def test_a_generator_of_columns_of_shuffled_frames():
    frames = (in_dask(half).shuffle("key") for half in (FRAME[:3000], FRAME[3000:]))
    assert_paired(every_row((frame[["x", "y"]], frame.side, frame.w) for frame in frames))


@pytest.mark.slow
def test_accumulators_take_columns_of_a_shuffled_frame():
    frame = SHUFFLES["merge"](in_dask(FRAME))
    rows = LossAccumulator(loss=nc.Logistic(), size=8000, total_weight=8000)
    assert_paired(rows.update(frame[["x", "y"]], frame.side, frame.w).result())
    core = KDEAccumulator(bandwidth=1, size=50, method="random", rng=0).update(frame.x, frame.w)
    assert core.result().kde.points.min() > 0


def test_functions_in_memory_take_columns_of_a_shuffled_frame():
    frame = in_dask(FRAME).shuffle("key")
    rows = frame[["x", "y"]]
    assert_paired(nc.coreset(rows, frame.side, loss=nc.Logistic(), size=8000, weights=frame.w))
    kde, core = KDE(rows, weights=frame.w, bandwidth=1), recombine(frame.x > 0, frame.w)
    for estimate in kde, kde.with_points(rows, frame.w):
        np.testing.assert_array_equal(estimate.weights > 1e-6, estimate.points[:, 0] > 0)
    assert core.weights.min() < 1e-5 < 1000 < core.weights.max()


def test_an_update_takes_an_index_and_a_series_with_other_partitions():
    frame = FRAME.set_index("x").sort_index()
    points, weights = in_dask(frame).index, dd.from_pandas(frame.w, npartitions=3)
    core = KDEAccumulator(bandwidth=1, size=50, method="random", rng=0).update(points, weights)
    assert core.result().kde.points.min() > 0


@pytest.mark.slow
def test_a_persisted_shuffle_can_be_repeated_and_converted_apart():
    frame = SHUFFLES["shuffle"](in_dask(FRAME)).persist()
    core = every_row(frame[["x", "y"]].values, frame.side, weights=frame.w.values)
    assert_paired(core)
    np.testing.assert_array_equal(core.X[:, 0], frame.x.compute().iloc[core.indices])


def test_dask_labels_beside_rows_in_memory():
    frame = FRAME.set_axis(FRAME.index + 5000)
    assert_paired(every_row(frame[["x", "y"]], in_dask(frame).side, weights=in_dask(frame).w))


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("shuffle", ["shuffle", "merge"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda s: (s.x.values, s.w.values),
        lambda s: (s.x, s.w.values),
        lambda s: (list(zip(s.x.to_delayed(), s.w.to_delayed(), strict=True)), None),
    ],
    ids=["arrays", "mixed", "delayed"],
)
def test_columns_that_were_converted_apart_are_refused(convert, shuffle):
    chunks, weights = convert(SHUFFLES[shuffle](in_dask(FRAME)))
    with pytest.raises(ValueError, match="same Dask shuffle"):
        compress_stream(chunks, weights=weights, bandwidth=1)


@pytest.mark.slow
def test_a_frame_that_was_converted_whole_keeps_its_pairs():
    array = in_dask(FRAME).shuffle("key")[["x", "w"]].to_dask_array(lengths=True)
    side = da.where(array[:, 0] > 0, "right", "left")
    assert_paired(every_row(array[:, :1], side, weights=array[:, 1]))


@pytest.mark.usefixtures("scheduler")
def test_partitions_in_another_order_are_refused():
    frame = in_dask(FRAME)
    reordered = frame.map_partitions(lambda part: part[::-1])
    with pytest.raises(ValueError, match=r"indexes of X and y .* another order"):
        every_row(reordered[["x", "y"]], frame.side)


def test_an_array_with_ragged_blocks_and_weights():
    points, weights = da.from_array(X, ((3000, 0, 1, 1999, 700, 2300), 1)), abs(X[:, 0])
    core = compress_stream(points, weights=weights, bandwidth="scott", size=30, **SMALL)
    full = KDE(X, weights=weights, bandwidth="scott")
    np.testing.assert_allclose(core.kde.bandwidth, full.bandwidth)
    np.testing.assert_array_equal(core.kde.points, X[core.indices])
    assert measure_error(full, core.kde).l2 <= core.error.l2


@pytest.mark.parametrize("form", [list, pd.Series, lambda y: np.array(y, dtype=object)])
def test_labels_in_memory_beside_an_array(form):
    points, weights = da.from_array(X, (3000, 1)), da.from_array(FRAME.w.to_numpy(), 700)
    assert_paired(every_row(points, form(FRAME.side), weights=weights))
    with pytest.raises(ValueError, match=r"chunk 1: y is missing .* in row 2"):
        every_row(points, form(["left"] * 3002 + [np.nan] + ["left"] * 4997))


def test_a_filtered_data_frame_with_labels():
    frame, kept = in_dask(FRAME), FRAME[FRAME.y > -1]
    frame = frame[frame.y > -1]
    core = coreset_stream(frame[["x", "y"]], frame.side, loss=nc.Logistic(), size=50, **SMALL)
    np.testing.assert_array_equal(core.X, kept[["x", "y"]].iloc[core.indices])
    assert list(core.y) == list(kept.side.iloc[core.indices])
    for labels in (kept.side, frame.side.repartition(npartitions=1), dask.delayed(kept.side)):
        with pytest.raises(ValueError, match="same rows and partitions"):
            every_row(frame[["x", "y"]], labels)


@pytest.mark.parametrize(
    ("bad", "message"), [([[0, 0], [0, np.nan]], "NaN in row 1"), ([[0]], "row 0 has 1 columns")]
)
def test_a_bad_partition_is_named(bad, message):
    chunks = [(dask.delayed(np.array(chunk)), None) for chunk in [X[:9]] * 6 + [bad]]
    with pytest.raises(ValueError, match=f"chunk 6: .*{message}"):
        compress_stream(chunks, bandwidth=1)

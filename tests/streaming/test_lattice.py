"""Rows that the lattice absorbs, against plain sums of kernels over every row."""

import pickle

import numpy as np
import pytest

from kdecore import KDE, compress
from kdecore.streaming import KDEAccumulator, compress_stream
from kdecore.streaming.lattice import proof
from kdecore.streaming.lattice.absorption import Absorbed, busiest_cells
from kdecore.streaming.lattice.cells import Cells, add_power_sums, window_places
from kdecore.streaming.merge_reduce import Rows

N = 40_000
RNG = np.random.default_rng(0)
PLANE = RNG.normal(size=(N, 2))
SMALL = {"size": 16, "buffer": 4096, "rng": 0}


def kernel_sums(points, weights, nodes):
    """Σ w exp(-|x - point|² / 2) on the grid that has these nodes on each axis."""
    factors = [np.exp(-0.5 * np.subtract.outer(nodes, column) ** 2) for column in points.T]
    return factors[0] @ weights if len(factors) == 1 else (factors[0] * weights) @ factors[1].T


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("side", [1.5, 2.0, 4.0])
def test_weighted_nodes_stand_for_a_row_within_the_stated_error(dim, side):
    nodes, errors = np.arange(-12, 12, 0.1), []
    for point in np.linspace(-side, 0, 41)[:, None, None] * np.ones(dim):
        places, _ = window_places(point, np.zeros(dim), np.eye(dim) / side)
        cells = Cells(np.zeros(dim), np.eye(dim), side, places)
        sums = np.zeros(cells.sums_shape)
        add_power_sums(*cells.locate(point), np.ones(1), sums)
        exact = kernel_sums(point, np.ones(1), nodes)
        gap = kernel_sums(*proof.weighted_nodes(cells, sums), nodes) - exact
        errors += [abs(gap).max(), np.linalg.norm(gap) / np.linalg.norm(exact)]
    assert max(errors) <= proof.interpolation_error(cells) < 3 * max(errors)


def late_point_mass():
    points = PLANE.copy()
    points[N // 2 :: 3] = 0.123
    return points


STREAMS = {
    "line": (PLANE[:, :1], None, {"bandwidth": 0.05}),
    "weighted": (PLANE, RNG.exponential(size=N) * 1e200, {"bandwidth": [0.5, 0.7]}),
    "sheared": (PLANE @ [[1, 1], [0, 0.1]] + 1e6, None, {"covariance": [[0.3, 0.3], [0.3, 0.304]]}),
    "heavy tails": (RNG.standard_t(2, size=(N, 2)), None, {"bandwidth": 1.0}),
    "rounded": (PLANE.round(), None, {"bandwidth": 0.5}),
    "drifting": (PLANE + np.linspace(0, 1, N)[:, None], None, {"bandwidth": 0.7}),
    "late point mass": (late_point_mass(), None, {"bandwidth": 0.7}),
}


@pytest.mark.parametrize("name", STREAMS)
def test_the_bound_covers_the_absorbed_rows(name):
    points, weights, smoothing = STREAMS[name]
    # Nodes of few distinct rows are exact, and so must the lattice be.
    limit = 1e-7 if name == "rounded" else 2e-3
    accumulator = KDEAccumulator(**smoothing, **SMALL)
    has_absorbed = False
    for chunk in np.split(np.arange(N), 10):
        accumulator.update(points[chunk], None if weights is None else weights[chunk])
        has_absorbed |= accumulator._tree.absorbed is not None
    assert has_absorbed
    rows, cost = accumulator._root()
    np.testing.assert_array_equal(rows.X, points[rows.index])
    assert rows.weights.min() > 0

    total, dim = accumulator.weight, points.shape[1]
    covariance = smoothing.get("covariance") or np.eye(dim) * np.square(smoothing["bandwidth"])
    whitened = (points - points[0]) @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    shares = (np.ones(N) if weights is None else weights) / total
    change = np.bincount(rows.index, rows.weights / total, N) - shares
    nodes = np.arange(-100, 100, 0.5) if dim == 1 else np.arange(-20, 20, 0.5)
    gap, full = (kernel_sums(whitened, masses, nodes) for masses in (change, shares))
    l2 = np.linalg.norm(gap) * 0.5 ** (dim / 2)
    assert l2 <= cost.l2 / total < 10 * l2 + 1e-7
    assert abs(gap).max() <= cost.sup / total
    assert np.linalg.norm(gap) < limit * np.linalg.norm(full)


def test_the_error_of_absorbing_alone_is_measured_tightly():
    tree = KDEAccumulator(bandwidth=1.0, **SMALL).update(PLANE[:4097])._tree
    held = tree.reduced_rows()
    kde = KDE(held.X, weights=held.weights, bandwidth=1.0)
    lattice = Absorbed.over(busiest_cells(kde, len(held), widest=2.0), held)
    later = [Rows(np.arange(4096, N), PLANE[4096:], None, np.ones(N - 4096))]
    lattice, refused = lattice.taking(later)
    weights, error = lattice.reweighting(kde)
    change = np.bincount(held.index, weights - held.weights, N)
    change[np.setdiff1d(np.arange(4096, N), refused.index)] = -1
    gap = kernel_sums(PLANE, change, np.arange(-12, 12, 0.1))
    assert lattice.count > N / 2
    assert 0.1 * np.linalg.norm(gap) <= error.l2 <= 0.11 * np.linalg.norm(gap)
    assert abs(gap).max() <= error.sup <= 3 * abs(gap).max()


def test_cuts_pauses_and_early_results_change_nothing(tmp_path):
    options = {"bandwidth": 0.5, "method": "quantile", **SMALL}
    expected = KDEAccumulator(**options).update(PLANE).result()
    paused = KDEAccumulator(**options).update(PLANE[:7]).update(PLANE[7:30_001])
    paused.result()
    paused.save(tmp_path / "state.npz")
    assert np.load(tmp_path / "state.npz")["lattice_count"] > 0
    for own in KDEAccumulator.load(tmp_path / "state.npz"), pickle.loads(pickle.dumps(paused)):
        found = own.update(PLANE[30_001:]).result()
        np.testing.assert_array_equal(found.indices, expected.indices)
        assert found.error == expected.error


@pytest.mark.parametrize(
    "change",
    [
        {"lattice_places": np.arange(3)},
        {"lattice_origin": np.zeros(2)},
        {"lattice_side": 0.0},
        {"lattice_count": -1},
    ],
)
def test_a_damaged_lattice_is_refused(change, tmp_path):
    KDEAccumulator(bandwidth=0.5, **SMALL).update(PLANE[:8193, 0]).save(path := tmp_path / "a.npz")
    np.savez(path, **dict(np.load(path)) | change)
    with pytest.raises(ValueError, match="damaged"):
        KDEAccumulator.load(path)


def test_spared_and_absorbed_rows_survive_saving_and_merging(monkeypatch, tmp_path):
    monkeypatch.setattr("kdecore.streaming.accumulators.base._BUFFER_ROWS", 4096)
    monkeypatch.setattr("kdecore.streaming.accumulators.density._MOST_SPARED_ROWS", 4096)
    left, right = (
        KDEAccumulator(bandwidth=0.5, size=16, rng=0).update(half) for half in np.split(PLANE, 2)
    )
    assert len(right._tree.spared) == 4096
    assert right._tree.absorbed.count > 0
    right.save(tmp_path / "right.npz")
    rows, _ = left.merge(KDEAccumulator.load(tmp_path / "right.npz"))._root()
    np.testing.assert_array_equal(rows.X, PLANE[rows.index])
    np.testing.assert_allclose(rows.weights @ rows.X**2, np.sum(PLANE**2, axis=0), 1e-6)
    whole = compress(KDE(PLANE, bandwidth=0.5), size=16, rng=0)
    assert left.result().error.l2 < 1.2 * whole.error.l2


def test_a_tolerance_narrows_the_cells():
    accumulator = KDEAccumulator(bandwidth=0.2, tol=1e-5, buffer=4096, rng=0)
    tree = accumulator.update(PLANE[:8192, 0])._tree
    assert accumulator._empty_lattice(tree).cells.side < 0.3
    accumulator.update(PLANE[8192:, 0])
    assert accumulator.result().error.l2 <= 1e-5


def test_partitions_settle_their_lattices_before_they_are_merged():
    dask_array = pytest.importorskip("dask.array")
    points = dask_array.from_array(PLANE[:, :1], chunks=(N // 3, 1))
    core = compress_stream(points, bandwidth=0.3, **SMALL)
    np.testing.assert_array_equal(core.kde.points, PLANE[core.indices, :1])
    nodes = np.arange(-25, 25, 0.25)
    full = kernel_sums(PLANE[:, :1] / 0.3, np.full(N, 1 / N), nodes)
    gap = kernel_sums(core.kde.points / 0.3, core.weights, nodes) - full
    assert np.linalg.norm(gap) / np.linalg.norm(full) <= core.error.l2 < 0.01

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kdecore import KDE
from kdecore.density.certificate import measure_error
from kdecore.streaming import KDEAccumulator, compress_stream
from tests import naive

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(12_000, 3)) + 3 * RNG.integers(2, size=(12_000, 1))
WEIGHTS = RNG.exponential(size=12_000) * (RNG.random(12_000) > 0.1)
LINE, PLANE = POINTS[:, :1], POINTS[:, :2]
SMALL = {"buffer": 1024, "rng": 0}


def true_errors(full, core):
    """The L2 and sup errors on a fine grid, which shares no step with the tree's bookkeeping."""
    extent = np.c_[full.points.min(axis=0) - 4, full.points.max(axis=0) + 4]
    if full.bounds is not None:
        extent = extent.clip(full.bounds[:, :1], full.bounds[:, 1:])
    nodes = {1: 4001, 2: 201, 3: 41}[full.dim]
    f, g = (kde.grid(nodes, extent=extent)[1] for kde in (full, core.kde))
    return np.linalg.norm(g - f) / np.linalg.norm(f), abs(g - f).max() / abs(f).max()


@pytest.mark.slow
@pytest.mark.parametrize(
    "lengths", [[5000], [1500, 0, 2100], [0, 1024, 1, 3000, 7], [1024, 1024, 1024, 0, 2049, 0, 300]]
)
def test_every_chunks_weight_is_accounted_for(lengths):
    rng = np.random.default_rng(1)
    chunks = [(100 * at + rng.normal(size=n), rng.random(n) + at) for at, n in enumerate(lengths)]
    core = compress_stream(iter(chunks), bandwidth=0.5, tol=1e-5, **SMALL)
    masses = np.array([weights.sum() for _, weights in chunks])
    owner = np.searchsorted(np.cumsum(lengths), core.indices, side="right")
    found = np.bincount(owner, core.weights, len(lengths))
    np.testing.assert_allclose(found, masses / masses.sum(), atol=1e-5)
    assert core.n == sum(lengths)
    everything = np.concatenate([points for points, _ in chunks])
    np.testing.assert_array_equal(core.kde.points[:, 0], everything[core.indices])


@pytest.mark.parametrize(
    ("points", "options"),
    [
        (LINE, {"bandwidth": 0.1}),
        (LINE, {"bandwidth": 0.1, "kernel": "flat-top"}),
        (abs(LINE), {"bandwidth": 0.1, "bounds": [(0, None)]}),
        (PLANE, {"bandwidth": [0.3, 0.6]}),
        (PLANE, {"covariance": [[0.2, 0.1], [0.1, 0.3]]}),
        pytest.param(POINTS[:3000] / 2, {"bandwidth": 1.0}, marks=pytest.mark.slow),
    ],
)
def test_the_bound_covers_the_inner_nodes(points, options, tmp_path):
    """The root keeps all its rows here, so the whole error is that of the tree."""
    points, weights = points[:6000], WEIGHTS[: min(len(points), 6000)]
    accumulator = KDEAccumulator(size=256, **options, **SMALL).update(points, weights)
    accumulator.save(path := tmp_path / "state.npz")
    saved = dict(np.load(path))
    unlimited = json.loads(str(saved["options"])) | {"size": 10**6, "buffer": None}
    np.savez(path, **saved | {"options": json.dumps(unlimited)})
    core = KDEAccumulator.load(path).result()
    l2, sup = true_errors(KDE(points, weights=weights, **options), core)
    assert core.error.certified
    assert 1e-8 < l2 <= core.error.l2 < 5 * l2
    assert sup <= core.error.sup < 20 * sup
    assert weights[core.indices].all()


def test_a_tree_too_coarse_for_a_proof_gives_an_infinite_bound():
    core = compress_stream([LINE], bandwidth=0.005, size=200, method="random", **SMALL)
    assert core.error.sup == np.inf


@pytest.mark.slow
@pytest.mark.parametrize("norm", ["l2", "sup"])
def test_a_tolerance_is_met_in_total(norm):
    core = compress_stream(np.split(PLANE, 5), bandwidth=0.6, tol=0.01, norm=norm, **SMALL)
    true = true_errors(KDE(PLANE, bandwidth=0.6), core)[norm == "sup"]
    assert true <= getattr(core.error, norm) <= 0.01
    assert core.size < 150


@pytest.mark.parametrize(
    ("points", "options"),
    [
        pytest.param(LINE, {"bandwidth": 0.3, "kernel": naive.Cosine()}, marks=pytest.mark.slow),
        (RNG.normal(size=(6000, 5)), {"bandwidth": 0.7}),
    ],
)
def test_without_a_proof_the_error_is_a_fair_estimate(points, options):
    core = compress_stream([points], size=16, **options, **SMALL)
    assert not core.error.certified
    assert core.error.l2 == pytest.approx(measure_error(KDE(points, **options), core.kde).l2, 0.2)


@pytest.mark.slow
@settings(max_examples=8)
@given(st.lists(st.integers(0, 3000), max_size=6))
def test_the_cuts_do_not_matter(cuts):
    options = {"bandwidth": 0.3, "size": 20, "method": "quantile", **SMALL}
    whole = compress_stream([LINE[:3000]], **options)
    cut = compress_stream(np.split(LINE[:3000], sorted(cuts)), **options)
    np.testing.assert_array_equal(whole.indices, cut.indices)


@pytest.mark.slow
def test_memory_grows_with_the_logarithm_of_the_stream():
    accumulator = KDEAccumulator(bandwidth=0.3, size=20, **SMALL)
    held = [accumulator.update(LINE[:2000] + step / 50).held for step in range(16)]
    assert max(held) <= 1024 + 5 * 256


def test_a_reused_buffer_is_copied():
    def chunks(buffer):
        for part in np.split(LINE[:900], 3):
            buffer[:] = part
            yield buffer

    core = compress_stream(chunks(np.empty((300, 1))), bandwidth=0.3, size=20, **SMALL)
    np.testing.assert_array_equal(core.kde.points, LINE[core.indices])


def test_merging_numbers_the_rows_on_and_leaves_the_other_alone():
    left, right = (KDEAccumulator(bandwidth=0.3, size=20, **SMALL) for _ in range(2))
    before = right.update(LINE[3500:7000]).result()
    core = left.update(LINE[:3500]).merge(right).update(LINE[7000:]).result()
    np.testing.assert_array_equal(core.kde.points, LINE[core.indices])
    assert true_errors(KDE(LINE, bandwidth=0.3), core)[0] <= core.error.l2 < 0.01
    np.testing.assert_array_equal(right.result().indices, before.indices)
    with pytest.raises(ValueError, match="bandwidth differs"):
        left.merge(KDEAccumulator(bandwidth=0.4, size=20, **SMALL))


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": "scott"},
        {"bandwidth": "scott", "counts": True},
        {"bandwidth": "minimax:1"},
        {"covariance": "scott"},
    ],
)
def test_an_extra_pass_applies_scotts_rule(options):
    points, weights = PLANE[:900] + 1e6, WEIGHTS[:900]
    chunks = list(zip(np.split(points, [0, 1, 400]), np.split(weights, [0, 1, 400]), strict=True))
    found = compress_stream(chunks, size=200, method="random", **options).kde
    expected = KDE(points, weights=weights, **options)
    np.testing.assert_allclose(found.bandwidth, expected.bandwidth, 1e-9)
    if expected.covariance is not None:
        np.testing.assert_allclose(found.covariance, expected.covariance, 1e-9)


@pytest.mark.parametrize("options", [{"bandwidth": "scott"}, {"bandwidth": 1, "bounds": (-9, 9)}])
def test_a_row_of_weight_zero_may_hold_anything(options):
    weights = np.r_[np.zeros(500), WEIGHTS[500:2000]]
    gaps = np.where(weights > 0, LINE[:2000, 0], np.resize([np.nan, np.inf], 2000))
    expected, found = (
        compress_stream(
            list(zip(np.split(x, 4), np.split(weights, 4), strict=True)), size=9, **options, **SMALL
        )
        for x in (LINE[:2000, 0], gaps)
    )
    np.testing.assert_array_equal(found.indices, expected.indices)
    assert (found.n, found.error) == (2000, expected.error)


def test_one_array_is_read_in_slices_and_errors_give_its_rows(tmp_path):
    """A slice has 2**21 numbers, and the rows with weight lie on both sides of the first cut."""
    before, options = 2**21 - 1000, {"bandwidth": 0.3, "size": 20, **SMALL}
    np.save(tmp_path / "points.npy", np.pad(LINE[:3000, 0], (before, 0)))
    points, weights = np.load(tmp_path / "points.npy", "c"), np.pad(WEIGHTS[:3000], (before, 0))
    core = compress_stream(points, weights=weights, **options)
    expected = compress_stream([(points, weights)], **options)
    np.testing.assert_array_equal(core.indices, expected.indices)
    points[row := before + 2345], weights[row] = np.nan, 1
    with pytest.raises(ValueError, match=f"NaN in row {row}"):
        compress_stream(points, weights=weights, **options)


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        ((np.r_[PLANE[:2000], [[0, np.nan]]],), "NaN in row 2000"),
        (([[np.nan, 0], [0, np.nan]], [0, 1]), "NaN in row 1"),
        ((POINTS[:5],), "row 0 has 3 columns"),
        ((PLANE[:3], [1, -1, 1]), "row 1 has -1"),
        ((PLANE[:3], [1, 1]), "one for each row"),
        (([[0, 0], [0, 99]],), "row 1 has 99"),
        (([["a", "b"]],), "real numbers"),
        ((PLANE[:2], [1e308, 1e308]), "overflows"),
    ],
)
def test_a_bad_chunk_is_named_and_changes_nothing(chunk, message, tmp_path):
    accumulator = KDEAccumulator(bandwidth=0.5, size=10, bounds=[None, (-50, 50)], **SMALL)
    accumulator.update(PLANE[:600]).update(PLANE[600:1200]).save(tmp_path / "before")
    with pytest.raises(ValueError, match=f"chunk 2: .*{message}"):
        accumulator.update(*chunk)
    accumulator.save(tmp_path / "after")
    np.testing.assert_equal(*(dict(np.load(tmp_path / name)) for name in ("before", "after")))


def test_an_interrupted_reduction_changes_nothing(monkeypatch):
    options = {"bandwidth": 0.5, "size": 10, "kernel": naive.Cosine(), **SMALL}
    accumulator = KDEAccumulator(**options).update(LINE[:1500])
    before = accumulator.n, accumulator.held

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(naive.Cosine, "pdf", interrupt)
    with pytest.raises(KeyboardInterrupt):
        accumulator.update(LINE)
    assert (accumulator.n, accumulator.held) == before


class ReadOnce:
    def __init__(self):
        self.chunks = iter([LINE[:50]])

    def __iter__(self):
        return self.chunks


@pytest.mark.parametrize(
    ("chunks", "options", "message"),
    [
        (iter([LINE]), {}, "read only once"),
        (iter([LINE]), {"bandwidth": "scott"}, "read only once"),
        ([LINE], {"bandwidth": "scott", "covariance": [[1]]}, "either bandwidth or covariance"),
        ([np.ones((9, 2))], {"bandwidth": "scott"}, r"column 0 is constant \(always 1\)"),
        ([np.ones((1, 2))], {"bandwidth": "scott"}, "one point has all the weight"),
        ([LINE], {"bandwidth": "sj"}, "all the points at once"),
        (ReadOnce(), {"bandwidth": "scott"}, "50 rows when first read and 0"),
        ([], {"bandwidth": 1}, "it has no rows"),
        ([(LINE[:2], [0, 0])], {"bandwidth": 1}, "weights are zero"),
        ([LINE], {"bandwidth": -1}, "above zero"),
        ([LINE], {"bandwidth": 1, "size": 5, "tol": 0.1}, "not both"),
        ([LINE], {"bandwidth": 1, "size": 500, "buffer": 1024}, "at least 2000"),
        ([LINE], {"bandwidth": 1, "weights": WEIGHTS}, "as a tuple"),
        ("points.csv", {"bandwidth": 1}, "command line streams files"),
    ],
)
def test_mistakes_get_a_message(chunks, options, message):
    with pytest.raises(ValueError, match=message):
        compress_stream(chunks, **options)

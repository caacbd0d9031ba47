import numpy as np
import pytest
from scipy import sparse

from kdecore import nearconvex as nc
from kdecore.streaming import LossAccumulator, coreset_stream

RNG = np.random.default_rng(0)
LABELS = np.repeat(["yes", "no"], [2500, 5500])
X = RNG.normal(size=(8000, 3)) + (LABELS == "yes")[:, None]
SHUFFLE = RNG.permutation(8000)
SAMPLED = {"method": "sensitivity"}
SMALL = {"buffer": 1024, "rng": 0}


def chunked(*arrays):
    return list(zip(*(np.array_split(array, 7) for array in arrays), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    "lengths", [[5000], [1500, 0, 2100], [0, 1024, 900, 3000, 700], [1024] * 3 + [0, 2049, 0, 600]]
)
def test_every_chunks_weight_is_accounted_for(lengths):
    chunks = [(X[:n], X[:n, 0] > 0, np.full(n, 1.0 + at)) for at, n in enumerate(lengths)]
    masses, found = [weights.sum() for *_, weights in chunks], []
    for seed in range(30):
        core = coreset_stream(
            chunks, loss=nc.Logistic(), size=256, buffer=1024, rng=seed, **SAMPLED
        )
        owner = np.searchsorted(np.cumsum(lengths), core.indices, side="right")
        found.append(np.bincount(owner, core.weights, len(lengths)))
    slack = 4 * np.std(found, axis=0) / np.sqrt(30)
    assert (abs(np.mean(found, axis=0) - masses) <= slack).all()
    assert (slack <= 0.4 * np.array(masses)).all()


@pytest.mark.slow
def test_rows_sorted_by_label_fit_nearly_as_well_as_in_memory():
    loss = nc.Logistic(0.1)
    best = nc.total_loss(nc.fit(X, LABELS, loss=loss), X, LABELS, loss=loss)

    def error(core):
        fit = nc.fit(core.X, core.y, loss=loss, weights=core.weights)
        return nc.total_loss(fit, X, LABELS, loss=loss) / best - 1

    options = [{"loss": loss, "size": 100, "rng": seed, **SAMPLED} for seed in range(25)]
    streamed = [coreset_stream(chunked(X, LABELS), buffer=2048, **own) for own in options]
    loaded = [nc.coreset(X, LABELS, **own) for own in options]
    assert np.median([*map(error, streamed)]) <= 3 * np.median([*map(error, loaded)])
    np.testing.assert_array_equal(streamed[0].X, X[streamed[0].indices])
    np.testing.assert_array_equal(streamed[0].y, LABELS[streamed[0].indices])
    assert streamed[0].total_sensitivity > 1


def test_a_node_owns_only_its_share_of_the_penalty(tmp_path):
    rows, labels = X[SHUFFLE], LABELS[SHUFFLE]

    def total_sensitivity(C, total_weight, level):
        """That of the one node after 2**level leaves, each of whose reductions has 256 draws."""
        options = {
            "loss": nc.Logistic(C),
            "total_weight": total_weight,
            "size": 50,
            **SAMPLED,
            **SMALL,
        }
        n, path = 1024 * 2**level + 1, tmp_path / "state.npz"
        LossAccumulator(**options).update(rows[:n], labels[:n]).save(path)
        return 256 * np.load(path)[f"level{level}_cost"].item()

    alone = nc.coreset(
        rows[:1024], labels[:1024], loss=nc.Logistic(1e-3 * 8000 / 1024), size=256, **SAMPLED
    )
    assert total_sensitivity(1e-3, 8000, 0) == pytest.approx(alone.total_sensitivity)
    assert total_sensitivity(1e-3, 8000, 1) == pytest.approx(total_sensitivity(2e-3, 4000, 1))
    assert total_sensitivity(1e-3, 8000, 1) > 1.1 * total_sensitivity(1e-3, 4000, 1)


def test_the_hinge_loss_says_when_it_has_no_guarantee():
    options = {"loss": nc.Hinge(), "size": 100, **SAMPLED, **SMALL}
    with pytest.warns(UserWarning, match="no epsilon guarantee"):
        core = coreset_stream(chunked(X, LABELS), **options)
    assert core.total_sensitivity is None
    assert core.weights.sum() == pytest.approx(8000, 0.2)
    assert coreset_stream(chunked(X[SHUFFLE], LABELS[SHUFFLE]), **options).total_sensitivity > 1


@pytest.mark.parametrize(
    ("loss", "arrays", "method"),
    [
        (nc.Logistic(), (X, LABELS), "fsvd"),
        (nc.Logistic(), (X, LABELS), "calibrated"),
        (nc.Logistic(), (X, LABELS), "uniform"),
        (nc.Lz(1), (X[:, :2], X[:, 2]), "sensitivity"),
        (nc.Lz(2), (X,), "sensitivity"),
        (nc.Resistant(2), (X,), "sensitivity"),
        (nc.SquaredDistance(), (X,), "sensitivity"),
    ],
)
def test_every_loss_and_method_streams(loss, arrays, method):
    core = coreset_stream(chunked(*arrays), loss=loss, size=500, method=method, buffer=4096, rng=0)
    queries = np.random.default_rng(1).normal(size=(20, 4 if arrays[-1] is LABELS else 3))
    found = nc.total_loss(queries, core.X, core.y, loss=loss, weights=core.weights)
    np.testing.assert_allclose(found, nc.total_loss(queries, *arrays, loss=loss), 0.25)
    assert (core.total_sensitivity is None) == (method in ("calibrated", "uniform"))


@pytest.mark.parametrize(
    ("loss", "y", "missing", "form"),
    [
        (nc.Logistic(), LABELS.astype(object), None, np.asarray),
        (nc.Logistic(), LABELS.astype(object), "maybe", sparse.csr_array),
        (nc.Lz(2), X[:, 0] ** 2, np.nan, np.asarray),
    ],
)
def test_a_row_of_weight_zero_may_hold_anything(loss, y, missing, form):
    used = (SHUFFLE > 800) & (np.arange(8000) > 1500)
    gaps = np.where(used[:, None], X, np.nan), np.where(used, y, missing)
    expected, found = (
        coreset_stream(
            [(form(rows), *rest) for rows, *rest in chunked(*arrays, 1.0 * used)],
            loss=loss,
            size=50,
            **SMALL,
        )
        for arrays in ((X, y), gaps)
    )
    np.testing.assert_array_equal(found.indices, expected.indices)
    np.testing.assert_array_equal(found.weights, expected.weights)


@pytest.mark.filterwarnings("ignore:some long runs of rows had one class")
@pytest.mark.parametrize("method", ["sensitivity", "calibrated", "auto"])
@pytest.mark.parametrize("loss", [nc.Hinge(), nc.Logistic(1e-3)], ids=repr)
def test_a_rare_class_reaches_the_coreset(loss, method):
    for seed in range(10 if method == "sensitivity" else 2):
        rare = np.random.default_rng(seed).permutation(4000) < 5
        options = {"loss": loss, "size": 20, "method": method, "buffer": 1024, "rng": seed}
        assert set(coreset_stream(X[-4000:], rare, **options).y) == {False, True}


def test_a_class_that_uniform_draws_miss_is_not_blamed_on_the_data():
    options = {"loss": nc.Logistic(), "size": 20, "method": "uniform", **SMALL}
    rare = np.arange(8000) == 0
    core = coreset_stream(X, rare, weights=np.where(rare, 1e-9, 1), **options)
    assert not core.y.any()
    assert core.weights.sum() == pytest.approx(7999)
    with pytest.raises(ValueError, match="only one class"):
        coreset_stream(X, np.zeros(8000), **options)


def test_sparse_rows_stay_sparse():
    rows = sparse.csr_array(X * (abs(X) > 1))
    core = coreset_stream(rows, LABELS, loss=nc.Logistic(), size=50, **SMALL)
    assert (rows[core.indices] != core.X).nnz == 0


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        ((X[:3], ["no", "yes", "maybe"]), "in row 2, y has more than two classes"),
        ((X[:3], ["no", None, "no"]), "missing .* in row 1"),
        ((X[:3],), "needs class labels"),
        ((X[:3, :2], LABELS[:3]), "row 0 has 2 columns"),
        (([[0, 0, 0], [0, np.inf, 0]], LABELS[:2]), "infinity in row 1"),
        ((X, LABELS), "exceeds total_weight"),
    ],
)
def test_a_bad_chunk_is_named_and_changes_nothing(chunk, message):
    accumulator = LossAccumulator(loss=nc.Logistic(), size=50, total_weight=8000, **SMALL)
    before = accumulator.update(X[:3000], LABELS[:3000]).result()
    with pytest.raises(ValueError, match=f"chunk 1: .*{message}"):
        accumulator.update(*chunk)
    assert accumulator.n == 3000
    np.testing.assert_array_equal(accumulator.result().weights, before.weights)


def test_a_stream_that_is_read_once_needs_its_total_weight():
    options = {"loss": nc.Logistic(), "size": 50, **SAMPLED, **SMALL}
    with pytest.raises(ValueError, match="needs total_weight"):
        coreset_stream(iter(chunked(X, LABELS)), **options)
    told = coreset_stream(iter(chunked(X, LABELS)), total_weight=8000, **options)
    counted = coreset_stream(chunked(X, LABELS), **options)
    np.testing.assert_array_equal(told.weights, counted.weights)

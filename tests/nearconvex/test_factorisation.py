import tracemalloc
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import sparse

from kdecore import nearconvex as nc
from kdecore.nearconvex.sensitivity import whitening
from tests.nearconvex import naive


def rows_of_rank(rank, n=200, d=5):
    rng = np.random.default_rng(rank)
    return rng.standard_t(3, (n, rank)) @ rng.normal(size=(rank, d)), rng.lognormal(size=n)


def assert_sandwich(result, loss_root):
    x = np.random.default_rng(0).normal(size=(500, len(result.V)))
    x = np.vstack([x, x[:, : len(result.D)] @ (result.V / result.D).T])
    ratios = loss_root(x) / np.linalg.norm(x @ result.V * result.D, axis=1)
    assert 1 - 1e-9 <= ratios.min() <= ratios.max() <= result.alpha * (1 + 1e-9)
    np.testing.assert_allclose(result.V.T @ result.V, np.eye(len(result.D)), atol=1e-12)


@pytest.mark.parametrize("rank", [2, 5])
@pytest.mark.parametrize("z", [0.5, 1, 1.5, 2, 4])
def test_lewis_weights_give_the_best_alpha(z, rank):
    X, w = rows_of_rank(rank)
    result = nc.fsvd(X, loss=nc.Lz(z), weights=w)
    assert_sandwich(result, lambda x: (w @ abs(X @ x.T) ** z) ** (1 / z))
    assert len(result.D) == rank
    assert result.alpha <= 1.05 * rank ** abs(1 / z - 1 / 2)
    np.testing.assert_allclose(result.U * result.D @ result.V.T, X, atol=1e-9)


@pytest.mark.parametrize("loss", [nc.Lz(2), nc.Logistic(), nc.Hinge()], ids=str)
def test_z_2_is_the_svd(loss):
    X, w = rows_of_rank(5)
    w[0] = 0
    y = None if isinstance(loss, nc.Lz) else np.arange(200) % 2
    result = nc.fsvd(X, y, loss=loss, weights=w)
    np.testing.assert_allclose(result.D, np.linalg.svd(X * np.sqrt(w)[:, None])[1])
    np.testing.assert_allclose(result.U, X @ result.V / result.D, atol=1e-12)
    assert result.alpha == pytest.approx(1)


@pytest.mark.parametrize("rank", [1, 2, 5])
@pytest.mark.parametrize("z", [0.5, 1, 3])
@pytest.mark.parametrize("kind", [naive.two_part_loss, naive.bent_loss])
def test_the_lowner_ellipsoid(kind, z, rank):
    X, w = rows_of_rank(rank, n=40)
    result = nc.fsvd(X, loss=kind(z), weights=w)
    assert_sandwich(result, lambda x: (w @ naive.terms(kind(z), X, None, w, x)) ** (1 / z))
    assert len(result.D) == (min(2 * rank, 5) if kind is naive.two_part_loss else rank)


def test_the_lowner_ellipsoid_of_a_cube_is_its_sphere():
    loss = nc.NearConvex(g=naive.absolute_product, subgradient=naive.absolute_slope)
    result = nc.fsvd(np.eye(6), loss=loss)
    np.testing.assert_allclose(result.D, 1, rtol=0.25)
    assert result.alpha <= 6


def test_the_other_losses_factor_their_own_rows():
    X, w = rows_of_rank(2, d=2)
    lifted = np.column_stack([X, (X**2).sum(axis=1), np.ones(200)])
    assert_sandwich(
        nc.fsvd(X, loss=nc.SquaredDistance(), weights=w), lambda x: w @ abs(lifted @ x.T)
    )
    shrunk = X / np.maximum(1, np.linalg.norm(X, axis=1))[:, None]
    assert_sandwich(nc.fsvd(X, loss=nc.Resistant(2), weights=w), lambda x: w @ abs(shrunk @ x.T))


def test_rows_of_zeros_have_rank_zero():
    for loss in (nc.Lz(1), naive.two_part_loss(1)):
        assert nc.fsvd(np.zeros((4, 2)), loss=loss).U.shape == (4, 0)


def test_large_sparse_rows_are_sketched_and_never_made_dense(monkeypatch):
    X = sparse.random_array((60_000, 100), density=0.01, rng=0, format="csr")
    X = sparse.hstack([X, 2 * X[:, :3]])
    monkeypatch.setattr(np.linalg, "qr", qr := Mock(wraps=np.linalg.qr))
    tracemalloc.start()
    result = nc.fsvd(X, loss=nc.Lz(2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert qr.call_count == 1  # without the sketch, there is one for each block of rows
    assert peak < 8 * 60_000 * 100 / 2
    np.testing.assert_allclose(result.D**2, np.linalg.eigvalsh((X.T @ X).toarray())[:2:-1])


def test_a_sketch_that_loses_a_direction_is_caught(monkeypatch):
    X, sketch = sparse.random_array((500, 4), density=0.3, rng=0), whitening._sketch
    monkeypatch.setattr(whitening, "_sketch", lambda rows: sketch(rows) * [1, 1, 1, 0])
    assert len(nc.fsvd(X, loss=nc.Lz(1)).D) == 4


def test_what_cannot_be_factored_is_refused():
    with pytest.raises(ValueError, match="differ too much in size"):
        nc.fsvd([[1e30, 1e30], [3e30, 3e30], [1, 0], [0, 2], [1, -1]], loss=nc.Lz(2))
    with pytest.raises(ValueError, match="over the limit of 4,096"):
        nc.fsvd(sparse.eye_array(10**5), loss=nc.Lz(2))

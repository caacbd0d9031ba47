"""A fit that is infinite, or that was not reached, is refused."""

import numpy as np
import pytest
from scipy import optimize, sparse

from kdecore import nearconvex as nc
from kdecore.nearconvex import solvers
from tests.nearconvex import naive


@pytest.mark.parametrize("method", [None, "auto", "matched"])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_column_that_marks_only_zero_counts(container, method):
    X = container([[0.0], [0], [0], [1], [1], [1]])
    call = nc.coreset if method else nc.fit
    options = {"size": 4, "method": method} if method else {}
    with pytest.raises(ValueError, match=r"separation: X's column 0 .* 3 of the rows.* drop"):
        call(X, [2, 3, 4, 0, 0, 0], loss=nc.Poisson(), **options)


def test_the_level_of_a_category_is_named():
    levels = np.arange(600) % 6
    with pytest.raises(ValueError, match=r"column 4 .* 100 of the rows"):
        nc.fit(np.eye(6)[levels], (levels != 4) * (np.arange(600) % 7), loss=nc.Poisson())


def test_separation_is_found_just_where_one_linear_program_finds_it():
    rng = np.random.default_rng(0)
    verdicts = []
    for _ in range(100):
        X = rng.integers(0, 3, (8, 3)) * [1, 1e3, 1e-3]
        y = np.append(1, rng.poisson(0.4, 7))
        design = np.column_stack([X / [1, 1e3, 1e-3], np.ones(8)])
        zeros, others = design[y == 0], design[y > 0]
        best = optimize.linprog(
            zeros.sum(axis=0), zeros, 0 * zeros[:, 0], others, 0 * others[:, 0], bounds=(-1, 1)
        )
        verdicts.append(best.fun < -1e-6)
        if verdicts[-1]:
            with pytest.raises(ValueError, match="separation"):
                nc.fit(X, y, loss=nc.Poisson())
        else:
            nc.fit(X, y, loss=nc.Poisson())
    assert 20 < sum(verdicts) < 80


def test_a_far_row_with_no_count_is_no_separation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000)
    y = rng.poisson(np.exp(-x))
    found = nc.fit(np.append(x, 1e8), np.append(y, 0), loss=nc.Poisson())
    np.testing.assert_allclose(found, nc.fit(x, y, loss=nc.Poisson()), atol=1e-6)


def test_newtons_method_refuses_to_stop_short(monkeypatch):
    X, y, _ = naive.two_classes(200)
    monkeypatch.setattr(solvers, "_NEWTON_STEPS", 2)
    with pytest.raises(ValueError, match="did not converge"):
        nc.fit(X, y, loss=nc.Logistic())


def test_a_search_without_derivatives_refuses_to_stop_short():
    with pytest.raises(ValueError, match="did not converge"):
        solvers.powell(lambda x: np.nan, np.zeros(2))


@pytest.mark.parametrize("loss", [nc.Poisson(), nc.Lz(2), nc.Lz(6)], ids=str)
def test_an_exact_fit_has_converged(loss):
    X = np.random.default_rng(0).normal(size=(500, 2))
    y = X @ [1, -2] + 0.5
    y = np.exp(y) if isinstance(loss, nc.Poisson) else y
    np.testing.assert_allclose(nc.fit(X, y, loss=loss), [1, -2, 0.5])

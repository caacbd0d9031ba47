"""Input that is untidy, but has one right reading."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from kdecore import Coreset
from kdecore import nearconvex as nc
from tests.nearconvex import naive


def results(X, y, loss, weights):
    options = {"loss": loss, "weights": weights}
    fit = nc.fit(X, y, **options)
    core = nc.coreset(X, y, size=15, rng=0, **options)
    return [
        fit,
        nc.total_loss(fit, X, y, **options),
        nc.sensitivities(X, y, **options),
        nc.fsvd(X, y, **options).D,
        core.indices,
        core.weights,
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("loss", [nc.Hinge(), nc.Lz(1), nc.SquaredDistance()], ids=str)
def test_a_row_of_weight_zero_may_hold_any_number(loss, container):
    X, y, w = naive.example(loss, 60)
    w[[0, 7, 9]] = 0
    expected = results(container(X), y, loss, w)
    X[[0, 7, 9], 1] = np.nan, np.inf, 1e300
    if y is not None:
        y[[0, 7, 9]] = np.nan, 1e300, -np.inf
    np.testing.assert_equal(results(container(X), y, loss, w), expected)


@pytest.mark.parametrize(
    ("y", "loss"),
    [
        ([np.nan, "a", "b", "a", "b"], nc.Logistic()),
        ([None, 0, 1, 0, 1], nc.Logistic()),
        (["z", "a", "b", "a", "b"], nc.Logistic()),
        (pd.Series([None, "a", "b", "a", "b"], dtype="string"), nc.Logistic()),
        (pd.Series([None, False, True, False, True], dtype="boolean"), nc.Logistic()),
        (np.array(["NaT", "2020", "2021", "2020", "2021"], "M8[D]"), nc.Logistic()),
        ([None, 0, 1, 0, 1], nc.Lz(2)),
        (pd.Series([None, False, True, False, True], dtype="boolean"), nc.Lz(2)),
    ],
)
def test_a_row_of_weight_zero_may_have_any_label(y, loss):
    found = nc.fit([9, 1, 2, 3, 5], y, loss=loss, weights=[0, 1, 1, 1, 1])
    np.testing.assert_array_equal(found, nc.fit([1, 2, 3, 5], [0, 1, 0, 1], loss=loss))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reordered", ["X", "y", "weights"])
@pytest.mark.parametrize(
    "call",
    [
        nc.fit,
        nc.sensitivities,
        nc.Sampler,
        partial(nc.assess, Coreset([0, 1], [6, 6]), rng=0),
        partial(nc.total_loss, [1, 0]),
        partial(nc.newton_step, [1, 0]),
        lambda **given: nc.fsvd(**given).D,
        lambda **given: nc.coreset(**given, size=3, rng=0).y,
    ],
)
def test_series_in_different_orders_are_refused(call, reordered):
    given = dict(pd.DataFrame({"X": [10, 0, 5, 7], "y": [1, 0, 1, 0], "weights": [8, 1, 2, 1]}))
    call(**given, loss=nc.Logistic())
    given[reordered] = given[reordered].sort_values()
    with pytest.raises(ValueError, match=f"indexes of .*{reordered}.* another order"):
        call(**given, loss=nc.Logistic())


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("loss", [nc.Lz(1), nc.Resistant(2)], ids=str)
def test_the_callers_arrays_are_left_alone(loss, order, regression):
    X, y, w = naive.example(loss, 40)
    given = [X.copy(order), y.copy() if regression else None, w.copy()]
    results(given[0], given[1], loss, given[2])
    np.testing.assert_equal(given, [X, y if regression else None, w])

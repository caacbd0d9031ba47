import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from kdecore import nearconvex as nc
from tests.nearconvex.naive import absolute_product, absolute_slope

X = np.array([[0.0, 1], [1, 3], [2, 0], [3, 5]])
GOOD = {"X": X, "y": [0, 1, 0, 1], "loss": nc.Logistic(), "size": 2}
GUARANTEE = {"size": None, "epsilon": 0.1, "delta": 0.1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 1, 1, 1]}, "only one class"),
        ({"y": list("abca")}, "more than two classes"),
        ({"y": [0, 1, 0]}, r"shape \(4,\)"),
        ({"y": [0, 1, np.nan, 1]}, "NaN in row 2"),
        ({"y": ["a", "a", np.nan, "a"]}, "row 2"),
        ({"y": ["a", None, "b", "a"]}, "missing .* row 1"),
        ({"y": pd.Series(["a", "b", "b", None], dtype="string")}, "missing .* row 3"),
        ({"y": np.array(["2020", "NaT", "2021", "2020"], "M8[D]")}, "missing in row 1"),
        ({"constant": 4}, "constant goes with epsilon"),
        ({"y": None}, "needs class labels"),
        ({"y": list("abab"), "loss": nc.Lz(1)}, "real numbers"),
        ({"loss": nc.SquaredDistance()}, "takes no labels"),
        ({"X": np.where(X == 2, np.nan, X)}, "NaN in row 2"),
        ({"X": sparse.csr_array(np.where(X == 5, np.inf, X))}, "infinity in row 3"),
        ({"X": X * 1e200}, "change its units"),
        ({"weights": [1, 0, 1, 0]}, "only one class has any weight"),
        ({"y": [np.nan, 1, 0, np.nan], "weights": [0, 1, 1, 1]}, "NaN in row 3"),
        ({"y": [None, "a", "b", None], "weights": [0, 1, 1, 1]}, "missing .* row 3"),
        ({"X": np.where(X == 0, np.nan, X), "weights": [0, 1, 1, 1]}, "NaN in row 2"),
        ({"weights": [1, -1, 1, 1]}, "must not be negative"),
        ({"loss": "logistic"}, "such as Logistic"),
        ({"loss": nc.Logistic}, "such as Logistic"),
        ({"method": "best"}, "choose from 'auto'"),
        ({"size": 0}, "at least 1"),
        ({"size": None}, "either size"),
        ({"epsilon": 0.1, "delta": 0.1}, "either size"),
        ({**GUARANTEE, "epsilon": 1}, "below 1"),
        ({**GUARANTEE, "constant": 0}, "above zero"),
        ({**GUARANTEE, "method": "calibrated"}, "no epsilon guarantee"),
        ({"method": "uniform", "queries": np.eye(3)}, "takes no queries"),
        ({"method": "matched", "queries": np.ones(3)}, r"shape \(k, p\)"),
        ({"method": "matched", "queries": np.eye(4)}, "has 3 entries, not 4"),
        ({"method": "matched", "queries": np.eye(3) * np.nan}, "queries has NaN"),
        ({**GUARANTEE, "method": "matched", "queries": np.eye(3)}, "some queries to test on"),
        ({**GUARANTEE, "method": "matched", "delta": 1e-9}, "test queries"),
        ({**GUARANTEE, "method": "matched", "constant": 2}, "leave it out"),
        (
            {"X": np.arange(3000), "y": np.arange(3000) % 2, "method": "matched", "size": 2001},
            "at most 2,000",
        ),
        ({"loss": nc.Poisson(), **GUARANTEE}, "no proved bound.*method='matched'"),
        ({"size": 1}, "a row of each of the 2 classes"),
        ({"loss": nc.Softmax(), "method": "fsvd"}, "no proved bound"),
        ({"loss": nc.Poisson(), "y": [0, 1, -2, 1], "method": "matched"}, "y holds -2"),
        ({"loss": nc.Poisson(), "y": [0, 0, 0, 0], "method": "matched"}, "every count is zero"),
        (
            {"loss": nc.Poisson(), "method": "matched", "queries": 1e3 * np.eye(3)},
            "infinite or NaN",
        ),
        ({"loss": nc.Pinball(), "y": None}, "give them as y"),
        ({"loss": nc.Softmax(), "y": list("aaaa")}, "only one class"),
        ({"loss": nc.Softmax(), "X": np.arange(300), "y": np.arange(300)}, "more than 256 classes"),
    ],
)
def test_coreset_names_the_fault(change, message):
    with pytest.raises(ValueError, match=message):
        nc.coreset(**(GOOD | change))


@pytest.mark.parametrize(
    "kind", [nc.Logistic, nc.Hinge, nc.Lz, nc.Resistant, nc.Softmax, nc.Pinball]
)
@pytest.mark.parametrize("value", [0, np.nan, "1"])
def test_a_losss_parameter_must_be_positive(kind, value):
    with pytest.raises(ValueError, match="above zero"):
        kind(value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"c1": 2}, "c1 ≤ c2"),
        ({"h": 1.0}, "must be functions"),
        ({"g": lambda X, x: X @ x}, "non-negative"),
        ({"g": lambda X, x: (X @ x) ** 2}, r"c4 b g\(x\)"),
        ({"g": lambda X, x: np.maximum(X @ x, 0)}, "symmetry"),
        ({"f": lambda X, x: 3 * abs(X @ x)}, "f ≤ c2"),
        ({"h": lambda X, x: X[:, 1] ** 3}, "c5"),
        ({"subgradient": lambda X, x: X[0]}, "must return shape"),
        ({"subgradient": lambda X, x: 2 * absolute_slope(X, x)}, "subgradient·"),
        ({"subgradient": lambda X, x: absolute_slope(X, x) / 2}, "subgradient·"),
    ],
)
def test_a_near_convex_loss_that_breaks_its_definition(change, message):
    parts = {"g": absolute_product, "subgradient": absolute_slope} | change
    with pytest.raises(ValueError, match=message):
        nc.sensitivities(X, loss=nc.NearConvex(**parts))


@pytest.mark.filterwarnings("ignore")
def test_a_fit_that_overflows_is_an_error():
    with pytest.raises(ValueError, match="did not converge"):
        nc.fit(X, GOOD["y"], loss=nc.Hinge(1e-300))


def test_a_tiny_z_does_not_overflow():
    assert np.isfinite(nc.sensitivities(X, loss=nc.Resistant(1e-4), method="fsvd")).all()

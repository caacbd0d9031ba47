import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from kdecore import KDE, methods
from kdecore import nearconvex as nc
from kdecore.density.certificate import measure_error
from kdecore.streaming import KDEAccumulator, LossAccumulator
from tests import naive

FIXTURES = Path(__file__).parents[1] / "fixtures"
X = np.random.default_rng(0).normal(size=(5000, 2))
LABELS = np.where(X[:, 0] + X[:, 1] ** 2 > 1, "up", "down").astype(object)
SMALL = {"size": 12, "buffer": 1024, "rng": 0}


@pytest.mark.parametrize(
    ("kind", "options", "arrays"),
    [
        (KDEAccumulator, {"bandwidth": 0.5, "bounds": [(-9, np.inf), None]}, (X, abs(X[:, 0]))),
        (KDEAccumulator, {"covariance": np.eye(2), "method": methods.Halving(swaps=False)}, (X,)),
        (LossAccumulator, {"loss": nc.Logistic(3.0), "total_weight": 5000}, (X, LABELS)),
        (LossAccumulator, {"loss": nc.Lz(2)}, (sparse.csr_array(X[:, :1]), X[:, 1])),
    ],
)
@pytest.mark.parametrize("pause", [0, 3500])
def test_a_restored_accumulator_goes_on_as_if_unpaused(kind, options, arrays, pause, tmp_path):
    first = kind(**options, **SMALL).update(*(array[:pause] for array in arrays))
    first.save(tmp_path / "state.npz")
    expected, found = (
        own.update(*(array[pause:] for array in arrays)).result()
        for own in (first, kind.load(tmp_path / "state.npz"))
    )
    np.testing.assert_array_equal(found.indices, expected.indices)
    np.testing.assert_array_equal(found.weights, expected.weights)
    for name in ("error", "total_sensitivity"):
        assert getattr(found, name, None) == getattr(expected, name, None)


def test_version_1_files_can_still_be_read():
    """Both files hold the first 1,030 of these rows: one bucket, and six rows pending."""
    points = np.sin(np.arange(1100.0))
    density = KDEAccumulator.load(FIXTURES / "kde-accumulator-v1.npz")
    assert (density.n, density.weight) == (1030, 1030)
    core = density.update(points[1030:]).result()
    np.testing.assert_allclose(core.kde.points[:, 0], points[core.indices])
    assert measure_error(KDE(points, bandwidth=0.25), core.kde).l2 <= 1.02 * core.error.l2 < 1e-3
    loss = LossAccumulator.load(FIXTURES / "loss-accumulator-v1.npz")
    core = loss.update(points[1030:], points[1030:] > 0).result()
    np.testing.assert_allclose(core.X[:, 0], points[core.indices])
    np.testing.assert_array_equal(core.y, points[core.indices] > 0)
    assert core.weights.sum() == pytest.approx(1100, 0.2)


def test_a_kernel_of_ones_own_is_passed_again(tmp_path):
    path = tmp_path / "state.npz"
    KDEAccumulator(bandwidth=1, kernel=naive.Cosine(), **SMALL).update(X[:9]).save(path)
    with pytest.raises(ValueError, match="pass that object as kernel="):
        KDEAccumulator.load(path)
    assert KDEAccumulator.load(path, kernel=naive.Cosine()).n == 9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "upgrade kdecore"),
        ({"format": "kdecore loss accumulator"}, "holds a kdecore loss accumulator"),
        ({"level0_cost": [-1.0, 0, 0]}, "damaged"),
        ({"level0_cost": [0, np.nan, 0]}, "damaged.*negative or NaN"),
        ({"level0_cost": [0, 0]}, "damaged"),
        *(
            ({"tally": json.dumps({"n": 1030, "dim": 1, "weight": weight})}, "damaged.*weight")
            for weight in (-1030, 0, np.nan, np.inf)
        ),
        ({"level0_cost": 1.0}, "damaged"),
        ({"pending_index": np.arange(6) + 2000}, "damaged"),
        ({"pending_weights": np.full(6, np.nan)}, "damaged"),
        ({"levels": np.zeros(0, int)}, "damaged"),
        ({"tally": "{}"}, "damaged"),
        ({"options": "[1"}, "damaged"),
        ({"seed": np.array([print], dtype=object)}, "damaged"),
    ],
)
def test_a_damaged_file_is_refused(change, message, tmp_path):
    np.savez(tmp_path / "state.npz", **dict(np.load(FIXTURES / "kde-accumulator-v1.npz")) | change)
    with pytest.raises(ValueError, match=message):
        KDEAccumulator.load(tmp_path / "state.npz")
